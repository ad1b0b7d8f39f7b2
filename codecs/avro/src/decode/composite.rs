//! Reads a record that stands for a single value.

use schemaduct_value::Result;
use schemaduct_value::connect::{Parts, Slot};

use super::input::Input;
use crate::schema::Composite;

pub(super) fn parts<'a>(Composite { layout, fields }: &Composite, input: &mut Input<'a>) -> Result<Parts<'a>> {
    let mut parts = Parts::default();
    for ((_, slot), field) in layout.fields().iter().zip(fields) {
        match *slot {
            _ if field.null_branch.is_some() && field.null_branch.as_ref() == Some(input.choice(&[0, 1], "union")?) => {
            }
            Slot::Number(at) => parts.numbers[at] = Some(input.integer(field.is_long)?),
            Slot::Text(at) | Slot::Bytes(at) => parts.bytes[at] = Some(input.sized()?.bytes()),
        }
    }
    Ok(parts)
}
