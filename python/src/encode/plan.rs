//! One schema, compiled for writing Python objects and Arrow tables.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use foldhash::HashSet;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use schemaduct_arrow::{self as arrow, Envelope, Records, RowBridge, row_bridge};
use schemaduct_serdes::avro::{Base, Schema};
use schemaduct_serdes::wire::Framer;
use schemaduct_serdes::{EncodeOptions, EncodePlan, ParsedSchema, SchemaOrigin, Scratch};
use schemaduct_value::{self as value, Limits};

use crate::arrays::{import, is_arrow};
use crate::errors::{Fault, raise_or_return};
use crate::kafka::wrong_type;
use crate::parallel::Chunks;
use crate::pool::Pool;
use crate::values::{Conventions, ObjectSource, SourceBuffers};

/// What a column is taken to add to each message, when a table is cut into chunks.
const CELL_BYTES: usize = 16;

/// A compiled schema, which Python keeps for each subject.
#[pyclass(frozen, module = "schemaduct._native")]
pub(crate) struct Plan(pub(super) Arc<Compiled>);

pub(super) struct Compiled {
    plan: EncodePlan,
    pub(super) parsed: ParsedSchema,
    conventions: Conventions,
    columns: arrow::Options,
    bridges: Pool<value::Result<Box<dyn RowBridge>>>,
}

/// What outlasts a value.
#[derive(Default)]
pub(super) struct Buffers {
    source: SourceBuffers,
    scratch: Scratch,
    message: Vec<u8>,
}

impl Compiled {
    pub(super) fn new(origin: &SchemaOrigin, options: &EncodeOptions, limits: Limits) -> value::Result<Self> {
        let (plan, parsed) = (EncodePlan::new(origin, options)?, origin.parse(&limits)?);
        let parsed = parsed.with_connect_types_if(options.connect_types);
        let (branches, records) =
            if let ParsedSchema::Avro(schema) = &parsed { branch_names(schema) } else { Default::default() };
        let drop_unknown = options.avro.is_some_and(|avro| avro.drop_unknown_fields)
            || options.protobuf.is_some_and(|protobuf| protobuf.drop_unknown)
            || options.json_schema.is_some_and(|json| json.drop_unknown);
        let columns = arrow::Options {
            drop_unknown,
            assume_utc: false,
            validate: options.json_schema.is_some_and(|json| json.validate),
            bare_root_bytes: options.wire.has_bare_root_bytes(),
            wire: options.wire,
            limits,
            ..Default::default()
        };
        let conventions = Conventions { format: origin.format(), branches, records, limits };
        Ok(Self { plan, parsed, conventions, columns, bridges: Pool::default() })
    }

    pub(super) fn framer(&self) -> &Framer {
        self.plan.framer()
    }

    /// The message, or the value's own fault.
    #[inline]
    pub(super) fn encode<'py>(
        &self,
        value: &Bound<'py, PyAny>,
        Buffers { source, scratch, message }: &mut Buffers,
    ) -> PyResult<Result<Bound<'py, PyBytes>, Fault>> {
        message.clear();
        let mut source = ObjectSource::new(value, &self.conventions, source)?;
        let encoded = self.plan.encode(&mut source, message, scratch);
        source.pending.check()?;
        Ok(encoded.map(|()| PyBytes::new(value.py(), message)).map_err(|cause| self.fault(cause)))
    }

    /// A list with the message of each row.
    pub(super) fn encode_table<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        threads: Option<NonZeroUsize>,
        raises: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, batches) = (table.py(), self.read_table(table)?);
        let columns = batches.first().map_or(0, RecordBatch::num_columns);
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let encoded = py.detach(|| {
            let chunks = Chunks::new(std::iter::repeat_n(CELL_BYTES * columns, rows), threads);
            chunks.map(|_, rows| {
                let mut start = 0;
                let slices = batches.iter().filter_map(|batch| {
                    let first = start;
                    start += batch.num_rows();
                    let (from, to) = (rows.start.max(first), rows.end.min(start));
                    (from < to).then(|| batch.slice(from - first, to - from))
                });
                slices.map(|slice| self.encode_rows(&slice)).collect::<Vec<_>>()
            })
        });
        let messages = PyList::empty(py);
        for records in encoded.into_iter().flatten() {
            let records = records.map_err(|error| match error {
                arrow::Error::Whole(cause) => self.fault(cause).encode_error(py),
                other => self.fault(value::Error::mismatch(other)).encode_error(py),
            })?;
            for row in 0..records.rows() {
                match records.record(row) {
                    Ok(record) => messages.append(record.value.map(|message| PyBytes::new(py, message)))?,
                    Err(failure) => {
                        let error = self.fault(failure.cause).at(messages.len()).encode_error(py);
                        messages.append(raise_or_return(py, error, raises)?)?;
                    }
                }
            }
        }
        Ok(messages)
    }

    /// A table is imported as an array of structs, since an import of batches would make up values for a null row.
    fn read_table(&self, table: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
        if !is_arrow(table)? {
            return Err(wrong_type("an Arrow table", table));
        }
        let batch = |array: &ArrayRef| match array.as_struct_opt() {
            None => Err(wrong_type("an Arrow table", table)),
            Some(rows) if rows.null_count() > 0 => {
                let why = "a whole row is null; mark a tombstone in the column `__tombstone`";
                Err(self.fault(value::Error::mismatch(why)).encode_error(table.py()))
            }
            Some(rows) => Ok(rows.into()),
        };
        import(table)?.0.iter().map(batch).collect()
    }

    fn encode_rows(&self, rows: &RecordBatch) -> arrow::Result<Records> {
        self.bridges.with(
            || row_bridge(&self.parsed, self.columns),
            |bridge| {
                let bridge = bridge.as_mut().map_err(|why| why.clone())?;
                Records::new(rows, Envelope::Table, |payload| bridge.encode_frames(payload, self.framer()))
            },
        )
    }

    fn fault(&self, cause: value::Error) -> Fault {
        Fault::new(self.plan.id(), cause)
    }
}

/// The names of the branches of all unions, and of those that are records.
fn branch_names(schema: &Schema) -> (HashSet<String>, HashSet<String>) {
    let (root, mut seen, mut names, mut records) =
        (schema.root(), HashSet::default(), HashSet::default(), HashSet::default());
    let mut unvisited = vec![root];
    while let Some(node) = unvisited.pop() {
        let inner = match &node.base {
            Base::Array(inner) | Base::Map(inner) => vec![*inner],
            Base::Record(record) => record.fields.iter().map(|field| field.type_id).collect(),
            Base::Union(branches) => {
                for branch in branches.iter().map(|&branch| root.to(branch)) {
                    names.insert(branch.branch_name().to_owned());
                    if matches!(branch.base, Base::Record(_)) {
                        records.insert(branch.branch_name().to_owned());
                    }
                }
                branches.clone()
            }
            _ => Vec::new(),
        };
        unvisited.extend(inner.into_iter().filter(|&id| seen.insert(id)).map(|id| root.to(id)));
    }
    (names, records)
}
