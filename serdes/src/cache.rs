//! Bounded caches of what is made from schemas: one for each thread, and one that threads share.

use std::borrow::Borrow;
use std::convert::Infallible;
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

/// A plan takes some ten times the memory of its schema's text. Past this much text the cache starts afresh.
const MAX_SCHEMA_BYTES: usize = 32 << 20;
/// What an entry counts for at least.
const MIN_ENTRY_BYTES: usize = 2 << 10;

/// One thread's values that are made from schemas, within a bound on the size of those schemas. A clone is empty.
pub struct Cache<K, V> {
    entries: Vec<(K, V)>,
    positions: HashMap<K, usize>,
    /// Where the last hit was. Most records have the schema of the one before them.
    last: usize,
    schema_bytes: usize,
}

impl<K: Clone + Eq + Hash, V> Cache<K, V> {
    /// The value for `key`. `make` gives a missing one, with the size of the schema that it was made from.
    #[inline(always)]
    pub fn get<Q, E>(&mut self, key: &Q, make: impl FnOnce() -> Result<(V, usize), E>) -> Result<&mut V, E>
    where
        Q: Eq + Hash + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        if self.entries.get(self.last).is_none_or(|(last, _)| last.borrow() != key) {
            self.last = match self.positions.get(key) {
                Some(&position) => position,
                None => self.insert(key, make)?,
            };
        }
        Ok(&mut self.entries[self.last].1)
    }

    #[cold]
    fn insert<Q, E>(&mut self, key: &Q, make: impl FnOnce() -> Result<(V, usize), E>) -> Result<usize, E>
    where
        Q: ToOwned<Owned = K> + ?Sized,
    {
        let (value, schema_bytes) = make()?;
        if self.schema_bytes > MAX_SCHEMA_BYTES {
            *self = Self::default();
        }
        self.schema_bytes += schema_bytes.max(MIN_ENTRY_BYTES);
        self.positions.insert(key.to_owned(), self.entries.len());
        self.entries.push((key.to_owned(), value));
        Ok(self.entries.len() - 1)
    }
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: HashMap::default(), last: 0, schema_bytes: 0 }
    }
}

impl<K, V> Clone for Cache<K, V> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// A [`Cache`] behind a lock, which a thread consults only when its own has missed.
pub struct SharedCache<K, V>(Mutex<Cache<K, V>>);

impl<K: Clone + Eq + Hash, V: Clone> SharedCache<K, V> {
    /// The value for `key`. A missing one is made under the lock, so that it is made only once.
    pub fn get(&self, key: &K, schema_bytes: usize, make: impl FnOnce() -> V) -> V {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Ok(value) = cache.get(key, || Ok::<_, Infallible>((make(), schema_bytes)));
        value.clone()
    }
}

impl<K, V> Default for SharedCache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
