//! What is sent for each call, and what is made of the reply.

use schemaduct_registry_client::{
    Config, ErrorKind, Format, Reference, Resolved, Schema, SchemaId, SchemaSource, Version,
};
use serde_json::{Value, json};

use crate::mock::{Mock, ok, refuse, schema, version};
use crate::{ID, assert_fails, cached, http};

const GUID: &str = "095d71cf-1255-6b9d-5e33-0ad575b3df5d";

#[test]
fn a_soft_deleted_reference_with_a_slash_is_found_under_a_path_prefix() {
    let mock = Mock::new(|request| match request.line.as_str() {
        "GET /apis/v7/schemas/ids/7" => ok(json!({
            "schemaType": "PROTOBUF", "schema": "root", "unknown": 1,
            "references": [{ "name": "a/b.proto", "subject": "a/b.proto", "version": 1 }],
        })),
        "GET /apis/v7/subjects/a%2Fb.proto/versions/1?deleted=true" => {
            ok(json!({ "schemaType": "PROTOBUF", "schema": "Cg5iLnByb3Rv", "references": null }))
        }
        _ => refuse(40401, "Subject not found"),
    });
    let resolved = Resolved::by_id(&http(&Config::new(format!("{}/apis/v7/", mock.url))), ID).unwrap();
    assert_eq!((resolved.root.format, resolved.root.text.as_str()), (Format::Protobuf, "root"));
    assert_eq!(resolved.dependencies[0].name, "a/b.proto");
    assert_eq!(resolved.dependencies[0].schema.text, "Cg5iLnByb3Rv");
}

#[test]
fn a_subject_stays_one_path_segment() {
    let mock = Mock::new(|_| version(1));
    let source = http(&mock.config());
    source.version("../é +?#%2F", Version::Number(1)).unwrap();
    for subject in ["", ".", ".."] {
        assert_fails(source.version(subject, Version::Latest), ErrorKind::Rejected, &["subject name"]);
    }
    assert_eq!(mock.lines(), ["GET /subjects/..%2F%C3%A9%20%2B%3F%23%252F/versions/1"]);
}

#[test]
fn the_context_applies_to_ids_and_to_subjects_that_name_none() {
    let mock = Mock::new(|request| match request.line.as_str() {
        "GET /schemas/ids/7" => ok(json!({ "schema": "default" })),
        "GET /schemas/ids/7?subject=%3A.dev%3A" => ok(json!({ "schema": "dev" })),
        "GET /subjects?subjectPrefix=%3A.dev%3A" => ok(json!([":.dev:s"])),
        "GET /subjects/%3A.dev%3As/versions" => ok(json!([3, 1])),
        "GET /subjects/%3A.dev%3As/versions/latest" => version(3),
        "GET /subjects/%3A.prod%3As/versions/latest" => version(9),
        _ => refuse(40401, "Subject not found"),
    });
    let source = |context: &str| http(&Config { context: Some(context.into()), ..mock.config() });
    for (context, text) in [(".", "default"), (".dev", "dev"), ("dev", "dev"), (":.dev:", "dev")] {
        assert_eq!(source(context).schema(ID).unwrap().text, text);
    }
    let dev = source(".dev");
    assert_eq!(dev.subjects().unwrap(), [":.dev:s"]);
    assert_eq!(dev.versions("s").unwrap(), [1, 3]);
    assert_eq!(dev.version("s", Version::Latest).unwrap().id, SchemaId::Id(103));
    assert_eq!(dev.version(":.prod:s", Version::Latest).unwrap().id, SchemaId::Id(109));
}

#[test]
fn the_references_of_a_guid_lie_in_the_context_that_it_was_found_in() {
    let mock = Mock::new(|request| match request.number {
        0 => ok(
            json!({ "schema": "", "subject": ":.dev:s", "references": [{ "name": "T", "subject": "t", "version": 2 }] }),
        ),
        _ => schema(),
    });
    Resolved::by_id(&http(&mock.config()), SchemaId::Guid(GUID.parse().unwrap())).unwrap();
    assert_eq!(
        mock.lines(),
        [&format!("GET /schemas/guids/{GUID}"), "GET /subjects/%3A.dev%3At/versions/2?deleted=true"]
    );
}

#[test]
fn rules_and_json_schema_are_recognised() {
    let fetch = |body: Value| {
        let mock = Mock::new(move |_| ok(body.clone()));
        http(&mock.config()).schema(ID).unwrap()
    };
    assert!(fetch(json!({ "schema": "", "ruleSet": { "migrationRules": [{}] } })).has_rules);
    for empty in [json!(null), json!({}), json!({ "domainRules": [] })] {
        assert!(!fetch(json!({ "schema": "", "ruleSet": empty })).has_rules);
    }
    let schema = fetch(json!({ "schema": "{}", "schemaType": "JSON" }));
    schema.require_format(Format::Json).unwrap();
    assert_fails(schema.require_format(Format::Avro), ErrorKind::BadRecord, &["JSON Schema", "not an Avro schema"]);
}

#[test]
fn registration_reports_what_the_registry_stored() {
    let mock = Mock::new(|request| match request.line.as_str() {
        "POST /subjects/s/versions" => ok(json!({ "id": 12 })),
        // A follower that has not caught up.
        _ if request.number == 1 => refuse(40403, "Schema not found"),
        _ if request.number == 2 => version(3),
        _ => ok(json!({
            "id": 12, "version": 4, "guid": GUID, "schemaType": "PROTOBUF", "schema": "tidied",
            "ruleSet": { "domainRules": [{ "type": "ENCRYPT" }] },
        })),
    });
    let references = vec![Reference { name: "a.proto".into(), subject: "a".into(), version: 2 }];
    let source = cached(&mock.config());
    let added = source.register("s", &Schema { references, ..Schema::new(Format::Protobuf, "text") }).unwrap();
    assert_eq!((added.id, added.version, added.guid), (SchemaId::Id(12), 4, GUID.parse().ok()));
    assert_eq!((added.schema.text.as_str(), added.schema.has_rules), ("tidied", true));
    source.register("s", &Schema::new(Format::Avro, "\"int\"")).unwrap();

    let requests = mock.requests();
    let body = |number: usize| requests[number].body.parse::<Value>().unwrap();
    let references = json!([{ "name": "a.proto", "subject": "a", "version": 2 }]);
    assert_eq!(body(0), json!({ "schema": "text", "schemaType": "PROTOBUF", "references": references }));
    assert_eq!(requests[0].header("content-type"), "application/vnd.schemaregistry.v1+json");
    assert_eq!((requests[1].line.as_str(), body(1)), ("POST /subjects/s", body(0)));
    assert_eq!(body(5), json!({ "schema": "\"int\"" }));
}

#[test]
fn a_registration_that_no_look_up_finds_is_read_back_as_the_latest() {
    let mock = Mock::new(|request| match request.line.as_str() {
        "POST /subjects/s/versions" => ok(json!({ "id": 104 })),
        "GET /subjects/s/versions/latest" => version(4),
        _ => refuse(40403, "Schema not found"),
    });
    let added = http(&mock.config()).register("s", &Schema::new(Format::Avro, "\"string\"")).unwrap();
    assert_eq!((added.id, added.version), (SchemaId::Id(104), 4));
}

#[test]
fn a_refused_registration_gives_the_registrys_reason() {
    let cases = [
        (409, ErrorKind::Rejected, "incompatible"),
        (40901, ErrorKind::Rejected, "incompatible"),
        (42201, ErrorKind::Rejected, "42201"),
        (42205, ErrorKind::Setup, "42205"),
    ];
    for (code, kind, text) in cases {
        let mock = Mock::new(move |_| refuse(code, "the\nreason"));
        let result = cached(&mock.config()).register("s", &Schema::new(Format::Avro, "{}"));
        assert_fails(result, kind, &["\"s\"", text, "the reason"]);
    }
}

#[test]
fn it_is_made_called_and_dropped_inside_async_code() {
    let mock = Mock::new(|_| schema());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        assert_eq!(http(&mock.config()).schema(ID).unwrap().format, Format::Avro);
        assert_eq!(cached(&mock.config()).schema(ID).unwrap().text, "\"string\"");
    });
}

#[test]
fn a_listing_is_whole_whether_or_not_the_server_pages() {
    for (page, heeds_offset) in [(1000, true), (7, true), (usize::MAX, true), (usize::MAX, false)] {
        let mock = Mock::new(move |request| {
            let offset = request.line.split_once("offset=").filter(|_| heeds_offset);
            let numbers = (1..=1500).skip(offset.map_or(0, |(_, offset)| offset.parse().unwrap())).take(page);
            let is_versions = request.line.contains("/versions");
            ok(numbers.map(|number| if is_versions { json!(number) } else { json!(format!("s{number}")) }).collect())
        });
        let source = http(&Config { context: Some("dev".into()), ..mock.config() });
        assert_eq!(source.subjects().unwrap(), Vec::from_iter((1..=1500).map(|number| format!("s{number}"))));
        assert_eq!(source.versions("s").unwrap(), Vec::from_iter(1..=1500));
        assert!(mock.lines()[1].starts_with("GET /subjects?subjectPrefix=%3A.dev%3A&offset="));
    }
}

#[test]
fn only_rules_that_change_what_is_read_are_read_rules() {
    let matters =
        |list: &str, rule| Schema::new(Format::Avro, "").with_rule_set(&json!({ list: [rule] })).has_read_rules;
    assert!(matters("domainRules", json!({"kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT"})));
    assert!(matters("domainRules", json!({"kind": "TRANSFORM", "mode": "READ", "type": "CEL_FIELD"})));
    assert!(matters("encodingRules", json!({"mode": "WRITE", "type": "ENCRYPT_PAYLOAD"})));
    assert!(!matters("domainRules", json!({"kind": "TRANSFORM", "mode": "WRITE", "type": "CEL_FIELD"})));
    assert!(!matters("domainRules", json!({"kind": "CONDITION", "mode": "WRITEREAD", "type": "CEL"})));
    assert!(!matters("domainRules", json!({"type": "ENCRYPT", "disabled": true})));
    assert!(!matters("migrationRules", json!({"kind": "TRANSFORM", "mode": "UPGRADE", "type": "JSONATA"})));
}
