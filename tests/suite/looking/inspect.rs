use serde_json::json;

use super::{MIXED, ORDER, column, json, text, with_mixed};
use crate::support::{length_prefixed, lines};

#[test]
fn a_file_is_counted_by_what_its_messages_hold() {
    let folder = with_mixed();
    folder.append("mixed", length_prefixed([ORDER, &ORDER[..9], b"\xfe"]));
    let report = &json(&folder, &["inspect", MIXED, "--json"])[0];
    let groups = report["values"].as_array().unwrap();
    assert_eq!(report["messages"], 12);
    let kinds = ["schema", "schema", "json", "text", "tombstone", "failure", "failure", "failure"];
    assert_eq!(column(groups, "/kind"), json!(kinds));
    assert_eq!(column(groups, "/messages"), json!([1, 2, 1, 2, 1, 1, 2, 2]));
    assert_eq!(column(groups, "/first/record"), json!([2, 1, 3, 4, 9, 6, 5, 7]));
    assert_eq!(column(groups, "/last/record"), json!([2, 10, 3, 8, 9, 6, 11, 12]));
    assert_eq!(groups[1]["schema"], json!({"id": 4, "format": "AVRO", "subject": "orders-value", "version": 1}));
    assert_eq!(groups[6]["bytes"], json!({"min": 8, "mean": 9, "max": 9, "total": 17}));
    assert_eq!(groups[6]["places"], json!([{"record": 5}, {"record": 11}]));
    assert_eq!(groups[6]["reason"], json(&folder, &["cat", MIXED])[4]["error"]);
}

#[test]
fn the_table_has_the_places_of_each_group_and_the_reasons_below() {
    let folder = with_mixed();
    let envelope = |n: usize| {
        let value = if n % 4 == 3 { r#""valueBase64":"AAAAAGMB""# } else { r#""valueBase64":"AAAAAAFU""# };
        format!(r#"{{{value},"topic":"t","partition":{},"offset":{},"timestamp":{}}}"#, n % 3, n / 3, n * 1000)
    };
    let shown = text(folder.write("in", lines(48, envelope)), &["inspect", "in", "--envelope"]);
    let table = "\
t: 48 messages, 288 B, from 1970-01-01T00:00:00Z to 1970-01-01T00:00:47Z

VALUES                 COUNT            BYTES MIN/MEAN/MAX  FIRST  LAST  LAST SEEN
count v1 (AVRO, ID 1)     36  ███████▌               6/6/6  0:0    1:15  1970-01-01T00:00:46Z
failure 1                 12  ██▌                    6/6/6  0:1    2:15  1970-01-01T00:00:47Z

failure 1: ";
    assert!(shown.starts_with(table), "{shown}");
    assert!(shown.ends_with("\n  at 0:1, 0:5, 0:9, 0:13, 1:2, 1:6, 1:10, 1:14, 2:3, 2:7 and 2 more\n"), "{shown}");
    let partitions = &json(&folder, &["inspect", "in", "--envelope", "--json"])[0]["values"][1]["partitions"];
    assert_eq!(partitions[1], json!({"topic": "t", "partition": 1, "messages": 4, "first": 2, "last": 14}));
}

#[test]
fn endless_reasons_are_counted_together() {
    let folder = with_mixed();
    folder.write("in", length_prefixed((100..400u32).map(|id| [&[0][..], &id.to_be_bytes()].concat())));
    let report = &json(&folder, &["inspect", "in?framing=length-prefixed", "--json"])[0];
    let groups = report["values"].as_array().unwrap();
    assert_eq!(
        (groups.len(), &groups[100]["kind"], &groups[100]["messages"]),
        (101, &json!("otherFailures"), &json!(200))
    );
    assert_eq!(groups[100]["places"].as_array().unwrap().len(), 100);
}

#[test]
fn an_empty_file_has_no_messages() {
    let folder = with_mixed();
    assert_eq!(text(folder.write("in", ""), &["inspect", "in"]), "no messages\n");
    assert_eq!(json(&folder, &["inspect", "in", "--json"])[0]["messages"], 0);
}
