//! Mappings in a Conduit pipeline.

use serde_json::json;

use crate::support::{Folder, Pipeline, lines};

#[test]
fn the_three_processors_follow_each_other_in_order() {
    let pipeline = Pipeline::new()
        .step("mapping", json!({"mapping": "root = if this.n % 2 == 1 { deleted() } else { {\"half\": this.n / 2} }"}))
        .workers(4)
        .step("mutation", json!({"mapping": "root.seen = counter()\nmeta unit = \"m\""}))
        .step("bloblang", json!({"mapping": "\"%d %s %d\".format(this.half, @unit, this.seen)"}));
    let folder = Folder::new();
    folder.run(&pipeline, lines(40_000, |n| format!(r#"{{"n":{n}}}"#))).succeeded();
    assert!(folder.text("out") == lines(20_000, |n| format!("{n} m {}", n + 1)));
}

#[test]
fn a_failure_names_the_record_and_the_place_in_the_mapping() {
    let pipeline = Pipeline::new().step("mapping", json!({"mapping": "root.a = 1\nroot.b = this.b.uppercase()"}));
    let folder = Folder::new();
    folder
        .run(&pipeline, "{\"b\":\"x\"}\n{}\n")
        .failed(1, &["line 2 ", "line 2, column 17: `uppercase`: expected a string"]);
    assert_eq!(folder.text("out"), "{\"a\":1,\"b\":\"X\"}\n");
}

#[test]
fn a_mapping_outside_the_subset_is_refused_at_load() {
    let pipeline = Pipeline::new().step("mapping", json!({"mapping": "root = this\nroot.b = this.b.uppercas()"}));
    Folder::new().run(&pipeline, "{}\n").failed(2, &["line 2, column 17: unknown method `uppercas`"]);
}
