//! The events as change tables. tests/interop/arrow has what DuckDB makes of them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{run, with_registry};
use crate::support::{Folder, Ran};

/// The rows of each file of a topic, in the order of their first rows.
fn files(folder: &Folder, directory: &str, topic: &str) -> Vec<RecordBatch> {
    let read = |path| ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap();
    let paths = fs::read_dir(folder.path(&format!("{directory}/pg.{topic}"))).unwrap().map(|file| file.unwrap().path());
    let mut files = Vec::from_iter(paths.flat_map(read).map(Result::unwrap));
    files.sort_by_key(|rows| rows["__offset"].as_primitive::<Int64Type>().value(0));
    files
}

/// In the order of their offsets.
fn operations(files: &[RecordBatch]) -> String {
    let rows = files.iter().flat_map(|rows| {
        let offsets = rows["__offset"].as_primitive::<Int64Type>();
        offsets.iter().zip(rows["__op"].as_string::<i32>())
    });
    BTreeMap::from_iter(rows).into_values().flatten().collect()
}

#[test]
fn the_example_writes_change_tables_and_json_gives_the_same() {
    let folder = with_registry();
    fs::create_dir(folder.path("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_schemaduct-under-test"), folder.path("bin/schemaduct")).unwrap();
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
    let mut example = Command::new(folder.path("examples/debezium/to-parquet.sh"));
    Ran::of(example.current_dir(folder.path("")).env_clear().env("PATH", path)).succeeded();
    run(&folder, "copy examples/debezium/json.jsonl json/?partitionBy=topic --envelope --debezium").succeeded();

    for directory in ["changes", "json"] {
        let table = |topic| files(&folder, directory, topic);
        let topics = ["public.customers", "public.documents", "public.every_type", "public.notes", "sales.visits"];
        assert_eq!(topics.map(|topic| operations(&table(topic))), ["rrcuddccu", "cudc", "rcccc", "c", "ctcdc"]);

        let customers = &table("public.customers")[0];
        assert_eq!(customers["born"].as_primitive::<Date32Type>().value(0), 3653);
        assert_eq!(customers["balance"].as_primitive::<Decimal128Type>().value_as_string(0), "12.50");
        let documents = &table("public.documents")[0];
        assert!(documents["c_text"].is_valid(0) && documents["c_text"].is_null(1));
        assert_eq!(documents["__unavailable"].as_list::<i32>().value_length(1), 13);
    }
    let [avro, json] = ["changes", "json"].map(|directory| files(&folder, directory, "public.every_type").remove(0));
    let names = avro.schema_ref().fields().iter().map(|field| field.name());
    // Avro's converter makes up a precision for money.
    for name in names.filter(|name| name.contains("c_") && *name != "c_money" || name.starts_with("a_")) {
        if name.starts_with("__days__") {
            let days = |rows: &RecordBatch| {
                Vec::from_iter(rows[name].as_primitive::<Int32Type>().iter().map(Option::unwrap_or_default))
            };
            assert_eq!(days(&avro), days(&json), "{name}");
        } else {
            assert_eq!(avro[name].to_data(), json[name].to_data(), "{name}");
        }
    }
}

#[test]
fn each_other_form_of_the_events_becomes_a_table_too() {
    let folder = with_registry();
    for mode in ["connect", "isostring", "structured"] {
        let line = format!("copy examples/debezium/mode-{mode}.jsonl {mode}/?partitionBy=topic --envelope --debezium");
        run(&folder, &line).succeeded();
        let days = files(&folder, mode, "public.every_type").remove(0)["c_date"].clone();
        assert_eq!(days.as_primitive::<Date32Type>().values(), &[3653, -735_160, 2_932_897, i32::MAX, -i32::MAX]);
    }
    for (name, expected) in [("bare-json", "rrcuddccu"), ("flat-rewrite", "rrcuddccu"), ("flat-tombstone", "ccccddccc")]
    {
        let line = format!("copy examples/debezium/{name}.jsonl {name}/?partitionBy=topic --envelope --debezium");
        run(&folder, &line).succeeded();
        assert_eq!(operations(&files(&folder, name, "public.customers")), expected, "{name}");
    }
}
