//! The functions, methods and operators, as tables.

mod call;
mod collections;
mod encodings;
mod format;
mod functions;
mod numbers;
mod objects;
pub(crate) mod operators;
mod patterns;
mod strings;
mod times;
mod types;

use std::any::Any;

use schemaduct_value::Datum;

pub(crate) use call::Call;
pub(crate) use objects::Path;

use crate::error::{EvalError, Result};

pub(crate) struct Builtin {
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) parameters: &'static [Parameter],
    /// Whether it gives the input, or what lies at the path that is its first argument.
    pub(crate) reads_document: bool,
    pub(crate) reads_content: bool,
    pub(crate) is_ordered: bool,
    pub(crate) reads_failure: bool,
    method: &'static dyn Method,
    /// What it gives when the value that it is applied to has failed.
    recover: Option<Recover>,
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) is_required: bool,
    pub(crate) role: Role,
}

pub(crate) enum Role {
    Value,
    /// An expression that is run on an item.
    Query,
    /// Text that is compiled: once at load if it is a literal, and otherwise at each call.
    Prepared(fn(&str) -> Result<Box<dyn Any + Send + Sync>>),
    MapName,
    /// Any number of values.
    Rest,
}

/// What the text of an argument is compiled to.
trait Prepare: Any + Send + Sync + Sized {
    fn prepare(text: &str) -> Result<Self>;
}

/// Replaces a value with the result of a builtin.
///
/// Builtins are written as functions that return their result, and this wraps each one. A result that was returned
/// through a function pointer would be copied at once, and a wide load of bytes that were just stored in pieces stalls
/// the processor.
trait Method: Sync {
    fn apply<'a>(&self, value: &mut Datum<'a>, call: Call<'_, 'a>) -> Result<()>;
}

impl<F: for<'a> Fn(Datum<'a>, Call<'_, 'a>) -> Result<Datum<'a>> + Sync> Method for F {
    fn apply<'a>(&self, value: &mut Datum<'a>, call: Call<'_, 'a>) -> Result<()> {
        *value = self(*value, call)?;
        Ok(())
    }
}

type Recover = for<'a> fn(EvalError, Call<'_, 'a>) -> Result<Datum<'a>>;

pub(crate) fn functions() -> impl Iterator<Item = &'static Builtin> + Clone {
    [functions::FUNCTIONS, times::FUNCTIONS].into_iter().flatten()
}

pub(crate) fn methods() -> impl Iterator<Item = &'static Builtin> + Clone {
    let tables = [
        types::METHODS,
        numbers::METHODS,
        strings::METHODS,
        patterns::METHODS,
        encodings::METHODS,
        collections::METHODS,
        objects::METHODS,
        times::METHODS,
    ];
    tables.into_iter().flatten()
}

const fn builtin<F>(name: &'static str, parameters: &'static [Parameter], method: &'static F) -> Builtin
where
    F: for<'a> Fn(Datum<'a>, Call<'_, 'a>) -> Result<Datum<'a>> + Sync,
{
    Builtin {
        name,
        aliases: &[],
        parameters,
        reads_document: false,
        reads_content: false,
        is_ordered: false,
        reads_failure: false,
        method,
        recover: None,
    }
}

const fn required(name: &'static str) -> Parameter {
    Parameter { name, is_required: true, role: Role::Value }
}

const fn optional(name: &'static str) -> Parameter {
    Parameter { is_required: false, ..required(name) }
}

const fn rest(name: &'static str) -> Parameter {
    Parameter { role: Role::Rest, ..optional(name) }
}

impl Builtin {
    const fn with_aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn on_error(self, recover: Recover) -> Self {
        Self { recover: Some(recover), ..self }
    }

    const fn reading_failure(self) -> Self {
        Self { reads_failure: true, ..self }
    }

    const fn ordered(self) -> Self {
        Self { is_ordered: true, ..self }
    }
}

impl Parameter {
    const fn query(self) -> Self {
        Self { role: Role::Query, ..self }
    }

    const fn prepared<T: Prepare>(self) -> Self {
        Self { role: Role::Prepared(|text| Ok(Box::new(T::prepare(text)?))), ..self }
    }
}
