"""PySpark reads a partitioned directory, in the ways that the manual shows. The script `spark` runs this."""

import orders
import pytest
from orders import assert_has_orders, from_manual
from pyspark.sql import SparkSession

SETTINGS = {"spark.ui.enabled": False, "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}


@pytest.fixture(scope="module")
def spark():
    session = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()
    yield session
    session.stop()


def rows_of(frame):
    return frame.toArrow().to_pylist(maps_as_pydicts="strict")


def test_versions_that_add_fields_are_merged(spark, registry, tmp_path):
    count = 2 * orders.COUNT // 3
    orders.write(registry, tmp_path, count)
    example = from_manual("python", "mergeSchema").replace('"lake/', f'"{tmp_path}/lake/')
    exec(example, names := {"spark": spark})  # noqa: S102
    assert_has_orders(rows_of(names["orders"]), count=count)


def test_wider_types_are_named(spark, registry, tmp_path):
    orders.write(registry, tmp_path)
    table = f"{tmp_path}/lake/orders"
    newest = max(tmp_path.glob("lake/orders/day=2024-10-05/country=DE/*.parquet"), key=lambda file: len(file.name))
    schema = spark.read.option("basePath", table).parquet(str(newest)).schema.add("coupon", "string")
    frame = spark.read.schema(schema).parquet(table)
    assert_has_orders(rows_of(frame))

    german = [row for row in orders.expected() if row["country"] == "DE"]
    totals = frame.where("country = 'DE'").selectExpr("sum(total)", "sum(size(items))").first()
    assert tuple(totals) == (sum(row["total"] for row in german), sum(len(row["items"]) for row in german))
