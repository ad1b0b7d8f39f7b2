//! The Sprig functions that pipelines commonly use. gtmpl's full set brings in certificates, bcrypt and randomness.

use gtmpl_ng::{Func, FuncError, Value as Go, funcs};

pub(super) const FUNCTIONS: &[(&str, Func)] = &[
    ("b64enc", |arguments| texts(arguments).map(|[text]| base64_simd::STANDARD.encode_to_string(text).into())),
    ("contains", |arguments| texts(arguments).map(|[part, text]| text.contains(part).into())),
    ("default", default),
    ("empty", funcs::not),
    ("hasKey", has_key),
    ("hasPrefix", |arguments| texts(arguments).map(|[start, text]| text.starts_with(start).into())),
    ("hasSuffix", |arguments| texts(arguments).map(|[end, text]| text.ends_with(end).into())),
    ("lower", |arguments| texts(arguments).map(|[text]| text.to_lowercase().into())),
    ("replace", |arguments| texts(arguments).map(|[old, new, text]| text.replace(old, new).into())),
    ("toString", to_string),
    ("trim", |arguments| texts(arguments).map(|[text]| text.trim().into())),
    ("trimPrefix", |arguments| texts(arguments).map(|[start, text]| text.strip_prefix(start).unwrap_or(text).into())),
    ("trimSuffix", |arguments| texts(arguments).map(|[end, text]| text.strip_suffix(end).unwrap_or(text).into())),
    ("upper", |arguments| texts(arguments).map(|[text]| text.to_uppercase().into())),
];

fn default(arguments: &[Go]) -> Result<Go, FuncError> {
    match arguments {
        [fallback, given] => funcs::or(&[given.clone(), fallback.clone()]),
        _ => Err(expected("a fallback and a value")),
    }
}

fn has_key(arguments: &[Go]) -> Result<Go, FuncError> {
    match arguments {
        [Go::Map(members), Go::String(key)] => Ok(members.contains_key(key).into()),
        _ => Err(expected("an object and a key")),
    }
}

fn to_string(arguments: &[Go]) -> Result<Go, FuncError> {
    match arguments {
        [value] if !matches!(value, Go::Nil | Go::NoValue) => Ok(value.to_string().into()),
        _ => Err(expected("one value that the record has")),
    }
}

fn texts<const N: usize>(arguments: &[Go]) -> Result<[&str; N], FuncError> {
    let texts = arguments.iter().map(|argument| if let Go::String(text) = argument { Some(&**text) } else { None });
    let texts: Option<Vec<_>> = texts.collect();
    texts.and_then(|texts| texts.try_into().ok()).ok_or_else(|| expected(&format!("{N} argument(s) of text")))
}

fn expected(what: &str) -> FuncError {
    FuncError::Generic(format!("expected {what}"))
}
