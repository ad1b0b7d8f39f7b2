//! Infers a subject's Avro schema from its records, and registers each wider version.

use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_registry_client::{Error, ErrorKind, Format, Resolved, Result, Schema, Version};
use schemaduct_value::{JsonSource, Limits, Source};

use super::Subject;
use super::plan::Writer;
use super::subject::rejected;
use crate::{EncodeOptions, Scratch, avro};

const MAX_REFUSALS: usize = 256;

/// What a subject keeps for inference.
pub(super) struct Widening {
    limits: Limits,
    inference: avro::Inference,
    unescaped: Vec<u8>,
    /// The schemas that the registry has refused since the last refresh, so that it is not asked for each record.
    refusals: HashMap<String, Error>,
}

impl Widening {
    pub(super) fn new(options: &EncodeOptions) -> Self {
        let limits = options.avro.unwrap_or_default().limits;
        Self { limits, inference: avro::Inference::new(limits), unescaped: Vec::new(), refusals: HashMap::default() }
    }

    pub(super) fn forget_refusals(&mut self) {
        self.refusals.clear();
    }

    fn note_refusal(&mut self, schema: &Schema, refusal: Error) -> Error {
        if self.refusals.len() == MAX_REFUSALS {
            self.refusals.clear();
        }
        self.refusals.insert(schema.text.clone(), refusal.clone());
        refusal
    }
}

impl Subject {
    /// Registers a wider schema if the subject's own cannot hold the source's value. The source is used up.
    pub fn widen(&mut self, source: &mut impl Source) -> Result<()> {
        let start = source.mark();
        let Some(wanted) = self.wider(source)? else { return Ok(()) };
        if let Some(refusal) = self.widening.refusals.get(&wanted) {
            return Err(refusal.clone());
        }
        // Another process may have widened the subject since, and its changes must stay.
        self.adopt_latest()?;
        source.rewind(start);
        let Some(text) = self.wider(source)? else { return Ok(()) };
        let schema = Arc::new(Schema::new(Format::Avro, text));

        // A record that would fail anyway must not leave a version behind.
        source.rewind(start);
        let trial = self.resolver.compile(None, Resolved { root: schema.clone(), dependencies: Vec::new() });
        trial.and_then(|plan| plan.encode(source, &mut Vec::new(), &mut Scratch::default())).map_err(rejected)?;

        match self.resolver.schemas.register(&self.name, &schema) {
            Ok(version) => self.adopt(version),
            Err(error) if error.kind() == ErrorKind::Rejected => {
                Err(self.widening.note_refusal(&schema, error.context("the record needs a wider schema")))
            }
            Err(error) => Err(error),
        }
    }

    /// Like [`Self::widen`], for a JSON document.
    pub fn widen_for_json(&mut self, json: &[u8]) -> Result<()> {
        let mut source = JsonSource::with_scratch(json, std::mem::take(&mut self.widening.unescaped));
        let result = self.widen(&mut source);
        self.widening.unescaped = source.into_scratch();
        result
    }

    pub(super) fn adopt_latest(&mut self) -> Result<()> {
        match self.resolver.schemas.version(&self.name, Version::Latest) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            version => self.adopt(version?),
        }
    }

    /// The text of a schema that holds the source's value and all that the present one holds, unless that one will do.
    fn wider(&mut self, source: &mut impl Source) -> Result<Option<String>> {
        let present = match self.plan.as_ref().map(|plan| &plan.writer) {
            None => None,
            Some(Writer::Avro(_, schema)) => Some(&**schema),
            #[cfg(feature = "protobuf")]
            Some(Writer::Protobuf(_) | Writer::AnyMessage(_)) => {
                return Err(rejected("the subject is Protobuf, and only Avro is inferred"));
            }
            #[cfg(feature = "json-schema")]
            Some(Writer::JsonSchema(_)) => {
                return Err(rejected("the subject is a JSON Schema, and only Avro is inferred"));
            }
        };
        let wider = self.widening.inference.widen(present, source).map_err(rejected)?;
        wider.map(|schema| schema.to_json(&self.widening.limits)).transpose().map_err(rejected)
    }
}
