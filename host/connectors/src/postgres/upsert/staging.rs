//! Sends rows by binary `COPY`, into a table or into a temporary one from which a statement then takes them.

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::future::try_join;
use tokio_postgres::{Client, Error};
use xxhash_rust::xxh64::xxh64;

use crate::postgres::link::copy_in;

/// The server reads one part while the next is put together.
const PART_BYTES: usize = 64 << 10;
/// Up to this size a temporary table is emptied by `DELETE`. `TRUNCATE` leaves dead rows in the server's catalogue.
const SMALL_BYTES: usize = 128 << 10;
/// About what a row takes besides its values.
const ROW_OVERHEAD: usize = 32;
/// A session drops all its temporary tables in one transaction, which has only so many locks.
const MAX_TABLES: usize = 400;

/// The temporary tables, one for each list of types.
///
/// Each is created if need be and emptied before each use, since a pooler may have given us another backend.
#[derive(Default)]
pub(super) struct Staging {
    /// What has been written into each since it was truncated.
    sizes: HashMap<u64, usize>,
}

impl Staging {
    /// Drops the tables if there are too many. None may be in use.
    pub(super) async fn limit(&mut self, client: &Client) -> Result<(), Error> {
        if self.sizes.len() > MAX_TABLES {
            self.sizes.clear();
            client.batch_execute("DISCARD TEMP").await?;
        }
        Ok(())
    }

    /// Fills a table whose columns, `c0` and so on, have these types, and gives its name. `write` appends a row's fields.
    pub(super) async fn load<T>(
        &mut self,
        client: &Client,
        types: impl IntoIterator<Item = &str>,
        rows: impl IntoIterator<Item = T>,
        mut write: impl FnMut(T, &mut Vec<u8>),
    ) -> Result<String, Error> {
        let columns = Vec::from_iter(types.into_iter().enumerate().map(|(number, own)| format!("c{number} {own}")));
        let (count, columns) = (columns.len(), columns.join(", "));
        let hash = xxh64(columns.as_bytes(), 0);
        let (name, size) = (format!("pg_temp.schemaduct_{hash:016x}"), self.sizes.entry(hash).or_default());
        let empty = if *size < SMALL_BYTES { "DELETE FROM" } else { "TRUNCATE" };
        *size *= usize::from(*size < SMALL_BYTES);
        let create = format!("CREATE TEMPORARY TABLE IF NOT EXISTS {name} ({columns}); {empty} {name}");
        let copy = format!("COPY {name} FROM STDIN (FORMAT binary)");
        let ((), copy) = try_join(client.batch_execute(&create), client.prepare(&copy)).await?;
        let measured = |row, out: &mut Vec<u8>| {
            let start = out.len();
            write(row, out);
            *size += ROW_OVERHEAD + out.len() - start;
        };
        copy_in(client, copy, parts(count, rows, measured)).await?;
        Ok(name)
    }
}

/// Rows of `count` fields each, which `write` appends.
pub(super) fn parts<T>(
    count: usize,
    rows: impl IntoIterator<Item = T>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) -> impl Iterator<Item = Bytes> {
    let mut rows = rows.into_iter().peekable();
    std::iter::from_fn(move || {
        rows.peek()?;
        let mut part = Vec::with_capacity(2 * PART_BYTES);
        while part.len() < PART_BYTES
            && let Some(row) = rows.next()
        {
            part.extend((count as u16).to_be_bytes());
            write(row, &mut part);
        }
        Some(part.into())
    })
}

/// Appends a field with these bytes.
pub(super) fn write_field(out: &mut Vec<u8>, bytes: impl IntoIterator<Item = u8>) {
    let start = out.len() + size_of::<u32>();
    out.resize(start, 0);
    out.extend(bytes);
    let length = (out.len() - start) as u32;
    out[start - size_of::<u32>()..start].copy_from_slice(&length.to_be_bytes());
}

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}
