"""Random values of any Avro schema, as fastavro writes them. Its own generator makes too much of a deep schema."""

import struct
import uuid
from random import Random
from typing import Any

DEEPEST = 6
NAMED = ("record", "error", "enum", "fixed")


def random_datum(schema: Any, named: dict[str, Any], random: Random, depth: int = 0) -> Any:
    """`schema` is parsed, and `named` holds its named types by their full names."""

    def resolved(schema: Any) -> Any:
        return named.get(schema, {"type": schema}) if isinstance(schema, str) else schema

    def inner(schema: Any) -> Any:
        return random_datum(schema, named, random, depth + 1)

    schema, count = resolved(schema), random.randrange(3) if depth < DEEPEST else 0
    if isinstance(schema, list):
        branch = resolved("null" if depth >= DEEPEST and "null" in schema else random.choice(schema))
        return (branch["name"], inner(branch)) if branch["type"] in NAMED else inner(branch)
    match schema["type"], schema.get("logicalType"):
        case "null", _:
            return None
        case "boolean", _:
            return random.random() < 0.5
        case "int" | "long", str():
            return random.randrange(1_000_000)
        case "int", _:
            return random.randrange(-(2**31), 2**31)
        case "long", _:
            return random.randrange(-(2**63), 2**63)
        case "float" | "double", _:
            return random.uniform(-1e6, 1e6)
        case "string", "uuid":
            return str(uuid.UUID(int=random.getrandbits(128)))
        case "string", _:
            return "".join(random.choices('az09 "\\\né漢😀', k=random.randrange(9)))
        case "bytes" | "fixed", "decimal":
            return random.randrange(10).to_bytes(schema.get("size", 1))
        case "fixed", "duration":
            # fastavro takes a month for 30 days, so only a shorter duration comes back as it was.
            return struct.pack("<III", 0, random.randrange(30), random.randrange(86_400_000))
        case "bytes" | "fixed", _:
            return random.randbytes(schema.get("size", random.randrange(9)))
        case "enum", _:
            return random.choice(schema["symbols"])
        case "array", _:
            return [inner(schema["items"]) for _ in range(count)]
        case "map", _:
            return {inner("string"): inner(schema["values"]) for _ in range(count)}
    return {field["name"]: inner(field["type"]) for field in schema["fields"]}
