//! JSON text as a sink and as a source.

mod container;
pub(crate) mod number;
mod sink;
mod source;
mod string;

pub use container::{JsonScanner, json_container_end};
pub use sink::JsonSink;
pub use source::{JsonCursor, JsonSource};
