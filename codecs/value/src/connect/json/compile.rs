//! Makes the steps and the type of a `JsonConverter`'s schema.

use super::read::Reader;
use super::{Op, Step, Struct};
use crate::connect::{Base, Logical};
use crate::types::{Field, Implied, Link, Node, Shape};
use crate::{Error, Label, Limits, Result, TreeSink, TreeSource, Type, Value, excerpt};

pub(super) fn compile(schema: &Value, limits: &Limits) -> Result<(Step, Type)> {
    let mut compiler = Compiler { nodes: Vec::new(), limits };
    let (root, link) = compiler.step(schema, 0)?;
    Ok((root, Type::new(compiler.nodes, link)))
}

struct Compiler<'a> {
    nodes: Vec<Node>,
    limits: &'a Limits,
}

impl Compiler<'_> {
    fn step(&mut self, schema: &Value, depth: usize) -> Result<(Step, Link)> {
        self.limits.check_nesting(depth)?;
        let (stored, name) = (text(schema, "type")?, schema.get("name").and_then(Value::as_str));
        let (op, shape) = match stored {
            "boolean" => (Op::Boolean, Shape::Boolean),
            "int8" | "int16" | "int32" => (Op::Int32, Shape::Int32),
            "int64" => (Op::Int64, Shape::Int64),
            "float" | "float32" => (Op::Float, Shape::Float32),
            "double" | "float64" => (Op::Double, Shape::Float64),
            "string" => (Op::String, Shape::String),
            "bytes" => (Op::Bytes, Shape::Bytes),
            "array" => {
                let (item, link) = self.step(member(schema, "items")?, depth + 1)?;
                (Op::Array(item.into()), Shape::List(link))
            }
            "map" => self.map(schema, depth + 1)?,
            "struct" => self.structure(schema, depth + 1)?,
            other => return Err(Error::schema(format_args!("{} is not a type of Kafka Connect", excerpt(other)))),
        };
        let logical = name.zip(op.base()).and_then(|(name, base)| Logical::of(name, base, schema.get("parameters")));
        let (op, logical) = op.with(logical.or_else(|| Logical::of_width(stored)));
        let name = name.filter(|_| matches!(op, Op::Struct(_))).map(String::from);
        let shape = logical.as_ref().and_then(Logical::shape).unwrap_or(shape);
        let node = Node { name, meaning: logical.as_ref().and_then(Logical::meaning), ..shape.into() };
        let is_optional = schema.get("optional") == Some(&Value::Bool(true));
        Ok((Step { is_optional, op }, self.add(node, is_optional)))
    }

    fn map(&mut self, schema: &Value, depth: usize) -> Result<(Op, Shape)> {
        let (key_step, key) = self.step(member(schema, "keys")?, depth)?;
        let (value_step, value) = self.step(member(schema, "values")?, depth)?;
        if matches!(key_step.op, Op::String) {
            return Ok((Op::Map(value_step.into()), Shape::Map { key: self.add(Shape::String.into(), false), value }));
        }
        let entry = self.add(Shape::Record(vec![field("key", key), field("value", value)]).into(), false);
        let fields = [(Label::new("key", 0), key_step), (Label::new("value", 1), value_step)];
        Ok((Op::Entries(fields.into()), Shape::List(entry)))
    }

    fn structure(&mut self, schema: &Value, depth: usize) -> Result<(Op, Shape)> {
        let Value::List(schemas) = member(schema, "fields")? else {
            return Err(Error::schema("\"fields\" must be an array"));
        };
        let (mut structure, mut fields) = (Struct::default(), Vec::new());
        for (position, schema) in schemas.iter().enumerate() {
            let name = text(schema, "field")?;
            let (step, link) = self.step(schema, depth).map_err(|error| error.in_field(name))?;
            if !structure.positions.insert(name, position) {
                return Err(Error::schema("the struct declares it twice").in_field(name));
            }
            fields.push(match schema.get("default").and_then(|default| self.default(&step, default)) {
                Some(default) => Field { implied: Implied::Other, default: Some(default), ..field(name, link) },
                None => field(name, link),
            });
            structure.fields.push((Label::new(name, position), step));
        }
        Ok((Op::Struct(structure), Shape::Record(fields)))
    }

    fn default(&self, step: &Step, default: &Value) -> Option<Value> {
        let (source, sink) = (&mut TreeSource::new(default), &mut TreeSink::default());
        Reader { source, sink, buffers: &mut Default::default(), limits: self.limits }.value(step).ok()?;
        Some(sink.take()).filter(|default| *default != Value::Null)
    }

    fn add(&mut self, node: Node, is_nullable: bool) -> Link {
        self.nodes.push(node);
        Link { node: self.nodes.len() - 1, is_nullable }
    }
}

impl Op {
    fn base(&self) -> Option<Base> {
        match self {
            Self::Int32 => Some(Base::Int32),
            Self::Int64 => Some(Base::Int64),
            Self::String => Some(Base::String),
            Self::Bytes => Some(Base::Bytes),
            Self::Array(_) => Some(Base::Array),
            Self::Struct(_) => Some(Base::Struct),
            _ => None,
        }
    }

    /// The step for a logical type that is stored as this one reads, and that type if it can be used.
    fn with(self, logical: Option<Logical>) -> (Self, Option<Logical>) {
        let op = match (&logical, self) {
            (&Some(Logical::Temporal(temporal_type)), _) => Self::Temporal(temporal_type),
            (&Some(Logical::Decimal(decimal)), _) => Self::Decimal(decimal),
            (Some(Logical::Composite(composite)), Self::Struct(structure)) => {
                match composite.layout(structure.fields.iter().map(|(label, step)| (&**label.text(), step.op.base()))) {
                    Some(layout) => Self::Composite(layout, structure),
                    None => return (Self::Struct(structure), None),
                }
            }
            (_, op) => op,
        };
        (op, logical)
    }
}

fn field(name: &str, link: Link) -> Field {
    Field::new(name, link, if link.is_nullable { Implied::Null } else { Implied::Other })
}

fn member<'a>(schema: &'a Value, key: &str) -> Result<&'a Value> {
    schema.get(key).ok_or_else(|| Error::schema(format_args!("a schema lacks its \"{key}\"")))
}

fn text<'a>(schema: &'a Value, key: &str) -> Result<&'a str> {
    member(schema, key)?.as_str().ok_or_else(|| Error::schema(format_args!("\"{key}\" must be a string")))
}
