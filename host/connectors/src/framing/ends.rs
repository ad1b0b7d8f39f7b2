//! Finds where records end, for a position or a repair. Nothing here is on the way of each record.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use schemaduct_sdk::registry::UnionForm;
use schemaduct_sdk::{Batch, Form, Stream};
use schemaduct_value::{Limits, varint};

use super::prefixed::MAX_VARINT_BYTES;
use super::text::utf16_of;
use super::{Boundary, Framing};

/// The length of the marker that ends a container's header and each of its blocks.
const MARKER_BYTES: usize = 16;

impl Framing {
    /// The place after the first `records` of one batch, which was read from `from` up to the byte `end` of `file`.
    /// `None` if the file no longer holds them.
    pub(crate) fn boundary_after(
        self,
        records: u64,
        from: Boundary,
        end: u64,
        file: &File,
    ) -> io::Result<Option<Boundary>> {
        if self == Self::Avro {
            return Ok(Some(Boundary { offset: end, count: from.count + records, unfinished: 0 }));
        }
        // The offsets of such records count decoded bytes, so the whole batch is read again.
        if matches!(self, Self::Lines | Self::Json | Self::Base64) && utf16_of(file).is_some() {
            return Ok(Some(from));
        }
        let mut batch = Batch::default();
        let mut loader = batch.load(&Arc::new(Stream::new([].into())));
        loader.input().resize((end - from.offset) as usize, 0);
        match file.read_exact_at(loader.input(), from.offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let limits = Limits { message_bytes: loader.input().len(), ..Limits::default() };
        let mut splitter =
            self.splitter(limits, super::AvroForm { unions: UnionForm::Auto, connect_types: false }, Form::Json);
        splitter.resume(from, file);
        // A broken frame comes after the records that were delivered.
        _ = splitter.split(&mut loader, false);
        let last = batch.rows().nth(records as usize - 1);
        Ok(last.and_then(|row| Some(Boundary { offset: row.offset(), count: row.number()?, unfinished: 0 })))
    }

    /// Whether its files are text, in which each record that is written ends with a newline.
    pub(crate) fn writes_lines(self) -> bool {
        matches!(self, Self::Lines | Self::Json | Self::Base64)
    }

    /// How many of the first `written` bytes of `write`, which is whole records, are whole records too.
    pub(crate) fn whole_len(self, write: &[u8], written: usize) -> io::Result<usize> {
        let bytes = &write[..written];
        if self == Self::Avro {
            let marker = &write[write.len().saturating_sub(MARKER_BYTES)..];
            return Ok(memchr::memmem::rfind(bytes, marker).map_or(0, |at| at + marker.len()));
        }
        Ok(self.unfinished_record(bytes)?.map_or(written, |at| at as usize))
    }

    /// Where the last record of `input` begins, if it is cut short. A container checks its own end.
    pub(crate) fn unfinished_record(self, mut input: impl BufRead) -> io::Result<Option<u64>> {
        // The bytes of whole records, the bytes before this piece, and the end of the frame that they stop in.
        let (mut whole, mut read, mut frame_end) = (0, 0, None);
        let mut prefix = Vec::new();
        while let piece @ [first, ..] = input.fill_buf()? {
            let mut len = piece.len();
            match (self, frame_end) {
                (Self::Whole | Self::Avro, _) => frame_end = Some(read + len as u64),
                (Self::Lines | Self::Json | Self::Base64, _) => {
                    whole = memchr::memrchr(b'\n', piece).map_or(whole, |at| read + at as u64 + 1);
                }
                (_, Some(end)) => len = (end - read).min(len as u64) as usize,
                (_, None) if prefix.len() == MAX_VARINT_BYTES => return Ok(Some(whole)),
                (_, None) => {
                    prefix.push(*first);
                    (len, frame_end) = (1, self.frame_len(&prefix).map(|frame| whole.saturating_add(frame)));
                }
            }
            input.consume(len);
            read += len as u64;
            if frame_end == Some(read) {
                (whole, frame_end) = (read, None);
                prefix.clear();
            }
        }
        Ok((whole < read).then_some(whole))
    }

    fn frame_len(self, prefix: &[u8]) -> Option<u64> {
        if self == Self::Varint {
            return varint::read(prefix, 0).and_then(|(len, start)| len.checked_add(start as u64));
        }
        match i32::from_be_bytes(*prefix.first_chunk()?) {
            -1 => Some(4),
            len => u64::try_from(len).ok().map(|len| len + 4),
        }
    }
}
