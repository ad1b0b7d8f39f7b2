"""Benthos-style configs: `protobuf` against prost-reflect and before a mapping, and the registry processors against goavro."""

import json
import tempfile
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from . import build
from .check import Mismatch, check
from .commands import Command, costs
from .framing import FRAMINGS, header
from .jobs import SUBJECT, Job
from .process import MEAN_TARGETS, PEER_REPEATS, REPEATS, ROUNDS, compared, fastest_peer, minimal
from .report import at_least, nanoseconds
from .session import Session, typical
from .workers import Library, Worker
from .workloads import TUNED

PREFIXED = FRAMINGS["length-prefixed"]
MAPPING = {"mapping": "root.fields = this.keys()"}
"""It does little, so that the way to its input is what is measured."""
GOAVRO = Library("goavro", "avro", build.go, "goavro")
GOAVRO_TARGET, GOAVRO_MILLISECONDS = 2.0, 100


def prepare(_: Session) -> None:
    build.product()
    build.rust("peers")
    build.go()


def run(session: Session) -> None:
    prepare(session)
    conversions(session)
    before_a_mapping(session)
    registry_processors(session)


def conversions(session: Session) -> None:
    columns = {"Job": 18, "Peer": 6, "1 core": 14, "2 cores": 14, "CPU": 14, "Target": 0}
    table = session.report.table("The `protobuf` processor, file to stdout, in nanoseconds a record", columns)
    for operator, direction in {"to_json": "decode", "from_json": "encode"}.items():
        ratios = defaultdict(list)
        for workload in (workload for workload in TUNED if session.wants(operator, workload.name)):
            job = Job(workload, "protobuf", direction, session.scratch, REPEATS)
            ours = converter(job, operator)
            short = replace(job, repeats=PEER_REPEATS["protobuf"]).write()
            peer = minimal(fastest_peer(short, [workload.stem]), short, [workload.stem], False)
            cost = costs(session, {0: peer, 1: ours, 2: ours.on(2)}, ROUNDS)
            theirs, their_cpu = (seconds * 1e9 / short.count for seconds in cost[0])
            one, two, cpu = (seconds * 1e9 / job.count for seconds in (cost[1].wall, *cost[2]))
            pairs = [(one, theirs), (two, theirs), (cpu, their_cpu)]
            table.add(f"{operator} {workload.name}", nanoseconds(theirs), *(compared(*pair) for pair in pairs), "")
            for column, (our, their) in enumerate(pairs):
                ratios[column].append(their / our)
            job.remove()
            short.remove()
        if len(ratios[0]) == len(TUNED):
            means = [geometric_mean(column) for column in ratios.values()]
            target = at_least(means[1], MEAN_TARGETS["protobuf"])
            table.add(f"{operator}, mean", "", *(f"{mean:.2f}x" for mean in means), target)


def before_a_mapping(session: Session) -> None:
    columns = {"Workload": 8, "to_json": 8, "decode": 0}
    table = session.report.table("`protobuf` and then a mapping, on one core, in nanoseconds a record", columns)
    for workload in (workload for workload in TUNED if session.wants("mapping", workload.name)):
        job = Job(workload, "protobuf", "decode", session.scratch, PEER_REPEATS["protobuf"])
        job.records = workload.messages("protobuf")
        job.write()
        commands = {name: command(job, job.input, [step(job, name), MAPPING]) for name in ("to_json", "decode")}
        if commands["to_json"].stdout() != commands["decode"].stdout():
            raise Mismatch(f"`decode` and `to_json` give {workload.name} other fields")
        text, tree = (cost.wall * 1e9 / job.count for cost in costs(session, commands, ROUNDS).values())
        table.add(workload.name, nanoseconds(text), compared(tree, text))
        job.remove()


def registry_processors(session: Session) -> None:
    columns = {"Job": 14, "goavro": 7, "1 core": 16, "Target": 0}
    table = session.report.table("The registry processors on Avro, file to stdout, in nanoseconds a record", columns)
    settings = {"decode": {}, "encode": {"subject": SUBJECT, "avro.preserve_logical_types": "false"}}
    for workload in (workload for workload in TUNED if session.wants("goavro", workload.name)):
        # What goavro prints is the input of both encoders.
        messages = workload.messages("avro")
        for direction, request in {"decode": "to-json", "encode": "from-json"}.items():
            job = Job(workload, "avro", direction, session.scratch, REPEATS)
            job.processors = [(f"schema_registry_{direction}", settings[direction])]
            job.records = job.records if direction == "decode" else messages
            job.write()
            once, bare, dump = (job.folder / name for name in ("once", "bare", "dump"))
            once.write_bytes(FRAMINGS[job.source["framing"]].join(job.records))
            bare.write_bytes(PREFIXED.join(messages))
            ours = FRAMINGS[job.destination["framing"]].split(job.command(input=once).stdout())
            with closing(Worker(GOAVRO)) as peer:
                peer.ask("open", request, workload.stem, bare)
                peer.ask("dump", dump)
                messages = list(PREFIXED.split(dump.read_bytes()))
                for outputs in (messages, [output.removeprefix(header("avro")) for output in ours]):
                    check(workload, "avro", direction == "decode", outputs)
                peer.warm()
                measures = {"goavro": partial(peer.ask, "time", GOAVRO_MILLISECONDS), "ours": partial(per_record, job)}
                theirs, our = map(typical, session.alternate(measures, ROUNDS).values())
            target = at_least(theirs / our, GOAVRO_TARGET)
            table.add(f"{direction} {workload.name}", nanoseconds(theirs), compared(our, theirs), target)
            job.remove()


def per_record(job: Job) -> float:
    """Nanoseconds."""
    return job.command().cost().wall * 1e9 / job.count


def converter(job: Job, operator: str) -> Command:
    """Writes the job's input, and gives its command. That is first checked on one repeat, which must end as Protobuf."""
    if operator == "to_json":
        job.records = job.workload.messages("protobuf")
    job.write()
    once = job.folder / "once"
    once.write_bytes(FRAMINGS[job.source["framing"]].join(job.records))
    steps = [step(job, name) for name in dict.fromkeys([operator, "from_json"])]
    check(job.workload, "protobuf", False, list(PREFIXED.split(command(job, once, steps).stdout())))
    return command(job, job.input, [step(job, operator)])


def step(job: Job, operator: str) -> dict[str, Any]:
    (job.folder / "schema.proto").write_text(job.schema(job.workload.stem)[1])
    return {"protobuf": {"operator": operator, "message": job.message, "import_paths": [str(job.folder)]}}


def command(job: Job, input: Path, processors: list[dict[str, Any]]) -> Command:
    """JSON is read as documents, as it is from standard input, which is more work than lines."""
    codec = "length-prefixed" if job.direction == "decode" else "json_documents"
    config = {"input": {"file": {"paths": [str(input)], "codec": codec}}, "pipeline": {"processors": processors}}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=job.folder, delete=False) as file:
        json.dump(config, file)
    return Command([*build.product(), "run", file.name])
