"""Starts, ends, offsets and rebalances."""

import json
import signal
import time

from clients import PAYLOAD, Run, drain, eventually, file, pipeline
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions


def numbered(numbers, partitions=1):
    return ({"value": b"%d" % n, "partition": n % partitions} for n in numbers)


def numbers(*paths):
    """Those on whole lines, sorted."""
    return sorted(int(line) for path in paths if path.exists() for line in path.read_text().split("\n")[:-1])


def add_partitions(cluster, topic, count):
    cluster.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
    eventually(lambda: len(cluster.partitions(topic)) == count)


def test_start_at_a_time(cluster, tmp_path):
    topic, noon = cluster.topic(2), 1_728_043_200_000
    cluster.send(topic, [{"value": b"%d" % n, "timestamp": noon + n, "partition": int(n < -1)} for n in range(-3, 3)])
    starts = {"2024-10-04T14:00:00+02:00": [0, 1, 2], "2024-10-04": [-3, -2, -1, 0, 1, 2], "2024-10-05": []}
    drain(
        tmp_path, [pipeline(cluster.source(topic, groupID=s, start=s), file(tmp_path / s, **PAYLOAD)) for s in starts]
    )
    assert {start: numbers(tmp_path / start) for start in starts} == starts


def test_a_period_is_right_where_timestamps_fall(cluster, tmp_path):
    topic, now = cluster.topic(2), int(time.time())
    minutes_old = [300, 30, 200, 90, 5, 400, 100, 20, 500]
    messages = [{"value": b"%d" % age, "timestamp": (now - age * 60) * 1000, "partition": 0} for age in minutes_old]
    cluster.send(topic, [*messages, {"value": b"600", "timestamp": (now - 36_000) * 1000, "partition": 1}])
    cases = [
        ({"since": "1h"}, [30, 5, 20]),
        ({"since": "4h", "until": "1h"}, [200, 90, 100]),
        ({"since": "1h", "start": "-2"}, [5, 20]),
        ({"since": "1h", "start": "-9"}, [30, 5, 20]),
        ({"since": "1m"}, []),
    ]
    sources = [cluster.source(topic, groupID="", joinGroup=False, **settings) for settings, _ in cases]
    drain(tmp_path, [pipeline(source, file(tmp_path / f"{n}.out", **PAYLOAD)) for n, source in enumerate(sources)])
    for n, (settings, expected) in enumerate(cases):
        assert sorted(numbers(tmp_path / f"{n}.out")) == sorted(expected), settings


def test_a_group_reads_the_new_topics_of_its_pattern_whole(cluster, tmp_path):
    cluster.send(cluster.topic(name="depot.old"), numbered([0]))
    pipelines = [pipeline(cluster.source(r"^depot\.", start="latest"), file(tmp_path / "out", **PAYLOAD))]
    drain(tmp_path, pipelines)
    cluster.send(cluster.topic(name="depot.between"), numbered([1]))
    with Run(tmp_path, pipelines) as run:
        run.wait_for_log("reading 2 of 2 partitions")
        cluster.send(cluster.topic(name="depot.during"), numbered([2]))
        cluster.admin.delete_topics(["depot.old"])["depot.old"].result()
        eventually(lambda: 2 in numbers(tmp_path / "out"))
        run.stop()
    assert numbers(tmp_path / "out") == [1, 2]


def test_a_drain_ends_behind_transactions_and_deleted_messages(cluster, tmp_path):
    written, emptied = cluster.topic(), cluster.topic()
    producer = cluster.producer({"transactional.id": written})
    producer.init_transactions()
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction, producer.flush]):
        producer.begin_transaction()
        producer.produce(written, b"%d" % number)
        producer.flush()
        end()
    cluster.send(emptied, numbered(range(5)))
    [deleted] = cluster.admin.delete_records([TopicPartition(emptied, 0, 5)]).values()
    deleted.result()
    pipelines = [pipeline(cluster.source(f"{written},{emptied}"), file(tmp_path / "out", **PAYLOAD))]
    drain(tmp_path, pipelines)
    assert numbers(tmp_path / "out") == [0]
    producer.commit_transaction()
    drain(tmp_path, pipelines)
    assert numbers(tmp_path / "out") == [0, 2]


def test_an_offset_that_retention_has_passed_is_warned_of(cluster, tmp_path):
    topic = cluster.topic()
    pipelines = [pipeline(cluster.source(topic), file(tmp_path / "out", **PAYLOAD))]
    cluster.send(topic, numbered([0]))
    drain(tmp_path, pipelines)
    cluster.send(topic, numbered([1, 2, 3]))
    [deleted] = cluster.admin.delete_records([TopicPartition(topic, 0, 2)]).values()
    deleted.result()
    assert "Offset out of range" in drain(tmp_path, pipelines)
    assert numbers(tmp_path / "out") == [0, 2, 3]


def test_a_partition_added_later_is_read_from_its_beginning(cluster, tmp_path):
    topic = cluster.topic()
    pipelines = [pipeline(cluster.source(topic, start="latest"), file(tmp_path / "out", **PAYLOAD))]
    cluster.send(topic, numbered([0]))
    drain(tmp_path, pipelines)
    add_partitions(cluster, topic, 2)
    cluster.send(topic, numbered([1, 2], 2))
    drain(tmp_path, pipelines)
    assert numbers(tmp_path / "out") == [1, 2]


def test_a_partition_with_no_offset_begins_at_start_only_in_a_group_that_is_taken_over(cluster, tmp_path):
    topic = cluster.topic(2)
    cluster.send(topic, numbered(range(6), 2))
    # The metadata of the group's one offset, the settings, and what is read.
    cases = {
        "conduit": ({"metadata": "conduit-member-1"}, {}, [4, 7]),
        "java": ({}, {"readFromBeginning": False}, [4, 7]),
        "upgraded": ({}, {}, [1, 3, 4, 5, 7]),
    }
    pipelines = []
    for name, (metadata, settings, _) in cases.items():
        earlier = Consumer({**cluster.config, "group.id": topic + name})
        earlier.commit(offsets=[TopicPartition(topic, 0, 2, **metadata)], asynchronous=False)
        earlier.close()
        pipelines.append(
            pipeline(cluster.source(topic, groupID=topic + name, **settings), file(tmp_path / name, **PAYLOAD))
        )
    with Run(tmp_path, pipelines) as run:
        eventually(lambda: run.log.read_text().count("reading 2 of 2") == len(cases))
        cluster.send(topic, numbered([7], 2))
        eventually(lambda: all({4, 7} <= set(numbers(tmp_path / name)) for name in cases))
        run.stop()
    assert [numbers(tmp_path / name) for name in cases] == [read for *_, read in cases.values()]


def test_a_partition_that_was_empty_in_a_drain_is_not_skipped_later(cluster, tmp_path):
    topic, out = cluster.topic(), file(tmp_path / "out", **PAYLOAD)
    drain(tmp_path, [pipeline(cluster.source(topic), out)])
    cluster.send(topic, numbered([1]))
    drain(tmp_path, [pipeline(cluster.source(topic, start="latest"), out)])
    assert numbers(tmp_path / "out") == [1]


def test_benthos_configs_without_a_group_each_get_all_and_new_partitions_too(cluster, tmp_path):
    topic, outputs = cluster.topic(2), [tmp_path / "billing", tmp_path / "audit"]
    cluster.send(topic, numbered(range(10), 2))
    source = {"kafka_franz": {"seed_brokers": [cluster.broker.address], "topics": [topic]}}
    billing, audit = (json.dumps({"input": source, "output": {"file": {"path": str(out)}}}) for out in outputs)
    with Run(tmp_path, billing) as first, Run(tmp_path, audit) as second:
        eventually(lambda: all(len(numbers(out)) >= 10 for out in outputs))
        add_partitions(cluster, topic, 3)
        cluster.send(topic, numbered(range(10, 16), 3))
        eventually(lambda: all(len(numbers(out)) >= 16 for out in outputs))
        first.stop()
        second.stop()
    assert [numbers(out) for out in outputs] == [list(range(16))] * 2
    assert cluster.committed("config:input", topic) == 0


def test_a_topic_that_is_recreated_is_read_from_its_beginning(cluster, tmp_path):
    topic, other = cluster.topic(), cluster.topic()
    cluster.send(topic, numbered(range(100)))
    cluster.send(other, numbered([1000]))
    settings = {"member": {"groupID": topic}, "alone": {"groupID": "", "joinGroup": False}}
    pipelines = [
        pipeline(cluster.source(f"{topic},{other}", start="earliest", **own), file(tmp_path / name, **PAYLOAD))
        for name, own in settings.items()
    ]
    with Run(tmp_path, pipelines) as run:
        eventually(lambda: all(len(numbers(tmp_path / name)) == 101 for name in settings))
        run.process.send_signal(signal.SIGSTOP)
        cluster.admin.delete_topics([topic])[topic].result()
        cluster.topic(2, name=topic)
        cluster.send(topic, numbered(range(100, 400), 2))
        cluster.send(other, numbered([1001]))
        run.process.send_signal(signal.SIGCONT)
        eventually(lambda: all(len(numbers(tmp_path / name)) >= 402 for name in settings))
        assert run.stop().count(f"the topic {topic} was deleted and created again") == 2
    assert [numbers(tmp_path / name) for name in settings] == [[*range(400), 1000, 1001]] * 2
    assert cluster.committed(topic, topic) == 300


def test_a_topic_that_is_recreated_between_two_drains_is_read_from_its_beginning(cluster, tmp_path):
    topic = cluster.topic()
    pipelines = [pipeline(cluster.source(topic), file(tmp_path / "out", **PAYLOAD))]
    cluster.send(topic, numbered(range(100)))
    drain(tmp_path, pipelines)
    cluster.admin.delete_topics([topic])[topic].result()
    cluster.topic(name=topic)
    cluster.send(topic, numbered(range(100, 400)))
    drain(tmp_path, pipelines)
    assert numbers(tmp_path / "out") == list(range(400))


def test_a_topic_that_is_deleted_is_waited_for(cluster, tmp_path):
    topic = cluster.topic()
    with Run(tmp_path, [pipeline(cluster.source(topic), file(tmp_path / "out", **PAYLOAD))]) as run:
        run.wait_for_log("reading 1 of 1")
        cluster.admin.delete_topics([topic])[topic].result()
        run.wait_for_log(f"waiting for Kafka: cannot read the topic {topic}: it does not exist")
        cluster.topic(name=topic)
        cluster.send(topic, numbered(range(3)))
        eventually(lambda: len(numbers(tmp_path / "out")) >= 3)
        run.stop()
    assert numbers(tmp_path / "out") == [0, 1, 2]


def test_a_member_that_joins_and_leaves_loses_and_repeats_nothing(cluster, tmp_path):
    topic, outputs, producer, sent = cluster.topic(4), [tmp_path / "a", tmp_path / "b"], cluster.producer(), 0
    first, second = ([pipeline(cluster.source(topic, start="earliest"), file(out, **PAYLOAD))] for out in outputs)

    def feed_until(has_happened):
        def feed():
            nonlocal sent
            for message in numbered(range(sent, sent := sent + 100), 4):
                producer.produce(topic, **message)
            return has_happened()

        eventually(feed)

    with Run(tmp_path, first) as staying:
        feed_until(lambda: numbers(outputs[0]))
        with Run(tmp_path, second) as visiting:
            feed_until(lambda: numbers(outputs[1]))
            visiting.process.terminate()
            feed_until(lambda: staying.log.read_text().count("reading 4 of 4") == 2)
            assert "reading 2 of 4" in visiting.wait()
        producer.flush()
        eventually(lambda: len(numbers(*outputs)) >= sent)
        staying.stop()
    assert numbers(*outputs) == list(range(sent))
    assert cluster.committed(topic, topic) == sent


def test_a_broker_that_is_killed_is_waited_for(cluster, tmp_path):
    source, copy = cluster.topic(), cluster.topic()
    with Run(tmp_path, [pipeline(cluster.source(source, start="earliest"), cluster.destination(copy))]) as run:
        cluster.send(source, numbered(range(1000)))
        eventually(lambda: cluster.size(copy))
        cluster.broker.kill()
        run.wait_for_log("source: waiting for Kafka")
        cluster.broker.start()
        cluster.send(source, numbered(range(1000, 2000)))
        eventually(lambda: cluster.committed(source, source) == 2000)
        run.stop()
    assert list(dict.fromkeys(int(message.value()) for message in cluster.messages(copy))) == list(range(2000))
