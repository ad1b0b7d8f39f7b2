//! Bit strings: their number, and then the bits from the first on, which is the highest of its byte.

use schemaduct_value::{Datum, Error, Result};

use super::{Declared, refusal, unexpected};
use crate::postgres::columns::sql_type::MAX_BITS;

/// `limit` is the column's length, which a value must have if it `is_fixed`.
pub(super) fn write(
    value: &Datum<'_>,
    declared: Declared,
    limit: Option<u32>,
    is_fixed: bool,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut append = |count: usize, bit: &dyn Fn(usize) -> bool| {
        if limit.is_some_and(|limit| count > limit as usize || is_fixed && count < limit as usize) {
            return Err(Error::mismatch(format_args!("the value has {count} bits")));
        }
        out.extend((count as u32).to_be_bytes());
        let byte = |first: usize| (first..first + 8).fold(0, |byte, at| byte << 1 | u8::from(at < count && bit(at)));
        out.extend((0..count).step_by(8).map(byte));
        Ok(())
    };
    match (*value, declared) {
        (Datum::Bool(bit), _) => append(1, &|_| bit),
        (Datum::Bytes(bytes), Declared::Bits(length)) => {
            let highest = bytes.iter().rposition(|&byte| byte != 0);
            let used = highest.map_or(1, |at| at * 8 + 8 - bytes[at].leading_zeros() as usize);
            // Debezium declares the same for `bit(n)` and `varbit(n)`, and sends neither's leading zeros. A `varbit(n)`
            // column is taken for a copy of the source's, whose values may be short.
            let padded = if is_fixed { length.or(limit) } else { length.filter(|_| length != limit) };
            let count = used.max(padded.filter(|&length| length <= MAX_BITS).unwrap_or(0) as usize);
            append(count, &|at| {
                let weight = count - 1 - at;
                bytes.get(weight / 8).is_some_and(|byte| byte >> (weight % 8) & 1 == 1)
            })
        }
        (Datum::String(text) | Datum::Text(text), _) if text.iter().all(|digit| b"01".contains(digit)) => {
            append(text.len(), &|at| text[at] == b'1')
        }
        (Datum::String(_) | Datum::Text(_), _) => Err(refusal(value, "is not a string of zeros and ones")),
        _ => Err(unexpected(value, "bits")),
    }
}
