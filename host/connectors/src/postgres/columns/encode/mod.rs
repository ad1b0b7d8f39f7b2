//! Values in the binary form that each of the server's types receives.
//!
//! The server would round or cut many values to fit a column, and say nothing. So those fail here.

mod array;
mod bits;
mod json;
mod literal;
pub(super) mod numeric;
mod spatial;
mod time;

use schemaduct_value::connect::TextTime;
use schemaduct_value::types::{Meaning, Shape};
use schemaduct_value::{Datum, DatumSource, Error, ObjectKind, Result, Source, Type, Unit, accept, excerpt};

pub(in crate::postgres) use self::json::{JSONB_VERSION, has_zero_escape};
use super::sql_type::SqlType;

/// The length that stands for NULL.
pub(in crate::postgres) const NULL_FIELD: [u8; 4] = [0xff; 4];
/// The server allocates less than 1 GiB at a time, for a value with its headers.
pub(in crate::postgres) const MAX_VALUE_BYTES: usize = (1 << 30) - (1 << 20);

/// Writes the values of one field for one column.
#[derive(Debug)]
pub(super) struct Encoder {
    pub(super) sql_type: SqlType,
    pub(super) declared: Declared,
    pub(super) part: Part,
}

/// What a schema says about a field's values, or about their items, that they do not say themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Declared {
    Plain,
    /// Any JSON value. So a string is a JSON string, and not the text of a document.
    AnyValue,
    /// A count of this unit.
    Duration(Unit),
    /// Bits in little-endian bytes, with their number.
    Bits(Option<u32>),
    Time(TextTime),
}

/// What a column holds of a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Whole,
    /// Its microseconds, since another column has the rest.
    Micros,
    /// The nanoseconds after the microseconds that a column of this type has.
    Nanos(SqlType),
}

impl Declared {
    pub(super) fn of(item: &Type) -> Self {
        match (item.meaning(), item.shape()) {
            (Some(&Meaning::Duration(unit)), _) => Self::Duration(unit),
            (Some(&Meaning::Bits { length }), _) => Self::Bits(length),
            (Some(&Meaning::Time(kind)), _) => Self::Time(kind),
            (_, Shape::Json | Shape::Union(_)) => Self::AnyValue,
            _ => Self::Plain,
        }
    }
}

impl Encoder {
    /// Appends a length, and that many bytes.
    #[inline]
    pub(super) fn write(&self, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.field(&self.sql_type, value, out)
    }

    #[inline]
    fn field(&self, sql_type: &SqlType, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&NULL_FIELD);
        let (start, bare) = (out.len(), unwrapped(value));
        if matches!(bare, Datum::Null) {
            return Ok(());
        }
        // JSON keeps the wrapper, which says which branch of a union the value is.
        let keeps_wrapper = self.declared == Declared::AnyValue && matches!(sql_type, SqlType::Json | SqlType::Jsonb);
        self.value(sql_type, if keeps_wrapper { value } else { bare }, out)?;
        let length = out.len() - start;
        if length > MAX_VALUE_BYTES {
            return Err(Error::mismatch("the value is over the 1023 MiB that a column can hold"));
        }
        out[start - NULL_FIELD.len()..start].copy_from_slice(&(length as u32).to_be_bytes());
        Ok(())
    }

    fn value(&self, sql_type: &SqlType, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
        let source = &mut DatumSource::new(value);
        match *sql_type {
            SqlType::Boolean => out.push(accept::boolean(source)?.into()),
            SqlType::Smallint if let Part::Nanos(of) = &self.part => out.extend(self.nanos(of, value)?.to_be_bytes()),
            SqlType::Smallint => out.extend(accept::integer::<i16>(source)?.to_be_bytes()),
            SqlType::Integer => out.extend(accept::integer::<i32>(source)?.to_be_bytes()),
            SqlType::Bigint => out.extend(accept::integer::<i64>(source)?.to_be_bytes()),
            SqlType::Oid => out.extend(accept::integer::<u32>(source)?.to_be_bytes()),
            SqlType::Real => out.extend(numeric::real(value)?.to_be_bytes()),
            SqlType::Double => out.extend(numeric::double(value)?.to_be_bytes()),
            SqlType::Numeric(digits) => numeric::write(value, digits, out)?,
            SqlType::Money(scale) => out.extend(numeric::money(value, scale)?.to_be_bytes()),
            SqlType::Text(limit) | SqlType::Char(limit) => text(value, limit, out)?,
            SqlType::Bytea => accept::bytes(source, out)?,
            SqlType::Uuid => out.extend(accept::uuid(source)?),
            SqlType::Json => json::write(value, self.declared, out)?,
            SqlType::Jsonb => json::write_jsonb(value, self.declared, out)?,
            SqlType::Date => out.extend(self.date(value)?.to_be_bytes()),
            SqlType::Time(tick) => out.extend(self.time(value, tick)?.to_be_bytes()),
            SqlType::TimeTz(tick) => self.write_zoned_time(value, tick, out)?,
            SqlType::Timestamp(tick) | SqlType::TimestampTz(tick) => {
                out.extend(self.timestamp(sql_type, value, tick)?.to_be_bytes());
            }
            SqlType::Interval(unit) => self.write_interval(value, unit, out)?,
            SqlType::Bit(length) => bits::write(value, self.declared, Some(length), true, out)?,
            SqlType::VarBit(limit) => bits::write(value, self.declared, limit, false, out)?,
            SqlType::Literal(ref name) => literal::write(name, value, out)?,
            SqlType::Array { ref item, item_oid } => self.write_array(item, item_oid, value, out)?,
        }
        Ok(())
    }
}

/// The value itself, without the wrapper of a union's branch.
#[inline]
pub(in crate::postgres) fn unwrapped<'v, 'a>(mut value: &'v Datum<'a>) -> &'v Datum<'a> {
    loop {
        value = match value {
            Datum::Object(ObjectKind::Branch, [(_, inside)]) => inside,
            Datum::Extension(extension) => &extension.fallback,
            _ => return value,
        };
    }
}

/// Text takes every value, as it prints, but for bytes, which must be UTF-8.
#[inline]
fn text(value: &Datum<'_>, limit: Option<u32>, out: &mut Vec<u8>) -> Result<()> {
    let (start, mut source) = (out.len(), DatumSource::new(value));
    match value {
        Datum::String(text) | Datum::Text(text) => out.extend_from_slice(text),
        Datum::Bytes(_) | Datum::Temporal(_) => accept::string(&mut source, out)?,
        Datum::List(_) | Datum::Object(..) => value.write_json(out),
        _ => source.scalar()?.print_text(out),
    }
    let text = &out[start..];
    check_zero_bytes(text)?;
    let characters = || text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    match limit {
        Some(limit) if text.len() > limit as usize && characters() > limit as usize => {
            Err(Error::mismatch(format_args!("{} has {} characters, and would be cut", excerpt(text), characters())))
        }
        _ => Ok(()),
    }
}

#[inline]
fn check_zero_bytes(text: &[u8]) -> Result<()> {
    match memchr::memchr(0, text) {
        Some(_) => Err(Error::mismatch(format_args!("{} has a zero byte, which text cannot hold", excerpt(text)))),
        None => Ok(()),
    }
}

/// The error for a value that is not of the `wanted` sort.
#[cold]
fn unexpected(value: &Datum<'_>, wanted: &str) -> Error {
    accept::unexpected(&mut DatumSource::new(value), wanted)
}

/// The error for a value of the right sort that does not fit.
#[cold]
fn refusal(value: &Datum<'_>, why: &str) -> Error {
    let shown = value.as_text().map_or_else(|| excerpt(value.to_string().trim_matches('"')), excerpt);
    Error::mismatch(format_args!("{shown} {why}"))
}

/// A member of a record that must be there.
fn member<'a>(record: &Datum<'a>, name: &str) -> Result<&'a Datum<'a>> {
    optional(record, name).ok_or_else(|| Error::mismatch("the field is missing").in_field(name))
}

fn optional<'a>(record: &Datum<'a>, name: &str) -> Option<&'a Datum<'a>> {
    record.get(name).map(unwrapped).filter(|value| !matches!(value, Datum::Null))
}
