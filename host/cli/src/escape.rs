//! Keeps the text of messages from acting on a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// `text` with JSON's escapes for the characters that move the cursor, begin a command, or reverse the text after them.
///
/// Compact JSON has such characters only within its strings, and so keeps its meaning.
pub(crate) fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' => escaped.push_str("\\n"),
            _ if is_active(letter) => _ = write!(escaped, "\\u{:04x}", u32::from(letter)),
            _ => escaped.push(letter),
        }
    }
    escaped.into()
}

/// Whether compact JSON may have a character that [`escaped`] would change. It is much quicker than that.
#[inline]
pub(crate) fn may_need_escapes(json: &[u8]) -> bool {
    // In UTF-8, those that JSON allows begin with one of these bytes.
    memchr::memchr3(0x7f, 0xc2, 0xe2, json).is_some()
}

fn is_active(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
