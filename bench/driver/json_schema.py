"""From a frame with a JSON Schema to validated output: one thread, messages in memory."""

import json
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from . import build
from .framing import header, prefixed, unprefixed
from .places import BENCH
from .report import at_least, nanoseconds
from .session import PERF_RECORD, Session, show_profile, typical
from .workers import Library, Refused, Worker, rust_peer
from .workloads import TUNED, UNTUNED
from .workloads.model import Schema, Workload

ROUNDS, ROUND_MILLISECONDS = 9, 10
MESSAGES, PYTHON_MESSAGES = 2000, 50
"""Python takes as long for its few as the others take for all."""

OURS = Library("schemaduct", "json", partial(build.rust, "ours"), "json-schema")
ON_TREE = rust_peer("jsonschema", "json", ["to-json"])
ON_TEXT = rust_peer("jsonschema+json-text", "json", ["to-json"])
PYTHON = Library("confluent-kafka", "json", lambda: [sys.executable], str(BENCH / "peers/python/confluent_json.py"))
SCALARS = {"long": "integer", "float": "number", "double": "number", "bytes": "string"}


def prepare(_: Session) -> None:
    OURS.command()
    ON_TREE.command()


def run(session: Session) -> None:
    columns = {"Workload": 8, "Ours, ns": 8, "serde_json and jsonschema": 28, "Confluent's Python": 32}
    table = session.report.table("Nanoseconds a message", columns | {"jsonschema on its own tokens": 0})
    for workload in TUNED + UNTUNED:
        if workload.unsorted_fields or not session.wants(workload.name):
            continue
        if session.perf:
            with closing(Worker(OURS, PERF_RECORD)) as worker:
                load(session, worker, workload)
                time = worker.ask("time", 1000)
            show_profile(f"{workload.name}: {nanoseconds(time)} ns")
            continue
        with ExitStack() as stack:
            workers = [stack.enter_context(closing(Worker(library))) for library in (OURS, ON_TREE, PYTHON, ON_TEXT)]
            for worker in workers:
                load(session, worker, workload)
                worker.warm()
            trials = {worker: partial(worker.ask, "time", ROUND_MILLISECONDS) for worker in workers}
            ours, *peers = map(typical, session.alternate(trials, ROUNDS).values())
        tree, python, text = (f"{nanoseconds(time)}, {time / ours:,.1f}x" for time in peers)
        tree, python = f"{tree} ({at_least(peers[0] / ours, 2)})", f"{python} ({at_least(peers[1] / ours, 50)})"
        table.add(workload.name, nanoseconds(ours), tree, python, text)


def load(session: Session, worker: Worker, workload: Workload) -> None:
    """Gives a worker its frames, after checking that it refuses a breach. Its output must have the same values."""
    stem, frames, dump = (session.scratch / name for name in (workload.name, "frames", "dump"))
    definitions: dict[str, Schema] = {}
    root = {"allOf": [translated(workload.schema, definitions)], "definitions": definitions}
    Path(f"{stem}.json").write_text(json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **root}))

    def convert(messages: list[bytes]) -> list[object]:
        frames.write_bytes(prefixed(header("json") + message for message in messages))
        worker.ask("open", "to-json", stem, frames)
        worker.ask("dump", dump)
        return list(map(json.loads, unprefixed(dump.read_bytes())))

    messages = workload.messages("avro-json")[: PYTHON_MESSAGES if worker.library is PYTHON else MESSAGES]
    try:
        convert([messages[0][:-1] + b',"undeclared":1}'])
    except Refused:
        pass
    else:
        raise RuntimeError(f"{worker.library.name} does not validate {workload.name}")
    if convert(messages) != list(map(json.loads, messages)):
        raise RuntimeError(f"{worker.library.name} changes the values of {workload.name}")


def translated(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """The JSON Schema of an Avro schema's plain JSON. Records are closed, and all their fields are required."""
    match schema:
        case [*branches]:
            return {"anyOf": [translated(branch, definitions) for branch in branches]}
        case "int":
            return {"type": "integer", "minimum": -(2**31), "maximum": 2**31 - 1}
        case str(name) if name in definitions:
            return {"$ref": f"#/definitions/{name}"}
        case str(name):
            return {"type": SCALARS.get(name, name)}
        case {"type": "array", "items": items}:
            return {"type": "array", "items": translated(items, definitions)}
        case {"type": "map", "values": values}:
            return {"type": "object", "additionalProperties": translated(values, definitions)}
        case {"type": "enum", "name": name, "symbols": symbols}:
            definitions[name] = {"type": "string", "enum": symbols}
            return translated(name, definitions)
        case {"type": "record", "name": name, "fields": fields}:
            record = definitions[name] = {"type": "object", "additionalProperties": False}
            properties = {field["name"]: translated(field["type"], definitions) for field in fields}
            record.update(properties=properties, required=list(properties))
            return translated(name, definitions)
        case _:
            return translated(schema["type"], definitions)
