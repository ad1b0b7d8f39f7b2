//! The keys and symbols that messages have in common, which are made once.

use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use schemaduct_value::{NameIndex, Span};

/// Past this many names, or keys of blank records, all are forgotten. The keys of maps come from the wire.
const MAX_NAMES: usize = 1 << 15;
/// A new dict has room for so many members.
const SMALL_DICT: usize = 5;

/// A string that is used again has its hash already, and takes no more memory.
#[derive(Default)]
pub(super) struct Names {
    positions: NameIndex,
    strings: Vec<Py<PyAny>>,
    /// By the address of the first key, and the number of keys.
    blanks: HashMap<(usize, usize), Blank>,
    blank_keys: usize,
}

/// A record whose fields are all `None`. Copying it is quicker than letting a dict grow to its size.
struct Blank {
    keys: Vec<Py<PyAny>>,
    dict: Py<PyDict>,
}

impl Names {
    #[inline(always)]
    pub(super) fn get<'py>(&self, py: Python<'py>, name: Span<'_>) -> Option<Bound<'py, PyAny>> {
        self.positions.get(name).map(|at| self.strings[at].bind(py).clone())
    }

    #[inline(never)]
    pub(super) fn insert<'py>(&mut self, py: Python<'py>, name: &str) -> Bound<'py, PyAny> {
        if self.strings.len() == MAX_NAMES {
            *self = Self::default();
        }
        let string = PyString::new(py, name).into_any();
        self.positions.insert(name, self.strings.len());
        self.strings.push(string.clone().unbind());
        string
    }

    /// A new dict with the keys of these members, in their order, and `None` for each. It may have none to give.
    #[inline]
    pub(super) fn blank_record<'py>(
        &mut self,
        py: Python<'py>,
        members: &[[Py<PyAny>; 2]],
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        if members.len() <= SMALL_DICT {
            return Ok(None);
        }
        let (place, keys) = ((members[0][0].as_ptr().addr(), members.len()), members.iter().map(|[key, _]| key));
        match self.blanks.get(&place) {
            Some(blank) if keys.clone().zip(&blank.keys).all(|(key, own)| key.is(own)) => {
                blank.dict.bind(py).copy().map(Some)
            }
            Some(_) => Ok(None),
            None => self.add_blank(py, place, keys.map(|key| key.clone_ref(py)).collect()).map(|()| None),
        }
    }

    #[cold]
    fn add_blank(&mut self, py: Python<'_>, place: (usize, usize), keys: Vec<Py<PyAny>>) -> PyResult<()> {
        if self.blank_keys > MAX_NAMES {
            (self.blanks, self.blank_keys) = Default::default();
        }
        let dict = PyDict::new(py);
        keys.iter().try_for_each(|key| dict.set_item(key, py.None()))?;
        // Of a key that JSON has twice the last value counts, even if that is null.
        if dict.len() == keys.len() {
            self.blank_keys += keys.len();
            self.blanks.insert(place, Blank { keys, dict: dict.unbind() });
        }
        Ok(())
    }
}
