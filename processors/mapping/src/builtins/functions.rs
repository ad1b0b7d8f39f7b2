//! Functions, apart from those that tell the time.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use schemaduct_value::{Datum, Text, excerpt};
use uuid::Builder;

use super::objects::Path;
use super::{Builtin, Call, Prepare, builtin, optional, required};
use crate::error::{EvalError, Result};
use crate::run::{DELETED, Operand};

pub(super) static FUNCTIONS: &[Builtin] = &[
    Builtin { reads_content: true, ..builtin("content", &[], &content) },
    Builtin { reads_document: true, ..builtin("json", &[optional("path").prepared::<Path>()], &json) },
    builtin("metadata", &[optional("key")], &metadata).with_aliases(&["meta"]),
    builtin("batch_index", &[], &|_, call| Ok(Datum::Int(call.evaluator.record().index as i64))),
    builtin("error", &[], &|_, call| {
        Ok(call.evaluator.record().failure().map_or(Datum::Null, |why| Datum::Text(why.as_bytes())))
    })
    .reading_failure(),
    builtin("errored", &[], &|_, call| Ok(Datum::Bool(call.evaluator.record().failure().is_some()))).reading_failure(),
    builtin("throw", &[required("why")], &|_, call| Err(EvalError::new(call.value(0)?.str(call.heap())?))),
    builtin("deleted", &[], &|_, _| Ok(DELETED)),
    builtin("uuid_v4", &[], &uuid_v4),
    builtin("hostname", &[], &|_, call| call.heap().text(&gethostname::gethostname().to_string_lossy())),
    builtin("env", &[required("name").prepared::<Variable>()], &env),
    builtin("counter", &[optional("min"), optional("max")], &counter).ordered(),
    builtin("count", &[required("name")], &count).ordered(),
    builtin("random_int", &[optional("seed"), optional("min"), optional("max")], &random_int).ordered(),
    builtin("range", &[required("start"), required("stop"), optional("step")], &range),
    builtin("with_schema_registry_header", &[required("schema_id"), required("message")], &with_header),
];

/// The value of an environment variable.
struct Variable(Option<String>);

impl Prepare for Variable {
    fn prepare(name: &str) -> Result<Self> {
        let value = std::env::var_os(name).map(|value| value.into_string()).transpose();
        value.map(Self).map_err(|_| EvalError::new(format_args!("the variable {} is not UTF-8", excerpt(name))))
    }
}

fn content<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    call.evaluator.record().content(call.heap()).map(Datum::Bytes)
}

fn json<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    if call.has(0) { call.evaluator.input(&call.prepared::<Path>(0)?.0) } else { call.evaluator.input(&[]) }
}

fn metadata<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let key = call.value_or(0, Datum::Text(b""))?.bytes(call.heap())?;
    call.evaluator.input_metadata(Some(key).filter(|key| !key.is_empty()))
}

fn uuid_v4<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(EvalError::new)?;
    call.heap().text(Builder::from_random_bytes(random).into_uuid().hyphenated().encode_lower(&mut [0; 36]))
}

fn env<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    call.prepared::<Variable>(0)?.0.as_deref().map_or(Ok(Datum::Null), |value| call.heap().text(value))
}

fn counter<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (min, max) = bounds(call.integer_or(0, 1)?, call.integer_or(1, i64::MAX)?)?;
    let mut last = call.state();
    let next = last.filter(|&last| last < max).map_or(min, |last| last + 1);
    *last = Some(next);
    Ok(Datum::Int(next.cast_signed()))
}

/// A name means the same counter in every mapping of the process.
fn count<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    static COUNTS: Mutex<BTreeMap<Text, i64>> = Mutex::new(BTreeMap::new());
    let name = call.value(0)?.str(call.heap())?.into();
    let mut counts = COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(Datum::Int(*counts.entry(name).and_modify(|count| *count += 1).or_insert(1)))
}

fn random_int<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (min, max) = bounds(call.integer_or(1, 0)?, call.integer_or(2, i64::MAX - 1)?)?;
    let is_seeded = call.state().is_some();
    let seed = if is_seeded { 0 } else { call.integer_or(0, 0)?.cast_unsigned() };
    let mut state = call.state();
    let mut generator = fastrand::Rng::with_seed(state.unwrap_or(seed));
    let value = generator.u64(min..=max);
    *state = Some(generator.get_seed());
    Ok(Datum::Int(value.cast_signed()))
}

fn with_header<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (id, message) = (call.integer(0)?, call.bytes(1)?);
    let id = u32::try_from(id).map_err(|_| EvalError::new(format_args!("{id} is not a schema ID")))?;
    let frame = call.heap().fill(5 + message.len(), 0)?;
    frame[1..5].copy_from_slice(&id.to_be_bytes());
    frame[5..].copy_from_slice(message);
    Ok(Datum::Bytes(frame))
}

fn bounds(min: i64, max: i64) -> Result<(u64, u64)> {
    if !(0..=max).contains(&min) {
        return Err(EvalError::new(format_args!("`min` must be from 0 to `max`, but they are {min} and {max}")));
    }
    Ok((min.cast_unsigned(), max.cast_unsigned()))
}

fn range<'a>(_: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (start, stop, step) = (call.integer(0)?, call.integer(1)?, call.integer_or(2, 1)?);
    if step == 0 || (start != stop && (start < stop) != (step > 0)) {
        return Err(EvalError::new(format_args!("a step of {step} does not lead from {start} to {stop}")));
    }
    let len = usize::try_from(start.abs_diff(stop).div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX);
    let items = (0..len).map(|at| Ok(Datum::Int(start.wrapping_add(step.wrapping_mul(at as i64)))));
    Ok(Datum::List(call.heap().collect(items)?))
}
