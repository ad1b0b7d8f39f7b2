//! The settings of Benthos's Kafka clients that `builtin:kafka` has no use for.

use schemaduct_sdk::settings::{Entry, Node, NodeKind};

use super::is_empty;
use crate::benthos::{Dialect, text};

/// These tune a client, and change no message. The connector sizes its own batches and buffers, agrees the protocol
/// with the brokers, waits out outages, and writes in order, once, to all replicas. Nothing is traced.
const WITHOUT_EFFECT: &[&str] = &[
    "ack_replicas",
    "acks",
    "backoff",
    "batching",
    "broker_write_max_bytes",
    "checkpoint_limit",
    "conn_idle_timeout",
    "custom_topic_creation",
    "debug",
    "extract_tracing_map",
    "fetch_buffer_cap",
    "fetch_max_bytes",
    "fetch_max_partition_bytes",
    "fetch_max_wait",
    "fetch_min_bytes",
    "group.heartbeat_interval",
    "group.rebalance_timeout",
    "group_balancers",
    "heartbeat_interval",
    "idempotent_write",
    "inject_tracing_map",
    "max_buffered_bytes",
    "max_buffered_records",
    "max_in_flight",
    "max_in_flight_requests",
    "max_processing_period",
    "max_retries",
    "max_yield_batch_bytes",
    "metadata_max_age",
    "new_root_span_with_link",
    "partition_buffer_bytes",
    "preferring_lag",
    "rebalance_timeout",
    "reconnect_on_unknown_topic_or_partition",
    "record_delivery_timeout",
    "record_retries",
    "request_timeout_overhead",
    "retry_as_batch",
    "sasl.aws.credentials.expiry_window",
    "sasl.aws.tcp",
    "target_version",
    "tcp",
    "timely_nacks_maximum_wait",
    "timeout",
    "topic_lag_refresh_period",
    "transaction_isolation_level",
    "uniform_bytes_options",
    "unordered_processing",
];

/// These are not supported, so each must be empty or have the value beside it.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("allow_auto_topic_creation", "true"),
    ("batching.processors", ""),
    ("custom_topic_creation.enabled", "false"),
    ("instance_id", ""),
    ("multi_header", "false"),
    ("rate_limit", ""),
    ("regexp_topics_exclude", ""),
    ("sasl.aws.credentials.from_ec2_role", "false"),
    ("sasl.aws.credentials.id", ""),
    ("sasl.aws.credentials.secret", ""),
    ("sasl.aws.credentials.token", ""),
    ("sasl.aws.endpoint", ""),
    ("sasl.oauth2.endpoint_params", ""),
    ("sasl.token_cache", ""),
    ("sasl.token_key", ""),
    ("tls.enable_renegotiation", "false"),
    ("unordered_processing.batching.processors", ""),
];

impl Dialect<'_, '_> {
    /// Removes both kinds, and reports the unsupported ones that are in use.
    pub(super) fn remove_tuning(&mut self, settings: &mut Vec<Entry>) {
        for (path, neutral) in UNSUPPORTED {
            let is_neutral = |value: &Node| !neutral.is_empty() && text(value).eq_ignore_ascii_case(neutral);
            let is_in_use = |Entry { value, .. }: &Entry| !is_empty(value) && !is_neutral(value);
            if let Some(entry) = take_path(settings, path).filter(is_in_use) {
                let advice = match *neutral {
                    _ if path.starts_with("sasl.aws.") => "; give `credentials.profile`, or AWS's own variables".into(),
                    "" => String::new(),
                    neutral => format!(", and must be {neutral}"),
                };
                self.report.fault(entry.span, format_args!("`{path}`: is not supported{advice}"));
            }
        }
        for path in WITHOUT_EFFECT {
            take_path(settings, path);
        }
    }
}

/// Removes the entry at a dotted path, and the groups that this leaves empty.
pub(super) fn take_path(settings: &mut Vec<Entry>, path: &str) -> Option<Entry> {
    if let Some(at) = settings.iter().position(|entry| entry.key == path) {
        return Some(settings.remove(at));
    }
    let (group, rest) = path.split_once('.')?;
    let at = settings.iter().position(|entry| entry.key == group)?;
    let NodeKind::Map(inner) = &mut settings[at].value.kind else { return None };
    let taken = take_path(inner, rest)?;
    if inner.is_empty() {
        settings.remove(at);
    }
    Some(taken)
}
