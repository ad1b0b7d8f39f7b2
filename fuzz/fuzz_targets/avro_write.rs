//! A letter that chooses a schema, and JSON text.
#![no_main]

use schemaduct_fuzz::avro::Avro;
use schemaduct_fuzz::check_write;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [letter, json @ ..] = input {
        check_write(&mut Avro::chosen_by(*letter), json);
    }
});
