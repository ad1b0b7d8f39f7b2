//! Columns as a source.
//!
//! It is made for the same schema as its writer, so it stands at whichever field of a struct the writer asks for.

mod view;

use std::hash::{Hash, Hasher};
use std::io::Write;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{Field, Schema};
use schemaduct_value::{Error, Kind, Label, Result, Source, Span, Temporal, Value};

use crate::{Encoded, RowError};
use view::{Shape, View};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// No integer and no decimal column has more digits.
const WHOLE_BELOW: f64 = 1e76;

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
    pub(crate) fn new(schema: &Schema, batch: &RecordBatch, drop_unknown: bool) -> Result<Self, RowError> {
        let at_first_row = |cause| RowError { row: 0, cause };
        if let Some(missing) = schema.fields().iter().find(|field| batch.column_by_name(field.name()).is_none()) {
            return Err(at_first_row(Error::mismatch("the column is missing").in_field(missing.name())));
        }
        let field = Field::new_struct("", schema.fields().clone(), false).into();
        let root = View::new(&field, &StructArray::from(batch.clone()), drop_unknown).map_err(at_first_row)?;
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

    #[cold]
    fn other_int(&self) -> Option<i64> {
        let (own, wanted) = (self.view.tick, self.view.wanted_tick);
        match self.shape {
            Shape::Unsigned => Some(self.bits()).filter(|&value| value >= 0),
            Shape::Ticks if own >= wanted => self.bits().checked_mul(own / wanted),
            Shape::Ticks => (self.bits() % (wanted / own) == 0).then(|| self.bits() / (wanted / own)),
            _ => None,
        }
    }

    #[inline]
    fn temporal(self) -> Option<Temporal> {
        let nanos_per_tick = self.view.tick;
        // A constant divisor becomes a multiplication, and microseconds are the usual unit.
        let split = |per_second: i64| (self.bits().div_euclid(per_second), self.bits().rem_euclid(per_second));
        let (seconds, ticks) = match nanos_per_tick {
            1_000 => split(1_000_000),
            ..=NANOS_PER_SECOND => split(NANOS_PER_SECOND / nanos_per_tick),
            _ => (self.bits().checked_mul(nanos_per_tick / NANOS_PER_SECOND)?, 0),
        };
        Temporal::new(self.view.time, seconds, (ticks * nanos_per_tick) as u32)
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

    /// The text of a number or a boolean.
    #[inline(never)]
    fn print(&mut self, cell: Cell<'a>) -> &[u8] {
        let out = &mut self.printed;
        out.clear();
        let written = match cell.shape {
            Shape::Decimal => out.write_all(cell.span().bytes()),
            Shape::Bool => write!(out, "{}", cell.bool()),
            Shape::Unsigned => write!(out, "{}", cell.bits() as u64),
            // The shortest digits of a large whole number are those of another integer.
            Shape::Float | Shape::Double if cell.double().fract() == 0.0 && cell.double().abs() < WHOLE_BELOW => {
                write!(out, "{:.0}", cell.double())
            }
            Shape::Float => write!(out, "{:?}", cell.float()),
            Shape::Double => write!(out, "{:?}", cell.double()),
            Shape::Int32 => write!(out, "{}", cell.narrow()),
            _ => write!(out, "{}", cell.bits()),
        };
        written.expect("a Vec takes any write");
        out
    }

    #[cold]
    fn not_text(&self) -> Error {
        match self.at.shape {
            Shape::Ticks => Error::mismatch(format_args!("the time {} is out of range for its field", self.at.bits())),
            _ => self.unexpected(Kind::Text),
        }
    }
}

impl<'a> Source for Cells<'a> {
    type Mark = Cell<'a>;
    type Cursor = Cursor<'a>;

    const HAS_EVERY_FIELD: bool = true;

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
    fn at_object(&self) -> bool {
        matches!(self.at.shape, Shape::Map | Shape::Struct | Shape::Union)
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
    fn int(&mut self) -> Option<i64> {
        match self.at.shape {
            Shape::Int32 => Some(self.at.narrow().into()),
            Shape::Int64 => Some(self.at.bits()),
            _ => self.at.other_int(),
        }
    }

    #[inline(always)]
    fn double(&mut self) -> Option<f64> {
        (self.at.shape == Shape::Double || self.at.shape == Shape::Float).then(|| self.at.double())
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f32> {
        if self.at.shape == Shape::Float {
            return Some(self.at.float());
        }
        let wide = self.double()?;
        Some(wide as f32).filter(|narrow| narrow.is_finite() == wide.is_finite())
    }

    #[inline]
    fn binary(&mut self) -> Option<Span<'_>> {
        (self.at.shape == Shape::Binary).then(|| self.at.span())
    }

    #[inline(always)]
    fn holds_json(&self) -> bool {
        matches!(self.at.shape, Shape::Json)
    }

    #[inline(always)]
    fn typed<T>(&mut self, pick: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        match self.at.shape {
            Shape::Ticks => pick(&Value::Temporal(self.at.temporal()?)),
            _ => None,
        }
    }

    fn number(&mut self) -> Result<&[u8]> {
        if self.kind()? == Kind::Number { Ok(self.print(self.at)) } else { Err(self.unexpected(Kind::Number)) }
    }

    #[inline(always)]
    fn text(&mut self) -> Result<Span<'_>> {
        let is_text = matches!(self.at.shape, Shape::Text | Shape::Json);
        if is_text { Ok(self.at.span()) } else { Err(self.not_text()) }
    }

    #[inline(always)]
    fn begin_list(&mut self) -> Result<Cursor<'a>> {
        let Cell { view, row, .. } = self.at;
        if self.at.shape != Shape::List {
            return Err(self.unexpected(Kind::List));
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
        if !self.at_object() {
            return Err(self.unexpected(Kind::Object));
        }
        let rows = if matches!(view.shape, Shape::Map) { view.range(row) } else { row..row };
        Ok(Cursor { shape: view.shape, children: &view.children, row: rows.start, end: rows.end })
    }

    #[inline(always)]
    fn next_key_is(&mut self, object: &mut Cursor<'a>, guess: &Label) -> bool {
        let is_struct = matches!(object.shape, Shape::Struct);
        if is_struct {
            self.go_to_field(*object, guess.index());
        }
        is_struct
    }

    #[inline(always)]
    fn go_to_field(&mut self, record: Cursor<'a>, index: usize) {
        self.at = Cell::new(&record.children[index], record.row);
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
                    _ => Ok(Some(self.print(key).into())),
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
