"""schemaduct and mq-bridge, each as the other's server. mq-bridge/run builds that and runs these."""

import json
import os
import subprocess

import pytest
from bridges import Stub, eventually, free_address, lines, message, orders, publisher, server

from driver import TIMEOUT

COUNT = 5000


@pytest.fixture
def mq_bridge(tmp_path):
    """Starts one route."""
    processes = []

    def start(input, output):
        routes = tmp_path / f"routes{len(processes)}.yaml"
        routes.write_text(json.dumps({"route": {"input": input, "output": output}}, default=str))
        processes.append(subprocess.Popen([os.environ["MQ_BRIDGE"], routes], cwd=tmp_path))

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_bytes(b"".join(order + b"\n" for order in orders(range(COUNT))))
    return tmp_path / "in"


def file(path):
    return {"file": {"path": path, "format": "raw"}}


def their_server(mq_bridge, path, **more):
    address = free_address()
    mq_bridge({"grpc": {"url": address, "server_mode": True, "topic": "orders", **more}}, file(path))
    return address


def test_it_publishes_to_our_server(start, mq_bridge, source):
    run = start(server())
    mq_bridge(file(source), {"grpc": {"url": f"http://{run.address()}", "topic": "orders"}})
    eventually(lambda: len(run.lines()) >= COUNT)
    assert run.lines() == orders(range(COUNT))


def test_it_publishes_to_our_server_over_mutual_tls(start, mq_bridge, source, authority):
    tls = {"required": True, "ca_file": authority.ca, **authority.identity}
    run = start(server(tls=tls))
    mq_bridge(file(source), {"grpc": {"url": f"https://{run.address()}", "topic": "orders", "tls": tls}})
    eventually(lambda: len(run.lines()) >= COUNT)
    assert run.lines() == orders(range(COUNT))


def test_we_publish_to_its_server(start, mq_bridge, source, tmp_path):
    start(publisher(source, their_server(mq_bridge, tmp_path / "theirs"))).ended()
    # Its server does not keep the order.
    assert sorted(lines(tmp_path / "theirs")) == sorted(orders(range(COUNT)))


def test_its_refusal_of_a_topic_ends_our_run(start, mq_bridge, source, tmp_path):
    run = start(publisher(source, their_server(mq_bridge, tmp_path / "theirs"), topic="odrers"))
    assert "odrers" in run.ended(1).log().split("error: ")[1]


def test_it_subscribes_to_our_server_and_acknowledges(start, mq_bridge, tmp_path):
    # So little is held that publishing goes on only as far as it acknowledges.
    address = start(server(retention_size="4KiB")).address()
    stub = Stub(address)
    stub.subscribe("c").cancel()
    mq_bridge({"grpc": {"url": f"http://{address}", "topic": "orders", "consumer_id": "c"}}, file(tmp_path / "theirs"))
    stub.publish_all([message(0)])
    eventually(lambda: lines(tmp_path / "theirs"))
    stub.publish_all([message(number) for number in range(1, COUNT)])
    eventually(lambda: len(lines(tmp_path / "theirs")) >= COUNT)
    assert lines(tmp_path / "theirs") == orders(range(COUNT))


def test_we_subscribe_to_its_server_and_acknowledge(start, mq_bridge, tmp_path):
    address = their_server(mq_bridge, tmp_path / "theirs")
    config = {"input": {"grpc": {"url": address, "topic": "orders", "consumer_id": "c"}}}
    run = start(config)
    run.logged("subscribed")
    # It holds 1,024 messages for a consumer, and drops what is beyond.
    Stub(address).publish_all([message(number) for number in range(1000)])
    eventually(lambda: len(run.lines()) >= 1000)
    run.process.terminate()
    assert run.process.wait(TIMEOUT) == 0 and run.lines() == orders(range(1000))
    assert start(config, "--drain").ended().lines() == []
