//! The types that travel as text. A string goes as it is, and the structures that stand for some of them are spelt out.

use schemaduct_value::{Datum, DatumSource, Error, JsonSource, Result, Scalar, Source, accept};

use super::{check_zero_bytes, member, numeric, refusal, spatial, text, unexpected, unwrapped};

const MAX_NAME_BYTES: usize = 63;

/// `name` is that of the type.
pub(super) fn write(name: &str, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    match (name, value) {
        ("hstore", Datum::Object(..)) => hstore(&mut DatumSource::new(value), out)?,
        ("hstore", Datum::String(json @ [b'{', ..]) | Datum::Text(json @ [b'{', ..])) => {
            let mut source = JsonSource::new(json);
            hstore(&mut source, out).and_then(|()| source.finish())?;
        }
        ("vector" | "halfvec", Datum::List(items)) => vector(name, items, out)?,
        ("sparsevec", Datum::Object(..)) => sparse_vector(value, out)?,
        (_, Datum::Object(..)) => spatial::write(name, value, out)?,
        (_, Datum::List(_)) => return Err(unexpected(value, "the type's own text")),
        _ => text(value, None, out)?,
    }
    let written = &out[start..];
    match name {
        "name" if written.len() > MAX_NAME_BYTES => Err(refusal(value, "would be cut")),
        "char" if written.len() > 1 => Err(refusal(value, "would be cut")),
        _ => check_zero_bytes(written),
    }
}

/// `"key"=>"value",` for each member.
fn hstore(source: &mut impl Source, out: &mut Vec<u8>) -> Result<()> {
    fn quote(text: &[u8], out: &mut Vec<u8>) {
        out.push(b'"');
        for &byte in text {
            out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        out.push(b'"');
    }
    let mut object = source.begin_object()?;
    while let Some(key) = source.next_key(&mut object)? {
        quote(key.bytes(), out);
        out.extend_from_slice(b"=>");
        accept::unwrap_branch(source)?;
        if source.null() {
            out.extend_from_slice(b"NULL");
        } else {
            accept::text(source, |text| {
                quote(text, out);
                Ok(())
            })?;
        }
        out.push(b',');
    }
    Ok(())
}

/// pgvector's `[1,2.5]`.
fn vector(name: &str, items: &[Datum<'_>], out: &mut Vec<u8>) -> Result<()> {
    out.push(b'[');
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        let float = coordinate(item).map_err(|error| error.in_item(index))?;
        if name == "halfvec" && !is_half(float) {
            return Err(refusal(item, "would be rounded").in_item(index));
        }
        Scalar::Float(float).print_text(out);
    }
    out.push(b']');
    Ok(())
}

/// pgvector's `{1:2.5,7:1}/9`. In Avro, a map with integers as keys is a list of entries.
fn sparse_vector(value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
    let integer = |value: &Datum<'_>| accept::integer::<i64>(&mut DatumSource::new(value));
    out.push(b'{');
    let start = out.len();
    let mut entry = |index: &Datum<'_>, value| {
        out.extend((out.len() > start).then_some(b','));
        Scalar::Int(integer(index)?).print_text(out);
        out.push(b':');
        coordinate(value).map(|float| Scalar::Float(float).print_text(out))
    };
    match member(value, "vector")? {
        Datum::List(entries) => entries.iter().try_for_each(|pair| entry(member(pair, "key")?, member(pair, "value")?)),
        Datum::Object(_, members) => members.iter().try_for_each(|(key, value)| entry(&Datum::Text(key), value)),
        _ => Err(Error::mismatch("expected a map").in_field("vector")),
    }?;
    out.extend_from_slice(b"}/");
    integer(member(value, "dimensions")?).map(|count| Scalar::Int(count).print_text(out))
}

/// pgvector keeps 32-bit floats, whose text Debezium reads as doubles.
fn coordinate(value: &Datum<'_>) -> Result<f32> {
    match *unwrapped(value) {
        Datum::Double(double) => numeric::real_with_digits(double),
        other => numeric::real(&other),
    }
}

/// Whether a 16-bit float holds it: eleven significant bits, none of them below two to the power of -24.
fn is_half(float: f32) -> bool {
    float.to_bits().trailing_zeros() >= 13 && (float * (1 << 24) as f32).fract() == 0.0
}
