//! The [`Value`] tree as a sink.

use std::iter::once_with;
use std::mem;

use super::Member;
use crate::{Decimal, Digits, Label, Object, ObjectKind, Result, Scalar, Sink, Span, Text, Value};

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
            Value::Object(Object { members, .. }) => members.last_mut().map(|member| &mut member.value),
            Value::List(items) => items.last_mut(),
            root => Some(root),
        };
        Slot(slot.expect("a member or item was announced"))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn member(&mut self, key: impl FnOnce() -> Text) {
        self.size += size_of::<Member>();
        if let Value::Object(Object { members, .. }) = &mut self.open {
            members.extend(once_with(|| Member { key: key(), value: Value::Null, is_changed: false }));
        }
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
    fn number(&mut self, digits: &[u8]) -> Result<()> {
        self.slot().put(Value::Number(Digits(Text::from_utf8(digits.into())?)));
        Ok(())
    }

    fn decimal(&mut self, value: Decimal<'_>) -> Result<()> {
        self.digits.clear();
        value.print(&mut self.digits);
        self.size += self.digits.len();
        let digits = Text::from_utf8((&self.digits).into())?;
        self.slot().put(Value::Decimal(Digits(digits)));
        Ok(())
    }

    /// A [`Value`] does not say whether it is typed. The member of the nearest object says so for all that it holds.
    #[inline]
    fn untyped(&mut self) -> &mut Self {
        for container in [&mut self.open].into_iter().chain(self.parents.iter_mut().rev()) {
            if let Value::Object(object) = container {
                object.members.last_mut().into_iter().for_each(|member| member.is_changed = true);
                break;
            }
        }
        self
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
            Value::Object(Object { members, .. }) => members.truncate(len),
            Value::List(items) => items.truncate(len),
            _ => {}
        }
        self.size = size;
    }

    #[inline]
    fn size(&self) -> usize {
        self.size
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        match value {
            Scalar::Null => {}
            Scalar::Bool(value) => self.slot().put(Value::Bool(value)),
            Scalar::Int(value) => self.slot().put(Value::Int(value)),
            Scalar::UInt(value) => self.slot().put(Value::UInt(value)),
            Scalar::Float(value) => self.slot().put(Value::Float(value)),
            Scalar::Double(value) => self.slot().put(Value::Double(value)),
            Scalar::String(text) | Scalar::Symbol(text) => self.string(text)?,
            Scalar::Bytes(bytes) => self.bytes(bytes.bytes()),
            Scalar::Decimal(value) => self.decimal(value)?,
            Scalar::Temporal(value) => self.slot().put(Value::Temporal(value)),
            Scalar::Uuid(bytes) => self.slot().put(Value::Uuid(bytes)),
            Scalar::Text(text) => self.untyped().string(text)?,
            Scalar::Exact(digits) => self.number(digits)?,
            Scalar::Number(digits) => self.untyped().number(digits)?,
            Scalar::Computed(value) => self.untyped().slot().put(Value::Double(value)),
        }
        Ok(())
    }

    #[inline]
    fn symbol(&mut self, symbol: &Label) -> Result<()> {
        self.slot().put(Value::String(symbol.text().clone()));
        Ok(())
    }

    #[inline]
    fn begin_object(&mut self, kind: ObjectKind, expected: usize) {
        self.begin(|| Value::Object(Object { members: Vec::with_capacity(expected), kind }));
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
