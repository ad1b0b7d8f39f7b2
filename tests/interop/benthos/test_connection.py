"""Benthos's names for a registry's login and TLS, against Python's TLS server."""

import base64
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from driver import BINARY, TIMEOUT, pack
from postgres.certificates import KEY_PASSWORD, ROOT, SERVER, STRANGER, Holder, names

CLIENT = Holder("client", ROOT, [names("client.test")])
LOGIN = {"enabled": True, "username": "me", "password": "hunter2"}
IDENTITY = [{"cert": CLIENT.chain, "key": CLIENT.private(KEY_PASSWORD), "password": KEY_PASSWORD}]


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter2").decode()
        body = json.dumps({"schema": '"int"'}).encode()
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    files = {"server": SERVER.private() + SERVER.chain, "ca": ROOT.chain, "cert": CLIENT.chain, "key": CLIENT.private()}
    for name, text in files.items():
        (folder / name).write_text(text)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=ROOT.chain)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(folder / "server")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def decode(tls, login):
        settings = {"url": f"https://127.0.0.1:{server.server_port}", "tls": tls, "basic_auth": login}
        (folder / "c.yaml").write_text(json.dumps({"pipeline": {"processors": [{"schema_registry_decode": settings}]}}))
        command, frames = [BINARY, "run", "c.yaml"], pack([b"\0\0\0\0\1\x54"])
        return subprocess.run(command, cwd=folder, input=frames, capture_output=True, timeout=TIMEOUT, check=False)

    yield decode
    server.shutdown()


@pytest.mark.parametrize(
    "tls",
    [
        {"root_cas": ROOT.chain, "client_certs": IDENTITY},
        {"root_cas_file": "ca", "client_certs": [{"cert_file": "cert", "key_file": "key"}]},
        {"root_cas": STRANGER.chain, "skip_cert_verify": True, "client_certs": IDENTITY},
    ],
)
def test_certificates_are_text_or_files(decode, tls):
    done = decode(tls, LOGIN)
    assert done.stdout == b"42\n", done.stderr


@pytest.mark.parametrize(
    ("trusted", "login", "reason"), [(STRANGER, LOGIN, b"not trusted"), (ROOT, {**LOGIN, "enabled": False}, b"401")]
)
def test_an_untrusted_server_and_a_login_that_is_not_enabled_fail(decode, trusted, login, reason):
    done = decode({"root_cas": trusted.chain, "client_certs": IDENTITY}, login)
    assert done.returncode != 0 and reason in done.stderr, done.stderr
    assert b"hunter2" not in done.stderr and b"PRIVATE KEY" not in done.stderr
