//! `protobuf.decode.wasm`

#![no_main]

schemaduct_conduit::export!(schemaduct_protobuf_decode::ProtobufDecode);
