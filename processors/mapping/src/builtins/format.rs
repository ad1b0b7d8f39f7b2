//! `format`, with the common verbs of Go's `fmt`. Where Go would print a complaint into the text, this fails.

use std::iter::repeat_n;

use super::Call;
use crate::error::{Fault, Result};
use crate::run::{Arena, Number, Val, scientific, shortest, utf8};

/// The greatest width or precision.
const WIDEST: usize = 10_000;

struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

pub(super) fn format<'a>(template: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let (mut rest, mut values, arena) = (template.str()?, call.values(), call.arena());
    let text = arena.write(|out| {
        while let Some((before, after)) = rest.split_once('%') {
            out.extend_from_slice(before.as_bytes());
            rest = after;
            match Verb::take(&mut rest)? {
                Verb { letter: '%', .. } => out.push(b'%'),
                verb => {
                    let value = values.next().ok_or_else(|| Fault::new("there are more verbs than values"))??;
                    verb.write(value, arena, out)?;
                }
            }
            arena.afford(out.len())?;
        }
        out.extend_from_slice(rest.as_bytes());
        Ok(())
    })?;
    if values.next().is_some() { Err(Fault::new("there are more values than verbs")) } else { Ok(Val::Text(text)) }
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
            let size = if digits.is_empty() { Some(0) } else { digits.parse().ok().filter(|&size| size <= WIDEST) };
            size.ok_or_else(|| Fault::new(format_args!("a width or precision must be a number up to {WIDEST}")))
        };
        let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(width, rest)| (width, Some(rest)));
        let mut chars = rest.chars();
        let letter = chars.next().ok_or_else(|| Fault::new("the text ends within a verb"))?;
        *rest = chars.as_str();
        Ok(Self { flags, width: size(width)?, precision: precision.map(size).transpose()?, letter })
    }

    fn write(&self, value: Val<'a>, arena: &Arena<'a>, out: &mut Vec<u8>) -> Result<()> {
        let text = self.spell(value, arena)?;
        let (sign, body) = match text.strip_prefix('-') {
            _ if !value.is_number() => ("", &*text),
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

    fn spell(&self, value: Val<'a>, arena: &Arena<'a>) -> Result<String> {
        let float = || Number::of(value).map(Number::float);
        let cut = |text: &str| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>();
        Ok(match (self.letter, self.precision) {
            ('s', _) => cut(value.str()?),
            ('v', None) => utf8(value.spelled(arena)?)?.into(),
            ('q', _) => format!("{:?}", cut(value.str()?)),
            ('t', _) => value.bool()?.to_string(),
            ('f' | 'F', precision)
                if value.is_number()
                    && let Ok(whole) = Number::whole(value) =>
            {
                format!("{whole}{}", &format!("{:.*}", precision.unwrap_or(6), 0.0)[1..])
            }
            ('f' | 'F', precision) => format!("{:.*}", precision.unwrap_or(6), float()?),
            ('e', precision) => scientific(&format!("{:.*e}", precision.unwrap_or(6), float()?)),
            ('g', None) => shortest(float()?),
            ('x', None) if let Some(bytes) = value.as_bytes() => hex::encode(bytes),
            ('X', None) if let Some(bytes) = value.as_bytes() => hex::encode_upper(bytes),
            ('d' | 'x' | 'X' | 'o' | 'b', least) => {
                let whole = Number::whole(value)?;
                let (sign, size, least) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs(), least.unwrap_or(0));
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
                return Err(Fault::new(format_args!("the verb `%{}`{form} is not supported", letter.escape_debug())));
            }
        })
    }
}
