//! `jsonschema.decode.wasm`

#![no_main]

schemaduct_conduit::export!(schemaduct_jsonschema_decode::JsonSchemaDecode);
