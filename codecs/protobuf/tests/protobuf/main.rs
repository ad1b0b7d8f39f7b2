//! Tests of the Protobuf codec through its public interface.

mod schema;
