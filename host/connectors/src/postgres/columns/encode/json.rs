//! `json`, which keeps its text, and `jsonb`, which cannot keep all that JSON can say.

use std::cell::RefCell;

use schemaduct_value::{Datum, Error, JsonSource, Kind, Limits, Result, Source};
use xxhash_rust::xxh64::xxh64;

use super::Declared;

pub(in crate::postgres) const JSONB_VERSION: u8 = 1;

thread_local! {
    /// The hashes of the keys of the open objects, and room for a key without its escapes.
    static SCRATCH: RefCell<(Vec<u64>, Vec<u8>)> = RefCell::default();
}

pub(super) fn write(value: &Datum<'_>, declared: Declared, out: &mut Vec<u8>) -> Result<()> {
    append(value, declared, out, |json| json.skip(0, &Limits::default()))
}

pub(super) fn write_jsonb(value: &Datum<'_>, declared: Declared, out: &mut Vec<u8>) -> Result<()> {
    out.push(JSONB_VERSION);
    let start = out.len();
    let mut keys = SCRATCH.with_borrow_mut(|(keys, _)| std::mem::take(keys));
    keys.clear();
    let appended = append(value, declared, out, |json| check_keys(json, &mut keys, 0));
    SCRATCH.with_borrow_mut(|scratch| scratch.0 = keys);
    appended?;
    if has_zero_escape(&out[start..]) {
        return Err(Error::mismatch(r"the JSON holds \u0000, which only a json column can keep"));
    }
    Ok(())
}

/// Whether JSON text has the character that `jsonb` cannot hold.
pub(in crate::postgres) fn has_zero_escape(json: &[u8]) -> bool {
    let is_escape = |at: usize| json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    memchr::memchr_iter(b'\\', json).any(|at| json[at..].starts_with(br"\u0000") && is_escape(at))
}

/// A string is the text of a document, which `check` reads. Any other value is printed.
fn append(
    value: &Datum<'_>,
    declared: Declared,
    out: &mut Vec<u8>,
    check: impl FnOnce(&mut JsonSource<'_>) -> Result<()>,
) -> Result<()> {
    match *value {
        Datum::String(text) | Datum::Text(text) if declared != Declared::AnyValue => {
            let unescaped = SCRATCH.with_borrow_mut(|(_, unescaped)| std::mem::take(unescaped));
            let mut json = JsonSource::with_scratch(text, unescaped);
            let checked = check(&mut json).and_then(|()| json.finish());
            SCRATCH.with_borrow_mut(|scratch| scratch.1 = json.into_scratch());
            checked.map_err(|error| Error::mismatch(format_args!("the string is taken for JSON text: {error}")))?;
            out.extend_from_slice(text);
        }
        _ => value.write_json(out),
    }
    Ok(())
}

/// Reads one value. `jsonb` would keep only the last of two members with the same key.
fn check_keys(json: &mut JsonSource<'_>, keys: &mut Vec<u64>, depth: usize) -> Result<()> {
    let limits = Limits::default();
    match json.kind()? {
        Kind::Object => {
            limits.check_nesting(depth + 1)?;
            let (mut object, first) = (json.begin_object()?, keys.len());
            while let Some(key) = json.next_key(&mut object)? {
                keys.push(xxh64(key.bytes(), 0));
                check_keys(json, keys, depth + 1)?;
            }
            keys[first..].sort_unstable();
            if keys[first..].windows(2).any(|pair| pair[0] == pair[1]) {
                return Err(Error::mismatch("an object has a key twice, which only a json column can keep"));
            }
            keys.truncate(first);
        }
        Kind::List => {
            limits.check_nesting(depth + 1)?;
            let mut list = json.begin_list()?;
            while json.next_item(&mut list)? {
                check_keys(json, keys, depth + 1)?;
            }
        }
        _ => json.skip(depth, &limits)?,
    }
    Ok(())
}
