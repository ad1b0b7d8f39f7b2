//! `avro.encode.wasm`

#![no_main]

schemaduct_conduit::export!(schemaduct_avro_encode::AvroEncode);
