"""Numbered Avro records go from a topic to Parquet, and the run is killed five times with a file half written.

It runs only by name: `tests/interop/kafka/parquet-soak`.
"""

import signal
from threading import Thread

import duckdb
import pyarrow.parquet as pq
from clients import Run, drain, eventually, pipeline
from events import avro_writer

KILLS, SLICE, PARTITIONS = 5, 40_000, 6
RECORDS = 2 * KILLS * SLICE


def test_every_record_is_in_a_complete_file(cluster, registry, tmp_path):
    topic, folder, write = cluster.topic(PARTITIONS), tmp_path / "table", avro_writer(registry)
    table = "builtin:arrow", {"path": folder, "roll.size": "1MiB", "roll.age": "3s", "rowGroupSize": "256KiB"}
    arguments = tmp_path, [pipeline(cluster.source(topic, start="earliest"), table)], "--registry", registry.url
    slices = iter(range(0, RECORDS, SLICE))

    def send_slice():
        first = next(slices)
        numbers = range(first, first + SLICE)
        cluster.send(topic, [{"key": b"%d" % n, "value": write(n), "partition": n % PARTITIONS} for n in numbers])

    def kill_within_a_file(run):
        """The process is stopped first, so that the file is seen to be unfinished when it dies."""
        run.process.send_signal(signal.SIGSTOP)
        is_within = any(folder.glob(".*.unfinished"))
        run.process.send_signal(signal.SIGKILL if is_within else signal.SIGCONT)
        return is_within

    def stored():
        """The distinct numbers in the files, each of which must be whole."""
        return {n for file in folder.glob("*.parquet") for n in pq.read_table(file)["number"].to_pylist()}

    def run_until_killed():
        committed = cluster.committed(topic, topic)
        send_slice()
        with Run(*arguments) as run:
            eventually(lambda: cluster.committed(topic, topic) > committed)
            sender = Thread(target=send_slice)
            sender.start()
            eventually(lambda: kill_within_a_file(run))
            sender.join()

    for _ in range(KILLS):
        run_until_killed()
        committed, kept = cluster.committed(topic, topic), len(stored())
        print(f"kill -9: {cluster.size(topic):,} sent, {committed:,} committed, {kept:,} in finished files")
        assert committed <= kept < cluster.size(topic)

    drain(*arguments)
    assert stored() == set(range(RECORDS)) and cluster.committed(topic, topic) == RECORDS
    assert {file.suffix for file in folder.iterdir()} == {".parquet"}
    is_right = f"decode(__key) = number::VARCHAR AND __offset * {PARTITIONS} + __partition = number"
    [(rows, right)] = duckdb.sql(f"SELECT count(*), count_if({is_right}) FROM '{folder}/*.parquet'").fetchall()
    assert rows == right
    print(f"all {RECORDS:,} are in {len(list(folder.iterdir()))} files, and {rows - RECORDS:,} rows are repeats")
