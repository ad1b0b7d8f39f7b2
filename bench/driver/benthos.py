"""Benthos-style configs: the `protobuf` processor against the least program on prost-reflect, and before a mapping."""

import json
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from . import build
from .check import Mismatch, check
from .commands import Command, costs
from .framing import FRAMINGS
from .jobs import Job
from .process import MEAN_TARGETS, PEER_REPEATS, REPEATS, ROUNDS, compared, fastest_peer, minimal
from .report import at_least, nanoseconds
from .session import Session
from .workloads import TUNED

PREFIXED = FRAMINGS["length-prefixed"]
MAPPING = {"mapping": "root.fields = this.keys()"}
"""It does little, so that the way to its input is what is measured."""


def prepare(_: Session) -> None:
    build.product()
    build.rust("peers")


def run(session: Session) -> None:
    prepare(session)
    conversions(session)
    before_a_mapping(session)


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
