//! The server's side of a call: framed messages, and then a status.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, HeaderValue, Response, header};
use http_body_util::StreamBody;
use hyper::body::Frame;
use tokio::sync::mpsc::{self, Sender};
use tonic::Status;
use tonic::body::Body;

use crate::grpc::frames::CONTENT_TYPE;

/// Where a call's responses go.
#[derive(Clone)]
pub(super) struct Responder(Sender<Frame<Bytes>>);

impl Responder {
    /// Waits while the caller is not reading.
    pub(super) async fn send(&self, frames: Vec<u8>) {
        _ = self.0.send(Frame::data(frames.into())).await;
    }
}

/// The response that `work` gives. The work is dropped if the caller goes away.
pub(super) fn streaming<F>(work: impl FnOnce(Responder) -> F) -> Response<Body>
where
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let (sender, mut frames) = mpsc::channel(2);
    let work = work(Responder(sender.clone()));
    tokio::spawn(async move {
        tokio::select! {
            outcome = work => drop(sender.send(trailers(outcome)).await),
            () = sender.closed() => {}
        }
    });
    let frames = stream::poll_fn(move |context| frames.poll_recv(context).map(|frame| frame.map(Ok::<_, Infallible>)));
    with_headers(Body::new(StreamBody::new(frames)))
}

pub(super) fn unary(framed: Bytes) -> Response<Body> {
    let frames = [Frame::data(framed), trailers(Ok(()))].map(Ok::<_, Infallible>);
    with_headers(Body::new(StreamBody::new(stream::iter(frames))))
}

fn with_headers(body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
    response
}

fn trailers(outcome: Result<(), Status>) -> Frame<Bytes> {
    let mut trailers = HeaderMap::new();
    // It refuses only a message that is no header value, and percent-encodes each so that it is one.
    _ = outcome.err().unwrap_or_else(|| Status::ok("")).add_header(&mut trailers);
    Frame::trailers(trailers)
}
