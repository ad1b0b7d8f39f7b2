//! Choosing the branch of a union for what a decoder made: by the name of its branch, or else by its type.

use schemaduct_value::accept::simple_name;
use schemaduct_value::{Error, ErrorKind, Kind, ObjectKind, Result, Scalar, Source, excerpt};

use super::branches::Choice;
use super::plan::{Op, Rare, Union};
use super::writer::Writer;
use crate::union::Class;

impl<'a, S: Source> Writer<'a, S> {
    /// Writes a typed value in the branch of its own type. If there is none that takes it, returns false, and leaves
    /// the source at the value without any wrapper.
    #[inline]
    pub(super) fn typed_branch(
        &mut self,
        union: &'a Union,
        source: &mut S,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<bool> {
        if source.object_kind() == Some(ObjectKind::Branch) && self.named_branch(union, source, out, depth)? {
            return Ok(true);
        }
        if !matches!(source.kind()?, Kind::Number | Kind::Text) {
            return Ok(false);
        }
        let mark = source.mark();
        let own = match source.scalar()? {
            Scalar::String(_) => union.string,
            Scalar::Double(_) => union.double,
            value if value.is_typed() => None,
            _ => {
                source.rewind(mark);
                return Ok(false);
            }
        };
        source.rewind(mark);
        if own.is_some() && own == union.string {
            for &branch in &union.rival_enums {
                if self.attempt(union, Choice::bare(branch), source, out, depth).is_ok() {
                    return Ok(true);
                }
            }
        }
        match own {
            Some(branch) => self.attempt(union, Choice::bare(branch), source, out, depth).map(|()| true),
            None => self.nearest_branch(union, source, out, depth),
        }
    }

    /// Tries the branches that are like the type of a typed scalar, the nearest first.
    #[inline(never)]
    fn nearest_branch(&mut self, union: &'a Union, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<bool> {
        let (mark, mut tried, mut failure) = (source.mark(), None, None);
        loop {
            let value = source.scalar()?;
            let is_decimal = matches!(value, Scalar::Decimal(_));
            let steps = union.steps.iter().zip(0..);
            let ranked = steps.filter_map(|(step, branch)| Some((likeness(value, &step.op)?, branch)));
            let next = ranked.filter(|&next| Some(next) > tried).min();
            source.rewind(mark);
            let Some((_, branch)) = next else {
                // A decimal that is too long for the union's decimals must not come back as a number.
                return failure.filter(|_| is_decimal).map_or(Ok(false), Err);
            };
            match self.attempt(union, Choice::bare(branch), source, out, depth) {
                Err(error) if error.kind() == ErrorKind::Mismatch => (tried, failure) = (next, failure.or(Some(error))),
                result => return result.map(|()| true),
            }
        }
    }

    fn named_branch(&mut self, union: &'a Union, source: &mut S, out: &mut Vec<u8>, depth: usize) -> Result<bool> {
        let (mark, mut wrapper, form) = (source.mark(), source.begin_object()?, &union.form);
        let name = source.next_key(&mut wrapper)?.map_or(&[][..], |name| name.bytes());
        // The two schemas may have different namespaces.
        let mut alike = (0..form.branches.len())
            .filter(|&at| simple_name(form.branches[at].label.text().as_bytes()) == simple_name(name));
        let named = form.named(name).or_else(|| alike.next().filter(|_| alike.next().is_none()));
        let Some(branch) = named else {
            let has_field = |&at: &usize| matches!(union.steps[at].op, Op::Record(index) if self.plan.records[index].names.get(name).is_some());
            if let Some(record) = form.object.filter(has_field) {
                source.rewind(mark);
                return self.attempt(union, Choice::bare(record), source, out, depth).map(|()| true);
            }
            // The records of a union often differ in little but their names.
            let may_be_mistaken = name != b"map" && form.branches.iter().any(|branch| branch.class == Class::Object);
            if may_be_mistaken && source.object_kind().is_some() {
                source.rewind(mark);
                let mut wrapper = source.begin_object()?;
                let name = excerpt(source.next_key(&mut wrapper)?.map_or(&[][..], |name| name.bytes()));
                return Err(Error::mismatch(format_args!("the union [{}] has no branch {name}", form.names())));
            }
            return Ok(false);
        };
        let is_container = matches!(source.kind()?, Kind::List | Kind::Object);
        match self.attempt(union, Choice::bare(branch), source, out, depth) {
            Err(error) if error.kind() == ErrorKind::Mismatch && !is_container => Ok(false),
            result => result.map(|()| true).map_err(|error| error.in_field(form.branches[branch].label.text())),
        }
    }
}

/// How near a branch is to the type of a value, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    /// Another width, scale or unit.
    Related,
}

#[inline]
fn likeness(value: Scalar<'_>, branch: &Op) -> Option<Likeness> {
    let is_same = match (value, branch) {
        (_, Op::Rare(Rare::Respelled(rare))) => return likeness(value, &Op::Rare(Rare::clone(rare))),
        (Scalar::Float(_), Op::Float) | (Scalar::Double(_), Op::Double) => true,
        (Scalar::Float(_), Op::Double) | (Scalar::Double(_), Op::Float) => false,
        (Scalar::String(_), Op::String) | (Scalar::Symbol(_), Op::Enum(_)) => true,
        (Scalar::Uuid(_), Op::Rare(Rare::Uuid)) => true,
        (Scalar::Bytes(_), Op::Rare(Rare::Bytes { size })) => size.is_none(),
        (Scalar::Decimal(value), Op::Rare(Rare::Decimal { scale, .. })) => value.scale() == *scale as i32,
        (Scalar::Decimal(value), Op::Rare(Rare::ConnectDecimal(own))) => value.scale() == own.scale,
        (Scalar::Decimal(_), Op::Rare(Rare::BigDecimal | Rare::Composite(..))) => false,
        (Scalar::Temporal(value), Op::Rare(Rare::Ticks { temporal_type, .. }))
            if value.kind() == temporal_type.kind =>
        {
            value.unit() == Some(temporal_type.unit)
        }
        _ => return None,
    };
    Some(if is_same { Likeness::Same } else { Likeness::Related })
}
