//! The thread that commits. All that comes during one transaction goes into the next.

use std::ops::Range;

use foldhash::HashSet;
use schemaduct_pipeline::OffsetSet;
use schemaduct_sdk::Error;

use super::change::{Change, Write};
use super::transaction::Session;
use crate::outbox::{self, Outgoing};
use crate::postgres::link::{Link, Server};

/// A transaction takes some ten locks for each table, and by default the server has 6,400 in all.
const MAX_TABLES: usize = 128;

pub(super) struct Committer {
    link: Link,
    outgoing: Outgoing<Write>,
    session: Session,
}

impl Committer {
    pub(super) fn new(link: Link, outgoing: Outgoing<Write>, scope: String) -> Self {
        Self { link, outgoing, session: Session::new(scope) }
    }

    pub(super) async fn run(mut self) {
        let mut first_row = 0;
        while let Some(writes) = self.outgoing.next().await {
            let changes = Vec::from_iter(writes.iter().flat_map(Write::changes));
            if let Err(error) = self.store(&writes, &changes, first_row).await {
                self.outgoing.fail(error);
                break;
            }
            self.outgoing.confirm(writes.len());
            first_row += changes.len() as u64;
        }
        self.link.close().await;
    }

    /// Commits all of `writes`. The server refuses a whole transaction, so a bad change is found by halving it.
    async fn store(&mut self, writes: &[Write], changes: &[Change<'_>], first_row: u64) -> Result<(), Error> {
        let (mut stack, mut committed) = (Vec::new(), OffsetSet::default());
        stack.push(0..changes.len());
        while let Some(range) = stack.pop() {
            let part = &changes[range.clone()];
            if has_too_many_tables(part) {
                stack.extend(outbox::halves(range));
                continue;
            }
            let mut covered = covered_before(writes, range.end);
            covered.subtract(&committed);
            let Self { link, outgoing, session } = self;
            if covered.is_empty() && part.is_empty() {
                continue;
            }
            let commit = async |server: &Server| session.commit(server, part, &covered).await;
            match link.retry(|| outgoing.is_closed(), commit).await? {
                None => committed.add(&covered),
                Some(reason) if part.is_empty() => return Err(Error::failed(reason)),
                Some(reason) if part.len() == 1 => {
                    outgoing.refuse(first_row + range.start as u64, reason).await?;
                    // The record has been set aside, so its offset is held like any other.
                    stack.push(Range { start: range.end, end: range.end });
                }
                Some(_) => stack.extend(outbox::halves(range)),
            }
        }
        Ok(())
    }
}

/// The offsets of the records before the one that has the change `end`.
fn covered_before(writes: &[Write], mut end: usize) -> OffsetSet {
    let mut covered = OffsetSet::default();
    for Write { entries, coverage, .. } in writes {
        if let Some(entry) = entries.get(end) {
            coverage.add_before(entry.origin as usize, &mut covered);
            break;
        }
        coverage.add_to(&mut covered);
        end -= entries.len();
    }
    covered
}

fn has_too_many_tables(changes: &[Change<'_>]) -> bool {
    let runs = changes.chunk_by(|change, next| std::ptr::eq(change.subject, next.subject));
    HashSet::from_iter(runs.filter_map(|run| Some(run[0].subject.table()?.id))).len() > MAX_TABLES
}
