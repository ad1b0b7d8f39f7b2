"""`mode: upsert` holds the offsets of Kafka, which here is librdkafka's mock cluster. The soak has real brokers."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest
from clients import eventually
from confluent_kafka import Producer

from driver import BINARY, TIMEOUT


class Topic:
    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        [broker] = self.producer.list_topics("things", TIMEOUT).brokers.values()
        self.url = f"kafka://{broker.host}:{broker.port}?topic=things"

    def send(self, *rows):
        self.send_values(*((id, {"version": version}) for id, version in rows))

    def send_values(self, *rows):
        for id, value in rows:
            self.producer.produce("things", json.dumps(value), json.dumps({"id": id}), partition=0)
        assert self.producer.flush(TIMEOUT) == 0


@pytest.fixture
def topic(replica):
    replica.sql("CREATE TABLE things (id integer PRIMARY KEY, version numeric(9,2) CHECK (version >= 0))")
    return Topic()


@contextmanager
def following(replica, topic):
    with (replica.folder / "log").open("w") as log:
        process = subprocess.Popen([BINARY, "copy", topic.url, f"{replica.url}?mode=upsert"], stderr=log)
    try:
        yield process
        process.terminate()
        assert process.wait(TIMEOUT) == 0, (replica.folder / "log").read_text()
    finally:
        process.kill()


def versions(replica, table="things"):
    return replica.rows(table, "id, trim_scale(version::numeric)")


def held(replica):
    return replica.sql("SELECT offsets FROM schemaduct.offsets WHERE offsets <> '' AND scope = ''")


def test_a_run_resumes_from_what_its_tables_hold(replica, topic):
    topic.send((1, 1), (2, 1))
    replica.run(topic.url, "--drain")
    replica.sql("DELETE FROM things WHERE id = 1")
    topic.send((2, 2))
    replica.run(topic.url, "--drain")
    assert (versions(replica), held(replica)) == (["2|2"], ["0..3"])

    # Another table has offsets of its own, and one that is dropped is loaded again.
    replica.run(topic.url, "--drain", query="auto_create_table=true&table=other")
    replica.sql("DROP TABLE things")
    replica.run(topic.url, "--drain")
    assert versions(replica) == versions(replica, "other") == ["1|1", "2|2"]


def test_offsets_end_at_a_refused_row_unless_it_is_dead_lettered(replica, topic):
    topic.send((1, 1), (2, 1), (3, -1), (4, 1), (5, -1))
    replica.run(topic.url, "--drain", status=1)
    assert (versions(replica), held(replica)) == (["1|1", "2|1"], ["0..2"])
    replica.run(topic.url, "--drain", "--dead-letters", replica.folder / "dead")
    assert (versions(replica), held(replica)) == (["1|1", "2|1", "4|1"], ["0..5"])
    assert len((replica.folder / "dead").read_text().splitlines()) == 2


def test_filling_a_gap_leaves_the_newest_rows(replica, topic):
    topic.send((1, 1), (2, 1), (1, 2))
    replica.run(f"{topic.url}&start=0:2", "--drain")
    assert held(replica) == ["2..3"]
    replica.run(topic.url, "--drain")
    assert (versions(replica), held(replica)) == (["1|2", "2|1"], ["0..3"])


def test_a_stalled_writer_cannot_overwrite_newer_rows(replica, topic):
    topic.send((1, 1))
    with following(replica, topic) as stalled:
        eventually(lambda: versions(replica) == ["1|1"])
        stalled.send_signal(signal.SIGSTOP)
        topic.send((1, 2))
        replica.run(topic.url, "--drain")
        # No later message would put this right, if the stalled writer applied its own.
        replica.sql("UPDATE things SET version = 3")
        topic.send((2, 1))
        stalled.send_signal(signal.SIGCONT)
        eventually(lambda: len(versions(replica)) == 2)
    assert versions(replica) == ["1|3", "2|1"]
    assert "already hold these offsets" in (replica.folder / "log").read_text()


def test_a_null_reaches_a_column_that_another_writer_has_just_added(replica, topic):
    topic.send_values((1, {"version": 1, "note": None}), (2, {"version": 1, "note": None}))
    with following(replica, topic):
        eventually(lambda: versions(replica) == ["1|1", "2|1"])
        replica.sql("ALTER TABLE things ADD note text; UPDATE things SET note = 'set'")
        topic.send_values((1, {"version": 2, "note": None}), (2, {"version": 2}))
        eventually(lambda: versions(replica) == ["1|2", "2|2"])
    assert replica.rows("things", "id, note") == ["1|", "2|set"]


def test_a_writer_outlasts_its_connections_and_follows_an_altered_table(replica, topic):
    topic.send((1, 1))
    with following(replica, topic):
        eventually(lambda: versions(replica) == ["1|1"])
        own = "datname = current_database() AND application_name = 'schemaduct'"
        assert replica.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {own}") == ["t", "t"]
        replica.sql("ALTER TABLE things ALTER version TYPE numeric(9,3)")
        topic.send((2, 0.125))
        eventually(lambda: len(versions(replica)) == 2)
        # The bytes of one type must not be read as another's.
        replica.sql("ALTER TABLE things ALTER version TYPE double precision")
        topic.send((3, 7))
        eventually(lambda: len(versions(replica)) == 3)
    assert versions(replica) == ["1|1", "2|0.125", "3|7"]
