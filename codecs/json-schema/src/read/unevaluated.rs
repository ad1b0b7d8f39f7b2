//! `unevaluatedProperties` and `unevaluatedItems`.
//!
//! What has been evaluated is worked out afterwards, so that schemas without these keywords keep no account of it.

use foldhash::HashMap;
use schemaduct_value::{Kind, Source};

use super::{Outcome, Reader};
use crate::{Draft, NodeId, Types};

/// The members or items of one value.
struct Parts {
    kind: Kind,
    start: usize,
    parts: Vec<Part>,
    positions: HashMap<Vec<u8>, usize>,
}

struct Part {
    /// It is empty for an item.
    key: Vec<u8>,
    start: usize,
    is_evaluated: bool,
}

impl Reader<'_> {
    /// Checks the value at `start`, which is valid under the node's other keywords.
    pub(super) fn check_unevaluated(&mut self, id: NodeId, kind: Kind, start: usize) -> Outcome {
        let Some((schema, keyword)) = self.unevaluated(id, kind) else { return Ok(()) };
        let mut parts = self.parts(kind, start)?;
        self.mark_evaluated(id, &mut parts)?;
        for (position, part) in parts.parts.iter().enumerate().filter(|(_, part)| !part.is_evaluated) {
            self.revisit(schema, part.start).map_err(|stop| {
                let stop = self.blame(stop, schema, keyword);
                stop.map(|error| if kind == Kind::List { error.in_item(position) } else { error.in_field(&part.key) })
            })?;
        }
        Ok(())
    }

    fn unevaluated(&self, id: NodeId, kind: Kind) -> Option<(NodeId, &'static str)> {
        match kind {
            Kind::List => Some((self.schema[id].unevaluated_items?, "unevaluatedItems")),
            Kind::Object => Some((self.schema[id].unevaluated_properties?, "unevaluatedProperties")),
            _ => None,
        }
    }

    fn parts(&mut self, kind: Kind, start: usize) -> Outcome<Parts> {
        self.source.rewind(start);
        let mut cursor = if kind == Kind::List { self.source.begin_list()? } else { self.source.begin_object()? };
        let (mut parts, mut positions) = (Vec::new(), HashMap::default());
        loop {
            let key = match kind {
                Kind::List => self.source.next_item(&mut cursor)?.then(Vec::new),
                _ => self.source.next_key(&mut cursor)?.map(|key| key.bytes().to_vec()),
            };
            let Some(key) = key else { return Ok(Parts { kind, start, parts, positions }) };
            positions.insert(key.clone(), parts.len());
            parts.push(Part { key, start: self.source.mark(), is_evaluated: false });
            self.revisit(NodeId::ANY, self.source.mark())?;
        }
    }

    /// Marks the parts that a node, under which the value is valid, evaluates by its other keywords.
    fn mark_evaluated(&mut self, id: NodeId, parts: &mut Parts) -> Outcome {
        let (mut pending, start) = (vec![id], parts.start);
        while let Some(next) = pending.pop() {
            if next != id && self.unevaluated(next, parts.kind).is_some() {
                parts.parts.iter_mut().for_each(|part| part.is_evaluated = true);
                return Ok(());
            }
            self.mark_own(next, parts)?;
            let node = &self.schema[next];
            pending.extend(&node.all_of);
            for &branch in node.any_of.iter().chain(&node.one_of) {
                if self.schema.types(branch).intersects(Types::of_kind(parts.kind)) && self.matches(branch, start)? {
                    pending.push(branch);
                }
            }
            match node.condition {
                Some(condition) if self.matches(condition, start)? => {
                    pending.extend(node.then.iter().chain([&condition]))
                }
                Some(_) => pending.extend(node.otherwise),
                None => {}
            }
            let is_present = |name: &str| parts.kind == Kind::Object && parts.positions.contains_key(name.as_bytes());
            pending
                .extend(node.dependent_schemas.iter().filter(|(name, _)| is_present(name)).map(|&(_, schema)| schema));
        }
        Ok(())
    }

    fn mark_own(&mut self, id: NodeId, Parts { kind, start, parts, positions }: &mut Parts) -> Outcome {
        let node = &self.schema[id];
        if *kind == Kind::List {
            let count = if node.items.is_some() { parts.len() } else { node.prefix_items.len() };
            parts.iter_mut().take(count).for_each(|part| part.is_evaluated = true);
            if let Some(contains) = node.contains.filter(|_| node.draft == Draft::Draft2020) {
                self.contained(contains, *start, |position| parts[position].is_evaluated = true)?;
            }
            return Ok(());
        }
        for &position in node.properties.iter().filter_map(|(name, _)| positions.get(name.as_bytes())) {
            parts[position].is_evaluated = true;
        }
        for part in parts {
            part.is_evaluated |= node.additional_properties.is_some();
            for (pattern, _) in &node.pattern_properties {
                part.is_evaluated = part.is_evaluated || pattern.is_match(&part.key)?;
            }
        }
        Ok(())
    }
}
