import pytest
from broker import Broker, fetch
from clients import Cluster
from credentials import MODULES, Issuer, write_pems

from driver import CACHE


@pytest.fixture(scope="session")
def pems(tmp_path_factory):
    return write_pems(tmp_path_factory.mktemp("pems"))


@pytest.fixture(scope="session")
def issuer(pems):
    with Issuer(pems) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, pems, issuer):
    """The SSL listener wants the client's certificate. The SASL ones want the user `me` with the password `hunter2`, or
    a token of the issuer's, and end a session when its token does."""
    modules = {
        "plain": 'plain.PlainLoginModule required user_me="hunter2";',
        "scram-sha-256": "scram.ScramLoginModule required;",
        "scram-sha-512": "scram.ScramLoginModule required;",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required;",
    }
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pems / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pems / "client.crt",
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        "sasl.oauthbearer.jwks.endpoint.url": issuer.keys.as_uri(),
        "sasl.oauthbearer.expected.issuer": "tests",
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.clock.skew.seconds": 0,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for mechanism, module in modules.items():
            key = f"listener.name.{listener}.{mechanism}.sasl.jaas.config"
            settings[key] = f"{MODULES}.{module}"
        prefix, validator = f"listener.name.{listener}.oauthbearer", "OAuthBearerValidatorCallbackHandler"
        settings[f"{prefix}.sasl.server.callback.handler.class"] = f"{MODULES}.oauthbearer.{validator}"
        settings[f"{prefix}.connections.max.reauth.ms"] = 3_600_000
    users = [f"SCRAM-SHA-{bits}=[name=me,password=hunter2]" for bits in (256, 512)]
    protocols = ["SSL", "SASL_PLAINTEXT", "SASL_SSL"]
    broker = Broker(fetch(CACHE / "kafka"), tmp_path_factory.mktemp("broker"), protocols, settings, users)
    yield Cluster(broker)
    broker.kill()
