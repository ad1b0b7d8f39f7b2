use schemaduct_avro::{DecodeOptions, Decoder, EncodeOptions, Encoder};

use crate::{accepts, both_ways, bytes, decode, decode_with, encode, encode_with, holder, quoted, refused, schema};

const PERSON: &str = "{'type':'record','name':'P','fields':[{'name':'id','type':'int'},
    {'name':'name','type':'string','default':'é'},{'name':'age','type':['null','int']},{'name':'ok','type':'boolean'}]}";

#[test]
fn logical_types_print_and_encode_back() {
    let decimal = "{'type':'bytes','logicalType':'decimal','precision':4,'scale':2}";
    both_ways(decimal, "02 ff", "'-0.01'");
    both_ways(decimal, "04 00 80", "'1.28'");
    both_ways(
        "{'type':'fixed','name':'F','size':4,'logicalType':'decimal','precision':9,'scale':1}",
        "ff ff ff 85",
        "'-12.3'",
    );
    both_ways("{'type':'bytes','logicalType':'big-decimal'}", "08 04 04 d2 04", "'12.34'");
    both_ways("{'type':'bytes','logicalType':'big-decimal'}", "06 02 0c 05", "'12e3'");
    both_ways("{'type':'int','logicalType':'date'}", "c0 82 e6 02", "'9999-12-31'");
    both_ways("{'type':'long','logicalType':'timestamp-millis'}", "fe ef fe a1 fa 9d 73", "'9999-12-31T23:59:59.999Z'");
    both_ways("{'type':'string','logicalType':'uuid'}", "02 58", "'X'");
}

#[test]
fn an_invalid_logical_type_is_its_base_type() {
    both_ways("{'type':'bytes','logicalType':'decimal','precision':1,'scale':2}", "02 01", "'AQ=='");
    both_ways("{'type':'bytes','logicalType':'decimal'}", "02 01", "'AQ=='");
    both_ways("{'type':'fixed','name':'F','size':1,'logicalType':'decimal','precision':3}", "01", "'AQ=='");
    both_ways("{'type':'long','logicalType':'date'}", "02", "1");
    both_ways("{'type':'int','logicalType':'timestamp-millis'}", "02", "1");
}

#[test]
fn a_stored_decimal_beyond_its_precision_is_printed_but_not_written() {
    let decimal = holder("{'type':'bytes','logicalType':'decimal','precision':2,'scale':1}");
    assert_eq!(decode(&decimal, "04 30 39"), Ok(quoted("{'a':'1234.5'}")));
    refused(encode(&decimal, "{'a':'1234.5'}"), "field a: \"1234.5\" does not fit a decimal of precision 2");
}

#[test]
fn long_lists_and_strings_get_wider_counts() {
    let items = vec!["1"; 200].join(",");
    both_ways("{'type':'array','items':'int'}", &format!("90 03 {} 00", "02 ".repeat(200)), &format!("[{items}]"));
    both_ways("'bytes'", &format!("c6 01 {}", "00 ".repeat(99)), &format!("'{}'", "A".repeat(132)));
}

#[test]
fn keys_may_come_in_any_order_and_fields_take_their_defaults() {
    let mut encoder = Encoder::new(&schema(PERSON), EncodeOptions::default());
    // Twice, since an encoder learns the order that its input keeps to.
    for (json, hex) in [
        ("{'ok':true,'age':3,'name':'x','id':1}", "02 02 78 02 06 01"),
        ("{'id':1,'ok':false}", "02 04 c3 a9 00 00"),
        ("{ 'id' : 1 , '\\u006eame' : '' , 'age':null,'ok':true}", "02 00 00 01"),
    ]
    .repeat(2)
    {
        assert_eq!(encode_with(&mut encoder, &quoted(json)), Ok(bytes(hex)));
    }
}

#[test]
fn a_record_takes_each_of_its_keys_once_and_no_others() {
    refused(encode(PERSON, "{'id':1,'id':2}"), "field id: the key appears twice");
    refused(encode(PERSON, "{'ok':true,'ok':true}"), "field ok: the key appears twice");
    refused(encode(PERSON, "{'id':1,'name':'','age':1,'ok':true,'age':2}"), "field age: the key appears twice");
    refused(encode(PERSON, "{'id':1,'name':'','age':1,'ok':true,'x':2}"), "field x: record P has no such field");
    refused(encode(PERSON, "{'id':1}"), "field ok: the field is missing");
    refused(encode(PERSON, "{'id':null}"), "field id: expected an integer, found null");
    refused(encode(PERSON, "[]"), "expected an object, found an array");
}

#[test]
fn dropped_keys_must_still_be_json() {
    let mut encoder =
        Encoder::new(&schema(&holder("'int'")), EncodeOptions { drop_unknown_fields: true, ..Default::default() });
    assert_eq!(encode_with(&mut encoder, &quoted("{'x':[{}],'a':1,'y':'z'}")), Ok(vec![2]));
    refused(encode_with(&mut encoder, &quoted("{'a':1,'y':[1,]}")), "invalid JSON");
}

#[test]
fn defaults_are_in_avros_own_spelling() {
    let with_default =
        |field_type: &str, default: &str| encode(&holder(&format!("{field_type},'default':{default}")), "{}");
    assert_eq!(with_default("'bytes'", "'\\u00ff'"), Ok(bytes("02 ff")));
    assert_eq!(with_default("'long'", "9007199254740993"), Ok(bytes("82 80 80 80 80 80 80 20")));
    assert_eq!(with_default("['null','int','string']", "'1'"), Ok(bytes("04 02 31")));
    assert_eq!(
        with_default("{'type':'map','values':{'type':'array','items':'int'}}", "{'k':[1],'l':[]}"),
        Ok(bytes("04 02 6b 02 02 00 02 6c 00 00"))
    );
    assert_eq!(with_default(PERSON, "{'id':1,'age':null,'ok':true}"), Ok(bytes("02 04 c3 a9 00 01")));
    refused(with_default("'string'", "null"), "field a: the field is missing, and its default \"null\" cannot be used");
    refused(with_default("'R'", "{}"), "limits.nesting");
}

#[test]
fn a_duration_needs_its_three_parts() {
    let duration = "{'type':'fixed','name':'D','size':12,'logicalType':'duration'}";
    accepts(duration, "{'days':2,'milliseconds':4294967295,'months':1}", "01 00 00 00 02 00 00 00 ff ff ff ff");
    refused(encode(&holder(duration), "{'a':{'days':2,'months':1}}"), "field a.milliseconds: the field is missing");
    refused(encode(&holder(duration), "{'a':{'days':-1}}"), "field a.days: -1 is out of range");
}

#[test]
fn an_error_names_the_path_and_the_offset() {
    let nested = holder("{'type':'map','values':{'type':'array','items':'string'}}");
    assert_eq!(
        decode(&nested, "02 02 6b 04 00 02 ff 00 00"),
        Err("field a.k[1]: the string is not valid UTF-8 (at byte 6)".into())
    );
    refused(encode(&nested, "{'a':{'k':['',1]}}"), "field a.k[1]: expected a string, found a number");
    refused(decode(&holder("'int'"), "80 80 80 80 10"), "field a: 2147483648 is out of range for an int (at byte 0)");
    refused(decode(&holder("'string'"), "01"), "field a: -1 is not a length");
    refused(decode(&holder("'long'"), "80"), "field a: the data ends too soon (at byte 0)");
}

#[test]
fn trailing_bytes_are_refused_unless_allowed() {
    refused(decode("'int'", "02 02"), "1 trailing byte follows");
    let mut decoder =
        Decoder::new(&schema("'int'"), DecodeOptions { ignore_trailing_bytes: true, ..Default::default() });
    assert_eq!(decode_with(&mut decoder, &[2, 2]), Ok("1".into()));
}

#[test]
fn root_bytes_can_go_without_their_length() {
    for (text, json) in [("'bytes'", "'YWJj'"), ("{'type':'bytes','logicalType':'decimal','precision':9}", "'6382179'")]
    {
        let mut decoder = Decoder::new(&schema(text), DecodeOptions { bare_root_bytes: true, ..Default::default() });
        let mut encoder = Encoder::new(&schema(text), EncodeOptions { bare_root_bytes: true, ..Default::default() });
        assert_eq!(decode_with(&mut decoder, b"abc"), Ok(quoted(json)));
        assert_eq!(encode_with(&mut encoder, &quoted(json)), Ok(b"abc".to_vec()));
    }
}
