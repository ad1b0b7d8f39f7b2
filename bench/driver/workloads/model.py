"""A workload is an Avro schema and a maker of rows. Its Protobuf form follows from those."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from ..framing import unprefixed
from ..places import DATA

Schema = Any
Row = dict[str, Any]

VARIANTS = 1000
T0 = 1_720_000_000_000
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
MICROS = {"type": "long", "logicalType": "timestamp-micros"}


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    schema: Schema
    make: Callable[[Random, int], Row]
    count: int
    shuffled_keys: bool = False
    """JSON has its keys in random order, and spaces."""
    unsorted_fields: bool = False
    """Protobuf has its fields in random order."""

    @property
    def stem(self) -> str:
        return str(DATA / self.name)

    @property
    def variant_stems(self) -> list[str]:
        return [f"{self.stem}-variants/{n}" for n in range(VARIANTS)]

    def messages(self, form: str) -> list[bytes]:
        return list(unprefixed((DATA / f"{self.name}.{form}").read_bytes()))


def record(name: str, /, **fields: Schema) -> Schema:
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t, **({"default": None} if is_optional(t) else {})} for n, t in fields.items()],
    }


def optional(schema: Schema) -> Schema:
    return ["null", schema]


def is_optional(schema: Schema) -> bool:
    return isinstance(schema, list) and schema[0] == "null"


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def enum(name: str, symbols: list[str]) -> Schema:
    return {"type": "enum", "name": name, "symbols": symbols}


def maybe(r: Random, chance: float, value: object) -> Any:
    return value if r.random() < chance else None
