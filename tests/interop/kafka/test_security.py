"""TLS, SASL and access control, in both directions."""

import pytest
from clients import PAYLOAD, drain, file, pipeline
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType


def login(mechanism, password="hunter2"):
    return {"saslMechanism": mechanism, "saslUsername": "me", "saslPassword": password}


def assert_both_ways_fail(cluster, folder, topic, settings, cause):
    (folder / "in").write_text("a\n")
    reading = pipeline(cluster.source(topic, **settings), file(folder / "out"))
    writing = pipeline(file(folder / "in"), cluster.destination(topic, **settings))
    for each in (reading, writing):
        log = drain(folder, [each], status=1)
        assert cause in log.splitlines()[-1] and "hunter" not in log, log
    assert cluster.size(topic) == 0


def test_every_way_to_connect(cluster, pems, tmp_path):
    files = {"caCert": pems / "broker.crt", "clientCert": pems / "client.crt", "clientKey": pems / "client.key"}
    ways = [
        ("SSL", files),
        ("SSL", {"tls.enabled": True, **{key: path.read_text() for key, path in files.items()}}),
        ("SASL_SSL", {"insecureSkipVerify": True, **login("PLAIN")}),
    ]
    for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
        ways += [("SASL_PLAINTEXT", login(mechanism)), ("SASL_SSL", {"caCert": files["caCert"], **login(mechanism)})]
    source, copy = cluster.topic(), cluster.topic()
    cluster.send(source, [{"value": b"hello"}])
    pipelines = []
    for n, (listener, settings) in enumerate(ways):
        settings = {"servers": cluster.broker.addresses[listener], **settings}
        pipelines.append(
            pipeline(cluster.source(source, groupID=f"way{n}", **settings), cluster.destination(copy, **settings))
        )
    drain(tmp_path, pipelines)
    assert [message.value() for message in cluster.messages(copy)] == [b"hello"] * len(ways)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named(cluster, tmp_path, mechanism):
    settings = {"servers": cluster.broker.addresses["SASL_PLAINTEXT"], **login(mechanism, "hunter3")}
    assert_both_ways_fail(cluster, tmp_path, cluster.topic(), settings, "Authentication failed")


def test_a_broker_that_is_not_trusted_is_refused(cluster, pems, tmp_path):
    address = cluster.broker.addresses["SASL_SSL"]
    for trust in (
        {"servers": address, "tls.enabled": True},
        {"servers": address, "caCert": pems / "stranger.crt"},
        {"servers": address.replace("127.0.0.1", "localhost"), "caCert": pems / "broker.crt"},
    ):
        assert_both_ways_fail(cluster, tmp_path, cluster.topic(), trust | login("PLAIN"), "certificate verify failed")


def test_a_topic_that_the_user_may_not_use_is_named(cluster, tmp_path):
    topic = cluster.topic()
    cluster.send(other := cluster.topic(), [{"value": b"a"}])
    for kind, name in {ResourceType.TOPIC: topic, ResourceType.GROUP: "closed"}.items():
        rule = AclBinding(
            kind, name, ResourcePatternType.LITERAL, "User:me", "*", AclOperation.ALL, AclPermissionType.DENY
        )
        cluster.admin.create_acls([rule])[rule].result()
    settings = {"servers": cluster.broker.addresses["SASL_PLAINTEXT"], **login("PLAIN")}
    assert_both_ways_fail(cluster, tmp_path, topic, settings, "authoriz")
    reading = pipeline(cluster.source(other, groupID="closed", **settings), file(tmp_path / "out", **PAYLOAD))
    assert "Group authorization failed" in drain(tmp_path, [reading], status=1)
