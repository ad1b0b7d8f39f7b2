"""Workloads that show whether the tuning carries over. Do not tune to them."""

from decimal import Decimal
from random import Random

from .model import MICROS, MILLIS, T0, Row, Schema, Workload, array, enum, maybe, optional, record
from .tuned import ORDER, order, words


def decimal(precision: int, scale: int) -> Schema:
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


PAYMENT = record(
    "Payment",
    id="long",
    account="string",
    amount=decimal(18, 2),
    fee=optional(decimal(10, 4)),
    rate=decimal(20, 10),
    booked={"type": "int", "logicalType": "date"},
    created_at=MICROS,
    updated_at=MICROS,
    settled_at=optional(MICROS),
    memo=optional("string"),
)
SOURCE = record(
    "Source",
    connector="string",
    db="string",
    table="string",
    committed_at=MILLIS,
    snapshot="boolean",
    tx=optional("long"),
    lsn="long",
)
CHANGE = record(
    "Change", before=optional(PAYMENT), after=optional("Payment"), source=SOURCE, op="string", seen_at=MILLIS
)


def payment(r: Random, at: int) -> Row:
    micros = at * 1000 + r.randrange(1000)
    return {
        "id": r.randrange(10**9),
        "account": f"DE{r.randrange(10**20):020}",
        "amount": Decimal(r.randint(-(10**5), 10 ** r.randint(3, 9))).scaleb(-2),
        "fee": maybe(r, 0.6, Decimal(r.randrange(10**5)).scaleb(-4)),
        "rate": Decimal(r.randrange(10**9, 10**12)).scaleb(-10),
        "booked": at // 86_400_000 - r.randrange(400),
        "created_at": micros - r.randrange(10**13),
        "updated_at": micros,
        "settled_at": maybe(r, 0.5, micros - r.randrange(10**10)),
        "memo": maybe(r, 0.4, words(r, 1, 5)),
    }


def change(r: Random, i: int) -> Row:
    at, op = T0 + i * 37, r.choice("cccuuuud")
    return {
        "before": None if op == "c" else payment(r, at - r.randrange(10**9)),
        "after": None if op == "d" else payment(r, at),
        "source": {
            "connector": "postgresql",
            "db": "ledger",
            "table": "payments",
            "committed_at": at,
            "snapshot": False,
            "tx": maybe(r, 0.95, 7_000_000 + i // 3),
            "lsn": 93_000_000_000 + i * 208,
        },
        "op": op,
        "seen_at": at + r.randrange(500),
    }


OPERATORS = ["AND", "OR", "EQ", "LT", "ADD", "MUL"]
OPERAND = ["boolean", "long", "double", "string", "Expression"]
EXPRESSION = record("Expression", op=enum("Operator", OPERATORS), left=OPERAND, right=OPERAND)


def expression(r: Random, depth: int) -> Row:
    """One path of the full depth, with short side branches."""

    def operand(depth: int) -> object:
        leaves = [r.random() < 0.5, r.randrange(10**6), r.randrange(10**4) / 8 + 0.01, words(r, 1, 1)]
        return expression(r, depth) if depth > 0 else r.choice(leaves)

    left, right = r.sample([operand(depth - 1), operand(min(depth - 1, r.randint(-2, 2)))], 2)
    return {"op": r.choice(OPERATORS), "left": left, "right": right}


ARTICLE = record("Article", id="long", title="string", body="string", log="string")
SCRIPTS = [
    "данные поток схема запись очередь быстро сегодня город река письмо",
    "数据 流水线 模式 记录 东京 天气 明天 会议 こんにちは ありがとう 서울",
    "بيانات مخطط سجل مدينة اليوم رسالة नमस्ते दुनिया",
    "Größe déjà über año façade the and with from naïve 🎉 👍 🚚",
]


def article(r: Random, i: int) -> Row:
    vocabulary = r.choice(SCRIPTS).split()
    log = [
        f'\tat "C:\\srv\\{words(r, 1, 1)}\\main.py", line {r.randrange(999)}: {{"key":"{words(r, 1, 2)}"}}\x1b[0m\r\n'
        for _ in range(r.randint(5, 40))
    ]
    paragraphs = [" ".join(r.choices(vocabulary, k=r.randint(20, 90))) for _ in range(r.randint(2, 10))]
    return {
        "id": i,
        "title": " ".join(r.choices(vocabulary, k=6)),
        "body": "\n\n".join(paragraphs),
        "log": "".join(log),
    }


SERIES = record(
    "Series",
    name="string",
    times=array("long"),
    readings=array("double"),
    counts=array("int"),
    embedding=array("float"),
)


def series(r: Random, i: int) -> Row:
    length = r.randint(200, 600)
    return {
        "name": f"series-{i}",
        "times": [T0 + n * 1000 + r.randrange(50) for n in range(length)],
        "readings": [round(r.gauss(100, 30), 3) for _ in range(length)],
        "counts": [int(r.expovariate(1 / 200)) for _ in range(length)],
        "embedding": [round(r.gauss(0, 0.3), 6) for _ in range(384)],
    }


WORKLOADS = [
    Workload("cdc", CHANGE, change, 2_000),
    Workload("tree", EXPRESSION, lambda r, _: expression(r, r.randint(6, 14)), 500),
    Workload("text", ARTICLE, article, 300),
    Workload("arrays", SERIES, series, 60),
    Workload("shuffled", ORDER, order, 2_000, shuffled_keys=True),
    Workload("unsorted", ORDER, order, 2_000, unsorted_fields=True),
]
