import subprocess
import sys
from pathlib import Path

import pytest
from broker import Broker, fetch
from clients import Cluster, eventually

from driver import BINARY, CACHE, TIMEOUT
from postgres.database import Postgres

# As a package, that folder is hidden by grpcio's.
sys.path.append(str(Path(__file__).parent.with_name("grpc")))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The SASL listener wants the user `me` with the password `p@ss/word`."""
    module = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_me="p@ss/word";'
    settings = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": module,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
        # It is above the session timeout that a group is first joined with.
        "group.min.session.timeout.ms": 30_000,
    }
    broker = Broker(fetch(CACHE / "kafka"), tmp_path_factory.mktemp("broker"), ["SASL_PLAINTEXT"], settings)
    yield Cluster(broker)
    broker.kill()


@pytest.fixture(scope="session")
def database():
    server = Postgres()
    yield server
    server.remove()


class Copy:
    """`schemaduct copy` in the background."""

    def __init__(self, log, arguments):
        self.log = log
        with log.open("w") as stderr:
            self.process = subprocess.Popen([BINARY, "copy", *arguments], stdin=subprocess.PIPE, stderr=stderr)

    def wait_for_log(self, text):
        """Returns the rest of that line."""
        eventually(lambda: text in self.log.read_text().rpartition("\n")[0] or self.process.poll() is not None)
        assert text in self.log.read_text(), self.log.read_text()
        return self.log.read_text().split(text)[1].splitlines()[0]

    def wait(self):
        """Returns the log."""
        assert self.process.wait(TIMEOUT) == 0, self.log.read_text()
        return self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.wait()


@pytest.fixture
def start(tmp_path):
    copies = []

    def start(*arguments):
        copies.append(Copy(tmp_path / f"log{len(copies)}", arguments))
        return copies[-1]

    yield start
    for copy in copies:
        copy.process.kill()
        copy.process.wait()
