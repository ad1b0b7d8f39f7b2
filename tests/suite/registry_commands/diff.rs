use serde_json::json;

use super::{call, ran, record, register, stdout};
use crate::mock::Mock;
use crate::support::{Folder, Ran};

/// The lines after the heading, and whether `--exit-code` says that the texts differ.
fn compare(extension: &str, old: &str, new: &str) -> (Vec<String>, bool) {
    let (folder, [a, b]) = (Folder::new(), ["a", "b"].map(|name| format!("{name}.{extension}")));
    let ran =
        Ran::of(&mut folder.write(&a, old).write(&b, new).schemaduct(&["registry", "diff", &a, &b, "--exit-code"]));
    assert!(matches!(ran.status, Some(0 | 1)), "{}", ran.stderr);
    (stdout(&ran).lines().skip(2).map(String::from).collect(), ran.status == Some(1))
}

/// Each edit of `base` must be found, in a line that has the text beside it.
fn assert_found(extension: &str, base: &str, edits: &[(&str, &str, &str)]) {
    for (old, new, expected) in edits {
        assert!(base.contains(old), "{old}");
        let (lines, differs) = compare(extension, base, &base.replacen(old, new, 1));
        assert!(differs && lines.iter().any(|line| line.contains(expected)), "{old} to {new}: {lines:#?}");
    }
}

#[test]
fn versions_and_files_are_compared_by_field() {
    let (mock, folder) = (Mock::start(), Folder::new());
    mock.add("orders", &record("shop.Order", "id:int legacy:string"));
    mock.add("orders", &record("shop.Order", "id:long note:int=0"));
    let expected = r#"--- orders version 1
+++ orders version 2
- shop.Order.legacy: type "string"
~ shop.Order.id: type "int" -> "long"
+ shop.Order.note: type "int", default 0
"#;
    for line in ["orders", "orders 1", "orders 1 2", "orders 1 latest", "orders v1 v2"] {
        assert_eq!(stdout(ran(&folder, &mock.url, &format!("registry diff {line}")).succeeded()), expected);
    }
    folder.write("next.avsc", record("shop.Order", "id:long note:int=7"));
    let against_file = ran(&folder, &mock.url, "registry diff orders next.avsc --exit-code");
    let expected = "--- orders version 2\n+++ next.avsc\n~ shop.Order.note: default 0 -> 7\n";
    assert_eq!(stdout(against_file.failed(1, &["differ"])), expected);

    call(&mock.store, "DELETE /subjects/orders/versions/1", json!(null));
    assert!(stdout(&ran(&folder, &mock.url, "registry diff orders 1 1")).ends_with("\nno difference\n"));
    ran(&folder, &mock.url, "registry diff orders 1 9 --exit-code").failed(2, &["version 9"]);
}

#[test]
fn a_change_of_references_metadata_or_format_is_a_difference() {
    let (mock, folder) = (Mock::start(), Folder::new());
    call(&mock.store, "PUT /config", json!({"compatibility": "NONE"}));
    let order = |version: u32| {
        let references = json!([{"name": "Money", "subject": "money", "version": version}]);
        json!({"schema": record("Order", "total:Money"), "references": references})
    };
    for (version, fields) in [(1, "cents:int"), (2, "cents:long")] {
        mock.add("money", &record("Money", fields));
        register(&mock.store, "orders", order(version));
    }
    let diff = || stdout(ran(&folder, &mock.url, "registry diff orders").succeeded()).to_owned();
    assert!(diff().contains("\n~ Money.cents: type \"int\" -> \"long\"\n~ references: "), "{}", diff());

    let mut tagged = order(2);
    tagged["metadata"] = json!({"properties": {"owner": "billing"}});
    register(&mock.store, "orders", tagged);
    assert!(diff().ends_with("3\n~ metadata: null -> {\"properties\":{\"owner\":\"billing\"}}\n"), "{}", diff());
    register(&mock.store, "orders", json!({"schemaType": "JSON", "schema": "{}"}));
    assert!(diff().contains("\n~ format: AVRO -> JSON\n"), "{}", diff());
}

#[test]
fn a_subject_that_is_named_after_its_file_is_not_taken_for_that_file() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let diff = |line: &str| ran(&folder, &mock.url, &format!("registry diff {line} --exit-code"));
    register(&mock.store, "m.proto", json!({"schemaType": "PROTOBUF", "schema": "message Old {}"}));
    folder.write("m.proto", "message New {}").write("copy.proto", "message New {}");
    for line in ["m.proto m.proto", "m.proto copy.proto"] {
        diff(line).failed(2, &["a subject or a file"]);
    }
    diff("m.proto latest m.proto").failed(1, &["differ"]);
    diff("./m.proto copy.proto").succeeded();
}

#[test]
fn a_reference_to_a_built_in_file_is_no_difference() {
    let (mock, folder, name) = (Mock::start(), Folder::new(), "google/protobuf/empty.proto");
    let built_in = schemaduct_serdes::protobuf::built_in_text(name).unwrap();
    register(&mock.store, "empty", json!({"schemaType": "PROTOBUF", "schema": built_in}));
    let text = format!("syntax = 'proto3'; import '{name}'; message M {{ google.protobuf.Empty e = 1; }}");
    let references = json!([{"name": name, "subject": "empty", "version": 1}]);
    register(&mock.store, "s", json!({"schemaType": "PROTOBUF", "schema": text, "references": references}));
    ran(folder.write("m.proto", text), &mock.url, "registry diff s m.proto --exit-code").succeeded();
}

#[test]
fn every_change_to_an_avro_schema_is_found() {
    let base = r#"{"type":"record","name":"Order","namespace":"shop","doc":"One","fields":[
        {"name":"a","type":"int"},{"name":"b","type":["null","string"],"aliases":["c"],"tag":1},
        {"name":"total","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
        {"name":"rate","type":"double","default":0.10000000000000000001},
        {"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[
            {"name":"size","type":{"type":"enum","name":"Size","symbols":["S","M"]}},
            {"name":"hash","type":{"type":"fixed","name":"Hash","size":4}},{"name":"next","type":["null","Line"]}]}}}]}"#;
    let edits = [
        (r#""One""#, r#""Two""#, r#"~ shop.Order: doc "One" -> "Two""#),
        (r#""shop""#, r#""mall""#, r#"~ root: type "shop.Order" -> "mall.Order""#),
        (r#"{"name":"a","type":"int"},"#, "", "- shop.Order.a"),
        (r#"["null","string"]"#, r#"["string","null"]"#, "~ shop.Order.b: type"),
        (r#","aliases":["c"]"#, "", r#"~ shop.Order.b: loses aliases ["c"]"#),
        (r#""tag":1"#, r#""tag":"1""#, r#"tag 1 -> "1""#),
        (r#""scale":2"#, r#""scale":3"#, "~ shop.Order.total"),
        ("0001", "0002", "~ shop.Order.rate: default"),
        (r#"["S","M"]"#, r#"["M","S"]"#, "~ shop.Size: symbols"),
        (r#""size":4"#, r#""size":8"#, "~ shop.Hash: size 4 -> 8"),
        (r#"["null","Line"]"#, r#"["null","Order"]"#, "~ shop.Line.next"),
    ];
    assert_found("avsc", base, &edits);
    let swapped = compare("avsc", &record("R", "a:int b:int"), &record("R", "b:int a:int"));
    assert_eq!(swapped.0, ["~ R: order a, b -> b, a"]);
    let respelled = base.replace(r#""name":"Order","namespace":"shop""#, r#""name":"shop.Order""#);
    let (lines, differs) = compare("avsc", base, &respelled.replace(r#""type":"int""#, r#""type":{"type":"int"}"#));
    assert!(!differs && lines[0].starts_with("the same declarations"), "{lines:?}");
}

#[test]
fn every_change_to_a_protobuf_schema_is_found() {
    let base = "syntax = 'proto3'; package shop; option java_package = 'a';
        message A {} message Order { reserved 9; int32 id = 1; map<string, A> tags = 2 [deprecated = true];
            oneof pay { string card = 3; } enum Size { S = 0; M = 1; } }
        service Shop { rpc Get(A) returns (Order); }";
    let edits = [
        ("int32 id = 1", "int64 id = 1", "~ Order.id: int32 id = 1 -> int64 id = 1"),
        ("int32 id = 1", "int32 id = 5", "~ Order.id"),
        ("int32 id", "optional int32 id", "~ Order.id"),
        ("int32 id", "int32 key", "+ Order.key: int32 key = 1"),
        ("package shop", "package mall", "~ package"),
        ("'a'", "'b'", "~ option java_package"),
        ("reserved 9", "reserved 8", "~ Order.reserved"),
        ("<string, A>", "<int32, A>", "~ Order.tags"),
        (" [deprecated = true]", "", "~ Order.tags"),
        ("oneof pay { string card = 3; }", "string card = 3;", "- Order.pay.card"),
        ("M = 1", "M = 2", "~ Order.Size.M"),
        ("returns (Order)", "returns (stream Order)", "~ Shop.Get"),
    ];
    assert_found("proto", base, &edits);
    let moved = compare("proto", "message A {} message B {}", "message B {} message A {}");
    assert_eq!(moved.0, ["~ file: order syntax, A, B -> syntax, B, A"]);
    // No import declares this option, so it is in no descriptor.
    let unknown = "syntax = 'proto3'; message M { int32 a = 1 [(acme.unit) = 'g']; }";
    assert_found("proto", unknown, &[("'g'", "'kg'", "'kg'")]);
    let (lines, differs) =
        compare("proto", base, &format!("// Orders\n{}", base.replace("string, A", "string, .shop.A")));
    assert!(!differs && lines[0].contains("comments"), "{lines:?}");
}

#[test]
fn every_change_to_a_json_schema_is_found() {
    let base = r##"{"type":"object","required":["id"],"additionalProperties":false,"$defs":{"Zip":{"maxLength":5}},
        "properties":{"id":{"type":"integer","maximum":18446744073709551617},"a.b":true,"a":{"properties":{"b":false}},
        "tags":{"items":{"$ref":"#/$defs/Zip"}},"pay":{"oneOf":[{"const":{"properties":1}},{"type":"null"}]}}}"##;
    let edits = [
        (r#""integer""#, r#""number""#, r#"~ $.id: type "integer" -> "number""#),
        ("617", "618", "~ $.id: maximum"),
        (r#"["id"]"#, r#"["id","a"]"#, "~ $: required"),
        (r#""additionalProperties":false"#, r#""additionalProperties":{}"#, "+ $/additionalProperties"),
        (r#""a.b":true"#, r#""a.b":false"#, r#"~ $["a.b"]: true -> false"#),
        (r#""b":false"#, r#""c":false"#, "- $.a.b"),
        (":5", ":6", "~ $/$defs.Zip: maxLength 5 -> 6"),
        (r#""properties":1"#, r#""properties":2"#, "~ $.pay/oneOf[0]: const"),
        (r#",{"type":"null"}"#, "", "- $.pay/oneOf[1]"),
    ];
    assert_found("json", base, &edits);
    let sets = [r#""required":["a","b"],"enum":[{},1]"#, r#""required":["b","a"],"enum":[1,{}]"#];
    let [old, new] = sets.map(|keywords| format!(r#"{{"type":"object",{keywords}}}"#));
    assert!(!compare("json", &old, &new).1);
}
