//! From a subject to the plan that writes its frames.

#[cfg(feature = "protobuf")]
mod any_message;
mod plan;
mod subject;
#[cfg(feature = "avro")]
mod widen;

pub use plan::EncodePlan;
pub use subject::{SchemaFiles, Strategy, Subject, SubjectResolver};
