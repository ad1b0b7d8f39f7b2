//! Which branch of a reader's union is a later or earlier version of what the writer sends.

use std::collections::HashSet;

use schemaduct_json_schema::{Node, NodeId, Schema};

use super::comparison::applied;
use super::writer::Writer;

/// How much a branch has in common with the writer: first its titles and tags, and then the names of its properties.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Likeness {
    labels: usize,
    properties: usize,
}

/// The features of one writer, against which branches are measured.
pub(super) struct Features<'a> {
    own: HashSet<Feature<'a>>,
    /// How many subschemas and features have been looked at.
    pub(super) work: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Feature<'a> {
    Title(&'a str),
    /// The one string that is allowed: in the property of this name, or else as the whole value.
    Tag(Option<&'a str>, &'a str),
    Property(&'a str),
}

impl<'a> Features<'a> {
    pub(super) fn new(writer: &Writer<'a>) -> Self {
        let own: HashSet<_> = writer.nodes().flat_map(|node| features(writer.schema, node)).collect();
        Self { work: own.len(), own }
    }

    pub(super) fn has_properties(&self) -> bool {
        self.own.iter().any(|feature| matches!(feature, Feature::Property(_)))
    }

    pub(super) fn likeness(&mut self, schema: &'a Schema, branch: NodeId) -> Likeness {
        let nodes = applied(schema, &schema[branch], Node::in_place);
        self.work += nodes.iter().map(|node| 1 + node.properties.len()).sum::<usize>();
        let all = nodes.into_iter().flat_map(|node| features(schema, node));
        let shared: HashSet<_> = all.filter(|feature| self.own.contains(feature)).collect();
        let properties = shared.iter().filter(|feature| matches!(feature, Feature::Property(_))).count();
        Likeness { labels: shared.len() - properties, properties }
    }
}

fn features<'a>(schema: &'a Schema, node: &'a Node) -> impl Iterator<Item = Feature<'a>> {
    let properties = node
        .properties
        .iter()
        .flat_map(move |(name, id)| [Some(Feature::Property(name)), tag(Some(name), &schema[*id])]);
    properties.chain([node.annotation("title").map(Feature::Title), tag(None, node)]).flatten()
}

fn tag<'a>(property: Option<&'a str>, node: &'a Node) -> Option<Feature<'a>> {
    let [value] = node.values()? else { return None };
    Some(Feature::Tag(property, value.as_str()?))
}
