//! The types as columns, and back.

use std::fs::File;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int32Type, Time64MicrosecondType, TimestampMillisecondType};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use super::commands::run;
use super::converters::{avro, json_schema, named, optional, row};
use super::{cases, decimal, protobuf, quoted};
use crate::support::Folder;

/// Writes the rows that these stored values encode to, and checks that the table gives their frames back.
#[track_caller]
fn table(format: &str, schema: &str, stored: &[String]) -> RecordBatch {
    let folder = Folder::new();
    folder.write("schema", schema).write("stored", quoted(&stored.join("\n")));
    run(&folder, &format!("registry add s schema --type {format}")).succeeded();
    let frames = run(&folder, "encode --subject s stored --connect-types false").succeeded().stdout.clone();
    run(folder.write("frames", &frames), "copy frames?framing=length-prefixed t.parquet").succeeded();
    let given = run(&folder, "copy t.parquet -?framing=length-prefixed").succeeded().stdout.clone();
    // The members of a JSON message may come back in another order.
    let values = |frames| {
        folder.write("frames", frames);
        folder
            .write("values", &run(&folder, "decode frames --connect-types false").succeeded().stdout)
            .json_lines("values")
    };
    if format == "json" {
        assert_eq!(values(given), values(frames))
    } else {
        assert_eq!(given, frames)
    }
    rows(&folder)
}

fn rows(folder: &Folder) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(folder.path("t.parquet")).unwrap()).unwrap();
    reader.build().unwrap().next().unwrap().unwrap()
}

fn in_both_formats(schema: &Value, stored: &[String]) -> [RecordBatch; 2] {
    [table("avro", &avro(schema).to_string(), stored), table("json", &json_schema(schema).to_string(), stored)]
}

#[test]
fn each_type_has_its_column_and_comes_back() {
    let cases = cases();
    let name = |at: usize| format!("c{at:02}");
    let schema = row(cases.iter().enumerate().map(|(at, case)| (name(at), optional(case.0.clone()))).collect());
    let stored = |number: usize| {
        let value = |values: &[(String, &str)]| values.get(number).map_or("null".into(), |(stored, _)| stored.clone());
        let members = cases.iter().enumerate().map(|(at, case)| format!("'{}':{}", name(at), value(&case.2)));
        format!("{{{}}}", Vec::from_iter(members).join(","))
    };
    let expected = "Date32; Time32(ms); Time64(µs); Time64(ns); Timestamp(ms); Timestamp(µs); Timestamp(ns); Date32; \
        Time32(ms); Timestamp(ms, \"UTC\"); Decimal128(10, 3); Decimal128(38, 0); Decimal128(5, 5); Utf8; Utf8; Utf8; \
        Timestamp(µs, \"UTC\"); Date32; Time64(µs); Timestamp(µs); Utf8; Duration(µs); Utf8; Utf8; Binary; Int32; Utf8; \
        Date32; Time64(µs); Timestamp(µs); Utf8; Timestamp(µs, \"UTC\"); Utf8";
    for rows in in_both_formats(&schema, &Vec::from_iter((0..6).map(stored))) {
        let types = (0..cases.len()).map(|at| rows[&name(at)].data_type().to_string());
        assert_eq!(Vec::from_iter(types).join("; "), expected);
    }
}

#[test]
fn infinities_and_times_outside_the_day_are_in_forms_that_other_tools_read() {
    let time = named("time.MicroTime", "int64");
    let schema = row(json!({
        "day": named("time.Date", "int32"), "stamp": named("time.Timestamp", "int64"),
        "time": time, "times": {"type": "array", "items": time}, "written": named("time.IsoTime", "string"),
    }));
    let stored = [
        "{'day':2146033979,'stamp':9223372036825200000,'time':-3600000000,'times':[1,86400000000],'written':'24:00:00Z'}",
        "{'day':-2147472691,'stamp':-9223372036832400000,'time':3020399000000,'times':[],'written':'00:00:00Z'}",
        "{'day':1,'stamp':2,'time':3,'times':[-1],'written':'00:00:00Z'}",
    ];
    for rows in in_both_formats(&schema, &stored.map(String::from)) {
        assert_eq!(rows["day"].as_primitive::<Date32Type>().values(), &[i32::MAX, -i32::MAX, 1]);
        assert_eq!(rows["stamp"].as_primitive::<TimestampMillisecondType>().values(), &[i64::MAX, -i64::MAX, 2]);
        // They are -01:00:00 and 838:59:59.
        assert_eq!(rows["time"].as_primitive::<Time64MicrosecondType>().values(), &[82_800_000_000, 82_799_000_000, 3]);
        assert_eq!(rows["__days__time"].as_primitive::<Int32Type>().values(), &[-1, 34, 0]);
        assert_eq!(rows["__days__times"].as_list::<i32>().values().as_primitive::<Int32Type>().values(), &[0, 1, -1]);
        assert_eq!(Vec::from_iter(rows["__text__written"].as_string::<i32>()), [Some("24:00:00Z"), None, None]);
    }
}

#[test]
fn a_table_of_the_stored_values_is_read_as_such() {
    let folder = Folder::new();
    let schema = avro(&row(json!({"day": named("time.Date", "int32"), "price": decimal(Some(6), 2)})));
    run(folder.write("schema", schema.to_string()), "registry add s schema --type avro").succeeded();
    folder.write("stored", r#"{"day":3653,"price":"BM4="}"#);
    folder.write("frames", &run(&folder, "encode --subject s stored").succeeded().stdout);
    run(&folder, "copy frames?framing=length-prefixed t.parquet --connect-types false").succeeded();
    assert_eq!(rows(&folder)["day"].as_primitive::<Int32Type>().values(), &[3653]);
    assert_eq!(run(&folder, "copy t.parquet -?framing=length-prefixed").succeeded().stdout, folder.read("frames"));
}

#[test]
fn protobuf_s_messages_have_columns_of_their_values() {
    let stored = "{'price':{'value':'MDk=','precision':5,'scale':3},'day':{'year':1970,'month':1,'day':2},'at':{'hours':1},\
        'rate':{'scale':1,'value':'Dw=='},'total':{'value':'BM4=','precision':4,'scale':2}}";
    let rows = table("protobuf", protobuf::ROW, &[stored.into(), "{}".into()]);
    let types = ["price", "day", "at", "rate", "total"].map(|name| rows[name].data_type().to_string());
    assert_eq!(types, ["Utf8", "Date32", "Time64(ns)", "Utf8", "Decimal128(6, 2)"]);
    assert_eq!(Vec::from_iter(rows["total"].as_primitive::<Decimal128Type>()), [Some(1230), None]);
}

#[test]
fn a_protobuf_decimal_of_another_scale_than_its_field_is_rescaled_or_refused() {
    let folder = Folder::new();
    run(folder.write("schema", protobuf::ROW), "registry add s schema --type protobuf").succeeded();
    let write = |scale| {
        folder.write("stored", json!({"total": {"value": "ew==", "scale": scale}}).to_string());
        folder.write("frames", &run(&folder, "encode --subject s stored").succeeded().stdout);
        run(&folder, &format!("copy frames?framing=length-prefixed {scale}.parquet"))
    };
    write(1).succeeded();
    assert_eq!(run(&folder, "copy 1.parquet - --decode").succeeded().stdout, b"{\"total\":\"12.30\"}\n");
    write(3).failed(1, &["field total", "more than 2 digits after the point"]);
}
