//! The rows of a table that has no schema, as values.

use arrow_array::RecordBatch;
use arrow_schema::{FieldRef, Fields};
use schemaduct_value::{JsonSource, Limits, ObjectKind, Result, Scalar, Sink, Source, transfer};

use super::view::Shape;
use super::{Cell, Cells, ColumnSource};
use crate::RowError;
use crate::columns::{PADDING, is_marked, is_remainder};
use crate::envelope::PAYLOAD_NAME;

/// Reads columns that a bridge has made by their own types. A row is an object with a member for each.
pub struct RowValues {
    source: ColumnSource,
    limits: Limits,
}

impl RowValues {
    /// `batch` has a payload's columns, and any that hold the nanoseconds of its timestamps.
    pub fn new(batch: &RecordBatch, limits: Limits) -> Result<Self, RowError> {
        let is_value = |field: &&FieldRef| !is_remainder(field.name()) || is_marked(field, PAYLOAD_NAME);
        let fields: Fields = batch.schema_ref().fields().iter().filter(is_value).cloned().collect();
        Ok(Self { source: ColumnSource::new(&fields, batch, &crate::Options::default())?, limits })
    }

    /// Pushes a row into a sink.
    pub fn read(&self, row: usize, sink: &mut impl Sink) -> Result<()> {
        self.value(&mut Cells { at: Cell::new(&self.source.root, row), printed: Vec::new() }, sink)
    }

    fn value(&self, cells: &mut Cells<'_>, sink: &mut impl Sink) -> Result<()> {
        let cell = cells.at;
        match cell.shape {
            Shape::Struct => {
                sink.begin_object(ObjectKind::Typed, cell.view.children.len());
                let is_padded = matches!(&cell.view.children[..], [only] if only.field.name() == PADDING);
                for child in cell.view.children.iter().filter(|_| !is_padded) {
                    sink.key(child.field.name().into())?;
                    cells.at = Cell::new(child, cell.row);
                    self.value(cells, sink).map_err(|error| error.in_field(child.field.name()))?;
                }
                sink.end_object();
            }
            Shape::Map | Shape::Union => {
                let mut object = cells.begin_object()?;
                sink.begin_object(if cell.shape == Shape::Map { ObjectKind::Typed } else { ObjectKind::Branch }, 1);
                while let Some(key) = cells.next_key(&mut object)? {
                    sink.key(key)?;
                    self.value(cells, sink)?;
                }
                sink.end_object();
            }
            Shape::List => {
                let mut list = cells.begin_list()?;
                sink.begin_list(0);
                while cells.next_item(&mut list)? {
                    sink.item();
                    self.value(cells, sink)?;
                }
                sink.end_list();
            }
            Shape::Json => {
                let mut json = JsonSource::new(cells.bytes());
                transfer(&mut json, sink, &self.limits)?;
                json.finish()?;
            }
            Shape::Text => sink.scalar(Scalar::String(cell.span()))?,
            _ => sink.scalar(cells.scalar()?)?,
        }
        Ok(())
    }
}
