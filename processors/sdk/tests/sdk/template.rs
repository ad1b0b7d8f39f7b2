use schemaduct_sdk::settings::Scalar;
use schemaduct_sdk::{Batch, Form, Needs, OwnedData, Record, RowError, Template, Usage};

use crate::{field, tree};

const AFTER: &str = r#"{"n":9007199254740993,"x":0.5,"long":0.12345678901234567890,"o":{"a b":"<no","t":true},
    "price":"12.30","cost":"9.00","at":"2024-10-04T12:00:00.250Z","i":-3,"sum":0.30000000000000004,"none":null,"quote":"a\"b"}"#;

/// The text, which must be the same from a tree as from JSON.
fn render(text: &str) -> Result<String, RowError> {
    let from_tree = render_on(text, tree(AFTER).into());
    assert_eq!(render_on(text, OwnedData::Json(tree(AFTER).to_string().into())), from_tree, "{text}");
    from_tree
}

fn render_on(text: &str, after: OwnedData) -> Result<String, RowError> {
    let batch = Batch::from_iter([Record {
        metadata: [("a.b".into(), "orders".into()), ("team".into(), "finance".into())].into(),
        key: "k1".into(),
        after,
        ..Record::default()
    }]);
    let mut out = Vec::new();
    Template::parse(text).unwrap().render(batch.rows().next().unwrap(), &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

#[test]
fn compiled_forms_and_the_engine_agree() {
    for (text, expected) in [
        (r#"{{ index .Metadata "a.b" }}-value"#, "orders-value"),
        ("{{.Metadata.team}}/{{ .Key }}/{{ .Payload.After.n }}", "finance/k1/9007199254740993"),
        (r#"{{ index .Payload.After "o" "a b" }} {{ .Payload.After.o.t }}"#, "<no true"),
        ("{{ .Payload.After.x }} {{ .Payload.After.long }}", "0.5 0.12345678901234567890"),
        (r#"{{ printf "%s" .Key }}"#, "k1"),
        (r#"{{ eq .Metadata.team "finance" }} {{ eq .Metadata.team "finance" | not }}"#, "true false"),
        (r#"{{ ne (index .Metadata "a.b") "x" }} {{ eq .Metadata.missing "" }}"#, "true false"),
        (r#"{{ eq .Metadata.team "x" "finance" }} {{ eq .Metadata.team "}}" }}"#, "true false"),
        ("{{ gt .Payload.After.n 9007199254740992 }} {{ le .Payload.After.i -3 }}", "true true"),
        (
            "{{ gt .Payload.After.sum 0.3 }} {{ lt .Payload.After.x 1 }} {{ ge .Payload.After.i 0.5 }}",
            "true true false",
        ),
        ("{{ gt .Payload.After.n 9007199254740992.0 }} {{ eq .Payload.After.o.t true }}", "true true"),
        (
            r#"{{ eq .Payload.After.none "a" }} {{ ne .Payload.After.nope 1 }} {{ .Payload.After.quote }}"#,
            "false true a\"b",
        ),
        (r#"{{ eq .Operation.String "create" }} {{ not (eq .Operation "create") }}"#, "true false"),
        (r#"{{ and (eq .Key "k1") (or (lt .Payload.After.x 0) (eq .Key "k2" | not)) }}"#, "true"),
        (r#"{{ and (eq .Key "k1") (eq .Key "k2") }} {{ or (eq .Key "a") (eq .Key "b") | not }}"#, "false true"),
        ("{{ eq .Payload.After.price 12.3 }} {{ ne .Payload.After.cost 9 }}", "true false"),
        ("{{ gt .Payload.After.price 9.5 }} {{ lt .Payload.After.price -1 }}", "true false"),
        (r#"{{ gt .Payload.After.price "9.5" }} {{ eq .Payload.After.price "12.3" }}"#, "true false"),
        (r#"{{ gt .Payload.After.price .Payload.After.cost }} {{ eq .Payload.After.i "-3" }}"#, "true true"),
        ("{{ lt .Payload.After.long 0.2 }} {{ eq 12.3 1 .Payload.After.price }}", "true true"),
        (r#"{{ gt .Payload.After.at "2024-10-04T12:00:00Z" }} {{ lt .Key "k2" }}"#, "true true"),
        (r#"{{ gt .Payload.After.at "2024-10-04T13:00:00+02:00" }}"#, "true"),
        (r#"a {{- "\"" -}} b {{ if gt .Payload.After.x 0.1 }}{{ .Operation }}{{ end }}"#, "a\"b create"),
    ] {
        assert_eq!(render(text).as_deref(), Ok(expected), "{text}");
        assert_eq!(render(&format!("{{{{/* not simple */}}}}{text}")).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn printing_what_is_missing_fails_the_record() {
    for text in
        [r#"{{ index .Metadata "nope" }}-value"#, "{{ .Payload.After.nope }}", "{{ .Payload.Before.x }}", "{{ .key }}"]
    {
        assert!(matches!(render(text), Err(RowError::Record(message)) if message.contains(text)), "{text}");
    }
}

#[test]
fn a_template_says_what_it_reads() {
    let form = |text, part| Template::parse(text).unwrap().usage(Usage::NONE).needs(Needs::JSON).form(&field(part));
    assert_eq!(form("{{ .Metadata.x }}{{ .Key.id }}", ".Payload.After"), Form::Json);
    assert_eq!(form("{{ .Metadata.x }}{{ .Key.id }}", ".Key"), Form::Json);
    assert_eq!(form("{{ print . }}", ".Payload.After"), Form::Tree);
    assert_eq!(Template::parse("plain").unwrap().as_constant(), Some("plain"));
    assert!(Template::parse("{{ .Key").is_err());
}

#[test]
fn comparing_different_types_fails_the_record() {
    for (action, why) in [
        ("eq .Key 1", "text with a number"),
        ("ne .Payload.After.quote true", "text with a boolean"),
        (r#"eq .Payload.After.o.t "true""#, "a boolean with text"),
        (r#"eq .Payload.After.i "three""#, "a number with text"),
        (r#"eq .Payload.After.o "x""#, "an object with text"),
        ("gt .Payload.After.none 1", "a missing value with a number"),
    ] {
        let result = render(&format!("{{{{ {action} }}}}"));
        assert!(matches!(&result, Err(RowError::Record(message)) if message.contains(why)), "{action}: {result:?}");
    }
}

#[test]
fn the_common_sprig_functions_work_and_others_are_refused_by_name() {
    for (text, expected) in [
        (r#"{{ upper .Key }} {{ lower "É" }} {{ trim " a " }} {{ b64enc .Key }}"#, "K1 é a azE="),
        (r#"{{ .Metadata.team | trimPrefix "fi" | trimSuffix "ce" | replace "n" "m" }}"#, "mam"),
        (r#"{{ contains "1" .Key }} {{ hasPrefix "k" .Key }} {{ hasSuffix "k" .Key }}"#, "true true false"),
        (r#"{{ .Metadata.nope | default "x" }} {{ default "x" .Key }} {{ empty .Payload.After.none }}"#, "x k1 true"),
        (r#"{{ hasKey .Payload.After "none" }} {{ hasKey .Metadata "nope" }}"#, "true false"),
        ("{{ toString .Payload.After.i | len }}", "2"),
    ] {
        assert_eq!(render(text).as_deref(), Ok(expected), "{text}");
    }
    assert!(render("{{ upper .Metadata.nope }}").is_err());
    assert!(Template::parse("{{ uuidv4 }}").unwrap_err().contains("function uuidv4 not defined"));
}
