"""Reads COUNT Avro messages with Confluent's deserializer, and discards them.

Usage: `python confluent.py SERVER TOPIC GROUP COUNT REGISTRY`
"""

import os
import sys

from confluent_kafka import Consumer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

server, topic, group, count, registry = sys.argv[1:]
deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
context = SerializationContext(topic, MessageField.VALUE)
consumer = Consumer(
    {"bootstrap.servers": server, "group.id": group, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 5}
)
consumer.subscribe([topic])
left = int(count)
while left:
    for message in consumer.consume(min(left, 1000)):
        if deserialize(message.value(), context) is None:
            raise ValueError(message.error())
        left -= 1
# It neither commits nor leaves the group.
os._exit(0)
