"""Change events from Kafka into Postgres: against Debezium's JDBC sink, and against the same SQL sent from files."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from broker import Broker, fetch
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from database import Postgres

from . import build, jdbc_sink
from .bridge import cpu_seconds
from .check import Mismatch
from .commands import CORES, Command, Cost, Failed
from .framing import header
from .places import CACHE
from .report import at_least, at_most, nanoseconds
from .server import Registry, serve
from .session import Session, typical
from .workloads.changes import COLUMNS, DEFINITION, HEADERS, PREFIX, Change, changes, long, schemas, value

EVENTS = 500_000
ROUNDS = 3
PARTITIONS = 4
TABLES, TABLE_EVENTS = 200, 5000
FILE_BATCHES = (10_000, 50_000)
"""The events of one transaction from files. The faster size counts."""
SERVER_SETTINGS = {"shared_buffers": "1GB", "max_wal_size": "8GB", "autovacuum": "off"}
"""No checkpoint or vacuum falls into one run and not another."""
OURS, SINK, FILES = "schemaduct", "Debezium's JDBC sink", "psql, from files"
NAMES = ", ".join(COLUMNS)
DIGEST = f"SELECT count(*), sum(hashtextextended(({NAMES})::text, 0)) FROM {{}}"
APPLY = f"""BEGIN;
\\copy staged FROM '{{file}}' (FORMAT binary)
{{delete}}INSERT INTO {{table}} SELECT {NAMES} FROM staged WHERE NOT is_deleted ON CONFLICT (id) DO UPDATE SET
    {", ".join(f"{name} = excluded.{name}" for name in list(COLUMNS)[1:])};
COMMIT;
"""


@dataclass
class Servers:
    broker: Broker
    registry: Registry
    database: Postgres
    scratch: Path
    schemas: dict[int, str] = field(default_factory=dict)

    def fill(self, tables: Sequence[str], events: Sequence[Change]) -> None:
        """Gives each table a topic with these events. A tombstone follows each delete."""
        settings = {"bootstrap.servers": self.broker.address, "log_level": "0"}
        admin, producer = AdminClient({**settings}), Producer({**settings, "enable.idempotence": True})
        for created in admin.create_topics([NewTopic(topic(table), PARTITIONS, 1) for table in tables]).values():
            created.result()
        for table in tables:
            key_header, value_header = map(partial(self.register, table), ("key", "value"), schemas(table))
            for number, change in enumerate(events):
                send = partial(producer.produce, topic(table), key=key_header + long(change.key), headers=HEADERS)
                send(value_header + value(table, number, change), partition=change.key % PARTITIONS)
                if change.op == "d":
                    send(None, partition=change.key % PARTITIONS)
                if number % 20_000 == 0:
                    producer.flush()
        producer.flush()

    def register(self, table: str, part: str, text: str) -> bytes:
        self.registry.register(f"{topic(table)}-{part}", "avro", text)
        self.schemas[len(self.schemas) + 1] = text
        return header("avro", len(self.schemas))

    def ours(self, tables: str) -> Command:
        source = f"kafka://{self.broker.address}?topic=^{topic(tables)}$"
        target = f"{self.database.url}?auto_create_table=true"
        words = ["copy", source, target, "--debezium", "--registry", self.registry.url, "--drain"]
        return Command([*build.product(), *words], cores=len(CORES))

    def reset(self, table: str) -> None:
        """An empty table, and no offsets."""
        self.database.sql(f"DROP SCHEMA IF EXISTS schemaduct CASCADE; DROP TABLE IF EXISTS {table}")
        self.database.sql(f"CREATE TABLE {table} ({DEFINITION}, PRIMARY KEY (id))")
        self.database.sql("CHECKPOINT", user="admin")


class Job:
    """One topic, and what its table must hold in the end, as the server works that out from the events."""

    def __init__(self, servers: Servers, table: str, is_mixed: bool) -> None:
        self.servers, self.database, self.table = servers, servers.database, table
        events = list(changes(EVENTS, is_mixed))
        # The last event of each partition inserts a row, which shows that a sink has finished.
        self.last_keys = range(EVENTS + 1, EVENTS + 1 + PARTITIONS)
        events += [Change("c", key, events[0].row) for key in self.last_keys]
        servers.fill([table], events)
        lines = (f"{n}\t{change.op == 'd'}\t{change.key}\t{change.row.text}\n" for n, change in enumerate(events))
        text = self.database.folder / "events"
        text.write_text("".join(lines))
        self.database.sql(
            f"CREATE UNLOGGED TABLE events (number integer PRIMARY KEY, is_deleted boolean, {DEFINITION})"
        )
        self.database.sql(f"GRANT ALL ON events TO PUBLIC; COPY events FROM '{text}'", user="admin")
        text.unlink()
        self.digest = self.database.sql(DIGEST.format(f"({self.folded(0, len(events))}) last WHERE NOT is_deleted"))
        self.scripts = [self.script(size, len(events), is_mixed) for size in FILE_BATCHES]
        self.database.sql("DROP TABLE events")

    def folded(self, start: int, size: int) -> str:
        batch = f"events WHERE number >= {start} AND number < {start + size}"
        return f"SELECT DISTINCT ON (id) is_deleted, {NAMES} FROM {batch} ORDER BY id, number DESC"

    def script(self, size: int, count: int, is_mixed: bool) -> Path:
        """Each batch is already folded by key, sorted, and in the binary form of `COPY`."""
        parts = [f"CREATE TEMPORARY TABLE staged (is_deleted boolean, {DEFINITION}) ON COMMIT DELETE ROWS;\n"]
        delete = f"DELETE FROM {self.table} WHERE id = ANY (ARRAY(SELECT id FROM staged WHERE is_deleted));\n"
        for start in range(0, count, size):
            file = self.database.folder / f"{self.table}-{size}-{start}"
            self.database.sql(f"COPY ({self.folded(start, size)}) TO '{file}' (FORMAT binary)", user="admin")
            parts.append(APPLY.format(file=file, table=self.table, delete=delete if is_mixed else ""))
        script = self.servers.scratch / f"{self.table}-{size}.sql"
        script.write_text("".join(parts))
        return script

    def checked(self, run: Callable[[], Cost]) -> Cost:
        self.servers.reset(self.table)
        cost = run()
        if self.database.sql(DIGEST.format(self.table)) != self.digest:
            raise Mismatch(f"{self.table} does not hold what its events say")
        return cost

    def from_files(self, script: Path) -> Cost:
        words = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", str(script), self.database.url]
        return Command([self.database.programs / "psql", *words], cores=len(CORES)).cost()

    def by_sink(self, worker: jdbc_sink.Worker) -> Cost:
        """From its first commit to its last, so starting the connector and joining its group do not count."""
        before = cpu_seconds(worker.process.pid)
        with worker.copying(topic(self.table), self.database, self.table) as status:
            self.await_rows(f"EXISTS (SELECT FROM {self.table})", partial(worker.request, "GET", status))
            began = time.perf_counter()
            is_done = f"(SELECT count(*) FROM {self.table} WHERE id >= {self.last_keys[0]}) = {PARTITIONS}"
            self.await_rows(is_done, partial(worker.request, "GET", status))
            return Cost(time.perf_counter() - began, cpu_seconds(worker.process.pid) - before)

    def await_rows(self, condition: str, status: Callable[[], bytes]) -> None:
        """The server does the polling, which costs far less than a client for each look."""
        wait = f"DO $$ BEGIN FOR look IN 1..250 LOOP EXIT WHEN {condition}; PERFORM pg_sleep(0.02); END LOOP; END $$"
        while self.database.sql(f"SET enable_seqscan = off; {wait}; SELECT {condition}") != ["t"]:
            if b"FAILED" in (state := status()):
                raise Failed(f"the sink has failed: {state[:3000]!r}")


def topic(table: str) -> str:
    return f"{PREFIX}.public.{table}"


def prepare(session: Session) -> None:
    build.product()
    fetch(CACHE / "kafka")
    if not session.rust_only:
        jdbc_sink.prepare()


@contextmanager
def start(scratch: Path) -> Iterator[Servers]:
    with ExitStack() as stack:
        broker = Broker(fetch(CACHE / "kafka"), scratch)
        stack.callback(broker.kill)
        database = Postgres(SERVER_SETTINGS)
        stack.callback(database.remove)
        yield Servers(broker, stack.enter_context(serve(scratch / "registry.db")), database, scratch)


def run(session: Session) -> None:
    prepare(session)
    columns = {"Events": 8, "Writer": 20, "Wall": 7, "CPU": 7, "Our speed": 9, "Target": 0}
    times = session.report.table("Nanoseconds an event, on all cores, which the broker and database share", columns)
    memory = session.report.table("Peak resident memory", {"Tables": 6, "Events": 9, "MiB": 5, "Target": 0})
    with start(session.scratch) as servers:
        for name in ("inserts", "mix"):
            if session.wants("throughput", name):
                job = Job(servers, name, name == "mix")
                if session.perf:
                    servers.reset(name)
                    servers.ours(name).profile(f"mirror {name}")
                    continue
                for row in throughput(session, job):
                    times.add(name, *row)
        if session.wants("memory") and not session.perf:
            peak = many_tables(servers)
            memory.add(str(TABLES), f"{TABLES * TABLE_EVENTS:,}", f"{peak:.0f}", at_most(peak, 256, " MiB"))


def throughput(session: Session, job: Job) -> list[tuple[str, ...]]:
    servers = job.servers
    runs: dict[tuple[str, int], Callable[[], Cost]] = {(OURS, 0): servers.ours(job.table).cost}
    runs |= {(FILES, n): partial(job.from_files, script) for n, script in enumerate(job.scripts)}
    with ExitStack() as stack:
        if not session.rust_only:
            worker = stack.enter_context(jdbc_sink.worker(servers.broker.address, servers.schemas, servers.scratch))
            runs[SINK, 0] = partial(job.by_sink, worker)
        results = session.alternate({key: partial(job.checked, each) for key, each in runs.items()}, ROUNDS)
    best: dict[str, Cost] = {}
    for (name, _), costs in results.items():
        cost = Cost(*(typical(part) * 1e9 / EVENTS for part in zip(*costs, strict=True)))
        best[name] = min(cost, best.get(name, cost))
    own = best.pop(OURS)
    rows: list[tuple[str, ...]] = [(OURS, nanoseconds(own.wall), nanoseconds(own.cpu), "", "")]
    for name, (wall, cpu) in best.items():
        target = at_least(wall / own.wall, 5) if name == SINK else at_most(own.wall / wall, 1.3, "x its time")
        rows.append((name, nanoseconds(wall), nanoseconds(cpu), f"{wall / own.wall:.2f}x", target))
    return rows


def many_tables(servers: Servers) -> float:
    tables, events = [f"table{n}" for n in range(TABLES)], list(changes(TABLE_EVENTS, is_mixed=True))
    servers.fill(tables, events)
    peak = servers.ours("table[0-9]*").peak_mebibytes()
    rows = sum({"c": 1, "u": 0, "d": -1}[change.op] for change in events)
    counts = servers.database.sql(" UNION ".join(f"SELECT count(*) FROM {table}" for table in tables))
    if counts != [str(rows)]:
        raise Mismatch(f"the tables have {counts} rows, and not {rows}")
    return peak
