//! The columns that a table has, from the server's catalogue.

use std::fmt::Display;

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error, Row};

use super::sql_type::SqlType;
use crate::postgres::{Identifier, Table};

/// For each column, a row for its type, then one for each type within that: a domain's base, or an array's items.
const COLUMNS: &str = "
    WITH RECURSIVE chain (number, depth, type, typmod) AS (
        SELECT attnum, 0, atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
            CASE typtype WHEN 'd' THEN typtypmod ELSE typmod END
        FROM chain JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typinput = 'array_in'::regproc
    )
    SELECT c.oid AS table_oid, number, attname::text, attnotnull, attidentity = 'a' AS is_identity,
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL AS has_default, attgenerated <> '' AS is_generated,
        coalesce(collisdeterministic, true) AS is_deterministic,
        array_position((indkey::int2[])[0:indnkeyatts - 1], number) AS key_position,
        type, typmod, typname::text, typtype::text, typinput = 'array_in'::regproc AS is_array,
        typnamespace = 'pg_catalog'::regnamespace AS is_built_in, scale(0::money::numeric) AS money_scale,
        format_type(type, typmod) AS declared, format_type(type, -1) AS unbounded
    FROM pg_class c
        LEFT JOIN (chain JOIN pg_type t ON t.oid = type) ON true
        LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = number
        LEFT JOIN pg_collation o ON o.oid = attcollation
        LEFT JOIN pg_index ON indrelid = c.oid AND indisprimary
    WHERE c.oid = to_regclass($1) ORDER BY number, depth";

/// A table as the catalogue has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::postgres) struct TableColumns {
    pub(in crate::postgres) oid: u32,
    pub(in crate::postgres) columns: Vec<Column>,
    /// Positions in `columns`.
    pub(in crate::postgres) primary_key: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::postgres) struct Column {
    pub(in crate::postgres) name: Identifier,
    pub(in crate::postgres) is_required: bool,
    pub(in crate::postgres) has_default: bool,
    /// It is `GENERATED ALWAYS AS IDENTITY`, so a value for it needs `OVERRIDING SYSTEM VALUE`.
    pub(in crate::postgres) is_identity: bool,
    pub(super) is_generated: bool,
    /// Whether its collation takes only equal bytes for equal.
    pub(super) is_deterministic: bool,
    pub(super) has_domain: bool,
    pub(super) sql_type: SqlType,
    /// The type as the server prints it.
    pub(super) declared: String,
    /// The type without its domain and its modifier. A cast to either would cut a value that is too long.
    unbounded: String,
}

impl TableColumns {
    /// `None` if there is no such table.
    pub(in crate::postgres) async fn read(client: &Client, table: &Table) -> Result<Option<Self>, Error> {
        let rows = client.query_typed(COLUMNS, &[(&table.to_string(), Type::TEXT)]).await?;
        let Some(first) = rows.first() else { return Ok(None) };
        let number = |row: &Row| row.get::<_, Option<i16>>("number");
        // A table with no columns gives one row of nulls.
        let chains = rows.chunk_by(|row, next| number(row) == number(next)).filter(|chain| number(&chain[0]).is_some());
        let (mut columns, mut key) = (Vec::new(), Vec::new());
        for chain in chains {
            key.extend(chain[0].get::<_, Option<i32>>("key_position").map(|position| (position, columns.len())));
            columns.push(Column::new(chain));
        }
        key.sort_unstable();
        let primary_key = key.into_iter().map(|(_, column)| column).collect();
        Ok(Some(Self { oid: first.get("table_oid"), columns, primary_key }))
    }

    pub(super) fn position(&self, name: &Identifier) -> Option<usize> {
        self.columns.iter().position(|column| column.name == *name)
    }
}

impl Column {
    fn new(chain: &[Row]) -> Self {
        let (own, base) = (&chain[0], without_domains(chain));
        Self {
            name: Identifier(own.get("attname")),
            is_required: own.get("attnotnull"),
            has_default: own.get("has_default"),
            is_identity: own.get("is_identity"),
            is_generated: own.get("is_generated"),
            is_deterministic: own.get("is_deterministic"),
            has_domain: chain.iter().any(is_domain),
            sql_type: sql_type(chain),
            declared: own.get("declared"),
            unbounded: base[0].get("unbounded"),
        }
    }

    /// The type of the bytes that are written for it. A column of this type also takes NULL.
    pub(in crate::postgres) fn staging_type(&self) -> &str {
        match self.sql_type {
            _ if self.is_direct() => &self.unbounded,
            SqlType::Array { .. } => "text[]",
            _ => "text",
        }
    }

    /// What to assign to the column, or compare it with, for an expression of the [staging type](Self::staging_type).
    pub(in crate::postgres) fn cast(&self, staged: impl Display) -> String {
        if self.is_direct() { staged.to_string() } else { format!("{staged}::{}", self.unbounded) }
    }

    /// Whether `COPY` takes the bytes that are written for it straight into the column.
    pub(in crate::postgres) fn is_direct(&self) -> bool {
        !self.sql_type.travels_as_text()
    }
}

fn sql_type(chain: &[Row]) -> SqlType {
    let chain = without_domains(chain);
    let (own, name) = (&chain[0], chain[0].get("typname"));
    if own.get("is_array") {
        let item = sql_type(&chain[1..]);
        let item_oid = if matches!(item, SqlType::Literal(_)) { Type::TEXT.oid() } else { chain[1].get("type") };
        SqlType::Array { item: item.into(), item_oid }
    } else if own.get("is_built_in") {
        SqlType::built_in(name, own.get("typmod"), own.get("money_scale"))
    } else if own.get::<_, &str>("typtype") == "e" {
        SqlType::Text(None)
    } else {
        SqlType::literal(name)
    }
}

fn without_domains(chain: &[Row]) -> &[Row] {
    &chain[chain.iter().take_while(|row| is_domain(row)).count()..]
}

fn is_domain(row: &Row) -> bool {
    row.get::<_, &str>("typtype") == "d"
}
