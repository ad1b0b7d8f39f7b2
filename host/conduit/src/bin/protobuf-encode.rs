//! `protobuf.encode.wasm`

#![no_main]

schemaduct_conduit::export!(schemaduct_protobuf_encode::ProtobufEncode);
