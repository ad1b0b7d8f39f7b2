"""Batches to lists, JSON and Arrow, and from Arrow."""

import json
import threading
from pathlib import Path

import polars
import pyarrow
import pytest
from confluent_kafka import KafkaError, Message
from kafka.consumer.fetcher import ConsumerRecord
from orders import ORDER, SCHEMAS, avro, in_each_format, json_schema, proto, serializer

from schemaduct import Context, DecodeError, Deserializer, EncodeError, SchemaError

MANY = 3000
"""Enough orders for two threads."""


def kafka_message(client, value, offset, headers=()):
    known = {"topic": "t", "partition": 3, "offset": offset, "key": b"k", "value": value, "headers": list(headers)}
    if client == "confluent-kafka":
        return Message(**known, timestamp=(1, 1000 + offset))
    return ConsumerRecord(**dict.fromkeys(ConsumerRecord._fields) | known)._replace(timestamp=1000 + offset)


def rows(table):
    table = pyarrow.table(table)
    table.validate(full=True)
    return without_rest(table.to_pylist())


def without_rest(value):
    """An object of a JSON Schema has a column for the members that it does not declare."""
    if isinstance(value, dict):
        return {key: without_rest(inner) for key, inner in value.items() if (key, inner) != ("__rest", None)}
    return [without_rest(item) for item in value] if isinstance(value, list) else value


@in_each_format
def test_a_batch_keeps_its_order_in_every_form(registry, schema):
    encode, decode = serializer(registry, schema, threads=2), Deserializer(registry, threads=2)
    values = [ORDER | {"id": n} for n in range(MANY)]
    frames = encode.encode_batch(iter(values))
    assert decode.decode_batch(frames) == values
    assert [json.loads(text) for text in decode.to_json(frames)] == values
    assert rows(table := decode.to_arrow(frames)) == values and len(table) == MANY
    assert len(pyarrow.table(table).to_batches()) == 2
    assert encode.from_arrow(table) == frames


@in_each_format
def test_any_iterable_or_binary_array_is_a_batch(registry, schema):
    decode, frames = Deserializer(registry), [serializer(registry, schema)(ORDER), None]
    kinds = [pyarrow.binary(), pyarrow.large_binary(), pyarrow.binary_view()]
    arrays = [pyarrow.array([b"", *frames], kind)[1:] for kind in kinds]
    chunked = pyarrow.chunked_array([[frame] for frame in frames], pyarrow.binary())
    for batch in [tuple(frames), iter(frames), [bytearray(frames[0]), None], *arrays, chunked, polars.Series(frames)]:
        assert decode.decode_batch(batch) == [ORDER, None]
    assert rows(decode.to_arrow(chunked)) == [
        ORDER | {"__tombstone": False},
        dict.fromkeys(ORDER) | {"__tombstone": True},
    ]
    assert decode.decode_batch([]) == decode.to_json([]) == rows(decode.to_arrow([])) == []
    with pytest.raises(TypeError, match="array of binary"):
        decode.to_arrow(pyarrow.array(["text"]))


@pytest.mark.parametrize(("format", "has_unknown_id"), [("avro", True), ("protobuf", False), ("json", False)])
def test_a_bad_message_is_raised_or_returned(registry, format, has_unknown_id):
    schema = SCHEMAS[format]
    decode, frames = Deserializer(registry, threads=2), [serializer(registry, schema)(ORDER)] * MANY
    bad = [7, MANY - 2]
    frames[bad[0]] = frames[0].replace("é".encode(), b"\xff\xff")
    frames[bad[1]] = b"\0\0\0\0\x63" if has_unknown_id else frames[0][:-1]
    for convert in (decode.decode_batch, decode.to_json, decode.to_arrow):
        with pytest.raises(DecodeError, match="index 7") as caught:
            convert(frames)
        assert (caught.value.index, caught.value.path) == (7, ("note",))
    for convert in (decode.decode_batch, decode.to_json):
        found = [
            (at, each.index) for at, each in enumerate(convert(frames, errors="return")) if type(each) is DecodeError
        ]
        assert found == [(at, at) for at in bad]
    table = decode.to_arrow(frames, errors="return")
    assert [error.index for error in table.errors] == bad and rows(table) == [ORDER] * (MANY - 2)


def test_a_bad_value_or_row_is_raised_or_returned(registry):
    encode, values = serializer(registry, avro(id="int")), [{"id": 1}, {"id": 2**40}, {"id": 3}]
    for convert, batch in [(encode.encode_batch, values), (encode.from_arrow, pyarrow.Table.from_pylist(values))]:
        first, error, last = convert(batch, errors="return")
        assert (first, last) == (encode(values[0]), encode(values[2]))
        assert isinstance(error, EncodeError) and (error.index, error.path) == (1, ("id",))
        with pytest.raises(EncodeError, match="index 1"):
            convert(batch)
    for columns in [{"id": [True]}, {"id": [1], "colour": ["red"]}]:
        with pytest.raises(EncodeError, match=list(columns)[-1]):
            encode.from_arrow(pyarrow.table(columns), errors="return")


@in_each_format
def test_polars_reads_and_writes_a_table(registry, schema):
    encode = serializer(registry, schema)
    frame = polars.DataFrame(Deserializer(registry).to_arrow([encode(ORDER)]))
    assert without_rest(frame.to_dicts()) == [ORDER] and encode.from_arrow(frame) == [encode(ORDER)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (avro(id="int", gone="string"), avro(id="long", new=["null", "string"])),
        (proto("int32 id = 1; string gone = 2;"), proto("int64 id = 1; optional string new = 3;")),
        (avro(id="int", gone="string"), json_schema(id={"type": "integer"}, new={"type": "string"})),
    ],
)
@pytest.mark.parametrize("repeats", [1, MANY])
def test_versions_share_one_table(registry, old, new, repeats):
    first, second = (
        serializer(registry, old)({"id": 1, "gone": "a"}),
        serializer(registry, new)({"id": 2**40, "new": "b"}),
    )
    table = Deserializer(registry, threads=3).to_arrow([first] * repeats + [second] * repeats + [first])
    first, second = {"id": 1, "gone": "a", "new": None}, {"id": 2**40, "gone": None, "new": "b"}
    assert rows(table) == [first] * repeats + [second] * repeats + [first]


@pytest.mark.parametrize("library", [pyarrow.table, polars.DataFrame])
def test_what_a_column_has_no_room_for_encodes_back(registry, library):
    times = {
        name: {"type": "long", "connect.name": f"io.debezium.time.{name}"} for name in ("MicroTime", "MicroTimestamp")
    }
    cases = [
        (avro(**times), {"MicroTime": -3_600_000_000, "MicroTimestamp": 2**63 - 1}),
        (
            proto("google.protobuf.Timestamp x = 1;", "google/protobuf/timestamp.proto"),
            {"x": "2024-10-04T12:00:00.000000001Z"},
        ),
    ]
    for schema, value in cases:
        frames = [(encode := serializer(registry, schema))(value)]
        assert encode.from_arrow(library(Deserializer(registry).to_arrow(frames))) == frames


def test_types_that_no_column_holds_make_no_table(registry):
    frames = [serializer(registry, avro(id=kind))({"id": value}) for kind, value in [("long", 1), ("string", "a")]]
    with pytest.raises(SchemaError, match="field id: no column holds both"):
        Deserializer(registry).to_arrow(frames, errors="return")


def test_a_schema_fixes_the_columns(registry):
    decode, latest = Deserializer(registry), avro(id="long", new=["null", "string"])
    old, wider = serializer(registry, avro(id="int"))({"id": 1}), serializer(registry, avro(id="int", more="int"))
    table = decode.to_arrow([old, None, wider({"id": 1, "more": 2})], schema=latest, errors="return")
    assert pyarrow.table(table).schema == pyarrow.table(decode.to_arrow([], schema=latest)).schema
    assert rows(table) == [{"id": 1, "new": None, "__tombstone": False}, {"id": None, "new": None, "__tombstone": True}]
    assert [(error.index, error.path) for error in table.errors] == [(2, ("more",))]


@pytest.mark.parametrize("client", ["confluent-kafka", "kafka-python"])
def test_kafka_messages_bring_their_key_offset_timestamp_and_headers(registry, client):
    encode, decode = serializer(registry, SCHEMAS["avro"]), Deserializer(registry)
    bare = serializer(registry, SCHEMAS["avro"], id_placement="header")(ORDER, context := Context("t", headers=[]))
    messages = [kafka_message(client, *each) for each in [(encode(ORDER), 5), (None, 6), (bare, 7, context.headers)]]
    assert decode.decode_batch(messages) == [decode(message) for message in messages] == [ORDER, None, ORDER]
    table = pyarrow.table(decode.to_arrow(messages))
    assert table.select(
        ["id", "__key", "__partition", "__offset", "__timestamp", "__tombstone", "__topic"]
    ).to_pydict() == {
        "id": [ORDER["id"], None, ORDER["id"]],
        "__key": [b"k"] * 3,
        "__partition": [3] * 3,
        "__offset": [5, 6, 7],
        "__timestamp": [1005, 1006, 1007],
        "__tombstone": [False, True, False],
        "__topic": ["t"] * 3,
    }
    assert encode.from_arrow(table) == [encode(ORDER), None, encode(ORDER)]


def test_an_error_of_kafkas_is_no_tombstone(registry):
    with pytest.raises(DecodeError, match="error of Kafka's"):
        Deserializer(registry)(Message(error=KafkaError(KafkaError._PARTITION_EOF)))


@pytest.mark.parametrize("method", ["to_json", "to_arrow", "from_arrow"])
def test_a_batch_runs_on_several_threads_while_python_does(registry, method):
    encode, decode = serializer(registry, SCHEMAS["avro"], threads=2), Deserializer(registry, threads=2)
    batch = [encode(ORDER)] * (4 * MANY)
    batch = decode.to_arrow(batch) if method == "from_arrow" else batch
    convert, seen, done = getattr(encode if method == "from_arrow" else decode, method), threading.Event(), False
    convert(batch)

    def watch():
        """A worker exists only during a call, so to see one this must have the GIL then."""
        while not done:
            for task in Path("/proc/self/task").iterdir():
                try:
                    if (task / "comm").read_text() == "schemaduct-work\n":
                        seen.set()
                except OSError:
                    pass

    (watcher := threading.Thread(target=watch)).start()
    for _ in range(200):
        if not seen.is_set():
            convert(batch)
    done = True
    watcher.join()
    assert seen.is_set()


def test_a_tombstone_stays_one_in_a_table_of_a_given_schema(registry):
    encode = serializer(registry, schema := avro(id=["null", "long"]))
    frames = [encode({"id": None}), None]
    assert encode.from_arrow(Deserializer(registry).to_arrow(frames, schema=schema)) == frames


def test_a_table_is_given_no_row_and_no_zone_that_it_lacks(registry):
    structs = pyarrow.array([{"id": 1}, None])
    for table in (structs, pyarrow.chunked_array([structs])):
        with pytest.raises(EncodeError, match="a whole row is null"):
            serializer(registry, avro(id="long")).from_arrow(table)
    encode = serializer(registry, avro(at={"type": "long", "logicalType": "timestamp-micros"}))
    with pytest.raises(EncodeError, match="at"):
        encode.from_arrow(pyarrow.table({"at": pyarrow.array([1], pyarrow.timestamp("us"))}))
    assert encode.from_arrow(pyarrow.table({"at": pyarrow.array([1], pyarrow.timestamp("us", "UTC"))}))[0][5:] == b"\2"


def test_a_null_column_of_polars_is_refused_with_a_way_out(registry):
    encode, frame = serializer(registry, avro(id=["null", "long"])), polars.DataFrame({"id": [None]})
    with pytest.raises(TypeError, match="to_arrow"):
        encode.from_arrow(frame)
    assert encode.from_arrow(frame.to_arrow()) == [encode({"id": None})]
