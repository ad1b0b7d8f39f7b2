//! `--select`, which keeps some paths of the envelope, nested as they were.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemaduct_pipeline::Step;
use schemaduct_sdk::{Output, Part};
use schemaduct_value::{Arena, Datum, ObjectKind, Paths};

use super::tree::{Binary, TreeBuilder};
use super::{Readers, check_member};
use crate::transfer::steps::step_from_fn;

/// What to keep of a value.
#[derive(Clone)]
pub(crate) enum Selection {
    All,
    Members(BTreeMap<String, Selection>),
}

impl FromStr for Selection {
    type Err = String;

    /// Paths have commas between them. As in Bloblang, a name with a dot or a comma in it is in double quotes.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut selection = Self::Members(BTreeMap::new());
        for path in split_unquoted(text, ',') {
            // jq's paths begin with a dot.
            let path = path.strip_prefix('.').or_else(|| path.strip_prefix("this.")).unwrap_or(path);
            let names: Vec<_> = split_unquoted(path, '.').map(|name| name.trim_matches('"')).collect();
            if names.contains(&"") || names.len() > super::limits().nesting {
                return Err("expected paths with commas between, such as `offset,value.customer.id`".into());
            }
            check_member(names[0])?;
            selection.add(&names);
        }
        Ok(selection)
    }
}

impl Selection {
    /// The step that replaces each payload with this much of its envelope. Nothing else is decoded.
    pub(crate) fn writer(&self, readers: &Readers) -> Step {
        let (mut builder, mut kept) = (TreeBuilder::new(readers, &self.paths(), Binary::Base64), self.clone());
        // These stand for what was selected, where that is binary or broken.
        for (member, base64) in [("key", "keyBase64"), ("value", "valueBase64")] {
            if let Some(Self::All) = self.member(member.as_bytes()) {
                kept.add(&[base64]);
            }
        }
        kept.add(&["error"]);
        step_from_fn(move |batch| {
            let mut arena = Arena::default();
            batch.rewrite(&Part::After.into(), |_, editor, out| {
                arena.reset();
                let envelope = builder.build(editor.row(), &arena)?.root;
                kept.pick(envelope, &arena).unwrap_or_default().write_json(out);
                Ok(Output::Json)
            })
        })
    }

    fn add(&mut self, path: &[&str]) {
        match (&mut *self, path) {
            (Self::All, _) => {}
            (_, []) => *self = Self::All,
            (Self::Members(members), [name, rest @ ..]) => {
                members.entry((*name).into()).or_insert_with(|| Self::Members(BTreeMap::new())).add(rest);
            }
        }
    }

    fn member(&self, name: &[u8]) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Members(members) => members.get(str::from_utf8(name).ok()?),
        }
    }

    fn paths(&self) -> Paths {
        let Self::Members(members) = self else { return Paths::ALL };
        let mut paths = Paths::NONE;
        members.iter().for_each(|(name, inner)| paths.add(&[name], &inner.paths()));
        paths
    }

    /// In a list, a number names one item, and any other name is looked for in each. Null stays, and text has no members.
    fn pick<'a>(&self, value: Datum<'a>, arena: &'a Arena) -> Option<Datum<'a>> {
        let Self::Members(names) = self else { return Some(value) };
        match value {
            Datum::Object(_, members) => {
                let picked =
                    members.iter().filter_map(|&(name, value)| Some((name, self.member(name)?.pick(value, arena)?)));
                Some(Datum::Object(ObjectKind::Untyped, collect(picked, members.len().min(names.len()), arena)))
            }
            Datum::List(items) => {
                let is_by_position = names.keys().any(|name| name.parse::<usize>().is_ok());
                let picked = items.iter().enumerate().filter_map(|(position, &item)| {
                    if is_by_position { names.get(&position.to_string())? } else { self }.pick(item, arena)
                });
                Some(Datum::List(collect(picked, items.len(), arena)))
            }
            Datum::Null => Some(value),
            _ => None,
        }
    }
}

/// The items, of which there are at `most` so many.
fn collect<T: Copy + Default>(items: impl Iterator<Item = T>, most: usize, arena: &Arena) -> &[T] {
    let slots = arena.collect(std::iter::repeat_n(T::default(), most));
    let len = slots.iter_mut().zip(items).map(|(slot, item)| *slot = item).count();
    &slots[..len]
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let parts = text.split(move |letter| {
        is_quoted ^= letter == '"';
        letter == separator && !is_quoted
    });
    parts.map(str::trim)
}
