//! Numbers by their digits: their decoded values, and `multipleOf`.

use schemaduct_value::{Numeral, Scalar};

/// The remainders of a divisor with this many digits fit 128 bits, with room for one more digit.
pub(crate) const MAX_DIVISOR_DIGITS: usize = 37;

/// The number that `multipleOf` has: `significand` times ten to the power of `exponent`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Divisor {
    significand: u128,
    exponent: i64,
}

/// The typed value of a number in a message.
#[inline(always)]
pub(crate) fn decoded(digits: &[u8]) -> Scalar<'_> {
    match Scalar::from_number(digits) {
        Scalar::Number(digits) => Scalar::Exact(digits),
        integer => integer,
    }
}

/// Whether `value` is a whole multiple of `divisor`, which is a schema's `multipleOf`. Both are numbers in JSON's grammar.
pub fn is_multiple(value: &str, divisor: &str) -> bool {
    Divisor::new(divisor).is_some_and(|divisor| divisor.divides(value.as_bytes()))
}

pub(crate) fn is_usable_divisor(digits: &str) -> bool {
    Divisor::new(digits).is_some()
}

impl Divisor {
    pub(crate) fn new(text: &str) -> Option<Self> {
        let (digits, exponent) = Numeral::parse(text.as_bytes()).filter(|numeral| !numeral.negative)?.significant();
        (1..=MAX_DIVISOR_DIGITS).contains(&digits.clone().count()).then(|| Self {
            significand: digits.fold(0, |significand, digit| significand * 10 + u128::from(digit)),
            exponent,
        })
    }

    /// How many digits its multiples have after the point.
    pub(crate) fn scale(self) -> i64 {
        (-self.exponent).max(0)
    }

    pub(crate) fn divides(self, value: &[u8]) -> bool {
        let Some((digits, exponent)) = Numeral::parse(value).map(Numeral::significant) else { return false };
        // Significant digits do not end in a zero, so a value with a smaller exponent is too fine, unless it is zero.
        let Ok(zeros) = usize::try_from(exponent - self.exponent) else { return digits.count() == 0 };
        // Zeros only add factors of two and five, and 128 bits hold fewer than 128 of either.
        let digits = digits.chain(std::iter::repeat_n(0, zeros.min(128)));
        let append = |remainder: u128, digit| (remainder * 10 + u128::from(digit)) % self.significand;
        self.significand == 1 || digits.fold(0, append) == 0
    }
}
