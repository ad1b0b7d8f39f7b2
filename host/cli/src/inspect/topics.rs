//! The topics of a cluster.

use std::time::Duration;

use indicatif::HumanCount;
use schemaduct_connectors::kafka::{TopicInfo, list_topics};
use schemaduct_sdk::Error;
use schemaduct_sdk::settings::Scalar;
use serde_json::{Value, json};

use super::table::Column::{Bar, Number, Text};
use super::table::{BAR, Table};
use crate::connection::Connection;
use crate::escape::escaped;
use crate::reading::CONNECT_TIMEOUT;
use crate::screen::{FAINT, PLAIN, Screen, bar};
use crate::transfer::End;

pub(super) fn list(cluster: &End, connection: &Connection) -> Result<Vec<TopicInfo>, Error> {
    let timeout = cluster.get("connectTimeout").unwrap_or_else(|| CONNECT_TIMEOUT.into());
    let timeout = Duration::parse(&timeout).map_err(|fault| Error::config(fault).at("`connectTimeout`"))?;
    list_topics(&cluster.kafka_connection(connection)?, timeout)
}

pub(super) fn to_json(topics: &[TopicInfo]) -> Value {
    let topic = |topic: &TopicInfo| {
        let partitions = topic.partitions.iter().map(|partition| {
            let (start, end) = partition.offsets.as_ref().map(|offsets| (offsets.start, offsets.end)).unzip();
            json!({"partition": partition.id, "replicas": partition.replicas, "start": start, "end": end})
        });
        let partitions: Vec<_> = partitions.collect();
        json!({"name": topic.name, "internal": topic.is_internal, "messages": messages(topic), "partitions": partitions})
    };
    json!({"messages": topics.iter().filter_map(messages).sum::<u64>(), "topics": topics.iter().map(topic).collect::<Value>()})
}

pub(super) fn to_lines(topics: &[TopicInfo], screen: Screen) -> Vec<String> {
    let most = topics.iter().filter_map(messages).max().unwrap_or(0);
    let mut table = Table::new(&[Text, Number, Number, Number, Bar]);
    table.heading(&["TOPIC", "PARTITIONS", "REPLICAS", "MESSAGES"]);
    for topic in topics {
        let replicas = topic.partitions.iter().map(|partition| partition.replicas).min().unwrap_or(0);
        let cells = [
            escaped(&topic.name).into(),
            topic.partitions.len().to_string(),
            replicas.to_string(),
            messages(topic).map_or_else(|| "unknown".into(), |count| HumanCount(count).to_string()),
            bar(messages(topic).unwrap_or(0), most, BAR),
        ];
        table.row(if topic.is_internal { FAINT } else { PLAIN }, cells);
    }
    table.lines(screen)
}

/// How many offsets it spans. Compaction and transactions leave some of them without a message.
fn messages(topic: &TopicInfo) -> Option<u64> {
    let spans =
        topic.partitions.iter().map(|partition| partition.offsets.as_ref().map(|own| own.end.abs_diff(own.start)));
    spans.sum()
}
