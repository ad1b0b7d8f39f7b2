//! A parsed schema: a graph of types, held in one list.

mod connect;
mod defaults;
mod infer;
mod need;
mod parse;
mod print;
mod types;

use std::fmt;

use foldhash::{HashMap, HashSet};
use schemaduct_value::connect::DecimalType;
use schemaduct_value::{Limits, NameIndex, Object, Result, TemporalKind, TemporalType, Unit, Value};

pub(crate) use self::connect::Composite;
pub(crate) use defaults::Defaults;
pub use infer::Inference;
pub use parse::{TypeNames, without_comments};

/// An Avro schema, with the types that it refers to.
#[derive(Clone, Debug)]
pub struct Schema {
    types: Vec<Type>,
    root: TypeId,
}

impl Schema {
    /// Parses a schema. `references` are the texts of the schemas whose types it names, dependencies first.
    ///
    /// Names and defaults are not validated, since registries hold schemas that strict parsers refuse. A bad default
    /// is an error when it is needed, and an invalid logical type counts as its base type.
    pub fn parse<'a>(text: &str, references: impl IntoIterator<Item = &'a str>, limits: &Limits) -> Result<Self> {
        let mut parser = parse::Parser::new(limits);
        for reference in references {
            parser.document(reference)?;
        }
        let root = parser.document(text)?;
        Ok(Self { types: parser.finish()?, root })
    }

    /// The schema as compact JSON that stands alone: referenced types are defined where they are first used.
    pub fn to_json(&self, limits: &Limits) -> Result<String> {
        let json = print::Printer { limits, defined: Default::default() }.print(self.root(), "", 0)?.to_string();
        limits.check_schema(json.len()).map(|()| json)
    }

    /// Whether a whole datum can be binary data, which its JSON form does not tell from a string.
    pub fn can_be_bytes(&self) -> bool {
        let is_bytes =
            |&id: &TypeId| matches!(self.types[id], Type { base: Base::Bytes | Base::Fixed(_), logical: None, .. });
        matches!(&self.root().base, Base::Union(branches) if branches.iter().any(is_bytes)) || is_bytes(&self.root)
    }

    /// The types that are used in more than one place, by their identity.
    pub(crate) fn reused_types(&self) -> HashMap<*const Type, TypeId> {
        let mut uses = vec![self.root];
        for known in &self.types {
            match &known.base {
                Base::Array(inner) | Base::Map(inner) => uses.push(*inner),
                Base::Union(branches) => uses.extend(branches),
                Base::Record(record) => uses.extend(record.fields.iter().map(|field| field.type_id)),
                _ => {}
            }
        }
        let mut seen = HashSet::default();
        uses.into_iter().filter(|&id| !seen.insert(id)).map(|id| (self.root().to(id).identity(), id)).collect()
    }

    /// The type of a whole datum.
    pub fn root(&self) -> Node<'_> {
        Node { schema: self, id: self.root }
    }

    /// Whether a whole datum can be an array.
    pub fn can_be_array(&self) -> bool {
        let (root, is_array) = (self.root(), |node: Node<'_>| matches!(node.base, Base::Array(_)));
        match &root.base {
            Base::Union(branches) => branches.iter().any(|&branch| is_array(root.to(branch))),
            _ => is_array(root),
        }
    }
}

/// Names a type within its schema. See [`Node::to`].
pub type TypeId = usize;

/// One type of a schema.
#[derive(Clone, Debug)]
pub struct Type {
    /// How its values are stored.
    pub base: Base,
    /// What they stand for, if the schema validly says so.
    pub logical: Option<Logical>,
    /// Records, enums and fixed types have one.
    pub name: Option<Name>,
    /// The rest of the definition, kept for printing: the doc, aliases, the logical type, custom attributes.
    attributes: Object,
    /// What Kafka Connect or Debezium calls it, once [`Schema::with_connect_types`] has looked.
    connect: Option<schemaduct_value::connect::Logical>,
    /// Whether `logical` comes from that, and is not declared.
    pub(crate) is_inferred: bool,
}

/// How the values of a type are stored.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "these are the names in Avro's specification")]
pub enum Base {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum { symbols: Vec<String>, default: Option<usize> },
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record(Record),
}

/// A logical type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the names in Avro's specification")]
pub enum Logical {
    Temporal(TemporalType),
    Decimal {
        precision: u32,
        scale: u32,
    },
    BigDecimal,
    Uuid,
    Duration,
    /// Kafka Connect's decimal, where the schema declares no valid one.
    ConnectDecimal(DecimalType),
    /// A record of Debezium's that stands for a single value.
    Composite(schemaduct_value::connect::Composite),
}

/// What a named type is called.
#[derive(Clone, Debug)]
pub struct Name {
    /// With its namespace.
    pub full: String,
    pub(crate) aliases: Vec<String>,
}

/// The content of a record type.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// In their order on the wire.
    pub fields: Vec<Field>,
    /// The index of each field by its [key](Field::key).
    pub(crate) keys: NameIndex,
}

/// A field of a record.
#[derive(Clone, Debug)]
pub struct Field {
    pub(crate) name: String,
    pub(crate) aliases: Vec<String>,
    /// Its type.
    pub type_id: TypeId,
    pub(crate) default: Option<Value>,
    attributes: Object,
}

/// The attribute of a field that holds its key in the JSON form, where that is no valid Avro name.
const KEY_ATTRIBUTE: &str = "schemaduct.key";

/// The parts of a duration, in their order on the wire.
pub(crate) const DURATION_PARTS: [&str; 3] = ["months", "days", "milliseconds"];

const TEMPORAL_TYPES: [(&str, TemporalKind, Unit); 9] = [
    ("date", TemporalKind::Date, Unit::Days),
    ("time-millis", TemporalKind::Time, Unit::Millis),
    ("time-micros", TemporalKind::Time, Unit::Micros),
    ("timestamp-millis", TemporalKind::Timestamp, Unit::Millis),
    ("timestamp-micros", TemporalKind::Timestamp, Unit::Micros),
    ("timestamp-nanos", TemporalKind::Timestamp, Unit::Nanos),
    ("local-timestamp-millis", TemporalKind::LocalTimestamp, Unit::Millis),
    ("local-timestamp-micros", TemporalKind::LocalTimestamp, Unit::Micros),
    ("local-timestamp-nanos", TemporalKind::LocalTimestamp, Unit::Nanos),
];

impl Field {
    /// What the field is called in the JSON form.
    #[inline]
    pub fn key(&self) -> &str {
        self.attributes.get(KEY_ATTRIBUTE).and_then(Value::as_str).unwrap_or(&self.name)
    }
}

impl Type {
    fn new(base: Base) -> Self {
        Self { base, logical: None, name: None, attributes: Object::default(), connect: None, is_inferred: false }
    }

    /// The full name of a named type, otherwise the base type's.
    pub fn branch_name(&self) -> &str {
        self.name.as_ref().map_or(self.base.name(), |name| &name.full)
    }

    /// The name with its logical type, as Go's libraries spell it: `long.timestamp-millis`.
    pub(crate) fn qualified_name(&self) -> String {
        self.logical_name().filter(|_| self.name.is_none()).unwrap_or_else(|| self.branch_name().into())
    }

    /// The base type with the logical type, even of a named type: `fixed.decimal`.
    pub(crate) fn logical_name(&self) -> Option<String> {
        Some(format!("{}.{}", self.base.name(), self.logical.filter(|_| !self.is_inferred)?.name()))
    }

    pub(crate) fn attribute(&self, key: &str) -> Option<&Value> {
        self.attributes.get(key)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.base.name())?;
        if let Base::Fixed(size) = self.base {
            write!(f, "({size})")?;
        }
        if let Some(name) = &self.name {
            write!(f, " {}", name.full.escape_debug())?;
        }
        match self.logical {
            Some(Logical::Decimal { precision, scale }) => write!(f, " as decimal({precision}, {scale})"),
            Some(logical) => write!(f, " as {}", logical.name()),
            None => Ok(()),
        }
    }
}

impl Base {
    fn primitive(name: &str) -> Option<Self> {
        let primitives =
            [Self::Null, Self::Boolean, Self::Int, Self::Long, Self::Float, Self::Double, Self::Bytes, Self::String];
        primitives.into_iter().find(|base| base.name() == name)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Fixed(_) => "fixed",
            Self::Enum { .. } => "enum",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
            Self::Record(_) => "record",
        }
    }
}

impl Logical {
    fn name(self) -> &'static str {
        match self {
            Self::Temporal(TemporalType { kind, unit }) => {
                let entry = TEMPORAL_TYPES.iter().find(|entry| (entry.1, entry.2) == (kind, unit));
                // Only Debezium has a type that Avro lacks.
                entry.map_or("time-nanos", |entry| entry.0)
            }
            Self::Decimal { .. } | Self::ConnectDecimal(_) => "decimal",
            Self::Composite(_) => "a single value",
            Self::BigDecimal => "big-decimal",
            Self::Uuid => "uuid",
            Self::Duration => "duration",
        }
    }
}

/// A type together with its schema, so that the types within it can be reached.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    schema: &'a Schema,
    id: TypeId,
}

impl<'a> Node<'a> {
    /// Another type of the same schema.
    pub fn to(self, id: TypeId) -> Self {
        Self { id, ..self }
    }

    pub(crate) fn get(self) -> &'a Type {
        &self.schema.types[self.id]
    }

    pub(crate) fn schema(self) -> &'a Schema {
        self.schema
    }

    /// What tells this type from any other, in this schema or another.
    pub(crate) fn identity(self) -> *const Type {
        self.get()
    }
}

impl std::ops::Deref for Node<'_> {
    type Target = Type;

    fn deref(&self) -> &Type {
        self.get()
    }
}
