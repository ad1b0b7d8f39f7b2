"""schemaduct and grpcio on either end of a connection, always on 127.0.0.1."""

import datetime
import ipaddress
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import grpc
from driver import BINARY, TIMEOUT

HERE = Path(__file__).parent
TOPIC, CONSUMER = "mq_bridge.topic", "mq_bridge.consumer_id"
ACK, NACK = 0, 1


def descriptor_set(folder, name):
    with tempfile.NamedTemporaryFile() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{folder}", "--include_imports", f"-o{out.name}", name]
        subprocess.run(protoc, check=True, timeout=TIMEOUT)
        return out.read()


def pool_of(files):
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return pool


def classes(serialized, package, *names):
    pool = pool_of(descriptor_pb2.FileDescriptorSet.FromString(serialized).file)
    return pool, *(message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{n}")) for n in names)


_, Message, Response, Ack, AckResponse, Subscription = classes(
    descriptor_set(HERE / "../../../host/connectors/src/grpc", "bridge.proto"),
    "mqbridge",
    *["BridgeMessage", "PublishResponse", "Ack", "AckResponse", "SubscribeRequest"],
)


def message(number, topic="orders", payload=None):
    return Message(id=f"id{number}", payload=payload or b"order %d" % number, metadata={TOPIC: topic})


def orders(numbers):
    return [b"order %d" % number for number in numbers]


def eventually(has_happened):
    deadline = time.monotonic() + TIMEOUT
    while not (outcome := has_happened()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return outcome


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return f"127.0.0.1:{held.getsockname()[1]}"


def status_of(call):
    """The code and the text with which `call` fails."""
    try:
        call()
    except grpc.RpcError as error:
        return error.code().name, error.details()
    raise AssertionError("the call succeeded")


def lines(path):
    return path.read_bytes().splitlines() if path.exists() else []


class Run:
    """`schemaduct run` of a config, in a folder of its own."""

    def __init__(self, folder, config, arguments, **options):
        self.folder, self.out = folder, folder / "out"
        folder.mkdir(exist_ok=True)
        (folder / "p.yaml").write_text(config if isinstance(config, str) else json.dumps(config, default=str))
        with (folder / "log").open("w") as stderr, self.out.open("ab") as stdout:
            options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, **options}
            self.process = subprocess.Popen([BINARY, "run", "p.yaml", *arguments], cwd=folder, **options)

    def log(self):
        return (self.folder / "log").read_text()

    def logged(self, pattern):
        def found():
            has_ended, match = self.process.poll() is not None, re.search(pattern, self.log())
            assert match or not has_ended, self.log()
            return match

        return eventually(found)

    def address(self):
        return self.logged(r"on grpcs?://(\S+)\n")[1]

    def lines(self):
        return lines(self.out)

    def ended(self, status=0):
        assert self.process.wait(TIMEOUT) == status, self.log()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


def server(output=None, **settings):
    """The config of a server that writes payloads to the file `out`."""
    settings = {"url": "grpc://127.0.0.1:0", "server_mode": True, "topic": "orders", **settings}
    return {"input": {"grpc": settings}, "output": output or {"file": {"path": "out"}}}


def publisher(path, url, **settings):
    return {"input": {"file": {"paths": [path]}}, "output": {"grpc": {"url": url, "topic": "orders", **settings}}}


class Stub:
    def __init__(self, address, credentials=None):
        options = [("grpc.enable_http_proxy", 0)]
        self.channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )

        def method(kind, name, response):
            call = kind(f"/mqbridge.Bridge/{name}", lambda request: request.SerializeToString(), response.FromString)
            return lambda request, **more: call(request, timeout=TIMEOUT, **more)

        self.publish = method(self.channel.unary_unary, "Publish", Response)
        self.publish_batch = method(self.channel.stream_stream, "PublishBatch", Response)
        self.call_subscribe = method(self.channel.unary_stream, "Subscribe", Message)
        self.call_acknowledge = method(self.channel.unary_unary, "Acknowledge", AckResponse)

    def publish_all(self, messages):
        assert [(r.ack.id, r.ack.status) for r in self.publish_batch(iter(messages))] == [(m.id, ACK) for m in messages]

    def subscribe(self, consumer="", topic="orders"):
        """Returns once the server has taken the subscription, or refused it."""
        stream = self.call_subscribe(Subscription(topic=topic, consumer_id=consumer))
        stream.initial_metadata()
        return stream

    def acknowledge(self, consumer, id, status=ACK):
        return self.call_acknowledge(Ack(id=id, status=status, metadata={CONSUMER: consumer}))


def serve(handlers, address="127.0.0.1:0", credentials=None):
    """A grpcio server and its address. `handlers` has each service's methods by their names."""
    generic = [grpc.method_handlers_generic_handler(service, methods) for service, methods in handlers.items()]
    running = grpc.server(ThreadPoolExecutor(8), generic)
    port = running.add_secure_port(address, credentials) if credentials else running.add_insecure_port(address)
    running.start()
    return running, f"127.0.0.1:{port}"


def handler(kind, method, request):
    """`method` gives messages, or bytes to be sent as they are."""
    make = getattr(grpc, f"{kind}_rpc_method_handler")
    return make(method, request.FromString, lambda r: r if isinstance(r, bytes) else r.SerializeToString())


class Authority:
    """A CA, and one certificate of its own for 127.0.0.1, as PEM files."""

    def __init__(self, folder):
        folder.mkdir()
        self.ca, self.cert, self.key = (folder / name for name in ("ca.pem", "cert.pem", "key.pem"))
        ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        now, day, pem = datetime.datetime.now(datetime.UTC), datetime.timedelta(1), serialization.Encoding.PEM

        def certificate(name, key, extension):
            issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (folder.name, name))
            builder = x509.CertificateBuilder(
                issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
            )
            return builder.add_extension(extension, False).sign(ca_key, hashes.SHA256()).public_bytes(pem)

        self.ca.write_bytes(certificate(folder.name, ca_key, x509.BasicConstraints(True, None)))
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        self.cert.write_bytes(certificate("leaf", key, names))
        self.key.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        self.identity = {"cert_file": self.cert, "key_file": self.key}

    def server_credentials(self, mutual=False):
        pair = (self.key.read_bytes(), self.cert.read_bytes())
        return grpc.ssl_server_credentials([pair], self.ca.read_bytes() if mutual else None, mutual)
