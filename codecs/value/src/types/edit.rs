//! The type of a part of a value, and of a value after an edit. A path is a list of object keys.
//!
//! Each method gives `None` where no type describes the result, such as after an edit within one value of a map.

use super::{Field, Implied, Link, Node, Shape, Type};

impl Type {
    /// The type of what is at `path`. It is nullable if anything on the way may be null or missing.
    pub fn at(&self, path: &[impl AsRef<[u8]>]) -> Option<Self> {
        path.iter().try_fold(self.clone(), |parent, key| {
            let member = parent.member(key.as_ref())?;
            let is_nullable = member.is_nullable() || parent.is_nullable();
            Some(member.with_nullable(is_nullable))
        })
    }

    /// The type of a list's items.
    pub fn item(&self) -> Option<Self> {
        match self.shape() {
            &Shape::List(item) => Some(self.follow(item)),
            Shape::Json => Some(self.clone().with_nullable(true)),
            _ => None,
        }
    }

    /// The type of the value once what is at `path` has been removed.
    pub fn without(&self, path: &[impl AsRef<[u8]>]) -> Option<Self> {
        self.edit_field(path, &|fields, position| {
            fields.remove(position);
            Some(())
        })
    }

    /// The type of the value once the last key of `path` has become `name`.
    pub fn renamed(&self, path: &[impl AsRef<[u8]>], name: &str) -> Option<Self> {
        self.edit_field(path, &|fields, position| {
            let is_free = position_of(fields, name.as_bytes()).is_none_or(|holder| holder == position);
            is_free.then(|| fields[position].name = name.into())
        })
    }

    /// The type of the value once something of the type `value` has been put at `path`. Parents that were missing or
    /// null have then been made.
    pub fn with(&self, path: &[impl AsRef<[u8]>], value: &Self) -> Option<Self> {
        let Some((key, rest)) = path.split_first() else { return Some(value.clone()) };
        let mut fields = match self.shape() {
            Shape::Record(fields) => fields.clone(),
            Shape::Null => Vec::new(),
            Shape::Json => return Some(self.clone()),
            _ => return None,
        };
        let position = position_of(&fields, key.as_ref());
        let old = position.map_or_else(|| Self::of(Shape::Null), |position| self.follow(fields[position].link));
        if self.is_nullable() {
            // A record that is made in the place of a null has none of the other fields.
            fields.iter_mut().for_each(|field| (field.link.is_nullable, field.implied) = (true, Implied::Null));
        }
        let (nodes, link) = self.nodes_with(&old.with(rest, value)?);
        let name = str::from_utf8(key.as_ref()).ok()?;
        let field = Field::new(name, link, if link.is_nullable { Implied::Null } else { Implied::Other });
        match position {
            Some(position) => fields[position] = field,
            None => fields.push(field),
        }
        Some(self.with_fields(nodes, fields).with_nullable(false))
    }

    /// The type of a record that may lack any of its fields. Any other type stays as it is.
    pub fn with_optional_fields(&self) -> Self {
        let Shape::Record(fields) = self.shape() else { return self.clone() };
        let mut fields = fields.clone();
        fields.iter_mut().for_each(|field| (field.link.is_nullable, field.implied) = (true, Implied::Null));
        self.with_fields(self.nodes.to_vec(), fields)
    }

    fn member(&self, key: &[u8]) -> Option<Self> {
        let optional = match self.shape() {
            Shape::Record(fields) => return Some(self.follow(fields[position_of(fields, key)?].link)),
            &Shape::Map { value, .. } => self.follow(value),
            Shape::Json => self.clone(),
            Shape::Union(branches) => match branches.iter().find(|branch| branch.name.as_bytes() == key) {
                Some(branch) if branch.is_wrapped => self.follow(branch.link),
                Some(_) => return None,
                None => {
                    let mut bare = branches.iter().filter(|branch| !branch.is_wrapped);
                    bare.find_map(|branch| self.follow(branch.link).member(key))?
                }
            },
            _ => return None,
        };
        Some(optional.with_nullable(true))
    }

    /// Gives `change` the fields of the record that has the last key of `path`, and that key's position.
    fn edit_field(
        &self,
        path: &[impl AsRef<[u8]>],
        change: &dyn Fn(&mut Vec<Field>, usize) -> Option<()>,
    ) -> Option<Self> {
        let (key, rest) = path.split_first()?;
        let mut fields = match self.shape() {
            Shape::Record(fields) => fields.clone(),
            Shape::Map { .. } if rest.is_empty() => return Some(self.clone()),
            Shape::Map { .. } | Shape::Union(_) => return None,
            _ => return Some(self.clone()),
        };
        let Some(position) = position_of(&fields, key.as_ref()) else { return Some(self.clone()) };
        let nodes;
        if rest.is_empty() {
            change(&mut fields, position)?;
            nodes = self.nodes.to_vec();
        } else {
            (nodes, fields[position].link) =
                self.nodes_with(&self.follow(fields[position].link).edit_field(rest, change)?);
        }
        Some(self.with_fields(nodes, fields))
    }

    /// A list in which all its own links still hold, and the link to `other` in that list.
    fn nodes_with(&self, other: &Self) -> (Vec<Node>, Link) {
        // What was made from this type by an edit has only added nodes.
        if other.nodes.starts_with(&self.nodes) {
            return (other.nodes.to_vec(), other.link);
        }
        let (mut nodes, shift) = ([&*self.nodes, &*other.nodes].concat(), self.nodes.len());
        nodes[shift..].iter_mut().for_each(|node| node.shape.for_each_link(|link| link.node += shift));
        (nodes, Link { node: other.link.node + shift, ..other.link })
    }

    /// A new record under this one's name. The old one stays in `nodes`, since other places may use it.
    fn with_fields(&self, mut nodes: Vec<Node>, fields: Vec<Field>) -> Self {
        let link = Link { node: nodes.len(), ..self.link };
        nodes.push(Node {
            name: self.name().map(Into::into),
            language: self.language(),
            ..Shape::Record(fields).into()
        });
        Self::new(nodes, link)
    }
}

fn position_of(fields: &[Field], key: &[u8]) -> Option<usize> {
    fields.iter().position(|field| field.name.as_bytes() == key)
}
