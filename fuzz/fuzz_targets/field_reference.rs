//! The text of a reference.
#![no_main]

use schemaduct_sdk::{Field, Reference};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match (text.parse::<Reference>(), text.parse::<Field>()) {
        (Ok(Reference::Field(field)), parsed) => {
            assert_eq!(parsed.as_ref(), Ok(&field));
            assert_eq!(field.to_string().parse(), Ok(field));
        }
        (_, parsed) => assert!(parsed.unwrap_err().to_string().contains(text)),
    }
});
