//! What someone meets first: `init`, help, `validate`, and a run on a terminal.

use std::fs;

use serde_json::json;

use crate::support::{Folder, Pipeline, Ran, lines, on_terminal, repository};

const PIPELINE: &str = "\
version: 2.2
pipelines:
  - id: p
    connectors:
      - {id: in, type: source, plugin: file, settings: {path: in}}
      - {id: out, type: destination, plugin: file, settings: {path: out}}
    processors:
      - id: decode
        plugin: avro.decode
        settings:
          url: https://localhost:8081
";

fn printed(folder: &Folder, arguments: &[&str]) -> String {
    String::from_utf8(Ran::of(&mut folder.schemaduct(arguments)).succeeded().stdout.clone()).unwrap()
}

fn validate(text: &str) -> Ran {
    Ran::of(&mut Folder::new().write("p.yaml", text).schemaduct(&["validate", "p.yaml"]))
}

#[test]
fn init_writes_the_quickstart_and_prints_its_command() {
    let folder = Folder::new();
    for _ in 0..2 {
        assert_eq!(printed(&folder, &["init"]), "schemaduct run quickstart.yaml\n");
    }
    let orders = fs::read_to_string(repository("examples/quickstart/orders.jsonl")).unwrap();
    assert_eq!(printed(&folder, &["run", "quickstart.yaml"]), orders);
    assert_eq!(printed(&folder, &["init", "a b/c"]), "cd 'a b/c' && schemaduct run quickstart.yaml\n");
    assert_eq!(folder.text("a b/c/quickstart/orders.jsonl"), orders);
}

#[test]
fn init_overwrites_nothing() {
    let folder = Folder::new();
    folder.write("quickstart/orders.jsonl", "mine");
    Ran::of(&mut folder.schemaduct(&["init"])).failed(2, &["quickstart/orders.jsonl exists already"]);
    assert_eq!(folder.text("quickstart/orders.jsonl"), "mine");
    assert!(!folder.path("quickstart.yaml").exists());
}

#[test]
fn every_command_has_examples_and_is_completed() {
    let folder = Folder::new();
    let completions = printed(&folder, &["completions", "bash"]);
    let mut commands = vec![vec![]];
    while let Some(command) = commands.pop() {
        let words: Vec<_> = command.iter().map(String::as_str).chain(["--help"]).collect();
        let help = printed(&folder, &words);
        assert!(help.contains("\nExample"), "{help}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        for name in listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
            assert!(completions.contains(&format!("_{name}\"")), "{name}");
            commands.push([&command[..], &[name.into()]].concat());
        }
    }
    assert_eq!(printed(&folder, &["--version"]), concat!("schemaduct ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn every_fault_is_shown_with_its_line_and_the_nearest_name() {
    validate(PIPELINE).failed(0, &["1 pipeline is ready to run"]);
    let text = PIPELINE.replace("path: in", "path: in, folow: no") + "          tls.ca.crt: ca.pem\n";
    for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(
            validate(&text).failed(2, &[]).stderr,
            "\
error: p.yaml:5:67: unknown setting `folow`; did you mean `follow`?
     5 |       - {id: in, type: source, plugin: file, settings: {path: in, folow: no}}
       |                                                                   ^
error: p.yaml:12:11: unknown setting `tls.ca.crt`; did you mean `tls.ca.cert`?
    12 |           tls.ca.crt: ca.pem
       |           ^
"
        );
    }
}

#[test]
fn a_line_is_shown_without_its_secrets() {
    for line in [
        "auth.basic.pasword: hunter2",
        "Password: 'hunter2",
        r#""apiKey" : "hunter2""#,
        "auth: {basic: {user: me, pwd: hunter2}}",
        "ulr: https://me:hunter2@localhost",
        "ulr: https://me:p@ss hunter2@localhost, https://you:hunter2@localhost",
        "ulr: me:hunter2@localhost",
        "ulr: postgres://localhost/db?password=hunter2",
        "ulr: https://localhost/?sig=hunter2",
        "ulr: https://me:hunter2",
        "auth.basic.password hunter2: x",
        "auth.basic: {password: ab,hunter2}",
        "hunter2",
        "hunter2==",
    ] {
        let ran = validate(&format!("{PIPELINE}          {line}\n"));
        assert!(!ran.failed(2, &["p.yaml:1"]).stderr.contains("hunter2"), "{}", ran.stderr);
    }
}

#[test]
fn only_a_terminal_gets_progress_and_a_summary() {
    let folder = Folder::new();
    let pipeline = Pipeline::new().source("follow", "false").destination("sdk.rate.perSecond", "100");
    folder.write("in", lines(200, |number| number.to_string())).write("p.yaml", pipeline.text());
    let shown = on_terminal(folder.schemaduct(&["run", "p.yaml"]), false);
    assert!(shown.matches(" a second").count() > 1, "{shown:?}");
    assert!(shown.trim_end().rsplit('\r').next().unwrap().contains("200 records in "), "{shown:?}");
    assert_eq!(Ran::of(&mut folder.schemaduct(&["run", "p.yaml"])).succeeded().stderr, "");
}

#[test]
fn progress_has_a_bar_where_the_end_is_known() {
    let folder = Folder::new();
    folder.write("in", lines(4000, |_| "x".repeat(5000)));
    let shown =
        on_terminal(folder.schemaduct(&["copy", "in", "/dev/null?sdk.rate.perSecond=2500&sdk.rate.burst=50"]), false);
    assert!(shown.contains('█') && shown.contains(" s left"), "{shown:?}");
}

#[test]
fn a_terminal_gets_colour_unless_it_is_declined() {
    let folder = Folder::new();
    folder.write("p.yaml", Pipeline::new().step("nothing", json!({})).text());
    let mut plain = folder.schemaduct(&["validate", "p.yaml"]);
    plain.env("NO_COLOR", "1");
    assert!(on_terminal(plain, false).starts_with("error: p.yaml"));
    assert!(on_terminal(folder.schemaduct(&["validate", "p.yaml"]), false).contains("\x1b[31merror:"));
}
