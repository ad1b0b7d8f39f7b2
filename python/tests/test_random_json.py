"""Random JSON Schemas and values, judged by Confluent's classes."""

import json
from random import Random

import random_json_schemas
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import SerializationContext
from driver import SEED, schemaduct
from orders import same

from schemaduct import Deserializer, Registry, Serializer

CASES, MESSAGES = 8, 5


def test_bytes_go_both_ways_with_confluents_classes(server):
    random, client, registry = Random(SEED), SchemaRegistryClient({"url": server.url}), Registry(server.url)
    decode = Deserializer(registry, validate=True)
    for n in range(CASES):
        text = json.dumps(random_json_schemas.schema(random) | {"title": "Random"})
        context, encode = SerializationContext(f"json{n}", "value"), Serializer(registry, schema=text, format="json")
        their_encode, their_decode = JSONSerializer(text, client), JSONDeserializer(text)
        registry.register(f"json{n}-value", text, format="json")
        flags = ["--registry", server.url, "--seed", str(SEED), "--count", str(MESSAGES)]
        for value in map(json.loads, schemaduct("generate", "--subject", f"json{n}-value", *flags).splitlines()):
            assert same(decode(their_encode(value, context), context), value), text
            assert same(their_decode(encode(value, context), context), value), text
