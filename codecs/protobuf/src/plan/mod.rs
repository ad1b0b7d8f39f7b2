//! What the reader and the writer need to know of a message, worked out once.

mod build;
mod connect;
mod features;
mod prune;
mod types;

use prost_reflect::FieldDescriptor;
use schemaduct_value::accept::Symbols;
use schemaduct_value::connect::DecimalType;
use schemaduct_value::types::Meaning;
use schemaduct_value::{Label, NameIndex, TemporalKind, TemporalType, Unit, varint};

pub use build::is_well_known;
pub(crate) use prune::{Skip, Skips};

use crate::Options;
use crate::wire::{self, DELIMITED};

/// One message of a schema, with all that it can hold, prepared for decoding and encoding.
#[derive(Debug)]
pub struct Plan {
    pub(crate) options: Options,
    /// The root comes first.
    pub(crate) messages: Vec<Message>,
    pub(crate) enums: Vec<Enum>,
    /// Every message of the schema by its full name, if the root can hold an `Any`.
    pub(crate) any_types: NameIndex,
    pub(crate) labels: Labels,
    /// Whether 64-bit integers are printed as strings.
    pub(crate) quotes_integers: bool,
    /// Whether the output has a place for unknown fields.
    pub(crate) can_hold_unknown: bool,
    /// In a plan for columns, the plan for the messages that a column holds as JSON text.
    pub(crate) json: Option<Box<Plan>>,
    /// In a plan [with paths](Self::with_paths), the message that reads them in place of the root.
    pub(crate) pruned_root: Option<u32>,
    /// See [`Self::has_exact_paths`].
    is_exact: bool,
    /// In such a plan, how to pass over each of the messages, or over what a pruned one lacks.
    pub(crate) skips: Vec<Skips>,
}

/// The keys that no schema declares.
#[derive(Debug)]
pub(crate) struct Labels {
    pub(crate) unknown: Label,
    pub(crate) bytes: Label,
    pub(crate) any_type: Label,
    pub(crate) any_bytes: Label,
    pub(crate) any_value: Label,
}

#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) name: String,
    pub(crate) form: JsonForm,
    /// Fields and extensions, in the order of their numbers.
    pub(crate) fields: Vec<Field>,
    /// The position in `fields` of each of the low numbers, or one past its end.
    pub(crate) by_number: Vec<u32>,
    /// The position in `fields` of each declared and JSON name.
    pub(crate) by_name: NameIndex,
    /// The positions of the fields that cannot be passed over when they are absent: a default is printed, or they
    /// are required.
    pub(crate) expected: Vec<u32>,
    pub(crate) required: usize,
    pub(crate) oneofs: Vec<String>,
    /// Whether extensions are wrapped in the items of a `MessageSet`.
    pub(crate) is_set: bool,
    /// If a column may hold it as JSON text, its index in [`Plan::json`].
    pub(crate) twin: Option<u32>,
    /// If it is pruned to the fields that are read, its index in [`Plan::skips`].
    pub(crate) skips: Option<u32>,
    /// If it is a decimal, the type that its field declares.
    pub(crate) decimal: Option<DecimalType>,
    /// What the options of each of `fields` say about its values.
    pub(crate) meanings: Vec<Option<Meaning>>,
}

/// The JSON form of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JsonForm {
    Object,
    /// An object, which some writers put under `value` in an `Any`.
    Empty,
    /// An object, which may also be given as the single value that it stands for.
    Single(Single),
    /// That single value, unless it would lose a part of the message.
    Joined(Single),
    /// The value of its only field: the wrappers, `Struct` and `ListValue`.
    Bare,
    /// The value of whichever field is set.
    Value,
    Timestamp,
    Duration,
    FieldMask,
    Any,
}

/// A message that stands for a single value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Single {
    /// `confluent.type.Decimal`.
    BinaryDecimal,
    /// `google.type.Decimal`.
    TextDecimal,
    /// Debezium's `VariableScaleDecimal`.
    ScaledDecimal,
    /// `google.type.Date`.
    Date,
    /// `google.type.TimeOfDay`.
    Time,
}

#[derive(Clone, Debug)]
// In this order, all that a writer of columns needs lies in one cache line.
#[repr(C)]
pub(crate) struct Field {
    /// The tag of one value, outside any packed list.
    pub(crate) tag: u32,
    pub(crate) encoded_tag: varint::Encoded,
    pub(crate) kind: FieldType,
    /// Set for a singular field of the commonest kinds.
    pub(crate) plain: Option<Plain>,
    pub(crate) repetition: Repetition,
    pub(crate) presence: Presence,
    /// Whether decoding leaves the field out when it holds zero.
    pub(crate) omits_zero: bool,
    pub(crate) oneof: Option<u32>,
    /// A bit that the members of a oneof share, and that past 64 oneofs others may share too; else zero.
    pub(crate) oneof_bit: u64,
    /// How many of the message's `expected` fields come before this one, and how many with it.
    pub(crate) expected_before: u32,
    pub(crate) expected_through: u32,
    /// The name that is printed, and the other one that is accepted.
    pub(crate) labels: [Label; 2],
}

/// How a value's bits or content are understood. The wire type in the tag says how they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldType {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Bool,
    String,
    /// A string that the schema does not require to be UTF-8.
    UncheckedString,
    Bytes,
    Enum(u32),
    Message(u32),
    /// The number in a `Value`, which must be finite.
    JsonNumber,
    /// The null in a `Value`.
    JsonNull,
}

/// A kind together with its wire type, so that one choice settles both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plain {
    String,
    Double,
    Bool,
    Int32,
    Int64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repetition {
    Single,
    List,
    PackedList,
    /// A list of entry messages, each with a key and a value.
    Map,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Implicit,
    Explicit,
    Required,
}

#[derive(Debug)]
pub(crate) struct Enum {
    pub(crate) name: String,
    /// Each number with its first name, in the order of the numbers.
    pub(crate) values: Vec<(i32, Label)>,
    /// The position in `values` of each name, aliases too.
    pub(crate) by_name: Symbols,
    /// Whether an undeclared number is an unknown field rather than a value.
    pub(crate) is_closed: bool,
    /// Whether this is `google.protobuf.NullValue`.
    pub(crate) is_null: bool,
}

impl Plan {
    /// Whether a field of one of the plan's messages tells unset from zero. Descriptors alone miss editions' features.
    pub fn has_presence(&self, field: &FieldDescriptor) -> bool {
        let message = self.messages.iter().find(|message| message.name == field.parent_message().full_name());
        let mut fields = message.into_iter().flat_map(|message| &message.fields);
        fields.any(|own| wire::number(own.tag) == field.number() && own.presence != Presence::Implicit)
    }

    #[inline]
    pub(crate) fn is_for_columns(&self) -> bool {
        self.json.is_some()
    }

    /// The plan and the message by which a column's JSON text is printed and read.
    #[inline]
    pub(crate) fn twin(&self, twin: u32) -> (&Plan, &Message) {
        let json = self.json.as_deref().expect("only a plan for columns has twins");
        (json, &json.messages[twin as usize])
    }

    /// The message that a field of that kind holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn message_of(&self, kind: FieldType) -> Option<&Message> {
        match kind {
            FieldType::Message(index) => Some(&self.messages[index as usize]),
            _ => None,
        }
    }

    /// The entry message of a map, with its key and value fields.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn entry_of(&self, map: &Field) -> (&Message, [&Field; 2]) {
        let entry = self.message_of(map.kind).expect("a map holds entry messages");
        (entry, [&entry.fields[0], &entry.fields[1]])
    }

    /// The enum of that kind, if it is closed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn closed_enum(&self, kind: FieldType) -> Option<&Enum> {
        match kind {
            FieldType::Enum(index) => Some(&self.enums[index as usize]).filter(|found| found.is_closed),
            _ => None,
        }
    }

    /// The message that the URL of an `Any` names.
    pub(crate) fn any_type(&self, url: &[u8]) -> Option<&Message> {
        let name = &url[url.iter().rposition(|&byte| byte == b'/')? + 1..];
        self.any_types.get(name).map(|index| &self.messages[index])
    }
}

impl Message {
    /// Whether it is `Struct`, `Value` or `ListValue`, which hold any JSON.
    pub(crate) fn is_json(&self) -> bool {
        self.form == JsonForm::Value || (self.form == JsonForm::Bare && self.fields[0].repetition != Repetition::Single)
    }

    /// The field that takes values under `tag`, and its position. Under another wire type a field is unknown.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn field(&self, tag: u32) -> Option<(usize, &Field)> {
        let number = wire::number(tag);
        let position = match self.by_number.get(number as usize) {
            Some(&position) => position as usize,
            None => self.fields.binary_search_by_key(&number, |field| wire::number(field.tag)).ok()?,
        };
        let field = self.fields.get(position)?;
        let is_packed = || wire::wire_type(tag) == DELIMITED && field.can_be_packed();
        (field.tag == tag || is_packed()).then_some((position, field))
    }
}

impl JsonForm {
    /// Whether the message is always printed as an object of its fields.
    #[inline]
    pub(crate) fn is_object(self) -> bool {
        matches!(self, Self::Object | Self::Empty | Self::Single(_))
    }

    /// Whether its fields have their names, wherever they are printed.
    #[inline]
    pub(crate) fn has_members(self) -> bool {
        matches!(self, Self::Object | Self::Empty | Self::Single(_) | Self::Joined(_))
    }
}

impl Single {
    pub(crate) const DATE: TemporalType = TemporalType { kind: TemporalKind::Date, unit: Unit::Days };
    pub(crate) const TIME: TemporalType = TemporalType { kind: TemporalKind::Time, unit: Unit::Nanos };
}

impl Field {
    #[inline]
    pub(crate) fn label(&self) -> &Label {
        &self.labels[0]
    }

    #[inline]
    fn can_be_packed(&self) -> bool {
        self.repetition != Repetition::Single && !matches!(self.kind, FieldType::Message(_))
    }
}

impl FieldType {
    /// The bits of a number as the field understands them: cut to its width, and with the sign extended.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn normalize(self, bits: u64) -> u64 {
        match self {
            Self::Int32 | Self::Enum(_) | Self::JsonNull => bits as i32 as u64,
            Self::Uint32 => (bits as u32).into(),
            Self::Sint32 => varint::unzigzag((bits as u32).into()) as u64,
            Self::Sint64 => varint::unzigzag(bits) as u64,
            Self::Bool => (bits != 0).into(),
            _ => bits,
        }
    }

    #[inline]
    pub(crate) fn is_string(self) -> bool {
        matches!(self, Self::String | Self::UncheckedString)
    }

    /// The text of a map key that is not a string.
    #[inline]
    pub(crate) fn key_text(self, bits: u64, digits: &mut itoa::Buffer) -> &str {
        match self {
            Self::Bool => ["false", "true"][usize::from(bits != 0)],
            Self::Uint64 => digits.format(bits),
            _ => digits.format(self.normalize(bits) as i64),
        }
    }
}

impl Enum {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn label(&self, number: i32) -> Option<&Label> {
        // Most enums count up from zero, and then a number is its own position.
        match self.values.get(number as usize) {
            Some((found, label)) if *found == number => Some(label),
            _ => self.values.binary_search_by_key(&number, |value| value.0).ok().map(|found| &self.values[found].1),
        }
    }
}
