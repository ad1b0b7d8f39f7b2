//! No mapping and no input may panic, overflow the stack of a test's thread, or run away.

use schemaduct_sdk::Form;

use crate::language::cases;
use crate::outcome;

fn assert_fails(mapping: &str, input: &str, text: &str) {
    for form in [Form::Json, Form::Tree] {
        let got = outcome("mapping", &[("mapping", mapping), ("limits.decoded", "1MiB")], input.into(), form);
        assert!(got.contains(text), "{mapping:.200} gave {got:.200}");
    }
}

#[test]
fn deep_source_is_refused() {
    for opening in ["(", "[", "{\"a\":", "if true {", "match 1 { _ =>", "1.or(", "1.(", "1 || 1 == 1 + 1 * -("] {
        assert_fails(
            &format!("root = {}", opening.repeat(5000)),
            "{}",
            "the mapping's nesting is over the limit of 64",
        );
    }
    assert_fails(&"if true {\n".repeat(5000), "{}", "nesting is over the limit of 64");
    assert_fails(&format!("root{} = 1", ".a".repeat(5000)), "{}", "nesting is over the limit of 64");
}

#[test]
fn long_source_is_not_deep() {
    let mapping = format!("root = (0{}){}", " + 1".repeat(20_000), ".abs()".repeat(20_000));
    assert_eq!(outcome("mapping", &[("mapping", &mapping)], "{}".into(), Form::Json), "20000");
}

#[test]
fn recursion_ends_and_cannot_be_caught() {
    let bodies =
        ["this.apply(\"m\")", "[1].sort_by(1.apply(\"m\")).catch(0)", "{\"a\": \"%v\".format(1.apply(\"m\"))}"];
    for body in bodies {
        let mapping = format!("map m {{ root = {body} }}\nroot = 1.apply(\"m\") | 0");
        assert_fails(&mapping, "{}", "recursion through `apply` is over the limit of 400");
    }
}

#[test]
fn the_deepest_recursion_can_handle_the_deepest_value() {
    let input = format!("{}{}", "{\"a\":".repeat(399), "{}".to_owned() + &"}".repeat(399));
    let mapping = r#"map m { root = if this > 0 { (this - 1).apply("m") } else {
            content().parse_json().(d -> d.merge(d) == d && d.string() != "") && "a".re_match(@topic + "|(((a+)*)?)")
        } }
        root = 195.apply("m")"#;
    let settings = [("mapping", mapping), ("limits.nesting", "400")];
    assert_eq!(outcome("mapping", &settings, input.as_str().into(), Form::Tree), "true");
}

#[test]
fn a_map_can_walk_a_document_at_the_nesting_limit() {
    let input = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    let mapping = r#"map walk { root = match { this.type() == "array" => this.map_each(this.apply("walk")), _ => this + 1 } }
        root = this.apply("walk")"#;
    assert_eq!(outcome("mapping", &[("mapping", mapping)], input.as_str().into(), Form::Json), input.replace('1', "2"));
}

#[test]
fn deep_values_are_refused() {
    assert_fails("root = this", &"[".repeat(5000), "limits.nesting");
    let deep = format!("let a = 1\n{}", "let a = {\"a\": $a}\n".repeat(5000));
    for usage in ["$a", "$a == $a", "$a.string()", "$a.merge($a)", &format!("$a.without(\"{}a\")", "a.".repeat(5000))] {
        assert_fails(&format!("{deep}root = {usage}"), "{}", "limits.nesting");
    }
}

#[test]
fn large_values_and_endless_work_are_refused() {
    let doubled = format!("let a = 1\n{}", "let a = [$a, $a]\n".repeat(80));
    let mappings = [
        "range(0, 9223372036854775807).catch([])".into(),
        "range(-9223372036854775808, 9223372036854775807)".into(),
        format!("let a = \"x\"\n{}", "let a = $a + $a\n".repeat(80)),
        format!("\"xx\"{}", ".replace_all(\"x\", \"xxxxxxxx\")".repeat(40)),
        format!("\"xx\"{}", ".re_replace_all(\".+\", \"$0$0$0$0\")".repeat(40)),
        format!("{doubled}root = $a"),
        format!("{doubled}root = $a == $a"),
        format!("{doubled}meta a = $a"),
        "map m { root = this == 0 || ((this - 1).apply(\"m\") && (this - 1).apply(\"m\")) }\nroot = 80.apply(\"m\")"
            .into(),
    ];
    for mapping in mappings {
        assert_fails(&mapping, "{}", "over the limit of 1048576 (limits.decoded)");
    }
}

#[test]
fn damaged_cases_never_panic() {
    let (cases, mut random) = (cases(), fastrand::Rng::with_seed(1));
    let pieces: Vec<Vec<_>> =
        cases.iter().map(|case| case.mapping.split_inclusive(['.', '(', ' ', '"', ')']).collect()).collect();
    let mut ran = 0;
    for _ in 0..10_000 {
        let at = random.usize(..cases.len());
        let (mut mapping, donor) = (pieces[at].clone(), random.choice(&pieces).unwrap());
        let place = random.usize(..mapping.len());
        mapping[place] = random.choice(donor).unwrap();
        let settings = [("mapping", &*mapping.concat()), ("limits.decoded", "1MiB")];
        ran += usize::from(
            !outcome(cases[at].processor, &settings, cases[at].input.into(), Form::Json).starts_with("refused"),
        );
    }
    assert!(ran > 500, "only {ran} mappings loaded");
}
