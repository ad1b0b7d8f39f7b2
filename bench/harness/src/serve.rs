//! The worker's side of the protocol that `driver/workers.py` describes.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{fs, io};

use crate::{Codec, Result, split_prefixed, write_prefixed};

pub(crate) fn serve<C: Codec>() -> Result<()> {
    let mut case = None;
    answer_each(|request| answer::<C>(request, &mut case))
}

pub(crate) fn answer_each(mut answer: impl FnMut(&str) -> Result<f64>) -> Result<()> {
    for line in io::stdin().lines() {
        match answer(&line?) {
            Ok(reply) => println!("ok {reply}"),
            Err(error) => println!("error {}", error.to_string().replace('\n', " ")),
        }
    }
    Ok(())
}

fn answer<C: Codec>(request: &str, case: &mut Option<Case<C>>) -> Result<f64> {
    match (&request.split('\t').collect::<Vec<_>>()[..], case) {
        (["open", direction, schema, input], case) => *case = Some(Case::open(direction, schema, input)?),
        (["dump", file], Some(case)) => fs::write(file, case.dump()?)?,
        (["time", milliseconds], Some(case)) => return case.time(Duration::from_millis(milliseconds.parse()?)),
        _ => return Err(format!("unexpected request: {request}").into()),
    }
    Ok(0.0)
}

struct Case<C: Codec> {
    codec: C,
    direction: Direction<C::Value>,
    messages: Vec<Vec<u8>>,
}

enum Direction<V> {
    ToJson,
    FromJson,
    ToValue,
    FromValue(Vec<V>),
}

impl<C: Codec> Case<C> {
    fn open(direction: &str, schema: &str, input: &str) -> Result<Self> {
        let (mut codec, messages) = (C::open(schema.as_ref())?, read_messages(input)?);
        let direction = match direction {
            "to-json" => Direction::ToJson,
            "from-json" => Direction::FromJson,
            "to-value" => Direction::ToValue,
            "from-value" => {
                Direction::FromValue(messages.iter().map(|m| codec.decode_value(m)).collect::<Result<_>>()?)
            }
            _ => return Err(format!("unknown direction {direction}").into()),
        };
        Ok(Self { codec, direction, messages })
    }

    fn dump(&mut self) -> Result<Vec<u8>> {
        let (codec, mut out) = (&mut self.codec, Vec::new());
        for message in &self.messages {
            write_prefixed(&mut out, |out| match self.direction {
                Direction::ToJson => codec.decode_json(message, out),
                Direction::FromJson => codec.encode_json(message, out),
                _ => codec.decode_value(message).and_then(|value| codec.encode_value(&value, out)),
            })?;
        }
        Ok(out)
    }

    fn time(&mut self, at_least: Duration) -> Result<f64> {
        let (codec, messages) = (&mut self.codec, &self.messages);
        match &self.direction {
            Direction::ToJson => passes(messages, at_least, |message, out| codec.decode_json(message, out)),
            Direction::FromJson => passes(messages, at_least, |json, out| codec.encode_json(json, out)),
            Direction::ToValue => {
                passes(messages, at_least, |message, _| codec.decode_value(message).map(|v| drop(black_box(v))))
            }
            Direction::FromValue(values) => passes(values, at_least, |value, out| codec.encode_value(value, out)),
        }
    }
}

pub(crate) fn read_messages(path: &str) -> Result<Vec<Vec<u8>>> {
    let bytes = fs::read(path)?;
    let messages = std::iter::successors(split_prefixed(&bytes), |(_, rest)| split_prefixed(rest));
    Ok(messages.map(|(message, _)| message.to_vec()).collect())
}

/// Nanoseconds an item, over whole passes.
#[inline(never)]
pub(crate) fn passes<T>(
    items: &[T],
    at_least: Duration,
    mut convert: impl FnMut(&T, &mut Vec<u8>) -> Result<()>,
) -> Result<f64> {
    let (mut out, mut done, start) = (Vec::with_capacity(1 << 16), 0, Instant::now());
    while done == 0 || start.elapsed() < at_least {
        for item in items {
            out.clear();
            convert(item, &mut out)?;
            black_box(&out);
        }
        done += items.len();
    }
    Ok(start.elapsed().as_nanos() as f64 / done as f64)
}
