"""``AvroDeserializer`` and ``JSONDeserializer``."""

from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import schema_registry as confluent
from confluent_kafka import serialization
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext, SerializationError

from .. import ConfigError, DecodeError, Deserializer
from ._schemas import ClientSource, SchemaType, converted, given_schema, record_name
from ._settings import Conf, Subjects

FromDict = Callable[[Any, SerializationContext | None], Any]
Decode = Callable[[bytes, SerializationContext | None], Any]


class _Deserializer(serialization.Deserializer):
    def __init__(
        self,
        client: confluent.SchemaRegistryClient | None,
        schema: str | confluent.Schema | None,
        schema_type: SchemaType,
        from_dict: FromDict | None,
        conf: Conf,
    ) -> None:
        self._client, self._schema_type, self._from_dict = client, schema_type, from_dict
        self._schema = given_schema(schema, schema_type)
        self._subjects = Subjects(client, conf)
        placements = confluent.dual_schema_id_deserializer, confluent.prefix_schema_id_deserializer
        self._ignores_header = conf.is_second("schema.id.deserializer", *placements)
        conf.finish()
        self._by_topic: dict[tuple[str, str] | None, Decode] = {}
        self._by_subject: dict[str | None, tuple[confluent.RegisteredSchema | None, Decode]] = {}

    def __call__(self, data: bytes | None, ctx: SerializationContext | None = None) -> Any:
        if data is None:
            return None
        place = None if ctx is None else (ctx.topic, ctx.field)
        decode = self._by_topic.get(place)
        if decode is None:
            decode = self._deserializer(data, ctx)
            if self._subjects.goes_by_topic:
                self._by_topic[place] = decode
        try:
            value = decode(data, None if self._ignores_header else ctx)
        except (ConfigError, DecodeError) as error:
            raise SerializationError(str(error)) from error
        return value if self._from_dict is None else self._from_dict(value, ctx)

    def set_cluster_id_resolver(self, resolver: Callable[[], Any]) -> None:
        """Is called by ``DeserializingConsumer``, for the subjects that a registry associates with topics."""
        self._subjects.set_cluster_id_resolver(resolver)

    def _open(self, subject: str | None, reader: confluent.Schema | None) -> Decode:
        raise NotImplementedError

    def _deserializer(self, data: bytes, ctx: SerializationContext | None) -> Decode:
        subject = None if ctx is None else self._subjects.name(ctx, None)
        if subject is None and ctx is not None and self._subjects.follows_latest:
            subject = self._subjects.name(ctx, record_name(self._writer(data, ctx)))
        latest = None if subject is None else self._subjects.latest(subject)
        known_latest, decode = self._by_subject.get(subject, (None, None))
        if decode is None or known_latest != latest:
            decode = self._open(subject, self._schema if latest is None else latest.schema)
            self._by_subject[subject] = latest, decode
        return decode

    def _unframe(self, data: bytes, ctx: SerializationContext | None) -> tuple[SchemaId, bytes]:
        schema_id = SchemaId(self._schema_type)
        body = confluent.dual_schema_id_deserializer(data, None if self._ignores_header else ctx, schema_id)
        return schema_id, body.read()

    def _writer(self, data: bytes, ctx: SerializationContext) -> confluent.Schema:
        schema_id, _ = self._unframe(data, ctx)
        named = schema_id.guid if schema_id.id is None else schema_id.id
        if named is None:
            raise SerializationError("the message names no schema")
        return ClientSource(self._client, None).writer(named)


class AvroDeserializer(_Deserializer):
    """Decodes an Avro message by its schema's ID. The arguments are those of Confluent's class."""

    def __init__(
        self,
        schema_registry_client: confluent.SchemaRegistryClient,
        schema_str: str | confluent.Schema | None = None,
        from_dict: FromDict | None = None,
        return_record_name: bool = False,
        conf: Mapping[str, Any] | None = None,
        rule_conf: None = None,
        rule_registry: None = None,
    ) -> None:
        super().__init__(schema_registry_client, schema_str, "AVRO", from_dict, Conf(conf, rule_conf, rule_registry))
        self._names_records = return_record_name

    def _open(self, subject: str | None, reader: confluent.Schema | None) -> Decode:
        return Deserializer(
            ClientSource(self._client, subject),
            format="avro",
            reader_schema=None if reader is None else converted(reader),
            unions="records" if self._names_records else "bare",
            connect_types=False,
        )


class JSONDeserializer(_Deserializer):
    """Decodes and validates a JSON Schema message. The arguments are those of Confluent's class."""

    def __init__(
        self,
        schema_str: str | confluent.Schema | None,
        from_dict: FromDict | None = None,
        schema_registry_client: confluent.SchemaRegistryClient | None = None,
        conf: Mapping[str, Any] | None = None,
        rule_conf: None = None,
        rule_registry: None = None,
        json_decode: Callable[[bytes], Any] | None = None,
    ) -> None:
        settings = Conf(conf, rule_conf, rule_registry)
        self._validate, self._json_decode = settings.flag("validate", default=True), json_decode
        super().__init__(schema_registry_client, schema_str, "JSON", from_dict, settings)
        if schema_registry_client is None and (self._schema is None or self._schema.references):
            raise ValueError("schema_registry_client is needed, unless schema_str is a whole schema")

    def _open(self, subject: str | None, reader: confluent.Schema | None) -> Decode:
        source = ClientSource(self._client, subject, validated=reader)
        decode = Deserializer(source, format="json", plain_json=True, connect_types=False, validate=self._validate)
        if (json_decode := self._json_decode) is None:
            return decode

        def decode_own_way(data: bytes, ctx: SerializationContext | None) -> Any:
            decode(data, ctx)
            return json_decode(self._unframe(data, ctx)[1])

        return decode_own_way
