"""Kafka messages with their headers, to and from `copy --envelope`."""

import base64
import json
from dataclasses import dataclass, field

from driver import schemaduct


@dataclass
class Message:
    value: bytes
    headers: list[tuple[str, bytes]] = field(default_factory=list)


def encode(value: object, subject: str, *flags: str) -> Message:
    line = json.dumps({"value": value}).encode()
    envelope = json.loads(schemaduct("copy", "-", "-", "--envelope", "--encode", subject, *flags, stdin=line))
    return Message(bytes_of(envelope), [(header["key"], bytes_of(header)) for header in envelope["headers"]])


def decode(message: Message, *flags: str) -> object:
    """The value. No header may be left, since the messages have none but those of their schemas."""
    headers = [{"key": name, "valueBase64": base64.b64encode(value).decode()} for name, value in message.headers]
    line = json.dumps({"valueBase64": base64.b64encode(message.value).decode(), "headers": headers}).encode()
    envelope = json.loads(schemaduct("copy", "-", "-", "--envelope", "--decode", *flags, stdin=line))
    assert envelope["headers"] == []
    return envelope["value"]


def bytes_of(holder: dict[str, object]) -> bytes:
    match holder:
        case {"valueBase64": str(text)}:
            return base64.b64decode(text)
        case {"value": str(text)}:
            return text.encode()
    # A message that is JSON stands in the envelope as it is.
    return json.dumps(holder["value"], ensure_ascii=False, separators=(",", ":")).encode()
