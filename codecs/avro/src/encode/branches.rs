//! Choosing the branch of a union for a value: first as a decoder would have printed it, then by trying the others.

use foldhash::HashMap;
use schemaduct_value::{Error, ErrorKind, Kind, Label, ObjectKind, Result, Source, accept, skip};

use super::plan::{Op, Rare, Union};
use super::writer::{Writer, write_count};
use crate::union::{Class, Wrap};

/// What trying the branches of a union on a container came to, by value and union. Unions within a branch that is tried
/// would otherwise be tried again for every branch around them, which is exponential.
pub(super) type Trials<Mark> = HashMap<(Mark, usize), Result<Choice>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Choice {
    branch: usize,
    wrapped: bool,
}

impl Choice {
    #[inline]
    pub(super) fn bare(branch: usize) -> Self {
        Self { branch, wrapped: false }
    }
}

impl<'a, S: Source> Writer<'a, S> {
    #[inline(never)]
    pub(super) fn union(&mut self, index: usize, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<()> {
        let union = &self.plan.unions[index];
        if self.plan.json.is_some() {
            return self.branch(union, in_column(union, source)?, source, out, depth);
        }
        if !S::IS_UNTYPED && self.typed_branch(union, source, out, depth)? {
            return Ok(());
        }
        let mark = source.mark();
        if let Some(known) = self.tried.as_ref().and_then(|tried| tried.get(&(mark, index))) {
            return self.branch(union, known.clone()?, source, out, depth);
        }
        let printed = self.as_printed(union, source)?;
        let failure = match printed.map(|choice| self.attempt(union, choice, source, out, depth)) {
            Some(Err(error)) if error.kind() == ErrorKind::Mismatch => Some(error),
            Some(result) => return result,
            None => None,
        };
        let choice = self.try_others(union, printed, failure, source, out, depth);
        if matches!(source.kind(), Ok(Kind::Object | Kind::List)) {
            self.tried.get_or_insert_default().insert((mark, index), choice.clone());
        }
        self.branch(union, choice?, source, out, depth)
    }

    /// The choice for which a decoder would have printed the value.
    #[inline(always)]
    fn as_printed(&self, union: &Union, source: &mut S) -> Result<Option<Choice>> {
        let bare = union.form.object;
        match source.object_kind() {
            None => return Ok(union.form.for_bare(source)?.map(Choice::bare)),
            Some(ObjectKind::Typed) => return Ok(bare.map(Choice::bare)),
            Some(_) => {}
        }
        let is_wrapper = match bare.map(|branch| &union.steps[branch].op) {
            None => true,
            Some(_)
                if let Some(key) = &union.record_key
                    && begins_with(source, key)? =>
            {
                false
            }
            Some(_) if union.mixes_objects_and_wrappers && union.form.is_printed_wrapper(source)? => true,
            // A record that drops unknown keys would take any wrapper, and drop the value in it.
            Some(Op::Record(record)) if self.options.drop_unknown_fields => {
                let names = &self.plan.records[*record].names;
                self.is_only_key(source, |key| names.get(key).is_none() && union.form.named(key).is_some())?
            }
            Some(_) => false,
        };
        if is_wrapper { wrapper(union, source) } else { Ok(bare.map(Choice::bare)) }
    }

    fn is_only_key(&self, source: &mut S, is_wanted: impl FnOnce(&[u8]) -> bool) -> Result<bool> {
        let mark = source.mark();
        let mut object = source.begin_object()?;
        let found = source.next_key(&mut object)?.is_some_and(|key| is_wanted(key.bytes()))
            && skip(source, 0, &self.options.limits).is_ok()
            && source.next_key(&mut object)?.is_none();
        source.rewind(mark);
        Ok(found)
    }

    /// The other accepted forms: a wrapper for any branch, or a bare value that fits just one. Nothing is consumed.
    #[cold]
    fn try_others(
        &mut self,
        union: &'a Union,
        printed: Option<Choice>,
        mut failure: Option<Error>,
        source: &mut S,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<Choice> {
        let (mark, start, kind) = (source.mark(), out.len(), source.kind()?);
        let is_typed_object = source.object_kind() == Some(ObjectKind::Typed);
        let wrapper = if kind == Kind::Object && !is_typed_object { wrapper(union, source)? } else { None };
        // Were unknown keys dropped, a wrapper whose value is at fault would pass for a bare record with none of it.
        if let (Some(error), Some(Choice { wrapped: true, .. })) = (&failure, printed)
            && self.options.drop_unknown_fields
            && self.is_only_key(source, |_| true)?
        {
            return Err(error.clone());
        }
        // A decoder prints a stored decimal even beyond its precision, and that must not come back as a number.
        if let (Some(error), Some(Choice { branch, wrapped: false })) = (&failure, printed)
            && matches!(union.steps[branch].op, Op::Rare(Rare::Decimal { .. } | Rare::ConnectDecimal(_)))
        {
            let is_decimal = accept::decimal_with_scale(source, &mut Vec::new()).is_ok();
            source.rewind(mark);
            if is_decimal {
                return Err(error.clone());
            }
        }
        let branches = &union.form.branches;
        // A decoded message may stand for a date or a decimal, which is taken where no branch wants an object.
        let is_single = is_typed_object && branches.iter().all(|branch| branch.class != Class::Object);
        let bare_kind = if is_single { Kind::Text } else { kind };
        // A dialect may have text even for a type that is an object in our own form.
        let is_respelled = |at: usize| kind == Kind::Text && matches!(union.steps[at].op, Op::Rare(Rare::Respelled(_)));
        let is_composite =
            |at: usize| kind == Kind::Object && matches!(union.steps[at].op, Op::Rare(Rare::Composite(..)));
        let bare = (0..branches.len())
            .filter(|&at| takes(branches[at].class, bare_kind) || is_respelled(at) || is_composite(at));
        let (mut fits, mut misfits) = (Vec::new(), Vec::new());
        for choice in wrapper.into_iter().chain(bare.map(Choice::bare)) {
            if Some(choice) == printed {
                continue;
            }
            let result = self.attempt(union, choice, source, out, depth);
            source.rewind(mark);
            out.truncate(start);
            match result {
                Ok(()) if choice.wrapped => return Ok(choice),
                Ok(()) => fits.push(choice.branch),
                Err(error) if error.kind() != ErrorKind::Mismatch => return Err(error),
                Err(error) if choice.wrapped => failure = Some(error),
                Err(error) => misfits.push((choice.branch, error)),
            }
        }

        let class = |branch: &usize| branches[*branch].class;
        let names = |which: &mut dyn Iterator<Item = usize>| {
            which.map(|branch| branches[branch].label.text().escape_debug().to_string()).collect::<Vec<_>>().join(", ")
        };
        let branch = match fits[..] {
            [only] => only,
            // The widths of one kind of number are not in doubt: the first that is exact takes it.
            [first, ..] if fits.iter().map(class).all(|class| matches!(class, Class::Integer { .. })) => first,
            [first, ..] if fits.iter().map(class).all(Class::is_floating) => {
                let value = accept::double(source)?;
                source.rewind(mark);
                fits.iter().copied().find(|branch| class(branch).holds(value)).unwrap_or(first)
            }
            [first, ..] => {
                let (names, example) = (names(&mut fits.iter().copied()), branches[first].label.text());
                let why = format_args!(
                    "the value fits several branches of the union ({names}): wrap it, as in {{{example:?}: ...}}"
                );
                return Err(Error::mismatch(why));
            }
            [] => {
                return Err(match (failure, &misfits[..]) {
                    (Some(error), _) => error,
                    (None, [(_, error)]) => error.clone(),
                    (None, _) => {
                        // The branch that got furthest into the value is the likeliest to be the one that was meant.
                        let nearest = misfits.iter().rev().max_by_key(|(_, error)| error.depth());
                        let hint = nearest
                            .map(|(branch, error)| format!("; as {}: {error}", names(&mut [*branch].into_iter())));
                        let names = union.form.names();
                        let found = source.scalar().map_or_else(|_| kind.to_string(), |value| value.describe().into());
                        Error::mismatch(format_args!(
                            "{found} fits no branch of the union [{names}]{}",
                            hint.unwrap_or_default()
                        ))
                    }
                });
            }
        };
        Ok(Choice::bare(branch))
    }

    /// Like [`Self::branch`], but a failure leaves everything as it was.
    #[inline(always)]
    pub(super) fn attempt(
        &mut self,
        union: &'a Union,
        choice: Choice,
        source: &mut S,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<()> {
        let (mark, start, keys) = (source.mark(), out.len(), self.scratch.keys.open());
        self.branch(union, choice, source, out, depth).inspect_err(|_| {
            source.rewind(mark);
            out.truncate(start);
            self.scratch.keys.truncate(keys);
        })
    }

    #[inline(always)]
    fn branch(
        &mut self,
        union: &'a Union,
        choice: Choice,
        source: &mut S,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<()> {
        write_count(out, choice.branch);
        let step = &union.steps[choice.branch];
        if !choice.wrapped {
            return self.nested(step, source, out, depth);
        }
        let label = &union.form.branches[choice.branch].label;
        let name = label.text();
        let mut object = source.begin_object()?;
        if !source.next_key_is(&mut object, label) {
            source.next_key(&mut object)?;
        }
        self.nested(step, source, out, depth).map_err(|error| error.in_field(name))?;
        match source.next_key(&mut object)? {
            None => Ok(()),
            Some(key) => {
                Err(Error::mismatch(format_args!("a union's wrapper has one key, here {name:?}")).in_field(key.bytes()))
            }
        }
    }
}

/// A column leaves no doubt: it has the union's only type, or else is a struct with one branch set.
fn in_column(union: &Union, source: &mut impl Source) -> Result<Choice> {
    let branches = &union.form.branches;
    let choice = if source.kind()? == Kind::Null {
        union.form.null.map(Choice::bare)
    } else {
        match branches.iter().position(|branch| branch.class != Class::Null && branch.wrap != Wrap::Always) {
            Some(only) => Some(Choice::bare(only)),
            None => wrapper(union, source)?,
        }
    };
    choice.ok_or_else(|| Error::mismatch("no branch of the union is set"))
}

/// Whether the source's object is seen at a glance to begin with `key`. Nothing is consumed.
#[inline(always)]
fn begins_with(source: &mut impl Source, key: &Label) -> Result<bool> {
    let (mark, mut object) = (source.mark(), source.begin_object()?);
    let found = source.next_key_is(&mut object, key);
    source.rewind(mark);
    Ok(found)
}

/// The branch that the first key of the source's object names. Nothing is consumed.
fn wrapper(union: &Union, source: &mut impl Source) -> Result<Option<Choice>> {
    let mark = source.mark();
    let mut object = source.begin_object()?;
    let branch = source.next_key(&mut object)?.and_then(|key| union.form.named(key));
    source.rewind(mark);
    Ok(branch.map(|branch| Choice { branch, wrapped: true }))
}

/// Whether a branch of this class accepts any values of this kind.
fn takes(class: Class, kind: Kind) -> bool {
    match class {
        Class::Null => kind == Kind::Null,
        Class::Boolean => kind == Kind::Bool,
        Class::String => kind == Kind::Text,
        Class::List => kind == Kind::List,
        Class::Object => kind == Kind::Object,
        _ => matches!(kind, Kind::Number | Kind::Text),
    }
}
