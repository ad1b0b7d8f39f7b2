//! `field.convert`. It prints a value and reads the text as the new type, so each target has one rule.

use schemaduct_sdk::settings::{DataField, Scalar};
use schemaduct_sdk::{
    Batch, Context, Data, Error, Field, Form, Output, Processor, RowError, SchemaHandle, Usage, choice, settings,
};
use schemaduct_value::types::Shape;
use schemaduct_value::{
    self as value, Arena, Datum, Digits, Kind, Spelling, Temporal, TemporalKind, TemporalType, Unit,
};
use schemaduct_value::{accept, excerpt};

use crate::schema_of;

const NANOS: TemporalType = TemporalType { kind: TemporalKind::Timestamp, unit: Unit::Nanos };

/// Changes the type of a field.
#[derive(Clone)]
pub struct FieldConvert {
    field: Field,
    target: FieldType,
    schema: SchemaHandle,
}

settings! {
    /// The settings of [`FieldConvert`].
    #[derive(Clone, Debug)]
    pub struct FieldConvertSettings {
        /// The field to convert.
        pub field: DataField => "field",
        /// Its new type.
        pub target: FieldType => "type",
    }
}

choice! {
    /// A type that a field can be given.
    pub enum FieldType {
        /// The text that the value prints as.
        String = "string",
        /// A whole number of 64 bits, signed or not.
        Int = "int",
        /// A number with a fraction. One that a double would round keeps its digits.
        Float = "float",
        /// True or false.
        Bool = "bool",
        /// A timestamp, from Unix nanoseconds or RFC 3339.
        Time = "time",
    }
}

impl Processor for FieldConvert {
    type Settings = FieldConvertSettings;
    const NAME: &str = "field.convert";
    const SUMMARY: &str = "Changes the type of a field.";
    const DESCRIPTION: &str = "Nothing is rounded: a record whose value does not fit the type fails. Booleans are 1 and \
        0 as numbers, and bytes are read as UTF-8. A field that is null or missing stays so.";

    fn usage(settings: &Self::Settings) -> Usage {
        let field = (&settings.field).into();
        Usage::EXACT.reads(&field, Form::Json).edits(&field)
    }

    fn open(settings: &Self::Settings, _: &Context) -> Result<Self, Error> {
        let shape = match settings.target {
            FieldType::String => Shape::String,
            FieldType::Int => Shape::Int64,
            FieldType::Float => Shape::Float64,
            FieldType::Bool => Shape::Boolean,
            FieldType::Time => Shape::Temporal(NANOS),
        };
        Ok(Self { field: (&settings.field).into(), target: settings.target, schema: schema_of(shape) })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let Self { field, target, schema } = &*self;
        batch.upsert(field, |data, editor, out| {
            editor.set_output_schema(schema);
            convert(data, *target, editor.arena(), out)
                .map_err(|why| RowError::record(format_args!("cannot convert {field}: {why}")))
        })
    }
}

#[inline]
fn convert<'a>(data: Data<'_>, target: FieldType, arena: &'a Arena, out: &mut Vec<u8>) -> value::Result<Output<'a>> {
    let start = out.len();
    match (target, data.kind()) {
        (_, Kind::Null) => return Ok(Output::Unchanged),
        // A time that is too far off to have a text prints as its ticks, which would be taken for nanoseconds.
        (FieldType::Time, Kind::Number) if let Data::Tree(Datum::Temporal(time)) = data => {
            let refusal = || value::Error::mismatch("it is a date or a time without a zone, not a timestamp");
            return (time.kind() == NANOS.kind).then_some(Output::Unchanged).ok_or_else(refusal);
        }
        _ if let Some(bytes) = data.bytes() => out.extend_from_slice(bytes),
        (FieldType::String, _) => data.write_text(out),
        (_, kind @ (Kind::List | Kind::Object)) => return Err(value::Error::mismatch(format_args!("it is {kind}"))),
        (FieldType::Int | FieldType::Float, Kind::Bool) => {
            data.write(out);
            let digit = b'0' + u8::from(out[start] == b't');
            out.truncate(start);
            out.push(digit);
        }
        _ => data.write_text(out),
    }
    let text = str::from_utf8(&out[start..]).map_err(|_| value::Error::mismatch("its bytes are not UTF-8"))?;
    let value = match target {
        FieldType::String => return Ok(Output::String),
        FieldType::Int => integer(text)?,
        FieldType::Float => float(text, arena)?,
        FieldType::Bool => boolean(text)?,
        FieldType::Time => time(text)?,
    };
    out.truncate(start);
    Ok(Output::Tree(value))
}

fn integer(text: &str) -> value::Result<Datum<'static>> {
    // Rust takes a plus sign and leading zeros, as Go does. The encoders' rule adds `2.0` and `1e3`.
    let whole: i128 = text.parse().or_else(|_| accept::integer_text(text.as_bytes()))?;
    let value = whole.try_into().map(Datum::Int).or_else(|_| whole.try_into().map(Datum::UInt));
    value.map_err(|_| refusal(text, "is out of range for a 64-bit integer"))
}

fn float<'a>(text: &str, arena: &'a Arena) -> value::Result<Datum<'a>> {
    let double: f64 = text.parse().map_err(|_| refusal(text, "is not a number"))?;
    let digits = significant_digits(text);
    // A normal double keeps any 15 digits, and there are no digits to keep in a zero, `NaN` or `Infinity`.
    let count = digits.clone().count();
    if count == 0 || (double.is_normal() && count <= f64::DIGITS as usize) {
        return Ok(Datum::Computed(double));
    }
    if double.is_infinite() {
        return Err(refusal(text, "is out of range for a 64-bit float"));
    }
    if digits.eq(significant_digits(&Datum::Computed(double).to_string())) {
        return Ok(Datum::Computed(double));
    }
    let fraction = if text.contains(['.', 'e', 'E']) { "" } else { ".0" };
    let kept = Digits::new(&format!("{}{fraction}", text.trim_start_matches('+')));
    kept.map(|digits| Datum::Number(arena.copy(digits.as_bytes())))
        .ok_or_else(|| refusal(text, "would be rounded, and is not spelt as a JSON number"))
}

/// The digits of a number from the first to the last that is not zero.
fn significant_digits(number: &str) -> impl Iterator<Item = u8> + Clone {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(|c| !matches!(c, '1'..='9')).bytes().filter(u8::is_ascii_digit)
}

fn boolean(text: &str) -> value::Result<Datum<'static>> {
    let value = <bool as Scalar>::parse(text).or_else(|_| match accept::integer_text::<u8>(text.as_bytes()) {
        Ok(digit @ (0 | 1)) => Ok(digit == 1),
        _ => Err(refusal(text, "is not true, false, 1 or 0")),
    });
    value.map(Datum::Bool)
}

fn time(text: &str) -> value::Result<Datum<'static>> {
    if text.parse::<f64>().is_err() {
        return Temporal::parse(NANOS.kind, text.as_bytes(), Spelling::Lenient).map(Datum::Temporal);
    }
    let nanos = text.parse().or_else(|_| accept::integer_text(text.as_bytes()))?;
    Ok(Datum::Temporal(Temporal::from_ticks(NANOS, nanos)))
}

#[cold]
fn refusal(text: &str, why: &str) -> value::Error {
    value::Error::mismatch(format_args!("{} {why}", excerpt(text)))
}
