use std::mem;

use wide::u8x16;

use super::object::without_repeats;
use super::{Arena, Datum, Member};
use crate::error::invalid_utf8;
use crate::span::block_at;
use crate::{Decimal, Label, ObjectKind, Result, Scalar, Sink, Span};

/// Builds a [`Datum`] in an arena. It can be used again after [`take`](Self::take).
#[derive(Debug)]
pub struct DatumSink<'a> {
    arena: &'a Arena,
    message: &'a [u8],
    /// The root, and then the contents of each open container, which move to the arena when it ends.
    stack: Vec<Member<'a>>,
    open: Open,
    /// The bytes of the strings and the finished containers.
    size: usize,
}

/// Where the contents of the innermost container start on the stack, above the flags that follow. It is one integer so
/// that the container's own slot can hold that of its parent until it ends.
type Open = u64;
const MAY_REPEAT: Open = 1;
const TYPED: Open = 2;
const BRANCH: Open = 4;
const FLAG_BITS: u32 = 3;

impl<'a> DatumSink<'a> {
    /// A sink that has no value yet.
    #[inline]
    pub fn new(arena: &'a Arena) -> Self {
        let mut stack = arena.take_stack();
        stack.push(Member::default());
        Self { arena, message: &[], stack, open: 0, size: 0 }
    }

    /// From now on, strings and bytes that lie within `message` are borrowed instead of copied.
    #[inline]
    pub fn borrow_from(&mut self, message: &'a [u8]) {
        self.message = message;
    }

    /// The finished value.
    #[inline]
    pub fn take(&mut self) -> Datum<'a> {
        self.roll_back((1, 0, 0));
        mem::take(&mut self.stack[0].1)
    }

    /// Like [`Self::take`], but the value is moved to the arena.
    #[inline(always)]
    pub fn take_root(&mut self) -> &'a Datum<'a> {
        self.roll_back((1, 0, 0));
        match self.stack[0].1 {
            // It was just stored in pieces, so copying it as one would stall the processor.
            Datum::Object(kind, members) => self.arena.bump().alloc_with(|| Datum::Object(kind, members)),
            other => self.arena.alloc(other),
        }
    }

    #[inline(always)]
    fn put(&mut self, value: Datum<'a>) {
        self.stack.last_mut().expect("the root is always there").1 = value;
    }

    /// The bytes, for as long as the arena lives. A reader's events do not tell how long their bytes live, so their
    /// address shows whether they are part of the message.
    #[inline(always)]
    fn keep(&mut self, span: Span<'_>) -> &'a [u8] {
        let bytes = span.bytes();
        self.size += bytes.len();
        let offset = bytes.as_ptr().addr().wrapping_sub(self.message.as_ptr().addr());
        match self.message.get(offset..).and_then(|rest| rest.get(..bytes.len())) {
            Some(borrowed) => borrowed,
            None => self.copy(span),
        }
    }

    /// A few bytes are copied as one block. For a name from a schema, which may not live as long as the arena, that costs
    /// about as much as finding an earlier copy would.
    #[inline(always)]
    fn copy(&self, span: Span<'_>) -> &'a [u8] {
        match span.block::<16>() {
            Some(block) => &self.arena.bump().alloc_with(|| *block)[..span.len()],
            None => self.arena.copy(span.bytes()),
        }
    }

    /// Like [`Sink::key`], for a key that is known to be UTF-8.
    #[inline(always)]
    pub(super) fn valid_key(&mut self, key: &[u8]) -> &'a [u8] {
        let key = self.keep(key.into());
        self.open |= MAY_REPEAT;
        self.announce(key);
        key
    }

    /// The member is made only once there is room for it. Otherwise it would be built on the stack and then copied, and
    /// a wide load of bytes that were just stored in pieces stalls the processor.
    #[inline(always)]
    fn announce(&mut self, key: &'a [u8]) {
        self.stack.extend(std::iter::once_with(|| (key, Datum::Null)));
    }

    #[inline(always)]
    fn begin(&mut self) {
        self.put(Datum::UInt(self.open));
        self.open = (self.stack.len() as Open) << FLAG_BITS;
    }

    #[inline(always)]
    fn end(&mut self, finish: impl FnOnce(&[Member<'a>]) -> Datum<'a>) {
        let start = (self.open >> FLAG_BITS) as usize;
        let container = finish(&self.stack[start..]);
        self.size += size_of_val(&self.stack[start..]);
        self.stack.truncate(start);
        let Datum::UInt(parent) = self.stack[start - 1].1 else { unreachable!("`begin` put it there") };
        self.open = parent;
        self.put(container);
    }
}

impl Drop for DatumSink<'_> {
    #[inline]
    fn drop(&mut self) {
        self.arena.return_stack(mem::take(&mut self.stack));
    }
}

impl Sink for DatumSink<'_> {
    /// The height of the stack, the open container, and the size.
    type Mark = (usize, u64, usize);

    #[inline]
    fn mark(&self) -> Self::Mark {
        (self.stack.len(), self.open, self.size)
    }

    #[inline]
    fn roll_back(&mut self, (height, open, size): Self::Mark) {
        self.stack.truncate(height);
        (self.open, self.size) = (open, size);
    }

    #[inline]
    fn size(&self) -> usize {
        self.size + size_of_val(&self.stack[..])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        let value = match value {
            Scalar::Null => Datum::Null,
            Scalar::Bool(value) => Datum::Bool(value),
            Scalar::Int(value) => Datum::Int(value),
            Scalar::UInt(value) => Datum::UInt(value),
            Scalar::Float(value) => Datum::Float(value),
            Scalar::Double(value) => Datum::Double(value),
            Scalar::String(text) => Datum::String(utf8(text).map(|_| self.keep(text))?),
            Scalar::Symbol(name) => Datum::Symbol(self.copy(name)),
            Scalar::Bytes(bytes) => Datum::Bytes(self.keep(bytes)),
            Scalar::Decimal(value) => {
                self.size += size_of::<Decimal<'_>>() + value.unscaled().len();
                Datum::Decimal(value.copy_to(self.arena))
            }
            Scalar::Temporal(value) => Datum::Temporal(value),
            Scalar::Uuid(bytes) => Datum::Uuid(bytes),
            Scalar::Text(text) => Datum::Text(self.keep(text)),
            Scalar::Number(digits) => Datum::Number(self.keep(digits.into())),
            Scalar::Exact(digits) => Datum::Exact(self.keep(digits.into())),
            Scalar::Computed(value) => Datum::Computed(value),
        };
        self.put(value);
        Ok(())
    }

    #[inline]
    fn begin_object(&mut self, kind: ObjectKind, _expected: usize) {
        self.begin();
        self.open |= match kind {
            ObjectKind::Untyped => 0,
            ObjectKind::Typed => TYPED,
            ObjectKind::Branch => BRANCH,
        };
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field(&mut self, field: &Label) {
        self.announce(self.copy(field.text().span()));
    }

    #[inline]
    fn key(&mut self, key: Span<'_>) -> Result<()> {
        self.valid_key(utf8(key)?);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end_object(&mut self) {
        let (arena, may_repeat) = (self.arena, self.open & MAY_REPEAT != 0);
        let kind = match self.open & (TYPED | BRANCH) {
            TYPED => ObjectKind::Typed,
            BRANCH => ObjectKind::Branch,
            _ => ObjectKind::Untyped,
        };
        self.end(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |members| {
                // A decoder that builds only a few paths makes many objects of one member, which are not worth a call.
                let members =
                    if let [only] = members { std::slice::from_mut(arena.alloc(*only)) } else { arena.copy(members) };
                Datum::Object(kind, if may_repeat { without_repeats(members) } else { members })
            },
        );
    }

    #[inline]
    fn begin_list(&mut self, _expected: usize) {
        self.begin();
    }

    #[inline]
    fn item(&mut self) {
        self.announce(&[]);
    }

    #[inline]
    fn end_list(&mut self) {
        let arena = self.arena;
        self.end(|items| Datum::List(arena.collect(items.iter().map(|(_, item)| *item))));
    }
}

#[inline(always)]
fn utf8(text: Span<'_>) -> Result<&[u8]> {
    let beyond_ascii = |half| u8x16::from_array(half).to_bitmask();
    let is_ascii = match text.block::<32>() {
        Some(block) => {
            let first = (beyond_ascii(block_at(block, 0)) | beyond_ascii(block_at(block, 16)) << 16).trailing_zeros();
            first as usize >= text.len()
        }
        None => text.len() < 64 && text.bytes().is_ascii(),
    };
    if is_ascii || simdutf8::basic::from_utf8(text.bytes()).is_ok() { Ok(text.bytes()) } else { Err(invalid_utf8()) }
}
