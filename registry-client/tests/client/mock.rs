//! A scripted server that records what it is asked.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Once, mpsc};
use std::time::Duration;
use std::{io, thread};

use axum::body::Body;
use axum::response::Response;
use axum::serve::Listener;
use http::{HeaderMap, Method, Uri};
use schemaduct_registry_client::Config;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub(crate) struct Mock {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: Runtime,
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// How many came before it.
    pub(crate) number: usize,
    /// The method and the target, as sent.
    pub(crate) line: String,
    pub(crate) body: String,
    headers: HeaderMap,
}

pub(crate) trait Script: Fn(&Request) -> Response + Send + Sync + 'static {}
impl<F: Fn(&Request) -> Response + Send + Sync + 'static> Script for F {}

/// A port that is ours, and refuses connections until it is served.
pub(crate) struct Port(TcpSocket);

/// Holds a script's reply back until it is dropped.
pub(crate) struct Gate(#[expect(dead_code, reason = "held for its drop")] mpsc::Sender<()>);

impl Mock {
    pub(crate) fn new(script: impl Script) -> Self {
        Port::new().serve(None, script)
    }

    pub(crate) fn config(&self) -> Config {
        Config::new(&self.url)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.line).collect()
    }

    pub(crate) fn count(&self) -> usize {
        self.requests().len()
    }
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Port {
    pub(crate) fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    pub(crate) fn serve(self, tls: Option<rustls::ServerConfig>, script: impl Script) -> Mock {
        let url = if tls.is_some() { self.url().replace("http:", "https:") } else { self.url() };
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, script) = (requests.clone(), Arc::new(script));
        let app = axum::Router::new().fallback(move |method: Method, uri: Uri, headers, body| async move {
            let request = {
                let mut log = log.lock().unwrap();
                let request = Request { number: log.len(), line: format!("{method} {uri}"), headers, body };
                log.push(request.clone());
                request
            };
            tokio::task::spawn_blocking(move || script(&request)).await.unwrap()
        });
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(async { self.0.listen(128).unwrap() });
        match tls {
            None => runtime.spawn(axum::serve(listener, app).into_future()),
            Some(tls) => runtime.spawn(axum::serve(Tls(listener, Arc::new(tls).into()), app).into_future()),
        };
        Mock { url, requests, _runtime: runtime }
    }
}

impl Gate {
    /// The gate, and the function with which a script waits at it. Drop the gate before the mock.
    pub(crate) fn new() -> (Self, impl Fn() + Send + Sync) {
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        (Self(sender), move || _ = receiver.lock().unwrap().recv_timeout(Duration::from_secs(60)))
    }
}

pub(crate) fn page(status: u16, body: impl Into<Body>) -> Response {
    Response::builder().status(status).body(body.into()).unwrap()
}

pub(crate) fn with_header(mut response: Response, name: &'static str, value: &str) -> Response {
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}

pub(crate) fn ok(body: Value) -> Response {
    page(200, body.to_string())
}

pub(crate) fn schema() -> Response {
    ok(json!({ "schema": "\"string\"" }))
}

pub(crate) fn version(number: u32) -> Response {
    ok(json!({ "subject": "s", "version": number, "id": 100 + number, "schema": "\"string\"" }))
}

/// A registry's error; the status is the first three digits of `code`.
pub(crate) fn refuse(code: u32, message: &str) -> Response {
    page(code.to_string()[..3].parse().unwrap(), json!({ "error_code": code, "message": message }).to_string())
}

/// Polls `condition`, and fails if a minute passes first.
#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("the condition never held");
}

/// All that this process has logged, at any level, since the first call.
pub(crate) fn logs() -> String {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(|| Log).init());
    String::from_utf8(LOG.lock().unwrap().clone()).unwrap()
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = self.0.accept().await.unwrap();
            match self.1.accept(stream).into_fallible().await {
                Ok(stream) => return (stream, address),
                // Closing with unread data would reset the connection, and could lose the alert.
                Err((_, mut stream)) => {
                    _ = stream.shutdown().await;
                    _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
