//! The messages in which Kafka Connect's converter keeps decimals, dates and times.

use schemaduct_value::connect::DecimalType;
use schemaduct_value::{Decimal, Error, Result, Scalar, Sink, Temporal, TemporalType};

use super::reader::Reader;
use super::{Occurrences, ReadResult};
use crate::plan::{Message, Single};
use crate::wire::Raw;

impl<'a, S: Sink, O: Occurrences<'a>> Reader<'a, '_, S, O> {
    /// Puts out the value that a message stands for, if an encoder would make the same message of it. Any other is an
    /// object, which a column cannot hold.
    #[inline(never)]
    pub(super) fn joined(&mut self, message: &'a Message, single: Single, content: Raw, rest: O::Rest) -> ReadResult {
        let (unknown_from, is_for_columns) = (self.context.scratch.unknown.len(), self.context.plan.is_for_columns());
        let mut values = O::open(&mut self.context, message, content, rest.clone())?;
        let mut fields = [Raw { bits: 0, at: content.at }; 4];
        while let Some(next) = values.next(&mut self.context, message)? {
            fields[next.position] = next.value;
        }
        values.close(&mut self.context);
        if self.context.scratch.unknown.len() > unknown_from {
            if is_for_columns {
                return Err(self.no_room(message, unknown_from, content.at));
            }
            self.context.scratch.unknown.truncate(unknown_from);
            return self.object(message, content, rest);
        }
        let mut rescaled = Vec::new();
        let joined = match (join(single, fields, self.context.input, is_for_columns), message.decimal) {
            (Ok(Some(Scalar::Decimal(value))), Some(declared)) if !fits(value, declared) => {
                if is_for_columns {
                    rescale(value, declared, &mut rescaled).map(Some)
                } else {
                    Ok(None)
                }
            }
            (joined, _) => joined,
        };
        match joined {
            Ok(Some(Scalar::Decimal(value))) => Ok(self.sink.scalar(Scalar::Decimal(value))?),
            Ok(Some(Scalar::Temporal(value))) => Ok(self.sink.scalar(Scalar::Temporal(value))?),
            Err(error) if is_for_columns => Err(error.followed_by(" (`connectTypes: false` keeps its fields)").into()),
            _ => self.object(message, content, rest),
        }
    }
}

#[inline]
fn fits(value: Decimal<'_>, DecimalType { precision, scale }: DecimalType) -> bool {
    value.scale() == scale && precision.is_none_or(|precision| value.precision() <= precision)
}

/// The same number with the declared scale, if that keeps all its digits.
#[cold]
fn rescale<'a>(value: Decimal<'_>, declared: DecimalType, unscaled: &'a mut Vec<u8>) -> Result<Scalar<'a>> {
    declared.append_number(Scalar::Decimal(value), unscaled).expect("it takes any decimal")?;
    Decimal::new(unscaled, declared.scale).map(Scalar::Decimal)
}

/// `None` for a decimal whose `precision` says nothing about its value, and is not the one that an encoder would write.
#[inline]
fn join(single: Single, fields: [Raw; 4], input: &[u8], is_for_columns: bool) -> Result<Option<Scalar<'_>>> {
    let [first, second, third, fourth] = fields.map(|field| field.bits as i32);
    let stored =
        |value: Temporal, of: TemporalType| Ok(Scalar::Temporal(Temporal::from_ticks(of, value.to_ticks(of.unit)?)));
    let value = match single {
        Single::Date => stored(Temporal::from_date(first, second, third)?, Single::DATE),
        Single::Time => stored(Temporal::from_time(first, second, third, fourth)?, Single::TIME),
        Single::ScaledDecimal => Decimal::new(fields[1].span(input).bytes(), first).map(Scalar::Decimal),
        Single::BinaryDecimal | Single::TextDecimal => {
            let (decimal, precision) = (Decimal::new(fields[0].span(input).bytes(), third)?, second as u32);
            match decimal.precision() {
                digits if digits == precision => Ok(Scalar::Decimal(decimal)),
                _ if !is_for_columns => return Ok(None),
                digits if precision == 0 || digits < precision => Ok(Scalar::Decimal(decimal)),
                _ => Err(Error::mismatch(format_args!("{decimal} has more digits than its precision of {precision}"))),
            }
        }
    };
    value.map(Some)
}
