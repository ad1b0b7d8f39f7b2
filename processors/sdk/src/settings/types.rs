//! The types that a setting can have.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use schemaduct_registry_client::{Secret, Version};

use super::connection::NoUrl;
use super::{ConfigFile, Node, NodeKind, Parameter, ParameterType, Reader, Setting, Validation};
use crate::{Field, Reference};

/// A setting that is read from one piece of text. [`choice!`](crate::choice!) implements it for an enum.
pub trait Scalar: Sized {
    /// Its type in the specification.
    const TYPE: ParameterType = ParameterType::String;
    /// The rule in the specification that [`Scalar::parse`] enforces, if any.
    const RULE: Option<Validation> = None;

    /// Reads text that is trimmed and not empty, or says why it cannot. The message must not show a secret.
    fn parse(text: &str) -> Result<Self, String>;
}

/// A number of bytes, written as `1048576`, `64MiB` or `1.5 GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub usize);

/// A list that is required.
#[derive(Clone, Debug)]
pub struct NonEmpty<T>(pub Vec<T>);

/// The address of a schema registry, which the host supplies when it is not set. It may hold a password.
///
/// It is empty only where [`Defaults::registry_required`](super::Defaults::registry_required) is off.
#[derive(Clone, Debug)]
pub struct RegistryUrl(pub Option<Secret>);

impl<T: Scalar> Setting for T {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        required(Option::read(reader, key, default)?, reader, key)
    }

    fn describe(mut parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameter.validations.extend(parameter.default.is_empty().then_some(Validation::Required));
        Option::<T>::describe(parameter, parameters);
    }
}

impl<T: Scalar> Setting for Option<T> {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let text = reader.get(key).map_or(Ok(default), text);
        let value = text.and_then(|text| (!text.is_empty()).then(|| T::parse(text)).transpose());
        value.map_err(|message| reader.fault(key, message)).ok()
    }

    fn describe(mut parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameter.validations.extend(T::RULE);
        parameters.push(Parameter { kind: T::TYPE, ..parameter });
    }
}

/// A list, or Conduit's form of one: text with commas.
impl<T: Scalar> Setting for Vec<T> {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let items: Result<Vec<_>, _> = match reader.get(key) {
            Some(Node { kind: NodeKind::List(items), .. }) => items.iter().map(text).collect(),
            node => node.map_or(Ok(default), text).map(|text| text.split(',').map(str::trim).collect()),
        };
        let values = items.and_then(|items| items.into_iter().filter(|item| !item.is_empty()).map(T::parse).collect());
        values.map_err(|message| reader.fault(key, message)).ok()
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameters.push(parameter);
    }
}

impl<T: Scalar> Setting for NonEmpty<T> {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        let items = Vec::read(reader, key, default)?;
        required((!items.is_empty()).then_some(Self(items)), reader, key)
    }

    fn describe(mut parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameter.validations.push(Validation::Required);
        parameters.push(parameter);
    }
}

impl<T> Deref for NonEmpty<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl Setting for RegistryUrl {
    fn read(reader: &mut Reader<'_>, key: &str, _: &str) -> Option<Self> {
        let url = Option::<Secret>::read(reader, key, "")?.map_or_else(|| ConfigFile::default_url(reader, key), Ok);
        let is_required = reader.defaults.registry_required && !reader.is_registry_optional;
        let advice = match url {
            Err(NoUrl::NotGiven) if is_required => "set it here, with --registry or -F, or in SCHEMADUCT_REGISTRY",
            Err(NoUrl::NotInFile) if is_required => {
                "the connection file has no key `schema.registry.url`, so give --registry"
            }
            // A file that cannot be read is reported where `config` itself is.
            url => return Some(Self(url.ok())),
        };
        reader.fault(key, format_args!("no schema registry is named; {advice}"));
        None
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameters.push(parameter);
    }
}

fn required<T>(value: Option<T>, reader: &mut Reader<'_>, key: &str) -> Option<T> {
    if value.is_none() {
        reader.fault(key, "is required");
    }
    value
}

fn text(node: &Node) -> Result<&str, String> {
    match &node.kind {
        NodeKind::Null => Ok(""),
        NodeKind::Text(text) => Ok(text.trim()),
        NodeKind::List(_) | NodeKind::Map(_) => Err("must be a single value".into()),
    }
}

fn expected(what: &str, text: &str) -> String {
    format!("expected {what}, found `{}`", text.escape_debug())
}

impl Scalar for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Scalar for Secret {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Scalar for PathBuf {
    const TYPE: ParameterType = ParameterType::File;

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Scalar for bool {
    const TYPE: ParameterType = ParameterType::Bool;

    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
            _ => Err(expected("true or false", text)),
        }
    }
}

impl Scalar for f64 {
    const TYPE: ParameterType = ParameterType::Float;

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().ok().filter(|number: &Self| number.is_finite()).ok_or_else(|| expected("a number", text))
    }
}

macro_rules! integers {
    ($rule:expr => $($type:ty),+) => {$(
        impl Scalar for $type {
            const TYPE: ParameterType = ParameterType::Int;
            const RULE: Option<Validation> = $rule;

            fn parse(text: &str) -> Result<Self, String> {
                text.parse().map_err(|_| expected(&format!("a whole number from {} to {}", Self::MIN, Self::MAX), text))
            }
        }
    )+};
}

integers!(None => i32, i64);
integers!(Some(Validation::GreaterThan(-1)) => u32, u64, usize);
integers!(Some(Validation::GreaterThan(0)) => NonZeroU32, NonZeroU64, NonZeroUsize);

impl Scalar for Duration {
    const TYPE: ParameterType = ParameterType::Duration;

    fn parse(text: &str) -> Result<Self, String> {
        // Go allows zero, and nothing else, without a unit.
        let signed = if text == "0" { Ok(jiff::SignedDuration::ZERO) } else { text.parse() };
        signed.and_then(Self::try_from).map_err(|_| expected("a length of time such as 250ms, 10s or 1h30m", text))
    }
}

impl Scalar for ByteSize {
    fn parse(text: &str) -> Result<Self, String> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
        bytes.map(Self).ok_or_else(|| expected("a size such as 4096, 512KiB or 64MiB", text))
    }
}

impl Scalar for Version {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse::<Self>().map_err(|error| error.to_string())
    }
}

impl Scalar for Field {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse::<Self>().map_err(|error| error.to_string())
    }
}

impl Scalar for Reference {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse::<Self>().map_err(|error| error.to_string())
    }
}
