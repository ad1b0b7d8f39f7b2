"""``AvroSerializer`` and ``JSONSerializer``."""

import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from confluent_kafka import schema_registry as confluent
from confluent_kafka import serialization
from confluent_kafka.serialization import SerializationContext, SerializationError

from .. import ConfigError, EncodeError, Serializer
from ._schemas import FORMATS, ClientSource, SchemaType, converted, given_schema, record_name
from ._settings import NO_RULES, Conf, Subjects

ToDict = Callable[[Any, SerializationContext | None], Any]


class _Serializer(serialization.Serializer):
    def __init__(
        self,
        client: confluent.SchemaRegistryClient,
        schema: str | confluent.Schema | None,
        schema_type: SchemaType,
        to_dict: ToDict | None,
        conf: Conf,
        *,
        validate: bool = True,
    ) -> None:
        self._client, self._format, self._validate = client, FORMATS[schema_type], validate
        self._schema = given_schema(schema, schema_type)
        self._record_name = None if self._schema is None else record_name(self._schema)
        self._to_dict = to_dict
        self._subjects = Subjects(client, conf)
        self._registers = conf.flag("auto.register.schemas", default=True)
        self._normalizes = conf.flag("normalize.schemas")
        self._schema_id = conf.optional("use.schema.id", int)
        placements = confluent.prefix_schema_id_serializer, confluent.header_schema_id_serializer
        self._uses_header = conf.is_second("schema.id.serializer", *placements)
        conf.only("validation.rules.execution", "DISABLED", NO_RULES)
        conf.only("validation.rules.fail.fast", False, NO_RULES)
        conf.only("validation.rules.executor", None, NO_RULES)
        conf.finish()
        if self._registers and self._subjects.uses_latest:
            raise ValueError("use.latest.version needs auto.register.schemas to be False")
        if self._schema is None and self._schema_id is None and not self._subjects.follows_latest:
            raise ValueError("schema_str is needed, unless use.latest.version or use.schema.id is set")
        self._by_topic: dict[tuple[str, str] | None, Serializer] = {}
        self._by_subject: dict[str, tuple[confluent.RegisteredSchema | None, Serializer]] = {}

    def __call__(self, obj: Any, ctx: SerializationContext | None = None) -> bytes | None:
        if obj is None:
            return None
        place = None if ctx is None else (ctx.topic, ctx.field)
        encode = self._by_topic.get(place)
        if encode is None:
            encode = self._serializer(ctx)
            if self._subjects.goes_by_topic:
                self._by_topic[place] = encode
        if self._to_dict is not None and (obj := self._to_dict(obj, ctx)) is None:
            raise SerializationError("to_dict gave None, which would be sent as a tombstone")
        try:
            encoded: bytes | None = encode(obj, ctx)
        except (ConfigError, EncodeError) as error:
            raise SerializationError(str(error)) from error
        return encoded

    def set_cluster_id_resolver(self, resolver: Callable[[], Any]) -> None:
        """Is called by ``SerializingProducer``, for the subjects that a registry associates with topics."""
        self._subjects.set_cluster_id_resolver(resolver)

    def _serializer(self, ctx: SerializationContext | None) -> Serializer:
        subject = self._subjects.name(ctx, self._record_name)
        if subject is None:
            raise SerializationError("the subject name strategy gave no subject")
        latest = self._subjects.latest(subject) if self._schema_id is None else None
        known_latest, encode = self._by_subject.get(subject, (None, None))
        if encode is None or known_latest != latest:
            encode = Serializer(
                ClientSource(self._client, subject, written=latest or self._registered(subject)),
                subject,
                format=self._format,
                refresh=None,
                id_placement="header" if self._uses_header else "prefix",
                connect_types=False,
                validate=self._validate,
            )
            self._by_subject[subject] = latest, encode
        return encode

    def _registered(self, subject: str) -> confluent.RegisteredSchema:
        if self._schema_id is not None:
            schema = self._client.get_schema(self._schema_id, subject)
            # Only a header needs the GUID, which only a look-up gives.
            guid = self._client.lookup_schema(subject, schema, deleted=True).guid if self._uses_header else None
            return confluent.RegisteredSchema(subject, None, self._schema_id, guid, schema)
        if self._schema is None:
            raise SerializationError(f"{subject} has no version that the settings ask for, and there is no schema_str")
        # This checks the schema, since one that cannot be written with must not be left in the registry.
        Serializer(ClientSource(self._client, subject), subject, schema=converted(self._schema), connect_types=False)
        ask = self._client.register_schema_full_response if self._registers else self._client.lookup_schema
        registered: confluent.RegisteredSchema = ask(subject, self._schema, normalize_schemas=self._normalizes)
        return registered


class AvroSerializer(_Serializer):
    """Encodes a value as Avro, with its schema's ID. The arguments are those of Confluent's class."""

    def __init__(
        self,
        schema_registry_client: confluent.SchemaRegistryClient,
        schema_str: str | confluent.Schema | None = None,
        to_dict: ToDict | None = None,
        conf: Mapping[str, Any] | None = None,
        rule_conf: None = None,
        rule_registry: None = None,
    ) -> None:
        settings = Conf(conf, rule_conf, rule_registry)
        for key in ("validate.strict", "validate.strict.allow.default"):
            settings.only(key, False, "an unknown key is always an error, and a missing one gets its default or null")
        super().__init__(schema_registry_client, schema_str, "AVRO", to_dict, settings)


class JSONSerializer(_Serializer):
    """Encodes a value as JSON, with its JSON Schema's ID. The arguments are those of Confluent's class."""

    def __init__(
        self,
        schema_str: str | confluent.Schema | None,
        schema_registry_client: confluent.SchemaRegistryClient,
        to_dict: ToDict | None = None,
        conf: Mapping[str, Any] | None = None,
        rule_conf: None = None,
        rule_registry: None = None,
        json_encode: Callable[[Any], str | bytes] | None = None,
    ) -> None:
        settings = Conf(conf, rule_conf, rule_registry)
        if json_encode is not None:
            to_dict = _as_encoded(to_dict, json_encode)
        validate = settings.flag("validate", default=True)
        super().__init__(schema_registry_client, schema_str, "JSON", to_dict, settings, validate=validate)


def _as_encoded(to_dict: ToDict | None, json_encode: Callable[[Any], str | bytes]) -> ToDict:
    """Reads back what ``json_encode`` writes, so that it is validated. Decimals keep the digits that it chose."""
    return lambda obj, ctx: json.loads(json_encode(to_dict(obj, ctx) if to_dict else obj), parse_float=Decimal)
