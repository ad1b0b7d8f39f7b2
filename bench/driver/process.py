"""`schemaduct run` against the least program that does the same job: time, scaling, memory and start-up."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random
from statistics import geometric_mean

from . import build
from .check import Mismatch, check
from .commands import Command, costs
from .framing import FRAMINGS, header
from .jobs import Job
from .report import at_least, at_most, nanoseconds
from .server import filled, serve
from .session import Session
from .workers import OURS, RUST_PEERS, Library
from .workloads import ALL, INTERLEAVED, TUNED
from .workloads.model import VARIANTS

ROUNDS = 5
REPEATS = 150
PEER_REPEATS = {"avro": 40, "protobuf": 10}
"""A peer gets a shorter file, and times are compared per record."""
MEAN_TARGETS, EACH_TARGETS = {"avro": 2.5, "protobuf": 8}, {"avro": 1.5, "protobuf": 4}
CONVERSIONS = list(product(("avro", "protobuf"), ("decode", "encode")))


def prepare(_: Session) -> None:
    build.product()
    build.rust("ours")
    build.rust("peers")


def run(session: Session) -> None:
    prepare(session)
    throughput(session)
    interleaved(session)
    if not session.perf:
        memory(session)
        one_record(session)


def throughput(session: Session) -> None:
    columns = {"Job": 22, "To": 6, "Peer": 6, "1 core": 14, "2 cores": 14, "CPU": 14, "Target": 12, "2 cores : 1": 0}
    times = session.report.table("Nanoseconds a record, and the ratio to the peer", columns)
    added, ratios = [], defaultdict(list)
    for (format, direction), workload in product(CONVERSIONS, TUNED):
        name = f"{format} {direction} {workload.name}"
        if not session.wants("throughput", name):
            continue
        job = Job(workload, format, direction, session.scratch, REPEATS).write()
        if session.perf:
            job.command().profile(name)
            job.remove()
            continue
        short = replace(job, repeats=PEER_REPEATS[format]).write()
        peer = fastest_peer(short, [workload.stem])
        commands = {
            "loop": minimal(OURS[format], job, [workload.stem], True),
            "start": job.command(True, Path(os.devnull)),
        }
        for to, to_file in {"file": True, "stdout": False}.items():
            commands[f"peer {to}"] = minimal(peer, short, [workload.stem], to_file)
            commands |= {f"{cores} {to}": job.command(to_file).on(cores) for cores in (1, 2)}
        verify(job, commands["2 file"])
        verify(short, commands["peer file"])
        cost = costs(session, commands, ROUNDS)

        for to in ("file", "stdout"):
            theirs, their_cpu = (seconds * 1e9 / short.count for seconds in cost[f"peer {to}"])
            one, two, cpu = (seconds * 1e9 / job.count for seconds in (cost[f"1 {to}"].wall, *cost[f"2 {to}"]))
            ratios[format, direction, to].append((theirs / one, theirs / two, their_cpu / cpu))
            cells = [compared(one, theirs), compared(two, theirs), compared(cpu, their_cpu)]
            scaling = f"{one / two:.2f}x" + (f" ({at_least(one / two, 1.7)})" if workload.name == "order" else "")
            times.add(name, to, nanoseconds(theirs), *cells, at_least(theirs / two, EACH_TARGETS[format]), scaling)
        loop, ours = cost["loop"].wall, cost["1 file"].wall - cost["start"].wall
        added.append((name, loop * 1e9 / job.count, ours * 1e9 / job.count))
        job.remove()
        short.remove()

    columns = {"Job": 15, "To": 6, "1 core": 7, "2 cores": 7, "CPU": 7, "Target": 0}
    means = session.report.table("Geometric means of sensor, order and wide", columns)
    session.report.tables.reverse()
    for (format, direction, to), rows in ratios.items():
        if len(rows) == len(TUNED):
            one, two, cpu = (geometric_mean(column) for column in zip(*rows, strict=True))
            target = at_least(two, MEAN_TARGETS[format]) if to == "stdout" else ""
            means.add(f"{format} {direction}", to, f"{one:.2f}x", f"{two:.2f}x", f"{cpu:.2f}x", target)

    columns = {"Job": 22, "Minimal loop": 12, "schemaduct run": 14, "Added": 6, "Target": 0}
    host = session.report.table("What the host adds, in nanoseconds a record: file to file on one core", columns)
    for name, loop, ours in added:
        host.add(name, nanoseconds(loop), nanoseconds(ours), f"{ours - loop:.1f}", at_most(ours - loop, 15, ""))


def interleaved(session: Session) -> None:
    columns = {"Job": 22, "Peer": 6, "1 core": 14, "2 cores": 14, "Target": 0}
    table = session.report.table(f"{VARIANTS:,} schema IDs in random order, nanoseconds a record", columns)
    for format, workload in product(("avro", "protobuf"), INTERLEAVED):
        name = f"{format} decode {workload.name}"
        if not session.wants("interleaved", name):
            continue
        job, stems, r = Job(workload, format, "decode", session.scratch, REPEATS), workload.variant_stems, Random(0)
        job.schemas = [job.schema(stem) for stem in stems]
        job.records = [header(format, r.randint(1, VARIANTS)) + message for message in workload.messages(format)]
        job.write()
        if session.perf:
            job.command().profile(f"interleaved {name}")
            job.remove()
            continue
        short = replace(job, repeats=1)
        short.records = job.records
        peer = fastest_peer(Job(workload, format, "decode", session.scratch, PEER_REPEATS[format]).write(), stems[:1])
        verify(job, job.command(True).on(2))
        verify(short, minimal(peer, short.write(), stems, True))
        cost = costs(session, {0: minimal(peer, job, stems, False), 1: job.command(), 2: job.command().on(2)}, 2)
        theirs, one, two = (each.wall * 1e9 / job.count for each in cost.values())
        table.add(name, nanoseconds(theirs), compared(one, theirs), compared(two, theirs), at_least(theirs / one, 2))
        job.remove()
        short.remove()


def memory(session: Session) -> None:
    table = session.report.table("Peak resident memory on two cores", {"Job": 22, "Records": 10, "MiB": 6, "Target": 0})
    for (format, direction), (workload, count) in product(CONVERSIONS, {"sensor": 10**7, "large": 200}.items()):
        name = f"{format} {direction} {workload}"
        if session.wants("memory", name):
            job = Job(ALL[workload], format, direction, session.scratch, count // ALL[workload].count).write()
            peak = job.command(to_file=True).on(2).peak_mebibytes()
            table.add(name, f"{job.count:,}", f"{peak:.1f}", at_most(peak, 64, " MiB"))
            job.remove()


def one_record(session: Session) -> None:
    columns = {"Format": 8, "Registry": 8, "ms": 5, "Target": 0}
    table = session.report.table("One order through `schemaduct decode`, from start to exit", columns)
    for format in ("avro", "protobuf"):
        if not session.wants("start", format):
            continue
        job = Job(ALL["order"], format, "decode", session.scratch)
        job.records = job.records[:1]
        job.write()
        with serve(filled(job.schemas, session.scratch)) as server:
            for kind, url in {"HTTP": server.url, "embedded": f"embedded:{job.registry}"}.items():
                command = Command([*build.product(), "decode", "--registry", url, job.input], cores=2)
                if "order_id" not in json.loads(command.stdout()):
                    raise Mismatch("`decode` did not print the order")
                time = costs(session, {kind: command}, 21)[kind].wall * 1e3
                table.add(format, kind, f"{time:.1f}", at_most(time, 20, " ms"))


def minimal(library: Library, job: Job, stems: Sequence[str | Path], to_file: bool) -> Command:
    output = job.output if to_file else "/dev/stdout"
    return Command([*library.command(), job.direction, job.input, output, *stems], [job.output])


def fastest_peer(job: Job, stems: Sequence[str | Path]) -> Library:
    peers = [peer for peer in RUST_PEERS if peer.format == job.format and "to-json" in peer.directions]
    return min(peers, key=lambda peer: minimal(peer, job, stems, False).cost().cpu)


def verify(job: Job, command: Command) -> None:
    """Checks the output's last repeat of the workload. Its place shows that the others are as long."""
    command.cost()
    size = job.output.stat().st_size
    with job.output.open("rb") as file:
        file.seek(size - size // job.repeats)
        outputs = list(FRAMINGS[job.destination["framing"]].split(file.read()))
    if job.direction == "encode":
        outputs = [frame.removeprefix(header(job.format)) for frame in outputs]
    check(job.workload, job.format, job.direction == "decode", outputs)


def compared(ours: float, theirs: float) -> str:
    return f"{nanoseconds(ours)} ({theirs / ours:.2f}x)"
