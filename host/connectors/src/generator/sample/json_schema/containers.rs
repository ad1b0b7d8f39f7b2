//! Objects and arrays: which members they get, and the subschemas of each.

use std::collections::{HashMap, HashSet};

use schemaduct_serdes::json_schema::{Node, NodeId, Pattern};
use schemaduct_value::{Error, Result};

use super::Writer;
use super::rules::Rules;
use crate::generator::sample::place::{Length, Place};
use crate::generator::sample::text;

/// How many names are drawn for each property that an object still needs.
const DRAWS_PER_NAME: usize = 20;

/// The nodes of an object, each with its `properties` by name.
struct Properties<'s>(Vec<(&'s Node, HashMap<&'s str, NodeId>)>);

impl Writer {
    pub(super) fn write_object(&self, rules: &Rules<'_>, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
        let (properties, length) = (Properties::new(rules), rules.length(|n| (n.min_properties, n.max_properties)));
        let required: HashSet<_> = rules.required.iter().copied().collect();
        let mut seen = HashSet::new();
        let declared = rules.nodes.iter().flat_map(|node| &node.properties).map(|(name, _)| name.as_str());
        let mut names: Vec<_> = declared.chain(rules.required.iter().copied()).collect();
        names.retain(|name| seen.insert(*name) && (required.contains(name) || !rules.absent.contains(name)));

        // An object that declares no property is a map. Others get more only if they must.
        let wanted = if names.is_empty() { place.count(length) } else { length.min };
        let mut namer = place.clone();
        let mut object = place.object(names.len().max(wanted), out)?;
        let mut spare = length.max.saturating_sub(required.len());
        for name in &names {
            let write = |place: &mut Place<'_>, out: &mut Vec<u8>| self.write(&properties.of(name), place, out);
            if required.contains(name) {
                object.required(name, out, write)?;
            } else if spare > 0 {
                object.optional(name, out, write)?;
                spare -= usize::from(object.has(name));
            }
        }
        let mut draws = 0..names.len().saturating_add(wanted.saturating_mul(DRAWS_PER_NAME));
        while object.len() < wanted
            && let Some(draw) = draws.next()
        {
            let name = match names.get(draw) {
                Some(&name) => Ok(name.to_owned()),
                None => self.new_name(rules, draw - names.len() >= wanted * 2, &mut namer),
            };
            if let Ok(name) = name {
                // Another name is drawn for one that has no value.
                _ = object.entry(&name, out, |place, out| self.write(&properties.of(&name), place, out))?;
            }
            namer.spend(0)?;
        }
        if object.len() < length.min {
            return Err(Error::mismatch("too few properties are allowed for minProperties"));
        }
        object.end(out);
        Ok(())
    }

    /// A name for a property that is not declared. `is_scarce` says that the usual ones have run out.
    fn new_name(&self, rules: &Rules<'_>, is_scarce: bool, place: &mut Place<'_>) -> Result<String> {
        let patterns: Vec<_> = rules.nodes.iter().flat_map(|node| &node.pattern_properties).collect();
        let pattern = place.random.choice(patterns).map(|(pattern, _)| pattern);
        let mut names = Rules::new(&self.schema, rules.nodes.iter().filter_map(|node| node.property_names));
        while let Some(branches) = names.next_choice(place) {
            branches.into_iter().take(1).for_each(|branch| names.add(branch));
        }
        if let Some(values) = names.nodes.iter().find_map(|node| node.values()) {
            return Ok(place.random.choice(values).and_then(|name| name.as_str()).unwrap_or_default().to_owned());
        }
        let word = text::word(&mut place.random);
        let likely = if is_scarce { format!("{word}{}", place.random.u32(..)) } else { word.to_owned() };
        place.is_redrawn |= is_scarce;
        self.fitted(likely, &names, pattern, place)
    }

    pub(super) fn write_array(&self, rules: &Rules<'_>, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
        let Length { mut min, mut max } = rules.length(|node| (node.min_items, node.max_items));
        let prefix = rules.nodes.iter().map(|node| node.prefix_items.len()).max().unwrap_or_default();
        if !place.is_redrawn || place.fills() {
            min = min.max(prefix.min(max));
        }
        // The items that each `contains` asks for usually come after the tuple, and after one another.
        let (mut contained, mut next) = (Vec::new(), prefix);
        for (node, contains) in rules.nodes.iter().filter_map(|node| Some((node, node.contains?))) {
            let count = usize::try_from(node.min_contains.unwrap_or(1)).unwrap_or(usize::MAX);
            let start = if place.is_redrawn { place.random.usize(..=next) } else { next };
            let start = start.min(max.saturating_sub(count));
            next = start.saturating_add(count);
            min = min.max(next);
            contained.push((start..next, contains));
        }
        if min > max {
            return Err(Error::mismatch("more items are required than maxItems allows"));
        }
        if (prefix > 0 || !contained.is_empty()) && rules.nodes.iter().all(|node| node.items.is_none()) {
            max = min;
        }
        let is_unique = rules.nodes.iter().any(|node| node.unique_items);
        place.list(Length { min, max }, is_unique, out, |place, index, out| {
            let own = rules.nodes.iter().filter_map(|node| node.prefix_items.get(index).copied().or(node.items));
            let wanted = contained.iter().filter(|(items, _)| items.contains(&index)).map(|&(_, contains)| contains);
            let mut subschemas: Vec<_> = own.chain(wanted).collect();
            if subschemas.is_empty() {
                subschemas.extend(rules.nodes.iter().filter_map(|node| node.unevaluated_items));
            }
            self.write(&subschemas, place, out)
        })
    }
}

impl<'s> Properties<'s> {
    fn new(rules: &Rules<'s>) -> Self {
        let by_name = |node: &'s Node| node.properties.iter().map(|(name, id)| (name.as_str(), *id)).collect();
        Self(rules.nodes.iter().map(|&node| (node, by_name(node))).collect())
    }

    /// The subschemas that apply to a property of this name.
    fn of(&self, name: &str) -> Vec<NodeId> {
        let matches = |pattern: &Pattern| pattern.is_match(name.as_bytes()).unwrap_or(false);
        let mut subschemas = Vec::new();
        for (node, declared) in &self.0 {
            let before = subschemas.len();
            subschemas.extend(declared.get(name));
            subschemas.extend(node.pattern_properties.iter().filter(|(pattern, _)| matches(pattern)).map(|(_, id)| id));
            if subschemas.len() == before {
                subschemas.extend(node.additional_properties);
            }
        }
        if subschemas.is_empty() {
            subschemas.extend(self.0.iter().filter_map(|(node, _)| node.unevaluated_properties));
        }
        subschemas
    }
}
