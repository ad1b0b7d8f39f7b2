//! Apicurio's own API. Its Java serializers judge the common calls, in `tests/interop/apicurio`.

use axum::response::Response;
use schemaduct_registry_client::{
    ApicurioSource, Cancel, Config, ErrorKind, Format, HttpTransport, Reference, Resolved, Schema, SchemaId,
    SchemaSource, Version,
};
use serde_json::{Value, json};

use crate::mock::{Mock, Request, ok, page};
use crate::{assert_fails, http};

const RECORD: &str = r#"{"type":"record","name":"R","fields":[]}"#;

fn connect(mock: &Mock, version: u8, group: Option<&str>) -> ApicurioSource<HttpTransport> {
    let config = Config::new(format!("{}/apis/registry/v{version}", mock.url));
    ApicurioSource::new(&Config { context: group.map(Into::into), ..config }, &Cancel::new()).unwrap()
}

/// What follows `/apis/registry/vN`.
fn target(request: &Request) -> &str {
    &request.line.split_once("/apis/registry/v").unwrap().1[1..]
}

fn problem(status: u16, name: &str) -> Response {
    page(status, json!({ "status": status, "name": name, "title": "no luck" }).to_string())
}

fn metadata(version: &str, global_id: u64, state: &str) -> Value {
    json!({ "version": version, "globalId": global_id, "contentId": 5, "artifactType": "AVRO", "state": state })
}

#[test]
fn references_are_followed_across_groups_and_to_named_versions() {
    let mock = Mock::new(|request| match target(request).split('?').next().unwrap() {
        "/ids/globalIds/5000000000" => page(200, RECORD),
        "/ids/globalIds/5000000000/references" => {
            ok(json!([{ "name": "a", "groupId": "com.acme:shop", "artifactId": "x/a", "version": "1.0.0" }]))
        }
        "/groups/com.acme%3Ashop/artifacts/x%2Fa/versions/1.0.0" => ok(metadata("1.0.0", 17, "DISABLED")),
        "/groups/com.acme%3Ashop/artifacts/x%2Fa/versions" => {
            ok(json!({ "versions": [metadata("17", 3, "ENABLED"), metadata("1.0.0", 17, "DISABLED")] }))
        }
        "/ids/contentIds/5" => page(200, "\"a\""),
        "/ids/contentIds/5/references" => ok(json!([{ "name": "b", "artifactId": "b", "version": "2" }])),
        "/groups/default/artifacts/b/versions/2" => {
            ok(json!({ "version": "2", "globalId": 1, "contentId": 6, "artifactType": "AVRO" }))
        }
        "/ids/contentIds/6" => page(200, "\"b\""),
        "/ids/contentIds/6/references" => ok(json!([])),
        _ => problem(404, "ArtifactNotFoundException"),
    });
    let source = connect(&mock, 3, None);
    let resolved = Resolved::by_id(&source, SchemaId::GlobalId(5_000_000_000)).unwrap();
    assert_eq!(Vec::from_iter(resolved.references()), [("b", "\"b\""), ("a", "\"a\"")]);
    let Reference { subject, version, .. } = &resolved.root.references[0];
    assert_eq!((&**subject, *version), (":.com.acme%3Ashop:x/a", 1_000_000_017));

    assert_eq!(source.versions(subject).unwrap(), [17]);
    assert_fails(source.version(subject, Version::Number(*version)), ErrorKind::NotFound, &["disabled"]);
    assert_fails(source.schema(SchemaId::ContentId(9)), ErrorKind::NotFound, &["content ID 9", "no luck"]);
    assert_fails(source.version("..", Version::Latest), ErrorKind::Rejected, &["not a valid name"]);
}

#[test]
fn the_registry_is_asked_for_the_format_of_a_text_that_could_have_two() {
    let artifact = |kind| json!({ "id": "a", "type": kind });
    let mock = Mock::new(move |request| match target(request) {
        path if path.ends_with("/references") => ok(json!([])),
        path if path.starts_with("/ids/") => page(200, r#"{"type": "string"}"#),
        "/search/artifacts?limit=500&contentId=1" => ok(json!({ "artifacts": [artifact("JSON")] })),
        "/search/artifacts?limit=500&globalId=1" => ok(json!({ "artifacts": [artifact("AVRO")] })),
        "/search/artifacts?limit=500&contentId=2" => ok(json!({ "artifacts": [artifact("AVRO"), artifact("JSON")] })),
        _ => ok(json!({ "artifacts": [] })),
    });
    let source = connect(&mock, 2, None);
    assert_eq!(source.schema(SchemaId::Id(1)).unwrap().format, Format::Json);
    assert_eq!(source.schema(SchemaId::GlobalId(1)).unwrap().format, Format::Avro);
    assert_fails(source.schema(SchemaId::ContentId(2)), ErrorKind::Rejected, &["several types"]);
    assert_fails(source.schema(SchemaId::ContentId(3)), ErrorKind::NotFound, &["format is not known"]);
}

#[test]
fn a_refused_registration_gives_its_causes() {
    let causes = json!([{ "description": "reader lacks a default", "context": "/fields/1" }]);
    let refusal = json!({ "error_code": 409, "name": "RuleViolationException", "message": "no", "causes": causes });
    let mock = Mock::new(move |_| page(409, refusal.to_string()));
    let refused = connect(&mock, 2, Some(".shop")).register("orders", &Schema::new(Format::Avro, RECORD));
    assert_fails(refused, ErrorKind::Rejected, &["incompatible", "reader lacks a default (at /fields/1)"]);
    let request = &mock.requests()[0];
    assert_eq!(target(request), "/groups/shop/artifacts?ifExists=RETURN_OR_UPDATE");
    assert_eq!(request.header("x-registry-artifactid"), "orders");
}

#[test]
fn a_wrong_path_fails_no_record() {
    let mock = Mock::new(|_| problem(404, "NotFoundException"));
    assert_fails(connect(&mock, 3, None).schema(SchemaId::ContentId(1)), ErrorKind::Setup, &["not a schema registry"]);
    let compatible = http(&Config::new(format!("{}/apis/ccompat/v7", mock.url)));
    assert_fails(compatible.schema(SchemaId::GlobalId(1)), ErrorKind::Setup, &["global ID 1", "/apis/registry/"]);
}
