//! The plans for the messages of one Protobuf file, which are compiled as frames name them.

use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_registry_client as registry;
use schemaduct_value::{Error, Result};

use crate::cache::SharedCache;
use crate::schema::protobuf_schema;
use crate::wire::{Frame, Selector};
use crate::{DecodeOptions, DecodePlan, ParsedSchema, SchemaOrigin, protobuf, select};

/// Varints can be padded, so the indexes of one message have any number of spellings.
const MAX_SPELLINGS: usize = 4096;

/// One thread's view of the plans.
#[derive(Clone)]
pub(super) struct MessagePlans {
    file: Arc<File>,
    /// Nearly every frame names the file's first message, whose plan is found here without hashing.
    first: Option<Arc<DecodePlan>>,
    /// By the bytes of the selector. A wire format has just one kind of those.
    by_selector: HashMap<Box<[u8]>, Arc<DecodePlan>>,
}

struct File {
    origin: SchemaOrigin,
    schema: Arc<protobuf::Schema>,
    by_name: SharedCache<String, Result<Arc<DecodePlan>>>,
}

impl MessagePlans {
    pub(super) fn new(origin: SchemaOrigin, options: &DecodeOptions) -> Result<Self> {
        let limits = options.accepted().limits(origin.format())?;
        let schema = protobuf_schema(&origin.text, &limits).map_err(Error::schema)?.into();
        let file = Arc::new(File { origin, schema, by_name: SharedCache::default() });
        Ok(Self { file, first: None, by_selector: HashMap::default() })
    }

    /// The plan for the frame's message, and its body.
    #[inline(always)]
    pub(super) fn select<'a>(
        &mut self,
        frame: Frame<'a>,
        options: &DecodeOptions,
    ) -> registry::Result<(&Arc<DecodePlan>, &'a [u8])> {
        match frame.first_message_body().filter(|_| self.first.is_some()) {
            Some(body) => Ok((self.first.as_ref().expect("it was just found"), body)),
            None => self.select_other(frame, options),
        }
    }

    #[inline(never)]
    fn select_other<'a>(
        &mut self,
        frame: Frame<'a>,
        options: &DecodeOptions,
    ) -> registry::Result<(&Arc<DecodePlan>, &'a [u8])> {
        let (selector, body) = frame.protobuf().map_err(|why| why.context(frame.id))?;
        let plan = match frame.first_message_body() {
            Some(_) => self.file.plan_for(selector, options).map(|plan| &*self.first.insert(plan)),
            None => self.look_up(selector, options),
        };
        Ok((plan.map_err(|why| super::bad_record(frame.id, why))?, body))
    }

    #[inline]
    fn look_up(&mut self, selector: Selector<'_>, options: &DecodeOptions) -> Result<&Arc<DecodePlan>> {
        let position = selector.position.map(u32::to_le_bytes);
        let key = match (selector.indexes, &position) {
            (Some(indexes), _) => indexes.as_bytes(),
            (None, Some(position)) => position,
            (None, None) => selector.name.unwrap_or_default(),
        };
        if !self.by_selector.contains_key(key) {
            if self.by_selector.len() == MAX_SPELLINGS {
                self.by_selector.clear();
            }
            self.by_selector.insert(key.into(), self.file.plan_for(selector, options)?);
        }
        Ok(&self.by_selector[key])
    }
}

impl File {
    #[cold]
    fn plan_for(&self, selector: Selector<'_>, options: &DecodeOptions) -> Result<Arc<DecodePlan>> {
        let message = select::message(&self.schema, selector, options.wire)?;
        let name = message.full_name().to_owned();
        self.by_name.get(&name, 0, || {
            let origin = SchemaOrigin { message: Some(name.clone()), ..self.origin.clone() };
            let parsed = ParsedSchema::Protobuf(self.schema.clone(), message);
            DecodePlan::compile(&parsed, Some(origin), options).map(Arc::new)
        })
    }
}
