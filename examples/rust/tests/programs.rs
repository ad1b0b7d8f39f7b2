//! Runs the example programs.

use std::fs;
use std::process::Command;

const PIPELINE: &str = r#"
version: "2.2"
pipelines:
  - id: cards
    connectors:
      - {id: in, type: source, plugin: file, settings: {path: cards.jsonl, follow: false}}
      - {id: out, type: destination, plugin: file, settings: {path: "-", sdk.record.format: payload}}
    processors:
      - {id: decode, plugin: json.decode, settings: {field: .Payload.After}}
      - {id: redact, plugin: redact, settings: {field: .Payload.After.card}}
"#;

fn output(command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn an_embedded_processor_fails_only_the_bad_message() {
    let [json, errors] = output(&mut Command::new(env!("CARGO_BIN_EXE_embed")));
    assert_eq!(json, "{\"place\":\"hall\",\"count\":42}\n{\"place\":\"roof\",\"count\":-1}\n");
    assert!(errors.starts_with("message 1: ") && errors.contains("place"), "{errors}");
}

#[test]
fn an_added_processor_runs_and_is_described() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("p.yaml"), PIPELINE).unwrap();
    fs::write(folder.path().join("cards.jsonl"), r#"{"card":"4111111111111111"}"#).unwrap();
    let redact = |arguments| output(Command::new(env!("CARGO_BIN_EXE_redact")).args(arguments).current_dir(&folder));
    assert_eq!(redact(["run", "p.yaml"])[0], "{\"card\":\"************1111\"}\n");
    assert!(redact(["plugins", "redact"])[0].contains("keep (int from 0; default 4)"));
}
