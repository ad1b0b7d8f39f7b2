"""AWS's Java serializers read what we write, and we read what they write. Each side registers its own schemas in moto.

It needs a large download, so it runs only by name: `tests/interop/glue/java`.
"""

import base64
import json
import os
import subprocess

import boto3
import pytest
from aws import KEY, REGION, SECRET, environment, run
from google.protobuf import json_format
from moto.server import ThreadedMotoServer

from driver import pack, pipeline, pipeline_file, unpack
from protobuf_peer import message_classes, protoc

ORDER = {"id": 9007199254740993, "note": "größer " * 20, "tags": ["a", "b"]}
SCHEMAS = {
    "AVRO": {
        "type": "record",
        "name": "Order",
        "fields": [
            {"name": "id", "type": "long"},
            {"name": "note", "type": "string"},
            {"name": "tags", "type": {"type": "array", "items": "string"}},
        ],
    },
    "JSON": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"id": {"type": "integer"}, "note": {"type": "string"}, "tags": {"type": "array"}},
        "required": ["id"],
    },
}
ENCODERS = {"AVRO": "avro.encode", "JSON": "jsonschema.encode"}
# A frame numbers the messages in the order of their names, with nested ones and the entries of maps among them.
PROTO = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
message Order {
  int64 id = 1;
  map<string, int32> counts = 2;
  message Line { string sku = 1; }
  repeated Line lines = 3;
  google.protobuf.Timestamp at = 4;
}
message Refund { bool approved = 1; }
message Audit { string who = 1; }
"""
MESSAGES = {
    "Order": {"id": 7, "counts": {"a": 1}, "lines": [{"sku": "x"}], "at": "2024-10-04T12:00:00Z"},
    "Order.Line": {"sku": "x" * 100},
    "Refund": {"approved": True},
    "Audit": {"who": "me"},
}
COMPRESSION_BYTES = {"none": 0, "zlib": 5}

both_compressions = pytest.mark.parametrize("compression", COMPRESSION_BYTES)


@pytest.fixture(scope="module")
def moto():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        server.start()
        url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        for name, value in environment(url).items():
            patch.setenv(name, value)
        client = boto3.client("glue", REGION, endpoint_url=url, aws_access_key_id=KEY, aws_secret_access_key=SECRET)
        client.create_registry(RegistryName="shop")
        yield url
    server.stop()


@pytest.fixture(scope="module")
def java(moto):
    env = environment(moto, AWS_REGION=REGION, PATH=os.environ["PATH"], CLASSPATH=os.environ["CLASSPATH"])
    with subprocess.Popen(["java", "Peer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as peer:

        def ask(**request):
            peer.stdin.write(json.dumps(request, default=lambda data: base64.b64encode(data).decode()).encode() + b"\n")
            peer.stdin.flush()
            return json.loads(peer.stdout.readline())

        yield ask


@pytest.fixture(scope="module")
def proto(tmp_path_factory):
    """The file, its descriptor, and its messages as bytes."""
    folder = tmp_path_factory.mktemp("proto")
    (folder / "shop.proto").write_text(PROTO)
    files = protoc([folder], ["shop.proto"], folder / "set")
    classes = {each.DESCRIPTOR.name: each for _, each in message_classes(files, "shop.proto")}
    classes["Order.Line"] = type(classes["Order"]().lines.add())
    bodies = {name: json_format.ParseDict(MESSAGES[name], each()).SerializeToString() for name, each in classes.items()}
    return folder / "shop.proto", files["shop.proto"].SerializeToString(), bodies


def we_read(moto, frame_in_base64, compression):
    frame = base64.b64decode(frame_in_base64)
    assert frame[:2] == bytes([3, COMPRESSION_BYTES[compression]])
    return json.loads(run(moto, "decode", stdin=pack([frame]))[0])


def only_frame(output, compression):
    [frame] = unpack(output)
    assert frame[:2] == bytes([3, COMPRESSION_BYTES[compression]])
    return frame


@both_compressions
@pytest.mark.parametrize("data_format", SCHEMAS)
def test_we_read_avro_and_json(moto, java, data_format, compression):
    schema, topic = json.dumps(SCHEMAS[data_format]), f"theirs-{data_format}-{compression}"
    frame = java(topic=topic, format=data_format, compression=compression.upper(), schema=schema, value=ORDER)
    assert we_read(moto, frame, compression) == ORDER


@both_compressions
@pytest.mark.parametrize("data_format", SCHEMAS)
def test_they_read_avro_and_json(moto, java, tmp_path, data_format, compression):
    (tmp_path / "schema").write_text(json.dumps(SCHEMAS[data_format]))
    (tmp_path / "in").write_text(json.dumps(ORDER) + "\n")
    settings = {
        "schema.strategy": "file",
        "schema.file.path": tmp_path / "schema",
        "schema.file.subject": f"ours-{data_format}",
        "registry.glue.compression": compression,
    }
    ends = {"path": tmp_path / "in"}, {"path": tmp_path / "out", "framing": "length-prefixed"}
    run(moto, "run", pipeline_file(tmp_path, [pipeline("p", *ends, [(ENCODERS[data_format], settings)])]))
    assert java(frame=only_frame((tmp_path / "out").read_bytes(), compression)) == ORDER


@both_compressions
@pytest.mark.parametrize("name", MESSAGES)
def test_we_read_protobuf(moto, java, proto, name, compression):
    _, descriptor, bodies = proto
    request = {"topic": f"theirs-{name}-{compression}", "format": "PROTOBUF", "compression": compression.upper()}
    frame = java(**request, schema=descriptor, message=name, value=bodies[name])
    assert we_read(moto, frame, compression) == MESSAGES[name]


@both_compressions
@pytest.mark.parametrize("name", MESSAGES)
def test_they_read_protobuf(moto, java, proto, name, compression):
    file, _, bodies = proto
    run(moto, "registry", "add", "ours-protobuf", file)
    flags = ["--subject", "ours-protobuf", "--message", f"shop.{name}", "--registry-glue-compression", compression]
    frame = only_frame(run(moto, "encode", *flags, stdin=json.dumps(MESSAGES[name]).encode())[0], compression)
    value = base64.b64encode(bodies[name]).decode()
    assert java(frame=frame) == {"message": f"shop.{name}", "value": value, "unknown": 0}
