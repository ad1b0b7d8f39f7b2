//! The `protobuf` and `to_protobuf` processors, which convert bare Protobuf: messages without a registry's header.
//!
//! They speak canonical proto3 JSON, and take their schemas from `.proto` files or from Buf's registry.
//!
//! ```no_run
//! use schemaduct_bare_protobuf::{Protobuf, ProtobufSettings};
//! use schemaduct_sdk::{Context, Processor, Record, Settings};
//!
//! let pairs = [("operator", "from_json"), ("message", "shop.Order"), ("import_paths", "schemas")];
//! let mut encode = Protobuf::open(&ProtobufSettings::from_pairs(pairs)?, &Context::default())?;
//! let records = encode.process_record(Record { after: r#"{"orderId":"7"}"#.into(), ..Record::default() })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod buf;
mod conversion;
mod folders;
mod protobuf;
mod to_protobuf;

pub use buf::{BufModule, BufSettings};
pub use conversion::Operator;
pub use folders::compile_folders;
pub use protobuf::{Protobuf, ProtobufSettings};
pub use to_protobuf::{ToProtobuf, ToProtobufSettings};
