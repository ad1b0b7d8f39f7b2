"""What every section is given: the user's choices, and tables to fill."""

import re
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import TypeVar

from .places import CACHE
from .report import Report

K = TypeVar("K")
V = TypeVar("V")


@dataclass
class Session:
    filters: list[str]
    rounds: int | None
    rust_only: bool
    perf: bool
    scratch: Path
    report: Report = field(default_factory=Report)

    def wants(self, *words: str) -> bool:
        return all(re.search(pattern, " ".join(words)) for pattern in self.filters)

    def alternate(self, trials: Mapping[K, Callable[[], V]], rounds: int) -> dict[K, list[V]]:
        """Runs the trials in turn, so that a slow spell of the machine falls on all alike."""
        results: dict[K, list[V]] = {key: [] for key in trials}
        for _ in range(self.rounds or rounds):
            for key, trial in trials.items():
                results[key].append(trial())
        return results


def typical(times: Iterable[float]) -> float:
    """The median of the faster half, since other work on the machine only ever adds time."""
    ordered = sorted(times)
    return median(ordered[: (len(ordered) + 1) // 2])


PERF_RECORD = ["perf", "record", "--quiet", "--output", str(CACHE / "perf.data"), "--"]


def show_profile(title: str, by: str = "symbol") -> None:
    command = ["perf", "report", "--input", str(CACHE / "perf.data"), "--stdio", "--quiet", "--sort", by]
    text = subprocess.run([*command, "--percent-limit", "1"], capture_output=True, text=True, check=True).stdout
    print(f"\n{title}", *[re.sub(r"[ -]+$", "", line) for line in text.splitlines() if line][:15], sep="\n")
