//! Settings: one struct, declared with [`settings!`](crate::settings!), gives a plugin its parsing, its validation
//! and its specification.
//!
//! Parsing reads no file but a [`ConfigFile`], and reports every fault at once. Keys and values are trimmed, an empty value takes the
//! default, and an unknown key is a fault. `tls.ca.cert: x` and `tls: {ca: {cert: x}}` say the same.

mod connection;
mod data_field;
mod fault;
mod items;
mod limits;
mod macros;
mod node;
mod optional;
mod reader;
mod types;

pub use connection::{ConfigFile, StoreSettings};
pub use data_field::DataField;
pub use fault::{Fault, Faults, unknown_name};
pub use items::Items;
pub use limits::{DEEPEST, LimitSettings};
pub use node::{Entry, Node, NodeKind, Span};
pub use optional::Optional;
pub use reader::{Check, Reader};
pub use schemaduct_registry_client::Secret;
pub use types::{ByteSize, NonEmpty, RegistryUrl, Scalar};

/// A plugin's settings, or a group of settings that several plugins embed. Use [`settings!`](crate::settings!).
pub trait Settings: Setting + Send + Sync + 'static {
    /// Validates settings against each other. It is called once each of them is valid by itself.
    fn check(&self, _check: &mut Check<'_, '_>) {}

    /// Reads the settings from a tree.
    fn parse(node: &Node, defaults: &Defaults) -> Result<Self, Faults> {
        let mut reader = Reader::new(node, defaults);
        let settings = Self::read(&mut reader, "", "");
        reader.finish(settings)
    }

    /// Reads the settings from keys and values, as a Conduit pipeline would give them.
    fn from_pairs<K: Into<String>, V: Into<String>>(pairs: impl IntoIterator<Item = (K, V)>) -> Result<Self, Faults> {
        Self::parse(&Node::from_pairs(pairs), &Defaults::default())
    }

    /// Describes each setting, in the order of declaration.
    fn parameters() -> Vec<Parameter> {
        let mut parameters = Vec::new();
        Self::describe(Parameter::new(String::new(), "", &[]), &mut parameters);
        parameters
    }
}

/// The type of a field of [`Settings`]: a [`Scalar`], an `Option` or a `Vec` of one, or a group.
pub trait Setting: Sized {
    /// Reads the value at `key`, or reports to `reader` why there is none.
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self>;

    /// Completes `parameter` from the type and adds it, or those of a group, to `parameters`.
    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>);
}

/// What the host supplies for settings that are left out.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    /// The value of a [`RegistryUrl`] that is not set.
    pub registry: Option<Secret>,
    /// The path of a [`ConfigFile`] that is not set.
    pub config: Option<std::path::PathBuf>,
    /// Whether a [`RegistryUrl`] without any value is a fault. It is none where a program brings its own schemas.
    pub registry_required: bool,
}

/// One setting in a plugin's specification.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The dotted key.
    pub key: String,
    /// The doc comment of the field.
    pub description: String,
    /// The value when none is given, or the empty text.
    pub default: &'static str,
    /// The type of the value.
    pub kind: ParameterType,
    /// What a value must satisfy besides its type.
    pub validations: Vec<Validation>,
}

/// Conduit's types of setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterType {
    /// Any text. Lists and byte sizes are text too.
    String,
    /// A decimal integer.
    Int,
    /// A decimal number.
    Float,
    /// `true` or `false`.
    Bool,
    /// A path.
    File,
    /// A length of time, such as `1h30m`.
    Duration,
}

/// A rule for the value of a setting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// It must be given.
    Required,
    /// It must be above this number.
    GreaterThan(i64),
    /// It must be one of these.
    Inclusion(&'static [&'static str]),
}

impl ParameterType {
    /// Conduit's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Int => "int",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::File => "file",
            Self::Duration => "duration",
        }
    }
}

impl Validation {
    /// Conduit's word for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Required => "required",
            Self::GreaterThan(_) => "greater-than",
            Self::Inclusion(_) => "inclusion",
        }
    }

    /// Its operand, as Conduit writes it.
    pub fn value(&self) -> String {
        match self {
            Self::Required => String::new(),
            Self::GreaterThan(bound) => bound.to_string(),
            Self::Inclusion(choices) => choices.join(","),
        }
    }
}

impl Parameter {
    /// A text setting without rules, described by the lines of a doc comment.
    pub fn new(key: String, default: &'static str, doc: &[&str]) -> Self {
        let paragraphs = doc.split(|line| line.trim().is_empty());
        let paragraphs = paragraphs.map(|lines| lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" "));
        let description = paragraphs.collect::<Vec<_>>().join("\n\n");
        Self { key, description, default, kind: ParameterType::String, validations: Vec::new() }
    }
}

/// Two groups side by side, such as a plugin's own settings and those that the host adds.
impl<A: Settings, B: Settings> Settings for (A, B) {}

impl<A: Settings, B: Settings> Setting for (A, B) {
    fn read(reader: &mut Reader<'_>, key: &str, _: &str) -> Option<Self> {
        A::read(reader, key, "").zip(B::read(reader, key, ""))
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        A::describe(parameter.clone(), parameters);
        B::describe(parameter, parameters);
    }
}

/// The dotted key of `key` inside the group at `prefix`. Either may be empty.
pub fn join(prefix: &str, key: &str) -> String {
    let dot = if prefix.is_empty() || key.is_empty() { "" } else { "." };
    format!("{prefix}{dot}{key}")
}
