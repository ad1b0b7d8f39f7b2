//! Creates a table, adds columns to it and widens them. Nothing is narrowed or dropped, so schemas may come in any order.

use std::error::Error as StdError;

use bytes::BytesMut;
use schemaduct_value::{Arena, Datum, Value};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Error};

use super::catalogue::{Column, TableColumns};
use super::encode::{Declared, Encoder, NULL_FIELD, Part};
use super::fields::{Field, Fields};
use super::mapping::{widened, without_extension};
use super::sql_type::SqlType;
use crate::postgres::{Identifier, Table};

/// Members of a group take turns under one lock, whose number spells "schemadu". One that stalls loses it.
pub(in crate::postgres) const BEGIN_DDL: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '1min'; SELECT pg_advisory_xact_lock(8314604121892152437)";
/// Makes the server print each value in a form that reads back the same in any session.
pub(in crate::postgres) const EXACT_TEXT: &str =
    "SET LOCAL extra_float_digits = 3; SET LOCAL datestyle = ISO; SET LOCAL intervalstyle = iso_8601";

/// A column that a field needs.
struct Wanted<'a> {
    name: &'a Identifier,
    sql_type: SqlType,
    field: &'a Field,
    /// Which part of the field's values it holds.
    part: Part,
    is_inferred: bool,
}

/// A value in the server's binary form.
#[derive(Debug)]
struct Binary<'a>(&'a [u8]);

/// Gives `table` the columns that both need, in a transaction of its own. A new table has `key` as its primary key.
pub(in crate::postgres) async fn evolve(
    client: &Client,
    table: &Table,
    key: &Fields,
    value: &Fields,
) -> Result<TableColumns, Error> {
    let change = async {
        client.batch_execute(&format!("{BEGIN_DDL}; {EXACT_TEXT}")).await?;
        let mut present = TableColumns::read(client, table).await?;
        if present.is_none() {
            create(client, table, key, value).await?;
        }
        // One at a time, since the key and the value may ask for the same column.
        for fields in [value, key] {
            present = TableColumns::read(client, table).await?;
            if let Some(present) = &present {
                alter(client, table, present, fields).await?;
            }
        }
        // This fails if someone has dropped the table, and from then on nobody can.
        client.batch_execute(&format!("SELECT FROM {table} LIMIT 0")).await?;
        let changed = TableColumns::read(client, table).await?.expect("the table is locked");
        client.batch_execute("COMMIT").await.map(|()| changed)
    };
    let changed = change.await;
    if changed.is_err() {
        _ = client.batch_execute("ROLLBACK").await;
    }
    changed
}

impl TableColumns {
    /// Whether [`evolve`] would add or widen a column for `fields`.
    pub(in crate::postgres) fn lacks(&self, fields: &Fields) -> bool {
        wanted(fields).any(|wanted| self.column(wanted.name).is_none_or(|column| wanted.wider_than(column).is_some()))
    }
}

async fn create(client: &Client, table: &Table, key: &Fields, value: &Fields) -> Result<(), Error> {
    if let Some(schema) = &table.schema {
        // `IF NOT EXISTS` would need the right to create schemas even where this one is there.
        let exists = "SELECT FROM pg_namespace WHERE nspname = $1";
        if client.query_typed_opt(exists, &[(&schema.0, Type::TEXT)]).await?.is_none() {
            client.batch_execute(&format!("CREATE SCHEMA {schema}")).await?;
        }
    }
    let is_key = |column: &Wanted<'_>| wanted(key).any(|key| key.name == column.name);
    let only_in_key = wanted(key).filter(|key| wanted(value).all(|column| column.name != key.name));
    let mut parts = Vec::new();
    for column in only_in_key.chain(wanted(value)).collect::<Vec<_>>() {
        parts.push(column.definition(client, !is_key(&column)).await?);
    }
    let key: Vec<_> = wanted(key).map(|column| column.name.to_string()).collect();
    parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", "))));
    client.batch_execute(&format!("CREATE TABLE {table} ({})", parts.join(", "))).await?;
    tracing::info!("created the table {}", table.shown());
    Ok(())
}

async fn alter(client: &Client, table: &Table, present: &TableColumns, fields: &Fields) -> Result<(), Error> {
    let mut changes = Vec::new();
    for wanted in wanted(fields).collect::<Vec<_>>() {
        match present.column(wanted.name) {
            None => changes.push(format!("ADD {}", wanted.definition(client, true).await?)),
            Some(column) => {
                changes.extend(wanted.wider_than(column).map(|wider| format!("ALTER {} TYPE {wider}", column.name)));
            }
        }
    }
    if !changes.is_empty() {
        let statement = format!("ALTER TABLE {table} {}", changes.join(", "));
        client.batch_execute(&statement).await?;
        tracing::info!("{}", statement.replace(char::is_control, " "));
    }
    Ok(())
}

fn wanted(fields: &Fields) -> impl Iterator<Item = Wanted<'_>> {
    let typed = fields.list.iter().filter_map(|field| Some((field, field.sql_type.as_ref()?)));
    typed.flat_map(|(field, own)| {
        let column = |name, sql_type, part| Wanted { name, sql_type, field, part, is_inferred: fields.is_inferred() };
        let nanos = field.has_nanos.then(|| {
            let is_array = matches!(own, SqlType::Array { .. });
            let digits = if is_array { SqlType::array(SqlType::Smallint) } else { SqlType::Smallint };
            column(&field.nanos_column, digits, Part::Nanos(own.item().clone()))
        });
        let part = if field.has_nanos { Part::Micros } else { Part::Whole };
        [column(&field.column, own.clone(), part)].into_iter().chain(nanos)
    })
}

impl Wanted<'_> {
    fn wider_than(&self, column: &Column) -> Option<SqlType> {
        // Without a schema, only the columns that inference itself makes are widened.
        let is_guess = self.is_inferred && !matches!(column.sql_type, SqlType::Bigint | SqlType::Time(_));
        let may_change = self.field.widens && !is_guess && !column.has_domain && !column.is_generated;
        may_change.then(|| widened(&column.sql_type, &self.sql_type))?
    }

    /// No column but the key's is `NOT NULL`, since a later schema may drop its field.
    async fn definition(&self, client: &Client, with_default: bool) -> Result<String, Error> {
        let (oid, item_oid, sql_type) = match (find_type(client, &self.sql_type).await?, &self.sql_type) {
            (Some((oid, item_oid)), sql_type) => (oid, item_oid, sql_type.clone()),
            (None, missing) => {
                let stand_in = without_extension(missing).unwrap_or(SqlType::Jsonb);
                let (oid, item_oid) = find_type(client, &stand_in).await?.unwrap_or_default();
                (oid, item_oid, stand_in)
            }
        };
        let definition = format!("{} {sql_type}", self.name);
        let Some(default) = self.field.default.as_ref().filter(|_| with_default) else { return Ok(definition) };
        let Some((bytes, staged)) = self.encode(default, sql_type, oid, item_oid) else { return Ok(definition) };
        // DDL takes no parameters, so the server is asked to spell the value.
        let literal = client.query_typed_one("SELECT quote_literal($1)", &[(&Binary(&bytes), staged)]).await?;
        Ok(format!("{definition} DEFAULT {}", literal.try_get::<_, &str>(0)?))
    }

    /// The bytes of a default, and their type. `None` for one that the column cannot hold, or that is no real value.
    fn encode(&self, default: &Value, mut sql_type: SqlType, oid: u32, item_oid: u32) -> Option<(Vec<u8>, Type)> {
        let staged = match &mut sql_type {
            SqlType::Literal(_) => Type::TEXT,
            SqlType::Array { item, item_oid: own } if matches!(**item, SqlType::Literal(_)) => {
                *own = Type::TEXT.oid();
                Type::TEXT_ARRAY
            }
            SqlType::Array { item_oid: own, .. } => {
                *own = item_oid;
                Type::from_oid(oid)?
            }
            _ => Type::from_oid(oid)?,
        };
        let encoder = Encoder { sql_type, declared: self.field.declared, part: self.part.clone() };
        let mut field = Vec::new();
        encoder.write(&Datum::from_value(default, &Arena::default()), &mut field).ok()?;
        (field != NULL_FIELD && !is_stand_in(&encoder.sql_type, &field))
            .then(|| (field.split_off(NULL_FIELD.len()), staged))
    }
}

/// The OIDs of a type, and of its items.
async fn find_type(client: &Client, sql_type: &SqlType) -> Result<Option<(u32, u32)>, Error> {
    let query = "SELECT oid, typelem FROM pg_type WHERE oid = to_regtype($1)";
    let found = client.query_typed_opt(query, &[(&sql_type.to_string(), Type::TEXT)]).await?;
    Ok(found.map(|row| (row.get(0), row.get(1))))
}

/// For a default that is a function, such as `now()`, Debezium declares the start of 1970 or a UUID of zeros. No row of
/// the source has that value, so the rows that are there get NULL.
fn is_stand_in(sql_type: &SqlType, field: &[u8]) -> bool {
    let stand_in = match sql_type {
        SqlType::Date => "1970-01-01",
        SqlType::Timestamp(_) | SqlType::TimestampTz(_) => "1970-01-01T00:00:00Z",
        SqlType::Uuid => "00000000-0000-0000-0000-000000000000",
        _ => return false,
    };
    let (encoder, mut known) =
        (Encoder { sql_type: sql_type.clone(), declared: Declared::Plain, part: Part::Whole }, vec![]);
    encoder.write(&Datum::Text(stand_in.as_bytes()), &mut known).is_ok() && known == field
}

impl ToSql for Binary<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn StdError + Sync + Send>> {
        out.extend_from_slice(self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
