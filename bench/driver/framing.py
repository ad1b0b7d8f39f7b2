"""Messages in files."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple


def prefixed(messages: Iterable[bytes]) -> bytes:
    """Each message after its 4-byte big-endian length."""
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def unprefixed(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        start = at + 4
        at = start + int.from_bytes(data[at:start])
        yield data[start:at]


def lines(messages: Iterable[bytes]) -> bytes:
    return b"".join(message + b"\n" for message in messages)


def header(format: str, schema_id: int = 1) -> bytes:
    """What a registry frame has before the message."""
    return b"\0" + schema_id.to_bytes(4) + (b"\0" if format == "protobuf" else b"")


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(messages: Iterable[bytes]) -> bytes:
    return b"".join(varint(len(message)) + message for message in messages)


def undelimited(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        start = next(n for n in range(at, len(data)) if data[n] < 128) + 1
        at = start + sum((byte & 127) << 7 * n for n, byte in enumerate(data[at:start]))
        yield data[start:at]


class Framing(NamedTuple):
    join: Callable[[Iterable[bytes]], bytes]
    split: Callable[[bytes], Iterable[bytes]]


FRAMINGS = {
    "lines": Framing(lines, bytes.splitlines),
    "length-prefixed": Framing(prefixed, unprefixed),
    "varint": Framing(delimited, undelimited),
    "base64": Framing(lambda messages: lines(map(b64encode, messages)), lambda data: map(b64decode, data.split())),
}
