"""A database is changed at random while its mirror is killed and every server is restarted. Both must end up equal.

It takes a few minutes, so it runs only by name: `tests/interop/debezium/soak`.
"""

import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

import pytest
from broker import Broker, fetch
from clients import Cluster
from columns import TYPES
from compare import differences
from peer import Debezium, server
from workload import Workload

from driver import BINARY, CACHE, SEED, TIMEOUT

TRANSACTIONS = 150
NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())"


class Mirror:
    """The command of the guide, in the background."""

    def __init__(self, log, arguments):
        self.log, self.arguments = log, arguments
        self.start()

    def start(self):
        with self.log.open("a") as stderr:
            self.process = subprocess.Popen([BINARY, "copy", *self.arguments], stderr=stderr)

    def check(self):
        assert self.process.poll() is None, self.log.read_text()[-4000:]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT) == 0, self.log.read_text()[-4000:]


class Soak:
    def __init__(self, stack, folder, registry, converter, group):
        self.random = Random(f"{SEED} {converter}")
        self.workload, self.folder, self.stack = Workload(self.random), folder, stack
        self.source, self.target = (server(CACHE, {"fsync": "off"}) for _ in range(2))
        stack.callback(self.source.remove)
        stack.callback(self.target.remove)
        self.target.sql(TYPES)
        settings = {"auto.create.topics.enable": "true", "num.partitions": 4}
        self.broker = Broker(fetch(CACHE / "kafka"), folder, settings=settings)
        stack.callback(self.broker.kill)

        self.execute(self.workload.create())
        engine = {"peer.converter": converter, "peer.registry": registry.url, "peer.kafka": self.broker.address}
        self.debezium = Debezium(
            CACHE, folder, self.source, {"soak": {**engine, "provide.transaction.metadata": "true"}}
        )
        stack.callback(self.debezium.kill)
        self.arguments = [
            rf"kafka://{self.broker.address}?topic=^pg\..*{group}",
            f"{self.target.url}?auto_create_table=true",
            *("--debezium", "--registry", registry.url),
        ]
        self.mirror = self.start_mirror("mirror")

    def start_mirror(self, name):
        mirror = Mirror(self.folder / f"{name}.log", self.arguments)
        self.stack.callback(mirror.kill)
        return mirror

    def execute(self, statements):
        script = self.source.folder / f"script-{id(statements)}"
        script.write_text("\\set ON_ERROR_STOP on\n" + "".join(f"{each};\n" for each in statements))
        self.source.sql(f"\\i {script}")

    def change_during(self, fault):
        """The fault comes soon after the mirror has begun to write the changes."""
        print(fault.__name__.replace("_", " "))
        before = self.target.sql(NEXT_TRANSACTION)
        with ThreadPoolExecutor() as pool:
            sessions = pool.map(self.execute, self.workload.sessions(TRANSACTIONS))
            self.wait_for(lambda: [] if self.target.sql(NEXT_TRANSACTION) != before else ["nothing was written"])
            time.sleep(self.random.uniform(0, 0.5))
            if fault in (self.restart_source, self.crash_source):
                list(sessions)
            fault()
            list(sessions)

    def count_messages(self):
        cluster = Cluster(self.broker)
        return sum(cluster.size(name) for name in cluster.admin.list_topics().topics if name.startswith("pg."))

    def kill_mirror(self):
        self.mirror.check()
        self.mirror.kill()
        self.mirror.start()

    def stop_mirror_for_a_while(self):
        """It then reads a backlog, in which one partition gets far ahead of another."""
        self.mirror.check()
        self.mirror.kill()
        time.sleep(4)
        self.mirror.start()

    def restart_target(self):
        restart(self.target, "fast")

    def crash_target(self):
        restart(self.target, "immediate")

    def restart_source(self):
        restart(self.source, "fast")

    def crash_source(self):
        restart(self.source, "immediate")

    def kill_kafka(self):
        self.broker.kill()
        self.broker.start()

    def kill_debezium(self):
        """It then sends again what it has sent since it last stored its place."""
        self.debezium.kill()
        self.debezium.start()

    def run_a_second_mirror(self):
        visitor = self.start_mirror("visitor")
        time.sleep(4)
        visitor.stop()

    def mirror_anew(self, definitions):
        tables = ", ".join(table.name for table in self.workload.tables)
        self.target.sql("; ".join([f"DROP SCHEMA schemaduct CASCADE; DROP TABLE {tables}", *definitions]))
        subprocess.run([BINARY, "copy", *self.arguments, "--drain"], check=True, timeout=10 * TIMEOUT)
        assert not (found := self.differences()), summary(found)

    def differences(self):
        tables = self.workload.tables
        return [each for table in tables for each in differences(self.source, self.target, table.name, table.key_names)]

    def wait_until_equal(self):
        self.execute(self.workload.last_changes())
        self.wait_for(self.differences)

    def wait_for(self, problems):
        deadline = time.monotonic() + TIMEOUT
        while found := problems():
            self.mirror.check()
            assert self.debezium.process.poll() is None, self.debezium.log.read_text()[-4000:]
            assert time.monotonic() < deadline, summary(found)
            time.sleep(0.1)


def summary(differences):
    return "\n".join([f"{len(differences)} differences, such as:", *differences[:30]])


def restart(database, mode):
    database.stop(mode)
    time.sleep(1)
    database.start()


def allow_any_change(registry):
    """A column that is widened from a number to a struct is no compatible change to a registry."""
    body, headers = b'{"compatibility": "NONE"}', {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(f"{registry.url}/config", body, headers, method="PUT")).close()


@pytest.mark.parametrize(("converter", "group"), [("avro", ""), ("json", "&group_id=mirror")])
def test_the_mirror_ends_up_equal(converter, group, registry, tmp_path):
    allow_any_change(registry)
    with ExitStack() as stack:
        soak = Soak(stack, tmp_path, registry, converter, group)
        soak.wait_until_equal()
        print(f"\n{converter}: the snapshot is equal")
        faults = [*[soak.kill_mirror] * 5, *[soak.stop_mirror_for_a_while] * 2, soak.run_a_second_mirror]
        faults += [soak.restart_target, soak.crash_target, soak.restart_source, soak.crash_source]
        faults += [soak.kill_kafka, soak.kill_debezium]
        soak.random.shuffle(faults)
        for number, fault in enumerate(faults, 1):
            soak.change_during(fault)
            # Later changes would cover up a wrong row.
            if number % 2 == 0:
                soak.wait_until_equal()
        soak.mirror.stop()
        print(f"{converter}: the mirror is equal after {soak.count_messages():,} messages")

        # From the beginning, the partitions are as far out of step as they can be.
        soak.arguments[0] = soak.arguments[0].removesuffix(group)
        soak.mirror_anew([])
        print(f"{converter}: so is a new one")
        soak.mirror_anew([table.create() for table in soak.workload.tables if table is not soak.workload.evolving])
        print(f"{converter}: so is one whose tables have the source's own types")
