//! ptars-core and arrow-avro with their default options, each given its messages in the form that it reads fastest.

use std::fs;
use std::path::Path;

use arrow_array::{BinaryArray, RecordBatch};
use arrow_avro::reader::{Decoder, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use harness::Result;
use harness::columns::{BATCH_ROWS, Bridge, serve};
use prost_reflect::{DescriptorPool, MessageDescriptor};
use ptars_core::{PtarsConfig, binary_array_to_record_batch_direct, record_batch_to_array};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("ptars-core") => serve::<Ptars>(),
        Some("arrow-avro") => serve::<ArrowAvro>(),
        _ => Err("the argument is ptars-core or arrow-avro".into()),
    }
}

struct Ptars(MessageDescriptor, PtarsConfig);

impl Bridge for Ptars {
    type Messages = BinaryArray;
    type Batch = RecordBatch;

    fn open(stem: &Path) -> Result<Self> {
        let pool = DescriptorPool::decode(&*fs::read(stem.with_extension("desc"))?)?;
        let message = pool.files().last().and_then(|file| file.messages().next());
        Ok(Self(message.ok_or("the schema has no message")?, PtarsConfig::default()))
    }

    fn lay_out(messages: &[Vec<u8>]) -> BinaryArray {
        BinaryArray::from_iter_values(messages)
    }

    fn decode(&mut self, messages: &BinaryArray) -> Result<RecordBatch> {
        Ok(binary_array_to_record_batch_direct(messages, &self.0, &self.1)?)
    }

    fn encode(&mut self, batch: &RecordBatch, take: impl FnMut(&[u8])) -> Result<()> {
        BinaryArray::from(record_batch_to_array(batch, &self.0)).iter().flatten().for_each(take);
        Ok(())
    }
}

struct ArrowAvro(Decoder);

impl Bridge for ArrowAvro {
    /// Frames, end to end.
    type Messages = Vec<u8>;
    type Batch = RecordBatch;

    fn open(stem: &Path) -> Result<Self> {
        let mut store = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
        store.set(Fingerprint::Id(1), AvroSchema::new(fs::read_to_string(stem.with_extension("avsc"))?))?;
        Ok(Self(ReaderBuilder::new().with_batch_size(BATCH_ROWS).with_writer_schema_store(store).build_decoder()?))
    }

    fn lay_out(messages: &[Vec<u8>]) -> Vec<u8> {
        messages.iter().flat_map(|message| [0, 0, 0, 0, 1].iter().chain(message)).copied().collect()
    }

    fn decode(&mut self, frames: &Vec<u8>) -> Result<RecordBatch> {
        if self.0.decode(frames)? != frames.len() {
            return Err("some frames were left unread".into());
        }
        Ok(self.0.flush()?.ok_or("there are no rows")?)
    }

    fn encode(&mut self, batch: &RecordBatch, mut take: impl FnMut(&[u8])) -> Result<()> {
        (0..batch.num_rows()).for_each(|_| take(&[]));
        Ok(())
    }
}
