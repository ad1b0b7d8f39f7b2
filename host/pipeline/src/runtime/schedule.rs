//! Decides which batch may go ahead: it keeps the order, bounds the memory in flight, and sizes batches.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use schemaduct_sdk::{Batch, Error, Rendered};

use super::lock;

/// The memory that the batches of a pipeline may hold together. A single larger batch is let through alone.
const MEMORY: usize = 24 << 20;
/// What a batch should come to with all that is made of it, so that it stays in a core's cache.
const BATCH_BYTES: usize = 768 << 10;
const MIN_ROOM: usize = 4 << 10;
const MAX_ROOM: usize = 256 << 10;
/// How many times its size a batch that has just been read is taken to need.
const EXPANSION: usize = 4;

/// A batch on its way through a pipeline.
#[derive(Default)]
pub(super) struct Job {
    /// Its place in the order of reading.
    pub(super) sequence: u64,
    /// How many bytes to ask the source for.
    pub(super) room: usize,
    pub(super) batch: Batch,
    pub(super) rendered: Rendered,
    /// The memory that its parts have used, added up.
    pub(super) size: usize,
    /// What stops the pipeline once the batch is delivered.
    pub(super) error: Option<Error>,
}

pub(super) struct Schedule {
    state: Mutex<State>,
    /// Workers wait here for memory or for their turn.
    changed: Condvar,
    ended: Condvar,
    max_workers: usize,
    /// The output at which a step leaves the rest of its batch for later.
    pub(super) step_budget: usize,
}

struct State {
    /// For each step and then the destination, the batch whose turn it is.
    turns: Vec<u64>,
    /// Batches that were finished before their turn to be written.
    finished: Vec<Job>,
    spare: Vec<Job>,
    in_flight: usize,
    /// The memory that recent batches have held.
    footprint: usize,
    room: usize,
    workers: usize,
    waiting: usize,
    outcome: Option<Result<(), Error>>,
}

impl Schedule {
    pub(super) fn new(max_workers: usize, steps: usize) -> Self {
        let state = State {
            turns: vec![0; steps + 1],
            finished: Vec::new(),
            spare: Vec::new(),
            in_flight: 0,
            footprint: 0,
            room: 4 * MIN_ROOM,
            workers: 0,
            waiting: 0,
            outcome: None,
        };
        let step_budget = (MEMORY / (2 * max_workers * (steps + 1))).clamp(BATCH_BYTES, 2 << 20);
        Self { state: Mutex::new(state), changed: Condvar::new(), ended: Condvar::new(), max_workers, step_budget }
    }

    /// Counts one more worker in, unless there are enough.
    pub(super) fn hire(&self) -> bool {
        let mut state = lock(&self.state);
        let is_wanted = state.workers < self.max_workers;
        state.workers += usize::from(is_wanted);
        is_wanted
    }

    /// Counts a worker out. The last one ends the pipeline.
    pub(super) fn retire(&self) {
        let mut state = lock(&self.state);
        state.workers -= 1;
        if state.workers == 0 {
            drop(state);
            self.end(Ok(()));
        }
    }

    /// Ends the pipeline at once, unless it has ended. Whatever waits for a job or a turn gets `None`.
    pub(super) fn end(&self, outcome: Result<(), Error>) {
        lock(&self.state).outcome.get_or_insert(outcome);
        self.changed.notify_all();
        self.ended.notify_all();
    }

    pub(super) fn wait_for_end(&self) -> Result<(), Error> {
        let state = self.ended.wait_while(lock(&self.state), |state| state.outcome.is_none());
        state.unwrap_or_else(PoisonError::into_inner).outcome.clone().unwrap_or(Ok(()))
    }

    /// An empty job, once there is memory for one.
    pub(super) fn admit(&self) -> Option<Job> {
        let mut state = self.wait_until(|state| self.has_room(state, state.in_flight))?;
        state.in_flight += 1;
        Some(Job { room: state.room, ..state.spare.pop().unwrap_or_default() })
    }

    /// Takes note of what has just been read, so that a run of large messages is not admitted as if they were small.
    pub(super) fn expect(&self, job: &Job) {
        let mut state = lock(&self.state);
        state.footprint = state.footprint.max(job.batch.size() * EXPANSION);
    }

    /// Waits until every earlier batch has passed `step`. The destination is the step after the last.
    pub(super) fn wait_for_turn(&self, step: usize, job: &Job) -> Option<()> {
        self.wait_until(|state| state.turns[step] == job.sequence).map(drop)
    }

    pub(super) fn pass_turn(&self, step: usize) {
        let mut state = lock(&self.state);
        state.turns[step] += 1;
        self.wake(state);
    }

    /// Hands in a finished job, and gets it back if it is the next to be written. If not, the worker that
    /// writes the one before it will get it, and this worker need not wait.
    pub(super) fn finish(&self, job: Job) -> Option<Job> {
        let mut state = lock(&self.state);
        state.finished.push(job);
        state.next_to_write()
    }

    /// Takes back a job that has been written, and gives the next to write if that is finished.
    pub(super) fn written(&self, job: Job) -> Option<Job> {
        let size = job.size.max(1);
        let (room, held) = (job.room, job.batch.capacity() + job.rendered.capacity());
        // Buffers that one large message has blown up are not kept.
        let job = if held > 4 * size.max(BATCH_BYTES) { Job::default() } else { job.emptied() };

        let mut state = lock(&self.state);
        state.room = (room * BATCH_BYTES / size).clamp(MIN_ROOM, MAX_ROOM.min(2 * room));
        state.footprint = held.max(state.footprint - state.footprint / 8);
        *state.turns.last_mut().expect("the destination has a turn") += 1;
        self.recycle(&mut state, job);
        let next = state.next_to_write();
        self.wake(state);
        next
    }

    /// Takes back a job into which nothing was read.
    pub(super) fn unused(&self, job: Job) {
        self.recycle(&mut lock(&self.state), job.emptied());
    }

    fn recycle(&self, state: &mut State, job: Job) {
        state.in_flight -= 1;
        if self.has_room(state, state.in_flight + state.spare.len()) {
            state.spare.push(job);
        }
    }

    /// Whether there may be another job beside `jobs` others.
    fn has_room(&self, state: &State, jobs: usize) -> bool {
        jobs == 0 || (jobs < 4 * self.max_workers && (jobs + 1) * state.footprint <= MEMORY)
    }

    fn wait_until(&self, is_ready: impl Fn(&State) -> bool) -> Option<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        state.waiting += 1;
        let state = self.changed.wait_while(state, |state| state.outcome.is_none() && !is_ready(state));
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state.outcome.is_none().then_some(state)
    }

    /// Notifying is a system call even when nobody waits.
    fn wake(&self, state: MutexGuard<'_, State>) {
        if state.waiting > 0 {
            drop(state);
            self.changed.notify_all();
        }
    }
}

impl State {
    fn next_to_write(&mut self) -> Option<Job> {
        let at = self.finished.iter().position(|job| Some(&job.sequence) == self.turns.last())?;
        Some(self.finished.swap_remove(at))
    }
}

impl Job {
    fn emptied(mut self) -> Self {
        self.batch.clear();
        Self { batch: self.batch, rendered: self.rendered, ..Self::default() }
    }
}
