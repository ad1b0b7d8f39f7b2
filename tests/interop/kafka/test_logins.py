"""Every login from nothing but a team's own properties file, with keytool's stores."""

import base64
import re
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from datetime import datetime
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import CredentialProvider, Credentials
from clients import PAYLOAD, Run, eventually, file, pipeline
from credentials import MODULES, HttpsServer, keytool, properties, sasl_ssl, trust_store
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from driver import BINARY, TIMEOUT
from glue import aws


def command(*arguments, status=0, stdin=b"", env=None):
    done = subprocess.run([BINARY, *arguments], input=stdin, env=env, capture_output=True, timeout=TIMEOUT, check=False)
    assert done.returncode == status and b"hunter" not in done.stderr, done.stderr.decode()
    return (done.stderr if status else done.stdout).decode()


def read(topic, config, **expected):
    return command("copy", f"kafka:///{topic}", "-", "--drain", "-F", config, **expected)


@pytest.fixture(scope="module")
def stores(pems):
    """Java's keys for each kind of store. The key of the JKS one has a password of its own."""
    key = serialization.load_pem_private_key((pems / "client.key").read_bytes(), None)
    certificate = x509.load_pem_x509_certificate((pems / "client.crt").read_bytes())
    encryption = serialization.BestAvailableEncryption(b"hunter-key")
    (pems / "openssl.p12").write_bytes(pkcs12.serialize_key_and_certificates(b"me", key, certificate, None, encryption))
    encrypted = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    (pems / "encrypted.key").write_bytes(encrypted)
    kinds = {}
    for kind, key_password in {"PKCS12": "hunter-store", "JKS": "hunter-key"}.items():
        path = pems / f"client.{kind.lower()}"
        source = ["-srckeystore", pems / "openssl.p12", "-srcstorepass", "hunter-key", "-srcalias", "me"]
        target = ["-destkeystore", path, "-deststoretype", kind, "-deststorepass", "hunter-store"]
        keytool("-importkeystore", *source, *target, "-destkeypass", key_password)
        kinds[kind] = {
            "ssl.truststore.location": trust_store(pems, kind),
            "ssl.truststore.password": "hunter-trust",
            "ssl.keystore.location": path,
            "ssl.keystore.password": "hunter-store",
            "ssl.key.password": key_password,
        }
    names = {"truststore.certificates": "broker.crt", "keystore.certificate.chain": "client.crt"}
    inline = {f"ssl.{key}": (pems / name).read_text() for key, name in names.items()}
    inline["ssl.keystore.key"] = encrypted.decode()
    kinds["PEM"] = {key: text.strip().replace("\n", " \\\n  ") for key, text in inline.items()}
    kinds["PEM"] |= {"ssl.keystore.type": "PEM", "ssl.key.password": "hunter-key"}
    names = {"ca": "broker.crt", "certificate": "client.crt", "key": "encrypted.key"}
    kinds["kcat"] = {f"ssl.{key}.location": pems / name for key, name in names.items()}
    kinds["kcat"]["ssl.key.password"] = "hunter-key"
    return kinds


@pytest.fixture(scope="module")
def topic(cluster):
    cluster.send(name := cluster.topic(), [{"value": b"hello"}])
    return name


def mutual(cluster, keys):
    return {"bootstrap.servers": cluster.broker.addresses["SSL"], "security.protocol": "SSL", **keys}


def oauth(cluster, pems, issuer, options=""):
    client = f'clientId="app" clientSecret="hunter-oauth" ssl.truststore.location="{trust_store(pems, "JKS")}"'
    return sasl_ssl(cluster.broker, pems, "") | {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": issuer.url,
        "sasl.login.callback.handler.class": f"{MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler",
        "sasl.jaas.config": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required {client} {options};",
    }


@contextmanager
def overheard(address):
    """Gives another address for a listener, and all that clients send to it."""
    heard, (host, port) = bytearray(), address.split(":")

    def relay(source, target, notes):
        with suppress(OSError), target:
            while data := source.recv(65536):
                notes.extend(data)
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                client, broker = listener.accept()[0], socket.create_connection((host, int(port)))
                for ends in ((client, broker, heard), (broker, client, bytearray())):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", heard


def test_each_kind_of_file_reads_and_writes(cluster, pems, issuer, stores, tmp_path):
    java = sasl_ssl(cluster.broker, pems, "hunter2")
    scram = java["sasl.jaas.config"].replace("plain.Plain", "scram.Scram")
    kcat = {"metadata.broker.list": java["bootstrap.servers"], "security.protocol": "sasl_ssl"}
    kcat["ssl.ca.location"] = pems / "broker.crt"
    oidc = {"method": "oidc", "client.id": "app", "client.secret": "hunter-oauth", "token.endpoint.url": issuer.url}
    oidc = {f"sasl.oauthbearer.{key}": value for key, value in oidc.items()}
    other_name = java["bootstrap.servers"].replace("127.0.0.1", "localhost")
    unchecked = {"ssl.endpoint.identification.algorithm": "", "broker.address.family": "v4"}
    files = [
        java,
        java | {"sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": scram},
        java | {"bootstrap.servers": other_name, **unchecked},
        oauth(cluster, pems, issuer),
        kcat | {"sasl.mechanisms": "SCRAM-SHA-256", "sasl.username": "me", "sasl.password": "hunter2"},
        kcat | {"sasl.mechanisms": "OAUTHBEARER", "https.ca.location": pems / "broker.crt", **oidc},
        *(mutual(cluster, keys) for keys in stores.values()),
    ]
    source, copy, pipelines = cluster.topic(), cluster.topic(), []
    cluster.send(source, [{"value": b"hello"}])
    for n, keys in enumerate(files):
        config = {"config": properties(tmp_path / f"{n}.properties", keys)}
        ends = {"topics": source, "joinGroup": False, **config}, {"topic": copy, **PAYLOAD, **config}
        pipelines.append(pipeline(*(("builtin:kafka", settings) for settings in ends)))
    with Run(tmp_path, pipelines, "--drain") as run:
        assert "hunter" not in run.wait()
    assert [message.value() for message in cluster.messages(copy)] == [b"hello"] * len(files)


def test_the_registry_takes_the_same_stores(pems, stores, tmp_path):
    def answer(request):
        return 200, [base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode()]

    with HttpsServer(pems, answer, wants_certificate=True) as server:
        for kind, keys in stores.items():
            prefix = "" if kind == "kcat" else "schema.registry."
            keys = {prefix + key: value for key, value in {"url": server.url, **keys}.items()}
            config = properties(tmp_path / "client.properties", keys | {"basic.auth.user.info": "key:secret"})
            assert "key:secret" in command("registry", "list", "-F", config)
        flags = ["--tls-truststore-path", trust_store(pems, "JKS"), "--tls-keystore-path", pems / "openssl.p12"]
        flags += ["--tls-keystore-password", "hunter-key", "--auth-basic-username", "a", "--auth-basic-password", "b"]
        assert "a:b" in command("registry", "list", "--registry", server.url, *flags)


def test_a_wrong_store_is_named(cluster, pems, stores, topic, tmp_path):
    (tmp_path / "cut.jks").write_bytes((pems / "client.jks").read_bytes()[:200])
    (tmp_path / "old.jceks").write_bytes(b"\xce" * 4 + bytes(40))
    cases = [
        ("PKCS12", "ssl.truststore.password", "hunter", "the store's password is wrong"),
        ("PKCS12", "ssl.truststore.password", "", "needs the store's password"),
        ("JKS", "ssl.keystore.password", "hunter", "the store's password is wrong"),
        ("JKS", "ssl.key.password", "hunter", "the key's password is wrong"),
        ("JKS", "ssl.keystore.location", tmp_path / "cut.jks", "cut short"),
        ("JKS", "ssl.keystore.location", tmp_path / "old.jceks", "keytool -importkeystore"),
        ("JKS", "ssl.truststore.location", tmp_path / "none", "No such file"),
        ("PEM", "ssl.key.password", "", "the key is encrypted"),
    ]
    for kind, key, value, cause in cases:
        config = properties(tmp_path / "client.properties", mutual(cluster, stores[kind] | {key: value}))
        assert cause in read(topic, config, status=2)


def test_a_file_can_come_from_a_pipe(cluster, pems, topic, tmp_path):
    config = properties(tmp_path / "client.properties", sasl_ssl(cluster.broker, pems, "hunter2"))
    assert read(topic, "/dev/stdin", stdin=config.read_bytes()) == "hello\n"
    env = {"SCHEMADUCT_CONFIG": str(config)}
    assert command("copy", f"kafka:///{topic}", "-", "--last", "1", env=env) == "hello\n"


def test_a_token_is_renewed_before_the_broker_ends_its_session(cluster, pems, issuer, tmp_path):
    config = properties(tmp_path / "client.properties", oauth(cluster, pems, issuer, 'scope="brief"'))
    source = "builtin:kafka", {"topics": (topic := cluster.topic()), "joinGroup": False, "start": "earliest"}
    with Run(tmp_path, [pipeline(source, file(out := tmp_path / "out", **PAYLOAD))], "-F", config) as run:
        eventually(lambda: issuer.scopes.count("brief") >= 3)
        cluster.send(topic, [{"value": b"late"}])
        eventually(lambda: out.read_text() == "late\n")
        run.stop()


def test_extensions_are_sent_with_the_token(cluster, pems, issuer, topic, tmp_path):
    options = "scope='read a&b' extension_logicalCluster='lkc-1' extension_identityPoolId='pool-1,pool-2'"
    with overheard(cluster.broker.addresses["SASL_PLAINTEXT"]) as (address, heard):
        plain = {"bootstrap.servers": address, "security.protocol": "SASL_PLAINTEXT"}
        config = properties(tmp_path / "client.properties", oauth(cluster, pems, issuer, options) | plain)
        assert read(topic, config) == "hello\n"
        command("copy", "-", f"kafka:///{cluster.topic()}", "-F", config, stdin=b"a\n")
    assert b"\x01identityPoolId=pool-1,pool-2\x01logicalCluster=lkc-1\x01" in heard
    assert issuer.scopes[-1] == "read a&b"


@pytest.mark.parametrize("options", ["", "extension_logicalCluster='lkc-1'"])
def test_an_issuer_that_refuses_or_is_not_trusted_stops_the_run(cluster, pems, issuer, topic, tmp_path, options):
    keys = oauth(cluster, pems, issuer, options)
    jaas = keys["sasl.jaas.config"]
    for wrong, cause in {
        jaas.replace("hunter-oauth", "hunter-wrong"): "invalid_client",
        re.sub('ssl.truststore.location="[^"]*"', "", jaas): "`oauth.caCert`",
    }.items():
        config = properties(tmp_path / "client.properties", keys | {"sasl.jaas.config": wrong})
        assert cause in read(topic, config, status=1)
        assert cause in command("copy", "-", f"kafka:///{topic}", "-F", config, stdin=b"a\n", status=1)


@pytest.mark.parametrize("session", ["", "session/token+="])
def test_msks_token_is_what_awss_signer_makes(cluster, topic, tmp_path, session):
    """Apache Kafka refuses the token, so it is taken from the wire."""
    with overheard(cluster.broker.addresses["SASL_PLAINTEXT"]) as (address, heard):
        keys = {
            "bootstrap.servers": address,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "AWS_MSK_IAM",
            "sasl.jaas.config": "software.amazon.msk.auth.iam.IAMLoginModule required;",
            "sasl.client.callback.handler.class": "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        }
        env = aws.environment(f"http://{address}", AWS_REGION=aws.REGION, AWS_SESSION_TOKEN=session)
        log = read(topic, properties(tmp_path / "client.properties", keys), status=1, env=env)
    token = re.search(rb"auth=Bearer ([\w-]+)\x01", heard)[1].decode()
    assert token not in log

    def parts(token):
        url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
        return url[:3], {name: value for name, value in parse_qs(url.query).items() if name != "User-Agent"}

    class Provider(CredentialProvider):
        def load(self):
            return Credentials(aws.KEY, aws.SECRET, session or None)

    signed_at = datetime.fromisoformat(parts(token)[1]["X-Amz-Date"][0])
    with mock.patch("botocore.auth.get_current_datetime", return_value=signed_at):
        expected, _ = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(aws.REGION, Provider())
    assert parts(token) == parts(expected)
