"""A schema with references, and a value of it, in each format."""

import json
from dataclasses import dataclass
from pathlib import Path

from driver import schemaduct

PROTOS = Path(__file__).parent.parent / "confluent/protos"
MONEY = {"type": "record", "name": "Money", "namespace": "shop", "fields": [{"name": "cents", "type": "long"}]}
PRICE = {"currency": "EUR", "cents": -5}


def avro_order(money: object) -> dict[str, object]:
    # The first byte of a message is 0, as that of a prefix is.
    fields = [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}, {"name": "total", "type": money}]
    return {"type": "record", "name": "Order", "namespace": "shop", "fields": fields}


@dataclass
class Sample:
    format: str
    value: object
    flags: tuple[str, ...] = ()

    def register(self, folder: Path, subject: str, *flags: str) -> None:
        files = {
            "shop.Money.avsc": MONEY,
            "order.avsc": avro_order("shop.Money"),
            # Java finds a reference only by its `$id`.
            "money.json": {"$id": "urn:shop:money", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]},
            "order.json": {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "properties": {"id": {"type": "integer"}, "note": {"type": "string"}, "total": {"$ref": "urn:shop:money"}},
            },
        }
        for name, schema in files.items():
            (folder / name).write_text(json.dumps(schema))
        roots = {"avro": folder / "order.avsc", "json": folder / "order.json", "protobuf": PROTOS / "shop/order.proto"}
        schemaduct("registry", "add", subject, roots[self.format], "--type", self.format, *flags)


ORDER = {"id": 0, "note": "né", "total": {"cents": 2**53 + 1}}
SAMPLES = {
    "avro": Sample("avro", ORDER),
    "json": Sample("json", ORDER),
    "protobuf": Sample(
        "protobuf",
        {"fees": {"post": PRICE}, "lines": [{"sku": "é", "price": PRICE}], "placed": "2024-10-04T12:00:00.250Z"},
        ("--message", "shop.Order"),
    ),
}
