"""Change events for a table of orders, as Debezium's connector for Postgres writes them in Avro."""

import json
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from random import Random
from typing import NamedTuple
from uuid import UUID

from ..framing import varint
from ..places import ROOT

RECORDED = ROOT / "examples" / "debezium" / "registry.json"
PREFIX = "pg"
CONTEXT = {"connectorLogicalName": PREFIX, "taskId": "0", "connectorName": "postgresql", "runId": str(UUID(int=1))}
HEADERS: dict[str, str | bytes | None] = {f"__debezium.context.{name}": text for name, text in CONTEXT.items()}
"""Debezium adds these to every message, unless it is told not to."""
START_SECONDS = 1_728_000_000
STATUSES = ("new", "paid", "packed", "shipped", "returned")
WORDS = "leave at the door ring twice gift wrap fragile call first office hours no substitutes thank you".split()
VARIANTS = 5000
"""How many different rows there are, but for their keys."""

Schema = dict[str, object]


def named(base: str, name: str, **more: object) -> Schema:
    return {"type": base, "connect.version": 1, "connect.name": name, **more}


DECIMAL = named("bytes", "org.apache.kafka.connect.data.Decimal", logicalType="decimal", precision=12, scale=2)
DECIMAL["connect.parameters"] = {"scale": "2", "connect.decimal.precision": "12"}
COLUMNS: dict[str, tuple[str, object]] = {
    "id": ("bigint", "long"),
    "customer_id": ("integer", "int"),
    "reference": ("uuid", named("string", "io.debezium.data.Uuid")),
    "status": ("text", "string"),
    "amount": ("numeric(12,2)", DECIMAL),
    "weight": ("double precision", "double"),
    "is_gift": ("boolean", "boolean"),
    "created_at": ("timestamptz", named("string", "io.debezium.time.ZonedTimestamp")),
    "items": ("integer", "int"),
    "address": ("jsonb", named("string", "io.debezium.data.Json")),
    "note": ("text", "string"),
}
"""The type of each in Postgres and in Avro. All but the key may be null. A `date` fails the sink's fastest mode."""
DEFINITION = ", ".join(f"{name} {sql}" for name, (sql, _) in COLUMNS.items())


class Row(NamedTuple):
    """All columns but the key."""

    avro: bytes
    text: str
    """As `COPY` reads it."""


class Change(NamedTuple):
    op: str
    key: int
    row: Row


def record(name: str, required: Schema, optional: Schema) -> Schema:
    fields: list[Schema] = [{"name": field, "type": of} for field, of in required.items()]
    fields += [{"name": field, "type": ["null", of], "default": None} for field, of in optional.items()]
    return {"type": "record", "name": name, "fields": fields, "connect.name": name}


def schemas(table: str) -> tuple[str, str]:
    """Of the key, and of the value. The envelope is one that Debezium wrote for another table."""
    topic, recorded = f"{PREFIX}.public.{table}", "pg.public.notes"
    subjects = {each["name"]: each for each in json.loads(RECORDED.read_text())["subjects"]}
    envelope = json.loads(subjects[f"{recorded}-value"]["versions"][0]["schema"].replace(recorded, topic))
    key, others = {"id": COLUMNS["id"][1]}, {name: avro for name, (_, avro) in COLUMNS.items() if name != "id"}
    envelope["fields"][0]["type"] = ["null", record(f"{topic}.Value", key, others)]
    return json.dumps(record(f"{topic}.Key", key, {})), json.dumps(envelope)


def long(number: int) -> bytes:
    return varint(number << 1)


def sized(data: bytes | str) -> bytes:
    data = data.encode() if isinstance(data, str) else data
    return long(len(data)) + data


def optional(*values: bytes | None) -> bytes:
    return b"".join(b"\0" if value is None else b"\2" + value for value in values)


def random_row(r: Random) -> Row:
    customer, cents, items = r.randrange(10**6), r.randrange(10**6), r.randrange(1, 20)
    reference, status, weight = str(UUID(int=r.getrandbits(128))), r.choice(STATUSES), r.randrange(10**5) / 1000
    is_gift = r.random() < 0.1
    created = datetime.fromtimestamp(START_SECONDS + r.random() * 10**7, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    address = json.dumps({"zip": f"{r.randrange(10**5):05}", "floor": r.randrange(9), "country": "DE"})
    note = " ".join(r.choices(WORDS, k=r.randint(3, 12))) if r.random() < 0.7 else None
    values: list[tuple[bytes | None, object]] = [
        (long(customer), customer),
        (sized(reference), reference),
        (sized(status), status),
        (sized(cents.to_bytes(cents.bit_length() // 8 + 1)), f"{cents // 100}.{cents % 100:02}"),
        (struct.pack("<d", weight), weight),
        (bytes([is_gift]), is_gift),
        (sized(created), created),
        (long(items), items),
        (sized(address), address),
        (sized(note), note) if note else (None, r"\N"),
    ]
    return Row(optional(*(avro for avro, _ in values)), "\t".join(str(text) for _, text in values))


def changes(count: int, is_mixed: bool) -> Iterator[Change]:
    """A mix is half inserts, 40% updates and 10% deletes, each of any row that is there."""
    r, live = Random(0), list[int]()
    rows = [random_row(r) for _ in range(VARIANTS)]
    for number in range(1, count + 1):
        choice = r.random() if is_mixed and live else 0
        if choice < 0.5:
            live.append(number)
            yield Change("c", number, r.choice(rows))
        elif choice < 0.9:
            yield Change("u", r.choice(live), r.choice(rows))
        else:
            at = r.randrange(len(live))
            live[at], live[-1] = live[-1], live[at]
            yield Change("d", live.pop(), rows[0])


def value(table: str, number: int, change: Change) -> bytes:
    """A delete has only the key's column, as under the default replica identity."""
    key, millis, lsn = long(change.key), START_SECONDS * 1000 + number, 10**9 + 200 * number
    rows = (key + bytes(len(COLUMNS) - 1), None) if change.op == "d" else (None, key + change.row.avro)
    times = [long(millis), long(millis * 10**3), long(millis * 10**6)]
    source = [
        *map(sized, ["3.7.1.Final", "postgresql", PREFIX]),
        times[0] + long(0) + sized("false") + sized("shop"),
        optional(sized(f'["{lsn - 200}","{lsn}"]'), *times[1:]),
        sized("public") + sized(table),
        optional(long(number), long(lsn), None, None, None),
    ]
    return b"".join([optional(*rows), *source, optional(None), sized(change.op), optional(*times)])
