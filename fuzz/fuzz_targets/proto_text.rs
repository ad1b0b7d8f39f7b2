//! A message and the text of its `.proto` file, separated by `|`. An edition goes through the rewriter.
#![no_main]

use schemaduct_fuzz::protobuf::Protobuf;
use schemaduct_fuzz::{LIMITS, check_read, decode};
use schemaduct_protobuf::{Options, Plan, Position, Schema, SchemaError};
use schemaduct_value::varint;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == b'|');
    let (Some(message), Some(Ok(text))) = (parts.next(), parts.next().map(str::from_utf8)) else { return };
    let schema = match Schema::compile("fuzz.proto", text, &[], &LIMITS) {
        Ok(schema) => schema,
        Err(SchemaError::File { position: Some(Position { line, .. }), message, .. }) => {
            return assert!((1..=text.split('\n').count()).contains(&line), "line {line}: {message}");
        }
        Err(_) => return,
    };
    let Some(from_text) = plan(&schema) else { return };
    check_read(&mut Protobuf::new(&from_text), message);

    // The file's descriptor, which names its edition without any rewriting, must mean the same.
    let descriptor = schema.serialized(schema.root());
    let mut set = vec![0x0a];
    varint::write(&mut set, descriptor.len() as u64);
    set.extend(descriptor);
    let from_descriptor = plan(&Schema::from_descriptor_set(&set, &LIMITS).unwrap()).unwrap();
    let json = |plan| decode(&mut Protobuf::new(plan), message).map(|(json, _)| json);
    assert_eq!(json(&from_text), json(&from_descriptor));
});

fn plan(schema: &Schema) -> Option<Plan> {
    Plan::new(schema, &schema.message_at(&[0]).ok()?, Options { limits: LIMITS, ..Options::default() }).ok()
}
