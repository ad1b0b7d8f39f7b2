"""Confluent's Python JSON serializers, and the validator that they use."""

import json
from random import Random

import jsonschema
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driver import SEED, Refused, convert, pack, schemaduct, unpack

MONEY = {"type": "object", "properties": {"cents": {"type": "integer", "minimum": 0}}, "required": ["cents"]}
ORDER = {
    "title": "Order",
    "type": "object",
    "properties": {"id": {"type": "integer"}, "total": {"$ref": "money.json"}, "note": {"type": ["string", "null"]}},
}
ORDERS = [
    {"id": 2**70 + 1, "total": {"cents": 1230}, "note": 'Grüße, "🎉"\n', "more": [0.1, 1e-7, True]},
    {"id": -1, "note": None},
]
LINES = "".join(json.dumps(order, ensure_ascii=False, separators=(",", ":")) + "\n" for order in ORDERS).encode()


@pytest.mark.parametrize(
    "draft", ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"]
)
def test_each_reads_what_the_other_writes(registry, draft):
    client, topic = SchemaRegistryClient({"url": registry.url}), f"orders{len(draft)}"
    client.register_schema("money", Schema(json.dumps(MONEY), "JSON"))
    schema = Schema(json.dumps({"$schema": draft, **ORDER}), "JSON", [SchemaReference("money.json", "money", 1)])
    context, serialize = SerializationContext(topic, MessageField.VALUE), JSONSerializer(schema, client)
    theirs = [serialize(order, context) for order in ORDERS]
    assert schemaduct("decode", "--registry", registry.url, stdin=pack(theirs)) == LINES

    ours = unpack(schemaduct("encode", "--registry", registry.url, "--subject", f"{topic}-value", stdin=LINES))
    deserialize = JSONDeserializer(None, schema_registry_client=SchemaRegistryClient({"url": registry.url}))
    assert [deserialize(frame, context) for frame in ours] == ORDERS
    assert [frame[:5] for frame in ours] == [frame[:5] for frame in theirs]


NAMES = ["a", "b", "ab"]
SCALARS = [None, True, False, 0, 1, 2.0, 2.5, -3, "", "a", "ab", "éé"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(r, depth):
    match r.randrange(4) if depth else 0:
        case 0 | 1:
            return r.choice(SCALARS)
        case 2:
            return [random_value(r, depth - 1) for _ in range(r.randrange(4))]
        case _:
            return {name: random_value(r, depth - 1) for name in r.sample(NAMES, r.randrange(4))}


def random_schema(r, depth, is_nested=False):
    """The keywords that act on each other. A reference to the root is safe only within a property or an item."""
    if depth == 0:
        leaves = [True, False, {"type": r.choice(TYPES)}, {"type": r.sample(TYPES, 3)}, {"required": [r.choice(NAMES)]}]
        return r.choice(leaves + [{"$ref": "#"}] * is_nested)

    def same():
        return random_schema(r, r.randrange(depth), is_nested)

    def part():
        return random_schema(r, r.randrange(depth), True)

    makers = {
        "type": lambda: r.sample(TYPES, r.randint(2, 6)),
        "enum": lambda: [*r.sample(SCALARS[3:], 3), [], {}],
        "properties": lambda: {name: part() for name in r.sample(NAMES, 2)},
        "patternProperties": lambda: {pattern: part() for pattern in r.sample(["^a", "b$"], r.randint(1, 2))},
        "dependentSchemas": lambda: {r.choice(NAMES): same()},
        "dependentRequired": lambda: {"a": ["b"]},
        "prefixItems": lambda: [part()],
        "propertyNames": lambda: {"maxLength": 1},
        "uniqueItems": lambda: True,
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [same() for _ in range(r.randint(1, 3))]),
        **dict.fromkeys(["not", "if", "then", "else"], same),
        **dict.fromkeys(["items", "contains", "additionalProperties", "unevaluatedProperties"], part),
        **dict.fromkeys(
            ["minimum", "exclusiveMaximum", "multipleOf", "maxLength", "minItems"], lambda: r.randint(1, 2)
        ),
    }
    return {keyword: makers[keyword]() for keyword in r.sample(sorted(makers), r.randint(1, 3))}


def test_random_schemas_get_the_verdicts_of_pythons_validator(registry, tmp_path):
    r, frames, expected = Random(SEED), [], []
    for number in range(150):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **random_schema(r, 3)}
        header = registry.header(f"random{number}", json.dumps(schema), "JSON")
        for value in (random_value(r, 3) for _ in range(30)):
            frames.append(header + json.dumps(value).encode())
            expected.append((schema, value, jsonschema.Draft202012Validator(schema).is_valid(value)))
    [outcomes] = convert(tmp_path / "run", registry, [([("jsonschema.decode", {"validate": "true"})], frames)])
    for (schema, value, is_valid), outcome in zip(expected, outcomes, strict=True):
        assert is_valid != isinstance(outcome, Refused), (json.dumps(schema), value, outcome)
    assert 0.2 < sum(is_valid for *_, is_valid in expected) / len(expected) < 0.8
