//! `builtin:postgres`, which appends records to a PostgreSQL table, or keeps a row for each key.

mod column;
mod columns;
mod database;
mod error;
mod files;
mod host;
mod link;
mod outage;
mod parameters;
mod session;
mod table;
mod tls;
mod upsert;
mod url;
mod writer;

use std::time::Duration;

use schemaduct_pipeline::{AnyDestination, Connector, ConnectorContext, Destination, Upstream};
use schemaduct_sdk::settings::{Check, Secret};
use schemaduct_sdk::{Error, Usage, choice, settings};
pub use table::{Identifier, Table, TableName};
pub use url::PostgresUrl;

use crate::{Format, PayloadByDefault};

choice! {
    /// What a record becomes.
    pub enum Mode {
        /// A new row, with the record in one column.
        Append = "append",
        /// A change to the row with its key, which has a column for each field.
        Upsert = "upsert",
    }
}

settings! {
    /// The settings of the destination `builtin:postgres`.
    #[derive(Clone, Debug)]
    pub struct PostgresDestination {
        /// The server and database, as `postgres://USER:PASSWORD@HOST:PORT/DATABASE` or `host=HOST dbname=DATABASE`.
        /// It takes libpq's parameters, such as `sslmode`, and the `PG` variables supply those that it leaves out.
        pub url: PostgresUrl => "url",
        /// The user's password, as it is. The default is the one in `url`, then `PGPASSWORD`, and then `~/.pgpass`.
        pub password: Option<Secret> => "password",
        /// With `append`, each record is a new row, in one column. With `upsert`, it inserts, updates or deletes the row
        /// with its key, which has a column for each field.
        pub mode: Mode => "mode" = "append",
        /// The table, as `NAME` or `SCHEMA.NAME`. Letter case counts. With `upsert`, either part may be a Go template,
        /// and the default is a change event's own schema and table, or else `opencdc.collection`.
        pub table: Option<TableName> => "table",
        /// With `upsert`, the fields that identify a row. The default is those of the record's key.
        pub key: Vec<String> => "key",
        /// With `append`, the column that gets the record, of the type `bytea`, `text`, `json` or `jsonb`. Others take
        /// their defaults.
        pub column: Identifier => "column" = "payload",
        /// Whether to create a missing table. With `append` it has `id`, `column` as `bytea`, `locked_until` and
        /// `created_at`. With `upsert`, columns are also added and widened.
        pub auto_create_table: bool => "auto_create_table" = "false",
        /// How long to wait for a server that is down or silent before the pipeline fails. With 0 it waits for ever.
        pub reconnect_timeout: Duration => "reconnect_timeout" = "0",
        /// What to write into the column.
        pub format: PayloadByDefault => "",
    }

    fn check(&self, check: &mut Check) {
        match (self.mode, &self.table) {
            (Mode::Append, None) => check.fault("table", "is required, unless `mode` is `upsert`"),
            (Mode::Append, Some(TableName::Template { .. })) => check.fault("table", "is a template only with `mode: upsert`"),
            _ => {}
        }
        if self.mode == Mode::Append && !self.key.is_empty() {
            check.fault("key", "needs `mode: upsert`");
        }
        if self.mode == Mode::Upsert && self.format.0.format != Format::Payload {
            check.fault("sdk.record.format", "must be `payload` with `mode: upsert`, which gives each field a column");
        }
    }
}

impl Connector for PostgresDestination {
    type Open = AnyDestination;

    const NAME: &str = "postgres";
    const SUMMARY: &str = "Appends records to a PostgreSQL table, or keeps a row for each key.";
    const DESCRIPTION: &str = "With `append`, each record is a row with its payload in one column. With `upsert`, \
        tables follow the records' keys and operations, and hold the offsets of Kafka. Rows are written with `COPY`, \
        and count as delivered once their transaction is committed.";

    fn usage(&self) -> Usage {
        match self.mode {
            Mode::Append => self.format.0.usage(),
            Mode::Upsert => upsert::usage(self),
        }
    }

    fn holds_offsets(&self) -> bool {
        self.mode == Mode::Upsert
    }

    fn validate(&self, upstream: &Upstream<'_>) -> Vec<String> {
        upstream.without_headers()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        Ok(match (self.mode, &self.table) {
            (Mode::Upsert, _) => upsert::Writer::open(self, context.id)?.erase(),
            (Mode::Append, Some(TableName::Fixed(table))) => writer::Writer::open(self, table, context.id)?.erase(),
            (Mode::Append, _) => return Err(Error::config("`mode: append` needs the name of one `table`")),
        })
    }
}
