//! Plausible numbers within exact bounds. Nothing here is a float, since a schema's bounds may have any digits.

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use schemaduct_value::{Error, Result, excerpt};

use super::meaning::Meaning;
use super::place::Place;
use super::text;

/// The largest exponent of a bound. Those of doubles end at 324.
const MAX_EXPONENT: u32 = 400;
/// The fewest values to choose among, where the bounds allow it.
const VARIETY: u32 = 10;

/// `digits` divided by ten to the power of `scale`.
#[derive(Clone)]
pub(super) struct Exact {
    digits: BigInt,
    scale: u32,
}

pub(super) struct Bound {
    pub(super) value: Exact,
    pub(super) is_exclusive: bool,
}

/// The numbers that a schema allows.
#[derive(Default)]
pub(super) struct Numbers {
    pub(super) minimums: Vec<Bound>,
    pub(super) maximums: Vec<Bound>,
    /// Each is above zero.
    pub(super) multiples: Vec<Exact>,
    /// The most digits after the point, if there is a limit.
    pub(super) places: Option<u32>,
}

impl Exact {
    /// Reads a JSON number.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let exponent = exponent.parse::<i64>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
            let size = u32::try_from(exponent.unsigned_abs()).ok().filter(|&size| size <= MAX_EXPONENT)?;
            let digits: BigInt = format!("{whole}{fraction}").parse().ok()?;
            Some(if exponent < 0 {
                Self { digits, scale: size }
            } else {
                Self { digits: digits * ten_to(size), scale: 0 }
            })
        };
        parse().ok_or_else(|| Error::mismatch(format_args!("the number {} is out of reach", excerpt(text))))
    }

    /// Its digits at a scale that is at least its own.
    fn at(&self, scale: u32) -> BigInt {
        &self.digits * ten_to(scale - self.scale)
    }
}

impl Numbers {
    pub(super) fn integers(min: impl Into<BigInt>, max: impl Into<BigInt>) -> Self {
        let bound = |digits| vec![Bound { value: Exact { digits, scale: 0 }, is_exclusive: false }];
        Self { minimums: bound(min.into()), maximums: bound(max.into()), multiples: Vec::new(), places: Some(0) }
    }

    pub(super) fn decimals(precision: u32, scale: u32) -> Self {
        // No plausible number comes near a bound of more digits.
        let limit = Exact { digits: ten_to(precision.saturating_sub(scale).min(20)), scale: 0 };
        let lowest = Exact { digits: -&limit.digits, scale: 0 };
        let bound = |value| vec![Bound { value, is_exclusive: true }];
        Self { minimums: bound(lowest), maximums: bound(limit), multiples: Vec::new(), places: Some(scale) }
    }

    /// The text of a number that is allowed, and as near as can be to what suits the place.
    pub(super) fn draw(&self, place: &mut Place<'_>) -> Result<String> {
        let (likely, places) = self.likely(place);
        let places = self.places.map_or(places, |most| most.min(places));
        let given = self.minimums.iter().chain(&self.maximums).map(|bound| &bound.value).chain(&self.multiples);
        // With one digit more than any bound has, there is a number between any two of them.
        let scale = given.map(|number| number.scale).max().unwrap_or_default().max(places) + 1;
        let finest = ten_to(scale - self.places.unwrap_or(scale).min(scale));
        let steps = match self.multiples.is_empty() {
            true => vec![ten_to(scale - places), finest],
            false => vec![self.multiples.iter().fold(finest, |step, multiple| step.lcm(&multiple.at(scale)))],
        };
        let likely = likely.map(|end| BigInt::from(end) * ten_to(scale));
        let drawn = steps.iter().find_map(|step| self.draw_multiple(step, scale, &likely, place));
        drawn.map(|digits| print(&digits, scale)).ok_or_else(|| Error::mismatch("no number is within the bounds"))
    }

    /// The range and the digits after the point that suit the place.
    fn likely(&self, place: &mut Place<'_>) -> ([i64; 2], u32) {
        let (min, max, places) = match place.meaning {
            Meaning::Number { min, max, places } => (min, max, places),
            Meaning::Amount => (1, 500, 2),
            Meaning::Id => (1, 100_000, 0),
            Meaning::PostalCode => (10_000, 99_999, 0),
            Meaning::Timestamp(_) | Meaning::Date(_) => {
                let seconds = text::recent(place);
                let millis = seconds.saturating_mul(1000);
                let fits = |bound: &Bound| bound.value.digits > BigInt::from(millis) * ten_to(bound.value.scale);
                if self.maximums.iter().all(fits) { (millis, millis + 999, 0) } else { (seconds, seconds, 0) }
            }
            _ => (0, 1000, 2),
        };
        if !place.is_redrawn {
            return ([min, max], places);
        }
        let margin = 10_i64.pow(place.random.u32(..7));
        ([if place.random.bool() { min } else { min - margin }, max + margin], place.random.u32(..=places))
    }

    /// All numbers here are digits at `scale`.
    fn draw_multiple(&self, step: &BigInt, scale: u32, likely: &[BigInt; 2], place: &mut Place<'_>) -> Option<BigInt> {
        let min =
            self.minimums.iter().map(|min| (min.value.at(scale) + u8::from(min.is_exclusive)).div_ceil(step)).max();
        let max =
            self.maximums.iter().map(|max| (max.value.at(scale) - u8::from(max.is_exclusive)).div_floor(step)).min();
        let (mut low, mut high) = (likely[0].div_ceil(step), likely[1].div_floor(step));
        if !self.multiples.is_empty() {
            high = high.max(&low + VARIETY);
        }
        // A likely range that lies beyond a bound is moved to that bound.
        let width = (&high - &low).max(VARIETY.into());
        match (&min, &max) {
            (Some(min), _) if *min > high => high = min + width,
            (_, Some(max)) if *max < low && max.sign() == Sign::Plus => low = (max - width).max(BigInt::ZERO),
            (_, Some(max)) if *max < low => low = max - width,
            _ => {}
        }
        let (low, high) = (min.into_iter().fold(low, Ord::max), max.into_iter().fold(high, Ord::min));
        (low <= high).then(|| {
            let offset = place.random.u64(..=u64::try_from(high - &low).unwrap_or(u64::MAX));
            (low + offset) * step
        })
    }
}

fn ten_to(power: u32) -> BigInt {
    BigInt::from(10).pow(power)
}

fn print(digits: &BigInt, scale: u32) -> String {
    let text = format!("{:0>width$}", digits.magnitude().to_string(), width = scale as usize + 1);
    let (whole, fraction) = text.split_at(text.len() - scale as usize);
    let sign = if digits.sign() == Sign::Minus { "-" } else { "" };
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}
