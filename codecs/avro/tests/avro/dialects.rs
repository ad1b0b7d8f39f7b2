//! The forms of Benthos. tests/interop/benthos compares them with its own libraries.

use schemaduct_avro::{DecodeOptions, Decoder, Dialect, EncodeOptions, Encoder};
use schemaduct_value::{Arena, DatumSink, DatumSource};

use crate::{bytes, decode_with, encode_with, holder, quoted, refused, schema};

const WRAPPED: Dialect = Dialect::AvroJson { raw_unions: false };
const RAW: Dialect = Dialect::AvroJson { raw_unions: true };
const NATIVE: Dialect = Dialect::Native { raw_unions: true, debezium: true };
const PRICE: &str = "{'type':'bytes','logicalType':'decimal','precision':9,'scale':2}";

fn codecs(dialect: Dialect, field_type: &str, accept_numerals: bool) -> (Decoder, Encoder) {
    let schema = schema(&holder(field_type));
    let decoder = Decoder::new(&schema, DecodeOptions { dialect, ..Default::default() });
    (decoder, Encoder::new(&schema, EncodeOptions { dialect, accept_numerals, ..Default::default() }))
}

fn encode(dialect: Dialect, field_type: &str, json: &str) -> Result<Vec<u8>, String> {
    encode_with(&mut codecs(dialect, field_type, true).1, &quoted(&format!("{{'a':{json}}}")))
}

#[track_caller]
fn both_ways(dialect: Dialect, field_type: &str, hex: &str, json: &str) {
    let decoded = decode_with(&mut codecs(dialect, field_type, true).0, &bytes(hex));
    assert_eq!(decoded, Ok(quoted(&format!("{{'a':{json}}}"))), "{field_type}");
    assert_eq!(encode(dialect, field_type, json), Ok(bytes(hex)), "{field_type}");
}

fn logical(base: &str, name: &str) -> String {
    format!("{{'type':'{base}','logicalType':'{name}'}}")
}

#[test]
fn avro_json_has_base_types_under_the_names_of_goavro() {
    let uuid = "{'type':'fixed','name':'n.Id','size':16,'logicalType':'uuid'}";
    for (branch, hex, name, value) in [
        ("'bytes'", "04 e9 41", "bytes", "'éA'"),
        (PRICE, "04 41 d2", "bytes.decimal", "'AÒ'"),
        (&logical("int", "date"), "20", "int.date", "16"),
        (&logical("long", "timestamp-micros"), "20", "long.timestamp-micros", "16"),
        (&logical("long", "timestamp-nanos"), "20", "long", "16"),
        (uuid, &"ff ".repeat(16), "n.Id", &format!("'{}'", "ÿ".repeat(16))),
        ("'double'", "00 00 00 00 00 00 f8 7f", "double", "'NaN'"),
    ] {
        let (union, hex) = (format!("['null',{branch}]"), format!("02 {hex}"));
        both_ways(WRAPPED, &union, &hex, &format!("{{'{name}':{value}}}"));
        both_ways(RAW, &union, &hex, value);
        assert_eq!(encode(WRAPPED, &union, value), Ok(bytes(&hex)));
    }
    refused(encode(RAW, "'bytes'", "'€'"), "'€' stands for no byte");
}

#[test]
fn native_values_are_numbers_and_timestamps() {
    let debezium = |base, name| format!("{{'type':'{base}','connect.name':'io.debezium.time.{name}'}}");
    for (field_type, hex, json) in [
        ("'bytes'", "04 e9 41", "'6UE='"),
        (PRICE, "04 04 d2", "12.34"),
        (&logical("int", "date"), "20", "'1970-01-17T00:00:00Z'"),
        (&logical("int", "date"), "fe ff ff ff 0f", "2147483647"),
        (&logical("int", "time-millis"), "20", "'0001-01-01T00:00:00.016Z'"),
        (&logical("long", "local-timestamp-micros"), "20", "'1970-01-01T00:00:00.000016Z'"),
        (&debezium("int", "Date"), "20", "'1970-01-17T00:00:00Z'"),
        (&debezium("long", "MicroTime"), "20", "'1970-01-01T00:00:00.000016Z'"),
        (&debezium("int", "Year"), "d0 1f", "2024"),
    ] {
        both_ways(NATIVE, field_type, hex, json);
    }
    let price = "['null',{'type':'fixed','name':'P','size':2,'logicalType':'decimal','precision':4,'scale':2}]";
    both_ways(Dialect::Native { raw_unions: false, debezium: false }, price, "02 04 d2", "{'fixed.decimal':12.34}");
    refused(encode(NATIVE, &logical("int", "date"), "'1970-01-17T00:00:01Z'"), "1970-01-17T00:00:01Z");
}

#[test]
fn a_raw_union_is_bare_and_an_encoder_does_not_guess_its_branch() {
    let record = |name| format!("{{'type':'record','name':'{name}','fields':[{{'name':'n','type':'int'}}]}}");
    let union = format!("[{},{}]", record("Paid"), record("Refunded"));
    assert_eq!(decode_with(&mut codecs(RAW, &union, true).0, &bytes("02 02")), Ok(quoted("{'a':{'n':1}}")));
    refused(encode(RAW, &union, "{'n':1}"), "fits several branches");
}

#[test]
fn text_that_may_be_either_a_number_or_its_bytes_is_refused() {
    // As bytes, "12" is 125.94.
    refused(encode(RAW, PRICE, "'12'"), "may be a number, or the bytes of another one");
    refused(encode(RAW, PRICE, "'a dozen'"), "is not the bytes of a decimal");
    assert_eq!(encode(RAW, PRICE, "'12.34'"), Ok(bytes("04 04 d2")));
    assert_eq!(encode(RAW, PRICE, "12"), Ok(bytes("04 04 b0")));
    assert_eq!(encode(NATIVE, PRICE, "'12'"), Ok(bytes("04 04 b0")));
    assert_eq!(encode_with(&mut codecs(RAW, PRICE, false).1, r#"{"a":"12"}"#), Ok(bytes("04 31 32")));

    let (arena, (mut decoder, mut encoder), mut out) = (Arena::default(), codecs(RAW, PRICE, true), Vec::new());
    let mut sink = DatumSink::new(&arena);
    decoder.decode(&bytes("04 31 32"), &mut sink).unwrap();
    let decoded = sink.take();
    encoder.encode(&mut DatumSource::new(&decoded), &mut out).unwrap();
    assert_eq!(out, bytes("04 31 32"));
    // Our own form would take such text for a number, or for base64.
    let mut lossless = codecs(Dialect::Lossless, PRICE, false).1;
    assert!(lossless.encode(&mut DatumSource::new(&decoded), &mut out).is_err());
}
