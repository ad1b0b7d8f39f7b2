//! The least program that does a pipeline's job: one thread, records converted where they were read, large writes.

use std::fs::File;
use std::io::{Read, Write};

use crate::{Codec, Result, split_prefixed, write_prefixed};

const CHUNK: usize = 1 << 17;

/// Registry frames to JSON lines, or the reverse. The schemas have the IDs 1, 2 and so on; encoding uses the first.
pub(crate) fn convert<C: Codec>(direction: &str, input: &str, output: &str, schemas: &[String]) -> Result<()> {
    let mut codecs = schemas.iter().map(|stem| C::open(stem.as_ref())).collect::<Result<Vec<_>>>()?;
    let (input, output) = (File::open(input)?, File::options().append(true).create(true).open(output)?);
    match direction {
        "decode" => each_record(input, output, split_prefixed, |frame, out| {
            let ([0, id @ ..], rest) = frame.split_first_chunk::<5>().ok_or("short frame")? else {
                return Err("unknown magic byte".into());
            };
            let codec = codecs.get_mut((u32::from_be_bytes(*id) as usize).wrapping_sub(1)).ok_or("unknown ID")?;
            codec.decode_json(rest.strip_prefix(C::MESSAGE_INDEXES).ok_or("not the first message")?, out)?;
            out.push(b'\n');
            Ok(())
        }),
        "encode" => each_record(input, output, split_line, |json, out| {
            write_prefixed(out, |out| {
                out.extend_from_slice(&[0, 0, 0, 0, 1]);
                out.extend_from_slice(C::MESSAGE_INDEXES);
                codecs[0].encode_json(json, out)
            })
        }),
        _ => Err(format!("unknown direction {direction}").into()),
    }
}

fn each_record(
    mut input: File,
    mut output: File,
    split: impl Fn(&[u8]) -> Option<(&[u8], &[u8])>,
    mut convert: impl FnMut(&[u8], &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (mut buffer, mut kept, mut out) = (vec![0; CHUNK], 0, Vec::new());
    loop {
        let end = kept + input.read(&mut buffer[kept..])?;
        if end == kept {
            return if kept == 0 { Ok(()) } else { Err("the input ends inside a record".into()) };
        }
        let mut unread = &buffer[..end];
        while let Some((record, rest)) = split(unread) {
            convert(record, &mut out)?;
            unread = rest;
        }
        output.write_all(&out)?;
        out.clear();
        kept = unread.len();
        buffer.copy_within(end - kept..end, 0);
        if kept == buffer.len() {
            buffer.resize(2 * kept, 0);
        }
    }
}

#[inline]
fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', bytes).map(|end| (&bytes[..end], &bytes[end + 1..]))
}
