"""Values and Arrow tables to messages."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, overload
from uuid import UUID

from ._arguments import Errors, as_schema, blank, checked, raises
from ._deserializer import ArrowArray, ArrowStream
from ._errors import ConfigError, EncodeError
from ._kafka import AnyContext, Context, Field, register_with_kafka_python
from ._native import Encoder, Plan
from ._registry import Registry
from ._schemas import Format, Schema, SchemaSource, SchemaVersion

RECHECK_SECONDS = 1.0
"""How often a `Registry` is asked what it now takes for the latest version. It answers from its cache."""
MAX_PLANS = 1024


class Serializer(Encoder):
    """Encodes values with the schema of a subject, in any format: `encode(value, ctx=None)`.

    `None` passes through, as a tombstone. A value that does not fit raises `EncodeError`: nothing is cut or dropped.
    `(name, value)` chooses a branch of an Avro union. It may be shared by threads, forked and pickled.

    Args:
        subject: Its name, or a callable that gives it from `(ctx, record_name)`.
        strategy: Confluent's way to name the subject, if none is given: `TOPIC-FIELD`, the record's name,
            `TOPIC-RECORD`, or the subject that the registry associates with the topic, and else `TOPIC-FIELD`.
        topic: The topic of calls that have no `ctx`.
        field: The field of calls that have no `ctx`.
        schema: The schema to write with. Text is Avro, or in `format`. With `version` or `schema_id`, it only names
            the record.
        format: Refuses the other formats.
        register: Whether `schema` is registered, or must be in the subject already.
        normalize: Has the registry normalize `schema`.
        version: The version of the subject to write with. It is the latest if nothing else names a schema.
        schema_id: The ID of the schema to write with. It needs no subject.
        refresh: After how many seconds the latest version is looked up again, or `None` for never.
        message: The full name of the Protobuf message, if the schema has several. Without `schema`, the record's name.
        id_placement: Whether the schema's ID goes in front of the message, or into `ctx.headers`.
        connect_types: Takes dates, times and decimals for the logical types of Kafka Connect and Debezium.
        validate: Refuses a value that breaks its JSON Schema.
        unknown_fields: What to do with a key or column that the schema lacks.
        rules: What to do with a schema that has a `ruleSet`. Rules are never applied.
        threads: How many threads `from_arrow` may use. By default, one for each core.
    """

    def __init__(
        self,
        registry: SchemaSource,
        subject: str | Callable[[Any, str | None], str] | None = None,
        *,
        strategy: Literal["topic", "record", "topic_record", "associated"] = "topic",
        topic: str | None = None,
        field: Field = "value",
        schema: Schema | str | None = None,
        format: Format | None = None,
        register: bool = True,
        normalize: bool = False,
        version: int | Literal["latest"] | None = None,
        schema_id: int | UUID | None = None,
        refresh: float | None = 300,
        message: str | None = None,
        id_placement: Literal["prefix", "header"] = "prefix",
        connect_types: bool = True,
        validate: bool = True,
        unknown_fields: Literal["error", "drop"] = "error",
        rules: Literal["error", "ignore"] = "error",
        threads: int | None = None,
    ) -> None:
        schema = None if schema is None else as_schema(schema, format)
        if version is None and schema is None and schema_id is None:
            version = "latest"
        arguments = checked(Serializer.__init__, locals())
        faults = {
            "give `version` or `schema_id`, not both": version is not None and schema_id is not None,
            "give `subject` or `strategy`, not both": subject is not None and strategy != "topic",
            "a strategy with the record's name needs `schema` or `message`": "record" in strategy
            and not (schema or message),
            "the strategy 'associated' needs a Registry": strategy == "associated"
            and not isinstance(registry, Registry),
            "`refresh` must not be negative": refresh is not None and refresh < 0,
        }
        if found := [fault for fault, is_found in faults.items() if is_found]:
            raise ConfigError("; ".join(found))
        self.__setstate__({"_arguments": arguments})
        if schema and not schema.references:
            self._check(schema)

    @overload
    def encode_batch(
        self, values: Iterable[Any], ctx: AnyContext | None = None, *, errors: Literal["raise"] = "raise"
    ) -> list[bytes | None]: ...
    @overload
    def encode_batch(
        self, values: Iterable[Any], ctx: AnyContext | None = None, *, errors: Errors
    ) -> list[bytes | EncodeError | None]: ...
    def encode_batch(self, values: Iterable[Any], ctx: AnyContext | None = None, *, errors: Errors = "raise") -> Any:
        """The message of each value. With `errors="return"`, a bad one has its `EncodeError` in its place."""
        if isinstance(values, Mapping | str | bytes):
            raise TypeError(f"expected a batch of values, found {type(values).__name__}")
        return self._encode_batch(values, ctx, raises(errors))

    @overload
    def from_arrow(
        self, table: ArrowArray | ArrowStream, ctx: AnyContext | None = None, *, errors: Literal["raise"] = "raise"
    ) -> list[bytes | None]: ...
    @overload
    def from_arrow(
        self, table: ArrowArray | ArrowStream, ctx: AnyContext | None = None, *, errors: Errors
    ) -> list[bytes | EncodeError | None]: ...
    def from_arrow(
        self, table: ArrowArray | ArrowStream, ctx: AnyContext | None = None, *, errors: Errors = "raise"
    ) -> Any:
        """The message of each row of a table, whose columns are found by name. They are made without the GIL.

        With `errors="return"`, a bad row has its `EncodeError` in its place. A column of the wrong type always raises.
        """
        return self._from_arrow(table, ctx, raises(errors))

    def serialize(self, topic: str, *headers_and_value: Any) -> Any:
        """The call that kafka-python makes. Before its version 3 there are no headers."""
        *headers, value = headers_and_value
        return self(value, Context(topic, self._arguments["field"], *headers))

    def close(self) -> None:
        """Does nothing. Kafka's clients call it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return blank, (type(self),), {**self.__dict__, "_plans": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._arguments: dict[str, Any] = state["_arguments"]
        self._plans: dict[str, tuple[SchemaVersion, Plan]] = {}
        registry, subject, strategy = (self._arguments[name] for name in ("registry", "subject", "strategy"))
        is_constant = isinstance(subject, str) or strategy == "record" or self._arguments["schema_id"] is not None
        depends_on = "nothing" if is_constant else "topic" if subject is None else "call"
        client = registry._client if isinstance(registry, Registry) else None
        self._open(registry, client, {**self._arguments, "subject_depends_on": depends_on})
        register_with_kafka_python(Serializer, "Serializer")

    @cached_property
    def _record_name(self) -> str | None:
        schema: Schema | None = self._arguments["schema"]
        name = self._arguments["message"] if schema is None else self._check(schema)
        if schema and schema.format == "json" and isinstance(root := json.loads(schema.text), dict):
            return root.get("title")
        return name

    def _subject(self, ctx: AnyContext | None) -> str:
        given = self._arguments
        if given["schema_id"] is not None:
            return ""
        if callable(given["subject"]):
            if not isinstance(name := given["subject"](ctx, self._record_name), str):
                raise ConfigError(f"`subject` must give a str, not {name!r}")
            return name
        if given["subject"] is not None:
            return str(given["subject"])
        if "record" in given["strategy"] and not self._record_name:
            raise ConfigError("the subject is to have the record's name, and the schema has no `title`")
        if given["strategy"] == "record":
            return str(self._record_name)
        topic, field = (given["topic"], given["field"]) if ctx is None else (ctx.topic, ctx.field)
        if not topic:
            raise ConfigError("nothing names the subject: give `subject` or `topic`, or a `ctx` with each call")
        if given["strategy"] == "topic_record":
            return f"{topic}-{self._record_name}"
        # Confluent's enum of fields would print as its name.
        field = "key" if field == "key" else "value" if field == "value" else given["field"]
        associated = given["strategy"] == "associated" and given["registry"].associated_subject(topic, field)
        return associated or f"{topic}-{field}"

    def _plan(self, subject: str) -> tuple[Plan, float | None]:
        """The subject's plan, and for how many seconds it holds."""
        registry, refresh = self._arguments["registry"], self._arguments["refresh"]
        lifetime = refresh if self._arguments["version"] == "latest" else None
        known = self._plans.get(subject)
        if known and lifetime is None:
            return known[1], None
        if lifetime is not None and isinstance(registry, Registry):
            # It refreshes in the background, and keeps the last version through an outage.
            found, lifetime = registry._client.latest(subject, lifetime), min(lifetime, RECHECK_SECONDS)
        else:
            found = self._find(subject)
        if not known or known[0] != found:
            name = f"subject {subject!r} version {found.version}" if subject else f"schema ID {found.id}"
            if len(self._plans) >= MAX_PLANS:
                self._plans.clear()
            known = self._plans[subject] = found, self._compile(found, name)
        return known[1], lifetime

    def _find(self, subject: str) -> SchemaVersion:
        given = self._arguments
        registry: SchemaSource = given["registry"]
        if given["schema_id"] is not None:
            return SchemaVersion(subject, 0, given["schema_id"], registry.schema(given["schema_id"]))
        if given["version"] is not None:
            return registry.version(subject, given["version"])
        # A schema that cannot be written with must not be left in the registry.
        self._check(given["schema"])
        if not isinstance(registry, Registry):
            raise ConfigError("only a `Registry` can register or look up a `schema`")
        find = registry.register if given["register"] else registry.look_up
        return find(subject, given["schema"], normalize=given["normalize"])

    def _set_headers(self, ctx: AnyContext | None, outdated: list[str], new: list[tuple[str, bytes]]) -> None:
        match ctx and ctx.headers:
            case list() as headers:
                headers[:] = [*(header for header in headers if header[0] not in outdated), *new]
            case dict() as headers:
                for name in outdated:
                    headers.pop(name, None)
                headers.update(new)
            case _:
                raise ConfigError("the schema's headers need a `ctx` whose `headers` are a list or a dict")
