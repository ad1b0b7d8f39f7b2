//! Encoded records to the blocks of a container file.

use schemaduct_value::Limits;

use super::header::write_amount;
use super::{Compression, Header};

/// Gathers records into blocks, for a file that already has its [`Header`].
#[derive(Debug)]
pub struct Writer {
    compression: Compression,
    sync: [u8; 16],
    block_bytes: usize,
    block: Vec<u8>,
    count: usize,
    stored: Vec<u8>,
}

/// Large enough to compress well, and small enough for any reader.
const BLOCK_BYTES: usize = 256 << 10;
/// Ends a block of records that take no bytes.
const BLOCK_RECORDS: usize = 16 << 10;

impl Writer {
    /// A writer for the blocks that follow `header`.
    pub fn new(&Header { compression, sync, .. }: &Header, limits: &Limits) -> Self {
        let block_bytes = BLOCK_BYTES.min(limits.message_bytes);
        Self { compression, sync, block_bytes, block: Vec::new(), count: 0, stored: Vec::new() }
    }

    /// Adds a datum from an [`Encoder`](crate::Encoder) of the header's schema. A block that is full goes to `out`.
    #[inline]
    pub fn append(&mut self, datum: &[u8], out: &mut Vec<u8>) {
        if self.block.len() + datum.len() > self.block_bytes || self.count == BLOCK_RECORDS {
            self.flush(out);
        }
        self.block.extend_from_slice(datum);
        self.count += 1;
    }

    /// Appends the records that are waiting to `out`, as one block. The file may end after it.
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        if self.count == 0 {
            return;
        }
        self.stored.clear();
        self.compression.compress(&self.block, &mut self.stored).expect("a block below 4 GiB compresses into memory");
        write_amount(out, std::mem::take(&mut self.count));
        write_amount(out, self.stored.len());
        out.extend_from_slice(&self.stored);
        out.extend(self.sync);
        self.block.clear();
    }
}
