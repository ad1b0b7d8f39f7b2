//! An OpenCDC record as it crosses the module's boundary. Both versions number these fields alike.

use schemaduct_sdk::{Operation, Part};
use schemaduct_value::Result;

use crate::wire;

const OPERATION: u32 = 2;
const METADATA: u32 = 3;
const KEY: u32 = 4;
const PAYLOAD: u32 = 5;
/// Within the payload.
const BEFORE: u32 = 1;
const AFTER: u32 = 2;
/// Within the key or a side of the payload.
pub(crate) const RAW: u32 = 1;
pub(crate) const STRUCTURED: u32 = 2;

/// A view of an encoded record.
pub(crate) struct WireRecord<'a> {
    bytes: &'a [u8],
    /// The length of the fields before the first part, which Conduit writes last.
    head: usize,
    pub(crate) operation: Operation,
    parts: [wire::Field<'a>; 3],
}

/// What a part of a record holds.
#[derive(Clone, Copy)]
pub(crate) enum WirePart<'a> {
    Absent,
    Raw(&'a [u8]),
    /// An encoded `Struct`.
    Structured(&'a [u8]),
}

impl<'a> WireRecord<'a> {
    /// Reads a record, and gives `note` the name and value of each metadata entry.
    #[inline]
    pub(crate) fn parse(bytes: &'a [u8], mut note: impl FnMut(&'a [u8], &'a [u8])) -> Result<Self> {
        let mut record = Self { bytes, head: bytes.len(), operation: Operation::Create, parts: Default::default() };
        let mut rest = bytes;
        while let Some(mut field) = wire::take(&mut rest)? {
            if matches!(field.number, KEY | PAYLOAD) {
                record.head = record.head.min(bytes.len() - rest.len() - field.whole.len());
            }
            match field.number {
                OPERATION => {
                    record.operation = match field.bits {
                        2 => Operation::Update,
                        3 => Operation::Delete,
                        4 => Operation::Snapshot,
                        _ => Operation::Create,
                    }
                }
                METADATA => wire::entry(field.content).map(|(name, value)| note(name, value))?,
                KEY => record.set(Part::Key, field.content)?,
                PAYLOAD => {
                    while let Some(side) = wire::take(&mut field.content)? {
                        match side.number {
                            BEFORE => record.set(Part::Before, side.content)?,
                            AFTER => record.set(Part::After, side.content)?,
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(record)
    }

    pub(crate) fn part(&self, part: Part) -> WirePart<'a> {
        match self.parts[part as usize] {
            wire::Field { number: RAW, content, .. } => WirePart::Raw(content),
            wire::Field { number: STRUCTURED, content, .. } => WirePart::Structured(content),
            _ => WirePart::Absent,
        }
    }

    /// Appends a part as it came.
    pub(crate) fn copy_part(&self, part: Part, out: &mut Vec<u8>) {
        out.extend_from_slice(self.parts[part as usize].whole);
    }

    /// Appends the record without the metadata entries that `removed` picks, and with what `write_part` appends for each
    /// part: a [`RAW`] or [`STRUCTURED`] field, or nothing.
    #[inline]
    pub(crate) fn write(
        &self,
        removed: Option<impl Fn(&[u8]) -> bool>,
        out: &mut Vec<u8>,
        mut write_part: impl FnMut(Part, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (head, mut rest) = self.bytes.split_at(if removed.is_none() { self.head } else { 0 });
        out.extend_from_slice(head);
        while let Some(field) = wire::take(&mut rest)? {
            match field.number {
                KEY | PAYLOAD => {}
                METADATA
                    if let Some(is_removed) = &removed
                        && is_removed(wire::entry(field.content)?.0) => {}
                _ => out.extend_from_slice(field.whole),
            }
        }
        // An empty part means the same as none, but would cost the host an allocation.
        let mut write = |part, number, out: &mut Vec<u8>| match self.part(part) {
            WirePart::Absent => Ok(()),
            _ => wire::nest(out, number, |out| write_part(part, out)),
        };
        write(Part::Key, KEY, out)?;
        wire::nest(out, PAYLOAD, |out| write(Part::Before, BEFORE, out).and_then(|()| write(Part::After, AFTER, out)))
    }

    #[inline]
    fn set(&mut self, part: Part, mut data: &'a [u8]) -> Result<()> {
        self.parts[part as usize] = wire::take(&mut data)?.unwrap_or_default();
        Ok(())
    }
}
