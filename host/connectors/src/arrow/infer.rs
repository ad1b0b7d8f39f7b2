//! Infers an Avro schema for structured records that have none, as `autoRegister` does.

use std::slice;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use schemaduct_arrow::table::{Layout, Topic};
use schemaduct_arrow::{AvroRowBridge, RowBridge};
use schemaduct_avro::{self as avro, Inference};
use schemaduct_registry_client::{Format, Resolved, Schema};
use schemaduct_sdk::Data;
use schemaduct_serdes::{DecodeOptions, DecodePlan, ParsedSchema, SchemaHandle, SchemaOrigin};
use schemaduct_value::{DatumSource, Error, Result};

/// The widest schema of each topic so far. Clones share it, so that each schema holds all that the ones before did.
#[derive(Clone)]
pub(super) struct InferredSchemas {
    by_topic: Arc<Mutex<HashMap<Topic, SchemaHandle>>>,
    inference: Inference,
    layout: Layout,
}

/// The schema for some values of a batch.
#[derive(Clone)]
pub(super) struct Inferred {
    schema: Option<SchemaHandle>,
    /// The positions of those that no table can hold, and why.
    faults: HashMap<usize, Error>,
}

impl InferredSchemas {
    pub(super) fn new(layout: Layout) -> Self {
        Self { by_topic: Arc::default(), inference: Inference::new(layout.options.limits), layout }
    }

    /// Widens the topic's schema for `values`, each of which has its position in the batch.
    pub(super) fn widen(&mut self, topic: &Topic, values: &[(usize, Data<'_>)]) -> Inferred {
        let by_topic = self.by_topic.clone();
        let lock = || by_topic.lock().unwrap_or_else(PoisonError::into_inner);
        let (known, mut faults) = (lock().get(topic).cloned(), HashMap::default());
        // Nearly every batch fits, and that is found out without the lock.
        if values.iter().all(|&(_, value)| matches!(self.wider(as_avro(known.as_ref()), value), Ok(None))) {
            return Inferred { schema: known, faults };
        }
        let mut by_topic = lock();
        let mut schema = by_topic.get(topic).cloned();
        if self.extend(&mut schema, values).is_err() {
            // A bad value must leave no trace in the schema, or all later ones would fail with it.
            for value in values {
                faults.extend(self.extend(&mut schema, slice::from_ref(value)).err().map(|fault| (value.0, fault)));
            }
        }
        by_topic.extend(schema.clone().map(|schema| (topic.clone(), schema)));
        Inferred { schema, faults }
    }

    /// Makes `schema` hold all of `values`. If no table could then have it, it is left as it was.
    fn extend(&mut self, schema: &mut Option<SchemaHandle>, values: &[(usize, Data<'_>)]) -> Result<()> {
        let mut widest = None;
        for &(_, value) in values {
            widest = self.wider(widest.as_ref().or(as_avro(schema.as_ref())), value)?.or(widest);
        }
        let Some(widest) = widest else { return Ok(()) };
        let options = self.layout.options;
        self.layout.check_depth(AvroRowBridge::new(&widest, options)?.arrow_schema().fields())?;
        let root = Arc::new(Schema::new(Format::Avro, widest.to_json(&options.limits)?));
        let origin = SchemaOrigin { id: None, text: Resolved { root, dependencies: Vec::new() }, message: None };
        *schema = Some(DecodePlan::new(origin, &DecodeOptions::new(options.limits))?.schema().clone());
        Ok(())
    }

    /// `None` if `known` will do.
    fn wider(&mut self, known: Option<&avro::Schema>, value: Data<'_>) -> Result<Option<avro::Schema>> {
        match value {
            Data::Tree(datum) => self.inference.widen(known, &mut DatumSource::new(datum)),
            Data::Json(json) => self.inference.widen_for_json(known, json),
            Data::Absent | Data::Raw(_) => Ok(None),
        }
    }
}

impl Inferred {
    /// The schema of the structured value at `position`.
    pub(super) fn schema_of(&self, position: usize) -> Result<&SchemaHandle, &Error> {
        match self.faults.get(&position) {
            Some(fault) => Err(fault),
            None => Ok(self.schema.as_ref().expect("a value has either a fault or a schema")),
        }
    }
}

fn as_avro(schema: Option<&SchemaHandle>) -> Option<&avro::Schema> {
    if let ParsedSchema::Avro(schema) = schema?.parsed()? { Some(schema) } else { None }
}
