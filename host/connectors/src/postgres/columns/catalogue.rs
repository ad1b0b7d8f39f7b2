//! The columns that a table has, from the server's catalogue.

use std::fmt::Display;

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error, Row};

use super::mapping::widened;
use super::sql_type::SqlType;
use crate::postgres::{Identifier, Table};

/// A number that changes with the columns of the table `c`.
pub(in crate::postgres) const SIGNATURE: &str = "(
    SELECT hashtextextended(concat(c.oid, array_agg((attname, atttypid, atttypmod) ORDER BY attnum)), 0)
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
)";

/// The columns of each index that `ON CONFLICT` can use, with the primary key first.
const UNIQUE_KEYS: &str = "
    SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index
    WHERE indrelid = $1 AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ORDER BY indisprimary DESC, indexrelid";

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
    SELECT c.oid AS table_oid, nspname::text, relname::text, {SIGNATURE} AS signature,
        number, attname::text, attnotnull OR typnotnull AS is_required, attidentity = 'a' AS is_identity,
        CASE attidentity WHEN '' THEN coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0))
            ELSE format('nextval(%L)', pg_get_serial_sequence($1, attname)) END AS default_value,
        attgenerated <> '' AS is_generated, coalesce(collisdeterministic, true) AS is_deterministic,
        type, typmod, typname::text, typtype::text, typinput = 'array_in'::regproc AS is_array,
        typnamespace = 'pg_catalog'::regnamespace AS is_built_in, scale(0::money::numeric) AS money_scale,
        format_type(type, typmod) AS declared, format_type(type, -1) AS unbounded
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        LEFT JOIN (chain JOIN pg_type t ON t.oid = type) ON true
        LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = number
        LEFT JOIN pg_collation o ON o.oid = attcollation
        LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = number
    WHERE c.oid = to_regclass($1) ORDER BY number, depth";

/// A table as the catalogue has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::postgres) struct TableColumns {
    pub(in crate::postgres) oid: u32,
    /// It always has its schema.
    pub(in crate::postgres) name: Table,
    /// See [`SIGNATURE`].
    pub(in crate::postgres) signature: i64,
    pub(in crate::postgres) columns: Vec<Column>,
    /// Positions in `columns`, for each unique index. The primary key comes first.
    pub(in crate::postgres) keys: Vec<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::postgres) struct Column {
    pub(in crate::postgres) name: Identifier,
    pub(in crate::postgres) is_required: bool,
    /// An SQL expression.
    pub(in crate::postgres) default: Option<String>,
    /// It is `GENERATED ALWAYS AS IDENTITY`, so a value for it needs `OVERRIDING SYSTEM VALUE`.
    pub(in crate::postgres) is_identity: bool,
    pub(in crate::postgres) is_generated: bool,
    /// Whether its collation takes only equal bytes for equal.
    pub(super) is_deterministic: bool,
    pub(super) has_domain: bool,
    pub(super) sql_type: SqlType,
    /// The type as the server prints it.
    pub(super) declared: String,
    /// The type without its domain and its modifier. A cast to either would cut a value that is too long.
    pub(in crate::postgres) unbounded: String,
}

impl TableColumns {
    /// `None` if there is no such table.
    pub(in crate::postgres) async fn read(client: &Client, table: &Table) -> Result<Option<Self>, Error> {
        let query = COLUMNS.replace("{SIGNATURE}", SIGNATURE);
        let rows = client.query_typed(&query, &[(&table.to_string(), Type::TEXT)]).await?;
        let Some(first) = rows.first() else { return Ok(None) };
        let number = |row: &Row| row.get::<_, Option<i16>>("number");
        // A table with no columns gives one row of nulls.
        let chains = rows.chunk_by(|row, next| number(row) == number(next)).filter(|chain| number(&chain[0]).is_some());
        let (numbers, columns): (Vec<_>, _) = chains.map(|chain| (number(&chain[0]), Column::new(chain))).unzip();
        let oid: u32 = first.get("table_oid");
        let positions = |key: &Row| {
            let position = |number| numbers.iter().position(|&other| other == Some(number));
            key.get::<_, Vec<i16>>(0).into_iter().map(position).collect()
        };
        let keys = client.query_typed(UNIQUE_KEYS, &[(&oid, Type::OID)]).await?.iter().filter_map(positions).collect();
        let name = Table { schema: Some(Identifier(first.get("nspname"))), name: Identifier(first.get("relname")) };
        Ok(Some(Self { oid, name, signature: first.get("signature"), columns, keys }))
    }

    pub(in crate::postgres) fn column(&self, name: &Identifier) -> Option<&Column> {
        self.position(name).map(|at| &self.columns[at])
    }

    pub(super) fn position(&self, name: &Identifier) -> Option<usize> {
        self.columns.iter().position(|column| column.name == *name)
    }
}

impl Column {
    pub(in crate::postgres) fn is_bytes(&self) -> bool {
        self.sql_type == SqlType::Bytea
    }

    fn new(chain: &[Row]) -> Self {
        let (own, base) = (&chain[0], without_domains(chain));
        Self {
            name: Identifier(own.get("attname")),
            is_required: own.get("is_required"),
            default: own.get("default_value"),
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

    /// Text that a column of this type reads back as the value of `expression`, also once it has been widened.
    pub(in crate::postgres) fn as_text(&self, expression: impl Display) -> String {
        // The digits of a `real` stand for another number in a `double precision`.
        match self.sql_type {
            SqlType::Real => format!("{expression}::float8::text"),
            _ if *self.sql_type.item() == SqlType::Real => format!("{expression}::float8[]::text"),
            _ => format!("{expression}::text"),
        }
    }

    /// Whether its values can be large enough for a source to store them out of line.
    pub(in crate::postgres) fn may_be_large(&self) -> bool {
        use SqlType::{Array, Bit, Bytea, Char, Json, Jsonb, Literal, Text, VarBit};
        matches!(
            self.sql_type,
            Text(_) | Char(_) | Bytea | Json | Jsonb | Bit(_) | VarBit(_) | Literal(_) | Array { .. }
        )
    }

    /// Whether it takes each value that was written for `earlier` as it is.
    pub(in crate::postgres) fn holds(&self, earlier: &Self) -> bool {
        let is_wider = |wider: SqlType| wider.to_string() == self.sql_type.to_string();
        self.declared == earlier.declared || widened(&earlier.sql_type, &self.sql_type).is_some_and(is_wider)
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
