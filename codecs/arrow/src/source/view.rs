//! A batch's arrays, brought into the few shapes that a writer reads, whichever tool made them.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, GenericByteArray, OffsetSizeTrait, new_null_array};
use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer, i256};
use arrow_schema::{DataType, FieldRef, TimeUnit};
use schemaduct_value::{Error, ErrorKind, Result, TemporalKind, Unit};

use crate::Options;
use crate::columns::{JSON, JSON_FORM, PADDING, PROTO_ENUM, UNION, children, is_marked};
use crate::extended::{EXTENDED, NANOS_PER_DAY, unfold};
use crate::text_time::TimeColumn;

/// A wide row visits hundreds of these, so what most values need is in the first cache line.
#[repr(C, align(64))]
pub(super) struct View {
    pub(super) shape: Shape,
    /// A bit for each row that is not null. It is empty if none is.
    valid: Buffer,
    /// The values, of 1, 32 or 64 bits. Or where each row's bytes or items begin, and then where the last end.
    pub(super) values: Buffer,
    pub(super) bytes: Buffer,
    /// For a time, the nanoseconds in each of its ticks.
    pub(super) tick: i64,
    pub(super) time: TemporalKind,
    /// For timestamps that were cut to microseconds, what each has lost. It is empty if none has lost anything.
    pub(super) nanos: Vec<u16>,
    pub(super) scale: i32,
    /// In the order of the schema's own.
    pub(super) children: Vec<View>,
    pub(super) field: FieldRef,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Null,
    Bool,
    Int32,
    Int64,
    Unsigned,
    Float,
    Double,
    Ticks,
    /// The unscaled value in `bytes`, big-endian.
    Decimal,
    Text,
    Json,
    Binary,
    List,
    Map,
    Struct,
    Union,
}

/// The types that can stand for each other.
#[derive(PartialEq, Eq)]
enum Class {
    Null,
    Bool,
    Number,
    Temporal(TemporalKind),
    Duration(TimeUnit),
    Text,
    Binary,
    List,
    Map,
    Struct,
    Other,
}

impl View {
    /// Sees `array` as the column `field`. A child that a struct lacks is null.
    pub(super) fn new(field: &FieldRef, array: &dyn Array, options: &Options) -> Result<Self> {
        if let Some(dictionary) = array.as_any_dictionary_opt() {
            let values = arrow_select::take::take(dictionary.values(), dictionary.keys(), None);
            return Self::new(field, &values.map_err(Error::malformed)?, options);
        }
        let (found, wanted) = (array.data_type(), field.data_type());
        let json_form = |parent| children(parent).iter().find(|child| is_marked(child, JSON_FORM)).cloned();
        if let (Some(held), None) = (json_form(found), json_form(wanted)) {
            return Err(Error::mismatch("the column holds the JSON form of its values, which no schema reads")
                .in_field(held.name()));
        }
        if *found == DataType::Null && *wanted != DataType::Null {
            return Self::new(field, &new_null_array(wanted, array.len()), options);
        }
        let fits = match (Class::of(found), Class::of(wanted)) {
            (Class::Number, Class::Text) => found.is_integer() && is_marked(field, PROTO_ENUM),
            // Parquet files have such a decimal as text, which every reader takes exactly.
            (Class::Text, Class::Number) => matches!(wanted, DataType::Decimal256(..)),
            // Many tools write UTC without saying so.
            (Class::Temporal(TemporalKind::LocalTimestamp), Class::Temporal(TemporalKind::Timestamp)) => {
                options.assume_utc
            }
            (Class::Text, Class::Temporal(_)) => TimeColumn::of_field(field).is_some(),
            (Class::Number, Class::Duration(_)) => found.is_integer(),
            (_, Class::Null) => array.logical_null_count() == array.len(),
            (found, wanted) => found == wanted,
        };
        if !fits {
            return Err(Error::mismatch(format_args!("the column is {found}, and the schema needs {wanted}")));
        }
        let mut view = Self {
            values: Buffer::default(),
            time: TemporalKind::Date,
            valid: array
                .nulls()
                .filter(|nulls| nulls.null_count() > 0)
                .map(|nulls| nulls.inner().sliced())
                .unwrap_or_default(),
            tick: 0,
            nanos: Vec::new(),
            scale: 0,
            bytes: Buffer::default(),
            shape: Shape::Struct,
            children: Vec::new(),
            field: field.clone(),
        };
        match Class::of(found) {
            _ if *wanted == DataType::Null => view.shape = Shape::Null,
            Class::Bool => (view.shape, view.values) = (Shape::Bool, array.as_boolean().values().sliced()),
            Class::Number | Class::Duration(_) => view.numbers(array)?,
            Class::Temporal(_) => view.times(array)?,
            Class::Text | Class::Binary => view.strings(array)?,
            Class::List | Class::Map => view.items(array, options)?,
            Class::Struct | Class::Null | Class::Other => view.members(array, options)?,
        }
        Ok(view)
    }

    /// About the bytes that its rows take, to which their messages add tags and lengths.
    pub(super) fn size(&self) -> usize {
        let text = if self.bytes.is_empty() { 0 } else { self.narrow(self.values.len() / 4 - 1) - self.narrow(0) };
        self.values.len() + text as usize + self.children.iter().map(Self::size).sum::<usize>()
    }

    #[inline(always)]
    pub(super) fn narrow(&self, row: usize) -> i32 {
        i32::from_ne_bytes(self.values.as_chunks().0[row])
    }

    /// Where the bytes or the items of a row are.
    #[inline(always)]
    pub(super) fn range(&self, row: usize) -> Range<usize> {
        self.narrow(row) as u32 as usize..self.narrow(row + 1) as u32 as usize
    }

    #[inline(always)]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.valid.get(row / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 0)
    }

    fn numbers(&mut self, array: &dyn Array) -> Result<()> {
        (self.shape, self.values) = match array.data_type() {
            DataType::Int32 => (Shape::Int32, values::<i32>(array).into()),
            DataType::Float32 => (Shape::Float, values::<f32>(array).into()),
            DataType::Int8 => (Shape::Int64, widen::<i8>(array)),
            DataType::Int16 => (Shape::Int64, widen::<i16>(array)),
            DataType::UInt8 => (Shape::Int64, widen::<u8>(array)),
            DataType::UInt16 => (Shape::Int64, widen::<u16>(array)),
            DataType::UInt32 => (Shape::Int64, widen::<u32>(array)),
            DataType::UInt64 => (Shape::Unsigned, values::<i64>(array).into()),
            DataType::Float64 => (Shape::Double, values::<i64>(array).into()),
            DataType::Decimal32(..) => return self.decimals::<Decimal32Type, _>(array, i32::to_be_bytes),
            DataType::Decimal64(..) => return self.decimals::<Decimal64Type, _>(array, i64::to_be_bytes),
            DataType::Decimal128(..) => return self.decimals::<Decimal128Type, _>(array, i128::to_be_bytes),
            DataType::Decimal256(..) => return self.decimals::<Decimal256Type, _>(array, i256::to_be_bytes),
            _ => (Shape::Int64, values::<i64>(array).into()),
        };
        Ok(())
    }

    fn decimals<T: DecimalType, const N: usize>(
        &mut self,
        array: &dyn Array,
        bytes: fn(T::Native) -> [u8; N],
    ) -> Result<()> {
        let array = array.as_primitive::<T>();
        (self.shape, self.scale) = (Shape::Decimal, array.scale().into());
        self.copy(array.values().iter().map(|&unscaled| Some(bytes(unscaled))))
    }

    fn times(&mut self, array: &dyn Array) -> Result<()> {
        let (found, wanted) = (array.data_type(), self.field.data_type());
        self.values =
            if found.primitive_width() == Some(4) { widen::<i32>(array) } else { values::<i64>(array).into() };
        if let Class::Temporal(kind) = Class::of(wanted) {
            (self.shape, self.time) = (Shape::Ticks, kind);
            self.tick = nanos_per_tick(found);
        }
        if is_marked(&self.field, EXTENDED) && self.tick == nanos_per_tick(wanted) {
            let unit = match self.tick {
                1 => Unit::Nanos,
                1_000 => Unit::Micros,
                1_000_000 => Unit::Millis,
                _ => Unit::Days,
            };
            self.values = Buffer::from_vec(self.ticks().map(|count| unfold(count, unit)).collect());
        }
        let Some(kind) = TimeColumn::of_field(&self.field) else { return Ok(()) };
        let (mut ends, mut bytes) = (vec![0], Vec::new());
        for (row, ticks) in self.ticks().enumerate() {
            if !self.is_null(row) {
                kind.print(ticks, self.tick, &mut bytes);
            }
            ends.push(offset(bytes.len())?);
        }
        (self.shape, self.values, self.bytes) = (Shape::Text, Buffer::from_vec(ends), Buffer::from_vec(bytes));
        Ok(())
    }

    /// The values of a column of times.
    pub(super) fn ticks(&self) -> impl Iterator<Item = i64> {
        self.values.as_chunks().0.iter().map(|&ticks| i64::from_ne_bytes(ticks))
    }

    fn strings(&mut self, array: &dyn Array) -> Result<()> {
        self.shape = match self.field.data_type() {
            DataType::Utf8 if is_marked(&self.field, JSON) || is_marked(&self.field, JSON_FORM) => Shape::Json,
            DataType::Utf8 | DataType::Decimal256(..) => Shape::Text,
            _ if TimeColumn::of_field(&self.field).is_some() => Shape::Text,
            _ => Shape::Binary,
        };
        match array.data_type() {
            DataType::Utf8 => self.share(array.as_string::<i32>()),
            DataType::Binary => self.share(array.as_binary::<i32>()),
            DataType::LargeUtf8 => return self.copy(array.as_string::<i64>().iter()),
            DataType::LargeBinary => return self.copy(array.as_binary::<i64>().iter()),
            DataType::Utf8View => return self.copy(array.as_string_view().iter()),
            DataType::BinaryView => return self.copy(array.as_binary_view().iter()),
            _ => return self.copy(array.as_fixed_size_binary().iter()),
        }
        Ok(())
    }

    fn share<T: ByteArrayType<Offset = i32>>(&mut self, array: &GenericByteArray<T>) {
        self.values = array.offsets().inner().clone().into();
        self.bytes = array.values().clone();
    }

    pub(super) fn copy(&mut self, values: impl Iterator<Item = Option<impl AsRef<[u8]>>>) -> Result<()> {
        let (mut ends, mut bytes) = (vec![0], Vec::new());
        for value in values {
            bytes.extend_from_slice(value.as_ref().map_or(&[], AsRef::as_ref));
            ends.push(offset(bytes.len())?);
        }
        (self.values, self.bytes) = (Buffer::from_vec(ends), Buffer::from_vec(bytes));
        Ok(())
    }

    fn items(&mut self, array: &dyn Array, options: &Options) -> Result<()> {
        let (used, arrays) = match array.data_type() {
            DataType::List(_) => {
                (self.offsets(array.as_list::<i32>().offsets()), vec![array.as_list::<i32>().values()])
            }
            DataType::LargeList(_) => {
                (self.offsets(array.as_list::<i64>().offsets()), vec![array.as_list::<i64>().values()])
            }
            &DataType::FixedSizeList(_, size) => {
                let offsets: Vec<_> = (0..=array.len() as i64).map(|row| row * i64::from(size)).collect();
                (self.offsets(&offsets), vec![array.as_fixed_size_list().values()])
            }
            _ => (self.offsets(array.as_map().offsets()), vec![array.as_map().keys(), array.as_map().values()]),
        };
        let used = used?;
        self.shape = if arrays.len() == 1 { Shape::List } else { Shape::Map };
        for (field, array) in children(self.field.data_type()).iter().zip(arrays) {
            let child = Self::new(field, &array.slice(used.start, used.len()), options);
            self.children.push(child.map_err(|error| error.in_field(field.name()))?);
        }
        Ok(())
    }

    /// Returns the items that are used, from the first of which it counts. A slice of a list keeps all the others too.
    fn offsets<O: OffsetSizeTrait>(&mut self, offsets: &[O]) -> Result<Range<usize>> {
        let used = offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize();
        offset(used.len())?;
        self.values = Buffer::from_vec(offsets.iter().map(|offset| (offset.as_usize() - used.start) as i32).collect());
        Ok(used)
    }

    fn members(&mut self, array: &dyn Array, options: &Options) -> Result<()> {
        let (array, fields) = (array.as_struct(), children(self.field.data_type()));
        let mut given = foldhash::HashMap::<&str, &ArrayRef>::default();
        for (name, column) in array.column_names().into_iter().zip(array.columns()) {
            if given.insert(name, column).is_some() {
                return Err(Error::mismatch("two columns have this name").in_field(name));
            }
        }
        for field in &fields {
            let column = given.remove(field.name().as_str()).cloned();
            let column = column.unwrap_or_else(|| new_null_array(&DataType::Null, array.len()));
            self.children.push(Self::new(field, &column, options).map_err(|error| error.in_field(field.name()))?);
        }
        if let Some(unknown) = given.into_keys().filter(|&name| name != PADDING && !options.drop_unknown).min() {
            return Err(Error::mismatch("the schema has no such field (unknownFields: drop)").in_field(unknown));
        }
        self.shape = if is_marked(&self.field, UNION) { Shape::Union } else { Shape::Struct };
        Ok(())
    }
}

impl Class {
    fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Null => Self::Null,
            Boolean => Self::Bool,
            Date32 | Date64 => Self::Temporal(TemporalKind::Date),
            Time32(_) | Time64(_) => Self::Temporal(TemporalKind::Time),
            Timestamp(_, Some(_)) => Self::Temporal(TemporalKind::Timestamp),
            Timestamp(_, None) => Self::Temporal(TemporalKind::LocalTimestamp),
            Duration(unit) => Self::Duration(*unit),
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            List(_) | LargeList(_) | FixedSizeList(..) => Self::List,
            Map(..) => Self::Map,
            Struct(_) => Self::Struct,
            number if number.is_numeric() && *number != Float16 => Self::Number,
            _ => Self::Other,
        }
    }
}

fn offset(count: usize) -> Result<i32> {
    count.try_into().map_err(|_| Error::new(ErrorKind::Limit, "the column has over 2 GiB in one batch"))
}

/// The values of a primitive array, as whatever type has their width.
fn values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widen<T: ArrowNativeType + Into<i64>>(array: &dyn Array) -> Buffer {
    Buffer::from_vec::<i64>(values::<T>(array).iter().map(|&value| value.into()).collect())
}

fn nanos_per_tick(temporal: &DataType) -> i64 {
    match temporal {
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _) => match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        DataType::Date64 => 1_000_000,
        _ => NANOS_PER_DAY,
    }
}
