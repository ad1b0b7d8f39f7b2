//! A temporary file for the rows of partitions that have no open file. It has no name, so a crash leaves nothing.

use std::error::Error as StdError;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use arrow_ipc::MetadataVersion;
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
use schemaduct_arrow::{RecordBatch, SchemaRef};
use schemaduct_sdk::Error;

type Result<T, E = Box<dyn StdError>> = std::result::Result<T, E>;

const VERSION: MetadataVersion = MetadataVersion::V5;
/// The least that Arrow allows. A batch may have few rows, and each of its buffers is padded.
const ALIGNMENT: usize = 8;
const BUFFER_BYTES: usize = 256 << 10;

/// The file is made by the first write.
#[derive(Default)]
pub(super) struct Spill {
    file: Option<BufWriter<File>>,
    size: u64,
}

/// Where a batch is: its header in Arrow's IPC format, and then its buffers.
pub(super) struct Spilled {
    start: u64,
    header_bytes: usize,
    body_bytes: usize,
}

impl Spill {
    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<Spilled, Error> {
        let mut write = || -> Result<_> {
            let options = IpcWriteOptions::try_new(ALIGNMENT, false, VERSION)?;
            let (mut dictionaries, mut context) = (DictionaryTracker::new(false), IpcWriteContext::default());
            let (_, encoded) = IpcDataGenerator::default().encode(batch, &mut dictionaries, &options, &mut context)?;
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?)),
            };
            file.write_all(&encoded.ipc_message)?;
            file.write_all(&encoded.arrow_data)?;
            let (start, header_bytes, body_bytes) = (self.size, encoded.ipc_message.len(), encoded.arrow_data.len());
            self.size += (header_bytes + body_bytes) as u64;
            Ok(Spilled { start, header_bytes, body_bytes })
        };
        write().map_err(failed)
    }

    pub(super) fn read(&mut self, place: &Spilled, schema: &SchemaRef) -> Result<RecordBatch, Error> {
        let mut read = || -> Result<_> {
            let file = self.file.as_mut().ok_or("it is empty")?;
            file.flush()?;
            let (mut header, mut body) = (vec![0; place.header_bytes], vec![0; place.body_bytes]);
            file.get_ref().read_exact_at(&mut header, place.start)?;
            file.get_ref().read_exact_at(&mut body, place.start + header.len() as u64)?;
            let message = arrow_ipc::root_as_message(&header).ok();
            let batch = message.and_then(|message| message.header_as_record_batch()).ok_or("it is damaged")?;
            let no_dictionaries = Default::default();
            Ok(arrow_ipc::reader::read_record_batch(
                &body.into(),
                batch,
                schema.clone(),
                &no_dictionaries,
                None,
                &VERSION,
            )?)
        };
        read().map_err(failed)
    }
}

fn failed(why: Box<dyn StdError>) -> Error {
    let folder = tempfile::env::temp_dir();
    Error::failed(format_args!("cannot keep rows in a temporary file in {} (set TMPDIR): {why}", folder.display()))
}
