//! The parts of a value that someone reads, from which a decoder knows what it may skip.

use std::collections::BTreeMap;

/// A longer path counts as all that lies below its first so many keys. That bounds the recursion over a set.
const MAX_DEPTH: usize = 32;

/// A set of paths into a value. A path is a list of keys, and stands for the objects on its way too.
///
/// It says nothing of the items of a list: a list is in the set whole, or not at all. The default is [`Self::ALL`].
///
/// ```
/// use schemaduct_value::Paths;
///
/// let mut paths = Paths::NONE;
/// paths.add(&["customer"], &Paths::ALL);
/// paths.remove(&["customer", "card"]);
/// assert_eq!(paths.at(&["customer", "name"]), Some(&Paths::ALL));
/// assert_eq!(paths.at(&["customer", "card"]), None);
/// assert_eq!(paths.member("total"), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    /// Whether the members that `named` lacks are in the set, each with all that it holds.
    has_others: bool,
    /// Only the members that differ from the others, so that equal sets compare equal.
    named: BTreeMap<Box<[u8]>, Option<Paths>>,
}

impl Paths {
    /// The whole value.
    pub const ALL: Self = Self { has_others: true, named: BTreeMap::new() };
    /// The value, but none of its members if it is an object.
    pub const NONE: Self = Self { has_others: false, named: BTreeMap::new() };

    /// Whether it is the whole value.
    pub fn is_all(&self) -> bool {
        self.has_others && self.named.is_empty()
    }

    /// Whether it has all members but some, rather than only some.
    pub fn has_others(&self) -> bool {
        self.has_others
    }

    /// The members that it names, each with its paths. Unless it [has others](Self::has_others), these are all.
    pub fn members(&self) -> impl Iterator<Item = (&[u8], &Self)> {
        self.named.iter().filter_map(|(key, paths)| Some((&**key, paths.as_ref()?)))
    }

    /// The keys of the members that differ from the others, whether they are in the set or left out of it.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.named.keys().map(|key| &**key)
    }

    /// The paths into one member, unless that is not in the set at all.
    pub fn member(&self, key: impl AsRef<[u8]>) -> Option<&Self> {
        static WHOLE: Paths = Paths::ALL;
        self.named.get(key.as_ref()).map_or(self.has_others.then_some(&WHOLE), Option::as_ref)
    }

    /// [`Self::member`], for each key in turn.
    pub fn at(&self, path: &[impl AsRef<[u8]>]) -> Option<&Self> {
        path.iter().try_fold(self, Self::member)
    }

    /// Adds the value at `path`, with the paths `below` it.
    pub fn add(&mut self, path: &[impl AsRef<[u8]>], below: &Self) {
        let (path, below) = path.get(..MAX_DEPTH).map_or((path, below.clone()), |start| (start, Self::ALL));
        let within = |inner, key: &[u8]| Self { has_others: false, named: BTreeMap::from([(key.into(), Some(inner))]) };
        self.merge(&path.iter().map(AsRef::as_ref).rfold(below, within));
    }

    /// Adds the paths of `other`.
    pub fn merge(&mut self, other: &Self) {
        let mut keys: Vec<_> = other.named.keys().cloned().collect();
        if other.has_others {
            keys.extend(self.named.keys().cloned());
        }
        let merged = |key: Box<[u8]>| {
            let mut paths = self.member(&key).cloned();
            if let Some(more) = other.member(&key) {
                paths.get_or_insert(Self::NONE).merge(more);
            }
            (key, paths)
        };
        let merged: Vec<_> = keys.into_iter().map(merged).collect();
        self.has_others |= other.has_others;
        merged.into_iter().for_each(|(key, paths)| self.set(key, paths));
    }

    /// Takes out the member at `path`. With no keys, it takes out every member.
    pub fn remove(&mut self, path: &[impl AsRef<[u8]>]) {
        match path {
            [] => *self = Self::NONE,
            [key] => self.set(key.as_ref().into(), None),
            [key, rest @ ..] => {
                if let Some(mut inner) = self.member(key).filter(|_| path.len() <= MAX_DEPTH).cloned() {
                    inner.remove(rest);
                    self.set(key.as_ref().into(), Some(inner));
                }
            }
        }
    }

    fn set(&mut self, key: Box<[u8]>, paths: Option<Self>) {
        let is_like_others = if self.has_others { paths.as_ref().is_some_and(Self::is_all) } else { paths.is_none() };
        if is_like_others {
            self.named.remove(&key);
        } else {
            self.named.insert(key, paths);
        }
    }
}

impl Default for Paths {
    fn default() -> Self {
        Self::ALL
    }
}
