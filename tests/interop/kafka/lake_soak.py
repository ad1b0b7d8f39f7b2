"""A million messages of three schema versions go from a topic to a partitioned directory, through two instances of
`copy` that are killed and stalled at random while the broker and the store fail. Each must be there exactly once.
Before that, a short copy to SeaweedFS is interrupted at each of its requests.

It runs only by name: `tests/interop/kafka/lake-soak`. `INTEROP_SEED` chooses the faults and their moments.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import duckdb
import pytest
from clients import eventually
from lake import Lake

import stores
from driver import BINARY, SEED, TIMEOUT, avro_long

MESSAGES, PARTITIONS, DAYS = 1_000_000, 6, 3
FIRST_DAY, DAY_MILLIS = 1_728_000_000_000, 86_400_000
FAULTS = ["kill"] * 10 + ["kill_in_commit"] * 4 + ["kill_both", "stall", "stall", "stall", "broker_outage"] * 2
STORE_FAULTS = ["store_outage", "store_stall"] * 2
FIELDS = [
    {"name": "number", "type": "long"},
    {"name": "note", "type": "string", "default": ""},
    {"name": "half", "type": ["null", "long"], "default": None},
]
# Each version comes in while the one before it is still written.
VERSION = f"(number * 3 + number % 7 * {MESSAGES // 7}) * 10 // {MESSAGES * 13}"
IS_RIGHT = f"""
    __offset * {PARTITIONS} + __partition = number AND decode(__key) = number::VARCHAR
    AND day = DATE '2024-10-04' + (number * {DAYS} // {MESSAGES})::INTEGER
    AND note IS NOT DISTINCT FROM if({VERSION} >= 1, 'note ' || number, NULL)
    AND half IS NOT DISTINCT FROM if({VERSION} = 2, number // 2, NULL)
"""


def messages(headers, numbers):
    for number in numbers:
        version, note = (number * 3 + number % 7 * (MESSAGES // 7)) * 10 // (MESSAGES * 13), b"note %d" % number
        fields = [avro_long(number), avro_long(len(note)) + note, b"\x02" + avro_long(number // 2)]
        yield {
            "key": b"%d" % number,
            "value": b"".join([headers[version], *fields[: version + 1]]),
            "partition": number % PARTITIONS,
            "timestamp": FIRST_DAY + number * DAYS // MESSAGES * DAY_MILLIS,
        }


class Instance:
    """One `copy`, which must never end by itself."""

    def __init__(self, command, environment, log):
        self.command, self.environment, self.log = command, environment, log
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, env=self.environment, cwd=self.log.parent, stderr=log)

    def count(self, text):
        assert self.process.poll() is None, self.log.read_text()[-4000:]
        return self.log.read_text().count(text)

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, self.log.read_text()[-4000:]

    def restart(self):
        self.kill()
        self.start()


class Soak:
    """Each fault is a method. Messages keep coming while it runs."""

    def __init__(self, cluster, registry, folder, store):
        self.cluster, self.folder, self.store, self.random = cluster, folder, store, random.Random(SEED)
        self.topic = cluster.topic(PARTITIONS)
        source = f"kafka://{cluster.broker.address}?topic={self.topic}&group_id={self.topic}&sessionTimeout=6s"
        place = f"s3://{stores.BUCKET}/table/" if store else f"file://{folder}/table/"
        self.command = [BINARY, "copy", source, f"{place}?partitionBy=day&roll.age=1s", "--registry", registry.url]
        self.environment = os.environ | (store.environment if store else {})
        self.instances = [Instance(self.command, self.environment, folder / f"{name}.log") for name in "ab"]

    def pause(self, longest):
        time.sleep(self.random.uniform(0, longest))

    def wait_for_progress(self):
        """Until more is committed, or all that has been sent."""
        before = self.cluster.committed(self.topic, self.topic)

        def has_progressed():
            self.count("")
            committed = self.cluster.committed(self.topic, self.topic)
            return committed > before or committed == self.cluster.size(self.topic)

        eventually(has_progressed)

    def count(self, text):
        return sum(instance.count(text) for instance in self.instances)

    def kill(self):
        self.pause(2)
        self.random.choice(self.instances).restart()

    def kill_in_commit(self):
        """Kills both as soon as a new file of the table can be seen, while the rest of its commit may not be."""
        before, deadline = self.data_files(), time.monotonic() + 15
        while self.data_files() == before and time.monotonic() < deadline:
            time.sleep(0.001)
        self.kill_both(0)

    def kill_both(self, longest=2):
        self.pause(longest)
        for instance in self.instances:
            instance.process.kill()
        for instance in self.instances:
            instance.restart()

    def stall(self):
        """A member wakes with uncommitted rows, after the other has taken its partitions and stored them too."""
        stalled, other = self.random.sample(self.instances, 2)
        half, whole = (f"reading {share} of {PARTITIONS} " for share in (PARTITIONS // 2, PARTITIONS))
        eventually(lambda: all((log := each.log.read_text()).rfind(half) > log.rfind(whole) for each in self.instances))
        self.wait_for_progress()
        self.pause(1)
        takeovers = other.count(whole)
        stalled.process.send_signal(signal.SIGSTOP)
        eventually(lambda: other.count(whole) > takeovers)
        self.pause(3)
        stalled.process.send_signal(signal.SIGCONT)

    def broker_outage(self):
        self.pause(1)
        self.cluster.broker.kill()
        self.pause(5)
        self.cluster.broker.start()

    def store_outage(self):
        self.pause(1)
        self.store.kill()
        self.pause(5)
        self.store.start()

    def store_stall(self):
        """The store answers late, and a member dies with its requests under way."""
        self.store.process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        self.kill()
        self.pause(8)
        self.store.process.send_signal(signal.SIGCONT)

    def files(self):
        if self.store:
            return {key.removeprefix("table/") for key in self.store.keys("table/")}
        walk = os.walk(self.folder / "table")
        return {os.path.relpath(f"{place}/{name}", self.folder / "table") for place, _, names in walk for name in names}

    def data_files(self):
        return {name for name in self.files() if name.endswith(".parquet")}

    def query(self, columns):
        """What a reader that lists the table now would see."""
        table, names = self.folder / "table", self.data_files()
        for name in names if self.store else []:
            if not (table / name).exists():
                (table / name).parent.mkdir(parents=True, exist_ok=True)
                self.store.client.download_file(stores.BUCKET, f"table/{name}", table / name)
        files = [str(table / name) for name in names]
        read = f"read_parquet({files}, union_by_name = true, hive_partitioning = true)"
        return duckdb.sql(f"SELECT {columns} FROM {read}").fetchall()[0] if files else (0, 0)

    def drain(self):
        done = subprocess.run([*self.command, "--drain"], env=self.environment, timeout=TIMEOUT, check=False)
        assert done.returncode == 0


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    server = stores.seaweedfs(tmp_path / "store")
    yield server
    server.kill()
    shutil.rmtree(tmp_path / "store")


@pytest.fixture(params=["folder", "s3"])
def soak(request, cluster, registry, tmp_path):
    soak = Soak(cluster, registry, tmp_path, request.getfixturevalue("store") if request.param == "s3" else None)
    yield soak
    for instance in soak.instances:
        instance.process.kill()


def test_a_real_store_refuses_wrong_credentials_and_survives_a_fault_at_each_request(
    cluster, registry, store, tmp_path_factory
):
    lake = Lake(cluster, registry, store, tmp_path_factory)
    for name, code in [("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId"), ("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch")]:
        log = lake.finish(lake.start("t/", store.environment | {name: "hunter2"}), status=1)
        assert code in log and "hunter2" not in log, log

    def nth(number):
        requests = count()
        return lambda _: next(requests) == number

    for interrupt in [lake.kill_after, lake.stall_before]:
        requests = next(number for number in count() if not interrupt(nth(number)))
        print(f"{interrupt.__name__}: each of {requests} requests")
        assert requests > 20


def test_each_message_is_in_the_table_exactly_once(soak, cluster, registry):
    schemas = [{"type": "record", "name": "Event", "fields": FIELDS[:size]} for size in (1, 2, 3)]
    headers = [registry.header(f"{soak.topic}-value", json.dumps(schema)) for schema in schemas]
    faults = FAULTS + (STORE_FAULTS if soak.store else [])
    soak.random.shuffle(faults)
    producer = cluster.producer({"message.timeout.ms": 0})

    def send(numbers, fault):
        """Sends slowly for as long as the fault lasts, and then the rest."""
        for sent, message in enumerate(messages(headers, numbers)):
            producer.produce(soak.topic, **message)
            if sent % 100 == 0 and not fault.done():
                time.sleep(0.08)
        assert producer.flush(TIMEOUT) == 0

    with ThreadPoolExecutor(1) as pool:
        for done, name in enumerate(faults):
            fault = pool.submit(getattr(soak, name))
            send(range(done * MESSAGES // len(faults), (done + 1) * MESSAGES // len(faults)), fault)
            fault.result()
            soak.wait_for_progress()
            rows, distinct = soak.query("count(*), count(DISTINCT number)")
            print(f"{name}: {cluster.size(soak.topic):,} sent, {rows:,} rows, {soak.count('goes on from')} conflicts")
            assert rows == distinct

    eventually(lambda: soak.count("") and cluster.committed(soak.topic, soak.topic) == MESSAGES)
    assert soak.count("goes on from"), "no member has lost a race, so the stalls have shown nothing"
    for instance in soak.instances:
        instance.process.terminate()
    assert [instance.process.wait(TIMEOUT) for instance in soak.instances] == [0, 0]
    soak.drain()
    files = soak.data_files()
    soak.drain()
    assert soak.data_files() == files, "reading the same messages again adds nothing"
    if soak.store:
        # The store must still have what was downloaded before its later faults.
        shutil.rmtree(soak.folder / "table")
    assert soak.query(f"count(*), count(DISTINCT (__partition, __offset)), count_if({IS_RIGHT})") == (MESSAGES,) * 3
    others = sorted(soak.files() - files)
    print(f"all {MESSAGES:,} are there once, in {len(files)} files, beside {others}")
    assert all(name.startswith("_schemaduct/") for name in others)
    assert not soak.store or soak.store.uploads("table/") == []
