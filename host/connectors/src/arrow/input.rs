//! The bytes of a file that is read, on a file system or in a bucket.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::s3::Object;

#[derive(Clone)]
pub(super) enum Input {
    Local(Arc<File>),
    S3(Object),
}

impl Input {
    /// Prepares for reading forwards at this many places in turn.
    pub(super) fn expect_columns(&self, columns: usize) {
        if let Self::S3(object) = self {
            object.expect_columns(columns);
        }
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Local(file) => file.read(buffer),
            Self::S3(object) => object.read(buffer),
        }
    }
}

impl Seek for Input {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::Local(file) => file.seek(to),
            Self::S3(object) => object.seek(to),
        }
    }
}

impl Length for Input {
    fn len(&self) -> u64 {
        match self {
            Self::Local(file) => Length::len(&**file),
            Self::S3(object) => object.size(),
        }
    }
}

impl ChunkReader for Input {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        match self {
            Self::Local(file) => Ok(Box::new(file.get_read(start)?)),
            Self::S3(object) => {
                let mut object = object.clone();
                object.seek(SeekFrom::Start(start))?;
                Ok(Box::new(object))
            }
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match self {
            Self::Local(file) => file.get_bytes(start, length),
            Self::S3(object) if start.saturating_add(length as u64) > object.size() => {
                Err(ParquetError::EOF(format!("{length} bytes at {start} are past the end of the file")))
            }
            Self::S3(_) => {
                let mut bytes = vec![0; length];
                self.get_read(start)?.read_exact(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}
