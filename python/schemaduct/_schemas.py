"""Schemas, and what supplies them."""

from dataclasses import dataclass
from typing import Literal, Protocol
from uuid import UUID as UUID  # noqa: PLC0414 (the native module takes it from here)

Format = Literal["avro", "protobuf", "json"]


class GlobalId(int):
    """Apicurio's ID of one version. A plain `int` is its content ID."""


@dataclass(frozen=True)
class Reference:
    """One schema's use of another."""

    name: str
    """An Avro type's full name, a Protobuf import path, or the URL of a `$ref`."""
    subject: str
    version: int


@dataclass(frozen=True)
class Schema:
    """A schema as a registry holds it."""

    text: str
    format: Format = "avro"
    references: tuple[Reference, ...] = ()
    has_rules: bool = False
    """Whether it has a `ruleSet`, such as field encryption, which producers are expected to apply."""
    has_read_rules: bool = False
    """Whether consumers must apply one of those rules to get the right values."""


@dataclass(frozen=True)
class SchemaVersion:
    """One version of a subject."""

    subject: str
    version: int
    id: int | UUID
    """What frames name it by. AWS Glue has UUIDs."""
    schema: Schema
    guid: UUID | None = None
    """What Confluent's header names it by, if the registry has those."""
    global_id: int | None = None
    """Only Apicurio has these."""


class SchemaSource(Protocol):
    """All that serializers ask of a registry. Each method raises `NotFoundError` for what does not exist."""

    def schema(self, id: int | UUID) -> Schema:
        """The schema that a frame names."""

    def referenced(self, subject: str, version: int) -> Schema:
        """The target of a reference, even if it is soft-deleted."""

    def version(self, subject: str, version: int | Literal["latest"] = "latest") -> SchemaVersion:
        """A version of a subject."""
