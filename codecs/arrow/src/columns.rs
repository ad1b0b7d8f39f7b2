//! The columns of a [`Type`]. The mapping and its `krabka.*` metadata are those of krabka-streams-java.

use std::mem::discriminant;
use std::sync::Arc;

use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit,
};
use foldhash::HashSet;
use schemaduct_value::types::{Implied, Language, Meaning, REST, Shape};
use schemaduct_value::{Error, ErrorKind, Label, NameIndex, Result, TemporalKind, TemporalType, Type, Unit};

use crate::extended::Extended;
use crate::text_time::TimeColumn;
use crate::{Options, TimestampUnit};

/// Marks a column of JSON text in the format's own encoding: proto3 JSON, Avro's, or that of a JSON Schema.
pub(crate) const JSON: &str = "krabka.json";
/// Marks a column that holds Avro records in schemaduct's JSON form, which Avro's own JSON reader would misread.
pub(crate) const JSON_FORM: &str = "schemaduct.json";
/// Marks a struct whose children are the branches of a union.
pub(crate) const UNION: &str = "krabka.avro.union";
/// Marks a column of the names of a Protobuf enum.
pub(crate) const PROTO_ENUM: &str = "krabka.proto.enum";
/// Gives the oneof of a Protobuf field.
pub(crate) const ONEOF: &str = "krabka.proto.oneof";
/// The child that pads a struct with none.
pub(crate) const PADDING: &str = "__empty";
/// The only column of a type that is no record.
pub(crate) const VALUE: &str = "value";
/// What the name of a column of [nanoseconds](Columns::nanos) begins with.
pub(crate) const NANOS: &str = "__nanos";
/// What that of a column of the [texts of times](crate::text_time) begins with.
pub(crate) const TEXTS: &str = "__text__";
/// What that of a column of the [whole days of times](crate::extended) begins with.
pub(crate) const DAYS: &str = "__days__";

/// A type that is used twice at each of many levels has exponentially many columns.
const MAX_COLUMNS: usize = 20_000;

/// The columns that hold the values of one type: one for each field of a record.
#[derive(Debug)]
pub struct Columns {
    pub(crate) root: Column,
    schema: SchemaRef,
}

/// A column, with the type of its values.
#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) field: FieldRef,
    pub(crate) value: Type,
    /// What it holds where its record leaves it out.
    pub(crate) implied: Implied,
    /// The fields of a record, the branches of a union, the item of a list, or the key and value of a map.
    pub(crate) children: Vec<Column>,
    /// The name and position of each child.
    pub(crate) labels: Vec<Label>,
    pub(crate) positions: NameIndex,
}

/// What fills the columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Input {
    /// A format's reader, straight from the message.
    Messages,
    /// Decoded values.
    Values,
}

impl Columns {
    /// The columns for a record type.
    pub(crate) fn new(record: &Type, input: Input, options: Options) -> Result<Self> {
        let mut builder = Builder { options, input, records: Vec::new(), count: 0 };
        let children = builder.fields(record, 0)?;
        let field = Field::new_struct("", fields_of(&children), false);
        let schema = Schema::new(fields_of(&children)).into();
        Ok(Self { root: Column::new(field, record.clone(), children), schema })
    }

    /// Their names and Arrow types.
    pub fn arrow_schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The type of the record whose fields they hold.
    pub fn record_type(&self) -> &Type {
        &self.root.value
    }

    /// Whether `fields` have the names and types that a bridge for this type gives, whatever its options.
    pub fn describe<'a>(&self, fields: impl Iterator<Item = (&'a str, &'a DataType)>) -> bool {
        self.root.has_children(fields.collect())
    }

    pub(crate) fn fields(&self) -> &Fields {
        self.schema.fields()
    }

    /// A further column for each timestamp that is finer than its own column's microseconds, with the last three
    /// digits of its nanoseconds. For a timestamp within lists or maps, it is a list of those of the whole row.
    ///
    /// A time that was [given as text](crate::text_time) has such a column too, with that text, and so has one that
    /// [may be outside the day](crate::extended), with its whole days.
    pub(crate) fn nanos(&self) -> Vec<Field> {
        fn collect(column: &Column, name: &str, is_repeated: bool, found: &mut Vec<Field>) {
            if let Some((prefix, data_type)) = column.remainder() {
                let name = remainder_name(prefix, name);
                let item = Field::new("item", data_type, true);
                found.push(if is_repeated { Field::new_list(name, item, true) } else { item.with_name(name) });
            }
            let is_struct = matches!(column.field.data_type(), DataType::Struct(_));
            for child in &column.children {
                collect(child, &nanos_name(name, &column.field, &child.field), is_repeated || !is_struct, found);
            }
        }
        let mut found = Vec::new();
        collect(&self.root, NANOS, false, &mut found);
        found
    }
}

impl Column {
    fn new(field: Field, value: Type, children: Vec<Self>) -> Self {
        let labels: Vec<_> = children.iter().zip(0..).map(|(child, at)| Label::new(child.field.name(), at)).collect();
        let mut positions = NameIndex::default();
        labels.iter().for_each(|label| _ = positions.insert(label.text(), label.index()));
        Self { field: field.into(), value, implied: Implied::Null, children, labels, positions }
    }

    /// Whether it holds its values as JSON text.
    pub(crate) fn is_json(&self) -> bool {
        is_marked(&self.field, JSON) || is_marked(&self.field, JSON_FORM)
    }

    /// Whether a JSON Schema has declared its type.
    pub(crate) fn has_json_schema(&self) -> bool {
        self.value.language() == Some(Language::JsonSchema)
    }

    /// The position of its child [`REST`].
    pub(crate) fn rest(&self) -> Option<usize> {
        self.has_json_schema().then(|| self.positions.get(REST))?.filter(|&rest| self.children[rest].is_json())
    }

    /// Whether its values can have digits that are finer than its unit.
    pub(crate) fn is_cut(&self) -> bool {
        *self.value.shape() == Shape::Instant
            && matches!(self.field.data_type(), DataType::Timestamp(TimeUnit::Microsecond, _))
    }

    /// If its values can have a part that only a [further column](Columns::nanos) holds, the prefix and type of that.
    pub(crate) fn remainder(&self) -> Option<(&'static str, DataType)> {
        if self.is_cut() {
            Some((NANOS, DataType::Int16))
        } else if Extended::of(self).is_some_and(Extended::has_days) {
            Some((DAYS, DataType::Int32))
        } else {
            TimeColumn::of_field(&self.field).map(|_| (TEXTS, DataType::Utf8))
        }
    }

    fn has_children(&self, mut fields: Vec<(&str, &DataType)>) -> bool {
        fields.retain(|&(name, _)| name != PADDING || !self.children.is_empty());
        let has_names = matches!(self.field.data_type(), DataType::Struct(_));
        let is_child = |(child, (name, found)): (&Self, (&str, &DataType))| {
            let has_type = match (child.value.shape(), child.field.data_type(), found) {
                (Shape::Instant, _, DataType::Timestamp(..)) | (Shape::Fixed(0), _, DataType::FixedSizeBinary(0)) => {
                    true
                }
                (_, own, _) if own.is_nested() && discriminant(own) == discriminant(found) => child
                    .has_children(children(found).iter().map(|field| (&**field.name(), field.data_type())).collect()),
                (_, own, _) => own == found,
            };
            has_type && (!has_names || child.field.name() == name)
        };
        fields.len() == self.children.len() && self.children.iter().zip(fields).all(is_child)
    }

    fn map_field(self, change: impl FnOnce(Field) -> Field) -> Self {
        Self { field: change(Arc::unwrap_or_clone(self.field)).into(), ..self }
    }
}

struct Builder {
    options: Options,
    input: Input,
    /// The records around the present column. One of them within itself is held as JSON text.
    records: Vec<Type>,
    count: usize,
}

impl Builder {
    fn fields(&mut self, record: &Type, depth: usize) -> Result<Vec<Column>> {
        let Shape::Record(fields) = record.shape() else {
            return Err(Error::schema(format_args!("only a record has columns, and this is a {record}")));
        };
        self.records.push(record.clone());
        let columns = fields.iter().map(|field| {
            let column = self.column(&field.name, record.follow(field.link), depth + 1);
            let column = Column { implied: field.implied, ..column.map_err(|error| error.in_field(&field.name))? };
            Ok(column.map_field(|arrow| field.oneof.iter().fold(arrow, |arrow, oneof| marked(arrow, ONEOF, oneof))))
        });
        let columns = columns.collect();
        self.records.pop();
        columns
    }

    fn column(&mut self, name: &str, value: Type, depth: usize) -> Result<Column> {
        if let Shape::Union(branches) = value.shape()
            && let [only] = &branches[..]
        {
            return self.column(name, value.follow(only.link).with_nullable(value.is_nullable()), depth);
        }
        self.count += 1;
        if self.count > MAX_COLUMNS {
            return Err(Error::new(ErrorKind::Limit, format_args!("the schema has over {MAX_COLUMNS} columns")));
        }
        self.options.limits.check_nesting(depth)?;
        let is_recursive = self.records.iter().any(|outer| outer.is_same_node(&value));
        let children = if is_recursive { Vec::new() } else { self.children(&value, depth)? };
        let data_type = if is_recursive { DataType::Utf8 } else { self.data_type(&value, &children)? };
        let field = Field::new(name, data_type, value.is_nullable() || *value.shape() == Shape::Null);
        Ok(Column::new(self.describe(field, &value, is_recursive), value, children))
    }

    fn children(&mut self, value: &Type, depth: usize) -> Result<Vec<Column>> {
        let mut child = |name: &str, of: Type| self.column(name, of, depth + 1);
        match value.shape() {
            &Shape::List(item) => Ok(vec![child("item", value.follow(item))?]),
            &Shape::Map { key, value: item } => {
                Ok(vec![child("key", value.follow(key))?, child("value", value.follow(item))?])
            }
            Shape::Union(branches) => {
                let mut names = HashSet::default();
                let columns = branches.iter().map(|branch| match &branch.name {
                    name if names.insert(name) => child(name, value.follow(branch.link).with_nullable(true)),
                    name => Err(Error::schema(format_args!("two branches of the union would be the column {name}"))),
                });
                columns.collect()
            }
            Shape::Record(_) => self.fields(value, depth),
            _ => Ok(Vec::new()),
        }
    }

    fn data_type(&self, value: &Type, children: &[Column]) -> Result<DataType> {
        Ok(match *value.shape() {
            Shape::String if let Some(time) = TimeColumn::of_type(value) => temporal(time.temporal_type()),
            Shape::Int64 if let Some(&Meaning::Duration(unit)) = value.meaning() => {
                DataType::Duration(if unit == Unit::Nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond })
            }
            Shape::Null => DataType::Null,
            Shape::Boolean => DataType::Boolean,
            Shape::Int32 => DataType::Int32,
            Shape::Int64 | Shape::UInt32 => DataType::Int64,
            Shape::UInt64 => DataType::UInt64,
            Shape::Float32 => DataType::Float32,
            Shape::Float64 => DataType::Float64,
            Shape::String | Shape::Enum { .. } | Shape::Uuid | Shape::BigDecimal | Shape::Json => DataType::Utf8,
            // Parquet has no fixed size of 0.
            Shape::Bytes | Shape::Fixed(0) => DataType::Binary,
            Shape::Fixed(size) => {
                self.options.limits.check_message(size)?;
                DataType::FixedSizeBinary(size.try_into().map_err(Error::schema)?)
            }
            Shape::Decimal { precision, scale } => decimal(precision, scale),
            Shape::Temporal(temporal_type) => temporal(temporal_type),
            Shape::Instant => {
                let unit = if self.options.timestamp_unit == TimestampUnit::Nanos { Unit::Nanos } else { Unit::Micros };
                temporal(TemporalType { kind: TemporalKind::Timestamp, unit })
            }
            Shape::List(_) => DataType::List(children[0].field.clone()),
            Shape::Map { .. } => DataType::Map(Field::new_struct("entries", fields_of(children), false).into(), false),
            Shape::Record(_) if children.is_empty() && self.options.pad_empty_structs => {
                DataType::Struct(vec![Field::new(PADDING, DataType::Boolean, true)].into())
            }
            Shape::Record(_) | Shape::Union(_) => DataType::Struct(fields_of(children)),
        })
    }

    /// Adds the metadata that says what the Arrow type does not.
    fn describe(&self, field: Field, value: &Type, is_recursive: bool) -> Field {
        let name = value.name().unwrap_or_default();
        match (value.language(), value.shape()) {
            (Some(Language::Protobuf), shape) if is_recursive || *shape == Shape::Json => {
                marked(marked(field, JSON, "true"), "krabka.proto.message", name)
            }
            (Some(Language::JsonSchema), shape) if is_recursive || *shape == Shape::Json => marked(field, JSON, "true"),
            _ if is_recursive && self.input == Input::Messages => marked(field, JSON, "true"),
            (_, shape) if is_recursive || *shape == Shape::Json => marked(field, JSON_FORM, "true"),
            (Some(Language::Protobuf), Shape::Enum { .. }) => marked(field, PROTO_ENUM, name),
            (Some(Language::Protobuf), _) if name.starts_with("google.protobuf.") && name.ends_with("Value") => {
                marked(field, "krabka.proto.wrapper", name)
            }
            (Some(Language::Avro), Shape::Enum { symbols, .. }) => {
                marked(marked(field, "krabka.avro.enum", name), "krabka.avro.enum.symbols", symbols.join(","))
            }
            _ if let Some(time) = TimeColumn::of_type(value) => time.mark(field),
            (_, Shape::Temporal(_)) => Extended::mark(field, value, &self.options),
            (_, Shape::Fixed(_)) => marked(field, "krabka.avro.fixed", name),
            (_, Shape::Uuid) => marked(field, "krabka.avro.logical", "uuid"),
            (_, Shape::Union(_)) => marked(field, UNION, "true"),
            _ => field,
        }
    }
}

fn temporal(TemporalType { kind, unit }: TemporalType) -> DataType {
    let unit = match unit {
        Unit::Days => return DataType::Date32,
        Unit::Millis => TimeUnit::Millisecond,
        Unit::Micros => TimeUnit::Microsecond,
        Unit::Nanos => TimeUnit::Nanosecond,
    };
    match kind {
        TemporalKind::Time if unit == TimeUnit::Millisecond => DataType::Time32(unit),
        TemporalKind::Time => DataType::Time64(unit),
        _ => DataType::Timestamp(unit, (kind == TemporalKind::Timestamp).then(|| "UTC".into())),
    }
}

/// A valid scale is no larger than its precision. A decimal with more digits than Arrow has is text.
fn decimal(precision: u32, scale: u32) -> DataType {
    match u8::try_from(precision) {
        Ok(precision @ ..=DECIMAL128_MAX_PRECISION) => DataType::Decimal128(precision, scale as i8),
        Ok(precision @ ..=DECIMAL256_MAX_PRECISION) => DataType::Decimal256(precision, scale as i8),
        _ => DataType::Utf8,
    }
}

fn fields_of(columns: &[Column]) -> Fields {
    columns.iter().map(|column| column.field.clone()).collect()
}

/// The name under which the nanoseconds within `child` are kept, if those within `parent` are under `name`.
pub(crate) fn nanos_name(name: &str, parent: &Field, child: &Field) -> String {
    match parent.data_type() {
        DataType::Struct(_) => format!("{name}__{}", child.name()),
        _ => name.into(),
    }
}

/// The name of a time's further column that begins with `prefix`, if its nanoseconds would be under `name`.
pub(crate) fn remainder_name(prefix: &str, name: &str) -> String {
    let path = name.strip_prefix(NANOS).and_then(|path| path.strip_prefix("__")).filter(|_| prefix != NANOS);
    path.map_or_else(|| name.into(), |path| format!("{prefix}{path}"))
}

/// Whether a name is like that of a [further column](Columns::nanos).
pub(crate) fn is_remainder(name: &str) -> bool {
    [NANOS, TEXTS, DAYS].iter().any(|prefix| name.starts_with(prefix))
}

/// The columns directly within one. Those of a map are its key and its value.
pub(crate) fn children(data_type: &DataType) -> Fields {
    match data_type {
        DataType::Struct(fields) => fields.clone(),
        DataType::List(item) => [item.clone()].into(),
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => Fields::empty(),
    }
}

pub(crate) fn marked(mut field: Field, key: &str, value: impl Into<String>) -> Field {
    field.metadata_mut().insert(key.to_owned(), value.into());
    field
}

pub(crate) fn is_marked(field: &Field, key: &str) -> bool {
    field.metadata().contains_key(key)
}
