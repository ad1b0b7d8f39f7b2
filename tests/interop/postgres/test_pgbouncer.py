"""PgBouncer in transaction mode, where each transaction may reach another backend, which other clients use too."""

import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from clients import Run, eventually, file, pipeline

from postgres.database import PASSWORD, USER, install
from postgres.test_refusals import BAD, COUNT, TABLE, letters, orders, stored

PGBOUNCER = Path("/usr/sbin/pgbouncer")
CONFIG = """
[databases]
app = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = {backends}
server_round_robin = 1
"""


@pytest.fixture(params=[1, 2])
def pooler(database, tmp_path, request):
    """The URL of a pool of one backend, or of two."""
    if not PGBOUNCER.exists():
        install("pgbouncer")
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
    config = CONFIG.format(server=database.port, port=port, backends=request.param)
    database.write({"pgbouncer.ini": config, "users.txt": f'"{USER}" "{PASSWORD}"\n'})
    log = tmp_path / "pgbouncer.log"
    with log.open("w") as stderr:
        process = subprocess.Popen(database.as_owner(PGBOUNCER, "pgbouncer.ini"), cwd=database.data, stderr=stderr)
    try:
        eventually(lambda: "process up" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield f"postgres://{USER}:{PASSWORD}@127.0.0.1:{port}/app"
    finally:
        process.kill()
        process.wait()


def test_runs_side_by_side_share_a_pool_and_leave_nothing_in_it(database, pooler, tmp_path, request):
    prefix = f"pooled{request.node.callspec.id}"
    made, checked = [f"{prefix}_{n}" for n in range(2)], f"{prefix}_checked"
    database.sql(TABLE.format(checked))
    source = file(orders(tmp_path, BAD), follow="false")
    queue = {"dead-letter-queue": {"plugin": "file", "settings": {"path": tmp_path / "dead"}, "window-size": 0}}
    pipelines = [
        *(pipeline(source, ("postgres", {"url": pooler, "table": table, "auto_create_table": True})) for table in made),
        pipeline(source, ("postgres", {"url": pooler, "table": checked}), **queue),
    ]
    with ExitStack() as stack:
        runs = [stack.enter_context(Run(tmp_path, [one], "--drain")) for one in pipelines]
        for run in runs:
            # A slow machine may be waited for, but no error is.
            assert not re.search("waiting for Postgres: (?!no answer)", run.wait())
    assert [database.payloads(table) for table in made] == [(tmp_path / "in").read_bytes().splitlines()] * 2
    assert stored(database, checked) == [n for n in range(COUNT) if n not in BAD]
    assert [payload for payload, _ in letters(tmp_path)] == list(BAD.values())
    left = ["--command", "SELECT count(*) FROM pg_prepared_statements"] * 2
    assert database.call("psql", "--no-psqlrc", "--no-align", "--tuples-only", *left, pooler).split() == ["0", "0"]
