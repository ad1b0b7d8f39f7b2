//! What the reader does for each node, worked out once.

use foldhash::HashSet;
use schemaduct_value::{Digits, Kind, Label, NameIndex, Value};

use crate::number::Divisor;
use crate::{Node, NodeId, Schema, Types, canonical};

const KINDS: [Kind; 6] = [Kind::Null, Kind::Bool, Kind::Number, Kind::Text, Kind::List, Kind::Object];

const NO_INTEGERS: (f64, f64) = (0.0, 0.0);

/// A step for each node, at its position.
#[derive(Debug)]
pub(crate) struct Steps {
    pub(super) steps: Vec<Step>,
    pub(super) validates: bool,
}

#[derive(Debug)]
pub(super) struct Step {
    /// The types of which every value is valid, so that it is taken without a look at any keyword.
    pub(super) unchecked: Types,
    /// Each integer whose float lies strictly between these is valid.
    pub(super) integers: (f64, f64),
    pub(super) types: Types,
    /// The types of which a value, or a part of it, is read more than once.
    pub(super) compound: Types,
    /// For each [`Kind`], the node that has all the say. For a string in `oneOf: [null, string]`, that is the branch.
    pub(super) routes: [NodeId; 6],
    pub(super) numbers: Option<Box<Numbers>>,
    pub(super) checks_strings: bool,
    pub(super) values: Option<Box<Values>>,
    pub(super) members: Option<Box<Members>>,
}

/// The keywords for numbers.
#[derive(Debug)]
pub(super) struct Numbers {
    /// The nearest floats to the tightest bounds. Rounding keeps order, so a number whose own float lies strictly
    /// between them is within the bounds. For any other, the digits decide.
    pub(super) above: f64,
    pub(super) below: f64,
    pub(super) divisor: Option<Divisor>,
}

/// What `enum` and `const` both allow.
#[derive(Debug, Default)]
pub(super) struct Values {
    pub(super) strings: NameIndex,
    /// In their [`canonical`] form.
    pub(super) others: HashSet<Box<[u8]>>,
}

/// The properties that a node names in any keyword. Those of `properties` come first, in their order.
#[derive(Debug, Default)]
pub(super) struct Members {
    pub(super) named: Vec<Member>,
    pub(super) positions: NameIndex,
    pub(super) required: usize,
    /// Whether keys are matched against patterns or `propertyNames`.
    pub(super) inspects_keys: bool,
    /// Whether there is a keyword about the whole object, other than `required`.
    pub(super) checks_whole: bool,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) label: Label,
    /// Its schema in `properties`.
    pub(super) schema: Option<NodeId>,
    pub(super) is_required: bool,
}

impl Steps {
    /// Without `validates`, the steps assert nothing, and only tell which keys to expect.
    pub(crate) fn new(schema: &Schema, validates: bool) -> Self {
        let nodes = schema.nodes().iter().enumerate();
        let mut steps: Vec<_> = nodes.map(|(index, node)| Step::new(NodeId::new(index), node, validates)).collect();
        for (step, node) in steps.iter_mut().zip(schema.nodes()) {
            for kind in KINDS {
                if let Some(delegate) = step.delegate(node, kind, schema) {
                    step.routes[kind as usize] = delegate;
                }
            }
        }
        for index in 0..steps.len() {
            for kind in KINDS {
                let last = shorten_route(&mut steps, NodeId::new(index), kind);
                let unchecked = steps[last.index()].own_unchecked() & Types::of_kind(kind);
                steps[index].unchecked = steps[index].unchecked | unchecked;
                if kind == Kind::Number {
                    steps[index].integers = steps[last.index()].own_integers();
                }
            }
        }
        Self { steps, validates }
    }
}

impl Step {
    fn new(id: NodeId, node: &Node, validates: bool) -> Self {
        let only_if = |condition: bool, types| if condition && validates { types } else { Types::NONE };
        let revisits_members = !node.pattern_properties.is_empty() || node.unevaluated_properties.is_some();
        let revisits_items = node.contains.is_some() || node.unique_items || node.unevaluated_items.is_some();
        Self {
            unchecked: Types::NONE,
            integers: NO_INTEGERS,
            types: if validates { node.types } else { Types::ALL },
            compound: only_if(node.in_place().next().is_some(), Types::ALL)
                | only_if(node.values().is_some(), Types::ALL - Types::STRING)
                | only_if(revisits_members, Types::OBJECT)
                | only_if(revisits_items, Types::ARRAY),
            routes: [id; 6],
            numbers: Numbers::new(node).filter(|_| validates).map(Box::new),
            checks_strings: validates
                && (node.min_length > 0
                    || node.max_length.is_some()
                    || node.pattern.is_some()
                    || node.values().is_some()),
            values: Values::new(node).filter(|_| validates).map(Box::new),
            members: Members::new(node, validates).map(Box::new),
        }
    }

    /// The scalar types that its own keywords say nothing about.
    fn own_unchecked(&self) -> Types {
        let numbers = if self.numbers.is_some() { Types::NUMBER } else { Types::NONE };
        let strings = if self.checks_strings { Types::STRING } else { Types::NONE };
        self.types - self.compound - numbers - strings - Types::ARRAY - Types::OBJECT
    }

    fn own_integers(&self) -> (f64, f64) {
        match self.numbers.as_deref() {
            _ if !(self.types - self.compound).has(Types::INTEGER) => NO_INTEGERS,
            None => (f64::NEG_INFINITY, f64::INFINITY),
            Some(Numbers { above, below, divisor: None }) => (*above, *below),
            Some(_) => NO_INTEGERS,
        }
    }

    /// The one subschema that decides about a value of this kind, if the node's own keywords take them all.
    fn delegate(&self, node: &Node, kind: Kind, schema: &Schema) -> Option<NodeId> {
        let types = Types::of_kind(kind);
        let has_own_say = match kind {
            Kind::Null | Kind::Bool => false,
            Kind::Number => self.numbers.is_some(),
            Kind::Text => self.checks_strings,
            Kind::List => has_array_keywords(node),
            Kind::Object => self.members.is_some() || node.unevaluated_properties.is_some(),
        };
        if has_own_say || !node.types.has(types) || node.values().is_some() {
            return None;
        }
        let applied = node.in_place().count();
        if let ([only], 1) = (&node.all_of[..], applied) {
            return Some(*only);
        }
        let branches = [&node.any_of, &node.one_of].into_iter().find(|branches| branches.len() == applied)?;
        let mut candidates = branches.iter().filter(|&&branch| schema.types(branch).intersects(types));
        candidates.next().copied().filter(|_| candidates.next().is_none())
    }
}

/// Points each step on a route straight at its end, and returns that.
fn shorten_route(steps: &mut [Step], first: NodeId, kind: Kind) -> NodeId {
    let mut last = first;
    while steps[last.index()].routes[kind as usize] != last {
        last = steps[last.index()].routes[kind as usize];
    }
    let mut next = first;
    while next != last {
        next = std::mem::replace(&mut steps[next.index()].routes[kind as usize], last);
    }
    last
}

fn has_array_keywords(node: &Node) -> bool {
    !node.prefix_items.is_empty()
        || node.min_items > 0
        || node.max_items.is_some()
        || node.unique_items
        || [node.items, node.contains, node.unevaluated_items].iter().any(Option::is_some)
}

impl Numbers {
    fn new(node: &Node) -> Option<Self> {
        let float = |bound: &Option<Digits>| bound.as_ref().and_then(|digits| digits.parse::<f64>().ok());
        let above = [&node.minimum, &node.exclusive_minimum].into_iter().filter_map(float).reduce(f64::max);
        let below = [&node.maximum, &node.exclusive_maximum].into_iter().filter_map(float).reduce(f64::min);
        let divisor = node.multiple_of.as_deref().and_then(Divisor::new);
        (above.is_some() || below.is_some() || divisor.is_some()).then(|| Self {
            above: above.unwrap_or(f64::NEG_INFINITY),
            below: below.unwrap_or(f64::INFINITY),
            divisor,
        })
    }
}

impl Values {
    fn new(node: &Node) -> Option<Self> {
        let mut values = Self::default();
        let is_excluded = node.constant.as_ref().zip(node.enumeration.as_ref()).is_some_and(|(constant, listed)| {
            let constant = canonical::of(constant);
            !listed.iter().any(|value| canonical::of(value) == constant)
        });
        for value in node.values()?.iter().filter(|_| !is_excluded) {
            match value {
                Value::String(text) => values.strings.insert(text, 0),
                other => values.others.insert(canonical::of(other)),
            };
        }
        Some(values)
    }
}

impl Members {
    fn new(node: &Node, validates: bool) -> Option<Self> {
        let mut members = Self::default();
        for (name, schema) in &node.properties {
            members.add(name).schema = Some(*schema);
        }
        if validates {
            node.required.iter().for_each(|name| members.add(name).is_required = true);
            for (name, others) in &node.dependent_required {
                others.iter().chain([name]).for_each(|name| _ = members.add(name));
            }
            node.dependent_schemas.iter().for_each(|(name, _)| _ = members.add(name));
            members.required = members.named.iter().filter(|member| member.is_required).count();
            members.inspects_keys = !node.pattern_properties.is_empty() || node.property_names.is_some();
            members.checks_whole = node.min_properties > 0
                || node.max_properties.is_some()
                || !node.dependent_required.is_empty()
                || !node.dependent_schemas.is_empty();
        }
        let has_say = members.inspects_keys || members.checks_whole || node.additional_properties.is_some();
        (has_say || !members.named.is_empty()).then_some(members)
    }

    fn add(&mut self, name: &str) -> &mut Member {
        let position = self.positions.get(name).unwrap_or(self.named.len());
        if self.positions.insert(name, position) {
            self.named.push(Member { label: Label::new(name, position), schema: None, is_required: false });
        }
        &mut self.named[position]
    }
}
