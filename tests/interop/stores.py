"""S3 on loopback: moto for quick tests, and SeaweedFS as a real store. Each has the bucket `BUCKET`."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from driver import CACHE, TIMEOUT

BUCKET, REGION = "lake", "us-east-1"
KEY, SECRET = "AKIAMADEUPFORTESTS00", "made-up/secret+for-tests"
SEAWEEDFS = "4.18"


def environment(endpoint: str) -> dict[str, str]:
    """The variables that lead to `endpoint`, and to nothing of this machine's AWS setup."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Store:
    """A server that runs from its creation until `kill`. `start` brings it back on the same port."""

    def __init__(self, folder: Path, port: int, command: Sequence[str | Path], banner: str) -> None:
        self.folder, self.port, self.command, self.banner = folder, port, command, banner
        self.endpoint = f"http://127.0.0.1:{port}"
        self.environment = environment(self.endpoint)
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=Config(retries={"total_max_attempts": 1}, max_pool_connections=32),
        )
        self.start()

    def start(self) -> None:
        log = self.folder / "store.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, cwd=self.folder)
        deadline = time.monotonic() + TIMEOUT
        while not (self.banner in log.read_text() and self.takes_writes()):
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.05)

    def takes_writes(self) -> bool:
        try:
            if not self.client.list_buckets().get("Buckets"):
                self.client.create_bucket(Bucket=BUCKET)
            self.client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
            self.client.delete_object(Bucket=BUCKET, Key="ready")
        except (BotoCoreError, ClientError):
            return False
        return True

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def keys(self, prefix: str) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", []) if not item["Key"].endswith("/")]

    def uploads(self, prefix: str) -> list[str]:
        """The keys of the multipart uploads that are neither completed nor aborted."""
        pages = self.client.get_paginator("list_multipart_uploads").paginate(Bucket=BUCKET, Prefix=prefix)
        return [upload["Key"] for page in pages for upload in page.get("Uploads", [])]

    def download(self, prefix: str, folder: Path) -> Path:
        """Copies what is under `prefix`, for the readers that cannot reach S3 without a download of their own."""
        for key in self.keys(prefix):
            path = folder / key.removeprefix(prefix)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read())
        return folder


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes


def refusal(status: int, code: str, message: str = "") -> Answer:
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return Answer(status, {"Content-Length": str(len(body))}, body)


class Proxy(ThreadingHTTPServer):
    """Stands before a store. `handle` answers each request, with `forward` or without; for `None` it hangs up."""

    def __init__(self, store: Store) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.store, self.environment = store, environment(f"http://127.0.0.1:{self.server_port}")
        self.handle: Callable[[Request], Answer | None] = self.forward
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def forward(self, request: Request) -> Answer:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.store.port)) as connection:
            connection.request(request.method, request.target, request.body, request.headers)
            reply = connection.getresponse()
            headers = {name: value for name, value in reply.getheaders() if name.lower() != "transfer-encoding"}
            return Answer(reply.status, headers, reply.read())


class Relay(BaseHTTPRequestHandler):
    server: Proxy

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.handle(Request(self.command, self.path, dict(self.headers), body)):
            with contextlib.suppress(ConnectionError):
                self.send_response_only(answer.status)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay


def moto(folder: Path) -> Store:
    """It checks no signature, and forgets everything when it is killed."""
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    return Store(folder, port, command, f"Running on http://127.0.0.1:{port}")


def seaweedfs(folder: Path) -> Store:
    """Installs SeaweedFS if it is missing. It keeps its data in `folder`."""
    prefix = CACHE / f"seaweedfs-{SEAWEEDFS}"
    if not (prefix / "bin/weed").exists():
        install = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix), "--channel", "conda-forge"]
        subprocess.run([*install, f"seaweedfs={SEAWEEDFS}"], check=True)
    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.{port}" for part in ("s3", "master", "volume", "filer") for port in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.electionTimeout": "1s",
        "master.volumeSizeLimitMB": 1024,
        "volume.max": 64,
        "volume.minFreeSpace": "100MiB",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = [str(prefix / "bin/weed"), "server", *(f"-{name}={value}" for name, value in options.items())]
    return Store(folder, ports["s3.port"], command, f"at http port {ports['s3.port']}")
