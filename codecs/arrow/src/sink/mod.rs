//! Columns as a sink.
//!
//! Each value is one store into a cell that began as zero, so what is null or absent costs nothing, at any depth, and
//! a bad row is undone by zeroing its cells. [`Column::finish`] turns the cells into Arrow's buffers.

mod column;
mod texts;

use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_buffer::i256;
use arrow_schema::{ArrowError, DataType, SchemaRef};
use schemaduct_value::{self as value, Decimal, Error, Label, ObjectKind, Scalar, Sink, Span, Temporal, Unit, accept};

use crate::{Columns, Decoded, Result, RowError};
use column::{Column, Remainders, Shape};

const ROOT: usize = 0;

pub(crate) struct ColumnSink {
    schema: SchemaRef,
    /// The root struct comes first, and the children of each column are next to each other.
    columns: Vec<Column>,
    place: Place,
    checks_text: bool,
    /// Whether any column has times that are given as text.
    has_texts: bool,
    /// Whether either of those holds, so that strings take the slow way.
    inspects_text: bool,
}

/// Where the next value goes.
#[derive(Clone, Copy, Default)]
struct Place {
    column: usize,
    /// Within a list or a map, the items of all its rows are counted.
    row: usize,
    /// The innermost open container, and its first child.
    open: usize,
    first_child: usize,
    /// The bytes that the record has taken.
    size: usize,
}

/// What cannot be worked out of a [`Place`] at the root or between the items of a list, which is where readers mark.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    row: usize,
    open: usize,
    size: usize,
}

impl ColumnSink {
    pub(crate) fn new(layout: &Columns) -> Self {
        let (mut columns, mut layouts) = (vec![Column::new(&layout.root, ROOT, ROOT)], vec![&layout.root]);
        let mut next = ROOT;
        while next < columns.len() {
            let (first, children) = (columns.len(), &layouts[next].children);
            columns.extend(children.iter().map(|child| Column::new(child, next, first)));
            layouts.extend(children);
            columns[next].children = first..columns.len();
            next += 1;
        }
        for at in (ROOT..columns.len()).rev() {
            columns[at].weight = columns[columns[at].children.clone()].iter().map(Column::size_of_row).sum();
        }
        let has_texts = columns.iter().any(|column| column.texts.is_some());
        Self {
            has_texts,
            inspects_text: has_texts,
            schema: layout.arrow_schema().clone(),
            columns,
            place: Place::default(),
            checks_text: false,
        }
    }

    /// Makes a batch of the rows that `read` accepts. It must roll a bad one back.
    pub(crate) fn fill<T>(
        &mut self,
        rows: impl Iterator<Item = T> + Clone,
        mut read: impl FnMut(T, &mut Self) -> value::Result<()>,
    ) -> Result<Decoded> {
        // Arrow checks a whole column of text at once, so the strings are checked one by one only to find a bad one.
        Ok(self.attempt(rows.clone(), &mut read, false).or_else(|_| self.attempt(rows, &mut read, true))?)
    }

    #[inline(never)]
    fn attempt<T>(
        &mut self,
        rows: impl Iterator<Item = T>,
        read: &mut impl FnMut(T, &mut Self) -> value::Result<()>,
        checks_text: bool,
    ) -> Result<Decoded, ArrowError> {
        (self.place, self.checks_text) = (Place::default(), checks_text);
        self.inspects_text = checks_text || self.has_texts;
        let mut failures = Vec::new();
        for (row, value) in rows.enumerate() {
            self.place.size = 0;
            match read(value, self) {
                Ok(()) => self.place.row += 1,
                Err(cause) => failures.push(RowError { row, cause }),
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.place.row));
        let mut remainders = Remainders::default();
        let arrays = Column::finish_children(&mut self.columns, ROOT, self.place.row, &mut remainders);
        let arrays = arrays.inspect_err(|_| self.columns.iter_mut().for_each(Column::reset))?;
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?;
        Ok(Decoded { batch, failures, cut_timestamps: remainders.cut, nanos: remainders.arrays })
    }

    #[inline(always)]
    fn put(&mut self, bits: u64) {
        self.columns[self.place.column].set(self.place.row, bits);
    }

    #[inline(always)]
    fn append(&mut self, bytes: Span<'_>) {
        let column = &mut self.columns[self.place.column];
        column.set(self.place.row, bytes.len() as u64);
        bytes.append_to(&mut column.bytes);
        self.place.size += bytes.len();
    }

    #[inline(always)]
    fn begin(&mut self) {
        let (column, place) = (&mut self.columns[self.place.column], &mut self.place);
        if column.shape == Shape::Repeated {
            // It stands before the first item, which may be before row 0.
            column.open_row = std::mem::replace(&mut place.row, column.items.wrapping_sub(1));
        } else {
            column.set_valid(place.row);
        }
        (place.open, place.first_child, place.column) = (place.column, column.children.start, column.children.start);
    }

    #[inline(always)]
    fn end(&mut self) {
        let (column, place) = (&mut self.columns[self.place.open], &mut self.place);
        if column.shape == Shape::Repeated {
            let items = std::mem::replace(&mut place.row, column.open_row).wrapping_add(1);
            column.set(place.row, (items - column.items) as u64);
            column.items = items;
        }
        (place.column, place.open, place.first_child) = (place.open, column.parent, column.first_sibling);
    }

    /// Undoes the record in `row`, or in a list the items after `row`.
    #[cold]
    fn undo(&mut self, open: usize, row: usize) {
        while self.place.open != open {
            self.end();
        }
        let first = if open == ROOT { row } else { row.wrapping_add(1) };
        self.clear_children(open, first..self.place.row.wrapping_add(1));
        (self.place.row, self.place.column) = (row, if open == ROOT { ROOT } else { self.place.first_child });
    }

    /// Undoes these rows, which are the last, in all the children of a column.
    fn clear_children(&mut self, parent: usize, rows: Range<usize>) {
        for at in self.columns[parent].children.clone() {
            let inner = self.columns[at].clear(rows.clone());
            self.clear_children(at, inner);
        }
    }

    #[inline(always)]
    fn string(&mut self, text: Span<'_>) -> value::Result<()> {
        if self.inspects_text {
            return self.inspected_string(text);
        }
        self.append(text);
        Ok(())
    }

    #[inline(never)]
    fn inspected_string(&mut self, text: Span<'_>) -> value::Result<()> {
        if self.checks_text {
            check_text(text.bytes())?;
        }
        match &mut self.columns[self.place.column].texts {
            Some(texts) => {
                let ticks = texts.push(self.place.row, text.bytes())?;
                self.put(ticks as u64);
                self.place.size += text.len();
            }
            None => self.append(text),
        }
        Ok(())
    }

    /// A decimal whose scale varies, or that has too many digits for Arrow, is kept as its text.
    #[inline(never)]
    fn decimal_text(&mut self, value: Decimal<'_>) {
        let column = &mut self.columns[self.place.column];
        let start = column.bytes.len();
        value.print(&mut column.bytes);
        let len = column.bytes.len() - start;
        column.set(self.place.row, len as u64);
        self.place.size += len;
    }

    #[inline]
    fn decimal(&mut self, unscaled: &[u8]) -> value::Result<()> {
        let column = &self.columns[self.place.column];
        let value = widen(unscaled)?.filter(|value| value.checked_abs().is_some_and(|size| size < column.bound));
        let refuse = || Error::mismatch(format_args!("the value has too many digits for {}", column.field.data_type()));
        let bytes = value.ok_or_else(refuse)?.to_le_bytes();
        self.append(Span::prefix(&bytes, column.width).expect("a decimal takes at most 32 bytes"));
        Ok(())
    }

    #[inline]
    fn timestamp(&mut self, value: Temporal) -> value::Result<()> {
        let column = &mut self.columns[self.place.column];
        let ticks = match &mut column.nanos {
            None => value.to_ticks(Unit::Nanos)?,
            Some(nanos) => {
                if let lost @ 1.. = value.nanos() % 1_000 {
                    nanos.resize(self.place.row, 0);
                    nanos.push(lost as i16);
                }
                value.seconds() * 1_000_000 + i64::from(value.nanos() / 1_000)
            }
        };
        self.put(ticks as u64);
        Ok(())
    }

    #[inline(never)]
    fn number_key(&mut self, key: &[u8]) -> value::Result<()> {
        let bits = match self.columns[self.place.column].field.data_type() {
            DataType::Boolean => (key == b"true").into(),
            _ => accept::integer_text::<i128>(key)? as u64,
        };
        self.put(bits);
        Ok(())
    }
}

impl Sink for ColumnSink {
    type Mark = Mark;

    #[inline(always)]
    fn mark(&self) -> Mark {
        let Place { row, open, size, .. } = self.place;
        Mark { row, open, size }
    }

    #[inline(always)]
    fn roll_back(&mut self, Mark { row, open, size }: Mark) {
        self.undo(open, row);
        self.place.size = size;
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.place.size
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, value: Scalar<'_>) -> value::Result<()> {
        match value {
            Scalar::Null => {}
            Scalar::Bool(value) => self.put(value.into()),
            Scalar::Int(value) => self.put(value as u64),
            Scalar::UInt(value) => self.put(value),
            Scalar::Float(value) => self.put(value.to_bits().into()),
            Scalar::Double(value) => self.put(value.to_bits()),
            Scalar::String(text) => return self.string(text),
            Scalar::Symbol(bytes) | Scalar::Bytes(bytes) => self.append(bytes),
            Scalar::Decimal(value) if self.columns[self.place.column].width == 0 => self.decimal_text(value),
            Scalar::Decimal(value) => return self.decimal(value.unscaled()),
            Scalar::Temporal(value) => match value.unit() {
                Some(unit) => self.put(value.to_ticks(unit)? as u64),
                None => return self.timestamp(value),
            },
            Scalar::Uuid(_) | Scalar::Text(_) | Scalar::Number(_) | Scalar::Exact(_) | Scalar::Computed(_) => {
                unreachable!("plans for columns give no such value")
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn begin_object(&mut self, _: ObjectKind, _: usize) {
        self.begin();
    }

    #[inline(always)]
    fn field(&mut self, field: &Label) {
        self.place.column = self.place.first_child + field.index();
    }

    #[inline(always)]
    fn key(&mut self, key: Span<'_>) -> value::Result<()> {
        self.item();
        self.place.column = self.place.first_child;
        if self.columns[self.place.column].shape == Shape::Bytes {
            self.string(key)?;
        } else {
            self.number_key(key.bytes())?;
        }
        self.place.column += 1;
        Ok(())
    }

    #[inline(always)]
    fn end_object(&mut self) {
        self.end();
    }

    #[inline(always)]
    fn begin_list(&mut self, _: usize) {
        self.begin();
    }

    #[inline(always)]
    fn item(&mut self) {
        self.place.row = self.place.row.wrapping_add(1);
        self.place.size += self.columns[self.place.open].weight;
    }

    #[inline(always)]
    fn end_list(&mut self) {
        self.end();
    }
}

#[cold]
fn check_text(text: &[u8]) -> value::Result<()> {
    value::Text::from_utf8(text.into()).map(drop)
}

/// The value of big-endian two's complement, unless it takes over 256 bits.
#[inline]
fn widen(bytes: &[u8]) -> value::Result<Option<i256>> {
    let is_negative = *bytes.first().ok_or_else(|| Error::malformed("a decimal needs at least one byte"))? >= 0x80;
    if bytes.len() <= 16 {
        return Ok(Some(i256::from_i128(
            bytes.iter().fold(-i128::from(is_negative), |value, &byte| value << 8 | i128::from(byte)),
        )));
    }
    let sign = if is_negative { 0xff } else { 0 };
    let (padding, digits) = bytes.split_at(bytes.len().saturating_sub(32));
    let mut wide = [sign; 32];
    wide[32 - digits.len()..].copy_from_slice(digits);
    let value = i256::from_be_bytes(wide);
    Ok((value.is_negative() == is_negative && padding.iter().all(|&byte| byte == sign)).then_some(value))
}
