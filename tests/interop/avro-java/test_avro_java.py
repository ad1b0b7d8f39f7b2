"""Random schemas and data, judged by Apache Avro's Java library."""

import base64
import json
import random
import subprocess
from dataclasses import dataclass

import pytest
import random_schemas

from driver import SEED, TIMEOUT, Refused, convert_both_ways, latest
from json_form import Branch, floating, matches

CASES = 200


@dataclass
class Case:
    subject: str
    writer: str
    reader: str
    header: bytes
    incompatibilities: list
    records: list

    def frames(self, encoding="datum"):
        return [self.header + base64.b64decode(record[encoding]) for record in self.records]


def unmark(members):
    if "@branch" in members:
        return Branch(members["@branch"], members["value"])
    return floating(float(members["@floating"]), members["bits"]) if "@floating" in members else members


@pytest.fixture(scope="module")
def cases(registry):
    generator = random_schemas.Generator(random.Random(SEED))
    # A frame holds a root of type bytes without its length, which is Confluent's rule and not Avro's.
    schemas = [generator.schema() for _ in range(CASES)]
    schemas = [schema for schema in schemas if isinstance(schema, list) or schema["type"] != "bytes"]
    pairs = [[random_schemas.text(each) for each in (schema, generator.evolved(schema))] for schema in schemas]
    answers = subprocess.check_output(["java", "Peer", str(SEED)], input=json.dumps(pairs).encode(), timeout=TIMEOUT)
    return [
        Case(f"case{n}", writer, reader, registry.header(f"case{n}", writer), **answer)
        for n, ((writer, reader), answer) in enumerate(zip(pairs, json.loads(answers, object_hook=unmark), strict=True))
    ]


def assert_printed(outcome, expected, unions, *context):
    assert not isinstance(outcome, Refused), (outcome, expected, *context)
    # A frame that holds null is not a tombstone.
    expected = {"null": None} if expected is None else expected
    assert matches(json.loads(outcome), expected, always_wrapped=unions == "wrapped"), (outcome, expected, *context)


def is_ambiguous(outcome, unions):
    """Whether a bare object was refused since it would pass for the wrapper of another branch."""
    return unions == "auto" and isinstance(outcome, Refused) and "unions: wrapped" in outcome.reason


@pytest.mark.parametrize("unions", ["auto", "wrapped"])
@pytest.mark.parametrize("encoding", ["datum", "in_blocks"])
def test_we_read_what_java_reads(cases, registry, tmp_path, unions, encoding):
    frames = [frame for case in cases for frame in case.frames(encoding)]
    [outcomes] = convert_both_ways(tmp_path, registry, [([("avro.decode", {"unions": unions})], frames)])
    records = [(case, record) for case in cases for record in case.records]
    for outcome, (case, record) in zip(outcomes, records, strict=True):
        if not is_ambiguous(outcome, unions):
            assert_printed(outcome, record["value"], unions, case.writer)
    assert sum(is_ambiguous(outcome, unions) for outcome in outcomes) < len(outcomes) / 100


@pytest.mark.parametrize("unions", ["auto", "wrapped"])
def test_decode_then_encode_gives_javas_bytes(cases, registry, tmp_path, unions):
    def steps(case):
        return [("avro.decode", {"unions": unions}), ("avro.encode", {"unions": unions, **latest(case.subject)})]

    results = convert_both_ways(tmp_path, registry, [(steps(case), case.frames("in_blocks")) for case in cases])
    for case, outcomes in zip(cases, results, strict=True):
        for outcome, frame in zip(outcomes, case.frames(), strict=True):
            assert outcome == frame or is_ambiguous(outcome, unions), case.writer


def test_a_reader_schema_gives_what_it_gives_in_java(cases, registry, tmp_path):
    jobs = []
    for case in cases:
        path = tmp_path / f"{case.subject}.avsc"
        path.write_text(case.reader)
        jobs.append(([("avro.decode", {"unions": "wrapped", "schema.reader.path": path})], case.frames()))
    results = convert_both_ways(tmp_path, registry, jobs)
    for case, outcomes in zip(cases, results, strict=True):
        for outcome, record in zip(outcomes, case.records, strict=True):
            if "error" in record:
                assert isinstance(outcome, Refused), (outcome, record["error"], case.writer, case.reader)
            elif isinstance(outcome, Refused) and "the names differ" in outcome.reason:
                # Java reads a record under any name, against the specification and its own verdict.
                assert "NAME_MISMATCH" in case.incompatibilities, (outcome, case.writer, case.reader)
            else:
                assert_printed(outcome, record["resolved"], "wrapped", case.writer, case.reader)
    refused = [isinstance(outcome, Refused) for outcomes in results for outcome in outcomes]
    assert 0.05 < sum(refused) / len(refused) < 0.5


def test_the_registry_gives_javas_verdict(cases, registry):
    for case in cases:
        path = f"/compatibility/subjects/{case.subject}/versions/latest?verbose=true"
        verdict = registry.post(path, {"schema": case.reader})
        assert verdict["is_compatible"] == (not case.incompatibilities), (
            verdict,
            case.incompatibilities,
            case.writer,
            case.reader,
        )
    assert 0.2 < sum(bool(case.incompatibilities) for case in cases) / len(cases) < 0.8
