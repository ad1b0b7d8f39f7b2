//! Confluent's HTTP API over a [`Store`].

mod auth;
mod call;
mod connections;
mod response;
mod routes;
mod schemas;
mod server;
mod settings;
mod subjects;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, ORIGIN};
use axum::http::{HeaderMap, Method};

use crate::Store;
use crate::error::{ErrorCode, Result};
pub use auth::Credentials;
use call::Call;
use response::JsonBody;
pub use server::{Identity, ServeError, Server, ServerOptions};

/// The whole API, without authentication, for serving within another axum application.
pub fn router(store: Store) -> Router {
    // One handler, because any path may have a context in front of it and a slash behind.
    Router::new().fallback(answer).with_state(store)
}

/// Answers a call of the API that comes from this process.
pub(crate) fn answer_in_process(store: &Store, request: &schemaduct_registry_client::Request) -> Result<String> {
    let uri = request.path.parse().map_err(|error| ErrorCode::BadRequest.with_message(error))?;
    let body = request.body.clone().unwrap_or_default().into();
    Ok(routes::route(&Call::new(store.clone(), request.method.clone(), &uri, body)?)?.0)
}

async fn answer(State(store): State<Store>, request: Request) -> Result<JsonBody> {
    let (head, body) = request.into_parts();
    refuse_cross_site_form(&head.method, &head.headers)?;
    // Escaping, as JSON requires, can double a schema's text; the rest is for its references, metadata and rules.
    let limit = store.max_schema_size().saturating_mul(3);
    let too_large =
        || ErrorCode::TooLarge.with_message(format!("the request's body passes the limit of {limit} bytes"));
    let declared = head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if declared.is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let body = to_bytes(body, limit).await.map_err(|_| too_large())?;
    let mut call = Call::new(store, head.method, &head.uri, body)?;
    // A look-up by ID costs less than a move to another thread, so it is tried here first.
    if routes::is_plain_look_up(&call) {
        call.store.set_waits_for_lock(false);
        match routes::route(&call) {
            Err(error) if error.code == ErrorCode::Timeout => call.store.set_waits_for_lock(true),
            answered => return answered,
        }
    }
    let answered = tokio::task::spawn_blocking(move || routes::route(&call));
    answered.await.map_err(|error| ErrorCode::Storage.with_message(error))?
}

/// Any web page can make a browser POST a form to a loopback address. It cannot give that request a JSON media type.
fn refuse_cross_site_form(method: &Method, headers: &HeaderMap) -> Result<()> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if method == Method::POST && headers.contains_key(ORIGIN) && !media_type.is_some_and(|name| name.ends_with("json"))
    {
        return Err(
            ErrorCode::BadMediaType.with_message(format!("a browser must send Content-Type: {}", response::MEDIA_TYPE))
        );
    }
    Ok(())
}
