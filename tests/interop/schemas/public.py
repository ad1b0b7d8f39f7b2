"""The schema files of public projects register as they are, and random messages of theirs survive a round trip.

It downloads packages and takes minutes, so it runs only by name: `tests/interop/schemas/public`.
"""

import io
import json
import random
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

import fastavro
import pytest
from broker import MAVEN
from random_avro import random_datum
from round_trip import assert_round_trips

from driver import CACHE, SEED, TIMEOUT, pack, schemaduct, unpack
from protobuf_peer import message_classes, protoc

# Each is a Maven artifact or a wheel. Rubin's licence is the GPL, version 3, and that of the others is Apache 2.0.
PROJECTS = {
    "beam": "org.apache.beam:beam-model-pipeline:2.76.0",
    "datahub": "acryl-datahub==1.7.0.17",
    "googleapis": "com.google.api.grpc:proto-google-common-protos:2.50.0",
    "grpc": "io.grpc:grpc-services:1.85.1",
    "hbase": "org.apache.hbase:hbase-protocol:2.6.1",
    "opentelemetry": "io.opentelemetry.proto:opentelemetry-proto:1.11.0-alpha",
    "parquet": "org.apache.parquet:parquet-avro:1.18.2:jar:tests",
    "rubin": "lsst-alert-packet==30.2026.2700",
}

# Each message type needs a pipeline, so a long file has only this many of its types tried.
TYPES_OF_A_FILE = 5


def fetch(package: str) -> Path:
    """The folder with a package's schema files. Nothing else of it is unpacked, and none of it is run."""
    folder = CACHE / "public-schemas" / package.replace(":", "_")
    if folder.exists():
        return folder
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if "==" in package:
            command = ["pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", package]
        else:
            command = [*MAVEN, "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"]
            command += [f"-Dartifact={package}", f"-DoutputDirectory={scratch}"]
        subprocess.run(command, cwd=scratch, timeout=TIMEOUT, check=True)
        [download] = (path for path in Path(scratch).iterdir() if path.suffix in (".jar", ".whl"))
        with zipfile.ZipFile(download) as archive:
            names = [name for name in archive.namelist() if name.endswith((".avsc", ".proto"))]
            archive.extractall(Path(scratch, "files"), names)
        Path(scratch, "files").rename(folder)
    return folder


FOLDERS = {project: fetch(package) for project, package in PROJECTS.items()}


def files(suffix: str) -> list[tuple[str, str]]:
    found = ((project, path) for project, folder in FOLDERS.items() for path in folder.rglob(f"*{suffix}"))
    return sorted((project, str(path.relative_to(FOLDERS[project]))) for project, path in found)


def register(registry_url: str, project: str, name: str) -> tuple[str, bytes]:
    """Gives the file's subject, and the magic byte with its ID."""
    subject = f"{project}/{name}"
    added = json.loads(schemaduct("registry", "add", subject, FOLDERS[project] / name, "--registry", registry_url))
    return subject, struct.pack(">bI", 0, added["id"])


def test_there_are_enough_files():
    assert len(files(".avsc")) >= 100
    assert len(files(".proto")) >= 100


@pytest.mark.parametrize(("project", "name"), files(".avsc"))
def test_avro(registry, project, name):
    subject, header = register(registry.url, project, name)
    named, rng, frames = {}, random.Random(SEED), []
    schema = fastavro.parse_schema(fastavro.schema.load_schema(str(FOLDERS[project] / name)), named)
    for _ in range(10):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, schema, random_datum(schema, named, rng))
        frames.append(header + body.getvalue())
    decoded = schemaduct("decode", "--registry", registry.url, stdin=pack(frames))
    assert schemaduct("encode", "--subject", subject, "--registry", registry.url, stdin=decoded) == pack(frames)


@pytest.mark.parametrize(("project", "name"), files(".proto"))
def test_protobuf(registry, tmp_path, project, name):
    subject, header = register(registry.url, project, name)
    types = message_classes(protoc([FOLDERS[project]], [name], tmp_path / "set"), name)
    if not types:
        pytest.skip("it registers, but declares no message")
    chosen = random.Random(SEED).sample(types, min(len(types), TYPES_OF_A_FILE))
    assert_round_trips(tmp_path / "jobs", registry, subject, header, chosen)


@pytest.mark.parametrize(("project", "name"), files(".avsc") + files(".proto"))
def test_generated_records_encode(registry, tmp_path, project, name):
    subject, _ = register(registry.url, project, name)
    choices = [[]]
    if name.endswith(".proto"):
        types = message_classes(protoc([FOLDERS[project]], [name], tmp_path / "set"), name)
        chosen = random.Random(SEED).sample(types, min(len(types), TYPES_OF_A_FILE))
        choices = [["--message", each.DESCRIPTOR.full_name] for _, each in chosen]
    for message in choices:
        flags = ["--subject", subject, *message, "--registry", registry.url]
        lines = schemaduct("generate", *flags, "--seed", str(SEED), "--count", "3")
        assert len(unpack(schemaduct("encode", *flags, stdin=lines))) == 3
