"""schemaduct calls methods of a grpcio service, with Python's protobuf as the judge of the JSON."""

import base64
import json
import os
import re
import threading
from pathlib import Path

import pytest
from bridges import HERE, classes, descriptor_set, handler
from google.protobuf import json_format
from grpc_reflection.v1alpha import reflection, reflection_pb2

import grpc
from driver import TIMEOUT

DESCRIPTORS = descriptor_set(HERE / "protos", "events.proto")
POOL, Event, Request = classes(DESCRIPTORS, "events", "Event", "TailRequest")
PROTO = {"proto_path": HERE / "protos" / "events.proto"}


def events(topic):
    actor = {"user_name": "Zoë\n", "is_admin": True}
    return [
        Event(event_id=2**63 - 1, topic=topic, level="ALERT", created_at={"seconds": 1, "nanos": 5000}, actor=actor),
        Event(),
        Event(body=b"\xff\0", score=float("inf"), level=7),
    ]


def service(tail=lambda request, _: iter(events(request.topic))):
    reflect = reflection.ReflectionServicer(["events.EventService"], POOL).ServerReflectionInfo
    return {
        "events.EventService": {
            "Tail": handler("unary_stream", tail, Request),
            "Echo": handler("unary_unary", lambda request, _: request, Request),
        },
        reflection.SERVICE_NAME: {
            "ServerReflectionInfo": handler("stream_stream", reflect, reflection_pb2.ServerReflectionRequest)
        },
    }


def call(url, method="Tail", schema=PROTO, **more):
    return {
        "input": {"grpc": {"url": url, "service_name": "events.EventService", "method_name": method, **schema, **more}}
    }


def printed(run):
    return [json.loads(line) for line in run.lines()]


def canonical(messages):
    return [json_format.MessageToDict(each) for each in messages]


def test_the_published_config_runs_as_printed(start, grpcio, authority, tmp_path):
    """Only its URL is changed, and the host's roots are the test's."""
    found = list(Path(os.environ["INTEROP_DOCUMENTS"]).glob("004_*.txt"))
    if not found:
        pytest.skip("there is no document 004")
    config = re.search(r"(?m)^input:\n(  .*\n)+", found[0].read_text())[0]
    address = grpcio(service(), credentials=authority.server_credentials())
    config, changes = re.subn(r"(?<=url: https://)\S+", address, config)
    assert changes == 1
    (tmp_path / "here" / "proto").mkdir(parents=True)
    (tmp_path / "here" / "proto" / "events.bin").write_bytes(DESCRIPTORS)
    run = start(config, name="here", env={"SSL_CERT_FILE": authority.ca})
    assert printed(run.ended()) == canonical(events("audit"))


@pytest.mark.parametrize("schema", [PROTO, {"reflection": True}])
def test_the_schema_comes_from_proto_files_or_from_the_server(start, grpcio, schema):
    run = start(call(grpcio(service()), schema=schema, request='{"topic": "t"}'))
    assert printed(run.ended()) == canonical(events("t"))


def test_the_schema_gives_a_request_its_types(start, grpcio):
    request = {
        "topic": "true",
        "from_start": True,
        "afterId": 2**63 - 1,
        "levels": ["INFO", 2],
        "flags": {"a.b/c": True, "": False},
        "actor": {"user_name": " 007 ", "isAdmin": True},
        "extra": {"note": ["x", None]},
    }
    address, wanted = grpcio(service()), canonical([json_format.ParseDict(request, Request())])
    assert printed(start(call(address, "Echo", request=request)).ended()) == wanted
    dotted = {"request.actor.is_admin": "true", "request.actor.user_name": "me"}
    assert printed(start(call(address, "Echo", **dotted)).ended()) == [{"actor": {"userName": "me", "isAdmin": True}}]


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"method_name": "Upload"}, "takes a stream of requests"),
        ({"method_name": "Tial"}, "did you mean `Tail`?"),
        ({"service_name": "EventService"}, "events.EventService"),
        ({"request": {"topik": "t"}}, "topik"),
        ({"request": {"extra": {"n": 1}}}, "give the whole request as JSON text"),
    ],
)
def test_a_call_that_cannot_be_made_is_refused_before_any_output(start, grpcio, more, said):
    run = start(call(grpcio(service()), **more) | {"output": {"file": {"path": "made"}}})
    assert said in run.ended(2).log() and not (run.folder / "made").exists()


def test_a_response_that_does_not_decode_is_a_failed_record(start, grpcio):
    config = call(grpcio(service(lambda *_: iter([Event(event_id=1), b"\x12\x05x", Event(event_id=3)]))))
    run = start(config).ended(1)
    assert printed(run) == [{"eventId": "1"}] and re.search("failed on response 2 .* no events.Event", run.log())

    connectors = [
        {"id": "in", "type": "source", "plugin": "builtin:grpc", "settings": config["input"]["grpc"]},
        {"id": "out", "type": "destination", "plugin": "builtin:file", "settings": {"path": "-"}},
    ]
    queue = {"plugin": "builtin:file", "settings": {"path": "dead"}, "window-size": 0}
    run = start({"version": "2.2", "pipelines": [{"id": "p", "connectors": connectors, "dead-letter-queue": queue}]})
    assert [record["payload"]["after"] for record in printed(run.ended())] == [{"eventId": "1"}, {"eventId": "3"}]
    letter = json.loads((run.folder / "dead").read_text())
    assert base64.b64decode(letter["payload"]["after"]["payload"]["after"]) == b"\x12\x05x"
    assert letter["metadata"]["conduit.dlq.nack.node.id"] == "p:in"


def test_a_stream_that_breaks_or_falls_silent_is_called_again_until_it_is_refused(start, grpcio):
    headers, over = [], threading.Event()

    def tail(_, context):
        headers.append(dict(context.invocation_metadata()))
        yield Event(event_id=len(headers))
        if len(headers) == 2:
            over.wait(TIMEOUT)
        context.abort(grpc.StatusCode.UNAVAILABLE if len(headers) < 3 else grpc.StatusCode.PERMISSION_DENIED, "no")

    more = {"idle_stream_timeout_ms": 1000, "bearer_token": "t", "api_key": "k", "metadata": {"x-id-bin": "/wA"}}
    run = start(call(grpcio(service(tail)), **more)).ended(1)
    over.set()
    assert [event["eventId"] for event in printed(run)] == ["1", "2", "3"] and "PERMISSION_DENIED: no" in run.log()
    assert headers[0].items() >= {"authorization": "Bearer t", "x-api-key": "k", "x-id-bin": b"\xff\0"}.items()


def test_a_method_that_fails_is_not_called_for_ever(start, grpcio):
    def tail(*_):
        yield Event(event_id=1)
        raise ValueError("a fault of the service")

    run = start(call(grpcio(service(tail)))).ended(1)
    assert printed(run) == [{"eventId": "1"}] and "UNKNOWN" in run.log()


def test_an_open_stream_outlasts_the_deadline_of_a_call_but_not_its_own(start, grpcio):
    over = threading.Event()

    def tail(*_):
        over.wait(1)
        yield Event(event_id=1)
        over.wait(TIMEOUT)

    run = start(call(grpcio(service(tail)), request_timeout_ms=100, overall_timeout_ms=3000)).ended()
    over.set()
    assert printed(run) == [{"eventId": "1"}]
