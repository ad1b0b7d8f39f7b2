use std::fmt::{self, Display, Write};

/// The result of a conversion.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a value or a schema was refused, and where. It is one pointer wide, to keep results small on the hot path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

/// What is wrong. None of these can be cured by trying again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are not valid Avro, Protobuf or JSON.
    Malformed,
    /// The value is well formed, but does not fit the schema.
    Mismatch,
    /// One of the [`Limits`](crate::Limits) was passed.
    Limit,
    /// The schema itself cannot be used.
    Schema,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// Innermost first, the order in which it is learnt while unwinding.
    path: Vec<Segment>,
    offset: Option<usize>,
}

/// One step of the path to a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Into a field or a map's entry.
    Field(String),
    /// Into an item of a list.
    Item(usize),
}

impl Error {
    /// An error with no place yet.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), path: Vec::new(), offset: None }))
    }

    /// An [`ErrorKind::Malformed`] error.
    #[cold]
    pub fn malformed(message: impl Display) -> Self {
        Self::new(ErrorKind::Malformed, message)
    }

    /// An [`ErrorKind::Mismatch`] error.
    #[cold]
    pub fn mismatch(message: impl Display) -> Self {
        Self::new(ErrorKind::Mismatch, message)
    }

    /// An [`ErrorKind::Schema`] error.
    #[cold]
    pub fn schema(message: impl Display) -> Self {
        Self::new(ErrorKind::Schema, message)
    }

    /// Records that the fault lies within this field or map entry.
    #[cold]
    pub fn in_field(mut self, name: impl AsRef<[u8]>) -> Self {
        self.0.path.push(Segment::Field(String::from_utf8_lossy(name.as_ref()).into_owned()));
        self
    }

    /// Records that the fault lies within this item of a list.
    #[cold]
    pub fn in_item(mut self, index: usize) -> Self {
        self.0.path.push(Segment::Item(index));
        self
    }

    /// Records the byte offset of the fault, unless a closer one is known.
    #[cold]
    pub fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Adds to the cause.
    #[cold]
    pub fn followed_by(mut self, more: impl Display) -> Self {
        self.0.message += &more.to_string();
        self
    }

    /// What is wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without its place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The field path, such as `items[2].price`; empty at the root. The middle of a very long one is left out.
    pub fn path(&self) -> String {
        const ENDS: usize = 8;
        let segments = &self.0.path;
        let mut path = String::new();
        for (position, segment) in segments.iter().rev().enumerate() {
            if position >= ENDS && position + ENDS < segments.len() {
                path += if position == ENDS { ".…" } else { "" };
                continue;
            }
            let _ = match segment {
                Segment::Field(name) if is_plain(name) => write!(path, "{}{name}", if position > 0 { "." } else { "" }),
                Segment::Field(name) => write!(path, "[{}]", excerpt(name)),
                Segment::Item(index) => write!(path, "[{index}]"),
            };
        }
        path
    }

    /// The steps of the field path, from the root.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.0.path.iter().rev()
    }

    /// The number of segments in the field path.
    pub fn depth(&self) -> usize {
        self.0.path.len()
    }

    /// The offset of the fault in binary input or in broken JSON text.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.path.is_empty() {
            write!(f, "field {}: ", self.path())?;
        }
        f.write_str(&self.0.message)?;
        self.0.offset.map_or(Ok(()), |offset| write!(f, " (at byte {offset})"))
    }
}

impl std::error::Error for Error {}

const EXCERPT_BYTES: usize = 80;

/// Quotes the beginning of a user's text for a message, with control characters escaped.
pub fn excerpt(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = &text[..text.len().min(EXCERPT_BYTES)];
    format!("{:?}{}", String::from_utf8_lossy(shown), if shown.len() < text.len() { "…" } else { "" })
}

fn is_plain(name: &str) -> bool {
    (1..=EXCERPT_BYTES).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-@".contains(c))
}

#[cold]
pub(crate) fn invalid_utf8() -> Error {
    Error::malformed("the string is not valid UTF-8")
}
