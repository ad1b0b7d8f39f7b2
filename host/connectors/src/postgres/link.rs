//! A connection that outlasts outages, and what both modes send through it.

use std::pin::pin;
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use futures_util::SinkExt;
use schemaduct_net::Backoff;
use schemaduct_sdk::Error;
use tokio::runtime::{self, Runtime};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use super::PostgresDestination;
use super::database::{Connection, Database, IS_READ_ONLY};
use super::error::failure;
use super::outage::Outage;
use super::parameters::variable;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// Begins a transaction whose commit is on disk when it is answered, even where that is not the server's default.
const BEGIN: &str =
    "BEGIN; SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'";
/// The settings that libpq takes from the environment. The defaults and triggers of a table can depend on them.
const VARIABLES: [(&str, &str); 3] = [("PGDATESTYLE", "datestyle"), ("PGGEQO", "geqo"), ("PGTZ", "timezone")];
/// What the rows stand between: <https://www.postgresql.org/docs/current/sql-copy.html#id-1.9.3.55.9.4>
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";

pub(super) struct Link {
    /// The connector's ID.
    id: String,
    reconnect_timeout: Duration,
    database: Database,
    server: Server,
}

/// A server that can be written to.
pub(super) struct Server {
    /// The statements that begin a transaction.
    pub(super) begin: String,
    /// The host and the database.
    place: String,
    connection: Connection,
}

impl Link {
    /// Connects and runs `first`, neither of which is tried again. The link works only within the runtime.
    pub(super) fn open<T: Send>(
        settings: &PostgresDestination,
        id: &str,
        first: impl AsyncFnOnce(&Server) -> Result<T, Error> + Send,
    ) -> Result<(Runtime, Self, T), Error> {
        let (database, reconnect_timeout) =
            (Database::new(settings).map_err(Error::config)?, settings.reconnect_timeout);
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(Error::failed)?;
        let open = || {
            runtime.block_on(Outage::new(id, reconnect_timeout).watch(async {
                let server = Server::open(&database).await?;
                first(&server).await.map(|value| (server, value))
            }))
        };
        // On a thread of its own, since the caller's may belong to another runtime.
        let opened = thread::scope(|scope| scope.spawn(open).join());
        let (server, value) = opened.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((runtime, Self { id: id.into(), reconnect_timeout, database, server }, value))
    }

    /// Repeats `attempt` on a new connection for as long as it fails for an outage, unless it `is_abandoned`.
    ///
    /// The outage is waited out here, since a pipeline whose source cannot read again is not restarted.
    pub(super) async fn retry<T>(
        &mut self,
        is_abandoned: impl Fn() -> bool,
        mut attempt: impl AsyncFnMut(&Server) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Self { id, reconnect_timeout, database, server } = self;
        let (mut outage, mut backoff) = (Outage::new(id, *reconnect_timeout), Backoff::new(FIRST_DELAY, LONGEST_DELAY));
        let mut outcome = outage.watch(attempt(server)).await;
        while let Err(error) = outcome {
            if is_abandoned() {
                return Err(error);
            }
            outage.tolerate(error)?;
            tokio::time::sleep(backoff.next_delay()).await;
            let again = async {
                *server = Server::open(database).await?;
                attempt(server).await
            };
            outcome = outage.watch(again).await;
        }
        if outage.has_begun() {
            tracing::info!("{id}: writing to {} again", server.place);
        }
        outcome
    }

    pub(super) async fn close(self) {
        self.server.connection.close().await;
    }
}

impl Server {
    async fn open(database: &Database) -> Result<Self, Error> {
        let begin = begin_statements().map_err(Error::config)?;
        let (connection, place) = database.connect().await?;
        if connection.is_true(IS_READ_ONLY).await.map_err(failure)? {
            return Err(Error::transient(format_args!("{place} is read-only")));
        }
        Ok(Self { begin, place, connection })
    }

    pub(super) fn client(&self) -> &Client {
        &self.connection.client
    }
}

/// Runs a binary `COPY` of the rows in `parts`, and gives their number.
pub(super) async fn copy_in(
    client: &Client,
    copy: Statement,
    parts: impl Iterator<Item = Bytes>,
) -> Result<u64, tokio_postgres::Error> {
    let mut sink = pin!(client.copy_in(&copy).await?);
    // This closes the statement as soon as the rows are through, and so before the transaction ends.
    drop(copy);
    for part in [HEADER.into()].into_iter().chain(parts).chain([TRAILER.into()]) {
        sink.feed(part).await?;
    }
    sink.finish().await
}

/// A parameter of a query that is sent with its types, and so needs no prepared statement.
pub(super) fn text(value: &(dyn ToSql + Sync)) -> (&(dyn ToSql + Sync), Type) {
    (value, Type::TEXT)
}

fn begin_statements() -> Result<String, String> {
    let mut statements = String::from(BEGIN);
    for (name, setting) in VARIABLES {
        if let Some(value) = variable(name)?.filter(|value| !value.is_empty() && !value.eq_ignore_ascii_case("default"))
        {
            let literal = value.replace('\\', r"\\").replace('\'', "''");
            statements += &format!("; SELECT set_config('{setting}', E'{literal}', true)");
        }
    }
    Ok(statements)
}
