//! Spreads a batch over the cores. Threads last for one call, so there are none for a `fork` to lose.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Starting a thread takes about as long as converting a fraction of this.
const MIN_THREAD_BYTES: usize = 64 << 10;
/// Keeps a chunk's columns far below Arrow's limit of 2 GiB.
const MAX_CHUNK_BYTES: usize = 2 << 20;
/// What a row costs besides its bytes.
const ROW_BYTES: usize = 16;

/// The rows of a batch in consecutive ranges, and how many threads they are worth.
pub(crate) struct Chunks {
    ranges: Vec<Range<usize>>,
    threads: usize,
}

impl Chunks {
    /// For rows of these sizes, on at most `threads` threads, or else on all cores.
    pub(crate) fn new(sizes: impl Iterator<Item = usize> + Clone, threads: Option<NonZeroUsize>) -> Self {
        let weights = sizes.map(|size| size + ROW_BYTES);
        let total: usize = weights.clone().sum();
        let threads = match total / MIN_THREAD_BYTES {
            0 | 1 => 1,
            most => threads.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from).min(most),
        };
        let count = total.div_ceil(MAX_CHUNK_BYTES).max(1).next_multiple_of(threads);
        let (target, mut ranges, mut range, mut filled) = (total.div_ceil(count), Vec::new(), 0..0, 0);
        for weight in weights {
            if filled >= target {
                ranges.push(range.clone());
                (range.start, filled) = (range.end, 0);
            }
            range.end += 1;
            filled += weight;
        }
        ranges.push(range);
        Self { ranges, threads }
    }

    /// What `work` makes of each chunk, given its number and its rows, in their order.
    pub(crate) fn map<R: Send>(&self, work: impl Fn(usize, Range<usize>) -> R + Sync) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let run = || {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let chunks = numbers.map_while(|number| Some((number, self.ranges.get(number)?.clone())));
            chunks.map(|(number, rows)| (number, work(number, rows))).collect::<Vec<_>>()
        };
        let mut results = thread::scope(|scope| {
            // The work of a thread that cannot start falls to the others.
            let spawn = |_| thread::Builder::new().name("schemaduct-work".into()).spawn_scoped(scope, run).ok();
            let helpers: Vec<_> = (1..self.threads).filter_map(spawn).collect();
            let mut results = run();
            results
                .extend(helpers.into_iter().flat_map(|helper| helper.join().unwrap_or_else(|why| resume_unwind(why))));
            results
        });
        results.sort_unstable_by_key(|&(number, _)| number);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
