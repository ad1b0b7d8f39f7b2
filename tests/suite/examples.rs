//! The files under examples/, run from a copy.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, Pipeline, Ran, repository};

const QUICKSTART: [&str; 4] = [
    "examples/quickstart.yaml",
    "examples/quickstart/order.avsc",
    "examples/quickstart/order.proto",
    "examples/quickstart/orders.jsonl",
];

fn text_of(name: &str) -> String {
    fs::read_to_string(repository(name)).unwrap()
}

fn with_quickstart(save: impl Fn(String) -> String) -> Folder {
    let folder = Folder::new();
    for name in QUICKSTART {
        folder.write(name, save(text_of(name)));
    }
    folder
}

fn quickstart(folder: &Folder) -> String {
    let ran = Ran::of(&mut folder.schemaduct(&["run", QUICKSTART[0]]));
    String::from_utf8(ran.succeeded().stdout.clone()).unwrap()
}

#[test]
fn the_quickstart_prints_its_input_unchanged_each_time() {
    let folder = with_quickstart(|text| text);
    assert_eq!([quickstart(&folder), quickstart(&folder)], [text_of(QUICKSTART[3]), text_of(QUICKSTART[3])]);
}

#[test]
fn every_kind_of_file_may_be_saved_as_people_save_them() {
    let ways: [fn(String) -> String; 4] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', " \t\n") + "\n \n",
        |text| text.trim_end().into(),
    ];
    for save in ways {
        assert_eq!(quickstart(&with_quickstart(save)), text_of(QUICKSTART[3]));
    }
}

/// Runs an example that needs no server, and gives what it prints.
fn printed(folder: &Folder, example: &str) -> Vec<Value> {
    std::os::unix::fs::symlink(repository("examples"), folder.path("examples")).unwrap();
    let ran = Ran::of(&mut folder.schemaduct(&["run", &format!("examples/{example}.yaml")]));
    serde_json::Deserializer::from_slice(&ran.succeeded().stdout).into_iter().map(Result::unwrap).collect()
}

#[cfg(feature = "default")]
#[test]
fn every_example_validates_with_no_variables_set() {
    let files = walkdir::WalkDir::new(repository("examples")).into_iter().map(|file| file.unwrap().into_path());
    let files: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml")).collect();
    assert!(files.len() >= 8);
    for file in files {
        let ran = Ran::of(Folder::new().schemaduct(&["validate"]).arg(file));
        assert!(ran.succeeded().stderr.ends_with("ready to run\n") && !ran.stderr.contains("warning"), "{ran:?}");
    }
}

#[test]
fn change_events_are_unwrapped() {
    let records = printed(&Folder::new(), "debezium");
    let (oslo, bergen) = (json!({"id": 1, "city": "Oslo"}), json!({"id": 1, "city": "Bergen"}));
    assert_eq!(
        Value::from_iter(records.iter().map(|record| json!([record["operation"], record["payload"]]))),
        json!([
            ["create", {"before": null, "after": {"id": 9007199254740993_u64, "city": "Austin"}}],
            ["update", {"before": oslo, "after": bergen}],
            ["delete", {"before": bergen, "after": null}],
        ])
    );
}

#[test]
fn the_order_that_does_not_fit_is_dead_lettered() {
    let folder = Folder::new();
    assert_eq!(Vec::from_iter(printed(&folder, "dead-letters").iter().map(|order| order["id"].clone())), [1, 3]);
    let [letter] = &folder.json_lines("failed.jsonl")[..] else { panic!("expected one dead letter") };
    assert!(letter["metadata"]["conduit.dlq.nack.error"].as_str().unwrap().contains("items[0].price"), "{letter}");
}

#[test]
fn the_four_processors_cost_no_allocation_for_a_record() {
    let (folder, url) = (with_quickstart(|text| text), "embedded:r.db");
    let from_file =
        |path| json!({"url": url, "schema.strategy": "file", "schema.file.path": path, "schema.file.subject": path});
    let pipeline = Pipeline::new()
        .step("avro.encode", from_file(QUICKSTART[1]))
        .step("avro.decode", json!({"url": url}))
        .step("protobuf.encode", from_file(QUICKSTART[2]))
        .step("protobuf.decode", json!({"url": url}))
        .workers(2);
    let orders = text_of(QUICKSTART[3]);
    let allocations = |copies| {
        folder.run(&pipeline, orders.repeat(copies)).succeeded();
        folder.report().allocations
    };
    let [_registering, few, many] = [1, 2_000, 8_000].map(allocations);
    assert_eq!(folder.text("out"), orders.repeat(10_001));
    // 30,000 more records; what little is added comes with each batch.
    assert!(many < few + 1_500, "{few} and then {many} allocations");
}
