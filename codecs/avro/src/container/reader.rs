//! A container file's bytes to its records.

use schemaduct_value::{Error, ErrorKind, JsonSink, Result, Sink};

use super::Header;
use super::header::PartialHeader;
use super::unread::{Cursor, Halt, Unread};
use crate::{DecodeOptions, Decoder};

/// Takes a file in pieces of any size, and gives out each record as soon as its block is whole.
///
/// An error is final: records have no boundaries of their own, so there is no going on after a bad one.
#[derive(Debug)]
pub struct Reader {
    options: DecodeOptions,
    has_connect_types: bool,
    unread: Unread,
    partial: PartialHeader,
    body: Option<Body>,
}

/// What follows the header.
#[derive(Debug)]
struct Body {
    header: Header,
    decoder: Decoder,
    options: DecodeOptions,
    /// The inflated block, of which `used` bytes have been read and `left` records have not.
    block: Vec<u8>,
    used: usize,
    left: usize,
    block_offset: u64,
}

impl Reader {
    /// A reader at the start of a file.
    pub fn new(options: DecodeOptions) -> Self {
        Self {
            options,
            has_connect_types: false,
            unread: Unread::default(),
            partial: PartialHeader::default(),
            body: None,
        }
    }

    /// Whether records are read by the file's schema [with its Connect types](crate::Schema::with_connect_types).
    #[must_use]
    pub fn with_connect_types(self, has_connect_types: bool) -> Self {
        Self { has_connect_types, ..self }
    }

    /// Takes the next bytes of the file.
    pub fn push(&mut self, bytes: &[u8]) {
        self.unread.push(bytes);
    }

    /// The header, once all of it has been pushed.
    pub fn header(&mut self) -> Result<Option<&Header>> {
        if self.body.is_none()
            && let Some(header) = self.partial.advance(&mut self.unread, &self.options.limits)?
        {
            let typed = self.has_connect_types.then(|| header.schema.with_connect_types());
            let (decoder, options) =
                (Decoder::new(typed.as_ref().unwrap_or(&header.schema), self.options), self.options);
            self.body = Some(Body { header, decoder, options, block: Vec::new(), used: 0, left: 0, block_offset: 0 });
        }
        Ok(self.body.as_ref().map(|body| &body.header))
    }

    /// Puts the next record into `sink`, or returns false if that needs more bytes.
    #[inline]
    pub fn read(&mut self, sink: &mut impl Sink) -> Result<bool> {
        loop {
            if let Some(body) = self.body.as_mut().filter(|body| body.left > 0) {
                return body.record(sink).map(|()| true);
            }
            if !self.advance()? {
                return Ok(false);
            }
        }
    }

    /// Checks that the file may end here. Call it when [`read`](Self::read) has returned false.
    pub fn finish(&self) -> Result<()> {
        let part = match self.body {
            _ if self.unread.is_empty() && (self.body.is_some() || self.unread.offset() == 0) => return Ok(()),
            Some(_) => "a block",
            None => "its header",
        };
        Err(Error::malformed(format_args!("the file ends within {part}")).at(self.unread.offset() as usize))
    }

    /// Reads the header or the next block, if it is whole.
    fn advance(&mut self) -> Result<bool> {
        let Some(body) = &mut self.body else { return Ok(self.header()?.is_some()) };
        body.block_offset = self.unread.offset();
        Ok(self.unread.part(|cursor| body.load(cursor))?.is_some())
    }
}

impl Body {
    fn load(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Halt> {
        let Header { compression, sync, .. } = self.header;
        let count = cursor.amount("a block's count of records")?;
        let size = cursor.amount("a block's size")?;
        compression.check_stored(size, &self.options.limits)?;
        let stored = cursor.take(size)?;
        if cursor.take(sync.len())? != sync {
            return Err(Error::malformed("the block does not end with the file's sync marker").into());
        }
        compression.inflate(stored, &mut self.block, &self.options.limits)?;
        if count == 0 {
            check_used(0, &self.block)?;
        } else if count > self.block.len() {
            self.check_empty_records(count)?;
        }
        (self.used, self.left) = (0, count);
        Ok(())
    }

    /// More records than bytes are possible only if each takes none. Then all are alike, and together they may
    /// decode to as much as one message may.
    fn check_empty_records(&mut self, count: usize) -> Result<()> {
        let mut json = Vec::new();
        match self.decoder.decode_first(&self.block, &mut JsonSink::new(&mut json)) {
            Ok(0) => check_used(0, &self.block)?,
            Err(error) if error.kind() == ErrorKind::Limit => return Err(placeless(&error)),
            _ => {
                let size = self.block.len();
                return Err(Error::malformed(format_args!("a block of {size} bytes cannot hold {count} records")));
            }
        }
        // Each is counted as a line.
        self.options.limits.check_decoded((json.len() + 1).saturating_mul(count))
    }

    #[inline]
    fn record(&mut self, sink: &mut impl Sink) -> Result<()> {
        let (mark, at_block) = (sink.mark(), |error: Error| error.at(self.block_offset as usize));
        let len = self.decoder.decode_first(&self.block[self.used..], sink);
        let used = self.used + len.map_err(|error| at_block(placeless(&error)))?;
        if self.left == 1 {
            check_used(used, &self.block).map_err(at_block).inspect_err(|_| sink.roll_back(mark))?;
        }
        (self.used, self.left) = (used, self.left - 1);
        Ok(())
    }
}

fn check_used(used: usize, block: &[u8]) -> Result<()> {
    match block.len() - used {
        0 => Ok(()),
        left => {
            Err(Error::malformed(format_args!("the block holds more than its records: {left} of its bytes are left")))
        }
    }
}

/// An error whose offset is within a record, as one that can take an offset within the file.
#[cold]
fn placeless(error: &Error) -> Error {
    Error::new(error.kind(), format_args!("{error} in a record of the block"))
}
