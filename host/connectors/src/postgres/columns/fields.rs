//! The columns that a record asks for.

use std::collections::HashSet;
use std::sync::Arc;

use schemaduct_value::types::{self, Implied, Language, REST, Shape};
use schemaduct_value::{Datum, Error, Result, Type, Value, same_key};

use super::encode::{Declared, unwrapped};
use super::mapping::{INTERVAL, bare, column_type, has_nanos, inferred_type, item_of};
use super::sql_type::SqlType;
use crate::postgres::Identifier;

/// The only field of a value that is no record.
const VALUE: &str = "value";
/// What the name of a column of nanoseconds begins with.
const NANOS: &str = "__nanos__";
/// Every table has these, so a field of such a name gets an underscore after it.
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
const MAX_COLUMNS: usize = 1600;

/// The fields of a record, each with the column that it would get. It is cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::postgres) struct Fields {
    pub(super) list: Arc<[Field]>,
    pub(super) layout: Layout,
    is_inferred: bool,
}

/// Where a row has its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// They are its members.
    Record,
    /// They are some of its members.
    Selection,
    /// It is the only one.
    Single,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) column: Identifier,
    /// The column for what follows the microseconds of a time. It is used if the table has it.
    pub(super) nanos_column: Identifier,
    pub(super) has_nanos: bool,
    /// `None` if it has only been null.
    pub(super) sql_type: Option<SqlType>,
    /// Whether `sql_type` is a reason to widen an existing column. A guess is not, until a value has failed.
    pub(super) widens: bool,
    pub(super) declared: Declared,
    /// Its value in a row that leaves it out.
    pub(super) implied: Value,
    /// Its value in the rows from before it was added.
    pub(super) default: Option<Value>,
    /// It holds the members that have no other field.
    pub(super) is_rest: bool,
}

impl Fields {
    pub(in crate::postgres) fn of(record: &Type) -> Result<Self> {
        let record = bare(record.clone());
        match record.shape() {
            Shape::Record(fields) => {
                let list = fields.iter().map(|field| Field::declared_by(&record, field));
                Self::new(list.collect::<Result<_>>()?, Layout::Record, false)
            }
            _ => Self::new(vec![Field::of(VALUE, &record)?], Layout::Single, false),
        }
    }

    /// The fields of a row that has no schema. They serve each row that has no others.
    pub(in crate::postgres) fn infer(row: &Datum<'_>) -> Result<Self> {
        let infer = |name: &str, value| Ok(Field { sql_type: inferred_type(unwrapped(value)), ..Field::named(name)? });
        match unwrapped(row) {
            Datum::Object(_, members) => {
                let list = members.iter().map(|(name, value)| infer(&String::from_utf8_lossy(name), value));
                Self::new(list.collect::<Result<_>>()?, Layout::Record, true)
            }
            value => Self::new(vec![infer(VALUE, value)?], Layout::Single, true),
        }
    }

    fn new(list: Vec<Field>, layout: Layout, is_inferred: bool) -> Result<Self> {
        let mut taken = HashSet::new();
        for field in &list {
            let mut columns = [&field.column].into_iter().chain(field.has_nanos.then_some(&field.nanos_column));
            if let Some(column) = columns.find(|column| !taken.insert(&column.0)) {
                let why = format_args!("another field has its column, {:?}", column.0);
                return Err(Error::schema(why).in_field(&field.name));
            }
        }
        if taken.len() > MAX_COLUMNS {
            return Err(Error::schema(format_args!("a table has at most {MAX_COLUMNS} columns, not {}", taken.len())));
        }
        Ok(Self { list: list.into(), layout, is_inferred })
    }

    /// Whether a key of the same schema, or of none, has just these fields.
    #[inline]
    pub(in crate::postgres) fn serves(&self, key: &Datum<'_>) -> bool {
        match (unwrapped(key), self.layout) {
            _ if !self.is_inferred => true,
            (Datum::Object(_, members), Layout::Record) => {
                members.len() == self.list.len()
                    && members.iter().zip(&*self.list).all(|((key, _), field)| same_key(key, field.name.as_bytes()))
            }
            (Datum::Object(..), layout) => layout == Layout::Selection,
            (_, layout) => layout == Layout::Single,
        }
    }

    /// Fields whose columns may hold a row that these could not.
    #[cold]
    pub(in crate::postgres) fn widened_for(&self, row: &Datum<'_>) -> Option<Self> {
        let mut list = self.list.to_vec();
        if self.is_inferred && self.layout == Layout::Record {
            let own = Self::infer(row).ok().filter(|own| own.layout == Layout::Record)?;
            let known: HashSet<_> = self.names().collect();
            list.extend(own.list.iter().filter(|field| !known.contains(&*field.name)).cloned());
        }
        for field in &mut list {
            let value = if self.layout == Layout::Single { Some(row) } else { unwrapped(row).get(&field.name) };
            let Some(value) = value.map(unwrapped) else { continue };
            if self.is_inferred {
                field.sql_type = inferred_type(value);
                // Inference takes each integer for 64 bits, and each fraction for a double, which is no reason to
                // change a column that someone has chosen. A fraction or a huge number after integers is.
                field.widens = matches!(field.sql_type, Some(SqlType::Double | SqlType::Numeric(_)));
            }
            if field.declared.is_outside_a_day(value) {
                field.widens = true;
                field.sql_type = Some(match field.sql_type {
                    Some(SqlType::Array { .. }) => SqlType::array(INTERVAL),
                    _ => INTERVAL,
                });
            }
        }
        (*list != *self.list).then(|| Self::new(list, self.layout, self.is_inferred).ok())?
    }

    /// The same, but a value that is no record is the field `name`.
    pub(in crate::postgres) fn single_named(self, name: &str) -> Result<Self> {
        let ([own], Layout::Single) = (&*self.list, self.layout) else { return Ok(self) };
        let Field { name, column, nanos_column, .. } = Field::named(name)?;
        Ok(Self { list: [Field { name, column, nanos_column, ..own.clone() }].into(), ..self })
    }

    pub(in crate::postgres) fn is_single(&self) -> bool {
        self.layout == Layout::Single
    }

    /// Those with these names, in this order. The other members of a row are then ignored.
    pub(in crate::postgres) fn select(&self, names: &[String]) -> Result<Self> {
        let find = |name: &String| {
            let found = self.list.iter().find(|field| field.name == *name).cloned();
            found.ok_or_else(|| Error::mismatch("the record has no such field").in_field(name))
        };
        let layout = if self.layout == Layout::Single { Layout::Single } else { Layout::Selection };
        Self::new(names.iter().map(find).collect::<Result<_>>()?, layout, self.is_inferred)
    }

    pub(in crate::postgres) fn names(&self) -> impl Iterator<Item = &str> {
        self.list.iter().map(|field| field.name.as_str())
    }

    pub(in crate::postgres) fn is_inferred(&self) -> bool {
        self.is_inferred
    }
}

impl Field {
    fn named(name: &str) -> Result<Self> {
        let column = |text: &str| Identifier::from_message(text).map_err(|why| Error::schema(why).in_field(name));
        let suffix = if SYSTEM_COLUMNS.contains(&name) { "_" } else { "" };
        Ok(Self {
            name: name.into(),
            column: column(&format!("{name}{suffix}"))?,
            nanos_column: column(&format!("{NANOS}{name}"))?,
            has_nanos: false,
            sql_type: None,
            widens: false,
            declared: Declared::Plain,
            implied: Value::Null,
            default: None,
            is_rest: false,
        })
    }

    fn of(name: &str, of: &Type) -> Result<Self> {
        let sql_type = column_type(of);
        let has_nanos = has_nanos(of) && sql_type.as_ref().is_some_and(SqlType::has_micros);
        Ok(Self { sql_type, has_nanos, widens: true, declared: Declared::of(&item_of(of)), ..Self::named(name)? })
    }

    fn declared_by(record: &Type, field: &types::Field) -> Result<Self> {
        let of = bare(record.follow(field.link));
        let zero = (field.implied == Implied::Zero).then(|| zero(of.shape()));
        Ok(Self {
            default: field.default.clone().or_else(|| zero.clone()),
            implied: zero.unwrap_or(Value::Null),
            is_rest: field.name == REST && record.language() == Some(Language::JsonSchema),
            ..Self::of(&field.name, &of)?
        })
    }
}

/// What Protobuf reads for a field without presence that a message lacks.
fn zero(shape: &Shape) -> Value {
    match shape {
        Shape::Boolean => Value::Bool(false),
        Shape::Int32 | Shape::Int64 | Shape::UInt32 | Shape::UInt64 | Shape::Float32 | Shape::Float64 => Value::Int(0),
        Shape::String => "".into(),
        Shape::Enum { symbols, .. } => symbols.first().map_or("", String::as_str).into(),
        Shape::Bytes => Value::Bytes(Vec::new()),
        Shape::List(_) => Value::List(Vec::new()),
        Shape::Map { .. } => Value::Object(Default::default()),
        _ => Value::Null,
    }
}
