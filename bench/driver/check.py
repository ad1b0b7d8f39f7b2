"""Compares a program's output with the workload by value, as fastavro and Google's Python library read it."""

import io
import json
import struct
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

import fastavro
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from .workloads.generate import message_class
from .workloads.model import Workload

SAMPLE = 60
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Mismatch(Exception):
    pass


def check(workload: Workload, format: str, is_json: bool, outputs: Sequence[bytes]) -> None:
    """Counts the outputs, and compares a sample that is spread over them."""
    if len(outputs) != workload.count:
        raise Mismatch(f"{len(outputs)} messages instead of {workload.count}")
    for index, expected in sample(workload, format).items():
        with suppress(ValueError, EOFError, DecodeError, json_format.ParseError):
            if agrees(workload, format, is_json, expected, outputs[index]):
                continue
        raise Mismatch(f"message {index} has other values: {outputs[index][:200]!r}")


@cache
def sample(workload: Workload, format: str) -> dict[int, Any]:
    messages = workload.messages(format)
    step = workload.count if workload.name == "large" else workload.count // SAMPLE
    return {index: read(workload, format, messages[index]) for index in range(0, workload.count, step)}


def agrees(workload: Workload, format: str, is_json: bool, expected: Any, output: bytes) -> bool:
    if not is_json:
        return bool(read(workload, format, output) == expected)
    if format == "protobuf":
        return bool(json_format.Parse(output, message_class(workload)()) == expected)
    return spells(json.loads(output), expected)


def read(workload: Workload, format: str, message: bytes) -> Any:
    if format == "protobuf":
        return message_class(workload).FromString(message)
    return fastavro.schemaless_reader(io.BytesIO(message), avro_schema(workload), None)


@cache
def avro_schema(workload: Workload) -> Any:
    return fastavro.parse_schema(workload.schema)


def spells(got: Any, value: Any) -> bool:
    """Whether JSON holds an Avro value, in the form of any of the libraries."""
    if isinstance(got, dict) and len(got) == 1 and not (isinstance(value, dict) and got.keys() == value.keys()):
        return spells(next(iter(got.values())), value)  # A union, wrapped in the name of its branch.
    match value, got:
        case dict(), dict():
            return got.keys() == value.keys() and all(spells(got[key], value[key]) for key in value)
        case list(), list():
            return len(got) == len(value) and all(map(spells, got, value))
        case datetime(), int():
            return value - EPOCH in (timedelta(milliseconds=min(got, 10**16)), timedelta(microseconds=got))
        case date(), int():
            return (value - EPOCH.date()).days == got
        case date(), str():
            return type(value).fromisoformat(got) == value
        case Decimal(), str():
            with suppress(ValueError):
                if Fraction(got) == value:
                    return True
            unscaled = int.from_bytes(got.encode("latin-1"), signed=True)
            return unscaled == value.scaleb(-int(value.as_tuple().exponent))
        case float(), float() | int():
            return value in (got, *struct.unpack("f", struct.pack("f", got)))
    return type(got) is type(value) and got == value
