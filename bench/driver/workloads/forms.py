"""A schema and its rows in the forms that other libraries take."""

from decimal import Decimal
from itertools import count
from typing import Any

from .model import MICROS, MILLIS, Row, Schema, is_optional

SCALARS = {"string": "string", "long": "int64", "int": "int32", "double": "double", "float": "float", "boolean": "bool"}
LEAVES = {bool: "boolean", int: "long", float: "double", str: "string"}


def proto_text(schema: Schema) -> str:
    """The equivalent proto3 file, root first. A union is `optional` or a oneof, and a decimal is a string."""
    definitions: list[str] = []

    def type_of(t: Schema) -> str:
        if isinstance(t, str):
            return SCALARS.get(t, t)
        if is_optional(t):
            return "optional " + type_of(t[1])
        if t in (MILLIS, MICROS):
            return "google.protobuf.Timestamp"
        match t["type"]:
            case "int":
                return "int32"
            case "bytes":
                return "string"
            case "array":
                return "repeated " + type_of(t["items"])
            case "map":
                return f"map<string, {type_of(t['values'])}>"
            case "enum":
                word, body = "enum", [f"{symbol} = {n};" for n, symbol in enumerate(t["symbols"])]
            case _:
                word, body = "message", fields_of(t)
        definitions.insert(0, f"{word} {t['name']} {{\n" + "".join(f"  {line}\n" for line in body) + "}\n")
        return str(t["name"])

    def fields_of(message: Schema) -> list[str]:
        numbers, body = count(1), []
        for field in message["fields"]:
            name, t = field["name"], field["type"]
            if is_oneof(t):
                members = [f"  {type_of(branch)} {member(name, branch)} = {next(numbers)};" for branch in t]
                body += [f"oneof {name} {{", *members, "}"]
            else:
                body.append(f"{type_of(t)} {name} = {next(numbers)};")
        return body

    type_of(schema)
    text = "\n".join(definitions)
    imports = 'import "google/protobuf/timestamp.proto";\n' if "Timestamp" in text else ""
    return f'syntax = "proto3";\npackage bench;\n{imports}\n{text}'


class Forms:
    """Converts the rows of one schema."""

    def __init__(self, schema: Schema) -> None:
        self.records: dict[str, Schema] = {}
        self.collect(schema)

    def protobuf(self, schema: Schema, value: Any) -> Any:
        """Arguments for a message class."""
        if isinstance(schema, list):
            return self.protobuf(branch_of(schema, value), value)
        if schema in (MILLIS, MICROS):
            seconds, nanos = divmod(value * (10**6 if schema == MILLIS else 10**3), 10**9)
            return {"seconds": seconds, "nanos": nanos}
        if isinstance(value, Decimal):
            return f"{value:f}"
        if isinstance(value, list):
            return [self.protobuf(schema["items"], item) for item in value]
        if fields := self.fields(schema):
            return {
                member(name, branch_of(t, value[name])) if is_oneof(t) else name: self.protobuf(t, value[name])
                for name, t in fields.items()
            }
        return value

    def wrapped(self, schema: Schema, value: Any) -> Any:
        """Avro's JSON encoding."""
        if isinstance(schema, list) and value is not None:
            branch = branch_of(schema, value)
            return {name_of(branch): self.wrapped(branch, value)}
        if isinstance(value, Decimal):
            unscaled = int(value.scaleb(schema["scale"]))
            return unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True).decode("latin-1")
        if isinstance(value, list):
            return [self.wrapped(schema["items"], item) for item in value]
        if value is not None and (fields := self.fields(schema)):
            return {name: self.wrapped(t, value[name]) for name, t in fields.items()}
        return value

    def fields(self, schema: Schema) -> Row | None:
        return self.records.get(name_of(schema))

    def collect(self, schema: Schema) -> None:
        if isinstance(schema, list):
            for inner in schema:
                self.collect(inner)
        elif name_of(schema) == "array":
            self.collect(schema["items"])
        elif isinstance(schema, dict) and "fields" in schema:
            self.records[schema["name"]] = {field["name"]: field["type"] for field in schema["fields"]}
            self.collect([field["type"] for field in schema["fields"]])


def is_oneof(schema: Schema) -> bool:
    return isinstance(schema, list) and not is_optional(schema)


def member(oneof: str, branch: str) -> str:
    return f"{oneof}_{branch.lower()}"


def branch_of(union: Schema, value: object) -> Schema:
    if value is None:
        return "null"
    return union[1] if is_optional(union) else LEAVES.get(type(value), union[-1])


def name_of(schema: Schema) -> str:
    return schema if isinstance(schema, str) else str(schema.get("name", schema["type"]))
