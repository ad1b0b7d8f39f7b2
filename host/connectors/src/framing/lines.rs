//! Reads the framings that have a message on each line.

use super::split::{Content, Frame, Frames, too_long};

pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";
const NOT_BASE64: &str = "it is not base64";

#[derive(Default)]
pub(super) struct Lines {
    /// How much of an unfinished line is known to have no line break.
    searched: usize,
    is_past_first: bool,
}

#[derive(Default)]
pub(super) struct Base64 {
    lines: Lines,
    /// A copy of the latest line, since decoding overwrites it even where it fails.
    line: Vec<u8>,
    /// Until a line has been base64, one that is not shows that the framing is wrong.
    has_decoded: bool,
}

impl Frames for Lines {
    const UNIT: &'static str = "line";

    #[inline(always)]
    fn next(&mut self, bytes: &mut [u8], at_end: bool, limit: usize) -> Result<Option<Frame>, String> {
        let (mut end, len) = match memchr::memchr(b'\n', &bytes[self.searched..]) {
            Some(at) => (self.searched + at, self.searched + at + 1),
            None if at_end && !bytes.is_empty() => (bytes.len(), bytes.len()),
            None if bytes.len() > limit + BOM.len() + 1 => return Err(too_long(limit)),
            None => {
                self.searched = bytes.len();
                return Ok(None);
            }
        };
        self.searched = 0;
        let start = if std::mem::replace(&mut self.is_past_first, true) { 0 } else { bom_len(&bytes[..end]) };
        if bytes[..end].ends_with(b"\r") {
            end -= 1;
        }
        if end - start > limit {
            return Err(too_long(limit));
        }
        let is_blank = bytes[start..end].iter().all(u8::is_ascii_whitespace);
        Ok(Some(Frame { len, content: if is_blank { Content::Nothing } else { Content::Message(start..end) } }))
    }

    fn skip_start(&mut self) {
        self.is_past_first = true;
    }
}

/// The length of the byte order mark that a file begins with.
#[cold]
pub(super) fn bom_len(start: &[u8]) -> usize {
    if start.starts_with(BOM) { BOM.len() } else { 0 }
}

impl Frames for Base64 {
    const UNIT: &'static str = Lines::UNIT;

    #[inline]
    fn next(&mut self, bytes: &mut [u8], at_end: bool, limit: usize) -> Result<Option<Frame>, String> {
        let mut frame = self.lines.next(bytes, at_end, limit.div_ceil(3) * 4)?;
        if let Some(Frame { content, .. }) = &mut frame
            && let Content::Message(range) = content
        {
            let range = range.clone();
            bytes[range.clone()].clone_into(&mut self.line);
            match base64_simd::forgiving_decode_inplace(&mut bytes[range.clone()]).map(|decoded| decoded.len()) {
                Ok(len) if len > limit => return Err(too_long(limit)),
                Ok(len) => (*content, self.has_decoded) = (Content::Message(range.start..range.start + len), true),
                Err(_) if self.has_decoded => {
                    bytes[range.clone()].copy_from_slice(&self.line);
                    *content = Content::Broken(range, NOT_BASE64);
                }
                Err(_) => return Err(format!("{NOT_BASE64}; is the `framing` right?")),
            }
        }
        Ok(frame)
    }

    fn skip_start(&mut self) {
        self.lines.skip_start();
        self.has_decoded = true;
    }
}
