"""The workloads that the codecs are tuned on."""

import uuid
from random import Random

from .model import MILLIS, T0, Row, Workload, array, enum, maybe, optional, record

STATUS = ["PENDING", "PAID", "PACKED", "SHIPPED", "DELIVERED", "CANCELLED"]
SENSOR = record("Sensor", device_id="string", value="double", ts="long")
ADDRESS = record("Address", street="string", city="string", postal_code="string", country="string")
ITEM = record(
    "LineItem", sku="string", title="string", quantity="int", unit_price="double", discount=optional("double")
)
ORDER = record(
    "Order",
    order_id="string",
    sequence="long",
    created_at=MILLIS,
    status=enum("Status", STATUS),
    customer=record("Customer", id="long", name="string", email="string", phone=optional("string"), address=ADDRESS),
    items=array(ITEM),
    currency="string",
    total="double",
    gift="boolean",
    coupon=optional("string"),
    note=optional("string"),
    attributes={"type": "map", "values": "string"},
)
KINDS = ["string", "long", "int", "double", "string", "boolean", "long", "string", "int", "double"]
WIDE = record("Wide", **{f"col_{kind}_{i:03}": optional(kind) for i, kind in enumerate(KINDS * 10)})

FIRST = (
    "Anna Ben Carla David Elena Farid Grace Henry Ines Jack Kate Liam Maya Noah Olga Priya José Zoë Søren 美咲".split()
)
LAST = "Smith Jones Garcia Brown Patel Kim Nguyen Rossi Novak Silva Clark Evans Khan Meyer Young Müller Иванова".split()
CITY = "London Berlin Austin Toronto Madrid Sydney Chicago Lyon Oslo Dublin Seattle München Kraków 東京".split()
WORDS = (
    "steel cotton blue red large small wireless cable lamp desk chair bottle shirt filter charger kit "
    "pro mini travel garden coffee paper green black pack holder stand cover brush café"
).split()
NOTES = [
    "Leave at the front door",
    "Call before delivery, the bell is broken",
    'Label it "fragile" please',
    "Gate code 4417\nSecond floor",
    "Bitte beim Nachbarn abgeben, schöne Grüße",
    "Happy birthday 🎉",
]
ATTRS = {
    "channel": ["web", "ios", "android"],
    "campaign": ["spring-sale", "newsletter", "none"],
    "warehouse": ["eu-west-1", "us-east-2"],
    "ab_group": ["a", "b"],
    "locale": ["en-US", "de-DE", "ja-JP"],
}


def words(r: Random, lo: int, hi: int) -> str:
    return " ".join(r.choices(WORDS, k=r.randint(lo, hi)))


def sensor(r: Random, i: int) -> Row:
    return {
        "device_id": f"sensor-{r.randrange(100000)}",
        "value": round(r.gauss(21, 8), r.randint(1, 4)),
        "ts": T0 + i * 250 + r.randrange(250),
    }


def line_item(r: Random) -> Row:
    return {
        "sku": f"SKU-{r.randrange(10**7):07}",
        "title": words(r, 2, 4),
        "quantity": r.randint(1, 9),
        "unit_price": round(r.uniform(1, 300), 2),
        "discount": maybe(r, 0.3, r.choice([0.05, 0.1, 0.15, 0.25])),
    }


def order(r: Random, i: int, item_count: int | None = None) -> Row:
    items = [line_item(r) for _ in range(item_count or r.randint(1, 6))]
    return {
        "order_id": str(uuid.UUID(int=r.getrandbits(128), version=4)),
        "sequence": 5_000_000 + i,
        "created_at": T0 + i * 1000 + r.randrange(1000),
        "status": r.choice(STATUS),
        "customer": {
            "id": r.randrange(1, 10**9),
            "name": f"{r.choice(FIRST)} {r.choice(LAST)}",
            "email": f"{r.choice(WORDS[:-1])}{r.randrange(10**5)}@example.com",
            "phone": maybe(r, 0.6, f"+1-555-{r.randrange(10**7):07}"),
            "address": {
                "street": f"{r.randint(1, 9999)} {r.choice(LAST)} Street",
                "city": r.choice(CITY),
                "postal_code": f"{r.randrange(10**5):05}",
                "country": r.choice(["US", "DE", "GB", "JP"]),
            },
        },
        "items": items,
        "currency": r.choice(["USD", "EUR", "GBP", "JPY"]),
        "total": sum(x["quantity"] * x["unit_price"] * (1 - (x["discount"] or 0)) for x in items),
        "gift": r.random() < 0.1,
        "coupon": maybe(r, 0.25, f"SAVE{r.randint(5, 50)}"),
        "note": maybe(r, 0.35, r.choice(NOTES)),
        "attributes": {k: r.choice(ATTRS[k]) for k in r.sample(sorted(ATTRS), r.randint(1, 4))},
    }


def wide(r: Random, _: int) -> Row:
    row: Row = {}
    v: object
    for c, f in enumerate(WIDE["fields"]):
        kind = f["type"][1]
        if r.random() < (0, 0.02, 0, 0.1, 0.3, 0, 0.9)[c % 7]:  # each column has its own null rate; mean 19%
            v = None
        elif kind == "string":
            v = (words(r, 1, 4), f"{r.getrandbits(48):012x}", r.choice(CITY))[c % 3]
        elif kind == "long":
            v = T0 + r.randrange(10**10) if c % 3 == 0 else r.randrange(10 ** r.randint(3, 10))
        elif kind == "int":
            v = r.randint(-50, 1000) if c % 3 == 0 else r.randrange(10 ** r.randint(1, 6))
        elif kind == "double":
            v = r.random() * 1000 if c % 4 == 1 and c % 3 == 0 else round(r.uniform(0, 10000), 2)
        else:
            v = r.random() < 0.5
        row[f["name"]] = v
    return row


WORKLOADS = [
    Workload("sensor", SENSOR, sensor, 20_000),
    Workload("order", ORDER, order, 2_000),
    Workload("wide", WIDE, wide, 1_000),
]
LARGE = Workload("large", ORDER, lambda r, i: order(r, i, 10_400), 4)
"""Just under 1 MiB as JSON."""
