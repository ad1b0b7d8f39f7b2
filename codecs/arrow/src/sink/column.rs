//! One column while it is filled, and its making into an array.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Int16Array, ListArray, MapArray, StringArray, StructArray};
use arrow_array::{make_array, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, i256};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, FieldRef};

use super::texts::Texts;
use crate::columns::{self, children};
use crate::extended::Extended;
use crate::text_time::TimeColumn;

type Result<T> = std::result::Result<T, ArrowError>;

pub(super) struct Column {
    /// For each row, what its [`Shape`] says. Those past the last row are zero.
    cells: Vec<u64>,
    /// For each cell of a nullable column, 1 if it has a value.
    valid: Vec<u8>,
    is_nullable: bool,
    pub(super) bytes: Vec<u8>,
    pub(super) shape: Shape,
    pub(super) children: Range<usize>,
    pub(super) parent: usize,
    pub(super) first_sibling: usize,
    /// The items of all finished lists, and the row of the one that is open.
    pub(super) items: usize,
    pub(super) open_row: usize,
    /// The bytes that one row takes in its children.
    pub(super) weight: usize,
    /// The size of each value, for a decimal or a fixed type.
    pub(super) width: usize,
    /// The size that a decimal stays below.
    pub(super) bound: i256,
    /// For timestamps that are cut to microseconds, what each has lost. It ends with the last that has lost anything.
    pub(super) nanos: Option<Vec<i16>>,
    /// For times that are given as text.
    pub(super) texts: Option<Box<Texts>>,
    extended: Option<Extended>,
    pub(super) field: FieldRef,
}

/// What the columns of a batch had no room for.
#[derive(Default)]
pub(super) struct Remainders {
    pub(super) arrays: Vec<Option<ArrayRef>>,
    /// How many values have lost more than their spelling.
    pub(super) cut: u64,
}

/// What a cell holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// The bits of the value.
    Number,
    /// The length of the value, which is in `bytes`.
    Bytes,
    /// The number of items of a list or a map.
    Repeated,
    /// Nothing.
    Struct,
}

impl Column {
    pub(super) fn new(layout: &columns::Column, parent: usize, first_sibling: usize) -> Self {
        let field = layout.field.clone();
        let (shape, width, digits) = match *field.data_type() {
            DataType::Utf8 | DataType::Binary => (Shape::Bytes, 0, 0),
            DataType::FixedSizeBinary(size) => (Shape::Bytes, size as usize, 0),
            DataType::Decimal128(digits, _) => (Shape::Bytes, 16, digits),
            DataType::Decimal256(digits, _) => (Shape::Bytes, 32, digits),
            DataType::List(_) | DataType::Map(..) => (Shape::Repeated, 0, 0),
            DataType::Struct(_) => (Shape::Struct, 0, 0),
            _ => (Shape::Number, 0, 0),
        };
        Self {
            cells: Vec::new(),
            valid: Vec::new(),
            is_nullable: field.is_nullable(),
            bytes: Vec::new(),
            shape,
            children: 0..0,
            parent,
            first_sibling,
            items: 0,
            open_row: 0,
            weight: 0,
            width,
            bound: i256::from_i128(10).wrapping_pow(digits.into()),
            nanos: layout.is_cut().then(Vec::new),
            texts: TimeColumn::of_field(&field).map(|kind| Texts::new(kind).into()),
            extended: Extended::of(layout),
            field,
        }
    }

    /// The bytes that a row takes, whatever it holds.
    pub(super) fn size_of_row(&self) -> usize {
        size_of::<u64>() + self.width + if self.shape == Shape::Struct { self.weight } else { 0 }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, row: usize, bits: u64) {
        match self.cells.get_mut(row) {
            Some(cell) => *cell = bits,
            None => self.grow(row, bits),
        }
        if let Some(valid) = self.valid.get_mut(row) {
            *valid = 1;
        }
    }

    #[inline(always)]
    pub(super) fn set_valid(&mut self, row: usize) {
        if self.is_nullable {
            self.set(row, 0);
        }
    }

    /// Undoes these rows, which are the last, and returns the rows of its children that belong to them.
    pub(super) fn clear(&mut self, rows: Range<usize>) -> Range<usize> {
        let within = |len: usize| rows.start.min(len)..rows.end.min(len);
        let (cells, valid) = (within(self.cells.len()), within(self.valid.len()));
        let total = self.cells[cells].iter_mut().map(std::mem::take).fold(0, u64::wrapping_add) as usize;
        self.valid[valid].fill(0);
        self.nanos.iter_mut().for_each(|nanos| nanos.truncate(rows.start));
        self.texts.iter_mut().for_each(|texts| texts.truncate(rows.start));
        match self.shape {
            Shape::Bytes => self.bytes.truncate(self.bytes.len() - total),
            Shape::Repeated => {
                self.items -= total;
                return self.items..self.items + total;
            }
            Shape::Number | Shape::Struct => {}
        }
        rows
    }

    pub(super) fn reset(&mut self) {
        self.cells.clear();
        self.valid.clear();
        self.bytes.clear();
        self.nanos.iter_mut().for_each(Vec::clear);
        self.texts.iter_mut().for_each(|texts| texts.truncate(0));
        self.items = 0;
    }

    /// The arrays of the children of a column, which are then empty again.
    pub(super) fn finish_children(
        columns: &mut [Self],
        parent: usize,
        rows: usize,
        remainders: &mut Remainders,
    ) -> Result<Vec<ArrayRef>> {
        columns[parent].children.clone().map(|at| Self::finish(columns, at, rows, remainders)).collect()
    }

    fn finish(columns: &mut [Self], at: usize, rows: usize, remainders: &mut Remainders) -> Result<ArrayRef> {
        let inner_rows = if columns[at].shape == Shape::Repeated { columns[at].items } else { rows };
        let mut inner = Self::finish_children(columns, at, inner_rows, remainders)?;
        let (field, column) = (columns[at].field.clone(), &mut columns[at]);
        column.resize(rows);
        if let Some(lost) = &mut column.nanos {
            lost.resize(if lost.is_empty() { 0 } else { rows }, 0);
            remainders.cut += lost.iter().filter(|&&lost| lost > 0).count() as u64;
            remainders.arrays.push((!lost.is_empty()).then(|| Arc::new(Int16Array::from(std::mem::take(lost))) as _));
        }
        if let Some(extended) = column.extended {
            let days = extended.fold(&mut column.cells);
            remainders.arrays.extend(extended.has_days().then(|| days.map(|days| Arc::new(days) as _)));
        }
        if let Some(texts) = &column.texts {
            remainders.cut += texts.cut();
            remainders.arrays.push(texts.array(rows)?);
        }
        let nulls =
            field.is_nullable().then(|| NullBuffer::new(pack(&column.valid))).filter(|nulls| nulls.null_count() > 0);
        let array: ArrayRef = match field.data_type() {
            DataType::Null => new_null_array(&DataType::Null, rows),
            DataType::Boolean => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| column.cells[row] != 0), nulls))
            }
            DataType::Utf8 => Arc::new(column.text(nulls)?),
            DataType::Binary => Arc::new(BinaryArray::try_new(column.offsets()?, take(&mut column.bytes), nulls)?),
            DataType::Struct(fields) => {
                // The child that pads an empty struct has no column.
                inner.extend(fields[inner.len()..].iter().map(|padding| new_null_array(padding.data_type(), rows)));
                Arc::new(StructArray::try_new_with_length(fields.clone(), inner, nulls, rows)?)
            }
            DataType::List(item) => {
                Arc::new(ListArray::try_new(item.clone(), column.offsets()?, inner.remove(0), nulls)?)
            }
            DataType::Map(entries, _) => {
                let pairs = StructArray::try_new(children(field.data_type()), inner, None)?;
                Arc::new(MapArray::try_new(entries.clone(), column.offsets()?, pairs, nulls, false)?)
            }
            fixed_width => {
                let values = match (column.shape, fixed_width.primitive_width()) {
                    (Shape::Bytes, _) => column.spread(),
                    (_, Some(4)) => Buffer::from_vec(column.cells.iter().map(|&bits| bits as u32).collect()),
                    _ => take(&mut column.cells),
                };
                let data = ArrayData::builder(fixed_width.clone()).len(rows).add_buffer(values).nulls(nulls);
                make_array(data.align_buffers(true).build()?)
            }
        };
        column.reset();
        if rows == 0 {
            (column.cells, column.valid, column.bytes) = Default::default();
        }
        Ok(array)
    }

    #[cold]
    fn grow(&mut self, row: usize, bits: u64) {
        // After the first batch the capacity is about right, and is all used at once.
        self.resize((row + 1).max(2 * self.cells.len()).max(self.cells.capacity().min(2 * row + (1 << 16))));
        self.cells[row] = bits;
    }

    fn resize(&mut self, rows: usize) {
        self.cells.resize(rows, 0);
        if self.is_nullable {
            self.valid.resize(rows, 0);
        }
    }

    fn offsets(&self) -> Result<OffsetBuffer<i32>> {
        let total = self.bytes.len().max(self.items);
        i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total))?;
        Ok(OffsetBuffer::from_lengths(self.cells.iter().map(|&len| len as usize)))
    }

    /// Arrow checks UTF-8 slowly unless it is ASCII. Long texts gain by a faster check, though they are then copied.
    fn text(&mut self, nulls: Option<NullBuffer>) -> Result<StringArray> {
        const LONG: usize = 48;
        let offsets = self.offsets()?;
        if self.bytes.len() < LONG * self.cells.len() || self.bytes.is_ascii() {
            return StringArray::try_new(offsets, take(&mut self.bytes), nulls);
        }
        let invalid = || ArrowError::InvalidArgumentError("a string is not valid UTF-8".into());
        let text = simdutf8::basic::from_utf8(&self.bytes).map_err(|_| invalid())?;
        let mut builder = StringBuilder::with_capacity(self.cells.len(), text.len());
        for (row, ends) in offsets.windows(2).enumerate() {
            let value = text.get(ends[0] as usize..ends[1] as usize).ok_or_else(invalid)?;
            builder.append_option(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(value));
        }
        Ok(builder.finish())
    }

    /// The values of a fixed width, with zeros for the rows that have none.
    fn spread(&mut self) -> Buffer {
        if self.bytes.len() == self.cells.len() * self.width {
            return take(&mut self.bytes);
        }
        let mut spread = vec![0; self.cells.len() * self.width];
        let places = spread.chunks_exact_mut(self.width).zip(&self.cells).filter(|&(_, &len)| len > 0);
        places.zip(self.bytes.chunks_exact(self.width)).for_each(|((place, _), value)| place.copy_from_slice(value));
        Buffer::from_vec(spread)
    }
}

/// Hands the values to Arrow without a copy, and leaves room for a batch of about their size.
fn take<T: arrow_buffer::ArrowNativeType>(values: &mut Vec<T>) -> Buffer {
    let room = Vec::with_capacity(values.len() + values.len() / 8 + 32);
    Buffer::from_vec(std::mem::replace(values, room))
}

/// A bit for each of the flags, which are 0 or 1.
fn pack(flags: &[u8]) -> BooleanBuffer {
    let (words, rest) = flags.as_chunks();
    let mut bits = Vec::with_capacity(words.len() + 1);
    bits.extend(words.iter().map(|&word| (u64::from_le_bytes(word).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8));
    bits.push(rest.iter().rev().fold(0, |byte, &flag| byte << 1 | flag));
    BooleanBuffer::new(Buffer::from_vec(bits), 0, flags.len())
}
