"""Published Benthos-style configs, run as they are printed, with Python's protobuf as the judge.

Bento's are fetched. The others are cut out of the documents in INTEROP_DOCUMENTS, and are skipped without those.
"""

import base64
import json
import os
import re
import select
import struct
import subprocess
import sys
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.any_pb2 import Any

import bento
from driver import BINARY, TIMEOUT

DOCUMENTS = Path(os.environ.get("INTEROP_DOCUMENTS", "missing"))
PEOPLE = [
    {"firstName": "Zoë", "age": 10, "id": -1, "lastUpdated": "2026-03-01T08:30:00.250Z"},
    {},
    {"fullName": "two\nlines\r", "email": "a@example.com"},
]


def document(number):
    found = list(DOCUMENTS.glob(f"{number}_*.txt"))
    if not found:
        pytest.skip(f"there is no document {number} in {DOCUMENTS}")
    return found[0].read_text()


def compiled(folder, name, message):
    """The serialized descriptor set, and the message's class."""
    out = folder / "set.bin"
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{folder}", "--include_imports", f"-o{out}", name]
    subprocess.run(protoc, check=True, timeout=TIMEOUT)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file:
        pool.Add(file)
    return out.read_bytes(), message_factory.GetMessageClass(pool.FindMessageTypeByName(message))


def run(folder, config, stdin):
    (folder / "config.yaml").write_text(config)
    command = [BINARY, "run", "config.yaml"]
    return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, timeout=TIMEOUT, check=False)


def unprefixed(data):
    while data:
        (size,) = struct.unpack_from(">i", data)
        yield data[4 : 4 + size]
        data = data[4 + size :]


def serve(files):
    """Buf's reflection API on loopback. Its two messages have the field numbers and wire types of `Any`."""

    class Reflection(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            asked = Any.FromString(base64.urlsafe_b64decode(parse_qs(url.query)["message"][0] + "=="))
            known = url.path.endswith("/GetFileDescriptorSet") and asked.type_url.endswith("/mymodule")
            allowed = self.headers["Authorization"].startswith("Bearer xxx")
            # The set goes in as field 2, whose tag is then changed to that of field 1.
            body = b"\x0a" + Any(value=files).SerializeToString()[1:]
            self.send_response(200 if known and allowed else 404)
            self.send_header("Content-Type", "application/proto")
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Reflection)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def reference_configs():
    configs = re.findall(r"^pipeline:\n(?:  .*\n)+", document("000"), re.MULTILINE)
    assert len(configs) == 5
    return configs


def test_the_table_of_defaults_lacks_only_what_it_calls_required(tmp_path):
    done = run(tmp_path, reference_configs()[0], b"")
    assert done.returncode == 2
    assert re.findall(r"`(\w+)`: is required", done.stderr.decode()) == ["operator", "message"]
    assert sum(line.startswith(b"error: ") for line in done.stderr.splitlines()) == 2


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_a_reference_example(tmp_path, number):
    convert_people(tmp_path, reference_configs()[number], document("000"))


@pytest.mark.parametrize("number", range(4))
def test_an_example_of_bentos_protobuf_page(tmp_path, number):
    page = (bento.source() / "website/docs/components/processors/protobuf.md").read_text()
    convert_people(tmp_path, bento.examples("protobuf")[number], page[page.index("```protobuf") :])


@pytest.mark.parametrize("name", ["house", "people"])
def test_a_config_of_bento_gives_what_its_own_tests_expect(name):
    path = f"config/test/protobuf/{name}.yaml"
    (test,) = yaml.safe_load((bento.source() / path).read_text())["tests"]
    stdin = "\n".join(message["content"] for message in test["input_batch"])
    command = [BINARY, "run", path]
    done = subprocess.run(
        command, cwd=bento.source(), input=stdin, text=True, capture_output=True, timeout=TIMEOUT, check=True
    )
    for line, expected in zip(done.stdout.splitlines(), test["output_batches"][0], strict=True):
        if "json_equals" in expected:
            assert json.loads(line) == json.loads(expected["json_equals"])
        else:
            # The words of a failure are each program's own.
            assert line.startswith("error: ") and "contains" in line


@pytest.mark.parametrize("processor", ["schema_registry_decode", "schema_registry_encode"])
def test_every_setting_of_bentos_registry_processors_is_known(tmp_path, registry, processor):
    blocks = bento.blocks(f"docs/components/processors/{processor}.md", "yml")
    (defaults,) = (yaml.safe_load(block) for block in blocks if "All config fields" in block)
    defaults[processor]["url"] = registry.url
    done = run(tmp_path, json.dumps({"pipeline": {"processors": [defaults]}}), b"")
    assert done.returncode == 0, done.stderr


def convert_people(tmp_path, config, text):
    """Runs a config of the reference page `text`, with the schema that is printed there."""
    schemas = tmp_path / "testing" / "schema"
    schemas.mkdir(parents=True)
    (schemas / "person.proto").write_text(re.search(r"^syntax.*?^}", text, re.MULTILINE | re.DOTALL)[0])
    files, person = compiled(schemas, "person.proto", "testing.Person")
    printed = re.search(r"^{.*?^}", text, re.MULTILINE | re.DOTALL)[0]
    people = [json.loads(printed), *PEOPLE]
    messages = [json_format.ParseDict(value, person()) for value in people]

    server = serve(files)
    url = f"url: http://127.0.0.1:{server.server_port}"
    config, urls = re.subn(r"^( +)- module: .*\n", rf"\g<0>\1  {url}\n", config, flags=re.MULTILINE)
    assert urls == config.count("module:") == config.count("bsr:"), "each module must be sent to the loopback server"
    if "from_json" in config:
        done = run(tmp_path, config, "\n".join([printed, *map(json.dumps, PEOPLE)]).encode())
        assert [person.FromString(data) for data in unprefixed(done.stdout)] == messages, done.stderr
    else:
        wire = [message.SerializeToString() for message in messages]
        done = run(tmp_path, config, b"".join(struct.pack(">i", len(data)) + data for data in wire))
        assert [json.loads(line) for line in done.stdout.splitlines()] == people, done.stderr
    assert done.returncode == 0
    server.shutdown()


def test_the_tutorial_writes_through_a_pipe_while_it_runs(tmp_path):
    def printed(name):
        return textwrap.dedent(re.search(rf"^    {name}\n((?:    .*\n|\n)+)", document("001"), re.MULTILINE)[1])

    for name in ("sensor.proto", "json-to-protobuf.yaml"):
        (tmp_path / name).write_text(printed(name))
    _, reading = compiled(tmp_path, "sensor.proto", "SensorReading")
    started = time.time()
    with subprocess.Popen([BINARY, "run", "json-to-protobuf.yaml"], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            assert select.select([process.stdout], [], [], TIMEOUT)[0]
            first = os.read(process.stdout.fileno(), 1 << 16)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert first.endswith(b"\n")
    message = reading.FromString(first[:-1])
    assert (message.sensor_id, message.temperature) == ("sensor-1", 25.5)
    assert int(started * 1000) <= message.timestamp_unix_ms <= time.time() * 1000
