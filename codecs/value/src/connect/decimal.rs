//! Connect's `Decimal`: bytes, with the scale in the schema.

use base64_simd::STANDARD;

use crate::decimal::MAX_DIGITS;
use crate::types::Shape;
use crate::{Decimal, Error, Numeral, Result, Scalar, accept, excerpt};

/// The digits of a column for a decimal of unknown precision. No more fit in 128 bits.
const GUESSED_PRECISION: u32 = 38;

/// The parameters of a decimal. As in Postgres and Oracle, the scale may be negative or above the precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecimalType {
    /// The most digits of the unscaled value, if the schema says.
    pub precision: Option<u32>,
    /// The digits after the point.
    pub scale: i32,
}

impl DecimalType {
    /// The type that these parameters spell, unless its scale is unusable.
    pub fn new(precision: Option<&str>, scale: &str) -> Option<Self> {
        let precision = precision.and_then(|digits| digits.parse().ok()).filter(|&precision| precision > 0);
        Some(Self { precision, scale: scale.parse().ok().filter(|scale: &i32| scale.unsigned_abs() <= MAX_DIGITS)? })
    }

    /// The shape that holds its values.
    pub fn shape(self) -> Shape {
        let Ok(scale) = u32::try_from(self.scale) else { return Shape::BigDecimal };
        Shape::Decimal { precision: self.precision.unwrap_or(GUESSED_PRECISION).max(scale), scale }
    }

    /// Appends the stored bytes for a decimal in any form, or for those bytes themselves. It is a rule for
    /// [`accept::convert`].
    ///
    /// Text is taken for base64 only if the scale is positive. A decoder then always prints a point, which base64 lacks.
    pub fn append(self, value: Scalar<'_>, out: &mut Vec<u8>) -> Option<Result<()>> {
        let start = out.len();
        match value {
            Scalar::Bytes(bytes) => bytes.append_to(out),
            Scalar::Text(text) if self.scale > 0 && STANDARD.decode_append(text.bytes(), out).is_ok() => {
                if Numeral::parse(text.bytes()).is_some() {
                    let why = "could be a decimal or the base64 of one: write it with a point, or as a number";
                    return Some(Err(Error::mismatch(format_args!("{} {why}", excerpt(text.bytes())))));
                }
            }
            _ => return self.append_number(value, out),
        }
        Some(Decimal::new(&out[start..], self.scale).map(drop).map_err(|why| Error::mismatch(why.message())))
    }

    /// Like [`Self::append`], for a decimal or its digits alone.
    pub fn append_number(self, value: Scalar<'_>, out: &mut Vec<u8>) -> Option<Result<()>> {
        Some(accept::unscaled(value, self.precision.unwrap_or(u32::MAX), Some(self.scale), out)?.map(drop))
    }
}
