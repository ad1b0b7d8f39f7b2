//! A server on loopback, and a client for it.

use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use schemaduct_registry_client::{Format, Schema};
use schemaduct_registry_server::{Server, ServerOptions};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot;

pub(crate) struct Registry {
    pub(crate) url: String,
    pub(crate) client: Client,
    pub(crate) file: PathBuf,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    folder: Option<TempDir>,
}

impl Registry {
    pub(crate) fn start() -> Self {
        Self::with(ServerOptions::default())
    }

    pub(crate) fn with(options: ServerOptions) -> Self {
        let folder = TempDir::new().unwrap();
        let mut registry = Self::on(&folder.path().join("registry.db"), options);
        registry.folder = Some(folder);
        registry
    }

    pub(crate) fn on(file: &Path, options: ServerOptions) -> Self {
        let server = Server::bind(file, &ServerOptions { listen: ([127, 0, 0, 1], 0).into(), ..options }).unwrap();
        let (url, (stop, stopped)) = (server.url(), oneshot::channel());
        let thread = thread::spawn(|| server.serve_until(async { _ = stopped.await }).unwrap());
        Self { url, client: client().build().unwrap(), file: file.into(), running: Some((stop, thread)), folder: None }
    }

    /// `call` is a method and a path, such as `GET /subjects`.
    pub(crate) fn request(&self, call: &str) -> RequestBuilder {
        let (method, path) = call.split_once(' ').unwrap();
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    /// The reply, which is either a success or an error in the standard form.
    pub(crate) fn send(&self, call: &str, body: &Value) -> Result<Value, (u64, String)> {
        let request = self.request(call).header("content-type", "application/vnd.schemaregistry.v1+json");
        answer(if body.is_null() { request } else { request.body(body.to_string()) })
    }

    #[track_caller]
    pub(crate) fn ok(&self, call: &str, body: &Value) -> Value {
        self.send(call, body).expect(call)
    }

    #[track_caller]
    pub(crate) fn call(&self, call: &str) -> Value {
        self.ok(call, &Value::Null)
    }

    #[track_caller]
    pub(crate) fn refusal(&self, call: &str, body: &Value) -> (u64, String) {
        self.send(call, body).expect_err(call)
    }

    #[track_caller]
    pub(crate) fn code(&self, call: &str) -> u64 {
        self.refusal(call, &Value::Null).0
    }

    /// Returns the ID.
    #[track_caller]
    pub(crate) fn register(&self, subject: &str, body: &Value) -> u64 {
        self.ok(&format!("POST /subjects/{subject}/versions"), body)["id"].as_u64().unwrap()
    }

    #[track_caller]
    pub(crate) fn set_level(&self, subject: &str, level: &str) {
        self.ok(&format!("PUT /config/{subject}"), &json!({"compatibility": level}));
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().unwrap();
        }
    }
}

pub(crate) fn client() -> ClientBuilder {
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([])
}

pub(crate) fn answer(request: RequestBuilder) -> Result<Value, (u64, String)> {
    let response = request.send().unwrap();
    assert_eq!(response.headers()["content-type"], "application/vnd.schemaregistry.v1+json");
    let status = response.status();
    let body: Value = serde_json::from_str(&response.text().unwrap()).unwrap();
    if status == 200 {
        return Ok(body);
    }
    assert!(body["error_code"].to_string().starts_with(status.as_str()), "{status} {body}");
    Err((body["error_code"].as_u64().unwrap(), body["message"].as_str().unwrap().to_owned()))
}

pub(crate) fn avro(schema: impl ToString) -> Value {
    json!({"schema": schema.to_string()})
}

pub(crate) fn proto(text: &str) -> Value {
    json!({"schemaType": "PROTOBUF", "schema": text})
}

pub(crate) fn with(mut request: Value, key: &str, value: Value) -> Value {
    request[key] = value;
    request
}

/// References are triples of name, subject and version.
pub(crate) fn referring(request: Value, to: &[(&str, &str, i32)]) -> Value {
    let references =
        to.iter().map(|(name, subject, version)| json!({"name": name, "subject": subject, "version": version}));
    with(request, "references", references.collect())
}

pub(crate) fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// Schemas that are all distinct, and all compatible with each other.
pub(crate) fn numbered(n: usize) -> Schema {
    Schema::new(Format::Avro, record("R", json!([{"name": format!("f{n}"), "type": "int", "default": 0}])).to_string())
}

pub(crate) fn nth(n: usize) -> Value {
    avro(numbered(n).text)
}
