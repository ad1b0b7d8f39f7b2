//! What is left of a conversion with no schema, no checks and no escapes: copying text, and printing or reading numbers.
//!
//! A JSON document is cut into pieces beforehand. The driver times the loop over them as `from-value`.

use std::ops::Range;
use std::path::Path;

use harness::{Codec, Result};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("to-json") => harness::run::<Print>(&[]),
        Some("from-json") => harness::run::<Read>(&[]),
        _ => Err("the argument is to-json or from-json".into()),
    }
}

/// Prints the document again: numbers from their values, and all else by copying.
struct Print;

enum Printed {
    Text(Range<usize>),
    Integer(i64),
    Double(f64),
}

impl Codec for Print {
    type Value = (Vec<u8>, Vec<(Range<usize>, Printed)>);
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(_: &Path) -> Result<Self> {
        Ok(Self)
    }

    fn decode_value(&mut self, json: &[u8]) -> Result<Self::Value> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for (kind, range) in values(json) {
            let text = str::from_utf8(&json[range.clone()])?;
            let printed = match kind {
                Kind::Text => Printed::Text(range.clone()),
                Kind::Integer => Printed::Integer(text.parse()?),
                Kind::Real => Printed::Double(text.parse()?),
            };
            pieces.push((end..range.start, printed));
            end = range.end;
        }
        pieces.push((end..end, Printed::Text(end..json.len())));
        Ok((json.to_vec(), pieces))
    }

    fn encode_value(&mut self, (json, pieces): &Self::Value, out: &mut Vec<u8>) -> Result<()> {
        for (before, value) in pieces {
            match &json[before.clone()] {
                [comma] => out.push(*comma),
                key => out.extend_from_slice(key),
            }
            match value {
                Printed::Text(range) => out.extend_from_slice(&json[range.clone()]),
                Printed::Integer(n) => out.extend_from_slice(itoa::Buffer::new().format(*n).as_bytes()),
                Printed::Double(x) => out.extend_from_slice(zmij::Buffer::new().format_finite(*x).as_bytes()),
            }
        }
        Ok(())
    }
}

/// Copies each string, and reads each number into eight bytes.
struct Read;

impl Codec for Read {
    type Value = (Vec<u8>, Vec<(Kind, Range<usize>)>);
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(_: &Path) -> Result<Self> {
        Ok(Self)
    }

    fn decode_value(&mut self, json: &[u8]) -> Result<Self::Value> {
        Ok((json.to_vec(), values(json)))
    }

    fn encode_value(&mut self, (json, values): &Self::Value, out: &mut Vec<u8>) -> Result<()> {
        for (kind, range) in values {
            let text = &json[range.clone()];
            match kind {
                Kind::Text => out.extend_from_slice(text),
                Kind::Integer => out.extend_from_slice(&integer(text).to_le_bytes()),
                Kind::Real => out.extend_from_slice(&fast_float2::parse::<f64, _>(text)?.to_le_bytes()),
            }
        }
        Ok(())
    }
}

fn integer(text: &[u8]) -> i64 {
    match text {
        [b'-', digits @ ..] => -integer(digits),
        digits => digits.iter().fold(0, |n, digit| 10 * n + i64::from(digit - b'0')),
    }
}

enum Kind {
    Text,
    Integer,
    Real,
}

/// Where the strings and numbers of a valid document are, without its keys.
fn values(json: &[u8]) -> Vec<(Kind, Range<usize>)> {
    let (mut values, mut at) = (Vec::new(), 0);
    while let Some(&first) = json.get(at) {
        let start = at;
        at += 1;
        match first {
            b'"' => {
                while json[at] != b'"' {
                    at += if json[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                if json.get(at) != Some(&b':') {
                    values.push((Kind::Text, start..at));
                }
            }
            b'-' | b'0'..=b'9' => {
                at += json[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                let is_integer = json[start + 1..at].iter().all(u8::is_ascii_digit);
                values.push((if is_integer { Kind::Integer } else { Kind::Real }, start..at));
            }
            _ => {}
        }
    }
    values
}
