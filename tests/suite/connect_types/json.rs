//! What only JSON has: decimals as numbers, messages that break their schema, and JsonConverter's own forms.

use schemaduct_registry_client::Format;
use schemaduct_value::Limits;
use schemaduct_value::connect::ConnectSchema;
use schemaduct_value::types::{Meaning, Shape};
use serde_json::json;

use super::converters::{json_schema, named, optional, row};
use super::{Codec, both_ways, convert, decimal, quoted, refused};

#[test]
fn a_decimal_that_is_a_number_keeps_its_digits() {
    let mut schema = json_schema(&row(json!({"a": decimal(Some(12), 2)})));
    schema["properties"]["a"]["type"] = "number".into();
    let codecs = Codec::pair(Format::Json, &schema.to_string());
    both_ways(&codecs, "{'a':12.30}", "{'a':'12.30'}");
    both_ways(&codecs, "{'a':1E+3}", "{'a':1E+3}");
    assert_eq!(codecs[1].decode(br#"{"a":"BM4="}"#), "{'a':'12.30'}");
    assert_eq!(convert(&decimal(Some(12), 2), "12.3").as_deref(), Ok("'12.30'"));
}

#[test]
fn a_message_that_breaks_its_json_schema_is_printed_as_it_is() {
    let schema = json_schema(&row(json!({"a": named("time.Date", "int32"), "b": decimal(None, 2)})));
    let codec = Codec::new(Format::Json, &schema.to_string(), true);
    for message in ["{'a':1.5,'b':'?'}", "{'a':4294967296,'b':''}", "{'a':[0],'b':true,'c':3656}"] {
        assert_eq!(codec.decode(quoted(message).as_bytes()), message);
    }
}

#[test]
fn avro_s_own_types_become_connect_s_forms() {
    let avro =
        "{'type':'record','name':'R','fields':[{'name':'at','type':{'type':'long','logicalType':'timestamp-micros'}},
        {'name':'price','type':{'type':'bytes','logicalType':'decimal','precision':4,'scale':1}}]}";
    let stamp = json!({"type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"});
    let from = Codec::new(Format::Avro, &quoted(avro), true);
    let to =
        Codec::new(Format::Json, &json_schema(&row(json!({"at": stamp, "price": decimal(None, 2)}))).to_string(), true);
    let convert = |json| to.convert(&from, &from.encode(json).unwrap());
    assert_eq!(convert("{'at':5000,'price':12.3}").unwrap(), br#"{"at":5,"price":"BM4="}"#);
    refused(convert("{'at':5001,'price':12.3}"), "is finer than the field's milliseconds");
}

#[test]
fn a_payload_gets_the_fields_of_its_schema_in_their_order() {
    let map = |keys| json!({"type": "map", "keys": keys, "values": named("time.Date", "int32")});
    let schema = row(json!({
        "a": {"type": "float"}, "b": optional(json!({"type": "double", "default": 1.5})),
        "c": optional(map(json!({"type": "string"}))), "d": optional(map(json!({"type": "int32"}))),
    }));
    let printed = "{'a':0.1,'b':'NaN','c':{'k':'1970-01-01'},'d':[{'key':7,'value':'1970-01-02'}]}";
    assert_eq!(convert(&schema, "{'a':0.1,'d':[[7,1]],'c':{'k':0},'b':'NaN'}").as_deref(), Ok(printed));
    assert_eq!(convert(&schema, "{'b':null,'a':1}").as_deref(), Ok("{'a':1.0,'b':null,'c':null,'d':null}"));
    refused(convert(&schema, "{'b':1}"), "field a: the field is missing");
    refused(convert(&schema, "{'a':null}"), "field a: expected a float, found null");
    refused(convert(&schema, "{'a':1,'z':1}"), "field z: the schema has no such field");
    refused(convert(&schema, "{'a':1,'d':[[7]]}"), "field d[0]: expected a key and a value");
    refused(
        convert(&row(json!({"a": {"type": "int128"}})), "{}"),
        "field a: \"int128\" is not a type of Kafka Connect",
    );
}

#[test]
fn parameters_and_defaults_reach_the_type() {
    let with = |name, base, parameters| json!({"type": base, "name": name, "parameters": parameters});
    let schema = row(json!({
        "bits": with("io.debezium.data.Bits", "bytes", json!({"length": "12"})),
        "varying": with("io.debezium.data.Bits", "bytes", json!({"length": "2147483647"})),
        "size": with("io.debezium.data.Enum", "string", json!({"allowed": r"S,M\,L"})),
        "day": {"type": "int32", "name": "io.debezium.time.Date", "default": 3656},
    }));
    let schema = ConnectSchema::parse(schema.to_string().as_bytes(), &Limits::default()).unwrap();
    let meaning = |name| schema.value_type().at(&[name]).unwrap().meaning().cloned();
    assert_eq!(meaning("bits"), Some(Meaning::Bits { length: Some(12) }));
    assert_eq!(meaning("varying"), Some(Meaning::Bits { length: None }));
    assert_eq!(meaning("size"), Some(Meaning::Enum { allowed: vec!["S".into(), "M,L".into()] }));
    let Shape::Record(fields) = schema.value_type().shape() else { panic!() };
    let defaults = fields.iter().filter_map(|field| Some((&*field.name, field.default.as_ref()?.to_string())));
    assert_eq!(Vec::from_iter(defaults), [("day", "\"1980-01-05\"".into())]);
}
