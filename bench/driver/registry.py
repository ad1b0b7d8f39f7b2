"""The registry server over loopback HTTP, with few and with many stored schemas."""

import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from . import build
from .report import at_least, at_most
from .server import Registry, filled, serve
from .session import Session, typical
from .workloads.model import optional, record

FEW, MANY = 100, 10_000
REGISTRATIONS = 50


def prepare(session: Session) -> None:
    build.product()
    build.rust("look-ups")
    stored(session, MANY)


def run(session: Session) -> None:
    prepare(session)
    table = session.report.table("Registry", {"Measure": 56, "Result": 14, "Target": 0})
    if session.perf or not session.wants("registration look-ups"):
        return
    with serve(stored(session, FEW)) as few, serve(stored(session, MANY)) as many:
        registries = {FEW: few, MANY: many}
        trials = {size: partial(register_next, registry, count()) for size, registry in registries.items()}
        short, long = (typical(times) * 1e3 for times in session.alternate(trials, REGISTRATIONS).values())
        table.add(f"Registering a second version, {FEW:,} stored", f"{short:.2f} ms", "")
        table.add(f"The same, {MANY:,} stored", f"{long:.2f} ms, {long / short:.2f}x", at_most(long / short, 2))

        rounds = session.alternate({n: partial(seconds_a_look_up, many, n) for n in (1, 8, 64)}, 5)
        for connections, times in rounds.items():
            rate = 1 / typical(times)
            target = at_least(rate, 20_000, "") if connections > 1 else ""
            table.add(f"Look-ups by ID a second, {MANY:,} stored, {connections} at a time", f"{rate:,.0f}", target)


def stored(session: Session, size: int) -> Path:
    return filled([("avro", schema(n)) for n in range(size)], session.scratch)


def schema(n: int) -> str:
    """About 1 KB, and compatible with all the others."""
    names = [*(f"field_{field}" for field in range(16)), f"own_{n}"]
    return json.dumps(record("Event", **dict.fromkeys(names, optional("string"))))


def register_next(registry: Registry, numbers: Iterator[int]) -> float:
    n = next(numbers)
    text, start = schema(MANY + n), time.perf_counter()
    registry.register(f"s{n % FEW + 1}", "avro", text)
    return time.perf_counter() - start


def seconds_a_look_up(registry: Registry, connections: int) -> float:
    command = [*build.rust("look-ups"), registry.address, str(MANY), str(connections)]
    return 1 / float(subprocess.check_output(command))
