//! The bounded queue between a destination and the task that sends its writes to a server.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};

use bytes::Bytes;
use schemaduct_pipeline::{Flush, Pending, Refusal};
use schemaduct_sdk::Error;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// The memory of unconfirmed writes at which the next one waits. The task takes half, while the next half gathers.
const MEMORY: usize = 8 << 20;

/// Each write comes with its memory.
type Writes<W> = UnboundedSender<(W, usize)>;

/// The destination's end.
pub(crate) struct Outbox<W = Bytes> {
    /// The channel for writes, and the one that lets the task go on after a refusal. `None` once it is closed.
    task: Option<(Writes<W>, UnboundedSender<()>)>,
    events: Receiver<Event>,
    /// The memory of each unconfirmed write, and of all.
    sizes: VecDeque<usize>,
    memory: usize,
    /// The refusal that the next flush reports, and whether the last flush has reported one.
    refusal: Option<Refusal>,
    is_paused: bool,
    failure: Option<Error>,
}

/// The task's end.
pub(crate) struct Outgoing<W = Bytes> {
    /// Each with its size.
    writes: UnboundedReceiver<(W, usize)>,
    resumptions: UnboundedReceiver<()>,
    events: Sender<Event>,
}

enum Event {
    /// So many more writes are durable.
    Confirmed(usize),
    Refused(Refusal),
    Failed(Error),
}

pub(crate) fn new<W>() -> (Outbox<W>, Outgoing<W>) {
    let ((write, writes), (resume, resumptions)) = (unbounded_channel(), unbounded_channel());
    let (event, events) = mpsc::channel();
    let outbox = Outbox {
        task: Some((write, resume)),
        events,
        sizes: VecDeque::new(),
        memory: 0,
        refusal: None,
        is_paused: false,
        failure: None,
    };
    (outbox, Outgoing { writes, resumptions, events: event })
}

/// The parts in which to try again what a server has refused as a whole. The later comes first, as a stack wants.
pub(crate) fn halves(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = rows.start.midpoint(rows.end);
    [middle..rows.end, rows.start..middle].into_iter().filter(|half| !half.is_empty())
}

impl Outbox {
    /// Does what [`Destination::write`](schemaduct_pipeline::Destination::write) does.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.push_owned(Bytes::copy_from_slice(bytes), bytes.len())
    }
}

impl<W> Outbox<W> {
    /// The same for a write of any type, which owns `size` bytes.
    pub(crate) fn push_owned(&mut self, write: W, size: usize) -> Result<(), Error> {
        self.wait_until(|outbox| outbox.memory < MEMORY)?;
        let size = size_of::<W>() + size;
        self.sizes.push_back(size);
        self.memory += size;
        // If the task has ended, the next call learns why.
        if let Some((writes, _)) = &self.task {
            _ = writes.send((write, size));
        }
        Ok(())
    }

    /// Does what [`Destination::flush`](schemaduct_pipeline::Destination::flush) does.
    pub(crate) fn flush(&mut self, flush: Flush) -> Result<Pending, Error> {
        let (was_paused, writes) = (std::mem::take(&mut self.is_paused), self.sizes.len());
        if was_paused {
            self.task.iter().for_each(|(_, resume)| _ = resume.send(()));
        }
        // One refusal is often followed by more, each of which would otherwise wait for another flush.
        self.wait_until(|outbox| match flush {
            Flush::All => outbox.sizes.is_empty(),
            Flush::Due => !was_paused || outbox.sizes.len() < writes,
        })?;
        self.is_paused = self.refusal.is_some();
        Ok(Pending { writes: self.sizes.len(), refusal: self.refusal.take() })
    }

    /// Ends the task, which sends nothing more.
    pub(crate) fn close(&mut self) {
        self.task = None;
    }

    /// Takes the task's events until the outbox `is_ready`, or the task has paused at a refusal.
    fn wait_until(&mut self, is_ready: impl Fn(&Self) -> bool) -> Result<(), Error> {
        while self.refusal.is_none() && self.failure.is_none() {
            let event = if is_ready(self) { self.events.try_recv() } else { self.events.recv().map_err(Into::into) };
            match event {
                Ok(Event::Confirmed(writes)) => self.memory -= self.sizes.drain(..writes).sum::<usize>(),
                Ok(Event::Refused(refusal)) => self.refusal = Some(refusal),
                Ok(Event::Failed(error)) => self.failure = Some(error),
                Err(TryRecvError::Disconnected) => self.failure = Some(Error::failed("its sending task has panicked")),
                Err(TryRecvError::Empty) => break,
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl<W> Outgoing<W> {
    /// The writes that have gathered, once there is one. `None` when the outbox is closed.
    pub(crate) async fn next(&mut self) -> Option<Vec<W>> {
        let (first, mut bytes) = self.writes.recv().await.filter(|_| !self.is_closed())?;
        let mut writes = vec![first];
        while bytes < MEMORY / 2
            && let Ok((write, size)) = self.writes.try_recv()
        {
            bytes += size;
            writes.push(write);
        }
        Some(writes)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.writes.is_closed()
    }

    /// So many more writes are durable.
    pub(crate) fn confirm(&self, writes: usize) {
        _ = self.events.send(Event::Confirmed(writes));
    }

    /// Reports a [`Refusal`], and waits to hear whether to go on. If not, the outbox is closed and this is an error.
    pub(crate) async fn refuse(&mut self, row: u64, reason: String) -> Result<(), Error> {
        _ = self.events.send(Event::Refused(Refusal { row, reason }));
        self.resumptions.recv().await.ok_or_else(|| Error::cancelled("the pipeline has stopped at a refused row"))
    }

    pub(crate) fn fail(&self, error: Error) {
        _ = self.events.send(Event::Failed(error));
    }
}
