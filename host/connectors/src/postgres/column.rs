//! Makes a row of `COPY`'s binary format of a record. What the column's type would refuse fails here, and so alone.

use schemaduct_sdk::{Row, RowError};
use schemaduct_value::{JsonSource, Limits, Source};

use super::columns::{JSONB_VERSION, MAX_VALUE_BYTES, has_zero_escape};
use crate::RecordFormat;
use crate::format::Written;

/// A count of one field, and the length that stands for NULL.
const NULL_ROW: &[u8] = b"\0\x01\xff\xff\xff\xff";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Column {
    pub(super) kind: ColumnType,
    pub(super) is_nullable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnType {
    Bytea,
    Text,
    Json,
    Jsonb,
}

#[derive(Clone)]
pub(super) struct RowWriter {
    pub(super) column: Column,
    pub(super) format: RecordFormat,
}

impl ColumnType {
    /// `name` is what `format_type` gives. A `varchar` with a length is left out, since it cuts spaces off the end.
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "bytea" => Some(Self::Bytea),
            "text" | "character varying" => Some(Self::Text),
            "json" => Some(Self::Json),
            "jsonb" => Some(Self::Jsonb),
            _ => None,
        }
    }

    fn check(self, value: &[u8], written: Written) -> Result<(), RowError> {
        if written == Written::Bytes
            && (simdutf8::basic::from_utf8(value).is_err() || memchr::memchr(0, value).is_some())
        {
            return Err(RowError::record("the payload is not UTF-8 text without zero bytes; it needs a bytea column"));
        }
        if written == Written::Bytes && self != Self::Text {
            let mut json = JsonSource::new(value);
            let checked = json.skip(0, &Limits::default()).and_then(|()| json.finish());
            checked.map_err(|error| RowError::record(format_args!("the column needs JSON: {error}")))?;
        }
        if self == Self::Jsonb && has_zero_escape(value) {
            return Err(RowError::record(r"the payload holds \u0000, which a jsonb column cannot; json can"));
        }
        Ok(())
    }
}

impl RowWriter {
    #[inline]
    pub(super) fn write(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        let Column { kind, is_nullable } = self.column;
        out.extend_from_slice(NULL_ROW);
        let field = out.len();
        out.extend((kind == ColumnType::Jsonb).then_some(JSONB_VERSION));
        let value = out.len();
        match self.format.write(row, out)? {
            Written::Tombstone if is_nullable => out.truncate(field),
            Written::Tombstone => {
                return Err(RowError::record("the record is a tombstone, and the column is NOT NULL"));
            }
            _ if out.len() - value > MAX_VALUE_BYTES => {
                return Err(RowError::record("the payload is over the 1023 MiB that a column can hold"));
            }
            written => {
                if kind != ColumnType::Bytea {
                    kind.check(&out[value..], written)?;
                }
                let len = (out.len() - field) as u32;
                out[field - 4..field].copy_from_slice(&len.to_be_bytes());
            }
        }
        Ok(())
    }
}

/// The single rows in what a [`RowWriter`] has written.
pub(super) fn split(mut rows: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let [_, _, len @ ..] = *rows.first_chunk::<{ NULL_ROW.len() }>()?;
        rows.split_off(..NULL_ROW.len() + usize::try_from(i32::from_be_bytes(len)).unwrap_or(0))
    })
}
