//! The compression of Glue's frames. The state is large, so it is made at the first frame that needs it, and reused.

use std::fmt;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use schemaduct_registry_client::Result;

use super::bad_frame;

/// The least room that a buffer is given when it is full.
const MIN_GROWTH: usize = 4 << 10;

/// Holds the payload of one compressed frame at a time. A clone is empty.
#[derive(Default)]
pub struct Inflater {
    state: Option<Box<Decompress>>,
    /// Its length is its room, so that it need not be cleared for each frame.
    buffer: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Deflater {
    state: Option<Box<Compress>>,
    buffer: Vec<u8>,
}

impl Inflater {
    #[inline(never)]
    pub(super) fn inflate(&mut self, input: &[u8], max_bytes: usize) -> Result<&[u8]> {
        let state = self.state.get_or_insert_with(|| Decompress::new(true).into());
        state.reset(true);
        let (mut read, mut written) = (0, 0);
        loop {
            if written == self.buffer.len() {
                // One byte past the limit shows that the limit is passed.
                self.buffer.resize((2 * written).max(MIN_GROWTH).min(max_bytes.saturating_add(1)), 0);
            }
            let status = state.decompress(&input[read..], &mut self.buffer[written..], FlushDecompress::None);
            let status = status.map_err(|why| bad_frame(format!("the zlib data is damaged: {why}")))?;
            (read, written) = (state.total_in() as usize, state.total_out() as usize);
            if written > max_bytes {
                let why = format!("the inflated size in bytes is over the limit of {max_bytes} (limits.message)");
                return Err(bad_frame(why));
            }
            match status {
                Status::StreamEnd if read == input.len() => return Ok(&self.buffer[..written]),
                Status::StreamEnd => {
                    return Err(bad_frame(format!("{} bytes follow the zlib data", input.len() - read)));
                }
                _ if written < self.buffer.len() => return Err(bad_frame("the zlib data is cut short")),
                _ => {}
            }
        }
    }
}

impl Deflater {
    /// Compresses what `out` holds from `start` on.
    #[inline(never)]
    pub(super) fn deflate(&mut self, out: &mut Vec<u8>, start: usize) {
        let state = self.state.get_or_insert_with(|| Compress::new(Compression::default(), true).into());
        state.reset();
        loop {
            let (read, written) = (state.total_in() as usize, state.total_out() as usize);
            if written == self.buffer.len() {
                self.buffer.resize((2 * written).max(MIN_GROWTH), 0);
            }
            let status = state.compress(&out[start + read..], &mut self.buffer[written..], FlushCompress::Finish);
            if status.expect("any bytes can be compressed") == Status::StreamEnd {
                break;
            }
        }
        out.truncate(start);
        out.extend_from_slice(&self.buffer[..state.total_out() as usize]);
    }
}

impl Clone for Inflater {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Inflater {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inflater").finish_non_exhaustive()
    }
}

impl fmt::Debug for Deflater {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deflater").finish_non_exhaustive()
    }
}
