//! A batch of messages as one Arrow table.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayIterator, ArrayRef, RecordBatch, StructArray};
use arrow_schema::{Field, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3_arrow::ffi::{to_schema_pycapsule, to_stream_pycapsule};
use schemaduct_arrow::table::{Content, Entry, Layout, RowBuilder, Rows, TableSchema};
use schemaduct_arrow::{self as arrow, Record, SEQUENCE};
use schemaduct_registry_client::Schema;
use schemaduct_serdes::{Cache, DecodePlan, Deserializer, SchemaHandle, SchemaOrigin};
use schemaduct_value::{Arena, Datum};

use super::batch::{Frames, Resolved, RowState};
use super::options::Options;
use crate::errors::{Fault, exception};
use crate::pool::Pool;
use crate::registry::{PythonSource, read_schema};

const TOMBSTONE: &str = "__tombstone";
/// The columns that only Kafka messages fill.
const KAFKA_COLUMNS: [&str; 6] = ["__key", "__timestamp", "__partition", "__offset", "__headers", "__topic"];

/// Record batches of one schema.
#[pyclass(frozen, module = "schemaduct._native")]
pub(crate) struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

/// The schemas that have been compiled for columns.
#[derive(Default)]
pub(super) struct Tables {
    builders: Pool<RowBuilder>,
    given: Pool<Cache<GivenSchema, Arc<DecodePlan>>>,
}

/// A schema from the caller, with the name of its message.
type GivenSchema = (Schema, Option<String>);

/// How the messages of one plan become rows.
struct Target<'a> {
    columns: &'a SchemaHandle,
    /// The plan, unless the columns' own reader can take the messages as they are.
    reader: Option<&'a DecodePlan>,
}

#[pymethods]
impl Batches {
    #[getter]
    fn num_rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    #[getter]
    fn column_names(&self) -> Vec<&String> {
        self.schema.fields().iter().map(|field| field.name()).collect()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        Ok(to_schema_pycapsule(py, &*self.schema)?)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let field = Field::new_struct("", self.schema.fields().clone(), false);
        let arrays = self.batches.clone().into_iter().map(|batch| Ok(Arc::new(StructArray::from(batch)) as ArrayRef));
        Ok(to_stream_pycapsule(py, Box::new(ArrayIterator::new(arrays, field.into())), None)?)
    }
}

impl Tables {
    /// The plan of a schema whose columns all messages are to get.
    pub(super) fn given(
        &self,
        schema: &Bound<'_, PyAny>,
        message: Option<String>,
        source: &PythonSource,
        options: &Options,
    ) -> PyResult<Arc<DecodePlan>> {
        let key = (read_schema(schema)?, message);
        let compile = || {
            let (text, message) = (source.resolve("", key.0.clone().into())?, key.1.clone());
            let plan = DecodePlan::new(SchemaOrigin { id: None, text, message }, &options.exact).map_err(unusable)?;
            Ok((Arc::new(plan), key.0.text.len()))
        };
        self.given.with(Cache::default, |known| known.get(&key, compile).cloned())
    }

    /// The rows of the good messages, or why they make no table, and the faults of the others in their order.
    pub(super) fn convert(
        &self,
        messages: Frames<'_>,
        given: Option<&DecodePlan>,
        frames: &mut Deserializer,
        options: &Options,
    ) -> PyResult<(PyResult<Batches>, Vec<Fault>)> {
        let (arena, layout) = (Arena::default(), Layout { options: options.columns, ..Layout::default() });
        let all = messages.resolve(frames, options.side, &arena)?;
        let targets: Vec<_> = all.plans.iter().map(|(_, plan)| Target::new(plan, given, options)).collect();
        let chunks = all.chunks(options);
        let built = chunks.map(|_, rows| {
            self.builders.with(|| RowBuilder::new(layout.clone()), |builder| build(builder, &all, &targets, rows))
        });
        let (mut parts, mut faults) = (Vec::new(), all.faults.clone());
        for chunk in built {
            let (rows, failed) = chunk.map_err(no_table)?;
            parts.push(rows);
            faults.extend(failed);
        }
        faults.sort_by_key(|fault| fault.index);

        let join = || {
            let own = given.map(|plan| TableSchema::of(plan.schema(), &layout)).transpose().map_err(unusable)?;
            let schema =
                TableSchema::join(own.iter().chain(parts.iter().flatten().map(Rows::schema))).map_err(no_table)?;
            let merge = |parts: &Vec<Rows>| Rows::merge(&schema, parts);
            // A single part is not copied, and so is worth no thread.
            let merged: Vec<_> = match parts.iter().all(|parts| parts.len() < 2) {
                true => parts.iter().map(merge).collect(),
                false => chunks.map(|number, _| merge(&parts[number])),
            };
            let is_kafka = all.has_envelopes();
            // The columns of a given schema must not depend on the batch.
            let may_have_tombstones = given.is_some() || all.states.contains(&RowState::Tombstone);
            let is_kept = |name: &str| match name {
                SEQUENCE => false,
                TOMBSTONE => is_kafka || may_have_tombstones,
                _ => is_kafka || !KAFKA_COLUMNS.contains(&name),
            };
            let fields = schema.arrow_schema().fields();
            let kept: Vec<_> = (0..fields.len()).filter(|&at| is_kept(fields[at].name())).collect();
            let batches = merged.into_iter().map(|rows| Ok(rows?.batch().project(&kept)?));
            let batches = batches.collect::<arrow::Result<_>>().map_err(no_table)?;
            Ok(Batches { schema: schema.arrow_schema().project(&kept).map_err(no_table)?.into(), batches })
        };
        Ok((join(), faults))
    }
}

impl<'a> Target<'a> {
    fn new(plan: &'a DecodePlan, given: Option<&'a DecodePlan>, options: &Options) -> Self {
        let columns = given.unwrap_or(plan).schema();
        let identity = |schema: &'a SchemaHandle| {
            schema.origin().map(|origin| (&origin.text.root.text, &origin.text.root.references, schema.value_type()))
        };
        let is_own = !options.has_own_reading && (given.is_none() || identity(columns) == identity(plan.schema()));
        Self { columns, reader: (!is_own).then_some(plan) }
    }
}

fn build(
    builder: &mut RowBuilder,
    all: &Resolved<'_>,
    targets: &[Target<'_>],
    rows: Range<usize>,
) -> arrow::Result<(Vec<Rows>, Vec<Fault>)> {
    let (mut faults, states) = (Vec::new(), &all.states[rows.clone()]);
    let (parts, failures) = match states.first() {
        Some(&state @ RowState::Found(plan))
            if let Target { columns, reader: None } = targets[plan as usize]
                && !all.has_envelopes()
                && states.iter().all(|&other| other == state) =>
        {
            builder.convert(columns, rows.start, &all.rows[rows])?
        }
        _ => {
            let (bare, mut record) = (Record::default(), Record::default());
            for index in rows.filter(|&index| all.states[index] != RowState::Failed) {
                let value = all.body(index).map(|(plan, body)| {
                    let Target { columns, reader } = targets[plan];
                    (columns, reader.map_or(Content::Message(body), |plan| Content::Foreign(plan, body)))
                });
                let envelope = all.envelope(index);
                let topic = envelope.and_then(|envelope| envelope.topic.as_deref()).map(str::as_bytes);
                let record = envelope.map_or(&bare, |envelope| envelope.fill(&mut record));
                let entry = Entry { topic, value, key: None, key_bytes: record.key, change: None, record };
                faults.extend(builder.push(index, &entry).err().map(|cause| all.fault(index, cause)));
            }
            builder.finish(|_, _| Datum::Null)?
        }
    };
    faults.extend(failures.into_iter().map(|failure| all.fault(failure.row, failure.cause)));
    Ok((parts, faults))
}

fn unusable(why: impl Display) -> PyErr {
    exception("SchemaError", format_args!("the schema cannot be used: {why}"))
}

fn no_table(why: impl Display) -> PyErr {
    exception("SchemaError", format_args!("the messages make no one table: {why}"))
}
