//! Order, memory and allocation.

use serde_json::json;

use crate::support::{Folder, Pipeline, length_prefixed, lines};

#[test]
fn workers_keep_the_order_and_an_ordered_step_sees_it() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().step("test.shout", json!({})).workers(8).step("test.shout", json!({"count": true}));
    folder.run(&pipeline, lines(200_000, |n| format!("a{n}"))).succeeded();
    assert!(folder.text("out") == lines(200_000, |n| format!("{} A{n}", n + 1)));
}

#[test]
fn a_batch_that_goes_in_parts_keeps_the_order() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().step("test.shout", json!({"times": 400})).workers(4);
    let pipeline = pipeline.step("test.shout", json!({"count": true})).step("test.shout", json!({"times": 2}));
    let input = lines(6_000, |n| if n == 5_500 { "bad".into() } else { format!("{n:05}") });
    folder.run(&pipeline, input).failed(1, &["line 5501 "]);
    assert!(folder.text("out") == lines(5_500, |n| format!("{} {}", n + 1, format!("{n:05}").repeat(400)).repeat(2)));
}

#[test]
fn a_decoder_builds_a_tree_only_for_a_step_that_needs_one() {
    let describe = Pipeline::new().step("test.describe", json!({}));
    for (pipeline, output) in [
        (describe.clone(), r#"{"form":"json"}"#),
        (describe.clone().step("test.shout", json!({})), r#"{"form":"json"}"#),
        (describe.clone().step("test.shout", json!({"field": ".Key"})), r#"{"form":"json"}"#),
        (describe.step("test.shout", json!({"field": ".Payload.After.form"})), r#"{"form":"VFJFRQ=="}"#),
    ] {
        let folder = Folder::new();
        folder.run(&pipeline, "a\n").succeeded();
        assert_eq!(folder.text("out").trim_end(), output);
    }
}

#[test]
fn no_record_costs_an_allocation() {
    for format in ["payload", "opencdc/json"] {
        let pipeline =
            Pipeline::new().step("test.shout", json!({})).workers(2).destination("sdk.record.format", format);
        let [few, many] = [50_000, 250_000].map(|count| {
            let folder = Folder::new();
            folder.run(&pipeline, lines(count, |n| format!("{n:032}"))).succeeded();
            folder.report().allocations
        });
        // What varies is how many batches were ever in flight, each of which grows its buffers once.
        assert!(many < few + 2_000, "{format}: {few} allocations, then {many}");
    }
}

#[test]
fn memory_stays_small_with_large_messages_and_with_ones_that_expand() {
    let resident_mib = |times: usize, size: usize, count: usize| {
        let (folder, input) = (Folder::new(), length_prefixed(std::iter::repeat_n(vec![b'1'; size], count)));
        let pipeline = Pipeline::new().step("test.shout", json!({"times": times})).workers(16);
        let pipeline = pipeline.source("framing", "length-prefixed").destination("framing", "length-prefixed");
        folder.run(&pipeline.destination("path", "/dev/null"), input).succeeded();
        folder.report().resident_mib
    };
    // The code of an unoptimised program is tens of mebibytes by itself.
    let idle = resident_mib(1, 1, 1);
    for resident in [resident_mib(3, 1 << 20, 40), resident_mib(1 << 10, 64, 4_000)] {
        let growth = resident.zip(idle).map(|(resident, idle)| resident.saturating_sub(idle));
        assert!(growth.map_or(!cfg!(target_os = "linux"), |mib| mib < 28), "{resident:?} MiB, and {idle:?} when idle");
    }
}
