//! Each format's decoder and encoder, as standalone WebAssembly processors for Conduit. See docs/conduit-plugins.md.
//!
//! A module imports nothing but Conduit's own functions, so it has no file, socket, log or clock.

#[cfg(target_arch = "wasm32")]
pub mod abi;
mod attached;
mod converter;
mod egress;
mod host;
mod lifecycle;
mod messages;
mod record;
mod registry;
mod settings;
mod structured;
mod wire;

pub use host::{Function, Host};
pub use lifecycle::serve;
use schemaduct_sdk::Processor;
use schemaduct_sdk::registry::CommonSettings;

/// A processor that can be a module.
pub trait Module: Processor {
    /// Whether it makes frames, rather than reads them.
    const IS_ENCODER: bool;
    /// Whether no settings make it depend on the order of records, so that Conduit may run several at once.
    const IS_STATELESS: bool = true;
    /// Whether its messages have the members of an object in the order in which it is given them.
    const KEEPS_MEMBER_ORDER: bool = false;

    /// Its field and registry.
    fn common(settings: &Self::Settings) -> &CommonSettings;
}

#[cfg(feature = "avro")]
impl Module for schemaduct_avro_decode::AvroDecode {
    const IS_ENCODER: bool = false;

    fn common(settings: &Self::Settings) -> &CommonSettings {
        &settings.common
    }
}

#[cfg(feature = "avro")]
impl Module for schemaduct_avro_encode::AvroEncode {
    const IS_ENCODER: bool = true;
    const IS_STATELESS: bool = false;

    fn common(settings: &Self::Settings) -> &CommonSettings {
        &settings.common
    }
}

#[cfg(feature = "jsonschema")]
impl Module for schemaduct_jsonschema_decode::JsonSchemaDecode {
    const IS_ENCODER: bool = false;

    fn common(settings: &Self::Settings) -> &CommonSettings {
        &settings.common
    }
}

#[cfg(feature = "jsonschema")]
impl Module for schemaduct_jsonschema_encode::JsonSchemaEncode {
    const IS_ENCODER: bool = true;
    const KEEPS_MEMBER_ORDER: bool = true;

    fn common(settings: &Self::Settings) -> &CommonSettings {
        &settings.common
    }
}

#[cfg(feature = "protobuf")]
impl Module for schemaduct_protobuf_decode::ProtobufDecode {
    const IS_ENCODER: bool = false;

    fn common(settings: &Self::Settings) -> &CommonSettings {
        &settings.common
    }
}

#[cfg(feature = "protobuf")]
impl Module for schemaduct_protobuf_encode::ProtobufEncode {
    const IS_ENCODER: bool = true;

    fn common(settings: &Self::Settings) -> &CommonSettings {
        &settings.common
    }
}
