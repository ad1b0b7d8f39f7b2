"""The three Kafka clients for Python, and the examples, against Apache Kafka."""

import asyncio
import json
import runpy
import signal
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import aiokafka
import driver
import kafka
import pytest
from broker import Broker, fetch
from clients import Cluster
from confluent_kafka import DeserializingConsumer, SerializingProducer

import schemaduct

EXAMPLES = Path(__file__).parent.parent / "examples"
FIELDS = [
    {"name": "id", "type": "long"},
    {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
]
NOTE = {"name": "note", "type": ["null", "string"], "default": None}
V1, V2 = (json.dumps({"type": "record", "name": "Order", "fields": fields}) for fields in (FIELDS, [*FIELDS, NOTE]))
KEY = 'syntax = "proto3"; message Key { int64 id = 1; }'
ORDER = {"id": 2**63 - 1, "total": Decimal("12.30"), "at": datetime(2026, 1, 2, 3, 4, 5, 6, UTC)}
MESSAGES = [({"id": 7}, ORDER), ({"id": 7}, None)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    broker = Broker(fetch(driver.CACHE / "kafka"), tmp_path_factory.mktemp("broker"))
    yield Cluster(broker)
    broker.kill()


@pytest.fixture
def topic(cluster):
    return cluster.topic()


@pytest.fixture
def registry(server, topic):
    registry = schemaduct.Registry(server.url)
    registry.register(f"{topic}-key", KEY, format="protobuf")
    registry.register(f"{topic}-value", V1)
    return registry


@pytest.mark.parametrize("placement", ["prefix", "header"])
def test_confluent_kafka(cluster, topic, registry, placement):
    encode, decode = schemaduct.Serializer(registry, id_placement=placement), schemaduct.Deserializer(registry)
    producer = SerializingProducer({**cluster.config, "key.serializer": encode, "value.serializer": encode})
    for key, value in MESSAGES:
        producer.produce(topic, key, value, headers=[])
    assert producer.flush(driver.TIMEOUT) == 0
    group = {"group.id": topic, "auto.offset.reset": "earliest"}
    consumer = DeserializingConsumer({**cluster.config, **group, "key.deserializer": decode, "value.deserializer": decode})
    consumer.subscribe([topic])
    read = [consumer.poll(driver.TIMEOUT) for _ in MESSAGES]
    consumer.close()
    assert [(message.key(), message.value()) for message in read] == MESSAGES
    assert bool(read[0].headers()) == (placement == "header")


def test_kafka_python(cluster, topic, registry):
    servers = {"bootstrap_servers": cluster.broker.address}
    encoders = {f"{field}_serializer": schemaduct.Serializer(registry, field=field) for field in ("key", "value")}
    decoders = {f"{field}_deserializer": schemaduct.Deserializer(registry, field=field) for field in ("key", "value")}
    producer = kafka.KafkaProducer(**servers, **encoders)
    for key, value in MESSAGES:
        producer.send(topic, value, key).get(driver.TIMEOUT)
    producer.close()
    consumer = kafka.KafkaConsumer(topic, **servers, **decoders, auto_offset_reset="earliest")
    read = [next(consumer) for _ in MESSAGES]
    consumer.close()
    assert [(message.key, message.value) for message in read] == MESSAGES


def test_aiokafka(cluster, topic, registry):
    servers = {"bootstrap_servers": cluster.broker.address}
    encoders = {f"{field}_serializer": schemaduct.Serializer(registry, f"{topic}-{field}") for field in ("key", "value")}
    decoders = dict.fromkeys(["key_deserializer", "value_deserializer"], schemaduct.Deserializer(registry))

    async def exchange():
        async with aiokafka.AIOKafkaProducer(**servers, **encoders) as producer:
            for key, value in MESSAGES:
                await producer.send_and_wait(topic, value, key)
        async with aiokafka.AIOKafkaConsumer(topic, **servers, **decoders, auto_offset_reset="earliest") as consumer:
            return [await consumer.getone() for _ in MESSAGES]

    assert [(message.key, message.value) for message in asyncio.run(exchange())] == MESSAGES


def test_the_consumer_example_goes_on_past_a_bad_message(cluster, topic, registry, server):
    order = schemaduct.Serializer(registry, topic=topic)(ORDER)
    cluster.send(topic, [{"value": value} for value in (order, b"plain text", None)])
    command = [sys.executable, EXAMPLES / "consumer.py", cluster.broker.address, server.url, topic]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline() for _ in range(2)]
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert (lines, process.returncode) == ([f"0 {ORDER}\n", "2 None\n"], 0), errors
    assert errors.startswith("1 ")


def test_the_polars_example_joins_versions(cluster, topic, registry, server):
    old, new = (schemaduct.Serializer(registry, topic=topic, schema=schema) for schema in (V1, V2))
    cluster.send(topic, [{"value": old(ORDER)}, {"value": new({**ORDER, "note": "gift"})}])
    frame = runpy.run_path(EXAMPLES / "polars_frame.py")["topic_frame"](cluster.broker.address, server.url, topic)
    rows = frame.select(*ORDER, "note", "__offset").to_dicts()
    assert rows == [{**ORDER, "note": None, "__offset": 0}, {**ORDER, "note": "gift", "__offset": 1}]
