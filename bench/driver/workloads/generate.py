"""Writes the workloads' files, with fastavro and Google's Python library."""

import hashlib
import io
import json
import shutil
from collections import defaultdict
from functools import cache
from importlib import resources
from pathlib import Path
from random import Random
from typing import Any

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_tools import protoc

from ..framing import prefixed, varint
from ..places import DATA
from . import ALL, INTERLEAVED
from .forms import Forms, proto_text
from .model import Schema, Workload

SEED = 20240607


def generate() -> None:
    """Does nothing while this folder's code is unchanged."""
    code = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    stamp = DATA / hashlib.sha256(code).hexdigest()
    if not stamp.exists():
        shutil.rmtree(DATA, ignore_errors=True)
        for workload in ALL.values():
            write_schemas(DATA / workload.name, workload.schema)
            write_messages(workload)
        for workload in INTERLEAVED:
            for n, stem in enumerate(workload.variant_stems):
                write_schemas(Path(stem), workload.schema | {"name": f"Event{n}"})
        stamp.touch()


def write_schemas(stem: Path, schema: Schema) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".avsc").write_text(json.dumps(schema))
    stem.with_suffix(".proto").write_text(proto_text(schema))
    paths = [f"-I{stem.parent}", f"-I{resources.files('grpc_tools') / '_proto'}"]
    if protoc.main(["protoc", *paths, "--include_imports", f"-o{stem}.desc", f"{stem.name}.proto"]):
        raise RuntimeError(f"protoc refused {stem}.proto")


@cache
def message_class(workload: Workload) -> Any:
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(Path(f"{workload.stem}.desc").read_bytes()).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"bench.{workload.schema['name']}"))


def write_messages(workload: Workload) -> None:
    schema, r = workload.schema, Random(f"{SEED}-{workload.name}")
    parsed, forms, files = fastavro.parse_schema(schema), Forms(schema), defaultdict(list)
    for i in range(workload.count):
        row, avro = workload.make(r, i), io.BytesIO()
        fastavro.schemaless_writer(avro, parsed, row)
        message = message_class(workload)(**forms.protobuf(schema, row))
        canonical = json_format.MessageToDict(message)
        if "attributes" in canonical:  # The order of a map differs from run to run.
            canonical["attributes"] = dict(sorted(canonical["attributes"].items()))
        files["avro"].append(avro.getvalue())
        files["protobuf"].append(unsorted(r, message) if workload.unsorted_fields else serialized(message))
        for form, value in {"avro": row, "wrapped": forms.wrapped(schema, row), "protobuf": canonical}.items():
            value, separators = (shuffled(r, value), (", ", ": ")) if workload.shuffled_keys else (value, (",", ":"))
            text = json.dumps(value, ensure_ascii=False, separators=separators, default="{:f}".format)
            files[f"{form}-json"].append(text.encode())
    for form, messages in files.items():
        Path(f"{workload.stem}.{form}").write_bytes(prefixed(messages))


def serialized(message: Any) -> bytes:
    return bytes(message.SerializeToString(deterministic=True))


def shuffled(r: Random, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shuffled(r, value[key]) for key in r.sample(list(value), len(value))}
    return [shuffled(r, item) for item in value] if isinstance(value, list) else value


def unsorted(r: Random, message: Any) -> bytes:
    """The fields in random order, at every depth. The items of a list stay together."""
    parts = []
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            bodies = [unsorted(r, item) for item in (value if field.is_repeated else [value])]
            parts.append(b"".join(varint(field.number << 3 | 2) + varint(len(body)) + body for body in bodies))
        else:
            parts.append(serialized(type(message)(**{field.name: value})))
    return b"".join(r.sample(parts, len(parts)))
