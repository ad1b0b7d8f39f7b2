use std::io::{BufRead, BufReader};

use super::{PARCEL, folder, parcel, printed, run, steps};
use crate::support::{Folder, Ran, Running, length_prefixed};

#[test]
fn a_wrapped_config_generates_its_count() {
    let config = "name: n\ndescription: d\nconfig:\n  input:\n    label: ''\n    generate: {count: 5000, interval: '', mapping: root = counter()}\n";
    assert!(printed(&folder(), config, "") == crate::support::lines(5000, |n| (n + 1).to_string()));
}

#[test]
fn the_first_round_is_written_without_waiting_for_the_second() {
    let folder = folder();
    folder.write("c.yaml", "input: {generate: {interval: 1h, batch_size: 2, mapping: root = counter()}}");
    let mut running = Running::spawn(&mut folder.schemaduct(&["run", "c.yaml"]));
    let lines = BufReader::new(running.child().stdout.as_mut().unwrap()).lines();
    assert_eq!(lines.take(2).map(Result::unwrap).collect::<Vec<_>>(), ["1", "2"]);
    running.signal(rustix::process::Signal::TERM);
    assert_eq!(running.ended().succeeded().stdout, b"");
}

#[test]
fn every_framing_is_a_codec_and_a_scanner() {
    let (folder, json) = (folder(), "{\"town\":\"a\\nb\"}\n");
    for name in ["length-prefixed", "varint", "base64", "whole", "all-bytes"] {
        let write = format!("{}output: {{stdout: {{codec: {name}}}}}", steps(&[&parcel("from_json", "")]));
        let written = run(&folder, &write, json).succeeded().stdout.clone();
        for scanner in [format!("scanner: {{{name}: {{}}}}"), format!("codec: {name}")] {
            let read = format!("{}input: {{stdin: {{{scanner}}}}}", steps(&[&parcel("to_json", "")]));
            assert_eq!(printed(&folder, &read, &written), json);
        }
    }
    folder.write("n.avsc", r#"{"type":"record","name":"N","fields":[{"name":"n","type":"long"}]}"#);
    let container = run(&folder, "output: {stdout: {codec: {avro: {schema.path: n.avsc}}}}", r#"{"n":1}"#);
    assert_eq!(printed(&folder, "input: {stdin: {scanner: {avro: {}}}}", &container.succeeded().stdout), "{\"n\":1}\n");
}

#[test]
fn binary_output_is_length_prefixed_unless_lines_are_named_or_a_mapping_makes_text() {
    let (encode, json) = (parcel("from_json", ""), r#"{"town":"\n"}"#);
    let named = format!("{}output: {{stdout: {{codec: lines}}}}", steps(&[&encode]));
    assert_eq!(printed(&folder(), &named, json), "\x12\x01\n\n");
    let unnamed = format!("{}output: {{stdout: {{}}}}", steps(&[&encode, "{mapping: meta a = 1}"]));
    assert_eq!(run(&folder(), &unnamed, json).succeeded().stdout, length_prefixed([b"\x12\x01\n"]));
    assert_eq!(
        printed(&folder(), &steps(&[&encode, r#"{mapping: 'root = content().encode("hex")'}"#]), json),
        "12010a\n"
    );
}

#[test]
fn files_are_read_in_order_and_written_by_their_paths() {
    let folder = folder();
    folder.write("in/b.txt", "3\n").write("in/a.txt", "1\n2").write("in/c.csv", "no").write("z", "4\n");
    let input =
        "input: {file: {paths: [in/*.txt, z]}, processors: [mapping: 'root = @path + \" \" + content().string()']}\n";
    assert_eq!(printed(&folder, input, ""), "in/a.txt 1\nin/a.txt 2\nin/b.txt 3\nz 4\n");
    run(&folder, &format!("{input}output: {{file: {{path: 'out/${{! @path }}'}}}}"), "").succeeded();
    assert_eq!(folder.text("out/in/a.txt"), "in/a.txt 1\nin/a.txt 2\n");
    run(&folder, &format!("{input}output: {{file: {{path: last, codec: all-bytes}}}}"), "").succeeded();
    assert_eq!(folder.text("last"), "z 4");
    assert_eq!(printed(&folder, &format!("{input}output: {{drop: {{}}}}"), ""), "");

    run(&folder, &format!("{input}output: {{file: {{path: in/b.txt}}}}"), "").failed(2, &["would never end"]);
    run(&folder, "input: {file: {paths: [lost/*]}}", "").failed(1, &["no file matches lost/*"]);
    run(&folder, "output: {file: {path: 'out/${! this.to }'}}", r#"{"to":"../escaped"}"#).failed(1, &["`..`"]);
    assert!(!folder.path("escaped").exists());
}

#[test]
fn no_output_path_leads_to_an_input() {
    let folder = folder();
    for output in ["path: ./in, codec: all-bytes", "path: '${! @path }', codec: all-bytes", "path: '${! @path }'"] {
        let config = format!("input: {{file: {{paths: [in]}}}}\noutput: {{file: {{{output}}}}}");
        run(folder.write("in", "1\n2\n"), &config, "").failed(1, &["the pipeline reads this file"]);
        assert_eq!(folder.text("in"), "1\n2\n");
    }
}

#[test]
fn a_filter_leaves_binary_messages_length_prefixed() {
    let (json, wire) = ("{\"town\":\"a\"}\n", length_prefixed([b"\x12\x01a"]));
    for filter in [
        "{mapping: 'root = if content().length() == 0 { deleted() }'}",
        "{mapping: 'root = match { content().length() == 0 => deleted(), _ => content() }'}",
    ] {
        let encode = steps(&[&parcel("from_json", ""), filter]);
        assert_eq!(run(&folder(), &encode, format!("{{}}{json}")).succeeded().stdout, wire);
        let decode = steps(&[filter, &parcel("to_json", "")]);
        assert_eq!(printed(&folder(), &decode, [&[0; 4], &wire[..]].concat()), json);
    }
}

#[test]
fn variables_have_defaults_and_are_never_read_as_yaml() {
    let folder = folder();
    folder.write("a:1", "x\n").write(
        "c.yaml",
        "# ${UNSET}\ninput: {file: {paths: [ ${FILE:a:1} ]}}\npipeline:\n  processors:\n    - mapping: |\n        \
         let v = \"${SET:no}\"\n        root = $v + \"${EMPTY:!}${UNSET:}${{KEPT}}\"\n",
    );
    let ran = Ran::of(folder.schemaduct(&["run", "c.yaml"]).env("SET", "a: [b #").env("EMPTY", ""));
    assert_eq!(ran.succeeded().stdout, b"a: [b #!${KEPT}\n");
}

#[test]
fn the_sections_of_benthoss_own_process_are_ignored_with_a_warning() {
    let tests = "tests:\n  - name: t\n    input_batch: [content: a]\n    output_batches: [[content_equals: A]]\n";
    let config = format!(
        "http: {{address: 'localhost:4195'}}\nlogger: {{level: INFO}}\nmetrics: {{prometheus: {{}}}}\nbuffer: {{none: {{}}}}\n\
         shutdown_timeout: 20s\ncache_resources: []\ninput: {{generate: {{count: 1, mapping: root = 7}}}}\n{tests}"
    );
    let folder = folder();
    folder.write("configs/c.yaml", config).write("configs/c_benthos_test.yaml", tests);
    let ran = Ran::of(&mut folder.schemaduct(&["run", "configs"]));
    assert_eq!(ran.succeeded().stdout, b"7\n");
    let ignored = "`http`, `logger`, `metrics`, `shutdown_timeout`, `tests`, `buffer`, `cache_resources`";
    assert!(ran.stderr.contains(&format!("c.yaml: these sections are ignored: {ignored}")), "{}", ran.stderr);
}

#[test]
fn a_malformed_secret_is_never_printed() {
    let places = [
        "input:\n  kafka:\n    addresses: [a:1]\n    topics: [t]\n    sasl:\n      password:",
        "input:\n  kafka:\n    addresses: [a:1]\n    topics: [t]\n    sasl:\n      pasword:",
        "output:\n  postgres:\n      password:",
        "output:\n  grpc:\n    metadata:\n      authorization:",
        "pipeline:\n  processors:\n  - avro.decode:\n      auth.bearer.token:",
        "version: 2.2\npipelines:\n- connectors:\n  - plugin: kafka\n    type: source\n    settings:\n      saslPassword:",
    ];
    let secrets = [
        "{hunter2}",
        "{a,hunter2}",
        "{{hunter2}}",
        "{a.hunter2: b}",
        "{a: {hunter2: hunter2}}",
        "[hunter2]",
        "[{hunter2}]",
        "*hunter2",
        "!hunter2",
        "@hunter2",
        "a: hunter2",
        "'hunter2",
        "\"\\qhunter2\"",
        "\n        hunter2: hunter2",
        "\n      - hunter2: hunter2",
        "a\n        hunter2: hunter2",
        "\"a\n        b: \\qhunter2\"",
    ];
    let folder = folder();
    let configs = places.iter().flat_map(|place| secrets.map(|secret| format!("{place} {secret}\n")));
    for (number, config) in configs.enumerate() {
        folder.write(&format!("configs/{number}.yaml"), config);
    }
    let ran = Ran::of(&mut folder.schemaduct(&["validate", "configs"]));
    ran.failed(2, &["0.yaml:6:7: `sasl.password`: must be a single value", "did you mean `sasl.password`?"]);
    let leaks: Vec<_> = ran.stderr.lines().filter(|line| line.contains("hunter2")).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn what_is_not_supported_is_refused_by_name_and_place() {
    for (config, fault) in [
        ("input:\n  http_server: {}", "c.yaml:2:3: unknown or unsupported input `http_server`"),
        ("output:\n  broker: {}", "c.yaml:2:3: unknown or unsupported output `broker`"),
        (
            "pipeline:\n  processors:\n    - catch:\n        - jq: {}",
            "c.yaml:4:11: unknown or unsupported processor `jq`",
        ),
        ("pipeline:\n  processors:\n    - branch: {request: x}", "c.yaml:3:16: unknown setting `request`"),
        ("input: {stdin: {}}\nouptut: {}", "c.yaml:2:1: unknown config key `ouptut`; did you mean `output`?"),
        (
            "input: {stdin: {}}\nbuffer:\n  system_window: {}",
            "c.yaml:3:3: unknown or unsupported buffer `system_window`",
        ),
        (
            "pipeline:\n  processors: [resource: a]\nprocessor_resources: [{label: a, noop: {}}]",
            "c.yaml:2:16: unknown or unsupported processor `resource`",
        ),
        ("input:\n  stdin:\n    scanner: {csv: {}}", "c.yaml:3:5: unknown or unsupported scanner `csv`"),
        ("input:\n  stdin:\n    auto_replay_nacks: false", "c.yaml:3:5: `auto_replay_nacks`"),
        ("input:\n  stdin: {}\n  codec: lines", "c.yaml:3:3: `codec` cannot stand beside `stdin`"),
        ("output:\n  stdout:\n    codec: delim:x", "c.yaml:3:5: unknown or unsupported codec `delim:x`"),
        ("input:\n  generate:\n    mapping: root = 1\n    interval: '* * * * *'", "c.yaml:4:5: `interval`: cron"),
        ("input:\n  file: {paths: [${A:b}], pahts: 1}", "c.yaml:2:27: unknown setting `pahts`; did you mean `paths`?"),
        ("input:\n  file:\n    paths: [${UNSET}]", "c.yaml:3:13: ${UNSET} is not set"),
        ("pipeline:\n  processors:\n    - mapping: root = nope()", "c.yaml:3:7: `mapping`: line 1, column 8"),
        ("output: {fallback: [stdout: {sdk.rate.perSecond: 1}]}", "cannot be used inside a `fallback`"),
        ("input:\n  file: {paths: [${A:b}]\n", "invalid YAML"),
        ("input:\n  stdin:\u{a0}{}\n  label: a", "c.yaml:2:1: this line has a no-break space"),
    ] {
        Ran::of(&mut folder().write("c.yaml", config).schemaduct(&["validate", "c.yaml"])).failed(2, &[fault]);
    }
}

#[test]
fn the_examples_run_also_when_saved_with_a_mark_and_crlf() {
    let ways: [fn(&str) -> String; 2] = [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
    for save in ways {
        let folder = Folder::new();
        folder.write("examples/benthos/parcel.proto", save(PARCEL));
        folder.write("examples/benthos/parcels.json", save(include_str!("../../../examples/benthos/parcels.json")));
        let generated = printed(&folder, &save(include_str!("../../../examples/benthos-generate.yaml")), "");
        assert_eq!(
            generated.lines().map(|line| &line[..12]).collect::<Vec<_>>(),
            ["CAESBkxpc2Jv", "CAISBkxpc2Jv", "CAMSBkxpc2Jv"]
        );
        Ran::of(&mut folder.schemaduct(&["validate", "c.yaml"])).succeeded();

        assert_eq!(
            printed(&folder, &save(include_str!("../../../examples/benthos-dead-letters.yaml")), "")
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect::<Vec<serde_json::Value>>(),
            [
                serde_json::json!({"trackingId": u64::MAX, "town": "KRAKÓW", "speed": "SPEED_EXPRESS", "sentAt": "2026-03-01T08:30:00Z"}),
                serde_json::json!({"trackingId": 3, "town": "OSAKA", "seal": "AQID"}),
            ]
        );
        let [failed] = &folder.json_lines("failed.jsonl")[..] else { panic!("not one dead letter") };
        assert!(
            failed["error"].as_str().unwrap().contains("speed") && failed["message"].as_str().unwrap().contains("Oslo")
        );
    }
}
