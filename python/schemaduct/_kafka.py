"""What Kafka's clients expect of a serializer."""

import sys
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Field = Literal["key", "value"]


@dataclass
class Context:
    """Where a message goes or comes from. confluent-kafka's `SerializationContext` does as well."""

    topic: str
    field: Field = "value"
    headers: list[tuple[str, Any]] | dict[str, Any] | None = None


class AnyContext(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def field(self) -> str: ...
    @property
    def headers(self) -> Any: ...


def register_with_kafka_python(cls: type, base: Literal["Serializer", "Deserializer"]) -> None:
    """kafka-python tells the topic and the headers only to instances of its own classes. It is not imported for this."""
    if abstract := getattr(sys.modules.get("kafka.serializer"), base, None):
        abstract.register(cls)
