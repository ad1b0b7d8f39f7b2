//! What a mapping says that it reads.

use schemaduct_mapping::{Mapping, MappingProcessor, MappingSettings, MutationProcessor, Runner};
use schemaduct_sdk::{Batch, Needs, Part, Processor, RowError, Settings, Usage};
use schemaduct_value::{Arena, Datum, Limits, Paths};

/// `*` is all that lies below.
fn describe(paths: &Paths) -> String {
    let member = |(key, paths): (&[u8], &Paths)| format!("{}{}", key.escape_ascii(), describe(paths));
    match paths.members().map(member).collect::<Vec<_>>().join(" ") {
        _ if paths.is_all() => "*".into(),
        members if members.is_empty() => members,
        members => format!("({members})"),
    }
}

fn needed(usage: fn(&MappingSettings) -> Usage, mapping: &str, after: Needs) -> String {
    let settings = MappingSettings::from_pairs([("mapping", mapping)]).unwrap();
    describe(&usage(&settings).needs(after).paths(&Part::After.into()))
}

#[test]
fn a_query_reads_the_paths_that_it_names_and_all_below_what_it_cannot_follow() {
    for (query, paths) in [
        ("value.customer.id == 7 && offset > 3", "(offset* value(customer(id*)))"),
        (r#"this.exists("a.b") || this.c == null || this.d.type() == "object""#, "(a(b) c d)"),
        (r#"[json("a.b").c, this.get("d").e.length(), this.with("f", "g.h")]"#, "(a(b(c*)) d(e*) f* g(h*))"),
        (r#"this.a.get(this.b).c"#, "(a* b*)"),
        (r#"this.items.map_each(item -> item.price * this.rate)"#, "(items* rate*)"),
        (r#"match this.a { this.b == 1 => this.c }"#, "(a*)"),
        ("map m {\nroot = json(\"a\")\n}\nlet b = this.b\nroot = $b.c.apply(\"m\")", "(a* b*)"),
        ("this.keys()", "*"),
        ("json(@path)", "*"),
        (r#"this.with("a~1b")"#, "*"),
        ("@topic", ""),
    ] {
        assert_eq!(describe(&query.parse::<Mapping>().unwrap().paths()), paths, "{query}");
    }
}

#[test]
fn a_mapping_that_may_leave_the_payload_passes_on_what_later_steps_need() {
    for (mapping, paths) in [
        ("root.x = this.a", "(a*)"),
        ("root.x = deleted()", ""),
        ("root = if this.a { deleted() } else { this.b }", "(a* b*)"),
        ("if this.a { root.x = 1 } else { root.y = 2 }", "(a*)"),
        ("root = if this.a { deleted() }", "*"),
        ("root.x = this.a.or(match { this.b => 1 })", "*"),
        ("root.x = root", "*"),
        ("if this.a { root.x = 1 }", "*"),
        ("map m {\nlet a = 1\n}\nroot = this.a.apply(\"m\")", "*"),
        ("meta a = this.a", "*"),
        ("root.x = content().length()", "*"),
    ] {
        assert_eq!(needed(MappingProcessor::usage, mapping, Needs::JSON), paths, "{mapping}");
    }
    assert_eq!(needed(MutationProcessor::usage, "root.x.y = root.a", Needs::JSON), "*");
    assert_eq!(needed(MutationProcessor::usage, "root.x.y = root.a", Needs::NOTHING), "(a* x(y))");
}

#[test]
fn a_query_holds_or_not_for_a_document_that_is_given() {
    let (batch, arena) = (Batch::from_iter([crate::record("payload")]), Arena::default());
    let document = Datum::from_json(br#"{"id":7}"#, &arena, &Limits::default()).unwrap();
    let holds = |query: &str| Runner::default().holds(&query.parse().unwrap(), batch.rows().next().unwrap(), &document);
    assert_eq!(holds(r#"id == 7 && @topic == "orders""#), Ok(true));
    assert_eq!(holds("id == 8"), Ok(false));
    assert_eq!(holds("id"), Err(RowError::record("expected a bool, found a number")));
}
