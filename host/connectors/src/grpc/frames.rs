//! Messages as bytes on a gRPC stream, each behind a flag and its length.

use std::future::poll_fn;
use std::task::Poll;

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use tonic::codec::{DecodeBuf, Decoder};
use tonic::{Status, Streaming};

pub(super) const CONTENT_TYPE: &str = "application/grpc";
pub(super) const HEADER_BYTES: usize = 5;
/// About how much is handed on at a time.
pub(super) const CHUNK_BYTES: usize = 256 << 10;
/// What it costs to hold a message, besides its bytes.
const OVERHEAD: usize = 64;

pub(super) type Messages = Streaming<Bytes>;

/// Leaves each message as it is.
pub(super) struct Undecoded;

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}

/// Appends the message that `write` appends, with its header.
#[inline]
pub(super) fn frame<T>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.extend_from_slice(&[0; HEADER_BYTES]);
    let start = out.len();
    let outcome = write(out);
    let len = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&len.to_be_bytes());
    outcome
}

pub(super) fn framed(message: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(HEADER_BYTES + message.len());
    frame(&mut out, |out| out.extend_from_slice(message));
    out.into()
}

/// Parts what [`frame`] has put together. Each part still has its header.
pub(super) fn split(mut frames: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let [_, len @ ..] = *frames.first_chunk::<HEADER_BYTES>()?;
        frames.split_off(..HEADER_BYTES + u32::from_be_bytes(len) as usize)
    })
}

/// The memory that holding `message` takes.
pub(super) fn weight(message: &[u8]) -> usize {
    message.len() + OVERHEAD
}

/// Waits for a message, and puts it into `chunk` with those that have come behind it. Says whether more may come.
/// The chunk counts even if there is an error, which comes after it.
pub(super) async fn next_chunk(messages: &mut Messages, chunk: &mut Vec<Bytes>) -> Result<bool, Status> {
    chunk.clear();
    let mut bytes = 0;
    poll_fn(|context| {
        while bytes < CHUNK_BYTES {
            match messages.poll_next_unpin(context)? {
                Poll::Ready(Some(message)) => {
                    bytes += weight(&message);
                    chunk.push(message);
                }
                Poll::Ready(None) => return Poll::Ready(Ok(false)),
                Poll::Pending if chunk.is_empty() => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        Poll::Ready(Ok(true))
    })
    .await
}
