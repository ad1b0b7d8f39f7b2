"""schemaduct publishes and subscribes to grpcio's servers, and to its own."""

import subprocess
import threading
import uuid

import pytest
from bridges import (
    CONSUMER,
    NACK,
    TOPIC,
    Ack,
    AckResponse,
    Message,
    Response,
    Stub,
    Subscription,
    eventually,
    free_address,
    handler,
    message,
    orders,
    publisher,
    serve,
    server,
)

import grpc
from driver import TIMEOUT


@pytest.fixture
def source(tmp_path):
    """Writes a file of so many orders."""

    def write(count):
        (tmp_path / "in").write_bytes(b"".join(order + b"\n" for order in orders(range(count))))
        return tmp_path / "in"

    return write


def bridge(publish_batch):
    return {"mqbridge.Bridge": {"PublishBatch": handler("stream_stream", publish_batch, Message)}}


def recording(received):
    def publish_batch(requests, _):
        for request in requests:
            received.append(request)
            yield Response(ack=Ack(id=request.id))

    return bridge(publish_batch)


def test_records_arrive_in_order_with_ids_of_their_own(start, grpcio, source):
    received = []
    start(publisher(source(5000), grpcio(recording(received)))).ended()
    assert [each.payload for each in received] == orders(range(5000))
    assert len({uuid.UUID(each.id) for each in received}) == 5000
    assert all(each.metadata == {TOPIC: "orders"} for each in received)


def test_answers_may_come_late_in_any_order_and_only_what_is_refused_is_sent_again(start, grpcio, source):
    calls, refused = [], set()

    def publish_batch(requests, _):
        calls.append(list(requests))
        for request in reversed(calls[-1]):
            if request.payload.endswith(b"7") and request.id not in refused:
                refused.add(request.id)
                yield Response(ack=Ack(id=request.id, status=NACK, reason="busy"))
            else:
                yield Response(reply=Message(id=request.id))

    run = start(publisher(source(100), grpcio(bridge(publish_batch)))).ended()
    assert [[each.payload for each in call] for call in calls] == [orders(range(100)), orders(range(7, 100, 10))]
    assert "refused: busy" in run.log()


def test_a_server_that_does_not_answer_is_called_again(start, grpcio, source):
    ids, over = [], threading.Event()

    def publish_batch(requests, _):
        ids.extend(request.id for request in requests)
        if len(ids) == 1:
            over.wait(TIMEOUT)
        yield Response(ack=Ack(id=ids[0]))

    run = start(publisher(source(1), grpcio(bridge(publish_batch)), timeout_ms=500)).ended()
    over.set()
    assert len(ids) > 1 and len(set(ids)) == 1 and "request_timeout_ms" in run.log()


def test_a_restart_of_grpcios_server_loses_nothing(start, source):
    received, stopping = [], threading.Event()

    def publish_batch(requests, _):
        for request in requests:
            if len(received) == 3000:
                stopping.set()
                return first.wait_for_termination()
            received.append(request)
            yield Response(ack=Ack(id=request.id))

    first, address = serve(bridge(publish_batch))
    run = start(publisher(source(10_000), address))
    assert stopping.wait(TIMEOUT)
    first.stop(0)
    run.logged("waiting for")
    second, _ = serve(recording(received), address)
    run.ended()
    second.stop(0)
    assert list({each.id: each.payload for each in received}.values()) == orders(range(10_000))


def test_a_kill_of_our_server_in_mid_run_loses_nothing(start):
    config = server(url=free_address())
    first = start(config, name="server")
    output = {"grpc": {"url": first.address(), "topic": "orders"}}
    run = start({"input": {"stdin": {}}, "output": output}, stdin=subprocess.PIPE)
    sent, killed = orders(range(600_000)), threading.Event()

    def feed():
        run.process.stdin.write(b"\n".join(sent[:-1]) + b"\n")
        killed.wait(TIMEOUT)
        run.process.communicate(sent[-1])

    feeder = threading.Thread(target=feed)
    feeder.start()
    eventually(lambda: first.out.stat().st_size > 100_000)
    first.kill()
    killed.set()
    second = start(config, name="server")
    feeder.join()
    run.ended()
    assert list(dict.fromkeys(second.lines())) == sent


def test_a_relay_keeps_ids_and_metadata_and_its_own_topic_wins(start, grpcio):
    received = []
    run = start(server({"grpc": {"url": grpcio(recording(received)), "topic": "copies"}}))
    Stub(run.address()).publish_all([Message(id="a", payload=b"\0", metadata={TOPIC: "orders", "trace": "1"})] * 2)
    assert received == [Message(id="a", payload=b"\0", metadata={TOPIC: "copies", "trace": "1"})] * 2


def test_a_relay_passes_a_nack_back_to_its_publisher(start):
    last = start(server())
    relay = start(server({"grpc": {"url": last.address(), "topic": "orders", "max_encoding_message_size": 99}}))
    bad = {3: (b"two\nlines", "line"), 5: (b"x" * 99, "too large")}
    sent = [message(n, payload=bad.get(n % 10, [None])[0]) for n in range(3000)]
    for _ in range(2):
        acks = [response.ack for response in Stub(relay.address()).publish_batch(iter(sent))]
        assert [ack.status == NACK for ack in acks] == [n % 10 in bad for n in range(3000)]
        assert all(bad[n % 10][1] in ack.reason for n, ack in enumerate(acks) if n % 10 in bad)
    assert last.lines() == orders(n for n in range(3000) if n % 10 not in bad) * 2


@pytest.mark.parametrize(
    ("theirs", "ours", "said"),
    [
        ({"bearer_token": "sesame"}, {"bearer_token": "barley"}, "UNAUTHENTICATED: the bearer token is wrong"),
        ({}, {"topic": "odrers"}, 'unknown topic "odrers"'),
        ({"max_decoding_message_size": 10}, {}, "the server's `max_decoding_message_size` is 10"),
        ({}, {"max_encoding_message_size": 10}, "`max_encoding_message_size` is 10"),
    ],
)
def test_a_refusal_ends_the_run_with_its_cause(start, source, theirs, ours, said):
    log = start(publisher(source(1), start(server(**theirs)).address(), **ours)).ended(1).log()
    assert said in log.split("error: ")[1] and "barley" not in log


def test_mutual_tls_and_what_a_failed_handshake_says(start, grpcio, source, authority):
    received = []
    url = "grpcs://" + grpcio(recording(received), credentials=authority.server_credentials(mutual=True))
    start(publisher(source(3), url, tls={"ca_file": authority.ca, **authority.identity})).ended()
    assert len(received) == 3
    assert "set tls.ca_file" in start(publisher(source(3), url)).ended(1).log()
    ours = start(server(url="grpcs://127.0.0.1:0", tls={"ca_file": authority.ca, **authority.identity}))
    anonymous = publisher(source(3), "grpcs://" + ours.address(), tls={"ca_file": authority.ca})
    assert "check tls.cert_file" in start(anonymous).ended(1).log()


def test_a_subscriber_acknowledges_what_is_in_its_output_and_subscribes_again(start, grpcio, tmp_path):
    subscriptions, acks, over = [], {}, threading.Event()

    def subscribe(request, context):
        subscriptions.append(request)
        yield from map(message, range(100 * len(subscriptions) - 100, 100 * len(subscriptions)))
        if len(subscriptions) == 1:
            context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")
        over.wait(TIMEOUT)

    def acknowledge(ack, _):
        is_written = b"order %s\n" % ack.id[2:].encode() in (tmp_path / "sub" / "out").read_bytes()
        acks[ack.id] = (ack.status, ack.metadata[CONSUMER], ack.metadata[TOPIC], is_written)
        return AckResponse(success=True)

    methods = {
        "Subscribe": handler("unary_stream", subscribe, Subscription),
        "Acknowledge": handler("unary_unary", acknowledge, Ack),
    }
    settings = {"url": grpcio({"mqbridge.Bridge": methods}), "topic": "orders", "consumer_id": "c"}
    run = start({"input": {"grpc": settings}}, name="sub")
    eventually(lambda: len(acks) == 200)
    over.set()
    assert subscriptions[:2] == [Subscription(topic="orders", consumer_id="c")] * 2
    assert run.lines()[:200] == orders(range(200))
    assert set(acks.values()) == {(0, "c", "orders", True)}


def test_a_subscriber_that_is_killed_goes_on_where_it_was(start):
    address = start(server()).address()
    config, stub = {"input": {"grpc": {"url": address, "topic": "orders", "consumer_id": "c"}}}, Stub(address)
    first = start(config, name="sub")
    first.logged("subscribed")
    stub.publish_all([message(number) for number in range(1000)])
    first.kill()
    stub.publish_all([message(number) for number in range(1000, 2000)])
    second = start(config, "--drain").ended()
    assert set(first.lines() + second.lines()) >= set(orders(range(2000)))
    assert start(config, "--drain").ended().lines() == []
