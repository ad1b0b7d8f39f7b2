//! Which keywords each draft has, and what their values must look like.

use schemaduct_value::{Digits, Numeral, Value};

use super::Draft::{Draft4, Draft6, Draft7, Draft2019, Draft2020};
use super::Types;
use super::dialect::Dialect;
use crate::number::{MAX_DIVISOR_DIGITS, is_usable_divisor};

/// What the value of a keyword must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Schema,
    /// A schema, or a boolean even in draft 4.
    SchemaOrBoolean,
    SchemaList,
    SchemaOrList,
    SchemaMap,
    /// An object of schemas and lists of names.
    Dependencies,
    NamesMap,
    Names,
    Types,
    List,
    Count,
    Number,
    Divisor,
    Boolean,
    Text,
    Anything,
}

impl Form {
    /// `None` for a keyword that means nothing in the dialect.
    pub(super) fn of(keyword: &str, Dialect { draft, is_named, lacks_validation }: Dialect) -> Option<Self> {
        // Pydantic writes draft 2020-12 without naming it, and Confluent's Python client validates it as that.
        let has_those_of = |later| draft >= later || !is_named;
        Some(match keyword {
            "$ref" | "$schema" | "title" | "description" | "format" => Self::Text,
            "$anchor" | "$recursiveRef" if draft == Draft2019 => Self::Text,
            "$recursiveAnchor" if draft == Draft2019 => Self::Boolean,
            "$anchor" | "$dynamicAnchor" | "$dynamicRef" if draft == Draft2020 => Self::Text,
            _ if keyword == draft.id_keyword() => Self::Text,

            // Schemas that name no draft are read as draft 7, and many of those have `$defs`.
            "definitions" | "$defs" | "properties" | "patternProperties" => Self::SchemaMap,
            "additionalProperties" => Self::SchemaOrBoolean,
            "allOf" | "anyOf" | "oneOf" => Self::SchemaList,
            "not" => Self::Schema,
            "contains" | "propertyNames" if draft >= Draft6 => Self::Schema,
            "if" | "then" | "else" if draft >= Draft7 => Self::Schema,
            "dependencies" if draft <= Draft7 => Self::Dependencies,
            "dependentSchemas" if has_those_of(Draft2019) => Self::SchemaMap,
            "unevaluatedItems" | "unevaluatedProperties" if has_those_of(Draft2019) => Self::Schema,
            "items" if draft == Draft2020 => Self::Schema,
            "prefixItems" if has_those_of(Draft2020) => Self::SchemaList,
            "items" => Self::SchemaOrList,
            "additionalItems" if draft < Draft2020 => Self::SchemaOrBoolean,

            _ if lacks_validation => return None,
            "type" => Self::Types,
            "enum" => Self::List,
            "const" if draft >= Draft6 => Self::Anything,
            "exclusiveMinimum" | "exclusiveMaximum" if draft == Draft4 => Self::Boolean,
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => Self::Number,
            "multipleOf" => Self::Divisor,
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => Self::Count,
            "minContains" | "maxContains" if has_those_of(Draft2019) => Self::Count,
            "pattern" => Self::Text,
            "uniqueItems" => Self::Boolean,
            "required" => Self::Names,
            "dependentRequired" if has_those_of(Draft2019) => Self::NamesMap,
            _ => return None,
        })
    }

    /// Whether `value` has this form. The subschemas in it are checked when they are indexed.
    pub(super) fn fits(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Schema | Self::SchemaOrBoolean | Self::SchemaOrList | Self::Anything, _)
            | (Self::SchemaMap, Value::Object(_))
            | (Self::List, Value::List(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Text, Value::String(_)) => true,
            (Self::SchemaList, Value::List(schemas)) => !schemas.is_empty(),
            (Self::Names, Value::List(names)) => names.iter().all(|name| name.as_str().is_some()),
            (Self::NamesMap, Value::Object(lists)) => lists.iter().all(|(_, names)| Self::Names.fits(names)),
            (Self::Dependencies, Value::Object(members)) => {
                members.iter().all(|(_, member)| !matches!(member, Value::List(_)) || Self::Names.fits(member))
            }
            (Self::Types, _) => Types::parse(value).is_some(),
            (Self::Count, _) => count(value).is_some(),
            (Self::Number, _) => digits(value).is_some(),
            (Self::Divisor, _) => digits(value).is_some_and(|digits| is_usable_divisor(&digits)),
            _ => false,
        }
    }

    /// The form, for a message.
    pub(super) fn describe(self) -> String {
        String::from(match self {
            Self::Schema | Self::SchemaOrBoolean | Self::SchemaOrList | Self::Anything => "a schema",
            Self::SchemaList => "an array of at least one schema",
            Self::SchemaMap => "an object of schemas",
            Self::Dependencies => "an object of schemas and arrays of names",
            Self::NamesMap => "an object of arrays of names",
            Self::Names => "an array of names",
            Self::Types => "null, boolean, integer, number, string, array or object, in quotes, or an array of those",
            Self::List => "an array",
            Self::Count => "an integer from 0",
            Self::Number => "a number",
            Self::Divisor => return format!("a number above 0, of at most {MAX_DIVISOR_DIGITS} significant digits"),
            Self::Boolean => "true or false",
            Self::Text => "a string",
        })
    }
}

/// The digits of a number.
pub(super) fn digits(value: &Value) -> Option<Digits> {
    Types::NUMBER.has(Types::of(value)).then(|| Digits::new(&value.to_string()))?
}

/// The value of an integer from 0. No message has as much of anything as a larger one than 64 bits hold.
pub(super) fn count(value: &Value) -> Option<u64> {
    let digits = digits(value).filter(|digits| Numeral::parse(digits.as_bytes()).is_some_and(Numeral::is_whole))?;
    digits.parse::<f64>().ok().filter(|count| *count >= 0.0).map(|count| count as u64)
}
