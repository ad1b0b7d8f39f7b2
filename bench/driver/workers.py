"""The libraries, each in a long-lived child process.

A request is a line of tab-separated words, and its answer is `ok NUMBER` or `error TEXT`:

open DIRECTION STEM INPUT   compiles the schema and loads the messages. DIRECTION is to-json, from-json, to-value
                            (builds and drops a value) or from-value (encodes values that were built beforehand)
dump FILE                   writes each message's output after its length. A value is written by encoding it
time MILLISECONDS           converts all messages until that time has passed, and answers nanoseconds a message
"""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from . import build
from .places import CACHE

JSON = ("to-json", "from-json")
VALUE = ("to-value", "from-value")


@dataclass(frozen=True)
class Library:
    name: str
    format: str
    program: Callable[[], list[str]]
    argument: str
    directions: Sequence[str] = JSON + VALUE
    json_form: str = ""
    """The form of JSON that it reads, if not the format's usual one."""

    def command(self) -> list[str]:
        return [*self.program(), self.argument]


def rust_peer(name: str, format: str, directions: Sequence[str]) -> Library:
    return Library(name, format, partial(build.rust, "peers"), name, directions)


OURS = {format: Library("schemaduct", format, partial(build.rust, "ours"), format) for format in ("avro", "protobuf")}
FLOORS = {direction: Library("floor", "", partial(build.rust, "floor"), direction) for direction in JSON}
RUST_PEERS = [
    rust_peer("serde_avro_fast", "avro", JSON),
    rust_peer("serde_avro_fast+sonic-rs", "avro", JSON),
    rust_peer("apache-avro", "avro", VALUE),
    rust_peer("prost-reflect", "protobuf", JSON + VALUE),
    rust_peer("prost-reflect+sonic-rs", "protobuf", JSON),
]
OTHER_PEERS = [
    Library("hamba/avro", "avro", build.go, "hamba"),
    Library("dynamicpb", "protobuf", build.go, "dynamicpb"),
    Library("hyperpb", "protobuf", build.go, "hyperpb", ("to-json", "to-value")),
    Library("Avro Java", "avro", build.java, "avro", json_form="wrapped-json"),
    Library("protobuf-java", "protobuf", build.java, "protobuf"),
]


class Refused(Exception):
    pass


class Worker:
    def __init__(self, library: Library, prefix: Sequence[str] = ()) -> None:
        self.library = library
        self.log = CACHE / "workers.log"
        with self.log.open("a") as log:
            pipe = subprocess.PIPE
            self.child = subprocess.Popen([*prefix, *library.command()], stdin=pipe, stdout=pipe, stderr=log, text=True)

    def ask(self, *words: object) -> float:
        assert self.child.stdin and self.child.stdout
        print(*words, sep="\t", file=self.child.stdin, flush=True)
        status, _, rest = self.child.stdout.readline().strip().partition(" ")
        if not status:
            raise RuntimeError(f"{self.library.name} ended; see {self.log}")
        if status != "ok":
            raise Refused(rest)
        return float(rest)

    def warm(self) -> None:
        """Runs until the time has stopped falling, for which a JVM is given half a second of patience."""
        patience, milliseconds = (5, 100) if self.library.program is build.java else (1, 10)
        best, steady = float("inf"), 0
        while steady < patience:
            time = self.ask("time", milliseconds)
            best, steady = min(best, time), 0 if time < 0.95 * best else steady + 1

    def close(self) -> None:
        self.child.communicate()
