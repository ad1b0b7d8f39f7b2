//! The comparisons of templates. gtmpl's own call values of different types unequal, and so a decimal, which is text
//! here, would silently differ from every number.

use std::cmp::Ordering;

use gtmpl_ng::{Func, FuncError, Value as Go};
use schemaduct_value::compare_numbers;

pub(super) const FUNCTIONS: &[(&str, Func)] = &[
    ("eq", equals_any),
    ("ne", |arguments| pair(arguments, |left, right| equal(left, right).map(|is_equal| !is_equal))),
    ("lt", |arguments| pair(arguments, |left, right| order(left, right).map(Ordering::is_lt))),
    ("le", |arguments| pair(arguments, |left, right| order(left, right).map(Ordering::is_le))),
    ("gt", |arguments| pair(arguments, |left, right| order(left, right).map(Ordering::is_gt))),
    ("ge", |arguments| pair(arguments, |left, right| order(left, right).map(Ordering::is_ge))),
];

/// Decimals and timestamps are text, and their order is not that of their characters.
pub(super) fn order_texts(left: &str, right: &str) -> Ordering {
    // The look at one character spares other text the making of an error.
    let time = |text: &str| text.get(10..11).filter(|&mark| mark == "T").and_then(|_| text.parse().ok());
    let by_time = || Some(jiff::Timestamp::cmp(&time(left)?, &time(right)?));
    compare_numbers(left, right).or_else(by_time).unwrap_or_else(|| left.cmp(right))
}

fn equals_any(arguments: &[Go]) -> Result<Go, FuncError> {
    let operands = arguments.split_first().filter(|(_, others)| !others.is_empty());
    let (first, others) = operands.ok_or_else(|| FuncError::AtLeastXArgs("eq".into(), 2))?;
    let mut outcomes = others.iter().map(|other| equal(first, other));
    outcomes.find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Ok(false)).map(Go::from)
}

fn pair(arguments: &[Go], holds: fn(&Go, &Go) -> Result<bool, FuncError>) -> Result<Go, FuncError> {
    match arguments {
        [left, right] => holds(left, right).map(Go::from),
        _ => Err(FuncError::ExactlyXArgs("a comparison".into(), 2)),
    }
}

fn equal(left: &Go, right: &Go) -> Result<bool, FuncError> {
    match (left, right) {
        (Go::Nil | Go::NoValue, other) | (other, Go::Nil | Go::NoValue) => Ok(matches!(other, Go::Nil | Go::NoValue)),
        _ if kind(left) == kind(right) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Go, right: &Go) -> Result<Ordering, FuncError> {
    let order = match (left, right) {
        (Go::Bool(left), Go::Bool(right)) => Some(left.cmp(right)),
        (Go::Number(left), Go::Number(right)) => left.partial_cmp(right),
        (Go::String(left), Go::String(right)) => Some(order_texts(left, right)),
        (Go::String(left), Go::Number(right)) => compare_numbers(left, &right.to_string()),
        (Go::Number(left), Go::String(right)) => compare_numbers(&left.to_string(), right),
        _ => None,
    };
    // The values may be parts of the payload, which is kept out of messages.
    order.ok_or_else(|| FuncError::Generic(format!("cannot compare {} with {}", kind(left), kind(right))))
}

fn kind(value: &Go) -> &'static str {
    match value {
        Go::Nil | Go::NoValue => "a missing value",
        Go::Bool(_) => "a boolean",
        Go::Number(_) => "a number",
        Go::String(_) => "text",
        Go::Array(_) => "a list",
        _ => "an object",
    }
}
