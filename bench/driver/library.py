"""The codecs against their peers: one thread, messages in memory."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

from .build import Unavailable
from .chart import Bar, chart
from .check import Mismatch, check
from .framing import unprefixed
from .report import at_least, nanoseconds, verdict
from .session import PERF_RECORD, Session, show_profile, typical
from .workers import FLOORS, OTHER_PEERS, OURS, RUST_PEERS, Library, Refused, Worker
from .workloads import TUNED, UNTUNED
from .workloads.model import Workload

ROUNDS, ROUND_MILLISECONDS = 9, 10
EACH_WORKLOAD = 2.0
NEAR_FLOOR = 1.2
US, FLOOR = "schemaduct", "floor"

Times = dict[str, float]
"""Nanoseconds a message, by library."""


@dataclass(frozen=True)
class Path:
    format: str
    direction: str
    target: float
    """For the geometric mean of the tuned workloads."""
    rival: str = ""
    """The peer that the target names, if it is not the fastest of all."""

    @property
    def name(self) -> str:
        way, other = self.direction.split("-")
        return f"{self.format}-to-{other}" if way == "to" else f"{other}-to-{self.format}"

    def applies_to(self, workload: Workload) -> bool:
        if workload.shuffled_keys:
            return self.direction == "from-json"
        return not workload.unsorted_fields or self.name.startswith("protobuf-to")

    def is_rival(self, peer: str) -> bool:
        return peer.startswith(self.rival)

    def counts(self, peer: str) -> bool:
        """Whether each workload must be twice as fast as this peer."""
        return self.direction.endswith("json") or self.is_rival(peer)


PATHS = [
    Path("avro", "to-json", 2.5),
    Path("avro", "from-json", 3),
    Path("protobuf", "to-json", 10, "prost-reflect"),
    Path("protobuf", "from-json", 8, "prost-reflect"),
    Path("avro", "to-value", 2.5, "apache-avro"),
    Path("avro", "from-value", 2.5, "apache-avro"),
    Path("protobuf", "to-value", 2, "prost-reflect"),
    Path("protobuf", "from-value", 2, "prost-reflect"),
]


def prepare(session: Session) -> list[Library]:
    """Builds everything, and returns the peers that could be had."""
    OURS["avro"].command()
    FLOORS["to-json"].command()
    peers = []
    for peer in RUST_PEERS + ([] if session.rust_only or session.perf else OTHER_PEERS):
        try:
            peer.command()
            peers.append(peer)
        except Unavailable as error:
            session.report.notes.append(f"{peer.name} could not be had: {error}")
    return peers


def run(session: Session) -> None:
    peers, results = prepare(session), {}
    columns = {"Path": 17, "Workload": 8, "Ours, ns": 8, "Ratio": 6, "Target": 36, "Peers, ns": 0}
    table = session.report.table("Each workload", columns)
    for path in PATHS:
        workloads = [w for w in TUNED + UNTUNED if path.applies_to(w) and session.wants(path.name, w.name)]
        if session.perf:
            for workload in workloads:
                profile(path, workload)
        elif workloads:
            for workload, times in measure(session, path, peers, workloads):
                floor = times.pop(FLOOR, None)
                results[path, workload] = times
                others = sorted((time, peer) for peer, time in times.items() if peer != US)
                ratio = min(time for time, peer in others if path.counts(peer)) / times[US]
                listed = "; ".join(f"{peer} {nanoseconds(time)}" for time, peer in others)
                target = at_least(ratio, EACH_WORKLOAD)
                if floor and ratio < EACH_WORKLOAD:
                    target = verdict(
                        times[US] <= NEAR_FLOOR * floor, f"2x, or {NEAR_FLOOR} floors of {nanoseconds(floor)}"
                    )
                table.add(path.name, workload.name, nanoseconds(times[US]), f"{ratio:.2f}x", target, listed)
    summarize(session, results)


def measure(
    session: Session, path: Path, peers: list[Library], workloads: list[Workload]
) -> Iterator[tuple[Workload, Times]]:
    libraries = [OURS[path.format], *(p for p in peers if p.format == path.format and path.direction in p.directions)]
    with ExitStack() as stack:
        # A process serves one path, so that a JVM compiles for that path alone.
        workers = [stack.enter_context(closing(Worker(library))) for library in libraries]
        for workload in workloads:
            ready = [worker for worker in workers if passes_check(session, worker, path, workload)]
            if workload in UNTUNED and path.direction in FLOORS:
                ready.append(stack.enter_context(closing(floor_of(session, workers[0], path, workload))))
            for worker in ready:
                worker.warm()
            trials = {worker.library.name: partial(worker.ask, "time", ROUND_MILLISECONDS) for worker in ready}
            yield workload, {name: typical(times) for name, times in session.alternate(trials, ROUNDS).items()}


def passes_check(session: Session, worker: Worker, path: Path, workload: Workload) -> bool:
    """A peer that fails or gives other values sits the workload out. If we do, the run ends."""
    dump = session.scratch / "dump"
    try:
        load(worker, path, workload)
        worker.ask("dump", dump)
        check(workload, path.format, path.direction == "to-json", list(unprefixed(dump.read_bytes())))
    except (Refused, Mismatch) as error:
        if worker.library.name == US:
            raise
        reason = str(error).partition("\\n")[0][:120]
        session.report.notes.append(
            f"{worker.library.name} is left out of {path.name} on `{workload.name}`: `{reason}`"
        )
        return False
    return True


def floor_of(session: Session, ours: Worker, path: Path, workload: Workload) -> Worker:
    """A worker that only copies the values of the JSON that we print or read."""
    json = f"{workload.stem}.{path.format}-json"
    if path.direction == "to-json":
        ours.ask("dump", json := str(session.scratch / "dump"))
    floor = Worker(FLOORS[path.direction])
    floor.ask("open", "from-value", workload.stem, json)
    return floor


def load(worker: Worker, path: Path, workload: Workload) -> None:
    form = (worker.library.json_form or f"{path.format}-json") if path.direction == "from-json" else path.format
    worker.ask("open", path.direction, workload.stem, f"{workload.stem}.{form}")


def profile(path: Path, workload: Workload) -> None:
    with closing(Worker(OURS[path.format], PERF_RECORD)) as worker:
        load(worker, path, workload)
        time = worker.ask("time", 1000)
    show_profile(f"{path.name} {workload.name}: {nanoseconds(time)} ns")


def summarize(session: Session, results: dict[tuple[Path, Workload], Times]) -> None:
    columns = {"Path": 17, "Against": 24, "Ratio": 6, "Target": 12, "Against the fastest of all": 0}
    table, bars = session.report.table("Geometric means of sensor, order and wide", columns), []
    session.report.tables.reverse()
    for path in PATHS:
        if all((path, workload) in results for workload in TUNED):
            times = [results[path, workload] for workload in TUNED]
            (ratio, rivals), (least, fastest) = mean_ratio(times, path.rival), mean_ratio(times, "")
            table.add(path.name, rivals, f"{ratio:.2f}x", at_least(ratio, path.target), f"{least:.2f}x {fastest}")
            bars.append(Bar(path.name, least, fastest))
    if bars:
        title = "Speed against the fastest peer in any language: geometric mean of sensor, order and wide"
        session.report.charts["performance.svg"] = chart(title, bars)


def mean_ratio(workloads: list[Times], rival: str) -> tuple[float, str]:
    """Against whichever peer is fastest on each workload, among those whose names begin with `rival`."""
    best = [
        min((time / t[US], peer) for peer, time in t.items() if peer != US and peer.startswith(rival))
        for t in workloads
    ]
    names = dict.fromkeys(peer.partition("+")[0] for _, peer in best)
    return geometric_mean(ratio for ratio, _ in best), ", ".join(names)
