//! The walk over statements and expressions.

use std::cell::{Cell, Ref, RefCell};
use std::mem::ManuallyDrop;

use schemaduct_value::{Datum, JsonSink, Label, Member, ObjectKind, Sink, excerpt};

use super::draft::Draft;
use super::record::{InputRecord, Metadata};
use super::text::write_text;
use super::{Heap, InitialRoot, NOTHING, Operand, Predicate, get};
use crate::builtins::Call;
use crate::error::{EvalError, Result};
use crate::syntax::{Base, Body, Branch, Expr, Key, Link, Program, Statement, Target};

/// How many expressions and blocks may be open at once. Only `apply` can reach it, and it fits any thread's stack.
const MAX_DEPTH: usize = 400;

/// The `root` and the variables of the mapping, or of one application of a map.
pub(crate) struct Evaluator<'a> {
    pub(crate) heap: &'a Heap<'a>,
    run: &'a RunState<'a>,
    root: &'a RefCell<Draft<'a>>,
    slots: &'a [Cell<Datum<'a>>],
}

/// What all evaluators of one record share.
pub(super) struct RunState<'a> {
    program: &'a Program,
    record: InputRecord<'a>,
    start: InitialRoot,
    /// The payload, once it has been parsed.
    input: Cell<Option<&'a Datum<'a>>>,
    root: RefCell<Draft<'a>>,
    /// Whether `root` and `this` are one document, as in a mutation until all of `root` is assigned.
    is_in_place: Cell<bool>,
    metadata: RefCell<Metadata<'a>>,
    depth: Cell<usize>,
}

impl<'a> RunState<'a> {
    /// Evaluators borrow it for as long as it borrows from the heap, so it cannot be dropped. It owns nothing.
    #[inline(always)]
    pub(super) fn new(
        program: &'a Program,
        record: InputRecord<'a>,
        start: InitialRoot,
        heap: &Heap<'a>,
    ) -> Result<ManuallyDrop<Self>> {
        Ok(ManuallyDrop::new(Self {
            program,
            record,
            start,
            input: Cell::new(record.tree),
            root: RefCell::new(Draft::Unset),
            is_in_place: Cell::new(start == InitialRoot::Input),
            metadata: RefCell::new(Metadata::new(record, heap)?),
            depth: Cell::new(0),
        }))
    }

    /// Makes `document` the input, in place of the payload.
    #[inline]
    pub(super) fn set_input(&self, document: &'a Datum<'a>) {
        self.input.set(Some(document));
    }

    /// Makes `root` and the metadata start as those of another record than the input. Returns that `root`.
    pub(super) fn set_target(&self, target: InputRecord<'a>, heap: &Heap<'a>) -> Result<Datum<'a>> {
        // Anything else is opaque: a mapping may replace it, but has no fields to set in it.
        let root = match target.document(heap) {
            Ok(&container @ (Datum::Object(..) | Datum::List(_))) => container,
            _ => Datum::Bytes(target.content(heap)?),
        };
        self.root.replace(Draft::Closed(root));
        self.metadata.replace(Metadata::new(target, heap)?);
        Ok(root)
    }
}

/// What builtins use.
impl<'a> Evaluator<'a> {
    pub(crate) fn record(&self) -> InputRecord<'a> {
        self.run.record
    }

    /// The input, or a field of it.
    pub(crate) fn input(&self, path: &[Key]) -> Result<Datum<'a>> {
        if self.is_input_edited() {
            self.run.root.borrow().get(path, self.heap)
        } else {
            self.unedited_input(path).copied()
        }
    }

    /// One entry of the input's metadata, or all of it.
    pub(crate) fn input_metadata(&self, key: Option<&[u8]>) -> Result<Datum<'a>> {
        match self.run.start {
            InitialRoot::Empty => self.run.record.metadata(key, self.heap),
            InitialRoot::Input => self.run.metadata.borrow().get(key, self.heap),
        }
    }

    #[inline]
    pub(crate) fn bind(&self, slot: usize, value: Datum<'a>) {
        self.slots[slot].set(value);
    }

    pub(crate) fn apply(&self, name: &[u8], this: Datum<'a>) -> Result<Datum<'a>> {
        let found = self.run.program.maps.iter().find(|(other, _)| other.as_bytes() == name);
        let (_, body) = found.ok_or_else(|| EvalError::new(format_args!("there is no map {}", excerpt(name))))?;
        let evaluator = Self::new(self.heap, self.run, self.heap.alloc(RefCell::new(Draft::Unset))?, body)?;
        evaluator.bind(0, this);
        evaluator.run(body)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn evaluate(&self, expr: &'a Expr) -> Result<Datum<'a>> {
        match expr {
            Expr::Literal(value) => Ok(*value),
            Expr::String(text) => Ok(Datum::Text(text.as_bytes())),
            _ => {
                let mut value = Datum::Null;
                self.evaluate_into(expr, &mut value).map(|()| value)
            }
        }
    }
}

impl<'a> Evaluator<'a> {
    #[inline(always)]
    pub(super) fn main(heap: &'a Heap<'a>, run: &'a RunState<'a>) -> Result<Self> {
        Self::new(heap, run, &run.root, &run.program.main)
    }

    /// Runs the statements, and gives `root`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn run(&self, body: &'a Body) -> Result<Datum<'a>> {
        if self.member_keys(body).is_some() {
            let members = self.members(&body.statements)?;
            return Ok(members.map_or(NOTHING, |members| Datum::Object(ObjectKind::Untyped, members)));
        }
        // A lone assignment to all of `root`, as in a query, needs no draft either.
        if let [Statement::Assign(Target::Root(path), expr, location)] = &body.statements[..]
            && path.is_empty()
            && self.root.borrow().is_unset()
        {
            return self.evaluate(expr).map_err(|error| error.at(*location, ""));
        }
        self.execute(&body.statements)?;
        self.root.borrow().close(self.heap)
    }

    /// The keys that `body` sets, if that is [all that it does](Body::member_keys) and `root` starts out empty.
    #[inline(always)]
    pub(super) fn member_keys(&self, body: &'a Body) -> Option<&'a [Label]> {
        body.member_keys.as_deref().filter(|_| !self.is_in_place() && self.root.borrow().is_unset())
    }

    /// Like [`Self::members`], but it appends their object to `out` as JSON. Returns whether there is one.
    #[inline(never)]
    pub(super) fn print_members(&self, statements: &'a [Statement], keys: &[Label], out: &mut Vec<u8>) -> Result<bool> {
        let (mut sink, limits, mut is_set) = (JsonSink::new(out), self.heap.limits, false);
        sink.begin_object(ObjectKind::Untyped, keys.len());
        for (statement, key) in statements.iter().zip(keys) {
            let Statement::Assign(_, expr, location) = statement else { unreachable!("it sets a member") };
            let mut computed = Datum::Null;
            let value = match (expr, self.input_object()) {
                (Expr::Path(Base::Input, path, _), Some(input)) if let Ok(field) = get(input, path) => field,
                _ => {
                    self.evaluate_into(expr, &mut computed).map_err(|error| error.at(*location, ""))?;
                    &computed
                }
            };
            is_set |= !value.is_nothing();
            if !value.is_absent() {
                sink.field(key);
                value.print(&mut sink, 1, limits)?;
            }
        }
        if is_set {
            sink.end_object();
            limits.check_nesting(1)?;
            limits.check_decoded(sink.size())?;
        }
        Ok(is_set)
    }

    #[inline]
    pub(super) fn changed_metadata(&self) -> Ref<'a, Metadata<'a>> {
        self.run.metadata.borrow()
    }

    #[inline(always)]
    fn new(heap: &'a Heap<'a>, run: &'a RunState<'a>, root: &'a RefCell<Draft<'a>>, body: &Body) -> Result<Self> {
        let slots =
            if body.slots == 0 { &[] } else { Cell::from_mut(heap.fill(body.slots, NOTHING)?).as_slice_of_cells() };
        Ok(Self { heap, run, root, slots })
    }

    /// Runs statements that [only set members](Body::member_keys). Each value is made in its place, with no
    /// draft. There is no object if every value is nothing.
    fn members(&self, statements: &'a [Statement]) -> Result<Option<&'a [Member<'a>]>> {
        let (members, mut count, mut is_set) = (self.heap.fill(statements.len(), Member::default())?, 0, false);
        for statement in statements {
            let Statement::Assign(Target::Root(path), expr, location) = statement else {
                unreachable!("it sets a member")
            };
            let (key, value) = &mut members[count];
            *key = &path[0];
            self.evaluate_into(expr, value).map_err(|error| error.at(*location, ""))?;
            if value.is_absent() {
                is_set |= value.is_deleted();
            } else {
                count += 1;
            }
        }
        Ok((is_set || count > 0).then_some(&members[..count]))
    }

    fn execute(&self, statements: &'a [Statement]) -> Result<()> {
        for statement in statements {
            match statement {
                Statement::Assign(target, expr, location) => {
                    let mut value = Datum::Null;
                    let assigned = self.evaluate_into(expr, &mut value).and_then(|()| self.assign(target, &value));
                    assigned.map_err(|error| error.at(*location, ""))?;
                }
                Statement::If(branches) => {
                    if let Some(statements) = self.choose(branches)? {
                        self.nested(|| self.execute(statements))?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn assign(&self, target: &'a Target, value: &Datum<'a>) -> Result<()> {
        match target {
            _ if value.is_nothing() => {}
            Target::Variable(slot) => self.bind(*slot, *value),
            Target::Metadata(key) => self.run.metadata.borrow_mut().set(key.as_deref(), *value, self.heap)?,
            Target::Root(path) => {
                if self.is_in_place() {
                    self.prepare_in_place(path)?;
                }
                let mut root = self.root.borrow_mut();
                if value.is_deleted() && !path.is_empty() {
                    return root.remove(path, self.heap);
                }
                if matches!(*root, Draft::Closed(Datum::Null)) && !path.is_empty() {
                    self.check_not_tombstone()?;
                }
                root.set(path, value, self.heap)?;
            }
        }
        Ok(())
    }

    /// Whether a mutation has changed the input, which is then `root`.
    #[inline]
    fn is_input_edited(&self) -> bool {
        self.run.is_in_place.get() && !self.run.root.borrow().is_unset()
    }

    /// The input, if it is an object that is at hand and unchanged. Its fields can then be read without further checks.
    #[inline(always)]
    fn input_object(&self) -> Option<&'a Datum<'a>> {
        self.run.input.get().filter(|input| matches!(input, Datum::Object(..)) && !self.is_input_edited())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unedited_input(&self, path: &[Key]) -> Result<&'a Datum<'a>> {
        let input = self.document()?;
        if matches!(input, Datum::Null) && !path.is_empty() {
            self.check_not_tombstone()?;
        }
        get(input, path)
    }

    fn is_in_place(&self) -> bool {
        self.run.is_in_place.get() && std::ptr::eq(self.root, &self.run.root)
    }

    /// Loads the input into `root` for the first change to a field, and parts the two when all of `root` is assigned.
    fn prepare_in_place(&self, path: &[Key]) -> Result<()> {
        let is_unset = self.root.borrow().is_unset();
        match path {
            [] if is_unset => {}
            [] => self.run.input.set(Some(self.heap.alloc(self.input(&[])?)?)),
            _ if is_unset => *self.root.borrow_mut() = Draft::Closed(*self.document()?),
            _ => {}
        }
        self.run.is_in_place.set(!path.is_empty());
        Ok(())
    }

    #[inline]
    fn document(&self) -> Result<&'a Datum<'a>> {
        self.run.input.get().map_or_else(|| self.load_document(), Ok)
    }

    #[inline(never)]
    fn load_document(&self) -> Result<&'a Datum<'a>> {
        let input = self.run.record.document(self.heap)?;
        self.run.input.set(Some(input));
        Ok(input)
    }

    /// If a tombstone's fields could be read or set, a mapping would quietly turn a deletion into a record.
    #[cold]
    fn check_not_tombstone(&self) -> Result<()> {
        if self.run.record.is_tombstone() {
            return Err(EvalError::new(
                "the record is a tombstone, which has no fields; test for it with `this == null`",
            ));
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn nested<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.run.depth.get();
        if depth == MAX_DEPTH {
            return Err(EvalError::limit(format_args!(
                "recursion through `apply` is over the limit of {MAX_DEPTH} levels"
            )));
        }
        self.run.depth.set(depth + 1);
        let result = work();
        self.run.depth.set(depth);
        result
    }

    /// Writes the value of `expr` where it is wanted. Returning it would cost a copy, which stalls the processor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn evaluate_into(&self, expr: &'a Expr, value: &mut Datum<'a>) -> Result<()> {
        match expr {
            Expr::Literal(literal) => *value = *literal,
            Expr::String(text) => *value = Datum::Text(text.as_bytes()),
            Expr::Path(base, path, location) => {
                self.path(base, path, value).map_err(|error| error.at(*location, ""))?
            }
            Expr::Chain(first, links) => self.chain(first, links, value)?,
            Expr::Predicate(predicate) => self.predicate(predicate, value)?,
            _ => self.nested(|| self.compound(expr, value))?,
        }
        Ok(())
    }

    #[inline(never)]
    fn predicate(&self, predicate: &'a Predicate, value: &mut Datum<'a>) -> Result<()> {
        match self.input_object().and_then(|input| predicate.test(input, self.heap)) {
            Some(holds) => *value = Datum::Bool(holds),
            None => self.evaluate_into(&predicate.expr, value)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn path(&self, base: &Base, path: &[Key], value: &mut Datum<'a>) -> Result<()> {
        match base {
            Base::Input if !self.is_input_edited() => *value = *self.unedited_input(path)?,
            Base::Slot(slot) if path.is_empty() => *value = self.slots[*slot].get(),
            _ => *value = self.any_path(base, path)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn any_path(&self, base: &Base, path: &[Key]) -> Result<Datum<'a>> {
        match base {
            Base::Root if !self.is_in_place() => self.root.borrow().get(path, self.heap),
            Base::Input | Base::Root => self.input(path),
            Base::Variable(slot, name) if self.slots[*slot].get().is_absent() => {
                Err(EvalError::new(format_args!("the variable `{}` is not set", name.escape_debug())))
            }
            Base::Slot(slot) | Base::Variable(slot, _) => get(&self.slots[*slot].get(), path).copied(),
        }
    }

    #[inline(never)]
    fn chain(&self, first: &'a Expr, links: &'a [Link], value: &mut Datum<'a>) -> Result<()> {
        self.nested(|| {
            let mut status = self.evaluate_into(first, value);
            for link in links {
                status = match link {
                    Link::Field(key, location) => status.and_then(|()| {
                        *value = *get(value, std::slice::from_ref(key)).map_err(|error| error.at(*location, ""))?;
                        Ok(())
                    }),
                    Link::Call(site) => Call::new(self, site).invoke(value, status),
                };
            }
            status
        })
    }

    #[inline(never)]
    fn compound(&self, expr: &'a Expr, value: &mut Datum<'a>) -> Result<()> {
        match expr {
            Expr::If(branches) | Expr::Match(_, branches) => {
                if let Expr::Match(Some((subject, slot)), _) = expr {
                    self.bind(*slot, self.evaluate(subject)?);
                }
                match self.choose(branches)? {
                    Some(expr) => self.evaluate_into(expr, value)?,
                    None => *value = NOTHING,
                }
            }
            Expr::Metadata(key) => *value = self.run.metadata.borrow().get(key.as_deref(), self.heap)?,
            Expr::List(items) => *value = self.heap.list(items.iter().map(|item| self.evaluate(item)))?,
            Expr::Object(members, location) => {
                let key = |key| self.evaluate(key)?.text(self.heap).map_err(|error| error.at(*location, ""));
                let members = members.iter().map(|(name, value)| Ok((key(name)?, self.evaluate(value)?)));
                *value = self.heap.object(ObjectKind::Untyped, members)?;
            }
            Expr::Interpolation(pieces) => {
                let write =
                    |out: &mut _| pieces.iter().try_for_each(|piece| write_text(self.evaluate(piece)?, self.heap, out));
                *value = Datum::Bytes(self.heap.write(write)?);
            }
            Expr::Literal(_) | Expr::String(_) | Expr::Path(..) | Expr::Chain(..) | Expr::Predicate(_) => {
                self.evaluate_into(expr, value)?
            }
        }
        Ok(())
    }

    fn choose<T>(&self, branches: &'a [Branch<T>]) -> Result<Option<&'a T>> {
        for Branch { condition, then } in branches {
            let Some((condition, location)) = condition else { return Ok(Some(then)) };
            match self.evaluate(condition)? {
                Datum::Bool(true) => return Ok(Some(then)),
                Datum::Bool(false) | Datum::Null => {}
                other => return Err(other.expected("a bool").at(*location, "if")),
            }
        }
        Ok(None)
    }
}
