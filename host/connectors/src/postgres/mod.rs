//! `builtin:postgres`, which appends records to a PostgreSQL table.

mod column;
#[allow(dead_code, unused_imports, reason = "`mode: upsert` will use it")]
mod columns;
mod database;
mod error;
mod files;
mod host;
mod outage;
mod parameters;
mod session;
mod table;
mod tls;
mod url;
mod writer;

use std::time::Duration;

use schemaduct_pipeline::{AnyDestination, Connector, ConnectorContext, Destination, Upstream};
use schemaduct_sdk::settings::Secret;
use schemaduct_sdk::{Error, Usage, settings};
pub use table::{Identifier, Table};
pub use url::PostgresUrl;

use crate::PayloadByDefault;

settings! {
    /// The settings of the destination `builtin:postgres`.
    #[derive(Clone, Debug)]
    pub struct PostgresDestination {
        /// The server and database, as `postgres://USER:PASSWORD@HOST:PORT/DATABASE` or `host=HOST dbname=DATABASE`.
        /// It takes libpq's parameters, such as `sslmode`, and the `PG` variables supply those that it leaves out.
        pub url: PostgresUrl => "url",
        /// The user's password, as it is. The default is the one in `url`, then `PGPASSWORD`, and then `~/.pgpass`.
        pub password: Option<Secret> => "password",
        /// The table, as `NAME` or `SCHEMA.NAME`. Letter case counts.
        pub table: Table => "table",
        /// The column that gets the record, of the type `bytea`, `text`, `json` or `jsonb`. Others take their defaults.
        pub column: Identifier => "column" = "payload",
        /// Whether to create a missing table, with `id`, `column` as `bytea`, `locked_until` and `created_at`.
        pub auto_create_table: bool => "auto_create_table" = "false",
        /// How long to wait for a server that is down or silent before the pipeline fails. With 0 it waits for ever.
        pub reconnect_timeout: Duration => "reconnect_timeout" = "0",
        /// What to write into the column.
        pub format: PayloadByDefault => "",
    }
}

impl Connector for PostgresDestination {
    type Open = AnyDestination;

    const NAME: &str = "postgres";
    const SUMMARY: &str = "Appends records to a PostgreSQL table.";
    const DESCRIPTION: &str = "Each record is a row with its payload in one column. Rows are written in order with \
        `COPY`, and count as delivered once their transaction is committed.";

    fn usage(&self) -> Usage {
        self.format.0.usage()
    }

    fn validate(&self, upstream: &Upstream<'_>) -> Vec<String> {
        upstream.without_headers()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        Ok(writer::Writer::open(self, context.id)?.erase())
    }
}
