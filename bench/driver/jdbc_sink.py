"""Debezium's JDBC sink, in a Kafka Connect worker on loopback."""

import http.client
import json
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from database import DATABASE, PASSWORD, USER, Postgres

from . import build
from .commands import Failed

BATCH = 5000
FASTEST: dict[str, object] = {
    "tasks.max": 2,
    "batch.size": BATCH,
    "consumer.override.max.poll.records": BATCH,
    "consumer.override.max.partition.fetch.bytes": 4 << 20,
    "use.reduction.buffer": True,
    "dialect.postgres.unnest.insert.enabled": True,
}
"""The fastest settings that were found, together with `reWriteBatchedInserts`."""
LOG_LEVELS = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.connect.runtime=info",
]
NAMES = (f"sink{n}" for n in count())


def prepare() -> str:
    return build.class_path("debezium-jdbc", "AvroConverter")


class Worker:
    def __init__(self, port: int, process: subprocess.Popen[bytes]) -> None:
        self.port, self.process = port, process

    def request(self, method: str, path: str, body: object = None) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, json.dumps(body) if body else None, {"content-type": "application/json"})
        response = connection.getresponse()
        if response.status >= 300:
            raise Failed(f"Kafka Connect refused {method} {path}: {response.read()!r}")
        return response.read()

    @contextmanager
    def copying(self, topic: str, database: Postgres, table: str) -> Iterator[str]:
        """Gives the path of the connector's status."""
        name = next(NAMES)
        settings = {
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "topics": topic,
            "connection.url": f"jdbc:postgresql://{database.address}/{DATABASE}?reWriteBatchedInserts=true",
            "connection.username": USER,
            "connection.password": PASSWORD,
            "hibernate.c3p0.min_size": 1,
            "collection.name.format": table,
            "insert.mode": "upsert",
            "primary.key.mode": "record_key",
            "delete.enabled": True,
        }
        self.request("PUT", f"/connectors/{name}/config", settings | FASTEST)
        try:
            yield f"/connectors/{name}/status"
        finally:
            self.request("DELETE", f"/connectors/{name}")


@contextmanager
def worker(servers: str, schemas: Mapping[int, str], scratch: Path) -> Iterator[Worker]:
    for schema_id, text in schemas.items():
        (scratch / f"{schema_id}.avsc").write_text(text)
    settings = {
        "bootstrap.servers": servers,
        "listeners": "http://127.0.0.1:0",
        "offset.storage.file.filename": scratch / "connect.offsets",
        "plugin.discovery": "only_scan",
        **{f"{part}.converter": "AvroConverter" for part in ("key", "value")},
        **{f"{part}.converter.schemas": scratch for part in ("key", "value")},
    }
    file, log = scratch / "connect.properties", scratch / "connect.log"
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = [build.jdk("java"), "-XX:+UseParallelGC", "-Xms2g", "-Xmx2g", *LOG_LEVELS, "-cp", prepare()]
    command = [*java, "org.apache.kafka.connect.cli.ConnectStandalone", str(file)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while "Kafka Connect started" not in (text := log.read_text()):
                if process.poll() is not None:
                    raise Failed(f"Kafka Connect ended with {process.returncode}: {text[-2000:]}")
                time.sleep(0.2)
            yield Worker(int(re.findall(r"listening at http://127\.0\.0\.1:(\d+)", text)[0]), process)
        finally:
            process.kill()
