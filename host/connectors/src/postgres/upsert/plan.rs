//! How the records of one shape are written for one table. It is worked out once, so that no record looks up a name.

use std::ops::Range;
use std::sync::Arc;

use schemaduct_sdk::RowError;
use schemaduct_sdk::change::is_unavailable;
use schemaduct_value::{Datum, Error, Result};

use super::change::Cell;
use super::tables::{Known, Version};
use crate::postgres::columns::{Column, Fields, NULL_FIELD, RowWriter, unwrapped};

/// A table as it was at some time, and the key by which it is written.
pub(super) struct Target {
    pub(super) known: Arc<Known>,
    pub(super) version: Arc<Version>,
    /// Positions in the table's columns: those of the key, and the others that can be written.
    pub(super) key: Vec<usize>,
    others: Vec<usize>,
    /// See [`Column::has_exact_key`].
    pub(super) has_exact_key: bool,
}

pub(super) struct Plan {
    pub(super) target: Arc<Target>,
    pub(super) key_fields: Fields,
    pub(super) value_fields: Fields,
    key: RowWriter,
    value: RowWriter,
}

/// Fields come in the record's order, and are then put in the table's.
#[derive(Default)]
pub(super) struct Scratch {
    bytes: Vec<u8>,
    /// For each column of the table, its cell in `bytes`, which is empty if the record has none.
    cells: Vec<Range<usize>>,
}

impl Target {
    pub(super) fn new(known: Arc<Known>, version: Arc<Version>, key: &[usize]) -> Self {
        let columns = &version.table.columns;
        let others = (0..columns.len()).filter(|at| !key.contains(at) && !columns[*at].is_generated).collect();
        let has_exact_key = key.iter().all(|&at| columns[at].has_exact_key());
        Self { known, version, key: key.into(), others, has_exact_key }
    }

    pub(super) fn key_columns(&self) -> impl ExactSizeIterator<Item = &Column> + Clone {
        self.key.iter().map(|&at| &self.version.table.columns[at])
    }

    pub(super) fn other_columns(&self) -> impl ExactSizeIterator<Item = &Column> + Clone {
        self.others.iter().map(|&at| &self.version.table.columns[at])
    }
}

impl Plan {
    pub(super) fn new(
        known: &Arc<Known>,
        version: &Arc<Version>,
        key_fields: Fields,
        value_fields: Fields,
    ) -> Result<Self, RowError> {
        let table = &version.table;
        let (key, value) = (RowWriter::new(&key_fields, table), RowWriter::new(&value_fields, table));
        let cells = key.cells();
        let is_key =
            |index: &&Vec<usize>| index.len() == cells.len() && cells.iter().all(|cell| index.contains(&cell.column));
        let has_columns = key_fields.names().all(|name| cells.iter().any(|cell| cell.field == name));
        let Some(index) = table.keys.iter().find(is_key).filter(|_| has_columns) else {
            let (table, names) = (known.name.shown(), Vec::from_iter(key_fields.names()));
            return Err(RowError::record(format_args!(
                "{table} has no primary key or unique index on the key, {names:?}"
            )));
        };
        Ok(Self { target: version.target(known, index), key_fields, value_fields, key, value })
    }

    /// Appends the identity and then the fields of `key`, and says where the fields begin.
    #[inline]
    pub(super) fn write_key(&self, key: &Datum<'_>, scratch: &mut Scratch, out: &mut Vec<u8>) -> Result<usize> {
        let (Scratch { bytes, cells }, target) = (scratch, &*self.target);
        bytes.clear();
        cells.clear();
        cells.resize(target.version.table.columns.len(), 0..0);
        self.key.for_each_cell(key, |cell, value| {
            let start = bytes.len();
            if value.is_some_and(|value| is_unavailable(unwrapped(value))) {
                return Err(Error::mismatch("the key has a placeholder for it").in_field(&cell.field));
            }
            cell.write(value, bytes)?;
            if bytes[start..] == NULL_FIELD {
                return Err(Error::mismatch("a key cannot be null").in_field(&cell.field));
            }
            cells[cell.column] = start..bytes.len();
            Ok(())
        })?;
        let fields = target.key.iter().map(|&at| &bytes[cells[at].clone()]);
        target.key_columns().zip(fields.clone()).for_each(|(column, field)| column.append_key(field, out));
        let start = out.len();
        fields.for_each(|field| out.extend_from_slice(field));
        Ok(start)
    }

    /// Appends the cells of `row`, after its key has been written, and says whether all have a value. A placeholder
    /// becomes `unavailable`, if there is anywhere to take its value from.
    #[inline]
    pub(super) fn write_cells(
        &self,
        row: &Datum<'_>,
        unavailable: Option<Cell<'_>>,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let (Scratch { bytes, cells }, mut is_complete) = (scratch, true);
        self.value.for_each_cell(row, |cell, value| {
            let start = bytes.len();
            match value {
                None if self.value_fields.is_inferred() => return Ok(()),
                Some(value) if is_unavailable(unwrapped(value)) => {
                    let why = "a change of key has a placeholder for it, and no position by which to find the old row";
                    unavailable.ok_or_else(|| Error::mismatch(why).in_field(&cell.field))?.write(bytes);
                    is_complete = false;
                }
                _ => cell.write(value, bytes)?,
            }
            let of_key = std::mem::replace(&mut cells[cell.column], start..bytes.len());
            if !of_key.is_empty() && bytes[of_key.clone()] != bytes[start..] {
                return self
                    .check_same(cell.column, &bytes[of_key], &bytes[start..])
                    .map_err(|it| it.in_field(&cell.field));
            }
            Ok(())
        })?;
        for &at in &self.target.others {
            let cell = &bytes[cells[at].clone()];
            if cell.is_empty() {
                is_complete = false;
                Cell::Absent.write(out);
            } else {
                out.extend_from_slice(cell);
            }
        }
        Ok(is_complete)
    }

    /// Appends the [names](super::change::Change::homeless_nulls) of the nulls in `row` that have no column.
    #[inline]
    pub(super) fn write_homeless_nulls(&self, row: &Datum<'_>, out: &mut Vec<u8>) {
        for column in self.value.homeless_nulls(row) {
            out.extend_from_slice(column.0.as_bytes());
            out.push(0);
        }
    }

    pub(super) fn has_bytes_key(&self) -> bool {
        self.target.key_columns().all(Column::is_bytes)
    }

    /// A column gets one value, so a field that the key has too must not differ from it.
    #[cold]
    fn check_same(&self, column: usize, of_key: &[u8], of_payload: &[u8]) -> Result<()> {
        let identity = |field| {
            let mut identity = Vec::new();
            self.target.version.table.columns[column].append_key(field, &mut identity);
            identity
        };
        // NULL and the placeholders have negative lengths.
        if of_payload[0] >= 0x80 || identity(of_key) == identity(of_payload) {
            return Ok(());
        }
        Err(Error::mismatch("the key has another value for it"))
    }
}
