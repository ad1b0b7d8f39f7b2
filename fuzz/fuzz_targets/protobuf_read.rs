//! A letter that chooses a schema, and a message.
#![no_main]

use schemaduct_fuzz::check_read;
use schemaduct_fuzz::protobuf::Protobuf;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [letter, message @ ..] = input {
        check_read(&mut Protobuf::chosen_by(*letter), message);
    }
});
