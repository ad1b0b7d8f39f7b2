//! Decoding some paths, against decoding the whole message.

use fastrand::Rng;
use schemaduct_protobuf::{Options, Plan, Scratch};
use schemaduct_value::{ErrorKind, JsonSink, Paths};
use serde_json::Value as Json;

use crate::codec::{Codec, PROTO2, PROTO3, bytes};
use crate::random::{self, Producer, mutate};
use crate::random_paths::{random_paths, select};

fn plan(codec: &Codec, options: Options, paths: &Paths) -> Plan {
    Plan::new(&codec.schema, &codec.schema.message_at(&[0]).unwrap(), options).unwrap().with_paths(paths)
}

fn pruned(plan: &Plan, message: &[u8]) -> Option<Json> {
    let mut json = Vec::new();
    let is_decoded = plan.decode_paths(message, &mut JsonSink::new(&mut json), &mut Scratch::default());
    assert_eq!(is_decoded, !json.is_empty());
    is_decoded.then(|| serde_json::from_slice(&json).unwrap())
}

fn only(path: &[&str]) -> Paths {
    let mut paths = Paths::NONE;
    paths.add(path, &Paths::ALL);
    paths
}

#[test]
fn random_paths_have_what_the_whole_message_has_and_damage_to_the_framing_is_found() {
    let (mut smaller, mut refused) = (0, 0);
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let declarations = random::schema(rng, seed % 3 == 0);
        let options = Options {
            emit_defaults: rng.bool(),
            emit_nulls: rng.u8(..4) == 0,
            ..if rng.u8(..4) == 0 { Options::canonical() } else { Options::default() }
        };
        let codec = Codec::new(if seed % 3 == 0 { PROTO2 } else { PROTO3 }, &declarations).with(options);
        let whole = |message: &[u8]| codec.decode(message).map(|json| serde_json::from_str::<Json>(&json).unwrap());
        for index in 0..12 {
            let intact = Producer { rng, untidy: index % 2 == 1 }.message(&codec.schema.message("p.M0").unwrap(), 1);
            let paths = random_paths(rng, &whole(&intact).unwrap());
            let plan = plan(&codec, options, &paths);
            for round in 0..5 {
                let mut message = intact.clone();
                if round > 0 {
                    mutate(rng, &mut message);
                }
                let name = || format!("{paths:?} of {}, seed {seed}:\n{declarations}", hex::encode(&message));
                match (whole(&message), pruned(&plan, &message)) {
                    (Ok(whole), Some(pruned)) => {
                        let kept = if plan.has_exact_paths() { &Paths::ALL } else { &paths };
                        assert_eq!(select(&pruned, kept), select(&whole, &paths), "{}", name());
                        smaller += usize::from(pruned != whole);
                    }
                    (Ok(_), None) => assert!(round > 0 || paths.is_all(), "it gave up on {}", name()),
                    (Err(why), Some(_)) => {
                        // The content of an `Any` is bytes, as far as the wire format knows.
                        let is_content = why.kind() == ErrorKind::Mismatch || why.message().contains("UTF-8");
                        let may_be_in_any = message.windows(19).any(|text| text == b"type.googleapis.com");
                        assert!(is_content || may_be_in_any, "{why}: {}", name());
                    }
                    (Err(_), None) => refused += 1,
                }
            }
        }
    }
    assert!(smaller > 400 && refused > 400, "{smaller} were smaller, {refused} refused");
}

#[test]
fn fields_that_bear_on_a_path_are_not_skipped() {
    let codec = Codec::new(
        PROTO2,
        "message M { oneof k { int32 a = 1; int32 b = 2; } optional E e = 3; optional int32 c = 4; } enum E { A = 0; }",
    );
    let decode = |path, hex| {
        let paths = only(&[path]);
        select(&pruned(&plan(&codec, Options::default(), &paths), &bytes(hex)).unwrap(), &paths)
    };
    assert_eq!(decode("a", "10 02 08 01"), r#"{"a":1}"#);
    assert_eq!(decode("a", "08 01 10 02"), "{}");
    // A number that the enum lacks, a field of the wrong wire type and a field that the schema lacks, but not `c`.
    assert_eq!(decode("@unknown", "18 05 20 01 22 00 28 01"), r#"{"@unknown":"GAUiACgB"}"#);
}

#[test]
fn skipped_messages_keep_to_the_limit_of_nesting() {
    let codec = Codec::new(PROTO3, "message M { repeated M next = 1; int32 a = 2; }");
    let nested =
        |depth| (0..depth).fold(Vec::new(), |inner: Vec<u8>, _| [&[0x0a, inner.len() as u8][..], &inner].concat());
    let plan = plan(&codec, Options::default(), &only(&["a"]));
    assert_eq!(pruned(&plan, &nested(40)).unwrap().to_string(), r#"{"a":0}"#);
    assert!(codec.decode(&nested(49)).is_ok());
    assert_eq!(codec.decode(&nested(50)).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(pruned(&plan, &nested(50)), None);
}

#[test]
fn a_skipped_time_is_checked_however_it_is_written() {
    let declarations =
        r#"import "google/protobuf/timestamp.proto"; message M { google.protobuf.Timestamp t = 1; int32 a = 2; }"#;
    let plan = plan(&Codec::new(PROTO3, declarations), Options::default(), &only(&["a"]));
    let decode = |time: &str| {
        let time = bytes(time);
        pruned(&plan, &[&[0x0a, time.len() as u8][..], &time, &[0x10, 7]].concat()).map(|json| json.to_string())
    };
    for time in ["", "08 01", "10 01", "08 81 01 10 81 01", "10 01 08 01", "08 ff ff ff ff ff ff ff ff ff 01"] {
        assert_eq!(decode(time).as_deref(), Some(r#"{"a":7}"#), "{time}");
    }
    for time in ["08", "08 81", "08 01 10", "08 01 10 81", "08 01 00", "08 ff ff ff ff ff ff ff ff ff 02"] {
        assert_eq!(decode(time), None, "{time}");
    }
}
