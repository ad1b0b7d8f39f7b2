//! What librdkafka tells a consumer between messages. It calls in from `poll`, and the reader acts after that.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Statistics, TopicPartitionList};
use schemaduct_net::LogThrottle;
use schemaduct_pipeline::Lag;
use schemaduct_sdk::Error;

use super::topic_ids::TopicIds;
use super::{KafkaSource, TopicPartition};
use crate::kafka::connection::KafkaContext;
use crate::kafka::health::Health;
use crate::network::lock;

pub(super) struct ConsumerEvents {
    pub(super) health: Health,
    /// The changes that the group waits for this member to make. No message comes in the meantime.
    pub(super) rebalances: Mutex<VecDeque<Rebalance>>,
    pub(super) statistics: Mutex<Option<Statistics>>,
    pub(super) topic_ids: Mutex<TopicIds>,
    pub(super) resumes_from_held: bool,
    lag: Lag,
    commit_warnings: Mutex<LogThrottle>,
    joins_group: bool,
    retries_joining: bool,
    is_leaving: AtomicBool,
    is_outdated: AtomicBool,
    is_session_refused: AtomicBool,
}

#[derive(Clone)]
pub(super) enum Rebalance {
    Assign(Vec<TopicPartition>),
    /// Give up all partitions.
    Revoke,
}

impl ConsumerEvents {
    /// For a consumer that is in no group.
    pub(super) fn new(id: &str) -> Self {
        Self {
            health: Health::new(id),
            rebalances: Mutex::default(),
            statistics: Mutex::default(),
            topic_ids: Mutex::default(),
            resumes_from_held: false,
            lag: Lag::default(),
            commit_warnings: Mutex::default(),
            joins_group: false,
            retries_joining: true,
            is_leaving: false.into(),
            is_outdated: false.into(),
            is_session_refused: false.into(),
        }
    }

    pub(super) fn for_source(id: &str, settings: &KafkaSource, lag: Lag, resumes_from_held: bool) -> Self {
        Self {
            resumes_from_held,
            lag,
            joins_group: settings.joins_group,
            retries_joining: settings.retry_group_join_errors,
            ..Self::new(id)
        }
    }

    /// Whether the consumer must be replaced, since its topics are not as they were, or its session is refused.
    #[inline]
    pub(super) fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }

    pub(super) fn mark_outdated(&self) {
        self.is_outdated.store(true, Ordering::Relaxed);
    }

    /// Whether the brokers do not allow its session timeout.
    pub(super) fn is_session_refused(&self) -> bool {
        self.is_session_refused.load(Ordering::Relaxed)
    }

    /// The offsets stay stored, so librdkafka sends them again with each later commit.
    pub(super) fn report_failed_commit(&self, reason: impl Display) {
        self.lag.count_failed_commit();
        if lock(&self.commit_warnings).allow() {
            let id = self.health.id();
            let effect = if self.resumes_from_held {
                "the group's lag seems too high"
            } else {
                "a restart would read some records again"
            };
            tracing::warn!("{id}: cannot commit offsets, so {effect}: {reason}");
        }
    }

    /// From now on every rebalance is answered at once, with no partitions, or the consumer could never close.
    pub(super) fn leave(&self, consumer: &BaseConsumer<Self>) {
        self.is_leaving.store(true, Ordering::Relaxed);
        if lock(&self.rebalances).drain(..).next().is_some() {
            _ = consumer.unassign();
        }
    }
}

impl KafkaContext for ConsumerEvents {
    fn health(&self) -> &Health {
        &self.health
    }
}

impl ClientContext for ConsumerEvents {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.health().token()
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if let Some(topic) = lock(&self.topic_ids).observe(message) {
            let id = self.health.id();
            tracing::warn!("{id}: the topic {topic} was deleted and created again, and is read from its beginning");
            self.mark_outdated();
        } else if facility == "COMMITFAIL" {
            // A commit that nobody waits for fails with this line, and with no call of `commit_callback`.
            self.report_failed_commit(message.splitn(3, ": ").last().unwrap_or(message));
        } else {
            self.health.log(level, facility, message);
        }
    }

    fn stats(&self, statistics: Statistics) {
        *lock(&self.statistics) = Some(statistics);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::*;
        match error.rdkafka_error_code() {
            Some(PartitionEOF) => {}
            Some(GroupAuthorizationFailed) if !self.joins_group => {}
            // It may be back by now. The next consumer finds out.
            Some(UnknownTopicOrPartition) => self.mark_outdated(),
            // The next assignment finds out what is gone.
            Some(AutoOffsetReset) if self.resumes_from_held => self.mark_outdated(),
            Some(InvalidSessionTimeout) => {
                self.is_session_refused.store(true, Ordering::Relaxed);
                self.mark_outdated();
            }
            _ if reason.starts_with("JoinGroup failed") && !self.retries_joining => {
                self.health.fail(Error::failed(reason));
            }
            _ => self.health.error(&error, reason),
        }
    }
}

impl ConsumerContext for ConsumerEvents {
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        if let Err(reason) = commit_outcome(result) {
            self.report_failed_commit(reason);
        }
    }

    fn rebalance(&self, consumer: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        if self.is_leaving.load(Ordering::Relaxed) {
            _ = consumer.unassign();
            return;
        }
        lock(&self.rebalances).push_back(match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                Rebalance::Assign(partitions.elements().iter().map(TopicPartition::of).collect())
            }
            _ => Rebalance::Revoke,
        });
    }
}

/// Having nothing new to commit is no failure.
pub(super) fn commit_outcome(result: KafkaResult<()>) -> Result<(), RDKafkaErrorCode> {
    match result.err().and_then(|error| error.rdkafka_error_code()) {
        None | Some(RDKafkaErrorCode::NoOffset) => Ok(()),
        Some(code) => Err(code),
    }
}
