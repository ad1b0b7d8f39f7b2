//! Rows as Conduit's sources send them: bare Avro, whose schema is named in the record's metadata.

use schemaduct_avro::{DecodeOptions, Decoder, Schema};
use schemaduct_sdk::{Error, Part, RowError};
use schemaduct_serdes::Cache;
use schemaduct_value::{Arena, Datum, DatumSink, Limits, excerpt};

use crate::host::{Function, Host, ask, code, retry};
use crate::messages::{GetSchemaRequest, GetSchemaResponse};

/// A subject and version in Conduit's own schema service, as the metadata has them.
#[derive(Clone, Copy)]
pub(crate) struct SchemaName<'a> {
    pub(crate) subject: &'a [u8],
    pub(crate) version: &'a [u8],
}

pub(crate) struct Attached {
    host: &'static dyn Host,
    limits: Limits,
    connect_types: bool,
    decoders: Cache<Vec<u8>, Decoder>,
    key: Vec<u8>,
}

impl Attached {
    pub(crate) fn new(host: &'static dyn Host, limits: Limits, connect_types: bool) -> Self {
        Self { host, limits, connect_types, decoders: Cache::default(), key: Vec::new() }
    }

    /// Decodes `part` with the schema that it was written with.
    pub(crate) fn decode<'a>(
        &mut self,
        part: Part,
        name: SchemaName<'_>,
        message: &[u8],
        arena: &'a Arena,
    ) -> Result<Datum<'a>, RowError> {
        let Self { host, limits, connect_types, decoders, key } = self;
        key.clear();
        // Metadata is UTF-8, which never holds this byte.
        [name.subject, &[0xff], name.version].iter().for_each(|piece| key.extend_from_slice(piece));
        let decoder = decoders.get(&key[..], || fetch(*host, name, *limits, *connect_types))?;
        let (message, mut sink) = (arena.copy(message), DatumSink::new(arena));
        sink.borrow_from(message);
        decoder.decode(message, &mut sink).map(|()| sink.take()).map_err(|why| {
            let side = if part == Part::Key { "key" } else { "payload" };
            RowError::record(format_args!(
                "{part} is not Avro of {name}: {why}; to ignore that metadata, set `sdk.schema.decode.{side}.enabled: false`"
            ))
        })
    }
}

impl std::fmt::Display for SchemaName<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the schema in the metadata (subject {}, version {})", excerpt(self.subject), excerpt(self.version))
    }
}

fn fetch(
    host: &dyn Host,
    name: SchemaName<'_>,
    limits: Limits,
    connect_types: bool,
) -> Result<(Decoder, usize), RowError> {
    let fault = |why: &dyn std::fmt::Display| RowError::record(format_args!("{name}: {why}"));
    let version = String::from_utf8_lossy(name.version).parse().ok().filter(|&version| version > 0);
    let request = GetSchemaRequest {
        subject: String::from_utf8_lossy(name.subject).into(),
        version: version.ok_or_else(|| fault(&"a version is a number from 1"))?,
    };
    let attempt = || ask::<GetSchemaResponse>(host, Function::GetSchema, &request);
    let schema = match retry(host, attempt, |answer| matches!(answer, Err(code::INTERNAL))) {
        Ok(GetSchemaResponse { schema }) if schema.kind == 1 => schema,
        Ok(_) => return Err(fault(&"it is not an Avro schema")),
        Err(code::SUBJECT_NOT_FOUND) => return Err(fault(&"Conduit has no such subject")),
        Err(code::VERSION_NOT_FOUND) => return Err(fault(&"Conduit has no such version")),
        Err(code) => return Err(Error::failed(format_args!("{name}: Conduit answered with the code {code:#x}")).into()),
    };
    let text = str::from_utf8(&schema.text).map_err(|why| fault(&why))?;
    let parsed = Schema::parse(text, [], &limits).map_err(|why| fault(&why))?;
    let parsed = if connect_types { parsed.with_connect_types() } else { parsed };
    Ok((Decoder::new(&parsed, DecodeOptions { limits, ..DecodeOptions::default() }), text.len()))
}
