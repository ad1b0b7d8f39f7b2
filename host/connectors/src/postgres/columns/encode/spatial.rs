//! Debezium's records for geometry, as the text of Postgres's own geometric types and of PostGIS's.

use schemaduct_value::{Datum, DatumSource, Error, Result, Scalar, accept};

use super::{member, numeric, optional, unexpected};

/// The kinds of geometry in well-known binary.
const LINE_STRING: u32 = 2;
const POLYGON: u32 = 3;

/// `name` is that of the column's type. Postgres's own types all take plain lists of numbers.
pub(super) fn write(name: &str, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
    let number = |record, name| numeric::double(member(record, name)?).map_err(|error: Error| error.in_field(name));
    match name {
        "point" => {
            check_no_srid(value)?;
            list(b"()", [number(value, "x")?, number(value, "y")?], out);
        }
        "circle" => {
            let center = member(value, "center")?;
            list(b"  ", [number(center, "x")?, number(center, "y")?, number(value, "radius")?], out);
        }
        "line" => list(b"{}", [number(value, "a")?, number(value, "b")?, number(value, "c")?], out),
        "box" | "lseg" | "path" | "polygon" => shape(name, value, out)?,
        "geometry" | "geography" => {
            if is_closed(value) {
                return Err(Error::mismatch("a closed path needs a column of the type path"));
            }
            if let Some(srid) = optional(value, "srid") {
                out.extend_from_slice(b"SRID=");
                Scalar::Int(accept::integer(&mut DatumSource::new(srid))?).print_text(out);
                out.push(b';');
            }
            let digits = |byte: &u8| [byte >> 4, byte & 15].map(|digit| b"0123456789ABCDEF"[usize::from(digit)]);
            with_wkb(value, |wkb| {
                out.extend(wkb.iter().flat_map(digits));
                Ok(())
            })?;
        }
        _ => return Err(unexpected(value, "the type's own text")),
    }
    Ok(())
}

/// Debezium sends a segment or a path as a line string. A box or a polygon is one ring, which ends where it began.
fn shape(name: &str, value: &Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
    check_no_srid(value)?;
    with_wkb(value, |wkb| {
        let kind = if matches!(name, "box" | "polygon") { POLYGON } else { LINE_STRING };
        let wrong = || Error::mismatch(format_args!("the geometry is no {name}"));
        let points = Points::read(wkb, kind).ok_or_else(wrong)?;
        let (count, at) = (points.len(), |index| points.get(index));
        match (name, count) {
            ("box", 5) if at(1) == [at(0)[0], at(2)[1]] && at(3) == [at(2)[0], at(0)[1]] => {
                list(b"  ", [0, 2].into_iter().flat_map(at), out);
            }
            ("lseg", 2) => list(b"[]", (0..2).flat_map(at), out),
            ("path", 1..) => list(if is_closed(value) { b"()" } else { b"[]" }, (0..count).flat_map(at), out),
            ("polygon", 2..) if at(0) == at(count - 1) => list(b"()", (0..count - 1).flat_map(at), out),
            _ => return Err(wrong()),
        }
        Ok(())
    })
}

/// The points of a line string, or of a polygon with one ring, in two dimensions.
struct Points<'a> {
    coordinates: &'a [[u8; 8]],
    is_big_endian: bool,
}

impl<'a> Points<'a> {
    fn read(wkb: &'a [u8], kind: u32) -> Option<Self> {
        let (&order, mut rest) = wkb.split_first()?;
        let is_big_endian = order == 0;
        let mut word = || {
            let (&word, after) = rest.split_first_chunk()?;
            rest = after;
            Some(if is_big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
        };
        if word()? != kind || kind == POLYGON && word()? != 1 {
            return None;
        }
        let count = word()? as usize;
        (rest.len() == count * 16).then_some(Self { coordinates: rest.as_chunks().0, is_big_endian })
    }

    fn len(&self) -> usize {
        self.coordinates.len() / 2
    }

    fn get(&self, index: usize) -> [f64; 2] {
        let read = if self.is_big_endian { f64::from_be_bytes } else { f64::from_le_bytes };
        [0, 1].map(|axis| read(self.coordinates[2 * index + axis]))
    }
}

fn with_wkb(value: &Datum<'_>, read: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
    match member(value, "wkb")? {
        Datum::Bytes(wkb) => read(wkb),
        other => {
            let mut wkb = Vec::new();
            accept::bytes(&mut DatumSource::new(other), &mut wkb).and_then(|()| read(&wkb))
        }
    }
}

fn is_closed(value: &Datum<'_>) -> bool {
    optional(value, "extensions").and_then(|extensions| optional(extensions, "closed")?.as_text()) == Some(b"true")
}

fn check_no_srid(value: &Datum<'_>) -> Result<()> {
    match optional(value, "srid") {
        None | Some(Datum::Int(0)) => Ok(()),
        Some(_) => Err(Error::mismatch("its reference system would be lost, which a geometry column keeps")),
    }
}

fn list(brackets: &[u8; 2], numbers: impl IntoIterator<Item = f64>, out: &mut Vec<u8>) {
    for (index, number) in numbers.into_iter().enumerate() {
        out.push(if index == 0 { brackets[0] } else { b',' });
        Scalar::Double(number).print_text(out);
    }
    out.push(brackets[1]);
}
