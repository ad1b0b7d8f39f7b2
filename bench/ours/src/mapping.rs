//! The `mapping` processor, on a batch of one record.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use harness::{Codec, Result};
use schemaduct_mapping::{Mapping, Runner};
use schemaduct_sdk::{Batch, Form, Message, Part, Stored, Stream};

pub(crate) struct Mapper {
    mapping: Mapping,
    runner: Runner,
    stream: Arc<Stream>,
    batch: Batch,
}

impl Codec for Mapper {
    type Value = ();
    const MESSAGE_INDEXES: &[u8] = &[];

    fn open(stem: &Path) -> Result<Self> {
        Ok(Self {
            mapping: fs::read_to_string(stem.with_extension("blobl"))?.parse()?,
            runner: Runner::default(),
            stream: Arc::new(Stream::new(Default::default())),
            batch: Batch::default(),
        })
    }

    fn decode_json(&mut self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.batch.clear();
        let mut loader = self.batch.load(&self.stream);
        let after = Stored::Raw(loader.copy(message));
        loader.push(Message { after, ..Message::default() });
        self.runner.map(&self.mapping, &mut self.batch, Form::Json)?;
        for row in self.batch.rows() {
            row.failure().map_or(Ok(()), |failure| Err(&*failure.message))?;
            row.data(Part::After).write(out);
        }
        Ok(())
    }
}
