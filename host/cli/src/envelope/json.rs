//! Builds only some paths of an unframed JSON message, as the decoders of frames do.

use schemaduct_value::{Arena, Datum, JsonSource, Limits, Member, ObjectKind, Paths, Result, Source};

/// A tree that has at least `paths` of `json`. The syntax of the rest is checked all the same.
pub(super) fn parse_paths<'a>(json: &'a [u8], paths: &Paths, arena: &'a Arena, limits: &Limits) -> Result<Datum<'a>> {
    if paths.has_others() || !json.starts_with(b"{") {
        return Datum::from_json(json, arena, limits);
    }
    let mut parser = Parser { json, source: JsonSource::new(json), arena, limits };
    let tree = parser.value(paths, 0)?;
    parser.source.finish().map(|()| tree)
}

struct Parser<'a, 'l> {
    json: &'a [u8],
    source: JsonSource<'a>,
    arena: &'a Arena,
    limits: &'l Limits,
}

impl<'a> Parser<'a, '_> {
    /// `depth` is the number of objects around the value.
    fn value(&mut self, paths: &Paths, depth: usize) -> Result<Datum<'a>> {
        if paths.has_others() || self.source.object_kind().is_none() {
            let start = self.source.mark();
            self.source.skip(depth, self.limits)?;
            return Datum::from_json(&self.json[start..self.source.mark()], self.arena, self.limits);
        }
        let members = self.arena.collect(std::iter::repeat_n(Member::default(), paths.members().count()));
        let (mut object, mut len) = (self.source.begin_object()?, 0);
        while let Some(key) = self.source.next_key(&mut object)? {
            let Some((name, inner)) = paths.members().find(|(name, _)| *name == key.bytes()) else {
                self.source.skip(depth + 1, self.limits)?;
                continue;
            };
            // The last of repeated keys counts.
            let at = members[..len].iter().position(|(other, _)| *other == name).unwrap_or(len);
            members[at] = (self.arena.copy_bytes(name), self.value(inner, depth + 1)?);
            len = len.max(at + 1);
        }
        Ok(Datum::Object(ObjectKind::Untyped, &members[..len]))
    }
}
