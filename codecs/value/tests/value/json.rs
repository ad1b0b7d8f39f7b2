use proptest::prelude::*;
use schemaduct_value::{ErrorKind, JsonSource, Label, Limits, Source, Span, Value};

use crate::{parsed, printed, seeded};

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-z ]{0,70}",
        "[a-z\"\\\\\n\u{1}\u{1f}\u{7f}é東🎉]{0,70}",
        "[a-z]{0,40}[\"é\n][a-z]{0,40}",
        any::<String>()
    ]
}

fn document() -> impl Strategy<Value = serde_json::Value> {
    use serde_json::Value as Json;
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<u64>().prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        text().prop_map(Json::from),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn documents_print_as_serde_json_prints_them(document in document()) {
        let compact = document.to_string();
        prop_assert_eq!(&parsed(&compact).to_string(), &compact);
        prop_assert_eq!(&parsed(&format!("\u{feff} {document:#}\r\n")).to_string(), &compact);
    }

    #[test]
    fn damaged_documents_get_the_verdict_of_serde_json(
        document in document(),
        place: prop::sample::Index,
        patch in prop::collection::vec(prop::sample::select(&b" \"\\,:[]{}0-.eu\n\xff\xc3tn"[..]), 0..3),
        cut in 0..3_usize,
    ) {
        let mut json = document.to_string().into_bytes();
        let at = place.index(json.len());
        json.splice(at..json.len().min(at + cut), patch);
        let theirs = serde_json::from_slice::<serde_json::Value>(&json);
        prop_assume!(!theirs.as_ref().is_err_and(|error| error.to_string().contains("number out of range")));
        let ours = Value::from_json(&json, &Limits::default());
        prop_assert_eq!(ours.is_ok(), theirs.is_ok(), "{}", String::from_utf8_lossy(&json));
        let mut source = JsonSource::new(&json);
        let skipped = source.skip(0, &Limits::default()).and_then(|()| source.finish());
        prop_assert_eq!(skipped.is_ok(), theirs.is_ok());
    }

    #[test]
    fn a_string_that_is_only_checked_ends_where_serde_json_ends_it(
        pieces in prop::collection::vec(prop::sample::select(vec![r"\\", r#"\""#, r"\n", r"\/", r"\u0041", "n"]), 0..90),
        ending in r#"[\\"nx\t]{0,4}"#,
    ) {
        let json = format!(r#"["{}{ending}","\\"]"#, pieces.concat());
        let mut source = JsonSource::new(json.as_bytes());
        let skipped = source.skip(0, &Limits::default()).and_then(|()| source.finish());
        prop_assert_eq!(skipped.is_ok(), serde_json::from_str::<serde_json::Value>(&json).is_ok());
    }

    #[test]
    fn long_strings_read_the_same_with_any_escapes(texts in prop::collection::vec((text(), any::<bool>()), 0..6)) {
        let spell = |(text, as_units): &(String, bool)| match as_units {
            true => text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
            false => serde_json::to_string(text).map(|quoted| quoted[1..quoted.len() - 1].to_owned()).unwrap(),
        };
        let (value, whole) = (parsed(&format!("\"{}\"", String::from_iter(texts.iter().map(spell)))), String::from_iter(texts.iter().map(|text| &*text.0)));
        prop_assert_eq!(value.as_str(), Some(&*whole));
        prop_assert_eq!(value.to_string(), serde_json::to_string(&whole).unwrap());
    }

    #[test]
    fn what_follows_a_string_on_the_wire_is_not_part_of_it(text in text(), after: Vec<u8>) {
        let padded = [text.as_bytes(), &after].concat();
        let json = printed(|sink| sink.string(Span::prefix(&padded, text.len()).unwrap()).unwrap());
        prop_assert_eq!(json, serde_json::to_string(&text).unwrap());
    }

    #[test]
    fn invalid_utf8_is_found_anywhere(before in text(), after in text()) {
        let bytes = [before.as_bytes(), b"\xc3(", after.as_bytes()].concat();
        prop_assert!(schemaduct_value::JsonSink::new(&mut Vec::new()).string((&bytes).into()).is_err());
    }

    #[test]
    fn a_guessed_key_matches_only_itself(key in text(), other in text(), value in "[0-9]{1,40}") {
        let json = format!("{{{}:{value}}}", serde_json::to_string(&key).unwrap());
        for guess in [other, format!("{key}x"), key.clone()] {
            let mut source = JsonSource::new(json.as_bytes());
            let mut object = source.begin_object().unwrap();
            prop_assert_eq!(source.next_key_is(&mut object, &Label::new(&guess, 0)), guess == key);
        }
    }
}

#[test]
fn escapes_are_read() {
    assert_eq!(parsed(r#""\u00e9\ud83d\ude00\/\b\f""#).as_str(), Some("é😀/\u{8}\u{c}"));
    for half in [r#""\ud83d""#, r#""\ude00""#, r#""\ud83d\u0041""#] {
        assert!(Value::from_json(half.as_bytes(), &Limits::default()).unwrap_err().message().contains("surrogate"));
    }
}

#[test]
fn numbers_keep_their_digits() {
    let json = "[-0,0.10,1E400,18446744073709551615,18446744073709551616,-9223372036854775808]";
    assert_eq!(parsed(json).to_string(), json);
}

#[test]
fn an_error_names_the_path_and_the_offset() {
    let error = Value::from_json(br#"{"a":[1,{"b c":nul}]}"#, &Limits::default()).unwrap_err();
    assert_eq!(error.to_string(), r#"field a[1]["b c"]: invalid JSON: expected a value, found "nul}]}" (at byte 15)"#);
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| Value::from_json(("[".repeat(depth) + &"]".repeat(depth)).as_bytes(), &Limits::default());
    assert!(nested(100).is_ok());
    let error = nested(100_000).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().contains("limits.nesting") && error.to_string().len() < 200, "{error}");
}
