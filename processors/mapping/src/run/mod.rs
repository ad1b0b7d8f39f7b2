//! Running a compiled program on records.

mod arena;
mod convert;
mod draft;
mod evaluate;
mod message;
mod number;
mod spell;
mod val;

use bumpalo::Bump;
use schemaduct_sdk::{Batch, Editor, Error, Form, Output, OwnedData, Part, Record, Row, RowError};
use schemaduct_value::Limits;

pub(crate) use arena::Arena;
pub(crate) use evaluate::Frame;
pub(crate) use number::Number;
pub(crate) use spell::{JsonStyle, scientific, shortest};
pub(crate) use val::{Member, Val, utf8};

use crate::error::Result;
use crate::syntax::Program;
use crate::{Interpolation, Mapping};
use message::Message;

/// The arena is kept for the next record unless it has grown beyond this.
const KEPT_BYTES: usize = 4 << 20;

/// Runs mappings and interpolations. It holds memory that is used again for each record, so keep one for each thread.
#[derive(Default)]
pub struct Runner {
    bump: Bump,
    scratch: Vec<u8>,
    limits: Limits,
}

/// How `root` starts out.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Empty,
    Input,
}

/// What a run leaves behind, apart from the bytes of its payload.
struct Effects<'a> {
    payload: Output,
    clears_metadata: bool,
    metadata: &'a [(&'a str, Option<&'a [u8]>)],
}

impl Runner {
    /// A runner that keeps to the nesting and the decoded size of `limits`.
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Replaces `.Payload.After` of each live row with the mapping's `root`, in `form` if that is structured.
    pub fn map(&mut self, mapping: &Mapping, batch: &mut Batch, form: Form) -> Result<(), Error> {
        self.rewrite(mapping, Start::Empty, batch, form)
    }

    /// Like [`Self::map`], but `root` starts as the payload, and `this` sees the changes to it.
    pub fn mutate(&mut self, mapping: &Mapping, batch: &mut Batch, form: Form) -> Result<(), Error> {
        self.rewrite(mapping, Start::Input, batch, form)
    }

    /// Makes a record from nothing, or none if `root` is deleted. Reading `this` is an error.
    pub fn generate(&mut self, mapping: &Mapping, form: Form) -> Result<Option<Record>, RowError> {
        let mut out = Vec::new();
        let Some(effects) = self.run(&mapping.0, Message::new(None, 0), Start::Empty, form, &mut out)? else {
            return Ok(None);
        };
        let mut record = Record::default();
        for &(name, value) in effects.metadata {
            if let Some(value) = value {
                record.metadata.insert(name.into(), utf8(value)?.into());
            }
        }
        record.after = match effects.payload {
            Output::Tree(value) => OwnedData::Tree(value),
            Output::Json => OwnedData::Json(out),
            Output::Absent => OwnedData::Absent,
            _ => OwnedData::Raw(out),
        };
        Ok(Some(record))
    }

    /// Appends the text that `interpolation` gives for `row`, which may be a failed one.
    pub fn interpolate(
        &mut self,
        interpolation: &Interpolation,
        row: Row<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), RowError> {
        self.run(&interpolation.0, Message::new(Some(row), 0), Start::Empty, Form::Json, out)?;
        Ok(())
    }

    fn rewrite(&mut self, mapping: &Mapping, start: Start, batch: &mut Batch, form: Form) -> Result<(), Error> {
        let (mut succeeded, mut deleted) = (0, Vec::new());
        let (mut origin, mut index) = (usize::MAX, 0);
        batch.rewrite(&Part::After.into(), |_, editor, out| {
            let row = editor.row();
            (origin, index) = (row.origin(), if row.origin() == origin { index + 1 } else { 0 });
            let effects = self.run(&mapping.0, Message::new(Some(row), index), start, form, out)?;
            succeeded += 1;
            Ok(effects.map_or_else(
                || {
                    deleted.push(succeeded);
                    Output::Unchanged
                },
                |effects| effects.apply(editor),
            ))
        })?;
        if deleted.is_empty() {
            return Ok(());
        }
        // The rows that are still live are those that succeeded.
        let (mut seen, mut deleted) = (0, deleted.into_iter().peekable());
        batch.retain(|_| {
            seen += 1;
            Ok(deleted.next_if_eq(&seen).is_none())
        })
    }

    /// `None` if the record is deleted.
    fn run(
        &mut self,
        program: &Program,
        message: Message<'_>,
        start: Start,
        form: Form,
        out: &mut Vec<u8>,
    ) -> Result<Option<Effects<'_>>> {
        if self.bump.allocated_bytes() > KEPT_BYTES {
            *self = Self::new(self.limits);
        }
        self.bump.reset();
        let bump = &self.bump;
        let arena = Arena::new(bump, &mut self.scratch, &self.limits);
        let frame = Frame::main(&arena, program, message, start)?;
        let payload = match frame.run(&program.main)? {
            Val::Deleted => return Ok(None),
            root => root.into_output(&arena, form, out)?,
        };
        let changed = frame.changed_metadata();
        let (clears_metadata, changes) = changed.changes();
        // These are copied so that they no longer borrow from the row, which they are about to change.
        let metadata = bump.alloc_slice_try_fill_iter(changes.iter().map(|&(name, value)| -> Result<_> {
            let value = (!value.is_gone()).then(|| value.spelled(&arena)).transpose()?;
            arena.spend(name.len() + value.map_or(0, <[u8]>::len))?;
            Ok((&*bump.alloc_str(utf8(name)?), value.map(|value| &*bump.alloc_slice_copy(value))))
        }))?;
        Ok(Some(Effects { payload, clears_metadata, metadata }))
    }
}

/// A clone has the same limits, and memory of its own.
impl Clone for Runner {
    fn clone(&self) -> Self {
        Self::new(self.limits)
    }
}

impl Effects<'_> {
    fn apply(self, editor: &mut Editor<'_>) -> Output {
        if self.clears_metadata {
            editor.clear_metadata();
        }
        for &(name, value) in self.metadata {
            match value {
                Some(value) => editor.set_metadata(name, value),
                None => editor.remove_metadata(name),
            }
        }
        self.payload
    }
}
