//! Failed records, and the dead-letter queue.

use serde_json::json;

use crate::support::{Folder, Pipeline, lines};

fn shout() -> Pipeline {
    Pipeline::new().step("test.shout", json!({}))
}

#[test]
fn a_failed_record_stops_the_pipeline_with_all_before_it_written_and_none_after() {
    let folder = Folder::new();
    let input = lines(90_000, |n| if n == 60_000 || n == 70_000 { "bad".into() } else { format!("a{n:07}") });
    let message = "error: processor p:step1 (test.shout) failed on line 60001 of p:in, position 540004: it is bad\n";
    folder.run(&shout().workers(4), input).failed(1, &[message, "dead-letter-queue"]);
    assert!(folder.text("out") == lines(60_000, |n| format!("A{n:07}")));
}

#[test]
fn a_dead_letter_holds_the_record_as_it_was_read() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().step("test.describe", json!({"field": ".Key"})).step("test.shout", json!({}));
    let ran = folder.run(&pipeline.dead_letters("dead", 0, 0), "a\nbad\nb\n");
    ran.failed(0, &["failed records written to destination p:dead-letter-queue (file): 1"]);
    assert_eq!(folder.text("out"), "A\nB\n");

    let mut letters = folder.json_lines("dead");
    let created = letters[0]["metadata"].as_object_mut().unwrap().remove("opencdc.createdAt").unwrap();
    assert!(created.as_str().unwrap().parse::<i64>().unwrap() > 1_700_000_000_000_000_000);
    let record = json!({
        "position": "Ng==",
        "operation": "create",
        "metadata": {"conduit.source.connector.id": "p:in", "file.path": "in"},
        "key": "Mg==",
        "payload": {"before": null, "after": "YmFk"},
    });
    let letter = json!({
        "position": base64_simd::STANDARD.encode_to_string("p:in/6"),
        "operation": "create",
        "metadata": {"conduit.dlq.nack.error": "it is bad", "conduit.dlq.nack.node.id": "p:step2"},
        "key": null,
        "payload": {"before": null, "after": record},
    });
    assert_eq!(letters, [letter]);
}

#[test]
fn the_window_counts_the_latest_outcomes() {
    for (size, threshold, input, output, letters, status) in [
        (1, 0, "a bad b", "A", 0, 1),
        (0, 0, "bad bad a", "A", 2, 0),
        (3, 1, "bad a b bad c", "A B C", 2, 0),
        (3, 1, "bad skip skip bad c", "C", 2, 0),
        (3, 1, "bad a bad b", "A", 1, 1),
        (3, 2, "bad bad a bad bad bad b", "A", 4, 1),
    ] {
        let folder = Folder::new();
        let ran = folder.run(&shout().dead_letters("dead", size, threshold), input.replace(' ', "\n"));
        ran.failed(status, if status == 1 { &["window-nack-threshold"] } else { &[] });
        assert_eq!(folder.text("out").trim_end().replace('\n', " "), output, "{input}");
        assert_eq!(folder.json_lines("dead").len(), letters, "{input}");
    }
}

#[test]
fn the_window_is_exact_across_batches_and_workers() {
    let input = lines(100_000, |n| if n % 5_000 == 0 { "bad".into() } else { n.to_string() });
    let folder = Folder::new();
    folder.run(&shout().workers(4).dead_letters("dead", 5_000, 1), &input).succeeded();
    assert_eq!((folder.json_lines("dead").len(), folder.text("out").lines().count()), (20, 99_980));

    let folder = Folder::new();
    folder.run(&shout().workers(4).dead_letters("dead", 50_001, 10), &input).failed(1, &["line 50001 "]);
    assert_eq!(folder.text("out").lines().last(), Some("49999"));
}

#[test]
fn a_failed_call_dead_letters_nothing() {
    for (input, message) in [("outage", "processor p:step1 (test.shout): the registry is down"), ("panic", "panicked")]
    {
        let folder = Folder::new();
        folder.run(&shout().dead_letters("dead", 0, 0), format!("{input}\nbad\nb\n")).failed(1, &[message]);
        assert_eq!((folder.text("out"), folder.text("dead")), (String::new(), String::new()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_queue_that_cannot_be_written_stops_the_pipeline_at_the_failure() {
    let folder = Folder::new();
    folder.run(&shout().dead_letters("/dev/full", 0, 0), "a\nbad\nb\n").failed(1, &["it is bad", "No space left"]);
    assert_eq!(folder.text("out"), "A\n");
}
