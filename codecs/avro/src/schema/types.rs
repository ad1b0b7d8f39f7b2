//! A schema as a format-neutral [`Type`].

use schemaduct_value::types::{self, Branch, Implied, Language, Link, Shape, Type};
use schemaduct_value::{Limits, TemporalKind, TemporalType, Unit, Value, connect};

use super::{Base, DURATION_PARTS, Defaults, Field, Logical, Node, Record, Schema, TypeId};
use crate::decode::default_value;
use crate::representation::Representation;
use crate::union::Wrap;
use crate::{Dialect, Unions};

impl Schema {
    /// The type of the values that a decoder gives.
    pub fn value_type(&self, unions: Unions) -> Type {
        self.type_in(Representation::Values(unions))
    }

    /// The type of the values that a decoder gives in `dialect`.
    pub fn dialect_type(&self, dialect: Dialect) -> Type {
        self.type_in(Representation::of_values(dialect, Unions::Auto))
    }

    /// The type of the values that a decoder for columns gives.
    pub fn column_type(&self) -> Type {
        self.type_in(Representation::Columns { drop_unknown: false })
    }

    /// A record with one field, of this schema's type. Its data is the same, byte for byte.
    pub fn in_record(&self, field: &str) -> Self {
        let (name, attributes) = (field.into(), Default::default());
        let fields = vec![Field { name, aliases: Vec::new(), type_id: self.root, default: None, attributes }];
        let mut record = Record { fields, ..Record::default() };
        record.keys.insert(field, 0);
        let types = self.types.iter().cloned().chain([super::Type::new(Base::Record(record))]).collect();
        Self { types, root: self.types.len() }
    }

    /// Each type keeps its position. After them come the keys of maps, and the parts of durations.
    fn type_in(&self, representation: Representation) -> Type {
        let converter = Converter { schema: self, representation };
        let nodes = self.types.iter().enumerate().map(|(id, avro)| types::Node {
            shape: converter.shape(self.root().to(id)),
            name: avro.name.as_ref().map(|name| name.full.clone()),
            language: Some(Language::Avro),
            meaning: converter.connect(avro).and_then(connect::Logical::meaning),
        });
        Type::new(nodes.chain([Shape::String.into(), Shape::UInt32.into()]).collect(), converter.link(self.root))
    }
}

struct Converter<'a> {
    schema: &'a Schema,
    representation: Representation,
}

impl Converter<'_> {
    fn shape(&self, node: Node<'_>) -> Shape {
        let [key, part] = [0, 1].map(|extra| Link { node: self.schema.types.len() + extra, is_nullable: false });
        match (&node.base, self.representation.logical(node)) {
            (_, Some(Logical::Temporal(TemporalType { unit, .. }))) if self.representation.is_native() => {
                let unit = if unit == Unit::Days { Unit::Millis } else { unit };
                Shape::Temporal(TemporalType { kind: TemporalKind::Timestamp, unit })
            }
            (_, Some(Logical::Temporal(temporal_type))) => Shape::Temporal(temporal_type),
            (_, Some(Logical::Decimal { precision, scale })) => Shape::Decimal { precision, scale },
            (_, Some(Logical::BigDecimal)) => Shape::BigDecimal,
            (_, Some(Logical::Uuid)) => Shape::Uuid,
            (_, Some(Logical::Duration)) => {
                let field = |name: &str| types::Field::new(name, part, Implied::Other);
                Shape::Record(DURATION_PARTS.map(field).into())
            }
            (_, Some(Logical::ConnectDecimal(decimal))) => decimal.shape(),
            (_, Some(Logical::Composite(composite))) => composite.shape(),
            (Base::String, _) if node.logical == Some(Logical::Uuid) => Shape::Uuid,
            (Base::String, _) if node.connect == Some(connect::Logical::Uuid) => Shape::Uuid,
            (Base::Null, _) => Shape::Null,
            (Base::Boolean, _) => Shape::Boolean,
            (Base::Int, _) => Shape::Int32,
            (Base::Long, _) => Shape::Int64,
            (Base::Float, _) => Shape::Float32,
            (Base::Double, _) => Shape::Float64,
            (Base::Bytes | Base::Fixed(_), _) if self.representation.is_avro_json() => Shape::String,
            (Base::Bytes, _) => Shape::Bytes,
            (Base::String, _) => Shape::String,
            (&Base::Fixed(size), _) => Shape::Fixed(size),
            (Base::Enum { symbols, .. }, _) => Shape::Enum { symbols: symbols.clone(), is_open: false },
            (&Base::Array(item), _) => Shape::List(self.link(item)),
            (&Base::Map(value), _) => Shape::Map { key, value: self.link(value) },
            (Base::Record(record), _) => Shape::Record(record.fields.iter().map(|field| self.field(field)).collect()),
            (Base::Union(ids), _) => match self.branches(node, ids) {
                branches if branches.is_empty() => Shape::Null,
                branches => Shape::Union(branches),
            },
        }
    }

    fn field(&self, field: &Field) -> types::Field {
        let link = self.link(field.type_id);
        let is_null = link.is_nullable && matches!(field.default, None | Some(Value::Null));
        let implied = if is_null { Implied::Null } else { Implied::Other };
        types::Field { default: self.default(field), ..types::Field::new(field.key(), link, implied) }
    }

    fn connect<'t>(&self, of: &'t super::Type) -> Option<&'t connect::Logical> {
        of.connect.as_ref().filter(|_| !self.representation.is_avro_json())
    }

    /// A named type can be large, and be used by many fields, so a default is decoded only if it needs none.
    fn default(&self, field: &Field) -> Option<Value> {
        let (default, root) = (field.default.as_ref().filter(|&default| *default != Value::Null)?, self.schema.root());
        match (self.representation, default) {
            (Representation::Columns { .. }, _) => None,
            _ if is_small(root.to(field.type_id)) => {
                let bytes = Defaults::new(Limits::default()).of(root, field)?.ok()?;
                default_value(root.to(field.type_id), &bytes, self.representation)
            }
            (_, Value::List(items)) if items.is_empty() => Some(default.clone()),
            (_, Value::String(_)) if matches!(root.to(self.link(field.type_id).node).base, Base::Enum { .. }) => {
                Some(default.clone())
            }
            _ => None,
        }
    }

    /// A union of one bare type, with or without null, is that type.
    fn link(&self, id: TypeId) -> Link {
        let node = self.schema.root().to(id);
        let Base::Union(ids) = &node.base else {
            return Link { node: id, is_nullable: matches!(node.base, Base::Null) };
        };
        let branches = self.branches(node, ids);
        let is_nullable = branches.len() < ids.len();
        match &branches[..] {
            [only] if !only.is_wrapped => Link { is_nullable, ..only.link },
            _ => Link { node: id, is_nullable },
        }
    }

    /// Those that are not null. None is itself a union.
    fn branches(&self, union: Node<'_>, ids: &[TypeId]) -> Vec<Branch> {
        let form = self.representation.union_form(union, ids, false);
        let branches = ids.iter().zip(&form.branches).filter(|&(&id, _)| !matches!(union.to(id).base, Base::Null));
        let branches = branches.map(|(&node, branch)| Branch {
            name: branch.label.text().to_string(),
            link: Link { node, is_nullable: false },
            is_wrapped: branch.wrap == Wrap::Always,
        });
        branches.collect()
    }
}

fn is_small(node: Node<'_>) -> bool {
    match &node.base {
        Base::Record(_) | Base::Enum { .. } => matches!(node.logical, Some(Logical::Composite(_))),
        Base::Array(inner) | Base::Map(inner) => is_small(node.to(*inner)),
        Base::Union(branches) => branches.iter().all(|&branch| is_small(node.to(branch))),
        _ => true,
    }
}
