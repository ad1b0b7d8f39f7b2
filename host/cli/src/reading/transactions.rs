//! A topic ends for its readers at an open transaction, so a hanging one hides the newest messages.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use schemaduct_connectors::kafka::{OpenTransaction, Topics, open_transactions};
use tracing::subscriber::{NoSubscriber, with_default};

use super::Range;
use crate::connection::Connection;
use crate::transfer::End;

/// It only adds a warning, so a cluster that is slow to answer does not hold up the command for long.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Asks for the open transactions while the messages are read. It is the source that tells of any failure.
pub(super) struct TransactionCheck(JoinHandle<Vec<OpenTransaction>>);

impl TransactionCheck {
    pub(super) fn start(source: &End, connection: &Connection) -> Option<Self> {
        let (topics, cluster) =
            (Topics::parse(&source.get("topics")?).ok()?, source.kafka_connection(connection).ok()?);
        let find = move || open_transactions(&cluster, &topics, TIMEOUT).unwrap_or_default();
        thread::Builder::new().spawn(move || with_default(NoSubscriber::default(), find)).ok().map(Self)
    }

    /// Names the first open transaction within `range`, and counts the others.
    pub(super) fn report(self, range: &Range) {
        let all = self.0.join().unwrap_or_default();
        let mut open = all.into_iter().filter(|open| range.reaches(open.partition, open.offsets.start));
        let Some(OpenTransaction { topic, partition, offsets }) = open.next() else { return };
        let others = match open.count() {
            0 => String::new(),
            count => format!("; other partitions that have one: {count}"),
        };
        let (first, last) = (offsets.start, offsets.end - 1);
        tracing::warn!("{topic} {partition}:{first}..{last} cannot be read until an open transaction ends{others}");
    }
}
