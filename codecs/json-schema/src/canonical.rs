//! A form of JSON values in which equal ones have equal bytes, for `enum`, `const` and `uniqueItems`.
//!
//! `1`, `1.0` and `10e-1` are equal, and so are objects whose members differ only in their order.

use schemaduct_value::{JsonSource, Kind, Numeral, Result, Source, Value};

/// How much of a value a message shows.
const SHOWN_BYTES: usize = 120;

/// Takes a value whose nesting has been checked, and appends its form. No form is the beginning of another.
pub(crate) fn append(source: &mut JsonSource<'_>, out: &mut Vec<u8>) -> Result<()> {
    let kind = source.kind()?;
    out.push(kind as u8);
    match kind {
        Kind::Null => _ = source.null(),
        Kind::Bool => out.extend(source.bool().map(u8::from)),
        Kind::Text => append_text(source.text()?.bytes(), out),
        Kind::Number => {
            let numeral = Numeral::parse(source.number()?).expect("it was read as a number");
            let (digits, exponent) = numeral.significant();
            out.push((numeral.negative && digits.clone().next().is_some()).into());
            out.extend_from_slice(&exponent.to_le_bytes());
            out.extend(digits.chain([u8::MAX]));
        }
        Kind::List => {
            let mut list = source.begin_list()?;
            while source.next_item(&mut list)? {
                append(source, out)?;
            }
            out.push(u8::MAX);
        }
        Kind::Object => {
            let (mut object, start, mut members) = (source.begin_object()?, out.len(), Vec::new());
            while let Some(key) = source.next_key(&mut object)? {
                let member = out.len();
                out.push(0);
                append_text(key.bytes(), out);
                append(source, out)?;
                members.push(member..out.len());
            }
            let end = out.len();
            members.sort_by(|a, b| out[a.clone()].cmp(&out[b.clone()]));
            members.into_iter().for_each(|member| out.extend_from_within(member));
            out.drain(start..end);
            out.push(u8::MAX);
        }
    }
    Ok(())
}

/// Bytes that are the same for two values of a schema just if JSON Schema takes those for equal, as `1` and `1.0`.
pub fn of(value: &Value) -> Box<[u8]> {
    let mut form = Vec::new();
    append(&mut JsonSource::new(value.to_string().as_bytes()), &mut form).expect("a value prints as JSON");
    form.into()
}

/// The beginning of a value's JSON, for a message.
pub(crate) fn show(value: impl ToString) -> String {
    let text = value.to_string();
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    format!("{}{}", shown.replace(char::is_control, " "), if shown.len() < text.len() { "…" } else { "" })
}

/// UTF-8 never has the byte that ends it here.
fn append_text(text: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(text);
    out.push(u8::MAX);
}
