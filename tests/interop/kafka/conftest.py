from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from broker import Broker, fetch
from clients import Cluster
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from driver import CACHE


@pytest.fixture(scope="session")
def pems(tmp_path_factory):
    """A folder with NAME.crt and NAME.key for the broker, a client and a stranger, each signed by itself."""
    folder, now = tmp_path_factory.mktemp("pems"), datetime.now(UTC)
    for owner in ("broker", "client", "stranger"):
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={owner}")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        certificate = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        for suffix, content in {"crt": certificate, "key": private, "pem": private + certificate}.items():
            (folder / f"{owner}.{suffix}").write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, pems):
    """The SSL listener wants the client's certificate, and the SASL ones the user `me` with the password `hunter2`."""
    modules = {
        "plain": 'plain.PlainLoginModule required user_me="hunter2";',
        "scram-sha-256": "scram.ScramLoginModule required;",
        "scram-sha-512": "scram.ScramLoginModule required;",
    }
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pems / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pems / "client.crt",
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for mechanism, module in modules.items():
            key = f"listener.name.{listener}.{mechanism}.sasl.jaas.config"
            settings[key] = f"org.apache.kafka.common.security.{module}"
    users = [f"SCRAM-SHA-{bits}=[name=me,password=hunter2]" for bits in (256, 512)]
    protocols = ["SSL", "SASL_PLAINTEXT", "SASL_SSL"]
    broker = Broker(fetch(CACHE / "kafka"), tmp_path_factory.mktemp("broker"), protocols, settings, users)
    yield Cluster(broker)
    broker.kill()
