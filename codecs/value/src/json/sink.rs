use super::{number, string};
use crate::scalar::print_uuid;
use crate::span::{append_prefix, append_with};
use crate::{Label, ObjectKind, Result, Scalar, Sink, Span, Temporal};

/// Appends compact JSON text to a buffer.
#[derive(Debug)]
pub struct JsonSink<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    /// What goes before the next member or item: the bracket that opens its container, or a comma.
    separator: u8,
}

impl<'a> JsonSink<'a> {
    /// Writes after what `out` already holds.
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { start: out.len(), out, separator: b',' }
    }

    /// A value that is JSON text already.
    #[inline]
    pub fn json(&mut self, json: &[u8]) {
        self.out.extend_from_slice(json);
    }

    /// Null.
    #[inline(always)]
    pub fn null(&mut self) {
        self.out.extend_from_slice(b"null");
    }

    /// A boolean.
    #[inline(always)]
    pub fn bool(&mut self, value: bool) {
        append_prefix(self.out, &[*b"false   ", *b"true    "][usize::from(value)], 5 - usize::from(value));
    }

    /// A signed integer.
    #[inline(always)]
    pub fn int(&mut self, value: i64) {
        number::write_int(self.out, value);
    }

    /// An unsigned integer.
    #[inline]
    pub fn uint(&mut self, value: u64) {
        number::write_uint(self.out, value);
    }

    /// A 32-bit float.
    #[inline]
    pub fn float(&mut self, value: f32) {
        number::write_floating(self.out, value);
    }

    /// A 64-bit float.
    #[inline(always)]
    pub fn double(&mut self, value: f64) {
        number::write_double(self.out, value);
    }

    /// A string, which is checked for UTF-8 in the pass that copies it.
    #[inline(always)]
    pub fn string(&mut self, text: Span<'_>) -> Result<()> {
        string::write(self.out, text)
    }

    /// Binary data, as base64.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.quoted(|out| base64_simd::STANDARD.encode_append(bytes, out));
    }

    /// A string that is known to be valid.
    #[inline]
    pub fn str(&mut self, text: &str) {
        self.string(text.into()).expect("a str is UTF-8");
    }

    /// A date, time or timestamp.
    #[inline]
    pub fn temporal(&mut self, value: Temporal) {
        value.print_json(self.out);
    }

    #[inline(never)]
    fn any_key(&mut self, key: Span<'_>) -> Result<()> {
        self.item();
        string::write(self.out, key)?;
        self.out.push(b':');
        Ok(())
    }

    #[inline(always)]
    fn take_separator(&mut self) -> u8 {
        std::mem::replace(&mut self.separator, b',')
    }

    #[inline(always)]
    fn close(&mut self, opening: u8, closing: u8) {
        if self.take_separator() == opening {
            self.out.push(opening);
        }
        self.out.push(closing);
    }

    #[inline(always)]
    fn quoted<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.out.push(b'"');
        let result = write(self.out);
        self.out.push(b'"');
        result
    }
}

impl Sink for JsonSink<'_> {
    type Mark = (usize, u8);

    #[inline]
    fn mark(&self) -> Self::Mark {
        (self.out.len(), self.separator)
    }

    #[inline]
    fn roll_back(&mut self, (len, separator): Self::Mark) {
        self.out.truncate(len);
        self.separator = separator;
    }

    #[inline]
    fn size(&self) -> usize {
        self.out.len() - self.start
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        match value {
            Scalar::Null => self.null(),
            Scalar::Bool(value) => self.bool(value),
            Scalar::Int(value) => self.int(value),
            Scalar::UInt(value) => self.uint(value),
            Scalar::Float(value) => self.float(value),
            Scalar::Double(value) | Scalar::Computed(value) => self.double(value),
            Scalar::String(text) | Scalar::Symbol(text) | Scalar::Text(text) => return self.string(text),
            Scalar::Bytes(bytes) => self.bytes(bytes.bytes()),
            Scalar::Decimal(value) => self.quoted(|out| value.print(out)),
            Scalar::Temporal(value) => self.temporal(value),
            Scalar::Uuid(bytes) => self.quoted(|out| print_uuid(out, bytes)),
            Scalar::Number(digits) | Scalar::Exact(digits) => self.json(digits),
        }
        Ok(())
    }

    #[inline(always)]
    fn symbol(&mut self, symbol: &Label) -> Result<()> {
        let without_colon = symbol.json().len() - 1;
        match symbol.head() {
            Some(head) => append_prefix(self.out, head, without_colon),
            None => self.out.extend_from_slice(&symbol.json()[..without_colon]),
        }
        Ok(())
    }

    #[inline(always)]
    fn begin_object(&mut self, _kind: ObjectKind, _expected: usize) {
        self.separator = b'{';
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field(&mut self, field: &Label) {
        let separator = self.take_separator();
        let Some(head) = field.head() else {
            self.out.push(separator);
            return self.out.extend_from_slice(field.json());
        };
        append_with::<33>(self.out, |room| {
            room[0] = separator;
            room[1..].copy_from_slice(head);
            1 + field.json().len()
        });
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn key(&mut self, key: Span<'_>) -> Result<()> {
        let Some(block) = string::short_and_plain(key) else { return self.any_key(key) };
        let separator = self.take_separator();
        append_with::<20>(self.out, |room| {
            room[..2].copy_from_slice(&[separator, b'"']);
            room[2..18].copy_from_slice(&block);
            room[key.len() + 2..][..2].copy_from_slice(b"\":");
            key.len() + 4
        });
        Ok(())
    }

    #[inline(always)]
    fn end_object(&mut self) {
        self.close(b'{', b'}');
    }

    #[inline(always)]
    fn begin_list(&mut self, _expected: usize) {
        self.separator = b'[';
    }

    #[inline(always)]
    fn item(&mut self) {
        let separator = self.take_separator();
        self.out.push(separator);
    }

    #[inline(always)]
    fn end_list(&mut self) {
        self.close(b'[', b']');
    }
}
