"""One Apache Kafka node in KRaft mode, bound to 127.0.0.1. The benchmark uses it too."""

import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
MAVEN = ["mvn", "--quiet", "--batch-mode", "--global-settings", str(Path(__file__).parent.with_name("maven.xml"))]
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]


def fetch(cache: Path, pom: Path = POM) -> str:
    """Gets the broker or another program from Maven, unless it is there, and returns its class path."""
    if not (cache / pom.name).exists() or (cache / pom.name).read_text() != pom.read_text():
        shutil.rmtree(cache, ignore_errors=True)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        subprocess.run([*MAVEN, "-f", pom, goal, f"-DoutputDirectory={cache}"], check=True)
        shutil.copy(pom, cache)
    return f"{cache}/*"


class Broker:
    """`addresses` has a listener for PLAINTEXT and each of `protocols`. `users` are SCRAM credentials."""

    def __init__(
        self,
        class_path: str,
        folder: Path,
        protocols: Sequence[str] = (),
        settings: Mapping[str, object] | None = None,
        users: Sequence[str] = (),
    ) -> None:
        # Kafka reads an issuer's keys only from a place that the JVM allows.
        keys = (settings or {}).get("sasl.oauthbearer.jwks.endpoint.url", "")
        self.java = [*JAVA, f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}", "-cp", class_path]
        self.log, self.properties = folder / "broker.log", folder / "broker.properties"
        with ExitStack() as held:
            self.addresses = {
                name: f"127.0.0.1:{held.enter_context(socket.create_server(('127.0.0.1', 0))).getsockname()[1]}"
                for name in ["CONTROLLER", "PLAINTEXT", *protocols]
            }
        self.address = self.addresses["PLAINTEXT"]
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.addresses
            ),
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.retention.ms": -1,
            **(settings or {}),
        }
        self.properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        storage = ["format", "--cluster-id", "c2NoZW1hZHVjdC10ZXN0cw", "--config", str(self.properties)]
        storage += [f"--add-scram={user}" for user in users]
        done = subprocess.run([*self.java, "kafka.tools.StorageTool", *storage], capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError((done.stdout + done.stderr).decode()[-4000:])
        self.start()

    def start(self) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*self.java, "kafka.Kafka", self.properties], stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while "Kafka Server started" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker did not start: {self.log.read_text()[-4000:]}")
            time.sleep(0.1)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
