//! `format`, with the common verbs of Go's `fmt`. Where Go would print a complaint into the text, this fails.

use std::iter::repeat_n;

use num_bigint::Sign;
use schemaduct_value::Datum;

use super::Call;
use crate::error::{EvalError, Result};
use crate::run::{Exact, Heap, Number, Operand, Rounding, is_exact, scientific, shortest, to_text, utf8};

/// The greatest width or precision.
const MAX_WIDTH: usize = 10_000;

struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

pub(super) fn format<'a>(template: Datum<'a>, call: Call<'_, 'a>) -> Result<Datum<'a>> {
    let (mut rest, mut values, heap) = (template.str(call.heap())?, call.values(), call.heap());
    let text = heap.write(|out| {
        while let Some((before, after)) = rest.split_once('%') {
            out.extend_from_slice(before.as_bytes());
            rest = after;
            match Verb::take(&mut rest)? {
                Verb { letter: '%', .. } => out.push(b'%'),
                verb => {
                    let value = values.next().ok_or_else(|| EvalError::new("there are more verbs than values"))??;
                    verb.write(value, heap, out)?;
                }
            }
            heap.check(out.len())?;
        }
        out.extend_from_slice(rest.as_bytes());
        Ok(())
    })?;
    if values.next().is_some() {
        Err(EvalError::new("there are more values than verbs"))
    } else {
        Ok(Datum::Text(text))
    }
}

impl<'a> Verb<'a> {
    fn take(rest: &mut &'a str) -> Result<Self> {
        let mut run = |allowed: &str| {
            let taken;
            (taken, *rest) = rest.split_at(rest.find(|c| !allowed.contains(c)).unwrap_or(rest.len()));
            taken
        };
        let (flags, sizes) = (run("+- 0"), run("0123456789."));
        let size = |digits: &str| {
            let size = if digits.is_empty() { Some(0) } else { digits.parse().ok().filter(|&size| size <= MAX_WIDTH) };
            size.ok_or_else(|| EvalError::new(format_args!("a width or precision must be a number up to {MAX_WIDTH}")))
        };
        let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(width, rest)| (width, Some(rest)));
        let mut chars = rest.chars();
        let letter = chars.next().ok_or_else(|| EvalError::new("the text ends within a verb"))?;
        *rest = chars.as_str();
        Ok(Self { flags, width: size(width)?, precision: precision.map(size).transpose()?, letter })
    }

    fn write(&self, value: Datum<'a>, heap: &Heap<'a>, out: &mut Vec<u8>) -> Result<()> {
        let text = self.text(value, heap)?;
        let (sign, body) = match text.strip_prefix('-') {
            _ if !value.is_number() || "sq".contains(self.letter) => ("", &*text),
            Some(digits) => ("-", digits),
            None if self.letter == 'v' => ("", &*text),
            None => (["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or(""), &*text),
        };
        let padding = self.width.saturating_sub(sign.len() + body.chars().count());
        let has_least_digits = self.precision.is_some() && value.is_number() && "dxXob".contains(self.letter);
        let [before, zeros, after] = match (self.flags.contains('-'), self.flags.contains('0') && !has_least_digits) {
            (true, _) => [0, 0, padding],
            (false, true) => [0, padding, 0],
            (false, false) => [padding, 0, 0],
        };
        out.extend(repeat_n(b' ', before).chain(sign.bytes()).chain(repeat_n(b'0', zeros)));
        out.extend_from_slice(body.as_bytes());
        out.extend(repeat_n(b' ', after));
        Ok(())
    }

    fn text(&self, value: Datum<'a>, heap: &Heap<'a>) -> Result<String> {
        let float = || Number::float_of(value);
        let exceeds_float = match value {
            Datum::Int(value) => value.unsigned_abs() > 1 << f64::MANTISSA_DIGITS,
            Datum::UInt(value) => value > 1 << f64::MANTISSA_DIGITS,
            _ => is_exact(value),
        };
        let cut = |text: &str| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>();
        Ok(match (self.letter, self.precision) {
            ('s', _) => cut(value.str(heap)?),
            ('v', None) => utf8(to_text(value, heap)?)?.into(),
            ('q', _) => format!("{:?}", cut(value.str(heap)?)),
            ('t', _) => value.bool()?.to_string(),
            ('f' | 'F', precision)
                if exceeds_float
                    || matches!(value, Datum::Number(_) | Datum::Exact(_)) && Number::whole(value).is_ok() =>
            {
                Exact::finite(value)?.round(precision.unwrap_or(6) as i32, Rounding::HalfAwayFromZero).to_string()
            }
            ('e', precision) if exceeds_float => scientific(&Exact::finite(value)?.scientific(precision.unwrap_or(6))),
            ('g', None) if exceeds_float => Exact::finite(value)?.to_string(),
            ('f' | 'F', precision) => format!("{:.*}", precision.unwrap_or(6), float()?),
            ('e', precision) => scientific(&format!("{:.*e}", precision.unwrap_or(6), float()?)),
            ('g', None) => shortest(float()?),
            ('x', None) if !value.is_number() => hex::encode(value.bytes(heap)?),
            ('X', None) if !value.is_number() => hex::encode_upper(value.bytes(heap)?),
            ('d' | 'x' | 'X' | 'o' | 'b', least) => {
                let whole =
                    if is_exact(value) { Exact::finite(value)?.integer()? } else { Number::whole(value)?.into() };
                let (sign, size, least) =
                    (if whole.sign() == Sign::Minus { "-" } else { "" }, whole.magnitude(), least.unwrap_or(0));
                match self.letter {
                    'd' => format!("{sign}{size:0least$}"),
                    'x' => format!("{sign}{size:0least$x}"),
                    'X' => format!("{sign}{size:0least$X}"),
                    'o' => format!("{sign}{size:0least$o}"),
                    _ => format!("{sign}{size:0least$b}"),
                }
            }
            (letter, precision) => {
                let form = if precision.is_some() { " with a precision" } else { "" };
                return Err(EvalError::new(format_args!(
                    "the verb `%{}`{form} is not supported",
                    letter.escape_debug()
                )));
            }
        })
    }
}
