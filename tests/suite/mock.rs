//! The project's own registry server on loopback, behind a layer that counts requests and injects faults.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum_server::tls_rustls::RustlsConfig;
use schemaduct_registry_client::{Format, Schema, SchemaSource};
use schemaduct_registry_server::{Store, router};
use tempfile::TempDir;
use tokio::runtime::Runtime;

type Fault = Box<dyn Fn(&Request) -> Option<Response> + Send>;

pub(crate) struct Mock {
    pub(crate) url: String,
    pub(crate) store: Store,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
    _folder: TempDir,
}

#[derive(Default)]
struct State {
    requests: Vec<String>,
    fault: Option<Fault>,
}

impl Mock {
    pub(crate) fn start() -> Self {
        Self::serving(None)
    }

    pub(crate) fn serving(tls: Option<rustls::ServerConfig>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(folder.path().join("registry.db")).unwrap();
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let app = router(open()).layer(from_fn(move |request: Request, next: Next| {
            let mut state = shared.lock().unwrap();
            state.requests.push(format!("{} {}", request.method(), request.uri().path()));
            let fault = state.fault.as_ref().and_then(|fault| fault(&request));
            async move {
                match fault {
                    Some(response) => response,
                    None => next.run(request).await,
                }
            }
        }));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        runtime.spawn(async move {
            match tls.map(|tls| RustlsConfig::from_config(tls.into())) {
                Some(tls) => axum_server::from_tcp_rustls(listener, tls)?.serve(app.into_make_service()).await,
                None => axum_server::from_tcp(listener)?.serve(app.into_make_service()).await,
            }
        });
        Self { url, store: open(), state, _runtime: runtime, _folder: folder }
    }

    /// Registers an Avro schema, and returns its ID.
    pub(crate) fn add(&self, subject: &str, text: &str) -> u32 {
        self.store.register(subject, &Schema::new(Format::Avro, text)).unwrap().id.number().unwrap() as u32
    }

    /// From now on, `fault` may answer in the server's place.
    pub(crate) fn inject<R: IntoResponse>(&self, fault: impl Fn(&Request) -> Option<R> + Send + 'static) {
        self.state.lock().unwrap().fault = Some(Box::new(move |request| fault(request).map(R::into_response)));
    }

    /// The method and path of each request so far.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}
