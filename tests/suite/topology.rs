//! Several sources and destinations, their own processors, and rate limits.

use serde_json::{Value, json};

use crate::support::{Folder, Pipeline, lines};

fn shout(id: &str, settings: Value) -> Value {
    json!({"id": id, "plugin": "test.shout", "settings": settings})
}

fn source(path: &str, processors: &[Value]) -> Value {
    json!({"id": path, "type": "source", "plugin": "file", "settings": {"path": path}, "processors": processors})
}

fn destination(path: &str, processors: &[Value]) -> Value {
    let settings = json!({"path": path, "sdk.record.format": "payload"});
    json!({"id": path, "type": "destination", "plugin": "file", "settings": settings, "processors": processors})
}

#[test]
fn each_source_keeps_its_order_and_its_own_processors() {
    let folder = Folder::new();
    folder.write("more", lines(60_000, |n| format!("b{n}")));
    let pipeline = Pipeline::new().connector(source("more", &[shout("twice", json!({"times": 2}))]));
    let pipeline = pipeline.step("test.shout", json!({})).workers(3).step("test.shout", json!({"count": true}));
    folder.run(&pipeline.connector(destination("copy", &[])), lines(90_000, |n| format!("a{n}"))).succeeded();

    let out = folder.text("out");
    let (mut counts, texts): (Vec<u32>, Vec<_>) = out
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(n, text)| (n.parse::<u32>().unwrap(), text))
        .unzip();
    let of = |letter: char| texts.iter().filter(move |text| text.starts_with(letter)).map(|text| text.to_string());
    assert!(of('A').eq((0..90_000).map(|n| format!("A{n}"))));
    assert!(of('B').eq((0..60_000).map(|n| format!("B{n}B{n}"))));
    counts.sort_unstable();
    assert!(counts.into_iter().eq(1..=150_000), "the sources share the pipeline's processor");
    assert!(folder.text("copy") == out);
}

#[test]
fn a_destinations_processors_change_only_its_copy() {
    let set = json!({"id": "set", "plugin": "field.set", "settings": {"field": ".Payload.After.form", "value": "x"}});
    let pipeline = Pipeline::new().step("test.describe", json!({})).connector(destination("set", &[set]));
    let nested = shout("nested", json!({"field": ".Payload.After.form"}));
    let folder = Folder::new();
    folder.run(&pipeline.connector(destination("nested", &[nested])), "a\n").succeeded();
    let forms = ["out", "set", "nested"].map(|name| folder.json_lines(name)[0]["form"].clone());
    assert_eq!(forms, ["tree", "x", "VFJFRQ=="]);
}

/// The trunk and two of three branches expand their batches, each at a pace of its own.
fn in_parts() -> Pipeline {
    let expand = |times: usize| shout("expand", json!({"times": times}));
    let pipeline = Pipeline::new().step("test.shout", json!({"times": 150})).when(r#"{{ ne .Payload.After "bad" }}"#);
    let pipeline = pipeline.workers(4).connector(destination("two", &[expand(2), shout("n", json!({"count": true}))]));
    pipeline.connector(destination("three", &[expand(3)]))
}

#[test]
fn a_failure_in_one_branch_stops_every_destination_at_that_record() {
    let folder = Folder::new();
    let input = lines(9_000, |n| if n == 8_500 { "bad".into() } else { format!("{n:09}") });
    folder.run(&in_parts(), input).failed(1, &["p:two:expand", "line 8501 "]);
    let text = |n: usize, times: usize| format!("{n:09}").repeat(150 * times);
    assert!(folder.text("out") == lines(8_500, |n| text(n, 1)));
    assert!(folder.text("two") == lines(8_500, |n| format!("{} {}", n + 1, text(n, 2))));
    assert!(folder.text("three") == lines(8_500, |n| text(n, 3)));
}

#[test]
fn a_record_that_fails_in_two_branches_is_one_dead_letter_and_reaches_the_third() {
    let folder = Folder::new();
    let input = lines(9_000, |n| if n % 100 == 0 { "bad".into() } else { format!("{n:09}") });
    folder.run(&in_parts().dead_letters("dead", 100, 1), input).succeeded();
    let counts = ["dead", "out", "two", "three"].map(|name| folder.text(name).lines().count());
    assert_eq!(counts, [90, 9_000, 8_910, 8_910]);
}

#[test]
fn a_failure_of_one_source_ends_the_pipeline() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().connector(source("more", &[shout("own", json!({}))]));
    folder.write("more", "bad\n").run(&pipeline, lines(50_000, |n| n.to_string())).failed(1, &["line 1 of p:more"]);
}

#[test]
fn a_second_destination_costs_no_allocation_for_a_record() {
    let pipeline = Pipeline::new().step("test.shout", json!({})).workers(2).connector(destination("copy", &[]));
    let [few, many] = [50_000, 250_000].map(|count| {
        let folder = Folder::new();
        folder.run(&pipeline, lines(count, |n| format!("{n:032}"))).succeeded();
        folder.report().allocations
    });
    assert!(many < few + 2_000, "{few} allocations, then {many}");
}

#[test]
fn a_rate_limit_changes_no_result() {
    let (folder, input) = (Folder::new(), lines(3_000, |n| n.to_string()));
    let pipeline = Pipeline::new().destination("sdk.rate.perSecond", "20000").destination("sdk.batch.size", "7");
    folder.run(&pipeline.connector(destination("copy", &[])), &input).succeeded();
    assert!(folder.text("out") == input && folder.text("copy") == input);
}

#[test]
fn a_rate_limit_holds_back_all_but_a_burst() {
    let pipeline = Pipeline::new().destination("sdk.rate.perSecond", "0.0001").destination("sdk.rate.burst", "2");
    let folder = Folder::new();
    let _running = folder.write("in", "a\nb\nc\nd\n").start(&pipeline, &[]);
    folder.wait_for("out", "a\nb\n");
}
