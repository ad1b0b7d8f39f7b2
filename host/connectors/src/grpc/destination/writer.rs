//! Sends what has been written, and counts the writes that the server has acknowledged.
//!
//! One call is open at a time, since calls side by side may overtake each other. It takes all that has gathered and
//! then ends its side, so it also suits a server that answers only then.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeFrom;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use bytes::Bytes;
use prost::Message;
use schemaduct_pipeline::{Destination, Formatter};
use schemaduct_sdk::{Batch, Error, Rendered};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::task::AbortOnDropHandle;

use super::GrpcDestination;
use super::message::Composer;
use crate::grpc::RUNTIME;
use crate::grpc::bridge::{self, Envelope, PublishResponse};
use crate::grpc::client::{Client, Trouble, printable};
use crate::grpc::frames::{self, HEADER_BYTES, next_chunk};
use crate::network::lock;

/// The memory of unacknowledged messages at which a write waits. A call takes half, while the next half gathers.
const MEMORY: usize = 8 << 20;
/// How many calls in a row may end well and have no message accepted.
const REFUSALS: u32 = 6;

pub(super) struct Writer {
    settings: Arc<GrpcDestination>,
    outbox: UnboundedSender<Bytes>,
    ledger: Arc<Ledger>,
    writes: u64,
    _sender: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Ledger {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    durable: u64,
    memory: usize,
    failure: Option<Error>,
    /// If they are allowed, the messages that got a NACK and are not sent again, by their numbers.
    refusals: Option<Vec<(u64, String)>>,
}

/// The messages of one call.
#[derive(Default)]
struct Call<'a> {
    /// Each is framed, has its number among all that were written, and is gone once it is settled.
    messages: Vec<Option<(u64, &'a [u8])>>,
    /// Which message the next answer is for, while answers come in order.
    next: usize,
    /// Once they do not, the messages that have no answer, by their IDs.
    by_id: Option<HashMap<&'a [u8], VecDeque<usize>>>,
    /// The messages that got a NACK, with the reasons.
    nacks: Vec<(usize, String)>,
    /// What the server said of no message in particular.
    error: Option<String>,
}

impl Writer {
    pub(super) fn open(settings: &GrpcDestination, client: Client) -> Self {
        let ((outbox, writes), ledger) = (mpsc::unbounded_channel(), Arc::<Ledger>::default());
        let shared = Arc::clone(&ledger);
        let sender = RUNTIME.spawn(async move {
            let failure = send_all(&client, writes, &shared).await.err();
            shared.update(|state| state.failure = failure);
        });
        Self { settings: settings.clone().into(), outbox, ledger, writes: 0, _sender: AbortOnDropHandle::new(sender) }
    }
}

impl Destination for Writer {
    fn formatter(&self) -> Box<dyn Formatter> {
        Box::new(Composer::new(&self.settings))
    }

    fn write(&mut self, _: &Batch, rendered: &Rendered) -> Result<(), Error> {
        self.ledger.wait(|state| state.memory < MEMORY)?;
        lock(&self.ledger.state).memory += rendered.bytes().len();
        self.writes += 1;
        // If the sender has ended, the ledger tells the next call why.
        _ = self.outbox.send(Bytes::copy_from_slice(rendered.bytes()));
        Ok(())
    }

    fn durable_writes(&mut self, all: bool) -> Result<u64, Error> {
        self.ledger.wait(|state| !all || state.durable == self.writes)
    }

    fn allow_refusals(&mut self) -> bool {
        lock(&self.ledger.state).refusals = Some(Vec::new());
        true
    }

    fn take_refusals(&mut self) -> Vec<(u64, String)> {
        lock(&self.ledger.state).refusals.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn close(&mut self) -> Result<(), Error> {
        self.durable_writes(true).map(drop)
    }
}

impl Ledger {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }

    /// Waits until the state `is_ready`, and says how many writes are durable.
    fn wait(&self, is_ready: impl Fn(&State) -> bool) -> Result<u64, Error> {
        let state = self.changed.wait_while(lock(&self.state), |state| state.failure.is_none() && !is_ready(state));
        let state = state.unwrap_or_else(PoisonError::into_inner);
        state.failure.clone().map_or(Ok(state.durable), Err)
    }
}

async fn send_all(client: &Client, mut outbox: UnboundedReceiver<Bytes>, ledger: &Ledger) -> Result<(), Error> {
    let mut numbers = 0..;
    while let Some(first) = outbox.recv().await {
        let (mut bytes, mut writes) = (first.len(), vec![first]);
        while bytes < MEMORY / 2
            && let Ok(write) = outbox.try_recv()
        {
            bytes += write.len();
            writes.push(write);
        }
        publish(client, &writes, &mut numbers, ledger).await?;
        ledger.update(|state| {
            state.durable += writes.len() as u64;
            state.memory -= bytes;
        });
    }
    Ok(())
}

/// Calls until the server has accepted every message in `writes`, or refused it where that is allowed.
async fn publish(
    client: &Client,
    writes: &[Bytes],
    numbers: &mut RangeFrom<u64>,
    ledger: &Ledger,
) -> Result<(), Error> {
    let messages = writes.iter().flat_map(|write| frames::split(write)).zip(numbers);
    let mut messages: Vec<_> = messages.map(|(message, number)| (number, message)).collect();
    let (mut requests, mut retries, mut refusals) = (writes.to_vec(), client.retries(), 0);
    while !messages.is_empty() {
        let sent = messages.len();
        let mut call = Call { messages: messages.into_iter().map(Some).collect(), ..Call::default() };
        let outcome = call.make(client, requests).await;
        // The NACKs of a call that fails are about the server, as when it stops, and not about the messages.
        if let (Ok(()), Some(refusals)) = (&outcome, &mut lock(&ledger.state).refusals) {
            refusals
                .extend(call.nacks.drain(..).filter_map(|(at, reason)| Some((call.messages[at].take()?.0, reason))));
        }
        messages = call.messages.into_iter().flatten().collect();
        requests = vec![messages.iter().map(|(_, message)| *message).collect::<Vec<_>>().concat().into()];
        if messages.is_empty() {
            break;
        }
        if messages.len() < sent {
            retries.reset();
            refusals = 0;
        }
        refusals += u32::from(outcome.is_ok());
        let trouble = outcome.err().unwrap_or_else(|| {
            Trouble::passing(match call.nacks.into_iter().next().map(|(_, reason)| reason).or(call.error) {
                Some(reason) => format!("a message was refused: {reason}"),
                None => "a message got no answer; it may be over the server's `max_decoding_message_size`".into(),
            })
        });
        if refusals == REFUSALS {
            return Err(client.error(&trouble));
        }
        retries.after(trouble).await?;
    }
    Ok(())
}

impl<'a> Call<'a> {
    async fn make(&mut self, client: &Client, requests: Vec<Bytes>) -> Result<(), Trouble> {
        let (limit, key) = (client.settings.request_timeout(), "request_timeout_ms");
        client.connect().await?;
        let mut responses = client.within(limit, key, client.call(bridge::PUBLISH_BATCH, requests, None)).await?;
        let mut chunk = Vec::new();
        loop {
            let more = client.within(limit, key, async { Ok(next_chunk(&mut responses, &mut chunk).await) }).await?;
            chunk.drain(..).try_for_each(|response| self.note(response))?;
            if !more? {
                return Ok(());
            }
        }
    }

    fn note(&mut self, response: Bytes) -> Result<(), Trouble> {
        let response = PublishResponse::decode(response);
        let (id, refusal) = match response.map_err(|error| Trouble::lasting(error.to_string()))? {
            PublishResponse { ack: Some(ack), .. } => (ack.id, (ack.status != bridge::ACK).then_some(ack.reason)),
            PublishResponse { reply: Some(reply), .. } => (reply.id, None),
            PublishResponse { error, .. } => {
                self.error = self.error.take().or(error.as_deref().map(printable));
                return Ok(());
            }
        };
        match (self.answered(&id), refusal) {
            (Some(at), None) => self.messages[at] = None,
            (Some(at), Some(reason)) => self.nacks.push((at, printable(&reason))),
            (None, reason) => self.error = self.error.take().or(reason.as_deref().map(printable)),
        }
        Ok(())
    }

    /// The first message with this ID that has had no answer.
    fn answered(&mut self, id: &[u8]) -> Option<usize> {
        let id_at = |at: usize| Some(Envelope::read(&(*self.messages.get(at)?)?.1[HEADER_BYTES..], |_, _| {})?.id);
        if self.by_id.is_none() && id_at(self.next) == Some(id) {
            self.next += 1;
            return Some(self.next - 1);
        }
        let by_id = self.by_id.get_or_insert_with(|| {
            let mut by_id = HashMap::<_, VecDeque<_>>::new();
            for at in self.next..self.messages.len() {
                by_id.entry(id_at(at).unwrap_or_default()).or_default().push_back(at);
            }
            by_id
        });
        by_id.get_mut(id)?.pop_front()
    }
}
