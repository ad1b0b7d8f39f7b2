//! Parsing schemas, and their references.

use schemaduct_json_schema::{ExternalReferences, NodeId, Options, Plan, Schema, Types};
use schemaduct_value::Limits;

use crate::{MODERN, assert_mentions, decode, parse, quoted, validating};

#[test]
fn references_are_found_as_confluents_java_client_finds_them() {
    let money = "{'definitions':{'cents':{'type':'integer'}}}";
    let cases = [
        ("", "money.json#/definitions/cents", "money.json"),
        ("", "./money.json#/definitions/cents", "money.json"),
        ("", "money.json#/definitions/cents", "./money.json"),
        ("", "money.json#/$defs/cents", "money.json"),
        ("", "my money#/definitions/cents", "my money"),
        ("'$id':'urn:shop:order',", "./money.json#/definitions/cents", "money.json"),
        ("'$id':'https://shop.example/v1/order',", "https://shop.example/v1/money#/definitions/cents", "money"),
        ("'$id':'https://shop.example/v1/order',", "money#/definitions/cents", "https://shop.example/v1/money"),
    ];
    for (id, reference, name) in cases {
        let schema = parse(&format!("{{{MODERN},{id}'items':{{'$ref':'{reference}'}}}}"), &[(name, money)]).unwrap();
        assert_eq!(schema[schema[schema.root()].items.unwrap()].types, Types::INTEGER, "{reference}");
    }
}

#[test]
fn a_schema_that_cannot_validate_says_why_and_still_reads() {
    let cases = [
        ("{'$ref':'https://shop.example/a.json'}", "none of the schema's references, and nothing is fetched"),
        ("{'$ref':'file:///a.json'}", "nothing is fetched"),
        ("{'$ref':'#/definitions/a'}", "leads to nothing"),
        ("{'$ref':'#'}", "leads back to itself"),
        ("{'anyOf':[{'not':{'$ref':'#'}}]}", "leads back to itself"),
        ("{'properties':{'a':{'required':true}}}", "field properties.a.required: in draft 7 this must be an array"),
        ("{'definitions':{'unused':{'type':'text'}}}", "unused.type: "),
        ("{'minimum':1,'exclusiveMinimum':true}", "must be a number, not true"),
        ("{'multipleOf':0}", "a number above 0"),
        ("{'pattern':'('}", "is no regular expression"),
        ("{'$schema':'http://json-schema.org/draft-03/schema#'}", "none of drafts 4 to 2020-12"),
        ("[]", "must be a schema"),
    ];
    for (text, why) in cases {
        assert_mentions(parse(text, &[]), why);
        let schema = Schema::parse_leniently(&quoted(text), [], &Limits::default()).unwrap();
        assert_mentions(Plan::new(&schema, Options { validate: true, ..Options::default() }), why);
        assert_eq!(decode(&Plan::new(&schema, Options::default()).unwrap(), "{'a': 1}").unwrap(), "{'a':1}");
    }
    assert_mentions(parse("{'$ref':'a'}", &[("a", "{'type':1}")]), "reference \"a\": field type: ");
}

#[test]
fn every_draft_is_walked_in_the_same_terms() {
    let old = "{'$schema':'http://json-schema.org/draft-04/schema','minimum':1,'exclusiveMinimum':true,
        'items':[{'$ref':'#'}],'additionalItems':false,'dependencies':{'a':['b']}}";
    let schema = parse(old, &[]).unwrap();
    let root = &schema[schema.root()];
    assert_eq!((root.minimum.as_deref(), root.exclusive_minimum.as_deref()), (None, Some("1")));
    assert_eq!((&root.prefix_items[..], root.items), (&[schema.root()][..], Some(NodeId::NEVER)));
    assert_eq!(root.dependent_required, [("a".into(), vec!["b".into()])]);
}

#[test]
fn later_keywords_count_unless_an_older_draft_is_named() {
    let tuple = "'prefixItems':[{'type':'number'}]";
    assert_mentions(decode(&validating(&parse(&format!("{{{tuple}}}"), &[]).unwrap()), "['a']"), "expected a number");
    let named = parse(&format!("{{'$schema':'http://json-schema.org/draft-07/schema#',{tuple}}}"), &[]).unwrap();
    assert!(decode(&validating(&named), "['a']").is_ok());
}

#[test]
fn patterns_are_those_of_javascript() {
    let plan = |pattern: &str| validating(&parse(&format!("{{'pattern':'{pattern}'}}"), &[]).unwrap());
    for (pattern, valid, invalid) in [
        (r"^\\d+$", "'42'", "'٤٢'"),
        (r"^(?!x)(.)\\1$", "'aa'", "'xx'"),
        (r"^[\\w-\\.]+@[+-\\d]{2,3}$", "'a-b.c@-1'", "'a@,1'"),
        (r"^{.*}\\Z", "'{a}'", "'{a} '"),
        (r"^\\<\\p{Lu}é\\>$", "'<Aé>'", "'Aé'"),
    ] {
        assert!(decode(&plan(pattern), valid).is_ok());
        assert_mentions(decode(&plan(pattern), invalid), "(pattern)");
    }
}

#[test]
fn external_references_are_those_that_leave_the_document() {
    let text = "{'$id':'https://x.example/a#','allOf':[{'$ref':'b#/x'},{'$ref':'b'},{'$ref':'c'},{'$ref':'#/parts/d'},
        {'$ref':'http://json-schema.org/draft-07/schema#'}],'definitions':{'c':{'$id':'c'}},'parts':{'d':{'$ref':'e'}}}";
    let found = ExternalReferences::of(&quoted(text), &Limits::default()).unwrap();
    assert_eq!((found.id.as_deref(), found.names), (Some("https://x.example/a"), vec!["b".into(), "e".into()]));
}
