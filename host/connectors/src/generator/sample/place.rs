//! A place in the record that is being made up, and the choices that all formats make alike.
//!
//! Each place has random numbers of its own, which follow from the record's seed and the path to the place. So one part
//! of a record can be drawn again while the rest stays as it is.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use schemaduct_value::{Error, ErrorKind, JsonSink, Result, Segment};
use xxhash_rust::xxh64::xxh64;

use super::meaning::Meaning;

/// The most values that are made in the search for one record, those that are thrown away included.
const EFFORT: usize = 4_000_000;
const BYTES_PER_VALUE: usize = 32;
/// How often one place may be refused.
const MAX_REFUSALS: usize = 400;
/// A refused place is drawn again this many times, and then each place around it [`DRAWS_AROUND`] times.
const DRAWS_IN_PLACE: usize = 12;
const DRAWS_AROUND: usize = 4;
/// How often a value that must differ from the others is drawn.
const DRAWS_FOR_UNIQUENESS: u64 = 200;
/// See [`Place::room`].
const ROOM: f32 = 48.0;
/// The chance that something optional is there.
const USUAL_FILL: f32 = 0.85;

/// The search for one record.
pub(super) struct Search<'a> {
    seed: u64,
    /// The time at which the record's times end, in seconds since 1970.
    until: i64,
    /// What each name met so far means.
    meanings: &'a RefCell<HashMap<String, Meaning>>,
    /// By path: how often a place has been refused, and how often it has been drawn again.
    refusals: HashMap<u64, usize>,
    redraws: HashMap<u64, u64>,
    effort: Cell<usize>,
}

#[derive(Clone)]
pub(super) struct Place<'a> {
    search: &'a Search<'a>,
    pub(super) random: Rng,
    /// What its name says that it holds.
    pub(super) meaning: Meaning,
    /// What the name of the record around it says.
    pub(super) owner: Meaning,
    /// Whether an earlier value, here or around here, was refused. Then variety matters more than plausibility.
    pub(super) is_redrawn: bool,
    /// A hash of the path.
    path: u64,
    seed: u64,
    parent_seed: u64,
    fill: f32,
    /// How much may still be made below here. It shrinks with each level, and below 1 only what the schema requires
    /// goes any deeper, which ends recursion.
    room: f32,
    /// How many levels of containers may still begin.
    levels: usize,
    /// Whether a choice around here is looking for its shallowest alternative.
    is_probing: bool,
}

/// An object that is being written.
pub(super) struct Object<'a, 'p> {
    place: &'p Place<'a>,
    width: usize,
    names: HashSet<String>,
}

/// How many items a list may have.
#[derive(Clone, Copy)]
pub(super) struct Length {
    pub(super) min: usize,
    pub(super) max: usize,
}

impl Length {
    pub(super) const ANY: Self = Self { min: 0, max: usize::MAX };
}

impl<'a> Search<'a> {
    pub(super) fn new(seed: u64, until: i64, meanings: &'a RefCell<HashMap<String, Meaning>>) -> Self {
        Self { seed, until, meanings, refusals: HashMap::new(), redraws: HashMap::new(), effort: Cell::new(0) }
    }

    pub(super) fn root(&self, levels: usize) -> Place<'_> {
        let above = Place {
            search: self,
            random: Rng::with_seed(self.seed),
            meaning: Meaning::Unknown,
            owner: Meaning::Unknown,
            is_redrawn: false,
            path: 0,
            seed: self.seed,
            parent_seed: self.seed,
            fill: USUAL_FILL,
            room: ROOM,
            levels,
            is_probing: false,
        };
        above.reseeded(0, self.seed)
    }

    /// Has the next attempt differ where this one was refused. Returns false once it is time to give up.
    pub(super) fn redraw(&mut self, refusal: &Error) -> bool {
        let mut paths = vec![0];
        for segment in refusal.segments() {
            let parent = paths[paths.len() - 1];
            paths.push(match segment {
                Segment::Field(name) => of_member(parent, name),
                Segment::Item(index) => of_item(parent, *index),
            });
        }
        let (depth, refusals) = (paths.len() - 1, self.refusals.entry(paths[paths.len() - 1]).or_default());
        // The cause may lie further out, as when a sibling's value has put a condition on this one.
        let turn = *refusals % (DRAWS_IN_PLACE + DRAWS_AROUND * depth);
        let levels_up = turn.checked_sub(DRAWS_IN_PLACE).map_or(0, |turn| turn / DRAWS_AROUND + 1);
        *self.redraws.entry(paths[depth - levels_up]).or_default() += 1;
        *refusals += 1;
        *refusals < MAX_REFUSALS && refusal.kind() != ErrorKind::Limit
    }
}

impl<'a> Place<'a> {
    pub(super) fn until(&self) -> i64 {
        self.search.until
    }

    pub(super) fn is_root(&self) -> bool {
        self.path == 0
    }

    /// The same random numbers for all fields of a record, so that its name and its e-mail address are one person's.
    pub(super) fn shared_random(&self) -> Rng {
        Rng::with_seed(if self.is_redrawn { self.seed } else { self.parent_seed })
    }

    /// Takes the meaning of the name of its type, if its own name has none.
    pub(super) fn name_type(&mut self, name: &str) {
        if self.meaning == Meaning::Unknown {
            self.meaning = self.meaning_of(name);
        }
    }

    /// Whether something optional is to be there.
    pub(super) fn fills(&mut self) -> bool {
        self.is_root() || self.random.f32() < self.fill
    }

    /// Accounts for a string or bytes of this size, before they are made.
    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        let effort = self.search.effort.get().saturating_add(1 + bytes / BYTES_PER_VALUE);
        self.search.effort.set(effort);
        if effort > EFFORT {
            return Err(Error::new(ErrorKind::Limit, "the schema requires too much, or too much that is hard to meet"));
        }
        Ok(())
    }

    /// `0..count`, in a random order.
    pub(super) fn shuffled(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        self.random.shuffle(&mut order);
        order
    }

    /// Writes the first of the `alternatives` for which a value is found; with no room left, the shallowest.
    pub(super) fn choose<T: Copy>(
        &mut self,
        alternatives: &[T],
        out: &mut Vec<u8>,
        mut write: impl FnMut(&mut Self, T, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let probes = self.room < 1.0 && !self.is_probing && !(self.is_redrawn && self.random.bool());
        let shallower = [0, 1, 2, 3, 4, 8, 16, 32].into_iter().filter(|&levels| probes && levels < self.levels);
        let mut failure = None;
        for levels in shallower.chain([self.levels]) {
            for &alternative in alternatives {
                let is_probing = self.is_probing || probes;
                let mut place = Self { levels, is_probing, random: self.random.fork(), ..self.clone() };
                match attempt(out, |out| write(&mut place, alternative, out))? {
                    Ok(()) => return Ok(()),
                    Err(error) => failure = Some(error),
                }
            }
        }
        Err(failure.unwrap_or_else(|| Error::mismatch("the schema allows no value")))
    }

    /// Begins an object that may have about `width` members.
    pub(super) fn object(&self, width: usize, out: &mut Vec<u8>) -> Result<Object<'a, '_>> {
        self.enter()?;
        out.push(b'{');
        Ok(Object { place: self, width, names: HashSet::new() })
    }

    /// Writes `{"<name>": value}`, the wrapper of a union's value, which is at this same place.
    pub(super) fn wrapped(
        &mut self,
        name: &str,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        out.push(b'{');
        write_string(name, out);
        out.push(b':');
        write(self, out)?;
        out.push(b'}');
        Ok(())
    }

    /// The number of items that a list or a map here is to have.
    pub(super) fn count(&mut self, Length { min, max }: Length) -> usize {
        let wanted = match self.room >= 1.0 && self.fills() {
            true if self.is_redrawn => self.random.usize(1..=6),
            true => self.random.usize(1..=3),
            false => 0,
        };
        wanted.min(max).max(min)
    }

    /// Writes a list. `write` is given each item's place and index.
    pub(super) fn list(
        &mut self,
        length: Length,
        is_unique: bool,
        out: &mut Vec<u8>,
        mut write: impl FnMut(&mut Self, usize, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.enter()?;
        self.spend(length.min)?;
        let (count, mut seen) = (self.count(length), HashSet::new());
        out.push(b'[');
        for index in 0..count {
            let item = self.child(of_item(self.path, index), of_item(self.seed, index), count)?;
            let written = attempt(out, |out| {
                out.extend((index > 0).then_some(b','));
                let start = out.len();
                for draw in 0..DRAWS_FOR_UNIQUENESS {
                    write(&mut item.redrawn(draw), index, out)?;
                    if !is_unique || seen.insert(out[start..].to_vec()) {
                        return Ok(());
                    }
                    out.truncate(start);
                }
                Err(Error::mismatch("there are too few different values for uniqueItems"))
            });
            match written? {
                Ok(()) => {}
                Err(error) if index < length.min => return Err(error.in_item(index)),
                Err(_) => break,
            }
        }
        out.push(b']');
        Ok(())
    }

    fn enter(&self) -> Result<()> {
        if self.levels == 0 {
            return Err(Error::mismatch(
                "the schema requires values within values, without end or past limits.nesting",
            ));
        }
        Ok(())
    }

    /// One of `siblings` places within this one. It has this one's meaning, as the items of `emails` do.
    fn child(&self, path: u64, seed: u64, siblings: usize) -> Result<Self> {
        self.spend(0)?;
        // Most members of a wide record are plain values, which need no share of the room.
        let room = self.room / (siblings as f32).sqrt().max(1.5);
        Ok(Self { room, levels: self.levels - 1, parent_seed: self.seed, ..self.clone() }.reseeded(path, seed))
    }

    fn reseeded(self, path: u64, seed: u64) -> Self {
        let redraws = self.search.redraws.get(&path).copied().unwrap_or_default();
        Self { path, seed, random: Rng::with_seed(seed), ..self }.redrawn(redraws)
    }

    /// The place as it is after `count` values were refused.
    fn redrawn(&self, count: u64) -> Self {
        if count == 0 {
            return self.clone();
        }
        let seed = xxh64(&count.to_be_bytes(), !self.seed);
        let mut random = Rng::with_seed(seed);
        let fill = random.choice([0.0, 0.3, 0.6, USUAL_FILL, 1.0]).unwrap_or(USUAL_FILL);
        Self { seed, random, fill, is_redrawn: true, ..self.clone() }
    }

    fn meaning_of(&self, name: &str) -> Meaning {
        let mut meanings = self.search.meanings.borrow_mut();
        meanings.get(name).copied().unwrap_or_else(|| *meanings.entry(name.to_owned()).or_insert(Meaning::of(name)))
    }
}

impl<'a> Object<'a, '_> {
    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Writes a member that must be there.
    pub(super) fn required(
        &mut self,
        name: &str,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Place<'a>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let place = self.member(name)?;
        self.add(name, place, out, write)?.map_err(|error| error.in_field(name))
    }

    /// Usually writes a member that need not be there.
    pub(super) fn optional(
        &mut self,
        name: &str,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Place<'a>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut place = self.member(name)?;
        if self.place.room < 1.0 {
            place.levels = 0;
        }
        if place.fills() { self.add(name, place, out, write).map(drop) } else { Ok(()) }
    }

    /// Writes a member whose name is data, if a value is found. It keeps the meaning of the object's own name.
    pub(super) fn entry(
        &mut self,
        name: &str,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Place<'a>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Result<()>> {
        let place = self.within(name)?;
        Ok(self.add(name, place, out, write)?.map_err(|error| error.in_field(name)))
    }

    pub(super) fn end(self, out: &mut Vec<u8>) {
        out.push(b'}');
    }

    fn within(&self, name: &str) -> Result<Place<'a>> {
        self.place.child(of_member(self.place.path, name), of_member(self.place.seed, name), self.width)
    }

    fn member(&self, name: &str) -> Result<Place<'a>> {
        Ok(Place { meaning: self.place.meaning_of(name), owner: self.place.meaning, ..self.within(name)? })
    }

    /// A name that is there already is left as it is.
    fn add(
        &mut self,
        name: &str,
        mut place: Place<'a>,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Place<'a>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Result<()>> {
        if self.has(name) {
            return Ok(Ok(()));
        }
        let written = attempt(out, |out| {
            out.extend((!self.names.is_empty()).then_some(b','));
            write_string(name, out);
            out.push(b':');
            write(&mut place, out)
        })?;
        Ok(written.inspect(|()| _ = self.names.insert(name.to_owned())))
    }
}

pub(super) fn write_literal(json: &str, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(json.as_bytes());
    Ok(())
}

pub(super) fn write_string(text: &str, out: &mut Vec<u8>) {
    JsonSink::new(out).str(text);
}

/// Takes back what `write` has written if it fails. The outer error ends the search, and the inner one leaves the
/// caller free to try something else.
fn attempt(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Result<()>> {
    let start = out.len();
    match write(out).inspect_err(|_| out.truncate(start)) {
        Err(error) if error.kind() == ErrorKind::Limit => Err(error),
        written => Ok(written),
    }
}

fn of_member(parent: u64, name: &str) -> u64 {
    xxh64(name.as_bytes(), parent)
}

fn of_item(parent: u64, index: usize) -> u64 {
    xxh64(&(index as u64).to_le_bytes(), parent)
}
