//! The keywords for arrays.

use schemaduct_json_schema::{Node, NodeId, Schema};

use super::Policy;
use super::comparison::{Comparison, Reason, applied};
use super::writer::Writer;

impl<'a> Comparison<'a> {
    pub(super) fn arrays(&mut self, reader: &'a Node, writer: &Writer<'a>, policy: Policy) -> Vec<Reason> {
        let mut reasons = Vec::new();
        let max_items = writer.most(|node| node.max_items);
        if writer.least(|node| node.min_items) < reader.min_items {
            reasons.push(Reason::stricter("minItems", reader.min_items));
        }
        if let Some(limit) = reader.max_items.filter(|&limit| max_items > limit) {
            reasons.push(Reason::stricter("maxItems", limit));
        }
        if reader.unique_items && max_items > 1 && !writer.nodes().any(|node| node.unique_items) {
            reasons.push(Reason::stricter("uniqueItems", true));
        }
        // The position after the longest tuple stands for all the rest.
        let rest = writer.nodes().chain([reader]).map(|node| node.prefix_items.len()).max().unwrap_or(0);
        for position in (0..=rest).take_while(|&position| (position as u64) < max_items) {
            let sent = Writer::new(writer.schema, writer.nodes().filter_map(|node| item(node, position)));
            let found = self.compare(item(reader, position).unwrap_or(NodeId::ANY), &sent, policy);
            let step = || if position < rest { format!("[{position}]") } else { "[]".into() };
            reasons.extend(found.into_iter().map(|reason| reason.within(&step())));
        }
        reasons.extend(self.contains(reader, writer));
        reasons.extend(self.unevaluated_items(reader, writer));
        reasons
    }

    fn contains(&mut self, reader: &Node, writer: &Writer<'a>) -> Option<Reason> {
        let (wanted, least) = (reader.contains?, reader.min_contains.unwrap_or(1));
        let own = writer.nodes().filter_map(|node| Some((node, node.contains?)));
        let has_enough = least == 0
            || own.clone().any(|(node, own)| {
                node.min_contains.unwrap_or(1) >= least && self.accepts(wanted, &Writer::new(writer.schema, [own]))
            });
        let has_few_enough = reader.max_contains.is_none_or(|most| {
            let mut own = own.filter(|(node, _)| node.max_contains.is_some_and(|own| own <= most));
            own.any(|(_, own)| self.is_within(wanted, own, writer))
        });
        (!has_enough || !has_few_enough).then(|| {
            Reason::new("the writer may send too few or too many of the items that the reader counts (contains)")
        })
    }

    /// Where other subschemas decide which items are left, the writer must leave the same ones or more.
    fn unevaluated_items(&mut self, reader: &'a Node, writer: &Writer<'a>) -> Option<Reason> {
        let rest = reader.unevaluated_items.filter(|&rest| rest != NodeId::ANY && rest_of(reader).is_none())?;
        let evaluated = evaluated_items(self.reader_schema(writer), reader);
        let is_kept = writer.nodes().any(|node| {
            let own = evaluated_items(writer.schema, node);
            node.unevaluated_items.is_some_and(|own| self.accepts(rest, &Writer::new(writer.schema, [own])))
                && own.0 <= evaluated.0
                && own.1 <= evaluated.1
        });
        (!is_kept).then(|| Reason::new("the writer may send items that the reader refuses (unevaluatedItems)"))
    }
}

fn item(node: &Node, position: usize) -> Option<NodeId> {
    node.prefix_items.get(position).copied().or(rest_of(node))
}

/// The schema of the items after the tuple, if the node alone decides it.
fn rest_of(node: &Node) -> Option<NodeId> {
    node.items.or(node.unevaluated_items.filter(|_| node.contains.is_none() && node.in_place().next().is_none()))
}

/// How many leading items a node's subschemas may evaluate, and whether they may evaluate others by `contains`.
fn evaluated_items(schema: &Schema, node: &Node) -> (usize, bool) {
    let nodes = applied(schema, node, Node::in_place);
    let leading = nodes.iter().map(|node| if node.items.is_some() { usize::MAX } else { node.prefix_items.len() });
    (leading.max().unwrap_or(0), nodes.iter().any(|node| node.contains.is_some()))
}
