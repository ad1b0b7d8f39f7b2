//! The columns of each type, against the values that were put into the source.

use std::sync::Arc;

use schemaduct_registry_client::{Resolved, SchemaId};
use schemaduct_registry_server::Store;
use schemaduct_sdk::change::is_unavailable;
use schemaduct_sdk::{Batch, Part, Row};
use schemaduct_serdes::{DecodeOptions, DecodePlan, EncodeOptions, EncodePlan, SchemaOrigin};
use schemaduct_value::types::Shape;
use schemaduct_value::{Datum, Limits};
use serde_json::{Value, json};

use super::{Steps, avro_and_json, fixture, json, part, with_registry};

fn rows_of<'a>(batch: &'a Batch, table: &'a str) -> Vec<Row<'a>> {
    batch.rows().filter(|row| row.change().unwrap().table == Some(table.as_bytes())).collect()
}

#[test]
fn each_column_has_the_value_that_the_source_was_given() {
    let nines = format!("-{}.{}", "9".repeat(50), "9".repeat(20));
    let columns = json!({
        "c_bigint": [9007199254740993_u64, i64::MIN, i64::MAX],
        "c_decimal": ["12.345", "-999999999.999", "0.000"],
        "c_wide_decimal": ["1.50000000000000000000", nines, "0.00000000000000000001"],
        "c_numeric": ["1.5", "-123456789012345678901234567890.0123456789012345678901"],
        "c_money": ["12.34", "-1234567.89", "0.00"],
        "c_date": ["1980-01-02", -735_160, 2_932_897, 2_146_033_979, -2_147_472_691],
        "c_time_millis": ["12:34:56.789", "00:00:00", 86_400_000],
        "c_time": ["12:34:56.789012", "23:59:59.999999", 86_400_000_000_u64],
        "c_timetz": ["12:34:56.789012Z", "00:00:00Z"],
        "c_timestamp_millis": ["2024-10-04T12:00:00.123", "1969-12-31T23:59:59.999", 9_223_372_036_825_200_000_u64],
        "c_timestamp": ["2024-10-04T12:00:00.123456", "0001-01-01T00:00:00", i64::MAX, i64::MIN],
        "c_timestamptz": ["2024-10-04T10:00:00.123456Z", "1900-01-01T00:00:00.000000Z", "infinity", "-infinity"],
        "c_interval": [273_906_789_000_u64, -1, 0],
        "a_decimal": [["1.50", null, "-9999.99"], []],
        "a_date": [["1980-01-02", null], []],
        "a_timestamp": [["2024-10-04T12:00:00.123456"], []],
    });
    let [avro, json_rows] = avro_and_json()
        .map(|batch| Vec::from_iter(rows_of(&batch, "every_type").into_iter().map(|row| json(row, Part::After))));
    for (name, values) in columns.as_object().unwrap() {
        let values = values.as_array().unwrap();
        assert_eq!(&Vec::from_iter(avro.iter().take(values.len()).map(|row| row[name].clone())), values, "{name}");
    }
    for (avro, json) in avro.iter().zip(&json_rows) {
        json.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&avro[name], value, "{name}"));
    }
}

#[test]
fn the_other_modes_of_times_have_the_same_moments() {
    let names = ["c_date", "c_time", "c_timestamp", "c_timestamptz", "c_interval"];
    let zoned = "2024-10-04T10:00:00.123456Z";
    let modes = [
        ("connect", json!(["1980-01-02", "12:34:56.789", "2024-10-04T12:00:00.123Z", zoned, 273_906_789_000_u64])),
        (
            "isostring",
            json!(["1980-01-02Z", "12:34:56.789012Z", "2024-10-04T12:00:00.123456Z", zoned, "P0Y0M3DT4H5M6.789S"]),
        ),
        (
            "structured",
            json!(["1980-01-02", "12:34:56.789012", "2024-10-04T12:00:00.123456", zoned, "P0Y0M3DT4H5M6.789000S"]),
        ),
    ];
    for (mode, first) in modes {
        let batch = Steps::json().run(&fixture(&format!("mode-{mode}")));
        let rows = Vec::from_iter(batch.rows().map(|row| json(row, Part::After)));
        assert_eq!(json!(names.map(|name| &rows[0][name])), first);
        assert!(rows.len() == 5 && rows.iter().all(|row| names.iter().all(|&name| !row[name].is_object())), "{rows:?}");
    }
}

#[test]
fn a_row_and_its_key_keep_their_schemas() {
    let types = |row: Row<'_>, part| {
        let of = row.schema(part).unwrap().value_type().unwrap();
        let Shape::Record(fields) = of.shape() else { panic!() };
        let fields = fields.iter().map(|field| (field.name.clone(), of.follow(field.link)));
        Vec::from_iter(fields.map(|(name, of)| format!("{name} {} {:?}", of.shape(), of.meaning())))
    };
    let [avro, json] = avro_and_json().map(|batch| {
        [types(rows_of(&batch, "every_type")[0], Part::After), types(rows_of(&batch, "visits")[0], Part::Key)].concat()
    });
    assert_eq!(avro.len(), json.len());
    // Avro's converter says 64 for a precision that it does not know.
    avro.iter().zip(&json).for_each(|(avro, json)| assert_eq!(&avro.replace("(64, ", "(38, "), json));
    let expected = [
        "c_smallint int32 Some(Int16)",
        "c_decimal decimal(12, 3) None",
        "c_numeric big-decimal None",
        "c_bits bytes Some(Bits { length: Some(10) })",
        "c_timestamp local-timestamp-micros Some(Extended)",
        "c_timestamptz string Some(Time(ZonedTimestamp))",
        "c_interval int64 Some(Duration(Micros))",
        "c_jsonb string Some(Json)",
        "day date Some(Extended)",
        "shop uuid None",
    ];
    expected.into_iter().for_each(|column| assert!(avro.contains(&column.into()), "no {column} in {avro:#?}"));
}

#[test]
fn the_placeholder_of_each_large_type_is_known() {
    for batch in avro_and_json() {
        let available = |row: Row<'_>| {
            let Some(Datum::Object(_, members)) = row.data(Part::After).datum() else { return Vec::new() };
            let members = members.iter().filter(|(_, value)| !is_unavailable(value));
            Vec::from_iter(members.map(|(name, _)| String::from_utf8_lossy(name).into_owned()))
        };
        let rows = rows_of(&batch, "documents");
        assert_eq!(available(rows[0]).len(), 15);
        assert_eq!([available(rows[1]), available(rows[4])], [["id", "title"]; 2]);
    }
}

#[test]
fn each_avro_message_encodes_back_to_its_bytes() {
    let folder = with_registry();
    let (store, limits) = (Arc::new(Store::open(folder.path("r.db")).unwrap()), Limits::default());
    let frames = |envelope: &Value| [part(envelope, "key"), part(envelope, "value")];
    let frames = Vec::from_iter(fixture("avro").iter().flat_map(frames).flatten());
    assert_eq!(frames.len(), 52);
    for frame in frames {
        let (id, message) = frame[1..].split_first_chunk().unwrap();
        let text = Resolved::by_id(&*store, SchemaId::Id(u32::from_be_bytes(*id))).unwrap();
        let origin = SchemaOrigin { id: None, text, message: None };
        let encoder = EncodePlan::new(&origin, &EncodeOptions::new(limits)).unwrap();
        let decoder = DecodePlan::new(origin, &DecodeOptions::new(limits)).unwrap();
        let (mut json, mut bytes) = (Vec::new(), Vec::new());
        decoder.decode_json(message, &mut json, &mut Default::default()).unwrap();
        encoder.encode_json(&json, &mut bytes, &mut Default::default()).unwrap();
        assert!(bytes == message, "{}", String::from_utf8_lossy(&json));
    }
}
