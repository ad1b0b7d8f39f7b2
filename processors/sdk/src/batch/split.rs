//! Makes a row of each item of a list.

use schemaduct_value::{Kind, Limits, Value};

use super::Batch;
use super::draft::{Draft, value_at};
use super::store::{Entry, Extent, Slot, State, weight};
use crate::{Data, Error, Field, Part, RowError, json};

impl Batch {
    /// Puts in the place of each live row one row for each item of the list at `path` in `part`, with the item where
    /// the list was and its number from 0 in the metadata entry `index`. They keep the row's origin.
    ///
    /// An empty list filters the row, and null leaves it as it is. It fails if the field is anything else or missing,
    /// or if the new rows together would be over the limit on decoded size.
    pub fn split(&mut self, part: Part, path: &[String], index: &str, limits: &Limits) -> Result<(), Error> {
        // The new rows, and how many there are for each row that is still live.
        let (mut pieces, mut counts) = (Vec::new(), Vec::new());
        self.revise(|draft| {
            let first = pieces.len();
            if draft.split(part, path, limits, &mut pieces)? {
                for (number, piece) in pieces[first..].iter_mut().enumerate() {
                    let mut digits = itoa::Buffer::new();
                    piece.last_edit =
                        draft.edits.add(piece.last_edit, &[index], Some(digits.format(number).as_bytes()));
                }
            }
            match pieces.len() - first {
                0 => draft.entry.state = State::Filtered,
                count => counts.push(count),
            }
            Ok(())
        })?;

        let mut entries = Vec::with_capacity(self.entries.len() + pieces.len() - counts.len());
        let (mut pieces, mut counts) = (pieces.into_iter(), counts.into_iter());
        for entry in &self.entries {
            match entry.is_live().then(|| counts.next()).flatten() {
                Some(count) => entries.extend(pieces.by_ref().take(count)),
                None => entries.push(*entry),
            }
        }
        self.entries = entries;
        Ok(())
    }
}

impl Draft<'_> {
    /// Adds the rows that this one becomes to `pieces`, and says whether they are items.
    fn split(
        &mut self,
        part: Part,
        path: &[String],
        limits: &Limits,
        pieces: &mut Vec<Entry>,
    ) -> Result<bool, RowError> {
        let field = || Field::Data(part, path.to_vec());
        let check = |rest: usize, items: usize| {
            let refusal = |error| RowError::record(format_args!("cannot split {}: {error}", field()));
            limits.check_decoded(rest.saturating_mul(items)).map_err(refusal)
        };
        let template = self.entry.shared();
        let mut add = |slot| {
            let mut piece = template;
            piece.slots[part as usize] = slot;
            pieces.push(piece);
        };

        let whole = self.store.data(self.slot(part), self.entry.origin);
        match (whole, whole.descend(part, path)?) {
            (Data::Json(text), Some(Data::Json(list @ [b'[', ..]))) => {
                let (head, tail) = text.split_at(json::offset_of(list, text));
                check(text.len() - list.len(), json::elements(list).count())?;
                for item in json::elements(list) {
                    let start = self.out.len();
                    [head, item, &tail[list.len()..]].iter().for_each(|text| self.out.extend_from_slice(text));
                    add(match &self.out[start..] {
                        b"null" => Slot::Absent,
                        _ => Slot::Json { buffer: self.buffer, extent: Extent::of_output(start..self.out.len())? },
                    });
                }
            }
            (Data::Tree(tree), Some(Data::Tree(list @ Value::List(items)))) => {
                let rest = weight(tree) - weight(list);
                check(rest, items.len())?;
                let mut tree = self.tree_mut(part).map(std::mem::take).unwrap_or_default();
                let Some(Value::List(items)) = value_at(&mut tree, path).map(std::mem::take) else {
                    unreachable!("the list was just found")
                };
                for (mut tree, item) in std::iter::repeat_n(tree, items.len()).zip(items) {
                    *value_at(&mut tree, path).expect("the list was there") = item;
                    add(if matches!(tree, Value::Null) {
                        Slot::Absent
                    } else {
                        self.store.add_tree(tree, rest, false)
                    });
                }
            }
            (_, Some(Data::Absent)) => {
                pieces.push(self.entry);
                return Ok(false);
            }
            (_, Some(Data::Raw(_))) => {
                return Err(RowError::record(format_args!("{} is raw data; decode it first", field())));
            }
            (_, Some(data)) => {
                return Err(RowError::record(format_args!("{} is {}, not {}", field(), data.kind(), Kind::List)));
            }
            (_, None) => return Err(RowError::record(format_args!("the record has no {}", field()))),
        }
        Ok(true)
    }
}
