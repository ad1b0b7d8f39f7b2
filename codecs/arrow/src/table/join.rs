//! Schema changes: when the rows of one type may be put into the columns of another, and which columns hold both.
//!
//! The rule is that every value keeps its meaning, and that none is made up. So a column may be added or widened, but
//! never dropped or given another kind of value. Where rows must become their messages again, records of different
//! names never mix either.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use foldhash::HashMap;
use schemaduct_value::types::{Implied, Shape};
use schemaduct_value::{Error, Result};

use crate::columns::{Column, JSON, JSON_FORM, ONEOF, UNION, children, is_marked};
use crate::extended::EXTENDED;

/// Whether each value of `from` means the same in `to`.
pub(crate) fn accepts(to: &Column, from: &Column) -> bool {
    let (wanted, given) = (to.field.data_type(), from.field.data_type());
    // A required Protobuf field has a nullable column too, but no row of it may be null.
    let may_be_null = to.field.is_nullable() && (to.implied == Implied::Null || to.implied == from.implied);
    if from.field.is_nullable() && !may_be_null || oneof(to).is_some_and(|own| oneof(from) != Some(own)) {
        return false;
    }
    // With a JSON Schema, a null stands for a missing property where that is optional, and for null where it is required.
    if from.has_json_schema() && from.field.is_nullable() && to.implied != from.implied {
        return false;
    }
    if to.is_json() || from.is_json() {
        let is_same_text = to.is_json() == from.is_json() && is_marked(&to.field, JSON) == is_marked(&from.field, JSON);
        return is_same_text && to.value.clone().with_nullable(false) == from.value.clone().with_nullable(false);
    }
    match (to.value.shape(), from.value.shape()) {
        (Shape::List(_), Shape::List(_)) | (Shape::Map { .. }, Shape::Map { .. }) => {
            to.children.iter().zip(&from.children).all(|(to, from)| accepts(to, from))
        }
        (Shape::Record(_), Shape::Record(_)) | (Shape::Union(_), Shape::Union(_)) => {
            let sources = sources(to, from);
            let fits = |(child, source): (&Column, &Option<usize>)| {
                source.map_or(child.implied != Implied::Other, |source| accepts(child, &from.children[source]))
            };
            (to.value.name(), to.value.language()) == (from.value.name(), from.value.language())
                && sources.iter().flatten().count() == from.children.len()
                && to.children.iter().zip(&sources).all(fits)
        }
        // Such a column has other counts for the same values.
        _ if is_marked(&to.field, EXTENDED) != is_marked(&from.field, EXTENDED) && *given != DataType::Null => false,
        (to, from) => to.holds(from) && is_wider(wanted, given),
    }
}

/// The columns of both lists, matched by name. One that a list lacks is nullable.
pub(super) fn fields(left: &Fields, right: &Fields) -> Result<Fields> {
    if left == right {
        return Ok(left.clone());
    }
    let optional = |field: &FieldRef| Arc::new(Field::clone(field).with_nullable(true));
    let mut unmatched: HashMap<_, _> = right.iter().map(|field| (field.name(), field)).collect();
    let matched = left.iter().map(|own| match unmatched.remove(own.name()) {
        Some(other) => field(own, other).map_err(|error| error.in_field(own.name())),
        None => Ok(optional(own)),
    });
    let mut joined = matched.collect::<Result<Vec<_>>>()?;
    joined.extend(right.iter().filter(|field| unmatched.contains_key(field.name())).map(optional));
    Ok(joined.into())
}

/// Refuses `other` if joining it would change `own`.
pub(super) fn check_holds(own: &Fields, other: &Fields) -> Result<()> {
    let joined = fields(own, other)?;
    if let Some(added) = joined.get(own.len()) {
        return Err(Error::mismatch("there is no such column").in_field(added.name()));
    }
    match own.iter().zip(&joined).find(|(own, joined)| own != joined) {
        Some((own, joined)) => {
            let why = format_args!("the column is {}, and would have to be {}", own.data_type(), joined.data_type());
            Err(Error::mismatch(why).in_field(own.name()))
        }
        None => Ok(()),
    }
}

fn field(left: &FieldRef, right: &FieldRef) -> Result<FieldRef> {
    let has_same_marks = [JSON, JSON_FORM, UNION].iter().all(|mark| is_marked(left, mark) == is_marked(right, mark));
    let joined = match (left.data_type(), right.data_type()) {
        (_, DataType::Null) => Field::clone(left),
        (DataType::Null, _) => Field::clone(right),
        (own, other) => {
            let joined = if has_same_marks { data_type(own, other)? } else { None };
            let [own, other] = [left, right].map(|field| describe(field));
            let refuse = || Error::mismatch(format_args!("no column holds both {own} and {other}"));
            Field::clone(left).with_data_type(joined.ok_or_else(refuse)?)
        }
    };
    Ok(joined.with_nullable(left.is_nullable() || right.is_nullable()).into())
}

fn data_type(left: &DataType, right: &DataType) -> Result<Option<DataType>> {
    Ok(match (left, right) {
        (DataType::Struct(left), DataType::Struct(right)) => Some(DataType::Struct(fields(left, right)?)),
        (DataType::List(left), DataType::List(right)) => Some(DataType::List(field(left, right)?)),
        (DataType::Map(entries, _), DataType::Map(..)) => {
            let pair = DataType::Struct(fields(&children(left), &children(right))?);
            Some(DataType::Map(Field::clone(entries).with_data_type(pair).into(), false))
        }
        _ if is_wider(left, right) => Some(left.clone()),
        _ => is_wider(right, left).then(|| right.clone()),
    })
}

/// Whether a plain array of the type `narrow` can be [converted](super::convert) to `wide` with no loss.
fn is_wider(wide: &DataType, narrow: &DataType) -> bool {
    match (wide, narrow) {
        (_, DataType::Null) | (DataType::Int64, DataType::Int32) | (DataType::Float64, DataType::Float32) => true,
        (DataType::Decimal128(digits, scale), DataType::Decimal128(fewer, same))
        | (DataType::Decimal256(digits, scale), DataType::Decimal256(fewer, same)) => fewer <= digits && scale == same,
        _ => wide == narrow,
    }
}

fn describe(field: &Field) -> String {
    match field.data_type() {
        _ if is_marked(field, JSON) || is_marked(field, JSON_FORM) => "JSON".into(),
        _ if is_marked(field, UNION) => "a union".into(),
        DataType::Struct(_) => "a struct".into(),
        other => other.to_string(),
    }
}

/// For each child of `to`, the position of the child of `from` that has its name.
fn sources(to: &Column, from: &Column) -> Vec<Option<usize>> {
    to.children.iter().map(|child| from.positions.get(child.field.name().as_str())).collect()
}

fn oneof(column: &Column) -> Option<&String> {
    column.field.metadata().get(ONEOF)
}
