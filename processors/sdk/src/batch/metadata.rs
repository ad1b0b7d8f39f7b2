//! A row's metadata and headers.
//!
//! No row has a map. Its metadata is its stream's, overlaid by its timestamp, by its headers, and by the changes
//! that steps have made to it.

use std::borrow::Cow;

use schemaduct_serdes::wire::{SchemaHeaders, Side};
use smallvec::SmallVec;

use super::Row;
use super::changes::Changes;
use super::load::NANOS_PER_MILLI;
use super::store::{Extent, narrow};
use crate::RowError;
use crate::keys::{COLLECTION, CREATED_AT, KAFKA_HEADER_PREFIX};

/// A header, as ranges of the input.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) name: Extent,
    pub(super) value: Option<Extent>,
}

/// The changes to the metadata of all rows. Each row's are a list that runs from its latest backwards, so copies
/// of a row share the changes made before they parted.
#[derive(Default)]
pub(super) struct Edits {
    edits: Vec<Edit>,
    text: Vec<u8>,
    /// What change events have said of their rows, which is metadata that is not kept as text.
    pub(super) changes: Changes,
}

#[derive(Clone, Copy)]
struct Edit {
    previous: u32,
    name: Extent,
    /// `None` removes the entry.
    value: Option<Extent>,
}

type Pair<'a> = (&'a [u8], Option<&'a [u8]>);

impl super::Batch {
    /// Whether any row could have a header, so that a step need not ask each row of a batch that has none.
    pub(crate) fn may_have_headers(&self) -> bool {
        !self.store.headers.is_empty() || !self.edits.edits.is_empty()
    }
}

impl<'a> Row<'a> {
    /// One metadata entry. It is UTF-8 unless it is a binary header; a null header is empty.
    pub fn metadata(self, name: &str) -> Option<Cow<'a, [u8]>> {
        if let Some((_, value)) = self.changes().find(|(changed, _)| *changed == name.as_bytes()) {
            return value.map(Cow::Borrowed);
        }
        if let Some(header) = self.header_name(name.as_bytes())
            && let Some((_, value)) = self.headers_as_read().rfind(|(other, _)| *other == header)
        {
            return Some(value.unwrap_or_default().into());
        }
        match self.timestamp() {
            Some(timestamp) if name == CREATED_AT => Some(timestamp.to_string().into_bytes().into()),
            _ => self.stream().metadata.get(name).map(|value| value.as_bytes().into()),
        }
    }

    /// The entry `opencdc.collection`: the topic or table that the record belongs to.
    #[inline(always)]
    pub fn collection(self) -> Option<&'a [u8]> {
        if self.entry.last_edit == 0 && self.loaded().headers.range().is_empty() {
            return self.stream().collection.as_ref().map(String::as_bytes);
        }
        self.metadata(COLLECTION).and_then(|name| if let Cow::Borrowed(name) = name { Some(name) } else { None })
    }

    /// The entry `opencdc.createdAt` as a number, which is the [timestamp](Self::timestamp) unless a step has changed it.
    #[inline(always)]
    pub fn created_at(self) -> Result<Option<i128>, RowError> {
        if let (0, Some(nanos)) = (self.entry.last_edit, self.timestamp()) {
            return Ok(Some(nanos.into()));
        }
        if self.has_stream_metadata() && !self.stream().has_created_at {
            return Ok(None);
        }
        self.parse_created_at()
    }

    #[inline(never)]
    fn parse_created_at(self) -> Result<Option<i128>, RowError> {
        let parse = |text: Cow<'_, [u8]>| {
            let nanos = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
            nanos.ok_or_else(|| RowError::record(format_args!("`{CREATED_AT}` is not a count of Unix nanoseconds")))
        };
        self.metadata(CREATED_AT).map(parse).transpose()
    }

    /// [`Self::created_at`] in Unix milliseconds, as Kafka has it.
    #[inline]
    pub fn created_at_millis(self) -> Result<Option<i64>, RowError> {
        // Dividing 128 bits is slow, and few times need them.
        let millis = |nanos: i128| match i64::try_from(nanos) {
            Ok(nanos) => Ok(nanos.div_euclid(NANOS_PER_MILLI)),
            Err(_) => i64::try_from(nanos.div_euclid(NANOS_PER_MILLI.into()))
                .map_err(|_| RowError::record(format_args!("`{CREATED_AT}` is too far off for a Kafka timestamp"))),
        };
        self.created_at()?.map(millis).transpose()
    }

    /// The message's headers in their order, followed by those that steps have set as metadata entries.
    pub fn headers(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let changes = move || self.changes().filter_map(move |(name, value)| Some((self.header_name(name)?, value)));
        let kept = self.headers_as_read().filter(move |(name, _)| changes().all(|(changed, _)| changed != *name));
        let set = self.changes().enumerate().filter_map(move |(age, (name, value))| {
            let header = name.strip_prefix(self.prefix_of_set_headers().as_bytes()).filter(|_| value.is_some())?;
            self.changes().take(age).all(|(later, _)| later != name).then_some((header, value))
        });
        kept.chain(set)
    }

    /// What begins the name of an entry that sets a header. It is Kafka's where the source has none of its own.
    pub(super) fn prefix_of_set_headers(self) -> &'a str {
        match &*self.stream().header_prefix {
            "" => KAFKA_HEADER_PREFIX,
            prefix => prefix,
        }
    }

    /// The value of the last header of this name, unless it is null.
    #[inline(always)]
    pub fn header(self, name: &str) -> Option<&'a [u8]> {
        if self.entry.last_edit == 0 && self.store.headers.is_empty() { None } else { self.find_header(name) }
    }

    #[inline(never)]
    fn find_header(self, name: &str) -> Option<&'a [u8]> {
        self.headers().filter(|(other, _)| *other == name.as_bytes()).last()?.1
    }

    /// The headers that say how the key or the value was serialized, if it has any.
    #[inline(always)]
    pub fn schema_headers(self, side: Side) -> Option<SchemaHeaders<'a>> {
        if self.entry.last_edit == 0 && self.store.headers.is_empty() { None } else { self.find_schema_headers(side) }
    }

    #[inline(never)]
    fn find_schema_headers(self, side: Side) -> Option<SchemaHeaders<'a>> {
        SchemaHeaders::find(side, self.headers())
    }

    /// Whether the metadata is just the stream's.
    #[inline]
    pub(super) fn has_stream_metadata(self) -> bool {
        self.entry.last_edit == 0 && self.timestamp().is_none() && self.loaded().headers.range().is_empty()
    }

    /// Gives `read` all the metadata, sorted by name.
    pub fn with_metadata<T>(self, read: impl FnOnce(&mut dyn Iterator<Item = (&[u8], &[u8])>) -> T) -> T {
        let stream = self.stream();
        let mut digits = itoa::Buffer::new();
        let mut names = SmallVec::<[u8; 512]>::new();
        for (name, _) in self.headers_as_read() {
            names.extend_from_slice(stream.header_prefix.as_bytes());
            names.extend_from_slice(name);
        }

        // From the strongest layer to the weakest: the sort is stable, and the first of each name is kept.
        let mut entries: SmallVec<[Pair<'_>; 20]> = self.changes().collect();
        let mut names = &names[..];
        for (name, value) in self.headers_as_read().rev() {
            let (earlier, name) = names.split_at(names.len() - stream.header_prefix.len() - name.len());
            entries.push((name, Some(value.unwrap_or_default())));
            names = earlier;
        }
        if let Some(timestamp) = self.timestamp() {
            entries.push((CREATED_AT.as_bytes(), Some(digits.format(timestamp).as_bytes())));
        }
        entries.extend(stream.metadata.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes()))));
        entries.sort_by_key(|(name, _)| *name);
        entries.dedup_by_key(|(name, _)| *name);
        read(&mut entries.iter().filter_map(|&(name, value)| Some((name, value?))))
    }

    /// The header that a metadata name stands for.
    fn header_name(self, name: &[u8]) -> Option<&[u8]> {
        // With AVX-512, comparing an empty string that has no address takes over 100 ns.
        match &*self.stream().header_prefix {
            "" => Some(name),
            prefix => name.strip_prefix(prefix.as_bytes()),
        }
    }

    #[inline]
    pub(super) fn headers_as_read(self) -> impl DoubleEndedIterator<Item = Pair<'a>> {
        let text = |extent: Extent| &self.store.input[extent.range()];
        let headers = &self.store.headers[self.loaded().headers.range()];
        headers.iter().map(move |header| (text(header.name), header.value.map(text)))
    }

    /// The entries of this row's metadata that steps have set or removed, the latest change first.
    #[inline]
    pub fn changes(self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
        let Edits { edits, text, .. } = self.edits;
        let at = |number: u32| edits.get((number as usize).checked_sub(1)?);
        std::iter::successors(at(self.entry.last_edit), move |edit| at(edit.previous))
            .map(|edit| (&text[edit.name.range()], edit.value.map(|value| &text[value.range()])))
    }
}

impl Edits {
    /// Notes a change to the entry whose name is `name` put together, and returns the row's new `last_edit`.
    pub(super) fn add(&mut self, previous: u32, name: &[impl AsRef<[u8]>], value: Option<&[u8]>) -> u32 {
        let start = self.text.len();
        name.iter().for_each(|piece| self.text.extend_from_slice(piece.as_ref()));
        let middle = self.text.len();
        self.text.extend_from_slice(value.unwrap_or_default());
        let value = value.map(|_| (middle..self.text.len()).into());
        self.edits.push(Edit { previous, name: (start..middle).into(), value });
        narrow(self.edits.len())
    }

    /// Makes these edits, which must be none, a copy of `other`.
    pub(super) fn extend_from(&mut self, other: &Self) {
        self.edits.extend_from_slice(&other.edits);
        self.text.extend_from_slice(&other.text);
        self.changes.extend_from(&other.changes);
    }

    pub(super) fn clear(&mut self) {
        self.edits.clear();
        self.text.clear();
        self.changes.clear();
    }
}
