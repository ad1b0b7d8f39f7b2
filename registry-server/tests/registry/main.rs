//! The registry through its public interfaces: in process, and over HTTP on loopback.

mod api;
mod avro;
mod file;
mod harness;
mod json_schema;
mod lifecycle;
mod protobuf;
mod protobuf_compatibility;
mod server;
mod sharing;
