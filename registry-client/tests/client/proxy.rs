//! Settings that come from the environment, which only a child process can be given safely.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::{env, io, thread};

use schemaduct_registry_client::{Config, SchemaSource};

use crate::mock::{Mock, eventually, page, schema};
use crate::tls::Pki;
use crate::{ID, http};

const URL_VARIABLE: &str = "TEST_REGISTRY_URL";

/// Runs this file's test in a child that has only `variables`, and returns the outcome of its one look-up.
fn look_up(url: &str, variables: &[(&str, &str)]) -> String {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", "proxy::the_usual_variables_are_honoured", "--nocapture"]);
    let output = child.env_clear().env(URL_VARIABLE, url).envs(variables.iter().copied()).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

/// Takes one CONNECT, which must be for `target`, and returns the request's head when the tunnel closes.
fn tunnel(target: &str) -> (String, thread::JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, target) = (format!("http://{}", listener.local_addr().unwrap()), target.replace("https://", ""));
    let relay = thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head[0], format!("CONNECT {target} HTTP/1.1"));
        let server = TcpStream::connect(target).unwrap();
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let (mut from_server, mut to_client) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from_server, &mut to_client));
        _ = io::copy(&mut &client, &mut &server);
        head
    });
    (url, relay)
}

#[test]
fn the_usual_variables_are_honoured() {
    if let Ok(url) = env::var(URL_VARIABLE) {
        let outcome = http(&Config::new(url)).schema(ID);
        return eprint!("{}", outcome.map_or_else(|error| format!("{:?}: {error}", error.kind()), |_| "found".into()));
    }
    let (registry, proxy) = (Mock::new(|_| schema()), Mock::new(|_| schema()));
    let with_password = |url: &str| url.replace("//", "//uu:hunter2@");
    assert_eq!(look_up(&registry.url, &[("http_proxy", &with_password(&proxy.url))]), "found");
    assert_eq!((proxy.lines(), registry.count()), (vec![format!("GET {}/schemas/ids/7", registry.url)], 0));
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), "Basic dXU6aHVudGVyMg==");

    assert_eq!(look_up(&registry.url, &[("HTTP_PROXY", &proxy.url), ("NO_PROXY", "127.0.0.1")]), "found");
    assert_eq!((proxy.count(), registry.count()), (1, 1));

    let pki = Pki::new();
    let (secure, refusing) = (pki.server(), Mock::new(|_| page(407, "")));
    let outcome = look_up(&secure.url, &[("HTTPS_PROXY", &with_password(&refusing.url))]);
    assert!(outcome.starts_with("Setup") && outcome.contains("407") && !outcome.contains("hunter2"), "{outcome}");

    for url in [&registry.url, &secure.url] {
        let outcome = look_up(url, &[("ALL_PROXY", &proxy.url.replace("http:", "socks5:"))]);
        assert!(outcome.starts_with("Setup") && outcome.contains("SOCKS"), "{outcome}");
    }

    // Elsewhere the host's roots come from the system's own store.
    if cfg!(target_os = "linux") {
        let ((proxy, relay), roots) = (tunnel(&secure.url), pki.root_file());
        let variables = [("ALL_PROXY", proxy.as_str()), ("SSL_CERT_FILE", roots.to_str().unwrap())];
        assert_eq!(look_up(&secure.url.replace("//", "//u:p@"), &variables), "found");
        eventually(|| relay.is_finished());
        assert!(!relay.join().unwrap().concat().contains("dTpw"));
    }
}
