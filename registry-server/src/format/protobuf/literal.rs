//! Options and constants as `.proto` text.

use std::fmt::Write;

use prost_reflect::{DynamicMessage, ExtensionDescriptor, Kind, ReflectMessage, Value};

/// Each option as `name = value`, a repeated one once for each value. `None` if one has no known name.
pub(super) fn options(options: &DynamicMessage) -> Option<Vec<String>> {
    settings(options, " = ", |extension| {
        // Names are looked up from the innermost scope outwards: in package `io.confluent`, `confluent.field_meta`
        // would mean `io.confluent.field_meta`. Not every parser takes a leading dot, so it is added only then.
        let name = extension.full_name();
        let outermost = name.split('.').next();
        let mut files = extension.parent_pool().files();
        let hidden = files.any(|file| file.package_name().split('.').skip(1).any(|part| Some(part) == outermost));
        format!("({}{name})", if hidden { "." } else { "" })
    })
}

/// A single value. `None` if it holds something that has no known name.
pub(super) fn constant(value: &Value, kind: &Kind) -> Option<String> {
    Some(match value {
        Value::Bool(value) => value.to_string(),
        Value::I32(value) => value.to_string(),
        Value::I64(value) => value.to_string(),
        Value::U32(value) => value.to_string(),
        Value::U64(value) => value.to_string(),
        Value::F32(value) => format!("{value:?}").to_lowercase(),
        Value::F64(value) => format!("{value:?}").to_lowercase(),
        Value::String(text) => quoted(text),
        Value::Bytes(bytes) => quoted(bytes),
        // prost-reflect's copy of descriptor.proto predates the change of this value's number from 1.
        Value::EnumNumber(3) if kind.as_enum()?.full_name() == "google.protobuf.FeatureSet.Utf8Validation" => {
            "NONE".to_owned()
        }
        Value::EnumNumber(number) => kind.as_enum()?.get_value(*number)?.name().to_owned(),
        Value::Message(message) => match settings(message, ": ", |extension| format!("[{}]", extension.full_name()))? {
            fields if fields.is_empty() => "{}".to_owned(),
            fields => format!("{{ {} }}", fields.join(", ")),
        },
        Value::List(_) | Value::Map(_) => return None,
    })
}

pub(super) fn quoted(text: impl AsRef<[u8]>) -> String {
    fn octal(out: &mut String, bytes: &[u8]) {
        for byte in bytes {
            let _ = write!(out, "\\{byte:03o}");
        }
    }
    let mut out = String::from('"');
    for chunk in text.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
                _ if c.is_control() => octal(&mut out, c.encode_utf8(&mut [0; 4]).as_bytes()),
                _ => out.push(c),
            }
        }
        octal(&mut out, chunk.invalid());
    }
    out + "\""
}

/// The fields that a message sets, then its extensions, each in number order.
fn settings(
    message: &DynamicMessage,
    separator: &str,
    extension_name: impl Fn(&ExtensionDescriptor) -> String,
) -> Option<Vec<String>> {
    // An option that was never interpreted would be printed as a setting of this name, which means nothing.
    let is_options = message.descriptor().package_name() == "google.protobuf";
    if message.unknown_fields().next().is_some() || is_options && message.has_field_by_name("uninterpreted_option") {
        return None;
    }
    let fields = message.fields().map(|(field, value)| match field.kind() {
        Kind::Message(group) if field.is_group() => (group.name().to_owned(), field.kind(), value),
        kind => (field.name().to_owned(), kind, value),
    });
    let extensions = message.extensions().map(|(field, value)| (extension_name(&field), field.kind(), value));
    let mut settings = Vec::new();
    for (name, kind, value) in fields.chain(extensions) {
        settings.extend(constants(value, &kind)?.iter().map(|constant| format!("{name}{separator}{constant}")));
    }
    Some(settings)
}

fn constants(value: &Value, kind: &Kind) -> Option<Vec<String>> {
    match value {
        Value::List(items) => items.iter().map(|item| constant(item, kind)).collect(),
        Value::Map(map) => {
            let value_kind = kind.as_message()?.map_entry_value_field().kind();
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|&(key, _)| key);
            let entries = entries.into_iter().map(|(key, value)| {
                let (key, value) = (constant(&key.clone().into(), kind)?, constant(value, &value_kind)?);
                Some(format!("{{ key: {key}, value: {value} }}"))
            });
            entries.collect()
        }
        single => Some(vec![constant(single, kind)?]),
    }
}
