//! The keywords for numbers and strings.

use std::cmp::Ordering;
use std::fmt;

use schemaduct_value::{Digits, Numeral, Scalar, Sink, Source, Value, compare_numbers, excerpt};

use super::{Outcome, Reader, Stop};
use crate::canonical::show;
use crate::{Draft, Node, NodeId, Types, number};

/// A number's text, cut short for a message.
struct Shown<'a>(&'a [u8]);

impl Reader<'_> {
    /// Takes a number that no keyword is about.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn any_number(&mut self, sink: &mut impl Sink) -> Outcome {
        let digits = self.source.number()?;
        if self.discards { Ok(()) } else { Ok(sink.scalar(number::decoded(digits))?) }
    }

    pub(super) fn number(&mut self, id: NodeId, sink: &mut impl Sink) -> Outcome {
        let (step, start) = (&self.steps[id.index()], self.source.mark());
        let float = match self.source.int() {
            Some(value) => {
                sink.scalar(Scalar::Int(value))?;
                value as f64
            }
            None => {
                let digits = self.source.number()?;
                if !step.types.has(Types::FRACTION) && !is_integer(digits, self.schema[id].draft) {
                    return Err(self.breach("type", format_args!("expected {}, found {}", step.types, Shown(digits))));
                }
                sink.scalar(number::decoded(digits))?;
                fast_float2::parse(digits).unwrap_or(f64::NAN)
            }
        };
        let Some(numbers) = &step.numbers else { return Ok(()) };
        let digits = &self.json[start..self.source.mark()];
        if !(numbers.above < float && float < numbers.below) {
            self.check_bounds(&self.schema[id], digits)?;
        }
        if numbers.divisor.is_some_and(|divisor| !divisor.divides(digits)) {
            let divisor = Shown(self.schema[id].multiple_of.as_deref().unwrap_or_default().as_bytes());
            return Err(self.breach("multipleOf", format_args!("{} is not a multiple of {divisor}", Shown(digits))));
        }
        Ok(())
    }

    #[inline(never)]
    fn check_bounds(&self, node: &Node, digits: &[u8]) -> Outcome {
        let text = str::from_utf8(digits).unwrap_or_default();
        let check = |keyword, bound: &Option<Digits>, holds: fn(Ordering) -> bool, why| match bound {
            Some(bound) if !compare_numbers(text, bound).is_some_and(holds) => {
                Err(self.breach(keyword, format_args!("{} {why} {}", Shown(digits), Shown(bound.as_bytes()))))
            }
            _ => Ok(()),
        };
        check("minimum", &node.minimum, Ordering::is_ge, "is less than")?;
        check("maximum", &node.maximum, Ordering::is_le, "is more than")?;
        check("exclusiveMinimum", &node.exclusive_minimum, Ordering::is_gt, "is not more than")?;
        check("exclusiveMaximum", &node.exclusive_maximum, Ordering::is_lt, "is not less than")
    }

    pub(super) fn string(&mut self, id: NodeId, sink: &mut impl Sink) -> Outcome {
        let (step, node, start) = (&self.steps[id.index()], &self.schema[id], self.source.mark());
        let text = self.source.text()?;
        sink.scalar(Scalar::String(text))?;
        if !step.checks_strings {
            return Ok(());
        }
        if step.values.as_ref().is_some_and(|values| values.strings.get(text).is_none()) {
            return Err(self.unlisted(node, start));
        }
        // A character has one to four bytes, so most strings need not be counted.
        let (bytes, most) = (text.len() as u64, node.max_length.unwrap_or(u64::MAX));
        if bytes.div_ceil(4) < node.min_length || bytes > most {
            let length = text.bytes().iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
            if !(node.min_length..=most).contains(&(length as u64)) {
                return self.check_count(length, ("characters", "Length"), node.min_length, node.max_length);
            }
        }
        match &node.pattern {
            Some(pattern) if !pattern.is_match(text.bytes())? => {
                let found = Shown(&self.json[start..self.source.mark()]);
                Err(self.breach("pattern", format_args!("{found} does not match {}", excerpt(pattern.as_str()))))
            }
            _ => Ok(()),
        }
    }

    /// Checks a pair of keywords such as `minItems` and `maxItems`.
    #[inline]
    pub(super) fn check_count(
        &self,
        count: usize,
        (things, keyword): (&str, &str),
        least: u64,
        most: Option<u64>,
    ) -> Outcome {
        let (end, relation, bound) = match most {
            _ if (count as u64) < least => ("min", "at least", least),
            Some(most) if count as u64 > most => ("max", "at most", most),
            _ => return Ok(()),
        };
        Err(self
            .breach(&format!("{end}{keyword}"), format_args!("expected {relation} {bound} {things}, found {count}")))
    }

    /// The breach for the value that began at `start` and has just been taken, which `enum` or `const` does not list.
    #[cold]
    pub(super) fn unlisted(&self, node: &Node, start: usize) -> Stop {
        if self.is_trying {
            return Stop::NoMatch;
        }
        let found = Shown(&self.json[start..self.source.mark()]);
        match (&node.constant, &node.enumeration) {
            (Some(constant), None) => self.breach("const", format_args!("expected {}, found {found}", show(constant))),
            (constant, listed) => {
                let listed = show(Value::List(listed.iter().flatten().take(100).cloned().collect()));
                let keyword = if constant.is_some() { "enum and const" } else { "enum" };
                self.breach(keyword, format_args!("{found} is not one of {listed}"))
            }
        }
    }
}

/// In draft 4, `1.0` is no integer.
fn is_integer(digits: &[u8], draft: Draft) -> bool {
    match draft {
        Draft::Draft4 => !digits.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')),
        _ => Numeral::parse(digits).is_some_and(Numeral::is_whole),
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show(String::from_utf8_lossy(&self.0[..self.0.len().min(1024)])))
    }
}
