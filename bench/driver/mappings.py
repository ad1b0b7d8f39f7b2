"""The mappings of bench/mappings against Benthos's Bloblang: one thread, from JSON text to JSON text."""

import json
import random
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from . import build
from .check import Mismatch
from .framing import prefixed, unprefixed
from .places import BENCH
from .report import at_least, nanoseconds
from .session import PERF_RECORD, Session, show_profile, typical
from .workers import Library, Worker

ROUNDS, ROUND_MILLISECONDS = 9, 30
TARGET = 3.0
OURS = Library("schemaduct", "mapping", partial(build.rust, "ours"), "mapping")
BENTHOS = Library("Benthos", "mapping", partial(build.go, "bloblang"), "bloblang")


def prepare(session: Session) -> bool:
    """Builds both sides, and says whether the peer could be had."""
    OURS.command()
    try:
        return not session.rust_only and not session.perf and bool(BENTHOS.command())
    except build.Unavailable as error:
        session.report.notes.append(f"Benthos could not be had: {error}")
        return False


def run(session: Session) -> None:
    has_peer, orders = prepare(session), session.scratch / "orders"
    orders.write_bytes(prefixed(order(random.Random(seed)) for seed in range(1000)))
    table = session.report.table("Mappings", {"Mapping": 10, "Ours, ns": 8, "Benthos, ns": 11, "Ratio": 6, "Target": 0})
    for file in sorted((BENCH / "mappings").glob("*.blobl")):
        stem = file.with_suffix("")
        if session.wants(stem.name) and session.perf:
            profile(stem, orders)
        elif session.wants(stem.name) and has_peer:
            ours, theirs = measure(session, stem, orders)
            ratio = theirs / ours
            table.add(stem.name, nanoseconds(ours), nanoseconds(theirs), f"{ratio:.2f}x", at_least(ratio, TARGET))


def measure(session: Session, stem: Path, orders: Path) -> list[float]:
    with closing(Worker(OURS)) as ours, closing(Worker(BENTHOS)) as theirs:
        outputs, dump = [], session.scratch / "dump"
        for worker in (ours, theirs):
            worker.ask("open", "to-json", stem, orders)
            worker.ask("dump", dump)
            outputs.append([json.loads(output) for output in unprefixed(dump.read_bytes())])
            worker.warm()
        if outputs[0] != outputs[1]:
            raise Mismatch(f"Benthos gives other values for {stem.name}")
        trials = {worker: partial(worker.ask, "time", ROUND_MILLISECONDS) for worker in (ours, theirs)}
        return [typical(times) for times in session.alternate(trials, ROUNDS).values()]


def profile(stem: Path, orders: Path) -> None:
    with closing(Worker(OURS, PERF_RECORD)) as worker:
        worker.ask("open", "to-json", stem, orders)
        time = worker.ask("time", 1000)
    show_profile(f"{stem.name}: {nanoseconds(time)} ns")


def order(chance: random.Random) -> bytes:
    name = chance.choice(["Ada Lovelace", "Grace Hopper", "Alan Turing", "Edsger Dijkstra", "Barbara Liskov"])
    placed = datetime.fromtimestamp(1_700_000_000 + chance.randrange(10**10) / 1000, UTC)
    value = {
        "id": chance.randrange(10**12),
        "customer": {
            "name": name,
            "email": f"{name.split()[0]}{chance.randrange(1000)}@Example.com",
            "address": {
                "city": chance.choice(["Lisbon", "Oslo", "Kraków", "Osaka"]),
                "zip": str(chance.randrange(10**5)),
            },
        },
        "price": chance.randrange(100, 10**5) / 100,
        "quantity": chance.randrange(1, 10),
        "placed_at": placed.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "tags": chance.sample(["sale", "gift", "express", "fragile", "bulk"], chance.randrange(1, 5)),
        "coupon": chance.choice([None, "SPRING"]),
        "paid": chance.random() < 0.7,
    }
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
