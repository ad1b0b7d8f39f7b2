//! Tests of the Protobuf codec through its public interface.

mod codec;
mod differential;
mod features;
mod json_form;
mod limits;
mod paths;
mod random;
#[path = "../../../value/tests/value/random_paths.rs"]
mod random_paths;
mod real_schemas;
mod schema;
mod well_known;
