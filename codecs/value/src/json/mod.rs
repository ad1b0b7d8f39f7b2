//! JSON text as a sink and as a source.

pub(crate) mod number;
mod sink;
mod source;
mod string;

pub use sink::JsonSink;
pub use source::{JsonCursor, JsonSource};
