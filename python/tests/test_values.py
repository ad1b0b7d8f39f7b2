"""What each type becomes in Python, and which Python values each field takes."""

import collections
import enum
import json
import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from random import Random
from types import MappingProxyType
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from driver import SEED, avro_long
from orders import ORDER, SCHEMAS, avro, in_each_format, json_schema, logical, proto, record, same, serializer

from schemaduct import DecodeError, Deserializer, EncodeError, NanoDatetime, Schema

MILLIS, LOCAL = logical("long", "timestamp-millis"), logical("long", "local-timestamp-micros")
DATE, MONEY = logical("int", "date"), logical("bytes", "decimal", precision=5, scale=2)
NOON = datetime(2024, 10, 4, 12, tzinfo=UTC)
DURATION, A_MONTH = (
    logical("fixed", "duration", size=12) | {"name": "Span"},
    {"months": 1, "days": 0, "milliseconds": 0},
)
CARD, CASH = record("shop.Card", last="string"), record("shop.Cash", last="string")
TIMESTAMP = proto("google.protobuf.Timestamp x = 1;", "google/protobuf/timestamp.proto")


class Colour(enum.StrEnum):
    RED = "red"


def round_trip(registry, schema, value, **arguments):
    return Deserializer(registry, **arguments)(serializer(registry, schema)({"x": value}))["x"]


@in_each_format
def test_a_value_comes_back_and_none_passes_through(registry, schema):
    encode, decode = serializer(registry, schema), Deserializer(registry)
    frame = encode(ORDER)
    assert all(same(decode(kind(frame)), ORDER) for kind in (bytes, bytearray, memoryview))
    assert (encode(None), decode(None)) == (None, None)


@pytest.mark.parametrize(
    ("kind", "given", "found"),
    [
        (MILLIS, NOON.astimezone(ZoneInfo("Asia/Tokyo")), NOON),
        (MILLIS, NOON.astimezone(timezone(timedelta(seconds=-1))), NOON),
        (
            MILLIS,
            datetime(2024, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=1),
            NOON.replace(2024, 10, 27, 1, 30),
        ),
        (MILLIS, -1, datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC)),
        (LOCAL, datetime.min, datetime.min),
        (logical("long", "timestamp-nanos"), NOON, int(NOON.timestamp()) * 10**9),
        (logical("long", "time-micros"), time.max, time.max),
        (MONEY, Decimal("1E+2"), Decimal("100.00")),
        (MONEY, 12.3, Decimal("12.30")),
        (logical("string", "uuid"), UUID(int=5), UUID(int=5)),
        (logical("string", "uuid"), "no UUID", "no UUID"),
        ({"type": "int", "connect.name": "io.debezium.time.Date"}, 3653, date(1980, 1, 2)),
        (DURATION, timedelta(45, 1.5), timedelta(45, 1.5)),
        (["null", "string", DURATION], timedelta(0), timedelta(0)),
        (DURATION, A_MONTH, A_MONTH),
        (record("shop.Span", **dict.fromkeys(A_MONTH, "int")), dict.fromkeys(A_MONTH, 0), dict.fromkeys(A_MONTH, 0)),
        ("float", 0.1, 0.10000000149011612),
        ("double", 3, 3.0),
        ("double", float("-inf"), float("-inf")),
        (["float", "double"], 0.1, 0.1),
        (["null", "float"], 0.5, 0.5),
        (["long", "double"], 2.0, 2.0),
        (["double", "long"], 2, 2),
        (["long", "boolean"], True, True),
        (["string", "bytes"], b"a", b"a"),
        (["bytes", "string"], "YQ==", "YQ=="),
        (["string", MILLIS], NOON, NOON),
        ("string", Colour.RED, "red"),
        ("bytes", bytearray(b"a"), b"a"),
        ({"type": "array", "items": "long"}, (1, 2), [1, 2]),
        ({"type": "array", "items": "long"}, range(2), [0, 1]),
        ({"type": "map", "values": "long"}, MappingProxyType({"a": 1}), {"a": 1}),
        ({"type": "map", "values": "long"}, collections.OrderedDict(a=1), {"a": 1}),
    ],
)
def test_an_avro_field_takes(registry, kind, given, found):
    assert same(round_trip(registry, avro(x=kind), given), found)


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        ("long", True, "expected an integer, found a boolean"),
        (["null", "long", "string"], True, "fits no branch"),
        ("double", False, "found a boolean"),
        ("boolean", 1, "expected a boolean"),
        ("boolean", "no", "expected a boolean"),
        ("int", 2**31, "out of range"),
        ("long", 2**63, "out of range"),
        ("long", 10**5000, "digits"),
        ("long", 1.5, "not a whole number"),
        ("long", None, "found null"),
        ("double", 2**53 + 1, "would be rounded"),
        ("float", 1e300, "32-bit float"),
        ("string", 5, "expected a string"),
        ("string", float("nan"), "expected a string"),
        ("string", b"\xff", "not UTF-8"),
        ("string", "\ud800", "surrogate"),
        ("string", object(), "type object cannot be encoded"),
        (MILLIS, NOON.replace(tzinfo=None), "found a local timestamp"),
        (["null", MILLIS], NOON.replace(tzinfo=None), "found a local timestamp"),
        (MILLIS, NOON.replace(microsecond=1), "finer than"),
        (MILLIS, NOON.date(), "found a date"),
        (MILLIS, NOON.timestamp(), "found a double"),
        (MILLIS, datetime.min.replace(tzinfo=timezone.max), "outside the years"),
        (LOCAL, NOON, "found a timestamp"),
        (DATE, NOON, "found a timestamp"),
        ("long", NOON, "found a timestamp"),
        (logical("int", "time-millis"), time(1, tzinfo=UTC), "has a zone"),
        (MONEY, Decimal("0.001"), "0.001"),
        (MONEY, Decimal("1000.00"), "1000"),
        (MONEY, Decimal("NaN"), "NaN"),
        ({"type": "fixed", "name": "Pair", "size": 2}, b"a", "expected 2 bytes"),
        ({"type": "enum", "name": "Suit", "symbols": ["A"]}, "B", "Suit"),
        ({"type": "array", "items": "string"}, "abc", "expected an array"),
        ({"type": "array", "items": "long"}, {1, 2}, "type set cannot be encoded"),
        ({"type": "map", "values": "long"}, {1: 2}, "expected a str as a key, found int"),
        ([CARD, CASH], {"last": "1"}, 'name one, as in ("shop.Card", value)'),
    ],
    ids=lambda each: each if isinstance(each, str) and each.isascii() else "",
)
def test_an_avro_field_refuses(registry, kind, value, reason):
    with pytest.raises(EncodeError) as caught:
        serializer(registry, avro(x=kind))({"x": value})
    assert caught.value.path == ("x",) and reason in caught.value.reason


@in_each_format
@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"id": True}, ("id",)),
        ({"items": [{"price": 1.0}, {"price": "dear"}]}, ("items", 1, "price")),
        ({"items": [{"price": 1.0, "colour": "red"}]}, ("items", 0, "colour")),
    ],
)
def test_an_error_has_the_path_of_its_field(registry, schema, change, path):
    encode = serializer(registry, schema)
    with pytest.raises(EncodeError) as caught:
        encode(ORDER | change)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.path, copy.reason, str(copy)) == (path, caught.value.reason, str(caught.value))
    assert Deserializer(registry)(encode(ORDER)) == ORDER


@in_each_format
def test_an_unknown_key_is_dropped_only_on_request(registry, schema):
    with pytest.raises(EncodeError, match="colour"):
        serializer(registry, schema)(ORDER | {"colour": None})
    assert Deserializer(registry)(serializer(registry, schema, unknown_fields="drop")(ORDER | {"colour": 1})) == ORDER


def test_a_symbol_is_not_written_as_a_uuid(registry):
    schema = avro(x=[logical("string", "uuid"), {"type": "enum", "name": "Who", "symbols": ["NOBODY"]}])
    assert serializer(registry, schema)({"x": "NOBODY"})[5:] == b"\x02\x00"


def test_a_branch_is_chosen_by_name(registry):
    schema = avro(x=[CARD, CASH, "int", "long"])
    for given in [("shop.Cash", {"last": "1"}), {"-type": "shop.Cash", "last": "1"}]:
        assert round_trip(registry, schema, given, unions="records") == ("shop.Cash", {"last": "1"})
    assert round_trip(registry, schema, ("long", 5), unions="all") == ("long", 5)


@pytest.mark.parametrize(
    ("kind", "stored"),
    [(MILLIS, 253402300800000), (MILLIS, 2**63 - 1), (DATE, -719163), (logical("int", "time-millis"), 86400000)],
)
def test_a_time_that_python_cannot_hold_stays_its_integer(registry, kind, stored):
    for schema, branch in [(avro(x=kind), b""), (avro(x=["null", "string", kind]), b"\x04")]:
        frame = serializer(registry, schema)({"x": stored})
        assert frame[5:] == branch + avro_long(stored) and same(Deserializer(registry)(frame), {"x": stored})


def test_protobufs_nanoseconds_are_kept(registry):
    moment = round_trip(registry, TIMESTAMP, "2024-10-04T12:00:00.000001002Z")
    assert isinstance(moment, NanoDatetime) and (moment.microsecond, moment.nanosecond) == (1, 2)
    assert same(round_trip(registry, TIMESTAMP, pickle.loads(pickle.dumps(moment))), moment)
    assert round_trip(registry, avro(x=logical("long", "timestamp-nanos")), moment) % 10**9 == 1002
    assert type(round_trip(registry, TIMESTAMP, NOON)) is datetime
    for schema, value in [
        (avro(x=logical("long", "timestamp-micros")), moment),
        (TIMESTAMP, NOON.replace(tzinfo=None)),
    ]:
        with pytest.raises(EncodeError):
            round_trip(registry, schema, value)


def test_a_timedelta_is_written_exactly_or_refused(registry):
    schema = proto("google.protobuf.Duration x = 1;", "google/protobuf/duration.proto")
    assert round_trip(registry, schema, timedelta(-1, microseconds=1)) == "-86399.999999s"
    for value, part in [(timedelta(microseconds=1), "milliseconds"), (timedelta(-1), "days")]:
        with pytest.raises(EncodeError) as caught:
            round_trip(registry, avro(x=DURATION), value)
        assert caught.value.path == ("x", part)


def test_protobufs_options_and_unknown_fields(registry):
    encode = serializer(registry, proto("int32 a_b = 1; E e = 2; map<int32, bool> m = 3; enum E { A = 0; B = 1; }"))
    frame = encode({"e": "B", "m": {5: True}}) + b"\x20\x07"
    value = Deserializer(registry)(frame)
    assert value == {"a_b": 0, "e": "B", "m": {"5": True}, "@unknown": b"\x20\x07"} and encode(value) == frame
    decode = Deserializer(registry, names="json", enums="number", unknown_fields="drop")
    assert decode(frame) == {"aB": 0, "e": 1, "m": {"5": True}}
    assert Deserializer(registry, emit_defaults=False)(encode({})) == {}


def test_json_numbers_keep_their_digits(registry):
    encode = serializer(registry, Schema("{}", "json"))
    frame = encode(1)[:5] + (text := b"[0.1,1.0,1e2,0.10000000000000000001,1e999,18446744073709551616,-7]")
    exact = [0.1, 1.0, 100.0, Decimal("0.10000000000000000001"), Decimal("1e999"), 2**64, -7]
    assert same(Deserializer(registry)(frame), exact)
    assert same(Deserializer(registry, plain_json=True)(frame), json.loads(text))
    assert same(Deserializer(registry)(encode(exact)), exact)
    with pytest.raises(EncodeError, match="no number in JSON"):
        encode([float("nan")])


def test_json_is_validated_when_it_is_written_and_on_request_when_it_is_read(registry):
    schema = json_schema(x={"type": "integer", "minimum": 0})
    with pytest.raises(EncodeError):
        serializer(registry, schema)({"x": -1})
    frame = serializer(registry, schema, validate=False)({"x": -1})
    assert Deserializer(registry)(frame) == {"x": -1}
    strict = Deserializer(registry, validate=True)
    for decode in (strict, strict.to_json, lambda frame: strict.to_arrow([frame])):
        with pytest.raises(DecodeError) as caught:
            decode(frame)
        assert caught.value.path == ("x",)


def test_records_of_one_size_do_not_share_keys_or_values(registry):
    encode, decode = serializer(registry, json_schema(**dict.fromkeys("abcdefgh", True))), Deserializer(registry)
    values = [dict(zip(keys, range(7), strict=True)) for keys in ("abcdefg", "abcdefg", "abcdefh", "agfedcb")]
    values.append(dict.fromkeys("abcdefg"))
    assert [list(decode(encode(value)).items()) for value in values] == [list(value.items()) for value in values]


def test_more_keys_than_are_remembered(registry):
    keys = {str(n): n for n in range(40_000)}
    assert round_trip(registry, avro(x={"type": "map", "values": "long"}), keys) == keys


def test_a_readers_schema_shapes_each_message(registry):
    frame = serializer(registry, avro(id="int", gone="string"))({"id": 1, "gone": ""})
    decode = Deserializer(registry, reader_schema=avro(id="double", new=["null", "string"]))
    assert same(decode(frame), {"id": 1.0, "new": None})


@pytest.mark.parametrize(
    "schema",
    [
        avro(x=["null", "shop.Order"]),
        proto("Order x = 1;"),
        Schema("{}", "json"),
        Schema('{"properties": {"x": {"$ref": "#"}}}', "json"),
    ],
)
def test_a_value_that_holds_itself_is_refused(registry, schema):
    value = {}
    value["x"] = value
    with pytest.raises(EncodeError, match="limits_nesting"):
        serializer(registry, schema)(value)


def test_code_that_runs_meanwhile_cannot_change_the_value_or_lose_ctrl_c(registry):
    class Zone(tzinfo):
        def utcoffset(self, _):
            return action() or timedelta(0)

    def interrupt():
        raise KeyboardInterrupt

    encode, moment = serializer(registry, avro(x=MILLIS, y="long")), NOON.replace(tzinfo=Zone())
    value = {"x": moment, "y": 1}
    action = value.clear
    assert Deserializer(registry)(encode(value)) == {"x": NOON, "y": 1}
    action = interrupt
    with pytest.raises(KeyboardInterrupt):
        encode.encode_batch([{"x": moment, "y": 1}], errors="return")


@in_each_format
def test_a_damaged_message_is_an_exception(registry, schema):
    frame, decode, random = serializer(registry, schema)(ORDER), Deserializer(registry), Random(SEED)
    for bad in [b"", b"text", frame[:-1], frame + b"\xff", b"\0\0\0\0\x63\0", frame.replace("é".encode(), b"\xff\xff")]:
        with pytest.raises(DecodeError):
            decode(bad)
    places = [random.randrange(5, len(frame)) for _ in range(300)]
    damaged = [frame[:at] + random.randbytes(1) + frame[at + 1 :] for at in places]
    failed = [isinstance(each, DecodeError) for each in decode.decode_batch(damaged, errors="return")]
    assert failed == [isinstance(each, DecodeError) for each in decode.to_json(damaged, errors="return")]
    assert any(failed) and decode(frame) == ORDER


def test_what_is_no_message_is_a_type_error(registry):
    decode, encode = Deserializer(registry), serializer(registry, SCHEMAS["avro"])
    calls = [(decode, "text"), (decode, 5), (decode.decode_batch, b"\0"), (decode.to_arrow, ["text"])]
    for call, argument in [*calls, (encode.encode_batch, ORDER), (encode.from_arrow, [ORDER])]:
        with pytest.raises(TypeError, match="expected"):
            call(argument)


def test_a_map_keeps_a_key_that_looks_like_a_hint(registry):
    value = {"tags": {"-type": "map", "a": "b"}}
    encode = serializer(registry, avro(tags=["null", {"type": "map", "values": "string"}]))
    assert Deserializer(registry)(encode(value)) == value


def test_nanoseconds_survive_a_change_of_zone_or_day():
    at, day = NanoDatetime(2024, 10, 4, tzinfo=UTC), timedelta(days=1)
    at.nanosecond = 7
    moved = [at.astimezone(ZoneInfo("Asia/Tokyo")), at.replace(day=5), at + day, day + at, at - day]
    assert [each.nanosecond for each in moved] == [7] * 5
    assert (at.replace(microsecond=0).nanosecond, at - at) == (0, timedelta())
