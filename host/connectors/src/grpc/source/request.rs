//! The `request` setting. Every value in a pipeline file is text, so the schema says which are not strings.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use schemaduct_sdk::settings::{Entry, Node, NodeKind, Parameter, Reader, Scalar, Setting, join};
use serde_json::{Map, Value};

/// JSON text, or keys with values.
pub(super) struct Request(Option<Node>);

impl Request {
    pub(super) fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// The request as proto3 JSON. What does not fit `message` is left for the encoder to refuse.
    pub(super) fn json(&self, message: &MessageDescriptor) -> Result<Option<String>, String> {
        match &self.0 {
            None => Ok(None),
            Some(Node { kind: NodeKind::Text(json), .. }) => Ok(Some(json.clone())),
            Some(node) => Ok(Some(typed(node, Some(Kind::Message(message.clone())))?.to_string())),
        }
    }
}

impl Setting for Request {
    fn read(reader: &mut Reader<'_>, key: &str, _: &str) -> Option<Self> {
        let mut request = reader.tree(key).cloned();
        if matches!(request, Some(Node { kind: NodeKind::Text(_), .. })) {
            return Some(Self(request));
        }
        for path in reader.keys_below(key) {
            if let Some(value) = reader.get(&join(key, &path)) {
                *path.split('.').fold(request.get_or_insert_default(), member) = value.clone();
            }
        }
        Some(Self(request))
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameters.push(parameter);
    }
}

/// The member `key` of `parent`, which is made if need be.
fn member<'a>(parent: &'a mut Node, key: &str) -> &'a mut Node {
    if !matches!(parent.kind, NodeKind::Map(_)) {
        parent.kind = NodeKind::Map(Vec::new());
    }
    let NodeKind::Map(entries) = &mut parent.kind else { unreachable!("it was just made a map") };
    let at = entries.iter().position(|entry| entry.key == key).unwrap_or(entries.len());
    if at == entries.len() {
        entries.push(Entry { key: key.into(), span: parent.span, value: Node::default() });
    }
    &mut entries[at].value
}

/// The JSON of a value of `kind`, which is `None` where the schema has no such field.
fn typed(node: &Node, kind: Option<Kind>) -> Result<Value, String> {
    match &node.kind {
        NodeKind::Null => Ok(Value::Null),
        NodeKind::Text(text) => scalar(text, kind),
        NodeKind::List(items) => items.iter().map(|item| typed(item, kind.clone())).collect(),
        NodeKind::Map(entries) => {
            let (message, mut members) = (kind.as_ref().and_then(Kind::as_message), Map::new());
            for Entry { key, value, .. } in entries {
                let value = typed(value, message.and_then(|message| kind_of(key, message, entries)));
                if members.insert(key.clone(), value.map_err(|fault| format!("{key}: {fault}"))?).is_some() {
                    return Err(format!("{key}: is set twice"));
                }
            }
            Ok(members.into())
        }
    }
}

fn kind_of(key: &str, message: &MessageDescriptor, siblings: &[Entry]) -> Option<Kind> {
    let by_name = |message: &MessageDescriptor| {
        let field = message.get_field_by_name(key).or_else(|| message.get_field_by_json_name(key));
        field.as_ref().map(FieldDescriptor::kind)
    };
    if message.is_map_entry() {
        return Some(message.map_entry_value_field().kind());
    }
    if is_untyped(message) {
        return Some(Kind::Message(message.clone()));
    }
    if message.full_name() != "google.protobuf.Any" {
        return by_name(message);
    }
    let NodeKind::Text(url) = &siblings.iter().find(|entry| entry.key == "@type")?.value.kind else { return None };
    let packed = message.parent_pool().get_message_by_name(url.rsplit('/').next()?)?;
    if key == "value" && packed.package_name() == "google.protobuf" {
        Some(Kind::Message(packed))
    } else {
        by_name(&packed)
    }
}

/// Numbers stay text, which proto3 JSON allows, and which keeps all their digits.
fn scalar(text: &str, kind: Option<Kind>) -> Result<Value, String> {
    match kind {
        Some(Kind::Bool) => bool::parse(text).map(Value::from),
        Some(Kind::Message(message)) if message.full_name() == "google.protobuf.BoolValue" => {
            bool::parse(text).map(Value::from)
        }
        Some(Kind::Enum(_)) if let Ok(number) = text.parse::<i32>() => Ok(number.into()),
        Some(Kind::Message(message)) if is_untyped(&message) && (f64::parse(text).is_ok() || is_boolean(text)) => {
            Err(format!("the schema does not say whether {text} is a string; give the whole request as JSON text"))
        }
        _ => Ok(text.into()),
    }
}

fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

fn is_untyped(message: &MessageDescriptor) -> bool {
    message.package_name() == "google.protobuf" && matches!(message.name(), "Struct" | "Value" | "ListValue")
}
