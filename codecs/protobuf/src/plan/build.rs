//! Makes a [`Plan`] from descriptors.

use foldhash::HashMap;
use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::Label as Cardinality;
use prost_reflect::{DescriptorPool, EnumDescriptor, Kind as Type, MessageDescriptor};
use schemaduct_value::accept::Symbols;
use schemaduct_value::connect::{DecimalType, Logical};
use schemaduct_value::{Label, NameIndex, varint};

use super::connect;
use super::features::Features;
use super::{Enum, Field, FieldType, JsonForm, Labels, Message, Plain, Plan, Presence, Repetition, Single};
use crate::wire::{self, DELIMITED, START_GROUP, VARINT};
use crate::{Dialect, Limits, Names, Options, Schema, SchemaError};

impl Plan {
    /// Prepares `message`, which is one of the messages of `schema`.
    pub fn new(schema: &Schema, message: &MessageDescriptor, options: Options) -> Result<Self, SchemaError> {
        Self::build(schema, message, options, false)
    }

    /// Prepares `message` for a sink or source of columns.
    ///
    /// Timestamps and wrappers below the root are single values, and all other messages are objects of their fields.
    /// But `Struct`, `Value`, `ListValue` and a message within another of its type are strings of proto3 JSON. Extensions
    /// count as unknown fields, which are refused unless `drop_unknown` is set. A source's
    /// [`next_key_is`](schemaduct_value::Source::next_key_is) must go to any field of a message.
    pub fn for_columns(
        schema: &Schema,
        message: &MessageDescriptor,
        drop_unknown: bool,
        limits: Limits,
    ) -> Result<Self, SchemaError> {
        let options = Options { drop_unknown, limits, ..Options::default() };
        let json = Self::new(schema, message, Options { names: Names::Json, emit_defaults: false, ..options })?;
        let mut plan = Self::build(schema, message, options, true)?;
        let twins: HashMap<_, _> = json.messages.iter().map(|message| &message.name).zip(0..).collect();
        // Only a message that is used twice can lie within itself.
        let mut uses = vec![0_usize; plan.messages.len()];
        uses[0] = 1;
        for field in plan.messages.iter().flat_map(|message| &message.fields) {
            if let FieldType::Message(index) = field.kind {
                uses[index as usize] += 1;
            }
        }
        for (message, uses) in
            plan.messages.iter_mut().zip(uses).filter(|(message, _)| message.form == JsonForm::Object)
        {
            let twin: u32 = twins[&message.name];
            message.twin = (uses > 1 || json.messages[twin as usize].is_json()).then_some(twin);
        }
        plan.json = Some(Self { quotes_integers: true, can_hold_unknown: false, ..json }.into());
        Ok(plan)
    }

    fn build(
        schema: &Schema,
        message: &MessageDescriptor,
        options: Options,
        for_columns: bool,
    ) -> Result<Self, SchemaError> {
        let mut builder =
            Builder { schema, options, for_columns, met: Vec::new(), indexes: HashMap::default(), enums: Vec::new() };
        builder.message_index(&schema.message(message.full_name())?, Use::Plain);
        let (mut messages, mut any_types) = (Vec::new(), NameIndex::default());
        while let Some((descriptor, used)) = builder.met.get(messages.len()).cloned() {
            let message = builder.message(&descriptor, used)?;
            if message.form == JsonForm::Any {
                for packable in descriptor.parent_pool().all_messages().filter(|message| !message.is_map_entry()) {
                    any_types.insert(packable.full_name(), builder.message_index(&packable, Use::Plain) as usize);
                }
            }
            messages.push(message);
        }
        let label = |name| Label::new(name, usize::MAX);
        let labels = Labels {
            unknown: label("@unknown"),
            bytes: label("@bytes"),
            any_type: label("@type"),
            any_bytes: label("@value"),
            any_value: label("value"),
        };
        Ok(Self {
            options,
            messages,
            enums: builder.enums,
            any_types,
            labels,
            quotes_integers: options.dialect == Dialect::Canonical,
            can_hold_unknown: !for_columns && options.is_lossless(),
            json: None,
            pruned_root: None,
            is_exact: false,
            skips: Vec::new(),
        })
    }
}

/// Whether `message` is one of `google.protobuf`'s that have a JSON form of their own, with its usual fields.
pub fn is_well_known(message: &MessageDescriptor) -> bool {
    !matches!(form(message), JsonForm::Object | JsonForm::Single(_))
}

struct Builder<'a> {
    schema: &'a Schema,
    options: Options,
    for_columns: bool,
    /// The messages met so far. They are built in this order, without recursion.
    met: Vec<(MessageDescriptor, Use)>,
    /// The index of each message and enum by its full name.
    indexes: HashMap<String, u32>,
    enums: Vec<Enum>,
}

/// What a field says about its message.
#[derive(Clone, Copy)]
enum Use {
    Plain,
    /// It is the entry of a map that has these features.
    Entry(Features),
    /// It is a decimal of this type, and so is built once for each.
    Decimal(DecimalType),
}

/// What fields and extensions have in common.
struct Declaration {
    proto: FieldDescriptorProto,
    declared_type: Type,
    is_group: bool,
    features: Features,
    connect_type: Option<Logical>,
    /// The declared name and the JSON name.
    names: [String; 2],
    /// The position in the message's text. Extensions follow its own fields.
    index: usize,
}

impl Builder<'_> {
    fn message(&mut self, descriptor: &MessageDescriptor, used: Use) -> Result<Message, SchemaError> {
        let may_join = self.has_connect_types() && *descriptor != self.met[0].0;
        let form = match form(descriptor) {
            _ if may_join && let Some(single) = connect::joined(descriptor) => JsonForm::Joined(single),
            form if !self.for_columns => form,
            _ if *descriptor == self.met[0].0 => JsonForm::Object,
            JsonForm::Timestamp => JsonForm::Timestamp,
            JsonForm::Bare if !matches!(descriptor.name(), "Struct" | "ListValue") => JsonForm::Bare,
            _ => JsonForm::Object,
        };
        let declarations = self.declarations(descriptor, used);
        let preferred = usize::from(self.options.names == Names::Json);
        let mut by_name = NameIndex::default();
        for choice in [preferred, 1 - preferred] {
            for (position, declaration) in declarations.iter().enumerate() {
                by_name.insert(&declaration.names[choice], position);
            }
        }

        let mut fields = Vec::new();
        for (position, declaration) in declarations.iter().enumerate() {
            // A name that is the preferred one of another field belongs to that field.
            let is_own = by_name.get(declaration.names[1 - preferred].as_bytes()) == Some(position);
            let names = [preferred, if is_own { 1 - preferred } else { preferred }];
            let labels = names.map(|choice| Label::new(&declaration.names[choice], declaration.index));
            let mut field = self.field(declaration, form, descriptor.is_map_entry(), labels);
            let is_implicit = field.repetition == Repetition::Single && field.presence == Presence::Implicit;
            if is_implicit && matches!(field.kind, FieldType::Enum(index) if self.enums[index as usize].is_closed) {
                let name = &declaration.names[0];
                let fault =
                    format_args!("{}.{name} has implicit presence, so its enum must be open", descriptor.name());
                return Err(SchemaError::in_file(descriptor.parent_file().name(), fault));
            }
            let is_null_when_unset = self.options.emit_nulls && form.has_members() && can_be_null(declaration);
            let is_expected = field.presence != Presence::Explicit || is_null_when_unset && !descriptor.is_map_entry();
            field.expected_through = (is_expected && !field.omits_zero).into();
            fields.push(field);
        }
        if descriptor.is_map_entry() && !is_entry(&fields) {
            let fault = format_args!("{} is marked as a map entry, but is not a key and a value", descriptor.name());
            return Err(SchemaError::in_file(descriptor.parent_file().name(), fault));
        }

        // The oneofs that stand for proto3's `optional` come last, and are left out.
        let oneofs = fields.iter().filter_map(|field| field.oneof).max().map_or(0, |last| last as usize + 1);
        let options = descriptor.descriptor_proto().options.as_ref();
        let holds_message =
            |field: &Field| field.repetition == Repetition::Single && matches!(field.kind, FieldType::Message(_));
        Ok(Message {
            name: descriptor.full_name().into(),
            form,
            by_number: by_number(&fields),
            by_name,
            expected: expect(&mut fields),
            required: fields.iter().filter(|field| field.presence == Presence::Required).count(),
            oneofs: descriptor.oneofs().take(oneofs).map(|oneof| oneof.name().into()).collect(),
            is_set: options.is_some_and(|set| set.message_set_wire_format()) && fields.iter().all(holds_message),
            twin: None,
            skips: None,
            decimal: if let Use::Decimal(decimal) = used { Some(decimal) } else { None },
            meanings: declarations.iter().map(|field| field.connect_type.as_ref()?.meaning()).collect(),
            fields,
        })
    }

    fn has_connect_types(&self) -> bool {
        self.schema.has_connect_types && self.options.is_lossless()
    }

    /// The fields and extensions of a message, in the order of their numbers.
    fn declarations(&self, message: &MessageDescriptor, used: Use) -> Vec<Declaration> {
        let inherited = match used {
            Use::Entry(features) => features,
            _ => Features::within(self.schema, &message.parent_file(), Some(message)),
        };
        let fields = message.fields().map(|field| {
            let oneof = field.containing_oneof();
            Declaration {
                proto: field.field_descriptor_proto().clone(),
                declared_type: field.kind(),
                is_group: field.is_group(),
                features: oneof.map_or(inherited, |oneof| inherited.with(|| oneof.options())).with(|| field.options()),
                connect_type: self.has_connect_types().then(|| connect::declared(&field)).flatten(),
                names: [field.name().into(), field.json_name().into()],
                index: field.path().last().map_or(0, |&index| index as usize),
            }
        });
        let extensions =
            message.extensions().filter(|_| !self.for_columns).zip(fields.len()..).map(|(extension, index)| {
                let scope =
                    Features::within(self.schema, &extension.parent_file(), extension.parent_message().as_ref());
                Declaration {
                    proto: FieldDescriptorProto { oneof_index: None, ..extension.field_descriptor_proto().clone() },
                    declared_type: extension.kind(),
                    is_group: extension.is_group(),
                    features: scope.with(|| extension.options()),
                    connect_type: None,
                    names: [extension.json_name().into(), extension.json_name().into()],
                    index,
                }
            });
        let mut declarations: Vec<_> = fields.chain(extensions).collect();
        declarations.sort_by_key(|declaration| declaration.proto.number());
        // Files that know nothing of each other may extend a message under one number.
        declarations.dedup_by_key(|declaration| declaration.proto.number());
        declarations
    }

    fn field(&mut self, declaration: &Declaration, form: JsonForm, in_entry: bool, labels: [Label; 2]) -> Field {
        let Declaration { proto, declared_type, features, .. } = declaration;
        let kind = match self.kind(declaration) {
            FieldType::Double if form == JsonForm::Value => FieldType::JsonNumber,
            FieldType::Enum(_) if form == JsonForm::Value => FieldType::JsonNull,
            kind => kind,
        };
        let message = declared_type.as_message();
        let is_map = message.is_some_and(MessageDescriptor::is_map_entry);
        let is_group = !is_map && (declaration.is_group || message.is_some() && features.delimited && !in_entry);
        let wire_type = if is_group { START_GROUP } else { declared_type.wire_type() as u32 };
        let is_packed = proto.options.as_ref().and_then(|options| options.packed).unwrap_or(features.packed);
        let repetition = match proto.label() {
            Cardinality::Repeated if is_map => Repetition::Map,
            Cardinality::Repeated if is_packed && !matches!(wire_type, DELIMITED | START_GROUP) => {
                Repetition::PackedList
            }
            Cardinality::Repeated => Repetition::List,
            _ => Repetition::Single,
        };
        let is_extension = proto.extendee.is_some();
        let presence = match (proto.label(), features.presence) {
            // An extension that is not there is never printed, not even as an empty list.
            _ if is_extension || in_entry || proto.oneof_index.is_some() => Presence::Explicit,
            (Cardinality::Repeated, _) => Presence::Implicit,
            (Cardinality::Required, _) => Presence::Required,
            (_, Presence::Implicit) if message.is_some() => Presence::Explicit,
            (_, presence) => presence,
        };
        let oneof = proto.oneof_index.filter(|_| !proto.proto3_optional()).map(|index| index as u32);
        let tag = wire::tag(proto.number() as u32, wire_type);
        Field {
            tag,
            encoded_tag: varint::Encoded::new(tag),
            kind,
            plain: match (repetition, kind, wire_type) {
                (Repetition::Single, FieldType::String, _) => Some(Plain::String),
                (Repetition::Single, FieldType::Double, _) => Some(Plain::Double),
                (Repetition::Single, FieldType::Bool, _) => Some(Plain::Bool),
                (Repetition::Single, FieldType::Int32, VARINT) => Some(Plain::Int32),
                (Repetition::Single, FieldType::Int64, VARINT) => Some(Plain::Int64),
                _ => None,
            },
            repetition,
            presence,
            omits_zero: presence == Presence::Implicit && !self.options.emit_defaults && form.has_members(),
            oneof,
            oneof_bit: oneof.map_or(0, |index| 1 << (index % u64::BITS)),
            expected_before: 0,
            expected_through: 0,
            labels,
        }
    }

    fn kind(&mut self, Declaration { declared_type, features, connect_type, .. }: &Declaration) -> FieldType {
        match declared_type {
            Type::Double => FieldType::Double,
            Type::Float => FieldType::Float,
            Type::Int32 | Type::Sfixed32 => FieldType::Int32,
            Type::Int64 | Type::Sfixed64 => FieldType::Int64,
            Type::Uint32 | Type::Fixed32 => FieldType::Uint32,
            Type::Uint64 | Type::Fixed64 => FieldType::Uint64,
            Type::Sint32 => FieldType::Sint32,
            Type::Sint64 => FieldType::Sint64,
            Type::Bool => FieldType::Bool,
            Type::String if features.checks_utf8 || self.for_columns => FieldType::String,
            Type::String => FieldType::UncheckedString,
            Type::Bytes => FieldType::Bytes,
            Type::Message(message) => {
                let used = match *connect_type {
                    Some(Logical::Decimal(decimal)) => Use::Decimal(decimal),
                    _ if message.is_map_entry() => Use::Entry(*features),
                    _ => Use::Plain,
                };
                FieldType::Message(self.message_index(message, used))
            }
            Type::Enum(descriptor) => FieldType::Enum(self.enum_index(descriptor)),
        }
    }

    fn message_index(&mut self, message: &MessageDescriptor, used: Use) -> u32 {
        let key = match used {
            Use::Decimal(DecimalType { precision, scale }) => format!("decimal({}, {scale})", precision.unwrap_or(0)),
            _ => message.full_name().into(),
        };
        *self.indexes.entry(key).or_insert_with(|| {
            self.met.push((message.clone(), used));
            self.met.len() as u32 - 1
        })
    }

    fn enum_index(&mut self, descriptor: &EnumDescriptor) -> u32 {
        *self.indexes.entry(descriptor.full_name().into()).or_insert_with(|| {
            let found = enumeration(self.schema, descriptor);
            self.enums.push(Enum { is_null: found.is_null && !self.for_columns, ..found });
            self.enums.len() as u32 - 1
        })
    }
}

/// Whether null may stand for this field when it is not set. See [`Options::emit_nulls`].
fn can_be_null(Declaration { proto, .. }: &Declaration) -> bool {
    let has_null =
        matches!(proto.type_name().trim_start_matches('.'), "google.protobuf.Value" | "google.protobuf.NullValue");
    proto.extendee.is_none() && proto.oneof_index.is_none() && !has_null
}

fn enumeration(schema: &Schema, descriptor: &EnumDescriptor) -> Enum {
    let mut declared: Vec<_> = descriptor.enum_descriptor_proto().value.iter().enumerate().collect();
    declared.sort_by_key(|(_, value)| value.number());
    let (mut values, mut by_name) = (Vec::<(i32, Label)>::new(), Vec::new());
    for (index, value) in declared {
        if values.last().is_none_or(|&(number, _)| number != value.number()) {
            values.push((value.number(), Label::new(value.name(), index)));
        }
        by_name.push((value.name(), values.len() - 1));
    }
    let scope = Features::within(schema, &descriptor.parent_file(), descriptor.parent_message().as_ref());
    Enum {
        name: descriptor.full_name().into(),
        values,
        by_name: Symbols::new(descriptor.name(), by_name),
        is_closed: scope.with(|| descriptor.options()).closed_enums,
        is_null: descriptor.full_name() == "google.protobuf.NullValue",
    }
}

/// A special form needs the usual fields as well as the name, since a reference may define the name differently.
fn form(message: &MessageDescriptor) -> JsonForm {
    let name = message.full_name();
    let form = match name.strip_prefix("google.protobuf.") {
        Some("Any") => JsonForm::Any,
        Some("Duration") => JsonForm::Duration,
        Some("Empty") => JsonForm::Empty,
        Some("FieldMask") => JsonForm::FieldMask,
        Some("Timestamp") => JsonForm::Timestamp,
        Some("Value") => JsonForm::Value,
        Some(
            "Struct" | "ListValue" | "BoolValue" | "BytesValue" | "DoubleValue" | "FloatValue" | "Int32Value"
            | "Int64Value" | "StringValue" | "UInt32Value" | "UInt64Value",
        ) => JsonForm::Bare,
        _ => {
            let (single, fields): (_, &[_]) = match name {
                "confluent.type.Decimal" => (Single::BinaryDecimal, &[(1, Type::Bytes), (3, Type::Int32)]),
                "google.type.Decimal" => (Single::TextDecimal, &[(1, Type::String)]),
                "google.type.Date" => (Single::Date, &[1, 2, 3].map(|number| (number, Type::Int32))),
                "google.type.TimeOfDay" => (Single::Time, &[1, 2, 3, 4].map(|number| (number, Type::Int32))),
                _ => return JsonForm::Object,
            };
            let has = |(number, kind): &(_, _)| message.get_field(*number).is_some_and(|field| field.kind() == *kind);
            return if fields.iter().all(has) { JsonForm::Single(single) } else { JsonForm::Object };
        }
    };
    let outline = |message: &MessageDescriptor| {
        let fields = message.fields().map(|field| field.field_descriptor_proto().clone());
        let fields =
            fields.map(|field| (field.number, field.label(), field.r#type, field.type_name, field.oneof_index));
        (fields.collect::<Vec<_>>(), message.extensions().len(), message.parent_file().syntax())
    };
    let usual = DescriptorPool::global().get_message_by_name(name);
    if usual.is_some_and(|usual| outline(&usual) == outline(message)) { form } else { JsonForm::Object }
}

fn is_entry(fields: &[Field]) -> bool {
    let [key, value] = fields else { return false };
    let is_key = !matches!(
        key.kind,
        FieldType::Double | FieldType::Float | FieldType::Bytes | FieldType::Enum(_) | FieldType::Message(_)
    );
    let is_plain = |field: &Field| field.repetition == Repetition::Single && field.oneof.is_none();
    is_key && is_plain(key) && is_plain(value)
}

/// Gives [`Message::expected`], and tells each field its place among those. A field is one of them if it has
/// `expected_through` above `expected_before`, whatever place it has had so far.
pub(super) fn expect(fields: &mut [Field]) -> Vec<u32> {
    let mut expected = Vec::new();
    for (position, field) in fields.iter_mut().enumerate() {
        let is_expected = field.expected_through > field.expected_before;
        field.expected_before = expected.len() as u32;
        if is_expected {
            expected.push(position as u32);
        }
        field.expected_through = expected.len() as u32;
    }
    expected
}

/// A table that reaches as far as the numbers are dense enough to be worth one.
pub(super) fn by_number(fields: &[Field]) -> Vec<u32> {
    let highest = fields.last().map_or(0, |field| wire::number(field.tag) as usize);
    let mut table = vec![fields.len() as u32; highest.min(128 + 8 * fields.len()) + 1];
    for (position, field) in fields.iter().enumerate() {
        if let Some(slot) = table.get_mut(wire::number(field.tag) as usize) {
            *slot = position as u32;
        }
    }
    table
}
