//! What Kafka Connect's converter keeps of its logical types: a few messages, and the option `confluent.field_meta`.

use prost_reflect::{FieldDescriptor, Kind as Type, MapKey, MessageDescriptor};
use schemaduct_value::connect::{DecimalType, Logical};

use super::Single;

/// What a message stands for, if it has just the fields that the converter gives it, and none has presence.
pub(super) fn joined(message: &MessageDescriptor) -> Option<Single> {
    let (single, kinds): (_, &[_]) = match (message.full_name(), message.name()) {
        ("confluent.type.Decimal", _) => (Single::BinaryDecimal, &[Type::Bytes, Type::Uint32, Type::Int32]),
        ("google.type.Date", _) => (Single::Date, &[const { Type::Int32 }; 3]),
        ("google.type.TimeOfDay", _) => (Single::Time, &[const { Type::Int32 }; 4]),
        (_, "VariableScaleDecimal") if message.fields().map(|field| field.name().to_owned()).eq(["scale", "value"]) => {
            (Single::ScaledDecimal, &[Type::Int32, Type::Bytes])
        }
        _ => return None,
    };
    let is_usual = |(number, kind): (u32, &Type)| {
        message
            .get_field(number)
            .is_some_and(|field| field.kind() == *kind && !field.is_list() && !field.supports_presence())
    };
    (message.fields().len() + message.extensions().len() == kinds.len() && (1..).zip(kinds).all(is_usual))
        .then_some(single)
}

/// The scale and precision of a decimal, or the width of an integer, if the field declares them.
pub(super) fn declared(field: &FieldDescriptor) -> Option<Logical> {
    field.field_descriptor_proto().options.as_ref()?;
    let options = field.options();
    let (_, meta) = options.extensions().find(|(extension, _)| extension.full_name() == "confluent.field_meta")?;
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    let parameter = |key: &str| parameters.as_map()?.get(&MapKey::String(key.into()))?.as_str();
    match field.kind() {
        Type::Int32 => Logical::of_width(parameter("connect.type")?),
        Type::Message(message) if joined(&message) == Some(Single::BinaryDecimal) => {
            DecimalType::new(parameter("precision"), parameter("scale")?).map(Logical::Decimal)
        }
        _ => None,
    }
}
