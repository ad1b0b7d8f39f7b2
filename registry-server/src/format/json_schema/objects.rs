//! The keywords for objects.

use std::collections::{BTreeSet, HashMap, HashSet};

use schemaduct_json_schema::{Node, NodeId, Pattern, Schema, Types};

use super::Policy;
use super::comparison::{Comparison, Reason, applied};
use super::writer::Writer;

/// A group of property names that both schemas treat alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Names<'a> {
    One(&'a str),
    /// Those that neither declares, and that match this pattern.
    Matching(&'a str),
    /// Those that neither declares or has a pattern for.
    Others,
}

/// What one subschema says about properties.
struct Properties<'a> {
    node: &'a Node,
    declared: HashMap<&'a str, NodeId>,
    /// If it has `unevaluatedProperties`, the subschemas whose properties that leaves alone.
    inner: Vec<Self>,
}

impl<'a> Comparison<'a> {
    pub(super) fn objects(&mut self, reader: &'a Node, writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        let sent: Vec<_> = writer.nodes().map(|node| Properties::new(writer.schema, node, true)).collect();
        // A property that only a branch declares may be left unevaluated, unless the writer is bound in the same way.
        let trusts_branches = writer.nodes().any(|node| node.unevaluated_properties.is_some());
        let read = Properties::new(self.reader_schema(writer), reader, trusts_branches);
        let mut reasons = self.properties(&read, &sent, writer, policy);
        reasons.extend(self.presence(&read, &sent, writer, policy));
        if let Some(names) = reader.property_names {
            let own = Writer::new(writer.schema, writer.nodes().filter_map(|node| node.property_names));
            if !self.accepts(names, &own.of_types(Types::STRING)) {
                reasons.push(Reason::new("the writer may send names that the reader refuses (propertyNames)"));
            }
        }
        reasons
    }

    /// Compares the values of properties.
    fn properties(
        &mut self,
        read: &Properties<'a>,
        sent: &[Properties<'a>],
        writer: &Writer<'a>,
        policy: Policy,
    ) -> Vec<Reason> {
        let mut groups: BTreeSet<_> = read.groups().collect();
        if read.rest().is_some() || !read.node.pattern_properties.is_empty() {
            groups.extend(sent.iter().flat_map(Properties::groups).chain([Names::Others]));
        }
        // A branch that is still to be chosen may declare more.
        let is_lenient = policy == Policy::Lenient && writer.choices() == 0;
        // An object that declares nothing is a map of any values, and its writer does send what is not declared.
        let is_map = sent.iter().all(|sent| sent.groups().next().is_none());
        let mut reasons = Vec::new();
        for names in groups {
            let is_sent = is_map && !matches!(names, Names::One(_));
            let own: Vec<_> = sent.iter().flat_map(|sent| sent.certain(names)).collect();
            let is_declared = sent.iter().any(|sent| !sent.declared_for(names).is_empty());
            let is_open = !is_declared && own.iter().all(|&id| id == NodeId::ANY);
            let value = Writer::new(writer.schema, own);
            for schema in read.possible(names) {
                let is_closed = schema == NodeId::NEVER && read.declared_for(names).is_empty();
                if is_lenient && (is_open && !is_sent || is_closed) {
                    continue;
                }
                let found = self.compare(schema, &value, policy);
                let found = match (is_open, is_closed) {
                    _ if found.is_empty() => continue,
                    (true, false) if matches!(names, Names::One(_)) => vec![Reason::new(ADDED_TO_OPEN)],
                    (_, true) => vec![Reason::new(READER_IS_CLOSED)],
                    _ => found,
                };
                reasons.extend(found.into_iter().map(|reason| reason.within(&names.step())));
            }
        }
        reasons
    }

    /// Compares which properties must be there, and how many.
    fn presence(
        &mut self,
        read: &Properties<'a>,
        sent: &[Properties<'a>],
        writer: &Writer<'a>,
        policy: Policy,
    ) -> Vec<Reason> {
        let (reader, schema, mut reasons) = (read.node, self.reader_schema(writer), Vec::new());
        let required: HashSet<_> = writer.nodes().flat_map(|node| &node.required).collect();
        let has_default =
            |name: &str| read.declared.get(name).is_some_and(|&id| schema[id].annotations.get("default").is_some());
        let may_send = |name| !sent.iter().any(|sent| sent.certain(Names::One(name)).contains(&NodeId::NEVER));
        let missing = |name, why: &str| Reason::new(why).within(&Names::One(name).step());

        for name in reader.required.iter().filter(|&name| !required.contains(name) && !has_default(name)) {
            reasons.push(missing(name, "the reader requires it and has no default, and the writer may leave it out"));
        }
        for (trigger, names) in reader.dependent_required.iter().filter(|(trigger, _)| may_send(trigger)) {
            let own = writer.nodes().flat_map(|node| &node.dependent_required).filter(|(own, _)| own == trigger);
            let own: HashSet<_> = own.flat_map(|(_, names)| names).collect();
            let why = format!("the reader requires it beside {trigger:?}, and the writer may leave it out");
            let lacking = names.iter().filter(|&name| !required.contains(name) && !own.contains(name));
            reasons.extend(lacking.map(|name| missing(name, &why)));
        }
        for (trigger, dependent) in reader.dependent_schemas.iter().filter(|(trigger, _)| may_send(trigger)) {
            let own = writer.nodes().flat_map(|node| &node.dependent_schemas).filter(|(own, _)| own == trigger);
            let value = writer.of_types(Types::OBJECT).and(own.map(|&(_, id)| id));
            reasons.extend(self.compare(*dependent, &value, policy));
        }
        if writer.least(|node| node.min_properties).max(required.len() as u64) < reader.min_properties {
            reasons.push(Reason::stricter("minProperties", reader.min_properties));
        }
        if let Some(limit) = reader.max_properties.filter(|&limit| writer.most(|node| node.max_properties) > limit) {
            reasons.push(Reason::stricter("maxProperties", limit));
        }
        reasons
    }
}

const ADDED_TO_OPEN: &str = "only the reader declares it, and the writer's object is open, so it may hold anything \
    there (compatibilityPolicy LENIENT allows this)";
const READER_IS_CLOSED: &str = "the writer may send it, and the reader's object is closed (compatibilityPolicy LENIENT \
    allows this)";

impl<'a> Properties<'a> {
    fn new(schema: &'a Schema, node: &'a Node, with_branches: bool) -> Self {
        let inner = match node.unevaluated_properties {
            None => Vec::new(),
            Some(_) if with_branches => applied(schema, node, Node::in_place),
            Some(_) => applied(schema, node, |node| node.all_of.iter().copied()),
        };
        Self { inner: inner.into_iter().skip(1).map(Self::alone).collect(), ..Self::alone(node) }
    }

    fn alone(node: &'a Node) -> Self {
        Self { node, declared: node.properties.iter().map(|(name, id)| (&**name, *id)).collect(), inner: Vec::new() }
    }

    fn groups(&self) -> impl Iterator<Item = Names<'a>> {
        self.inner.iter().chain([self]).flat_map(|Self { node, .. }| {
            let patterns = node.pattern_properties.iter().map(|(pattern, _)| Names::Matching(pattern.as_str()));
            node.properties.iter().map(|(name, _)| Names::One(name)).chain(patterns)
        })
    }

    /// The schemas that `properties` and `patternProperties` have for these names.
    fn declared_for(&self, names: Names<'_>) -> Vec<NodeId> {
        let matches = |pattern: &Pattern| match names {
            Names::One(name) => pattern.is_match(name.as_bytes()).unwrap_or(false),
            Names::Matching(text) => pattern.as_str() == text,
            Names::Others => false,
        };
        let by_pattern = self.node.pattern_properties.iter().filter(|(pattern, _)| matches(pattern)).map(|&(_, id)| id);
        let by_name = if let Names::One(name) = names { self.declared.get(name).copied() } else { None };
        by_name.into_iter().chain(by_pattern).collect()
    }

    /// The schema for the names that are not declared.
    fn rest(&self) -> Option<NodeId> {
        let is_left = self.inner.iter().all(|inner| inner.rest().is_none());
        self.node.additional_properties.or(self.node.unevaluated_properties.filter(|_| is_left))
    }

    /// The schemas that may apply to these names, all of which a reader must be checked against.
    fn possible(&self, names: Names<'_>) -> Vec<NodeId> {
        let declared = self.declared_for(names);
        let is_evaluated = || self.inner.iter().any(|inner| !inner.declared_for(names).is_empty());
        if !declared.is_empty() || self.node.additional_properties.is_none() && is_evaluated() {
            return declared;
        }
        Vec::from_iter(self.rest())
    }

    /// The schemas that are sure to apply to these names, which is all that may be assumed of a writer.
    fn certain(&self, names: Names<'_>) -> Vec<NodeId> {
        let has_patterns = || self.inner.iter().chain([self]).any(|one| !one.node.pattern_properties.is_empty());
        // A name that matches the reader's pattern may match another one here, and so escape the schema for the rest.
        if matches!(names, Names::Matching(_)) && has_patterns() {
            self.declared_for(names)
        } else {
            self.possible(names)
        }
    }
}

impl Names<'_> {
    /// Its part of a path.
    fn step(self) -> String {
        match self {
            Self::One(name) => format!(".{}", name.escape_debug()),
            Self::Matching(pattern) => format!("./{}/", pattern.escape_debug()),
            Self::Others => ".*".into(),
        }
    }
}
