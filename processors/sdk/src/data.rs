//! What a field holds, and how to read it in whichever form it is.

use std::borrow::Cow;

use schemaduct_value::{Arena, Datum, DatumSource, JsonSource, Kind, Source};

use crate::{Field, Part, RowError, json};

/// What a field holds. JSON text and a tree are two forms of the same thing, structured data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data<'a> {
    /// Nothing: a tombstone, or null.
    Absent,
    /// Bytes of no known structure.
    Raw(&'a [u8]),
    /// Structured data, printed as compact JSON with no needless escapes, as [`compact_json`](crate::compact_json) does.
    Json(&'a [u8]),
    /// Structured data with its real types. It is never null.
    Tree(&'a Datum<'a>),
}

impl<'a> Data<'a> {
    /// Structured data whose root is moved into `arena`. Null is absent.
    #[inline(always)]
    pub fn new(datum: Datum<'a>, arena: &'a Arena) -> Self {
        Self::from(&*arena.alloc(datum))
    }

    /// What the data looks like when it is printed. Raw data is text.
    #[inline]
    pub fn kind(self) -> Kind {
        let kind = match self {
            Self::Absent => Ok(Kind::Null),
            Self::Raw(_) => Ok(Kind::Text),
            Self::Json(text) => JsonSource::new(text).kind(),
            Self::Tree(datum) => DatumSource::new(datum).kind(),
        };
        kind.unwrap_or(Kind::Text)
    }

    /// The bytes of raw data, or of a string or bytes in a tree.
    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Raw(bytes) | Self::Tree(&Datum::Bytes(bytes)) => Some(bytes),
            Self::Tree(datum) => datum.as_text(),
            Self::Absent | Self::Json(_) => None,
        }
    }

    /// Like [`Self::bytes`], but also gives the text of whatever else prints as a string, using `scratch` for it.
    #[inline]
    pub fn text(self, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        self.bytes().or_else(|| {
            (self.kind() == Kind::Text).then(|| {
                scratch.clear();
                self.write_text(scratch);
                &scratch[..]
            })
        })
    }

    /// The root of a tree, which is null for absent data. Raw data and JSON text have none.
    #[inline]
    pub fn datum(self) -> Option<Datum<'a>> {
        match self {
            Self::Absent => Some(Datum::Null),
            Self::Tree(datum) => Some(*datum),
            Self::Raw(_) | Self::Json(_) => None,
        }
    }

    /// Appends raw data as it is, and structured data as JSON. Absent data appends nothing.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Absent => {}
            Self::Raw(bytes) | Self::Json(bytes) => out.extend_from_slice(bytes),
            Self::Tree(datum) => datum.write_json(out),
        }
    }

    /// What [`Self::write`] would append, unless the data is absent. Only a tree is printed into `scratch`.
    #[inline]
    pub fn printed(self, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        match self {
            Self::Absent => None,
            Self::Raw(bytes) | Self::Json(bytes) => Some(bytes),
            Self::Tree(datum) => {
                scratch.clear();
                datum.write_json(scratch);
                Some(scratch)
            }
        }
    }

    /// Like [`Self::write`], but what prints as a JSON string is appended as the text of that string.
    #[inline]
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Self::Json(text) => json::write_unquoted(text, out),
            Self::Tree(datum) if let Some(text) = datum.as_text() => out.extend_from_slice(text),
            Self::Tree(datum) if self.kind() == Kind::Text => {
                // Only strings have escapes.
                let start = out.len();
                datum.write_json(out);
                out.pop();
                out.remove(start);
            }
            _ => self.write(out),
        }
    }

    /// The member of an object, if this is one and has it. Null is absent, and the last of repeated keys counts.
    ///
    /// JSON text is scanned for each call, so a step that looks inside should [ask for a tree](crate::Usage::reads).
    #[inline]
    pub fn get(self, key: &str) -> Option<Self> {
        match self {
            Self::Tree(datum) => datum.get(key).map(Self::from),
            _ => self.members().filter(|(name, _)| name == key).last().map(|(_, data)| data),
        }
    }

    /// The members of an object, in order. Other data has none.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let (text, members) = match self {
            Self::Json(text) => (text, &[][..]),
            Self::Tree(&Datum::Object(_, members)) => (&[][..], members),
            _ => (&[][..], &[][..]),
        };
        let printed = |text| if text == b"null" { Self::Absent } else { Self::Json(text) };
        let in_text = json::members(text).map(move |(key, text)| (key.into(), printed(text)));
        in_text.chain(members.iter().map(|(key, datum)| (String::from_utf8_lossy(key), datum.into())))
    }

    /// Follows `path` down from this data, which is all of `part`. See [`Row::nested`](crate::Row::nested).
    #[inline(always)]
    pub fn descend(self, part: Part, path: &[String]) -> Result<Option<Self>, RowError> {
        // The usual case follows references, which stay in registers.
        if let Self::Tree(root) = self
            && let Some(found) = path.iter().try_fold(root, |datum, key| datum.get(key))
        {
            return Ok(Some(found.into()));
        }
        self.descend_any(part, path)
    }

    /// Roughly how many bytes of memory the data takes up, counting what it shares with other data as its own.
    pub fn size(self) -> usize {
        match self {
            Self::Json(text) => text.len(),
            Self::Tree(Datum::List(items)) => {
                size_of_val(*items) + items.iter().map(|item| Self::from(item).size()).sum::<usize>()
            }
            Self::Tree(Datum::Object(_, members)) => {
                size_of_val(*members)
                    + members.iter().map(|(key, datum)| key.len() + Self::from(datum).size()).sum::<usize>()
            }
            Self::Tree(Datum::Number(digits) | Datum::Exact(digits)) => digits.len(),
            _ => self.bytes().map_or(0, <[u8]>::len),
        }
    }

    /// A copy that shares nothing with this data.
    pub(crate) fn copy_to<'b>(self, arena: &'b Arena) -> Data<'b> {
        match self {
            Self::Absent => Data::Absent,
            Self::Raw(bytes) => Data::Raw(arena.copy(bytes)),
            Self::Json(text) => Data::Json(arena.copy(text)),
            Self::Tree(datum) => Data::new(datum.copy_to(arena), arena),
        }
    }

    fn descend_any(self, part: Part, path: &[String]) -> Result<Option<Self>, RowError> {
        let mut data = self;
        for (depth, key) in path.iter().enumerate() {
            data = match data.get(key) {
                Some(member) => member,
                None if data == Self::Absent => break,
                None if data.kind() == Kind::Object => return Ok(None),
                None => return Err(data.unreachable(part, path, depth)),
            };
        }
        Ok(Some(data))
    }

    #[cold]
    fn unreachable(self, part: Part, path: &[String], depth: usize) -> RowError {
        let reason = if matches!(self, Self::Raw(_)) { "is raw data; decode it first" } else { "is not an object" };
        let [field, parent] = [path, &path[..depth]].map(|path| Field::Data(part, path.to_vec()));
        RowError::record(format_args!("cannot reach {field}: {parent} {reason}"))
    }
}

/// Null is absent.
impl<'a> From<&'a Datum<'a>> for Data<'a> {
    #[inline]
    fn from(datum: &'a Datum<'a>) -> Self {
        if matches!(datum, Datum::Null) { Self::Absent } else { Self::Tree(datum) }
    }
}
