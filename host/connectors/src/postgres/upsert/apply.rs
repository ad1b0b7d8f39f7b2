//! Writes folded rows into their table, each by the cheapest statement that is right for it.

use tokio_postgres::error::SqlState;

use super::change::Cell;
use super::fold::{Fold, Folded};
use super::plan::Target;
use super::staging::{list, parts, write_field};
use super::transaction::{Fault, Transaction};
use crate::postgres::columns::Column;
use crate::postgres::link::copy_in;

/// The columns that any of some rows has a value for. The others are left out of their statements.
struct Written<'a> {
    target: &'a Target,
    /// The key's, and then the others.
    columns: Vec<&'a Column>,
    /// For each cell of a row, whether its column is among them.
    is_written: Vec<bool>,
}

impl Transaction<'_> {
    pub(super) async fn delete(&mut self, target: &Target, rows: &[&Folded<'_>]) -> Result<(), Fault> {
        if !rows.is_empty() {
            let staged = self.stage_keys(target, rows).await?;
            let (table, same_key) = (&target.known.name, same_key(target.key_columns()));
            self.client.batch_execute(&format!("DELETE FROM {table} t USING {staged} s WHERE {same_key}")).await?;
        }
        Ok(())
    }

    /// If it `may_copy`, rows that are said to be new go straight into the table.
    pub(super) async fn write(&mut self, target: &Target, rows: &[&Folded<'_>], may_copy: bool) -> Result<(), Fault> {
        let written = Written::new(target, rows);
        // An insert is checked for nulls before it can turn into an update.
        let is_needed = |column: &Column| column.is_required && column.default.is_none();
        let can_insert = target.other_columns().zip(&written.is_written).all(|(column, &is)| is || !is_needed(column));
        let may_copy = may_copy && target.has_exact_key && written.columns.iter().all(|column| column.is_direct());
        let (mut new, mut whole, mut partial) = (Vec::new(), Vec::new(), Vec::new());
        for &row in rows {
            match can_insert && written.is_whole(row) {
                true if may_copy && row.is_new => new.push(row),
                true => whole.push(row),
                false => partial.push(row),
            }
        }
        // Updates come first, since one may give up a unique value that an insert takes.
        if !partial.is_empty() {
            self.merge(&written, &partial).await?;
        }
        if !whole.is_empty() {
            self.upsert(&written, &whole).await?;
        }
        if !new.is_empty() {
            self.copy(&written, &new).await?;
        }
        Ok(())
    }

    /// Writes the nulls that had no column when they were prepared. An earlier change may have brought one since.
    pub(super) async fn clear_new_columns(&mut self, fold: &Fold<'_>) -> Result<(), Fault> {
        let (target, table) = (fold.target, &fold.target.known);
        let Some(now) = self.tables[&table.id].columns.clone().filter(|_| !fold.homeless_nulls.is_empty()) else {
            return Ok(());
        };
        let is_new = |column: &&Column| !column.is_generated && target.version.table.column(&column.name).is_none();
        for Column { name, .. } in now.columns.iter().filter(is_new) {
            let rows = fold.nulled(&name.0);
            if rows.is_empty() {
                continue;
            }
            self.clear_waiting(table, &rows, name).await?;
            let staged = self.stage_keys(target, &rows).await?;
            let (table, same_key) = (&table.name, same_key(target.key_columns()));
            let statement =
                format!("UPDATE {table} t SET {name} = NULL FROM {staged} s WHERE {same_key} AND t.{name} IS NOT NULL");
            self.client.batch_execute(&statement).await?;
        }
        Ok(())
    }

    /// Gives the name of a temporary table that holds the keys of `rows`.
    async fn stage_keys(&mut self, target: &Target, rows: &[&Folded<'_>]) -> Result<String, Fault> {
        let types = target.key_columns().map(Column::staging_type);
        Ok(self.staging.load(self.client, types, rows, |row, out| out.extend_from_slice(row.key)).await?)
    }

    async fn copy(&mut self, written: &Written<'_>, rows: &[&Folded<'_>]) -> Result<(), Fault> {
        let known = &written.target.known;
        let copy = format!("COPY {} ({}) FROM STDIN (FORMAT binary)", known.name, written.names());
        let parts = parts(written.columns.len(), rows, |row, out| written.write(row, out));
        match copy_in(self.client, self.client.prepare(&copy).await?, parts).await {
            // The second is what a table with row-level security says.
            Err(error)
                if matches!(error.code(), Some(&SqlState::UNIQUE_VIOLATION | &SqlState::FEATURE_NOT_SUPPORTED)) =>
            {
                Err(Fault::NotNew(known.id))
            }
            outcome => Ok(outcome.map(|_| ())?),
        }
    }

    async fn upsert(&mut self, written: &Written<'_>, rows: &[&Folded<'_>]) -> Result<(), Fault> {
        let types = written.columns.iter().map(|column| column.staging_type());
        let staged = self.staging.load(self.client, types, rows, |row, out| written.write(row, out)).await?;
        let values = written.columns.iter().enumerate().map(|(number, column)| staged_value(number, column));
        let set = list(written.updated().map(|(_, Column { name, .. })| format!("{name} = excluded.{name}")), ", ");
        let statement = format!(
            "{} SELECT {} FROM {staged} s ON CONFLICT ({}) DO {}",
            written.insert(),
            list(values, ", "),
            list(written.target.key_columns().map(|column| &column.name), ", "),
            if set.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {set}") },
        );
        Ok(self.client.batch_execute(&statement).await?)
    }

    /// For rows that lack some values. Two more columns say which each has, and number the rows.
    async fn merge(&mut self, written: &Written<'_>, rows: &[&Folded<'_>]) -> Result<(), Fault> {
        let (target, count) = (written.target, written.columns.len());
        let types = written.columns.iter().map(|column| column.staging_type()).chain(["bytea", "integer"]);
        let write = |(number, row): (usize, &&Folded<'_>), out: &mut Vec<u8>| {
            written.write(row, out);
            let marks = written.cells(row).map(|cell| cell.is_value().into());
            write_field(out, target.key.iter().map(|_| 1).chain(marks));
            write_field(out, (number as u32).to_be_bytes());
        };
        let staged = self.staging.load(self.client, types, rows.iter().enumerate(), write).await?;
        let (table, same_key, number) =
            (&target.known.name, same_key(target.key_columns()), format!("s.c{}", count + 1));
        let value_or = |at: usize, column: &Column, otherwise: &str| {
            format!("CASE get_byte(s.c{count}, {at}) WHEN 1 THEN {} ELSE {otherwise} END", staged_value(at, column))
        };

        let assignment = |(at, column): (usize, &Column)| {
            format!("{} = {}", column.name, value_or(at, column, &format!("t.{}", column.name)))
        };
        let set = list(written.updated().map(assignment), ", ");
        let update = format!("UPDATE {table} t SET {set} FROM {staged} s WHERE {same_key}");
        if !set.is_empty() && self.client.execute_typed(&update, &[]).await? == rows.len() as u64 {
            return Ok(());
        }

        let query =
            format!("SELECT {number} FROM {staged} s WHERE NOT EXISTS (SELECT FROM {table} t WHERE {same_key})");
        let missing = self.client.query_typed(&query, &[]).await?;
        let is_unchanged = |cell: Cell<'_>| matches!(cell, Cell::Unchanged);
        let (lost, new): (Vec<i32>, _) =
            missing.iter().map(|row| row.get::<_, i32>(0)).partition(|&at| rows[at as usize].has_cell(is_unchanged));
        // An update that is sent again may well be for a row that has been deleted since.
        if let Some(row) = self.first_not_applied(target, lost.iter().map(|&at| rows[at as usize]).collect()).await? {
            let column = target.other_columns().zip(row.each_cell()).find(|&(_, cell)| is_unchanged(cell));
            return Err(Fault::no_value(column.map_or("", |(column, _)| &column.name.0)));
        }
        if !new.is_empty() {
            let value =
                |(at, column): (usize, &&Column)| value_or(at, column, column.default.as_deref().unwrap_or("NULL"));
            let values = list(written.columns.iter().enumerate().map(value), ", ");
            let insert = format!("{} SELECT {values} FROM {staged} s WHERE {number} = ANY ($1)", written.insert());
            self.client.execute_typed(&insert, &[(&new, tokio_postgres::types::Type::INT4_ARRAY)]).await?;
        }
        Ok(())
    }
}

impl<'a> Written<'a> {
    fn new(target: &'a Target, rows: &[&Folded<'_>]) -> Self {
        let has_complete = rows.iter().any(|row| row.is_complete);
        let mut is_written = vec![has_complete; target.other_columns().len()];
        for row in rows.iter().take_while(|_| !has_complete) {
            is_written.iter_mut().zip(row.each_cell()).for_each(|(is, cell)| *is |= cell.is_value());
        }
        let others = target.other_columns().zip(&is_written).filter_map(|(column, &is)| is.then_some(column));
        Self { target, columns: target.key_columns().chain(others).collect(), is_written }
    }

    /// Whether `row` has a value for each of the columns, and needs none from the table.
    fn is_whole(&self, row: &Folded<'_>) -> bool {
        let fits = |(cell, &is_written)| if is_written { Cell::is_value(cell) } else { matches!(cell, Cell::Absent) };
        row.is_complete || row.each_cell().zip(&self.is_written).all(fits)
    }

    fn cells<'r>(&self, row: &'r Folded<'_>) -> impl Iterator<Item = Cell<'r>> {
        row.each_cell().zip(&self.is_written).filter_map(|(cell, &is)| is.then_some(cell))
    }

    #[inline]
    fn write(&self, row: &Folded<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(row.key);
        match &row.cells {
            Some(cells) if row.is_complete => out.extend_from_slice(cells),
            _ => self.cells(row).for_each(|cell| cell.write_or_null(out)),
        }
    }

    /// The columns that an update sets, each with its number. A key that can be spelt in several ways is among them.
    fn updated(&self) -> impl Iterator<Item = (usize, &Column)> {
        let first = if self.target.has_exact_key { self.target.key.len() } else { 0 };
        self.columns.iter().copied().enumerate().skip(first).filter(|(_, column)| !column.is_identity)
    }

    fn names(&self) -> String {
        list(self.columns.iter().map(|column| &column.name), ", ")
    }

    fn insert(&self) -> String {
        format!("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE", self.target.known.name, self.names())
    }
}

/// The condition that the row `t` of a table has the key in the first columns of the staged row `s`.
pub(super) fn same_key<'a>(key: impl Iterator<Item = &'a Column>) -> String {
    list(key.enumerate().map(|(at, column)| format!("t.{} = {}", column.name, staged_value(at, column))), " AND ")
}

fn staged_value(number: usize, column: &Column) -> String {
    column.cast(format_args!("s.c{number}"))
}
