"""One PostgreSQL server, bound to 127.0.0.1. The benchmark uses it too."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

INSTALLED = Path("/usr/lib/postgresql")
USER, PASSWORD, DATABASE = "user", "hunter2", "app"


def install(package: str) -> None:
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    for arguments in (["update"], ["install", "--yes", "--no-install-recommends", package]):
        subprocess.run(["apt-get", "-qq", *arguments], env=environment, stdout=subprocess.DEVNULL, check=True)


def programs() -> Path:
    """The folder of Debian's newest server, which is installed if there is none."""
    if not any(INSTALLED.glob("*/bin/initdb")):
        install("postgresql")
    return max(INSTALLED.glob("*/bin/initdb"), key=lambda initdb: float(initdb.parts[-3])).parent


class Postgres:
    """`url` logs in to an empty database. `files` go into the data folder, where `settings` can name them."""

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        files: Mapping[str, str] | None = None,
        installed: Path | None = None,
    ) -> None:
        self.programs = installed or programs()
        # The server refuses to run as root, and another user cannot enter root's temporary folders.
        self.owner = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self.data = self.folder / "data"
        self.hand_over(self.folder)
        with socket.create_server(("127.0.0.1", 0)) as held:
            self.port: int = held.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"postgres://{USER}:{PASSWORD}@{self.address}/{DATABASE}"

        logins = ["--username=admin", "--auth-local=trust", "--auth-host=scram-sha-256"]
        self.call("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *logins, str(self.data))
        sockets = f"{self.folder},@{self.folder}"
        own = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": sockets}
        lines = "".join(f"{name} = '{value}'\n" for name, value in {**own, **(settings or {})}.items())
        self.write({"postgresql.auto.conf": lines, **(files or {})})
        self.start()
        self.sql(f"""CREATE USER "{USER}" PASSWORD '{PASSWORD}'""", "postgres", "admin")
        self.sql(f'CREATE DATABASE {DATABASE} OWNER "{USER}"', "postgres", "admin")

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.data / name).write_text(text)
            self.hand_over(self.data / name)

    def start(self) -> None:
        self.call("pg_ctl", "start", "--wait", "--pgdata", str(self.data), "--log", str(self.folder / "log"))

    def stop(self, mode: str = "fast") -> None:
        """The mode `immediate` is a crash, after which the server recovers from its log."""
        self.call("pg_ctl", "stop", "--wait", "--pgdata", str(self.data), "--mode", mode)

    def remove(self) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def sql(self, statement: str, database: str = DATABASE, user: str = USER) -> list[str]:
        """The rows of the result, with `|` between their columns."""
        login = ["--host", str(self.folder), "--port", str(self.port), "--username", user, "--dbname", database]
        plain = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]
        return self.call("psql", *login, *plain, "--command", statement).splitlines()

    def payloads(self, table: str) -> list[bytes]:
        """What a table that schemaduct has created holds, in order."""
        return [bytes.fromhex(row) for row in self.sql(f"SELECT encode(payload, 'hex') FROM {table} ORDER BY id")]

    def count(self, table: str) -> int:
        """A table that does not exist yet has no rows."""
        exists = self.sql(f"SELECT to_regclass('{table}') IS NOT NULL") == ["t"]
        return int(self.sql(f"SELECT count(*) FROM {table}")[0]) if exists else 0

    def hand_over(self, path: Path) -> None:
        path.chmod(0o700 if path.is_dir() else 0o600)
        if self.owner:
            shutil.chown(path, self.owner)

    def as_owner(self, program: Path, *arguments: str) -> list[str]:
        # Python's own `user` would fork, which the threads of grpcio do not survive.
        switch = ["setpriv", "--reuid", self.owner, "--regid", self.owner, "--init-groups"] if self.owner else []
        return [*switch, str(program), *arguments]

    def call(self, program: str, *arguments: str) -> str:
        command = self.as_owner(self.programs / program, *arguments)
        environment = {"PGCLIENTENCODING": "UTF8", "PATH": os.defpath, "HOME": str(self.folder)}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
        return done.stdout
