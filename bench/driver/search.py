"""`cat` and `inspect` on a real broker: a search beside the other ways to do one, the last ten messages, and memory."""

import json
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from broker import Broker, fetch

from . import build
from .check import Mismatch
from .commands import CORES, Command, costs
from .framing import header
from .kafka import PARTITIONS, fill
from .places import BENCH, CACHE
from .report import at_least, at_most, nanoseconds
from .server import Registry, serve
from .session import Session
from .workloads import ALL

ORDER = ALL["order"]
RECORDS = {"ours": 1_000_000, "peers": 100_000}
"""A peer reads a shorter topic, and times are compared per message."""
ROUNDS = 3


@dataclass
class Topic:
    """The `order` workload over and over, in one of its forms."""

    broker: Broker
    registry: Registry
    scratch: Path
    form: str
    repeats: int

    def __post_init__(self) -> None:
        self.name, self.records = f"{self.form}-{self.repeats}", self.repeats * ORDER.count
        prefix = header("avro", 1) if self.form == "avro" else b""
        fill(self.broker, self.name, [prefix + message for message in ORDER.messages(self.form)], self.repeats)
        # kafkactl decodes only the topics that have a subject of their own.
        if prefix:
            self.registry.register(f"{self.name}-value", "avro", Path(ORDER.stem).with_suffix(".avsc").read_text())

    def ours(self, command: str, *flags: str) -> Command:
        url = f"kafka://{self.broker.address}/{self.name}"
        return Command([*build.product(), command, url, "--registry", self.registry.url, *flags], cores=len(CORES))

    def search(self, tool: str, customer: int) -> Command:
        if tool == "schemaduct":
            return self.ours("cat", "--where", f"value.customer.id == {customer}")
        pipe = f"{shlex.join(self.printer(tool))} | jq -c 'select(.customer.id == {customer})'"
        return Command(["bash", "-o", "pipefail", "-c", pipe], cores=len(CORES))

    def printer(self, tool: str) -> list[str]:
        """A command that prints each value as a line of JSON."""
        if tool == "kcat":
            return ["kcat", "-C", "-q", "-e", "-b", self.broker.address, "-t", self.name, "-X", "fetch.wait.max.ms=10"]
        if tool == "kafkactl":
            context = {"brokers": [self.broker.address], "avro": {"schemaRegistry": self.registry.url}}
            config = self.scratch / "kafkactl.yml"
            config.write_text(json.dumps({"contexts": {"default": context}, "current-context": "default"}))
            return [*build.kafkactl(), "--config-file", str(config), "consume", self.name, "--from-beginning", "--exit"]
        script = BENCH / "peers" / "python" / "json_lines.py"
        return [sys.executable, str(script), self.broker.address, self.name, self.registry.url]


def prepare(session: Session) -> None:
    build.product()
    fetch(CACHE / "kafka")
    if not session.rust_only:
        build.kafkactl()


def run(session: Session) -> None:
    prepare(session)
    broker = Broker(fetch(CACHE / "kafka"), session.scratch)
    try:
        with serve(session.scratch / "registry.db") as registry:
            for form, title in {"avro": "Avro", "avro-json": "plain JSON"}.items():
                if session.wants(title):
                    counts = (PARTITIONS * ORDER.count, RECORDS["peers"], RECORDS["ours"])
                    topics = [Topic(broker, registry, session.scratch, form, n // ORDER.count) for n in counts]
                    search(session, title, *topics)
                    if form == "avro" and not session.perf:
                        last_and_memory(session, *topics[1:])
    finally:
        broker.kill()


def search(session: Session, title: str, tiny: Topic, short: Topic, long: Topic) -> None:
    """Each tool also searches a tiny topic, and that time of starting and ending is taken off."""
    customers = [json.loads(order)["customer"]["id"] for order in ORDER.messages("avro-json")]
    wanted = customers[len(customers) // 2]
    if session.perf:
        long.search("schemaduct", wanted).profile(f"search {title}")
        return
    topics = {"schemaduct": long} | dict.fromkeys(peers(session, long.form), short)
    for tool, topic in topics.items():
        found = [json.loads(line) for line in topic.search(tool, wanted).stdout().splitlines()]
        ids = [order.get("value", order)["customer"]["id"] for order in found]
        if ids != [wanted] * customers.count(wanted) * topic.repeats:
            raise Mismatch(f"{tool} found {len(found)} messages in {topic.name}")
    commands = {(tool, each.name): each.search(tool, wanted) for tool, own in topics.items() for each in (own, tiny)}
    cost = costs(session, commands, ROUNDS)

    def per_message(tool: str, part: int) -> float:
        topic = topics[tool]
        return (cost[tool, topic.name][part] - cost[tool, tiny.name][part]) * 1e9 / (topic.records - tiny.records)

    columns = {"Tool": 26, "Wall": 7, "CPU": 7, "Our speed": 9, "Target": 0}
    table = session.report.table(f"One customer's orders in a topic of {title}, in nanoseconds a message", columns)
    for tool in topics:
        speed = per_message(tool, 0) / per_message("schemaduct", 0)
        name, *verdict = (
            (tool, "", "") if tool == "schemaduct" else (f"{tool}, jq", f"{speed:.1f}x", at_least(speed, 10))
        )
        table.add(name, nanoseconds(per_message(tool, 0)), nanoseconds(per_message(tool, 1)), *verdict)


def peers(session: Session, form: str) -> list[str]:
    """Debian's kcat is built without Avro, so it can search only plain JSON."""
    others = [] if session.rust_only else ["kafkactl"]
    if form == "avro":
        return [*others, "Confluent's Python"]
    if not shutil.which("kcat"):
        session.report.notes.append("kcat is not installed, and was left out.")
        return others
    return [*others, "kcat"]


def last_and_memory(session: Session, short: Topic, long: Topic) -> None:
    table = session.report.table("The Avro topics", {"Measure": 60, "Result": 14, "Target": 0})
    last = long.ours("cat", "--last", "10")
    if len(last.stdout().splitlines()) != 10:
        raise Mismatch("`cat --last 10` did not print ten messages")
    time = costs(session, {"last": last}, 11)["last"].wall * 1e3
    table.add("`cat --last 10`, from start to exit", f"{time:.0f} ms", at_most(time, 500, " ms"))
    for command in ("cat", "inspect"):
        few, many = (topic.ours(command).peak_mebibytes() for topic in (short, long))
        measure = f"Peak memory of `{command}`, with {short.records:,} and {long.records:,} messages"
        table.add(measure, f"{few:.0f} and {many:.0f} MiB", at_most(many / few, 1.5))
