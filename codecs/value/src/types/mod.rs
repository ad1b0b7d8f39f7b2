//! The type of a decoded value, whichever format declared it.
//!
//! A schema can be recursive, so a [`Type`] is a place in a shared list of [`Node`]s, which refer to each other by
//! position.

mod edit;
mod meaning;

use std::fmt;
use std::sync::Arc;

use foldhash::HashSet;

pub use self::meaning::Meaning;
use crate::{TemporalKind, TemporalType, Unit, Value};

/// The field of a JSON Schema's record that holds, as a JSON object, the members that have no other field. An optional
/// field that is null stands for a missing member, so one that is there and null is kept here too.
pub const REST: &str = "__rest";

/// The type of a value. It is cheap to clone. Comparing two walks them both.
#[derive(Clone, Debug)]
pub struct Type {
    nodes: Arc<[Node]>,
    link: Link,
}

/// A use of a node. [`Type::follow`] gives its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The node's position in its list.
    pub node: usize,
    /// Whether the value may be null instead.
    pub is_nullable: bool,
}

/// The definition of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// What its values are.
    pub shape: Shape,
    /// The full name that the schema gives it.
    pub name: Option<String>,
    /// The language of that schema.
    pub language: Option<Language>,
    /// What its values stand for.
    pub meaning: Option<Meaning>,
}

/// A language in which types are declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the formats' names")]
pub enum Language {
    Avro,
    Protobuf,
    JsonSchema,
}

/// What the values of a type are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the plain types have their usual names")]
pub enum Shape {
    Null,
    Boolean,
    Int32,
    Int64,
    UInt32,
    UInt64,
    Float32,
    Float64,
    String,
    Bytes,
    /// Exactly this many bytes.
    Fixed(usize),
    /// One of the symbols. An open enum may also hold a number that has none, and its first symbol stands for zero.
    Enum {
        symbols: Vec<String>,
        is_open: bool,
    },
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// A decimal whose scale varies from value to value.
    BigDecimal,
    /// A date, time or timestamp that counts ticks of one unit.
    Temporal(TemporalType),
    /// A timestamp in the years 1 to 9999, to the nanosecond. No 64-bit count of ticks holds them all.
    Instant,
    Uuid,
    List(Link),
    Map {
        key: Link,
        value: Link,
    },
    Record(Vec<Field>),
    /// One of several types. Null is not among them: it is in the [`Link`] to the union.
    Union(Vec<Branch>),
    /// Any JSON value.
    Json,
}

/// A field of a record.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its key in the decoded value.
    pub name: String,
    /// Its type.
    pub link: Link,
    /// What it holds in a record that leaves it out.
    pub implied: Implied,
    /// The group of fields of which at most one is set.
    pub oneof: Option<String>,
    /// The default that the schema declares, unless it is null, as a decoder would give it.
    pub default: Option<Value>,
}

/// The value of a field that a record leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implied {
    /// Null.
    Null,
    /// Zero, false, empty, or an enum's first symbol.
    Zero,
    /// The field is required, or has some other default.
    Other,
}

/// A branch of a union.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    /// The key of its wrapper.
    pub name: String,
    /// Its type.
    pub link: Link,
    /// Whether a decoder wraps all its values as `{"<name>": value}`. Other branches are wrapped only where a bare
    /// value would mean another one.
    pub is_wrapped: bool,
}

impl Type {
    /// The type at `link`.
    ///
    /// # Panics
    ///
    /// If a link leads outside `nodes`.
    pub fn new(nodes: Vec<Node>, link: Link) -> Self {
        let mut links = nodes.iter().flat_map(|node| node.shape.links()).chain([link]);
        assert!(links.all(|link| link.node < nodes.len()), "a link leads to no node");
        Self { nodes: nodes.into(), link }
    }

    /// The type of a shape that has no links.
    pub fn of(shape: Shape) -> Self {
        let is_nullable = shape == Shape::Null;
        Self::new(vec![shape.into()], Link { node: 0, is_nullable })
    }

    /// What its values are.
    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.node().shape
    }

    /// The full name that the schema gives it.
    pub fn name(&self) -> Option<&str> {
        self.node().name.as_deref()
    }

    /// The language of that schema.
    pub fn language(&self) -> Option<Language> {
        self.node().language
    }

    /// What its values stand for, beyond what their shape says.
    pub fn meaning(&self) -> Option<&Meaning> {
        self.node().meaning.as_ref()
    }

    /// Whether a value may be null.
    #[inline]
    pub fn is_nullable(&self) -> bool {
        self.link.is_nullable
    }

    /// The same type, with or without null.
    pub fn with_nullable(self, is_nullable: bool) -> Self {
        Self { link: Link { is_nullable, ..self.link }, ..self }
    }

    /// The type behind one of the links in its shape.
    pub fn follow(&self, link: Link) -> Self {
        Self { nodes: self.nodes.clone(), link }
    }

    /// Whether both are uses of the very same definition, as when a record occurs within itself.
    pub fn is_same_node(&self, other: &Self) -> bool {
        std::ptr::eq(self.node(), other.node())
    }

    #[inline]
    fn node(&self) -> &Node {
        &self.nodes[self.link.node]
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        let without_positions = |node: &Node| {
            let mut node = node.clone();
            node.shape.for_each_link(|link| link.node = 0);
            node
        };
        let (mut pending, mut seen) = (vec![(self.link, other.link)], HashSet::default());
        while let Some((left, right)) = pending.pop() {
            if seen.insert((left.node, right.node)) {
                let (left, right) = (&self.nodes[left.node], &other.nodes[right.node]);
                if without_positions(left) != without_positions(right) {
                    return false;
                }
                pending.extend(left.shape.links().into_iter().zip(right.shape.links()));
            }
        }
        self.is_nullable() == other.is_nullable()
    }
}

impl Eq for Type {}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.shape())?;
        self.name().map_or(Ok(()), |name| write!(f, " {}", name.escape_debug()))
    }
}

impl Field {
    /// A field that is in no group, and declares no default.
    pub fn new(name: impl Into<String>, link: Link, implied: Implied) -> Self {
        Self { name: name.into(), link, implied, oneof: None, default: None }
    }
}

/// Defaults are compared as they print, so that one of NaN equals itself.
impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        let printed = |field: &Self| field.default.as_ref().map(Value::to_string);
        (&self.name, self.link, self.implied, &self.oneof) == (&other.name, other.link, other.implied, &other.oneof)
            && printed(self) == printed(other)
    }
}

impl Eq for Field {}

impl From<Shape> for Node {
    fn from(shape: Shape) -> Self {
        Self { shape, name: None, language: None, meaning: None }
    }
}

impl Shape {
    /// Whether each value of `narrow` means the same in this shape, so that a table's column may be widened to it.
    /// Neither may have links.
    pub fn holds(&self, narrow: &Self) -> bool {
        match (self, narrow) {
            (_, Self::Null) | (Self::Int64, Self::Int32 | Self::UInt32) | (Self::Float64, Self::Float32) => true,
            (Self::Decimal { precision, scale }, Self::Decimal { precision: fewer, scale: same }) => {
                fewer <= precision && scale == same
            }
            (Self::Enum { symbols, is_open }, Self::Enum { symbols: used, is_open: was_open }) => {
                let symbols: HashSet<_> = symbols.iter().collect();
                is_open == was_open && used.iter().all(|symbol| symbols.contains(symbol))
            }
            _ => self == narrow,
        }
    }

    /// The links to the types directly within it.
    pub fn links(&self) -> Vec<Link> {
        match self {
            Self::List(item) => vec![*item],
            Self::Map { key, value } => vec![*key, *value],
            Self::Record(fields) => fields.iter().map(|field| field.link).collect(),
            Self::Union(branches) => branches.iter().map(|branch| branch.link).collect(),
            _ => Vec::new(),
        }
    }

    fn for_each_link(&mut self, mut change: impl FnMut(&mut Link)) {
        match self {
            Self::List(item) => change(item),
            Self::Map { key, value } => [key, value].into_iter().for_each(change),
            Self::Record(fields) => fields.iter_mut().for_each(|field| change(&mut field.link)),
            Self::Union(branches) => branches.iter_mut().for_each(|branch| change(&mut branch.link)),
            _ => {}
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Fixed(size) => return write!(f, "fixed({size})"),
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision}, {scale})"),
            Self::Temporal(TemporalType { kind, unit }) => {
                let kind = match kind {
                    TemporalKind::Date => "date",
                    TemporalKind::Time => "time",
                    TemporalKind::Timestamp => "timestamp",
                    TemporalKind::LocalTimestamp => "local-timestamp",
                };
                let unit = match unit {
                    Unit::Days => "",
                    Unit::Millis => "-millis",
                    Unit::Micros => "-micros",
                    Unit::Nanos => "-nanos",
                };
                return write!(f, "{kind}{unit}");
            }
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::UInt32 => "uint32",
            Self::UInt64 => "uint64",
            Self::Float32 => "float",
            Self::Float64 => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Enum { .. } => "enum",
            Self::BigDecimal => "big-decimal",
            Self::Instant => "timestamp",
            Self::Uuid => "uuid",
            Self::List(_) => "list",
            Self::Map { .. } => "map",
            Self::Record(_) => "record",
            Self::Union(_) => "union",
            Self::Json => "JSON",
        })
    }
}
