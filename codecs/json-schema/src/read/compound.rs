//! The keywords that go back over a value: `allOf` and the other applicators, `enum`, `contains` and `uniqueItems`.

use schemaduct_value::{Discard, Error, ErrorKind, Kind, Sink, Source};

use super::{Outcome, Reader, Stop};
use crate::{Node, NodeId, Types, canonical};

/// How many applicators may be open for each level that a value may nest. Each takes room on the stack.
const REVISITS_PER_LEVEL: usize = 3;

impl Reader<'_> {
    /// Takes a value that several subschemas have a say about.
    #[inline(never)]
    pub(super) fn compound(&mut self, id: NodeId, kind: Kind, sink: &mut impl Sink) -> Outcome {
        let (start, is_container) = (self.source.mark(), matches!(kind, Kind::List | Kind::Object));
        // On a revisit the sink keeps nothing, so a verdict can stand in for the reading.
        let is_remembered = is_container && self.revisits > 0;
        if is_remembered
            && let Some(&(is_valid, end)) = self.buffers.verdicts.get(&(id, start))
            && (is_valid || self.is_trying)
        {
            self.source.rewind(end);
            return if is_valid { Ok(()) } else { Err(Stop::NoMatch) };
        }
        let outcome = self.first_reading(id, kind, sink).and_then(|()| self.other_readings(id, kind, start));
        if is_remembered {
            self.buffers.verdicts.insert((id, start), (outcome.is_ok(), self.source.mark()));
        } else if self.revisits == 0 {
            self.buffers.forget_verdicts();
        }
        outcome
    }

    /// Checks the value that began at `start` and has just been taken.
    fn other_readings(&mut self, id: NodeId, kind: Kind, start: usize) -> Outcome {
        let (node, end) = (&self.schema[id], self.source.mark());
        if let Some(values) = self.steps[id.index()].values.as_ref().filter(|_| kind != Kind::Text) {
            let form = self.buffers.text.len();
            self.source.rewind(start);
            canonical::append(&mut self.source, &mut self.buffers.text)?;
            if !values.others.contains(&self.buffers.text[form..]) {
                return Err(self.unlisted(node, start));
            }
            self.buffers.text.truncate(form);
        }
        if kind == Kind::List && node.unique_items {
            self.check_unique(start)?;
        }
        if let (Kind::List, Some(contains)) = (kind, node.contains) {
            let (things, least) = ("items that match `contains`", node.min_contains.unwrap_or(1));
            let count = self.contained(contains, start, |_| ())?;
            if count == 0 && node.min_contains.is_none() {
                return Err(self.breach("contains", "no item matches"));
            }
            self.check_count(count, (things, "Contains"), least, node.max_contains)?;
        }
        self.apply_in_place(node, kind, start)?;
        self.check_unevaluated(id, kind, start)?;
        self.source.rewind(end);
        Ok(())
    }

    fn apply_in_place(&mut self, node: &Node, kind: Kind, start: usize) -> Outcome {
        for &schema in &node.all_of {
            self.revisit(schema, start)?;
        }
        for (keyword, branches) in [("anyOf", &node.any_of), ("oneOf", &node.one_of)] {
            if !branches.is_empty() {
                self.check_branches(keyword, branches, kind, start)?;
            }
        }
        if let Some(not) = node.not
            && self.matches(not, start)?
        {
            return Err(self.breach("not", "the value matches a schema that it must not"));
        }
        if let Some(condition) = node.condition
            && let Some(consequence) = if self.matches(condition, start)? { node.then } else { node.otherwise }
        {
            self.revisit(consequence, start)?;
        }
        Ok(())
    }

    fn check_branches(&mut self, keyword: &str, branches: &[NodeId], kind: Kind, start: usize) -> Outcome {
        // The branch that gets furthest is most likely the one that was meant.
        let (mut matched, mut closest) = (None, None);
        for (position, &branch) in branches.iter().enumerate() {
            if !self.schema.types(branch).intersects(Types::of_kind(kind)) {
                continue;
            }
            if !self.matches(branch, start)? {
                closest = closest.max(Some((self.source.mark(), std::cmp::Reverse(position))));
            } else if keyword == "anyOf" {
                return Ok(());
            } else if let Some(first) = matched.replace(position) {
                return Err(self.breach(keyword, format_args!("the value matches both branch {first} and {position}")));
            }
        }
        match (matched, closest) {
            (Some(_), _) => Ok(()),
            (None, None) => {
                let wanted = branches.iter().fold(Types::NONE, |wanted, &branch| wanted | self.schema.types(branch));
                Err(self.wrong_type(wanted, kind, keyword))
            }
            (None, Some((end, _))) if self.is_trying => {
                self.source.rewind(end);
                Err(Stop::NoMatch)
            }
            (None, Some((_, std::cmp::Reverse(position)))) => {
                let stop = self.revisit(branches[position], start).err().unwrap_or(Stop::NoMatch);
                let note = format!(", and no other branch of {keyword} matches");
                Err(stop.map(|error| if error.message().ends_with(&note) { error } else { error.followed_by(note) }))
            }
        }
    }

    fn check_unique(&mut self, start: usize) -> Outcome {
        self.source.rewind(start);
        let (heights, mut list, mut repeated) = (self.buffers.heights(), self.source.begin_list()?, None);
        while self.source.next_item(&mut list)? {
            let form = self.buffers.text.len();
            canonical::append(&mut self.source, &mut self.buffers.text)?;
            self.buffers.keys.push_text(form..self.buffers.text.len(), &self.buffers.text);
        }
        self.buffers.keys.close(heights.keys, &self.buffers.text, |position, _| _ = repeated.get_or_insert(position));
        self.buffers.truncate(heights);
        repeated.map_or(Ok(()), |position| {
            Err(self.breach("uniqueItems", "the item comes again later").map(|error| error.in_item(position)))
        })
    }

    /// Tells `found` the position of each item of the list at `start` that matches, and counts them.
    pub(super) fn contained(&mut self, schema: NodeId, start: usize, mut found: impl FnMut(usize)) -> Outcome<usize> {
        self.source.rewind(start);
        let (mut list, mut position, mut count) = (self.source.begin_list()?, 0, 0);
        while self.source.next_item(&mut list)? {
            let item = self.source.mark();
            if self.matches(schema, item)? {
                found(position);
                count += 1;
            } else {
                self.revisit(NodeId::ANY, item)?;
            }
            position += 1;
        }
        Ok(count)
    }

    /// Takes the value at `start` again, under another schema.
    pub(super) fn revisit(&mut self, schema: NodeId, start: usize) -> Outcome {
        if self.revisits >= self.limits.nesting.saturating_mul(REVISITS_PER_LEVEL) {
            let why = format!("the schema's applicators nest over {} deep here (limits.nesting)", self.revisits);
            return Err(Error::new(ErrorKind::Limit, why).into());
        }
        self.source.rewind(start);
        self.revisits += 1;
        let outcome = self.checked_value(schema, &mut Discard::default());
        self.revisits -= 1;
        outcome
    }

    /// Whether the value at `start` is valid under `schema`. The source is left where reading has ended.
    pub(super) fn matches(&mut self, schema: NodeId, start: usize) -> Outcome<bool> {
        let (heights, depth) = (self.buffers.heights(), self.depth);
        let was_trying = std::mem::replace(&mut self.is_trying, true);
        let outcome = self.revisit(schema, start);
        (self.is_trying, self.depth) = (was_trying, depth);
        self.buffers.truncate(heights);
        match outcome {
            Err(Stop::NoMatch) => Ok(false),
            other => other.map(|()| true),
        }
    }
}
