//! Writers of one real folder that take turns, a call of the store at a time, in an order that a test chooses.

use std::fmt::{self, Display};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::slice::from_ref;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use schemaduct_connectors::arrow::lake::{Folder, Staged, Store, Upload};
use schemaduct_sdk::Error;

use super::{KILLED, Message, files, rows, table_files};

/// What befalls a writer that is about to take a step.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    None,
    /// It ends at once, and is started again.
    Kill,
    /// It waits until its turn comes again, while the writer that is so many places on works.
    Stall(usize),
    /// The step is taken twice with such a stall between, as when the answer to a request is lost.
    Repeat(usize),
    /// Its clock jumps by so many seconds.
    Skew(i64),
    /// Another program takes the visible files away, as one that compacts them does.
    Compact,
}

pub(super) struct World {
    pub(super) root: PathBuf,
    state: Mutex<State>,
    turn_changed: Condvar,
}

struct State {
    /// Is given the name of each step.
    choose: Box<dyn FnMut(&'static str) -> Fault + Send>,
    /// The writers that have not ended. It is the first one's turn.
    queue: Vec<usize>,
    compacted: Vec<Message>,
}

/// One run of a writer.
#[derive(Clone)]
pub(super) struct Process {
    world: Arc<World>,
    writer: usize,
    /// Its clock, or `None` once it has been killed.
    clock: Arc<Mutex<Option<u64>>>,
}

struct FaultyStore(Folder, Process);

struct FaultyUpload(Box<dyn Upload>, Process);

/// Passes the turn on when a writer ends, even by a panic.
struct Turn<'a>(&'a World);

impl World {
    pub(super) fn new(root: &Path, choose: impl FnMut(&'static str) -> Fault + Send + 'static) -> Arc<Self> {
        let state = State { choose: Box::new(choose), queue: Vec::new(), compacted: Vec::new() };
        Arc::new(Self { root: root.into(), state: state.into(), turn_changed: Condvar::new() })
    }

    /// Has each writer do `work`, again and again until it says that it is done.
    pub(super) fn run(self: &Arc<Self>, writers: usize, work: impl Fn(usize, &Process) -> bool + Sync) {
        self.lock().queue = (0..writers).collect();
        thread::scope(|scope| {
            for writer in 0..writers {
                let work = &work;
                scope.spawn(move || {
                    self.wait_for_turn(self.lock(), writer);
                    let _turn = Turn(self);
                    let start = || Process { world: self.clone(), writer, clock: Arc::new(Some(1 << 30).into()) };
                    while !work(writer, &start()) {}
                });
            }
        });
    }

    /// The messages in the table, in order, with those that have been compacted.
    pub(super) fn messages(&self) -> Vec<Message> {
        let mut messages = self.lock().compacted.clone();
        messages.extend(table_files(&self.root).iter().flat_map(|file| rows(file)));
        messages.sort_unstable();
        messages
    }

    fn stall(&self, writer: usize, places: usize) {
        let mut state = self.lock();
        let places = places % state.queue.len();
        state.queue.rotate_left(places);
        self.turn_changed.notify_all();
        self.wait_for_turn(state, writer);
    }

    fn wait_for_turn(&self, state: MutexGuard<'_, State>, writer: usize) {
        drop(self.turn_changed.wait_while(state, |state| state.queue[0] != writer));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.lock().queue.remove(0);
        self.0.turn_changed.notify_all();
    }
}

impl Process {
    pub(super) fn store(&self) -> impl Store + 'static {
        FaultyStore(Folder::open(&self.world.root, false).unwrap(), self.clone())
    }

    /// Lets a fault happen before the step, and says after what stall the step is repeated.
    fn begin(&self, step: &'static str) -> Result<Option<usize>, Error> {
        let mut clock = self.clock.lock().unwrap();
        let fault = if clock.is_some() { (self.world.lock().choose)(step) } else { Fault::None };
        match fault {
            Fault::None => {}
            Fault::Kill => *clock = None,
            Fault::Stall(places) => self.world.stall(self.writer, places),
            Fault::Repeat(places) => return Ok(Some(places)),
            Fault::Skew(seconds) => *clock = clock.map(|now| now.saturating_add_signed(seconds)),
            // Writers cannot tell a file that was taken from an unfinished commit from a lost one, and stop.
            Fault::Compact if files(&self.world.root).any(|file| file.extension() == Some("commit".as_ref())) => {}
            Fault::Compact => {
                for file in table_files(&self.world.root) {
                    self.world.lock().compacted.extend(rows(&file));
                    fs::remove_file(file).unwrap();
                }
            }
        }
        clock.map(|_| None).ok_or_else(|| Error::failed(KILLED))
    }

    fn step<T>(&self, step: &'static str, call: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        if let Some(places) = self.begin(step)? {
            call()?;
            self.world.stall(self.writer, places);
        }
        call()
    }

    /// A call for several items may be interrupted after each.
    fn each<I>(&self, step: &'static str, items: &[I], call: impl Fn(&[I]) -> Result<(), Error>) -> Result<(), Error> {
        items.iter().try_for_each(|item| self.step(step, || call(from_ref(item))))
    }
}

impl Store for FaultyStore {
    fn list(&self) -> Result<Vec<String>, Error> {
        self.1.step("list", || self.0.list())
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        self.1.step("read", || self.0.read(name))
    }

    fn create(&self, name: &str, content: &[u8]) -> Result<(), Error> {
        self.1.step("create", || self.0.create(name, content))
    }

    fn touch(&self, names: &[String]) -> Result<(), Error> {
        self.1.each("touch", names, |name| self.0.touch(name))
    }

    fn remove(&self, names: &[String]) -> Result<(), Error> {
        self.1.each("remove", names, |name| self.0.remove(name))
    }

    fn mark(&self, name: &str) -> Result<(), Error> {
        self.1.begin("mark").and_then(|_| self.0.mark(name))
    }

    /// Locks cannot be trusted on every file system, so this one takes every writer for dead.
    fn is_abandoned(&self, _: &str) -> Option<bool> {
        Some(true)
    }

    fn stage(&self, path: &str) -> Result<Box<dyn Upload>, Error> {
        self.1.begin("stage")?;
        Ok(Box::new(FaultyUpload(self.0.stage(path)?, self.1.clone())))
    }

    fn staged(&self) -> Result<Vec<Staged>, Error> {
        self.1.step("staged", || self.0.staged())
    }

    fn publish(&self, files: &[Staged]) -> Result<Vec<String>, Error> {
        let mut missing = Vec::new();
        for file in files {
            missing.extend(self.1.step("publish", || self.0.publish(from_ref(file)))?);
            let messages = self.1.world.messages();
            assert!(messages.is_sorted_by(|a, b| a < b), "a reader sees a message twice: {messages:?}");
        }
        Ok(missing)
    }

    fn discard(&self, files: &[Staged]) -> Result<(), Error> {
        self.1.each("discard", files, |file| self.0.discard(file))
    }

    fn now(&self) -> u64 {
        self.1.clock.lock().unwrap().unwrap_or(0)
    }

    fn close(&self) {
        self.0.close();
    }
}

impl Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Write for FaultyUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.begin("write").map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for FaultyUpload {
    fn finish(self: Box<Self>) -> Result<Option<Staged>, Error> {
        self.1.begin("finish")?;
        self.0.finish()
    }
}
