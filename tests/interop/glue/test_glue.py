"""Reading, registering and listing, and each way in which Glue refuses."""

import json
import uuid

import pytest
from mock_glue import Refusal

from driver import pack, pipeline, pipeline_file


def record(*names):
    fields = [{"name": name, "type": "int", "default": 0} for name in names]
    return json.dumps({"type": "record", "name": "Count", "fields": fields})


def frame(version, body=b"\x02"):
    return b"\x03\x00" + uuid.UUID(version["SchemaVersionId"]).bytes + body


def add(glue, folder, subject, text, *flags, name="schema.avsc", **options):
    (folder / name).write_text(text)
    return glue.run("registry", "add", subject, folder / name, *flags, **options)


def decode_leniently(glue, folder, frames, **options):
    """Any failure of a record is tolerated. Gives the output, the number of dead letters, and the log."""
    (folder / "in").write_bytes(pack(frames))
    queue = {"plugin": "builtin:file", "settings": {"path": folder / "dead"}, "window-size": 0}
    ends = {"path": folder / "in", "framing": "length-prefixed"}, {"path": folder / "out"}
    job = pipeline("p", *ends, [("avro.decode", {})], **{"dead-letter-queue": queue})
    job["processors"][0]["workers"] = 4
    _, log = glue.run("run", pipeline_file(folder, [job]), **options)
    return (folder / "out").read_text(), len((folder / "dead").read_text().splitlines()), log


def test_a_schema_is_created_then_found_then_extended(glue, tmp_path):
    first, _ = add(glue, tmp_path, "counts", record("a"))
    assert json.loads(first) == {"subject": "counts", "version": 1, "id": glue.versions[0]["SchemaVersionId"]}
    assert glue.versions[0]["Compatibility"] == "BACKWARD"

    glue.calls.clear()
    assert add(glue, tmp_path, "counts", record("a"))[0] == first
    assert glue.calls == ["GetSchemaByDefinition", "GetSchemaVersion"]

    assert json.loads(add(glue, tmp_path, "counts", record("a", "b"))[0])["version"] == 2
    frames, _ = glue.run("encode", "--subject", "counts", stdin=b'{"a":1,"b":2}')
    assert frames == pack([frame(glue.versions[1], b"\x02\x04")])
    assert glue.run("decode", stdin=frames)[0] == b'{"a":1,"b":2}\n'


def test_the_url_gives_the_mode_of_new_schemas_and_may_leave_out_the_region(glue, tmp_path):
    url = "glue:///shop?compatibility=full_all"
    add(glue, tmp_path, "counts", record("a"), "--registry", url, AWS_REGION="eu-west-1")
    assert glue.versions[0]["Compatibility"] == "FULL_ALL"


def test_a_pending_version_is_waited_for(glue, tmp_path):
    glue.add("counts", record("a"))
    glue.next_statuses = ["PENDING", "PENDING", "PENDING", "AVAILABLE"]
    added, log = add(glue, tmp_path, "counts", record("a", "b"))
    assert (json.loads(added)["version"], log, glue.versions[1]["statuses"]) == (2, "", ["AVAILABLE"])


def test_a_version_that_stays_pending_is_an_outage(glue, tmp_path):
    glue.next_statuses = ["PENDING"]
    _, log = add(glue, tmp_path, "counts", record("a"), "--registry-timeout", "400ms", status=1)
    assert "still unavailable" in log


def test_a_failed_version_is_refused_once_and_never_written_with(glue, tmp_path):
    good = glue.add("counts", record("a"))
    glue.next_statuses = ["PENDING", "PENDING", "FAILURE"]
    for _ in range(2):
        _, log = add(glue, tmp_path, "counts", '"string"', status=1)
        assert "version 2 has the status FAILURE" in log and "incompatible" in log
    assert len(glue.versions) == 2

    glue.add("counts", record("b"), statuses=["PENDING"])
    assert glue.run("encode", "--subject", "counts", stdin=b'{"a":1}')[0] == pack([frame(good)])
    assert "FAILURE" in glue.run("encode", "--subject", "counts", "--version", "2", stdin=b'"x"', status=1)[1]
    assert glue.run("registry", "list", "counts")[0] == b"1\n"


def test_a_writer_that_loses_the_race_to_create_tries_again(glue, tmp_path):
    glue.refusals["CreateSchema"] = [Refusal("AlreadyExistsException", "Schema already exists.")]
    assert json.loads(add(glue, tmp_path, "counts", record("a"))[0])["version"] == 1


def test_throttling_fails_no_record_and_look_ups_are_shared(glue, tmp_path):
    version = glue.add("counts", record("a"))
    glue.refusals["GetSchemaVersion"] = [Refusal("com.amazon#ThrottlingException", "Rate exceeded")] * 2
    output, dead, log = decode_leniently(glue, tmp_path, [frame(version)] * 20_000)
    assert (output, dead) == ('{"a":1}\n' * 20_000, 0)
    assert "Rate exceeded" in log
    assert glue.calls == ["GetSchemaVersion"] * 3


def test_an_unknown_id_fails_only_its_record(glue, tmp_path):
    frames = [frame({"SchemaVersionId": str(uuid.uuid4())}), frame(glue.add("counts", record("a")))]
    assert decode_leniently(glue, tmp_path, frames)[:2] == ('{"a":1}\n', 1)


def test_a_missing_permission_fails_no_record(glue, tmp_path):
    glue.refusals["GetSchemaVersion"] = [Refusal("AccessDeniedException", "not authorized")] * 100
    _, dead, log = decode_leniently(glue, tmp_path, [frame(glue.add("counts", record("a")))], status=1)
    assert dead == 0 and "need the permission glue:GetSchemaVersion" in log


def test_an_envelope_names_the_schema_and_its_version(glue, tmp_path):
    glue.add("counts", record("b"))
    version = glue.add("counts", record("a"))
    (tmp_path / "in").write_bytes(pack([frame(version)] * 3))
    printed, _ = glue.run("cat", f"{tmp_path}/in?framing=length-prefixed")
    schema = {"id": version["SchemaVersionId"], "format": "AVRO", "subject": "counts", "version": 2}
    assert [json.loads(line)["schema"] for line in printed.splitlines()] == [schema] * 3


def test_a_subject_in_confluents_style_is_explained(glue):
    glue.add("counts", record("a"))
    assert "with no -value" in glue.run("encode", "--subject", "counts-value", stdin=b"{}", status=1)[1]


def test_listings_are_read_to_their_end(glue):
    for name in "edcba":
        for fields in "xyz":
            glue.add(name, record(fields))
    assert glue.run("registry", "list")[0] == b"a\nb\nc\nd\ne\n"
    assert glue.run("registry", "list", "c")[0] == b"1\n2\n3\n"


def test_the_imports_of_aws_are_supplied(glue):
    text = """syntax = "proto3"; import "additionalTypes/decimal.proto"; import "metadata/metadata.proto";
        message Order { additionalTypes.Decimal total = 1 [(metadata.metadata_key) = "connect.type"]; }"""
    version = glue.add("orders", text, "PROTOBUF")
    decoded, _ = glue.run("decode", stdin=pack([frame(version, b"\x00\x0a\x04\x08\x07\x20\x02")]))
    assert json.loads(decoded) == {"total": {"units": 7, "fraction": 0, "precision": 0, "scale": 2}}


def test_what_glue_cannot_hold_is_refused_before_anything_is_registered(glue, tmp_path):
    glue.add("documents", "{}", "JSON")
    (tmp_path / "part.proto").write_text('syntax = "proto3"; message Part {}')
    whole = 'syntax = "proto3"; import "part.proto"; message Whole { Part part = 1; }'
    for subject, text, name, reason in [
        ("wholes", whole, "whole.proto", '"part.proto", and this registry has no references'),
        ("documents", '{"type":"string"}', "a.avsc", 'it has the format "JSON", and this schema is AVRO'),
        ("a/b", '"int"', "a.avsc", "letters, digits"),
        ("long", json.dumps({"type": "int", "doc": "x" * 170_000}), "a.avsc", "at most 170000"),
    ]:
        assert reason in add(glue, tmp_path, subject, text, name=name, status=1)[1]
    assert len(glue.versions) == 1


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        (["--registry", "glue://eu-west-1/shpo"], 1, "check the region and the registry in the url"),
        (["--registry", "glue://shop"], 2, "a region such as eu-west-1"),
        (["--registry", "glue://me:hunter2@eu-west-1/shop"], 2, "no credentials"),
        (["--registry", "glue://eu-west-1/a/b"], 2, "a registry named by letters"),
        (["--registry", "glue://eu-west-1/shop?secret=hunter2"], 2, "may have only profile=NAME"),
        (["--registry", "glue:///shop"], 2, "set AWS_REGION"),
        (["--auth-bearer-token", "hunter2"], 2, "cannot be used with Glue"),
    ],
)
def test_a_wrong_setup_is_named(glue, flags, status, reason):
    _, log = glue.run("registry", "list", *flags, status=status)
    assert reason in log and "hunter2" not in log


def test_another_server_at_the_endpoint_is_a_wrong_setup(glue, registry):
    assert "check AWS_ENDPOINT_URL" in glue.run("registry", "list", status=1, AWS_ENDPOINT_URL_GLUE=registry.url)[1]
