//! Carries unchanged values across a change of key.
//!
//! Debezium sends a delete and a create with one position, and the create has placeholders for large values. The two may
//! be in different partitions, so either can come first. Each half is noted in `schemaduct.moves`, and rows that are
//! outside their table meanwhile are kept in `schemaduct.cells`, as text:
//!
//! - The delete saves the large values of the old row under its position. They are kept for a while after the create
//!   has come, since Debezium may send both again, and the old key may have another row by then.
//! - The new row waits under its key, with cells that await that position. Further changes of the key are made there,
//!   and it enters the table once it awaits nothing. So the table never shows a value that the source did not have.
//!
//! A waiting row may itself change its key, so saved cells can await too. The values never leave the server.

use foldhash::{HashMap, HashSet};
use schemaduct_sdk::change::LogPosition;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::apply::same_key;
use super::change::{Cell, position_bytes};
use super::fold::{Fold, Folded};
use super::plan::Target;
use super::staging::{list, write_field};
use super::tables::Known;
use super::transaction::{Fault, Transaction};
use crate::postgres::Identifier;
use crate::postgres::columns::{Column, EXACT_TEXT, TableColumns};

/// The first byte of an owner of cells: an old row's, before its position, or a waiting row's, before its key.
const SAVED: u8 = 0;
const WAITING: u8 = 1;
/// How long a change of key is remembered after both its halves have come.
const KEPT_FOR: &str = "7 days";
/// Each round halves the chains of cells that await each other.
const MAX_ROUNDS: usize = 64;

type Owner = Vec<u8>;

impl Transaction<'_> {
    /// Does all that a fold needs outside the table, before that is changed. Gives the identities of the rows that wait.
    pub(super) async fn detach<'a>(&mut self, fold: &Fold<'a>) -> Result<HashSet<&'a [u8]>, Fault> {
        let (target, table) = (fold.target, &fold.target.known);
        let mut found = HashSet::default();
        if self.tables[&table.id].has_waiting {
            let query = "SELECT DISTINCT owner FROM schemaduct.cells WHERE table_id = $1 AND owner = ANY ($2)";
            let keys = Vec::from_iter(fold.rows.iter().map(waiting_owner));
            found.extend(self.owners(query, table, &keys).await?.iter().map(|row| row.get::<_, Owner>(0)));
        }
        if found.is_empty() && fold.departures.is_empty() && fold.arrivals.is_empty() {
            return Ok(HashSet::default());
        }
        self.client.batch_execute(EXACT_TEXT).await?;
        self.save_departures(fold).await?;

        let was_waiting = |row: &Folded<'_>| !found.is_empty() && found.contains(&waiting_owner(row));
        let replaced = fold.rows.iter().filter(|row| row.is_replaced && was_waiting(row)).map(waiting_owner);
        self.delete_cells(table, &Vec::from_iter(replaced)).await?;
        let waits = |row: &&Folded<'_>| {
            row.has_cell(|cell| matches!(cell, Cell::Moved(_))) || !row.is_replaced && was_waiting(row)
        };
        let waiting = Vec::from_iter(fold.rows.iter().filter(waits).map(|row| (waiting_owner(row), row)));
        if !waiting.is_empty() {
            self.store_cells(target, &waiting, |_| true).await?;
            self.tables.entry(table.id).and_modify(|table| table.has_waiting = true);
        }
        Ok(waiting.iter().map(|(_, row)| row.identity).collect())
    }

    /// Gives cells the values that they await, and puts the rows that are complete into the table.
    pub(super) async fn attach(&self, fold: &Fold<'_>, waiting: &HashSet<&[u8]>) -> Result<(), Fault> {
        let table = &fold.target.known;
        let positions = fold.departures.iter().map(|&(position, _)| position);
        let arrivals = fold.arrivals.iter().filter_map(|&(position, is_moved)| is_moved.then_some(position));
        let saved = Vec::from_iter(positions.chain(arrivals).map(saved_owner));
        let mut changed = Vec::from_iter(waiting.iter().map(|identity| [&[WAITING], *identity].concat()));
        if !saved.is_empty() {
            let statement = "UPDATE schemaduct.cells c SET value = s.value, awaits = s.awaits FROM schemaduct.cells s
                WHERE c.table_id = $1 AND c.awaits = ANY ($2) AND (s.table_id, s.owner, s.name) = ($1, c.awaits, c.name)
                RETURNING c.owner";
            for _ in 0..MAX_ROUNDS {
                let owners = self.owners(statement, table, &saved).await?;
                changed.extend(owners.iter().map(|row| row.get::<_, Owner>(0)).filter(|owner| owner[0] == WAITING));
                if owners.is_empty() {
                    break;
                }
            }
            let query =
                "SELECT name FROM schemaduct.cells c JOIN schemaduct.moves m ON (m.table_id, m.owner) = ($1, awaits)
                WHERE c.table_id = $1 AND awaits = ANY ($2) AND is_deleted LIMIT 1";
            if let Some(lost) = self.owners(query, table, &saved).await?.first() {
                return Err(Fault::no_value(lost.get(0)));
            }
        }
        changed.sort_unstable();
        changed.dedup();
        self.release(table, &changed).await
    }

    /// Forgets the rows that wait for a change of key before `position`, or all.
    pub(super) async fn drop_waiting(&self, table: &Known, position: Option<LogPosition>) -> Result<(), Fault> {
        let statement = "DELETE FROM schemaduct.cells WHERE table_id = $1
            AND owner IN (SELECT owner FROM schemaduct.cells WHERE table_id = $1 AND awaits < ALL ($2))";
        self.owners(statement, table, &[position.map_or(vec![WAITING], saved_owner)]).await.map(drop)
    }

    /// Sets `column` to NULL in those of `rows` that wait.
    pub(super) async fn clear_waiting(
        &self,
        table: &Known,
        rows: &[&Folded<'_>],
        column: &Identifier,
    ) -> Result<(), Fault> {
        let statement =
            "UPDATE schemaduct.cells SET value = NULL WHERE table_id = $1 AND owner = ANY ($2) AND name = $3";
        let owners = Vec::from_iter(rows.iter().copied().map(waiting_owner));
        let parameters =
            [(&table.id as _, Type::INT4), (&owners as _, Type::BYTEA_ARRAY), (&column.0 as _, Type::TEXT)];
        Ok(self.client.execute_typed(statement, &parameters).await.map(drop)?)
    }

    /// Forgets old changes of key, and tells of rows that have waited for long.
    pub(super) async fn prune_moves(&self, table: &Known) -> Result<(), Fault> {
        let statement = format!(
            "WITH old AS (
                DELETE FROM schemaduct.moves WHERE table_id = $1 AND is_deleted AND needs_values IS NOT NULL
                    AND seen_at < now() - interval '{KEPT_FOR}' RETURNING owner
            ), pruned AS (DELETE FROM schemaduct.cells WHERE table_id = $1 AND owner IN (TABLE old))
            SELECT count(DISTINCT c.owner) FROM schemaduct.cells c
                JOIN schemaduct.moves m ON (m.table_id, m.owner) = ($1, awaits) AND seen_at < now() - interval '1 hour'
            WHERE c.table_id = $1 AND awaits IS NOT NULL AND get_byte(c.owner, 0) = {WAITING}"
        );
        let rows: i64 = self.client.query_typed_one(&statement, &[(&table.id, Type::INT4)]).await?.get(0);
        if rows > 0 {
            let table = table.name.shown();
            tracing::warn!("{table} lacks {rows} rows whose key has changed, until the deletes of their old keys come");
        }
        Ok(())
    }

    /// Notes both halves, and saves the old rows that a create needs or may need. One that is sent again is not saved.
    async fn save_departures(&mut self, fold: &Fold<'_>) -> Result<(), Fault> {
        let (target, table) = (fold.target, &fold.target.known);
        let arrivals: HashMap<_, _> = fold.arrivals.iter().map(|&(at, is_moved)| (saved_owner(at), is_moved)).collect();
        for needs_values in [false, true] {
            let owners = Vec::from_iter(arrivals.iter().filter(|it| *it.1 == needs_values).map(|it| it.0.clone()));
            let statement = format!(
                "INSERT INTO schemaduct.moves AS m (table_id, owner, needs_values) SELECT $1, unnest($2), {needs_values}
                 ON CONFLICT (table_id, owner) DO UPDATE SET needs_values = {needs_values}, seen_at = now()"
            );
            self.owners(&statement, table, &owners).await?;
            if !needs_values {
                self.delete_cells(table, &owners).await?;
            }
        }
        let mut first: HashMap<_, _> = fold.departures.iter().rev().map(|(at, row)| (saved_owner(*at), row)).collect();
        let statement = "INSERT INTO schemaduct.moves AS m (table_id, owner, is_deleted) SELECT $1, unnest($2), true
            ON CONFLICT (table_id, owner) DO UPDATE SET is_deleted = true, seen_at = now() WHERE NOT m.is_deleted
            RETURNING owner, needs_values IS NOT false";
        let new = self.owners(statement, table, &Vec::from_iter(first.keys().cloned())).await?;
        let needed = new.iter().filter(|row| row.get(1)).filter_map(|row| first.remove_entry(row.get::<_, &[u8]>(0)));
        let saved = Vec::from_iter(needed);
        if saved.is_empty() {
            return Ok(());
        }

        // What the fold knows of a row comes first. The rest is where the row was: among those that wait, or in the table.
        self.store_cells(target, &saved, Column::may_be_large).await?;
        let types = target.key_columns().map(Column::staging_type).chain(["bytea", "bytea"]);
        let write = |(owner, row): &(Owner, &Folded<'_>), out: &mut Vec<u8>| {
            out.extend_from_slice(row.key);
            write_field(out, owner.iter().copied());
            write_field(out, waiting_owner(row));
        };
        let staged = self.staging.load(self.client, types, saved.iter().filter(|it| !it.1.is_replaced), write).await?;
        let columns = self.columns(table)?;
        let large = columns.columns.iter().filter(|column| column.may_be_large());
        let names = Vec::from_iter(large.clone().map(|column| &column.name.0));
        let values = list(large.map(|column| column.as_text(format_args!("t.{}", column.name))), ", ");
        let statement = format!(
            "INSERT INTO schemaduct.cells (table_id, owner, name, value, awaits)
             SELECT $1, s.c{owner}, c.name, c.value, c.awaits FROM {staged} s
                JOIN schemaduct.cells c ON (c.table_id, c.owner) = ($1, s.c{waiting}) AND c.name = ANY ($2)
             UNION ALL
             SELECT $1, s.c{owner}, v.name, v.value, NULL FROM {staged} s JOIN {name} t ON {same_key},
                unnest($2, ARRAY[{values}]::text[]) v (name, value)
             ON CONFLICT DO NOTHING",
            owner = target.key.len(),
            waiting = target.key.len() + 1,
            name = table.name,
            same_key = same_key(target.key_columns()),
        );
        self.client.execute_typed(&statement, &[(&table.id, Type::INT4), (&names, Type::TEXT_ARRAY)]).await?;
        Ok(())
    }

    /// Gives each owner the values and the moved cells of its row, in the columns that are `wanted`.
    async fn store_cells(
        &mut self,
        target: &Target,
        rows: &[(Owner, &Folded<'_>)],
        wanted: fn(&Column) -> bool,
    ) -> Result<(), Fault> {
        let columns = Vec::from_iter(target.key_columns().chain(target.other_columns()));
        let types = columns.iter().map(|column| column.staging_type()).chain(["bytea", "bytea"]);
        let rows = rows.iter().filter(|(_, row)| row.cells.is_some());
        let write = |(owner, row): &(Owner, &Folded<'_>), out: &mut Vec<u8>| {
            out.extend_from_slice(row.key);
            row.each_cell().for_each(|cell| cell.write_or_null(out));
            write_field(out, owner.iter().copied());
            let has_values = target.key.iter().map(|_| true).chain(row.each_cell().map(Cell::is_value));
            write_field(out, has_values.zip(&columns).map(|(has_value, column)| (has_value && wanted(column)).into()));
        };
        let staged = self.staging.load(self.client, types, rows.clone(), write).await?;
        let (mut owners, mut moved, mut awaited) = (Vec::new(), Vec::new(), Vec::new());
        for (owner, row) in rows {
            for (column, cell) in target.other_columns().zip(row.each_cell()) {
                if let Cell::Moved(position) = cell {
                    owners.push(owner);
                    moved.push(&column.name.0);
                    awaited.push(saved_owner(position));
                }
            }
        }
        let names = Vec::from_iter(columns.iter().map(|column| &column.name.0));
        let values = columns.iter().enumerate().map(|(number, column)| column.as_text(format_args!("s.c{number}")));
        let statement = format!(
            "INSERT INTO schemaduct.cells (table_id, owner, name, value, awaits)
             SELECT $1, s.c{owner}, v.name, v.value, NULL
                FROM {staged} s, unnest($2, ARRAY[{values}]) WITH ORDINALITY v (name, value, number)
                WHERE get_byte(s.c{marks}, v.number::integer - 1) = 1
             UNION ALL SELECT $1, owner, name, NULL, awaits FROM unnest($3, $4, $5) moved (owner, name, awaits)
             ON CONFLICT (table_id, owner, name) DO UPDATE SET value = excluded.value, awaits = excluded.awaits",
            owner = columns.len(),
            marks = columns.len() + 1,
            values = list(values, ", "),
        );
        let parameters = [
            (&target.known.id as _, Type::INT4),
            (&names as _, Type::TEXT_ARRAY),
            (&owners as _, Type::BYTEA_ARRAY),
            (&moved as _, Type::TEXT_ARRAY),
            (&awaited as _, Type::BYTEA_ARRAY),
        ];
        self.client.execute_typed(&statement, &parameters).await?;
        Ok(())
    }

    /// Moves those of these waiting rows into the table that await nothing.
    async fn release(&self, table: &Known, owners: &[Owner]) -> Result<(), Fault> {
        if owners.is_empty() {
            return Ok(());
        }
        let columns = self.columns(table)?.columns.iter().filter(|column| !column.is_generated);
        let names = Vec::from_iter(columns.clone().map(|column| &column.name.0));
        let value = |(number, column): (usize, &Column)| {
            let (name, default) = (format!("$3[{}]", number + 1), column.default.as_deref().unwrap_or("NULL"));
            let value = format!("texts[array_position(names, {name})]::{}", column.unbounded);
            format!("CASE WHEN {name} = ANY (names) THEN {value} ELSE {default} END")
        };
        let statement = format!(
            "WITH released AS (
                DELETE FROM schemaduct.cells WHERE table_id = $1 AND owner = ANY (ARRAY(
                    SELECT owner FROM schemaduct.cells WHERE table_id = $1 AND owner = ANY ($2)
                    GROUP BY owner HAVING count(awaits) = 0
                )) RETURNING owner, name, value
            )
            INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {}
            FROM (SELECT array_agg(name) AS names, array_agg(value) AS texts FROM released GROUP BY owner) whole",
            table.name,
            list(columns.clone().map(|column| &column.name), ", "),
            list(columns.enumerate().map(value), ", "),
        );
        let parameters =
            [(&table.id as _, Type::INT4), (&owners as _, Type::BYTEA_ARRAY), (&names as _, Type::TEXT_ARRAY)];
        self.client.execute_typed(&statement, &parameters).await?;
        Ok(())
    }

    async fn delete_cells(&self, table: &Known, owners: &[Owner]) -> Result<(), Fault> {
        self.owners("DELETE FROM schemaduct.cells WHERE table_id = $1 AND owner = ANY ($2)", table, owners)
            .await
            .map(drop)
    }

    /// Runs a statement whose parameters are a table's ID and some owners, unless there are none.
    async fn owners(&self, statement: &str, table: &Known, owners: &[Owner]) -> Result<Vec<Row>, Fault> {
        if owners.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.client.query_typed(statement, &[(&table.id, Type::INT4), (&owners, Type::BYTEA_ARRAY)]).await?)
    }

    /// The columns that the table has now, which another writer may have added to.
    fn columns(&self, table: &Known) -> Result<&TableColumns, Fault> {
        self.tables[&table.id].columns.as_deref().ok_or_else(|| Fault::altered(table))
    }
}

fn saved_owner(position: LogPosition) -> Owner {
    [&[SAVED], &position_bytes(position)[..]].concat()
}

fn waiting_owner(row: &Folded<'_>) -> Owner {
    [&[WAITING], row.identity].concat()
}
