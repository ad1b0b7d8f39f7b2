//! Columns as a source.
//!
//! It is made for the same schema as its writer, so it stands at whichever field of a struct the writer asks for.

mod nanos;
mod values;
mod view;

use std::hash::{Hash, Hasher};

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{Field, Fields};
use foldhash::HashSet;
use schemaduct_value::accept::unexpected;
use schemaduct_value::{
    Decimal, Error, Kind, Label, ObjectKind, Result, Scalar, Source, Span, Temporal, TemporalType, Unit,
};

use crate::columns::is_remainder;
use crate::{Encoded, Options, RowError};
pub use values::RowValues;
use view::{Shape, View};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A batch whose columns have been matched with a schema's.
pub(crate) struct ColumnSource {
    root: View,
    rows: usize,
}

/// Stands at one cell.
pub(crate) struct Cells<'a> {
    at: Cell<'a>,
    printed: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    view: &'a View,
    row: usize,
    shape: Shape,
}

/// The children of a container, and the rows of them that are still to come. In a union, the children still to come.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    shape: Shape,
    children: &'a [View],
    row: usize,
    end: usize,
}

impl ColumnSource {
    /// Beside `fields`, the batch may have the [nanoseconds](crate::Columns::nanos) of their timestamps.
    pub(crate) fn new(fields: &Fields, batch: &RecordBatch, options: &Options) -> Result<Self, RowError> {
        let at_first_row = |cause| RowError { row: 0, cause };
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        let given: HashSet<_> = names.clone().collect();
        if let Some(missing) = fields.iter().find(|field| !given.contains(field.name())) {
            return Err(at_first_row(Error::mismatch("the column is missing").in_field(missing.name())));
        }
        let is_nanos = |name: &str| is_remainder(name) && fields.find(name).is_none();
        let values: Vec<_> = names.zip(0..).filter(|(name, _)| !is_nanos(name)).map(|(_, position)| position).collect();
        let values = StructArray::from(batch.project(&values).expect("the positions are the batch's own"));
        let field = Field::new_struct("", fields.clone(), false).into();
        let mut root = View::new(&field, &values, options).map_err(at_first_row)?;
        if values.num_columns() < batch.num_columns() {
            nanos::restore(&mut root, batch).map_err(at_first_row)?;
        }
        Ok(Self { root, rows: batch.num_rows() })
    }

    /// Stands at a row of one of the columns.
    pub(crate) fn cell(&self, column: usize, row: usize) -> Cells<'_> {
        Cells { at: Cell::new(&self.root.children[column], row), printed: Vec::new() }
    }

    /// What `write` appends for each row, after `prefix`.
    #[inline]
    pub(crate) fn drain(
        &self,
        prefix: &[u8],
        mut write: impl FnMut(&mut Cells<'_>, &mut Vec<u8>) -> Result<()>,
    ) -> Encoded {
        let mut cells = Cells { at: Cell::new(&self.root, 0), printed: Vec::new() };
        let (mut bytes, mut failures) =
            (Vec::with_capacity(self.root.size() / 2 * 3 + self.rows * prefix.len()), Vec::new());
        let ends = (0..self.rows).map(|row| {
            let start = bytes.len();
            prefix.iter().for_each(|&byte| bytes.push(byte));
            cells.at = Cell::new(&self.root, row);
            if let Err(cause) = write(&mut cells, &mut bytes) {
                bytes.truncate(start);
                failures.push(RowError { row, cause });
            }
            bytes.len()
        });
        Encoded { ends: ends.collect(), bytes, failures }
    }
}

impl<'a> Cell<'a> {
    #[inline(always)]
    fn new(view: &'a View, row: usize) -> Self {
        Self { view, row, shape: if view.is_null(row) { Shape::Null } else { view.shape } }
    }

    #[inline(always)]
    fn bits(self) -> i64 {
        i64::from_ne_bytes(self.view.values.as_chunks().0[self.row])
    }

    #[inline(always)]
    fn narrow(self) -> i32 {
        self.view.narrow(self.row)
    }

    #[inline(always)]
    fn float(self) -> f32 {
        f32::from_bits(self.narrow() as u32)
    }

    /// The value of a float of either width.
    #[inline(always)]
    fn double(self) -> f64 {
        if self.shape == Shape::Double { f64::from_bits(self.bits() as u64) } else { self.float().into() }
    }

    #[inline(always)]
    fn bool(self) -> bool {
        self.view.values[self.row / 8] >> (self.row % 8) & 1 == 1
    }

    #[inline(always)]
    fn span(self) -> Span<'a> {
        let range = self.view.range(self.row);
        Span::prefix(&self.view.bytes[range.start..], range.end.wrapping_sub(range.start))
            .expect("Arrow checks its offsets")
    }

    #[inline(always)]
    fn scalar(self) -> Option<Result<Scalar<'a>>> {
        Some(Ok(match self.shape {
            Shape::Null => Scalar::Null,
            Shape::Bool => Scalar::Bool(self.bool()),
            Shape::Int32 => Scalar::Int(self.narrow().into()),
            Shape::Int64 => Scalar::Int(self.bits()),
            Shape::Unsigned => Scalar::UInt(self.bits() as u64),
            Shape::Float => Scalar::Float(self.float()),
            Shape::Double => Scalar::Double(self.double()),
            Shape::Ticks => return Some(self.temporal().map(Scalar::Temporal)),
            Shape::Decimal => return Some(Decimal::new(self.span().bytes(), self.view.scale).map(Scalar::Decimal)),
            Shape::Text | Shape::Json => Scalar::Text(self.span()),
            Shape::Binary => Scalar::Bytes(self.span()),
            Shape::List | Shape::Map | Shape::Struct | Shape::Union => return None,
        }))
    }

    #[inline]
    fn temporal(self) -> Result<Temporal> {
        let (unit, ticks) = match self.view.tick {
            1 => (Unit::Nanos, Some(self.bits())),
            1_000 => (Unit::Micros, Some(self.bits())),
            1_000_000 => (Unit::Millis, Some(self.bits())),
            NANOS_PER_SECOND => (Unit::Millis, self.bits().checked_mul(1_000)),
            _ => (Unit::Days, Some(self.bits())),
        };
        let refuse = || Error::mismatch(format_args!("the time {} is out of range for its field", self.bits()));
        let value = Temporal::from_ticks(TemporalType { kind: self.view.time, unit }, ticks.ok_or_else(refuse)?);
        match self.view.nanos.get(self.row) {
            None | Some(0) => Ok(value),
            Some(&nanos) => {
                Temporal::new(value.kind(), value.seconds(), value.nanos() + u32::from(nanos)).ok_or_else(refuse)
            }
        }
    }
}

impl PartialEq for Cell<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.view, other.view) && self.row == other.row
    }
}

impl Eq for Cell<'_> {}

impl Hash for Cell<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.view), self.row).hash(state);
    }
}

impl<'a> Cells<'a> {
    /// The value in a binary column.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.at.span().bytes()
    }

    /// The text of a map's key that is a number or a boolean.
    #[inline(never)]
    fn print(&mut self, key: Cell<'a>) -> Result<&[u8]> {
        self.printed.clear();
        key.scalar().expect("a key is no container")?.print_text(&mut self.printed);
        Ok(&self.printed)
    }
}

impl<'a> Source for Cells<'a> {
    type Mark = Cell<'a>;
    type Cursor = Cursor<'a>;

    #[inline(always)]
    fn mark(&self) -> Cell<'a> {
        self.at
    }

    #[inline(always)]
    fn rewind(&mut self, mark: Cell<'a>) {
        self.at = mark;
    }

    #[inline]
    fn kind(&self) -> Result<Kind> {
        Ok(match self.at.shape {
            Shape::Null => Kind::Null,
            Shape::Bool => Kind::Bool,
            Shape::Int32 | Shape::Int64 | Shape::Unsigned | Shape::Float | Shape::Double | Shape::Decimal => {
                Kind::Number
            }
            Shape::Ticks | Shape::Text | Shape::Json | Shape::Binary => Kind::Text,
            Shape::List => Kind::List,
            Shape::Map | Shape::Struct | Shape::Union => Kind::Object,
        })
    }

    #[inline(always)]
    fn object_kind(&self) -> Option<ObjectKind> {
        matches!(self.at.shape, Shape::Map | Shape::Struct | Shape::Union).then_some(ObjectKind::Untyped)
    }

    #[inline(always)]
    fn null(&mut self) -> bool {
        self.at.shape == Shape::Null
    }

    #[inline(always)]
    fn bool(&mut self) -> Option<bool> {
        (self.at.shape == Shape::Bool).then(|| self.at.bool())
    }

    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        match self.at.shape {
            Shape::Int32 => Some(self.at.narrow().into()),
            Shape::Int64 => Some(self.at.bits()),
            _ => None,
        }
    }

    #[inline(always)]
    fn double(&mut self) -> Option<f64> {
        (self.at.shape == Shape::Double || self.at.shape == Shape::Float).then(|| self.at.double())
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f32> {
        (self.at.shape == Shape::Float).then(|| self.at.float())
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Span<'_>> {
        matches!(self.at.shape, Shape::Text | Shape::Json).then(|| self.at.span())
    }

    #[inline(always)]
    fn scalar(&mut self) -> Result<Scalar<'_>> {
        self.at.scalar().unwrap_or_else(|| Err(unexpected(self, "a single value")))
    }

    #[inline(always)]
    fn begin_list(&mut self) -> Result<Cursor<'a>> {
        let Cell { view, row, .. } = self.at;
        if self.at.shape != Shape::List {
            return Err(unexpected(self, Kind::List));
        }
        let items = view.range(row);
        Ok(Cursor { shape: Shape::List, children: &view.children, row: items.start, end: items.end })
    }

    #[inline(always)]
    fn next_item(&mut self, list: &mut Cursor<'a>) -> Result<bool> {
        self.at = Cell::new(&list.children[0], list.row);
        list.row += 1;
        Ok(list.row <= list.end)
    }

    #[inline(always)]
    fn begin_object(&mut self) -> Result<Cursor<'a>> {
        let Cell { view, row, .. } = self.at;
        if self.object_kind().is_none() {
            return Err(unexpected(self, Kind::Object));
        }
        let rows = if matches!(view.shape, Shape::Map) { view.range(row) } else { row..row };
        Ok(Cursor { shape: view.shape, children: &view.children, row: rows.start, end: rows.end })
    }

    #[inline(always)]
    fn next_key_is(&mut self, object: &mut Cursor<'a>, guess: &Label) -> bool {
        let is_struct = matches!(object.shape, Shape::Struct);
        if is_struct {
            self.at = Cell::new(&object.children[guess.index()], object.row);
        }
        is_struct
    }

    #[inline(always)]
    fn next_key(&mut self, object: &mut Cursor<'a>) -> Result<Option<Span<'_>>> {
        let row = object.row;
        match (object.shape, object.children) {
            (Shape::Map, [keys, values]) if row < object.end => {
                let key = Cell::new(keys, row);
                (self.at, object.row) = (Cell::new(values, row), row + 1);
                match key.shape {
                    Shape::Null => Err(Error::mismatch("a key of the map is null")),
                    Shape::Text => Ok(Some(key.span())),
                    _ => Ok(Some(self.print(key)?.into())),
                }
            }
            (Shape::Union, branches) => Ok(branches.iter().position(|branch| !branch.is_null(row)).map(|set| {
                (self.at, object.children) = (Cell::new(&branches[set], row), &branches[set + 1..]);
                branches[set].field.name().into()
            })),
            _ => Ok(None),
        }
    }

    #[inline(always)]
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
