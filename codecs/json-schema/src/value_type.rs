//! The type that a schema's values have in a table.

use schemaduct_value::connect::Logical;
use schemaduct_value::types::{Field, Implied, Language, Link, Node, REST, Shape};
use schemaduct_value::{JsonSource, TreeSink, Type, Value};

use crate::branches::Chooser;
use crate::outline::{OPEN, Outline, Outlines};
use crate::typed::TypedReader;
use crate::{Options, Types};

/// The digits of a 128-bit decimal, and how many of them may come after the point.
const PRECISION: u32 = 38;
const MAX_SCALE: i64 = 18;
/// A list or a map that holds only others, this deep, is taken to hold itself. No column can do that.
const MAX_COLLECTIONS: usize = 16;

/// A type with a node for each outline, at its position. After those comes the string, for the keys of maps.
pub(crate) fn of(outlines: &Outlines) -> Type {
    let all = &outlines.all;
    let node = |outline: &Outline, types| {
        let logical = outline.connect.logical.as_ref();
        let known = logical.and_then(Logical::shape).or(outline.connect.stored.clone());
        let shape = known.unwrap_or_else(|| shape(outline, types, outlines));
        let name = outline.title.clone().filter(|_| matches!(shape, Shape::Record(_)) || outline.connect.converts());
        Node { shape, name, language: Some(Language::JsonSchema), meaning: logical.and_then(Logical::meaning) }
    };
    let mut nodes: Vec<_> = all.iter().map(|outline| node(outline, outline.types)).collect();
    nodes.push(Shape::String.into());
    let (mut root, types) = (outlines.root, outlines.root_types());
    if types != all[root].types {
        nodes.push(node(&all[root], types));
        root = nodes.len() - 1;
    }
    let is_nullable = types.has(Types::NULL) && nodes[root].shape != Shape::Json;
    Type::new(nodes, Link { node: root, is_nullable })
}

fn shape(outline: &Outline, types: Types, outlines: &Outlines) -> Shape {
    let all = &outlines.all;
    let link = |node: usize| Link { node, is_nullable: all[node].types.has(Types::NULL) && !is_json(&all[node], all) };
    match (types - Types::NULL, outline.scale) {
        (Types::NONE, _) if types == Types::NULL => Shape::Null,
        (Types::BOOLEAN, _) => Shape::Boolean,
        (Types::STRING, _) => Shape::String,
        (Types::INTEGER, _) if outline.is_wide => Shape::Decimal { precision: PRECISION, scale: 0 },
        (Types::INTEGER, _) => Shape::Int64,
        (Types::NUMBER | Types::FRACTION, Some(scale @ ..=MAX_SCALE)) => {
            Shape::Decimal { precision: PRECISION, scale: scale as u32 }
        }
        (Types::NUMBER | Types::FRACTION, _) => Shape::Float64,
        (Types::OBJECT, _) if !outline.properties.is_empty() => {
            let properties = outline.properties.iter().filter(|property| &**property.label.text() != REST);
            let mut fields: Vec<_> = properties
                .map(|property| Field {
                    default: default(outlines, property.outline),
                    ..field(property.label.text(), link(property.outline), property.is_required)
                })
                .collect();
            let is_fixed = outline.is_closed
                && outline.patterns.is_empty()
                && fields.len() == outline.properties.len()
                && outline.properties.iter().all(|property| property.is_required);
            fields.extend((!is_fixed).then(|| field(REST, link(OPEN), false)));
            Shape::Record(fields)
        }
        _ if is_json(outline, all) => Shape::Json,
        (Types::ARRAY, _) => Shape::List(link(outline.items)),
        _ => Shape::Map { key: Link { node: all.len(), is_nullable: false }, value: link(outline.additional) },
    }
}

fn field(name: &str, link: Link, is_required: bool) -> Field {
    let link = Link { is_nullable: link.is_nullable || !is_required, ..link };
    Field::new(name, link, if is_required { Implied::Other } else { Implied::Null })
}

/// The default of a field of Kafka Connect's, as a decoder would give it.
fn default(outlines: &Outlines, position: usize) -> Option<Value> {
    let (json, mut sink) = (outlines.all[position].connect.default.as_ref()?.to_string(), TreeSink::default());
    let (chooser, source) = (Chooser { outlines, options: &Options::default() }, JsonSource::new(json.as_bytes()));
    TypedReader { chooser, source, buffers: &mut Default::default() }.value(position, &mut sink, 0).ok()?;
    Some(sink.take())
}

/// Whether no other shape holds all its values. JSON text holds null too.
fn is_json(outline: &Outline, all: &[Outline]) -> bool {
    let mut within = std::iter::successors(Some(outline), |outline| element(outline).map(|element| &all[element]));
    match outline.types - Types::NULL {
        Types::NONE => outline.types == Types::NONE,
        Types::BOOLEAN | Types::STRING | Types::INTEGER | Types::FRACTION | Types::NUMBER => false,
        Types::OBJECT if !outline.properties.is_empty() => false,
        _ => element(outline).is_none() || within.nth(MAX_COLLECTIONS).is_some(),
    }
}

/// The outline of the items of a list, or of the values of a map, if it is one of those.
fn element(outline: &Outline) -> Option<usize> {
    let is_map = outline.properties.is_empty() && outline.patterns.is_empty() && !outline.is_closed;
    match outline.types - Types::NULL {
        Types::ARRAY if outline.prefix_items.is_empty() => Some(outline.items),
        Types::OBJECT if is_map && outline.additional != OPEN => Some(outline.additional),
        _ => None,
    }
}
