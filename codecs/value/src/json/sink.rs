use super::{number, string};
use crate::span::{append_prefix, append_with};
use crate::{Label, Result, Sink, Span, Temporal, decimal};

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

    #[inline(always)]
    fn null(&mut self) {
        self.out.extend_from_slice(b"null");
    }

    #[inline(always)]
    fn bool(&mut self, value: bool) {
        append_prefix(self.out, &[*b"false   ", *b"true    "][usize::from(value)], 5 - usize::from(value));
    }

    #[inline(always)]
    fn int(&mut self, value: i64) {
        number::write_int(self.out, value);
    }

    #[inline]
    fn uint(&mut self, value: u64) {
        number::write_uint(self.out, value);
    }

    #[inline]
    fn float(&mut self, value: f32) {
        number::write_floating(self.out, value);
    }

    #[inline(always)]
    fn double(&mut self, value: f64) {
        number::write_double(self.out, value);
    }

    #[inline(always)]
    fn string(&mut self, text: Span<'_>) -> Result<()> {
        string::write(self.out, text)
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.quoted(|out| base64_simd::STANDARD.encode_append(bytes, out));
    }

    #[inline(always)]
    fn symbol(&mut self, symbol: &Label) {
        let without_colon = symbol.json().len() - 1;
        match symbol.head() {
            Some(head) => append_prefix(self.out, head, without_colon),
            None => self.out.extend_from_slice(&symbol.json()[..without_colon]),
        }
    }

    #[inline]
    fn decimal(&mut self, unscaled: &[u8], scale: i32) -> Result<()> {
        self.quoted(|out| decimal::print(out, unscaled, scale))
    }

    #[inline]
    fn temporal(&mut self, value: Temporal) {
        self.quoted(|out| value.print(out));
    }

    #[inline]
    fn uuid(&mut self, bytes: [u8; 16]) {
        let uuid = uuid::Uuid::from_bytes(bytes).hyphenated();
        self.quoted(|out| append_with::<36>(out, |room| uuid.encode_lower(room).len()));
    }

    #[inline(always)]
    fn begin_object(&mut self, _expected: usize) {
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

    #[inline]
    fn key(&mut self, key: Span<'_>) -> Result<()> {
        self.item();
        string::write(self.out, key)?;
        self.out.push(b':');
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
