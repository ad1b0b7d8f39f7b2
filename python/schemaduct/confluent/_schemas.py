"""Confluent's client and its schemas, as schemaduct's codecs take them."""

import json
from dataclasses import dataclass, replace
from typing import Literal
from uuid import UUID

from confluent_kafka import schema_registry as confluent

from .. import Format, Reference, Schema, SchemaVersion

SchemaType = Literal["AVRO", "JSON"]

FORMATS: dict[str | None, Format] = {None: "avro", "AVRO": "avro", "JSON": "json", "PROTOBUF": "protobuf"}


def given_schema(schema: str | confluent.Schema | None, schema_type: SchemaType) -> confluent.Schema | None:
    """The argument ``schema_str``, with the text that Confluent's classes would register for it."""
    if schema is None or isinstance(schema, confluent.Schema):
        return schema
    if not isinstance(schema, str):
        raise TypeError(f"schema_str must be a str or a Schema, not {type(schema).__name__}")
    if schema_type == "AVRO":
        schema = schema.strip()
        if not schema.startswith(("{", "[")):
            schema = f'{{"type":{schema}}}'
    return confluent.Schema(schema, schema_type)


def record_name(schema: confluent.Schema) -> str | None:
    """What a subject name strategy is told of the schema."""
    root = json.loads(schema.schema_str or "")
    if not isinstance(root, dict):
        return None
    if schema.schema_type == "JSON":
        return root.get("title")
    name = str(root.get("name", root.get("type")))
    return f"{root['namespace']}.{name}" if root.get("namespace") and "." not in name else name


def converted(schema: confluent.Schema) -> Schema:
    rule_set = schema.rule_set or confluent.RuleSet(None, None)
    kinds = (rule_set.migration_rules, rule_set.domain_rules, rule_set.encoding_rules)
    modes = [rule.mode for rules in kinds for rule in rules or () if not rule.disabled]
    references = (Reference(to.name or "", to.subject or "", to.version or 0) for to in schema.references or ())
    return Schema(
        schema.schema_str or "",
        FORMATS[schema.schema_type],
        tuple(references),
        has_rules=bool(modes),
        has_read_rules=any(mode != confluent.RuleMode.WRITE for mode in modes),
    )


@dataclass(frozen=True)
class ClientSource:
    """Answers for one subject through Confluent's client, which keeps its own logins, cache and errors."""

    client: confluent.SchemaRegistryClient | None
    subject: str | None
    written: confluent.RegisteredSchema | None = None
    """The version that a serializer has settled on."""
    validated: confluent.Schema | None = None
    """The JSON Schema that a deserializer checks every message against, whichever the message names."""

    def schema(self, id: int | UUID) -> Schema:
        if self.validated is not None and self.client is None:
            return converted(self.validated)
        writer = converted(self.writer(id))
        if self.validated is None or writer.format != "json":
            return writer
        # The writer's rules still count: one of them may have encrypted a field.
        validated = converted(self.validated)
        return replace(validated, has_read_rules=validated.has_read_rules or writer.has_read_rules)

    def writer(self, id: int | UUID) -> confluent.Schema:
        client = self._client()
        return client.get_schema_by_guid(str(id)) if isinstance(id, UUID) else client.get_schema(id, self.subject)

    def referenced(self, subject: str, version: int) -> Schema:
        return converted(self._client().get_version(subject, version, deleted=True).schema)

    def version(self, subject: str, version: int | Literal["latest"] = "latest") -> SchemaVersion:
        return _version(subject, self.written or self._client().get_version(subject, version))

    def _client(self) -> confluent.SchemaRegistryClient:
        if self.client is None:
            raise ValueError("schema_registry_client is needed for this schema")
        return self.client


def _version(subject: str, registered: confluent.RegisteredSchema) -> SchemaVersion:
    guid = UUID(registered.guid) if registered.guid else None
    schema_id = guid if registered.schema_id is None else registered.schema_id
    if schema_id is None:
        raise ValueError(f"the registry gave no ID for the schema of {subject}")
    return SchemaVersion(subject, registered.version or 0, schema_id, converted(registered.schema), guid)
