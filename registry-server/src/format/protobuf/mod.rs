//! Protobuf, as `.proto` text or as base64 of a `FileDescriptorProto`.

mod compatibility;
mod literal;
mod print;

use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, FileDescriptor, ReflectMessage};
use schemaduct_protobuf::{Schema, SchemaError};
use schemaduct_registry_client::Resolved;
use schemaduct_value::Limits;

use super::{SchemaForms, invalid};
use crate::error::Result;

/// A registered schema has no file name. This is what Confluent calls it.
const ROOT: &str = "default";

pub(super) struct Protobuf {
    source: Resolved,
    schema: Schema,
    limits: Limits,
}

impl Protobuf {
    pub(super) fn new(source: Resolved, limits: &Limits) -> Result<Self> {
        if source.root.text.trim().is_empty() {
            return Err(invalid("it is empty"));
        }
        let schema = compile(&source.root.text, &source, limits).map_err(invalid)?;
        Ok(Self { source, schema, limits: *limits })
    }

    /// Text is kept as it came, comments and all. A descriptor is kept beside its text, unless `.proto` text cannot express it.
    pub(super) fn forms(&self) -> Result<SchemaForms> {
        let (given, serialized) = (&self.source.root.text, self.serialized());
        let bytes = base64_simd::forgiving_decode_to_vec(given.as_bytes());
        let is_descriptor = bytes.is_ok_and(|bytes| bytes == self.schema.serialized(self.schema.root()));
        let canonical = match self.schema.is_abridged(self.schema.root()) {
            true => given.clone(),
            false => self.round_trip_text()?.unwrap_or_else(|| serialized.clone()),
        };
        let stored = if is_descriptor { &canonical } else { given }.clone();
        Ok(SchemaForms {
            stored,
            normal: canonical.clone(),
            canonical,
            descriptor: is_descriptor.then_some(serialized),
        })
    }

    pub(super) fn serialized(&self) -> String {
        base64_simd::STANDARD.encode_to_string(self.schema.serialized(self.schema.root()))
    }

    pub(super) fn cannot_read(&self, writer: &Self) -> Vec<String> {
        compatibility::conflicts(self.schema.root(), writer.schema.root())
    }

    /// The printed text of the root or of an import, and whether that says all that the file's own text does.
    pub(super) fn printed(&self, import: Option<&str>) -> Result<(String, bool)> {
        let root = self.schema.root();
        let Some(file) = import.map_or(Some(root.clone()), |name| root.parent_pool().get_file_by_name(name)) else {
            return Ok((String::new(), false));
        };
        let text = text_of(&self.schema, &file)?;
        let is_complete = text.is_some() && !self.schema.is_abridged(&file);
        Ok((text.unwrap_or_default(), is_complete))
    }

    /// The printed text, if it compiles back to the same declarations with every message in its place.
    fn round_trip_text(&self) -> Result<Option<String>> {
        let Some(text) = text_of(&self.schema, self.schema.root())? else { return Ok(None) };
        let Ok(again) = compile(&text, &self.source, &self.limits) else { return Ok(None) };
        let places = |schema: &Schema| {
            let messages = schema.root().parent_pool().all_messages().filter(|m| m.parent_file() == *schema.root());
            messages.map(|message| (message.full_name().to_owned(), message.path().to_vec())).collect::<Vec<_>>()
        };
        let is_faithful =
            places(&again) == places(&self.schema) && text_of(&again, again.root())?.as_ref() == Some(&text);
        Ok(is_faithful.then_some(text))
    }
}

fn compile(content: &str, source: &Resolved, limits: &Limits) -> std::result::Result<Schema, SchemaError> {
    let references: Vec<_> = source.references().collect();
    Schema::compile(ROOT, content, &references, limits)
}

fn text_of(schema: &Schema, file: &FileDescriptor) -> Result<Option<String>> {
    // The schema's own pool knows its custom options. Decoding with it also refuses those that are malformed, on
    // which prost-reflect's accessors would panic.
    let plain = FileDescriptorProto::default().descriptor();
    let descriptor = schema.root().parent_pool().get_message_by_name(plain.full_name()).unwrap_or(plain.clone());
    let serialized = schema.serialized(file);
    let decode = |descriptor| DynamicMessage::decode(descriptor, &serialized[..]).map_err(invalid);
    let edition = decode(plain)?.get_field_by_name("edition").and_then(|edition| edition.as_enum_number());
    Ok(print::print(file, edition.unwrap_or(0), &decode(descriptor)?))
}
