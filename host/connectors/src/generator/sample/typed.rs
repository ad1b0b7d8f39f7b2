//! Makes up a value of a [`Type`], which is all that Avro and Protobuf say about one.
//!
//! The values of unions are all wrapped, so that none can be taken for another branch.

use std::collections::BTreeMap;

use schemaduct_value::types::{Field, Implied, Language, Link, Shape};
use schemaduct_value::{Error, Result, TemporalKind, Type};

use super::meaning::Meaning;
use super::number::Numbers;
use super::place::{Length, Place, write_literal, write_string};
use super::{connect, text};

/// Writes a value of `of`, or now and then null if it may be.
pub(super) fn write(of: &Type, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
    if !of.is_nullable() {
        return write_present(of, place, out);
    }
    let is_present: &[bool] = if place.fills() { &[true, false] } else { &[false] };
    place.choose(is_present, out, |place, is_present, out| match is_present {
        true => write_present(of, place, out),
        false => write_literal("null", out),
    })
}

fn write_present(of: &Type, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
    if let Some(json) = well_known(of, place)? {
        return write_literal(&json, out);
    }
    if let Some(written) = of.meaning().and_then(|meaning| connect::write(meaning, place, out)) {
        return written;
    }
    let text = match of.shape() {
        Shape::Null => return write_literal("null", out),
        Shape::Boolean => return write_literal(if place.random.bool() { "true" } else { "false" }, out),
        Shape::Float32 | Shape::Float64 => return write_literal(&Numbers::default().draw(place)?, out),
        shape @ (Shape::Int32 | Shape::Int64 | Shape::UInt32 | Shape::UInt64) => {
            return write_literal(&integers(shape).draw(place)?, out);
        }
        &Shape::List(item) => {
            let item = of.follow(item);
            return place.list(Length::ANY, false, out, |place, _, out| write(&item, place, out));
        }
        &Shape::Map { key, value } => return write_map(of, key, value, place, out),
        Shape::Record(fields) => return write_record(of, fields, place, out),
        Shape::Union(branches) => {
            let order = place.shuffled(branches.len());
            return place.choose(&order, out, |place, index, out| {
                let (branch, of) = (&branches[index], of.follow(branches[index].link));
                place.wrapped(&branch.name, out, |place, out| write_present(&of, place, out))
            });
        }
        Shape::String | Shape::Json => text::plausible(place),
        Shape::Uuid => text::of(Meaning::Uuid, place),
        Shape::Bytes => text::base64(place.random.usize(4..=16), &mut place.random),
        &Shape::Fixed(size) => place.spend(size).map(|()| text::base64(size, &mut place.random))?,
        Shape::Enum { symbols, .. } => symbol(symbols, place)?,
        &Shape::Decimal { precision, scale } => Numbers::decimals(precision, scale).draw(place)?,
        Shape::BigDecimal => Numbers::default().draw(place)?,
        Shape::Temporal(temporal) => text::time(temporal.kind, place),
        Shape::Instant => text::time(TemporalKind::Timestamp, place),
    };
    write_string(&text, out);
    Ok(())
}

fn write_record(of: &Type, fields: &[Field], place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
    place.name_type(of.name().unwrap_or_default());
    let mut oneofs: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (oneof, field) in fields.iter().filter_map(|field| Some((field.oneof.as_deref()?, field))) {
        oneofs.entry(oneof).or_default().push(&field.name);
    }
    let chosen: BTreeMap<_, _> = oneofs.into_iter().map(|(name, all)| (name, place.random.choice(all))).collect();
    let mut object = place.object(fields.len(), out)?;
    for field in fields {
        let (name, of_field) = (&*field.name, of.follow(field.link));
        // Protobuf has no null: a field is set or left out.
        match (of.language(), field.implied, field.oneof.as_deref()) {
            (_, _, Some(oneof)) if chosen[oneof] != Some(name) => {}
            (Some(Language::Protobuf), Implied::Null, _) => {
                object.optional(name, out, |place, out| write_present(&of_field, place, out))?;
            }
            (Some(Language::Protobuf), ..) => {
                object.required(name, out, |place, out| write_present(&of_field, place, out))?;
            }
            _ => object.required(name, out, |place, out| write(&of_field, place, out))?,
        }
    }
    object.end(out);
    Ok(())
}

fn write_map(of: &Type, key: Link, value: Link, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
    let (key, value) = (of.follow(key), of.follow(value));
    let keys: Vec<_> = (0..place.count(Length::ANY))
        .map(|_| match key.shape() {
            Shape::String => text::word(&mut place.random).to_owned(),
            Shape::Boolean => place.random.bool().to_string(),
            _ => place.random.u16(1..1000).to_string(),
        })
        .collect();
    let mut object = place.object(keys.len(), out)?;
    for key in &keys {
        // A map may do without an entry that has no value.
        _ = object.entry(key, out, |place, out| write_present(&value, place, out))?;
    }
    object.end(out);
    Ok(())
}

/// The JSON of a Protobuf message whose form says more than its [`Shape`] does.
fn well_known(of: &Type, place: &mut Place<'_>) -> Result<Option<String>> {
    let Some(name) = of.name().filter(|_| of.language() == Some(Language::Protobuf)) else { return Ok(None) };
    let word = |place: &mut Place<'_>| text::word(&mut place.random);
    Ok(Some(match (name, of.shape()) {
        ("google.protobuf.Duration", Shape::String) => format!("\"{}s\"", place.random.u16(1..3600)),
        ("google.protobuf.FieldMask", Shape::String) => format!("\"{}\"", word(place)),
        ("google.protobuf.NullValue", Shape::Json) => "null".to_owned(),
        ("google.protobuf.Struct", Shape::Json) => format!(r#"{{"{}":"{}"}}"#, word(place), word(place)),
        ("google.protobuf.ListValue", Shape::Json) => format!(r#"["{}","{}"]"#, word(place), word(place)),
        // The schema does not say what it may hold. This is a message whose field 1 is 1.
        ("google.protobuf.Any", Shape::Json) => {
            r#"{"@type":"type.googleapis.com/schemaduct.Example","@value":"CAE="}"#.to_owned()
        }
        // A schema may have its own message of one of these names, which takes no text.
        _ if place.is_redrawn => return Ok(None),
        ("confluent.type.Decimal" | "google.type.Decimal", _) => format!("\"{}\"", Numbers::default().draw(place)?),
        ("google.type.Date", _) => format!("\"{}\"", text::time(TemporalKind::Date, place)),
        _ => return Ok(None),
    }))
}

/// A first symbol such as `STATUS_UNSPECIFIED` stands for no value.
fn symbol(symbols: &[String], place: &mut Place<'_>) -> Result<String> {
    let symbols = match symbols {
        [first, rest @ ..] if !rest.is_empty() && (first.ends_with("UNSPECIFIED") || first.ends_with("UNKNOWN")) => {
            rest
        }
        all => all,
    };
    place.random.choice(symbols).cloned().ok_or_else(|| Error::mismatch("the enum has no symbols"))
}

fn integers(shape: &Shape) -> Numbers {
    match shape {
        Shape::Int32 => Numbers::integers(i32::MIN, i32::MAX),
        Shape::UInt32 => Numbers::integers(0, u32::MAX),
        Shape::UInt64 => Numbers::integers(0, u64::MAX),
        _ => Numbers::integers(i64::MIN, i64::MAX),
    }
}
