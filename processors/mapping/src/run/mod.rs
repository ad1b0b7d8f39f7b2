//! Running a compiled program on records.

mod compare;
mod draft;
mod evaluate;
mod exact;
mod heap;
mod number;
mod operand;
mod predicate;
mod record;
mod text;

use schemaduct_sdk::{Batch, Editor, Error, Form, Output, OwnedData, Part, Record, Row, RowError};
use schemaduct_value::{Arena, Datum, Limits};

pub(crate) use compare::{equals, order};
pub(crate) use evaluate::Evaluator;
pub(crate) use exact::{Exact, Rounding, is_exact};
pub(crate) use heap::Heap;
pub(crate) use number::Number;
pub(crate) use operand::{DELETED, NOTHING, Operand, find, get, spread, utf8};
pub(crate) use predicate::Predicate;
pub(crate) use text::{JsonStyle, scientific, shortest, to_text};

use crate::error::Result;
use crate::syntax::Program;
use crate::{Interpolation, Mapping};
use evaluate::RunState;
use record::InputRecord;

/// The arena is kept for the next record unless it has grown beyond this.
const MAX_RETAINED_BYTES: usize = 4 << 20;

/// Runs mappings and interpolations. It holds memory that is used again for each record, so keep one for each thread.
#[derive(Default)]
pub struct Runner {
    arena: Arena,
    limits: Limits,
}

/// How `root` starts out.
#[derive(Clone, Copy, PartialEq)]
enum InitialRoot {
    Empty,
    Input,
}

/// What a run leaves behind, apart from the bytes of its payload.
struct Effects<'a, 't> {
    payload: Payload<'t>,
    clears_metadata: bool,
    metadata: &'a [(&'a str, Option<&'a [u8]>)],
}

/// What becomes of the payload. Unlike an [`Output`] it fits in registers, so no copy of it stalls the processor.
#[derive(Clone, Copy)]
enum Payload<'t> {
    Unchanged,
    Absent,
    Raw,
    Json,
    Tree(&'t Datum<'t>),
}

impl Runner {
    /// A runner that keeps to the nesting and the decoded size of `limits`.
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Replaces `.Payload.After` of each live row with the mapping's `root`, in `form` if that is structured.
    pub fn map(&mut self, mapping: &Mapping, batch: &mut Batch, form: Form) -> Result<(), Error> {
        self.rewrite(mapping, InitialRoot::Empty, batch, form)
    }

    /// Like [`Self::map`], but `root` starts as the payload, and `this` sees the changes to it.
    pub fn mutate(&mut self, mapping: &Mapping, batch: &mut Batch, form: Form) -> Result<(), Error> {
        self.rewrite(mapping, InitialRoot::Input, batch, form)
    }

    /// Makes a record from nothing, or none if `root` is deleted. Reading `this` is an error.
    pub fn generate(&mut self, mapping: &Mapping, form: Form) -> Result<Option<Record>, RowError> {
        let (mut out, tree_arena) = (Vec::new(), Arena::default());
        let Some(effects) = self.run(
            &mapping.0,
            InputRecord::new(None, 0),
            None,
            InitialRoot::Empty,
            (form == Form::Tree).then_some(&tree_arena),
            &mut out,
        )?
        else {
            return Ok(None);
        };
        let mut record = Record::default();
        for &(name, value) in effects.metadata {
            if let Some(value) = value {
                record.metadata.insert(name.into(), utf8(value)?.into());
            }
        }
        record.after = match effects.payload {
            Payload::Tree(value) => OwnedData::Tree(value.to_value()),
            Payload::Json => OwnedData::Json(out),
            Payload::Absent => OwnedData::Absent,
            Payload::Raw | Payload::Unchanged => OwnedData::Raw(out),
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
        self.run(&interpolation.0, InputRecord::new(Some(&row), 0), None, InitialRoot::Empty, None, out)?;
        Ok(())
    }

    /// Appends the `root` that `mapping` makes of `row`, which it leaves as it is.
    pub fn print(&mut self, mapping: &Mapping, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), RowError> {
        self.run(&mapping.0, InputRecord::new(Some(&row), 0), None, InitialRoot::Empty, None, out)?;
        Ok(())
    }

    /// Runs `mapping` with `row` as its input, and with the editor's row as its `root` and its metadata. Within
    /// [`Batch::rewrite`], the result is what becomes of that row's payload.
    pub fn map_onto<'t>(
        &mut self,
        mapping: &Mapping,
        row: Row<'_>,
        editor: &mut Editor<'_, 't>,
        out: &mut Vec<u8>,
    ) -> Result<Output<'t>, RowError> {
        let (target, tree_arena) = (editor.row(), Some(editor.arena()));
        let [input, target] = [InputRecord::new(Some(&row), 0), InputRecord::new(Some(&target), 0)];
        let Some(effects) = self.run(&mapping.0, input, Some(target), InitialRoot::Empty, tree_arena, out)? else {
            editor.filter();
            return Ok(Output::Unchanged);
        };
        Ok(effects.apply(editor))
    }

    /// Whether `query` gives true for `row`. Any value but a bool is an error.
    pub fn check(&mut self, query: &Mapping, row: Row<'_>) -> Result<bool, RowError> {
        self.test(query, row, None)
    }

    /// Whether `query` gives true with `document` as `this` and the metadata of `row`. Any value but a bool is an error.
    ///
    /// `document` needs to have only the query's [paths](Mapping::paths).
    pub fn holds(&mut self, query: &Mapping, row: Row<'_>, document: &Datum<'_>) -> Result<bool, RowError> {
        self.test(query, row, Some(document))
    }

    #[inline(always)]
    fn test(&mut self, query: &Mapping, row: Row<'_>, document: Option<&Datum<'_>>) -> Result<bool, RowError> {
        self.reset();
        let heap = Heap::new(&self.arena, &self.limits);
        let run = RunState::new(&query.0, InputRecord::new(Some(&row), 0), InitialRoot::Empty, &heap)?;
        if let Some(document) = document {
            run.set_input(document);
        }
        Ok(Evaluator::main(&heap, &run)?.run(&query.0.main)?.bool()?)
    }

    #[inline]
    fn reset(&mut self) {
        if self.arena.allocated_bytes() > MAX_RETAINED_BYTES {
            *self = Self::new(self.limits);
        }
        self.arena.reset();
    }

    fn rewrite(&mut self, mapping: &Mapping, start: InitialRoot, batch: &mut Batch, form: Form) -> Result<(), Error> {
        let (mut origin, mut index) = (usize::MAX, 0);
        batch.rewrite(&Part::After.into(), |data, editor, out| {
            let (row, tree_arena) = (editor.row(), (form == Form::Tree).then(|| editor.arena()));
            (origin, index) = (row.origin(), if row.origin() == origin { index + 1 } else { 0 });
            let record = InputRecord::with_payload(Some(&row), data, index);
            let Some(effects) = self.run(&mapping.0, record, None, start, tree_arena, out)? else {
                editor.filter();
                return Ok(Output::Unchanged);
            };
            Ok(effects.apply(editor))
        })
    }

    /// `None` if the record is deleted. A structured result is built in `tree_arena`, or without that printed to `out`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run<'t>(
        &mut self,
        program: &Program,
        record: InputRecord<'_>,
        target: Option<InputRecord<'_>>,
        start: InitialRoot,
        tree_arena: Option<&'t Arena>,
        out: &mut Vec<u8>,
    ) -> Result<Option<Effects<'_, 't>>> {
        self.reset();
        let heap = Heap::new(&self.arena, &self.limits);
        let run = RunState::new(program, record, start, &heap)?;
        let original = target.map(|target| run.set_target(target, &heap)).transpose()?;
        let evaluator = Evaluator::main(&heap, &run)?;
        let payload = if let (Some(keys), None) = (evaluator.member_keys(&program.main), tree_arena) {
            let len = out.len();
            let printed = evaluator.print_members(&program.main.statements, keys, out);
            if printed.inspect_err(|_| out.truncate(len))? { Payload::Json } else { Payload::Unchanged }
        } else {
            match evaluator.run(&program.main)? {
                root if root.is_deleted() => return Ok(None),
                root if original.is_some_and(|original| is_same(original, root)) => Payload::Unchanged,
                root => payload(root, &heap, tree_arena, out)?,
            }
        };
        let changed = evaluator.changed_metadata();
        let (clears_metadata, changes) = changed.changes();
        if changes.is_empty() {
            return Ok(Some(Effects { payload, clears_metadata, metadata: &[] }));
        }
        // These are copied so that they no longer borrow from the row, which they are about to change.
        let metadata =
            self.arena.bump().alloc_slice_try_fill_iter(changes.iter().map(|&(name, value)| -> Result<_> {
                let value = (!value.is_absent()).then(|| to_text(value, &heap)).transpose()?;
                heap.charge(name.len() + value.map_or(0, <[u8]>::len))?;
                Ok((&*self.arena.bump().alloc_str(utf8(name)?), value.map(|value| &*self.arena.copy(value))))
            }))?;
        Ok(Some(Effects { payload, clears_metadata, metadata }))
    }
}

/// Whether both are the very same value in memory, so that nothing was assigned.
fn is_same(left: Datum<'_>, right: Datum<'_>) -> bool {
    match (left, right) {
        (Datum::Object(_, left), Datum::Object(_, right)) => std::ptr::eq(left, right),
        (Datum::List(left), Datum::List(right)) => std::ptr::eq(left, right),
        (Datum::Bytes(left), Datum::Bytes(right)) => std::ptr::eq(left, right),
        _ => false,
    }
}

/// What becomes of the payload when the mapping ends with this `root`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn payload<'a, 't>(
    root: Datum<'a>,
    heap: &Heap<'a>,
    tree_arena: Option<&'t Arena>,
    out: &mut Vec<u8>,
) -> Result<Payload<'t>> {
    let is_raw = match root {
        Datum::Null => return Ok(Payload::Absent),
        _ if root.is_nothing() => return Ok(Payload::Unchanged),
        _ if root.is_timestamp() => false,
        // These are written as text, but keep their type for a step that looks at them.
        Datum::Decimal(_) | Datum::Temporal(_) | Datum::Uuid(_) => tree_arena.is_none(),
        _ => root.has_bytes(),
    };
    if is_raw {
        out.extend_from_slice(root.bytes(heap)?);
        Ok(Payload::Raw)
    } else if let Some(tree_arena) = tree_arena {
        Ok(Payload::Tree(tree_arena.alloc(root.copy_within(tree_arena, heap.limits)?)))
    } else {
        root.write_json_within(out, heap.limits)?;
        Ok(Payload::Json)
    }
}

/// A clone has the same limits, and memory of its own.
impl Clone for Runner {
    fn clone(&self) -> Self {
        Self::new(self.limits)
    }
}

impl<'t> Effects<'_, 't> {
    #[inline(always)]
    fn apply(self, editor: &mut Editor<'_, '_>) -> Output<'t> {
        if self.clears_metadata {
            editor.clear_metadata();
        }
        for &(name, value) in self.metadata {
            match value {
                Some(value) => editor.set_metadata(name, value),
                None => editor.remove_metadata(name),
            }
        }
        match self.payload {
            Payload::Unchanged => Output::Unchanged,
            Payload::Absent => Output::Absent,
            Payload::Raw => Output::Raw,
            Payload::Json => Output::Json,
            Payload::Tree(root) => Output::Root(root),
        }
    }
}
