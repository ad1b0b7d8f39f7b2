//! schemaduct's row bridges with their default options, through their public interface.

use std::fs;
use std::path::Path;

use harness::Result;
use harness::columns::{Bridge, serve};
use schemaduct_arrow::{AvroRowBridge, Options, ProtobufRowBridge, RecordBatch, RowBridge};
use {schemaduct_avro as avro, schemaduct_protobuf as protobuf};

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("avro") => serve::<Ours<AvroRowBridge>>(),
        Some("protobuf") => serve::<Ours<ProtobufRowBridge>>(),
        _ => Err("the argument is avro or protobuf".into()),
    }
}

struct Ours<B>(B);

trait Open: RowBridge + Sized {
    fn open(stem: &Path, options: Options) -> Result<Self>;
}

impl Open for AvroRowBridge {
    fn open(stem: &Path, options: Options) -> Result<Self> {
        let schema = avro::Schema::parse(&fs::read_to_string(stem.with_extension("avsc"))?, [], &options.limits)?;
        Ok(Self::new(&schema, options)?)
    }
}

impl Open for ProtobufRowBridge {
    fn open(stem: &Path, options: Options) -> Result<Self> {
        let schema = protobuf::Schema::from_descriptor_set(&fs::read(stem.with_extension("desc"))?, &options.limits)?;
        Ok(Self::new(&schema, &schema.message_at(&[0])?, options)?)
    }
}

impl<B: Open> Bridge for Ours<B> {
    type Messages = Vec<Vec<u8>>;
    type Batch = RecordBatch;

    fn open(stem: &Path) -> Result<Self> {
        B::open(stem, Options::default()).map(Self)
    }

    fn lay_out(messages: &[Vec<u8>]) -> Self::Messages {
        messages.to_vec()
    }

    fn decode(&mut self, messages: &Self::Messages) -> Result<RecordBatch> {
        Ok(self.0.rows_to_batch(messages)?)
    }

    fn encode(&mut self, batch: &RecordBatch, mut take: impl FnMut(&[u8])) -> Result<()> {
        Ok(self.0.encode(batch, &[])?.rows().try_for_each(|row| row.map(&mut take).map_err(Clone::clone))?)
    }
}
