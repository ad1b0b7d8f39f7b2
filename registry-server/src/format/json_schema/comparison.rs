//! The walk over two schemas, and the keywords that combine subschemas.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::{self, Display};

use schemaduct_json_schema::{Node, NodeId, Schema, Types};

use super::likeness::{Features, Likeness};
use super::writer::{Writer, WriterKey};
use super::{Policy, scalars};

/// Branches multiply, so a pair of small schemas can have more cases than could ever be tried.
const MAX_STEPS: usize = 1_000_000;
/// Looking at this many properties, branches or listed values counts as a step too.
const LOOKS_PER_STEP: usize = 32;
const MAX_DEPTH: usize = 1_000;
const MAX_REASONS: usize = 20;

pub(super) struct Comparison<'a> {
    schemas: [&'a Schema; 2],
    /// A pair that is still being compared is taken to be compatible, which is what ends a recursion.
    known: HashMap<Pair, Vec<Reason>>,
    /// The pairs that are known or taken to be compatible, in the order in which they were met.
    compatible: Vec<Pair>,
    steps: usize,
    depth: usize,
}

/// Whether the writer is from the first schema, and then the arguments of [`Comparison::compare`].
type Pair = (bool, NodeId, WriterKey, Policy);

/// One way in which the writer may send what the reader refuses.
#[derive(Clone)]
pub(super) struct Reason {
    path: String,
    why: String,
}

/// The reasons why `reader` cannot read what `writer` wrote.
pub(super) fn incompatibilities(writer: &Schema, reader: &Schema, policy: Policy) -> Vec<String> {
    let mut comparison =
        Comparison { schemas: [writer, reader], known: HashMap::new(), compatible: Vec::new(), steps: 0, depth: 0 };
    let reasons = comparison.compare(reader.root(), &Writer::new(writer, [writer.root()]), policy);
    if comparison.steps > MAX_STEPS {
        return vec![Reason::too_complex().to_string()];
    }
    reasons.iter().map(Reason::to_string).collect()
}

impl<'a> Comparison<'a> {
    /// The schema that `writer` is not from. The two change places under `not`.
    pub(super) fn reader_schema(&self, writer: &Writer<'a>) -> &'a Schema {
        self.schemas[usize::from(self.is_first(writer))]
    }

    pub(super) fn compare(&mut self, reader: NodeId, writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        if reader == NodeId::ANY || writer.types() == Types::NONE {
            return Vec::new();
        }
        self.steps += if self.depth < MAX_DEPTH { 1 } else { MAX_STEPS };
        if self.steps > MAX_STEPS {
            return vec![Reason::too_complex()];
        }
        let pair = (self.is_first(writer), reader, writer.key.clone(), policy);
        if let Some(reasons) = self.known.get(&pair) {
            return reasons.clone();
        }
        let position = self.compatible.len();
        self.compatible.push(pair.clone());
        self.known.insert(pair.clone(), Vec::new());
        self.depth += 1;
        let mut reasons = self.by_cases(reader, writer, policy);
        self.depth -= 1;
        if !reasons.is_empty() {
            reasons.truncate(MAX_REASONS);
            // What was found compatible since then may have rested on this pair.
            self.compatible.drain(position..).for_each(|pair| _ = self.known.remove(&pair));
            self.known.insert(pair, reasons.clone());
        }
        reasons
    }

    /// Whether `reader` accepts all that `writer` may send, with no leniency.
    pub(super) fn accepts(&mut self, reader: NodeId, writer: &Writer<'a>) -> bool {
        self.compare(reader, writer, Policy::Strict).is_empty()
    }

    /// Whether the reader's `narrow` accepts nothing that the `wide` of `writer`'s schema does not.
    pub(super) fn is_within(&mut self, narrow: NodeId, wide: NodeId, writer: &Writer<'a>) -> bool {
        self.accepts(wide, &Writer::new(self.reader_schema(writer), [narrow]))
    }

    fn is_first(&self, writer: &Writer<'a>) -> bool {
        std::ptr::eq(writer.schema, self.schemas[0])
    }

    /// The writer is taken apart only if it does not fit as a whole.
    fn by_cases(&mut self, reader: NodeId, writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        let schema = self.reader_schema(writer);
        let node = &schema[reader];
        let looks = |node: &Node| node.properties.len() + node.values().map_or(0, <[_]>::len);
        self.steps += (looks(node) + writer.nodes().map(|node| node.properties.len()).sum::<usize>()) / LOOKS_PER_STEP;
        let reasons = self.keywords(node, writer, policy);
        let has_choice = [&node.any_of, &node.one_of].iter().any(|list| candidates(schema, list, writer).count() > 1);
        let cases = match writer.choices() {
            _ if reasons.is_empty() => return reasons,
            0 => match has_choice.then(|| writer.by_type_or_value()) {
                Some(cases) if cases.len() > 1 => cases,
                _ => return reasons,
            },
            1 => writer.by_branch(),
            // Usually one choice settles it, and trying each alone spares trying all their combinations.
            count if (0..count).any(|choice| self.accepts(reader, &writer.with_only_choice(choice))) => Vec::new(),
            _ => writer.by_branch(),
        };
        let mut reasons = cases.iter().map(|case| self.compare(reader, case, policy));
        reasons.find(|reasons| !reasons.is_empty()).unwrap_or_default()
    }

    fn keywords(&mut self, reader: &'a Node, writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        let refused = writer.types() - reader.types;
        if refused != Types::NONE {
            return vec![Reason::new(format_args!("the writer may send {refused}, which the reader refuses (type)"))];
        }
        let mut reasons = scalars::compare(reader, writer);
        if writer.types().has(Types::ARRAY) {
            reasons.extend(self.arrays(reader, writer, policy));
        }
        if writer.types().has(Types::OBJECT) {
            reasons.extend(self.objects(reader, writer, policy));
        }
        for &part in &reader.all_of {
            reasons.extend(self.compare(part, writer, policy));
        }
        reasons.extend(self.branches("anyOf", &reader.any_of, writer, policy));
        reasons.extend(self.branches("oneOf", &reader.one_of, writer, policy));
        reasons.extend(self.any_of_became_one_of(reader, writer));
        reasons.extend(self.negation(reader, writer));
        reasons.extend(self.conditional(reader, writer, policy));
        reasons
    }

    /// If no branch takes the writer, the reasons are those of the branch that is most like it.
    ///
    /// Only such a branch gets leniency, with which an object would pass for any other that shares no property with it.
    fn branches(&mut self, keyword: &str, branches: &[NodeId], writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        if branches.is_empty() {
            return Vec::new();
        }
        let (schema, mut features) = (self.reader_schema(writer), Features::new(writer));
        let candidates = candidates(schema, branches, writer);
        let mut ranked: Vec<_> = candidates.map(|branch| (features.likeness(schema, branch), branch)).collect();
        ranked.sort_by_key(|&(likeness, _)| Reverse(likeness));
        self.steps += (features.work + branches.len()) / LOOKS_PER_STEP;
        let Some(&(greatest, _)) = ranked.first() else {
            let types = writer.types();
            return vec![Reason::new(format_args!("the writer may send {types}, which no branch takes ({keyword})"))];
        };
        // A writer whose own branch is still to be chosen is taken apart afterwards, and each case is paired then.
        let is_unpaired = writer.choices() > 0 || greatest == Likeness::default() && features.has_properties();
        let paired_policy = if is_unpaired && ranked.len() > 1 { Policy::Strict } else { policy };
        let mut closest: Option<Vec<Reason>> = None;
        for (likeness, branch) in ranked {
            let policy = if likeness == greatest { paired_policy } else { Policy::Strict };
            let reasons = self.compare(branch, writer, policy);
            if reasons.is_empty() {
                return reasons;
            }
            if likeness == greatest {
                closest = closest.filter(|closest| closest.len() <= reasons.len()).or(Some(reasons));
            }
        }
        closest.unwrap_or_default()
    }

    fn any_of_became_one_of(&self, reader: &Node, writer: &Writer<'a>) -> Option<Reason> {
        let has = |branches: fn(&Node) -> &Vec<NodeId>| writer.nodes().any(|node| branches(node).len() > 1);
        let (schema, mut seen) = (self.reader_schema(writer), Types::NONE);
        let overlaps = reader.one_of.iter().map(|&branch| schema.types(branch) & writer.types()).any(|types| {
            let overlaps = seen.intersects(types);
            seen = seen | types;
            overlaps
        });
        (overlaps && has(|node| &node.any_of) && !has(|node| &node.one_of))
            .then(|| Reason::new("the writer's anyOf may send what fits several branches of the reader (oneOf)"))
    }

    fn negation(&mut self, reader: &Node, writer: &Writer<'a>) -> Option<Reason> {
        let excluded = reader.not.filter(|&not| self.reader_schema(writer).types(not).intersects(writer.types()))?;
        let is_kept = writer.nodes().filter_map(|node| node.not).any(|not| self.is_within(excluded, not, writer));
        (!is_kept).then(|| Reason::new("the reader excludes values that the writer may send (not)"))
    }

    /// A writer with the same `if` takes the same side as the reader. Any other must fit both sides.
    fn conditional(&mut self, reader: &Node, writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        let Some(condition) = reader.condition else { return Vec::new() };
        let twin = writer.nodes().find(|node| {
            node.condition.is_some_and(|own| {
                self.accepts(condition, &Writer::new(writer.schema, [own])) && self.is_within(condition, own, writer)
            })
        });
        let sides = [
            (reader.then, twin.map(|twin| [twin.condition, twin.then])),
            (reader.otherwise, twin.map(|twin| [twin.otherwise, None])),
        ];
        let compare = |(side, known): (Option<NodeId>, Option<[Option<NodeId>; 2]>)| {
            self.compare(side.unwrap_or(NodeId::ANY), &writer.and(known.into_iter().flatten().flatten()), policy)
        };
        sides.into_iter().flat_map(compare).collect()
    }
}

/// The branches that take any of the writer's types.
fn candidates(schema: &Schema, branches: &[NodeId], writer: &Writer<'_>) -> impl Iterator<Item = NodeId> {
    branches.iter().copied().filter(move |&branch| schema.types(branch).intersects(writer.types()))
}

/// `node`, and all that is applied to the same value through the subschemas that `inner` gives.
pub(super) fn applied<'a, I: IntoIterator<Item = NodeId>>(
    schema: &'a Schema,
    node: &'a Node,
    inner: impl Fn(&'a Node) -> I,
) -> Vec<&'a Node> {
    let (mut nodes, mut next) = (vec![node], 0);
    while let Some(&node) = nodes.get(next) {
        nodes.extend(inner(node).into_iter().map(|id| &schema[id]));
        next += 1;
    }
    nodes
}

impl Reason {
    pub(super) fn new(why: impl Display) -> Self {
        Self { path: String::new(), why: why.to_string() }
    }

    /// The reason for a keyword that the reader has, and that the writer lacks or has in a weaker form.
    pub(super) fn stricter(keyword: &str, value: impl Display) -> Self {
        Self::new(format_args!("the reader's {keyword} of {value} refuses values that the writer may send"))
    }

    /// The same reason, seen from one level further out. A property's `step` begins with a dot.
    pub(super) fn within(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }

    fn too_complex() -> Self {
        Self::new(format_args!(
            "the schemas are too complex to compare in {MAX_STEPS} steps and {MAX_DEPTH} levels; \
             set the subject's compatibility to NONE"
        ))
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.strip_prefix('.').unwrap_or(&self.path) {
            "" => f.write_str(&self.why),
            path => write!(f, "field {path}: {}", self.why),
        }
    }
}
