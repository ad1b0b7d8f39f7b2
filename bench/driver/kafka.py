"""A topic to `avro.decode` to a file, on a real broker: against other consumers, and with a stalled destination."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from broker import Broker, fetch
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from . import build
from .check import Mismatch, check
from .commands import CORES, Command, Cost
from .framing import header
from .places import BENCH, CACHE
from .report import at_least, at_most, nanoseconds
from .server import Registry, serve
from .session import Session, typical
from .workloads import ALL
from .workloads.model import Workload

RECORDS = {"sensor": 3_000_000, "order": 1_000_000}
PYTHON_RECORDS = 10_000
ROUNDS = 3
PARTITIONS = 4
BARE_PROPERTIES = [
    "fetch.queue.backoff.ms=1",
    "fetch.wait.max.ms=100",
    "fetch.max.bytes=1048576",
    "queued.min.messages=10000",
]
"""The fastest that were found. With librdkafka's defaults the consumer sleeps whenever its queue has been full."""
STALL_SECONDS = 3
GROUPS = (f"group{n}" for n in count())


@dataclass
class Topic:
    broker: Broker
    registry: Registry
    workload: Workload
    schema_id: int
    scratch: Path
    compression: str = "none"
    name: str = field(init=False)
    records: int = field(init=False)

    def __post_init__(self) -> None:
        self.name = f"{self.workload.name}-{self.compression}"
        self.output = self.scratch / "output"
        frames = [header("avro", self.schema_id) + message for message in self.workload.messages("avro")]
        repeats = RECORDS[self.workload.name] // len(frames)
        self.records = repeats * len(frames)
        fill(self.broker, self.name, frames, repeats, self.compression)

    def ours(self, path: str | Path, start: str = "earliest") -> Command:
        source = {"servers": self.broker.address, "topics": self.name, "groupID": next(GROUPS), "start": start}
        destination = {"path": str(path), "sdk.record.format": "payload"}
        pipeline = {
            "id": "bench",
            "connectors": [
                {"id": "in", "type": "source", "plugin": "builtin:kafka", "settings": source},
                {"id": "out", "type": "destination", "plugin": "builtin:file", "settings": destination},
            ],
            "processors": [{"id": "decode", "plugin": "avro.decode", "settings": {"url": self.registry.url}}],
        }
        file = self.scratch / "pipeline.yaml"
        file.write_text(json.dumps({"version": "2.2", "pipelines": [pipeline]}))
        return Command([*build.product(), "run", file, "--drain"], [self.output], len(CORES))

    def peer(self, program: Sequence[str], records: int, *more: str) -> Command:
        words = [*program, self.broker.address, self.name, next(GROUPS), str(records), *more]
        return Command(words, cores=len(CORES))

    def verify(self) -> None:
        self.ours(self.output).cost()
        with self.output.open("rb") as file:
            lines = sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
        if lines != self.records:
            raise Mismatch(f"{lines} of {self.records} records were written")
        # Partitions interleave, so the values are checked on the end of one.
        last = self.records // self.workload.count // PARTITIONS - 1
        outputs = self.ours("-", f"{PARTITIONS - 1}:{last * self.workload.count}").stdout().splitlines()
        check(self.workload, "avro", True, outputs)


def fill(broker: Broker, topic: str, values: Sequence[bytes], repeats: int, compression: str = "none") -> None:
    """Creates a topic, and writes `values` to each of its partitions in turn."""
    servers = {"bootstrap.servers": broker.address, "log_level": "0"}
    admin = AdminClient({**servers})
    admin.create_topics([NewTopic(topic, PARTITIONS, 1)])[topic].result()
    producer = Producer({**servers, "enable.idempotence": True, "compression.type": compression})
    for repeat in range(repeats):
        for value in values:
            producer.produce(topic, value, partition=repeat % PARTITIONS)
        producer.flush()


def prepare(_: Session) -> None:
    build.product()
    build.rust("bare-consumer")
    fetch(CACHE / "kafka")


def run(session: Session) -> None:
    prepare(session)
    columns = {"Workload": 8, "Consumer": 26, "Wall": 7, "CPU": 7, "Our speed": 9, "Target": 0}
    times = session.report.table("Nanoseconds a record, on all cores, which the broker shares", columns)
    columns = {"Workload": 8, "Compression": 11, f"After {STALL_SECONDS} s": 9, f"After {2 * STALL_SECONDS} s": 9}
    memory = session.report.table("Peak resident MiB with a stalled destination", columns | {"Target": 0})
    fills = {}
    broker = Broker(fetch(CACHE / "kafka"), session.scratch)
    try:
        with serve(session.scratch / "registry.db") as registry:
            for schema_id, name in enumerate(RECORDS, 1):
                registry.register(name, "avro", Path(ALL[name].stem).with_suffix(".avsc").read_text())
                fills[name] = partial(Topic, broker, registry, ALL[name], schema_id, session.scratch)
                if session.wants("throughput", name):
                    topic = fills[name]()
                    if session.perf:
                        topic.ours(topic.output).profile(f"kafka {name}")
                        continue
                    topic.verify()
                    for row in throughput(session, topic):
                        times.add(name, *row)
            for name in RECORDS:
                if session.wants("memory", name) and not session.perf:
                    first, second = stalled(fills[name]("zstd"))
                    memory.add(name, "zstd", f"{first:.0f}", f"{second:.0f}", at_most(second, 256, " MiB"))
    finally:
        broker.kill()


def throughput(session: Session, topic: Topic) -> list[tuple[str, ...]]:
    """Each consumer also reads next to nothing, and that time of starting, joining and ending is taken off."""
    bare, python = build.rust("bare-consumer"), [sys.executable, str(BENCH / "peers" / "python" / "confluent.py")]
    consumers: dict[str, tuple[int, Callable[[int], Command]]] = {
        "schemaduct": (topic.records, lambda n: topic.ours(topic.output, "earliest" if n > 1 else "-1")),
        "rdkafka, discarding": (topic.records, lambda n: topic.peer(bare, n, *BARE_PROPERTIES)),
        "Confluent's deserializer": (PYTHON_RECORDS, lambda n: topic.peer(python, n, topic.registry.url)),
    }

    def cost(command: Callable[[int], Command], records: int) -> Cost:
        return command(records).cost()

    trials = {(name, n): partial(cost, make, n) for name, (records, make) in consumers.items() for n in (records, 1)}
    runs = session.alternate(trials, ROUNDS)
    topic.output.unlink(missing_ok=True)

    def per_record(name: str, part: int) -> float:
        records = consumers[name][0]
        whole, fixed = (typical(each[part] for each in runs[name, n]) for n in (records, 1))
        return (whole - fixed) * 1e9 / records

    rows: list[tuple[str, ...]] = []
    for name, target in zip(consumers, (None, 0.8, 10), strict=True):
        wall, cpu = per_record(name, 0), per_record(name, 1)
        speed = wall / per_record("schemaduct", 0)
        verdict = (f"{speed:.2f}x", at_least(speed, target)) if target else ("", "")
        rows.append((name, nanoseconds(wall), nanoseconds(cpu), *verdict))
    return rows


def stalled(topic: Topic) -> list[float]:
    """Nobody reads the pipe after its first line."""
    with subprocess.Popen(topic.ours("-").words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not (process.stdout and process.stdout.readline()):
            raise Mismatch("nothing was written")
        peaks = []
        for _ in range(2):
            time.sleep(STALL_SECONDS)
            [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peaks.append(int(kibibytes) / 1024)
        process.kill()
    return peaks
