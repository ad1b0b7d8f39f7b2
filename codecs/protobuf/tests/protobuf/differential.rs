//! Compares the codec with prost-reflect on random schemas and messages. A failure names its seed.

use fastrand::Rng;
use prost_reflect::{DynamicMessage, MessageDescriptor, SerializeOptions};
use schemaduct_protobuf::{Enums, Names, Options};
use schemaduct_value::ErrorKind;
use serde_json::Value as Json;

use crate::codec::{Codec, PROTO2, PROTO3};
use crate::random::{self, Producer, mutate};

const SCHEMAS: u64 = 40;
const MESSAGES: usize = 12;

struct Case<'a> {
    lossless: &'a Codec,
    canonical: &'a Codec,
    options: Options,
    descriptor: &'a MessageDescriptor,
    is_proto2: bool,
    message: Vec<u8>,
    rng: &'a mut Rng,
    name: String,
}

impl Case<'_> {
    /// What prost-reflect makes of a message, or why it cannot.
    fn oracle(&self, message: &[u8]) -> Result<Json, String> {
        let message = DynamicMessage::decode(self.descriptor.clone(), message).map_err(|error| error.to_string())?;
        let options = SerializeOptions::new()
            .use_proto_field_name(self.options.names == Names::Declared)
            .use_enum_numbers(self.options.enums == Enums::Number)
            .skip_default_fields(!self.options.emit_defaults);
        let mut json = serde_json::Serializer::new(Vec::new());
        message.serialize_with_options(&mut json, &options).map_err(|error| error.to_string())?;
        Ok(serde_json::from_slice(&json.into_inner()).unwrap())
    }
}

fn for_each_case(mut check: impl FnMut(Case<'_>)) {
    for seed in 0..SCHEMAS {
        let rng = &mut Rng::with_seed(seed);
        let is_proto2 = seed % 3 == 0;
        let declarations = random::schema(rng, is_proto2);
        let lossless = &Codec::new(if is_proto2 { PROTO2 } else { PROTO3 }, &declarations);
        let options = Options {
            names: rng.choice([Names::Declared, Names::Json]).unwrap(),
            enums: rng.choice([Enums::Name, Enums::Number]).unwrap(),
            emit_defaults: rng.bool(),
            ..Options::canonical()
        };
        let (canonical, descriptor) = (&lossless.with(options), &lossless.schema.message("p.M0").unwrap());
        for index in 0..MESSAGES {
            let message = Producer { rng, untidy: index % 2 == 1 }.message(descriptor, 0);
            let name = format!("seed {seed}, message {index}, schema:\n{declarations}");
            check(Case { lossless, canonical, options, descriptor, is_proto2, message, rng, name });
        }
    }
}

fn parse(json: &str) -> Json {
    serde_json::from_str(json).unwrap()
}

/// Prints with the keys of every object shuffled.
fn shuffled(json: &Json, rng: &mut Rng) -> String {
    match json {
        Json::Object(members) => {
            let print = |(key, value)| format!("{} : {}", Json::from(String::as_str(key)), shuffled(value, rng));
            let mut members: Vec<_> = members.iter().map(print).collect();
            rng.shuffle(&mut members);
            format!("{{ {} }}", members.join(",\n"))
        }
        Json::Array(items) => {
            format!("[{}]", items.iter().map(|item| shuffled(item, rng)).collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

#[test]
fn decoding_agrees() {
    for_each_case(|case| {
        let ours = parse(&case.canonical.decode(&case.message).expect(&case.name));
        assert_eq!(Ok(ours), case.oracle(&case.message), "{}", case.name);
    });
}

#[test]
fn encoding_agrees_whatever_the_order_of_keys() {
    for_each_case(|case| {
        let json = case.oracle(&case.message).expect(&case.name);
        let ours = case.canonical.encode(&shuffled(&json, case.rng)).expect(&case.name);
        assert_eq!(case.oracle(&ours), Ok(json), "{}", case.name);
        // Encoding what was decoded gives fields in the order of their numbers, so these bytes were in that order.
        assert_eq!(case.lossless.encode(&case.lossless.decode(&ours).unwrap()), Ok(ours), "{}", case.name);
    });
}

#[test]
fn decoding_then_encoding_changes_nothing() {
    for_each_case(|case| {
        let json = case.lossless.decode(&case.message).expect(&case.name);
        let again = case.lossless.encode(&json).expect(&case.name);
        assert_eq!(case.oracle(&again), case.oracle(&case.message), "{}", case.name);
        assert_eq!(case.lossless.encode_tree(&case.lossless.tree(&case.message).unwrap()), Ok(again), "{}", case.name);
    });
}

#[test]
fn damaged_messages_are_refused_or_kept_whole() {
    let (mut compared, mut refused) = (0, 0);
    for_each_case(|case| {
        for _ in 0..6 {
            let mut message = case.message.clone();
            mutate(case.rng, &mut message);
            let name = format!("{} of {}", hex::encode(&message), case.name);
            match case.lossless.decode(&message) {
                Ok(json) => {
                    let again = case.lossless.encode(&json).expect(&name);
                    assert_eq!(case.lossless.decode(&again).as_ref(), Ok(&json), "{name}");
                    // prost-reflect has no closed enums, drops -0.0, and refuses what is kept under these keys.
                    let differs = ["@unknown", "@bytes", "@value", "-0.0"].iter().any(|mark| json.contains(mark));
                    if !differs
                        && !case.is_proto2
                        && let Ok(theirs) = case.oracle(&message)
                    {
                        assert_eq!(parse(&case.canonical.decode(&message).expect(&name)), theirs, "{name}");
                        compared += 1;
                    }
                }
                Err(error) if error.kind() == ErrorKind::Malformed => {
                    assert!(error.offset().is_some_and(|offset| offset <= message.len()), "{error}: {name}");
                    // prost-reflect does not look at the wire type of a map, and so may not notice the damage.
                    let theirs = case.oracle(&message);
                    assert!(theirs.is_err() || theirs == case.oracle(&case.message), "{error}: {name}");
                    refused += 1;
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Mismatch, "{error}: {name}"),
            }
        }
    });
    assert!(compared > 150 && refused > 150, "{compared} compared, {refused} refused");
}

#[test]
fn damaged_json_is_refused_or_gives_a_whole_message() {
    for_each_case(|case| {
        let json = case.lossless.decode(&case.message).unwrap().into_bytes();
        for _ in 0..4 {
            let mut json = json.clone();
            mutate(case.rng, &mut json);
            if let Ok(message) = case.lossless.encode(&String::from_utf8_lossy(&json)) {
                assert_eq!(case.lossless.decode(&message).err(), None, "{}", case.name);
            }
        }
    });
}
