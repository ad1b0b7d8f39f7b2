//! Writes a record that stands for a single value, from that value.

use schemaduct_value::connect::{Parts, Slot};
use schemaduct_value::{Error, Result};

use super::writer::{write_count, write_long};
use crate::schema::Composite;

pub(super) fn write(Composite { layout, fields }: &Composite, parts: &Parts<'_>, out: &mut Vec<u8>) -> Result<()> {
    for ((label, slot), field) in layout.fields().iter().zip(fields) {
        let (number, bytes) = match *slot {
            Slot::Number(at) => (parts.numbers[at], None),
            Slot::Text(at) | Slot::Bytes(at) => (parts.bytes[at].map(|bytes| bytes.len() as i64), parts.bytes[at]),
        };
        let refuse = |why| Err(Error::mismatch(why).in_field(label.text()));
        match (number, field.null_branch) {
            (Some(number), _) if !field.is_long && i32::try_from(number).is_err() => {
                return refuse("it is out of range for a 32-bit integer");
            }
            (None, None) => return refuse("the value has no such part, and the field cannot be null"),
            (_, None) => {}
            (_, Some(null)) => write_count(out, (null ^ u8::from(number.is_some())).into()),
        }
        number.into_iter().for_each(|number| write_long(out, number));
        out.extend_from_slice(bytes.unwrap_or_default());
    }
    Ok(())
}
