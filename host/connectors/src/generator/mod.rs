//! `builtin:generator`, which makes up records.

mod sample;
mod source;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use schemaduct_pipeline::{Connector, ConnectorContext, RecordSource};
use schemaduct_registry_client::Version;
use schemaduct_sdk::registry::RegistrySettings;
use schemaduct_sdk::settings::{Check, NodeKind, Parameter, Reader, Setting, join};
use schemaduct_sdk::{Error, choice, settings};

use crate::Time;

settings! {
    /// The settings of the source `builtin:generator`.
    #[derive(Clone, Debug)]
    pub struct GeneratorSource {
        /// What the records hold.
        collections: Collections => "",
        /// After how many records to end. With 0 it never does.
        record_count: u64 => "recordCount" = "0",
        /// The most records in a second. With 0 there is no limit.
        rate: f64 => "rate" = "0",
        /// The time from one record to the next: Conduit's older way to give a `rate`.
        read_time: Duration => "readTime" = "0",
        /// How long a burst of records lasts, if there are pauses.
        generate_time: Duration => "burst.generateTime" = "1s",
        /// How long to pause after each burst.
        sleep_time: Duration => "burst.sleepTime" = "0",
        /// Makes the same records in each run. Only fields of the type `time` still differ.
        pub seed: Option<u64> => "seed",
        /// For `subject`: the times in records lie in the 30 days before this time, day or age. By default that is now,
        /// or with a `seed`, 2027-01-01.
        pub until: Option<Time> => "until",
        /// For `subject`: whether the logical types of Kafka Connect and Debezium are real dates, times and decimals, and not the numbers
        /// and bytes that they are stored as.
        pub connect_types: bool => "connectTypes" = "true",
        /// Where the schemas of subjects are.
        registry: OptionalRegistry => "",
    }

    fn check(&self, check: &mut Check) {
        if !(0.0..f64::INFINITY).contains(&self.rate) {
            check.fault("rate", "must be 0 or more");
        }
        if self.rate > 0.0 && !self.read_time.is_zero() {
            check.fault("readTime", "cannot be set with `rate`");
        }
        if self.generate_time.is_zero() && !self.sleep_time.is_zero() {
            check.fault("burst.generateTime", "must be more than 0");
        }
    }
}

settings! {
    #[derive(Clone, Debug)]
    struct Collection {
        /// What a payload is: `raw` JSON text, `structured` data, the bytes of a `file`, or structured data
        /// that fits the schema of a `subject`.
        kind: Option<PayloadFormat> => "format.type",
        /// The type of the field of this name: `int`, `string`, `time`, `bool` or `duration`. For a `file`, the
        /// name is `path`, and this is the path. For a `subject`, the names are `subject`, `version` and `message`.
        options: Options => "format.options",
        /// The operations to choose from, with commas between. The default is `create`.
        operations: Vec<Change> => "operations",
    }
}

settings! {
    #[derive(Clone, Debug)]
    struct SubjectOptions {
        /// The subject whose schema the records fit.
        subject: String => "subject",
        /// Its version: a number, or `latest`.
        version: Version => "version" = "latest",
        /// The full name of the Protobuf message, unless the schema has just one.
        message: Option<String> => "message",
    }
}

choice! {
    enum PayloadFormat {
        Raw = "raw",
        Structured = "structured",
        File = "file",
        Subject = "subject",
    }
}

choice! {
    enum Change {
        Create = "create",
        Update = "update",
        Delete = "delete",
        Snapshot = "snapshot",
    }
}

choice! {
    enum FieldType {
        Int = "int",
        String = "string",
        Time = "time",
        Bool = "bool",
        Duration = "duration",
    }
}

/// The collections by name. The one whose keys are at the top has none.
#[derive(Clone, Debug)]
struct Collections(Vec<(Option<String>, Collection)>);

#[derive(Clone, Debug)]
enum Options {
    Fields(Vec<(String, FieldType)>),
    Path(PathBuf),
    Subject(SubjectOptions),
}

/// Only a `subject` needs a registry to be named.
#[derive(Clone, Debug)]
struct OptionalRegistry(RegistrySettings);

impl Connector for GeneratorSource {
    type Open = dyn RecordSource;

    const NAME: &str = "generator";
    const SUMMARY: &str = "Makes up records with random values, or plausible ones for a schema.";
    const DESCRIPTION: &str = "The key is a word, and the position counts from 1. An update has both sides of the \
        payload, and a delete only `.Payload.Before`. `format.*` and `operations` can be given again under \
        `collections.NAME.`, for records with that `opencdc.collection`.";

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        Ok(Box::new(source::Generator::open(self, context)?))
    }
}

impl Setting for Collections {
    fn read(reader: &mut Reader<'_>, _: &str, _: &str) -> Option<Self> {
        // A name may have dots in it.
        let name = |key: String| Some(key[..key.find(".format.").or_else(|| key.rfind('.'))?].to_owned());
        let names: BTreeSet<_> = reader.keys_below("collections").into_iter().filter_map(name).collect();
        let has_unnamed = names.is_empty() || !reader.keys_below("format").is_empty();
        let all = has_unnamed.then_some(None).into_iter().chain(names.into_iter().map(Some)).map(|name| {
            let prefix = name.as_ref().map_or_else(String::new, |name| join("collections", name));
            let collection = Collection::read(reader, &prefix, "")?;
            if collection.kind.is_none() {
                reader.fault(&join(&prefix, "format.type"), "is required");
            }
            Some((name, collection))
        });
        // All are read before any is given up, so that every fault is reported.
        all.collect::<Vec<_>>().into_iter().collect::<Option<_>>().map(Self)
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        Collection::describe(parameter.clone(), parameters);
        Collection::describe(Parameter { key: "collections.*".into(), ..parameter }, parameters);
    }
}

impl Setting for Options {
    fn read(reader: &mut Reader<'_>, key: &str, _: &str) -> Option<Self> {
        let type_key = format!("{}type", key.strip_suffix("options")?);
        match reader.get(&type_key).map(|node| &node.kind) {
            Some(NodeKind::Text(text)) if text.trim() == "file" => {
                return PathBuf::read(reader, &join(key, "path"), "").map(Self::Path);
            }
            Some(NodeKind::Text(text)) if text.trim() == "subject" => {
                return SubjectOptions::read(reader, key, "").map(Self::Subject);
            }
            _ => {}
        }
        let fields = reader.keys_below(key).into_iter();
        let fields = fields.map(|name| FieldType::read(reader, &join(key, &name), "").map(|kind| (name, kind)));
        fields.collect::<Vec<_>>().into_iter().collect::<Option<_>>().map(Self::Fields)
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        parameters.push(Parameter { key: join(&parameter.key, "*"), ..parameter });
    }
}

impl Setting for OptionalRegistry {
    fn read(reader: &mut Reader<'_>, prefix: &str, _: &str) -> Option<Self> {
        reader.with_optional_registry(|reader| RegistrySettings::read(reader, prefix, "")).map(Self)
    }

    fn describe(group: Parameter, parameters: &mut Vec<Parameter>) {
        RegistrySettings::describe(group, parameters);
    }
}
