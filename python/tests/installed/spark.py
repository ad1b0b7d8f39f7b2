"""The example for Spark, on two workers, over messages of two schema versions."""

import json
import runpy
from datetime import date
from decimal import Decimal
from pathlib import Path

from pyspark.sql import SparkSession

import schemaduct

URL = f"embedded:{Path('spark.db').absolute()}"
FIELDS = [
    {"name": "id", "type": "long"},
    {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}},
    {"name": "days", "type": {"type": "array", "items": {"type": "int", "logicalType": "date"}}},
]
NOTE = {"name": "note", "type": ["null", "string"], "default": None}

registry = schemaduct.Registry(URL)
old, new = (
    schemaduct.Serializer(registry, "orders", schema=json.dumps({"type": "record", "name": "Order", "fields": fields}))
    for fields in (FIELDS, [*FIELDS, NOTE])
)
orders = [{"id": 2**62 + n, "total": Decimal(10**19 + n) / 100, "days": [date(2026, 1, 2)] * (n % 3)} for n in range(1000)]
messages = [old(order) for order in orders[:600]] + [new({**order, "note": "gift"}) for order in orders[600:]]

settings = {"spark.ui.enabled": False, "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
decoded = runpy.run_path(Path(__file__).parents[2] / "examples/spark_map_in_arrow.py")["decoded"]
frame = decoded(spark.createDataFrame([(message,) for message in messages], "value binary").repartition(4), URL, "orders")
rows = [row.asDict() for row in frame.orderBy("id").select("id", "total", "days", "note").collect()]
assert rows == [{**order, "note": None if n < 600 else "gift"} for n, order in enumerate(orders)]
