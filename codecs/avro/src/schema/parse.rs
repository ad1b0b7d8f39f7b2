//! Schema JSON to types. See <https://avro.apache.org/docs/1.12.0/specification/#schema-declaration>.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use schemaduct_value::{Error, ErrorKind, Limits, Object, Result, TemporalType, TreeSource, Value, accept, excerpt};

use super::{Base, Field, Logical, Name, Record, TEMPORAL_TYPES, Type, TypeId};

/// The full names of the named types in the text of one schema.
#[derive(Clone, Debug)]
pub struct TypeNames {
    /// The type of a whole datum, if that is defined here.
    pub root: Option<String>,
    /// The types that it defines, in order of their names.
    pub defined: Vec<String>,
    /// The types that it uses and leaves to its references, in order of their names.
    pub undefined: Vec<String>,
}

impl TypeNames {
    /// Parses `text` without its references.
    pub fn of(text: &str, limits: &Limits) -> Result<Self> {
        let mut parser = Parser::new(limits);
        let root = parser.document(text)?;
        let mut names: Vec<_> = parser.names.into_keys().collect();
        names.sort();
        let definitions = parser.types.iter().flatten().filter_map(|defined| Some(&defined.name.as_ref()?.full));
        let definitions: HashSet<_> = definitions.collect();
        let (defined, undefined) = names.into_iter().partition(|name| definitions.contains(name));
        let root = parser.types[root].as_ref().and_then(|root| Some(root.name.as_ref()?.full.clone()));
        Ok(Self { root, defined, undefined })
    }
}

/// A schema as plain JSON, with spaces in place of its comments, which Avro's Java library allows.
pub fn without_comments(text: &str) -> Cow<'_, str> {
    let mut json = text.to_owned();
    match json_strip_comments::strip(&mut json) {
        Ok(()) if json != text => json.into(),
        // A slash that begins no comment is left for the JSON parser to point at.
        _ => text.into(),
    }
}

pub(super) struct Parser<'a> {
    limits: &'a Limits,
    /// `None` while a type has been named but not yet defined.
    types: Vec<Option<Type>>,
    names: HashMap<String, TypeId>,
    /// The named types whose definitions have begun.
    defined: HashSet<TypeId>,
    /// Types that were defined a second time, as (first, second). Schemas that inline a reference do so.
    redefinitions: Vec<(TypeId, TypeId)>,
    unions: Vec<TypeId>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(limits: &'a Limits) -> Self {
        let (types, names, defined, redefinitions, unions) = Default::default();
        Self { limits, types, names, defined, redefinitions, unions }
    }

    pub(super) fn document(&mut self, text: &str) -> Result<TypeId> {
        self.limits.check_schema(text.len())?;
        // A level of types takes up to four levels of JSON: the record, its fields, the field and a union.
        let json_limits = Limits { nesting: self.limits.nesting.saturating_mul(4).saturating_add(4), ..*self.limits };
        let json = Value::from_json(without_comments(text).as_bytes(), &json_limits).or_else(|error| {
            if error.kind() == ErrorKind::Limit {
                self.limits.check_nesting(usize::MAX)?;
            }
            let before = &text.as_bytes()[..error.offset().unwrap_or(0)];
            let line = before.split(|&byte| byte == b'\n').count();
            let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
            Err(Error::schema(format_args!("line {line}, column {column}: {}", error.message())))
        })?;
        self.any(&json, "", 0)
    }

    pub(super) fn finish(self) -> Result<Vec<Type>> {
        if let Some((name, _)) = self.names.iter().filter(|(_, id)| self.types[**id].is_none()).min() {
            let name = excerpt(name);
            return Err(Error::schema(format_args!("the type {name} is not defined here or in a reference")));
        }
        let types: Vec<_> = self.types.into_iter().flatten().collect();
        for (first, second) in self.redefinitions {
            if !same_definition(&types, first, second) {
                return Err(Error::schema(format_args!("{} is defined twice, in different ways", types[first])));
            }
        }
        self.unions.into_iter().try_for_each(|union| check_branches(&types, union))?;
        Ok(types)
    }

    fn any(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<TypeId> {
        match json {
            Value::String(name) => Ok(self.by_name(name, json, namespace)),
            Value::List(branches) => {
                let branches = branches.iter().map(|branch| self.any(branch, namespace, depth));
                let base = Base::Union(branches.collect::<Result<_>>()?);
                let id = self.add(Some(Type::new(base)));
                self.unions.push(id);
                Ok(id)
            }
            Value::Object(_) => self.object(json, namespace, depth),
            _ => Err(Error::schema(format_args!("{json} is not a type: expected a name, an object or an array"))),
        }
    }

    fn object(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<TypeId> {
        let type_json = member(json, "type")?;
        let mut within = |key| {
            self.limits.check_nesting(depth + 1)?;
            self.any(member(json, key)?, namespace, depth + 1)
        };
        let base = match type_json.as_str() {
            Some("record" | "error" | "enum" | "fixed") => return self.named(json, namespace, depth),
            Some("array") => Base::Array(within("items")?),
            Some("map") => Base::Map(within("values")?),
            Some(name) => return Ok(self.by_name(name, json, namespace)),
            None => return self.any(type_json, namespace, depth),
        };
        Ok(self.add(Some(defined_by(json, base))))
    }

    /// A primitive type with the attributes of `json`, or a named type, which may be defined later.
    fn by_name(&mut self, name: &str, json: &Value, namespace: &str) -> TypeId {
        if let Some(base) = Base::primitive(name) {
            return self.add(Some(defined_by(json, base)));
        }
        let full = qualify(name, namespace);
        // Java also finds a type of the null namespace from within another.
        let known = self.names.get(&full).or_else(|| self.names.get(name)).copied();
        known.unwrap_or_else(|| self.declare(full))
    }

    fn named(&mut self, json: &Value, outer_namespace: &str, depth: usize) -> Result<TypeId> {
        let namespace = json.get("namespace").and_then(Value::as_str).unwrap_or(outer_namespace);
        let full = qualify(text(json, "name")?, namespace);
        let namespace = full.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let first = self.names.get(&full).copied().unwrap_or_else(|| self.declare(full.clone()));
        let id = if self.defined.insert(first) { first } else { self.add(None) };
        let base = match text(json, "type")? {
            "enum" => enumeration(json)?,
            "fixed" => Base::Fixed(
                count(json, "size").ok_or_else(|| Error::schema("a fixed type needs a \"size\" of 0 or more"))?
                    as usize,
            ),
            _ => Base::Record(self.fields(json, namespace, depth + 1)?),
        };
        let aliases = aliases(json).map(|alias| qualify(alias, namespace)).collect();
        self.types[id] = Some(Type { name: Some(Name { full, aliases }), ..defined_by(json, base) });
        self.redefinitions.extend((id != first).then_some((first, id)));
        Ok(first)
    }

    fn fields(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Record> {
        self.limits.check_nesting(depth)?;
        let (mut record, mut names) = (Record::default(), HashSet::default());
        for json in list(json, "fields")? {
            let name = text(json, "name")?;
            let type_id = member(json, "type").and_then(|json| self.any(json, namespace, depth));
            let field = Field {
                name: name.into(),
                aliases: aliases(json).map(String::from).collect(),
                type_id: type_id.map_err(|error| error.in_field(name))?,
                default: json.get("default").cloned(),
                attributes: without(json, &["name", "type", "default"]),
            };
            if !names.insert(name) || !record.keys.insert(field.key(), record.fields.len()) {
                return Err(Error::schema("the record declares it twice").in_field(name));
            }
            record.fields.push(field);
        }
        Ok(record)
    }

    fn declare(&mut self, full_name: String) -> TypeId {
        let id = self.add(None);
        self.names.insert(full_name, id);
        id
    }

    fn add(&mut self, new: Option<Type>) -> TypeId {
        self.types.push(new);
        self.types.len() - 1
    }
}

fn defined_by(json: &Value, base: Base) -> Type {
    let structure = ["type", "name", "namespace", "size", "symbols", "items", "values", "fields"];
    Type { logical: logical(json, &base), attributes: without(json, &structure), ..Type::new(base) }
}

fn without(json: &Value, keys: &[&str]) -> Object {
    let Value::Object(members) = json else { return Object::default() };
    members
        .iter()
        .filter(|(key, _)| !keys.contains(&&***key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn enumeration(json: &Value) -> Result<Base> {
    let mut seen = HashSet::default();
    let symbols = list(json, "symbols")?.iter().map(|json| match json.as_str() {
        Some(symbol) if seen.insert(symbol) => Ok(String::from(symbol)),
        _ => Err(Error::schema(format_args!("the enum symbol {json} is repeated or is not a string"))),
    });
    let symbols: Vec<_> = symbols.collect::<Result<_>>()?;
    let default = json.get("default").and_then(Value::as_str);
    Ok(Base::Enum { default: symbols.iter().position(|symbol| Some(&**symbol) == default), symbols })
}

/// The logical type, if it is known and valid on `base`.
pub(super) fn logical(json: &Value, base: &Base) -> Option<Logical> {
    match (json.get("logicalType")?.as_str()?, base) {
        ("decimal", Base::Bytes | Base::Fixed(_)) => {
            let precision = count(json, "precision").filter(|&precision| precision > 0)?;
            let scale = if json.get("scale").is_some() { count(json, "scale")? } else { 0 };
            let most_digits = match base {
                Base::Fixed(size) => (8.0 * *size as f64 - 1.0) * std::f64::consts::LOG10_2,
                _ => f64::INFINITY,
            };
            (scale <= precision && f64::from(precision) <= most_digits).then_some(Logical::Decimal { precision, scale })
        }
        ("big-decimal", Base::Bytes) => Some(Logical::BigDecimal),
        ("uuid", Base::String | Base::Fixed(16)) => Some(Logical::Uuid),
        ("duration", Base::Fixed(12)) => Some(Logical::Duration),
        (name, Base::Int | Base::Long) => {
            let &(_, kind, unit) = TEMPORAL_TYPES.iter().find(|entry| entry.0 == name)?;
            let temporal_type = TemporalType { kind, unit };
            (temporal_type.is_wide() == matches!(base, Base::Long)).then_some(Logical::Temporal(temporal_type))
        }
        _ => None,
    }
}

/// Refuses a union whose branches could not be told apart by name.
fn check_branches(types: &[Type], union: TypeId) -> Result<()> {
    let Base::Union(branches) = &types[union].base else { return Ok(()) };
    let mut names = HashSet::default();
    for branch in branches.iter().map(|&id| &types[id]) {
        if matches!(branch.base, Base::Union(_)) {
            return Err(Error::schema("a union cannot hold another union"));
        }
        if !names.insert(branch.qualified_name()) {
            return Err(Error::schema(format_args!("a union holds {branch} twice")));
        }
    }
    Ok(())
}

/// Whether two definitions lay out and print their values alike. Named types within them are compared by identity.
fn same_definition(types: &[Type], first: TypeId, second: TypeId) -> bool {
    let same = |&a: &TypeId, &b: &TypeId| {
        a == b || (types[a].name.is_none() && types[b].name.is_none() && same_definition(types, a, b))
    };
    let same_base = match (&types[first].base, &types[second].base) {
        (Base::Fixed(a), Base::Fixed(b)) => a == b,
        (Base::Enum { symbols: a, .. }, Base::Enum { symbols: b, .. }) => a == b,
        (Base::Array(a), Base::Array(b)) | (Base::Map(a), Base::Map(b)) => same(a, b),
        (Base::Union(a), Base::Union(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Base::Record(Record { fields: a, .. }), Base::Record(Record { fields: b, .. })) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.name == b.name && same(&a.type_id, &b.type_id))
        }
        (a, b) => a.name() == b.name(),
    };
    same_base && types[first].logical == types[second].logical
}

fn qualify(name: &str, namespace: &str) -> String {
    // A leading dot stands for the null namespace. None may be left, or the printed name would read as another.
    let namespace = if name.contains('.') { "" } else { namespace };
    format!("{namespace}.{name}").trim_start_matches('.').into()
}

fn aliases(json: &Value) -> impl Iterator<Item = &str> {
    list(json, "aliases").unwrap_or_default().iter().filter_map(Value::as_str)
}

fn count(json: &Value, key: &str) -> Option<u32> {
    accept::integer::<i32>(&mut TreeSource::new(json.get(key)?)).ok()?.try_into().ok()
}

fn member<'a>(json: &'a Value, key: &str) -> Result<&'a Value> {
    json.get(key).ok_or_else(|| Error::schema(format_args!("a definition lacks its \"{key}\"")))
}

fn text<'a>(json: &'a Value, key: &str) -> Result<&'a str> {
    member(json, key)?.as_str().ok_or_else(|| Error::schema(format_args!("\"{key}\" must be a string")))
}

fn list<'a>(json: &'a Value, key: &str) -> Result<&'a [Value]> {
    match json.get(key) {
        Some(Value::List(items)) => Ok(items),
        _ => Err(Error::schema(format_args!("\"{key}\" must be an array"))),
    }
}
