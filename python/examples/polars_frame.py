"""Reads a whole topic into one Polars frame, across the versions of its schema.

Usage: python polars_frame.py BROKERS REGISTRY TOPIC
"""

import sys

import polars
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

import schemaduct


def read_topic(brokers: str, topic: str) -> list[Message]:
    """All that the topic holds now. It commits no offset."""
    settings = {"group.id": "notebook", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer({"bootstrap.servers": brokers, **settings})
    metadata = consumer.list_topics(topic, timeout=30).topics[topic]
    if metadata.error:
        raise KafkaException(metadata.error)
    unread, messages = set(metadata.partitions), []
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    while unread:
        for message in consumer.consume(10_000, timeout=0.1):
            if (error := message.error()) is None:
                messages.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
            else:
                raise KafkaException(error)
    consumer.close()
    return messages


def topic_frame(brokers: str, registry: str, topic: str) -> polars.DataFrame:
    decode = schemaduct.Deserializer(schemaduct.Registry(registry))
    return polars.DataFrame(decode.to_arrow(read_topic(brokers, topic)))


if __name__ == "__main__":
    print(topic_frame(*sys.argv[1:]))
