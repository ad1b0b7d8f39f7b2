//! A plan's messages as a format-neutral [`Type`].

use schemaduct_value::connect::{DecimalType, Logical};
use schemaduct_value::types::{self, Implied, Language, Link, Meaning, Node, Shape, Type};

use super::{Enum, Field, FieldType, JsonForm, Message, Plan, Presence, Repetition, Single};
use crate::Enums;

/// The nodes after those of the messages and the enums.
const SCALARS: [Shape; 9] = [
    Shape::Float64,
    Shape::Float32,
    Shape::Int32,
    Shape::Int64,
    Shape::UInt32,
    Shape::UInt64,
    Shape::Boolean,
    Shape::String,
    Shape::Bytes,
];

impl Plan {
    /// The type of the values that this plan decodes to. Unknown fields are no part of it.
    pub fn value_type(&self) -> Type {
        Converter { plan: self, for_columns: false, own: Vec::new() }.convert()
    }

    /// The type of the values that a plan for columns gives for the same message, if this one has the default options.
    pub fn column_type(&self) -> Type {
        Converter { plan: self, for_columns: true, own: Vec::new() }.convert()
    }
}

struct Converter<'a> {
    plan: &'a Plan,
    for_columns: bool,
    /// The nodes that only one field has, such as a list or a map. They come last.
    own: Vec<Node>,
}

impl Converter<'_> {
    fn convert(mut self) -> Type {
        let named = |name: &str, shape| Node {
            shape,
            name: Some(name.into()),
            language: Some(Language::Protobuf),
            meaning: None,
        };
        let messages = self.plan.messages.iter().enumerate();
        let mut nodes = Vec::from_iter(messages.map(|(index, message)| Node {
            meaning: message.decimal.and_then(|decimal| Logical::Decimal(decimal).meaning()),
            ..named(&message.name, self.message(message, index == 0))
        }));
        nodes.extend(self.plan.enums.iter().map(|values| named(&values.name, self.enumeration(values))));
        nodes.extend(SCALARS.into_iter().map(Node::from).chain(self.own));
        Type::new(nodes, Link { node: 0, is_nullable: false })
    }

    fn message(&mut self, message: &Message, is_root: bool) -> Shape {
        match message.form {
            _ if is_root && self.for_columns => self.record(message),
            JsonForm::Timestamp => Shape::Instant,
            JsonForm::Joined(Single::Date) => Shape::Temporal(Single::DATE),
            JsonForm::Joined(Single::Time) => Shape::Temporal(Single::TIME),
            JsonForm::Joined(_) => message.decimal.map_or(Shape::BigDecimal, DecimalType::shape),
            JsonForm::Bare if message.fields[0].repetition == Repetition::Single => scalar(message.fields[0].kind),
            JsonForm::Bare | JsonForm::Value => Shape::Json,
            JsonForm::Any if !self.for_columns => Shape::Json,
            JsonForm::Duration | JsonForm::FieldMask if !self.for_columns => Shape::String,
            _ => self.record(message),
        }
    }

    /// The fields are in the order of their declaration. Columns have no place for extensions.
    fn record(&mut self, message: &Message) -> Shape {
        let is_kept = |(_, field): &(_, &Field)| !self.for_columns || !field.label().text().starts_with('[');
        let mut declared: Vec<_> = message.fields.iter().enumerate().filter(is_kept).collect();
        declared.sort_by_key(|(_, field)| field.label().index());
        let meaning = |position| message.meanings.get(position).cloned().flatten();
        let fields = declared.into_iter().map(|(position, field)| types::Field {
            name: field.label().text().to_string(),
            link: Link {
                node: self.field(field, meaning(position)),
                is_nullable: field.presence != Presence::Implicit,
            },
            implied: match field.presence {
                Presence::Implicit => Implied::Zero,
                Presence::Explicit => Implied::Null,
                Presence::Required => Implied::Other,
            },
            oneof: field.oneof.map(|index| message.oneofs[index as usize].clone()),
            default: None,
        });
        Shape::Record(fields.collect())
    }

    fn field(&mut self, field: &Field, meaning: Option<Meaning>) -> usize {
        let node = match field.kind {
            FieldType::Int32 if meaning.is_some() => self.add(Node { meaning, ..Shape::Int32.into() }),
            kind => self.node(kind),
        };
        let link = |field: &Field, is_nullable| Link { node: self.node(field.kind), is_nullable };
        let container = match field.repetition {
            Repetition::Single => return node,
            Repetition::List | Repetition::PackedList => Shape::List(Link { node, is_nullable: false }),
            Repetition::Map => {
                let (_, [key, value]) = self.plan.entry_of(field);
                Shape::Map { key: link(key, false), value: link(value, true) }
            }
        };
        self.add(container.into())
    }

    fn add(&mut self, node: Node) -> usize {
        self.own.push(node);
        self.first_scalar() + SCALARS.len() + self.own.len() - 1
    }

    fn enumeration(&self, values: &Enum) -> Shape {
        if values.is_null && !self.for_columns {
            return Shape::Json;
        }
        if self.plan.options.enums == Enums::Number {
            return Shape::Int32;
        }
        let mut declared: Vec<_> = values.values.iter().collect();
        declared.sort_by_key(|&&(number, _)| number != 0);
        let symbols = declared.iter().map(|(_, label)| label.text().to_string()).collect();
        Shape::Enum { symbols, is_open: !values.is_closed }
    }

    fn node(&self, kind: FieldType) -> usize {
        match kind {
            FieldType::Message(index) => index as usize,
            FieldType::Enum(index) => self.plan.messages.len() + index as usize,
            _ => {
                let shape = scalar(kind);
                self.first_scalar()
                    + SCALARS.iter().position(|scalar| *scalar == shape).expect("every scalar is listed")
            }
        }
    }

    fn first_scalar(&self) -> usize {
        self.plan.messages.len() + self.plan.enums.len()
    }
}

fn scalar(kind: FieldType) -> Shape {
    match kind {
        FieldType::Double | FieldType::JsonNumber => Shape::Float64,
        FieldType::Float => Shape::Float32,
        FieldType::Int32 | FieldType::Sint32 => Shape::Int32,
        FieldType::Int64 | FieldType::Sint64 => Shape::Int64,
        FieldType::Uint32 => Shape::UInt32,
        FieldType::Uint64 => Shape::UInt64,
        FieldType::Bool => Shape::Boolean,
        FieldType::Bytes => Shape::Bytes,
        _ => Shape::String,
    }
}
