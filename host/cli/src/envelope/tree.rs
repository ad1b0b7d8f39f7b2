//! Builds as much of an envelope as `--where` or `--select` reads, as a tree whose values keep their types.

use schemaduct_sdk::{Data, Part, Row, RowError};
use schemaduct_value::{Arena, Datum, Member, ObjectKind, Paths};

use super::write::{describe_errors, write_headers};
use super::{Content, PartReader, Readers, SchemaNames, limits};
use crate::reading::Cause;

/// A key or a value has only one of its two members.
const MOST_MEMBERS: usize = super::MEMBERS.len() - 2;

/// Each worker has a clone.
#[derive(Clone)]
pub(super) struct TreeBuilder {
    key: Option<PartBuilder>,
    value: Option<PartBuilder>,
    /// Which of the members that cost something are read.
    has_headers: bool,
    has_place: bool,
    has_cause: bool,
}

#[derive(Clone)]
struct PartBuilder {
    reader: PartReader,
    paths: Paths,
    /// If its schema is read.
    names: Option<SchemaNames>,
    /// The names of its member, and of that for its base64.
    members: [&'static str; 2],
    binary: Binary,
}

/// How a key or a value that is binary or broken is given.
#[derive(Clone, Copy)]
pub(super) enum Binary {
    /// In `keyBase64` or `valueBase64`, as it is printed.
    Base64,
    /// As bytes in `key` or `value`, so that a query does not take it for null.
    Bytes,
}

/// An envelope that has at least the paths that were asked for.
pub(super) struct Tree<'a> {
    pub(super) root: Datum<'a>,
    /// Its member `error`. Only the parts that were read can have caused it.
    pub(super) error: Option<&'a str>,
}

/// What has become of a key or a value.
#[derive(Default)]
struct Built<'a> {
    member: Option<Member<'a>>,
    is_decoded: bool,
    schema: Option<Datum<'a>>,
    error: Option<String>,
}

impl TreeBuilder {
    pub(super) fn new(readers: &Readers, paths: &Paths, binary: Binary) -> Self {
        let reads = |names: &[&str]| names.iter().any(|name| paths.member(name).is_some());
        let part = |part, members @ [plain, base64]: [&'static str; 2], schema| {
            // Only decoding all of a part shows for certain that it is not broken.
            let own = if reads(&[base64, "error"]) { Some(Paths::ALL) } else { paths.member(plain).cloned() };
            let own = own.or_else(|| reads(&[schema]).then_some(Paths::NONE))?;
            let names = reads(&[schema]).then(|| readers.names(part));
            Some(PartBuilder { reader: readers.of(part, own.clone()), paths: own, names, members, binary })
        };
        Self {
            key: part(Part::Key, ["key", "keyBase64"], "keySchema"),
            value: part(Part::After, ["value", "valueBase64"], "schema"),
            has_headers: reads(&["headers"]),
            has_place: reads(&["topic", "partition", "offset", "timestamp"]),
            has_cause: reads(&["reason", "failedAt"]),
        }
    }

    #[inline]
    pub(super) fn build<'a>(&'a mut self, row: Row<'a>, arena: &'a Arena) -> Result<Tree<'a>, RowError> {
        let mut members = Members { slots: arena.alloc([Member::default(); MOST_MEMBERS]), len: 0 };
        let key = self.key.as_mut().map_or_else(|| Ok(Built::default()), |key| key.build(row, arena))?;
        let value = self.value.as_mut().map_or_else(|| Ok(Built::default()), |value| value.build(row, arena))?;
        // The null of a message that could not be read would be taken for a tombstone.
        let value_member = value.member.filter(|(_, value)| row.failure().is_none() || *value != Datum::Null);
        key.member.into_iter().chain(value_member).for_each(|member| members.push(member));
        if self.has_headers {
            let json = arena.write(|out| {
                write_headers(row, [key.is_decoded, value.is_decoded], out);
                Ok::<_, RowError>(())
            })?;
            members.add("headers", Some(parse(json, arena)?));
        }
        if self.has_place {
            members.add("topic", row.collection().map(text_or_bytes));
            members.add("partition", Some(number(row.partition().map(Into::into))));
            members.add("offset", Some(number(row.kafka_offset().map(u64::cast_signed))));
            members.add("timestamp", Some(number(row.created_at_millis()?)));
        }
        members.add("keySchema", key.schema);
        members.add("schema", value.schema);
        let error = describe_errors(row, [key.error, value.error]).map(|error| &*arena.bump().alloc_str(&error));
        members.add("error", error.map(|error| Datum::Text(error.as_bytes())));
        if let Some(Cause { reason, failed_at }) = self.has_cause.then(|| Cause::of(row)).flatten() {
            members.add("reason", Some(Datum::Text(reason.as_bytes())));
            members.add("failedAt", Some(number(failed_at)));
        }
        let Members { slots, len } = members;
        Ok(Tree { root: Datum::Object(ObjectKind::Untyped, &slots[..len]), error })
    }
}

impl PartBuilder {
    #[inline]
    fn build<'a>(&'a mut self, row: Row<'a>, arena: &'a Arena) -> Result<Built<'a>, RowError> {
        let ([plain, base64], mut built) = (self.members.map(str::as_bytes), Built::default());
        let mut schema = None;
        let binary = |bytes| match self.binary {
            Binary::Base64 => (base64, base64_text(bytes, arena)),
            Binary::Bytes => (plain, Datum::Bytes(bytes)),
        };
        built.member = Some(match self.reader.read(row, |encoded| encoded.into_tree(&self.paths, arena))? {
            Content::Decoded(tree, own) => {
                (built.is_decoded, schema) = (true, Some(own));
                (plain, tree)
            }
            Content::Json(tree) | Content::Scalar(tree) | Content::Structured(Data::Tree(&tree)) => (plain, tree),
            Content::Structured(Data::Json(json) | Data::Raw(json)) => (plain, parse(json, arena)?),
            Content::Absent | Content::Structured(Data::Absent) => (plain, Datum::Null),
            Content::Text(text) => (plain, Datum::Text(text.as_bytes())),
            Content::Binary(bytes) => binary(bytes),
            Content::Broken(bytes, why, own) => {
                (built.error, schema) = (Some(why), own);
                binary(bytes)
            }
        });
        if let Some((names, schema)) = self.names.as_mut().zip(schema) {
            built.schema = Some(parse(names.get(schema, row.collection())?.json.as_bytes(), arena)?);
        }
        Ok(built)
    }
}

/// The members of the envelope so far.
struct Members<'a> {
    slots: &'a mut [Member<'a>; MOST_MEMBERS],
    len: usize,
}

impl<'a> Members<'a> {
    #[inline]
    fn push(&mut self, member: Member<'a>) {
        self.slots[self.len] = member;
        self.len += 1;
    }

    #[inline]
    fn add(&mut self, name: &'static str, value: Option<Datum<'a>>) {
        value.into_iter().for_each(|value| self.push((name.as_bytes(), value)));
    }
}

/// A query compares it with the text that `cat` prints.
fn base64_text<'a>(bytes: &[u8], arena: &'a Arena) -> Datum<'a> {
    Datum::Text(arena.copy(base64_simd::STANDARD.encode_to_string(bytes).as_bytes()))
}

fn text_or_bytes(bytes: &[u8]) -> Datum<'_> {
    if str::from_utf8(bytes).is_ok() { Datum::Text(bytes) } else { Datum::Bytes(bytes) }
}

fn parse<'a>(json: &'a [u8], arena: &'a Arena) -> Result<Datum<'a>, RowError> {
    Datum::from_json(json, arena, &limits()).map_err(RowError::record)
}

fn number(number: Option<i64>) -> Datum<'static> {
    number.map_or(Datum::Null, Datum::Int)
}
