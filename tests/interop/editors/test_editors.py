"""The JSON Schema of pipeline files, as an editor would apply it."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from driver import schemaduct

EXAMPLES = Path(__file__).parents[3] / "examples"
SCHEMA = json.loads(schemaduct("plugins", "--format", "json-schema"))
QUICKSTART = (EXAMPLES / "quickstart.yaml").read_text()


def faults(text):
    return [fault.message for fault in Draft7Validator(SCHEMA).iter_errors(yaml.safe_load(text))]


def test_the_schema_is_well_formed():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda path: path.name)
def test_every_example_passes(path):
    assert faults(path.read_text()) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("follow: false", "follow: F"),
        ("follow: false", "follow: ${FOLLOW:-false}"),
        ("follow: false", "follow: false\n          sdk.batch.size: 10"),
        ("sdk.record.format: payload", "sdk: {record: {format: payload}}"),
        ("schema.strategy: file", "schema: {strategy: file}"),
        ("builtin:file", "file@latest"),
        ("    processors:", "    dead-letter-queue:\n    processors:"),
    ],
)
def test_other_spellings_pass_as_they_load(tmp_path, old, new):
    text = QUICKSTART.replace(old, new)
    (tmp_path / "p.yaml").write_text(text)
    schemaduct("validate", tmp_path / "p.yaml")
    assert faults(text) == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("follow: false", "folow: false", "folow"),
        ("follow: false", "follow: perhaps", "perhaps"),
        ("schema.strategy: file", "schema.strategy: files", "files"),
        ("schema.strategy: file", "tls.ca.crt: ca.pem", "tls.ca.crt"),
        ("plugin: avro.decode", "plugin: avro.decod", "avro.decod"),
        ('path: "-"', "framing: lines", "path"),
        ("type: source", "type: sauce", "sauce"),
        ("processors:", "procesors:", "procesors"),
        ("pipelines:", "pipeline:", "pipeline"),
    ],
)
def test_mistakes_are_found(old, new, named):
    assert any(f"'{named}'" in fault for fault in faults(QUICKSTART.replace(old, new)))
