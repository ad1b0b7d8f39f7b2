//! `--metrics`: Prometheus metrics, and the checks of health and readiness.

use std::net::TcpListener;
use std::sync::Arc;
use std::{io, thread};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use schemaduct_pipeline::{Metrics, PipelineStatus};
use schemaduct_registry_client::Cancel;
use schemaduct_sdk::Error;

use crate::registries::Registries;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Monitor {
    registry: Registry,
    metrics: Metrics,
    pipelines: usize,
    stop: Cancel,
}

/// Serves the metrics that it returns, for a run of so many `pipelines`, until the process ends.
pub(crate) fn serve(address: &str, pipelines: usize, registries: Registries, stop: Cancel) -> Result<Metrics, Error> {
    let mut registry = Registry::with_prefix("schemaduct");
    let metrics = Metrics::new(&mut registry);
    registry.register_collector(Box::new(registries));
    let router = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .with_state(Arc::new(Monitor { registry, metrics: metrics.clone(), pipelines, stop }));
    listen(address, router).map(|()| metrics).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidInput => {
            Error::config(format_args!("--metrics: expected an address such as 127.0.0.1:9090, found `{address}`"))
        }
        _ => Error::failed(format_args!("cannot serve metrics on {address}: {error}")),
    })
}

fn listen(address: &str, router: Router) -> io::Result<()> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    tracing::info!("serving metrics on http://{}/metrics", listener.local_addr()?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    thread::Builder::new().spawn(move || runtime.block_on(axum::serve(listener, router).into_future())).map(drop)
}

async fn scrape(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    let mut body = String::new();
    let encoded = text::encode(&mut body, &monitor.registry);
    encoded.map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], body)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

async fn health(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    monitor.verdict(|statuses| !statuses.contains(&PipelineStatus::Degraded))
}

async fn readiness(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    let is_well = |status: &PipelineStatus| matches!(status, PipelineStatus::Running | PipelineStatus::Stopped);
    monitor.verdict(|all| all.len() == monitor.pipelines && all.iter().all(is_well) && !monitor.stop.is_cancelled())
}

impl Monitor {
    /// The answer to a check, with a line for each pipeline that has started.
    fn verdict(&self, passes: impl FnOnce(&[PipelineStatus]) -> bool) -> (StatusCode, String) {
        let statuses = self.metrics.statuses();
        let has_passed = passes(&statuses.values().copied().collect::<Vec<_>>());
        let lines = statuses.iter().map(|(id, status)| format!("{id}: {}\n", status.name())).collect();
        (if has_passed { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, lines)
    }
}
