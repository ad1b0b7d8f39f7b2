//! Subjects, and values to frames.

use std::sync::Arc;
use std::time::Duration;

use schemaduct_registry_client::{ErrorKind, Format, MemorySource, Schema, SchemaSource};
use schemaduct_serdes::{EncodeOptions, Strategy, Subject, SubjectResolver};
use schemaduct_value::Limits;

use crate::{ORDER, SHOP, assert_fails};

const LATEST: Strategy = Strategy::Latest { refresh: Duration::ZERO };

fn resolver(schemas: &Arc<MemorySource>, strategy: Strategy) -> SubjectResolver {
    SubjectResolver::new(schemas.clone(), strategy, EncodeOptions::new(Limits::default()))
}

fn frame(subject: &mut Subject, json: &str) -> Vec<u8> {
    let mut frame = Vec::new();
    subject.refresh().unwrap();
    subject.plan().unwrap().encode_json(json.as_bytes(), &mut frame, &mut Default::default()).unwrap();
    frame
}

#[test]
fn the_latest_version_is_followed_and_a_numbered_one_is_kept() {
    let schemas = Arc::new(MemorySource::new());
    schemas.register("s", &Schema::new(Format::Avro, ORDER)).unwrap();
    let [mut latest, mut first] = [LATEST, Strategy::Version(1)].map(|how| resolver(&schemas, how).subject("s"));
    assert_eq!(frame(&mut latest, r#"{"id":42}"#), b"\0\0\0\0\x01\x54");
    schemas.register("s", &Schema::new(Format::Protobuf, "syntax = 'proto3'; message M { int64 id = 1; }")).unwrap();
    assert_eq!(frame(&mut latest, r#"{"id":42}"#), b"\0\0\0\0\x02\0\x08\x2a");
    assert_eq!(frame(&mut first, r#"{"id":42}"#), b"\0\0\0\0\x01\x54");
}

#[test]
fn clones_share_a_plan_which_writes_nothing_for_a_bad_value() {
    let schemas = Arc::new(MemorySource::new());
    schemas.register("s", &Schema::new(Format::Protobuf, SHOP)).unwrap();
    let unnamed = resolver(&schemas, LATEST);
    assert_fails(unnamed.subject("s").refresh(), ErrorKind::Rejected, &["\"s\" version 1", "`message` must name"]);

    let resolver = unnamed.with_message(Some("Refund".into()));
    let [mut one, mut other] = [resolver.clone(), resolver].map(|resolver| resolver.subject("s"));
    for subject in [&mut one, &mut other] {
        assert_eq!(frame(subject, r#"{"why":"no"}"#), b"\0\0\0\0\x01\x02\x02\x0a\x02no");
    }
    assert!(std::ptr::eq(one.plan().unwrap(), other.plan().unwrap()));

    let mut out = b"before".to_vec();
    one.plan().unwrap().encode_json(br#"{"why":[]}"#, &mut out, &mut Default::default()).unwrap_err();
    assert_eq!(out, b"before");
}

#[test]
fn rules_and_other_formats_are_refused() {
    let schemas = Arc::new(MemorySource::new());
    schemas.register("rules", &Schema { has_rules: true, ..Schema::new(Format::Avro, r#""long""#) }).unwrap();
    schemas.register("json", &Schema::new(Format::Json, "{}")).unwrap();
    let resolver = resolver(&schemas, LATEST);
    let only_avro = SubjectResolver::new(schemas.clone(), LATEST, EncodeOptions::avro(Default::default()));
    assert_fails(only_avro.subject("json").refresh(), ErrorKind::Rejected, &["\"json\"", "a JSON Schema"]);
    assert_fails(resolver.subject("rules").refresh(), ErrorKind::Setup, &["ruleSet"]);
    assert_eq!(frame(&mut resolver.with_rules_ignored(true).subject("rules"), "1"), b"\0\0\0\0\x01\x02");
}

#[test]
fn widening_keeps_what_another_writer_has_added() {
    let schemas = Arc::new(MemorySource::new());
    let [mut one, mut other] = [(); 2].map(|()| resolver(&schemas, Strategy::Inferred).subject("s"));
    one.widen_for_json(br#"{"a":1}"#).unwrap();
    other.widen_for_json(br#"{"a":1,"b":"x"}"#).unwrap();
    one.widen_for_json(br#"{"a":1,"c":true}"#).unwrap();
    one.widen_for_json(br#"{"a":2,"b":"y"}"#).unwrap();
    assert_fails(one.widen_for_json(br#"{"d":"#), ErrorKind::Rejected, &["invalid JSON"]);
    assert_eq!(schemas.versions("s").unwrap(), [1, 2, 3]);
    assert_eq!(frame(&mut one, r#"{"a":1,"b":"x","c":true}"#), b"\0\0\0\0\x03\x02\x02\x02x\x02\x01");
}
