//! Encodes a value that is no message, list or map.

use schemaduct_value::{Result, Scalar, Source, Span, accept, excerpt, varint};

use super::Writer;
use crate::plan::{Enum, Field, FieldType, Plain, Presence};
use crate::wire::{self, FIXED64, Raw, VARINT};

/// What was written for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Written {
    Zero,
    Other,
    /// Nothing, for an unknown enum name that is dropped.
    Nothing,
}

impl Written {
    #[inline]
    fn of(bits_or_len: u64) -> Self {
        if bits_or_len == 0 { Self::Zero } else { Self::Other }
    }

    /// Takes back the singular field that begins at `start`, unless it belongs on the wire.
    #[inline(always)]
    pub(super) fn settle(self, field: &Field, out: &mut Vec<u8>, start: usize) {
        if self == Self::Nothing || (self == Self::Zero) & (field.presence == Presence::Implicit) {
            out.truncate(start);
        }
    }
}

impl<'a, S: Source> Writer<'a, S> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn scalar(&mut self, field: &'a Field) -> Result<Written> {
        let kind = match field.kind {
            FieldType::String => Plain::String,
            FieldType::Double => Plain::Double,
            FieldType::Bool => Plain::Bool,
            FieldType::Int32 => Plain::Int32,
            FieldType::Int64 => Plain::Int64,
            _ => return self.other_scalar(field),
        };
        plain(self.source, self.out, kind, field.tag)
    }

    /// The less common kinds, kept apart so that the loops which inline [`Self::value`] stay small.
    #[inline(never)]
    fn other_scalar(&mut self, field: &'a Field) -> Result<Written> {
        let bits = match field.kind {
            FieldType::Float => float_bits(self.source)?,
            FieldType::JsonNumber => double_bits(self.source)?,
            FieldType::JsonNull => u64::from(!self.source.null()),
            FieldType::Uint32 => accept::integer::<u32>(self.source)?.into(),
            FieldType::Uint64 => accept::integer::<u64>(self.source)?,
            FieldType::Sint32 => varint::zigzag(accept::integer::<i32>(self.source)?.into()),
            FieldType::Sint64 => varint::zigzag(accept::integer::<i64>(self.source)?),
            FieldType::Enum(index) => match self.enumeration(&self.plan.enums[index as usize])? {
                Some(number) => number as u64,
                None => return Ok(Written::Nothing),
            },
            FieldType::UncheckedString => return self.unchecked_string(),
            _ => return self.bytes(),
        };
        write_number(self.out, field.tag, bits);
        Ok(Written::of(bits))
    }

    fn bytes(&mut self) -> Result<Written> {
        let (value, content) = (self.source.mark(), self.open_length());
        if let Err(error) = accept::bytes(self.source, self.out) {
            self.source.rewind(value);
            self.loose_base64().ok_or(error)?;
        }
        Ok(Written::of(self.close_length(content) as u64))
    }

    /// Canonical JSON also allows base64 whose last digit has bits to spare that are not zero.
    #[cold]
    fn loose_base64(&mut self) -> Option<()> {
        let text = self.source.string().filter(|_| !self.plan.options.is_lossless())?;
        let standard = text.bytes().iter().map(|&digit| match digit {
            b'-' => b'+',
            b'_' => b'/',
            _ => digit,
        });
        self.scratch.moved.clear();
        self.scratch.moved.extend(standard);
        self.out.extend_from_slice(base64_simd::forgiving_decode_inplace(&mut self.scratch.moved).ok()?);
        Some(())
    }

    fn unchecked_string(&mut self) -> Result<Written> {
        accept::unwrap_branch(self.source)?;
        if self.source.object_kind().is_none() || !self.plan.options.is_lossless() {
            return string(self.source, self.out);
        }
        let (value, mut object) = (self.source.mark(), self.source.begin_object()?);
        let wanted = self.plan.labels.bytes.text().as_bytes();
        if self.source.next_key(&mut object)?.is_some_and(|key| key.bytes() == wanted) {
            let written = self.bytes()?;
            if self.source.next_key(&mut object)?.is_none() {
                return Ok(written);
            }
        }
        self.source.rewind(value);
        string(self.source, self.out)
    }

    /// The number of an enum value, or `None` for an unknown one that is dropped.
    #[inline]
    fn enumeration(&mut self, enumeration: &Enum) -> Result<Option<i32>> {
        let Enum { name, values, by_name, .. } = enumeration;
        let mark = self.source.mark();
        if let Some(symbol) = self.source.string()
            && let Some(position) = by_name.get(symbol)
        {
            return Ok(Some(values[position].0));
        }
        self.source.rewind(mark);
        let drops_unknown = self.plan.options.drop_unknown && !self.has_columns();
        let wanted = format_args!("a value of {name}");
        let unknown = |value: String| if drops_unknown { Ok(None) } else { Err(by_name.unknown(value, wanted)) };
        let numbered = |number: i32| match enumeration.label(number) {
            None if enumeration.is_closed => unknown(number.to_string()),
            _ => Ok(Some(number)),
        };
        accept::convert(self.source, wanted, |value| {
            Some(match value {
                _ if let Some(position) = by_name.find(value) => Ok(Some(values[position].0)),
                Scalar::Symbol(text) | Scalar::String(text) | Scalar::Text(text) => match text.bytes() {
                    digits @ [b'-' | b'0'..=b'9', ..] => accept::integer_text(digits).and_then(numbered),
                    symbol => unknown(excerpt(symbol)),
                },
                Scalar::Int(_) | Scalar::UInt(_) | Scalar::Number(_) | Scalar::Exact(_) | Scalar::Computed(_) => {
                    accept::integer_of(value)?.and_then(numbered)
                }
                Scalar::Null if enumeration.is_null => Ok(Some(0)),
                _ => return None,
            })
        })
    }
}

/// Writes a length and a string.
#[cfg_attr(not(debug_assertions), inline(always))]
fn string(source: &mut impl Source, out: &mut Vec<u8>) -> Result<Written> {
    match source.string() {
        Some(text) => Ok(Written::of(write_text(out, text).bits)),
        None => converted_string(source, out).map(Written::of),
    }
}

/// Returns the length.
#[inline(never)]
fn converted_string(source: &mut impl Source, out: &mut Vec<u8>) -> Result<u64> {
    out.push(0);
    let content = out.len();
    accept::string(source, out)?;
    let len = (out.len() - content) as u64;
    varint::patch(out, content - 1, len);
    Ok(len)
}

/// Writes a value of one of the commonest kinds. An integer takes the wire type of `tag`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn plain(source: &mut impl Source, out: &mut Vec<u8>, kind: Plain, tag: u32) -> Result<Written> {
    let bits = match kind {
        Plain::String => return string(source, out),
        Plain::Double => {
            let bits = double_bits(source)?;
            out.extend_from_slice(&bits.to_le_bytes());
            return Ok(Written::of(bits));
        }
        Plain::Bool => {
            let value = accept::boolean(source)?;
            out.push(value.into());
            return Ok(Written::of(value.into()));
        }
        Plain::Int32 => int32_bits(source)?,
        Plain::Int64 => int64_bits(source)?,
    };
    write_number(out, tag, bits);
    Ok(Written::of(bits))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn double_bits(source: &mut impl Source) -> Result<u64> {
    accept::double(source).map(f64::to_bits)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn float_bits(source: &mut impl Source) -> Result<u64> {
    accept::float(source).map(|value| value.to_bits().into())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn int32_bits(source: &mut impl Source) -> Result<u64> {
    accept::integer::<i32>(source).map(|value| value as u64)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn int64_bits(source: &mut impl Source) -> Result<u64> {
    accept::integer::<i64>(source).map(|value| value as u64)
}

/// Writes a length and the text, and returns where the text lies.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write_text(out: &mut Vec<u8>, text: Span<'_>) -> Raw {
    text.append_after(text.len(), out);
    Raw { bits: text.len() as u64, at: out.len() - text.len() }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write_number(out: &mut Vec<u8>, tag: u32, bits: u64) {
    match wire::wire_type(tag) {
        VARINT => varint::write_any(out, bits),
        FIXED64 => out.extend_from_slice(&bits.to_le_bytes()),
        _ => out.extend_from_slice(&(bits as u32).to_le_bytes()),
    }
}
