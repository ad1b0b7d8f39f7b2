//! A letter that chooses a framing, a byte that says in what pieces the file arrives, and the file.
#![no_main]

// The connectors expose framings only as files, which cannot be made to arrive in chosen pieces.
#[path = "../../host/connectors/src/framing/lines.rs"]
mod lines;
#[path = "../../host/connectors/src/framing/prefixed.rs"]
mod prefixed;
#[allow(dead_code, reason = "only the file source has use for some of it")]
#[path = "../../host/connectors/src/framing/split.rs"]
mod split;

use std::sync::Arc;

use schemaduct_sdk::{Batch, Part, Stream};
use schemaduct_value::varint;

const LIMIT: usize = 200;

type Message = Option<Vec<u8>>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let &[letter, piece, ref file @ ..] = input else { return };
    let framing = letter.wrapping_sub(b'a') % 5;
    let (messages, is_sound) = read(framing, file, usize::MAX);
    assert_eq!(read(framing, file, usize::from(piece) + 1), (messages.clone(), is_sound));
    assert!(messages.iter().flatten().all(|message| message.len() <= LIMIT));

    if is_sound {
        let again: Vec<_> = messages.iter().flat_map(|message| frame(framing, message)).collect();
        // Lines are written after a byte order mark, in case the first begins with one of its own.
        let mark = if framing == 0 { "\u{feff}".as_bytes() } else { &[] };
        assert_eq!(read(framing, &[mark, &again].concat(), usize::MAX), (messages, true));
    }
});

fn frame(framing: u8, message: &Message) -> Vec<u8> {
    let Some(message) = message else { return vec![0xff; 4] };
    let mut length = Vec::new();
    match framing {
        0 => return [message, &b"\r\n"[..]].concat(),
        1 => return (base64_simd::STANDARD.encode_to_string(message) + "\n").into(),
        2 => length.extend((message.len() as u32).to_be_bytes()),
        3 => varint::write(&mut length, message.len() as u64),
        _ => {}
    }
    [&length[..], message].concat()
}

/// The messages up to the first fault, and whether there was none.
fn read(framing: u8, file: &[u8], piece: usize) -> (Vec<Message>, bool) {
    let mut splitter = match framing {
        0 => split::by(lines::Lines::default(), LIMIT),
        1 => split::by(lines::Base64::default(), LIMIT),
        2 => split::by(prefixed::LengthPrefixed, LIMIT),
        3 => split::by(prefixed::Varint, LIMIT),
        _ => split::by(split::Whole::default(), LIMIT),
    };
    let (stream, mut batch) = (Arc::new(Stream::new(Default::default())), Batch::default());
    let (mut messages, mut carry) = (Vec::new(), Vec::new());
    for piece in file.chunks(piece).chain([&[][..]]) {
        batch.clear();
        let mut loader = batch.load(&stream);
        loader.input().extend([&carry, piece].concat());
        let rest = splitter.split(&mut loader, piece.is_empty()).map(|split| loader.input()[split.consumed..].to_vec());
        let readable = batch.rows().filter(|row| row.failure().is_none());
        messages.extend(readable.map(|row| row.data(Part::After).bytes().map(<[u8]>::to_vec)));
        let Ok(rest) = rest else { return (messages, false) };
        carry = rest;
    }
    assert!(carry.is_empty());
    (messages, true)
}
