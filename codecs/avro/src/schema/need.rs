//! What a value that is no container asks of an inferred schema.

use schemaduct_value::{
    Error, JsonSource, Object, Result, Scalar, Temporal, TemporalKind, Unit, Value, accept, excerpt,
};

use super::parse::logical;
use super::{Base, Logical, Type};

/// Precisions are multiples of what 128 bits hold, so that a field seldom needs another.
const PRECISION_STEP: u32 = 38;

#[derive(Clone, Copy)]
pub(super) enum Need {
    Null,
    Boolean,
    Integer(i64),
    /// An integer beyond 64 signed bits.
    Huge,
    Float,
    Double,
    /// Untyped text, which may be the JSON form of any type that prints as a string.
    Text,
    String,
    Bytes,
    /// `whole` digits before the point and `fraction` after it, not counting zeros at either end, out of `scale`.
    Decimal {
        whole: u32,
        fraction: u32,
        scale: u32,
    },
    Uuid,
    Temporal(Temporal),
}

impl Need {
    /// `digits` is scratch space.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn of(value: Scalar<'_>, digits: &mut Vec<u8>) -> Result<Self> {
        Ok(match value {
            Scalar::Null => Self::Null,
            Scalar::Bool(_) => Self::Boolean,
            Scalar::Int(value) => Self::Integer(value),
            Scalar::UInt(value) => value.try_into().map_or(Self::Huge, Self::Integer),
            Scalar::Number(text) | Scalar::Exact(text) => Self::number(text, digits)?,
            Scalar::Float(_) => Self::Float,
            Scalar::Double(_) | Scalar::Computed(_) => Self::Double,
            Scalar::Text(_) => Self::Text,
            Scalar::String(_) | Scalar::Symbol(_) => Self::String,
            Scalar::Bytes(_) => Self::Bytes,
            Scalar::Uuid(_) => Self::Uuid,
            Scalar::Temporal(value) => Self::Temporal(value),
            Scalar::Decimal(value) => {
                digits.clear();
                value.print(digits);
                let mut parts = digits.split(|byte| matches!(byte, b'.' | b'e'));
                let whole = parts.next().unwrap_or_default().iter().skip_while(|byte| matches!(byte, b'-' | b'0'));
                let fraction = parts.next().filter(|_| value.scale() > 0).unwrap_or_default();
                Self::Decimal {
                    whole: whole.count() as u32 + value.scale().min(0).unsigned_abs(),
                    fraction: fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last as u32 + 1),
                    scale: value.scale().max(0).unsigned_abs(),
                }
            }
        })
    }

    /// Nobody chose a float field here, so digits that a double would lose are refused rather than rounded.
    fn number(text: &[u8], digits: &mut Vec<u8>) -> Result<Self> {
        let is_exponent = |byte: &u8| matches!(byte, b'e' | b'E');
        let mut source = JsonSource::new(text);
        if !text.contains(&b'.') && !text.iter().any(is_exponent) {
            return Ok(accept::integer(&mut source).map_or(Self::Huge, Self::Integer));
        }
        if text.len() <= f64::DIGITS as usize && !text.iter().any(is_exponent) {
            return Ok(Self::Double);
        }
        let value = accept::double(&mut source)?;
        digits.clear();
        Scalar::Double(value).print_text(digits);
        let significant = |text: &[u8]| {
            let digits = text.iter().take_while(|byte| !is_exponent(byte)).filter(|byte| byte.is_ascii_digit());
            digits.map(|&digit| char::from(digit)).collect::<String>().trim_matches('0').to_owned()
        };
        let reads_back = digits == text || {
            let given = significant(text);
            let places = given.len().saturating_sub(1).min(800);
            given == significant(digits) || given == significant(format!("{value:.places$e}").as_bytes())
        };
        if reads_back {
            return Ok(Self::Double);
        }
        let why = "has more digits than a double keeps: send it as a string, or use a schema with a decimal";
        Err(Error::mismatch(format_args!("{} {why}", excerpt(text))))
    }

    /// Whether `known` holds a typed value as it is. An untyped one need only be of its sort, and the encoder then
    /// keeps it or refuses it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn fits(self, known: &Type) -> bool {
        match (self, &known.base, known.logical) {
            (Self::Integer(_) | Self::Huge | Self::Float | Self::Double, _, Some(Logical::Decimal { .. })) => true,
            // A schema that Kafka Connect wrote is not widened at its own types.
            (Self::Null | Self::Boolean, _, Some(Logical::ConnectDecimal(_) | Logical::Composite(_))) => false,
            (_, _, Some(Logical::ConnectDecimal(_) | Logical::Composite(_))) => true,
            (Self::Null, Base::Null, _) | (Self::Boolean, Base::Boolean, _) | (Self::Integer(_), Base::Long, _) => true,
            (Self::Integer(value), Base::Int, _) => i32::try_from(value).is_ok(),
            (Self::Integer(value), Base::Double, _) => value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS,
            (Self::Float, Base::Float, _) | (Self::Float | Self::Double, Base::Double, _) => true,
            (Self::Text, _, Some(logical)) => logical != Logical::Duration,
            (Self::Text, Base::Bytes | Base::Fixed(_), _) | (Self::Bytes, Base::Bytes | Base::Fixed(_), None) => true,
            (Self::Text | Self::String, Base::String | Base::Enum { .. }, _) => true,
            (Self::Decimal { whole, fraction, .. }, _, Some(Logical::Decimal { precision, scale })) => {
                fraction <= scale && whole + scale <= precision
            }
            (Self::Decimal { .. }, _, Some(Logical::BigDecimal)) | (Self::Uuid, _, Some(Logical::Uuid)) => true,
            (Self::Temporal(value), _, Some(Logical::Temporal(known))) => {
                value.kind() == known.kind && value.to_ticks(known.unit).is_ok()
            }
            (Self::Temporal(value), Base::String, None) => value.has_text(),
            (Self::Decimal { .. } | Self::Uuid, Base::String, None) => true,
            _ => false,
        }
    }

    /// The type that holds the value.
    pub(super) fn own_type(self) -> Type {
        match self {
            Self::Null => Type::new(Base::Null),
            Self::Boolean => Type::new(Base::Boolean),
            Self::Integer(_) => Type::new(Base::Long),
            Self::Huge => decimal(PRECISION_STEP, 0, false),
            Self::Float => Type::new(Base::Float),
            Self::Double => Type::new(Base::Double),
            Self::Text | Self::String => Type::new(Base::String),
            Self::Bytes => Type::new(Base::Bytes),
            Self::Decimal { whole, scale, .. } => decimal(whole + scale, scale, false),
            Self::Uuid => annotated(Base::String, "uuid", &[]),
            Self::Temporal(value) => {
                let holds = |unit| value.to_ticks(unit).is_ok();
                let unit = if holds(Unit::Micros) {
                    "micros"
                } else if holds(Unit::Millis) {
                    "millis"
                } else if holds(Unit::Nanos) {
                    "nanos"
                } else {
                    return Type::new(Base::String);
                };
                match value.kind() {
                    TemporalKind::Date => annotated(Base::Int, "date", &[]),
                    TemporalKind::Time => annotated(Base::Long, "time-micros", &[]),
                    TemporalKind::Timestamp => annotated(Base::Long, &format!("timestamp-{unit}"), &[]),
                    TemporalKind::LocalTimestamp => annotated(Base::Long, &format!("local-timestamp-{unit}"), &[]),
                }
            }
        }
    }

    /// Another type that holds it, since a union has only one branch of each base type that has no name.
    pub(super) fn second_type(self) -> Option<Type> {
        match self {
            Self::Huge => Some(decimal(PRECISION_STEP, 0, true)),
            Self::Decimal { whole, scale, .. } => Some(decimal(whole + scale, scale, true)),
            Self::Temporal(value) if value.has_text() => Some(Type::new(Base::String)),
            _ => None,
        }
    }
}

fn decimal(digits: u32, scale: u32, is_fixed: bool) -> Type {
    let precision = digits.max(1).next_multiple_of(PRECISION_STEP);
    let base = if is_fixed { Base::Fixed(16 * (precision / PRECISION_STEP) as usize) } else { Base::Bytes };
    annotated(base, "decimal", &[("precision", precision), ("scale", scale)])
}

fn annotated(base: Base, name: &str, more: &[(&str, u32)]) -> Type {
    let more = more.iter().map(|&(key, count)| (key, Value::Int(count.into())));
    let attributes: Object = [("logicalType", name.into())].into_iter().chain(more).collect();
    Type { logical: logical(&Value::Object(attributes.clone()), &base), attributes, ..Type::new(base) }
}
