//! A framed message, which is read in each wire format: whole, and cut into a schema header and a body.
#![no_main]

use schemaduct_serdes::Scratch;
use schemaduct_serdes::wire::{Apicurio, Frame, Framer, Inflater, Layout, SchemaHeaders, Side, WireFormat, is_framed};

const MAX_INFLATED_BYTES: usize = 1 << 16;
const LAYOUTS: [Layout; 6] = [
    Layout::Confluent,
    Layout::Glue { compress: false },
    Layout::Glue { compress: true },
    Layout::Apicurio(Apicurio::V2),
    Layout::Apicurio(Apicurio::V3),
    Layout::Apicurio(Apicurio { has_indexes: true, ..Apicurio::V3 }),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (header, body) = input.split_at(input.last().map_or(0, |&last| usize::from(last) % input.len()));
    for wire in LAYOUTS.map(WireFormat::from) {
        check(wire, input, None);
        for name in ["__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId"] {
            check(wire, body, SchemaHeaders::find(Side::Value, [(name.as_bytes(), Some(header))]));
        }
    }
});

fn check(wire: WireFormat, data: &[u8], headers: Option<SchemaHeaders<'_>>) {
    let headers = headers.as_ref();
    let parsed = wire.parse(data, headers);
    assert_eq!(wire.schema_id(data, headers), parsed.as_ref().ok().map(|frame| frame.id));
    assert!(parsed.is_err() || is_framed(data, headers));
    let mut inflater = Inflater::default();
    match parsed.and_then(|frame| frame.inflated(&mut inflater, MAX_INFLATED_BYTES)) {
        Ok(frame) => [false, true].into_iter().for_each(|is_protobuf| rewrite(wire, frame, is_protobuf)),
        Err(error) => assert!(wire.advise(error, data, headers).fails_record()),
    }
}

/// Writes the frame again, and checks that this reads as the same.
fn rewrite(wire: WireFormat, frame: Frame<'_>, is_protobuf: bool) {
    let (selector, body) = match frame.protobuf() {
        _ if !is_protobuf => (None, frame.body()),
        Ok((selector, body)) => (Some(selector), body),
        Err(_) => return,
    };
    // An ID that Java would take for a negative one is read, but not written.
    let Ok(framer) = Framer::with_selector(wire, frame.id, selector, frame.placement) else {
        return assert!(frame.id.number().is_some_and(|number| i32::try_from(number).is_err()));
    };
    let (mut data, mut inflater) = (Vec::new(), Inflater::default());
    framer.write(body, &mut data, &mut Scratch::default());
    let headers = framer.headers(Side::Value).map(|(name, value)| (name.as_bytes(), Some(value)));
    let again = wire.parse(&data, SchemaHeaders::find(Side::Value, headers).as_ref()).unwrap();
    let again = again.inflated(&mut inflater, MAX_INFLATED_BYTES).unwrap();
    assert_eq!((again.id, again.placement), (frame.id, frame.placement));
    match selector {
        Some(selector) => assert_eq!(again.protobuf().unwrap(), (selector, body)),
        None => assert_eq!(again.body(), body),
    }
}
