//! The bytes of a file that have arrived and are not yet used.

use schemaduct_value::{Error, Result, varint};

#[derive(Debug, Default)]
pub(super) struct Unread {
    buffer: Vec<u8>,
    used: usize,
    /// Where `buffer` begins in the file.
    start: u64,
}

/// Reads ahead of what is used.
pub(super) struct Cursor<'a>(&'a [u8]);

/// Why a part of the file was not read.
pub(super) enum Halt {
    /// Not all of it has arrived.
    Short,
    Refused(Error),
}

impl Unread {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.start = self.offset();
        self.buffer.drain(..std::mem::take(&mut self.used));
        self.buffer.extend_from_slice(bytes);
    }

    /// Where the first of these bytes is in the file.
    pub(super) fn offset(&self) -> u64 {
        self.start + self.used as u64
    }

    pub(super) fn is_empty(&self) -> bool {
        self.used == self.buffer.len()
    }

    /// Uses up the bytes that `read` takes, unless it halts.
    pub(super) fn part<T>(&mut self, read: impl FnOnce(&mut Cursor<'_>) -> Result<T, Halt>) -> Result<Option<T>> {
        let mut cursor = Cursor(&self.buffer[self.used..]);
        match read(&mut cursor) {
            Ok(part) => {
                self.used = self.buffer.len() - cursor.0.len();
                Ok(Some(part))
            }
            Err(Halt::Short) => Ok(None),
            Err(Halt::Refused(error)) => Err(error.at(self.offset() as usize)),
        }
    }
}

impl<'a> Cursor<'a> {
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8], Halt> {
        self.0.split_off(..len).ok_or(Halt::Short)
    }

    pub(super) fn long(&mut self) -> Result<i64, Halt> {
        match varint::read(self.0, 0) {
            Some((value, len)) => self.take(len).map(|_| varint::unzigzag(value)),
            None if self.0.len() < 10 => Err(Halt::Short),
            None => Err(Error::malformed("an integer has more than 64 bits").into()),
        }
    }

    /// A long that cannot be negative.
    pub(super) fn amount(&mut self, what: &str) -> Result<usize, Halt> {
        let value = self.long()?;
        Ok(value.try_into().map_err(|_| Error::malformed(format_args!("{value} cannot be {what}")))?)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}
