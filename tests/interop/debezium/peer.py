"""Debezium's embedded engine on a PostgreSQL server of its own, all bound to 127.0.0.1."""

import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from broker import JAVA, fetch

from postgres.database import DATABASE, PASSWORD, USER, Postgres

HERE = Path(__file__).parent
EXTENSIONS = ["hstore", "ltree", "citext", "postgis", "vector"]
TIMEOUT = 300


def server(cache: Path, settings: Mapping[str, object] | None = None) -> Postgres:
    """A server with every extension whose types Debezium knows. Debian has no pgvector, so it is conda-forge's."""
    prefix = cache / "postgres-with-extensions"
    if not (prefix / "bin/initdb").exists():
        packages = ["--channel", "conda-forge", "postgresql=17", "postgis", "pgvector"]
        subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *packages], check=True)
    database = Postgres({"wal_level": "logical", "timezone": "UTC", **(settings or {})}, installed=prefix / "bin")
    for extension in EXTENSIONS:
        database.sql(f"CREATE EXTENSION {extension}", user="admin")
    return database


class Debezium:
    """Each of `engines` is a name, and the settings of `Peer.java` and of the connector. Topics begin with `pg.`."""

    def __init__(
        self, cache: Path, folder: Path, source: Postgres, engines: Mapping[str, Mapping[str, object]]
    ) -> None:
        self.class_path = fetch(cache / "debezium", HERE / "pom.xml")
        self.source, self.log = source, folder / "debezium.log"
        self.files = [folder / f"{name}.properties" for name in engines]
        source.sql(f'ALTER USER "{USER}" REPLICATION', user="admin")
        source.sql("CREATE PUBLICATION dbz_publication FOR ALL TABLES", user="admin")
        for file, (name, settings) in zip(self.files, engines.items(), strict=True):
            properties = {
                "name": name,
                "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                "database.hostname": "127.0.0.1",
                "database.port": source.port,
                "database.user": USER,
                "database.password": PASSWORD,
                "database.dbname": DATABASE,
                "plugin.name": "pgoutput",
                "slot.name": name.replace("-", "_"),
                "topic.prefix": "pg",
                "custom.metric.tags": f"engine={name}",
                "table.include.list": "(?!public.spatial_ref_sys).*",
                "schema.name.adjustment.mode": "avro",
                "skipped.operations": "none",
                "poll.interval.ms": 20,
                "retriable.restart.connector.wait.ms": 1000,
                "offset.storage.file.filename": folder / f"{name}.offsets",
                "offset.flush.interval.ms": 1000,
                **settings,
            }
            file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        self.start()

    def start(self) -> None:
        """Returns once every engine has taken its snapshot and follows the log."""
        command = [*JAVA, "-Duser.timezone=UTC", "-cp", self.class_path, HERE / "Peer.java", *self.files]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        self.wait_for(lambda: self.log.read_text().count("Processing messages") >= len(self.files))

    def wait_for(self, has_happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not has_happened():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Debezium has ended or is stuck: {self.log.read_text()[-6000:]}")
            time.sleep(0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
