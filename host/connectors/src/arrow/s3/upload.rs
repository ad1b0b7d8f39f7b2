//! Streams a file to a multipart upload, a part at a time.

use std::io::{self, Read, Seek, Write};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use object_store::multipart::MultipartStore;
use object_store::path::Path as Key;
use schemaduct_sdk::Error;
use tempfile::{SpooledData, SpooledTempFile};

use super::bucket::{Bucket, if_found, wait};
use crate::arrow::lake::{Staged, Upload};

/// S3 wants at least 5 MiB in each part but the last, and some stores want them all alike.
const PART_BYTES: usize = 8 << 20;
const MAX_PARTS: usize = 10_000;
/// When the uploads of a destination together hold more than this, they keep their next parts in temporary files.
const MAX_BUFFERED_BYTES: usize = 32 << 20;

pub(super) struct Multipart {
    bucket: Bucket,
    key: Key,
    /// `None` once another writer has aborted the upload. The rest of the file then goes nowhere.
    staged: Option<Staged>,
    /// The next part, and its size.
    part: SpooledTempFile,
    size: usize,
    /// How much of that is counted as buffered.
    buffered: usize,
}

impl Multipart {
    /// The upload begins with its first part.
    pub(super) fn new(bucket: Bucket, path: &str) -> Result<Self, Error> {
        let (key, staged) = (bucket.key(path)?, Some(Staged { path: path.into(), ..Staged::default() }));
        Ok(Self { bucket, key, staged, part: SpooledTempFile::new(PART_BYTES), size: 0, buffered: 0 })
    }

    fn send_part(&mut self) -> Result<(), Error> {
        let part = self.take_part();
        let (Self { bucket, key, .. }, Some(staged)) = (&*self, &self.staged) else { return Ok(()) };
        let failed = |why: &dyn std::fmt::Display| bucket.failed("write", &staged.path, why);
        let (part, index) = (part.map_err(|error| failed(&error))?, staged.parts.len());
        if index == MAX_PARTS {
            return Err(failed(&format_args!("a file on S3 has at most {MAX_PARTS} parts of 8 MiB; name a directory")));
        }
        let upload = match index {
            0 => wait(bucket.s3.create_multipart(key)).map_err(|fault| failed(&fault))?,
            _ => staged.upload.clone(),
        };
        let sent = if_found(wait(bucket.s3.put_part(key, &upload, index, part.into())));
        let sent = sent.map_err(|fault| failed(&fault))?;
        self.staged = self.staged.take().zip(sent).map(|(mut staged, sent)| {
            staged.parts.push(sent.content_id);
            Staged { upload, ..staged }
        });
        Ok(())
    }

    fn take_part(&mut self) -> io::Result<Bytes> {
        self.release();
        let size = mem::take(&mut self.size);
        match mem::replace(&mut self.part, SpooledTempFile::new(PART_BYTES)).into_inner() {
            SpooledData::InMemory(bytes) => Ok(bytes.into_inner().into()),
            SpooledData::OnDisk(mut file) => {
                let mut bytes = vec![0; size];
                file.rewind()?;
                file.read_exact(&mut bytes).map(|()| bytes.into())
            }
        }
    }

    fn release(&mut self) {
        self.bucket.buffered.fetch_sub(mem::take(&mut self.buffered), Relaxed);
    }
}

impl Write for Multipart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A full part waits for the next byte, so that the last one is never empty.
        if self.size == PART_BYTES {
            self.send_part().map_err(io::Error::other)?;
        }
        let bytes = &bytes[..bytes.len().min(PART_BYTES - self.size)];
        if !self.part.is_rolled() {
            self.buffered += bytes.len();
            if self.bucket.buffered.fetch_add(bytes.len(), Relaxed) > MAX_BUFFERED_BYTES {
                self.part.roll()?;
                self.release();
            }
        }
        self.part.write(bytes).inspect(|written| self.size += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Multipart {
    fn finish(mut self: Box<Self>) -> Result<Option<Staged>, Error> {
        self.send_part()?;
        Ok(self.staged.take())
    }
}

impl Drop for Multipart {
    fn drop(&mut self) {
        self.release();
    }
}
