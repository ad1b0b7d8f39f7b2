//! Builds only some paths of a message.
//!
//! JSON has no lengths to skip by, so the reader goes through all of the text, and checks and validates it as ever.
//! What is saved is the building: a sink in between passes on the members that are wanted.

use schemaduct_value::{Label, NameIndex, ObjectKind, Paths, Result, Scalar, Sink, Span};

/// [`Paths`], prepared for looking keys up. There is an entry for each object that is not wanted whole, the root first.
#[derive(Debug)]
pub(crate) struct Selection(Vec<Members>);

#[derive(Debug)]
struct Members {
    /// The entry of the object around this one.
    parent: usize,
    /// A bit for the length of each name, which spares most keys the look-up.
    lengths: u64,
    positions: NameIndex,
    named: Vec<Wanted>,
    others: Wanted,
}

/// What is wanted of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wanted {
    Nothing,
    All,
    /// If it is an object, the members that this entry names.
    Some(usize),
}

/// Passes on to `sink` what a [`Selection`] has.
pub(crate) struct SelectingSink<'a, S> {
    entries: &'a [Members],
    sink: &'a mut S,
    place: Place,
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// The entry of the innermost object whose members are chosen.
    object: usize,
    /// What is wanted of its present member.
    wanted: Wanted,
    /// How many containers are open within that member.
    depth: usize,
}

impl Selection {
    pub(crate) fn new(paths: &Paths) -> Self {
        let mut selection = Self(Vec::new());
        selection.add(paths, 0);
        selection
    }

    fn add(&mut self, paths: &Paths, parent: usize) -> usize {
        let (entry, others) = (self.0.len(), if paths.has_others() { Wanted::All } else { Wanted::Nothing });
        self.0.push(Members { parent, lengths: 0, positions: NameIndex::default(), named: Vec::new(), others });
        // No key of a message can equal a name that is not UTF-8.
        for name in paths.names().filter_map(|name| str::from_utf8(name).ok()) {
            let wanted = match paths.member(name) {
                None => Wanted::Nothing,
                Some(inner) if inner.is_all() => Wanted::All,
                Some(inner) => Wanted::Some(self.add(inner, entry)),
            };
            let members = &mut self.0[entry];
            members.lengths |= length_bit(name.len());
            members.positions.insert(name, members.named.len());
            members.named.push(wanted);
        }
        entry
    }
}

impl<'a, S: Sink> SelectingSink<'a, S> {
    pub(crate) fn new(Selection(entries): &'a Selection, sink: &'a mut S) -> Self {
        Self { entries, sink, place: Place { object: 0, wanted: Wanted::Some(0), depth: 0 } }
    }

    /// The sink, unless the present value is left out.
    #[inline(always)]
    fn sink(&mut self) -> Option<&mut S> {
        (self.place.wanted != Wanted::Nothing).then_some(self.sink)
    }

    #[inline(always)]
    fn choose(&mut self, key: Span<'_>) {
        if self.place.depth == 0 {
            let members = &self.entries[self.place.object];
            let position = if members.lengths & length_bit(key.len()) == 0 { None } else { members.positions.get(key) };
            self.place.wanted = position.map_or(members.others, |position| members.named[position]);
        }
    }
}

impl<S: Sink> Sink for SelectingSink<'_, S> {
    type Mark = (S::Mark, Place);

    fn mark(&self) -> Self::Mark {
        (self.sink.mark(), self.place)
    }

    fn roll_back(&mut self, (mark, place): Self::Mark) {
        self.sink.roll_back(mark);
        self.place = place;
    }

    #[inline]
    fn size(&self) -> usize {
        self.sink.size()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        if let Some(sink) = self.sink() { sink.scalar(value) } else { Ok(()) }
    }

    #[inline]
    fn begin_object(&mut self, kind: ObjectKind, expected: usize) {
        if let Some(sink) = self.sink() {
            sink.begin_object(kind, expected);
        }
        match self.place {
            Place { wanted: Wanted::Some(object), depth: 0, .. } => self.place.object = object,
            _ => self.place.depth += 1,
        }
    }

    #[inline]
    fn field(&mut self, field: &Label) {
        self.choose(field.text().span());
        if let Some(sink) = self.sink() {
            sink.field(field);
        }
    }

    #[inline]
    fn key(&mut self, key: Span<'_>) -> Result<()> {
        self.choose(key);
        self.sink().map_or(Ok(()), |sink| sink.key(key))
    }

    #[inline]
    fn end_object(&mut self) {
        match self.place.depth.checked_sub(1) {
            Some(depth) => self.place.depth = depth,
            None => (self.place.object, self.place.wanted) = (self.entries[self.place.object].parent, Wanted::All),
        }
        if let Some(sink) = self.sink() {
            sink.end_object();
        }
    }

    #[inline]
    fn begin_list(&mut self, expected: usize) {
        self.place.depth += 1;
        if let Some(sink) = self.sink() {
            sink.begin_list(expected);
        }
    }

    #[inline]
    fn item(&mut self) {
        if let Some(sink) = self.sink() {
            sink.item();
        }
    }

    #[inline]
    fn end_list(&mut self) {
        self.place.depth -= 1;
        if let Some(sink) = self.sink() {
            sink.end_list();
        }
    }
}

#[inline(always)]
fn length_bit(len: usize) -> u64 {
    1 << (len % 64)
}
