//! The [`Value`] tree as a sink and as a source.

use std::hash::{Hash, Hasher};
use std::iter::once_with;
use std::mem;

use crate::{Digits, Kind, Label, Object, Result, Sink, Source, Span, Temporal, Text, Value, decimal};

/// Builds a [`Value`]. It can be used again after [`take`](Self::take).
#[derive(Debug, Default)]
pub struct TreeSink {
    /// The innermost open container; with none open, the root.
    open: Value,
    parents: Vec<Value>,
    size: usize,
    digits: Vec<u8>,
}

impl TreeSink {
    /// The finished value.
    #[inline]
    pub fn take(&mut self) -> Value {
        self.parents.clear();
        self.size = 0;
        mem::take(&mut self.open)
    }

    /// Values are made only once their place is known. Otherwise they would be built on the stack and then copied,
    /// and a wide load of bytes that were just stored in pieces stalls the processor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn slot(&mut self) -> Slot<'_> {
        let slot = match &mut self.open {
            Value::Object(Object(members)) => members.last_mut().map(|(_, slot)| slot),
            Value::List(items) => items.last_mut(),
            root => Some(root),
        };
        Slot(slot.expect("a member or item was announced"))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn member(&mut self, key: impl FnOnce() -> Text) {
        self.size += size_of::<(Text, Value)>();
        if let Value::Object(Object(members)) = &mut self.open {
            members.extend(once_with(|| (key(), Value::Null)));
        }
    }

    #[inline(always)]
    fn begin(&mut self, container: impl FnOnce() -> Value) {
        self.parents.extend(once_with(|| mem::take(&mut self.open)));
        Slot(&mut self.open).put(container());
    }

    #[inline(always)]
    fn end(&mut self) {
        let parent = self.parents.pop().expect("a container is open");
        // The root stays where it is.
        if !self.parents.is_empty() {
            let finished = mem::replace(&mut self.open, parent);
            self.slot().put(finished);
        }
    }
}

/// The null that stands in for a value which was announced.
struct Slot<'a>(&'a mut Value);

impl Slot<'_> {
    #[inline(always)]
    fn put(self, value: Value) {
        mem::forget(mem::replace(self.0, value));
    }
}

impl Sink for TreeSink {
    /// The depth, the length of the open container, and the size.
    type Mark = (usize, usize, usize);

    #[inline]
    fn mark(&self) -> Self::Mark {
        let len = match &self.open {
            Value::Object(object) => object.len(),
            Value::List(items) => items.len(),
            _ => 0,
        };
        (self.parents.len(), len, self.size)
    }

    fn roll_back(&mut self, (depth, len, size): Self::Mark) {
        if let Some(container) = self.parents.drain(depth..).next() {
            self.open = container;
        }
        match &mut self.open {
            root if depth == 0 => *root = Value::Null,
            Value::Object(Object(members)) => members.truncate(len),
            Value::List(items) => items.truncate(len),
            _ => {}
        }
        self.size = size;
    }

    #[inline]
    fn size(&self) -> usize {
        self.size
    }

    #[inline]
    fn null(&mut self) {}

    #[inline]
    fn bool(&mut self, value: bool) {
        self.slot().put(Value::Bool(value));
    }

    #[inline]
    fn int(&mut self, value: i64) {
        self.slot().put(Value::Int(value));
    }

    #[inline]
    fn uint(&mut self, value: u64) {
        self.slot().put(Value::UInt(value));
    }

    #[inline]
    fn float(&mut self, value: f32) {
        self.slot().put(Value::Float(value));
    }

    #[inline]
    fn double(&mut self, value: f64) {
        self.slot().put(Value::Double(value));
    }

    #[inline(always)]
    fn string(&mut self, text: Span<'_>) -> Result<()> {
        self.size += text.len();
        let slot = self.slot();
        match Text::short_ascii(text) {
            Some(text) => slot.put(Value::String(text)),
            None => slot.put(Value::String(Text::from_utf8(text)?)),
        }
        Ok(())
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.size += bytes.len();
        self.slot().put(Value::Bytes(bytes.to_vec()));
    }

    #[inline]
    fn symbol(&mut self, symbol: &Label) {
        self.slot().put(Value::String(symbol.text().clone()));
    }

    fn decimal(&mut self, unscaled: &[u8], scale: i32) -> Result<()> {
        self.digits.clear();
        decimal::print(&mut self.digits, unscaled, scale)?;
        self.size += self.digits.len();
        let digits = Text::from_utf8((&self.digits).into())?;
        self.slot().put(Value::Decimal(Digits(digits)));
        Ok(())
    }

    #[inline]
    fn temporal(&mut self, value: Temporal) {
        self.slot().put(Value::Temporal(value));
    }

    #[inline]
    fn uuid(&mut self, bytes: [u8; 16]) {
        self.slot().put(Value::Uuid(bytes));
    }

    #[inline]
    fn begin_object(&mut self, expected: usize) {
        self.begin(|| Value::Object(Object(Vec::with_capacity(expected))));
    }

    #[inline(always)]
    fn field(&mut self, field: &Label) {
        self.member(|| field.text().clone());
    }

    #[inline]
    fn key(&mut self, key: Span<'_>) -> Result<()> {
        self.size += key.len();
        let key = Text::from_utf8(key)?;
        self.member(|| key);
        Ok(())
    }

    #[inline]
    fn end_object(&mut self) {
        self.end();
    }

    #[inline]
    fn begin_list(&mut self, expected: usize) {
        self.begin(|| Value::List(Vec::with_capacity(expected)));
    }

    #[inline]
    fn item(&mut self) {
        self.size += size_of::<Value>();
        if let Value::List(items) = &mut self.open {
            items.extend(once_with(|| Value::Null));
        }
    }

    #[inline]
    fn end_list(&mut self) {
        self.end();
    }
}

/// Reads a [`Value`] as if it were its printed form.
#[derive(Debug)]
pub struct TreeSource<'a> {
    current: &'a Value,
    printed: Vec<u8>,
}

/// What remains of a list or an object in a [`TreeSource`].
#[derive(Clone, Copy, Debug)]
pub struct TreeCursor<'a> {
    items: &'a [Value],
    members: &'a [(Text, Value)],
}

/// A value, compared by its address.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a>(&'a Value);

impl<'a> TreeSource<'a> {
    /// Stands at `root`.
    #[inline]
    pub fn new(root: &'a Value) -> Self {
        Self { current: root, printed: Vec::new() }
    }

    fn print(&mut self, kind: Kind) -> Result<&[u8]> {
        if self.kind()? != kind {
            return Err(self.unexpected(kind));
        }
        self.printed.clear();
        self.current.write_json(&mut self.printed);
        Ok(&self.printed)
    }
}

impl<'a> Source for TreeSource<'a> {
    type Mark = Place<'a>;
    type Cursor = TreeCursor<'a>;

    #[inline]
    fn mark(&self) -> Place<'a> {
        Place(self.current)
    }

    #[inline]
    fn rewind(&mut self, mark: Place<'a>) {
        self.current = mark.0;
    }

    #[inline]
    fn kind(&self) -> Result<Kind> {
        Ok(match self.current {
            Value::Null => Kind::Null,
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) | Value::UInt(_) | Value::Number(_) => Kind::Number,
            Value::Float(value) if value.is_finite() => Kind::Number,
            Value::Double(value) if value.is_finite() => Kind::Number,
            Value::List(_) => Kind::List,
            Value::Object(_) => Kind::Object,
            _ => Kind::Text,
        })
    }

    #[inline]
    fn at_object(&self) -> bool {
        matches!(self.current, Value::Object(_))
    }

    #[inline]
    fn null(&mut self) -> bool {
        matches!(self.current, Value::Null)
    }

    #[inline]
    fn bool(&mut self) -> Option<bool> {
        match self.current {
            Value::Bool(value) => Some(*value),
            _ => None,
        }
    }

    #[inline]
    fn int(&mut self) -> Option<i64> {
        match self.current {
            Value::Int(value) => Some(*value),
            Value::UInt(value) => i64::try_from(*value).ok(),
            _ => None,
        }
    }

    #[inline]
    fn double(&mut self) -> Option<f64> {
        match self.current {
            Value::Double(value) if value.is_finite() => Some(*value),
            Value::Int(value) => Some(*value as f64),
            _ => None,
        }
    }

    #[inline]
    fn typed<T>(&mut self, pick: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        pick(self.current)
    }

    #[inline]
    fn number(&mut self) -> Result<&[u8]> {
        match self.current {
            Value::Number(digits) => Ok(digits.0.as_bytes()),
            _ => self.print(Kind::Number),
        }
    }

    #[inline]
    fn text(&mut self) -> Result<Span<'_>> {
        match self.current {
            Value::String(text) | Value::Decimal(Digits(text)) => Ok(text.span()),
            // The other kinds of text have nothing to unescape between their quotes.
            _ => self.print(Kind::Text).map(|quoted| quoted[1..quoted.len() - 1].into()),
        }
    }

    #[inline]
    fn begin_list(&mut self) -> Result<TreeCursor<'a>> {
        match self.current {
            Value::List(items) => Ok(TreeCursor { items, members: &[] }),
            _ => Err(self.unexpected(Kind::List)),
        }
    }

    #[inline]
    fn next_item(&mut self, list: &mut TreeCursor<'a>) -> Result<bool> {
        Ok(list.items.split_off_first().map(|item| self.current = item).is_some())
    }

    #[inline]
    fn begin_object(&mut self) -> Result<TreeCursor<'a>> {
        match self.current {
            Value::Object(Object(members)) => Ok(TreeCursor { items: &[], members }),
            _ => Err(self.unexpected(Kind::Object)),
        }
    }

    #[inline]
    fn next_key_is(&mut self, object: &mut TreeCursor<'a>, guess: &Label) -> bool {
        match object.members {
            [(key, value), rest @ ..] if key == guess.text() => {
                (self.current, object.members) = (value, rest);
                true
            }
            _ => false,
        }
    }

    #[inline]
    fn next_key(&mut self, object: &mut TreeCursor<'a>) -> Result<Option<Span<'_>>> {
        Ok(object.members.split_off_first().map(|(key, value)| {
            self.current = value;
            key.span()
        }))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Place<'_> {}

impl Hash for Place<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
