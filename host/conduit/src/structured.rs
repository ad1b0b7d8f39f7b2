//! Structured data in the two versions of OpenCDC: v1's `google.protobuf.Struct`, and v2's, which has exact numbers.

use schemaduct_sdk::Data;
use schemaduct_value::{Arena, Datum, DatumSource, Decimal, Error, Limits, Member, ObjectKind, Result, accept};

use crate::wire;

/// Up to here, each integer has a double of its own.
const LARGEST_EXACT: i64 = (1 << 53) - 1;
/// The field of a struct's entries, and of a list's items.
const MEMBER: u32 = 1;

/// A version of OpenCDC, as the field numbers of its `Value`.
pub(crate) struct Dialect {
    null: u32,
    bool: u32,
    double: u32,
    string: u32,
    list: u32,
    object: u32,
    /// Whether it has the four below.
    pub(crate) is_exact: bool,
}

const INT: u32 = 5;
const UINT: u32 = 6;
const BYTES: u32 = 7;
const DECIMAL: u32 = 10;

pub(crate) const V1: Dialect = Dialect { null: 1, double: 2, string: 3, bool: 4, object: 5, list: 6, is_exact: false };
pub(crate) const V2: Dialect = Dialect { null: 1, bool: 2, double: 3, string: 4, list: 8, object: 9, is_exact: true };

/// Reads structured data into trees.
pub(crate) struct StructReader<'r> {
    pub(crate) dialect: &'r Dialect,
    pub(crate) limits: &'r Limits,
    /// Whether to order members by name. Conduit sends them in an order that differs from record to record.
    pub(crate) sorts: bool,
    /// Whether to read each doubtful number as an integer that Conduit would have rounded to it.
    pub(crate) blurs: bool,
    /// The last [doubtful](is_doubtful) number that was met.
    pub(crate) doubtful: Option<f64>,
}

/// A tree that is being built.
struct Builder<'a> {
    arena: &'a Arena,
    /// The contents of the open containers. A list's items have no keys.
    stack: Vec<Member<'a>>,
}

impl StructReader<'_> {
    /// Reads the content of a struct.
    pub(crate) fn read<'a>(&mut self, entries: &[u8], arena: &'a Arena) -> Result<Datum<'a>> {
        self.object(arena.copy(entries), 0, &mut Builder { arena, stack: Vec::with_capacity(64) })
    }

    /// Reads a struct that lies inside `depth` containers.
    fn object<'a>(&mut self, mut entries: &'a [u8], depth: usize, tree: &mut Builder<'a>) -> Result<Datum<'a>> {
        self.limits.check_nesting(depth + 1)?;
        let first = tree.stack.len();
        while let Some(entry) = wire::take(&mut entries)? {
            let (key, value) = wire::entry(entry.content)?;
            let value = self.value(value, depth + 1, tree).map_err(|error| error.in_field(key))?;
            tree.stack.push((utf8(key)?, value));
        }
        let members = tree.arena.copy(&tree.stack[first..]);
        tree.stack.truncate(first);
        if self.sorts {
            members.sort_unstable_by_key(|(key, _)| *key);
        }
        Ok(Datum::object(ObjectKind::Untyped, members))
    }

    #[inline(always)]
    fn value<'a>(&mut self, mut message: &'a [u8], depth: usize, tree: &mut Builder<'a>) -> Result<Datum<'a>> {
        let Some(wire::Field { number, bits, content, .. }) = wire::take(&mut message)? else { return Ok(Datum::Null) };
        let dialect = self.dialect;
        Ok(match number {
            _ if number == dialect.string => Datum::Text(utf8(content)?),
            _ if number == dialect.double && dialect.is_exact => Datum::Computed(f64::from_bits(bits)),
            _ if number == dialect.double => self.number(f64::from_bits(bits), tree.arena),
            _ if number == dialect.null => Datum::Null,
            _ if number == dialect.bool => Datum::Bool(bits != 0),
            _ if number == dialect.object => self.object(content, depth, tree)?,
            _ if number == dialect.list => self.list(content, depth, tree)?,
            INT => Datum::Int(bits as i64),
            UINT => Datum::UInt(bits),
            BYTES => Datum::Bytes(content),
            DECIMAL => Datum::Decimal(Decimal::parse(content, &mut Vec::new())?.copy_to(tree.arena)),
            _ => return Err(Error::malformed(format_args!("Conduit sent a value of the unknown kind {number}"))),
        })
    }

    fn list<'a>(&mut self, mut items: &'a [u8], depth: usize, tree: &mut Builder<'a>) -> Result<Datum<'a>> {
        self.limits.check_nesting(depth + 1)?;
        let first = tree.stack.len();
        while let Some(item) = wire::take(&mut items)? {
            let index = tree.stack.len() - first;
            let item = self.value(item.content, depth + 1, tree).map_err(|error| error.in_item(index))?;
            tree.stack.push((&[], item));
        }
        Ok(Datum::List(tree.arena.collect(tree.stack.drain(first..).map(|(_, item)| item))))
    }

    /// v1 does not say whether a whole number was an integer. It is taken for one, as Conduit would print it.
    #[inline]
    fn number<'a>(&mut self, double: f64, arena: &'a Arena) -> Datum<'a> {
        let whole = double as i64;
        if (whole as f64).to_bits() == double.to_bits() && whole.unsigned_abs() <= LARGEST_EXACT as u64 {
            return Datum::Int(whole);
        }
        if is_doubtful(double) {
            self.doubtful = Some(double);
            if self.blurs {
                return rounded_to(double, arena);
            }
        }
        Datum::Computed(double)
    }
}

impl Dialect {
    /// Finds a [doubtful](is_doubtful) number in a struct, other than in the value at the path `except`.
    pub(crate) fn find_doubtful(&self, entries: &[u8], except: &[String]) -> Result<Option<f64>> {
        // No limit bounds the nesting of data that is only copied, so it must cost no stack.
        let mut waiting = Vec::new();
        let mut next = Some((self.object, entries, except)).filter(|_| !self.is_exact);
        while let Some((kind, mut members, except)) = next {
            while let Some(member) = wire::take(&mut members)? {
                let (key, mut value) =
                    if kind == self.object { wire::entry(member.content)? } else { (&[][..], member.content) };
                let except = match except {
                    [name] if name.as_bytes() == key => continue,
                    [name, below @ ..] if name.as_bytes() == key => below,
                    _ => &[],
                };
                let wire::Field { number, bits, content, .. } = wire::take(&mut value)?.unwrap_or_default();
                match number {
                    _ if number == self.double && is_doubtful(f64::from_bits(bits)) => {
                        return Ok(Some(f64::from_bits(bits)));
                    }
                    _ if number == self.object => waiting.push((number, content, except)),
                    _ if number == self.list => waiting.push((number, content, &[])),
                    _ => {}
                }
            }
            next = waiting.pop();
        }
        Ok(None)
    }

    /// Appends the content of a struct.
    pub(crate) fn write_object(&self, members: &[Member<'_>], out: &mut Vec<u8>) -> Result<()> {
        members.iter().try_for_each(|(key, value)| write_entry(key, out, |out| self.write(value, out)))
    }

    /// Appends the content of a `Value`. What has no kind of its own there is the string of its JSON form.
    #[inline]
    pub(crate) fn write(&self, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
        match *value {
            Datum::Null => wire::integer(out, self.null, 0),
            Datum::Bool(value) => wire::integer(out, self.bool, value.into()),
            Datum::Int(value) if self.is_exact => wire::integer(out, INT, value as u64),
            Datum::UInt(value) if self.is_exact => wire::integer(out, UINT, value),
            Datum::Int(value @ ..=LARGEST_EXACT) if value >= -LARGEST_EXACT => {
                wire::double(out, self.double, value as f64)
            }
            Datum::UInt(value) if value <= LARGEST_EXACT as u64 => wire::double(out, self.double, value as f64),
            Datum::Bytes(bytes) if self.is_exact => wire::bytes(out, BYTES, bytes),
            Datum::Decimal(decimal) if self.is_exact => wire::nest(out, DECIMAL, |out| decimal.print(out)),
            Datum::Number(digits) | Datum::Exact(digits) if self.is_exact => wire::bytes(out, DECIMAL, digits),
            Datum::Number(digits) | Datum::Exact(digits) if let Some(value) = exact_double(digits) => {
                wire::double(out, self.double, value)
            }
            Datum::Int(_) | Datum::UInt(_) | Datum::Number(_) | Datum::Exact(_) => return Err(inexact(value)),
            // Conduit cannot print the other floats, even where it can carry them.
            Datum::Double(value) | Datum::Computed(value) if value.is_finite() => wire::double(out, self.double, value),
            Datum::Float(value) if value.is_finite() => wire::double(out, self.double, widen(value)),
            Datum::Text(text) | Datum::String(text) | Datum::Symbol(text) => wire::bytes(out, self.string, text),
            Datum::List(items) => wire::nest(out, self.list, |out| self.write_items(items, out))?,
            Datum::Object(_, members) => wire::nest(out, self.object, |out| self.write_object(members, out))?,
            // A time that is too far off to have a text prints as its count of ticks.
            Datum::Temporal(time) if !time.has_text() => {
                let ticks = time.unit().and_then(|unit| time.to_ticks(unit).ok()).ok_or_else(|| inexact(value))?;
                self.write(&Datum::Int(ticks), out)?;
            }
            _ => wire::nest(out, self.string, |out| Data::Tree(value).write_text(out)),
        }
        Ok(())
    }

    /// Appends the content of a `Value` that holds the JSON text of `value`.
    pub(crate) fn write_as_json(&self, value: &Datum<'_>, out: &mut Vec<u8>) {
        wire::nest(out, self.string, |out| value.write_json(out));
    }

    /// Appends a struct's `entries` as they are, but for the value at `path`, whose content `write` appends.
    pub(crate) fn splice(
        &self,
        mut entries: &[u8],
        path: &[String],
        out: &mut Vec<u8>,
        write: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        while let Some(entry) = wire::take(&mut entries)? {
            let (key, mut value) = wire::entry(entry.content)?;
            match path {
                [name] if name.as_bytes() == key => write_entry(key, out, write)?,
                [name, below @ ..] if name.as_bytes() == key => {
                    let inner = wire::take(&mut value)?.unwrap_or_default().content;
                    write_entry(key, out, |out| {
                        wire::nest(out, self.object, |out| self.splice(inner, below, out, write))
                    })?;
                }
                _ => out.extend_from_slice(entry.whole),
            }
        }
        Ok(())
    }

    fn write_items(&self, items: &[Datum<'_>], out: &mut Vec<u8>) -> Result<()> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            wire::nest(out, MEMBER, |out| self.write(item, out)).map_err(|error| error.in_item(index))
        })
    }
}

#[inline]
fn utf8(text: &[u8]) -> Result<&[u8]> {
    let is_valid = text.is_ascii() || str::from_utf8(text).is_ok();
    is_valid.then_some(text).ok_or_else(|| Error::malformed("Conduit sent a string that is not UTF-8"))
}

#[inline(always)]
fn write_entry(key: &[u8], out: &mut Vec<u8>, value: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    let written = wire::nest(out, MEMBER, |out| {
        wire::bytes(out, 1, key);
        wire::nest(out, 2, value)
    });
    written.map_err(|error| error.in_field(key))
}

/// The double with the float's shortest digits, so that 0.1 is not printed as 0.10000000149011612.
fn widen(float: f32) -> f64 {
    fast_float2::parse(zmij::Buffer::new().format_finite(float)).unwrap_or(float.into())
}

/// Whether a number of v1 may be a 64-bit integer that Conduit has rounded.
#[inline]
fn is_doubtful(double: f64) -> bool {
    ((LARGEST_EXACT + 1) as f64..=u64::MAX as f64).contains(&double.abs())
}

/// The double that stands for a JSON number, unless that would change it, or be taken for a rounded one on its way back.
fn exact_double(digits: &[u8]) -> Option<f64> {
    // Unlike untyped digits, a decoded string is never rounded.
    accept::double(&mut DatumSource::new(&Datum::String(digits))).ok().filter(|&double| !is_doubtful(double))
}

/// An integer whose nearest double is `double`, and which differs from it if any does.
#[cold]
fn rounded_to(double: f64, arena: &Arena) -> Datum<'_> {
    let neighbour = double as i128 + double.signum() as i128;
    let integer = if neighbour as f64 == double { neighbour } else { double as i128 };
    // As digits it is untyped, so that a float field rounds it as Conduit has.
    Datum::Number(arena.copy(integer.to_string().as_bytes()))
}

#[cold]
fn inexact(value: &Datum<'_>) -> Error {
    Error::mismatch(format_args!(
        "this Conduit carries numbers as doubles, which would not keep {value}; set `output: json` to store the result \
         as exact JSON text"
    ))
}
