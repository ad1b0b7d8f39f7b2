//! Overlaps the waits of requests and syncs, of which a commit may need thousands.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::thread;

use schemaduct_sdk::Error;

use crate::network::lock;

/// How many calls are made at once.
pub(super) const PARALLEL_CALLS: usize = 16;

/// Does `work` for each item, and gives the results in no order.
pub(super) fn in_parallel<I: ExactSizeIterator + Send, T: Send>(
    items: impl IntoIterator<IntoIter = I>,
    work: impl Fn(I::Item) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let items = items.into_iter();
    let (threads, items) = (items.len().min(PARALLEL_CALLS), Mutex::new(items));
    let share = || std::iter::from_fn(|| lock(&items).next()).map(&work).collect::<Result<Vec<_>, _>>();
    thread::scope(|scope| {
        // A thread that cannot be started only leaves more to the others.
        let others: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, share)).collect();
        others.into_iter().try_fold(share()?, |mut all, other| {
            all.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            Ok(all)
        })
    })
}
