"""Random Avro schemas and values, judged by fastavro and by Confluent's classes."""

import io
import json
from dataclasses import dataclass
from random import Random

import fastavro
import pyarrow
import pytest
import random_schemas
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from driver import SEED, pack, schemaduct
from orders import same
from random_avro import random_datum

from schemaduct import Deserializer, EncodeError, Registry, Serializer

CASES, MESSAGES = 80, 6


@dataclass
class Case:
    topic: str
    text: str
    parsed: object
    frames: list

    def read(self, frame, **options):
        return fastavro.schemaless_reader(io.BytesIO(frame[5:]), self.parsed, **options)


@pytest.fixture(scope="module")
def cases(server):
    random, cases = Random(SEED), []
    generator = random_schemas.Generator(random)
    for n in range(CASES):
        # fastavro refuses a fixed type of no bytes.
        text, named = random_schemas.text(generator.record(0)).replace('"size": 0', '"size": 1'), {}
        parsed = fastavro.parse_schema(json.loads(text), named)
        cases.append(case := Case(f"avro{n}", text, parsed, []))
        header = server.header(f"{case.topic}-value", text)
        for _ in range(MESSAGES):
            fastavro.schemaless_writer(body := io.BytesIO(), parsed, random_datum(parsed, named, random))
            case.frames.append(header + body.getvalue())
    return cases


@pytest.fixture(scope="module")
def registry(server):
    return Registry(server.url)


def test_values_are_fastavros(cases, registry):
    bare, named = Deserializer(registry), Deserializer(registry, unions="records")
    for case in cases:
        for frame in case.frames:
            assert same(bare(frame), case.read(frame)), case.text
            assert same(named(frame), case.read(frame, return_record_name=True)), case.text


def test_values_with_their_branches_encode_to_the_same_bytes(cases, registry):
    decode = Deserializer(registry, unions="all")
    for case in cases:
        assert Serializer(registry, topic=case.topic).encode_batch(decode.decode_batch(case.frames)) == case.frames


def test_bytes_go_both_ways_with_confluents_classes(cases, registry, server):
    client, decode = SchemaRegistryClient({"url": server.url}), Deserializer(registry)
    decode_named = Deserializer(registry, unions="all")
    their_decode = AvroDeserializer(client, conf={"subject.name.strategy.type": "TOPIC"})
    for case in cases:
        context = SerializationContext(case.topic, "value")
        encode, their_encode = Serializer(registry, schema=case.text), AvroSerializer(client, case.text)
        # Their deserializer refuses a record of no bytes.
        for frame in (frame for frame in case.frames if frame[5:]):
            value, theirs = case.read(frame), their_encode(case.read(frame, return_record_name=True), context)
            assert same(decode(theirs, context), their_decode(theirs, context)), case.text
            try:
                assert same(their_decode(encode(value, context), context), value), case.text
            except EncodeError as error:
                assert "fits several branches" in error.reason, case.text
                named = decode_named(frame)
                assert same(their_decode(encode(named, context), context), value), case.text


def test_json_is_that_of_the_command(cases, registry, server):
    frames = [frame for case in cases for frame in case.frames if "big-decimal" not in case.text]
    printed = schemaduct("decode", "--registry", server.url, stdin=pack(frames))
    assert Deserializer(registry).to_json(frames) == printed.split(b"\n")[:-1]


def test_a_table_encodes_to_the_same_bytes(cases, registry):
    decode = Deserializer(registry)
    for case in (case for case in cases if "big-decimal" not in case.text):
        table = pyarrow.table(decode.to_arrow(case.frames))
        table.validate(full=True)
        assert Serializer(registry, topic=case.topic).from_arrow(table) == case.frames, case.text
