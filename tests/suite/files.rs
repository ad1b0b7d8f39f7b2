//! `builtin:file`: its framings and formats.

use serde_json::json;

use crate::support::{Folder, Pipeline, Ran, length_prefixed, lines};

const TOMBSTONE: &[u8] = b"\xff\xff\xff\xff";

fn converted(from: &str, to: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let folder = Folder::new();
    folder.run(&Pipeline::new().source("framing", from).destination("framing", to), input).succeeded();
    folder.read("out")
}

#[test]
fn the_default_format_is_the_whole_record_appended_in_new_folders() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().destination("sdk.record.format", "").destination("path", "a/b/out");
    folder.run(&pipeline, "\nhi\n").succeeded();
    folder.run(&pipeline, "\nhi\n").succeeded();
    let record = json!({
        "position": "NA==",
        "operation": "create",
        "metadata": {"conduit.source.connector.id": "p:in", "file.path": "in"},
        "key": "Mg==",
        "payload": {"before": null, "after": "aGk="},
    });
    assert_eq!(folder.text("a/b/out"), format!("{record}\n{record}\n"));
}

#[test]
fn lines_are_read_as_people_save_them() {
    for input in ["a\n b\n", "a\n b", "\u{feff}a\r\n b\r\n", "\u{feff}\n\na\n \t\r\n b\r\n\r\n"] {
        assert_eq!(converted("lines", "lines", input), b"a\n b\n", "{input:?}");
    }
    assert_eq!(converted("lines", "lines", ""), b"");
    assert_eq!(converted("lines", "lines", b"\xff\xfea\0\r\0\n\0"), b"a\n");
}

#[test]
fn each_framing_is_written_as_specified() {
    let input = length_prefixed([&b"a\n"[..], &[b'x'; 200]]);
    assert_eq!(converted("length-prefixed", "varint", &input), [&b"\x02a\n\xc8\x01"[..], &[b'x'; 200]].concat());
    assert_eq!(converted("length-prefixed", "base64", length_prefixed(["a\n", "hi!"])), b"YQo=\naGkh\n");
    assert_eq!(converted("whole", "length-prefixed", "a\nb"), length_prefixed(["a\nb"]));
    assert_eq!(converted("lines", "whole", "a\n"), b"a");

    let with_tombstone = [TOMBSTONE, &length_prefixed([""])].concat();
    assert_eq!(converted("length-prefixed", "length-prefixed", &with_tombstone), with_tombstone);
}

#[test]
fn messages_of_any_size_come_back_through_each_framing() {
    let sizes = (0..30_000).map(|n: usize| if n % 7_000 == 6_999 { n * 50 } else { 1 + n * n % 7 });
    let input = length_prefixed(sizes.enumerate().map(|(n, size)| vec![b'a' + (n % 26) as u8; size]));
    for framing in ["lines", "length-prefixed", "varint", "base64"] {
        let framed = converted("length-prefixed", framing, &input);
        assert!(converted(framing, "length-prefixed", framed) == input, "{framing}");
    }
    assert!(converted("whole", "whole", &input) == input);
}

#[test]
fn a_batch_of_tiny_records_loses_none() {
    let input = lines(300, |_| "x".repeat(10_000)) + &lines(200_000, |n| (n % 10).to_string());
    assert!(converted("lines", "lines", &input) == input.as_bytes());
}

#[test]
fn a_broken_frame_is_named_after_those_before_it_are_delivered() {
    for (framing, input, place, reason) in [
        (
            "length-prefixed",
            &b"\0\0\0\x02ok\0\0\0\x05ab"[..],
            "record 2, which begins at byte 6",
            "after 2 of its 5 bytes",
        ),
        ("length-prefixed", b"\0\0\0\x02ok\0\0", "record 2, which begins at byte 6", "inside its length"),
        ("length-prefixed", b"\0\0\0\x02ok{\"a\"", "record 2, which begins at byte 6", "limits.message"),
        ("length-prefixed", b"\0\0\0\x02ok\xff\xff\xff\xfe", "record 2, which begins at byte 6", "its length is -2"),
        ("varint", b"\x02ok\x80", "record 2, which begins at byte 3", "inside its length"),
        ("varint", b"\x02ok\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", "record 2", "not a varint"),
        ("base64", b"b2s=\n\n!!\n", "line 3 of", "not base64"),
        ("lines", b"ok\n123456789\n", "line 2, which begins at byte 3", "over the limit of 8 bytes"),
    ] {
        let folder = Folder::new();
        folder
            .run(&Pipeline::new().source("framing", framing).source("limits.message", "8"), input)
            .failed(1, &[place, reason]);
        assert_eq!(folder.text("out"), "ok\n");
    }
}

#[test]
fn a_payload_that_could_not_be_read_back_fails_its_record() {
    for (framing, frame, reason) in [
        ("", &length_prefixed(["a\nb"])[..], "holds a newline"),
        ("lines", &length_prefixed(["a\nb"]), "holds a newline"),
        ("lines", &length_prefixed([" "]), "is empty or blank"),
        ("json", &length_prefixed(["{"]), "is not one JSON document"),
        ("varint", TOMBSTONE, "is absent"),
        ("base64", &length_prefixed([""]), "is empty"),
    ] {
        let (folder, pipeline) = (Folder::new(), Pipeline::new().source("framing", "length-prefixed"));
        folder
            .run(&pipeline.destination("framing", framing), frame)
            .failed(1, &["destination p:out", "record 1", reason]);
        assert_eq!(folder.text("out"), "");
    }
    let (folder, lax) = (Folder::new(), Pipeline::new().destination("framing", "lines").destination("strict", "false"));
    folder.run(&lax.source("framing", "whole"), "a\nb").succeeded();
    assert_eq!(folder.text("out"), "a\nb\n");
}

#[test]
fn a_template_is_a_format() {
    let (folder, pipeline) = (Folder::new(), Pipeline::new().destination("sdk.record.format", "template"));
    folder
        .run(
            &pipeline.destination("sdk.record.format.options", r#"{{ .Key }}={{ printf "%s" .Payload.After }}"#),
            "a\nb\n",
        )
        .succeeded();
    assert_eq!(folder.text("out"), "1=a\n2=b\n");
}

#[test]
fn a_missing_input_leaves_no_output_behind() {
    let folder = Folder::new();
    folder.run(&Pipeline::new().source("path", "gone"), "").failed(1, &["source p:in", "cannot read gone"]);
    assert!(!folder.path("out").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named() {
    Folder::new().run(&Pipeline::new().destination("path", "/dev/full"), "a\n").failed(1, &["No space left"]);
}

#[test]
fn standard_output_cannot_be_sent_to_the_input() {
    let folder = Folder::new();
    folder.write("in", "a\n").write("p.yaml", Pipeline::new().destination("path", "-").text());
    let input = std::fs::File::options().append(true).open(folder.path("in")).unwrap();
    Ran::of(folder.schemaduct(&["run", "p.yaml", "--drain"]).stdout(input))
        .failed(2, &["a file that the pipeline reads"]);
    assert_eq!(folder.text("in"), "a\n");
}

#[test]
fn a_record_chooses_an_absolute_path_only_if_it_is_let() {
    let folder = Folder::new();
    let to = |path| {
        let files = json!({"id": "each", "type": "destination", "plugin": "files", "settings": {"path": path}});
        folder.run(&Pipeline::new().connector(files), folder.path("chosen").to_str().unwrap())
    };
    to("$${! content() }").failed(1, &["could lead anywhere"]);
    assert!(!folder.path("chosen").exists());
    to("/$${! content() }").succeeded();
    assert!(folder.path("chosen").exists());
}
