import os
from pathlib import Path

import pytest

from postgres.certificates import ROOT, SERVER
from postgres.database import Postgres
from postgres.events import Replica

LOGINS = """
local     all all                     trust
host      all anyone     127.0.0.1/32 trust
hostssl   all holder     127.0.0.1/32 cert
hostnossl all tls_only   127.0.0.1/32 reject
hostssl   all plain_only 127.0.0.1/32 reject
host      all all        127.0.0.1/32 scram-sha-256
"""


@pytest.fixture(scope="session")
def database():
    files = {"server.crt": SERVER.chain, "server.key": SERVER.private(), "root.crt": ROOT.certificate}
    settings = {"cluster_name": "first", "timezone": "UTC", "ssl": "on", "ssl_ca_file": "root.crt"}
    server = Postgres(settings, {**files, "pg_hba.conf": LOGINS})
    yield server
    server.remove()


@pytest.fixture
def replica(database, tmp_path):
    return Replica(database, tmp_path)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, and an environment in which no default leads to the machine's own files or server."""
    for name, default in {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}.items():
        monkeypatch.setenv(name, os.environ.get(name, str(Path.home() / default)))
    for name in [name for name in os.environ if name.startswith(("PG", "SSL_CERT_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    for name in ("HOME", "PGHOST", "PGSYSCONFDIR"):
        monkeypatch.setenv(name, str(folder))
    return folder
