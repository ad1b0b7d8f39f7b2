//! What a schema says about the shape of each value, with its `allOf`s merged.
//!
//! Columns and conversions need one answer to "what is this property?", where a schema may give it in many parts. An
//! outline is only a guide: it passes over conditions, and validation has the last word.

use foldhash::{HashMap, HashSet};
use schemaduct_value::accept::Symbols;
use schemaduct_value::{Label, NameIndex, Result, Scalar, Span, Value, compare_numbers};

use crate::connect::{self, Connect};
use crate::number::Divisor;
use crate::{Node, NodeId, Pattern, Schema, Types};

/// Merging can make many outlines of few nodes. After this many nodes and properties, the others are left open.
const MAX_WORK: usize = 1_000_000;

/// The position of the outline of any value.
pub(crate) const OPEN: usize = 0;

#[derive(Debug)]
pub(crate) struct Outlines {
    pub(crate) all: Vec<Outline>,
    pub(crate) root: usize,
}

/// Each `usize` is the position of another outline.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub(crate) types: Types,
    pub(crate) title: Option<String>,
    /// It says nothing unless the schema has [Connect's types](Schema::with_connect_types).
    pub(crate) connect: Connect,

    /// The digits after the point that `multipleOf` allows, or that Kafka Connect's decimal has.
    pub(crate) scale: Option<i64>,
    /// Whether a bound lies outside 64 bits.
    pub(crate) is_wide: bool,

    pub(crate) format: Option<String>,
    pub(crate) is_base64: bool,
    /// The strings of `enum` or `const`.
    pub(crate) symbols: Option<(Symbols, Vec<String>)>,

    pub(crate) prefix_items: Vec<usize>,
    pub(crate) items: usize,

    pub(crate) properties: Vec<Property>,
    pub(crate) positions: NameIndex,
    pub(crate) patterns: Vec<(Pattern, usize)>,
    pub(crate) additional: usize,
    /// Whether `additionalProperties` is `false`.
    pub(crate) is_closed: bool,
    /// If an object may match several branches of a union, the outline that it has in each.
    pub(crate) branches: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Property {
    pub(crate) label: Label,
    pub(crate) outline: usize,
    pub(crate) is_required: bool,
}

struct Builder<'a> {
    schema: &'a Schema,
    all: Vec<Outline>,
    /// By the nodes that all apply to the value.
    known: HashMap<Vec<NodeId>, usize>,
    pending: std::collections::VecDeque<(usize, Vec<NodeId>)>,
    work: usize,
}

/// The nodes that are sure to apply to a value of one type.
struct Parts<'a> {
    nodes: Vec<&'a Node>,
    /// The branches of the first union that leaves a choice.
    choice: Vec<NodeId>,
}

impl Outlines {
    pub(crate) fn new(schema: &Schema) -> Self {
        let (known, pending) = Default::default();
        let mut builder = Builder { schema, all: vec![Outline::default()], known, pending, work: 0 };
        let root = builder.outline(vec![schema.root()]);
        while let Some((position, nodes)) = builder.pending.pop_front().filter(|_| builder.work < MAX_WORK) {
            builder.all[position] = builder.merge(&nodes);
        }
        connect::add_layouts(&mut builder.all);
        Self { all: builder.all, root }
    }

    /// The types of a whole message. Many schemas of objects have `properties`, and leave out `type`.
    pub(crate) fn root_types(&self) -> Types {
        let root = &self.all[self.root];
        if root.types == Types::ALL && !root.properties.is_empty() { Types::OBJECT } else { root.types }
    }
}

impl Outline {
    /// The outline of the member with this key, unless it is an additional one.
    pub(crate) fn member(&self, key: Span<'_>) -> Result<Option<usize>> {
        if let Some(position) = self.positions.get(key) {
            return Ok(Some(self.properties[position].outline));
        }
        for (pattern, matched) in &self.patterns {
            if pattern.is_match(key.bytes())? {
                return Ok(Some(*matched));
            }
        }
        Ok(None)
    }

    /// The string of its `enum` that a value names. A title counts as the enum's name, which symbols may begin with.
    pub(crate) fn symbol(&self, value: Scalar<'_>) -> Option<&str> {
        let (symbols, names) = self.symbols.as_ref()?;
        let position = match value {
            Scalar::Symbol(name) | Scalar::String(name) if self.title.is_none() => symbols.get(name),
            _ => symbols.find(value),
        };
        Some(&names[position?])
    }
}

impl<'a> Builder<'a> {
    fn outline(&mut self, mut nodes: Vec<NodeId>) -> usize {
        let mut seen = HashSet::default();
        nodes.retain(|&node| node != NodeId::ANY && seen.insert(node));
        if nodes.is_empty() {
            return OPEN;
        }
        self.work += nodes.len();
        *self.known.entry(nodes).or_insert_with_key(|nodes| {
            self.pending.push_back((self.all.len(), nodes.clone()));
            self.all.push(Outline::default());
            self.all.len() - 1
        })
    }

    /// A union counts if just one of its branches takes `types`, or if one is among `given` already. One
    /// with a branch that takes anything says nothing.
    fn parts(&mut self, given: &[NodeId], types: Types) -> Parts<'a> {
        let (schema, mut parts) = (self.schema, Parts { nodes: Vec::new(), choice: Vec::new() });
        let (mut pending, mut seen): (Vec<_>, HashSet<_>) = (given.iter().rev().copied().collect(), HashSet::default());
        let given: HashSet<_> = given.iter().chain([&NodeId::ANY]).collect();
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let node = &schema[id];
            self.work += 1 + node.in_place().count();
            parts.nodes.push(node);
            for branches in [&node.any_of, &node.one_of] {
                let mut candidates = branches.clone();
                candidates.retain(|&branch| schema.types(branch).intersects(types));
                if candidates.len() == 1 {
                    pending.extend(candidates);
                } else if parts.choice.is_empty() && !candidates.iter().any(|branch| given.contains(branch)) {
                    parts.choice = candidates;
                }
            }
            pending.extend(node.all_of.iter().rev());
        }
        parts
    }

    fn merge(&mut self, given: &[NodeId]) -> Outline {
        let types = given.iter().fold(Types::ALL, |types, &node| types & self.schema.types(node));
        let mut outline = Outline { types, ..Outline::default() };
        // A branch that has been chosen comes last, and its title says more than that of its union.
        let own = self.parts(&given[given.len() - 1..], types - Types::NULL).nodes;
        outline.title = annotation(&own, "title").map(String::from);
        if types.intersects(Types::NUMBER) {
            merge_numbers(&mut outline, &self.parts(given, Types::NUMBER).nodes);
        }
        if types.has(Types::STRING) {
            let nodes = self.parts(given, Types::STRING).nodes;
            self.merge_strings(&mut outline, &nodes);
        }
        if self.schema.has_connect_types() {
            outline.connect = Connect::new(&own, types - Types::NULL, outline.is_base64);
        }
        if types.has(Types::ARRAY) {
            let nodes = self.parts(given, Types::ARRAY).nodes;
            let length = nodes.iter().map(|node| node.prefix_items.len()).max().unwrap_or(0);
            let mut item = |at: usize| {
                self.work += nodes.len();
                self.outline(
                    nodes.iter().filter_map(|node| node.prefix_items.get(at).copied().or(node.items)).collect(),
                )
            };
            (outline.prefix_items, outline.items) = ((0..length).map(&mut item).collect(), item(length));
        }
        if types.has(Types::OBJECT) {
            let Parts { nodes, choice } = self.parts(given, Types::OBJECT);
            self.merge_objects(&mut outline, &nodes);
            outline.branches = choice.into_iter().map(|branch| self.outline([given, &[branch]].concat())).collect();
        }
        outline
    }

    fn merge_strings(&mut self, outline: &mut Outline, nodes: &[&Node]) {
        outline.format = annotation(nodes, "format").map(String::from);
        outline.is_base64 = nodes.iter().any(|node| node.is_base64());
        outline.symbols = nodes.iter().find_map(|node| node.values()).map(|values| {
            self.work += values.len();
            let names: Vec<_> = values.iter().filter_map(Value::as_str).map(String::from).collect();
            let title = outline.title.as_deref().unwrap_or_default();
            (Symbols::new(title, names.iter().map(String::as_str).zip(0..)), names)
        });
    }

    fn merge_objects(&mut self, outline: &mut Outline, nodes: &[&Node]) {
        let mut declared: Vec<(&str, Vec<NodeId>)> = Vec::new();
        let mut properties: Vec<_> = nodes.iter().flat_map(|node| &node.properties).collect();
        properties.sort_by_key(|&&(_, schema)| self.schema[schema].connect_index().unwrap_or(u64::MAX));
        for (name, schema) in properties {
            if outline.positions.insert(name, declared.len()) {
                declared.push((name, Vec::new()));
            }
            declared[outline.positions.get(name).expect("it has been added")].1.push(*schema);
        }
        let required: HashSet<_> = nodes.iter().flat_map(|node| &node.required).map(String::as_str).collect();
        self.work += declared.len() + required.len();
        for (position, (name, schemas)) in declared.into_iter().enumerate() {
            let (label, is_required) = (Label::new(name, position), required.contains(name));
            outline.properties.push(Property { label, outline: self.outline(schemas), is_required });
        }
        for (pattern, schema) in nodes.iter().flat_map(|node| &node.pattern_properties) {
            outline.patterns.push((pattern.clone(), self.outline(vec![*schema])));
        }
        let additional: Vec<_> = nodes.iter().filter_map(|node| node.additional_properties).collect();
        outline.is_closed = additional.contains(&NodeId::NEVER);
        outline.additional = self.outline(additional);
    }
}

fn merge_numbers(outline: &mut Outline, nodes: &[&Node]) {
    let divisors = nodes.iter().filter_map(|node| Divisor::new(node.multiple_of.as_ref()?));
    outline.scale = divisors
        .map(Divisor::scale)
        .min()
        .or_else(|| nodes.iter().find_map(|node| node.connect_scale()).map(i64::from));
    let bounds =
        nodes.iter().flat_map(|node| [&node.minimum, &node.maximum, &node.exclusive_minimum, &node.exclusive_maximum]);
    outline.is_wide = bounds.flatten().any(|bound| {
        compare_numbers(bound, "-9223372036854775808").is_some_and(|order| order.is_lt())
            || compare_numbers(bound, "9223372036854775808").is_some_and(|order| order.is_gt())
    });
}

fn annotation<'a>(nodes: &[&'a Node], keyword: &str) -> Option<&'a str> {
    nodes.iter().find_map(|node| node.annotation(keyword))
}
