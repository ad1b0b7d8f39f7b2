//! Benthos's Kafka inputs and outputs, in the terms of `builtin:kafka`.

use schemaduct_pipeline::steps::{KafkaAddress, KafkaHeaders, KafkaMetadata, TOPIC_METADATA};
use schemaduct_pipeline::{AnyDestination, Component, ConfiguredConnector, RecordSource};
use schemaduct_sdk::settings::{Check, Entry, Items, Node, NodeKind, Secret, Span};
use schemaduct_sdk::{ConfiguredProcessor, Processor, ProcessorPlugin, choice, settings};

use super::output::OutputContext;
use super::processors::Steps;
use super::{ComponentNode, Dialect, entry, take, text};

/// They differ in their client library, and so in the names of a few settings.
pub(super) const KINDS: [&str; 3] = ["kafka", "kafka_franz", "redpanda"];

settings! {
    struct ConnectionSettings {
        addresses: Vec<String> => "addresses",
        seed_brokers: Vec<String> => "seed_brokers",
        client_id: Option<String> => "client_id",
        /// The protocol's version is agreed with the brokers.
        _target_version: Option<String> => "target_version",
        tls: bool => "tls.enabled" = "false",
        skip_cert_verify: Option<String> => "tls.skip_cert_verify",
        root_cas: Option<Secret> => "tls.root_cas",
        root_cas_file: Option<Secret> => "tls.root_cas_file",
        client_certs: Items<ClientCert> => "tls.client_certs",
        mechanism: Option<String> => "sasl.mechanism",
        user: Option<String> => "sasl.user",
        username: Option<String> => "sasl.username",
        password: Option<Secret> => "sasl.password",
        token: Option<Secret> => "sasl.token",
        access_token: Option<Secret> => "sasl.access_token",
        extensions: Option<String> => "sasl.extensions",
        aws_region: Option<String> => "sasl.aws.region",
        aws_profile: Option<String> => "sasl.aws.credentials.profile",
        aws_role: Option<String> => "sasl.aws.credentials.role",
        aws_external_id: Option<Secret> => "sasl.aws.credentials.role_external_id",
    }

    fn check(&self, check: &mut Check) {
        if self.addresses.is_empty() && self.seed_brokers.is_empty() {
            check.fault("addresses", "is required, or else `seed_brokers`");
        }
        if self.client_certs.0.len() > 1 {
            check.fault("tls.client_certs", "only one certificate is supported");
        }
    }
}

settings! {
    struct ClientCert {
        cert: Option<Secret> => "cert",
        cert_file: Option<Secret> => "cert_file",
        key: Option<Secret> => "key",
        key_file: Option<Secret> => "key_file",
        password: Option<Secret> => "password",
    }
}

settings! {
    struct InputSettings {
        connection: ConnectionSettings => "",
        topics: Vec<String> => "topics",
        has_patterns: bool => "regexp_topics" = "false",
        group: Option<String> => "consumer_group",
        start_from_oldest: bool => "start_from_oldest" = "true",
        start_offset: Option<StartOffset> => "start_offset",
        commit_period: Option<String> => "commit_period",
        session_timeout: Option<String> => "group.session_timeout",
        /// Records in flight are bounded in bytes, and always acknowledged in order.
        _checkpoint_limit: Option<u64> => "checkpoint_limit",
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
        excluded_headers: Vec<String> => "metadata.exclude_prefixes",
        batch_bytes: Option<String> => "max_message_bytes",
        older_batch_bytes: Option<String> => "max_msg_bytes",
        /// Writes are always idempotent and in order, and wait for all replicas.
        _ack_replicas: Option<bool> => "ack_replicas",
        _idempotent_write: Option<bool> => "idempotent_write",
        _max_in_flight: Option<u64> => "max_in_flight",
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

    fn translate_input(&mut self, component: &ComponentNode<'_>, settings: Vec<Entry>) -> Option<Vec<Entry>> {
        let consumer: InputSettings = self.parse(component.span, with_single_sasl(settings))?;
        let default_start = if consumer.start_from_oldest { StartOffset::Earliest } else { StartOffset::Latest };
        // Benthos looks for a pattern anywhere in a name.
        let anchored = |topic: &String| if consumer.has_patterns { format!("^.*(?:{topic})") } else { topic.clone() };
        let topics = consumer.topics.iter().map(anchored).collect::<Vec<_>>().join(",");
        let own = [
            ("topics", Some(&*topics)),
            ("groupID", consumer.group.as_deref()),
            ("start", Some(consumer.start_offset.unwrap_or(default_start).name())),
            ("commitOffsetsDelay", consumer.commit_period.as_deref()),
            ("sessionTimeout", consumer.session_timeout.as_deref()),
        ];
        Some(consumer.connection.with(&own, component.span))
    }

    /// Without `key`, a record keeps its own if the input `has_keys`.
    pub(super) fn kafka_output(
        &mut self,
        component: &ComponentNode<'_>,
        context: OutputContext<'_>,
    ) -> Option<(ConnectorComponent<AnyDestination>, Steps)> {
        let settings = self.settings(component)?;
        if is_native(component, &settings) {
            return Some((self.connector(component, self.catalogue.destinations(), "kafka", settings)?, Vec::new()));
        }
        let mut settings = with_single_sasl(settings);
        let [topic, key] = ["topic", "key"].map(|key| take(&mut settings, key).filter(|entry| !entry.value.is_blank()));
        let producer = self.parse::<OutputSettings>(component.span, settings);
        let (producer, topic) = producer.zip(topic.or_else(|| self.refuse(component.span, "`topic`: is required")))?;

        let is_interpolated = text(&topic.value).contains("${!");
        let template = format!("{{{{ index .Metadata \"{TOPIC_METADATA}\" }}}}");
        // Only `kafka` is built on Sarama. The others hash as Java does, and by default write no metadata.
        let is_sarama = component.kind == "kafka";
        let has_fnv1a = producer.partitioner.map_or(is_sarama, |partitioner| partitioner == Partitioner::Fnv1a);
        let own = [
            ("topic", Some(if is_interpolated { &*template } else { text(&topic.value) })),
            ("partition", has_fnv1a.then_some("fnv1a")),
            ("compression", producer.compression.as_deref()),
            ("batchBytes", producer.batch_bytes.as_deref().or(producer.older_batch_bytes.as_deref())),
            ("sdk.record.format", Some("payload")),
        ];
        let settings = producer.connection.with(&own, component.span);
        let destination = self.connector(component, self.catalogue.destinations(), "kafka", settings);

        let no_key = (!context.has_keys).then(|| entry(component.span, "key", r#"${! "" }"#));
        let address: Vec<_> = key.or(no_key).into_iter().chain(is_interpolated.then_some(topic)).collect();
        let mut steps = Vec::new();
        if !address.is_empty() {
            steps.push(self.hidden_step::<KafkaAddress>(component, address)?);
        }
        if context.is_processed || !producer.excluded_headers.is_empty() {
            let settings = [("adds", is_sarama.to_string()), ("exclude_prefixes", producer.excluded_headers.join(","))];
            let settings = settings.map(|(key, value)| entry(component.span, key, &value));
            steps.push(self.hidden_step::<KafkaHeaders>(component, settings.into())?);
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

impl ConnectionSettings {
    /// The connector's settings, with its `own`.
    fn with(&self, own: &[(&str, Option<&str>)], span: Span) -> Vec<Entry> {
        fn either<'a>(text: &'a Option<Secret>, file: &'a Option<Secret>) -> Option<&'a str> {
            text.as_ref().or(file.as_ref()).map(Secret::expose)
        }
        let servers = [&self.addresses[..], &self.seed_brokers].concat().join(",");
        let identity = self.client_certs.0.first();
        let general = [
            ("servers", Some(&*servers)),
            ("clientID", self.client_id.as_deref()),
            ("tls.enabled", self.tls.then_some("true")),
        ];
        let tls = [
            ("insecureSkipVerify", self.skip_cert_verify.as_deref()),
            ("caCert", either(&self.root_cas, &self.root_cas_file)),
            ("clientCert", identity.and_then(|identity| either(&identity.cert, &identity.cert_file))),
            ("clientKey", identity.and_then(|identity| either(&identity.key, &identity.key_file))),
            ("clientKeyPassword", identity.and_then(|identity| identity.password.as_ref()).map(Secret::expose)),
        ];
        let sasl = [
            ("saslMechanism", self.mechanism.as_deref()),
            ("saslUsername", self.user.as_deref().or(self.username.as_deref())),
            ("saslPassword", self.password.as_ref().map(Secret::expose)),
            ("oauth.token", either(&self.token, &self.access_token)),
            ("oauth.extensions", self.extensions.as_deref()),
            ("aws.region", self.aws_region.as_deref()),
            ("aws.profile", self.aws_profile.as_deref()),
            ("aws.roleArn", self.aws_role.as_deref()),
            ("aws.externalId", self.aws_external_id.as_ref().map(Secret::expose)),
        ];
        let uses_sasl = self.mechanism.as_deref() != Some("none");
        let pairs = general.iter().chain(tls.iter().filter(|_| self.tls)).chain(sasl.iter().filter(|_| uses_sasl));
        pairs.chain(own).filter_map(|&(key, value)| Some(entry(span, key, value?))).collect()
    }
}

/// Whether the settings are those of `builtin:kafka`, which need no translation.
fn is_native(component: &ComponentNode<'_>, settings: &[Entry]) -> bool {
    component.kind == "kafka" && settings.iter().any(|entry| entry.key == "servers")
}

/// `kafka` has one `sasl`, and the other kinds a list, of which one item is supported. Its map of `extensions` becomes
/// the connector's text.
fn with_single_sasl(mut settings: Vec<Entry>) -> Vec<Entry> {
    for Entry { value, .. } in settings.iter_mut().filter(|entry| entry.key == "sasl") {
        if let NodeKind::List(mechanisms) = &mut value.kind
            && mechanisms.len() <= 1
        {
            *value = mechanisms.pop().unwrap_or_default();
        }
        let NodeKind::Map(login) = &mut value.kind else { continue };
        for extensions in login.iter_mut().filter(|entry| entry.key == "extensions") {
            if let NodeKind::Map(pairs) = &extensions.value.kind {
                let pairs: Vec<_> = pairs.iter().map(|pair| format!("{}={}", pair.key, text(&pair.value))).collect();
                *extensions = entry(extensions.span, "extensions", &pairs.join(","));
            }
        }
    }
    settings
}
