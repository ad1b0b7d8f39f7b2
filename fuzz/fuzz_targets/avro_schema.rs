//! A datum, its schema and a reader's schema, separated by `|`.
#![no_main]

use schemaduct_avro::{Schema, Unions, incompatibilities};
use schemaduct_fuzz::avro::Avro;
use schemaduct_fuzz::{LIMITS, check_read, decode};
use schemaduct_value::ErrorKind;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(3, |&byte| byte == b'|');
    let (Some(datum), Some(writer)) = (parts.next(), parts.next().and_then(parse)) else { return };
    check_read(&mut Avro::new(&writer, &writer, Unions::Auto), datum);
    let read_as = |reader| decode(&mut Avro::new(&writer, reader, Unions::Wrapped), datum).map(|(json, _)| json);

    let reprinted = writer.to_json(&LIMITS).ok().map(|text| {
        let reprinted = Schema::parse(&text, [], &LIMITS).expect(&text);
        assert_eq!(reprinted.to_json(&LIMITS), Ok(text));
        reprinted
    });
    if let Some(reprinted) = &reprinted {
        assert_eq!(read_as(reprinted).ok(), read_as(&writer).ok());
    }

    let Some(reader) = parts.next().and_then(parse) else { return };
    if let Err(error) = read_as(&reader)
        && read_as(&writer).is_ok()
        && incompatibilities(&writer, &reader, &LIMITS).is_empty()
    {
        // Bytes may be read as a string, but not all bytes are one.
        assert!(matches!(error.kind(), ErrorKind::Limit | ErrorKind::Malformed), "{error}");
    }
});

fn parse(text: &[u8]) -> Option<Schema> {
    Schema::parse(str::from_utf8(text).ok()?, [], &LIMITS).ok()
}
