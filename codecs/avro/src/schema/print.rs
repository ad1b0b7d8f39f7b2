//! Types back to schema JSON.

use foldhash::HashSet;
use schemaduct_value::{Limits, Object, Result, Value};

use super::{Base, Field, Node, TypeId};

pub(super) struct Printer<'a> {
    pub(super) limits: &'a Limits,
    pub(super) defined: HashSet<TypeId>,
}

impl Printer<'_> {
    pub(super) fn print(&mut self, node: Node<'_>, namespace: &str, depth: usize) -> Result<Value> {
        let mut json = Object::default();
        json.insert("type", node.base.name().into());
        let mut inner_namespace = namespace;
        if let Some(name) = &node.get().name {
            if !self.defined.insert(node.id) {
                return Ok(name.full.as_str().into());
            }
            json.insert("name", name.full.as_str().into());
            inner_namespace = name.full.rsplit_once('.').map_or("", |(namespace, _)| namespace);
            if inner_namespace.is_empty() && !namespace.is_empty() {
                json.insert("namespace", "".into());
            }
        }
        let mut within = |id| {
            self.limits.check_nesting(depth + 1)?;
            self.print(node.to(id), inner_namespace, depth + 1)
        };
        let (key, value) = match &node.base {
            Base::Fixed(size) => ("size", Value::UInt(*size as u64)),
            Base::Enum { symbols, .. } => {
                ("symbols", Value::List(symbols.iter().map(|symbol| symbol.as_str().into()).collect()))
            }
            Base::Array(items) => ("items", within(*items)?),
            Base::Map(values) => ("values", within(*values)?),
            Base::Record(record) => {
                let fields = record.fields.iter().map(|field| Ok(print_field(field, within(field.type_id)?)));
                ("fields", Value::List(fields.collect::<Result<_>>()?))
            }
            Base::Union(branches) => {
                let branches = branches.iter().map(|&id| self.print(node.to(id), namespace, depth));
                return branches.collect::<Result<_>>().map(Value::List);
            }
            primitive if node.attributes.is_empty() => return Ok(primitive.name().into()),
            primitive => ("type", primitive.name().into()),
        };
        json.insert(key, value);
        Ok(Value::Object(json.into_iter().chain(node.attributes.clone()).collect()))
    }
}

fn print_field(field: &Field, field_type: Value) -> Value {
    let own = [("name", field.name.as_str().into()), ("type", field_type)].into_iter();
    let own = own.chain(field.default.clone().map(|default| ("default", default)));
    Value::Object(own.map(|(key, value)| (key.into(), value)).chain(field.attributes.clone()).collect())
}
