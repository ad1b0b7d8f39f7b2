//! The first reading of a list or an object.

use std::ops::Range;

use schemaduct_value::{ErrorKind, JsonSink, JsonSource, ObjectKind, Sink, Source, excerpt};

use super::steps::Members;
use super::{Outcome, Reader, Stop};
use crate::{Draft, Node, NodeId};

impl Reader<'_> {
    #[inline(never)]
    pub(super) fn list(&mut self, id: NodeId, sink: &mut impl Sink) -> Outcome {
        let node = &self.schema[id];
        let (mut list, rest, mut count) = (self.source.begin_list()?, node.items.unwrap_or(NodeId::ANY), 0);
        self.depth += 1;
        self.limits.check_nesting(self.depth)?;
        sink.begin_list(0);
        while self.source.next_item(&mut list)? {
            sink.item();
            let item = node.prefix_items.get(count).copied().unwrap_or(rest);
            if let Err(stop) = self.value(item, sink) {
                return Err(self.blame(stop, item, "items").map(|error| error.in_item(count)));
            }
            self.limits.check_decoded(sink.size())?;
            count += 1;
        }
        sink.end_list();
        self.depth -= 1;
        if self.validates {
            self.check_count(count, ("items", "Items"), node.min_items, node.max_items)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    pub(super) fn object(&mut self, id: NodeId, sink: &mut impl Sink) -> Outcome {
        let (node, members) = (&self.schema[id], self.steps[id.index()].members.as_deref());
        let (named, inspects_keys) =
            members.map_or((&[][..], false), |members| (&members.named, members.inspects_keys));
        let (start, heights, mut object) = (self.source.mark(), self.buffers.heights(), self.source.begin_object()?);
        self.depth += 1;
        self.limits.check_nesting(self.depth)?;
        self.buffers.seen.resize(heights.seen + named.len().div_ceil(64), 0);
        sink.begin_object(ObjectKind::Typed, 0);
        let (mut next, mut count, mut required) = (0, 0, 0);
        loop {
            // Producers mostly write properties in the order of the schema.
            if !named.get(next).is_some_and(|guess| self.source.next_key_is(&mut object, &guess.label)) {
                let Some(key) = self.source.next_key(&mut object)? else { break };
                let Some(position) = members.and_then(|members| members.positions.get(key)) else {
                    sink.key(key)?;
                    let text = self.buffers.text.len()..self.buffers.text.len() + key.len();
                    key.append_to(&mut self.buffers.text);
                    self.buffers.keys.push_text(text.clone(), &self.buffers.text);
                    let outcome = match node.additional_properties {
                        _ if inspects_keys => self.inspected_member(node, None, text.clone(), sink),
                        additional => self.additional_member(additional, sink),
                    };
                    outcome.map_err(|stop| stop.map(|error| error.in_field(&self.buffers.text[text])))?;
                    self.limits.check_decoded(sink.size())?;
                    count += 1;
                    continue;
                };
                next = position;
            }
            let (member, seen, bit) =
                (&named[next], &mut self.buffers.seen[heights.seen + next / 64], 1 << (next % 64));
            if *seen & bit != 0 {
                return Err(Stop::RepeatedKey);
            }
            *seen |= bit;
            sink.field(&member.label);
            let outcome = match member.schema {
                _ if inspects_keys => {
                    let start = self.buffers.text.len();
                    self.buffers.text.extend_from_slice(member.label.text().as_bytes());
                    self.inspected_member(node, member.schema, start..self.buffers.text.len(), sink)
                }
                Some(schema) => self.value(schema, sink),
                None => self.additional_member(node.additional_properties, sink),
            };
            outcome.map_err(|stop| stop.map(|error| error.in_field(member.label.text())))?;
            (next, count, required) = (next + 1, count + 1, required + usize::from(member.is_required));
        }
        sink.end_object();
        self.depth -= 1;
        if self.buffers.keys.open() > heights.keys + 1 {
            let mut has_repeat = false;
            self.buffers.keys.close(heights.keys, &self.buffers.text, |_, _| has_repeat = true);
            if has_repeat {
                return Err(Stop::RepeatedKey);
            }
        }
        if let Some(members) = members.filter(|members| required < members.required || members.checks_whole) {
            self.check_whole_object(node, members, heights.seen, count, start)?;
        }
        self.buffers.truncate(heights);
        Ok(())
    }

    /// The value of a member that neither `properties` nor a pattern is about.
    #[inline(never)]
    fn additional_member(&mut self, schema: Option<NodeId>, sink: &mut impl Sink) -> Outcome {
        let schema = schema.unwrap_or(NodeId::ANY);
        self.value(schema, sink).map_err(|stop| self.blame(stop, schema, "additionalProperties"))
    }

    /// The value of a member of an object that has `patternProperties` or `propertyNames`. `key` is in the buffers.
    #[inline(never)]
    fn inspected_member(
        &mut self,
        node: &Node,
        declared: Option<NodeId>,
        key: Range<usize>,
        sink: &mut impl Sink,
    ) -> Outcome {
        if let Some(names) = node.property_names {
            self.check_name(names, key.clone())?;
        }
        let (start, mut is_taken) = (self.source.mark(), declared.is_some());
        if let Some(declared) = declared {
            self.value(declared, sink)?;
        }
        for (pattern, schema) in &node.pattern_properties {
            if pattern.is_match(&self.buffers.text[key.clone()])? {
                let is_first = !std::mem::replace(&mut is_taken, true);
                let outcome = if is_first { self.value(*schema, sink) } else { self.revisit(*schema, start) };
                outcome.map_err(|stop| self.blame(stop, *schema, "patternProperties"))?;
            }
        }
        if is_taken { Ok(()) } else { self.additional_member(node.additional_properties, sink) }
    }

    /// Validates a key as a document of its own.
    fn check_name(&mut self, schema: NodeId, key: Range<usize>) -> Outcome {
        let mut json = Vec::new();
        JsonSink::new(&mut json).string((&self.buffers.text[key]).into())?;
        let mut reader = Reader { json: &json, source: JsonSource::new(&json), buffers: self.buffers, ..*self };
        let outcome = reader.revisit(schema, 0);
        outcome.map_err(|stop| match stop {
            Stop::Error(why) if why.kind() == ErrorKind::Mismatch => {
                self.breach("propertyNames", format_args!("the name is refused: {}", why.message()))
            }
            other => other,
        })
    }

    /// Checks the object that began at `start` and has just been taken. Its bits begin at `seen`.
    #[inline(never)]
    fn check_whole_object(
        &mut self,
        node: &Node,
        members: &Members,
        seen: usize,
        count: usize,
        start: usize,
    ) -> Outcome {
        let has = |reader: &Self, name: &str| {
            members.positions.get(name).is_some_and(|at| reader.buffers.seen[seen + at / 64] >> (at % 64) & 1 == 1)
        };
        if let Some(name) = node.required.iter().find(|name| !has(self, name)) {
            return Err(self.breach("required", "the property is missing").map(|error| error.in_field(name)));
        }
        self.check_count(count, ("properties", "Properties"), node.min_properties, node.max_properties)?;
        for (name, others) in node.dependent_required.iter().filter(|(name, _)| has(self, name)) {
            if let Some(other) = others.iter().find(|other| !has(self, other)) {
                let keyword = if node.draft >= Draft::Draft2019 { "dependentRequired" } else { "dependencies" };
                let stop =
                    self.breach(keyword, format_args!("the property is missing, and {} needs it", excerpt(name)));
                return Err(stop.map(|error| error.in_field(other)));
            }
        }
        for (name, schema) in &node.dependent_schemas {
            if has(self, name) {
                self.revisit(*schema, start)?;
            }
        }
        Ok(())
    }

    /// The schema `false` has no keyword, so its breach is given that of its parent.
    #[cold]
    pub(super) fn blame(&self, stop: Stop, schema: NodeId, keyword: &str) -> Stop {
        match stop {
            Stop::Error(error) if schema == NodeId::NEVER && error.kind() == ErrorKind::Mismatch => {
                self.breach(keyword, "the schema does not allow it")
            }
            other => other,
        }
    }
}
