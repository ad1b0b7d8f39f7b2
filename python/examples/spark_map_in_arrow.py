"""Decodes a binary column of framed messages on Spark's workers.

Usage: spark-submit spark_map_in_arrow.py REGISTRY SUBJECT PARQUET
"""

import sys
from collections.abc import Iterable, Iterator

import pyarrow
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import schemaduct


def decoded(messages: DataFrame, registry_url: str, subject: str) -> DataFrame:
    """`messages` has the column `value`, as Spark's Kafka source gives it."""
    registry = schemaduct.Registry(registry_url)
    decode = schemaduct.Deserializer(registry, threads=1)
    # Spark needs the columns before it runs, so every batch gets those of the subject's latest version.
    latest = registry.version(subject).schema
    columns = pyarrow.table(decode.to_arrow([], schema=latest)).schema

    def decode_batches(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        for batch in batches:
            yield from pyarrow.table(decode.to_arrow(batch["value"], schema=latest)).to_batches()

    return messages.select("value").mapInArrow(decode_batches, from_arrow_schema(columns, prefer_timestamp_ntz=True))


if __name__ == "__main__":
    url, name, path = sys.argv[1:]
    decoded(SparkSession.builder.getOrCreate().read.parquet(path), url, name).show()
