//! `jsonschema.encode.wasm`

#![no_main]

schemaduct_conduit::export!(schemaduct_jsonschema_encode::JsonSchemaEncode);
