//! The logical types of Kafka Connect and Debezium, whose names the converter puts in `title`.

use schemaduct_value::Value;
use schemaduct_value::connect::{Base, Layout, Logical};
use schemaduct_value::types::Shape;

use crate::outline::Outline;
use crate::{Node, Types};

/// What Connect's keywords say about a value.
#[derive(Debug, Default)]
pub(crate) struct Connect {
    base: Option<Base>,
    /// The shape of what is stored, where `connect.type` says more than `type`.
    pub(crate) stored: Option<Shape>,
    pub(crate) logical: Option<Logical>,
    /// For an object that stands for a single value.
    pub(crate) layout: Option<Layout>,
    /// As it is stored.
    pub(crate) default: Option<Value>,
}

impl Connect {
    /// `nodes` are those that apply to a value which is not null, and has these types.
    pub(crate) fn new(nodes: &[&Node], types: Types, is_base64: bool) -> Self {
        let annotation = |keyword| nodes.iter().find_map(|node| node.annotations.get(keyword));
        let text = |keyword| annotation(keyword).and_then(Value::as_str).unwrap_or_default();
        let (bases, stored): (&[_], _) = match (types, text("connect.type")) {
            (Types::INTEGER | Types::NUMBER, "int8" | "int16" | "int32") => (&[Base::Int32], Some(Shape::Int32)),
            (Types::INTEGER | Types::NUMBER, "int64") => (&[Base::Int64], Some(Shape::Int64)),
            (Types::INTEGER, _) => (&[Base::Int64, Base::Int32], None),
            (Types::NUMBER, "float32") => (&[], Some(Shape::Float32)),
            // With `decimal.format=NUMERIC`, a decimal is a number.
            (Types::NUMBER, _) => (&[Base::Bytes], None),
            (Types::STRING, "bytes") => (&[Base::Bytes], Some(Shape::Bytes)),
            (Types::STRING, _) if is_base64 => (&[Base::Bytes], None),
            (Types::STRING, _) => (&[Base::String], None),
            (Types::ARRAY, _) => (&[Base::Array], None),
            (Types::OBJECT, _) => (&[Base::Struct], None),
            _ => (&[], None),
        };
        let named = bases.iter().find_map(|&base| Logical::of(text("title"), base, annotation("connect.parameters")));
        let logical = named.or_else(|| stored.as_ref().and(Logical::of_width(text("connect.type"))));
        let default = annotation("default").filter(|&default| *default != Value::Null).cloned();
        Self { base: bases.first().copied(), stored, logical, layout: None, default }
    }

    /// Whether a decoded value is other than what is stored.
    pub(crate) fn converts(&self) -> bool {
        matches!(self.logical, Some(Logical::Temporal(_) | Logical::Decimal(_) | Logical::Composite(_)))
    }
}

/// Gives each object that stands for a single value its layout, once the outlines of its properties are known.
pub(crate) fn add_layouts(all: &mut [Outline]) {
    for position in 0..all.len() {
        if let Some(Logical::Composite(composite)) = all[position].connect.logical {
            let properties = all[position].properties.iter();
            let layout = composite.layout(properties.map(|own| (&**own.label.text(), all[own.outline].connect.base)));
            let connect = &mut all[position].connect;
            (connect.logical, connect.layout) = (connect.logical.take().filter(|_| layout.is_some()), layout);
        }
    }
}
