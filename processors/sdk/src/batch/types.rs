//! The types that a decoder gave a value, written beside its JSON so that a replay can give them back.
//!
//! They are JSON of the value's own shape. A single value has the name of its type, or null if its JSON says all. An
//! object that is no record, message or map has `["branch", {...}]` or `["untyped", {...}]`.

use std::collections::HashMap;
use std::str::FromStr;

use schemaduct_value::{
    Arena, Datum, DatumSource, Decimal, Error, Member, ObjectKind, Result, Spelling, Temporal, TemporalKind,
    TemporalType, Unit, accept,
};

use crate::Data;

const TEMPORAL_KINDS: [(&str, TemporalKind); 4] = [
    ("date", TemporalKind::Date),
    ("time", TemporalKind::Time),
    ("timestamp", TemporalKind::Timestamp),
    ("local-timestamp", TemporalKind::LocalTimestamp),
];
const UNITS: [(&str, Option<Unit>); 5] = [
    ("", None),
    ("-days", Some(Unit::Days)),
    ("-millis", Some(Unit::Millis)),
    ("-micros", Some(Unit::Micros)),
    ("-nanos", Some(Unit::Nanos)),
];

/// The types of `value` and of all within it.
pub(super) fn types_of<'a>(value: Datum<'a>, arena: &'a Arena) -> Datum<'a> {
    Datum::Text(match value {
        Datum::List(items) => return Datum::List(arena.collect(items.iter().map(|&item| types_of(item, arena)))),
        Datum::Object(kind, members) => {
            let members = arena.collect(members.iter().map(|&(key, member)| (key, types_of(member, arena))));
            let members = Datum::Object(ObjectKind::Untyped, members);
            return match kind {
                ObjectKind::Typed => members,
                ObjectKind::Branch => Datum::List(arena.copy(&[Datum::Text(b"branch"), members])),
                ObjectKind::Untyped => Datum::List(arena.copy(&[Datum::Text(b"untyped"), members])),
            };
        }
        Datum::Temporal(time) => {
            let named = temporal_types().find(|&(_, kind, unit)| (kind, unit) == (time.kind(), time.unit()));
            arena.copy_bytes(named.expect("every kind and unit has a name").0.as_bytes())
        }
        Datum::UInt(_) => b"uint64",
        Datum::Float(_) => b"float",
        Datum::Double(_) => b"double",
        Datum::Exact(_) => b"number",
        Datum::String(_) => b"string",
        Datum::Symbol(_) => b"symbol",
        Datum::Bytes(_) => b"bytes",
        Datum::Decimal(_) => b"decimal",
        Datum::Uuid(_) => b"uuid",
        _ => return Datum::Null,
    })
}

/// `value`, which was read from JSON, with its `types`. It may have been edited since, and what is new in it gets none.
pub(super) fn with_types<'a>(value: Datum<'a>, types: Datum<'_>, arena: &'a Arena) -> Result<Datum<'a>> {
    match (value, types) {
        (Datum::Null, _) | (_, Datum::Null) => Ok(value),
        (Datum::List(items), Datum::List(types)) if items.len() == types.len() => {
            let items = arena.copy(items);
            for (index, (item, &types)) in items.iter_mut().zip(types).enumerate() {
                *item = with_types(*item, types, arena).map_err(|error| error.in_item(index))?;
            }
            Ok(Datum::List(items))
        }
        (Datum::Object(_, members), Datum::Object(_, types)) => {
            object_with_types(ObjectKind::Typed, members, types, arena)
        }
        (Datum::Object(_, members), Datum::List(&[Datum::Text(kind), Datum::Object(_, types)])) => {
            let kind = if kind == b"branch" && members.len() == 1 { ObjectKind::Branch } else { ObjectKind::Untyped };
            object_with_types(kind, members, types, arena)
        }
        (_, Datum::Text(name)) => scalar_with_type(value, name, arena),
        _ => Err(Error::mismatch("the value has another shape")),
    }
}

fn object_with_types<'a>(
    kind: ObjectKind,
    members: &[Member<'a>],
    types: &[Member<'_>],
    arena: &'a Arena,
) -> Result<Datum<'a>> {
    let (members, types) = (arena.copy(members), types.iter().copied().collect::<HashMap<_, _>>());
    for (key, member) in members.iter_mut() {
        let types = types.get(*key).copied().unwrap_or_default();
        *member = with_types(*member, types, arena).map_err(|error| error.in_field(*key))?;
    }
    Ok(Datum::Object(kind, members))
}

fn scalar_with_type<'a>(value: Datum<'a>, name: &[u8], arena: &'a Arena) -> Result<Datum<'a>> {
    let source = &mut DatumSource::new(&value);
    Ok(match name {
        b"uint64" => Datum::UInt(accept::integer(source)?),
        b"float" => Datum::Float(float(value)?),
        b"double" => Datum::Double(float(value)?),
        b"number" => match value {
            Datum::Number(digits) => Datum::Exact(digits),
            Datum::Int(_) | Datum::UInt(_) => value,
            _ => return Err(Error::mismatch("expected a number")),
        },
        b"string" => Datum::String(arena.write(|out| accept::string(source, out))?),
        b"symbol" => Datum::Symbol(arena.write(|out| accept::string(source, out))?),
        b"bytes" => Datum::Bytes(arena.write(|out| accept::bytes(source, out))?),
        b"uuid" => Datum::Uuid(accept::uuid(source)?),
        b"decimal" => {
            let mut unscaled = Vec::new();
            let scale = accept::decimal_with_scale(source, &mut unscaled)?;
            Datum::Decimal(Decimal::new(&unscaled, scale)?.copy_to(arena))
        }
        _ => Datum::Temporal(match temporal_types().find(|(known, ..)| known.as_bytes() == name) {
            Some((_, kind, Some(unit))) => {
                let stored = TemporalType { kind, unit };
                Temporal::from_ticks(stored, accept::ticks(source, stored)?)
            }
            Some((_, kind, None)) => accept::temporal(source, kind, Spelling::Lenient)?,
            None => return Err(Error::mismatch("the type is unknown")),
        }),
    })
}

/// The float whose shortest digits `value` has. They may spell an integer that it is not exactly.
fn float<F: FromStr>(value: Datum<'_>) -> Result<F> {
    let mut digits = Vec::new();
    Data::from(&value).write_text(&mut digits);
    String::from_utf8_lossy(&digits).parse().map_err(|_| Error::mismatch("expected a float"))
}

fn temporal_types() -> impl Iterator<Item = (String, TemporalKind, Option<Unit>)> {
    TEMPORAL_KINDS
        .into_iter()
        .flat_map(|(name, kind)| UNITS.map(|(suffix, unit)| ([name, suffix].concat(), kind, unit)))
}
