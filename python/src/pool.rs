//! Scratch space for an object that any thread may call.

use std::sync::Mutex;

const SLOTS: usize = 64;

/// Values that are each lent to one caller at a time.
///
/// Nobody ever waits for one. So a call may release the GIL or be re-entered while it has a value, and a `fork` in the
/// middle of a call costs the child only that slot.
pub(crate) struct Pool<T>([Mutex<Option<Box<T>>>; SLOTS]);

impl<T> Pool<T> {
    /// Lends `work` the first value that is free, or else one from `make`.
    #[inline]
    pub(crate) fn with<R>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let (mut slot, mut spare) = (self.0.iter().find_map(|slot| slot.try_lock().ok()), None);
        work(slot.as_deref_mut().unwrap_or(&mut spare).get_or_insert_with(|| Box::new(make())))
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self([const { Mutex::new(None) }; SLOTS])
    }
}
