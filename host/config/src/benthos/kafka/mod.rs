//! Benthos's Kafka inputs and outputs, in the terms of `builtin:kafka`.

mod connection;
mod tuning;

use schemaduct_pipeline::steps::{KafkaAddress, KafkaHeaders, KafkaMetadata, TOPIC_METADATA};
use schemaduct_pipeline::{AnyDestination, Component, ConfiguredConnector, RecordSource};
use schemaduct_sdk::settings::{Check, Entry, Node, NodeKind};
use schemaduct_sdk::{ConfiguredProcessor, Processor, ProcessorPlugin, choice, settings};

use self::connection::ConnectionSettings;
use self::tuning::take_path;
use super::output::OutputContext;
use super::processors::Steps;
use super::{ComponentNode, Dialect, entry, take, text};

/// They differ in their client library, and so in the names of a few settings.
pub(super) const KINDS: [&str; 3] = ["kafka", "kafka_franz", "redpanda"];
/// The settings of an output that say which headers it writes.
const HEADER_RULES: [&str; 4] =
    ["metadata.exclude_prefixes", "metadata.include_prefixes", "metadata.include_patterns", "static_headers"];

settings! {
    struct InputSettings {
        connection: ConnectionSettings => "",
        topics: Vec<String> => "topics",
        has_patterns: bool => "regexp_topics" = "false",
        patterns: Vec<String> => "regexp_topics_include",
        group: Option<String> => "consumer_group",
        start_from_oldest: bool => "start_from_oldest" = "true",
        start_offset: Option<StartOffset> => "start_offset",
        offset_reset: Option<StartOffset> => "auto_offset_reset",
        commit_period: Option<String> => "commit_period",
        session_timeout: Option<String> => "session_timeout",
        older_session_timeout: Option<String> => "group.session_timeout",
    }

    fn check(&self, check: &mut Check) {
        if !self.has_patterns && self.topics.iter().any(|topic| topic.contains(':')) {
            check.fault("topics", "naming partitions is not supported");
        }
    }
}

settings! {
    struct OutputSettings {
        connection: ConnectionSettings => "",
        compression: Option<String> => "compression",
        partitioner: Option<Partitioner> => "partitioner",
        batch_bytes: Option<String> => "max_message_bytes",
        older_batch_bytes: Option<String> => "max_msg_bytes",
    }
}

choice! {
    enum StartOffset {
        Earliest = "earliest",
        Latest = "latest",
    }
}

choice! {
    enum Partitioner {
        Fnv1a = "fnv1a_hash",
        Murmur2 = "murmur2_hash",
        Manual = "manual",
    }
}

type ConnectorComponent<T> = Component<ConfiguredConnector<T>>;

impl Dialect<'_, '_> {
    pub(super) fn kafka_input(
        &mut self,
        component: &ComponentNode<'_>,
        settings: Vec<Entry>,
    ) -> Option<(ConnectorComponent<dyn RecordSource>, Component<ConfiguredProcessor>)> {
        let mut settings =
            if is_native(component, &settings) { settings } else { self.translate_input(component, settings)? };
        // The connector would name a group after the file, which unrelated configs called `config.yaml` would share.
        if !settings.iter().any(|entry| matches!(&*entry.key, "groupID" | "joinGroup") && !entry.value.is_blank()) {
            take(&mut settings, "joinGroup");
            settings.push(entry(component.span, "joinGroup", "false"));
        }
        let source = self.connector(component, self.catalogue.sources(), "kafka", settings);
        source.zip(self.hidden_step::<KafkaMetadata>(component, Vec::new()))
    }

    fn translate_input(&mut self, component: &ComponentNode<'_>, mut settings: Vec<Entry>) -> Option<Vec<Entry>> {
        self.normalize_kafka(&mut settings);
        let consumer: InputSettings = self.parse(component.span, settings)?;
        let default_start = if consumer.start_from_oldest { StartOffset::Earliest } else { StartOffset::Latest };
        // A pattern may match anywhere in a name. The connector knows one by its leading `^`.
        let pattern = |text: &String| format!("^.*(?:{text})");
        let named =
            consumer.topics.iter().map(|topic| if consumer.has_patterns { pattern(topic) } else { topic.clone() });
        let topics = named.chain(consumer.patterns.iter().map(pattern)).collect::<Vec<_>>().join(",");
        let own = [
            ("topics", Some(&*topics)),
            ("groupID", consumer.group.as_deref()),
            ("start", Some(consumer.start_offset.or(consumer.offset_reset).unwrap_or(default_start).name())),
            ("commitOffsetsDelay", consumer.commit_period.as_deref()),
            ("sessionTimeout", consumer.session_timeout.as_deref().or(consumer.older_session_timeout.as_deref())),
        ];
        Some(consumer.connection.with(&own, component.span))
    }

    /// Without `key`, a record keeps its own if the input `has_keys`.
    pub(super) fn kafka_output(
        &mut self,
        component: &ComponentNode<'_>,
        context: OutputContext<'_>,
    ) -> Option<(ConnectorComponent<AnyDestination>, Steps)> {
        let mut settings = self.settings(component)?;
        if is_native(component, &settings) {
            return Some((self.connector(component, self.catalogue.destinations(), "kafka", settings)?, Vec::new()));
        }
        self.normalize_kafka(&mut settings);
        let mut given = |key: &str| take_path(&mut settings, key).filter(|entry| !is_empty(&entry.value));
        let [topic, key, partition, seconds, millis] =
            ["topic", "key", "partition", "timestamp", "timestamp_ms"].map(&mut given);
        let header_rule = |path: &str| Some(Entry { key: path.into(), ..given(path)? });
        let mut header_rules: Vec<_> = HEADER_RULES.into_iter().filter_map(header_rule).collect();
        let producer = self.parse::<OutputSettings>(component.span, settings);
        let (producer, topic) = producer.zip(topic.or_else(|| self.refuse(component.span, "`topic`: is required")))?;

        let is_interpolated = text(&topic.value).contains("${!");
        let template = format!("{{{{ index .Metadata \"{TOPIC_METADATA}\" }}}}");
        // Only `kafka` is built on Sarama. The others hash as Java does, and by default write no metadata.
        let is_sarama = component.kind == "kafka";
        let has_fnv1a = producer.partitioner.map_or(is_sarama, |partitioner| partitioner == Partitioner::Fnv1a);
        let is_manual = producer.partitioner == Some(Partitioner::Manual);
        if is_manual != partition.is_some() {
            let span = partition.map_or(component.span, |partition| partition.span);
            return self.refuse(span, "`partition` and `partitioner: manual` need each other");
        }
        let own = [
            ("topic", Some(if is_interpolated { &*template } else { text(&topic.value) })),
            ("partition", has_fnv1a.then_some("fnv1a").or(is_manual.then_some("metadata"))),
            ("compression", producer.compression.as_deref()),
            ("batchBytes", producer.batch_bytes.as_deref().or(producer.older_batch_bytes.as_deref())),
            ("sdk.record.format", Some("payload")),
        ];
        let settings = producer.connection.with(&own, component.span);
        let destination = self.connector(component, self.catalogue.destinations(), "kafka", settings);

        let no_key = (!context.has_keys).then(|| entry(component.span, "key", r#"${! "" }"#));
        let address: Vec<_> = [key.or(no_key), is_interpolated.then_some(topic), partition, seconds, millis]
            .into_iter()
            .flatten()
            .collect();
        let mut steps = Vec::new();
        if !address.is_empty() {
            steps.push(self.hidden_step::<KafkaAddress>(component, address)?);
        }
        if context.is_processed || !header_rules.is_empty() {
            header_rules.push(entry(component.span, "adds", &is_sarama.to_string()));
            steps.push(self.hidden_step::<KafkaHeaders>(component, header_rules)?);
        }
        Some((destination?, steps))
    }

    fn hidden_step<P: Processor>(
        &mut self,
        component: &ComponentNode<'_>,
        settings: Vec<Entry>,
    ) -> Option<Component<ConfiguredProcessor>> {
        let settings = Node { span: component.span, kind: NodeKind::Map(settings) };
        let configured = self.or_report(ProcessorPlugin::of::<P>().configure(&settings, self.defaults))?;
        Some(Component { id: component.id.clone(), plugin: P::NAME, configured })
    }
}

fn is_empty(node: &Node) -> bool {
    match &node.kind {
        NodeKind::List(items) => items.is_empty(),
        NodeKind::Map(entries) => entries.is_empty(),
        _ => node.is_blank(),
    }
}

/// Whether the settings are those of `builtin:kafka`, which need no translation.
fn is_native(component: &ComponentNode<'_>, settings: &[Entry]) -> bool {
    component.kind == "kafka" && settings.iter().any(|entry| entry.key == "servers")
}
