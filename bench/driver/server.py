"""A `schemaduct registry serve` on loopback."""

import hashlib
import http.client
import json
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from . import build
from .places import CACHE

FILE = "registry.db"


class Registry:
    def __init__(self, port: int) -> None:
        self.address = f"127.0.0.1:{port}"
        self.url = f"http://{self.address}"
        self.connection = http.client.HTTPConnection(self.address)

    def register(self, subject: str, format: str, text: str) -> None:
        body = json.dumps({"schema": text, "schemaType": format.upper()}).encode()
        self.connection.request("POST", f"/subjects/{subject}/versions", body, {"content-type": "application/json"})
        response = self.connection.getresponse()
        reply = response.read()
        if response.status != 200:
            raise RuntimeError(f"the registry refused {subject}: {reply!r}")


def filled(schemas: Sequence[tuple[str, str]], scratch: Path) -> Path:
    """A registry file of these formats and texts, in which schema N has the ID N and the subject sN."""
    kept = CACHE / "registries" / hashlib.sha256(repr(schemas).encode()).hexdigest()
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if kept.exists():
        shutil.copytree(kept, folder, dirs_exist_ok=True)
    else:
        with serve(folder / FILE) as registry:
            for number, (format, text) in enumerate(schemas, 1):
                registry.register(f"s{number}", format, text)
        shutil.copytree(folder, kept)
    return folder / FILE


@contextmanager
def serve(file: Path) -> Iterator[Registry]:
    command = [*build.product(), "registry", "serve", "--db", str(file), "--listen", "127.0.0.1:0"]
    log = file.with_suffix(".log")
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as child:
        try:
            while not (found := re.search(r"http://127\.0\.0\.1:(\d+)\D", log.read_text())):
                if child.poll() is not None:
                    raise RuntimeError(f"the registry did not start: {log.read_text()}")
                time.sleep(0.005)
            registry = Registry(int(found[1]))
            with closing(registry.connection):
                yield registry
        finally:
            child.terminate()
