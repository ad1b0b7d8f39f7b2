//! What a mapping says that it reads.

use schemaduct_mapping::{Mapping, MappingProcessor, MappingSettings, MutationProcessor, Runner};
use schemaduct_sdk::{Batch, Needs, Part, Processor, RowError, Settings, Usage};
use schemaduct_value::{Arena, Datum, Decimal, Limits, ObjectKind, Paths, Temporal, TemporalKind};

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

/// `this.a == 1` takes a quicker way than `this.get("a") == 1` does.
#[test]
fn comparisons_of_fields_with_constants_agree_with_any_other_comparison() {
    let (batch, arena) = (Batch::from_iter([crate::record("payload")]), Arena::default());
    let time = |kind, seconds| Datum::Temporal(Temporal::new(kind, seconds, 0).unwrap());
    let decimal = |unscaled, scale| Datum::Decimal(Decimal::new(unscaled, scale).unwrap().copy_to(&arena));
    let fields = [
        Datum::Null,
        Datum::Bool(true),
        Datum::Int(1),
        Datum::Double(f64::NAN),
        Datum::String(b"1.50"),
        Datum::Bytes(b"1970-01-02"),
        Datum::List(&[Datum::Int(1)]),
        decimal(&[0, 0, 150], 2),
        decimal(&[15], 1),
        decimal(&[0], 2),
        time(TemporalKind::Timestamp, 86_400),
        time(TemporalKind::LocalTimestamp, 86_400),
        time(TemporalKind::Date, 86_400),
        time(TemporalKind::Time, 0),
    ];
    let constants = r#"null true 1 1.5 "1.50" "15e-1" "0.00" "-0.00" "1970-01-02" "1970-01-02T01:00:00+01:00" "soon""#;
    let mut seen = [0; 3];
    for operator in ["==", "!=", "<", "<=", ">", ">="] {
        for constant in constants.split(' ') {
            for shape in ["A ?", "B == 2 || A ? && B < 2", "A ? && B == 1 || A == null"] {
                let query =
                    |a, b| shape.replace('A', a).replace('B', b).replace('?', &format!("{operator} {constant}"));
                let queries = [query("this.a", "this.b"), query(r#"this.get("a")"#, r#"this.get("b")"#)];
                let mappings = queries.each_ref().map(|query| query.parse::<Mapping>().unwrap());
                for field in fields {
                    let members = [(&b"a"[..], field), (b"b", Datum::Int(1))];
                    let (row, document) = (batch.rows().next().unwrap(), Datum::Object(ObjectKind::Typed, &members));
                    let [quick, other] =
                        mappings.each_ref().map(|query| Runner::default().holds(query, row, &document).ok());
                    assert_eq!(quick, other, "{} for {field:?}", queries[0]);
                    seen[quick.map_or(2, usize::from)] += 1;
                }
            }
        }
    }
    assert!(seen.iter().all(|&count| count > 100), "{seen:?} were false, true and errors");
}
