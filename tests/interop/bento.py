"""The examples that Bento publishes, from one release of its Go module. Nothing of it is built or run."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

from driver import CACHE, TIMEOUT

MODULE = "github.com/warpstreamlabs/bento@v1.19.0"
SUM = "h1:OmSsLpgg6+0f1cGgP/dMa+0T/tRNvasDL5u8+rhn+Jk="


@cache
def source() -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    command = ["go", "mod", "download", "-json", MODULE]
    module = json.loads(subprocess.run(command, cwd=CACHE, stdout=subprocess.PIPE, timeout=TIMEOUT, check=True).stdout)
    assert module["Sum"] == SUM
    return Path(module["Dir"])


def blocks(page: str, language: str) -> list[str]:
    """The code of one language in a page of its site."""
    return re.findall(
        rf"^```{language}\n(.*?)^```", (source() / "website" / page).read_text(), re.MULTILINE | re.DOTALL
    )


def examples(processor: str) -> list[str]:
    """The whole configs on a processor's page."""
    configs = blocks(f"docs/components/processors/{processor}.md", "yaml")
    return [config for config in configs if config.startswith("pipeline:")]
