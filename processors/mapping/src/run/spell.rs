//! Values as text, spelled as Benthos spells them, so that keys and hashes made from that text agree with its own.

use std::iter::repeat_n;

use schemaduct_value::JsonSink;

use super::val::sorted;
use super::{Arena, Number, Val};
use crate::error::Result;
use crate::time::Layout;

/// How JSON is laid out. Its keys are always sorted.
pub(crate) struct JsonStyle<'a> {
    pub(crate) indent: Option<&'a [u8]>,
    pub(crate) escapes_html: bool,
}

impl<'a> Val<'a> {
    /// Strings and bytes as they are, and the rest as text.
    #[inline]
    pub(crate) fn spelled(self, arena: &Arena<'a>) -> Result<&'a [u8]> {
        self.as_bytes().map_or_else(|| arena.write(|out| self.spell(arena, out)), Ok)
    }

    /// A string, bytes, or the text of a timestamp.
    #[inline]
    pub(crate) fn spelled_time(self, arena: &Arena<'a>) -> Result<&'a [u8]> {
        if matches!(self, Self::Time(_)) { self.spelled(arena) } else { self.bytes() }
    }

    pub(crate) fn spell(self, arena: &Arena<'a>, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) | Self::Typed(&(_, bytes)) => out.extend_from_slice(bytes),
            Self::Float(_) | Self::Double(_) => out.extend_from_slice(shortest(Number::of(self)?.float()).as_bytes()),
            Self::Time(moment) => Layout::rfc_3339().format(moment, out)?,
            _ => JsonStyle { indent: None, escapes_html: true }.write(self, arena, out, 0)?,
        }
        arena.afford(out.len())
    }
}

impl JsonStyle<'_> {
    pub(crate) fn write<'a>(&self, value: Val<'a>, arena: &Arena<'a>, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        match value {
            Val::List(items @ [_, ..]) => {
                arena.limits.check_nesting(depth + 1)?;
                for (at, item) in items.iter().enumerate() {
                    out.push(if at == 0 { b'[' } else { b',' });
                    self.break_line(arena, out, depth + 1)?;
                    self.write(*item, arena, out, depth + 1)?;
                }
                self.break_line(arena, out, depth)?;
                out.push(b']');
            }
            Val::Object(members @ [_, ..]) => {
                arena.limits.check_nesting(depth + 1)?;
                for (at, &(key, value)) in sorted(members, arena)?.iter().enumerate() {
                    out.push(if at == 0 { b'{' } else { b',' });
                    self.break_line(arena, out, depth + 1)?;
                    self.write_leaf(Val::Text(key), arena, out)?;
                    out.extend_from_slice(if self.indent.is_some() { b": " } else { b":" });
                    self.write(value, arena, out, depth + 1)?;
                }
                self.break_line(arena, out, depth)?;
                out.push(b'}');
            }
            _ => self.write_leaf(value, arena, out)?,
        }
        arena.afford(out.len())
    }

    fn write_leaf<'a>(&self, value: Val<'a>, arena: &Arena<'a>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match value {
            Val::Time(_) => Val::Text(value.spelled(arena)?).print(&mut JsonSink::new(out), arena, 0)?,
            Val::Float(_) | Val::Double(_)
                if let number = Number::of(value)?.float()
                    && number.is_finite() =>
            {
                let text = match number.abs() {
                    0.0 | 1e-6..1e21 => number.to_string(),
                    1e21.. => scientific(&format!("{number:e}")),
                    _ => format!("{number:e}"),
                };
                out.extend_from_slice(text.as_bytes());
            }
            _ => value.print(&mut JsonSink::new(out), arena, 0)?,
        }
        if out[start..].iter().any(|byte| matches!(byte, b'<' | b'>' | b'&' | 0xe2)) {
            for c in String::from_utf8_lossy(&out.split_off(start)).chars() {
                if matches!(c, '\u{2028}' | '\u{2029}') || (self.escapes_html && matches!(c, '<' | '>' | '&')) {
                    out.extend_from_slice(format!("\\u{:04x}", u32::from(c)).as_bytes());
                } else {
                    out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
        }
        Ok(())
    }

    fn break_line(&self, arena: &Arena<'_>, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        if let Some(indent) = self.indent {
            arena.afford(indent.len().saturating_mul(depth))?;
            out.push(b'\n');
            out.extend(repeat_n(indent, depth).flatten());
        }
        Ok(())
    }
}

/// Go's `%g`.
pub(crate) fn shortest(value: f64) -> String {
    match value.abs() {
        0.0 | 1e-4..1e6 => value.to_string(),
        f64::INFINITY => if value > 0.0 { "+Inf" } else { "-Inf" }.into(),
        _ => scientific(&format!("{value:e}")),
    }
}

/// Gives Rust's `1e6` the sign and the two digits of Go's `1e+06`.
pub(crate) fn scientific(text: &str) -> String {
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text.into(),
    }
}
