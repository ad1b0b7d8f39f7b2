use schemaduct_avro::{DecodeOptions, Decoder, EncodeOptions, Encoder, Unions};

use crate::{accepts, both_ways, bytes, decode, decode_with, encode, encode_with, holder, quoted, refused, schema};

const A: &str = "{'type':'record','name':'n.A','fields':[{'name':'x','type':['null','int']}]}";
const B: &str = "{'type':'record','name':'n.B','fields':[{'name':'y','type':'int'}]}";
const MAP: &str = "{'type':'map','values':'long'}";
const ENUM: &str = "{'type':'enum','name':'E','symbols':['X']}";
const DATE: &str = "{'type':'int','logicalType':'date'}";
const STAMP: &str = "{'type':'long','logicalType':'timestamp-millis'}";

#[test]
fn a_branch_is_wrapped_only_where_it_would_be_lost() {
    both_ways(&format!("['null','int',{ENUM},{A}]"), "04 00", "'X'");
    both_ways(&format!("['null','int',{ENUM},{A}]"), "06 00", "{'x':null}");
    both_ways(&format!("['string',{ENUM}]"), "00 02 58", "'X'");
    both_ways(&format!("['string',{ENUM}]"), "02 00", "{'E':'X'}");
    both_ways(&format!("['string',{DATE}]"), "02 00", "{'int':'1970-01-01'}");
    both_ways(&format!("['string',{ENUM},{MAP}]"), "04 00", "{'map':{}}");
    both_ways(&format!("[{A},{B}]"), "02 02", "{'n.B':{'y':1}}");
    both_ways("['bytes',{'type':'string','logicalType':'uuid'}]", "02 00", "{'string':''}");
}

#[test]
fn a_number_is_wrapped_when_its_digits_would_take_another_branch() {
    both_ways("['long','int']", "02 02", "{'int':1}");
    both_ways("['double','long']", "02 02", "1");
    both_ways("['long','double']", "02 00 00 00 00 00 00 f0 3f", "1.0");
    both_ways("['float','double']", "00 00 00 00 3f", "0.5");
    both_ways("['float','double']", "02 00 00 00 00 00 00 e0 3f", "{'double':0.5}");
    both_ways("['float','double']", "02 9a 99 99 99 99 99 b9 3f", "0.1");
    both_ways("['float','double']", "00 00 00 c0 7f", "'NaN'");
    both_ways("['float','double']", "02 00 00 00 00 00 00 f0 7f", "{'double':'Infinity'}");
    both_ways(&format!("[{DATE},'long']"), "00 80 9b ee 02", "{'int':3000000}");
    both_ways(&format!("[{DATE},'long']"), "02 0a", "5");
    both_ways(&format!("['double',{STAMP}]"), "02 fe ff ff ff ff ff ff ff ff 01", "9223372036854775807");
}

#[test]
fn a_base_type_that_appears_twice_is_told_apart_by_its_logical_type() {
    both_ways(&format!("[{STAMP},'string','long']"), "00 00", "{'long.timestamp-millis':'1970-01-01T00:00:00Z'}");
    accepts(&format!("[{STAMP},'string','long']"), "{'long':0}", "04 00");
}

#[test]
fn other_forms_are_accepted_where_they_are_unambiguous() {
    accepts(&format!("[{A},{B}]"), "{'y':1}", "02 02");
    accepts(&format!("['null',{A}]"), "{'n.A':{'x':{'int':1}}}", "02 02 02");
    accepts(&format!("['null',{MAP}]"), "{'map':{'k':1}}", "02 02 02 6b 02 00");
    accepts(&format!("['null',{MAP}]"), "{'map':1}", "02 02 06 6d 61 70 02 00");
    accepts(&format!("['null',{STAMP}]"), "{'long.timestamp-millis':1}", "02 02");
    accepts(&format!("[{DATE},{ENUM}]"), "'1970-01-02'", "00 02");
    accepts("['null','float','double']", "16777217", "04 00 00 00 10 00 00 70 41");
    accepts("['null','int','long']", "'2147483648'", "04 80 80 80 80 10");
    accepts("['null','int','long']", "2.0", "02 04");
    accepts("['null','int']", "{'null':null}", "00");
}

#[test]
fn a_value_that_fits_no_branch_or_several_is_refused() {
    let refuse = |union: &str, json: &str, why| refused(encode(&holder(union), &format!("{{'a':{json}}}")), why);
    refuse(&format!("[{A},{MAP}]"), "{'x':1}", "field a: the value fits several branches of the union (n.A, map)");
    refuse(&format!("['double',{STAMP}]"), "1", "fits several branches");
    refuse(&format!("[{A},{B}]"), "{'n.B':{'y':'z'}}", "field a[\"n.B\"].y: \"z\" is not an integer");
    refuse(&format!("[{A},{B}]"), "{'n.B':{'y':1},'z':1}", "a union's wrapper has one key");
    refuse(&format!("['null',{B}]"), "{'y':true}", "field a.y: expected an integer, found a boolean");
    refuse("['int','string']", "null", "field a: null fits no branch of the union [int, string]");
}

#[test]
fn an_object_that_would_pass_for_a_wrapper_is_refused() {
    let union = format!("['int','long',{MAP}]");
    refused(decode(&holder(&union), "04 02 08 6c 6f 6e 67 0a 00"), "set `unions: wrapped`");
    both_ways(&union, "04 02 08 6c 6f 6e 67 80 80 80 80 10 00", "{'long':2147483648}");
    both_ways(&union, "04 02 06 69 6e 74 0a 00", "{'int':5}");
    both_ways(&union, "04 04 08 6c 6f 6e 67 0a 02 6b 0a 00", "{'long':5,'k':5}");
    refused(decode("['null',{'type':'map','values':'null'}]", "02 02 08 6e 75 6c 6c 00"), "set `unions: wrapped`");
}

#[test]
fn null_at_the_root_is_wrapped() {
    for (text, hex) in [("'null'", ""), ("['int','null']", "02"), ("['null',{'type':'map','values':'null'}]", "00")] {
        assert_eq!(decode(text, hex), Ok(quoted("{'null':null}")));
        assert_eq!(encode(text, "{'null':null}"), Ok(bytes(hex)));
    }
}

#[test]
fn wrapped_unions_wrap_all_but_null() {
    let schema = schema(&holder(&format!("['null',{MAP}]")));
    let mut decoder = Decoder::new(&schema, DecodeOptions { unions: Unions::Wrapped, ..Default::default() });
    let mut encoder = Encoder::new(&schema, EncodeOptions { unions: Unions::Wrapped, ..Default::default() });
    for (hex, json) in [("00", "{'a':null}"), ("02 00", "{'a':{'map':{}}}")] {
        assert_eq!(decode_with(&mut decoder, &bytes(hex)), Ok(quoted(json)));
        assert_eq!(encode_with(&mut encoder, &quoted(json)), Ok(bytes(hex)));
    }
}

#[test]
fn dropping_unknown_keys_does_not_drop_a_wrapped_value() {
    let options = EncodeOptions { drop_unknown_fields: true, ..Default::default() };
    let mut encoder = Encoder::new(&schema(&holder(&format!("['null',{A}]"))), options);
    assert_eq!(encode_with(&mut encoder, &quoted("{'a':{'n.A':{'x':1}}}")), Ok(bytes("02 02 02")));
    assert_eq!(encode_with(&mut encoder, &quoted("{'a':{'n.A':5,'x':1}}")), Ok(bytes("02 02 02")));
    refused(encode_with(&mut encoder, &quoted("{'a':{'n.A':{'x':'z'}}}")), "is not an integer");
}

#[test]
fn a_decimal_beyond_its_precision_does_not_come_back_as_a_number() {
    let union = holder("[{'type':'bytes','logicalType':'decimal','precision':2},'long']");
    assert_eq!(decode(&union, "00 04 23 02"), Ok(quoted("{'a':'8962'}")));
    refused(encode(&union, "{'a':'8962'}"), "does not fit a decimal of precision 2");
}
