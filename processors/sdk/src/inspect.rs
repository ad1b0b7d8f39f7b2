//! Looks into structured data in the same way, whether it is JSON text or a tree.

use std::borrow::Cow;

use schemaduct_value::{JsonSource, Kind, Source, TreeSource, Value};

use crate::{Data, Field, Part, RowError, json};

/// How far a path leads into some data.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    /// The last thing on the path: its end, a null, or an object that lacks the next key. In JSON text it is always a
    /// slice of that text, even if it is null.
    pub(crate) data: Data<'a>,
    /// How many keys of the path were found.
    pub(crate) depth: usize,
}

impl<'a> Data<'a> {
    /// What the data looks like when it is printed. Raw data is text.
    #[inline]
    pub fn kind(self) -> Kind {
        let kind = match self {
            Self::Absent => Ok(Kind::Null),
            Self::Raw(_) => Ok(Kind::Text),
            Self::Json(text) => JsonSource::new(text).kind(),
            Self::Tree(value) => TreeSource::new(value).kind(),
        };
        kind.unwrap_or(Kind::Text)
    }

    /// The member of an object, if this is one and has it. Null is absent, and the last of repeated keys counts.
    #[inline]
    pub fn get(self, key: &str) -> Option<Self> {
        self.member(key).map(Self::null_as_absent)
    }

    /// The members of an object, in order. Other data has none.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let (text, tree) = match self {
            Self::Json(text @ [b'{', ..]) => (text, None),
            Self::Tree(Value::Object(object)) => (&[][..], Some(object.iter())),
            _ => (&[][..], None),
        };
        let mut elements = json::elements(text);
        let printed = std::iter::from_fn(move || {
            let (key, value) = (elements.next()?, elements.next()?);
            let key = match json::plain_string(key) {
                Some(plain) => str::from_utf8(plain).ok()?.into(),
                None => serde_json::from_slice::<String>(key).ok()?.into(),
            };
            Some((key, Self::Json(value).null_as_absent()))
        });
        printed.chain(tree.into_iter().flatten().map(|(key, value)| (Cow::Borrowed(&**key), Self::of(value))))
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

    /// Like [`Self::write`], but what prints as a JSON string is appended as the text of that string.
    #[inline]
    pub fn write_text(self, out: &mut Vec<u8>) {
        match self {
            Self::Json(text) => json::write_unquoted(text, out),
            Self::Tree(Value::String(text)) => out.extend_from_slice(text.as_bytes()),
            Self::Tree(value) if self.kind() == Kind::Text => {
                // Only strings have escapes.
                let start = out.len();
                value.write_json(out);
                out.pop();
                out.remove(start);
            }
            _ => self.write(out),
        }
    }

    /// Follows `path` down from this data, which is all of `part`. See [`Row::nested`](crate::Row::nested).
    #[inline]
    pub fn descend(self, part: Part, path: &[String]) -> Result<Option<Self>, RowError> {
        Ok(self.reach(part, path)?.found(path))
    }

    /// Follows `path` as far as it leads. Going below anything but an object or null is an error.
    #[inline]
    pub(crate) fn reach(self, part: Part, path: &[String]) -> Result<Reach<'a>, RowError> {
        let mut data = self;
        for (depth, key) in path.iter().enumerate() {
            match data.member(key) {
                Some(member) => data = member,
                None if matches!(data.kind(), Kind::Null | Kind::Object) => return Ok(Reach { data, depth }),
                None => return Err(data.obstacle(part, path, depth)),
            }
        }
        Ok(Reach { data, depth: path.len() })
    }

    #[inline]
    pub(crate) fn null_as_absent(self) -> Self {
        if matches!(self, Self::Json(b"null")) { Self::Absent } else { self }
    }

    #[inline]
    fn member(self, key: &str) -> Option<Self> {
        match self {
            Self::Json(text @ [b'{', ..]) => {
                json::members_named(text, key).last().map(|at| Self::Json(&text[at.value]))
            }
            Self::Tree(value) => value.get(key).map(Self::of),
            _ => None,
        }
    }

    #[cold]
    fn obstacle(self, part: Part, path: &[String], depth: usize) -> RowError {
        let obstacle = if matches!(self, Self::Raw(_)) { "is raw data; decode it first" } else { "is not an object" };
        let [field, parent] = [path, &path[..depth]].map(|path| Field::Data(part, path.to_vec()));
        RowError::record(format_args!("cannot reach {field}: {parent} {obstacle}"))
    }
}

impl<'a> Reach<'a> {
    /// The data at the end of `path`, or `None` if an object lacks a key. All below null is absent.
    #[inline]
    pub(crate) fn found(self, path: &[String]) -> Option<Data<'a>> {
        Some(self.data.null_as_absent()).filter(|data| self.depth == path.len() || matches!(data, Data::Absent))
    }
}
