use schemaduct_avro::{DecodeOptions, Decoder, EncodeOptions, Encoder, Schema};
use schemaduct_value::{Limits, varint};

use crate::{decode, decode_with, encode, encode_with, holder, quoted, refused, schema};

const LIST: &str = "{'type':'record','name':'N','fields':[{'name':'n','type':['null','N']}]}";

#[test]
fn values_nest_to_the_limit_and_no_further() {
    let hex = |depth: usize| "02 ".repeat(depth - 1) + "00";
    let json = |depth| "{'n':".repeat(depth) + "null" + &"}".repeat(depth);
    assert_eq!(decode(LIST, &hex(100)), Ok(quoted(&json(100))));
    assert_eq!(encode(LIST, &json(100)), Ok(crate::bytes(&hex(100))));
    for depth in [101, 100_000] {
        refused(decode(LIST, &hex(depth)), "limits.nesting");
        refused(encode(LIST, &json(depth)), "limits.nesting");
    }
}

#[test]
fn schemas_have_limits_too() {
    let parse = |text: &str| Schema::parse(&quoted(text), [], &Limits::default()).map_err(|error| error.to_string());
    let arrays = |depth| "{'type':'array','items':".repeat(depth) + "'int'" + &"}".repeat(depth);
    assert!(parse(&arrays(100)).is_ok());
    refused(parse(&arrays(101)), "limit of 100 (limits.nesting)");
    refused(parse(&arrays(100_000)), "limit of 100 (limits.nesting)");
    refused(parse(&" ".repeat((8 << 20) + 1)), "limits.schema");
}

#[test]
fn a_long_chain_of_names_does_not_exhaust_the_stack() {
    let link = |n: usize| {
        format!("{{'type':'record','name':'R{n}','fields':[{{'name':'a','type':['null','R{}']}}]}}", (n + 1) % 20_000)
    };
    let text = format!("[{}]", (0..20_000).map(link).collect::<Vec<_>>().join(","));
    assert_eq!(decode(&text, "00 00"), Ok(quoted("{'R0':{'a':null}}")));
    assert_eq!(encode(&text, "{'R0':{}}"), Ok(vec![0, 0]));
}

#[test]
fn lengths_and_counts_are_checked_before_they_are_believed() {
    let huge = "80 80 80 80 80 80 80 80 80 01";
    refused(decode(&holder("'bytes'"), huge), "4611686018427387904 bytes are needed and 0 are left");
    refused(decode(&holder("{'type':'array','items':'int'}"), "7e 02 02"), "2 bytes cannot hold");
    refused(decode(&holder("{'type':'array','items':'int'}"), huge), "limits.decoded");
    refused(decode(&holder("{'type':'map','values':'null'}"), &format!("{huge} 00")), "limits.decoded");
    assert_eq!(decode("{'type':'array','items':'null'}", "06 00"), Ok("[null,null,null]".into()));

    let mut billion = Vec::new();
    varint::write(&mut billion, varint::zigzag(1_000_000_000));
    let nulls = schema(&holder("{'type':'array','items':'null'}"));
    let skipping = schema("{'type':'record','name':'R','fields':[]}");
    for reader in [&nulls, &skipping] {
        refused(
            decode_with(&mut Decoder::resolving(&nulls, reader, DecodeOptions::default()), &billion),
            "limits.decoded",
        );
    }
}

#[test]
fn records_of_no_bytes_cannot_multiply_without_bound() {
    let doubled = (0..60).fold("'null'".to_owned(), |inner, n| {
        let again = if n == 0 { "'null'".into() } else { format!("'R{}'", n - 1) };
        format!("{{'type':'record','name':'R{n}','fields':[{{'name':'a','type':{inner},'default':{{}}}},{{'name':'b','type':{again}}}]}}")
    });
    let limits = Limits { decoded_bytes: 1 << 16, ..Limits::default() };
    let mut decoder = Decoder::new(&schema(&doubled), DecodeOptions { limits, ..Default::default() });
    refused(decoder.decode_value(&[]).map_err(|error| error.to_string()), "limits.decoded");
    refused(decoder.decode_json(&[], &mut Vec::new()).map_err(|error| error.to_string()), "limits.decoded");
}

#[test]
fn the_message_limit_holds_in_both_directions() {
    let (limits, string) = (Limits { message_bytes: 3, ..Limits::default() }, schema("'string'"));
    let mut decoder = Decoder::new(&string, DecodeOptions { limits, ..Default::default() });
    let mut encoder = Encoder::new(&string, EncodeOptions { limits, ..Default::default() });
    assert!(decode_with(&mut decoder, b"\x04ab").is_ok() && encode_with(&mut encoder, "\"ab\"").is_ok());
    refused(decode_with(&mut decoder, b"\x06abc"), "limits.message");
    refused(encode_with(&mut encoder, "\"abc\""), "limits.message");
}

/// With no memory of earlier trials, these would take 2^45 steps.
#[test]
fn trying_branches_is_not_exponential() {
    let twins = "{'type':'record','name':'A','fields':[{'name':'n','type':['null','A',
        {'type':'record','name':'B','fields':[{'name':'n','type':['null','A','B']},{'name':'b','type':'int'}]}]},{'name':'a','type':'int'}]}";
    let nested = |innermost: &str| "{'n':".repeat(46) + innermost + &",'b':1}".repeat(45) + ",'a':1}";
    assert_eq!(encode(twins, &nested("null")), Ok([vec![4; 45], vec![0], vec![2; 46]].concat()));
    refused(encode(twins, &nested("7")), "fits no branch");

    let lists = schema(&("['null',{'type':'array','items':".repeat(45) + "'int'" + &"}]".repeat(45)));
    let mut encoder =
        Encoder::new(&lists, EncodeOptions { unions: schemaduct_avro::Unions::Wrapped, ..Default::default() });
    assert!(encode_with(&mut encoder, &("[".repeat(45) + &"]".repeat(45))).is_ok());
}
