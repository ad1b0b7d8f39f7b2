//! Takes one of Conduit's records through a processor.

use std::sync::Arc;

use schemaduct_sdk::keys::{KAFKA_HEADER_PREFIX, READ_AT};
use schemaduct_sdk::{Batch, Data, Instance, Message, Part, Row, RowError, Status, Stored, Stream};
use schemaduct_serdes::wire::Side;
use schemaduct_value::{self as value, Arena, Datum};

use crate::attached::{Attached, SchemaName};
use crate::host::Host;
use crate::record::{RAW, STRUCTURED, WirePart, WireRecord};
use crate::registry::Registry;
use crate::settings::{OutputForm, Setup};
use crate::structured::{Dialect, StructReader};
use crate::wire;

pub(crate) struct Converter {
    processor: Box<dyn Instance>,
    setup: Setup,
    keys: &'static SchemaKeys,
    registry: Arc<Registry>,
    attached: Attached,
    batch: Batch,
    stream: Arc<Stream>,
}

/// The metadata that can name the schema of the key, or of the payload.
struct SchemaKeys {
    subject: &'static [u8],
    version: &'static [u8],
    side: Side,
}

const KEY_SCHEMA: SchemaKeys =
    SchemaKeys { subject: b"opencdc.key.schema.subject", version: b"opencdc.key.schema.version", side: Side::Key };
const PAYLOAD_SCHEMA: SchemaKeys = SchemaKeys {
    subject: b"opencdc.payload.schema.subject",
    version: b"opencdc.payload.schema.version",
    side: Side::Value,
};

impl SchemaKeys {
    /// The schema header that the metadata entry of this name stands for, if any.
    fn schema_header<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        name.strip_prefix(KAFKA_HEADER_PREFIX.as_bytes()).filter(|header| self.side.is_schema_header(header))
    }

    fn find<'a>(&self, record: &'a [u8]) -> Option<SchemaName<'a>> {
        let entry = |wanted| {
            let mut found = None;
            WireRecord::parse(record, |name, value| found = found.or((name == wanted).then_some(value))).ok().and(found)
        };
        Some(SchemaName { subject: entry(self.subject)?, version: entry(self.version)? })
    }
}

/// What has been put into the batch.
struct Loaded<'a> {
    record: WireRecord<'a>,
    /// Whether the metadata's schema was applied, and so describes the record no longer.
    is_detached: bool,
    /// Whether the metadata has Kafka headers that name the field's schema.
    has_schema_headers: bool,
    doubtful: Option<f64>,
}

impl Converter {
    pub(crate) fn new(
        processor: Box<dyn Instance>,
        setup: Setup,
        registry: Arc<Registry>,
        host: &'static dyn Host,
    ) -> Self {
        Self {
            processor,
            keys: if setup.part == Part::Key { &KEY_SCHEMA } else { &PAYLOAD_SCHEMA },
            registry,
            attached: Attached::new(host, setup.limits, setup.connect_types),
            batch: Batch::default(),
            stream: Stream::new(Default::default()).into(),
            setup,
        }
    }

    /// Appends what becomes of an encoded record.
    pub(crate) fn convert(&mut self, record: &[u8], dialect: &Dialect, out: &mut Vec<u8>) -> Result<(), RowError> {
        let start = out.len();
        // A v1 host may have rounded an integer in the field. That matters unless the result is the same for any
        // number near it, as for a field of type double.
        if let Some(number) = self.pass(record, dialect, false, out)? {
            let mut blurred = Vec::new();
            match self.pass(record, dialect, true, &mut blurred) {
                Ok(_) if blurred == out[start..] => {}
                Err(RowError::Call(error)) => return Err(error.into()),
                _ => return Err(maybe_rounded(self.setup.part, number)),
            }
        }
        Ok(())
    }

    /// Converts once, and returns a [doubtful](StructReader::doubtful) number, if the field has any.
    fn pass(
        &mut self,
        bytes: &[u8],
        dialect: &Dialect,
        blurs: bool,
        out: &mut Vec<u8>,
    ) -> Result<Option<f64>, RowError> {
        let loaded = self.load(bytes, dialect, blurs)?;
        // Inference would take the number for a double, and register that.
        if let Some(number) = loaded.doubtful.filter(|_| self.setup.is_inferring) {
            return Err(maybe_rounded(self.setup.part, number));
        }
        self.processor.run(&mut self.batch)?;
        let row = self.batch.rows().next().expect("these processors keep each row");
        if let Status::Failed(failure) = row.status() {
            return Err(RowError::Record(failure.message.clone()));
        }
        self.write(&loaded, row, dialect, out).map_err(RowError::record)?;
        Ok(loaded.doubtful)
    }

    /// Fills the batch with as much of the record as the processor may look at.
    fn load<'a>(&mut self, bytes: &'a [u8], dialect: &Dialect, blurs: bool) -> Result<Loaded<'a>, RowError> {
        let Self { setup, keys, registry, attached, batch, stream, .. } = self;
        batch.clear();
        let mut loader = batch.load(stream);
        let (mut subject, mut version, mut has_schema_headers, mut read_at) = (None, None, false, None);
        let record = WireRecord::parse(bytes, |name, value| {
            if name == keys.subject {
                subject = Some(value);
            } else if name == keys.version {
                version = Some(value);
            } else if setup.is_encoder && name == READ_AT.as_bytes() {
                read_at = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
            } else if let Some(header) = keys.schema_header(name) {
                has_schema_headers = true;
                loader.header(header, Some(value));
            }
            // A stream without a prefix for headers shows them as metadata, and they take no allocation.
            if setup.template_reads_metadata {
                loader.header(name, Some(value));
            }
        });
        let record = record.map_err(RowError::record)?;
        refuse_rounded(&record, setup, dialect)?;
        if !blurs {
            registry.note_record(read_at);
        }

        let applies = setup.reads_attached && !matches!(record.part(setup.part), WirePart::Absent);
        let schema = subject.zip(version).filter(|_| applies).map(|(subject, version)| SchemaName { subject, version });
        // Equal keys must give equal bytes to reach one partition, and equal records one inferred schema or text.
        let sorts = setup.part == Part::Key || setup.is_inferring || setup.keeps_member_order;
        let mut reader = StructReader { dialect, limits: &setup.limits, sorts, blurs, doubtful: None };
        let other_keys = if setup.part == Part::Key { &PAYLOAD_SCHEMA } else { &KEY_SCHEMA };
        let other_schema = if setup.template_reads_attached { other_keys.find(bytes) } else { None };
        let mut load = |part: Part| -> Result<Stored, RowError> {
            let schema = if setup.shares_schema(part) { schema } else { other_schema };
            let has_base64_frame = part == setup.part && !setup.is_encoder && !dialect.is_exact;
            let frame_path = has_base64_frame.then_some(&setup.path[..]);
            match (record.part(part), schema) {
                (WirePart::Absent, _) => Ok(Stored::Absent),
                (WirePart::Raw(message), Some(schema)) => loader.build(|arena| {
                    Ok(restore_frame(attached.decode(part, schema, message, arena)?, frame_path, arena))
                }),
                _ if part != setup.part && !setup.template_reads_data => Ok(Stored::Absent),
                (WirePart::Raw(bytes), None) => Ok(loader.data(Data::Raw(bytes))),
                (WirePart::Structured(entries), _) => loader.build(|arena| {
                    let tree = reader.read(entries, arena).map_err(RowError::record)?;
                    Ok(restore_frame(tree, frame_path, arena))
                }),
            }
        };
        let (key, before, after) = (load(Part::Key)?, load(Part::Before)?, load(Part::After)?);
        loader.push(Message { operation: record.operation, key, before, after, ..Message::default() });
        Ok(Loaded { record, is_detached: schema.is_some(), has_schema_headers, doubtful: reader.doubtful })
    }

    fn write(&self, loaded: &Loaded<'_>, row: Row<'_>, dialect: &Dialect, out: &mut Vec<u8>) -> value::Result<()> {
        let (setup, keys, record) = (&self.setup, self.keys, &loaded.record);
        let drops_headers = loaded.has_schema_headers && row.schema_headers(keys.side).is_none();
        let is_removed = |name: &[u8]| {
            loaded.is_detached && (name == keys.subject || name == keys.version)
                || drops_headers && keys.schema_header(name).is_some()
        };
        let removed = (loaded.is_detached || drops_headers).then_some(is_removed);

        record.write(removed, out, |part, out| match record.part(part) {
            WirePart::Structured(entries) if part == setup.part && !setup.path.is_empty() => {
                let Ok(Some(Data::Tree(result))) = row.nested(part, &setup.path) else {
                    record.copy_part(part, out);
                    return Ok(());
                };
                let write = |out: &mut Vec<u8>| {
                    if setup.output == OutputForm::Json && !setup.is_encoder {
                        dialect.write_as_json(result, out);
                        return Ok(());
                    }
                    dialect.write(result, out)
                };
                wire::nest(out, STRUCTURED, |out| dialect.splice(entries, &setup.path, out, &write))
            }
            _ if part == setup.part => self.write_data(row.data(part), dialect, out),
            // Before and after share the schema that is being removed, so neither can stay bare Avro.
            WirePart::Raw(_) if loaded.is_detached && setup.shares_schema(part) => {
                self.write_data(row.data(part), dialect, out)
            }
            _ => {
                record.copy_part(part, out);
                Ok(())
            }
        })
    }

    /// Conduit's structured data is always an object, so any other value is given as JSON text.
    fn write_data(&self, data: Data<'_>, dialect: &Dialect, out: &mut Vec<u8>) -> value::Result<()> {
        match data {
            Data::Absent => {}
            Data::Raw(bytes) | Data::Json(bytes) => wire::bytes(out, RAW, bytes),
            Data::Tree(Datum::Object(_, members)) if self.setup.output == OutputForm::Structured => {
                wire::nest(out, STRUCTURED, |out| dialect.write_object(members, out))?;
            }
            Data::Tree(value) => wire::nest(out, RAW, |out| value.write_json(out)),
        }
        Ok(())
    }
}

/// What lies outside the field is only copied, but a v1 host would take back a rounded integer for the one it had.
fn refuse_rounded(record: &WireRecord<'_>, setup: &Setup, dialect: &Dialect) -> Result<(), RowError> {
    for part in [Part::Key, Part::Before, Part::After] {
        let WirePart::Structured(entries) = record.part(part) else { continue };
        let field = match &setup.path[..] {
            _ if part != setup.part => &[],
            [] => continue,
            path => path,
        };
        if let Some(number) = dialect.find_doubtful(entries, field).map_err(RowError::record)? {
            return Err(maybe_rounded(part, number));
        }
    }
    Ok(())
}

#[cold]
fn maybe_rounded(part: Part, number: f64) -> RowError {
    RowError::record(format_args!(
        "{part}: this Conduit carries numbers as doubles, so one as large as {number:.0} may have been rounded; pass the \
         data as JSON text, which `json.encode` gives, or a decoder with `output: json`"
    ))
}

/// v1 carries nested bytes as base64. No frame can be taken for that, since none starts with a letter.
fn restore_frame<'a>(tree: Datum<'a>, path: Option<&[String]>, arena: &'a Arena) -> Datum<'a> {
    let restore = |path| {
        let text = tree.at(path)?.as_text()?;
        let frame = arena.write(|out| base64_simd::STANDARD.decode_append(text, out)).ok()?;
        tree.set(path, Datum::Bytes(frame), arena).ok()
    };
    path.and_then(restore).unwrap_or(tree)
}
