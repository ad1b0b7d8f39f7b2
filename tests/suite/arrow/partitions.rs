//! `partitionBy`, the columns of keys, and how many files there are.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Command;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::tables::{Lake, record};
use crate::support::Ran;

const DAY: i64 = 86_400_000;
/// 2024-10-04 at midnight.
const START: i64 = 20_000 * DAY;
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

fn base64(bytes: &[u8]) -> String {
    base64_simd::STANDARD.encode_to_string(bytes)
}

fn envelope(topic: &str, timestamp: i64, frame: &[u8]) -> Value {
    json!({"topic": topic, "timestamp": timestamp, "valueBase64": base64(frame)})
}

fn write_input(lake: &Lake, envelopes: &[Value]) {
    lake.folder.write("in.jsonl", String::from_iter(envelopes.iter().map(|envelope| format!("{envelope}\n"))));
}

fn copy(lake: &Lake, envelopes: &[Value], to: &str, flags: &[&str]) -> Ran {
    write_input(lake, envelopes);
    lake.run(&[&["copy", "in.jsonl", to, "--envelope"], flags].concat())
}

/// The rows of each Parquet file anywhere in the test's folder, by the file's own folder.
fn files(lake: &Lake) -> BTreeMap<String, Vec<RecordBatch>> {
    let (root, mut found) = (lake.folder.path(""), BTreeMap::<_, Vec<_>>::new());
    let paths = WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    for path in paths.filter(|path| path.is_file() && path.extension().is_some_and(|extension| extension == "parquet"))
    {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
        let rows = reader.with_batch_size(1 << 20).build().unwrap().next().unwrap().unwrap();
        found.entry(path.parent().unwrap().strip_prefix(&root).unwrap().display().to_string()).or_default().push(rows);
    }
    found
}

/// The column `n` of each folder.
fn numbers(lake: &Lake) -> BTreeMap<String, Vec<i64>> {
    let column = |rows: &RecordBatch| Vec::from_iter(rows["n"].as_primitive::<Int64Type>().iter().flatten());
    files(lake).into_iter().map(|(folder, files)| (folder, files.iter().flat_map(column).collect())).collect()
}

fn values(lake: &Lake, path: &str) -> Vec<Value> {
    lake.json(&["copy", path, "-", "--decode"])
}

#[test]
fn rows_go_to_the_folders_of_their_topic_day_and_hour() {
    let lake = Lake::new();
    let producer = lake.avro("t", record("R", json!({"n": "long", "Day": "string"})));
    let times = [("a", START), ("b", START + DAY - 1), ("a", -1), ("a", START + 3_599_999), ("_c", START + 3_600_000)];
    let rows = Vec::from_iter((0..6).map(|n| json!({"n": n, "Day": "Monday"})));
    let mut envelopes = Vec::from_iter(
        times.iter().zip(&rows).map(|(&(topic, at), row)| envelope(topic, at, &producer.frame(row.clone()))),
    );
    envelopes.push(json!({"valueBase64": base64(&producer.frame(rows[5].clone()))}));
    copy(&lake, &envelopes, "t/?partitionBy=topic,day,hour", &[]).succeeded();
    let wanted = [
        ("t/%5Fc/day=2024-10-04/hour=1".into(), vec![4]),
        ("t/a/day=1969-12-31/hour=23".into(), vec![2]),
        ("t/a/day=2024-10-04/hour=0".into(), vec![0, 3]),
        ("t/b/day=2024-10-04/hour=23".into(), vec![1]),
        (format!("t/no-topic/day={NULL}/hour={NULL}"), vec![5]),
    ];
    assert_eq!(numbers(&lake), wanted.into());
    // Readers make a column `day` of the path, and ignore its case.
    assert!(files(&lake).values().flatten().all(|rows| rows["__payload_Day"].as_string::<i32>().value(0) == "Monday"));
    assert_eq!(values(&lake, "t/"), rows);
}

#[test]
fn no_value_leaves_the_directory_or_hides_its_rows() {
    let cases = [
        ("../../up", "..%2F..%2Fup", "%2E.%2F..%2Fup"),
        ("..", "..", "%2E."),
        (".", ".", "%2E"),
        ("/etc", "%2Fetc", "%2Fetc"),
        ("_schemaduct", "_schemaduct", "%5Fschemaduct"),
        ("a=b c\\d%2F+*?[#", "a%3Db%20c%5Cd%252F%2B%2A%3F%5B%23", "a%3Db%20c%5Cd%252F%2B%2A%3F%5B%23"),
        ("\0\n\u{1b}\u{85}", "%00%0A%1B%C2%85", "%00%0A%1B%C2%85"),
        ("a.b.parquet", "a.b%2Eparquet", "a.b%2Eparquet"),
        (".arrow", "%2Earrow", "%2Earrow"),
        ("Zoë東京", "Zoë東京", "Zoë東京"),
        ("NULL", "%4EULL", "%4EULL"),
        (NULL, "%5F_HIVE_DEFAULT_PARTITION__", "%5F_HIVE_DEFAULT_PARTITION__"),
    ];
    let lake = Lake::new();
    let producer = lake.avro("t", record("R", json!({"n": "long", "v": "string"})));
    let rows = Vec::from_iter(cases.iter().zip(0..).map(|((text, ..), n)| json!({"n": n, "v": text})));
    let envelopes = cases.iter().zip(&rows).map(|((text, ..), row)| envelope(text, 0, &producer.frame(row.clone())));
    copy(&lake, &Vec::from_iter(envelopes), "a/b/t/?partitionBy=topic,v", &[]).succeeded();
    let wanted = cases.iter().zip(0..).map(|((_, value, topic), n)| (format!("a/b/t/{topic}/v={value}"), vec![n]));
    assert_eq!(numbers(&lake), wanted.collect());
    assert_eq!(values(&lake, "a/b/t/"), rows);
}

#[test]
fn columns_of_each_kind_make_folders_and_keep_their_exact_values() {
    let lake = Lake::new();
    let (day, inner) = (json!({"type": "int", "logicalType": "date"}), record("I", json!({"code": "string"})));
    let producer =
        lake.avro("t", record("R", json!({"n": "long", "paid": "boolean", "on": day, "to": ["null", inner]})));
    let rows = [
        json!({"n": -1, "paid": true, "on": "0001-01-01", "to": {"code": "007"}}),
        json!({"n": 2, "paid": false, "on": "9999-12-31", "to": {"code": ""}}),
        json!({"n": 2, "paid": false, "on": "9999-12-31", "to": null}),
    ];
    let envelopes =
        rows.clone().map(|row| json!({"topic": "t", "partition": 3, "valueBase64": base64(&producer.frame(row))}));
    copy(&lake, &envelopes, "t/?partitionBy=n,paid,on,to.code,__partition,topic,typo", &[])
        .failed(0, &["typo", "counts as null"]);
    let wanted = [
        format!("t/n=-1/paid=true/on=0001-01-01/to_code=007/partition=3/topic=t/typo={NULL}"),
        format!("t/n=2/paid=false/on=9999-12-31/to_code={NULL}/partition=3/topic=t/typo={NULL}"),
    ];
    assert_eq!(Vec::from_iter(files(&lake).into_keys()), wanted);
    assert_eq!(values(&lake, "t/"), rows);
}

#[test]
fn a_value_that_makes_no_folder_fails_its_record_alone() {
    let lake = Lake::new();
    let text = lake.avro("text", record("R", json!({"n": "long", "v": "string"})));
    let float = lake.avro("float", record("R", json!({"n": "long", "v": "double"})));
    let frames = [
        text.frame(json!({"n": 0, "v": "a"})),
        text.frame(json!({"n": 1, "v": "/".repeat(85)})),
        float.frame(json!({"n": 2, "v": 0.5})),
        text.frame(json!({"n": 3, "v": "b".repeat(253)})),
    ];
    let envelopes = frames.map(|frame| envelope("t", 0, &frame));
    copy(&lake, &envelopes, "t/?partitionBy=v", &["--dead-letters", "dead.jsonl"]);
    assert_eq!(numbers(&lake), [("t/v=a".into(), vec![0]), (format!("t/v={}", "b".repeat(253)), vec![3])].into());
    let dead = lake.folder.text("dead.jsonl");
    assert!(
        dead.lines().count() == 2 && dead.contains("too long for a folder") && dead.contains("is Float64"),
        "{dead}"
    );
}

#[test]
fn a_level_takes_the_field_that_differs_only_in_case() {
    let lake = Lake::new();
    let frame =
        lake.avro("t", record("R", json!({"n": "long", "Country": "string"}))).frame(json!({"n": 1, "Country": "DE"}));
    copy(&lake, &[envelope("t", 0, &frame)], "t/?partitionBy=country", &[]).succeeded();
    assert_eq!(numbers(&lake), [("t/country=DE".into(), vec![1])].into());
}

#[test]
fn a_directory_keeps_its_levels() {
    let lake = Lake::new();
    let envelopes = [envelope("t", 0, &lake.avro("t", record("R", json!({"n": "long"}))).frame(json!({"n": 1})))];
    for (first, other) in [
        ("a/", "a/?partitionBy=n"),
        ("b/?partitionBy=n", "b/"),
        ("c/?partitionBy=topic,day,n", "c/?partitionBy=topic,n,day"),
    ] {
        copy(&lake, &envelopes, first, &[]).succeeded();
        copy(&lake, &envelopes, other, &[]).failed(2, &["whose folders are not those of `partitionBy`"]);
        copy(&lake, &envelopes, first, &[]).succeeded();
    }
    let rows = |batches: Vec<RecordBatch>| batches.iter().map(RecordBatch::num_rows).sum::<usize>();
    assert_eq!(Vec::from_iter(files(&lake).into_values().map(rows)), [2; 3]);
}

#[test]
fn a_framed_key_keeps_its_columns_after_many_keys_that_only_look_framed() {
    let lake = Lake::new();
    let key = lake.avro("t-key", record("K", json!({"id": "long"}))).frame(json!({"id": 7}));
    let value = base64(&lake.avro("t-value", record("R", json!({"n": "long"}))).frame(json!({"n": 1})));
    let keys = (100..140).map(|id| vec![0, 0, 0, 0, id, 1]).chain([key]);
    let envelopes =
        Vec::from_iter(keys.map(|key| json!({"topic": "t", "keyBase64": base64(&key), "valueBase64": value})));
    copy(&lake, &envelopes, "t/", &[]).succeeded();
    let ids = |rows: &RecordBatch| {
        Vec::from_iter(
            rows.column_by_name("__key__id").into_iter().flat_map(|ids| ids.as_primitive::<Int64Type>()).flatten(),
        )
    };
    assert_eq!(Vec::from_iter(files(&lake)["t"].iter().flat_map(ids)), [7]);
}

#[test]
fn a_setting_that_makes_no_folders_is_refused_at_load() {
    let lake = Lake::new();
    let cases = [
        ("t.parquet?partitionBy=day", "needs a directory"),
        ("-?format=arrow&partitionBy=day", "needs a directory"),
        ("t/?partitionBy=day,Day", "two levels"),
        ("t/?partitionBy=..", "no folder can be named"),
    ];
    for (to, fault) in cases {
        copy(&lake, &[], to, &[]).failed(2, &["`partitionBy`", fault]);
    }
}

/// 300 partitions, of which each gets a row in turn. Together they are twice as large as the buffer.
fn interleaved(lake: &Lake) -> BTreeMap<String, Vec<i64>> {
    let producer = lake.avro("t", record("R", json!({"n": "long", "text": "string"})));
    let (mut envelopes, mut wanted) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for n in 0..3000 {
        let (topic, day) = (format!("t{}", n % 10), n / 10 % 30);
        let frame = producer.frame(json!({"n": n, "text": "x".repeat(16_000)}));
        envelopes.push(envelope(&topic, day * DAY, &frame));
        wanted.entry(format!("t/{topic}/day=1970-01-{:02}", day + 1)).or_default().push(n);
    }
    write_input(lake, &envelopes);
    wanted
}

#[test]
fn many_live_partitions_get_one_file_each_with_few_descriptors() {
    let lake = Lake::new();
    let wanted = interleaved(&lake);
    let run = |to: &str, temporary: &str| {
        let script = r#"ulimit -n 64; exec "$0" copy in.jsonl "$1" --envelope --registry embedded:registry.db"#;
        let (binary, mut shell) = (lake.folder.schemaduct(&[]).get_program().to_owned(), Command::new("sh"));
        Ran::of(
            shell.current_dir(lake.folder.path("")).env("TMPDIR", temporary).args(["-c", script]).arg(binary).arg(to),
        )
    };
    run("t/?partitionBy=topic,day&compression=none", "missing").failed(1, &["temporary file", "TMPDIR"]);
    assert!(files(&lake).is_empty());

    run("t/?partitionBy=topic,day", ".").succeeded();
    assert!(files(&lake).values().all(|files| files.len() == 1));
    assert_eq!(numbers(&lake), wanted);

    std::fs::remove_dir_all(lake.folder.path("t")).unwrap();
    run("t/?partitionBy=topic,day&spillSize=1MiB", ".").succeeded();
    assert!(files(&lake).values().all(|files| files.len() > 1));
    assert_eq!(numbers(&lake), wanted);
}

#[test]
fn a_busy_partition_does_not_cut_short_the_files_of_quiet_ones() {
    let lake = Lake::new();
    let producer = lake.avro("t", record("R", json!({"n": "long", "text": "string"})));
    let frame = |n: i64| producer.frame(json!({"n": n, "text": format!("{n:01000}")}));
    let topic = |n: i64| if n % 50 == 0 { format!("quiet{}", n / 50 % 6) } else { "busy".into() };
    let envelopes = Vec::from_iter((0..6000).map(|n| envelope(&topic(n), 0, &frame(n))));
    copy(&lake, &envelopes, "t/?partitionBy=topic&roll.size=1MiB&compression=none&format=arrow", &[]).succeeded();
    let count = |topic: &str| std::fs::read_dir(lake.folder.path(&format!("t/{topic}"))).unwrap().count();
    assert!(count("busy") > 2 && (0..6).all(|n| count(&format!("quiet{n}")) == 1));
    assert!(values(&lake, "t/").iter().map(|row| row["n"].as_i64().unwrap()).eq(0..6000));
}

#[test]
fn a_key_with_a_schema_has_columns_of_its_own_and_any_other_is_only_kept() {
    let lake = Lake::new();
    let key = lake.avro("t-key", record("K", json!({"id": "long", "shop": "string"})));
    let value = lake.avro("t-value", record("R", json!({"n": "long", "__key__id": "string"})));
    let frame = |n: i64| value.frame(json!({"n": n, "__key__id": "own"}));
    let good = key.frame(json!({"id": 7, "shop": "a"}));
    // A frame, text, a frame that is cut short, and a number that begins as a frame of the value's schema does.
    let keys = [good.clone(), b"plain".to_vec(), good[..6].to_vec(), vec![0, 0, 0, 0, 2, 2, 2, 65]];
    let keyed = keys
        .iter()
        .zip(0..)
        .map(|(key, n)| json!({"topic": "t", "keyBase64": base64(key), "valueBase64": base64(&frame(n))}));
    let tombstone =
        json!({"topic": "t", "keyBase64": base64(&key.frame(json!({"id": 8, "shop": "b"}))), "value": null});
    let envelopes = Vec::from_iter(keyed.chain([tombstone]));
    copy(&lake, &envelopes, "t/", &[]).succeeded();

    let [rows] = &files(&lake)["t"][..] else { panic!("they share a file") };
    assert_eq!(Vec::from_iter(rows["__key__id"].as_primitive::<Int64Type>()), [Some(7), None, None, None, Some(8)]);
    assert_eq!(Vec::from_iter(rows["__key__shop"].as_string::<i32>()), [Some("a"), None, None, None, Some("b")]);
    assert_eq!(rows["__payload___key__id"].as_string::<i32>().value(0), "own");
    assert!(rows["__key"].as_binary::<i32>().iter().flatten().take(4).eq(keys.iter().map(Vec::as_slice)));
    let back = lake.json(&["copy", "t/", "-", "--envelope"]);
    assert!(back.iter().map(|back| &back["valueBase64"]).eq(envelopes.iter().map(|given| &given["valueBase64"])));
}
