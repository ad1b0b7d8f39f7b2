"""The modules for Conduit under the test host, beside the work of Conduit's built-in Avro processors."""

import json
import subprocess
from typing import Any

from . import build
from .places import CACHE, ROOT
from .report import at_least
from .session import Session, typical
from .workloads import TUNED

ROUNDS = 7
TARGET = 2.0
PROGRAM = CACHE / "go-conduit"
COLUMNS = {
    "Module": 15,
    "Data": 19,
    "Workload": 8,
    "Batch of 1": 10,
    "Batch of 1,000": 14,
    "In the module": 13,
    "Built-in": 9,
    "Ratios": 12,
    "Target": 0,
}


def prepare(session: Session) -> None:
    build.run(["host/conduit/with-toolchain", "host/conduit/build"], ROOT)
    command = ["go", "build", "-modcacherw", "-buildvcs=false", "-o", str(PROGRAM), "./bench"]
    build.run(command, ROOT / "tests" / "interop" / "conduit")


def run(session: Session) -> None:
    if session.rust_only or session.perf:
        return
    prepare(session)
    table = session.report.table("Modules for Conduit, records a second", COLUMNS)
    options = [f"-rounds={session.rounds or ROUNDS}", *(f"-filter={pattern}" for pattern in session.filters)]
    output = subprocess.check_output([PROGRAM, *options, ROOT / "dist" / "conduit", *(w.stem for w in TUNED)])
    rows = [json.loads(line) for line in output.splitlines()]
    for row in sorted(rows, key=lambda row: (row["Module"], row["Data"])):
        table.add(row["Module"], row["Data"], row["Workload"], *figures(row))


def figures(row: dict[str, Any]) -> list[str]:
    single, batch, inside = (typical(row[name]) for name in ("Single", "Batch", "Inside"))
    ours = [rate(single), rate(batch), f"{inside / batch:.0%}"]
    if not row["BuiltIn"]:
        return [*ours, "", "", ""]
    theirs = typical(row["BuiltIn"])
    return [*ours, rate(theirs), f"{theirs / single:.2f}x, {theirs / batch:.2f}x", at_least(theirs / batch, TARGET)]


def rate(nanoseconds: float) -> str:
    return f"{float(f'{1e9 / nanoseconds:.3g}'):,.0f}"
