//! One form for the values that the server takes for the same key, so that changes can be folded by their bytes.

use super::catalogue::Column;
use super::encode::{NULL_FIELD, numeric};
use super::sql_type::SqlType;

const DAY_MICROS: i128 = 86_400_000_000;

impl Column {
    /// Appends the key for `field`, which was written for this column. Numbers keep theirs when the column is widened.
    #[inline]
    pub(in crate::postgres) fn append_key(&self, field: &[u8], out: &mut Vec<u8>) {
        let (length, value) = field.split_at(NULL_FIELD.len());
        let mut append = |parts: &[&[u8]]| {
            out.extend((parts.iter().map(|part| part.len()).sum::<usize>() as u32).to_be_bytes());
            parts.iter().for_each(|part| out.extend_from_slice(part));
        };
        match self.sql_type {
            _ if length == NULL_FIELD => out.extend(NULL_FIELD),
            SqlType::Smallint | SqlType::Integer => append(&[&signed(value).to_be_bytes()]),
            SqlType::Real => append(&[&float_key(f32::from_bits(signed(value) as u32).into())]),
            SqlType::Double => append(&[&float_key(f64::from_bits(signed(value) as u64))]),
            SqlType::Numeric(_) => match numeric::to_integer(value) {
                Some(integer) => append(&[&integer.to_be_bytes()]),
                // An odd length, which no integer has.
                None => append(&[&value[..numeric::SCALE.start], &[0], &value[numeric::SCALE.end..]]),
            },
            SqlType::Char(_) => {
                append(&[&value[..value.iter().rposition(|&byte| byte != b' ').map_or(0, |at| at + 1)]])
            }
            // The server compares intervals as if each month had 30 days, and each day 24 hours.
            SqlType::Interval(_) => {
                let [micros, days, months] = [0..8, 8..12, 12..16].map(|part| i128::from(signed(&value[part])));
                append(&[&((months * 30 + days) * DAY_MICROS + micros).to_be_bytes()]);
            }
            _ => out.extend_from_slice(field),
        }
    }

    /// Whether values with different [keys](Self::append_key) are always different to the server too.
    pub(in crate::postgres) fn has_exact_key(&self) -> bool {
        use SqlType::{Array, Char, Double, Interval, Json, Jsonb, Literal, Numeric, Real};
        let is_array = matches!(self.sql_type, Array { .. });
        match self.sql_type.item() {
            Json | Jsonb | Literal(_) | Array { .. } => false,
            Real | Double | Numeric(_) | Char(_) | Interval(_) if is_array => false,
            _ => self.is_deterministic,
        }
    }
}

fn signed(big_endian: &[u8]) -> i64 {
    big_endian.iter().fold(-i64::from(big_endian[0] >= 0x80), |value, &byte| value << 8 | i64::from(byte))
}

/// To the server, both zeros are equal, and so are all NaNs.
fn float_key(value: f64) -> [u8; 8] {
    if value.is_nan() { f64::NAN } else { value + 0.0 }.to_be_bytes()
}
