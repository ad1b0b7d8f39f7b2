"""Each feature through the binary, as a multiple of the direct path on the same data.

To add a row, write a function that turns the direct job into the feature's, and put `@feature` on it.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from . import build
from .check import Mismatch
from .commands import Failed, costs
from .framing import FRAMINGS, header, varint
from .jobs import SUBJECT, Job
from .report import at_most
from .session import Session
from .workloads import ALL
from .workloads.forms import proto_text
from .workloads.model import Schema, optional, record

ROUNDS = 3
REPEATS = {"sensor": 25, "large": 12}
BOTH = ("decode", "encode")


@dataclass(frozen=True)
class Feature:
    name: str
    change: Callable[[Job], None]
    directions: Sequence[str]
    formats: Sequence[str]


FEATURES: list[Feature] = []


def feature(
    name: str, *directions: str, formats: Sequence[str] = ("avro", "protobuf")
) -> Callable[[Callable[[Job], None]], None]:
    return lambda change: FEATURES.append(Feature(name, change, directions, formats))


@feature("the `decode` command", "decode")
def decode_command(job: Job) -> None:
    job.arguments = lambda input: ["decode", input]


@feature("the `encode` command", "encode")
def encode_command(job: Job) -> None:
    message = ["--message", job.message] if job.format == "protobuf" else []
    job.arguments = lambda input: ["encode", "--subject", SUBJECT, *message, input]


def copy_command(flags: Sequence[str], job: Job) -> None:
    framed = "?framing=length-prefixed"
    if job.direction == "decode":
        job.arguments = lambda input: ["copy", f"{input}{framed}", "-", "--decode", *flags]
        return
    message = ["--message", job.message] if job.format == "protobuf" else []
    job.arguments = lambda input: ["copy", input, f"file:-{framed}", "--encode", SUBJECT, *message, *flags]
    if "--envelope" in flags:
        envelope = b'{"key":"k%d","value":%s,"headers":[],"partition":0,"offset":%d,"timestamp":1728043200000}'
        job.records = [envelope % (n, text, n) for n, text in enumerate(job.records)]


feature("the `copy` command", *BOTH)(partial(copy_command, []))
feature("`copy --envelope`", *BOTH)(partial(copy_command, ["--envelope"]))


@feature("nested `field`, in an Avro envelope", "decode")
def nested_frame(job: Job) -> None:
    job.schemas.append(("avro", json.dumps(record("Envelope", event="bytes"))))
    job.records = [header("avro", 2) + varint(2 * len(frame)) + frame for frame in job.records]
    job.settings["field"] = ".Payload.After.event"
    job.processors.insert(0, ("avro.decode", {}))


@feature("nested `field`, in JSON", "encode")
def nested_json(job: Job) -> None:
    job.records = [b'{"event":' + text + b"}" for text in job.records]
    job.settings["field"] = ".Payload.After.event"
    job.processors.insert(0, ("json.decode", {"field": ".Payload.After"}))


@feature("`.Key`, copied from the payload", *BOTH)
def key(job: Job) -> None:
    job.settings["field"] = ".Key"
    job.destination["framing"] = job.source["framing"]
    job.processors.insert(0, ("field.set", {"field": ".Key", "value": '{{ printf "%s" .Payload.After }}'}))


@feature("`opencdc/json` output", *BOTH)
def opencdc(job: Job) -> None:
    job.destination = {"framing": "lines", "sdk.record.format": "opencdc/json"}


@feature("decode, then encode", "decode")
def round_trip(job: Job) -> None:
    job.processors.append(job.encoder())
    job.destination["framing"] = "length-prefixed"


@feature("a condition and three `field.*` steps", "decode")
def field_steps(job: Job) -> None:
    first, second = (f".Payload.After.{field['name']}" for field in job.workload.schema["fields"][:2])
    job.conditions[len(job.processors)] = f'{{{{ ne {first} "" }}}}'
    job.processors += [
        ("field.set", {"field": ".Payload.After.checked", "value": "yes"}),
        ("field.rename", {"mapping": f"{first}:name"}),
        ("field.exclude", {"fields": second}),
    ]


@feature("reader schema, fields reversed", "decode", formats=["avro"])
def reader_schema(job: Job) -> None:
    schema, file = job.workload.schema, job.folder / "reader.avsc"
    added = record("", added=optional("string"))["fields"]
    file.write_text(json.dumps(schema | {"fields": [*reversed(schema["fields"]), *added]}))
    job.settings["schema.reader.path"] = str(file)


@feature("`autoRegister`", "encode", formats=["avro"])
def auto_register(job: Job) -> None:
    job.processors = [("avro.encode", {"schema.strategy": "autoRegister", "schema.autoRegister.subject": "inferred"})]


@feature("subject template", "encode")
def subject_template(job: Job) -> None:
    job.settings["schema.preRegistered.subject"] = '{{ index .Metadata "topic" }}'
    job.processors.insert(0, ("field.set", {"field": ".Metadata.topic", "value": SUBJECT}))


def framing(name: str, job: Job) -> None:
    (job.source if job.direction == "decode" else job.destination)["framing"] = name


for name in ("varint", "base64"):
    feature(f"`{name}` framing", *BOTH)(partial(framing, name))


@feature("10% bad records, dead-lettered", *BOTH)
def bad_records(job: Job) -> None:
    # A record that lacks its last byte is found bad only at its end.
    good = job.records * (5 if len(job.records) % 10 else 1)
    job.repeats = job.count // len(good)
    job.records = [text[:-1] if n % 10 == 9 else text for n, text in enumerate(good)]
    job.delivered = 0.9
    job.pipeline["dead-letter-queue"] = {
        "plugin": "builtin:file",
        "settings": {"path": str(job.output)},
        "window-size": 0,
    }


def prepare(_: Session) -> None:
    build.product()


def run(session: Session) -> None:
    prepare(session)
    columns = {"Feature": 36, "Job": 15, **dict.fromkeys(REPEATS, 7), "Target": 0}
    table = session.report.table("Time on one core, as a multiple of the direct path", columns)
    for format, direction in product(("avro", "protobuf"), BOTH):
        chosen = [f for f in FEATURES if format in f.formats and direction in f.directions]
        chosen = [f for f in chosen if session.wants(f.name, format, direction)]
        direct = [
            Job(ALL[name], format, direction, session.scratch, n).write() for name, n in REPEATS.items() if chosen
        ]
        for each in chosen:
            try:
                multiples = [multiple(session, each, job) for job in direct]
            except Failed as error:
                session.report.failures.append(f"{each.name}, {format} {direction}: {error}")
                continue
            if not session.perf:
                table.add(
                    each.name, f"{format} {direction}", *(f"{m:.2f}x" for m in multiples), at_most(max(multiples), 3)
                )
        for job in direct:
            job.remove()
    large_schema(session)


def multiple(session: Session, feature: Feature, direct: Job) -> float:
    job = Job(direct.workload, direct.format, direct.direction, session.scratch, direct.repeats)
    feature.change(job)
    command = job.write().command()
    if session.perf:
        command.profile(f"{feature.name}: {job.format} {job.direction} {job.workload.name}")
    written = sum(1 for _ in FRAMINGS[job.destination["framing"]].split(command.stdout()))
    if written != round(job.count * job.delivered):
        raise Mismatch(f"{feature.name}: {written} of {job.count} records were written")
    cost = costs(session, {"direct": direct.command(), "feature": command}, ROUNDS)
    job.remove()
    return (cost["feature"].wall / job.count) / (cost["direct"].wall / direct.count)


def large_schema(session: Session) -> None:
    """One record, so that the time is that of compiling the schema."""
    columns = {"Job": 15, "3 fields": 9, "2,000 fields": 12, "20,000 fields": 0}
    table = session.report.table("Compiling a schema: one record from start to exit, in milliseconds", columns)
    for format, direction in product(("avro", "protobuf"), BOTH):
        if not session.wants("large schema", format, direction):
            continue
        commands = {}
        for groups in (0, 20, 200):
            job, schema = Job(ALL["sensor"], format, direction, session.scratch), widened(groups)
            job.schemas = [(format, json.dumps(schema) if format == "avro" else proto_text(schema))]
            nulls = bytes(groups) if (format, direction) == ("avro", "decode") else b""
            job.records = [job.records[0] + nulls]
            commands[groups] = job.write().command()
        if session.perf:
            commands[200].profile(f"large schema: {format} {direction}")
        else:
            table.add(f"{format} {direction}", *(f"{c.wall * 1e3:.1f}" for c in costs(session, commands, 5).values()))


def widened(groups: int) -> Schema:
    """`sensor` with optional records of 100 fields each."""
    columns = {f"column_{n}": optional(("string", "long", "double")[n % 3]) for n in range(100)}
    more = record("", **{f"group_{n}": optional(record(f"Group{n}", **columns)) for n in range(groups)})
    return ALL["sensor"].schema | {"fields": ALL["sensor"].schema["fields"] + more["fields"]}
