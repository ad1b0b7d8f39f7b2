//! The frames of each wire format.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use schemaduct_registry_client::{ErrorKind, Format, MemorySource, Resolved, Result, Schema, SchemaId, Uuid};
use schemaduct_serdes::wire::IdPlacement::{self, Header, Prefix};
use schemaduct_serdes::wire::{Apicurio, Framer, Indexes, Inflater, Layout, SchemaHeaders, Selector, Side, WireFormat};
use schemaduct_serdes::{DecodeOptions, Deserializer, EncodeOptions, EncodePlan, SchemaOrigin};
use schemaduct_value::Limits;

use crate::{ID, ORDER, assert_fails};

const UUID: &[u8; 16] = b"0123456789abcdef";
const GUID: SchemaId = SchemaId::Guid(Uuid::from_bytes(*UUID));
const GLUE: Layout = Layout::Glue { compress: false };
const ZLIB: Layout = Layout::Glue { compress: true };
const V2: Layout = Layout::Apicurio(Apicurio::V2);
const V3: Layout = Layout::Apicurio(Apicurio::V3);
/// Sorted, its messages are A, Z, Z.MEntry and Z.N.
const FILE: &str = "syntax = 'proto3'; package p;
    message Z { message N { int32 n = 1; } map<string, int32> m = 1; } message A { int32 a = 1; }";

type Headers<'a> = &'a [(&'a str, &'a [u8])];

fn find<'a>(headers: Headers<'a>) -> Option<SchemaHeaders<'a>> {
    SchemaHeaders::find(Side::Value, headers.iter().map(|&(name, value)| (name.as_bytes(), Some(value))))
}

/// Decodes with a registry that has `schema` under the ID 7 and under [`GUID`].
fn decode(layout: Layout, schema: &Schema, data: &[u8], headers: Headers<'_>) -> Result<String> {
    let schemas = MemorySource::new();
    [ID, GUID].into_iter().for_each(|id| schemas.insert(id, schema.clone()));
    let limits = Limits { message_bytes: 10_000, ..Limits::default() };
    let options = DecodeOptions { wire: layout.into(), ..DecodeOptions::new(limits) };
    let (mut deserializer, mut json) = (Deserializer::new(Arc::new(schemas), options), Vec::new());
    deserializer.resolve(data, find(headers).as_ref())?.decode_json(&mut json).unwrap();
    Ok(String::from_utf8(json).unwrap())
}

fn plan(layout: Layout, at: IdPlacement, id: SchemaId, schema: &Schema, message: &str) -> Result<EncodePlan, String> {
    let text = Resolved { root: schema.clone().into(), dependencies: Vec::new() };
    let options = EncodeOptions { wire: layout.into(), id_placement: at, ..EncodeOptions::new(Limits::default()) };
    let origin = SchemaOrigin { id: Some(id), text, message: Some(message.into()) };
    EncodePlan::new(&origin, &options).map_err(|error| error.to_string())
}

fn encode(plan: &EncodePlan, json: &str) -> Vec<u8> {
    let mut frame = Vec::new();
    plan.encode_json(json.as_bytes(), &mut frame, &mut Default::default()).unwrap();
    frame
}

#[test]
fn each_wire_format_selects_a_protobuf_message_in_its_own_way() {
    let with = |has_type_ref, has_indexes| Layout::Apicurio(Apicurio { has_type_ref, has_indexes, ..Apicurio::V3 });
    let (seven, name) = (&7u64.to_be_bytes()[..], ("apicurio.protobuf.type", &b"A"[..]));
    let cases: [(Layout, SchemaId, &str, &[u8], Headers<'_>); 13] = [
        (Layout::Confluent, ID, "p.A", b"\0\0\0\0\x07\x02\x02", &[]),
        (Layout::Confluent, ID, "p.Z.N", b"\0\0\0\0\x07\x04\0\0", &[]),
        (Layout::Confluent, GUID, "p.A", b"\x010123456789abcdef\x02\x02", &[]),
        (Layout::Confluent, GUID, "p.A", b"", &[("__value_schema_id", b"\x010123456789abcdef\x02\x02")]),
        (GLUE, GUID, "p.A", b"\x03\x000123456789abcdef\0", &[]),
        (GLUE, GUID, "p.Z.N", b"\x03\x000123456789abcdef\x03", &[]),
        (V3, ID, "p.A", b"\0\0\0\0\x07\x03\x0a\x01A", &[]),
        (V3, ID, "p.A", b"\x03\x0a\x01A", &[("apicurio.value.contentId", seven), name]),
        (V2, ID, "p.A", b"\0\0\0\0\0\0\0\0\x07\x03\x0a\x01A", &[]),
        (V2, ID, "p.A", b"", &[("apicurio.value.globalId", seven), name]),
        (with(false, true), ID, "p.Z.N", b"\0\0\0\0\x07\x04\0\0", &[]),
        (with(true, true), ID, "p.Z.N", b"\0\0\0\0\x07\x03\x0a\x01N\x04\0\0", &[]),
        (with(false, false), ID, "p.A", b"", &[("apicurio.value.contentId", seven), name]),
    ];
    let schema = Schema::new(Format::Protobuf, FILE);
    for (layout, id, message, prefix, headers) in cases {
        let json = if message == "p.A" { r#"{"a":5}"# } else { r#"{"n":5}"# };
        let plan = plan(layout, if headers.is_empty() { Prefix } else { Header }, id, &schema, message).unwrap();
        let frame = encode(&plan, json);
        assert_eq!(frame, [prefix, b"\x08\x05"].concat(), "{layout:?}");
        assert_eq!(Vec::from_iter(plan.framer().headers(Side::Value)), headers);
        assert_eq!(decode(layout, &schema, &frame, headers).unwrap(), json);
    }
}

#[test]
fn only_confluent_leaves_out_the_length_of_root_bytes() {
    let schema = Schema::new(Format::Avro, r#""bytes""#);
    for (layout, frame) in [(Layout::Confluent, &b"\0\0\0\0\x07hi"[..]), (V3, b"\0\0\0\0\x07\x04hi")] {
        assert_eq!(encode(&plan(layout, Prefix, ID, &schema, "").unwrap(), r#""aGk=""#), frame);
        assert_eq!(decode(layout, &schema, frame, &[]).unwrap(), r#""aGk=""#);
    }
}

#[test]
fn zlib_is_read_up_to_the_limit_and_its_faults_are_named() {
    let zlib = |data: &[u8]| [b"\x03\x05", &UUID[..], data].concat();
    let (order, by_java) = (Schema::new(Format::Avro, ORDER), b"\x78\x9c\x63\x02\0\0\x03\0\x03");
    assert_eq!(decode(GLUE, &order, &zlib(by_java), &[]).unwrap(), r#"{"id":1}"#);
    let cases: [(&[u8], &str); 4] = [
        (b"", "cut short"),
        (&by_java[..8], "cut short"),
        (&[&by_java[..], b"xy"].concat(), "2 bytes follow"),
        (&[&by_java[..8], b"\x04"].concat(), "damaged"),
    ];
    for (data, fault) in cases {
        assert_fails(decode(GLUE, &order, &zlib(data), &[]), ErrorKind::BadRecord, &["zlib", fault]);
    }

    let text = Schema::new(Format::Avro, r#""string""#);
    let json = |length| format!("{:?}", "x".repeat(length));
    let frame = |length| encode(&plan(ZLIB, Prefix, GUID, &text, "").unwrap(), &json(length));
    assert!(frame(9_997).len() < 200);
    assert_eq!(decode(GLUE, &text, &frame(9_997), &[]).unwrap(), json(9_997));
    assert_fails(decode(GLUE, &text, &frame(9_998), &[]), ErrorKind::BadRecord, &["inflated", "limits.message"]);
}

#[test]
fn a_frame_of_another_wire_format_names_the_setting_that_reads_it() {
    let seven = &7u64.to_be_bytes()[..];
    let cases: [(Layout, &[u8], Headers<'_>, &str); 12] = [
        (Layout::Confluent, b"\x03\x050123456789abcdef", &[], "wireFormat: glue`"),
        (Layout::Confluent, b"\0\0\0\0\0\0\0\0\x07", &[], "wireFormat: apicurio2`"),
        (Layout::Confluent, b"\0\0\0\0\x07\x03\x0a\x01A", &[], "wireFormat: apicurio`"),
        (Layout::Confluent, b"\0\x01\x02\x03\x04", &[("apicurio.value.globalId", seven)], "wireFormat: apicurio2`"),
        (GLUE, b"\x08\x05", &[("apicurio.value.contentId", seven)], "wireFormat: apicurio`"),
        (GLUE, b"\0\0\0\0\x07\0", &[], "wireFormat: confluent`"),
        (V3, b"\x03\x000123456789abcdef", &[], "wireFormat: glue`"),
        (V3, b"\x08\x05", &[("__value_schema_id", b"\0\0\0\0\x07\0")], "wireFormat: confluent`"),
        (V3, b"\0\0\0\0\x07\0\x08\x05", &[], "wireFormat: confluent`"),
        (V3, b"\0\0\0\0\0\0\0\0\x07", &[], "idBytes: 8`, and with it `registry.apicurio.id`"),
        (V2, b"\0\0\0\0\x07\x03\x0a\x01A", &[], "idBytes: 4`"),
        (V2, b"\0\0\0\0\x07\x02", &[], "idBytes: 4`"),
    ];
    for (layout, data, headers, setting) in cases {
        let error = decode(layout, &Schema::new(Format::Protobuf, FILE), data, headers).unwrap_err();
        assert!(error.fails_record() && error.to_string().contains(setting), "{layout:?} {data:?}: {error}");
    }
}

#[test]
fn faulty_frames_are_named() {
    let id = ("apicurio.value.globalId", &7u64.to_be_bytes()[..]);
    let bare = Layout::Apicurio(Apicurio { has_type_ref: false, ..Apicurio::V3 });
    let cases: [(Layout, &[u8], Headers<'_>, &str); 17] = [
        (Layout::Confluent, b"", &[], "empty"),
        (Layout::Confluent, b"\0\0\0", &[], "3 of 5 bytes"),
        (Layout::Confluent, b"\x010123456789abcde", &[], "16 of 17 bytes"),
        (Layout::Confluent, b"Obj\x01\x04", &[], "container file"),
        (Layout::Confluent, b"\xc3\x01aaaaaaaa", &[], "single-object"),
        (Layout::Confluent, "\u{feff} [1]".as_bytes(), &[], "JSON"),
        (
            Layout::Confluent,
            b"\x0a\x22\xff",
            &[],
            "0x0a, where 0 or 1 was expected: the data is not in the Confluent wire",
        ),
        (
            Layout::Confluent,
            b"body",
            &[("__value_schema_id", b"")],
            "Kafka header with the schema ID: the data is empty",
        ),
        (GLUE, b"\x03\0abc", &[], "5 of 18 bytes"),
        (GLUE, b"\x03\x010123456789abcdef", &[], "compression byte 0x01"),
        (GLUE, b"\x03\x000123456789abcdef", &[], "index is missing"),
        (GLUE, b"\x03\x000123456789abcdef\x02", &[], "index 2 leads to no message"),
        (V2, b"{}", &[], "plain JSON"),
        (V2, b"", &[("apicurio.value.globalId", b"7")], "1 bytes, not 8"),
        (V2, b"{}", &[id, ("apicurio.value.encoding", b"JSON")], "only BINARY"),
        (V3, b"\0\0\0\0\x07\x03\x0a\x01N", &[], "no top-level message \"N\""),
        (bare, b"\0\0\0\0\x07\x08\x05", &[], "does not say which"),
    ];
    for (layout, data, headers, fault) in cases {
        let decoded = decode(layout, &Schema::new(Format::Protobuf, FILE), data, headers);
        assert_fails(decoded, ErrorKind::BadRecord, &[fault]);
    }
}

#[test]
fn faulty_indexes_are_named() {
    let cases: [(&[u8], &str); 7] = [
        (&[], "missing"),
        (&[4, 2], "cut short"),
        (&[1, 1], "plain varints"),
        (&[2, 3], "negative"),
        (&[0xfe, 0xff, 0xff, 0xff, 0x0f], "2147483647 entries"),
        (&[2, 0x80, 0x80, 0x80, 0x80, 0x10], "32 bits"),
        (&[2, 0x80, 0x80, 0x80, 0x80, 0x80, 0], "32 bits"),
    ];
    for (bytes, name) in cases {
        let data = [b"\0\0\0\0\x07", bytes].concat();
        let frame = WireFormat::default().parse(&data, None).unwrap();
        assert_fails(frame.protobuf(), ErrorKind::BadRecord, &["index", name]);
    }
}

#[test]
fn no_id_or_message_is_written_that_would_be_read_as_another() {
    let cases = [
        (Layout::Confluent, Prefix, SchemaId::GlobalId(7), "p.A", "cannot hold global ID 7"),
        (Layout::Confluent, Prefix, SchemaId::ContentId(1 << 32), "p.A", "more than 4 bytes"),
        (GLUE, Prefix, ID, "p.A", "cannot hold schema ID 7"),
        (GLUE, Header, GUID, "p.A", "no headers"),
        (V3, Prefix, GUID, "p.A", "cannot hold schema GUID"),
        (V3, Prefix, SchemaId::GlobalId(7), "p.A", "id: globalId"),
        (V3, Prefix, SchemaId::ContentId(1 << 31), "p.A", "idBytes: 8"),
        (V3, Prefix, ID, "p.Z.N", "top level"),
    ];
    for (layout, placement, id, message, fault) in cases {
        let error = plan(layout, placement, id, &Schema::new(Format::Protobuf, FILE), message).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_is_read_back(
        (layout, id) in prop_oneof![
            any::<u32>().prop_map(|id| (Layout::Confluent, SchemaId::Id(id))),
            (prop::sample::select(vec![Layout::Confluent, GLUE, ZLIB]), any::<u128>())
                .prop_map(|(layout, id)| (layout, SchemaId::Guid(Uuid::from_u128(id)))),
            any::<u64>().prop_map(|id| (V2, SchemaId::GlobalId(id))),
            (0..1u64 << 31).prop_map(|id| (V3, SchemaId::ContentId(id))),
        ],
        path in prop::collection::vec(prop_oneof![0..3u32, 0..1u32 << 31], 1..=100),
        name in prop::collection::vec(b'A'..=b'Z', 1..200),
        body: Vec<u8>,
    ) {
        let (wire, mut spelled) = (WireFormat::from(layout), Vec::new());
        let indexes = Indexes::new(&path, &mut spelled);
        prop_assert_eq!(&indexes.path(), &path);
        let selector = match layout {
            Layout::Confluent => Selector { indexes: Some(indexes), ..Selector::default() },
            Layout::Glue { .. } => Selector { position: Some(path[0]), ..Selector::default() },
            Layout::Apicurio(_) => Selector { name: Some(&name), ..Selector::default() },
        };
        let (mut data, mut inflater) = (Vec::new(), Inflater::default());
        Framer::with_selector(wire, id, Some(selector), Prefix).unwrap().write(&body, &mut data, &mut Default::default());
        let frame = wire.parse(&data, None).unwrap().inflated(&mut inflater, 1 << 20).unwrap();
        prop_assert_eq!((frame.id, frame.protobuf().unwrap()), (id, (selector, &body[..])));
        prop_assert_eq!(wire.schema_id(&data, None), Some(id));
        for cut in 0..data.len().saturating_sub(body.len()) {
            let read = wire.parse(&data[..cut], None).and_then(|frame| frame.inflated(&mut inflater, 1 << 20));
            prop_assert!(read.and_then(|frame| frame.protobuf()).is_err());
        }
    }
}
