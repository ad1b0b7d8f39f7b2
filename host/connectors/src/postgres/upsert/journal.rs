//! Truncates, and the journal that they need.
//!
//! A truncate arrives in one partition, so it may come before older changes and after newer ones. Older ones are then
//! dropped by their position. To spare the newer rows, each fold adds a row to `schemaduct.journal` with its keys and
//! their positions. That costs far less than a position beside each row would.

use foldhash::HashMap;
use schemaduct_sdk::change::LogPosition;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::apply::same_key;
use super::change::{Place, position_bytes, take_cell, take_position};
use super::fold::{Fold, Folded};
use super::plan::Target;
use super::tables::Known;
use super::transaction::{Fault, Transaction};
use crate::postgres::Identifier;
use crate::postgres::columns::Column;

/// How much of a table's journal is kept. With a key of one `bigint`, that is its last 5 million changes.
const KEPT_BYTES: usize = 128 << 20;
/// What a row of the journal counts for besides its entries.
const ROW_BYTES: usize = 512;
/// How much of the journal is read at once.
const PAGE_BYTES: usize = 4 << 20;
/// Positions count within one log, and a source that was rebuilt begins another. So commits that are this many
/// microseconds apart are ordered by their times.
const CLOCK_SLACK: i64 = 3_600_000_000;

/// Rows of the journal that have the same key columns.
struct Page {
    last_id: i64,
    key_names: Vec<String>,
    key_types: Vec<String>,
    /// For each key, its position and then its fields. `None` for the row that stands for all that were pruned.
    entries: Option<Vec<u8>>,
}

impl Place {
    #[inline]
    pub(super) fn is_after(self, other: Self) -> bool {
        match self.committed_at.zip(other.committed_at) {
            Some((own, others)) if own.abs_diff(others) > CLOCK_SLACK.unsigned_abs() => own > others,
            _ => self.position > other.position,
        }
    }
}

impl Transaction<'_> {
    /// Says how much the journal has grown.
    pub(super) async fn add_to_journal(&self, fold: &Fold<'_>) -> Result<usize, Fault> {
        let Some(last) = fold.rows.iter().filter_map(|row| row.position).max() else { return Ok(0) };
        let (target, mut entries) = (fold.target, Vec::new());
        for (position, key) in fold.rows.iter().filter_map(|row| Some((row.position?, row.key))) {
            entries.extend(position_bytes(position));
            entries.extend_from_slice(key);
        }
        let (names, types): (Vec<_>, Vec<_>) = target.key_columns().map(|it| (&it.name.0, it.staging_type())).unzip();
        let statement =
            "INSERT INTO schemaduct.journal (table_id, last_position, last_time, key_names, key_types, entries)
            VALUES ($1, $2, $3, $4, $5::regtype[], $6)";
        let parameters = [
            (&target.known.id as _, Type::INT4),
            (&position_bytes(last).to_vec() as _, Type::BYTEA),
            (&fold.last_time as _, Type::INT8),
            (&names as _, Type::TEXT_ARRAY),
            (&types as _, Type::TEXT_ARRAY),
            (&entries as _, Type::BYTEA),
        ];
        self.client.execute_typed(statement, &parameters).await?;
        Ok(ROW_BYTES + entries.len())
    }

    /// Replaces the oldest rows by one that says how far they went.
    pub(super) async fn prune_journal(&self, table: &Known) -> Result<(), Fault> {
        let statement = format!(
            "WITH sizes AS (
                SELECT id, sum({ROW_BYTES} + coalesce(octet_length(entries), 0)) OVER (ORDER BY id DESC) AS size
                FROM schemaduct.journal WHERE table_id = $1
            ), pruned AS (
                DELETE FROM schemaduct.journal
                WHERE table_id = $1 AND id <= (SELECT max(id) FROM sizes WHERE size > {KEPT_BYTES})
                RETURNING id, last_position, last_time
            )
            INSERT INTO schemaduct.journal (table_id, id, last_position, last_time)
            SELECT $1, max(id) OVER (), last_position, max(last_time) OVER () FROM pruned ORDER BY 3 DESC LIMIT 1"
        );
        self.client.execute_typed(&statement, &[(&table.id, Type::INT4)]).await?;
        Ok(())
    }

    /// Deletes the rows from before `place`. With none, that is all.
    pub(super) async fn truncate(&mut self, table: &Known, place: Option<Place>) -> Result<(), Fault> {
        let id = (&table.id as _, Type::INT4);
        let query = "SELECT FROM schemaduct.sources WHERE table_id = $1
            HAVING count(DISTINCT nullif(topic, '')) > 1 OR count(DISTINCT nullif(source, '')) > 1";
        if self.client.query_typed_opt(query, std::slice::from_ref(&id)).await?.is_some() {
            return Err(Fault::Refused("the truncate would also remove the rows of the table's other sources".into()));
        }
        self.drop_waiting(table, place.map(|place| place.position)).await?;
        let (position, time) =
            (place.map(|it| position_bytes(it.position).to_vec()), place.and_then(|it| it.committed_at));
        let statement = "UPDATE schemaduct.tables SET truncate_position = $2, truncate_time = $3
            WHERE id = $1 AND $2 IS NOT NULL";
        self.client.execute_typed(statement, &[id, (&position, Type::BYTEA), (&time, Type::INT8)]).await?;
        let Some(columns) = self.tables[&table.id].columns.clone() else { return Ok(()) };

        let name = &table.name;
        self.client.batch_execute("CREATE TEMPORARY TABLE schemaduct_spared (relation oid, place tid)").await?;
        let mut last_id = 0;
        while let Some(place) = place
            && let Some(page) = self.read_journal(table, place, last_id).await?
        {
            let key = page.key_names.iter().map(|name| columns.column(&Identifier(name.clone())));
            let (Some(key), Some(_)) = (key.collect::<Option<Vec<_>>>(), &page.entries) else {
                let why = "the truncate has come too late to tell the rows from before it from those after it";
                return Err(Fault::Refused(why.into()));
            };
            let later = page.keys().filter(|&(position, _)| position > place.position);
            let types = page.key_types.iter().map(String::as_str);
            let staged =
                self.staging.load(self.client, types, later, |(_, key), out| out.extend_from_slice(key)).await?;
            let statement = format!(
                "INSERT INTO pg_temp.schemaduct_spared SELECT t.tableoid, t.ctid FROM {staged} s JOIN {name} t ON {}",
                same_key(key.into_iter())
            );
            self.client.batch_execute(&statement).await?;
            last_id = page.last_id;
        }
        let statements = format!(
            "SET LOCAL enable_hashjoin = on; SET LOCAL enable_nestloop = off;
             DELETE FROM {name} t WHERE NOT EXISTS (
                SELECT FROM pg_temp.schemaduct_spared s WHERE (s.relation, s.place) = (t.tableoid, t.ctid)
             );
             SET LOCAL enable_hashjoin = off; SET LOCAL enable_nestloop = on; DROP TABLE pg_temp.schemaduct_spared"
        );
        Ok(self.client.batch_execute(&statements).await?)
    }

    /// The first of `rows` whose key has had no change at its position or later.
    pub(super) async fn first_not_applied<'r, 'a>(
        &self,
        target: &Target,
        rows: Vec<&'r Folded<'a>>,
    ) -> Result<Option<&'r Folded<'a>>, Fault> {
        let Some(Some(position)) = rows.iter().map(|row| row.position).min() else { return Ok(rows.first().copied()) };
        let mut left: HashMap<_, _> = rows.iter().map(|row| (row.key, row.position)).collect();
        let (place, mut last_id) = (Place { position, committed_at: None }, 0);
        while !left.is_empty()
            && let Some(page) = self.read_journal(&target.known, place, last_id).await?
        {
            if page.key_types.iter().eq(target.key_columns().map(Column::staging_type)) {
                for (position, key) in page.keys() {
                    if left.get(key).is_some_and(|&own| own <= Some(position)) {
                        left.remove(key);
                    }
                }
            }
            last_id = page.last_id;
        }
        Ok(rows.into_iter().find(|row| left.contains_key(row.key)))
    }

    /// The next rows after `last_id` that have an entry at `place` or later.
    async fn read_journal(&self, table: &Known, place: Place, last_id: i64) -> Result<Option<Page>, Fault> {
        let query = format!(
            "SELECT id, key_names, array(SELECT format_type(own, -1) FROM unnest(key_types) own), entries FROM (
                SELECT *, sum(octet_length(entries)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) size
                FROM (
                    SELECT * FROM schemaduct.journal WHERE table_id = $1 AND id > $2 AND last_position >= $3
                        AND (last_time >= $4) IS NOT false ORDER BY id LIMIT 1000
                ) later
            ) sized WHERE coalesce(size, 0) < {PAGE_BYTES} ORDER BY id"
        );
        let earliest = place.committed_at.map(|time| time.saturating_sub(CLOCK_SLACK));
        let parameters = [
            (&table.id as _, Type::INT4),
            (&last_id as _, Type::INT8),
            (&position_bytes(place.position).to_vec() as _, Type::BYTEA),
            (&earliest as _, Type::INT8),
        ];
        let mut pages = self.client.query_typed(&query, &parameters).await?.into_iter().map(Page::new);
        let Some(mut page) = pages.next() else { return Ok(None) };
        for next in pages {
            match (&mut page.entries, next.entries) {
                (Some(own), Some(more)) if (&next.key_names, &next.key_types) == (&page.key_names, &page.key_types) => {
                    own.extend(more);
                    page.last_id = next.last_id;
                }
                _ => break,
            }
        }
        Ok(Some(page))
    }
}

impl Page {
    fn new(row: Row) -> Self {
        let key_names = row.get::<_, Option<_>>(1).unwrap_or_default();
        Self { last_id: row.get(0), key_names, key_types: row.get(2), entries: row.get(3) }
    }

    /// Each position, with the fields of its key.
    fn keys(&self) -> impl Iterator<Item = (LogPosition, &[u8])> {
        let mut rest = self.entries.as_deref().unwrap_or_default();
        std::iter::from_fn(move || {
            let (position, start) = (take_position(&mut rest)?, rest);
            self.key_names.iter().try_for_each(|_| take_cell(&mut rest).map(drop))?;
            Some((position, &start[..start.len() - rest.len()]))
        })
    }
}
