//! A connection file, with its JAAS line.
#![no_main]

use schemaduct_net::Secret;
use schemaduct_net::properties::ClientProperties;

const LOGIN: &str = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=PlainLoginModule required ";
/// No message and no key that a message names has this character.
const MARK: char = '\u{2603}';

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for file in [bytes.to_vec(), [LOGIN.as_bytes(), bytes].concat()] {
        let errors = match ClientProperties::parse("f", &file) {
            Ok(properties) => [properties.kafka().err(), properties.registry().err()],
            Err(error) => [Some(error), None],
        };
        assert!(errors.iter().flatten().all(|error| !error.message.contains(MARK)), "{errors:?}");
    }

    // What is refused on purpose: binary data, bytes that were not UTF-8, and config providers.
    let is_allowed = |text: &&str| !text.is_empty() && !text.contains(['\0', '\u{fffd}']) && !text.contains("${");
    let Some(password) = str::from_utf8(bytes).ok().filter(is_allowed) else { return };
    let for_jaas = password.replace('\\', "\\\\").replace('"', "\\\"");
    let for_file = for_jaas.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
    let file = ClientProperties::parse("f", format!("{LOGIN}password=\"{for_file}\";").as_bytes()).unwrap();
    assert_eq!(file.kafka().unwrap().sasl.password.as_ref().map(Secret::expose), Some(password));
});
