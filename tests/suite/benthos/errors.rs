//! `test.shout` fails a message that begins with `bad`.

use super::{folder, parcel, printed, run, steps};
use crate::support::{length_prefixed, lines};

const SHOUT: &str = "{test.shout: {}}";
const INPUT: &str = "a\nbad\nc\n";
const MARK: &str = r#"{mapping: 'root = content().string() + "!"'}"#;

#[test]
fn a_failure_that_nothing_handles_stops_the_pipeline() {
    let reads = "{mapping: meta why = error()}";
    for config in [
        steps(&[SHOUT]),
        steps(&[&format!("{{try: [{SHOUT}, {{mapping: 'root = if errored() {{ deleted() }}'}}]}}")]),
        steps(&[SHOUT, reads]),
        steps(&[SHOUT, &format!("{{catch: [{SHOUT}]}}")]),
        steps(&[SHOUT]) + "output: {reject_errored: {stdout: {}}}",
        steps(&[SHOUT]) + "output: {fallback: [stdout: {}, drop: {}]}",
        steps(&[SHOUT]) + "output: {fallback: [reject_errored: {stdout: {}}, reject_errored: {drop: {}}]}",
    ] {
        assert_eq!(
            run(&folder(), &config, INPUT).failed(1, &["document 2", "it is bad", "catch"]).stdout,
            b"A\n",
            "{config}"
        );
    }
}

#[test]
fn failures_are_caught_or_dropped() {
    let why = r#"{mapping: 'root = error() + ": " + content().string()'}"#;
    for (handlers, expected) in [
        ("{catch: []}".to_owned(), "A\nbad\nC\n"),
        (format!("{{try: [{MARK}]}}, {{catch: [{why}, {MARK}]}}, {MARK}"), "A!!\nit is bad: bad!!\nC!!\n"),
        ("{catch: [mapping: root = deleted()]}".into(), "A\nC\n"),
        ("{mapping: 'root = if errored() { deleted() }'}".into(), "A\nC\n"),
        (format!("{{catch: [{SHOUT}, {{catch: [{why}]}}, {MARK}]}}"), "A\nit is bad: bad!\nC\n"),
        ("{catch: []}, {mapping: root = errored()}".into(), "false\nfalse\nfalse\n"),
    ] {
        assert_eq!(printed(&folder(), &steps(&[SHOUT, &handlers]), INPUT), expected, "{handlers}");
    }
    let logged = run(&folder(), &steps(&[SHOUT, "{catch: [log: {level: WARN, message: 'oh: ${! error() }'}]}"]), INPUT);
    assert_eq!(logged.succeeded().stderr.matches("oh: it is bad").count(), 1);
}

#[test]
fn a_catch_whose_output_goes_in_parts_misses_nothing() {
    let input = lines(6000, |n| if n % 3 == 0 { format!("a{n}") } else { format!("bad{n}") });
    let grow = r#"{mapping: 'root = range(0, 500).map_each(n -> content().string()).join()'}"#;
    let expected = lines(6000, |n| if n % 3 == 0 { format!("A{n}") } else { format!("bad{n}").repeat(500) });
    for handlers in [grow.to_owned(), format!("{{catch: []}}, {grow}")] {
        let config = steps(&[SHOUT, &format!("{{catch: [{handlers}]}}")]);
        assert!(printed(&folder(), &config, &input) == expected);
    }
}

#[test]
fn a_fallback_after_reject_errored_gets_the_failed_messages_as_they_were() {
    let folder = folder();
    let config =
        steps(&[&parcel("to_json", "")]) + "output: {fallback: [reject_errored: {stdout: {}}, file: {path: failed}]}";
    let broken = b"\x12\x09a\nb";
    assert_eq!(
        printed(&folder, &config, length_prefixed([&b"\x18\x01"[..], broken, b""])),
        "{\"speed\":\"SPEED_EXPRESS\"}\n{}\n"
    );
    assert_eq!(folder.read("failed"), length_prefixed([broken]));
}

#[test]
fn an_output_passes_on_what_it_cannot_write() {
    let folder = folder();
    let last = "{stdout: {}, processors: [mapping: 'root = [content().string(), @fallback_error.or(\"\") != \"\"]']}";
    let config = |first: &str| format!("output: {{fallback: [{first}, {last}]}}");
    assert_eq!(
        printed(&folder, &config(&format!("{{file: {{path: kept}}, processors: [{SHOUT}]}}")), "a\nbad\nc\nbad2"),
        "[\"bad\",true]\n[\"bad2\",true]\n"
    );
    assert_eq!(folder.text("kept"), "A\nC\n");
    for broken in ["{file: {path: kept/below-a-file}}", "{file: {path: 'kept/${! content() }'}}"] {
        assert_eq!(printed(&folder, &config(broken), "a\nb"), "[\"a\",true]\n[\"b\",true]\n");
    }
    let none = format!("output: {{fallback: [{{drop: {{}}, processors: [{SHOUT}]}}]}}");
    run(&folder, &none, INPUT).failed(1, &["no output takes the record", "it is bad"]);
}
