//! One transaction: it claims its offsets, locks its tables, and applies the changes of each in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::future::try_join3;
use schemaduct_pipeline::OffsetSet;
use schemaduct_sdk::Error;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::change::{Change, Place, Subject, take_position};
use super::fold::Fold;
use super::offsets::{self, Claim};
use super::plan::Target;
use super::staging::{Staging, list};
use super::tables::Known;
use crate::postgres::columns::{SIGNATURE, TableColumns};
use crate::postgres::error::{failure, has_class};
use crate::postgres::link::Server;

/// Staged rows are always looked up by their key, though the planner knows nothing about them. A member that stalls
/// within a transaction must not keep its locks for ever.
const SETTINGS: &str = "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off; \
    SET LOCAL client_min_messages = warning; SET LOCAL idle_in_transaction_session_timeout = '1min'; \
    SET CONSTRAINTS ALL DEFERRED";
/// A table's state is pruned at its first write, and then after so much journal or so much time.
const PRUNE_AFTER: (usize, Duration) = (16 << 20, Duration::from_secs(3600));
/// The most transactions for which a table is not copied into, after its new rows were not new.
const MAX_CAUTION: u32 = 4096;

/// What outlasts a transaction.
pub(super) struct Session {
    scope: String,
    staging: Staging,
    /// By the table's ID.
    history: HashMap<i32, History>,
}

#[derive(Default)]
struct History {
    /// For how many more transactions rows are not taken for new, and for how many that was the last time.
    caution: (u32, u32),
    journal_bytes: usize,
    pruned_at: Option<Instant>,
}

pub(super) struct Transaction<'a> {
    pub(super) client: &'a Client,
    pub(super) staging: &'a mut Staging,
    history: &'a mut HashMap<i32, History>,
    /// By their ID.
    pub(super) tables: HashMap<i32, Locked>,
}

/// A table, as it is while the transaction lasts.
pub(super) struct Locked {
    /// `None` if it does not exist.
    pub(super) columns: Option<Arc<TableColumns>>,
    /// Whether it may have rows that wait for the other half of a change of key.
    pub(super) has_waiting: bool,
    /// Its latest truncate.
    truncated: Option<Place>,
}

/// Why a transaction is rolled back.
pub(super) enum Fault {
    /// For what one of its changes holds.
    Refused(String),
    /// A row that was copied into the table with this ID was there already.
    NotNew(i32),
    Failed(Error),
}

/// The changes of one table, in order.
struct Part<'a> {
    table: &'a Known,
    changes: Vec<Change<'a>>,
}

impl Session {
    pub(super) fn new(scope: String) -> Self {
        Self { scope, staging: Staging::default(), history: HashMap::default() }
    }

    /// Commits the changes and their offsets. Gives the reason if that is refused for one of the changes.
    pub(super) async fn commit(
        &mut self,
        server: &Server,
        changes: &[Change<'_>],
        covered: &OffsetSet,
    ) -> Result<Option<String>, Error> {
        let parts = by_table(changes);
        loop {
            let Err(fault) = self.attempt(server, &parts, covered).await else {
                for Part { table, .. } in &parts {
                    self.history.entry(table.id).and_modify(|it| it.caution.0 = it.caution.0.saturating_sub(1));
                }
                return Ok(None);
            };
            let rolled_back = server.client().batch_execute("ROLLBACK").await.map_err(failure);
            match fault {
                Fault::Failed(error) => return Err(error),
                Fault::Refused(reason) => return rolled_back.map(|()| Some(reason)),
                Fault::NotNew(table) => {
                    rolled_back?;
                    let caution = &mut self.history.entry(table).or_default().caution;
                    let transactions = (4 * caution.1).clamp(2, MAX_CAUTION);
                    *caution = (transactions, transactions);
                }
            }
        }
    }

    async fn attempt(&mut self, server: &Server, parts: &[Part<'_>], covered: &OffsetSet) -> Result<(), Fault> {
        let (Self { scope, staging, history }, client) = (self, server.client());
        // Each statement must see what others have committed while it waited for their locks.
        let begin = server.begin.replacen("BEGIN", "BEGIN ISOLATION LEVEL READ COMMITTED", 1);
        client.batch_execute(&format!("{begin}; {SETTINGS}")).await.map_err(failure)?;
        staging.limit(client).await.map_err(failure)?;
        if let Claim::Rewound = offsets::claim(client, scope, covered).await? {
            client.batch_execute("COMMIT").await.map_err(failure)?;
            return Err(Error::conflict("messages come before some that the tables hold, which are read again").into());
        }
        let tables = lock(client, parts).await.map_err(failure)?;
        let mut transaction = Transaction { client, staging, history, tables };
        for part in parts {
            transaction.apply(part).await.map_err(|fault| fault.in_table(part.table))?;
        }
        client.batch_execute("COMMIT").await.map_err(|error| match (Fault::from(error), parts) {
            (fault, [only]) => fault.in_table(only.table),
            (fault, _) => fault,
        })
    }
}

impl Transaction<'_> {
    async fn apply(&mut self, Part { table, changes }: &Part<'_>) -> Result<(), Fault> {
        let mut truncated = self.tables.get(&table.id).ok_or_else(|| Fault::altered(table))?.truncated;
        let mut open: Option<Fold<'_>> = None;
        for &change in changes {
            let place = change.entry.place;
            if place.zip(truncated).is_some_and(|(place, truncated)| !place.is_after(truncated)) {
                continue;
            }
            let target = if let Subject::Rows(target) = change.subject { Some(target) } else { None };
            if let Some(fold) = open.take_if(|fold| target.is_none_or(|target| !fold.takes(target, change))) {
                self.apply_fold(&fold).await?;
            }
            if let Some(target) = target {
                open.get_or_insert_with(|| Fold::new(target)).add(change);
            } else {
                self.truncate(table, place).await?;
                truncated = place.or(truncated);
            }
        }
        if let Some(fold) = open {
            self.apply_fold(&fold).await?;
        }
        let History { journal_bytes, pruned_at, .. } = self.history.entry(table.id).or_default();
        if *journal_bytes > PRUNE_AFTER.0 || pruned_at.is_none_or(|time| time.elapsed() > PRUNE_AFTER.1) {
            (*journal_bytes, *pruned_at) = (0, Some(Instant::now()));
            self.prune_journal(table).await?;
            self.prune_moves(table).await?;
        }
        Ok(())
    }

    async fn apply_fold(&mut self, fold: &Fold<'_>) -> Result<(), Fault> {
        let (target, id) = (fold.target, fold.target.known.id);
        let may_copy = self.check(target)? && self.history.get(&id).is_none_or(|history| history.caution.0 == 0);
        let waiting = self.detach(fold).await?;
        self.delete(target, &Vec::from_iter(fold.rows.iter().filter(|row| row.is_deleted))).await?;
        let rows = fold.rows.iter().filter(|row| row.cells.is_some() && !waiting.contains(row.identity));
        self.write(target, &Vec::from_iter(rows), may_copy).await?;
        self.attach(fold, &waiting).await?;
        self.clear_new_columns(fold).await?;
        let added = self.add_to_journal(fold).await?;
        self.history.entry(id).or_default().journal_bytes += added;
        Ok(())
    }

    /// Whether the table is still as `target` has it. If not, it must take the values that were written for that.
    fn check(&self, target: &Target) -> Result<bool, Fault> {
        let (then, now) = (&target.version.table, self.tables[&target.known.id].columns.as_ref());
        if now.is_some_and(|now| now.signature == then.signature) {
            return Ok(true);
        }
        target.version.mark_stale();
        let holds_all = |now: &&Arc<TableColumns>| {
            now.oid == then.oid
                && then.columns.iter().all(|old| now.column(&old.name).is_some_and(|new| new.holds(old)))
        };
        now.filter(holds_all).map(|_| false).ok_or_else(|| Fault::altered(&target.known))
    }
}

/// In the order of their first changes, in which a row most often follows the one that it refers to.
fn by_table<'a>(changes: &[Change<'a>]) -> Vec<Part<'a>> {
    let (mut parts, mut positions) = (Vec::new(), HashMap::default());
    for run in changes.chunk_by(|change, next| std::ptr::eq(change.subject, next.subject)) {
        if let Some(table) = run[0].subject.table() {
            let at = *positions.entry(table.id).or_insert_with(|| {
                parts.push(Part { table, changes: Vec::new() });
                parts.len() - 1
            });
            parts[at].changes.extend_from_slice(run);
        }
    }
    parts
}

/// Members write one table side by side, since they have different keys. But a truncate or a change of key concerns the
/// keys of others too, and has the table to itself.
async fn lock(client: &Client, parts: &[Part<'_>]) -> Result<HashMap<i32, Locked>, tokio_postgres::Error> {
    let mut tables = HashMap::default();
    if parts.is_empty() {
        return Ok(tables);
    }
    let is_truncate = |change: &Change<'_>| matches!(change.subject, Subject::Truncate(_));
    let is_alone = parts.iter().flat_map(|part| &part.changes).any(|it| it.entry.is_key_change || is_truncate(it));
    let last_targets = parts.iter().map(|part| {
        let target = part.changes.iter().rev().find_map(|change| match change.subject {
            Subject::Rows(target) => Some(target),
            _ => None,
        });
        (part.table.id, (part.table, target))
    });
    let last_targets = BTreeMap::from_iter(last_targets);
    let ids = Vec::from_iter(last_targets.keys());
    let ids = [(&ids as _, Type::INT4_ARRAY)];

    let strength = if is_alone { "NO KEY UPDATE" } else { "SHARE" };
    let state = format!("SELECT FROM schemaduct.tables WHERE id = ANY ($1) ORDER BY id FOR {strength}");
    // This keeps their columns as they are.
    let names = list(last_targets.values().filter(|(_, target)| target.is_some()).map(|(table, _)| &table.name), ", ");
    let lock = if names.is_empty() { names } else { format!("LOCK {names} IN ROW EXCLUSIVE MODE") };
    let query = format!(
        "SELECT id, truncate_position, truncate_time, (
            SELECT {SIGNATURE} FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = schema_name::name AND relname = table_name::name
        ), EXISTS (SELECT FROM schemaduct.cells WHERE table_id = id AND awaits IS NOT NULL)
        FROM schemaduct.tables WHERE id = ANY ($1)"
    );
    let requests = (client.query_typed(&state, &ids), client.batch_execute(&lock), client.query_typed(&query, &ids));
    let (_, (), rows) = try_join3(requests.0, requests.1, requests.2).await?;
    for row in rows {
        let (table, target) = last_targets[&row.get(0)];
        let columns = match target.map(|target| &target.version.table) {
            Some(columns) if Some(columns.signature) == row.get(3) => Some(Arc::clone(columns)),
            _ => TableColumns::read(client, &table.name).await?.map(Arc::new),
        };
        let position = row.get::<_, Option<&[u8]>>(1).and_then(|mut bytes| take_position(&mut bytes));
        let truncated = position.map(|position| Place { position, committed_at: row.get(2) });
        tables.insert(table.id, Locked { columns, has_waiting: row.get(4), truncated });
    }
    Ok(tables)
}

impl Fault {
    pub(super) fn no_value(column: &str) -> Self {
        Self::Refused(format!("an event has a placeholder for {column:?}, and there is no row to take the value from"))
    }

    /// The records have to be prepared again, which a pipeline that can resume does without a fuss.
    pub(super) fn altered(table: &Known) -> Self {
        Self::Failed(Error::conflict(format_args!("someone has altered or dropped {}", table.name.shown())))
    }

    fn in_table(self, table: &Known) -> Self {
        match self {
            Self::Refused(reason) => Self::Refused(format!("{} refused the row: {reason}", table.name.shown())),
            Self::Failed(error) => Self::Failed(error.at(format_args!("cannot write {}", table.name.shown()))),
            Self::NotNew(_) => self,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        // Two rows with one key, bad data, constraints, limits such as an index entry's size, and what a trigger raises.
        if error.as_db_error().is_some_and(|error| has_class(error, &["21", "22", "23", "54", "P0"])) {
            return Self::Refused(failure(error).to_string());
        }
        Self::Failed(failure(error))
    }
}
