//! The start of a container file: four magic bytes, a map of metadata, and the sync marker.

use schemaduct_value::{Error, Limits, Result, varint};

use super::Compression;
use super::unread::{Cursor, Halt, Unread};
use crate::Schema;

/// What all blocks of a file have in common.
#[derive(Clone, Debug)]
pub struct Header {
    /// The schema of every record.
    pub schema: Schema,
    /// How the blocks are compressed.
    pub compression: Compression,
    /// The marker that follows the header and each block. Choose it at random.
    pub sync: [u8; 16],
}

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA_KEY: &[u8] = b"avro.schema";
const CODEC_KEY: &[u8] = b"avro.codec";

impl Header {
    /// The bytes that a file begins with.
    pub fn to_bytes(&self, limits: &Limits) -> Result<Vec<u8>> {
        let mut out = MAGIC.to_vec();
        write_amount(&mut out, 2);
        for text in [SCHEMA_KEY, self.schema.to_json(limits)?.as_bytes(), CODEC_KEY, self.compression.name().as_bytes()]
        {
            write_amount(&mut out, text.len());
            out.extend_from_slice(text);
        }
        write_amount(&mut out, 0);
        out.extend(self.sync);
        Ok(out)
    }
}

pub(super) fn write_amount(out: &mut Vec<u8>, amount: usize) {
    varint::write(out, varint::zigzag(amount as i64));
}

/// A header that is arriving. Each entry is read once, however the bytes are split.
#[derive(Debug, Default)]
pub(super) struct PartialHeader {
    next: Next,
    schema: Option<Schema>,
    compression: Option<Compression>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Next {
    #[default]
    Magic,
    Count,
    Entries(u64),
    Sync,
}

impl PartialHeader {
    pub(super) fn advance(&mut self, unread: &mut Unread, limits: &Limits) -> Result<Option<Header>> {
        loop {
            match unread.part(|cursor| self.step(cursor, limits))? {
                Some(None) => {}
                done => return Ok(done.flatten()),
            }
        }
    }

    fn step(&mut self, cursor: &mut Cursor<'_>, limits: &Limits) -> Result<Option<Header>, Halt> {
        self.next = match self.next {
            Next::Magic => {
                for expected in MAGIC {
                    let why = match (cursor.take(1)?, expected) {
                        ([byte], _) if byte == expected => continue,
                        ([0], 1) => "this is a container file of Avro 1.2 or earlier, whose format is not supported",
                        _ => "this is not an Avro container file, which begins with \"Obj\" and the byte 1",
                    };
                    return Err(Error::malformed(why).into());
                }
                Next::Count
            }
            Next::Count => match cursor.long()? {
                0 => Next::Sync,
                count @ 1.. => Next::Entries(count.unsigned_abs()),
                // A negative count is followed by the size of its entries.
                count => cursor.long().map(|_| Next::Entries(count.unsigned_abs()))?,
            },
            Next::Entries(left) => {
                self.entry(cursor, limits)?;
                if left > 1 { Next::Entries(left - 1) } else { Next::Count }
            }
            Next::Sync => {
                let sync = cursor.take(16)?.try_into().expect("16 bytes were taken");
                let schema = self.schema.take().ok_or_else(|| Error::malformed("the header has no avro.schema"))?;
                return Ok(Some(Header { schema, compression: self.compression.unwrap_or(Compression::Null), sync }));
            }
        };
        Ok(None)
    }

    fn entry(&mut self, cursor: &mut Cursor<'_>, limits: &Limits) -> Result<(), Halt> {
        let key = sized(cursor, |len| limits.check_message(len))?;
        let value =
            sized(cursor, |len| if key == SCHEMA_KEY { limits.check_schema(len) } else { limits.check_message(len) })?;
        let text = || str::from_utf8(value).map_err(|_| Error::malformed("the text is not valid UTF-8").in_field(key));
        match key {
            SCHEMA_KEY => self.schema = Some(Schema::parse(text()?, [], limits).map_err(|error| error.in_field(key))?),
            CODEC_KEY => self.compression = Some(text()?.parse()?),
            _ => {}
        }
        Ok(())
    }
}

fn sized<'a>(cursor: &mut Cursor<'a>, check: impl FnOnce(usize) -> Result<()>) -> Result<&'a [u8], Halt> {
    let len = cursor.amount("a length")?;
    check(len)?;
    cursor.take(len)
}
