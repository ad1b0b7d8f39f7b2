"""A gRPC server that writes to a file or to PostgreSQL: against mq-bridge, and with a stalled destination."""

import json
import os
import re
import socket
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from random import Random
from string import ascii_letters

from database import Postgres

from . import build
from .check import Mismatch
from .commands import Cost, Failed
from .places import ROOT
from .report import at_least, at_most, nanoseconds
from .session import PERF_RECORD, Session, show_profile, typical

ROUNDS = 3
SIZES = {"200 B": (200, 1000), "64 KiB": (65536, 16)}
"""The bytes of a payload, and how many different ones there are."""
COUNTS = {("file", 200): 1_000_000, ("file", 65536): 8192, ("Postgres", 200): 200_000, ("Postgres", 65536): 1024}
CONNECTIONS = (1, 4)
PEER_OPTIONS = {"batch_size": 1024, "concurrency": 4}
"""Those of `mqb copy`."""
STALL_SECONDS = 3


@dataclass
class Load:
    size: int
    different: int
    count: int
    scratch: Path

    def __post_init__(self) -> None:
        random = Random(0)
        self.payloads = ["".join(random.choices(ascii_letters, k=self.size)).encode() for _ in range(self.different)]
        self.file, self.output = self.scratch / "payloads", self.scratch / "output"
        self.file.write_bytes(b"\n".join(self.payloads))

    def publisher(self, address: str, connections: int) -> list[str]:
        return [*build.rust("publisher"), address, str(self.file), str(self.count), str(connections)]


@dataclass
class Server:
    command: Sequence[str]
    output: dict[str, object]
    is_ours: bool = True

    @contextmanager
    def running(self, scratch: Path) -> Iterator[tuple[int, str]]:
        """Gives the process ID and the address. Nobody reads its standard output."""
        with socket.create_server(("127.0.0.1", 0)) as held:
            port = held.getsockname()[1]
        address, file = f"127.0.0.1:{port}", scratch / "server.yaml"
        config = {"input": {"grpc": {"url": address, "server_mode": True, "topic": "orders"}}, "output": self.output}
        file.write_text(json.dumps(config if self.is_ours else {"route": config | PEER_OPTIONS}))
        words = [*self.command, str(file)]
        with subprocess.Popen(words, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                while not is_listening(port):
                    if process.poll() is not None:
                        raise Failed(f"{words[0]} ended with {process.returncode}")
                    time.sleep(0.01)
                # The output is opened after the listener.
                time.sleep(0.3)
                yield process.pid, address
            finally:
                process.kill()


@cache
def peer() -> list[str]:
    target = ROOT / "target" / "mq-bridge"
    command = ["cargo", "build", "--release", "--locked", "--quiet", "--target-dir", str(target)]
    build.run(command, ROOT / "tests" / "interop" / "grpc" / "mq-bridge")
    return [str(target / "release" / "mq-bridge-peer")]


def prepare(_: Session) -> None:
    build.product()
    build.rust("publisher")
    peer()


def run(session: Session) -> None:
    prepare(session)
    columns = {"To": 8, "Payload": 7, "Server": 24, "Wall": 9, "CPU": 9, "Our speed": 9, "Target": 0}
    times = session.report.table("Nanoseconds a message, on all cores, which the publisher and database share", columns)
    for to in ("file", "Postgres"):
        for name, (size, different) in SIZES.items():
            if session.wants("throughput", to, name):
                load = Load(size, different, COUNTS[to, size], session.scratch)
                for row in to_file(session, load) if to == "file" else to_postgres(session, load):
                    times.add(to, name, *row)

    columns = {"Payload": 7, f"After {STALL_SECONDS} s": 9, f"After {2 * STALL_SECONDS} s": 9, "Target": 0}
    memory = session.report.table("Peak resident MiB with four publishers and a stalled destination", columns)
    for name, (size, different) in SIZES.items():
        if session.wants("memory", name) and not session.perf:
            first, second = stalled(Load(size, different, 10**9, session.scratch))
            memory.add(name, f"{first:.0f}", f"{second:.0f}", at_most(second, 256, " MiB"))


def to_file(session: Session, load: Load) -> list[tuple[str, ...]]:
    def cost(server: Server, connections: int) -> Cost:
        spent = publish(session, server, load, connections)
        if "file" in server.output:
            with load.output.open("rb") as file:
                is_right = file.readline().rstrip() in load.payloads
            if not is_right or load.output.stat().st_size != load.count * (load.size + 1):
                raise Mismatch("the file does not hold the payloads")
            load.output.unlink()
        return spent

    servers = {
        "schemaduct": ours({"file": {"path": str(load.output)}}),
        "mq-bridge": Server(peer(), {"file": {"path": str(load.output), "format": "raw"}}, False),
        "schemaduct, discarding": ours({"drop": {}}),
    }
    return compare(session, load, {(n, c): partial(cost, s, c) for n, s in servers.items() for c in CONNECTIONS})


def to_postgres(session: Session, load: Load) -> list[tuple[str, ...]]:
    def empty() -> None:
        totals = database.sql("SELECT count(*), sum(length(payload)) FROM orders")
        if totals != [f"{load.count}|{load.count * load.size}"]:
            raise Mismatch("the table does not hold the payloads")
        database.sql("TRUNCATE orders")
        database.sql("CHECKPOINT", user="admin")

    def cost(server: Server, connections: int) -> Cost:
        spent = publish(session, server, load, connections)
        empty()
        return spent

    def copy() -> Cost:
        began = time.perf_counter()
        database.sql(f"COPY orders (payload) FROM '{rows}' (FORMAT binary)", user="admin")
        wall = time.perf_counter() - began
        empty()
        return Cost(wall, 0)

    database = Postgres()
    try:
        rows = database.folder / "rows"
        tuples = b"".join(struct.pack(">hi", 1, load.size) + payload for payload in load.payloads)
        rows.write_bytes(b"PGCOPY\n\xff\r\n\0" + bytes(8) + tuples * (load.count // load.different) + b"\xff\xff")
        table = {"url": database.url, "table": "orders", "auto_create_table": True}
        # The peer goes first, so that the table is the one that it creates.
        servers = {"mq-bridge": Server(peer(), {"sqlx": table}, False), "schemaduct": ours({"postgres": table})}
        trials = {(n, c): partial(cost, s, c) for n, s in servers.items() for c in CONNECTIONS}
        return compare(session, load, {**trials, ("one COPY, from a file", 1): partial(copy)})
    finally:
        database.remove()


def ours(output: dict[str, object]) -> Server:
    return Server([*build.product(), "run"], output)


def compare(session: Session, load: Load, trials: dict[tuple[str, int], partial[Cost]]) -> list[tuple[str, ...]]:
    """Each server counts with the number of connections that suits it best."""
    best: dict[str, Cost] = {}
    for (name, _), runs in session.alternate(trials, 1 if session.perf else ROUNDS).items():
        cost = Cost(*(typical(part) * 1e9 / load.count for part in zip(*runs, strict=True)))
        best[name] = min(cost, best.get(name, cost))
    own = best.pop("schemaduct")
    rows: list[tuple[str, ...]] = [("schemaduct", nanoseconds(own.wall), nanoseconds(own.cpu), "", "")]
    for name, (wall, cpu) in best.items():
        target = at_least(wall / own.wall, 2) if name == "mq-bridge" else ""
        rows.append((name, nanoseconds(wall), nanoseconds(cpu) if cpu else "", f"{wall / own.wall:.2f}x", target))
    return rows


def publish(session: Session, server: Server, load: Load, connections: int) -> Cost:
    """The time until the last answer, and the server's own CPU time."""
    is_profiled = session.perf and server.is_ours and connections == 1
    with server.running(load.scratch) as (pid, address):
        profiler = [*PERF_RECORD[:-1], "--all-cpus", "--"] if is_profiled else []
        before = cpu_seconds(pid)
        wall = float(subprocess.check_output([*profiler, *load.publisher(address, connections)], timeout=300))
        cost = Cost(wall, cpu_seconds(pid) - before)
    if is_profiled:
        show_profile(f"{load.size} bytes to {next(iter(server.output))}, by thread", "comm")
    return cost


def stalled(load: Load) -> list[float]:
    with (
        ours({"stdout": {}}).running(load.scratch) as (pid, address),
        subprocess.Popen(load.publisher(address, max(CONNECTIONS))) as publisher,
    ):
        peaks = []
        for _ in range(2):
            time.sleep(STALL_SECONDS)
            [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            peaks.append(int(kibibytes) / 1024)
        if publisher.poll() is not None:
            raise Mismatch("the publisher was not held up")
        publisher.kill()
    return peaks


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
