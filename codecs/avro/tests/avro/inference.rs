use fastrand::Rng;
use schemaduct_avro::{DecodeOptions, Decoder, EncodeOptions, Encoder, Inference, Schema, incompatibilities};
use schemaduct_value::{Limits, TreeSource};
use serde_json::{Value as Json, json};

use crate::{bytes, decode_with, encode_with, holder, quoted, refused, schema};

/// A subject under `autoRegister`. Each new version must be valid to apache-avro and read all earlier ones.
#[derive(Default)]
struct Subject {
    versions: Vec<Schema>,
}

impl Subject {
    /// The document after encoding and decoding it.
    fn send(&mut self, json: &str) -> Result<String, String> {
        let limits = Limits::default();
        let widened = Inference::new(limits).widen_for_json(self.versions.last(), json.as_bytes());
        if let Some(widened) = widened.map_err(|error| error.to_string())? {
            let text = widened.to_json(&limits).unwrap();
            apache_avro::Schema::parse_str(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
            let stored = Schema::parse(&text, [], &limits).unwrap();
            assert!(
                self.versions.iter().all(|earlier| incompatibilities(earlier, &stored, &limits).is_empty()),
                "{text}"
            );
            self.versions.push(stored);
        }
        let latest = self.versions.last().unwrap();
        let datum = encode_with(&mut Encoder::new(latest, EncodeOptions::default()), json)?;
        decode_with(&mut Decoder::new(latest, DecodeOptions::default()), &datum)
    }

    fn keeps(&mut self, documents: &[&str]) -> String {
        for json in documents.iter().map(|json| quoted(json)) {
            assert_eq!(self.send(&json), Ok(json));
        }
        self.versions.last().unwrap().to_json(&Limits::default()).unwrap().replace('"', "'")
    }
}

#[test]
fn a_shape_is_inferred_once() {
    let mut subject = Subject::default();
    let text = subject.keeps(&["{'n':1,'o':{'x':[0.5],'long':{}}}", "{'n':2,'o':{'x':[],'long':{}}}"]);
    let inner = "{'type':'record','name':'record.o','fields':[{'name':'x','type':{'type':'array','items':'double'}},\
        {'name':'long','type':{'type':'record','name':'record.o.long_','fields':[]}}]}";
    assert_eq!(
        text,
        format!(
            "{{'type':'record','name':'record','fields':[{{'name':'n','type':'long'}},{{'name':'o','type':{inner}}}]}}"
        )
    );
    assert_eq!(subject.versions.len(), 1);
}

#[test]
fn a_null_or_a_new_field_widens_the_last_schema() {
    let mut subject = Subject::default();
    let text = subject.keeps(&["{'n':1}", "{'n':null}", "{'n':2,'s':'x'}", "{'n':null,'s':null}"]);
    assert!(text.contains(
        "{'name':'n','type':['null','long'],'default':null},{'name':'s','type':['null','string'],'default':null}"
    ));
    assert_eq!(subject.versions.len(), 3);
}

#[test]
fn a_value_of_another_sort_gets_a_branch_and_is_not_converted() {
    let text = Subject::default().keeps(&["{'n':0.5}", "{'n':9007199254740993}", "{'n':'5'}", "{'n':2.0}", "{'n':2}"]);
    assert!(text.contains("['double','long','string']"), "{text}");
    assert_eq!(Subject::default().send("18446744073709551615"), Ok(quoted("'18446744073709551615'")));
    assert_eq!(Subject::default().send("0.10000000000000001"), Ok("0.1".into()));
    refused(Subject::default().send("[123456789012345678.91]"), "field [0]: \"123456789012345678.91\" has more digits");
    refused(Subject::default().send("1e-400"), "has more digits");
}

#[test]
fn keys_that_are_no_avro_names_are_kept() {
    let text = Subject::default().keeps(&["{'a-b':1,'a_b':2,'1st':3,'':4,'größe':{'x y':5}}"]);
    assert!(text.contains(
        "{'name':'a_b','type':'long','schemaduct.key':'a-b'},{'name':'a_b_2','type':'long','schemaduct.key':'a_b'}"
    ));
}

#[test]
fn a_written_schema_is_widened_with_its_attributes_kept() {
    let written = "{'type':'record','name':'n.R','fields':[{'name':'a','type':{'type':'map','values':'int'},'default':{},'doc':'A'}],'doc':'R'}";
    let mut subject = Subject { versions: vec![schema(written)] };
    assert_eq!(subject.keeps(&["{'a':{'k':1}}"]), written);
    assert_eq!(subject.keeps(&["{'a':{'k':4294967296}}"]), written.replace("'int'", "['int','long']"));
}

#[test]
fn typed_values_keep_their_types() {
    for (field_type, hex) in [
        ("'bytes'", "02 ff"),
        ("'float'", "00 00 c0 7f"),
        ("{'type':'long','logicalType':'timestamp-micros'}", "02"),
        ("{'type':'long','logicalType':'timestamp-nanos'}", "02"),
        ("{'type':'bytes','logicalType':'decimal','precision':38,'scale':2}", "02 01"),
    ] {
        let tree =
            Decoder::new(&schema(&holder(field_type)), DecodeOptions::default()).decode_value(&bytes(hex)).unwrap();
        let inferred = Inference::default().widen(None, &mut TreeSource::new(&tree)).unwrap().unwrap();
        assert_eq!(
            inferred.to_json(&Limits::default()).unwrap(),
            quoted(&holder(field_type)).replace("\"R\"", "\"record\"")
        );
    }
}

fn document(rng: &mut Rng, depth: usize) -> Json {
    match rng.usize(..if depth == 0 { 5 } else { 9 }) {
        0 => Json::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i64(..) | 1 << 60),
        3 => json!(rng.f64()),
        4 => json!(rng.choice(["", "5", "x"])),
        5 => (0..rng.usize(..3)).map(|_| document(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4))
            .map(|_| (rng.choice(["a", "long", "a-", "a_"]).unwrap(), document(rng, depth - 1)))
            .collect(),
    }
}

/// A record cannot tell a missing key from a null.
fn without_nulls(json: &Json) -> Json {
    match json {
        Json::Array(items) => items.iter().map(without_nulls).collect(),
        Json::Object(members) => members
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        _ => json.clone(),
    }
}

#[test]
fn any_stream_of_documents_is_kept() {
    for seed in 0..200 {
        let (mut rng, mut subject) = (Rng::with_seed(seed), Subject::default());
        for _ in 0..8 {
            let sent = json!({"d": document(&mut rng, 3)});
            let received = serde_json::from_str(&subject.send(&sent.to_string()).unwrap()).unwrap();
            assert_eq!(without_nulls(&received), without_nulls(&sent));
            let latest = subject.versions.last();
            assert!(Inference::default().widen_for_json(latest, sent.to_string().as_bytes()).unwrap().is_none());
        }
    }
}
