"""Prints a topic's values, whatever their formats and schemas, and goes on past a bad message.

Usage: python consumer.py BROKERS REGISTRY TOPIC
"""

import sys

from confluent_kafka import Consumer, KafkaException

import schemaduct

brokers, registry, topic = sys.argv[1:]
decode = schemaduct.Deserializer(schemaduct.Registry(registry))
consumer = Consumer({"bootstrap.servers": brokers, "group.id": f"print-{topic}", "auto.offset.reset": "earliest"})
consumer.subscribe([topic])
try:
    while True:
        message = consumer.poll(0.2)
        if message is None:
            continue
        if message.error():
            raise KafkaException(message.error())
        try:
            print(message.offset(), decode(message), flush=True)
        except schemaduct.DecodeError as error:
            print(message.offset(), error, file=sys.stderr, flush=True)
except KeyboardInterrupt:
    pass
finally:
    consumer.close()
