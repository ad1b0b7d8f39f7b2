//! The values that a [`Dialect`](crate::Dialect) spells in a way of its own. Our own spelling is taken too, wherever
//! one cannot be mistaken for the other.

use schemaduct_value::{
    Decimal, Error, Kind, Result, Scalar, Source, Spelling, Temporal, TemporalKind, accept, excerpt, varint,
};

use super::plan::Rare;
use super::writer::{Writer, code_points, write_bytes, write_long};
use crate::dialect::DAY_OF_TIMES;

impl<'a, S: Source> Writer<'a, S> {
    /// Writes a value of the type that `rare` writes, in either spelling.
    #[inline(never)]
    pub(super) fn respelled(&mut self, rare: &'a Rare, source: &mut S, out: &mut Vec<u8>) -> Result<()> {
        accept::unwrap_branch(source)?;
        let mark = source.mark();
        if source.kind()? == Kind::Text && self.write_respelled(rare, source.scalar()?, out)? {
            return Ok(());
        }
        source.rewind(mark);
        self.rare(rare, source, out)
    }

    /// Returns false, and has written nothing, if the value is not in the dialect's spelling.
    fn write_respelled(&mut self, rare: &Rare, value: Scalar<'_>, out: &mut Vec<u8>) -> Result<bool> {
        if let Rare::Ticks { wide, temporal_type } = *rare {
            let Some(value) = from_timestamp(value, temporal_type.kind) else { return Ok(false) };
            let ticks = value.to_ticks(temporal_type.unit)?;
            let fits = wide || i32::try_from(ticks).is_ok();
            return Ok(fits.then(|| write_long(out, ticks)).is_some());
        }
        let (Scalar::Text(text) | Scalar::Symbol(text)) = value else { return Ok(false) };
        // What a decoder made of bytes is typed, and leaves no doubt.
        let is_numeral = self.options.accept_numerals && !value.is_typed() && is_numeral(text.bytes());
        let bytes = &mut self.scratch.bytes;
        bytes.clear();
        code_points(text.bytes(), bytes)?;
        let (size, fits) = match *rare {
            Rare::Bytes { size } => (size, true),
            Rare::Uuid => (Some(16), bytes.len() == 16),
            Rare::Duration => (Some(12), true),
            Rare::BigDecimal => (None, is_big_decimal(bytes)),
            Rare::Decimal { size, precision, .. } => {
                (size, size.is_none_or(|size| size as usize == bytes.len()) && is_within(bytes, precision))
            }
            _ => return Ok(false),
        };
        if matches!(rare, Rare::Decimal { .. } | Rare::BigDecimal) {
            match (fits, is_numeral) {
                (true, true) => return Err(ambiguous(text.bytes())),
                (false, false) => return Err(no_decimal(text.bytes())),
                _ => {}
            }
        }
        if fits {
            write_bytes(out, size, |out| {
                out.extend_from_slice(bytes);
                Ok(())
            })?;
        }
        Ok(fits)
    }
}

/// The date, time or local timestamp that a timestamp in UTC stands for.
fn from_timestamp(value: Scalar<'_>, kind: TemporalKind) -> Option<Temporal> {
    let timestamp = match value {
        Scalar::Temporal(value) if value.kind() == TemporalKind::Timestamp => value,
        Scalar::Text(text) | Scalar::String(text) if text.bytes().ends_with(b"Z") => {
            Temporal::parse(TemporalKind::Timestamp, text.bytes(), Spelling::Lenient).ok()?
        }
        _ => return None,
    };
    let origin = if kind == TemporalKind::Time { DAY_OF_TIMES } else { 0 };
    Temporal::new(kind, timestamp.seconds().checked_sub(origin)?, timestamp.nanos())
}

fn is_numeral(text: &[u8]) -> bool {
    text.iter().all(|byte| b"0123456789-+.eE".contains(byte)) && Decimal::parse(text, &mut Vec::new()).is_ok()
}

/// Whether `unscaled` is an integer of at most `precision` digits.
fn is_within(unscaled: &[u8], precision: u32) -> bool {
    let Ok(decimal) = Decimal::new(unscaled, 0) else { return false };
    match decimal.to_i128() {
        Some(value) => value.unsigned_abs().checked_ilog10().is_none_or(|log| log < precision),
        None => Scalar::Decimal(decimal).to_string().trim_start_matches('-').len() <= precision as usize,
    }
}

/// Whether `bytes` are an unscaled value after its length, and then a scale.
fn is_big_decimal(bytes: &[u8]) -> bool {
    let end = || {
        let (length, start) = varint::read(bytes, 0)?;
        let scale_at = start.checked_add(varint::unzigzag(length).try_into().ok()?).filter(|&at| at < bytes.len())?;
        varint::read(bytes, scale_at).map(|(_, end)| end)
    };
    end() == Some(bytes.len())
}

#[cold]
fn ambiguous(text: &[u8]) -> Error {
    Error::mismatch(format_args!(
        "{} may be a number, or the bytes of another one: set `avro.preserve_logical_types` on the encoder, to true \
         for numbers or to false for bytes",
        excerpt(text)
    ))
}

#[cold]
fn no_decimal(text: &[u8]) -> Error {
    Error::mismatch(format_args!("{} is not the bytes of a decimal that fits the field", excerpt(text)))
}
