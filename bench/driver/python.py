"""The Python package against Python's other libraries, all in this process."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from time import perf_counter_ns
from typing import Any

from . import build
from .check import check
from .python_codecs import Codec, Codecs
from .report import at_least, nanoseconds
from .session import Session, typical
from .workloads import TUNED, UNTUNED
from .workloads.model import Workload

ROUNDS, ROUND_NANOSECONDS = 9, 20_000_000
RECURSIVE = "tree"
"""Neither peer can give a recursive type columns."""


@dataclass(frozen=True)
class Way:
    name: str
    format: str
    targets: dict[str, float]
    """For each peer."""

    def takes(self, workload: Workload) -> bool:
        is_repeat = workload.shuffled_keys and self.name.startswith("dict-")
        is_repeat |= workload.unsorted_fields and self.name.startswith("protobuf-")
        return is_repeat or not (workload.shuffled_keys or workload.unsorted_fields)


CALLS = [
    Way("avro-to-dict", "avro", {"fastavro": 4, "Confluent": 10}),
    Way("dict-to-avro", "avro", {"fastavro": 4, "Confluent": 10}),
    Way("protobuf-to-dict", "protobuf", {"upb": 10}),
    Way("dict-to-protobuf", "protobuf", {"upb": 10}),
]
BATCHES = [Way("avro-to-arrow", "avro", {"pyruhvro": 2}), Way("protobuf-to-arrow", "protobuf", {"ptars": 2})]


def prepare(_: Session) -> None:
    sys.path.insert(0, str(build.python_package()))


def run(session: Session) -> None:
    prepare(session)
    if session.perf:
        return
    columns = {"Path": 17, "Workload": 8, "Ours, ns": 8, "Peers, ns": 0}
    calls = session.report.table("One message a call, on one thread", columns)
    batches = session.report.table("A list of messages to a pyarrow table", {"Cores": 5, **columns})
    for way in CALLS:
        for workload in wanted(session, way):
            with cores(1):
                calls.add(way.name, workload.name, *cells(way, time_calls(session, way, workload)))
    for way in BATCHES:
        # ptars has no threads.
        for count in (1, 2) if way.format == "avro" else (1,):
            for workload in wanted(session, way):
                if workload.name != RECURSIVE:
                    with cores(count):
                        times = time_batches(session, way, workload, count)
                    batches.add(str(count), way.name, workload.name, *cells(way, times))


def wanted(session: Session, way: Way) -> list[Workload]:
    return [each for each in TUNED + UNTUNED if way.takes(each) and session.wants(way.name, each.name)]


def cells(way: Way, times: list[float]) -> tuple[str, str]:
    ours, *others = times
    peers = [
        f"{peer} {nanoseconds(theirs)}, {theirs / ours:.1f}x ({at_least(theirs / ours, target)})"
        for (peer, target), theirs in zip(way.targets.items(), others, strict=True)
    ]
    return nanoseconds(ours), "; ".join(peers)


def time_calls(session: Session, way: Way, workload: Workload) -> list[float]:
    codecs = Codecs(workload, way.format, session.scratch)
    trials = {}
    for name in ("schemaduct", *way.targets):
        codec = codecs.named(name)
        check(workload, way.format, False, [codec.bare(each) for each in codec.encode(codec.values())])
        trials[name] = partial(time_encoding if way.name.startswith("dict-") else time_decoding, codec)
    return [typical(times) for times in session.alternate(trials, ROUNDS).values()]


def time_decoding(codec: Codec) -> float:
    return passes(lambda: codec.messages, lambda messages: deque(codec.decode(messages), 0))


def time_encoding(codec: Codec) -> float:
    """A `str` keeps its UTF-8 once it has been asked for it, so each pass gets new values."""
    return passes(codec.values, lambda values: deque(codec.encode(values), 0))


def time_batches(session: Session, way: Way, workload: Workload, threads: int) -> list[float]:
    codecs = Codecs(workload, way.format, session.scratch)
    trials = {}
    for name in ("schemaduct", *way.targets):
        columns = codecs.columns(name, threads)
        check(workload, way.format, False, columns.back(columns.convert(columns.messages)))
        trials[name] = partial(passes, columns.messages.copy, columns.convert)
    return [typical(times) for times in session.alternate(trials, ROUNDS).values()]


def passes(inputs: Any, convert: Any) -> float:
    """Nanoseconds a message, over whole passes. Making the inputs is not timed."""
    spent = done = 0
    while spent < ROUND_NANOSECONDS:
        given, start = inputs(), perf_counter_ns()
        convert(given)
        spent, done = spent + perf_counter_ns() - start, done + len(given)
        del given
    return spent / done


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Confines this thread, and those that it starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
