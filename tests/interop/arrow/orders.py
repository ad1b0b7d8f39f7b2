"""A partitioned directory of orders in three versions of their schema, and the rows that a reader must find in it."""

import base64
import io
import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import fastavro

from driver import schemaduct

MANUAL = Path(__file__).parents[3] / "docs" / "lake.md"
START = datetime(2024, 10, 4, tzinfo=UTC)
COUNT = 90
COUNTRIES = ["DE", "a/b=c d%2F+", "Zoë 東京", "NULL", "..", None]


def record(name, /, **fields):
    """A field that may be null is so by default."""
    fields = [{"name": n, "type": of} | ({"default": None} if isinstance(of, list) else {}) for n, of in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def decimal(precision, scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


def schema(version):
    """Version 2 adds a column and two nested fields. Version 3 drops a column, and widens a number and a decimal."""
    added = {"note": ["null", "string"]} if version > 1 else {}
    item = record("Item", sku="string", price=decimal(9, 2), **added)
    return record(
        "Order",
        id="long",
        country=["null", "string"],
        quantity="long" if version > 2 else "int",
        total=decimal(18 if version > 2 else 12, 2),
        exact=decimal(38, 10),
        huge=decimal(50, 2),
        placed={"type": "long", "logicalType": "timestamp-micros"},
        due={"type": "int", "logicalType": "date"},
        customer=["null", record("Customer", name="string", **added)],
        items={"type": "array", "items": item},
        tags={"type": "map", "values": "long"},
        **added,
        **({"coupon": ["null", "string"]} if version < 3 else {}),
    )


KEY = record("Key", id="long")


def version_of(n):
    return 1 + 3 * n // COUNT


def order(n):
    """With the fields of all versions. Those that its own lacks are null."""
    version = version_of(n)
    note = f"note {n}" if version > 1 and n % 4 else None
    return {
        "id": n,
        "country": COUNTRIES[n % len(COUNTRIES)],
        "quantity": n + (2**40 if version > 2 else 0),
        "total": Decimal(f"{n * (10**13 if version > 2 else 1) - 7}.05"),
        "exact": Decimal(f"{'-' if n % 2 else ''}{10**27 + n}.0123456789"),
        "huge": Decimal(f"{10**47 + n}.01"),
        "placed": START + timedelta(microseconds=n),
        "due": date(1969, 12, 1) + timedelta(n),
        "customer": {"name": f"é{n}", "note": note} if n % 5 else None,
        "items": [{"sku": f"s{k}", "price": Decimal(f"-{k}.50"), "note": note} for k in range(n % 4)],
        "tags": {f"t{k}": k for k in range(n % 3)},
        "note": note,
        "coupon": "SAVE" if version < 3 and n % 2 else None,
    }


def time_of(n):
    """The second version begins in the middle of the first day, and the third on the second."""
    return START + timedelta(days=2) * n / COUNT


def frames(registry):
    """The key and the value of each order."""

    def writer(subject, of):
        header, parsed = registry.header(subject, json.dumps(of)), fastavro.parse_schema(of)

        def write(value):
            fastavro.schemaless_writer(out := io.BytesIO(), parsed, value)
            return header + out.getvalue()

        return write

    key, values = writer("orders-key", KEY), {version: writer("orders-value", schema(version)) for version in (1, 2, 3)}
    return [(key({"id": n}), values[version_of(n)](order(n))) for n in range(COUNT)]


def envelopes(registry):
    """Each order, and then a tombstone for the last."""
    messages = frames(registry)
    lines = (
        {"topic": "orders", "partition": 0, "offset": n, "timestamp": int(time_of(min(n, COUNT - 1)).timestamp() * 1000)}
        | {"keyBase64": base64.b64encode(key).decode()}
        | ({"valueBase64": base64.b64encode(value).decode()} if value else {"value": None})
        for n, (key, value) in enumerate([*messages, (messages[-1][0], None)])
    )
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def write(registry, folder, count=None):
    """All orders, or the first `count`."""
    to = f"{folder}/lake/?partitionBy=topic,day,country"
    lines = envelopes(registry).splitlines(keepends=True)[:count]
    schemaduct("copy", "-", to, "--envelope", "--registry", registry.url, stdin=b"".join(lines))


def expected():
    """The rows in the order of their offsets. A decimal of over 38 digits is text."""
    rows = [order(n) | {"huge": str(order(n)["huge"])} for n in range(COUNT)]
    rows.append(dict.fromkeys(rows[0]))
    for n, row in enumerate(rows):
        own = min(n, COUNT - 1)
        row |= {"__offset": n, "__key__id": own, "__topic": "orders", "__tombstone": n == COUNT}
        row["day"] = time_of(own).date()
    return rows


def assert_has_orders(rows, without=(), count=None):
    wanted = [{name: value for name, value in row.items() if name not in without} for row in expected()[:count]]
    found = [{name: row[name] for name in wanted[0]} for row in sorted(rows, key=lambda row: row["__offset"])]
    assert found == wanted


def from_manual(language, containing):
    """The manual's one example in this language that has this text."""
    (code,) = (code for code in re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL.read_text()) if containing in code)
    return code
