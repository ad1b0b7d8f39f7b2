//! Registering and finding schemas.

use serde_json::{Value, json};

use crate::harness::{Registry, answer, avro, nth, numbered, record, referring, with};

#[test]
fn a_schema_has_one_id_and_a_version_in_each_subject() {
    let registry = Registry::start();
    let ids = [("a", 1), ("a", 2), ("b", 2), ("a", 1)].map(|(subject, n)| registry.register(subject, &nth(n)));
    assert_eq!(ids, [1, 2, 2, 1]);
    assert_eq!(registry.call("GET /subjects"), json!(["a", "b"]));
    assert_eq!(registry.call("GET /subjects/a/versions"), json!([1, 2]));
    assert_eq!(registry.call("GET /schemas/ids/2/subjects"), json!(["a", "b"]));
    let pairs = json!([{"subject": "a", "version": 2}, {"subject": "b", "version": 1}]);
    assert_eq!(registry.call("GET /schemas/ids/2/versions"), pairs);

    let latest = registry.call("GET /subjects/a/versions/latest");
    assert_eq!([&latest["subject"], &latest["version"], &latest["id"]], [&json!("a"), &json!(2), &json!(2)]);
    assert!(latest["ts"].as_i64().unwrap() > 1_600_000_000_000);
    assert_eq!(registry.call("GET /subjects/a/versions/-1"), latest);
    assert_eq!(registry.call("GET /subjects/a/versions/2"), latest);
    assert_eq!(registry.ok("POST /subjects/a", &nth(2)), latest);
    assert_eq!(registry.call("GET /schemas/ids/2"), json!({"schema": numbered(2).text, "guid": latest["guid"]}));
    assert_eq!(registry.call("GET /schemas/ids/1?fetchMaxId=true")["maxId"], 2);
    for call in ["GET /schemas/ids/2/schema", "GET /subjects/b/versions/1/schema"] {
        assert_eq!(registry.call(call).to_string(), numbered(2).text);
    }
}

#[test]
fn what_is_absent_or_malformed_has_its_code() {
    let registry = Registry::start();
    registry.register("a", &nth(1));
    for (call, code) in [
        ("GET /schemas/ids/2", 40403),
        ("GET /schemas/ids/99999999999", 40403),
        ("GET /schemas/ids/2/versions", 40403),
        ("GET /schemas/ids/2/subjects", 40403),
        ("GET /schemas/guids/095d71cf-1255-6b9d-5e33-0ad575b3df5d", 40403),
        ("GET /schemas/guids/095d71cf-1255-6b9d-5e33-0ad575b3df5d/ids", 40403),
        ("GET /subjects/b/versions", 40401),
        ("GET /subjects/b/versions/1", 40401),
        ("GET /subjects/a/versions/2", 40402),
        ("GET /subjects/a/versions/2/referencedby", 40402),
        ("GET /subjects/a/versions/0", 42202),
        ("GET /subjects/a/versions/first", 42202),
        ("GET /subjects?limit=many", 400),
        ("GET /subjects/%FF/versions", 400),
        ("POST /subjects/a/versions", 400),
        ("GET /subjects/b/metadata", 40401),
        ("GET /subjects/a/metadata?key=k&value=v", 40403),
        ("GET /exporters", 404),
        ("PATCH /subjects", 404),
    ] {
        assert_eq!(registry.code(call), code, "{call}");
    }
    for (call, body, code) in [
        ("POST /subjects/b", nth(1), 40401),
        ("POST /subjects/a", nth(2), 40403),
        ("POST /compatibility/subjects/b/versions/1", nth(2), 40401),
        ("POST /compatibility/subjects/a/versions/2", nth(2), 40402),
        ("POST /compatibility/subjects/a/versions/1", avro("{"), 42201),
        ("POST /subjects/a/versions", json!({}), 42201),
        ("POST /subjects/a/versions", with(nth(2), "schemaType", json!("XML")), 42201),
        ("POST /subjects/a/versions", with(nth(2), "ruleSet", json!("none")), 42210),
        ("POST /subjects/a/versions", referring(nth(2), &[("X", "x", 1)]), 42201),
        ("POST /subjects/__GLOBAL/versions", nth(2), 42208),
        ("POST /subjects/a%0Ab/versions", nth(2), 42208),
        ("POST /subjects/:.dev:/versions", nth(2), 42208),
    ] {
        assert_eq!(registry.refusal(call, &body).0, code, "{call} {body}");
    }
    assert_eq!(registry.call("GET /schemas").as_array().unwrap().len(), 1);
}

#[test]
fn the_guid_is_the_one_that_java_derives() {
    let registry = Registry::start();
    let guid = "095d71cf-1255-6b9d-5e33-0ad575b3df5d";
    assert_eq!(registry.ok("POST /subjects/a/versions", &avro(" \"string\"\n"))["guid"], guid);
    registry.register(":.dev:a", &nth(1));
    registry.register(":.dev:b", &avro(r#""string""#));
    assert_eq!(registry.call(&format!("GET /schemas/guids/{guid}"))["schema"], r#""string""#);
    let ids = json!([{"context": ".", "id": 1}, {"context": ".dev", "id": 2}]);
    assert_eq!(registry.call(&format!("GET /schemas/guids/{guid}/ids")), ids);
}

#[test]
fn subjects_stay_text() {
    let registry = Registry::start();
    for escaped in ["a%2Fb.proto", "a+b", "a%20b", "%27%3B--%25_", "%C3%A9", "versions"] {
        registry.register(escaped, &nth(1));
    }
    assert_eq!(registry.call("GET /subjects"), json!(["';--%_", "a b", "a+b", "a/b.proto", "versions", "é"]));
    assert_eq!(registry.call("GET /subjects/a%2Fb.proto/versions/1")["subject"], "a/b.proto");
    assert_eq!(registry.call("GET /subjects?subjectPrefix=a+"), json!(["a b"]));
    assert_eq!(registry.call("GET /subjects?subjectPrefix=a%2B"), json!(["a+b"]));
    assert_eq!(registry.call("GET /subjects?subjectPrefix=%25"), json!([]));
}

#[test]
fn the_habits_of_clients_are_met() {
    let registry = Registry::start();
    let sparse =
        json!({"schema": numbered(1).text, "schemaType": "", "references": null, "metadata": null, "id": -1, "x": 1});
    assert_eq!(registry.ok("POST /subjects/a/versions?normalize=False&page=1", &sparse)["id"], 1);
    for media_type in ["application/json", "application/vnd.schemaregistry+json", "application/octet-stream"] {
        let request = registry.request("POST /subjects/a").header("content-type", media_type);
        assert_eq!(answer(request.body(format!("\u{feff}{}", nth(1)))).unwrap()["id"], 1);
    }
    assert_eq!(registry.call("GET /schemas/ids/1?subject=other-value&format=unknown")["schema"], numbered(1).text);
    let checked = registry.ok("POST /compatibility/subjects/a/versions/?verbose=True", &nth(1));
    assert!(checked["messages"].is_array());
    assert_eq!(registry.call("GET /"), json!({}));
    assert_eq!(registry.call("GET /schemas/types"), json!(["JSON", "PROTOBUF", "AVRO"]));
    assert_eq!(registry.call("GET /v1/metadata/version")["version"], env!("CARGO_PKG_VERSION"));
    assert!(registry.call("GET /v1/metadata/id")["scope"].is_object());
}

#[test]
fn listings_are_filtered_and_paged() {
    let registry = Registry::start();
    for (subject, n) in [("a1", 1), ("a1", 2), ("a1", 3), ("a2", 1), ("b", 4), (":.dev:a3", 5)] {
        registry.register(subject, &nth(n));
    }
    assert_eq!(registry.call("GET /subjects?offset=1&limit=2"), json!(["a1", "a2"]));
    assert_eq!(registry.call("GET /subjects?offset=3&limit=-1"), json!(["b"]));
    assert_eq!(registry.call("GET /subjects?subjectPrefix=a"), json!(["a1", "a2"]));
    assert_eq!(registry.call("GET /subjects?subjectPrefix=:*:a"), json!([":.dev:a3", "a1", "a2"]));
    assert_eq!(registry.call("GET /subjects/a1/versions?offset=1&limit=1"), json!([2]));
    let ids = |call| registry.call(call).as_array().unwrap().iter().map(|found| found["id"].clone()).collect::<Value>();
    assert_eq!(ids("GET /schemas"), json!([1, 2, 3, 1, 4]));
    assert_eq!(ids("GET /schemas?latestOnly=true&subjectPrefix=a"), json!([3, 1]));
    assert_eq!(ids("GET /schemas?offset=2&limit=2"), json!([3, 1]));
}

#[test]
fn each_context_has_its_own_ids_and_references() {
    let registry = Registry::start();
    registry.register("inner", &avro(record("Other", json!([]))));
    assert_eq!(registry.ok("POST /contexts/.dev/subjects/inner/versions", &avro(record("Inner", json!([]))))["id"], 1);
    let outer = referring(avro(json!(["null", "Inner"])), &[("Inner", "inner", 1)]);
    assert_eq!(registry.register(":.dev:outer", &outer), 2);
    assert_eq!(registry.refusal("POST /subjects/outer/versions", &outer).0, 42201);

    for call in ["GET /contexts/.dev/schemas/ids/1/schema", "GET /schemas/ids/1/schema?subject=:.dev:any"] {
        assert_eq!(registry.call(call)["name"], "Inner");
    }
    assert_eq!(registry.call("GET /contexts/:.:/schemas/ids/1/schema")["name"], "Other");
    assert_eq!(registry.code("GET /schemas/ids/2"), 40403);
    assert_eq!(registry.call("GET /contexts/.dev/subjects"), json!([":.dev:inner", ":.dev:outer"]));
    assert_eq!(registry.call("GET /contexts"), json!([".", ".dev"]));
    assert_eq!(registry.call("GET /contexts?contextPrefix=.d"), json!([".dev"]));

    // Whoever asks by GUID does not know the context, so the reference must name it.
    let guid = registry.call("GET /subjects/:.dev:outer/versions/1")["guid"].as_str().unwrap().to_owned();
    assert_eq!(registry.call(&format!("GET /schemas/guids/{guid}"))["references"][0]["subject"], ":.dev:inner");

    assert_eq!(registry.code("DELETE /contexts/.dev"), 42211);
    for subject in [":.dev:outer", ":.dev:inner"] {
        registry.call(&format!("DELETE /subjects/{subject}"));
        registry.call(&format!("DELETE /subjects/{subject}?permanent=true"));
    }
    registry.call("DELETE /contexts/.dev");
    assert_eq!(registry.call("GET /contexts"), json!(["."]));
}

#[test]
fn metadata_and_rules_are_kept_and_make_a_schema_distinct() {
    let registry = Registry::start();
    let metadata = json!({"properties": {"owner": "ops", "area": "eu"}});
    let rules = json!({"domainRules": [{"name": "encrypt", "kind": "TRANSFORM", "tags": ["PII"]}]});
    assert_eq!(registry.register("a", &nth(1)), 1);
    assert_eq!(registry.register("a", &with(nth(1), "ruleSet", json!({"domainRules": [], "migrationRules": null}))), 1);
    assert_eq!(registry.register("b", &with(nth(1), "metadata", metadata.clone())), 2);
    assert_eq!(
        registry.register("b", &with(nth(1), "metadata", json!({"properties": {"area": "eu", "owner": "ops"}}))),
        2
    );
    assert_eq!(registry.register("c", &with(nth(1), "ruleSet", rules.clone())), 3);
    assert_eq!(registry.call("GET /schemas/ids/2")["metadata"], metadata);
    assert_eq!(registry.call("GET /subjects/c/versions/1")["ruleSet"], rules);
    assert_ne!(registry.call("GET /schemas/ids/1")["guid"], registry.call("GET /schemas/ids/3")["guid"]);
}

#[test]
fn the_latest_version_with_some_metadata_is_found() {
    let registry = Registry::start();
    for (n, major, area) in [(1, "1", "eu"), (2, "1", "e u"), (3, "2", "eu")] {
        registry.register("a", &with(nth(n), "metadata", json!({"properties": {"major": major, "area": area}})));
    }
    let found = |query: &str| registry.call(&format!("GET /subjects/a/metadata?{query}"))["version"].clone();
    assert_eq!(found("key=major&value=1"), 2);
    assert_eq!(found("key=major&key=area&value=1&value=eu"), 1);
    assert_eq!(found("key=area&value=e+u&key=major&value=1"), 2);
    registry.call("DELETE /subjects/a/versions/2");
    assert_eq!([found("key=major&value=1"), found("deleted=True&key=major&value=1")], [1, 2]);
}

#[test]
fn a_topic_has_no_associations() {
    let call = "GET /associations/resources/-/t?resourceType=topic&associationType=value";
    assert_eq!(Registry::start().call(call), json!([]));
}

#[test]
fn a_new_version_inherits_rules_and_metadata_unless_it_gives_its_own() {
    let registry = Registry::start();
    let (rules, metadata) = (json!({"domainRules": [{"type": "ENCRYPT"}]}), json!({"tags": {"R.f1": ["PII"]}}));
    let first = registry.register("a", &with(with(nth(1), "ruleSet", rules.clone()), "metadata", metadata.clone()));
    assert_eq!(registry.register("a", &nth(1)), first, "as a producer registers it");
    assert_eq!(registry.ok("POST /subjects/a", &nth(1))["id"], first);

    let second = registry.ok("POST /subjects/a/versions", &nth(2));
    assert_eq!((&second["ruleSet"], &second["metadata"]), (&rules, &metadata));
    let third = registry.ok("POST /subjects/a/versions", &with(nth(3), "ruleSet", json!({})));
    assert_eq!((third.get("ruleSet"), &third["metadata"]), (None, &metadata));
}
