"""Prints an Avro topic as JSON lines with Confluent's deserializer, for jq to search.

Usage: `python json_lines.py SERVER TOPIC REGISTRY`
"""

import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

server, topic, registry = sys.argv[1:]
deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
context = SerializationContext(topic, MessageField.VALUE)
settings = {"enable.partition.eof": True, "enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
consumer = Consumer({"bootstrap.servers": server, "group.id": "search", "fetch.wait.max.ms": 10, **settings})
unfinished = set(consumer.list_topics(topic).topics[topic].partitions)
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
while unfinished:
    for message in consumer.consume(1000, 0.01):
        if not (error := message.error()):
            print(json.dumps(deserialize(message.value(), context), default=str))
        elif error.code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition() or 0)
        else:
            raise RuntimeError(error)
consumer.close()
