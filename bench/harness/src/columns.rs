//! The worker for libraries that convert whole batches between messages and Arrow columns.
//!
//! The directions are `to-arrow` and `from-arrow`. `dump` writes the messages after a trip there and back, or for a
//! library that has no way back, an empty one for each row.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use crate::serve::{answer_each, passes, read_messages};
use crate::{Result, write_prefixed};

/// The rows of a batch, which is arrow-avro's default.
pub const BATCH_ROWS: usize = 1024;

/// One library with one compiled schema.
pub trait Bridge: Sized {
    /// The messages of one batch, laid out as the library wants them. Making this is not timed.
    type Messages;
    type Batch;

    /// Compiles the schema whose files are `stem` with an extension.
    fn open(stem: &Path) -> Result<Self>;
    fn lay_out(messages: &[Vec<u8>]) -> Self::Messages;
    fn decode(&mut self, messages: &Self::Messages) -> Result<Self::Batch>;
    /// Gives each row's message to `take`.
    fn encode(&mut self, batch: &Self::Batch, take: impl FnMut(&[u8])) -> Result<()>;
}

/// Answers the driver's requests.
pub fn serve<B: Bridge>() -> Result<()> {
    let mut case = None;
    answer_each(|request| {
        match (&request.split('\t').collect::<Vec<_>>()[..], &mut case) {
            (["open", direction, schema, input], case) => *case = Some(Case::<B>::open(direction, schema, input)?),
            (["dump", file], Some(case)) => fs::write(file, case.dump()?)?,
            (["time", milliseconds], Some(case)) => return case.time(Duration::from_millis(milliseconds.parse()?)),
            _ => return Err(format!("unexpected request: {request}").into()),
        }
        Ok(0.0)
    })
}

struct Case<B: Bridge> {
    bridge: B,
    is_decoding: bool,
    rows: usize,
    messages: Vec<B::Messages>,
    batches: Vec<B::Batch>,
}

impl<B: Bridge> Case<B> {
    fn open(direction: &str, schema: &str, input: &str) -> Result<Self> {
        let (mut bridge, all) = (B::open(schema.as_ref())?, read_messages(input)?);
        let messages: Vec<_> = all.chunks(BATCH_ROWS).map(B::lay_out).collect();
        let batches = messages.iter().map(|messages| bridge.decode(messages)).collect::<Result<_>>()?;
        Ok(Self { bridge, is_decoding: direction == "to-arrow", rows: all.len(), messages, batches })
    }

    fn dump(&mut self) -> Result<Vec<u8>> {
        let (mut messages, mut out) = (Vec::new(), Vec::new());
        for batch in &self.batches {
            self.bridge.encode(batch, |message| messages.push(message.to_vec()))?;
        }
        for mut message in messages {
            write_prefixed(&mut out, |out| {
                out.append(&mut message);
                Ok(())
            })?;
        }
        Ok(out)
    }

    fn time(&mut self, at_least: Duration) -> Result<f64> {
        let bridge = &mut self.bridge;
        let each_batch = if self.is_decoding {
            passes(&self.messages, at_least, |messages, _| bridge.decode(messages).map(|batch| drop(black_box(batch))))
        } else {
            passes(&self.batches, at_least, |batch, _| bridge.encode(batch, |message| _ = black_box(message)))
        };
        Ok(each_batch? * self.batches.len() as f64 / self.rows as f64)
    }
}
