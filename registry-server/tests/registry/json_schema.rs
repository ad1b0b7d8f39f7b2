//! JSON Schemas: which are valid, and which may follow which.

use schemaduct_json_schema::{Options, Plan, Schema};
use serde_json::{Value, json};

use crate::harness::{Registry, nth, referring};

fn schema(schema: &Value) -> Value {
    json!({"schemaType": "JSON", "schema": schema.to_string()})
}

fn open(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn with(mut schema: Value, more: Value) -> Value {
    schema.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    schema
}

fn closed(properties: Value) -> Value {
    with(open(properties), json!({"additionalProperties": false}))
}

fn modern(schema: Value) -> Value {
    with(schema, json!({"$schema": "https://json-schema.org/draft/2020-12/schema"}))
}

/// The reasons why `new` may not follow the latest version of `subject`, on one line.
fn reasons(registry: &Registry, subject: &str, new: &Value) -> String {
    let answer = registry.ok(&format!("POST /compatibility/subjects/{subject}/versions?verbose=true"), new);
    let reasons: Vec<_> = answer["messages"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    assert_eq!(answer["is_compatible"], reasons.is_empty());
    reasons.join("; ")
}

/// Each case is the old schema, the new one, and a part of the reason, which is empty if there is none.
fn check(registry: &Registry, cases: &[(Value, Value, &str)]) {
    for (number, (old, new, expected)) in cases.iter().enumerate() {
        let subject = format!("s{number}");
        registry.register(&subject, &schema(old));
        let found = reasons(registry, &subject, &schema(new));
        assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{old} to {new}: {found:?}");
        let described = schema(&with(old.clone(), json!({"description": "the same"})));
        assert_eq!(reasons(registry, &subject, &described), "", "{old}");
    }
}

#[test]
fn a_schema_must_keep_to_its_draft_and_name_only_its_references() {
    let registry = Registry::start();
    for (wrong, why) in [
        (json!([]), "schema"),
        (json!({"type": "text"}), "type"),
        (json!({"minLength": -1}), "minLength"),
        (json!({"$ref": "money.json"}), "money.json"),
        (json!({"$ref": format!("{}/schemas/types", registry.url)}), "/schemas/types"),
    ] {
        let (code, message) = registry.refusal("POST /subjects/a/versions", &schema(&wrong));
        assert!(code == 42201 && message.contains(why), "{wrong}: {message}");
    }
    registry.register("a", &schema(&json!({"type": "object"})));
    assert_eq!(registry.call("GET /schemas/ids/1")["schemaType"], "JSON");
    let (code, message) = registry.refusal("POST /subjects/a/versions", &nth(1));
    assert!(code == 409 && message.contains("the writer is JSON and the reader is AVRO"), "{message}");
}

#[test]
fn an_import_keeps_a_schema_that_breaks_its_draft() {
    let registry = Registry::start();
    registry.ok("PUT /mode", &json!({"mode": "IMPORT"}));
    let broken = schema(&open(json!({"a": {"type": "string", "required": true}})));
    assert_eq!(registry.register("a", &with(broken, json!({"id": 7}))), 7);
    assert_eq!(reasons(&registry, "a", &schema(&open(json!({"a": {"type": "string"}})))), "");
}

#[test]
fn objects_are_compared_by_their_content_model() {
    let (text, whole) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (a, both) = (json!({"a": text}), json!({"a": text, "b": whole}));
    let requiring = |schema: Value| with(schema, json!({"required": ["b"]}));
    let map = |values: &Value| json!({"type": "object", "additionalProperties": values});
    let sealed = |parts: Value| modern(json!({"allOf": [open(parts)], "unevaluatedProperties": false}));
    check(
        &Registry::start(),
        &[
            (open(a.clone()), open(both.clone()), "field b: only the reader declares it"),
            (open(a.clone()), open(json!({"a": text, "b": {"description": "anything"}})), ""),
            (closed(a.clone()), closed(both.clone()), ""),
            (closed(a.clone()), requiring(closed(both.clone())), "field b: the reader requires it"),
            (closed(a.clone()), requiring(closed(json!({"a": text, "b": {"type": "integer", "default": 0}}))), ""),
            (open(both.clone()), open(a.clone()), ""),
            (closed(both.clone()), closed(a.clone()), "field b: the writer may send it"),
            (open(a.clone()), closed(a.clone()), "field *: the writer may send it"),
            (closed(a.clone()), open(a.clone()), ""),
            (open(both.clone()), requiring(open(both.clone())), "field b: the reader requires it"),
            (requiring(open(both.clone())), open(both.clone()), ""),
            (map(&text), with(map(&text), json!({"properties": a})), ""),
            (map(&text), with(map(&text), json!({"properties": both})), "field b: the writer may send a string"),
            (json!({"patternProperties": {"^a": text}}), json!({"properties": a}), ""),
            (json!({"patternProperties": {"^a": text}}), json!({"patternProperties": {"^a": whole}}), "field /^a/:"),
            (open(both.clone()), with(open(both.clone()), json!({"dependencies": {"a": ["b"]}})), "beside \"a\""),
            (sealed(a.clone()), sealed(both.clone()), ""),
            (sealed(both), sealed(a), "field b: the writer may send it"),
        ],
    );
}

#[test]
fn a_constraint_may_be_loosened_but_not_tightened() {
    let tighter = [
        (json!({"type": "number"}), json!({"type": "integer"}), "(type)"),
        (json!({"type": ["null", "string"]}), json!({"type": "string"}), "may send null"),
        (json!({"enum": ["a", "b"]}), json!({"enum": ["a"]}), "may send \"b\""),
        (json!({"type": "string"}), json!({"enum": ["a"]}), "enum"),
        (json!({"maxLength": 2}), json!({"enum": ["ab"]}), "enum"),
        (json!({"minimum": 1}), json!({"exclusiveMinimum": 1}), "exclusiveMinimum of 1"),
        (json!({"maximum": 9007199254740993u64}), json!({"maximum": 9007199254740992u64}), "maximum"),
        (json!({"multipleOf": 0.01}), json!({"multipleOf": 0.05}), "multipleOf of 0.05"),
        (json!({"maxLength": 9}), json!({"maxLength": 8}), "maxLength"),
        (json!({}), json!({"pattern": "^a"}), "pattern"),
        (json!({}), json!({"uniqueItems": true}), "uniqueItems"),
        (json!({"minItems": 1}), json!({"minItems": 2}), "minItems"),
        (json!({"items": {}}), json!({"items": open(json!({}))}), "field []:"),
        (json!({"items": [{}]}), json!({"items": [{}, {"type": "null"}]}), "field [1]:"),
        (json!({"contains": {"minimum": 1}}), json!({"contains": {"minimum": 2}}), "(contains)"),
        (json!({"not": {"enum": [1]}}), json!({"not": {"enum": [1, 2]}}), "(not)"),
        (json!({"allOf": [{"minimum": 1}]}), json!({"allOf": [{"minimum": 1}, {"maximum": 5}]}), "maximum"),
        (json!({"oneOf": [{"type": "null"}, {"type": "string"}]}), json!({"type": "string"}), "may send null"),
        (json!({"anyOf": [{"const": 1}, {"const": 2}, {"const": 3}]}), json!({"enum": [1, 2]}), "may send \"3\""),
        (
            json!({"anyOf": [{"minimum": 1}, {"maximum": 5}]}),
            json!({"oneOf": [{"minimum": 1}, {"maximum": 5}]}),
            "oneOf",
        ),
        (
            json!({"if": {"minimum": 1}, "then": {"maximum": 9}}),
            json!({"if": {"minimum": 1}, "then": {"maximum": 5}}),
            "5",
        ),
    ];
    let cases =
        tighter.into_iter().flat_map(|(wide, narrow, why)| [(wide.clone(), narrow.clone(), why), (narrow, wide, "")]);
    check(&Registry::start(), &cases.collect::<Vec<_>>());
}

#[test]
fn lenient_lets_optional_properties_come_and_go() {
    let registry = Registry::start();
    registry.ok("PUT /config", &json!({"compatibility": "FULL", "compatibilityPolicy": "LENIENT"}));
    assert_eq!(registry.call("GET /config")["compatibilityPolicy"], "LENIENT");
    let (text, whole) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (a, both) = (json!({"a": text}), json!({"a": text, "b": whole}));
    let optional = |schema: Value| json!({"oneOf": [{"type": "null"}, schema]});
    let either = |properties: Value| json!({"oneOf": [closed(json!({"z": text})), closed(properties)]});
    let map = |values: Value| json!({"type": "object", "additionalProperties": values});
    check(
        &registry,
        &[
            (open(a.clone()), open(both.clone()), ""),
            (closed(both.clone()), closed(a.clone()), ""),
            (open(a.clone()), closed(both.clone()), ""),
            (optional(open(a.clone())), optional(open(both.clone())), ""),
            (optional(open(a.clone())), optional(open(json!({"a": whole}))), "field a: the writer may send a string"),
            (json!({"anyOf": [open(a.clone())]}), open(json!({"a": whole})), "field a: the writer may send a string"),
            (either(a.clone()), either(both.clone()), ""),
            (either(a.clone()), either(json!({"a": whole})), "field a: the writer may send a string"),
            (either(a.clone()), either(json!({"y": text})), "field a: the writer may send it"),
            (map(json!(true)), map(whole.clone()), "field *: the writer may send"),
            (open(a), with(open(both), json!({"required": ["b"]})), "field b: the reader requires it"),
        ],
    );
    assert!(registry.refusal("PUT /config", &json!({"compatibilityPolicy": "LAX"})).1.contains("STRICT, LENIENT"));
    registry.call("DELETE /config");
    assert_eq!(registry.call("GET /config"), json!({"compatibilityLevel": "BACKWARD"}));
}

#[test]
fn references_and_recursion_are_followed() {
    let registry = Registry::start();
    registry.set_level("money", "NONE");
    for kind in ["number", "integer"] {
        registry.register("money", &schema(&json!({"type": kind})));
    }
    let tree = closed(json!({"price": {"$ref": "money.json"}, "parts": {"items": {"$ref": "#"}}}));
    let using = |version| referring(schema(&tree), &[("money.json", "money", version)]);
    registry.register("wide", &using(1));
    registry.register("narrow", &using(2));
    assert_eq!(reasons(&registry, "narrow", &using(1)), "");
    assert!(reasons(&registry, "wide", &using(2)).contains("field price: the writer may send"));
}

#[test]
fn many_choices_and_shared_definitions_are_not_multiplied() {
    let choice = |n| json!({"anyOf": [{"required": [format!("a{n}")]}, {"required": [format!("b{n}")]}]});
    let choices = |count| json!({"allOf": (0..count).map(choice).collect::<Vec<_>>()});
    let doubling = |leaf: &str| {
        let level = |n: usize| json!({"$ref": format!("#/definitions/{n}")});
        let levels = (0..60).map(|n| (n.to_string(), open(json!({"l": level(n + 1), "r": level(n + 1)}))));
        let levels = levels.chain([("60".into(), json!({"type": leaf}))]).collect();
        json!({"allOf": [level(0)], "definitions": Value::Object(levels)})
    };
    check(
        &Registry::start(),
        &[
            (choices(25), choices(24), ""),
            (choices(4), choices(5), "field a4: the reader requires it"),
            (doubling("integer"), doubling("number"), ""),
            (doubling("number"), doubling("integer"), "field l.l.l."),
        ],
    );
}

#[test]
fn the_branches_of_a_union_are_paired_by_their_tags() {
    let events = |count: usize, last: &str| {
        let event = |n| {
            let kind = json!({"type": if n == 19 { last } else { "string" }});
            let fields = (0..30).map(|field| (format!("f{n}_{field}"), kind.clone()));
            with(
                open(fields.chain([("tag".into(), json!({"const": format!("e{n}")}))]).collect()),
                json!({"required": ["tag"]}),
            )
        };
        json!({"oneOf": (0..count).map(event).collect::<Vec<_>>()})
    };
    let registry = Registry::start();
    registry.register("a", &schema(&events(20, "string")));
    assert_eq!(reasons(&registry, "a", &schema(&events(21, "string"))), "");
    assert!(
        reasons(&registry, "a", &schema(&events(20, "null"))).contains("field f19_0: the writer may send a string")
    );
}

#[test]
fn schemas_are_compared_as_pydantic_and_kafka_connect_mean_them() {
    let tuple = |kind: &str| json!({"type": "array", "prefixItems": [{"type": kind}]});
    let decimal = |scale: &str| {
        let title = "org.apache.kafka.connect.data.Decimal";
        json!({"type": "string", "title": title, "connect.type": "bytes", "connect.parameters": {"scale": scale}})
    };
    let optional_enum = |count: usize| json!({"anyOf": [{"enum": (0..count).collect::<Vec<_>>()}, {"type": "null"}]});
    check(
        &Registry::start(),
        &[
            (tuple("number"), tuple("string"), "field [0]: the writer may send a number"),
            (decimal("2"), decimal("4"), "a scale of 2, and the reader's 4"),
            (optional_enum(8000), optional_enum(7999), "may send \"7999\""),
            (json!({"const": [1.0]}), json!({"enum": [[1], 2]}), ""),
        ],
    );
}

/// Validating values is the judge. `oneOf` and `default` are left out, since their rules are knowingly looser.
#[test]
fn what_is_called_compatible_accepts_every_value_of_the_old_schema() {
    let (registry, random) = (Registry::start(), &mut fastrand::Rng::with_seed(17));
    let values: Vec<_> = (0..250).map(|_| random_value(random, 2).to_string()).collect();
    let mut compatible = 0;
    for number in 0..40 {
        let (subject, old) = (format!("s{number}"), modern(random_schema(random, 2)));
        registry.register(&subject, &schema(&old));
        let is_valid = validator(&old);
        let written: Vec<_> = values.iter().filter(|value| is_valid(value)).collect();
        assert_eq!(reasons(&registry, &subject, &schema(&with(old.clone(), json!({"title": "t"})))), "", "{old}");
        for _ in 0..10 {
            let new = modern(mutated(&old, random));
            if reasons(&registry, &subject, &schema(&new)).is_empty() {
                let is_valid = validator(&new);
                assert_eq!(written.iter().find(|value| !is_valid(value)), None, "{old} to {new}");
                compatible += 1;
            }
        }
    }
    assert!((70..350).contains(&compatible), "{compatible}");
}

fn validator(schema: &Value) -> impl Fn(&str) -> bool + use<> {
    let options = Options { validate: true, ..Options::default() };
    let plan = Plan::new(&Schema::parse(&schema.to_string(), [], &options.limits).unwrap(), options).unwrap();
    move |value| plan.decode_json(value.as_bytes(), &mut Vec::new(), &mut Default::default()).is_ok()
}

const NAMES: [&str; 3] = ["a", "ab", "b"];

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 5 } else { 10 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i32(-1..5).into(),
        3 => (f64::from(random.i32(-1..5)) + 0.5).into(),
        4 => random.choice(NAMES).into(),
        5 | 6 => (0..random.usize(..4)).map(|_| random_value(random, depth - 1)).collect(),
        _ => {
            let names: Vec<_> = NAMES.into_iter().filter(|_| random.bool()).collect();
            names.into_iter().map(|name| (name, random_value(random, depth - 1))).collect()
        }
    }
}

fn random_schema(random: &mut fastrand::Rng, depth: usize) -> Value {
    (0..random.usize(1..4)).fold(json!({}), |schema, _| with(schema, random_keyword(random, depth)))
}

fn random_keyword(random: &mut fastrand::Rng, depth: usize) -> Value {
    let types = ["null", "boolean", "integer", "number", "string", "array", "object"];
    let counts = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems"];
    let counts = counts.into_iter().chain(["maxItems", "minProperties", "maxProperties"]).collect::<Vec<_>>();
    let single = ["items", "contains", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "not"];
    let (name, other) = (random.choice(NAMES).unwrap(), random.choice(NAMES).unwrap());
    let inner = |random: &mut fastrand::Rng| match random.u8(..5) {
        0 => json!(false),
        _ => random_schema(random, depth - 1),
    };
    match random.usize(..if depth == 0 { 9 } else { 20 }) {
        0 | 1 => json!({"type": random.choice(types)}),
        2 => json!({"enum": [random_value(random, 0), random_value(random, 1)]}),
        3 | 4 => json!({random.choice(counts).unwrap(): random.u8(..4)}),
        5 => json!({"multipleOf": random.choice([0.5, 1.0, 2.0])}),
        6 => json!({"pattern": name, "uniqueItems": random.bool()}),
        7 => json!({"required": [name]}),
        8 => json!({"dependentRequired": {name: [other]}}),
        9..=12 => json!({random.choice(single).unwrap(): inner(random)}),
        13 | 14 => json!({"properties": {name: inner(random), other: inner(random)}}),
        15 => json!({random.choice(["patternProperties", "dependentSchemas"]).unwrap(): {name: inner(random)}}),
        16..=18 => json!({random.choice(["anyOf", "allOf", "prefixItems"]).unwrap(): [inner(random), inner(random)]}),
        _ => json!({"if": inner(random), "then": inner(random), "else": inner(random)}),
    }
}

/// The schema with one keyword removed, added or changed, at any depth.
fn mutated(schema: &Value, random: &mut fastrand::Rng) -> Value {
    let Some(keywords) = schema.as_object().filter(|keywords| !keywords.is_empty()) else {
        return random_schema(random, 0);
    };
    let (mut keywords, keyword) = (keywords.clone(), random.choice(keywords.keys()).unwrap());
    match (&mut keywords[keyword], &**keyword) {
        _ if random.u8(..4) == 0 => _ = keywords.remove(keyword),
        (Value::Array(schemas), "anyOf" | "allOf" | "prefixItems") => schemas[0] = mutated(&schemas[0], random),
        (Value::Object(schemas), "properties" | "patternProperties" | "dependentSchemas") => {
            schemas.values_mut().take(1).for_each(|schema| *schema = mutated(schema, random));
        }
        (inner @ Value::Object(_), _) if keyword != "dependentRequired" => *inner = mutated(inner, random),
        _ => return with(keywords.into(), random_keyword(random, 1)),
    }
    keywords.into()
}
