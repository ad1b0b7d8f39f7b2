//! What a consumer does before it reads: it fetches the watermarks, finds its starts, and joins the group.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use rdkafka::consumer::Consumer;
use schemaduct_sdk::Error;

use super::Member;
use crate::kafka::source::Start;
use crate::kafka::source::client::{KafkaConsumer, PAUSE};
use crate::kafka::source::events::Rebalance;
use crate::kafka::source::tail::Tail;
use crate::kafka::source::watermarks::{Query, QueryError, Watermarks, unless_transient};
use crate::network::lock;

impl Member {
    /// Takes the next step, which waits only briefly. Says whether all are taken.
    pub(super) fn prepare(&mut self, consumer: &Arc<KafkaConsumer>) -> Result<bool, Error> {
        if self.watermarks.is_none() && self.tail.is_none() {
            self.tail = self.poll_watermarks(consumer)?.map(Tail::new);
        }
        if let Some(tail) = &mut self.tail
            && let Some(watermarks) = tail.advance(consumer, &self.settings).map_err(Error::failed)?
        {
            self.tail = None;
            self.join(consumer, watermarks)?;
        }
        Ok(self.watermarks.is_some())
    }

    fn poll_watermarks(&mut self, consumer: &Arc<KafkaConsumer>) -> Result<Option<Watermarks>, Error> {
        if self.fetching.is_none() {
            let query = Query {
                settings: self.settings.clone(),
                start: if self.inherited.is_some() { Start::Earliest } else { self.start.clone() },
                resumed: self.resumed.clone(),
            };
            let consumer = Arc::clone(consumer);
            let attempt = thread::Builder::new().spawn(move || query.fetch(&consumer));
            self.fetching = Some(attempt.map_err(Error::failed)?);
        }
        // There are no messages yet, but errors, and requests for a token.
        consumer.poll(PAUSE);
        let Some(attempt) = self.fetching.take_if(|attempt| attempt.is_finished()) else {
            let has_passed = |timeout: &_| self.inherited.is_none() && self.opened_at.elapsed() > *timeout;
            let timeout = self.settings.connect_timeout.filter(has_passed);
            return timeout.map_or(Ok(None), |timeout| Err(self.settings.connection.unanswered(timeout)));
        };
        let outcome = match attempt.join().map_err(|_| Error::failed("fetching the watermarks panicked"))? {
            // A topic that goes while it is followed is waited for, and so is the first one of a pattern. Either is
            // read whole when it comes.
            Err(QueryError::MissingTopic(error))
                if !self.drains && (self.inherited.is_some() || self.settings.topics.names.is_empty()) =>
            {
                self.inherited.get_or_insert_default();
                consumer.context().health.mark_connected();
                Err(QueryError::Transient(error.to_string()))
            }
            other => other,
        };
        unless_transient(consumer, outcome)
    }

    fn join(&mut self, consumer: &KafkaConsumer, mut watermarks: Watermarks) -> Result<(), Error> {
        let topics: BTreeSet<_> = watermarks.keys().map(|id| id.topic.clone()).collect();
        watermarks.extend(self.inherited.take().into_iter().flatten().filter(|(id, _)| topics.contains(&id.topic)));
        consumer.context().health.mark_connected();
        if self.settings.joins_group {
            consumer.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>()).map_err(Error::failed)?;
        } else {
            lock(&consumer.context().rebalances).push_back(Rebalance::Assign(watermarks.keys().cloned().collect()));
        }
        (self.has_one_topic, self.watermarks) = (topics.len() == 1, Some(watermarks));
        Ok(())
    }
}
