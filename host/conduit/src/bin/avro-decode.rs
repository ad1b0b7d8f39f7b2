//! `avro.decode.wasm`

#![no_main]

schemaduct_conduit::export!(schemaduct_avro_decode::AvroDecode);
