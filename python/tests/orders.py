"""One value with a schema in each format, and helpers for making others."""

import json
from itertools import count

import pytest

from schemaduct import Schema, Serializer

SUBJECTS = count()


def record(name="shop.Order", /, **fields):
    """A field whose type begins with null has that as its default."""
    defaults = {name: {"default": None} for name, kind in fields.items() if type(kind) is list and kind[0] == "null"}
    fields = [{"name": name, "type": kind, **defaults.get(name, {})} for name, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def avro(name="shop.Order", /, **fields):
    return Schema(json.dumps(record(name, **fields)))


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def proto(body, *imports):
    lines = ['syntax = "proto3";', "package shop;", *(f'import "{name}";' for name in imports)]
    return Schema("\n".join([*lines, f"message Order {{ {body} }}"]), "protobuf")


def json_schema(**properties):
    root = {"title": "shop.Order", "type": "object", "properties": properties, "additionalProperties": False}
    return Schema(json.dumps(root), "json")


def serializer(registry, schema, **arguments):
    return Serializer(registry, f"subject{next(SUBJECTS)}", schema=schema, **arguments)


def same(left, right):
    """Unlike ==, this tells 1 from 1.0 and True, 0.0 from -0.0, and one scale or zone from another."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list | tuple) and type(left) is type(right):
        return len(left) == len(right) and all(map(same, left, right))
    return repr(left) == repr(right)


ORDER = {"id": 2**53 + 1, "note": "né 漢 😀", "items": [{"price": 0.1}, {"price": 2.5}]}
ITEM = {"type": "object", "properties": {"price": {"type": "number"}}, "additionalProperties": False}
SCHEMAS = {
    "avro": avro(id="long", note="string", items={"type": "array", "items": record("shop.Item", price="double")}),
    "protobuf": proto("int64 id = 1; string note = 2; repeated Item items = 3; message Item { double price = 1; }"),
    "json": json_schema(id={"type": "integer"}, note={"type": "string"}, items={"type": "array", "items": ITEM}),
}
in_each_format = pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
