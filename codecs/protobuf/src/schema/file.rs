//! One file of a schema, parsed from text or from a descriptor but not yet linked to its imports.

use std::collections::HashSet;
use std::fmt::Display;

use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::Type;
use prost_reflect::prost_types::{FileDescriptorProto, SourceCodeInfo};
use prost_reflect::{DescriptorError, DescriptorPool, DynamicMessage, FileDescriptor, ReflectMessage, Value};
use schemaduct_value::Limits;

use super::SchemaError;
use super::edition::{Edition, Rewritten};
use super::tokens::too_deep;

pub(super) struct File {
    pub(super) name: String,
    pub(super) imports: Vec<String>,
    pub(super) edition: Edition,
    /// The descriptor as it was given, if the file was given as one.
    pub(super) original: Option<Vec<u8>>,
    /// The descriptor as the pool can take it: under `name`, with editions passed off as proto2, and without source
    /// locations, which the pool would search once for every option.
    linkable: Vec<u8>,
    text: Option<Text>,
}

/// What it takes to turn a fault into a line and column.
struct Text {
    original: String,
    rewritten: Option<Rewritten>,
    locations: SourceCodeInfo,
}

impl File {
    /// Parses `.proto` text, or base64 of a `FileDescriptorProto`.
    pub(super) fn parse(name: &str, content: &str, limits: &Limits) -> Result<Self, SchemaError> {
        check_size(name, content.len(), limits)?;
        let content = content.strip_prefix('\u{feff}').unwrap_or(content);
        // Any text that declares something has a `;` or a brace, so the two forms cannot be confused.
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte);
        let trimmed = content.trim();
        if trimmed.is_empty() || trimmed.starts_with("//") || !trimmed.bytes().all(is_base64) {
            return Self::from_text(name, content, limits);
        }
        let bytes = base64_simd::forgiving_decode_to_vec(trimmed.as_bytes())
            .map_err(|_| SchemaError::in_file(name, "neither .proto text nor base64 of a FileDescriptorProto"))?;
        Self::from_descriptor(Some(name), bytes, limits)
    }

    /// Reads a serialized `FileDescriptorProto`, under `name` or else under its own.
    pub(super) fn from_descriptor(name: Option<&str>, bytes: Vec<u8>, limits: &Limits) -> Result<Self, SchemaError> {
        let mut descriptor = decode_descriptor(&bytes).map_err(|error| {
            let name = name.unwrap_or(super::DESCRIPTOR_SET);
            // prost has a nesting limit of its own, and no other way to tell that it was the cause.
            if error.to_string().ends_with("recursion limit reached") {
                return SchemaError::in_file(name, nesting_fault(limits));
            }
            SchemaError::in_file(name, format_args!("not a FileDescriptorProto: {error}"))
        })?;
        let name = name.map_or_else(|| text_field(&descriptor, "name"), str::to_owned);
        inspect(&descriptor, 0, limits).map_err(|message| SchemaError::in_file(&name, message))?;
        let number = descriptor.get_field_by_name("edition").and_then(|edition| edition.as_enum_number());
        let edition = Edition::of_descriptor(&text_field(&descriptor, "syntax"), number.unwrap_or(0))
            .map_err(|message| SchemaError::in_file(&name, message))?;
        if edition != Edition::Proto3 {
            descriptor.clear_field_by_name("syntax");
        }
        descriptor.clear_field_by_name("source_code_info");
        descriptor.set_field_by_name("name", Value::String(name.clone()));
        let imports = list_field(&descriptor, "dependency").iter().filter_map(Value::as_str).map(Into::into).collect();
        Ok(Self { name, imports, edition, original: Some(bytes), linkable: descriptor.encode_to_vec(), text: None })
    }

    /// One of the files that prost-reflect carries.
    pub(super) fn bundled(file: &FileDescriptor) -> Self {
        Self::from_parsed(file.file_descriptor_proto(), None)
    }

    /// Adds the file to a pool that holds its imports.
    pub(super) fn link(&self, pool: &mut DescriptorPool) -> Result<(), SchemaError> {
        let further = FileDescriptorProto { dependency: self.distant_imports(pool), ..Default::default() };
        pool.decode_file_descriptor_proto([self.linkable.as_slice(), &further.encode_to_vec()].concat().as_slice())
            .map_err(|error: DescriptorError| self.fault(error.path().unwrap_or_default(), &error))
    }

    /// An error that points at the import of that index.
    pub(super) fn import_fault(&self, index: usize, message: impl Display) -> SchemaError {
        const DEPENDENCY: i32 = 3;
        self.fault(&[DEPENDENCY, index as i32], message)
    }

    /// The files that are visible only through two or more `import public`. prost-reflect follows just one, so it is
    /// told of these as imports.
    fn distant_imports(&self, pool: &DescriptorPool) -> Vec<String> {
        let mut level: Vec<_> = self.imports.iter().filter_map(|import| pool.get_file_by_name(import)).collect();
        let mut seen: HashSet<_> = level.iter().map(FileDescriptor::index).collect();
        let levels = std::iter::from_fn(|| {
            let exported = level.iter().flat_map(FileDescriptor::public_dependencies);
            level = exported.filter(|file| seen.insert(file.index())).collect();
            (!level.is_empty()).then(|| level.clone())
        });
        levels.skip(1).flatten().map(|file| file.name().into()).collect()
    }

    fn from_text(name: &str, text: &str, limits: &Limits) -> Result<Self, SchemaError> {
        if let Some(offset) = too_deep(text, limits.nesting) {
            return Err(SchemaError::in_text(name, text, offset, nesting_fault(limits)));
        }
        let rewritten = Rewritten::new(text).map_err(|(at, message)| SchemaError::in_text(name, text, at, message))?;
        let mut text = Text { original: text.to_owned(), rewritten, locations: SourceCodeInfo::default() };
        let mut parsed = protox_parse::parse(name, text.parsed())
            .map_err(|error| text.fault(name, error.span().map_or(0, |span| span.start), &error))?;
        text.locations = parsed.source_code_info.take().unwrap_or_default();
        Ok(Self::from_parsed(&parsed, Some(text)))
    }

    fn from_parsed(parsed: &FileDescriptorProto, text: Option<Text>) -> Self {
        let edition = match parsed.syntax() {
            "proto3" => Edition::Proto3,
            _ if text.as_ref().is_some_and(|text| text.rewritten.is_some()) => Edition::Year2023,
            _ => Edition::Proto2,
        };
        let (name, imports) = (parsed.name().to_owned(), parsed.dependency.clone());
        Self { name, imports, edition, original: None, linkable: parsed.encode_to_vec(), text }
    }

    /// An error that points at the element with that descriptor path, or at the nearest one around it.
    fn fault(&self, path: &[i32], message: impl Display) -> SchemaError {
        let Some(text) = &self.text else { return SchemaError::in_file(&self.name, message) };
        let around = text.locations.location.iter().filter(|location| path.starts_with(&location.path));
        let offset = match around.max_by_key(|location| location.path.len()).map(|location| &location.span[..]) {
            Some(&[line, column, ..]) => {
                text.parsed().split_inclusive('\n').take(line as usize).map(str::len).sum::<usize>() + column as usize
            }
            _ => 0,
        };
        text.fault(&self.name, offset, message)
    }
}

impl Text {
    fn parsed(&self) -> &str {
        self.rewritten.as_ref().map_or(&self.original, |rewritten| &rewritten.text)
    }

    fn fault(&self, name: &str, offset: usize, message: impl Display) -> SchemaError {
        let offset = self.rewritten.as_ref().map_or(offset, |rewritten| rewritten.original_offset(offset));
        SchemaError::in_text(name, &self.original, offset, message)
    }
}

/// The descriptor of a file that was compiled from text, as `protoc` would write it. It declares `imports` files.
pub(super) fn serialize(file: &FileDescriptor, edition: Edition, imports: usize) -> Vec<u8> {
    #[derive(Message)]
    struct Dialect {
        #[prost(string, tag = "12")]
        syntax: String,
        #[prost(int32, tag = "14")]
        edition: i32,
    }
    // prost writes fields in the order of their numbers, so the name, the package and the imports come first.
    let FileDescriptorProto { name, package, dependency, .. } = file.file_descriptor_proto();
    let head = |imports: &[String]| {
        let (name, package, dependency) = (name.clone(), package.clone(), imports.to_vec());
        FileDescriptorProto { name, package, dependency, ..Default::default() }.encode_to_vec()
    };
    let rest = file.encode_to_vec().split_off(head(dependency).len());
    // The parser leaves `syntax` out for proto2, so these two fields can simply follow the others.
    let dialect = edition.number().map(|edition| Dialect { syntax: "editions".into(), edition }.encode_to_vec());
    let bytes = [head(&dependency[..imports]), rest, dialect.unwrap_or_default()].concat();
    let Some(Ok(mut descriptor)) = edition.number().map(|_| decode_descriptor(&bytes)) else { return bytes };
    renumber_features(&mut descriptor);
    descriptor.encode_to_vec()
}

/// prost-reflect's copy of descriptor.proto has `Utf8Validation.NONE` as 1. protoc reserves that number, and uses 3.
fn renumber_features(part: &mut DynamicMessage) {
    for (field, value) in part.fields_mut() {
        match value {
            Value::EnumNumber(number @ 1) if field.name() == "utf8_validation" => *number = 3,
            Value::Message(child) => renumber_features(child),
            Value::List(items) => items.iter_mut().filter_map(Value::as_message_mut).for_each(renumber_features),
            _ => {}
        }
    }
}

pub(super) fn check_size(name: &str, size: usize, limits: &Limits) -> Result<(), SchemaError> {
    limits.check_schema(size).map_err(|error| SchemaError::in_file(name, error))
}

fn nesting_fault(limits: &Limits) -> String {
    format!("the schema passes the nesting limit of {} (limits.nesting)", limits.nesting)
}

/// Unlike `FileDescriptorProto`, a dynamic message keeps `edition`, features and custom options.
fn decode_descriptor(bytes: &[u8]) -> Result<DynamicMessage, prost::DecodeError> {
    DynamicMessage::decode(FileDescriptorProto::default().descriptor(), bytes)
}

/// Refuses what in a descriptor would overflow the stack or panic in prost-reflect. `depth` counts the messages that
/// are declared around `part`.
fn inspect(part: &DynamicMessage, depth: usize, limits: &Limits) -> Result<(), String> {
    let is_deep = |field| too_deep(&text_field(part, field), limits.nesting).is_some();
    let descriptor = part.descriptor();
    let depth = depth + usize::from(descriptor.name() == "DescriptorProto");
    let passes_limit = match descriptor.name() {
        "FileDescriptorProto" => is_deep("package"),
        "UninterpretedOption" => is_deep("aggregate_value") || list_field(part, "name").len() > limits.nesting,
        "FieldDescriptorProto" if has_bad_escape(part) => {
            return Err(format!("the default of field {:?} has an invalid escape", text_field(part, "name")));
        }
        _ => depth > limits.nesting,
    };
    if passes_limit {
        return Err(nesting_fault(limits));
    }
    let values = part.fields().flat_map(|(_, value)| value.as_list().unwrap_or(std::slice::from_ref(value)));
    values.filter_map(Value::as_message).try_for_each(|child| inspect(child, depth, limits))
}

/// Whether the default of a bytes field has an octal escape above 255, or a hexadecimal one that is not ASCII.
fn has_bad_escape(field: &DynamicMessage) -> bool {
    let is_bytes = field.get_field_by_name("type").and_then(|kind| kind.as_enum_number()) == Some(Type::Bytes as i32);
    let is_bad = |after: &str| match after.as_bytes() {
        [b'4'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] => true,
        [b'x' | b'X', high, low, ..] => ![*high, *low].is_ascii(),
        _ => false,
    };
    is_bytes && text_field(field, "default_value").replace(r"\\", "/").split('\\').skip(1).any(is_bad)
}

fn text_field(message: &DynamicMessage, name: &str) -> String {
    message.get_field_by_name(name).and_then(|value| value.as_str().map(Into::into)).unwrap_or_default()
}

fn list_field(message: &DynamicMessage, name: &str) -> Vec<Value> {
    message.get_field_by_name(name).and_then(|value| value.as_list().map(Into::into)).unwrap_or_default()
}
