//! Adds to a plan a second way through the message, which reads some paths and skips the rest.

use foldhash::{HashMap, HashSet};
use schemaduct_value::{NameIndex, Paths};

use super::build::{by_number, expect};
use super::{Field, FieldType, JsonForm, Message, Plan, Repetition};
use crate::wire::{self, DELIMITED, FIXED32, FIXED64, START_GROUP, VARINT};

/// How to pass over the fields of one message.
#[derive(Debug)]
pub(crate) struct Skips {
    /// The message with all its fields.
    whole: u32,
    /// The message with only the fields that are read, unless none is.
    pruned: Option<u32>,
    /// Whether the fields that the schema lacks are read.
    keeps_unknown: bool,
    /// What [`Self::find`] says of each of the low tags, among them all that take one byte.
    pub(crate) by_tag: Box<[Skip]>,
}

/// How to pass over the value under one tag.
///
/// The numbers lie far apart, so that the compiler tells the cases by branches and not by a slower jump table.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(crate) enum Skip {
    Varint = 0,
    /// A length, and content that has no framing of its own.
    Bytes = 35,
    /// A message, by its index in [`Plan::skips`].
    Message(u32) = 70,
    /// The same, for a `Timestamp` or a `Duration`.
    Time(u32) = 105,
    /// So many bytes.
    Fixed(u8) = 140,
    /// The value is to be read, or the tag is not valid.
    Stop = 175,
    /// A list of values of this wire type.
    Packed(u8) = 210,
    /// A message between two tags.
    Group = 245,
}

impl Plan {
    /// Prepares [`Self::decode_paths`] to build at least `paths`, and to skip as much of the rest as it can.
    #[must_use]
    pub fn with_paths(mut self, paths: &Paths) -> Self {
        if paths.is_all() || self.is_for_columns() {
            return self;
        }
        self.skips = (0..self.messages.len() as u32).map(|whole| Skips::new(&self, whole, None, false)).collect();
        let mut pruner = Pruner { plan: self, indexes: HashMap::default(), is_exact: true };
        let root = pruner.message(0, paths);
        Self { pruned_root: (root != 0).then_some(root), is_exact: pruner.is_exact, ..pruner.plan }
    }

    /// Whether [`Self::decode_paths`] leaves out all that is not among its paths, which go into nothing but messages.
    pub fn has_exact_paths(&self) -> bool {
        self.is_exact
    }
}

impl Skips {
    fn new(plan: &Plan, whole: u32, pruned: Option<u32>, keeps_unknown: bool) -> Self {
        let skips = Self { whole, pruned, keeps_unknown, by_tag: [].into() };
        let tags = 0..wire::tag(plan.messages[whole as usize].by_number.len() as u32, 0).max(0x80);
        Self { by_tag: tags.map(|tag| skips.find(plan, tag)).collect(), ..skips }
    }

    /// What to do at `tag`.
    #[inline(never)]
    pub(crate) fn find(&self, plan: &Plan, tag: u32) -> Skip {
        let field_of = |message: u32| plan.messages[message as usize].field(tag).map(|(_, field)| field);
        let field = field_of(self.whole);
        let is_read = if field.is_some() { self.pruned.and_then(field_of).is_some() } else { self.keeps_unknown };
        let is_time =
            |message: u32| matches!(plan.messages[message as usize].form, JsonForm::Timestamp | JsonForm::Duration);
        match (wire::wire_type(tag), field) {
            _ if is_read || wire::number(tag) == 0 => Skip::Stop,
            (VARINT, _) => Skip::Varint,
            (FIXED64, _) => Skip::Fixed(8),
            (FIXED32, _) => Skip::Fixed(4),
            (START_GROUP, _) => Skip::Group,
            (DELIMITED, Some(field)) if field.tag != tag => Skip::Packed(wire::wire_type(field.tag) as u8),
            (DELIMITED, _) => match self.message_under(plan, tag) {
                Some(inner) if is_time(inner) => Skip::Time(inner),
                Some(inner) => Skip::Message(inner),
                None => Skip::Bytes,
            },
            _ => Skip::Stop,
        }
    }

    /// The index of the message that `tag` stands before, if the schema has one there.
    pub(crate) fn message_under(&self, plan: &Plan, tag: u32) -> Option<u32> {
        let (_, field) = plan.messages[self.whole as usize].field(tag)?;
        if let FieldType::Message(index) = field.kind { Some(index) } else { None }
    }
}

struct Pruner {
    plan: Plan,
    /// The pruned messages, by the whole one and the paths.
    indexes: HashMap<(u32, *const Paths), u32>,
    is_exact: bool,
}

impl Pruner {
    /// The index of the message that reads `paths` of the one at `whole`.
    fn message(&mut self, whole: u32, paths: &Paths) -> u32 {
        let (message, key) = (&self.plan.messages[whole as usize], (whole, std::ptr::from_ref(paths)));
        if !message.form.is_object() || message.is_set {
            self.is_exact = false;
            return whole;
        } else if let Some(&index) = self.indexes.get(&key) {
            return index;
        }
        let unknown = paths.member(self.plan.labels.unknown.text());
        self.is_exact &= unknown.is_none_or(Paths::is_all);
        let keeps_unknown = unknown.is_some() && self.plan.options.keeps_unknown_fields();
        let (name, form, oneofs) = (message.name.clone(), message.form, message.oneofs.clone());
        let mut fields = self.fields(whole, paths, keeps_unknown);

        let (index, skips) = (self.plan.messages.len() as u32, self.plan.skips.len() as u32);
        self.plan.messages.push(Message {
            name,
            form,
            by_number: by_number(&fields),
            expected: expect(&mut fields),
            fields,
            oneofs,
            skips: Some(skips),
            // These are for the writer, and for what is never pruned.
            by_name: NameIndex::default(),
            required: 0,
            is_set: false,
            twin: None,
            decimal: None,
            meanings: Vec::new(),
        });
        self.plan.skips.push(Skips::new(&self.plan, whole, Some(index), keeps_unknown));
        self.indexes.insert(key, index);
        index
    }

    /// The fields that `paths` name, and those that bear on them. Lists and maps are read whole.
    fn fields(&mut self, whole: u32, paths: &Paths, keeps_unknown: bool) -> Vec<Field> {
        static NO_MEMBERS: Paths = Paths::NONE;
        let (plan, wanted) = (&self.plan, |field: &Field| paths.member(field.label().text()));
        let all = &plan.messages[whole as usize].fields;
        // A later member of a oneof replaces an earlier one.
        let oneofs: HashSet<_> = all.iter().filter_map(|field| wanted(field).and(field.oneof)).collect();
        let is_rival = |field: &Field| field.oneof.is_some_and(|oneof| oneofs.contains(&oneof));
        // A number that a closed enum does not declare is an unknown field.
        let may_be_unknown = |field: &Field| {
            let value = if field.repetition == Repetition::Map { plan.entry_of(field).1[1] } else { field };
            keeps_unknown && plan.closed_enum(value.kind).is_some()
        };
        let is_kept = |field: &&Field| wanted(field).is_some() || is_rival(field) || may_be_unknown(field);
        let mut fields: Vec<_> = all.iter().filter(is_kept).cloned().collect();
        for field in &mut fields {
            self.is_exact &= wanted(field).is_some();
            match (wanted(field).unwrap_or(&NO_MEMBERS), field.repetition, field.kind) {
                (paths, ..) if paths.is_all() => {}
                (paths, Repetition::Single, FieldType::Message(inner)) => {
                    field.kind = FieldType::Message(self.message(inner, paths));
                }
                _ => self.is_exact = false,
            }
        }
        fields
    }
}
