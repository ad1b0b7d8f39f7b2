"""The commands of mq-bridge's page on gRPC, with Kafka, grpcio and PostgreSQL at their ends."""

import threading
from contextlib import suppress

import pytest
from bridges import ACK, NACK, TOPIC, Ack, Message, Response, Stub, handler, message, orders, serve
from clients import eventually

import grpc
from postgres.database import PASSWORD


def test_a_topic_is_forwarded_to_a_grpc_service(cluster, start):
    topic, received = cluster.topic(), []

    def publish_batch(requests, _):
        for request in requests:
            received.append(request)
            yield Response(ack=Ack(id=request.id, status=ACK))

    service, address = serve({"mqbridge.Bridge": {"PublishBatch": handler("stream_stream", publish_batch, Message)}})
    try:
        cluster.send(topic, [{"value": b"from before the start"}])
        copy = start(
            "--from", f"kafka://{cluster.broker.address}?topic={topic}", "--to", f"grpc://{address}?topic=orders"
        )
        copy.wait_for_log("in no group")
        payloads = [*orders(range(2000)), bytes(range(256))]
        cluster.send(topic, [{"value": payload} for payload in payloads])
        eventually(lambda: len(received) >= len(payloads))
        copy.stop()
    finally:
        service.stop(0)
    assert [(each.metadata[TOPIC], each.payload) for each in received] == [("orders", each) for each in payloads]


def ingesting(start, database, table, *flags):
    source = "grpc://127.0.0.1:0?server_mode=true&topic=orders"
    copy = start("--from", source, "--to", f"{database.url}?table={table}&auto_create_table=true", *flags)
    return copy, Stub(copy.wait_for_log("on grpc://"))


def test_a_grpc_server_fills_a_table_and_answers_after_the_commit(database, start):
    copy, stub = ingesting(start, database, "orders")
    assert stub.publish(message(0)).ack.status == ACK
    stub.publish_all([message(n) for n in range(1, 5000)])
    copy.process.kill()
    database.stop("immediate")
    database.start()
    assert database.payloads("orders") == orders(range(5000))


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_postgres_restart_in_mid_run_loses_nothing(database, start, mode):
    copy, stub = ingesting(start, database, mode)
    count, is_down = 20_000, threading.Event()

    def messages():
        for n in range(count):
            if n == count - 100:
                is_down.wait(60)
            yield message(n)

    answers = stub.publish_batch(messages())
    statuses = [next(answers).ack.status for _ in range(2000)]
    database.stop(mode)
    is_down.set()
    copy.wait_for_log("waiting for Postgres")
    database.start()
    assert statuses + [answer.ack.status for answer in answers] == [ACK] * count
    assert PASSWORD not in copy.stop()
    # A commit whose answer was lost is repeated.
    assert list(dict.fromkeys(database.payloads(mode))) == orders(range(count))


@pytest.mark.parametrize("flags", [[], ["--limit", "9999"]])
def test_a_row_that_postgres_refuses_costs_only_its_own_message(database, start, flags):
    table = f"picky{len(flags)}"
    columns = "id serial, payload jsonb CONSTRAINT no_lists CHECK (jsonb_typeof(payload) <> 'array')"
    database.sql(f"CREATE TABLE {table} ({columns}, UNIQUE (payload) DEFERRABLE INITIALLY DEFERRED)")
    copy, stub = ingesting(start, database, table, *flags)
    bad = {0: (b"[]", "no_lists"), 7: (b"{", "needs JSON"), 8: (b"1e999999", "overflows"), 499: (b"1", "duplicate")}
    sent = [message(n, payload=bad[n % 500][0] if n % 500 in bad else b"%d" % n + b" " * 999) for n in range(3000)]
    acks = [answer.ack for answer in stub.publish_batch(iter(sent))]
    assert [ack.status for ack in acks] == [NACK if n % 500 in bad else ACK for n in range(3000)]
    assert all(bad[n % 500][1] in ack.reason for n, ack in enumerate(acks) if n % 500 in bad)
    assert [stub.publish(message(0, payload=each)).ack.status for each in (b"[]", b"-1")] == [NACK, ACK]
    copy.stop()
    stored = [str(n) for n in range(3000) if n % 500 not in bad]
    assert database.sql(f"SELECT payload FROM {table} ORDER BY id") == [*stored, "-1"]


def test_a_pipe_outlasts_a_postgres_restart(database, start):
    copy = start("-", f"{database.url}?table=piped&sslmode=disable&auto_create_table=true&application_name=a%20b")
    copy.process.stdin.write(b"before\n")
    copy.process.stdin.flush()
    eventually(lambda: database.count("piped") == 1)
    assert database.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'a b'") == ["1"]
    database.stop()
    copy.process.stdin.write(b"during\n")
    copy.process.stdin.close()
    copy.wait_for_log("waiting for Postgres")
    database.start()
    copy.wait()
    assert database.payloads("piped") == [b"before", b"during"]


def test_a_server_acknowledges_nothing_beyond_its_limit(database, start):
    copy, stub = ingesting(start, database, "limited", "--limit", "3")
    answers = stub.publish_batch(iter([message(n) for n in range(10)]))
    assert [next(answers).ack.status for _ in range(3)] == [ACK] * 3
    copy.wait()
    # The others are refused, or the stream is broken off.
    with suppress(grpc.RpcError):
        for answer in answers:
            assert answer.ack.status != ACK
    assert database.payloads("limited") == orders(range(3))
