//! Arrays. Lists within lists are further dimensions, unless the items themselves can be lists.

use schemaduct_value::{Datum, Error, Result};

use super::{Encoder, SqlType, unexpected, unwrapped};

const MAX_DIMENSIONS: usize = 6;

impl Encoder {
    pub(super) fn write_array(
        &self,
        item: &SqlType,
        item_oid: u32,
        value: &Datum<'_>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Datum::List(items) = *value else { return Err(unexpected(value, "a list")) };
        let takes_lists = matches!(item, SqlType::Json | SqlType::Jsonb | SqlType::Array { .. } | SqlType::Literal(_));
        let (mut lengths, mut count, mut first) = ([0; MAX_DIMENSIONS], 0, Some(items));
        while let Some(list) = first {
            *lengths.get_mut(count).ok_or_else(|| Error::mismatch("an array has at most six dimensions"))? = list.len();
            count += 1;
            first = match list.first().map(unwrapped) {
                Some(Datum::List([])) if !takes_lists => {
                    return Err(Error::mismatch("an array cannot keep an empty list within a list"));
                }
                Some(Datum::List(inner)) if !takes_lists => Some(inner),
                _ => None,
            };
        }
        let lengths = &lengths[..if items.is_empty() { 0 } else { count }];
        // The server finds out for itself whether there are nulls.
        [lengths.len() as u32, 0, item_oid].into_iter().for_each(|word| out.extend(word.to_be_bytes()));
        // Each dimension counts from 1.
        lengths.iter().flat_map(|&length| [length as u32, 1]).for_each(|word| out.extend(word.to_be_bytes()));
        self.write_items(item, items, lengths.get(1..).unwrap_or_default(), takes_lists, out)
    }

    /// `inner` has the lengths of the dimensions within each of `items`.
    fn write_items(
        &self,
        item: &SqlType,
        items: &[Datum<'_>],
        inner: &[usize],
        takes_lists: bool,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for (index, value) in items.iter().enumerate() {
            let written = match (inner, unwrapped(value)) {
                ([length, inner @ ..], Datum::List(list)) if list.len() == *length => {
                    self.write_items(item, list, inner, takes_lists, out)
                }
                ([], bare) if takes_lists || !matches!(bare, Datum::List(_)) => self.field(item, value, out),
                _ => Err(Error::mismatch("the lists within an array must all have the same length")),
            };
            written.map_err(|error| error.in_item(index))?;
        }
        Ok(())
    }
}
