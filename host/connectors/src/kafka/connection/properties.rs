//! The properties that users give to librdkafka, in `properties` or in `config`.

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use schemaduct_sdk::settings::{Parameter, Reader, Secret, Setting, join};

/// What a setting of the connector decides.
const SETTINGS: [(&str, &str); 18] = [
    ("acks", "acks"),
    ("auto.commit.interval.ms", "commitOffsetsDelay"),
    ("auto.offset.reset", "start"),
    ("batch.size", "batchBytes"),
    ("bootstrap.servers", "servers"),
    ("client.id", "clientID"),
    ("compression.codec", "compression"),
    ("compression.type", "compression"),
    ("delivery.timeout.ms", "deliveryTimeout"),
    ("enable.idempotence", "acks"),
    ("group.id", "groupID"),
    ("message.max.bytes", "batchBytes"),
    ("message.timeout.ms", "deliveryTimeout"),
    ("metadata.broker.list", "servers"),
    ("partitioner", "partition"),
    ("request.required.acks", "acks"),
    ("sasl.oauthbearer.token.endpoint.url", "oauth.tokenUrl"),
    ("session.timeout.ms", "sessionTimeout"),
];
/// How the properties begin on which delivery rests: order, commits, membership, and the events that the connector needs.
/// An old version of the protocol would drop headers and timestamps, and `test.` puts a mock in the cluster's place.
const RESERVED: [&str; 23] = [
    "api.version.",
    "auto.commit.",
    "broker.version.fallback",
    "check.crcs",
    "debug",
    "delivery.report.only.error",
    "enable.auto.",
    "enable.gapless.guarantee",
    "enable.partition.eof",
    "group.",
    "log.",
    "log_level",
    "max.in.flight",
    "message.send.max.retries",
    "offset.store.",
    "partition.assignment.strategy",
    "queue.buffering.max.kbytes",
    "queue.buffering.max.messages",
    "queuing.strategy",
    "retries",
    "statistics.interval.ms",
    "test.",
    "transaction",
];
/// They suit the service that a file was written for. Here they would change what is read, create topics, load code,
/// or undo limits on memory and waiting.
const NOT_FROM_A_FILE: [&str; 12] = [
    "allow.auto.create.topics",
    "fetch.",
    "heartbeat.interval.ms",
    "isolation.level",
    "linger.ms",
    "max.poll.interval.ms",
    "plugin.library.paths",
    "queued.",
    "receive.message.max.bytes",
    "reconnect.backoff.",
    "topic.blacklist",
    "topic.metadata.",
];

/// Properties by name, each of which librdkafka accepts.
#[derive(Clone, Debug)]
pub(super) struct Properties(pub(super) Vec<(String, Secret)>);

impl Setting for Properties {
    fn read(reader: &mut Reader<'_>, group: &str, _: &str) -> Option<Self> {
        if reader.get(group).is_some() {
            reader.fault(group, "must be keys with values, such as `properties.client.rack`");
        }
        let mut properties = Vec::new();
        for name in reader.keys_below(group) {
            let key = join(group, &name);
            let Some(value) = Option::<Secret>::read(reader, &key, "").flatten() else { continue };
            match check(canonical(&name), &value) {
                Ok(()) => properties.push((canonical(&name).into(), value)),
                Err(fault) => reader.fault(&key, fault),
            }
        }
        Some(Self(properties))
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameters.push(Parameter { key: join(&parameter.key, "*"), ..parameter });
    }
}

/// Those of a file's keys that concern this client. A key that Java shares may have a value that only Java takes.
pub(super) fn from_file(keys: Vec<(String, Secret)>) -> impl Iterator<Item = (String, Secret)> {
    let keys = keys.into_iter().map(|(name, value)| (canonical(&name).to_owned(), value));
    keys.filter(|(name, value)| {
        !NOT_FROM_A_FILE.iter().any(|start| name.starts_with(start)) && check(name, value).is_ok()
    })
}

/// librdkafka takes a topic's property with or without `topic.`, and some under two names.
fn canonical(name: &str) -> &str {
    match name {
        "max.partition.fetch.bytes" => "fetch.message.max.bytes",
        "queue.buffering.max.ms" => "linger.ms",
        "sasl.mechanisms" => "sasl.mechanism",
        _ if name.starts_with("topic.metadata.") || name == "topic.blacklist" => name,
        _ => name.trim_start_matches("topic."),
    }
}

fn check(name: &str, value: &Secret) -> Result<(), String> {
    if let Some((_, setting)) = SETTINGS.iter().find(|(property, _)| *property == name) {
        return Err(format!("is decided by the setting `{setting}`"));
    }
    if RESERVED.iter().any(|start| name.starts_with(start)) {
        return Err("cannot be set, since delivery rests on it".into());
    }
    match ClientConfig::new().set(name, value.expose()).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            Err("is no property of librdkafka".into())
        }
        // It quotes only a value that is not text, and so no password.
        Err(KafkaError::ClientConfig(_, reason, ..)) => Err(reason),
        Err(_) => Err("holds a NUL character".into()),
    }
}
