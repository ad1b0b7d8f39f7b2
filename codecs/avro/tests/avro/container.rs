//! Container files. Those of other libraries, in every codec, are read in tests/interop.

use schemaduct_avro::DecodeOptions;
use schemaduct_avro::container::{Compression, Header, Reader, Writer};
use schemaduct_value::{JsonSink, Limits, Sink, TreeSink, varint};

use crate::{encode, holder, refused, schema};

const SYNC: [u8; 16] = *b"0123456789abcdef";

fn header(schema_text: &str, compression: Compression) -> Header {
    Header { schema: schema(schema_text), compression, sync: SYNC }
}

fn write(header: &Header, limits: &Limits, data: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let (mut file, mut writer) = (header.to_bytes(limits).unwrap(), Writer::new(header, limits));
    data.into_iter().for_each(|datum| writer.append(&datum, &mut file));
    writer.flush(&mut file);
    file
}

fn long(value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    varint::write(&mut bytes, varint::zigzag(value));
    bytes
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

/// A file of one block, whatever that holds.
fn with_block(schema_text: &str, compression: Compression, count: i64, stored: &[u8]) -> Vec<u8> {
    [write(&header(schema_text, compression), &Limits::default(), []), long(count), sized(stored), SYNC.into()].concat()
}

fn read_in_pieces(file: &[u8], piece: usize, limits: Limits) -> Result<Vec<String>, String> {
    let (mut reader, mut records) = (Reader::new(DecodeOptions { limits, ..Default::default() }), Vec::new());
    for piece in file.chunks(piece) {
        reader.push(piece);
        let mut json = Vec::new();
        while reader.read(&mut JsonSink::new(&mut json)).map_err(|error| error.to_string())? {
            records.push(String::from_utf8(std::mem::take(&mut json)).unwrap());
        }
    }
    reader.finish().map(|()| records).map_err(|error| error.to_string())
}

fn read(file: &[u8]) -> Result<Vec<String>, String> {
    read_in_pieces(file, usize::MAX, Limits::default())
}

#[test]
fn records_come_back_in_every_codec_however_the_file_is_split() {
    let records: Vec<_> = (0..200).map(|n| format!(r#"{{"a":"record {n}"}}"#)).collect();
    let (schema_text, limits) = (holder("'string'"), Limits { message_bytes: 500, ..Limits::default() });
    for compression in Compression::ALL {
        let data = records.iter().map(|json| encode(&schema_text, json).unwrap());
        let file = write(&header(&schema_text, compression), &limits, data);
        assert_eq!(file.windows(16).filter(|window| *window == SYNC).count(), 6, "{compression:?}");
        for piece in [1, 7, file.len()] {
            assert_eq!(read_in_pieces(&file, piece, limits).as_ref(), Ok(&records), "{compression:?}");
        }
    }
}

#[test]
fn apache_avro_reads_our_files_and_we_read_its() {
    use apache_avro::types::Value;
    let values = [Value::Long(-1), Value::Long(i64::MAX)];
    let their_schema = apache_avro::Schema::Long;
    for (ours, theirs) in [
        (Compression::Null, apache_avro::Codec::Null),
        (Compression::Deflate, apache_avro::Codec::Deflate(Default::default())),
    ] {
        let file = write(&header("'long'", ours), &Limits::default(), [long(-1), long(i64::MAX)]);
        assert_eq!(apache_avro::Reader::new(&file[..]).unwrap().map(Result::unwrap).collect::<Vec<_>>(), values);

        let mut writer = apache_avro::Writer::with_codec(&their_schema, Vec::new(), theirs).unwrap();
        writer.add_user_metadata("owner".into(), [0xff]).unwrap();
        writer.extend_from_slice(&values).unwrap();
        assert_eq!(read(&writer.into_inner().unwrap()).unwrap(), ["-1", "9223372036854775807"]);
    }
}

#[test]
fn a_header_may_have_sized_blocks_of_metadata_and_no_codec() {
    let entry = [sized(b"avro.schema"), sized(b"\"int\"")].concat();
    let file = [b"Obj\x01", &*long(-1), &sized(&entry), &[0], &SYNC, &[0, 0], &SYNC, &[2, 2, 14], &SYNC].concat();
    assert_eq!(read(&file).unwrap(), ["7"]);
}

#[test]
fn a_bad_header_is_named() {
    let with_entry =
        |key: &str, value: &[u8]| read(&[b"Obj\x01\x02", &*sized(key.as_bytes()), value, &[0], &SYNC].concat());
    refused(read(b"Obj\0"), "Avro 1.2 or earlier");
    refused(read(b"{}"), "not an Avro container file");
    refused(with_entry("avro.codec", &sized(b"lz4")), "the codec \"lz4\" is not one of null, deflate");
    refused(with_entry("avro.codec", &sized(b"null")), "no avro.schema");
    refused(with_entry("avro.schema", &sized(b"\"Missing\"")), "\"Missing\" is not defined");
    refused(with_entry("avro.schema", &long(9 << 20)), "limits.schema");
    refused(with_entry("other", &long(1 << 62)), "limits.message");
    refused(with_entry("other", &long(-1)), "-1 cannot be a length");
}

#[test]
fn a_file_may_end_only_between_blocks() {
    let header = header("'long'", Compression::Null);
    let start = header.to_bytes(&Limits::default()).unwrap().len();
    let file = write(&header, &Limits::default(), [long(300)]);
    for len in 0..file.len() {
        match len {
            _ if len == 0 || len == start => assert_eq!(read(&file[..len]), Ok(vec![])),
            _ if len < start => refused(read(&file[..len]), "ends within its header"),
            _ => refused(read(&file[..len]), &format!("ends within a block (at byte {start})")),
        }
    }
}

#[test]
fn counts_must_agree_with_the_data() {
    let block = |count, data: &[u8]| read(&with_block("'long'", Compression::Null, count, data));
    assert_eq!(block(2, &[2, 4]).unwrap(), ["1", "2"]);
    refused(block(1, &[2, 4]), "1 of its bytes are left");
    refused(block(0, &[2, 4]), "2 of its bytes are left");
    refused(block(3, &[2, 4]), "2 bytes cannot hold 3 records");
    refused(block(1, &[]), "0 bytes cannot hold 1 records");
    refused(block(2, &[0x80, 1]), "ends too soon");
    refused(block(-1, &[2]), "-1 cannot be a block's count");
}

#[test]
fn a_bad_record_leaves_the_sink_alone_and_is_refused_again() {
    let mut reader = Reader::new(DecodeOptions::default());
    reader.push(&with_block(&holder("'string'"), Compression::Null, 1, &[2, 0xff]));
    let mut sink = TreeSink::default();
    let error = reader.read(&mut sink).unwrap_err();
    assert!(error.to_string().starts_with("field a: the string is not valid UTF-8"), "{error}");
    assert_eq!((sink.size(), reader.read(&mut sink)), (0, Err(error)));
}

#[test]
fn damage_to_a_block_is_noticed() {
    for compression in Compression::ALL {
        let header = header("'string'", compression);
        let mut file = write(&header, &Limits::default(), [sized(b"some text that is stored once")]);
        let (_, start) = varint::read(&file, header.to_bytes(&Limits::default()).unwrap().len() + 1).unwrap();
        check_stored(compression, &file[start..file.len() - SYNC.len()]);
        *file.last_mut().unwrap() ^= 1;
        refused(read(&file), "sync marker");
    }

    fn check_stored(compression: Compression, stored: &[u8]) {
        let read_stored = |stored: &[u8]| read(&with_block("'string'", compression, 1, stored));
        let right = read_stored(stored).unwrap();
        for at in 0..stored.len() {
            assert!(read_stored(&stored[..at]).is_err(), "{compression:?} cut at {at}");
            // These two have no checksum.
            if !matches!(compression, Compression::Null | Compression::Deflate) {
                let mut flipped = stored.to_vec();
                flipped[at] ^= 4;
                assert!(read_stored(&flipped).ok().is_none_or(|read| read == right), "{compression:?} at {at}");
            }
        }
    }
}

#[test]
fn a_block_is_not_inflated_beyond_the_limit() {
    let limits = |message_bytes| Limits { message_bytes, ..Limits::default() };
    let datum = sized(&[0; 100_000]);
    for compression in Compression::ALL {
        let file = write(&header("'bytes'", compression), &Limits::default(), [datum.clone()]);
        assert_eq!(read_in_pieces(&file, 4096, limits(datum.len())).unwrap().len(), 1);
        refused(read_in_pieces(&file, 4096, limits(datum.len() - 1)), "block's size in bytes is over the limit");

        let claim = [write(&header("'bytes'", compression), &Limits::default(), []), long(1), long(1 << 62)].concat();
        refused(read(&claim), "limits.message");
    }
}

#[test]
fn records_of_no_bytes_are_read_but_not_a_billion() {
    for (schema_text, json) in [("'null'", r#"{"null":null}"#), ("{'type':'record','name':'E','fields':[]}", "{}")] {
        for compression in Compression::ALL {
            let file = write(&header(schema_text, compression), &Limits::default(), vec![vec![]; 20_000]);
            assert_eq!(read(&file).unwrap(), vec![json; 20_000]);
        }
        for count in [1_000_000_000, i64::MAX] {
            refused(read(&with_block(schema_text, Compression::Null, count, &[])), "limits.decoded");
        }
    }
}
