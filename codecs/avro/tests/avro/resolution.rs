use schemaduct_avro::{DecodeOptions, Decoder, incompatibilities};
use schemaduct_value::Limits;

use crate::{bytes, decode_with, holder, quoted, refused, schema};

fn read(writer: &str, reader: &str, hex: &str) -> Result<String, String> {
    decode_with(&mut Decoder::resolving(&schema(writer), &schema(reader), DecodeOptions::default()), &bytes(hex))
}

fn faults(writer: &str, reader: &str) -> Vec<String> {
    incompatibilities(&schema(writer), &schema(reader), &Limits::default()).iter().map(ToString::to_string).collect()
}

/// Checks that a field of one type is compatible with another, and what it reads as.
#[track_caller]
fn reads(writer: &str, reader: &str, hex: &str, json: &str) {
    assert_eq!(read(&holder(writer), &holder(reader), hex), Ok(quoted(&format!("{{'a':{json}}}"))));
    assert_eq!(faults(&holder(writer), &holder(reader)), [""; 0]);
}

#[track_caller]
fn clashes(writer: &str, reader: &str, hex: &str, why: &str) {
    refused(read(&holder(writer), &holder(reader), hex), why);
    let faults = faults(&holder(writer), &holder(reader));
    assert!(matches!(&faults[..], [fault] if fault.starts_with("field a") && fault.contains(why)), "{faults:?}");
}

fn decimal(precision: u32, scale: u32) -> String {
    format!("{{'type':'bytes','logicalType':'decimal','precision':{precision},'scale':{scale}}}")
}

#[test]
fn numbers_and_text_are_promoted() {
    reads("'int'", "'long'", "01", "-1");
    reads("'int'", "'float'", "02", "1.0");
    reads("'long'", "'double'", "04", "2.0");
    reads("'float'", "'double'", "cd cc cc 3d", "0.10000000149011612");
    reads("'string'", "'bytes'", "02 61", "'YQ=='");
    reads("'bytes'", "'string'", "02 61", "'a'");
    reads(
        "{'type':'map','values':{'type':'array','items':'int'}}",
        "{'type':'map','values':{'type':'array','items':'double'}}",
        "02 00 02 02 00 00",
        "{'':[1.0]}",
    );
    clashes("'long'", "'int'", "02", "the writer's long cannot be read as int");
    clashes("'double'", "'float'", "00 00 00 00 00 00 00 00", "cannot be read as float");
}

#[test]
fn a_union_takes_the_branch_that_loses_least() {
    reads("'int'", "['null','float','double']", "82 80 80 10", "16777217.0");
    reads("'int'", "['long','int']", "02", "{'int':1}");
    reads("'string'", "['bytes','string']", "02 61", "'a'");
    reads("['null','int']", "['long','null']", "00", "null");
    reads("['null','int']", "['long','null']", "02 02", "1");
    reads("['int','long']", "'long'", "00 02", "1");
    clashes("['null','int']", "'int'", "00", "the writer's null cannot be read as int");
    clashes("['int','string']", "['null','int']", "02 00", "has no branch for the writer's string");
    assert_eq!(read("['null','int']", "'int'", "02 02"), Ok("1".into()));
}

#[test]
fn named_types_match_by_short_name_or_alias() {
    let fixed = |attributes| format!("{{'type':'fixed','size':1,{attributes}}}");
    reads(&fixed("'name':'a.F'"), &fixed("'name':'b.F'"), "00", "'AA=='");
    reads(&fixed("'name':'a.F'"), &fixed("'name':'a.G','aliases':['F']"), "00", "'AA=='");
    clashes(&fixed("'name':'F'"), &fixed("'name':'G'"), "00", "the names differ");
    clashes(
        &fixed("'name':'F'"),
        "{'type':'fixed','name':'F','size':2}",
        "00",
        "fixed(1) F cannot be read as fixed(2) F",
    );
    let two = format!("[{},{}]", fixed("'name':'a.F'"), fixed("'name':'b.F'"));
    reads(&fixed("'name':'b.F'"), &two, "00", "{'b.F':'AA=='}");
}

#[test]
fn an_unknown_symbol_takes_the_enums_default() {
    let writer = "{'type':'enum','name':'E','symbols':['X','Y','Z']}";
    reads(writer, "{'type':'enum','name':'E','symbols':['Y','X'],'default':'X'}", "04", "'X'");
    reads(writer, "{'type':'enum','name':'E','symbols':['Y','X'],'default':'X'}", "02", "'Y'");
    clashes(writer, "{'type':'enum','name':'E','symbols':['Y','X']}", "04", "has no symbol \"Z\" and no default");
}

#[test]
fn fields_are_reordered_renamed_skipped_and_filled() {
    let writer = "{'type':'record','name':'N','fields':[{'name':'a','type':'int'},{'name':'gone','type':{'type':'array','items':'string'}},
        {'name':'next','type':['null','N']},{'name':'b','type':'string'},{'name':'last','type':'double'}]}";
    let reader =
        "{'type':'record','name':'N','fields':[{'name':'new','type':{'type':'int','logicalType':'date'},'default':1},
        {'name':'c','aliases':['b'],'type':'string'},{'name':'next','type':['null','N']},{'name':'a','type':'long'}]}";
    let hex = "02 02 02 78 00 02  04 00 00 02 69 00 00 00 00 00 00 00 00  02 6f 00 00 00 00 00 00 00 00";
    let json = "{'new':'1970-01-02','c':'o','next':{'new':'1970-01-02','c':'i','next':null,'a':2},'a':1}";
    assert_eq!(read(writer, reader, hex), Ok(quoted(json)));
    assert_eq!(faults(writer, reader), [""; 0]);
    let backwards = faults(reader, writer);
    assert_eq!(backwards.len(), 4, "{backwards:?}");
    assert!(backwards.contains(&"field gone: the writer has no such field, and the reader gives no default".into()));
}

#[test]
fn a_logical_type_is_never_reinterpreted() {
    let long = |logical| format!("{{'type':'long','logicalType':'{logical}'}}");
    reads("'long'", &long("timestamp-millis"), "02", "'1970-01-01T00:00:00.001Z'");
    reads(&long("timestamp-millis"), "'long'", "02", "1");
    reads(&decimal(4, 2), &decimal(9, 2), "02 01", "'0.01'");
    clashes(&decimal(4, 2), &decimal(4, 3), "02 01", "bytes as decimal(4, 2) cannot be read as bytes as decimal(4, 3)");
    clashes(&decimal(4, 2), &decimal(3, 2), "02 01", "cannot be read");
    clashes(&long("timestamp-millis"), &long("local-timestamp-millis"), "02", "cannot be read");

    let (millis, micros) = (long("timestamp-millis"), long("timestamp-micros"));
    assert_eq!(read(&millis, &micros, "02"), Ok(quoted("'1970-01-01T00:00:00.001Z'")));
    refused(read(&micros, &millis, "02"), "is finer than the field's milliseconds");
    assert!(faults(&millis, &micros)[0].contains("the units differ"));
}
