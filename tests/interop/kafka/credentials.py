"""What a secured broker and its clients need: certificates, keytool's stores, an OIDC issuer and properties files."""

import base64
import json
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qs

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

MODULES = "org.apache.kafka.common.security"


def write_pems(folder):
    """Writes NAME.crt, NAME.key and NAME.pem for the broker, a client and a stranger, each signed by itself."""
    now = datetime.now(UTC)
    for owner in ("broker", "client", "stranger"):
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={owner}")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        certificate = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        for suffix, content in {"crt": certificate, "key": private, "pem": private + certificate}.items():
            (folder / f"{owner}.{suffix}").write_bytes(content)
    return folder


def keytool(*arguments):
    quick = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]
    subprocess.run(["keytool", *quick, *arguments, "-noprompt"], check=True, capture_output=True)


def trust_store(pems, kind):
    """A store of `kind`, PKCS12 or JKS, that trusts the broker. Its password is `hunter-trust`."""
    if not (path := pems / f"trust.{kind.lower()}").exists():
        store = ["-keystore", path, "-storetype", kind, "-storepass", "hunter-trust"]
        keytool("-importcert", "-file", pems / "broker.crt", *store)
    return path


def properties(path, keys):
    path.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
    return path


def sasl_ssl(broker, pems, password):
    """The keys with which a Java client logs in to the SASL_SSL listener as `me`."""
    return {
        "bootstrap.servers": broker.addresses["SASL_SSL"],
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": f'{MODULES}.plain.PlainLoginModule required \\\n  username="me" password="{password}";',
        "ssl.truststore.location": trust_store(pems, "PKCS12"),
        "ssl.truststore.password": "hunter-trust",
    }


class HttpsServer(ThreadingHTTPServer):
    """Answers with `answer(request)`, a status and JSON, under the broker's certificate."""

    def __init__(self, pems, answer, wants_certificate=False):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, reply = answer(self)
                self.send_response(status)
                self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(body)

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pems / "broker.pem")
        if wants_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(pems / "client.crt")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer(HttpsServer):
    """Gives signed tokens to the client `app` with the secret `hunter-oauth`. With the scope `brief` they last 3 s."""

    def __init__(self, pems):
        self.key, self.scopes, self.keys = rsa.generate_private_key(65537, 2048), [], pems / "jwks.json"
        modulus = base64url(self.key.public_key().public_numbers().n.to_bytes(256, "big"))
        self.keys.write_text(json.dumps({"keys": [{"kty": "RSA", "kid": "1", "n": modulus, "e": "AQAB"}]}))
        super().__init__(pems, self.answer)

    def answer(self, request):
        form = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"app:hunter-oauth").decode():
            return 401, {"error": "invalid_client", "error_description": "hunter-wrong is not the secret"}
        assert form["grant_type"] == ["client_credentials"]
        self.scopes.append(scope := form.get("scope", ["all"])[0])
        now = int(time.time())
        claims = {"sub": "app", "iss": "tests", "aud": "kafka", "scope": scope, "iat": now}
        parts = [{"alg": "RS256", "kid": "1"}, claims | {"exp": now + (3 if scope == "brief" else 600)}]
        signed = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        signature = self.key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        return 200, {"access_token": f"{signed}.{base64url(signature)}", "token_type": "Bearer"}
