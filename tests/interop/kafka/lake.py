"""Copies a small topic to a bucket, and interrupts that at one of its requests."""

import json
import os
import subprocess
import threading
from itertools import count

import polars as pl

import stores
from driver import BINARY, TIMEOUT, avro_long

MESSAGES = 12
SCHEMA = {"type": "record", "name": "Event", "fields": [{"name": "number", "type": "long"}]}


class Lake:
    """A method that is given `is_due` interrupts the first request for which that holds, and says whether there was one."""

    def __init__(self, cluster, registry, store, folders):
        self.store, self.registry, self.folders, topic = store, registry, folders, cluster.topic(2)
        self.source, self.prefixes = f"kafka://{cluster.broker.address}?topic={topic}", (f"t{n}/" for n in count())
        header = registry.header(f"{topic}-value", json.dumps(SCHEMA))
        messages = ({"value": header + avro_long(n), "partition": n % 2} for n in range(MESSAGES))
        cluster.send(topic, (message | {"timestamp": 1 + n % 3 * 86_400_000} for n, message in enumerate(messages)))

    def start(self, prefix, environment):
        to = f"s3://{stores.BUCKET}/{prefix}?partitionBy=day"
        command = [BINARY, "copy", self.source, to, "--drain", "--registry", self.registry.url]
        return subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True)

    def finish(self, process, status=0):
        _, log = process.communicate(timeout=TIMEOUT)
        assert process.returncode == status and "A committed file is missing" not in log, log
        return log

    def kill_after(self, is_due):
        prefix, lock = next(self.prefixes), threading.Lock()
        with stores.Proxy(self.store) as proxy:

            def handle(request):
                with lock:
                    answer = proxy.forward(request) if process.poll() is None else None
                    if answer and is_due(request):
                        process.kill()
                        process.wait()
                    return answer

            with lock:
                proxy.handle, process = handle, self.start(prefix, proxy.environment)
            process.communicate(timeout=TIMEOUT)
        self.finish(self.start(prefix, self.store.environment))
        self.check(prefix)
        return process.returncode != 0

    def stall_before(self, is_due):
        """While the request waits, another writer copies all that is missing."""
        prefix, lock, others = next(self.prefixes), threading.Lock(), []
        with stores.Proxy(self.store) as proxy:

            def handle(request):
                with lock:
                    if not others and is_due(request):
                        others.append(self.start(prefix, self.store.environment))
                        others[0].wait(TIMEOUT)
                return proxy.forward(request)

            proxy.handle = handle
            self.finish(self.start(prefix, proxy.environment))
        for other in others:
            self.finish(other)
        self.check(prefix)
        return bool(others)

    def check(self, prefix):
        """Polars is the reader that is most particular about what else a directory has."""
        table = pl.read_parquet(self.store.download(prefix, self.folders.mktemp("table")))
        assert sorted(table["number"]) == list(range(MESSAGES))
        assert self.store.uploads(prefix) == []
        assert all(key.endswith((".parquet", "/probe")) or ".offsets." in key for key in self.store.keys(prefix))
