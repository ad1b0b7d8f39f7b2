"""Frames move between Glue and a registry with Confluent's API."""

import json

from aws import REGION
from test_glue import add, frame, record

from driver import pack

GLUE = f"glue://{REGION}/shop"
PRICE = """syntax = "proto3";
import "additionalTypes/decimal.proto";
message Note {}
message Price { additionalTypes.Decimal amount = 1; int32 count = 2; }
"""


def mirror(glue, frames, source, target, **options):
    ends = ["-?framing=length-prefixed"] * 2
    return glue.run("copy", *ends, "--registry", source, "--to-registry", target, stdin=frames, **options)


def test_frames_leave_glue_and_come_back_as_they_were(glue, tmp_path):
    other = f"embedded:{tmp_path}/other.db"
    old, new = glue.add("counts", record("a")), glue.add("counts", record("a", "b"))
    price = glue.add("prices", PRICE, "PROTOBUF")
    frames = pack([frame(new, b"\x02\x04"), frame(old), frame(price, b"\x01\x10\x07")])

    mirrored, _ = mirror(glue, frames, GLUE, other)
    assert mirrored == pack([b"\0\0\0\0\x02\x02\x04", b"\0\0\0\0\x01\x02", b"\0\0\0\0\x04\x02\x02\x10\x07"])
    assert glue.run("decode", "--registry", other, stdin=mirrored)[0] == glue.run("decode", stdin=frames)[0]
    assert mirror(glue, frames, GLUE, GLUE)[0] == frames
    assert len(glue.versions) == 3


def test_versions_reach_glue_in_their_order_and_do_not_displace_its_latest(glue, tmp_path):
    source, texts = f"embedded:{tmp_path}/source.db", [record(*"abc"[:count]) for count in (1, 2, 3)]
    for subject in ("new", "known"):
        for text in texts:
            add(glue, tmp_path, subject, text, "--registry", source)
    held = glue.add("known", glue.run("registry", "get", "known", "--registry", source)[0].decode().strip())

    mirrored, _ = mirror(glue, pack([b"\0\0\0\0\x03\x02\x04\x06"]), source, GLUE)
    assert mirrored == pack([frame(held, b"\x02\x04\x06")])
    added = [(version["SchemaName"], json.loads(version["SchemaDefinition"])) for version in glue.versions[1:]]
    assert added == [("new", json.loads(text)) for text in texts]


def test_what_glue_cannot_hold_is_refused_before_it_is_registered(glue, tmp_path):
    rules = {"domainRules": [{"name": "hide", "kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}]}
    empty = "google/protobuf/empty.proto"

    def proto(text, *imports):
        head = 'syntax = "proto3";' + "".join(f'import "{name}";' for name in imports)
        references = [{"name": name, "subject": name, "version": 1} for name in imports]
        return {"schemaType": "PROTOBUF", "schema": head + text, "references": references}

    schemas = {
        "secret": {"schema": '"int"', "ruleSet": rules},
        "own.proto": proto("message Own {}"),
        "user": proto("message User { Own own = 1; }", "own.proto"),
        empty: proto("package google.protobuf; message Empty {}"),
        "ping": proto("message Ping { google.protobuf.Empty empty = 1; }", empty),
    }
    subjects = [
        {"name": name, "versions": [{"version": 1, "id": number, **schema}]}
        for number, (name, schema) in enumerate(schemas.items(), 1)
    ]
    archive = {"format": "schemaduct-registry-export", "formatVersion": 1, "contexts": [], "subjects": subjects}
    source = f"embedded:{tmp_path}/source.db"
    glue.run("registry", "import", "-", "--registry", source, stdin=json.dumps(archive).encode())

    for number, cause in [(1, "ruleSet"), (3, "no references")]:
        assert cause in mirror(glue, pack([bytes([0, 0, 0, 0, number, 0])]), source, GLUE, status=1)[1]
    assert glue.versions == []
    # AWS's deserializers bring Google's files with them.
    mirrored, _ = mirror(glue, pack([b"\0\0\0\0\x05\0"]), source, GLUE)
    assert mirrored == pack([frame(glue.versions[0], b"\0")])
