//! A batch of messages, their schemas, and their conversion to JSON on all cores.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use foldhash::HashMap;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use schemaduct_arrow::Row;
use schemaduct_registry_client::SchemaId;
use schemaduct_serdes::wire::{SchemaHeaders, Side};
use schemaduct_serdes::{Body, DecodePlan, Deserializer, Scratch};
use schemaduct_value::{Arena, Error};

use super::frame_fault;
use super::options::Options;
use crate::arrays::{import, is_arrow};
use crate::errors::{Fault, raise_or_return};
use crate::kafka::{Envelope, Message, wrong_type};
use crate::parallel::Chunks;

/// A message's bytes and its schema headers.
type Parts<'a> = (&'a [u8], Option<SchemaHeaders<'a>>);

/// What the caller has given, held so that it can be read without the GIL.
pub(super) enum Messages<'py> {
    /// Nothing but `bytes` and `None`, which are read where they are.
    Plain(Bound<'py, PyTuple>),
    Objects(Vec<Message>),
    /// Binary arrays.
    Arrays(Vec<ArrayRef>),
}

/// The bytes of each message.
pub(super) struct Frames<'a> {
    rows: Vec<Row<'a>>,
    /// Empty unless the messages are [objects](Messages::Objects).
    objects: &'a [Message],
}

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    data: Option<&'a [u8]>,
    envelope: Option<&'a Envelope>,
}

/// The messages with their plans, and the faults of those that have none.
pub(super) struct Resolved<'a> {
    pub(super) plans: Vec<(SchemaId, Arc<DecodePlan>)>,
    /// The body of each message whose plan was found.
    pub(super) rows: Vec<Row<'a>>,
    pub(super) states: Vec<RowState>,
    pub(super) faults: Vec<Fault>,
    objects: &'a [Message],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowState {
    /// With the position of its plan.
    Found(u32),
    Tombstone,
    Failed,
}

impl<'py> Messages<'py> {
    /// Takes an Arrow array or any iterable. `is_whole` asks for all of each Kafka message.
    pub(super) fn new(messages: &Bound<'py, PyAny>, side: Side, is_whole: bool) -> PyResult<Self> {
        let py = messages.py();
        if !messages.is_exact_instance_of::<PyList>() {
            if is_arrow(messages)? {
                return Self::of_arrow(messages);
            }
            if messages.is_instance_of::<PyString>()
                || messages.is_instance_of::<PyDict>()
                || Message::is_one(messages)?
            {
                return Err(wrong_type("a batch of messages", messages));
            }
        }
        // Another thread could change a list.
        let all = py.get_type::<PyTuple>().call1((messages,))?.cast_into::<PyTuple>()?;
        if all.as_slice().iter().all(|message| message.is_exact_instance_of::<PyBytes>() || message.is_none()) {
            return Ok(Self::Plain(all));
        }
        let objects = all.as_slice().iter().map(|message| Message::new(message, side, is_whole));
        objects.collect::<PyResult<_>>().map(Self::Objects)
    }

    pub(super) fn frames(&self) -> Frames<'_> {
        let row = |message| Row { message, writer: 0 };
        let rows = match self {
            Self::Plain(all) => {
                let bytes = all.as_slice().iter().map(|message| message.cast_exact::<PyBytes>().ok());
                bytes.map(|bytes| row(bytes.map(|bytes| bytes.as_bytes()))).collect()
            }
            Self::Objects(all) => all.iter().map(|message| row(message.data.as_deref())).collect(),
            Self::Arrays(all) => {
                all.iter().flat_map(|array| (0..array.len()).map(|at| cell(array, at))).map(row).collect()
            }
        };
        Frames { rows, objects: if let Self::Objects(all) = self { all } else { &[] } }
    }

    fn of_arrow(messages: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (arrays, field) = import(messages)?;
        match field.data_type() {
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::Null => {
                Ok(Self::Arrays(arrays))
            }
            other => Err(PyTypeError::new_err(format!("expected an Arrow array of binary, found one of {other}"))),
        }
    }
}

impl<'a> Frames<'a> {
    pub(super) fn iter(&self) -> impl Iterator<Item = Frame<'a>> {
        self.rows
            .iter()
            .enumerate()
            .map(|(index, row)| Frame { data: row.message, envelope: envelope(self.objects, index) })
    }

    /// Finds the plan of each message. This may ask the registry, so it is not spread over threads.
    pub(super) fn resolve(self, frames: &mut Deserializer, side: Side, arena: &'a Arena) -> PyResult<Resolved<'a>> {
        let Self { mut rows, objects } = self;
        let (mut plans, mut faults, mut positions) = (Vec::new(), Vec::new(), HashMap::default());
        let (mut states, mut last) = (vec![RowState::Failed; rows.len()], (std::ptr::null(), 0));
        for (index, (row, state)) in rows.iter_mut().zip(&mut states).enumerate() {
            let (data, headers) = match (Frame { data: row.message, envelope: envelope(objects, index) }).parts(side) {
                Ok(Some(parts)) => parts,
                Ok(None) => {
                    *state = RowState::Tombstone;
                    continue;
                }
                Err(fault) => {
                    faults.push(fault.at(index));
                    continue;
                }
            };
            let Body { id, bytes, plan, .. } = match frames.resolve(data, headers.as_ref()) {
                Ok(body) => body,
                Err(error) => {
                    faults.push(frame_fault(error)?.at(index));
                    continue;
                }
            };
            if last.0 != Arc::as_ptr(plan) {
                let position = positions.entry(Arc::as_ptr(plan)).or_insert_with(|| {
                    plans.push((id, plan.clone()));
                    plans.len() as u32 - 1
                });
                last = (Arc::as_ptr(plan), *position);
            }
            // A body is the end of its frame, unless it has been inflated.
            let is_within = bytes.as_ptr_range().end == data.as_ptr_range().end;
            row.message = Some(if is_within { &data[data.len() - bytes.len()..] } else { arena.copy_bytes(bytes) });
            *state = RowState::Found(last.1);
        }
        Ok(Resolved { plans, rows, states, faults, objects })
    }
}

impl<'a> Frame<'a> {
    #[inline]
    pub(super) fn of(message: &'a Message) -> Self {
        Self { data: message.data.as_deref(), envelope: message.envelope.as_deref() }
    }

    /// `None` for a tombstone.
    #[inline(always)]
    pub(super) fn parts(self, side: Side) -> Result<Option<Parts<'a>>, Fault> {
        match self.envelope {
            Some(Envelope { error: Some(error), .. }) => {
                Err(Fault::new(None, Error::malformed(format_args!("the message is an error of Kafka's: {error}"))))
            }
            envelope => Ok(self.data.map(|data| (data, envelope.and_then(|all| all.headers.of_schema(side))))),
        }
    }
}

impl<'a> Resolved<'a> {
    pub(super) fn chunks(&self, options: &Options) -> Chunks {
        Chunks::new(self.rows.iter().map(|row| row.message.map_or(0, <[u8]>::len)), options.threads)
    }

    /// The position of the plan for the message at `index`, and its body.
    #[inline]
    pub(super) fn body(&self, index: usize) -> Option<(usize, &'a [u8])> {
        let RowState::Found(plan) = self.states[index] else { return None };
        Some((plan as usize, self.rows[index].message?))
    }

    #[inline]
    pub(super) fn envelope(&self, index: usize) -> Option<&'a Envelope> {
        envelope(self.objects, index)
    }

    /// Whether any of them is a Kafka message.
    pub(super) fn has_envelopes(&self) -> bool {
        self.objects.iter().any(|message| message.envelope.is_some())
    }

    /// The fault of the message at `index`.
    pub(super) fn fault(&self, index: usize, cause: Error) -> Fault {
        Fault::new(self.body(index).map(|(plan, _)| self.plans[plan].0), cause).at(index)
    }
}

/// A list with the JSON text of each message.
pub(super) fn to_json<'py>(
    py: Python<'py>,
    messages: Frames<'_>,
    frames: &mut Deserializer,
    options: &Options,
    raises: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (chunks, mut faults) = py.detach(|| {
        let arena = Arena::default();
        let all = messages.resolve(frames, options.side, &arena)?;
        let chunks = all.chunks(options).map(|_, rows| {
            let (mut text, mut ends, mut faults, mut scratch) =
                (Vec::new(), Vec::new(), Vec::new(), Scratch::default());
            for index in rows {
                if let Some((plan, body)) = all.body(index)
                    && let Err(cause) = all.plans[plan].1.decode_json(body, &mut text, &mut scratch)
                {
                    faults.push(all.fault(index, cause));
                }
                ends.push(text.len());
            }
            (text, ends, faults)
        });
        PyResult::Ok((chunks, all.faults))
    })?;
    let list = PyList::empty(py);
    for (text, ends, failed) in chunks {
        let mut start = 0;
        for end in ends {
            // No JSON text is empty.
            list.append((start < end).then(|| PyBytes::new(py, &text[start..end])))?;
            start = end;
        }
        faults.extend(failed);
    }
    faults.sort_by_key(|fault| fault.index);
    for fault in faults {
        list.set_item(fault.index.unwrap_or_default(), raise_or_return(py, fault.decode_error(py), raises)?)?;
    }
    Ok(list.into_any())
}

#[inline]
fn envelope(objects: &[Message], index: usize) -> Option<&Envelope> {
    objects.get(index)?.envelope.as_deref()
}

#[inline]
fn cell(array: &ArrayRef, row: usize) -> Option<&[u8]> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Binary => Some(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => Some(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => Some(array.as_binary_view().value(row)),
        _ => None,
    }
}
