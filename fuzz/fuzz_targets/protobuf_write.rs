//! A letter that chooses a schema, and JSON text.
#![no_main]

use schemaduct_fuzz::check_write;
use schemaduct_fuzz::protobuf::Protobuf;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [letter, json @ ..] = input {
        check_write(&mut Protobuf::chosen_by(*letter), json);
    }
});
