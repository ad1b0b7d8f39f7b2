"""Whole programs, timed from start to exit."""

import os
import resource
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from .session import PERF_RECORD, Session, show_profile, typical

K = TypeVar("K")

CORES = sorted(os.sched_getaffinity(0))


class Failed(Exception):
    pass


class Cost(NamedTuple):
    """Seconds."""

    wall: float
    cpu: float


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    outputs: Sequence[Path] = ()
    """Files or folders that it adds to, which are removed before each run."""
    cores: int = 1

    def on(self, cores: int) -> "Command":
        return replace(self, cores=cores)

    def run(self, prefix: Sequence[str] = (), stdout: int = subprocess.DEVNULL) -> subprocess.CompletedProcess[bytes]:
        words = ["taskset", "--cpu-list", ",".join(map(str, CORES[-self.cores :])), *prefix, *self.words]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise Failed(
                f"{self.words[0]} ended with {done.returncode}: {done.stderr[-1000:].decode(errors='replace')}"
            )
        return done

    def clean(self) -> None:
        for output in self.outputs:
            if output.is_dir():
                shutil.rmtree(output)
            output.unlink(missing_ok=True)

    def stdout(self) -> bytes:
        self.clean()
        return self.run(stdout=subprocess.PIPE).stdout

    def cost(self) -> Cost:
        self.clean()
        before, start = children_cpu(), time.perf_counter()
        self.run()
        return Cost(time.perf_counter() - start, children_cpu() - before)

    def peak_mebibytes(self) -> float:
        """By GNU time, since a child's own figure starts from that of the process that made it."""
        self.clean()
        return int(self.run(["time", "--format", "%M"]).stderr.split()[-1]) / 1024

    def profile(self, title: str) -> None:
        self.clean()
        self.run(PERF_RECORD)
        show_profile(title)


def costs(session: Session, commands: Mapping[K, Command], rounds: int) -> dict[K, Cost]:
    results = session.alternate({key: command.cost for key, command in commands.items()}, rounds)
    return {key: Cost(typical(c.wall for c in runs), typical(c.cpu for c in runs)) for key, runs in results.items()}


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
