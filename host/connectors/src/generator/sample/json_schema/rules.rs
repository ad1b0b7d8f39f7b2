//! The subschemas that one value is to satisfy together.

use std::collections::HashSet;

use schemaduct_serdes::json_schema::{Node, NodeId, Schema, Types};

use crate::generator::sample::place::{Length, Place};

#[derive(Clone)]
pub(super) struct Rules<'s> {
    schema: &'s Schema,
    pub(super) nodes: Vec<&'s Node>,
    /// The types that all of them allow.
    pub(super) types: Types,
    /// The properties that an object must have, and those that it is to do without.
    pub(super) required: Vec<&'s str>,
    pub(super) absent: Vec<&'s str>,
    seen: HashSet<NodeId>,
    /// What is still to be decided: each `anyOf` and `oneOf`, each `if`, and each property that others depend on.
    choices: Vec<&'s [NodeId]>,
    conditions: Vec<&'s Node>,
    dependencies: Vec<Dependency<'s>>,
}

#[derive(Clone, Copy)]
struct Dependency<'s> {
    property: &'s str,
    required: &'s [String],
    schema: Option<NodeId>,
}

impl<'s> Rules<'s> {
    pub(super) fn new(schema: &'s Schema, subschemas: impl IntoIterator<Item = NodeId>) -> Self {
        let mut rules = Self {
            schema,
            nodes: Vec::new(),
            types: Types::ALL,
            required: Vec::new(),
            absent: Vec::new(),
            seen: HashSet::new(),
            choices: Vec::new(),
            conditions: Vec::new(),
            dependencies: Vec::new(),
        };
        subschemas.into_iter().for_each(|id| rules.add(id));
        rules
    }

    /// Adds a subschema, and all of its `allOf`.
    pub(super) fn add(&mut self, id: NodeId) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if !self.seen.insert(id) {
                continue;
            }
            let node = &self.schema[id];
            self.nodes.push(node);
            self.types = self.types & self.schema.types(id);
            self.required.extend(node.required.iter().map(String::as_str));
            self.choices.extend([&node.any_of[..], &node.one_of].into_iter().filter(|branches| !branches.is_empty()));
            self.conditions.extend(node.condition.map(|_| node));
            for (property, required) in &node.dependent_required {
                self.dependencies.push(Dependency { property, required, schema: None });
            }
            for (property, schema) in &node.dependent_schemas {
                self.dependencies.push(Dependency { property, required: &[], schema: Some(*schema) });
            }
            pending.extend(node.all_of.iter().rev());
        }
    }

    /// Decides what it can, until it comes to a choice. Gives that one's branches in the order in which to try them.
    pub(super) fn next_choice(&mut self, place: &mut Place<'_>) -> Option<Vec<NodeId>> {
        while self.choices.is_empty() {
            if !self.conditions.is_empty() {
                self.decide_conditions(place);
            } else if !self.decide_dependency(place) {
                return None;
            }
        }
        let branches = self.choices.pop()?;
        let mut order: Vec<_> = place.shuffled(branches.len()).into_iter().map(|index| branches[index]).collect();
        let wants_value = place.fills();
        order.sort_by_key(|&branch| (self.schema.types(branch) == Types::NULL) == wants_value);
        Some(order)
    }

    /// Several conditions usually test one property for different values, so about one of them is made to hold.
    fn decide_conditions(&mut self, place: &mut Place<'_>) {
        let conditions = std::mem::take(&mut self.conditions);
        let one_in = if place.is_redrawn { place.random.usize(1..=conditions.len() + 1) } else { conditions.len() + 1 };
        for node in conditions {
            let subschemas =
                if place.random.usize(..one_in) == 0 { [node.condition, node.then] } else { [None, node.otherwise] };
            subschemas.into_iter().flatten().for_each(|id| self.add(id));
        }
    }

    /// Returns false if there is none left.
    fn decide_dependency(&mut self, place: &mut Place<'_>) -> bool {
        let Some(last) = self.dependencies.len().checked_sub(1) else { return false };
        let forced = self.dependencies.iter().position(|dependency| self.required.contains(&dependency.property));
        let Dependency { property, required, schema } = self.dependencies.swap_remove(forced.unwrap_or(last));
        if forced.is_some() || (!self.absent.contains(&property) && place.fills() && place.random.bool()) {
            self.required.push(property);
            self.required.extend(required.iter().map(String::as_str));
            schema.into_iter().for_each(|id| self.add(id));
        } else {
            self.absent.push(property);
        }
        true
    }

    pub(super) fn annotation(&self, keyword: &str) -> Option<&'s str> {
        self.nodes.iter().find_map(|node| node.annotation(keyword))
    }

    /// The tightest of the nodes' bounds on a length.
    pub(super) fn length(&self, bounds: impl Fn(&Node) -> (u64, Option<u64>)) -> Length {
        let size = |bound: u64| usize::try_from(bound).unwrap_or(usize::MAX);
        self.nodes.iter().map(|node| bounds(node)).fold(Length::ANY, |length, (min, max)| Length {
            min: length.min.max(size(min)),
            max: length.max.min(max.map_or(usize::MAX, size)),
        })
    }
}
