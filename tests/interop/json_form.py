"""What schemaduct is expected to print, described by a peer's reading of the same data."""

import base64
import math
import struct
from dataclasses import dataclass


@dataclass
class Float32:
    """Any digits that read back as this 32-bit float."""

    value: float


@dataclass
class Branch:
    """The value of an Avro union's branch, other than null."""

    name: str
    value: object


def floating(value, bits):
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return Float32(value) if bits == 32 else value


def binary(value):
    return base64.b64encode(value).decode()


def matches(printed, expected, *, always_wrapped=False):
    """Equality that tells true, 1 and 1.0 apart, and -0.0 from 0.0."""

    def same(printed, expected):
        match expected:
            case Branch(name, value):
                return same(printed, {name: value}) or (not always_wrapped and same(printed, value))
            case Float32(value):
                return isinstance(printed, float) and struct.pack("f", printed) == struct.pack("f", value)
            case dict():
                is_alike = isinstance(printed, dict) and printed.keys() == expected.keys()
                return is_alike and all(same(printed[key], expected[key]) for key in expected)
            case list():
                return isinstance(printed, list) and len(printed) == len(expected) and all(map(same, printed, expected))
        return repr(printed) == repr(expected)

    return same(printed, expected)
