//! What `mode: append` asks of the server.
//!
//! Nothing in the server's session outlives a transaction: no prepared statement and no setting. A pooler such as
//! PgBouncer may give each transaction to another backend.

use bytes::Bytes;
use futures_util::future::try_join;
use schemaduct_sdk::Error;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::column::{Column, ColumnType};
use super::error::{failure, has_class};
use super::link::{Server, copy_in, text};
use super::{Identifier, PostgresDestination, Table};

/// The table that is appended to.
pub(super) struct Session {
    pub(super) column: Column,
    column_name: String,
    copy: String,
}

/// What has become of a transaction that got an answer.
pub(super) enum Outcome {
    /// With the number of its rows.
    Committed(u64),
    /// It is rolled back for what one of its rows holds.
    Refused(String),
}

impl Session {
    pub(super) async fn open(server: &Server, settings: &PostgresDestination, table: &Table) -> Result<Self, Error> {
        let column = find_column(server.client(), settings, table).await?;
        let copy = format!("COPY {table} ({}) FROM STDIN (FORMAT binary)", settings.column);
        Ok(Self { column, column_name: settings.column.0.clone(), copy })
    }

    /// Writes the rows in `parts` in one transaction.
    pub(super) async fn commit(&self, server: &Server, parts: &[Bytes]) -> Result<Outcome, Error> {
        let client = server.client();
        let commit = async {
            // Without a transaction of its own, the answer to `COPY` would not cover the commit.
            let ((), copy) = try_join(client.batch_execute(&server.begin), client.prepare(&self.copy)).await?;
            let rows = copy_in(client, copy, parts.iter().cloned()).await?;
            client.batch_execute("COMMIT").await.map(|()| rows)
        };
        let error = match commit.await {
            Ok(rows) => return Ok(Outcome::Committed(rows)),
            Err(error) => error,
        };
        let rolled_back = client.batch_execute("ROLLBACK").await;
        if !self.blames_a_row(client, &error).await? {
            return Err(failure(error));
        }
        rolled_back.map_err(failure)?;
        Ok(Outcome::Refused(failure(error).to_string()))
    }

    /// Fails if the server would refuse a transaction whatever its rows, as a trigger on the statement can, or a
    /// database that has run out of transaction IDs.
    pub(super) async fn probe(&self, server: &Server) -> Result<(), Error> {
        server.client().batch_execute("SELECT txid_current()").await.map_err(failure)?;
        match self.commit(server, &[]).await? {
            Outcome::Committed(_) => Ok(()),
            Outcome::Refused(reason) => Err(Error::failed(reason)),
        }
    }

    /// Whether the error is about what a row holds. If the table is to blame, every row would be refused.
    async fn blames_a_row(&self, client: &Client, error: &tokio_postgres::Error) -> Result<bool, Error> {
        // Bad data, constraints, limits such as an index entry's size, and what a trigger raises.
        let refusal = error.as_db_error().filter(|error| has_class(error, &["22", "23", "54", "P0"]));
        let Some(error) = refusal else { return Ok(false) };
        let lacks_partition = error.routine() == Some("ExecFindPartition");
        if lacks_partition || *error.code() == SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED {
            return Ok(false);
        }
        let column = error.column().filter(|&column| column != self.column_name);
        if *error.code() != SqlState::NOT_NULL_VIOLATION || column.is_none() {
            return Ok(true);
        }
        // Another column can depend on the payload only if it is generated, or if a trigger fills it.
        let query = "SELECT FROM pg_attribute WHERE attrelid = to_regclass(format('%I.%I', $1, $2)) \
            AND attname = $3 AND (atthasdef OR attrelid IN (SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal))";
        let found = client.query_typed_opt(query, &[text(&error.schema()), text(&error.table()), text(&column)]).await;
        Ok(found.map_err(failure)?.is_some())
    }
}

async fn find_column(client: &Client, settings: &PostgresDestination, table: &Table) -> Result<Column, Error> {
    let PostgresDestination { column, auto_create_table, .. } = settings;
    let table_text = table.to_string();
    let exists =
        client.query_typed_one("SELECT to_regclass($1) IS NOT NULL", &[text(&table_text)]).await.map_err(failure)?;
    match (exists.get(0), auto_create_table) {
        (true, _) => {}
        (false, true) => {
            let created = create_table(client, table, column).await;
            created.map_err(|error| failure(error).at(format_args!("cannot create the table {table}")))?;
        }
        (false, false) => {
            return Err(Error::config(table.missing()));
        }
    }
    let query = "SELECT format_type(atttypid, atttypmod), attnotnull FROM pg_attribute \
        WHERE attrelid = to_regclass($1) AND attname = $2";
    let found = client.query_typed_opt(query, &[text(&table_text), text(&column.0)]).await.map_err(failure)?;
    let found =
        found.ok_or_else(|| Error::config(format!("{table} has no column {column}; name one with `column`")))?;
    let (type_name, is_required): (&str, bool) = (found.get(0), found.get(1));
    let kind = ColumnType::named(type_name).ok_or_else(|| {
        Error::config(format_args!("{column} of {table} is {type_name}, and must be bytea, text, json or jsonb"))
    })?;
    Ok(Column { kind, is_nullable: !is_required })
}

async fn create_table(client: &Client, table: &Table, column: &Identifier) -> Result<(), tokio_postgres::Error> {
    // The server's default, pglz, would take most of the time that a large payload costs.
    let has_lz4 = "SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)";
    let compression = client.query_typed_opt(has_lz4, &[]).await?.map_or("", |_| "COMPRESSION lz4");
    let statements = format!(
        "CREATE TABLE {table} (id BIGSERIAL PRIMARY KEY, {column} BYTEA {compression} NOT NULL, \
             locked_until TIMESTAMPTZ, created_at TIMESTAMPTZ DEFAULT now());
         CREATE INDEX ON {table} (locked_until)"
    );
    let lost_a_race = [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
    match client.batch_execute(&statements).await {
        Err(error) if error.code().is_some_and(|code| lost_a_race.contains(code)) => Ok(()),
        outcome => outcome,
    }
}
