use schemaduct_avro::{DecodeOptions, Decoder, Schema};
use schemaduct_value::Limits;

use crate::{decode, decode_with, holder, quoted, refused, schema};

fn parse(text: &str, references: &[&str]) -> Result<Schema, String> {
    let references: Vec<_> = references.iter().map(|text| quoted(text)).collect();
    Schema::parse(&quoted(text), references.iter().map(String::as_str), &Limits::default())
        .map_err(|error| error.to_string())
}

#[test]
fn names_resolve_within_their_namespace() {
    let text = "{'type':'record','name':'R','namespace':'a','fields':[
        {'name':'w','type':'Later'},
        {'name':'x','type':{'type':'enum','name':'E','namespace':'','symbols':['TOP']}},
        {'name':'y','type':{'type':'record','name':'b.S','fields':[
            {'name':'e','type':{'type':'enum','name':'E','symbols':['INNER']}},{'name':'f','type':{'type':'E'}}]}},
        {'name':'z','type':'E'},
        {'name':'later','type':{'type':{'type':'fixed','name':'Later','size':0}}}]}";
    assert_eq!(
        decode(text, "00 00 00 00"),
        Ok(quoted("{'w':'','x':'TOP','y':{'e':'INNER','f':'INNER'},'z':'TOP','later':''}"))
    );
}

#[test]
fn a_type_may_be_defined_again_only_as_it_was() {
    let point =
        |field_type| format!("{{'type':'record','name':'P','fields':[{{'name':'x','type':['null','{field_type}']}}]}}");
    let schema = parse(&holder(&point("int")), &[&point("int")]).unwrap();
    assert_eq!(decode_with(&mut Decoder::new(&schema, DecodeOptions::default()), &[2, 2]), Ok(quoted("{'a':{'x':1}}")));
    refused(parse(&holder(&point("int")), &[&point("long")]), "record P is defined twice");
}

#[test]
fn a_saved_file_may_have_a_bom_and_crlf() {
    assert_eq!(decode("\u{feff}{\r\n 'type': 'int'\r\n}\r\n\r\n", "02"), Ok("1".into()));
}

#[test]
fn a_broken_schema_is_refused_with_the_cause() {
    for (text, why) in [
        ("{\n  'type': int\n}", "line 2, column 11: invalid JSON"),
        (&holder("'Int'"), "the type \"Int\" is not defined"),
        (&holder("{'type':'array'}"), "field a: a definition lacks its \"items\""),
        (&holder("7"), "field a: 7 is not a type"),
        ("{'type':'fixed','name':'F','size':-1}", "a fixed type needs a \"size\""),
        ("{'type':'enum','name':'E','symbols':['A','A']}", "is repeated"),
        (
            "{'type':'record','name':'R','fields':[{'name':'a','type':'int'},{'name':'a','type':'int'}]}",
            "declares it twice",
        ),
        ("['int','int']", "a union holds int twice"),
        ("['int',['long']]", "a union cannot hold another union"),
    ] {
        refused(parse(text, &[]), why);
    }
}

#[test]
fn a_printed_name_reads_as_itself() {
    for (name, full) in [("'.F'", "F"), ("'..F'", "F"), ("'F','namespace':'.'", "F"), ("'F','namespace':'.n'", "n.F")] {
        let printed = schema(&format!("{{'type':'fixed','size':1,'name':{name}}}")).to_json(&Limits::default());
        assert_eq!(printed, Ok(format!(r#"{{"type":"fixed","name":"{full}","size":1}}"#)));
    }
}
