"""Numbered events, which Confluent's serializers write as Avro and read as Protobuf."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, message_factory

CONTEXT = SerializationContext("events", MessageField.VALUE)
PROTO = 'syntax = "proto3"; message Event { int64 number = 1; string note = 2; }'


def avro_writer(registry, **fields):
    """A function from a number and a note to an Avro frame. `fields` go into the schema, to make it another."""
    schema = {
        "type": "record",
        "name": "Event",
        "fields": [{"name": "number", "type": "long"}, {"name": "note", "type": "string", **fields}],
    }
    serializer = AvroSerializer(SchemaRegistryClient({"url": registry.url}), json.dumps(schema))
    return lambda number, note="": serializer({"number": number, "note": note}, CONTEXT)


def protobuf_reader():
    """A function from a frame of `PROTO` to its message."""
    file = descriptor_pb2.FileDescriptorProto(name="event.proto", syntax="proto3")
    event = file.message_type.add(name="Event")
    event.field.add(name="number", number=1, type="TYPE_INT64", label="LABEL_OPTIONAL")
    event.field.add(name="note", number=2, type="TYPE_STRING", label="LABEL_OPTIONAL")
    deserializer = ProtobufDeserializer(message_factory.GetMessages([file])["Event"])
    return lambda frame: deserializer(frame, CONTEXT)
