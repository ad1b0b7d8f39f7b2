//! The `registry.translate` processor: each frame gets the ID that its schema has in another registry.
//!
//! ```
//! use std::sync::Arc;
//!
//! use schemaduct_registry_client::{Format, MemorySource, Schema, SchemaSource};
//! use schemaduct_registry_translate::{RegistryTranslate, RegistryTranslateSettings};
//! use schemaduct_sdk::{Context, OwnedData, Processor, Record, Settings};
//!
//! let (source, target) = (Arc::new(MemorySource::new()), Arc::new(MemorySource::new()));
//! source.register("counts-key", &Schema::new(Format::Avro, r#""long""#))?;
//! target.register("names-key", &Schema::new(Format::Avro, r#""string""#))?;
//! let context = Context::new(move |config| Ok(if config.url.expose() == "http://a" { source.clone() } else { target.clone() }));
//! let settings = RegistryTranslateSettings::from_pairs([("url", "http://a"), ("target.url", "http://b")])?;
//! let mut translate = RegistryTranslate::open(&settings, &context)?;
//!
//! let records = translate.process_record(Record { key: OwnedData::Raw(vec![0, 0, 0, 0, 1, 84]), ..Record::default() })?;
//! assert_eq!(records[0].key, OwnedData::Raw(vec![0, 0, 0, 0, 2, 84]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod translator;

use schemaduct_sdk::registry::{RegistrySettings, Side, pass_tombstone};
use schemaduct_sdk::settings::{Parameter, Reader, Setting, Validation, join};
use schemaduct_sdk::{Batch, Context, Error, Field, Output, Part, Processor, RowError, Usage, choice, settings};
use schemaduct_serdes::wire;

use self::translator::{Message, Translator};

/// Moves frames from one registry to another, and leaves their bodies as they are.
#[derive(Clone)]
pub struct RegistryTranslate {
    translator: Translator,
    keys: Keys,
    unframed: Unframed,
}

settings! {
    /// The settings of [`RegistryTranslate`].
    #[derive(Clone, Debug)]
    pub struct RegistryTranslateSettings {
        /// The registry whose IDs the frames have.
        pub source: RegistrySettings => "",
        /// The registry whose IDs they get.
        pub target: Target => "target",
        /// Which keys are translated: with `auto`, those that name a schema in a header, or that decode completely. With
        /// `keep`, none.
        pub keys: Keys => "keys" = "auto",
        /// What to do with a value that is no frame, such as plain JSON: `error` fails its record, and `keep` lets it
        /// pass as it is.
        pub unframed: Unframed => "unframed" = "error",
    }
}

/// The registry that is written to. It shares no setting with the source, and its `url` has no default.
#[derive(Clone, Debug)]
pub struct Target(pub RegistrySettings);

choice! {
    /// Which keys are translated.
    pub enum Keys {
        /// Those that name a schema in a header, or that decode completely.
        Auto = "auto",
        /// None.
        Keep = "keep",
    }
}

choice! {
    /// What to do with a value that is no frame.
    pub enum Unframed {
        /// Fail its record.
        Error = "error",
        /// Let it pass as it is.
        Keep = "keep",
    }
}

impl Processor for RegistryTranslate {
    type Settings = RegistryTranslateSettings;
    const NAME: &str = "registry.translate";
    const SUMMARY: &str = "Gives keys and values the IDs that their schemas have in another registry.";
    const DESCRIPTION: &str = "A schema that the target lacks is registered there under the same subject, after its \
        references and the subject's earlier versions. The body of a message is not changed.";

    fn usage(_: &Self::Settings) -> Usage {
        Usage::NONE
    }

    fn open(settings: &Self::Settings, context: &Context) -> Result<Self, Error> {
        let translator = Translator::open(&settings.source, &settings.target.0, context)?;
        Ok(Self { translator, keys: settings.keys, unframed: settings.unframed })
    }

    fn process(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.translate(batch, Part::After)?;
        self.translate(batch, Part::Before)?;
        if self.keys == Keys::Auto { self.translate(batch, Part::Key) } else { Ok(()) }
    }
}

impl RegistryTranslate {
    fn translate(&mut self, batch: &mut Batch, part: Part) -> Result<(), Error> {
        let (field, side) = (Field::from(part), if part == Part::Key { Side::Key } else { Side::Value });
        batch.rewrite(&field, |data, editor, out| {
            let Some(bytes) = data.bytes() else {
                return if side == Side::Key { Ok(()) } else { pass_tombstone(data, &field) }
                    .map(|()| Output::Unchanged);
            };
            let headers = editor.row().schema_headers(side).filter(|_| part != Part::Before);
            let message = Message { bytes, headers: headers.as_ref(), topic: editor.row().collection(), side };
            let is_kept = match side {
                Side::Key => !self.translator.is_framed_key(message)?,
                Side::Value if wire::is_framed(bytes, message.headers) => false,
                Side::Value if self.unframed == Unframed::Keep => true,
                Side::Value => return Err(no_frame(bytes)),
            };
            if is_kept {
                return Ok(Output::Unchanged);
            }
            let framer = self.translator.translate(message, out)?;
            if headers.is_some() {
                editor.set_schema_headers(side, framer.headers(side));
            }
            Ok(Output::Raw)
        })
    }
}

impl Setting for Target {
    fn read(reader: &mut Reader<'_>, prefix: &str, _: &str) -> Option<Self> {
        let is_named = reader.get(&join(prefix, "url")).is_some();
        if !is_named {
            reader.fault(&join(prefix, "url"), "is required");
        }
        let settings = reader.with_optional_registry(|reader| RegistrySettings::read(reader, prefix, ""));
        settings.filter(|_| is_named).map(Self)
    }

    fn describe(group: Parameter, parameters: &mut Vec<Parameter>) {
        let (first, prefix) = (parameters.len(), format!("{}.", group.key));
        RegistrySettings::describe(group, parameters);
        for parameter in &mut parameters[first..] {
            let key = parameter.key.trim_start_matches(&prefix);
            parameter.description = format!("As `{key}`, for the registry whose IDs the frames get.");
            if key == "url" {
                parameter.description = "The registry whose IDs the frames get.".into();
                parameter.validations.push(Validation::Required);
            }
        }
    }
}

#[cold]
fn no_frame(bytes: &[u8]) -> RowError {
    let guess = wire::guess_content(bytes).map(|guess| format!(" ({guess})")).unwrap_or_default();
    RowError::record(format_args!("the value names no schema{guess}; to let such values pass, set `unframed: keep`"))
}
