//! Messages as columns, and `builtin:arrow`. What other tools make of the files is checked in tests/interop/arrow.

#[path = "../../../codecs/avro/tests/avro/random.rs"]
mod random_avro;
#[allow(dead_code, reason = "the codec's own tests use the rest")]
#[path = "../../../codecs/protobuf/tests/protobuf/random.rs"]
mod random_protobuf;

mod files;
mod lake;
mod meaning;
mod partitions;
mod round_trips;
mod tables;
