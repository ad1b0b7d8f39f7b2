"""Reading into a destination that holds offsets, for which a Parquet directory stands. The mock cluster has the rest."""

import json
import signal

import duckdb
from clients import Run, drain, eventually, pipeline
from confluent_kafka import TopicPartition

DECODE = [("json.decode", {"field": ".Payload.After"})]


def numbered(numbers):
    return ({"value": json.dumps({"n": n}).encode(), "timestamp": 1_728_000_000_000 + 1000 * n} for n in numbers)


def stored(folder):
    if not any(folder.glob("**/*.parquet")):
        return []
    return [n for (n,) in duckdb.sql(f"SELECT n FROM '{folder}/**/*.parquet' ORDER BY n").fetchall()]


def into(folder, cluster, topic, **settings):
    source = cluster.source(topic, **{"groupID": "", "joinGroup": False, **settings})
    return [pipeline(source, ("builtin:arrow", {"path": folder, "roll.age": "100ms"}), DECODE)]


def delete_before(cluster, topic, offset):
    [deleted] = cluster.admin.delete_records([TopicPartition(topic, 0, offset)]).values()
    deleted.result()


def test_a_period_and_then_the_rest_leave_no_gap_and_no_repeat(cluster, tmp_path):
    topic, table = cluster.topic(), tmp_path / "table"
    cluster.send(topic, numbered([0, 1, 20, 2, 21, 40, 22, 41]))
    drain(tmp_path, into(table, cluster, topic, since="2024-10-04T00:00:20Z", until="2024-10-04T00:00:40Z"))
    assert stored(table) == [20, 21, 22]
    drain(tmp_path, into(table, cluster, topic))
    assert stored(table) == [0, 1, 2, 20, 21, 22, 40, 41]


def test_deleted_markers_are_no_loss_but_deleted_messages_are(cluster, tmp_path):
    topic, table = cluster.topic(), tmp_path / "table"
    producer = cluster.producer({"transactional.id": topic})
    producer.init_transactions()
    for message, end in zip(numbered(range(3)), ["commit", "commit", "abort"], strict=True):
        producer.begin_transaction()
        producer.produce(topic, **message)
        producer.flush()
        getattr(producer, f"{end}_transaction")()
    eventually(lambda: cluster.size(topic) == 6)
    drain(tmp_path, into(table, cluster, topic))
    delete_before(cluster, topic, 6)
    cluster.send(topic, numbered([3]))
    drain(tmp_path, into(table, cluster, topic))
    assert stored(table) == [0, 1, 3]

    cluster.send(topic, numbered([4, 5, 6]))
    delete_before(cluster, topic, 9)
    loss = f"offsets 7 to 8 of partition 0 of {topic} were deleted before they were read"
    assert loss in drain(tmp_path, into(table, cluster, topic), status=1)
    assert loss in drain(tmp_path, into(table, cluster, topic, failOnDataLoss=False))
    drain(tmp_path, into(table, cluster, topic))
    assert stored(table) == [0, 1, 3, 6]


def test_a_follower_reads_a_recreated_topic_whole_and_stops_if_retention_overtakes_it(cluster, tmp_path):
    topic, table = cluster.topic(), tmp_path / "table"
    cluster.send(topic, numbered(range(3)))
    with Run(tmp_path, into(table, cluster, topic)) as run:
        eventually(lambda: len(stored(table)) >= 3)
        run.process.send_signal(signal.SIGSTOP)
        cluster.admin.delete_topics([topic])[topic].result()
        cluster.topic(name=topic)
        cluster.send(topic, numbered(range(3, 10)))
        run.process.send_signal(signal.SIGCONT)
        eventually(lambda: len(stored(table)) >= 10 or run.process.poll() is not None)
        assert stored(table) == list(range(10)), run.log.read_text()

        # A fetch that is under way may still bring the first of these, but never all.
        run.process.send_signal(signal.SIGSTOP)
        cluster.send(topic, [{"value": json.dumps({"n": n}).encode().ljust(600_000)} for n in range(10, 16)])
        delete_before(cluster, topic, 12)
        run.process.send_signal(signal.SIGCONT)
        assert f"to 11 of partition 0 of {topic} were deleted before they were read" in run.wait(1)
