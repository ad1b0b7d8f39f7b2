//! `decode`, `encode` and `registry`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Folder, Pipeline, Ran, Running, length_prefixed};

const AVRO: &[u8] = b"\0\0\0\0\x01\x54";
const PROTOBUF: &[u8] = b"\0\0\0\0\x03\x02\x02\x0a\x02\x08\x07";

/// A folder whose registry has `count` (Avro, ID 1), `money.proto` (ID 2) and `order` (Protobuf, ID 3).
fn with_schemas() -> Folder {
    let folder = Folder::new();
    folder.write("count.avsc", r#"{"type":"record","name":"C","fields":[{"name":"n","type":"long"}]}"#);
    folder.write("money.proto", "syntax = 'proto3'; message Money { int64 cents = 1; }");
    folder.write(
        "order.proto",
        "syntax = 'proto3'; import 'money.proto'; message A {} message Order { Money total = 1; }",
    );
    assert_eq!(output(&folder, "registry add count count.avsc"), "{\"subject\":\"count\",\"version\":1,\"id\":1}\n");
    assert_eq!(output(&folder, "registry add order order.proto"), "{\"subject\":\"order\",\"version\":1,\"id\":3}\n");
    folder
}

fn command(folder: &Folder, line: &str) -> Command {
    let mut command = folder.schemaduct(&line.split(' ').collect::<Vec<_>>());
    command.env("SCHEMADUCT_REGISTRY", "embedded:r.db");
    command
}

fn ran(folder: &Folder, line: &str) -> Ran {
    Ran::of(&mut command(folder, line))
}

fn output(folder: &Folder, line: &str) -> String {
    String::from_utf8(ran(folder, line).succeeded().stdout.clone()).unwrap()
}

#[test]
fn schemas_are_listed_and_printed() {
    let folder = with_schemas();
    assert_eq!(output(&folder, "registry list"), "count\nmoney.proto\norder\n");
    assert_eq!(output(&folder, "registry list order"), "1\n");
    assert!(output(&folder, "registry get count").contains(r#""name":"C""#));
    assert_eq!(output(&folder, "registry get order --version 1"), output(&folder, "registry get --id 3"));
    ran(&folder, "registry get order --version 2").failed(1, &["order"]);
}

#[test]
fn either_format_is_encoded() {
    let folder = with_schemas();
    folder.write("counts", "{\"n\":42}\nnull\n").write("orders", r#"{"total":{"cents":7}}"#);
    assert_eq!(
        ran(&folder, "encode --subject count counts").succeeded().stdout,
        [length_prefixed([AVRO]), vec![0xff; 4]].concat()
    );
    assert_eq!(
        ran(&folder, "encode --subject order --message Order --framing whole orders").succeeded().stdout,
        PROTOBUF
    );
    ran(&folder, "encode --subject count orders").failed(1, &["line 1 ", "schema ID 1", "total"]);
}

#[test]
fn a_subject_is_no_template() {
    let folder = with_schemas();
    for subject in ["a{{b", "{{.Key}}", "{{{"] {
        ran(folder.write("in", r#"{"n":42}"#), &format!("registry add {subject} count.avsc")).succeeded();
        assert_eq!(ran(&folder, &format!("encode --subject {subject} --framing whole in")).succeeded().stdout, AVRO);
    }
}

#[test]
fn a_mixed_stream_is_decoded_up_to_the_first_bad_frame() {
    let folder = with_schemas();
    let frames = [
        length_prefixed([AVRO, PROTOBUF].repeat(20_000)),
        vec![0xff; 4],
        length_prefixed([&b"\0\0\0\0\x09"[..], AVRO]),
    ];
    folder.write("in", frames.concat());
    let ran = Ran::of(command(&folder, "decode").stdin(File::open(folder.path("in")).unwrap()));
    ran.failed(1, &["record 40002 ", "ID 9"]);
    assert!(ran.stdout == ("{\"n\":42}\n{\"total\":{\"cents\":7}}\n".repeat(20_000) + "null\n").as_bytes());
}

#[test]
fn a_file_of_another_kind_is_named() {
    let folder = with_schemas();
    for (content, kind) in [("{\"n\":42}\n", "plain JSON"), ("\u{feff}[1]", "plain JSON"), ("Obj\x01\x04", "container")]
    {
        ran(folder.write("in", content), "decode in").failed(1, &[kind]);
    }
}

#[test]
fn an_earlier_command_in_the_pipe_may_create_the_registry() {
    let folder = Folder::new();
    folder.write("long.avsc", "\"long\"");
    let mut decode = Running::spawn(&mut command(&folder, "decode"));
    // By the end of another command's whole run, `decode` has looked for the file.
    ran(&folder, "registry list").failed(2, &["there is no registry at r.db"]);
    ran(&folder, "registry add long long.avsc").succeeded();
    decode.child().stdin.take().unwrap().write_all(&length_prefixed([AVRO])).unwrap();
    assert_eq!(decode.ended().succeeded().stdout, b"42\n");
}

#[test]
fn a_closed_pipe_ends_each_command_quietly() {
    let folder = with_schemas();
    folder.write("frames", length_prefixed([AVRO])).write("lines", r#"{"n":42}"#);
    for line in ["decode frames", "encode --subject count lines", "registry list", "registry get count"] {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(Ran::of(command(&folder, line).stdout(writer)).succeeded().stderr, "", "{line}");
    }
}

#[test]
fn a_secret_may_begin_with_a_hyphen() {
    let folder = with_schemas();
    for (line, message) in [
        ("registry list --auth-basic-password --hush", "is required with --auth-basic-password"),
        ("registry list --tls-client-key-password --hush", "is required with --tls-client-key-password"),
        ("registry serve --db r.db --username a:b --password --hush", "without a colon"),
    ] {
        assert!(!ran(&folder, line).failed(2, &[message]).stderr.contains("hush"));
    }
}

#[test]
fn mistakes_are_named_in_terms_of_flags() {
    let folder = with_schemas();
    folder.write("schema.txt", r#""long""#);
    for (line, message) in [
        ("decode --tls-client-cert c.pem", "`--tls-client-key`: is required with --tls-client-cert"),
        ("decode --registry localhost", "`--registry`"),
        ("decode --registry r.db", "embedded:FILE"),
        ("decode --registry embedded:typo.db", "there is no registry at typo.db"),
        ("decode --framing varnit", "did you mean `varint`?"),
        ("encode --subject count --message C", "--message is for Protobuf"),
        ("registry add s schema.txt", "--type avro"),
        ("registry serve --db r.db --username me", "--password"),
    ] {
        ran(&folder, line).failed(2, &[message]);
    }
    Ran::of(&mut folder.schemaduct(&["decode"])).failed(2, &["--registry"]);
}

#[test]
fn a_pipeline_takes_its_registry_from_the_flag_and_then_the_environment() {
    let folder = with_schemas();
    let pipeline = Pipeline::new().source("framing", "whole").step("avro.decode", json!({}));
    folder.write("in", AVRO).write("p.yaml", pipeline.text());
    Ran::of(&mut folder.schemaduct(&["run", "p.yaml"])).failed(2, &["p.yaml:1:", "SCHEMADUCT_REGISTRY"]);
    assert!(!folder.path("out").exists());
    ran(&folder, "run p.yaml").succeeded();
    ran(&folder, "run p.yaml --registry embedded:empty.db").failed(1, &["ID 1"]);
    assert_eq!(folder.text("out"), "{\"n\":42}\n");
}

#[test]
fn a_served_registry_wants_its_password_and_ends_at_a_signal() {
    let folder = with_schemas();
    let mut serve = command(&folder, "registry serve --db r.db --listen 127.0.0.1:0 --username me");
    let mut server = Running::spawn(serve.env("SCHEMADUCT_SERVE_PASSWORD", "hush"));
    let line = BufReader::new(server.child().stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let decode = format!("decode in --framing whole --registry {}", line.rsplit(' ').next().unwrap());

    let log_in = |password| {
        let mut decode = command(folder.write("in", AVRO), &format!("{decode} --auth-basic-username me"));
        Ran::of(decode.env("SCHEMADUCT_AUTH_BASIC_PASSWORD", password))
    };
    assert_eq!(log_in("hush").succeeded().stdout, b"{\"n\":42}\n");
    assert!(!log_in("guess").failed(1, &["401"]).stderr.contains("guess"));
    server.signal(Signal::TERM);
    server.ended().succeeded();
}

#[test]
fn a_served_registry_logs_a_fault_of_its_file() {
    let folder = with_schemas();
    let mut server = Running::spawn(&mut command(&folder, "registry serve --db r.db --listen 127.0.0.1:0"));
    let mut log = BufReader::new(server.child().stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut client = TcpStream::connect(log.next().unwrap().rsplit('/').next().unwrap()).unwrap();
    folder.write("r.db", [b'x'; 4096]);
    client.write_all(b"GET /subjects HTTP/1.0\r\n\r\n").unwrap();
    assert!(BufReader::new(client).lines().next().unwrap().unwrap().contains(" 500 "));
    drop(server);
    assert!(log.any(|line| line.starts_with("error: ") && line.contains("damaged")));
}

#[test]
fn a_wait_for_a_silent_registry_ends_at_the_timeout_or_at_a_signal() {
    let (folder, listener) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let pipeline = Pipeline::new().source("framing", "whole").step("avro.decode", json!({"url": url}));
    folder.write("in", AVRO).write("p.yaml", pipeline.dead_letters("dead", 0, 0).text());

    let mut running = Running::spawn(&mut command(&folder, "run p.yaml"));
    let _request = listener.accept().unwrap();
    running.signal(Signal::TERM);
    running.ended().failed(1, &["processor p:step1"]);
    assert_eq!(folder.text("dead"), "");

    let flags = "--registry-timeout 100ms --registry-request-timeout 50ms";
    ran(&folder, &format!("decode in --framing whole --registry {url} {flags}")).failed(1, &[&url]);
}

#[test]
fn an_empty_variable_leaves_the_default_timeout() {
    let (folder, silent) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut list = command(&folder, &format!("registry list --registry http://{}", silent.local_addr().unwrap()));
    Running::spawn(list.env("SCHEMADUCT_REGISTRY_TIMEOUT", "")).ended().failed(1, &["after 10s"]);
}
