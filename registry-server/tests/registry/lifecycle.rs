//! Deletes, settings and modes.

use serde_json::json;

use crate::harness::{Registry, avro, nth, numbered, record, referring, with};

#[test]
fn a_version_is_deleted_softly_and_then_for_good() {
    let registry = Registry::start();
    registry.register("a", &nth(1));
    registry.register("a", &nth(2));
    assert_eq!(registry.code("DELETE /subjects/a/versions/2?permanent=true"), 40407);
    assert_eq!(registry.call("DELETE /subjects/a/versions/latest"), 2);
    assert_eq!(registry.code("DELETE /subjects/a/versions/2"), 40406);

    assert_eq!(registry.code("GET /subjects/a/versions/2"), 40402);
    assert_eq!(registry.call("GET /subjects/a/versions/latest")["version"], 1);
    assert_eq!(registry.call("GET /subjects/a/versions/2?deleted=true")["deleted"], true);
    assert_eq!(registry.call("GET /subjects/a/versions"), json!([1]));
    assert_eq!(registry.call("GET /subjects/a/versions?deleted=true"), json!([1, 2]));
    assert_eq!(registry.call("GET /subjects/a/versions?deletedOnly=true"), json!([2]));
    assert_eq!(registry.call("GET /schemas/ids/2")["schema"], numbered(2).text);
    assert_eq!(registry.call("GET /schemas/ids/2/subjects"), json!([]));
    assert_eq!(registry.call("GET /schemas/ids/2/subjects?deleted=true"), json!(["a"]));
    assert_eq!(registry.refusal("POST /subjects/a", &nth(2)).0, 40403);
    assert_eq!(registry.ok("POST /subjects/a?deleted=true", &nth(2))["version"], 2);

    assert_eq!(registry.call("DELETE /subjects/a/versions/2?permanent=true"), 2);
    assert_eq!(registry.code("GET /schemas/ids/2"), 40403);
    assert_eq!(registry.register("a", &nth(3)), 3, "an ID is never given twice");
}

#[test]
fn a_subject_is_deleted_softly_and_then_for_good() {
    let registry = Registry::start();
    for (subject, n) in [("a", 1), ("a", 2), ("b", 2)] {
        registry.register(subject, &nth(n));
    }
    assert_eq!(registry.code("DELETE /subjects/c"), 40401);
    assert_eq!(registry.code("DELETE /subjects/a?permanent=true"), 40405);
    assert_eq!(registry.call("DELETE /subjects/a"), json!([1, 2]));
    assert_eq!(registry.code("DELETE /subjects/a"), 40404);
    assert_eq!(registry.code("GET /subjects/a/versions"), 40401);
    assert_eq!(registry.call("GET /subjects"), json!(["b"]));
    assert_eq!(registry.call("GET /subjects?deleted=true"), json!(["a", "b"]));
    assert_eq!(registry.call("GET /subjects?deletedOnly=true"), json!(["a"]));

    let again = registry.ok("POST /subjects/a/versions", &nth(1));
    assert_eq!([&again["id"], &again["version"]], [1, 3]);
    registry.set_level("a", "FULL");
    assert_eq!(registry.call("DELETE /subjects/a"), json!([3]));
    assert_eq!(registry.call("DELETE /subjects/a?permanent=true"), json!([1, 2, 3]));
    assert_eq!(registry.code("GET /schemas/ids/1"), 40403);
    assert_eq!(registry.code("GET /config/a"), 40408);
    assert_eq!(registry.call("GET /schemas/ids/2/subjects"), json!(["b"]));
}

#[test]
fn a_referenced_version_outlives_its_users() {
    let registry = Registry::start();
    registry.register("inner", &avro(record("Inner", json!([]))));
    let outer = referring(avro(json!(["null", "Inner"])), &[("Inner", "inner", -1)]);
    assert_eq!(registry.register("outer", &outer), 2);
    assert_eq!(
        registry.call("GET /schemas/ids/2")["references"],
        json!([{"name": "Inner", "subject": "inner", "version": 1}])
    );
    assert_eq!(registry.call("GET /subjects/inner/versions/1/referencedby"), json!([2]));
    assert_eq!(registry.code("DELETE /subjects/inner"), 42206);
    assert_eq!(registry.code("DELETE /subjects/inner/versions/1"), 42206);
    assert_eq!(registry.call("GET /subjects/inner/versions"), json!([1]), "a refused delete changes nothing");

    registry.call("DELETE /subjects/outer");
    assert_eq!(registry.call("GET /subjects/inner/versions/1/referencedby"), json!([]));
    assert_eq!(registry.call("GET /subjects/inner/versions/1/referencedby?deleted=true"), json!([2]));
    registry.call("DELETE /subjects/inner");
    let (code, message) = registry.refusal("POST /subjects/new/versions", &referring(outer, &[("Inner", "inner", 1)]));
    assert!(code == 42201 && message.contains("is deleted"), "{message}");
    assert_eq!(registry.code("DELETE /subjects/inner?permanent=true"), 42206);
    assert_eq!(registry.call("GET /schemas/ids/2/schema?format=resolved")[1]["name"], "Inner");

    registry.call("DELETE /subjects/outer?permanent=true");
    assert_eq!(registry.call("DELETE /subjects/inner?permanent=true"), json!([1]));
}

#[test]
fn a_level_comes_from_the_subject_its_context_or_the_registry() {
    let registry = Registry::start();
    let level = |path: &str| registry.call(&format!("GET {path}?defaultToGlobal=true"))["compatibilityLevel"].clone();
    assert_eq!(registry.call("GET /config"), json!({"compatibilityLevel": "BACKWARD"}));
    assert_eq!(registry.code("GET /config/a"), 40408);
    assert_eq!(registry.code("DELETE /config/a"), 40401);
    assert_eq!(registry.ok("PUT /config", &json!({"compatibility": "FULL"})), json!({"compatibility": "FULL"}));
    assert_eq!(level("/config/:.dev:a"), "FULL");
    registry.ok("PUT /contexts/.dev/config", &json!({"compatibility": "forward"}));
    assert_eq!([level("/config/:.dev:a"), level("/config/a")], ["FORWARD", "FULL"]);
    registry.set_level(":.dev:a", "NONE");
    assert_eq!(registry.call("GET /contexts/.dev/config/a"), json!({"compatibilityLevel": "NONE"}));

    assert_eq!(registry.call("DELETE /config/:.dev:a"), json!({"compatibilityLevel": "NONE", "compatibility": "NONE"}));
    assert_eq!(registry.call("DELETE /config")["compatibilityLevel"], "FULL");
    assert_eq!([level("/config/:.dev:a"), level("/config")], ["FORWARD", "BACKWARD"]);
    for (body, code) in
        [(json!({"compatibility": "MOSTLY"}), 42203), (json!({}), 42203), (json!({"alias": "b"}), 42205)]
    {
        assert_eq!(registry.refusal("PUT /config/a", &body).0, code, "{body}");
    }
}

#[test]
fn read_only_modes_refuse_changes() {
    let registry = Registry::start();
    let set = |path: &str, mode: &str| registry.ok(&format!("PUT {path}"), &json!({"mode": mode}));
    registry.register("a", &nth(1));
    assert_eq!(registry.call("GET /mode"), json!({"mode": "READWRITE"}));
    assert_eq!(registry.code("GET /mode/a"), 40409);
    assert_eq!(registry.refusal("PUT /mode", &json!({"mode": "OFF"})).0, 42204);

    assert_eq!(set("/mode", "READONLY"), json!({"mode": "READONLY"}));
    assert_eq!(registry.call("GET /mode/a?defaultToGlobal=true")["mode"], "READONLY");
    assert_eq!(registry.register("a", &nth(1)), 1, "producers that register what exists go on working");
    assert_eq!(registry.refusal("POST /subjects/b/versions", &nth(2)).0, 42205);
    assert_eq!(registry.refusal("PUT /config", &json!({"compatibility": "NONE"})).0, 42205);
    assert_eq!(registry.code("DELETE /subjects/a"), 42205);

    set("/mode/b", "READWRITE");
    registry.register("b", &nth(2));
    set("/mode", "READONLY_OVERRIDE");
    assert_eq!(registry.code("DELETE /subjects/b"), 42205);
    assert_eq!(registry.call("DELETE /mode/b"), json!({"mode": "READWRITE"}));
    assert_eq!(registry.call("DELETE /mode"), json!({"mode": "READONLY_OVERRIDE"}));
    registry.call("DELETE /subjects/b");
}

#[test]
fn only_an_import_chooses_ids_and_versions() {
    let registry = Registry::start();
    let at = |request, id: u32, version: u32| with(with(request, "id", id.into()), "version", version.into());
    registry.register("a", &nth(1));
    assert_eq!(registry.refusal("POST /subjects/b/versions", &at(nth(2), 50, 1)).0, 42205);
    assert_eq!(registry.refusal("POST /subjects/b/versions", &with(nth(2), "version", 5.into())).0, 42205);
    assert_eq!(registry.refusal("PUT /mode", &json!({"mode": "IMPORT"})).0, 42205);
    registry.ok("PUT /mode?force=true", &json!({"mode": "IMPORT"}));

    for _ in 0..2 {
        assert_eq!(registry.register("b", &at(nth(2), 50, 7)), 50);
        assert_eq!(registry.register("b", &at(avro(r#""string""#), 20, 3)), 20, "no compatibility is checked");
        assert_eq!(registry.register("b", &at(nth(2), 50, 9)), 50);
    }
    assert_eq!(registry.call("GET /subjects/b/versions"), json!([3, 7, 9]));
    assert_eq!(registry.refusal("POST /subjects/c/versions", &nth(3)).0, 42205);
    assert_eq!(registry.refusal("POST /subjects/c/versions", &at(nth(3), 50, 1)).0, 42205);
    assert_eq!(registry.refusal("POST /subjects/b/versions", &at(nth(2), 51, 7)).0, 42207);

    registry.call("DELETE /mode");
    assert_eq!(registry.register("c", &nth(3)), 51);
}
