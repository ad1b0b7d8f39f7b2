//! Outages, wrong setups and bad records are told apart, and only outages are waited out.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, SystemTime};

use schemaduct_registry_client::{CachedSource, Cancel, Config, ErrorKind, HttpSource, SchemaId, SchemaSource};
use serde_json::json;

use crate::mock::{Gate, Mock, Port, eventually, logs, ok, page, refuse, schema, with_header};
use crate::{ID, assert_fails, cached, http};

const SHORT: Duration = Duration::from_millis(300);

fn assert_raw_reply_fails(scheme: &str, reply: &'static [u8], kind: ErrorKind, mentions: &[&str]) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let source = http(&Config::new(format!("{scheme}://{}", listener.local_addr().unwrap())));
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert_ne!(stream.read(&mut [0; 4096]).unwrap(), 0);
        stream.write_all(reply).unwrap();
    });
    assert_fails(source.schema(ID), kind, mentions);
}

#[test]
fn the_status_decides_whatever_the_body_is() {
    let outages = [408, 429, 500, 502, 503, 504].map(|status| (status, ErrorKind::Outage));
    for (status, kind) in outages.into_iter().chain([200, 400, 401, 403, 404, 405, 407].map(|s| (s, ErrorKind::Setup)))
    {
        let mock = Mock::new(move |_| page(status, "<html>Sorry</html>"));
        let result = http(&mock.config()).schema(ID);
        let error = assert_fails(result, kind, &["schema ID 7", &format!("HTTP {status}"), &mock.url]);
        assert!(!error.fails_record() && !error.to_string().contains("html"), "{error}");
    }
}

#[test]
fn a_wrong_setup_is_not_retried() {
    let mock = Mock::new(|_| page(401, "<html>Sign in</html>"));
    assert_fails(cached(&mock.config()).schema(ID), ErrorKind::Setup, &["401", "auth.basic.username"]);
    assert_eq!(mock.count(), 1);
}

#[test]
fn a_reply_that_breaks_off_is_an_outage_and_another_protocol_is_a_wrong_setup() {
    assert_raw_reply_fails("http", b"", ErrorKind::Outage, &["connection broke", "https://"]);
    assert_raw_reply_fails(
        "http",
        b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"sch",
        ErrorKind::Outage,
        &["broke"],
    );
    assert_raw_reply_fails("http", b"HTTP/1.1 401 No\r\ncontent-length: 99\r\n\r\n<ht", ErrorKind::Setup, &["401"]);
    assert_raw_reply_fails("http", b"\x15\x03\x03\0\x02\x02\x50", ErrorKind::Setup, &["not HTTP", "https://"]);
}

#[test]
fn a_server_that_leaves_during_the_handshake_is_an_outage() {
    // The alerts close_notify, user_canceled and handshake_failure.
    assert_raw_reply_fails("https", b"\x15\x03\x03\0\x02\x02\0", ErrorKind::Outage, &["CloseNotify"]);
    assert_raw_reply_fails("https", b"\x15\x03\x03\0\x02\x02\x5a", ErrorKind::Outage, &["UserCanceled"]);
    assert_raw_reply_fails("https", b"\x15\x03\x03\0\x02\x02\x28", ErrorKind::Setup, &["HandshakeFailure"]);
}

#[test]
fn a_bare_404_blames_the_record_only_if_a_registry_sent_it() {
    let mock = Mock::new(|request| match request.line.as_str() {
        "GET /subjects?limit=1" => ok(json!([])),
        _ => page(404, "\"Not Found\""),
    });
    assert!(assert_fails(http(&mock.config()).schema(ID), ErrorKind::NotFound, &["ID 7"]).fails_record());

    let wrong_prefix = Mock::new(|_| refuse(404, "HTTP 404 Not Found"));
    assert_fails(cached(&wrong_prefix.config()).schema(ID), ErrorKind::Setup, &["not a schema registry", "path"]);
}

#[test]
fn an_ingress_that_answers_for_a_restarting_registry_is_waited_out() {
    for (status, pages) in [(404, 1), (404, 2), (404, 3), (200, 2)] {
        let mock = Mock::new(move |request| match request.line.as_str() {
            _ if (1..=pages).contains(&request.number) => page(status, "default backend"),
            "GET /subjects?limit=1" => ok(json!([])),
            _ => schema(),
        });
        let source = cached(&mock.config());
        source.schema(SchemaId::Id(1)).unwrap();
        assert_eq!(source.schema(ID).unwrap().text, "\"string\"");
    }
}

#[test]
fn a_refused_connection_is_logged_and_waited_out() {
    let (port, _) = (Port::new(), logs());
    let url = port.url();
    let source = cached(&Config::new(&url));
    let call = thread::spawn(move || source.schema(ID));
    eventually(|| logs().contains(&format!("waiting and retrying: schema ID 7: {url}: cannot connect")));
    let _mock = port.serve(None, |_| schema());
    assert_eq!(call.join().unwrap().unwrap().text, "\"string\"");
    assert!(logs().contains(&format!("{url} is back")));
}

#[test]
fn the_timeout_ends_the_wait_for_a_refusing_or_a_hanging_registry() {
    let port = Port::new();
    let source = cached(&Config { timeout: Some(SHORT * 3), ..Config::new(port.url()) });
    assert_fails(source.schema(ID), ErrorKind::Outage, &["900ms (registry.timeout)", "cannot connect"]);

    let (gate, wait) = Gate::new();
    let mock = Mock::new(move |_| (wait(), schema()).1);
    let source = cached(&Config { timeout: Some(SHORT), ..mock.config() });
    assert_fails(source.schema(ID), ErrorKind::Outage, &["registry.timeout", "did not answer"]);
    let source = http(&Config { request_timeout: SHORT, ..mock.config() });
    assert_fails(source.schema(ID), ErrorKind::Outage, &["timed out"]);
    drop(gate);
}

#[test]
fn retry_after_is_read_in_both_forms_and_bounded() {
    let read = |value: String| {
        let mock = Mock::new(move |_| with_header(page(429, ""), "retry-after", &value));
        http(&mock.config()).schema(ID).unwrap_err().retry_after().map(|delay| delay.as_secs())
    };
    assert_eq!(read("7".into()), Some(7));
    assert_eq!(read(u64::MAX.to_string()), Some(300));
    assert_eq!(read(httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400))), Some(300));
    assert_eq!(read("soon".into()), None);
}

#[test]
fn retry_after_holds_the_next_request_back() {
    let mock = Mock::new(|_| with_header(page(429, ""), "retry-after", "60"));
    let source = cached(&Config { timeout: Some(SHORT * 4), ..mock.config() });
    assert_fails(source.schema(ID), ErrorKind::Outage, &["429"]);
    assert_eq!(mock.count(), 1);
}

#[test]
fn cancellation_ends_a_wait_and_a_request_in_flight() {
    let (gate, wait) = Gate::new();
    let hanging = Mock::new(move |_| (wait(), schema()).1);
    let busy = Mock::new(|_| with_header(page(503, ""), "retry-after", "300"));
    for (mock, with_cache) in [(&hanging, false), (&hanging, true), (&busy, true)] {
        let (cancel, before) = (Cancel::new(), mock.count());
        let http = HttpSource::new(&mock.config(), &cancel).unwrap();
        let source: Box<dyn SchemaSource> =
            if with_cache { Box::new(CachedSource::new(http, &mock.config(), &cancel)) } else { Box::new(http) };
        let call = thread::spawn(move || [source.schema(ID), source.schema(ID)]);
        eventually(|| mock.count() > before);
        cancel.cancel();
        eventually(|| call.is_finished());
        for result in call.join().unwrap() {
            assert!(!assert_fails(result, ErrorKind::Cancelled, &[]).fails_record());
        }
        assert_eq!(mock.count(), before + 1);
    }
    drop(gate);
}

#[test]
fn failover_passes_outages_and_stays_with_the_url_that_answered() {
    let (refusing, failing, good) = (Port::new(), Mock::new(|_| page(503, "")), Mock::new(|_| schema()));
    let source = http(&Config::new(format!("{},{},{}", refusing.url(), failing.url, good.url)));
    source.schema(ID).unwrap();
    source.schema(ID).unwrap();
    assert_eq!((failing.count(), good.count()), (1, 2));
    drop(good);
    assert_fails(source.schema(ID), ErrorKind::Outage, &[&refusing.url(), &failing.url, "503"]);
}

#[test]
fn a_hanging_url_leaves_time_for_the_next() {
    let (gate, wait) = Gate::new();
    let (hanging, good) = (Mock::new(move |_| (wait(), page(500, "")).1), Mock::new(|_| schema()));
    let config =
        Config { timeout: Some(Duration::from_secs(4)), ..Config::new(format!("{},{}", hanging.url, good.url)) };
    assert_eq!(cached(&config).schema(ID).unwrap().text, "\"string\"");
    drop(gate);
}

#[test]
fn replies_and_schemas_are_capped() {
    let mock = Mock::new(|request| match request.number {
        0 => ok(json!({ "schema": "\u{1}".repeat(1000) })),
        1 => ok(json!({ "schema": "x".repeat(1001) })),
        2 => page(200, " ".repeat(2 << 20)),
        _ => refuse(40403, &"x".repeat(100_000)),
    });
    let source = cached(&Config { max_schema_size: 1000, ..mock.config() });
    assert_eq!(source.schema(SchemaId::Id(1)).unwrap().text.len(), 1000);
    assert_fails(source.schema(SchemaId::Id(2)), ErrorKind::Setup, &["ID 2", "1001 bytes", "limits.schema"]);
    assert_fails(source.schema(SchemaId::Id(3)), ErrorKind::Setup, &["reply is over", "limits.schema"]);
    assert!(assert_fails(source.schema(SchemaId::Id(4)), ErrorKind::NotFound, &["x..."]).to_string().len() < 3000);
}
