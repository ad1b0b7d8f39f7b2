//! The columns of a table.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use foldhash::HashSet;
use schemaduct_serdes::SchemaHandle;
use schemaduct_value::{self as value, Error, ErrorKind};

use super::values::Values;
use super::{changes, join};
use crate::envelope::{KEY_PREFIX, escaped};
use crate::{Columns, Envelope, Options, SEQUENCE};

/// What the tables of one destination have in common.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// How values become columns.
    pub options: Options,
    /// Whether each row is a [change](super::Change).
    pub has_changes: bool,
    /// The names of columns that readers add, as they do for a partitioned path. No column gets one, in any case.
    pub reserved: Vec<String>,
    /// The greatest [depth] of the columns, for Arrow's own format.
    pub max_depth: Option<usize>,
}

/// All the columns of a table.
#[derive(Debug)]
pub struct TableSchema {
    /// The value's, which come first. There are none in a table of tombstones alone, or in a join.
    pub(super) values: Option<Arc<Columns>>,
    pub(super) keys: Option<Arc<Columns>>,
    pub(super) arrow: SchemaRef,
    /// The position of [`SEQUENCE`].
    pub(super) sequence: usize,
    source: Option<SchemaHandle>,
    key_source: Option<SchemaHandle>,
}

impl Layout {
    /// Refuses columns that are nested too deeply for other tools to read.
    pub fn check_depth(&self, columns: &Fields) -> value::Result<()> {
        let found = depth(columns);
        let Some(limit) = self.max_depth.filter(|&limit| found > limit) else { return Ok(()) };
        let why = format_args!("its columns are nested {found} deep, and Arrow's readers stop at {limit}; use Parquet");
        Err(Error::new(ErrorKind::Limit, why))
    }

    /// A column of the value, under another name if its own is taken.
    fn escape(&self, field: &FieldRef) -> FieldRef {
        let name = field.name();
        let is_taken = self.has_changes && changes::NAMES.contains(&name.as_str())
            || self.reserved.iter().any(|reserved| reserved.eq_ignore_ascii_case(name));
        if is_taken { escaped(field) } else { Envelope::Table.escape(field) }
    }
}

impl TableSchema {
    /// The table for the values of a schema, whose keys have none.
    pub fn of(value: &SchemaHandle, layout: &Layout) -> value::Result<Arc<Self>> {
        Self::new(Some((value, Values::of_value(value, layout)?.columns())), None, layout)
    }

    /// The table for tombstones whose keys have this schema.
    pub fn of_key(key: &SchemaHandle, layout: &Layout) -> value::Result<Arc<Self>> {
        Self::new(None, Some((key, Values::new(key, layout.options)?.columns())), layout)
    }

    /// One table for the rows of all `schemas`. It has each column that any of them has, in its widest type, and a row
    /// is null in those that its own schema lacks.
    pub fn join<'a>(schemas: impl IntoIterator<Item = &'a Arc<Self>>) -> value::Result<Arc<Self>> {
        let mut schemas = schemas.into_iter();
        let Some(first) = schemas.next() else { return Self::new(None, None, &Layout::default()) };
        let mut joined = first.arrow.fields().clone();
        for other in schemas {
            joined = join::fields(&joined, other.arrow.fields())?;
        }
        let mut fields = joined.to_vec();
        fields.sort_by_key(|field| match field.name().as_str() {
            name if Envelope::Table.payload_name(name).is_none() => 2,
            name if changes::NAMES.contains(&name) && joined.find(changes::NAMES[4]).is_some() => 1,
            _ => 0,
        });
        Ok(Arc::new(Self::with(fields)))
    }

    /// The names and types of its columns.
    pub fn arrow_schema(&self) -> &SchemaRef {
        &self.arrow
    }

    /// Whether it was made for the values of one schema, and so not for tombstones alone.
    pub fn has_values(&self) -> bool {
        self.values.is_some()
    }

    /// The schema by which its rows can become their messages again. Changes cannot.
    pub fn source(&self) -> Option<&SchemaHandle> {
        self.source.as_ref()
    }

    /// The schema of its keys.
    pub fn key_source(&self) -> Option<&SchemaHandle> {
        self.key_source.as_ref()
    }

    /// Whether every row of `other` can be put into this table, and mean the same there.
    pub fn accepts(&self, other: &Self) -> bool {
        let accepts = |own: &Option<Arc<Columns>>, other: &Option<Arc<Columns>>| {
            other.as_ref().is_none_or(|other| own.as_ref().is_some_and(|own| own.accepts(other)))
        };
        accepts(&self.values, &other.values) && accepts(&self.keys, &other.keys)
    }

    /// Refuses `other` unless its [join](Self::join) with this table is this table.
    pub fn check_holds(&self, other: &Self) -> value::Result<()> {
        join::check_holds(self.arrow.fields(), other.arrow.fields())
    }

    /// Without a `value` it is the table for tombstones, which name no schema.
    pub(super) fn new(
        value: Option<(&SchemaHandle, &Arc<Columns>)>,
        key: Option<(&SchemaHandle, &Arc<Columns>)>,
        layout: &Layout,
    ) -> value::Result<Arc<Self>> {
        let ((source, values), (key_source, keys)) = (value.unzip(), key.unzip());
        // A tombstone is null in all of them, and so is a row whose key has no schema in those of the key.
        let nullable = |field: &FieldRef| Field::clone(field).with_nullable(true);
        let own = values.iter().flat_map(|values| values.fields());
        let mut fields: Vec<_> = own.map(|field| Arc::new(nullable(&layout.escape(field)))).collect();
        fields.extend(layout.has_changes.then(changes::fields).into_iter().flatten());
        fields.extend(Envelope::Table.fields());
        fields.extend(values.iter().flat_map(|values| values.nanos()).map(Arc::new));
        let of_keys = keys.iter().flat_map(|keys| keys.fields().iter().map(nullable).chain(keys.nanos()));
        fields.extend(of_keys.map(|field| Arc::new(field.clone().with_name(format!("{KEY_PREFIX}{}", field.name())))));

        let mut names = HashSet::default();
        if let Some(twice) = fields.iter().find(|field| !names.insert(field.name())) {
            return Err(Error::schema(format_args!("two timestamps would share the column {}", twice.name())));
        }
        let table = Self {
            values: values.cloned(),
            keys: keys.cloned(),
            source: source.filter(|_| !layout.has_changes).cloned(),
            key_source: key_source.cloned(),
            ..Self::with(fields)
        };
        layout.check_depth(table.arrow.fields()).map(|()| Arc::new(table))
    }

    fn with(fields: Vec<FieldRef>) -> Self {
        let sequence = fields.iter().rposition(|field| field.name() == SEQUENCE).expect("the envelope has it");
        Self { values: None, keys: None, arrow: Schema::new(fields).into(), sequence, source: None, key_source: None }
    }
}

impl Columns {
    /// Whether each value that `other` can hold means the same in these columns.
    pub fn accepts(&self, other: &Self) -> bool {
        join::accepts(&self.root, &other.root)
    }
}

/// How many levels of fields there are. The entries of a map are one of them.
pub fn depth(fields: &Fields) -> usize {
    let within = |data_type: &DataType| match data_type {
        DataType::Struct(fields) => depth(fields),
        DataType::List(item) | DataType::Map(item, _) => depth(&[item.clone()].into()),
        _ => 0,
    };
    fields.iter().map(|field| 1 + within(field.data_type())).max().unwrap_or(0)
}
