//! How two schemas differ, field by field.
//!
//! Each format lists all that a schema declares as an [`Outline`], and outlines are compared in one way.

mod avro;
mod json;
mod protobuf;

use std::collections::HashMap;

use schemaduct_registry_client::{Error, ErrorKind, Format, Resolved};
use schemaduct_value::Limits;

use super::on_deep_stack;

/// Of two long values, this many characters that they share are shown on each side of where they differ.
const SHARED_CHARS: usize = 40;

/// One way in which two schemas differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// What has happened.
    pub change: Change,
    /// The field, type or other declaration, such as `shop.Order.total`.
    pub path: String,
    /// The declaration that was added or removed, or what has changed in it.
    pub detail: String,
}

/// What a [`Difference`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Only the new schema has it.
    Added,
    /// Only the old schema has it.
    Removed,
    /// Both have it, but not alike.
    Changed,
}

/// The declarations of a schema and of all that it references, in their order.
#[derive(Default)]
struct Outline {
    declarations: Vec<Declaration>,
    positions: HashMap<String, usize>,
    /// How often each path has been declared again.
    repeats: HashMap<String, usize>,
}

struct Declaration {
    path: String,
    /// Names and values. The name is empty where one text says it all.
    attributes: Vec<(String, String)>,
    /// The path of what holds it, and its name there, if its place among its neighbours has a meaning.
    place: Option<(String, String)>,
}

/// What differs between two schemas and all that they reference. Layout, comments, and the order of what has no order
/// are no differences.
pub fn differences(old: &Resolved, new: &Resolved, limits: Limits) -> Result<Vec<Difference>, Error> {
    let outline = |schema: &Resolved| {
        let mut outline = Outline::default();
        let filled = on_deep_stack(&limits, || match schema.root.format {
            Format::Avro => avro::outline(schema, &limits, &mut outline),
            Format::Protobuf => protobuf::outline(schema, &limits, &mut outline),
            Format::Json => json::outline(schema, &limits, &mut outline),
        });
        filled.map(|()| outline).map_err(|error| Error::new(ErrorKind::Rejected, error.message))
    };
    let (from, to) = (old.root.format, new.root.format);
    let format = (from != to).then(|| Difference::changed("format", from.as_str(), to.as_str()));
    Ok(format.into_iter().chain(outline(old)?.compare(&outline(new)?)).collect())
}

impl Difference {
    /// The change of the value at `path` from `old` to `new`.
    pub fn changed(path: &str, old: &str, new: &str) -> Self {
        Self { change: Change::Changed, path: path.into(), detail: transition("", old, new) }
    }
}

impl Outline {
    /// Returns the path, which is numbered if it was taken.
    fn add(&mut self, wanted: String, attributes: Vec<(String, String)>, place: Option<(String, String)>) -> String {
        let mut path = wanted.clone();
        while self.positions.contains_key(&path) {
            let repeats = self.repeats.entry(wanted.clone()).or_insert(1);
            *repeats += 1;
            path = format!("{wanted} ({repeats})");
        }
        self.positions.insert(path.clone(), self.declarations.len());
        self.declarations.push(Declaration { path: path.clone(), attributes, place });
        path
    }

    fn get(&self, path: &str) -> Option<&Declaration> {
        self.positions.get(path).map(|&position| &self.declarations[position])
    }

    fn compare(&self, new: &Self) -> Vec<Difference> {
        let removed = self.declarations.iter().filter(|old| new.get(&old.path).is_none());
        let mut found: Vec<_> = removed.map(|old| old.whole(Change::Removed)).collect();
        for declaration in &new.declarations {
            match self.get(&declaration.path) {
                Some(old) => found.extend(old.changes_to(declaration)),
                None => found.push(declaration.whole(Change::Added)),
            }
        }
        let (before, mut after) = (self.orders(new), Vec::from_iter(new.orders(self)));
        after.sort();
        for (holder, names) in after {
            if let Some(old) = before.get(holder).filter(|old| **old != names) {
                let detail = transition("order", &old.join(", "), &names.join(", "));
                found.push(Difference { change: Change::Changed, path: holder.into(), detail });
            }
        }
        found
    }

    /// For each holder, the names of those of its declarations that `other` has too.
    fn orders(&self, other: &Self) -> HashMap<&str, Vec<&str>> {
        let mut orders = HashMap::<_, Vec<_>>::new();
        let shared = self.declarations.iter().filter(|declaration| other.get(&declaration.path).is_some());
        for (holder, name) in shared.filter_map(|declaration| declaration.place.as_ref()) {
            orders.entry(&**holder).or_default().push(&**name);
        }
        orders
    }
}

impl Declaration {
    fn whole(&self, change: Change) -> Difference {
        let attributes: Vec<_> = self.attributes.iter().map(|(name, value)| labelled(name, value)).collect();
        Difference { change, path: self.path.clone(), detail: attributes.join(", ") }
    }

    fn changes_to(&self, new: &Self) -> Vec<Difference> {
        let [before, after] =
            [self, new].map(|one| HashMap::<_, _>::from_iter(one.attributes.iter().map(|(name, value)| (name, value))));
        let removed = self.attributes.iter().filter(|(name, _)| !after.contains_key(name));
        let removed = removed.map(|(name, value)| format!("loses {}", labelled(name, value)));
        let others = new.attributes.iter().filter_map(|(name, value)| match before.get(name) {
            Some(&old) => (old != value).then(|| transition(name, old, value)),
            None => Some(format!("gains {}", labelled(name, value))),
        });
        let changed = |detail| Difference { change: Change::Changed, path: self.path.clone(), detail };
        removed.chain(others).map(changed).collect()
    }
}

fn labelled(name: &str, value: &str) -> String {
    if name.is_empty() { value.into() } else { format!("{name} {value}") }
}

/// `name old -> new`, without most of what the two begin and end with alike.
fn transition(name: &str, old: &str, new: &str) -> String {
    let (old, new): (Vec<_>, Vec<_>) = (old.chars().collect(), new.chars().collect());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (head, tail) = (head.saturating_sub(SHARED_CHARS), tail.saturating_sub(SHARED_CHARS));
    let dots = |left_out: usize| if left_out > 0 { "..." } else { "" };
    let shown =
        |text: &[char]| format!("{}{}{}", dots(head), String::from_iter(&text[head..text.len() - tail]), dots(tail));
    labelled(name, &format!("{} -> {}", shown(&old), shown(&new)))
}
