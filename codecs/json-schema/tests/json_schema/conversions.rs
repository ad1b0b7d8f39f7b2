//! Encoding typed values.

use schemaduct_json_schema::{Options, Plan, Scratch};
use schemaduct_value::{Arena, Datum, DatumSink, DatumSource, Decimal, ObjectKind, Temporal};

use crate::{assert_mentions, parse, plan, quoted};

#[track_caller]
fn encode(schema: &str, value: Datum<'_>) -> Result<String, String> {
    let mut out = Vec::new();
    let result = plan(schema).encode(&mut DatumSource::new(&value), &mut out, &mut Scratch::default());
    result.map(|()| String::from_utf8(out).unwrap().replace('"', "'")).map_err(|error| error.to_string())
}

#[test]
fn a_typed_value_takes_the_form_that_the_schema_has_for_it() {
    let arena = Arena::default();
    let price = Datum::Decimal(Decimal::new(&[0x04, 0xce], 2).unwrap().copy_to(&arena));
    let date = Datum::Temporal(Temporal::from_date(2024, 10, 4).unwrap());
    let parts = [(&b"year"[..], Datum::Int(2024)), (b"month", Datum::Int(10)), (b"day", Datum::Int(4))];
    let cases = [
        (price, "{'type':['null','number']}", Ok("12.30")),
        (price, "{'type':'string'}", Ok("'12.30'")),
        (price, "{}", Ok("'12.30'")),
        (price, "{'type':'integer'}", Err("not a whole number")),
        (Datum::Double(3.0), "{'type':'integer'}", Ok("3")),
        (Datum::Float(0.1), "{'type':'number'}", Ok("0.1")),
        (Datum::Double(f64::NAN), "{'type':['number','string']}", Err("no number in JSON")),
        (Datum::Double(1.5), "{'type':'string'}", Err("expected a string, found a double")),
        (Datum::Bytes(b"test"), "{'type':'string'}", Ok("'test'")),
        (Datum::Bytes(b"\xff"), "{'type':'string'}", Err("not UTF-8")),
        (Datum::Bytes(b"\xff"), "{'type':'string','contentEncoding':'base64'}", Ok("'/w=='")),
        (Datum::String(b"test"), "{'type':'string','connect.type':'bytes'}", Err("only bytes")),
        (price, "{'type':'string','connect.type':'bytes'}", Err("only bytes")),
        (Datum::Text(b"test"), "{'type':'string','contentEncoding':'base64'}", Ok("'test'")),
        (Datum::String(b"12"), "{'type':'integer'}", Ok("12")),
        (Datum::Text(b"12"), "{'type':'integer'}", Err("(type)")),
        (Datum::Symbol(b"STATUS_NEW"), "{'title':'Status','enum':['NEW']}", Ok("'NEW'")),
        (Datum::String(b"_NEW"), "{'enum':['NEW']}", Err("(enum)")),
        (date, "{'type':'string','format':'date'}", Ok("'2024-10-04'")),
        (date, "{'type':'string','format':'date-time'}", Err("found a date")),
        (date, "{'type':'integer'}", Err("found a date")),
        (Datum::Object(ObjectKind::Typed, &parts), "{'type':'string'}", Ok("'2024-10-04'")),
    ];
    for (value, schema, expected) in cases {
        match expected {
            Ok(json) => assert_eq!(encode(schema, value).as_deref(), Ok(json), "{schema}"),
            Err(why) => assert_mentions(encode(schema, value), why),
        }
    }
}

#[test]
fn a_union_is_chosen_by_its_name_or_else_by_its_keys() {
    let members = [(&b"id"[..], Datum::String(b"7"))];
    let record = Datum::Object(ObjectKind::Typed, &members);
    let wrapper = [(&b"shop.Deleted"[..], record)];
    let wrapped = Datum::Object(ObjectKind::Branch, &wrapper);
    let created = "{'title':'Created','required':['at'],'properties':{'at':{},'id':{'type':'integer'}}}";
    let deleted = "{'title':'Deleted','properties':{'id':{'type':'string'}}}";
    for value in [record, wrapped] {
        assert_eq!(encode(&format!("{{'oneOf':[{created},{deleted}]}}"), value).unwrap(), "{'id':'7'}");
    }
    assert_eq!(encode(&format!("{{'anyOf':[{{}},{created}]}}"), record).unwrap(), "{'id':'7'}");
    let branches = "{'oneOf':[{'properties':{'id':{'type':'integer'}}},{'properties':{'id':{'type':'string'}}}]}";
    assert_eq!(encode(branches, record).unwrap(), "{'id':'7'}");
    assert_mentions(encode(&deleted.replace("Deleted", "Created"), wrapped), "shop.Deleted");
    assert_eq!(encode("{'type':'object'}", wrapped).unwrap(), "{'shop.Deleted':{'id':'7'}}");
}

#[test]
fn only_what_the_schema_forbids_is_dropped() {
    let closed = "{'properties':{'a':{}},'patternProperties':{'^x':{}},'additionalProperties':false}";
    let schema = parse(&format!("{{'properties':{{'v':{closed}}}}}"), &[]).unwrap();
    let plan = Plan::new(&schema, Options { validate: true, drop_unknown: true, ..Options::default() }).unwrap();
    let (json, mut out) = (quoted("{'v':{'b':[1],'a':1.0,'x1':2},'w':3}"), Vec::new());
    plan.encode_json(json.as_bytes(), &mut out, &mut Scratch::default()).unwrap();
    assert_eq!(out, quoted("{'v':{'a':1.0,'x1':2},'w':3}").as_bytes());
}

#[test]
fn nothing_is_dropped_that_another_branch_declares() {
    let closed = |properties: &str| format!("{{'properties':{{{properties}}},'additionalProperties':false}}");
    let (narrow, wide) = (closed("'a':{}"), closed("'a':{},'b':{}"));
    let nested = |inner: &str| closed(&format!("'v':{{'items':{inner}}}"));
    for (first, second, json, expected) in [
        (narrow.clone(), wide.clone(), "{'a':1,'b':2,'c':3}", "{'a':1,'b':2}"),
        (nested(&narrow), nested(&wide), "{'v':[{'a':1,'b':2,'c':3}]}", "{'v':[{'a':1,'b':2}]}"),
    ] {
        let schema = parse(&format!("{{'anyOf':[{first},{second}]}}"), &[]).unwrap();
        let plan = Plan::new(&schema, Options { validate: true, drop_unknown: true, ..Options::default() }).unwrap();
        let mut out = Vec::new();
        plan.encode_json(quoted(json).as_bytes(), &mut out, &mut Scratch::default()).unwrap();
        assert_eq!(out, quoted(expected).as_bytes());
    }
}

#[test]
fn a_string_is_bytes_in_the_branch_that_marks_it() {
    let plan = plan(
        "{'oneOf':[{'properties':{'v':{'type':'string'},'tag':{'const':'text'}}},
                   {'properties':{'v':{'format':'byte'},'tag':{'const':'blob'}}}]}",
    );
    for (tag, expected) in [("text", Datum::String(b"dGVzdA==")), ("blob", Datum::Bytes(b"test"))] {
        let (arena, message) = (Arena::default(), quoted(&format!("{{'v':'dGVzdA==','tag':'{tag}','n':0.10}}")));
        let mut sink = DatumSink::new(&arena);
        plan.decode(message.as_bytes(), &mut sink, &mut Scratch::default()).unwrap();
        let value = sink.take();
        assert_eq!((value.at(&["v"]), value.at(&["n"])), (Some(expected), Some(Datum::Exact(b"0.10"))));
        assert_eq!(value.to_string(), message);
    }
}
