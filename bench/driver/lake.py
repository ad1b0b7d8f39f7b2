"""Topics on a real broker to a Parquet directory: against a Java consumer with parquet-avro, and its memory."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import pyarrow.dataset as ds
import pyarrow.parquet as pq
from broker import Broker, fetch
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from . import build
from .check import SAMPLE, Mismatch, read
from .commands import CORES, Command, Cost, costs
from .framing import header
from .parquet import COUNTS, messages
from .places import CACHE
from .report import at_least, at_most, nanoseconds
from .server import Registry, serve
from .session import Session
from .workloads import ALL
from .workloads.model import T0, Workload

ROUNDS = 3
PARTITIONS = 3
"""Each holds all of a workload's records. They repeat too far apart for a dictionary or for Snappy to gain by it."""
TARGET = 5
TOPICS, DAYS, RECORDS_A_DAY = 100, 30, 400
MILLIS_A_DAY = 86_400_000


def prepare(_: Session) -> None:
    build.product()
    java()
    fetch(CACHE / "kafka")
    for name in COUNTS:
        messages(ALL[name])


def java() -> list[str]:
    class_path = build.class_path("parquet-avro", "ToParquet")
    return [build.jdk("java"), "-XX:+UseSerialGC", "-Xms1g", "-cp", class_path, "ToParquet"]


def run(session: Session) -> None:
    prepare(session)
    broker = Broker(fetch(CACHE / "kafka"), session.scratch)
    try:
        with serve(session.scratch / "registry.db") as registry:
            for name in COUNTS:
                registry.register(name, "avro", json.dumps(ALL[name].schema))
            speed(session, broker, registry)
            if session.wants("memory") and not session.perf:
                memory(session, broker, registry)
    finally:
        broker.kill()


def speed(session: Session, broker: Broker, registry: Registry) -> None:
    columns = {"Workload": 8, "Ours, ns": 8, "Java, ns": 8, "Ratio": 6, "Target": 11, "Ours, MiB": 9, "Java, MiB": 9}
    table = session.report.table("CPU time for each record, and the size of the files", columns | {"Size": 0})
    ratios = []
    for schema_id, (name, count) in enumerate(COUNTS.items(), 1):
        if not session.wants("speed", name):
            continue
        workload, frames = ALL[name], [header("avro", schema_id) + message for message in messages(ALL[name])]
        fill(broker, [name], PARTITIONS, ((name, at, frame, 0) for at in range(PARTITIONS) for frame in frames))
        ours, theirs = session.scratch / "ours", session.scratch / "theirs.parquet"
        sides = [partial(copy, broker, registry, name, ours), partial(peer, broker, workload, theirs)]
        total = PARTITIONS * count
        if session.perf:
            sides[0](total).profile(f"lake {name}")
            continue
        # The first third is taken off, and with it the start of each program and the warming up of the JVM.
        spent = costs(session, {(n, side): sides[side](n) for n in (count, total) for side in (0, 1)}, ROUNDS)
        own, other = (cpu_nanoseconds(spent[total, side], spent[count, side], total - count) for side in (0, 1))
        files = [list(ours.rglob("*.parquet")), [theirs]]
        verify(files[0], theirs, workload, total)
        own_size, other_size = (sum(file.stat().st_size for file in each) / 2**20 for each in files)
        ratios.append(other / own)
        times = nanoseconds(own), nanoseconds(other), f"{other / own:.2f}x", at_least(other / own, TARGET)
        table.add(name, *times, f"{own_size:.0f}", f"{other_size:.0f}", at_most(own_size / other_size, 1))
    if len(ratios) == len(COUNTS):
        mean = geometric_mean(ratios)
        table.add("mean", "", "", f"{mean:.2f}x", at_least(mean, TARGET), "", "", "")


def memory(session: Session, broker: Broker, registry: Registry) -> None:
    """Each topic has a schema of its own, and each record another day than the one before it."""
    workload, topics = ALL["order"], [f"live-{n}" for n in range(TOPICS)]
    for n, topic in enumerate(topics):
        registry.register(f"{topic}-value", "avro", json.dumps(workload.schema | {"name": f"Order{n}"}))
    orders, each = messages(workload), DAYS * RECORDS_A_DAY
    records = (
        (topic, 0, header("avro", len(COUNTS) + 1 + n) + orders[(n * each + m) % len(orders)], day(m % DAYS))
        for n, topic in enumerate(topics)
        for m in range(each)
    )
    fill(broker, topics, 1, records)
    folder = session.scratch / "live"
    peak = copy(broker, registry, "%5Elive-.*", folder, None, "?partitionBy=topic,day").peak_mebibytes()
    files = list(folder.rglob("*.parquet"))
    rows = sum(pq.read_metadata(file).num_rows for file in files)
    if rows != TOPICS * each:
        raise Mismatch(f"{rows} of {TOPICS * each} records were written")
    columns = {"Topics": 6, "Days": 4, "Orders": 9, "Files": 5, "Peak, MiB": 9, "Target": 0}
    table = session.report.table("Peak resident memory in one backfill, by topic and day", columns)
    table.add(str(TOPICS), str(DAYS), f"{rows:,}", f"{len(files):,}", f"{peak:.0f}", at_most(peak, 256, " MiB"))


def day(number: int) -> int:
    return T0 + number * MILLIS_A_DAY


def fill(broker: Broker, topics: list[str], partitions: int, records: Iterable[tuple[str, int, bytes, int]]) -> None:
    """A record is a topic, a partition, a value and a timestamp, for which 0 is the present."""
    servers = {"bootstrap.servers": broker.address, "log_level": "0"}
    admin = AdminClient({**servers})
    for created in admin.create_topics([NewTopic(topic, partitions, 1) for topic in topics]).values():
        created.result()
    producer = Producer({**servers, "enable.idempotence": True})
    for n, (topic, partition, value, timestamp) in enumerate(records, 1):
        producer.produce(topic, value, partition=partition, timestamp=timestamp)
        if n % 50_000 == 0:
            producer.flush()
    producer.flush()


def copy(broker: Broker, registry: Registry, topic: str, folder: Path, limit: int | None, query: str = "") -> Command:
    ends = [f"kafka://{broker.address}?topic={topic}", f"{folder}/{query}", "--registry", registry.url, "--drain"]
    return Command([*build.product(), "copy", *ends, *(["--limit", str(limit)] if limit else [])], [folder], len(CORES))


def peer(broker: Broker, workload: Workload, file: Path, limit: int) -> Command:
    words = [*java(), broker.address, workload.name, str(limit), f"{workload.stem}.avsc", str(file)]
    return Command(words, [file], len(CORES))


def cpu_nanoseconds(whole: Cost, first: Cost, records: int) -> float:
    return (whole.cpu - first.cpu) * 1e9 / records


def verify(ours: list[Path], theirs: Path, workload: Workload, total: int) -> None:
    """Has pyarrow count the rows of both, and compare a sample of ours with what fastavro reads at the same offsets."""
    inputs, files = messages(workload), ds.dataset(ours)
    counts = files.count_rows(), pq.read_metadata(theirs).num_rows
    if counts != (total, total):
        raise Mismatch(f"the files have {counts} rows, of {total}")
    offsets = range(0, len(inputs), len(inputs) // SAMPLE)
    names = [field["name"] for field in workload.schema["fields"]]
    rows = files.to_table([*names, "__offset"], ds.field("__offset").isin(offsets)).to_pylist(maps_as_pydicts="strict")
    expected = {offset: read(workload, "avro", inputs[offset]) for offset in offsets}
    if len(rows) != PARTITIONS * len(offsets) or any(expected[row.pop("__offset")] != row for row in rows):
        raise Mismatch("our files have other values than the topic")
