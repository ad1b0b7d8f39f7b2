//! A byte that says in what pieces the file arrives, and the file.
#![no_main]

use schemaduct_avro::container::{Header, Reader, Writer};
use schemaduct_avro::{DecodeOptions, EncodeOptions, Encoder, Unions};
use schemaduct_fuzz::LIMITS;
use schemaduct_value::{JsonSink, Result};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [piece, file @ ..] = input else { return };
    let (header, records, outcome) = read(file, usize::MAX);
    let (_, records_in_pieces, outcome_in_pieces) = read(file, usize::from(*piece) + 1);
    assert_eq!((&records, outcome), (&records_in_pieces, outcome_in_pieces));

    let Some(header) = header else { return };
    let Ok(mut copy) = header.to_bytes(&LIMITS) else { return };
    let options = EncodeOptions { unions: Unions::Wrapped, limits: LIMITS, ..Default::default() };
    let (mut encoder, mut writer) = (Encoder::new(&header.schema, options), Writer::new(&header, &LIMITS));
    // Few enough that records of no bytes keep to the limit of a block.
    let mut records: Vec<_> = records.into_iter().take(16).collect();
    records.retain(|json| {
        let mut datum = Vec::new();
        encoder.encode_json(json, &mut datum).map(|()| writer.append(&datum, &mut copy)).is_ok()
    });
    writer.flush(&mut copy);
    let (_, records_of_copy, outcome) = read(&copy, usize::MAX);
    assert_eq!((records_of_copy, outcome), (records, Ok(())));
});

fn read(file: &[u8], piece: usize) -> (Option<Header>, Vec<Vec<u8>>, Result<()>) {
    let mut reader = Reader::new(DecodeOptions { unions: Unions::Wrapped, limits: LIMITS, ..Default::default() });
    let (mut records, mut json) = (Vec::new(), Vec::new());
    let outcome = file.chunks(piece).try_for_each(|piece| {
        reader.push(piece);
        while reader.read(&mut JsonSink::new(&mut json))? {
            records.push(std::mem::take(&mut json));
        }
        Ok(())
    });
    let outcome = outcome.and_then(|()| reader.finish());
    (reader.header().ok().flatten().cloned(), records, outcome)
}
