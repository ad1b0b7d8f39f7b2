//! Which branch of a union an object is meant for, by its keys and tags. It needs no validation.

use schemaduct_value::{Kind, ObjectKind, Result, Scalar, Source, skip};

use crate::outline::{OPEN, Outline, Outlines};
use crate::{Options, Types};

pub(crate) struct Chooser<'a> {
    pub(crate) outlines: &'a Outlines,
    pub(crate) options: &'a Options,
}

impl<'a> Chooser<'a> {
    /// The branch of a union that would change the object least, or the first of several. The object is not consumed.
    pub(crate) fn choose_branch(
        &self,
        mut outline: &'a Outline,
        source: &mut impl Source,
        depth: usize,
    ) -> Result<&'a Outline> {
        let mark = source.mark();
        loop {
            let mut closest: Option<(usize, &Outline)> = None;
            for branch in outline.branches.iter().map(|&branch| &self.outlines.all[branch]) {
                let changes = self.object_changes(branch, source, depth)?;
                source.rewind(mark);
                if let Some(changes) = changes.filter(|&changes| closest.is_none_or(|(least, _)| changes < least)) {
                    closest = Some((changes, branch));
                }
                if changes == Some(0) {
                    break;
                }
            }
            let Some((_, branch)) = closest else { return Ok(outline) };
            outline = branch;
        }
    }

    /// How many members of the object would be dropped, or turned from strings into numbers. `None` if it has the
    /// wrong keys or tags for the outline, and then it is left half read.
    fn object_changes(&self, outline: &Outline, source: &mut impl Source, depth: usize) -> Result<Option<usize>> {
        self.options.limits.check_nesting(depth)?;
        let (mut object, mut required, mut changes) = (source.begin_object()?, 0, 0);
        while let Some(key) = source.next_key(&mut object)? {
            let property = outline.positions.get(key).map(|position| &outline.properties[position]);
            if property.is_none() && outline.is_closed && outline.patterns.is_empty() {
                if !self.options.drop_unknown {
                    return Ok(None);
                }
                changes += 1;
            }
            required += usize::from(property.is_some_and(|property| property.is_required));
            let member = match property {
                Some(property) => property.outline,
                None => outline.member(key)?.unwrap_or(if outline.is_closed { OPEN } else { outline.additional }),
            };
            let Some(within) = self.changes(member, source, depth)? else { return Ok(None) };
            changes += within;
        }
        Ok((required >= outline.properties.iter().filter(|property| property.is_required).count()).then_some(changes))
    }

    /// Like [`Self::object_changes`], for any value.
    fn changes(&self, position: usize, source: &mut impl Source, depth: usize) -> Result<Option<usize>> {
        let (outline, is_described) = (&self.outlines.all[position], position != OPEN);
        match source.kind()? {
            Kind::Text if outline.symbols.is_some() => Ok(outline.symbol(source.scalar()?).map(|_| 0)),
            Kind::Text if !outline.types.has(Types::STRING) => {
                Ok(Some(usize::from(matches!(source.scalar()?, Scalar::String(_) | Scalar::Text(_)))))
            }
            Kind::Object if is_described && source.object_kind() != Some(ObjectKind::Branch) => {
                self.object_changes(outline, source, depth + 1)
            }
            Kind::List if is_described && outline.prefix_items.is_empty() => {
                self.options.limits.check_nesting(depth + 1)?;
                let (mut list, mut changes) = (source.begin_list()?, 0);
                while source.next_item(&mut list)? {
                    let Some(within) = self.changes(outline.items, source, depth + 1)? else { return Ok(None) };
                    changes += within;
                }
                Ok(Some(changes))
            }
            _ => skip(source, depth, &self.options.limits).map(|()| Some(0)),
        }
    }
}
