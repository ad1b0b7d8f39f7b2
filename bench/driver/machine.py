"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path

from .build import jdk


def describe() -> str:
    model = re.search(r"Model name:\s*(.*)", output("lscpu"))
    family = re.search(r"CPU family:\s*(.*)", output("lscpu"))
    processor = (model[1] if model else platform.processor()) + (f" (family {family[1]})" if family else "")
    tools = [output("rustc", "--version"), output("go", "env", "GOVERSION"), output(jdk("java"), "--version")]
    versions = ", ".join(" ".join(text.split()[:2]) for text in tools if text)
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, {platform.machine()} {platform.system()}; {versions}."


def output(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except OSError:
        return ""
