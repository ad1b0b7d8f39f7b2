"""Apicurio's Java serializers read what we write, and we read what they write. The script `java` runs this."""

import base64
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from broker import fetch
from samples import MONEY, PROTOS, SAMPLES, avro_order

from driver import CACHE
from envelopes import Message, decode, encode

HERE = Path(__file__).parent
HEADERS = {"headers.enabled": "true"}
NO_HEADERS = {"headers.enabled": "false"}
INDEXES = {
    f"serde.{verb}-{what}": str(what == "indexes").lower()
    for verb in ("send", "read")
    for what in ("indexes", "type-ref")
}
# The version, the Java settings, the flags that say the same, and where the ID is.
CHOICES = {
    "3": ("v3", {}, "", "prefix"),
    "3-headers": ("v3", HEADERS, "", "header"),
    "3-global-headers": ("v3", {**HEADERS, "use-id": "globalId"}, "--registry-apicurio-id globalId", "header"),
    "3-long-global": (
        "v3",
        {"use-id": "globalId", "id-handler": "io.apicurio.registry.serde.Legacy8ByteIdHandler"},
        "--registry-apicurio-id globalId --registry-apicurio-id-bytes 8",
        "prefix",
    ),
    "3-indexes": ("v3", INDEXES, "--registry-apicurio-type-ref false --registry-apicurio-indexes true", "prefix"),
    "2": ("v2", {}, "", "header"),
    "2-prefix": ("v2", NO_HEADERS, "", "prefix"),
    "2-short-content": (
        "v2",
        {**NO_HEADERS, "as-confluent": "true", "use-id": "contentId"},
        "--registry-apicurio-id contentId --registry-apicurio-id-bytes 4",
        "prefix",
    ),
}


def start_peer(api: str) -> subprocess.Popen[str]:
    class_path = fetch(CACHE / f"apicurio-{api}", HERE / f"pom-{api}.xml")
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path, str(HERE / "Peer.java")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")


@pytest.fixture(scope="module")
def ask():
    peers = {api: start_peer(api) for api in ("v2", "v3")}

    def ask(api, **request):
        print(json.dumps(request), file=peers[api].stdin, flush=True)
        reply = json.loads(peers[api].stdout.readline())
        assert "error" not in reply, reply
        return reply

    yield ask
    for peer in peers.values():
        peer.communicate(timeout=60)


@cache
def descriptor_set() -> str:
    flags = ["-I.", "--include_imports", "--descriptor_set_out=/dev/stdout", "shop/order.proto"]
    return text(subprocess.check_output([sys.executable, "-m", "grpc_tools.protoc", *flags], cwd=PROTOS))


def text(data: bytes) -> str:
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("choice", CHOICES)
def test_each_reads_what_the_other_writes(apicurio, ask, tmp_path, choice, name):
    (api, settings, more, placement), sample = CHOICES[choice], SAMPLES[name]
    flags = ["--registry", apicurio.url(api), *more.split()]

    def java(settings_of_call, **request):
        everything = {"url": apicurio.url(api), **settings, **settings_of_call}
        return ask(api, format=name, config={f"apicurio.registry.{k}": v for k, v in everything.items()}, **request)

    sample.register(tmp_path, "ours-value", *flags)
    ours = encode(sample.value, "ours-value", *sample.flags, *flags, "--schema-id-placement", placement)
    # Without a type reference, Java must be told the class. A message has none here, so its bytes are compared below.
    if (choice, name) != ("3-indexes", "protobuf"):
        read = java({}, data=text(ours.value), headers=[(key, text(value)) for key, value in ours.headers])["value"]
        # Protobuf's own JSON has 64-bit integers as strings.
        assert json.loads(json.dumps(read).replace('"-5"', "-5")) == sample.value

    # Java registers the schema of an Avro or Protobuf value, with references of its own making.
    if name == "json":
        written = java({"find-latest": "true"}, topic="ours", value=sample.value)
    else:
        schema = avro_order(MONEY) if name == "avro" else descriptor_set()
        written = java({"auto-register": "true"}, topic="theirs", schema=schema, value=sample.value)
    headers = [(key, base64.b64decode(value)) for key, value in written["headers"]]
    theirs = Message(base64.b64decode(written["data"]), headers)
    assert decode(theirs, *flags) == sample.value

    subject = "ours-value" if name == "json" else "theirs-value"
    again = encode(sample.value, subject, *sample.flags, *flags, "--schema-id-placement", placement)
    assert again.value == theirs.value
    assert set(again.headers) <= set(theirs.headers)
