"""Drives the schemaduct binary as a user would: commands, pipeline files and its registry's HTTP API."""

import base64
import json
import os
import re
import struct
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

BINARY = os.environ["SCHEMADUCT"]
CACHE = Path(os.environ["INTEROP_CACHE"])
SEED = int(os.environ.get("INTEROP_SEED", "1"))
TIMEOUT = 120


def schemaduct(*arguments, stdin=b""):
    """The output of a command that must succeed."""
    done = subprocess.run([BINARY, *arguments], input=stdin, capture_output=True, timeout=TIMEOUT, check=False)
    assert done.returncode == 0, done.stderr.decode()[-4000:]
    return done.stdout


class Registry:
    """`schemaduct registry serve` on a free loopback port."""

    def __init__(self, folder):
        self.folder, self.address = folder, "127.0.0.1:0"
        self.start()

    def start(self):
        log = self.folder / "log"
        command = [BINARY, "registry", "serve", "--db", self.folder / "registry.db", "--listen", self.address]
        with log.open("w") as stderr:
            self.process = subprocess.Popen(command, stderr=stderr)
        deadline = time.monotonic() + TIMEOUT
        while not (found := re.search(r"http://(127\.0\.0\.1:\d+)\D", log.read_text())):
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.01)
        self.address, self.url = found[1], f"http://{found[1]}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def post(self, path, body):
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        try:
            with urllib.request.urlopen(
                urllib.request.Request(self.url + path, json.dumps(body).encode(), headers)
            ) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{error.read().decode()}\n{body['schema']}") from None

    def header(self, subject, schema, schema_type="AVRO"):
        """Registers a schema, and returns the magic byte and its ID."""
        reply = self.post(f"/subjects/{subject}/versions", {"schema": schema, "schemaType": schema_type})
        return struct.pack(">bI", 0, reply["id"])


def pack(messages):
    return b"".join(struct.pack(">i", -1) if m is None else struct.pack(">i", len(m)) + m for m in messages)


def unpack(data):
    messages, at = [], 0
    while at < len(data):
        (size,), at = struct.unpack_from(">i", data, at), at + 4
        messages.append(None if size < 0 else data[at : at + size])
        at += max(size, 0)
    return messages


def pipeline(name, source, destination, processors=(), **more):
    """A pipeline from file to file. `processors` are pairs of a plugin and its settings."""
    ends = {"source": {"follow": "false", **source}, "destination": {"sdk.record.format": "payload", **destination}}
    return {
        "id": name,
        "status": "running",
        "connectors": [{"id": end, "type": end, "plugin": "builtin:file", "settings": ends[end]} for end in ends],
        "processors": [{"id": f"step{n}", "plugin": p, "settings": s} for n, (p, s) in enumerate(processors)],
        **more,
    }


def pipeline_file(folder, pipelines):
    path = folder / "pipelines.yaml"
    path.write_text(json.dumps({"version": "2.2", "pipelines": pipelines}, indent=1, default=str))
    return path


def run(folder, pipelines, *arguments):
    schemaduct("run", pipeline_file(folder, pipelines), *arguments)


@dataclass
class Refused:
    """The outcome for a message that was dead-lettered."""

    reason: str


def convert(folder, registry, jobs):
    """Runs each job, a pair of processors and messages, as a pipeline. Gives each message's payload or `Refused`."""
    folder.mkdir()
    pipelines = []
    for n, (processors, messages) in enumerate(jobs):
        (folder / f"{n}.in").write_bytes(pack(messages))
        source, destination = ({"path": folder / f"{n}.{end}", "framing": "length-prefixed"} for end in ("in", "out"))
        queue = {"plugin": "builtin:file", "settings": {"path": folder / f"{n}.dead"}, "window-size": 0}
        pipelines.append(pipeline(f"job{n}", source, destination, processors, **{"dead-letter-queue": queue}))
    run(folder, pipelines, "--registry", registry.url)
    results = []
    for n, (_, messages) in enumerate(jobs):
        outcomes = unpack((folder / f"{n}.out").read_bytes())
        for letter in map(json.loads, (folder / f"{n}.dead").read_bytes().splitlines()):
            number = int(base64.b64decode(letter["payload"]["after"]["key"]))
            outcomes.insert(number - 1, Refused(letter["metadata"]["conduit.dlq.nack.error"]))
        assert len(outcomes) == len(messages)
        results.append(outcomes)
    return results


def convert_both_ways(folder, registry, jobs):
    """`convert`, after checking that the value tree gives what the direct path gives.

    A message that is a field of an envelope is converted through the tree.
    """
    envelope = {"type": "record", "name": "Envelope", "fields": [{"name": "inner", "type": "bytes"}]}
    header = registry.header("envelope", json.dumps(envelope))
    nested = [
        (
            [("avro.decode", {})]
            + [(plugin, {**settings, "field": ".Payload.After.inner"}) for plugin, settings in steps],
            [header + avro_long(len(message)) + message for message in messages],
        )
        for steps, messages in jobs
    ]
    results = convert(folder / "direct", registry, jobs)
    for (steps, _), direct, through_tree in zip(jobs, results, convert(folder / "tree", registry, nested), strict=True):
        for outcome, other in zip(direct, through_tree, strict=True):
            if isinstance(outcome, Refused):
                assert isinstance(other, Refused) and other.reason.endswith(outcome.reason), (outcome, other)
            else:
                inner = b'"%s"' % base64.b64encode(outcome) if steps[-1][0].endswith("encode") else outcome
                assert other == b'{"inner":%s}' % inner
    return results


def latest(subject):
    """The settings with which an encoder uses a subject's latest schema."""
    return {"schema.strategy": "preRegistered", "schema.preRegistered.subject": subject}


def avro_long(value):
    value, out = (value << 1) ^ (value >> 63), bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])
