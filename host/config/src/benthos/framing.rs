//! Scanners and codecs, which are the framings of `builtin:file`, and the choice of one where none is named.

use schemaduct_pipeline::Component;
use schemaduct_sdk::settings::{Entry, NodeKind, Validation, unknown_name};
use schemaduct_sdk::{ConfiguredProcessor, Content, Part, Spec};

use super::{Dialect, entries, entry, take};

/// Benthos's names for framings.
const ALIASES: &[(&str, &str)] = &[
    ("json_documents", "json"),
    ("to_the_end", "whole"),
    ("all-bytes", "whole"),
    ("append", "whole"),
    ("length_prefixed", "length-prefixed"),
];
/// The processors that read or write a binary format.
const BINARY: &[&str] = &[
    "protobuf",
    "to_protobuf",
    "protobuf.decode",
    "protobuf.encode",
    "avro.decode",
    "avro.encode",
    "schema_registry_decode",
    "schema_registry_encode",
];

/// What the payloads are at some point of a pipeline.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PayloadKind {
    Text,
    /// Bytes that cannot be split on newlines.
    Binary,
}

/// A scanner or a codec.
pub(super) struct Framing {
    /// As it was written.
    pub(super) name: String,
    /// `framing`, and any settings that were written below its name.
    pub(super) settings: Vec<Entry>,
    pub(super) payload: PayloadKind,
}

impl PayloadKind {
    /// What the first step to convert the payload expects.
    pub(super) fn expected_by(steps: &[Component<ConfiguredProcessor>]) -> Self {
        Self::of(steps.iter().find_map(conversion), Content::Structured).unwrap_or(Self::Text)
    }

    /// What such payloads are once `steps` have run.
    pub(super) fn after(self, steps: &[Component<ConfiguredProcessor>]) -> Self {
        Self::of(steps.iter().rev().find_map(conversion), Content::Raw).unwrap_or(self)
    }

    fn of(conversion: Option<(&str, Content)>, if_binary: Content) -> Option<Self> {
        let (plugin, content) = conversion?;
        Some(if content == if_binary && BINARY.contains(&plugin) { Self::Binary } else { Self::Text })
    }
}

fn conversion(step: &Component<ConfiguredProcessor>) -> Option<(&'static str, Content)> {
    Some((step.plugin, step.configured.usage.leaves(Part::After)?))
}

impl Dialect<'_, '_> {
    /// Reads `codec: NAME` or `scanner: {NAME: SETTINGS}`, either of which may take the other's form, for the
    /// connector that `spec` describes.
    pub(super) fn framing(&mut self, Entry { key, span, value }: &Entry, spec: Option<Spec>) -> Option<Framing> {
        let (name, mut settings) = match (&value.kind, entries(value)) {
            (NodeKind::Text(name), _) => (name.trim(), Vec::new()),
            (_, [only]) if only.value.is_blank() || matches!(only.value.kind, NodeKind::Map(_)) => {
                (&*only.key, entries(&only.value).to_vec())
            }
            _ => return self.refuse(*span, format_args!("`{key}`: must name one {key}, such as `lines`")),
        };
        let rules = spec.into_iter().flat_map(|spec| spec.parameters).filter(|parameter| parameter.key == "framing");
        let framings = rules.flat_map(|parameter| parameter.validations).find_map(|rule| match rule {
            Validation::Inclusion(names) => Some(names),
            _ => None,
        });
        let known = framings.unwrap_or_default().iter().map(|&name| (name, name)).chain(ALIASES.iter().copied());
        let Some((_, framing)) = known.clone().find(|&(alias, _)| alias == name) else {
            return self
                .refuse(*span, unknown_name(&format!("or unsupported {key}"), name, known.map(|(name, _)| name)));
        };
        if framing == "lines" {
            // No line is too long below `limits.message`, and a blank one is never a message.
            take(&mut settings, "max_buffer_size");
            take(&mut settings, "omit_empty");
            if let Some(delimiter) = take(&mut settings, "custom_delimiter")
                && matches!(&delimiter.value.kind, NodeKind::Text(text) if !text.is_empty())
            {
                return self.refuse(delimiter.span, "`custom_delimiter` is not supported");
            }
        }
        settings.push(entry(*span, "framing", framing));
        let is_binary = matches!(framing, "length-prefixed" | "varint" | "base64");
        Some(Framing {
            name: name.into(),
            settings,
            payload: if is_binary { PayloadKind::Binary } else { PayloadKind::Text },
        })
    }
}
