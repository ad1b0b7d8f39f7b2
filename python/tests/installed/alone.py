"""The main job, in an environment that has nothing but the installed package."""

import sys
from decimal import Decimal
from importlib.resources import files

import schemaduct

assert schemaduct.__file__.startswith(sys.prefix)
assert all((files(schemaduct) / name).is_file() for name in ("py.typed", "_native.pyi", "confluent/__init__.py"))

registry = schemaduct.Registry("embedded:registry.db")
price = '{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}'
for name, schema, value in [
    ("avro", f'{{"type": "record", "name": "R", "fields": [{{"name": "n", "type": {price}}}]}}', {"n": Decimal("1.20")}),
    ("protobuf", 'syntax = "proto3"; message M { uint64 n = 1; }', {"n": 2**64 - 1}),
    ("json", '{"type": "object", "properties": {"n": {"type": "integer"}}}', {"n": 7}),
]:
    message = schemaduct.Serializer(registry, name, schema=schema, format=name)(value)
    decode = schemaduct.Deserializer(registry)
    assert decode(message) == value
    assert len(decode.to_arrow([message, message])) == 2
