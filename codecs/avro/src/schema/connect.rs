//! The logical types of Kafka Connect and Debezium, whose names the converters put in the attribute `connect.name`.

use schemaduct_value::Value;
use schemaduct_value::connect::{self, Layout};

use super::{Base, Logical, Node, Schema, Type};

/// A record that stands for a single value.
#[derive(Clone, Debug)]
pub(crate) struct Composite {
    pub(crate) layout: Layout,
    /// How each of the layout's fields is stored.
    pub(crate) fields: Box<[Part]>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    /// If it is a union with null, which branch that is.
    pub(crate) null_branch: Option<u8>,
    pub(crate) is_long: bool,
}

impl Schema {
    /// The same schema, in which the types that Kafka Connect and Debezium name are logical types. A `logicalType` that it
    /// declares stays. It prints as it did, and its data is the same, byte for byte.
    #[must_use]
    pub fn with_connect_types(&self) -> Self {
        let types = (0..self.types.len()).map(|id| self.root().to(id).with_connect_type());
        Self { types: types.collect(), root: self.root }
    }

    /// Whether [`Self::with_connect_types`] would change it.
    pub fn has_connect_names(&self) -> bool {
        self.types.iter().any(|own| own.connect.is_none() && own.connect_type().is_some())
    }
}

impl Type {
    fn connect_type(&self) -> Option<connect::Logical> {
        let text = |key| self.attribute(key).and_then(Value::as_str);
        let (name, base) = (text("connect.name").or(self.name.as_ref().map(|name| &*name.full)), self.connect_base()?);
        name.and_then(|name| connect::Logical::of(name, base, self.attribute("connect.parameters")))
            .or_else(|| connect::Logical::of_width(text("connect.type").filter(|_| base == connect::Base::Int32)?))
    }

    fn connect_base(&self) -> Option<connect::Base> {
        match self.base {
            Base::Int => Some(connect::Base::Int32),
            Base::Long => Some(connect::Base::Int64),
            Base::Bytes => Some(connect::Base::Bytes),
            Base::String => Some(connect::Base::String),
            Base::Array(_) => Some(connect::Base::Array),
            Base::Record(_) => Some(connect::Base::Struct),
            _ => None,
        }
    }
}

impl Node<'_> {
    /// How a record is stored, if its logical type makes it a single value.
    pub(crate) fn composite(self) -> Option<Composite> {
        let Some(Logical::Composite(composite)) = self.logical else { return None };
        self.stored_as(composite)
    }

    fn with_connect_type(self) -> Type {
        let connect = self.connect_type().filter(|connect| match (connect, self.logical) {
            (connect::Logical::Composite(composite), _) => self.stored_as(*composite).is_some(),
            (connect::Logical::Temporal(own), Some(Logical::Temporal(declared))) => *own == declared,
            (_, None) | (connect::Logical::Decimal(_), Some(Logical::Decimal { .. })) => true,
            _ => false,
        });
        let logical = match connect {
            Some(connect::Logical::Temporal(temporal_type)) => Some(Logical::Temporal(temporal_type)),
            Some(connect::Logical::Decimal(decimal)) => Some(Logical::ConnectDecimal(decimal)),
            Some(connect::Logical::Composite(composite)) => Some(Logical::Composite(composite)),
            _ => None,
        };
        Type {
            is_inferred: self.is_inferred || self.logical.is_none() && logical.is_some(),
            logical: self.logical.or(logical),
            connect: connect.or(self.connect.clone()),
            ..self.get().clone()
        }
    }

    fn stored_as(self, composite: connect::Composite) -> Option<Composite> {
        let Base::Record(record) = &self.base else { return None };
        let is_null = |id| matches!(self.to(id).base, Base::Null);
        let stored = record.fields.iter().map(|field| match self.to(field.type_id).base {
            Base::Union(ref branches) => match branches[..] {
                [null, other] if is_null(null) => (self.to(other), Some(0)),
                [other, null] if is_null(null) => (self.to(other), Some(1)),
                _ => (self.to(field.type_id), None),
            },
            _ => (self.to(field.type_id), None),
        });
        let bases = stored.clone().map(|(node, _)| node.connect_base());
        Some(Composite {
            layout: composite.layout(record.fields.iter().map(|field| field.key()).zip(bases))?,
            fields: stored
                .map(|(node, null_branch)| Part { null_branch, is_long: matches!(node.base, Base::Long) })
                .collect(),
        })
    }
}
