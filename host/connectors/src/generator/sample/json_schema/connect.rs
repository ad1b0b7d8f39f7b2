//! The logical types of Kafka Connect and Debezium, which a `title` names.

use schemaduct_serdes::json_schema::Types;
use schemaduct_value::Type;
use schemaduct_value::connect::{Base, Logical};
use schemaduct_value::types::{Link, Node, Shape};

use super::rules::Rules;

/// The type of the single value that is stored as one of `types`, if the schema names one.
pub(super) fn logical_type(rules: &Rules<'_>, types: Types) -> Option<Type> {
    let stored: &[_] = match types {
        Types::NUMBER => &[(Base::Int32, Shape::Int32), (Base::Int64, Shape::Int64), (Base::Bytes, Shape::Bytes)],
        Types::STRING => &[(Base::String, Shape::String), (Base::Bytes, Shape::Bytes)],
        Types::OBJECT => &[(Base::Struct, Shape::Json)],
        _ => return None,
    };
    let (title, parameters) =
        (rules.annotation("title")?, rules.nodes.iter().find_map(|node| node.annotations.get("connect.parameters")));
    let (logical, shape) =
        stored.iter().find_map(|(base, shape)| Some((Logical::of(title, *base, parameters)?, shape)))?;
    // Any other object is made from its properties.
    let shape = logical.shape().or((types != Types::OBJECT).then(|| shape.clone()))?;
    Some(Type::new(vec![Node { meaning: logical.meaning(), ..shape.into() }], Link { node: 0, is_nullable: false }))
}
