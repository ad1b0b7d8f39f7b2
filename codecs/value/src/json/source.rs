use super::{number, string};
use crate::accept::{nearest, unexpected};
use crate::numeral::Numeral;
use crate::{Error, Kind, Label, Limits, ObjectKind, Result, Scalar, Source, Span, excerpt};

/// Reads one JSON document (RFC 8259) in place, checking it as it goes.
///
/// It is a parser of our own because a writer needs two things that general ones lack: to match the key that the
/// schema expects in one comparison, and to go back to any earlier value.
#[derive(Debug)]
pub struct JsonSource<'a> {
    json: &'a [u8],
    at: usize,
    has_no_spaces: bool,
    state: string::State,
}

/// Progress through a list or an object in a [`JsonSource`].
#[derive(Clone, Copy, Debug)]
pub struct JsonCursor {
    /// What comes before the next member or item: the opening bracket, and after that a comma.
    separator: u8,
}

impl<'a> JsonSource<'a> {
    /// Stands at the document's root, past any byte order mark.
    #[inline]
    pub fn new(json: &'a [u8]) -> Self {
        Self::with_scratch(json, Vec::new())
    }

    /// Like [`Self::new`], but unescapes strings in a buffer from [`Self::into_scratch`], to save an allocation.
    #[inline]
    pub fn with_scratch(json: &'a [u8], unescaped: Vec<u8>) -> Self {
        let start = if json.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let (mut has_no_spaces, state) = (start == 0, string::State { unescaped, is_compact: true });
        Self { json, at: after_spaces(json, start, &mut has_no_spaces), has_no_spaces, state }
    }

    /// Gives up the buffer in which strings were unescaped.
    #[inline]
    pub fn into_scratch(self) -> Vec<u8> {
        self.state.unescaped
    }

    /// Whether all that has been taken is spelt just as a [`JsonSink`](crate::JsonSink) would print it.
    #[inline]
    pub fn is_compact(&self) -> bool {
        self.has_no_spaces && self.state.is_compact
    }

    /// Takes most integers, and leaves all else.
    #[inline(always)]
    pub fn int(&mut self) -> Option<i64> {
        let value;
        (value, self.at) = number::read_int(self.json, self.at)?;
        Some(value)
    }

    /// Takes a number, as its characters.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn number(&mut self) -> Result<&'a [u8]> {
        match number::plain_end(self.json, self.at) {
            Some(end) => Ok(&self.json[std::mem::replace(&mut self.at, end)..end]),
            None => self.any_number(),
        }
    }

    #[inline(never)]
    fn any_number(&mut self) -> Result<&'a [u8]> {
        let rest = &self.json[self.at..];
        match Numeral::parse_prefix(rest) {
            Some((_, len)) => {
                self.at += len;
                Ok(&rest[..len])
            }
            None if self.kind()? == Kind::Number => Err(invalid(self.json, self.at, "a number such as -1.5e3")),
            None => Err(unexpected(self, Kind::Number)),
        }
    }

    /// Takes a string, unescaped and valid UTF-8.
    #[inline(always)]
    pub fn text(&mut self) -> Result<Span<'_>> {
        self.read_text::<true>()
    }

    /// Takes a string, and only checks it.
    #[inline(always)]
    pub fn skip_text(&mut self) -> Result<()> {
        self.read_text::<false>().map(drop)
    }

    #[inline(always)]
    fn read_text<const UNESCAPES: bool>(&mut self) -> Result<Span<'_>> {
        if self.peek() != Some(b'"') {
            return Err(unexpected(self, Kind::Text));
        }
        let text;
        (text, self.at) = string::read::<UNESCAPES>(self.json, self.at + 1, &mut self.state)?;
        Ok(text)
    }

    /// Takes any value, checking its syntax. `depth` is the number of containers around it.
    pub fn skip(&mut self, depth: usize, limits: &Limits) -> Result<()> {
        crate::skip(self, depth, limits)
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.json.get(self.at).copied()
    }

    #[inline(always)]
    fn looking_at<const N: usize>(&self, word: &[u8; N]) -> bool {
        self.json.get(self.at..self.at + N).is_some_and(|found| found == word)
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let found = self.looking_at(word);
        if found {
            self.at += N;
        }
        found
    }

    #[inline(always)]
    fn begin(&mut self, opening: u8, kind: Kind) -> Result<JsonCursor> {
        if self.peek() == Some(opening) { Ok(JsonCursor { separator: opening }) } else { Err(unexpected(self, kind)) }
    }

    /// Moves to the next member or item, or past the `closing` bracket.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn advance(&mut self, cursor: &mut JsonCursor, closing: u8) -> Result<bool> {
        let separator = std::mem::replace(&mut cursor.separator, b',');
        self.at = after_spaces(self.json, self.at, &mut self.has_no_spaces);
        if self.peek() == Some(separator) {
            self.at = after_spaces(self.json, self.at + 1, &mut self.has_no_spaces);
            if separator == b',' || self.peek() != Some(closing) {
                return Ok(true);
            }
        } else if self.peek() != Some(closing) {
            return Err(invalid(self.json, self.at, if closing == b']' { "`,` or `]`" } else { "`,` or `}`" }));
        }
        self.at += 1;
        Ok(false)
    }
}

impl Source for JsonSource<'_> {
    type Mark = usize;
    type Cursor = JsonCursor;

    const IS_UNTYPED: bool = true;

    #[inline(always)]
    fn mark(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn rewind(&mut self, mark: usize) {
        self.at = mark;
    }

    #[inline]
    fn kind(&self) -> Result<Kind> {
        Ok(match self.peek() {
            Some(b'"') => Kind::Text,
            Some(b'-' | b'0'..=b'9') => Kind::Number,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::List,
            _ if self.looking_at(b"null") => Kind::Null,
            _ if self.looking_at(b"true") || self.looking_at(b"false") => Kind::Bool,
            _ => return Err(invalid(self.json, self.at, "a value")),
        })
    }

    #[inline(always)]
    fn object_kind(&self) -> Option<ObjectKind> {
        (self.peek() == Some(b'{')).then_some(ObjectKind::Untyped)
    }

    #[inline(always)]
    fn null(&mut self) -> bool {
        self.eat(b"null")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self) -> Result<Scalar<'_>> {
        match self.kind()? {
            Kind::Text => self.text().map(Scalar::Text),
            Kind::Number if let Some(value) = self.int() => Ok(Scalar::Int(value)),
            Kind::Number => self.number().map(Scalar::from_number),
            Kind::Null if self.null() => Ok(Scalar::Null),
            _ => self.bool().map(Scalar::Bool).ok_or_else(|| unexpected(self, "a single value")),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn bool(&mut self) -> Option<bool> {
        // Chosen by arithmetic, since a branch on the value would be hard to predict.
        let value = self.peek() == Some(b't');
        let last_four = self.at + usize::from(!value);
        let found = self.json.get(last_four..last_four + 4)? == [b"alse", b"true"][usize::from(value)];
        (found & (value | (self.peek() == Some(b'f')))).then(|| {
            self.at = last_four + 4;
            value
        })
    }

    /// Canonical Protobuf JSON has its 64-bit integers in quotes, so those are taken here too.
    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        if let Some(value) = self.int() {
            return Some(value);
        }
        self.peek().filter(|&byte| byte == b'"')?;
        let (value, end) = number::read_int(self.json, self.at + 1)?;
        (self.json.get(end) == Some(&b'"')).then(|| {
            self.at = end + 1;
            value
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn float(&mut self) -> Option<f32> {
        // Rounding through a double gives the same float, unless the double lies just half-way between two.
        const SPARE_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
        let is_half_way = |wide: f64| wide.to_bits() << (64 - SPARE_BITS) == 1 << 63;
        let (wide, end) = number::read_double(self.json, self.at)?;
        let is_safe = wide == 0.0 || ((1e-37..1e38).contains(&wide.abs()) && !is_half_way(wide));
        let value = if is_safe { wide as f32 } else { nearest(&self.json[self.at..end]).ok()? };
        self.at = end;
        Some(value)
    }

    #[inline(always)]
    fn double(&mut self) -> Option<f64> {
        let value;
        (value, self.at) = number::read_double(self.json, self.at)?;
        Some(value)
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Span<'_>> {
        self.peek().filter(|&byte| byte == b'"')?;
        let text;
        (text, self.at) = string::read::<true>(self.json, self.at + 1, &mut self.state).ok()?;
        Some(text)
    }

    #[inline(always)]
    fn begin_list(&mut self) -> Result<JsonCursor> {
        self.begin(b'[', Kind::List)
    }

    #[inline(always)]
    fn next_item(&mut self, list: &mut JsonCursor) -> Result<bool> {
        self.advance(list, b']')
    }

    #[inline(always)]
    fn begin_object(&mut self) -> Result<JsonCursor> {
        self.begin(b'{', Kind::Object)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_is(&mut self, object: &mut JsonCursor, guess: &Label) -> bool {
        if self.peek() != Some(object.separator) {
            return false;
        }
        let key = after_spaces(self.json, self.at + 1, &mut self.has_no_spaces);
        if !guess.is_at(self.json, key) {
            return false;
        }
        object.separator = b',';
        self.at = after_spaces(self.json, key + guess.json().len(), &mut self.has_no_spaces);
        true
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key(&mut self, object: &mut JsonCursor) -> Result<Option<Span<'_>>> {
        if !self.advance(object, b'}')? {
            return Ok(None);
        }
        if self.peek() != Some(b'"') {
            return Err(invalid(self.json, self.at, "a key in double quotes"));
        }
        let (key, end) = string::read::<true>(self.json, self.at + 1, &mut self.state)?;
        let colon = after_spaces(self.json, end, &mut self.has_no_spaces);
        if self.json.get(colon) != Some(&b':') {
            return Err(invalid(self.json, colon, "`:`"));
        }
        self.at = after_spaces(self.json, colon + 1, &mut self.has_no_spaces);
        Ok(Some(key))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        let end = after_spaces(self.json, self.at, &mut self.has_no_spaces);
        if end < self.json.len() { Err(invalid(self.json, end, "nothing after the document")) } else { Ok(()) }
    }
}

#[inline(always)]
fn after_spaces(json: &[u8], mut at: usize, has_no_spaces: &mut bool) -> usize {
    while json.get(at).is_some_and(|&byte| byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')) {
        *has_no_spaces = false;
        at += 1;
    }
    at
}

#[cold]
fn invalid(json: &[u8], at: usize, wanted: &str) -> Error {
    let found = match &json[at..] {
        [] => "the end of the text".into(),
        rest => excerpt(&rest[..rest.len().min(16)]),
    };
    Error::malformed(format_args!("invalid JSON: expected {wanted}, found {found}")).at(at)
}
