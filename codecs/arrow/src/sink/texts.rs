//! The texts that a [column of dates or times](crate::text_time) would not give back.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use arrow_schema::ArrowError;
use schemaduct_value::Result;

use crate::text_time::TimeColumn;

pub(super) struct Texts {
    kind: TimeColumn,
    kept: Vec<Kept>,
    /// The texts, end to end.
    bytes: Vec<u8>,
}

struct Kept {
    row: usize,
    start: usize,
    is_cut: bool,
}

impl Texts {
    pub(super) fn new(kind: TimeColumn) -> Self {
        Self { kind, kept: Vec::new(), bytes: Vec::new() }
    }

    /// The ticks of the text in `row`, which is kept unless they print as it.
    pub(super) fn push(&mut self, row: usize, text: &[u8]) -> Result<i64> {
        let (ticks, start) = (self.kind.parse(text)?, self.bytes.len());
        self.kind.print(ticks.count, self.kind.tick(), &mut self.bytes);
        let is_usual = self.bytes[start..] == *text;
        self.bytes.truncate(start);
        if !is_usual {
            self.kept.push(Kept { row, start, is_cut: ticks.is_cut });
            self.bytes.extend_from_slice(text);
        }
        Ok(ticks.count)
    }

    /// Forgets the rows from `first` on.
    pub(super) fn truncate(&mut self, first: usize) {
        while let Some(last) = self.kept.pop_if(|kept| kept.row >= first) {
            self.bytes.truncate(last.start);
        }
    }

    /// How many have an offset, or digits finer than the column's.
    pub(super) fn cut(&self) -> u64 {
        self.kept.iter().filter(|kept| kept.is_cut).count() as u64
    }

    /// An array of so many rows, unless no text was kept.
    pub(super) fn array(&self, rows: usize) -> Result<Option<ArrayRef>, ArrowError> {
        if self.kept.is_empty() {
            return Ok(None);
        }
        let all = str::from_utf8(&self.bytes)?;
        let (mut builder, mut next) = (StringBuilder::with_capacity(rows, all.len()), 0);
        for (kept, end) in self.kept.iter().zip(self.kept[1..].iter().map(|kept| kept.start).chain([all.len()])) {
            builder.append_nulls(kept.row - std::mem::replace(&mut next, kept.row + 1));
            builder.append_value(all.get(kept.start..end).unwrap_or_default());
        }
        builder.append_nulls(rows - next);
        Ok(Some(Arc::new(builder.finish())))
    }
}
