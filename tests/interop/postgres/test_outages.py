"""A server that is down or frozen is logged, and does not keep a signal from ending the run."""

import os
import signal
from contextlib import ExitStack

from clients import Run, drain, eventually, file, pipeline

from postgres.database import Postgres


def test_a_signal_ends_the_wait_for_a_server_that_is_down_or_frozen(database, tmp_path):
    """The cases take some seconds each, so they run side by side."""

    def arguments(case, server, **settings):
        table = {"url": f"{server.url}?application_name={case}", "table": case, "auto_create_table": True, **settings}
        ends = pipeline(file(tmp_path / "in"), ("postgres", table), id=case)
        return [ends], "--state-dir", tmp_path / "state", "--max-restarts", "0"

    with ExitStack() as stack:
        other = Postgres()
        stack.callback(other.remove)
        servers = {"down": other, "frozen": database, "thawed": database, "limited": database}
        (tmp_path / "in").write_text("1\n")
        runs = {}
        for case, server in servers.items():
            limit = {"reconnect_timeout": "1s"} if case == "limited" else {}
            runs[case] = stack.enter_context(Run(tmp_path, *arguments(case, server, **limit)))
        eventually(lambda: all(server.count(case) == 1 for case, server in servers.items()))

        other.stop()
        with ExitStack() as frozen:
            backends = {}
            for case in ("frozen", "thawed", "limited"):
                [backend] = database.sql(f"SELECT pid FROM pg_stat_activity WHERE application_name = '{case}'")
                backends[case] = int(backend)
                os.kill(backends[case], signal.SIGSTOP)
                if case != "thawed":
                    frozen.callback(os.kill, backends[case], signal.SIGCONT)
            with (tmp_path / "in").open("a") as lines:
                lines.write("2\n")
            runs["down"].wait_for_log("waiting for Postgres: ")
            runs["down"].process.terminate()
            try:
                for case in backends:
                    runs[case].wait_for_log("waiting for Postgres: no answer for")
            finally:
                os.kill(backends["thawed"], signal.SIGCONT)
            runs["frozen"].process.send_signal(signal.SIGINT)

            runs["thawed"].wait_for_log(f"writing to {database.address}/app again")
            runs["thawed"].stop()
            assert "after 1 committed rows: no answer for" in runs["limited"].wait(1)
            assert all("gave up" in runs[case].wait(1) for case in ("down", "frozen"))

        other.start()
        for case, server in servers.items():
            drain(tmp_path, *arguments(case, server))
            # The first record comes again if its position had not been saved yet.
            assert list(dict.fromkeys(server.payloads(case))) == [b"1", b"2"], case
        assert database.payloads("thawed") == [b"1", b"2"]


def test_a_commit_is_on_disk_even_where_that_is_not_the_default(database, tmp_path):
    database.sql("CREATE TABLE durable (payload text, commits text DEFAULT current_setting('synchronous_commit'))")
    (tmp_path / "in").write_text("1\n")
    for default in ("off", "remote_apply"):
        url = f"{database.url}?options=-csynchronous_commit%3D{default}"
        drain(tmp_path, [pipeline(file(tmp_path / "in"), ("postgres", {"url": url, "table": "durable"}))])
    assert database.sql("SELECT commits FROM durable") == ["local", "remote_apply"]
