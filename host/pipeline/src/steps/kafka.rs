//! Carries a Kafka message's key, topic and headers to and from the metadata and interpolations where Benthos has them.

use std::collections::{BTreeMap, BTreeSet};

use regex::bytes::Regex;
use schemaduct_mapping::{Interpolation, Runner};
use schemaduct_sdk::keys::{COLLECTION, CREATED_AT, KAFKA_HEADER_PREFIX};
use schemaduct_sdk::settings::{Optional, Parameter, Reader, Scalar, Setting};
use schemaduct_sdk::{Batch, Context, Error, Field, Output, Part, Processor, RowError, Usage, settings};
use schemaduct_value::excerpt;

/// The metadata entry that holds an interpolated topic.
pub const TOPIC_METADATA: &str = "kafka_output_topic";
/// The metadata entry that holds an interpolated partition.
pub const PARTITION_METADATA: &str = "kafka_output_partition";

/// Gives each record the metadata of Benthos's inputs: its headers by their own names, and `kafka_*`.
#[derive(Clone)]
pub struct KafkaMetadata;

/// Gives each record the key, topic, partition, timestamp and headers that an output's interpolations make.
#[derive(Clone)]
pub struct KafkaAddress {
    settings: KafkaAddressSettings,
    runner: Runner,
}

/// Gives each record's headers the changes that processors have made to the metadata entries of the same names.
#[derive(Clone)]
pub struct KafkaHeaders(KafkaHeadersSettings);

settings! {
    /// The settings of [`KafkaHeaders`].
    #[derive(Clone)]
    pub struct KafkaHeadersSettings {
        /// Whether an entry becomes a header where there was none.
        adds: bool => "adds",
        /// The beginnings of the names that are no headers.
        excluded: Vec<String> => "metadata.exclude_prefixes",
        /// The beginnings of the names that become headers in any case.
        included: Vec<String> => "metadata.include_prefixes",
        /// The same, as regular expressions.
        patterns: Vec<Pattern> => "metadata.include_patterns",
        /// The headers that every message gets.
        fixed: StaticHeaders => "static_headers",
    }
}

settings! {
    /// [`KafkaMetadata`] has no settings.
    pub struct NoSettings {}
}

settings! {
    /// The settings of [`KafkaAddress`].
    #[derive(Clone)]
    pub struct KafkaAddressSettings {
        key: Optional<Interpolation> => "key",
        topic: Optional<Interpolation> => "topic",
        partition: Optional<Interpolation> => "partition",
        seconds: Optional<Interpolation> => "timestamp",
        millis: Optional<Interpolation> => "timestamp_ms",
    }
}

#[derive(Clone)]
struct Pattern(Regex);

#[derive(Clone)]
struct StaticHeaders(Vec<(String, String)>);

impl Processor for KafkaMetadata {
    type Settings = NoSettings;
    const NAME: &str = "kafka";
    const SUMMARY: &str = "Describes a Kafka message in its metadata.";

    fn usage(_: &NoSettings) -> Usage {
        Usage::NONE
    }

    fn open(_: &NoSettings, _: &Context) -> Result<Self, Error> {
        Ok(Self)
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let (mut digits, mut topic) = (itoa::Buffer::new(), Vec::new());
        batch.rewrite(&Part::Key.into(), |key, editor, _| {
            // The row cannot be read while it is being changed.
            let row = editor.row();
            let (offset, partition, timestamp) = (row.offset(), row.partition(), row.created_at_millis()?);
            let header = |(name, value): (&[u8], Option<&[u8]>)| {
                Some((str::from_utf8(name).ok()?.to_owned(), value.unwrap_or_default().to_owned()))
            };
            let headers: Vec<_> = row.headers().filter_map(header).collect();
            topic.clear();
            topic.extend_from_slice(&row.metadata(COLLECTION).unwrap_or_default());

            headers.iter().for_each(|(name, value)| editor.set_metadata(name, value));
            editor.set_metadata("kafka_key", key.bytes().unwrap_or_default());
            editor.set_metadata("kafka_topic", &topic);
            editor.set_metadata("kafka_offset", digits.format(offset));
            if let Some(partition) = partition {
                editor.set_metadata("kafka_partition", digits.format(partition));
            }
            if let Some(millis) = timestamp {
                editor.set_metadata("kafka_timestamp_ms", digits.format(millis));
                editor.set_metadata("kafka_timestamp_unix", digits.format(millis.div_euclid(1000)));
            }
            Ok(Output::Unchanged)
        })
    }
}

impl Processor for KafkaAddress {
    type Settings = KafkaAddressSettings;
    const NAME: &str = "kafka";
    const SUMMARY: &str = "Makes the key and the topic of a Kafka message.";

    fn usage(settings: &KafkaAddressSettings) -> Usage {
        Usage::composite(settings.interpolations().map(Interpolation::usage))
    }

    fn is_ordered(settings: &KafkaAddressSettings) -> bool {
        settings.interpolations().any(Interpolation::is_ordered)
    }

    fn open(settings: &KafkaAddressSettings, _: &Context) -> Result<Self, Error> {
        Ok(Self { settings: settings.clone(), runner: Runner::default() })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let KafkaAddressSettings { key, topic, partition, seconds, millis } = &self.settings;
        let entry = |name: &str| Field::Metadata(name.into());
        // The zeros make nanoseconds of a timestamp.
        let targets = [
            (topic, entry(TOPIC_METADATA), ""),
            (partition, entry(PARTITION_METADATA), ""),
            (seconds, entry(CREATED_AT), "000000000"),
            (millis, entry(CREATED_AT), "000000"),
            (key, Part::Key.into(), ""),
        ];
        for (interpolation, field, zeros) in targets {
            let Optional(Some(interpolation)) = interpolation else { continue };
            batch.upsert(&field, |_, editor, out| {
                let start = out.len();
                self.runner.interpolate(interpolation, editor.row(), out)?;
                if out.len() == start {
                    return Ok(Output::Absent);
                }
                if !zeros.is_empty() && !out[start..].iter().all(u8::is_ascii_digit) {
                    return Err(RowError::record(format_args!(
                        "the timestamp {} is no whole number",
                        excerpt(&out[start..])
                    )));
                }
                out.extend_from_slice(zeros.as_bytes());
                Ok(Output::Raw)
            })?;
        }
        Ok(())
    }
}

impl Processor for KafkaHeaders {
    type Settings = KafkaHeadersSettings;
    const NAME: &str = "kafka";
    const SUMMARY: &str = "Makes the headers of a Kafka message.";

    fn usage(_: &KafkaHeadersSettings) -> Usage {
        Usage::NONE
    }

    fn open(settings: &KafkaHeadersSettings, _: &Context) -> Result<Self, Error> {
        Ok(Self(settings.clone()))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let KafkaHeadersSettings { adds, excluded, included, patterns, fixed } = &self.0;
        let is_included = |name: &[u8]| {
            included.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
                || patterns.iter().any(|Pattern(pattern)| pattern.is_match(name))
        };
        let is_excluded = |name: &[u8]| excluded.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
        // These describe the message that was read.
        let is_internal = |name: &[u8]| name.starts_with(b"kafka_") || name.starts_with(b"opencdc.");
        batch.edit(|editor| {
            let (row, arena) = (editor.row(), editor.arena());
            let mut changes = row.changes().filter(|(name, _)| !is_internal(name) || is_excluded(name)).peekable();
            if changes.peek().is_none() && fixed.0.is_empty() {
                return Ok(());
            }
            let headers: BTreeMap<_, _> =
                row.headers().map(|(name, value)| (name, value.unwrap_or_default())).collect();
            let (mut seen, mut edits) = (BTreeSet::new(), Vec::new());
            for (name, value) in changes {
                // Of a header's two entries, the one that was changed last counts.
                let name = name.strip_prefix(KAFKA_HEADER_PREFIX.as_bytes()).unwrap_or(name);
                let (old, new) = (headers.get(name).copied(), value.filter(|_| !is_excluded(name)));
                if seen.insert(name) && old != new && (*adds || old.is_some() || is_included(name)) {
                    edits.push((arena.copy_bytes(name), new.map(|value| arena.copy_bytes(value))));
                }
            }
            for (name, value) in edits {
                let name = str::from_utf8(name).map_err(RowError::record)?;
                match value {
                    Some(value) => editor.set_header(name, value),
                    None => editor.remove_header(name),
                }
            }
            fixed.0.iter().for_each(|(name, value)| editor.set_header(name, value.as_bytes()));
            Ok(())
        })
    }
}

impl KafkaAddressSettings {
    fn interpolations(&self) -> impl Iterator<Item = &Interpolation> {
        [&self.key, &self.topic, &self.partition, &self.seconds, &self.millis].into_iter().flat_map(|one| &one.0)
    }
}

impl Scalar for Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|_| format!("{} is not a regular expression", excerpt(text)))
    }
}

impl Setting for StaticHeaders {
    fn read(reader: &mut Reader<'_>, key: &str, _: &str) -> Option<Self> {
        reader.get(key);
        let names = reader.keys_below(key);
        let header = |name: String| {
            let value = Option::<String>::read(reader, &settings::join(key, &name), "")?;
            Some((name, value.unwrap_or_default()))
        };
        names.into_iter().map(header).collect::<Option<_>>().map(Self)
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameters.push(parameter);
    }
}
