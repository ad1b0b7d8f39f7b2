//! Reads an object at any position, with few requests and bounded memory.
//!
//! Parquet's reader asks for a page at a time, from each column in turn. So there is a window for each column.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::StatusCode;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::bucket::{Bucket, wait};
use crate::network::lock;

const MIN_WINDOW_BYTES: usize = 64 << 10;
const MAX_WINDOW_BYTES: usize = 8 << 20;
/// The size of the windows for the start and the footer.
const FIRST_WINDOW_BYTES: usize = 512 << 10;

/// Clones have their own position, and share the windows.
#[derive(Clone)]
pub(in crate::arrow) struct Object {
    shared: Arc<Shared>,
    position: u64,
}

struct Shared {
    bucket: Bucket,
    meta: ObjectMeta,
    /// About how much memory the windows may take.
    budget: usize,
    windows: Mutex<Windows>,
}

struct Windows {
    /// Each with its start. The one that was used last is first.
    all: VecDeque<(u64, Bytes)>,
    count: usize,
    size: usize,
}

impl Object {
    pub(in crate::arrow) fn new(bucket: Bucket, meta: ObjectMeta, budget: usize) -> Self {
        let windows =
            Windows { all: VecDeque::new(), count: 2, size: budget.clamp(MIN_WINDOW_BYTES, FIRST_WINDOW_BYTES) };
        Self { shared: Arc::new(Shared { bucket, meta, budget, windows: windows.into() }), position: 0 }
    }

    pub(in crate::arrow) fn size(&self) -> u64 {
        self.shared.meta.size
    }

    /// Prepares for reading forwards at this many places in turn.
    pub(in crate::arrow) fn expect_columns(&self, columns: usize) {
        let mut windows = lock(&self.shared.windows);
        windows.count = columns + 1;
        windows.size = (self.shared.budget / windows.count).clamp(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES);
    }

    /// At least one byte from the position on, which is within the object.
    fn window(&self) -> io::Result<Bytes> {
        let Shared { bucket, meta, windows, .. } = &*self.shared;
        let mut windows = lock(windows);
        let has_position =
            |(start, bytes): &(u64, Bytes)| (*start..start + bytes.len() as u64).contains(&self.position);
        let found = windows.all.iter().position(has_position).and_then(|found| windows.all.remove(found));
        let (start, bytes) = match found {
            Some(window) => window,
            None => {
                // A window at the end is a full one too, and so has the footer as well as its length.
                let end = meta.size.min(self.position + windows.size as u64);
                let range = end.saturating_sub(windows.size as u64)..end;
                let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(meta.e_tag.clone());
                let get = async { bucket.s3.get_opts(&meta.location, options).await?.bytes().await };
                let bytes = wait(get).map_err(|fault| match fault.is(StatusCode::PRECONDITION_FAILED) {
                    true => io::Error::other("it has been replaced since it was listed"),
                    false => io::Error::other(fault),
                })?;
                if bytes.len() as u64 != range.end - range.start {
                    return Err(io::Error::other("the store has sent another range than it was asked for"));
                }
                (range.start, bytes)
            }
        };
        let others = windows.count - 1;
        windows.all.truncate(others);
        windows.all.push_front((start, bytes.clone()));
        Ok(bytes.slice((self.position - start) as usize..))
    }
}

impl Read for Object {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size() || buffer.is_empty() {
            return Ok(0);
        }
        (&*self.window()?).read(buffer).inspect(|&read| self.position += read as u64)
    }
}

impl Seek for Object {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
