"""Messages to values, JSON and Arrow."""

from collections.abc import Iterable
from typing import Any, Literal, Protocol, overload

from ._arguments import Errors, as_schema, blank, checked, raises
from ._errors import DecodeError
from ._kafka import Context, Field, register_with_kafka_python
from ._native import Batches, Decoder
from ._registry import Registry
from ._schemas import Format, Schema, SchemaSource


class KafkaMessage(Protocol):
    """confluent-kafka's `Message`, or the `ConsumerRecord` of kafka-python or aiokafka."""

    @property
    def value(self) -> Any: ...
    @property
    def offset(self) -> Any: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Message = bytes | bytearray | memoryview | KafkaMessage | None
Messages = Iterable[Message] | ArrowArray | ArrowStream


class Table:
    """Arrow columns for any library that has the PyCapsule interface: `pyarrow.table(t)`, `polars.DataFrame(t)`."""

    errors: list[DecodeError]
    """The messages that have no row, in their order."""

    def __init__(self, batches: Batches, errors: list[DecodeError]) -> None:
        self._batches, self.errors = batches, errors

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in their order."""
        return self._batches.column_names

    def __len__(self) -> int:
        return self._batches.num_rows

    def __repr__(self) -> str:
        return f"<schemaduct.Table of {len(self)} rows and {len(self.errors)} errors: {self.column_names}>"

    def __arrow_c_schema__(self) -> object:
        return self._batches.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # The interface lets a producer keep its own types. A cast could change values.
        return self._batches.stream()


class Deserializer(Decoder):
    """Decodes each message by the schema that it names, in any format: `decode(data, ctx=None)`.

    `data` is bytes or a Kafka message, and `None` passes through. A schema's ID among the headers of the message or of
    `ctx` goes before a prefix. A bad message raises `DecodeError`. It may be shared by threads, forked and pickled.

    Args:
        field: The part of a Kafka message to decode, unless `ctx` names one.
        format: Refuses the other formats.
        reader_schema: Gives every Avro message this shape, by Avro's rules of resolution.
        unions: Which values of Avro's unions come as `(name, value)`: none, records, or all but null.
        plain_json: Gives JSON Schema messages just as `json.loads` does. Otherwise a number that no float stands for is
            a `Decimal`, and a string that is marked as base64 is `bytes`.
        connect_types: Gives the logical types of Kafka Connect and Debezium as dates, times and decimals.
        validate: Refuses a message that breaks its JSON Schema.
        trailing_bytes: What to do with bytes after an Avro value, which usually mean the wrong schema.
        rules: What to do with a schema whose `ruleSet` changes values. Rules are never applied.
        names: The keys of Protobuf's fields.
        enums: How Protobuf's enums are given.
        emit_defaults: Gives Protobuf's fields without presence even when they hold zero or nothing.
        unknown_fields: Keeps the bytes of Protobuf fields that the schema lacks under `@unknown`, or drops them.
        threads: How many threads a batch to JSON or Arrow may use. By default, one for each core.
    """

    def __init__(
        self,
        registry: SchemaSource,
        *,
        field: Field = "value",
        format: Format | None = None,
        reader_schema: Schema | str | None = None,
        unions: Literal["bare", "records", "all"] = "bare",
        plain_json: bool = False,
        connect_types: bool = True,
        validate: bool = False,
        trailing_bytes: Literal["error", "ignore"] = "error",
        rules: Literal["error", "ignore"] = "error",
        names: Literal["declared", "json"] = "declared",
        enums: Literal["name", "number"] = "name",
        emit_defaults: bool = True,
        unknown_fields: Literal["keep", "drop"] = "keep",
        threads: int | None = None,
    ) -> None:
        reader_schema = None if reader_schema is None else as_schema(reader_schema, "avro")
        self.__setstate__({"_arguments": checked(Deserializer.__init__, locals())})

    def decode_batch(self, messages: Messages, *, errors: Errors = "raise") -> list[Any]:
        """The value of each message. With `errors="return"`, a bad one has its `DecodeError` in its place."""
        return self._decode_batch(messages, raises(errors))

    @overload
    def to_json(self, messages: bytes | bytearray | memoryview, *, errors: Literal["raise"] = "raise") -> bytes: ...
    @overload
    def to_json(self, messages: KafkaMessage | None, *, errors: Literal["raise"] = "raise") -> bytes | None: ...
    @overload
    def to_json(self, messages: Messages, *, errors: Literal["raise"] = "raise") -> list[bytes | None]: ...
    @overload
    def to_json(self, messages: Messages, *, errors: Errors) -> list[bytes | DecodeError | None]: ...
    def to_json(self, messages: Message | Messages, *, errors: Errors = "raise") -> Any:
        """The JSON text of one message, in UTF-8, or a list with that of each message of a batch.

        With `errors="return"`, a bad one has its `DecodeError` in its place. A batch is converted without the GIL.
        """
        return self._to_json(messages, raises(errors))

    def to_arrow(
        self,
        messages: Messages,
        *,
        schema: Schema | str | None = None,
        message: str | None = None,
        errors: Errors = "raise",
    ) -> Table:
        """One table with a row for each message, across the versions of their schema. It is made without the GIL.

        Kafka messages also give `__key`, `__timestamp`, `__partition`, `__offset`, `__headers`, `__tombstone` and
        `__topic`. A tombstone is a row of nulls. With `errors="return"`, bad messages are left out and listed in
        `Table.errors`.

        A `schema`, with the name of its `message` for Protobuf, fixes the columns whatever the batch holds.
        """
        schema = self._arguments["reader_schema"] if schema is None else as_schema(schema, self._arguments["format"])
        return Table(*self._to_arrow(messages, schema, message, raises(errors)))

    def deserialize(self, topic: str, *headers_and_data: Any) -> Any:
        """The call that kafka-python makes. Before its version 3 there are no headers."""
        *headers, data = headers_and_data
        return self(data, Context(topic, self._arguments["field"], *headers) if any(headers) else None)

    def close(self) -> None:
        """Does nothing. Kafka's clients call it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return blank, (type(self),), self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._arguments: dict[str, Any] = state["_arguments"]
        registry = self._arguments["registry"]
        self._open(registry, registry._client if isinstance(registry, Registry) else None, self._arguments)
        register_with_kafka_python(Deserializer, "Deserializer")
