//! Numbers as decimal text, read without passing through a float.

use std::cmp::Ordering;

use crate::span::word_at;

/// Orders two numbers in JSON's grammar by their exact values. `None` if either is not one.
pub fn compare_numbers(left: &str, right: &str) -> Option<Ordering> {
    compare(left.as_bytes(), right.as_bytes())
}

pub(crate) fn compare(left: &[u8], right: &[u8]) -> Option<Ordering> {
    let (left, right) = (Numeral::parse(left)?, Numeral::parse(right)?);
    let scale = left.scale().max(right.scale());
    let (left_size, right_size) = (left.scaled(scale)?, right.scaled(scale)?);
    let by_size = left_size.len().cmp(&right_size.len()).then_with(|| left_size.digits().cmp(right_size.digits()));
    Some(match (left.negative && left_size.len() > 0, right.negative && right_size.len() > 0) {
        (false, false) => by_size,
        (true, true) => by_size.reverse(),
        (left_is_negative, right_is_negative) => right_is_negative.cmp(&left_is_negative),
    })
}

/// A number in JSON's grammar, split into its parts.
#[derive(Clone, Copy, Debug)]
pub struct Numeral<'a> {
    /// Whether it has a minus sign, as `-0` does too.
    pub negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

/// A whole number: the digits of `head` and `tail`, with no leading zero, and then `zeros` zeros.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Magnitude<'a> {
    head: &'a [u8],
    tail: &'a [u8],
    zeros: u64,
}

impl<'a> Numeral<'a> {
    /// `None` unless all of `text` is a number.
    #[inline]
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        Self::parse_prefix(text).and_then(|(numeral, len)| (len == text.len()).then_some(numeral))
    }

    /// The number at the start of `text`, and its length.
    #[inline]
    pub(crate) fn parse_prefix(text: &'a [u8]) -> Option<(Self, usize)> {
        let digits = |from: usize| Some(&text[from..from + count_digits(text, from)]).filter(|run| !run.is_empty());
        let negative = text.first() == Some(&b'-');
        let whole = digits(usize::from(negative)).filter(|whole| whole.len() == 1 || whole[0] != b'0')?;
        let mut numeral = Self { negative, whole, fraction: &[], exponent: 0 };
        let mut at = usize::from(negative) + whole.len();
        if text.get(at) == Some(&b'.') {
            numeral.fraction = digits(at + 1)?;
            at += 1 + numeral.fraction.len();
        }
        if matches!(text.get(at), Some(b'e' | b'E')) {
            let sign = text.get(at + 1).filter(|sign| matches!(sign, b'+' | b'-'));
            at += 1 + usize::from(sign.is_some());
            let exponent = digits(at)?;
            at += exponent.len();
            // Far beyond any range, yet safe to add lengths and scales to.
            let size = exponent.iter().fold(0, |size: i64, digit| (size * 10 + i64::from(digit - b'0')).min(1 << 50));
            numeral.exponent = if sign == Some(&b'-') { -size } else { size };
        }
        Some((numeral, at))
    }

    /// Whether it is an integer, however it is written: `1.0` and `1e3` are.
    pub fn is_whole(self) -> bool {
        self.scaled(0).is_some()
    }

    /// The value of each digit from the first to the last that is not zero, and the power of ten that they are multiplied
    /// by. Zero has no digits, and the power 0.
    pub fn significant(self) -> (impl Iterator<Item = u8> + Clone + use<'a>, i64) {
        let Magnitude { head, tail, zeros } = self.scaled(self.scale()).expect("its own scale leaves no fraction");
        let exponent = if head.is_empty() && tail.is_empty() { 0 } else { zeros as i64 - self.scale() };
        (head.iter().chain(tail).map(|digit| digit - b'0'), exponent)
    }

    /// The number of digits after the point as it is written, which an exponent can make negative.
    pub(crate) fn scale(&self) -> i64 {
        self.fraction.len() as i64 - self.exponent
    }

    /// The size of the number times ten to the power of `scale`, unless that has a fraction.
    #[inline]
    pub(crate) fn scaled(&self, scale: i64) -> Option<Magnitude<'a>> {
        let without_zeros =
            |digits: &'a [u8]| &digits[..digits.iter().rposition(|&d| d != b'0').map_or(0, |at| at + 1)];
        let mut tail = without_zeros(self.fraction);
        let mut zeros = self.exponent + scale - tail.len() as i64;
        let mut head = self.whole;
        if tail.is_empty() {
            head = without_zeros(head);
            zeros += (self.whole.len() - head.len()) as i64;
        } else if head == b"0" {
            (head, tail) = (&[], &tail[tail.iter().take_while(|&&digit| digit == b'0').count()..]);
        }
        let is_zero = head.is_empty() && tail.is_empty();
        Some(Magnitude { head, tail, zeros: if is_zero { 0 } else { zeros.try_into().ok()? } })
    }
}

impl Magnitude<'_> {
    /// The number of digits; none for zero.
    #[inline]
    pub(crate) fn len(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64 + self.zeros
    }

    /// The value of each digit. Check [`Self::len`] first.
    pub(crate) fn digits(&self) -> impl Iterator<Item = u8> {
        let zeros = std::iter::repeat_n(0, self.zeros as usize);
        self.head.iter().chain(self.tail).map(|digit| digit - b'0').chain(zeros)
    }

    /// The number with the given sign, if it has at most 38 digits.
    #[inline]
    pub(crate) fn to_i128(self, negative: bool) -> Option<i128> {
        let size = match self.len() {
            ..=19 => self.digits().fold(0, |size: u64, digit| size * 10 + u64::from(digit)).into(),
            20..=38 => self.digits().fold(0, |size: i128, digit| size * 10 + i128::from(digit)),
            _ => return None,
        };
        Some(if negative { -size } else { size })
    }
}

pub(crate) const POWERS_OF_TEN: [u64; 20] = {
    let (mut powers, mut at) = ([1; 20], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

pub(crate) const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Appends the digits that start at `at` to `value`, eight at a time, and returns it with the offset after them. The
/// value has wrapped if there were more than 19 digits in all.
#[inline(always)]
pub(crate) fn accumulate_digits(text: &[u8], mut at: usize, mut value: u64) -> (u64, usize) {
    loop {
        let digits = word_at(text, at) ^ ASCII_ZEROS;
        let others = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080;
        if others == 0 {
            value = value.wrapping_mul(100_000_000).wrapping_add(join_digits(digits));
            at += 8;
            continue;
        }
        let count = others.trailing_zeros() as usize / 8;
        let last = join_digits(digits << 8 << (56 - 8 * count));
        return (value.wrapping_mul(POWERS_OF_TEN[count]).wrapping_add(last), at + count);
    }
}

#[inline(always)]
fn count_digits(text: &[u8], from: usize) -> usize {
    accumulate_digits(text, from, 0).1 - from
}

/// The number whose eight digits are the bytes of `digits`, the most significant in the lowest byte.
#[inline(always)]
fn join_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The inverse of [`join_digits`], for a number below 10^8.
#[inline(always)]
pub(crate) fn split_digits(value: u32) -> u64 {
    let (millions, thousands) = (value / 1_000_000, value / 1_000);
    three_digits(millions) >> 8
        | three_digits(thousands - millions * 1_000) << 16
        | three_digits(value - thousands * 1_000) << 40
}

/// The three digits of a number below 1,000, the most significant in the lowest byte.
#[inline(always)]
pub(crate) fn three_digits(value: u32) -> u64 {
    static THREES: [u32; 1024] = {
        let (mut table, mut at) = ([0; 1024], 0);
        while at < 1000 {
            table[at as usize] = (at / 100) | ((at / 10 % 10) << 8) | (at % 10) << 16;
            at += 1;
        }
        table
    };
    THREES[value as usize % 1024].into()
}
