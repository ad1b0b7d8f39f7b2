//! Random schemas, and random messages for them, written without the codec.

use fastrand::Rng;
use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

const KEYS: &str = "int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string";
const OTHERS: &str = "double float bytes string E M0 M1 M2 M0 M1 M2";
const WELL_KNOWN: &str = "Timestamp Duration Int64Value StringValue BytesValue Struct ListValue FieldMask Empty Any";
const TEXTS: &[&str] = &["", "a", "b", "é\n\"\\", "東京🎉", "a text that is longer than a block of thirty-two bytes"];

/// The declarations of the messages `M0` to `M2`.
pub(crate) fn schema(rng: &mut Rng, proto2: bool) -> String {
    let mut text = String::new();
    for message in 0..3 {
        let mut numbers: Vec<u32> = (1..=20).chain([2047, 2048, 300_000, (1 << 29) - 1]).collect();
        rng.shuffle(&mut numbers);
        text += &format!("message M{message} {{\n");
        for (index, pair) in numbers.chunks(2).take(rng.usize(1..12)).enumerate() {
            let (name, number, of) = (format!("field_{index}_x"), pair[0], field_type(rng));
            let is_packable = KEYS.split(' ').any(|key| key == of) && of != "string";
            text += &match rng.u8(..10) {
                0 => format!("map<{}, {of}> {name} = {number};\n", word(rng, KEYS)),
                1 => format!(
                    "oneof k{index} {{ {of} {name} = {number}; {} b{index} = {}; }}\n",
                    field_type(rng),
                    pair[1]
                ),
                2 | 3 if is_packable => format!("repeated {of} {name} = {number} [packed = {}];\n", rng.bool()),
                2 | 3 => format!("repeated {of} {name} = {number};\n"),
                4 if proto2 => format!("optional group G{index} = {number} {{ optional {of} inner = 1; }}\n"),
                5.. if !proto2 => format!("{of} {name} = {number};\n"),
                _ => format!("optional {of} {name} = {number};\n"),
            };
        }
        text += "}\n";
    }
    text + "enum E { ZERO = 0; ONE = 1; FAR = 1000; BELOW = -1; }"
}

fn field_type(rng: &mut Rng) -> String {
    match rng.u8(..5) {
        0 | 1 => word(rng, KEYS).into(),
        2 | 3 => word(rng, OTHERS).into(),
        _ => format!("google.protobuf.{}", word(rng, WELL_KNOWN)),
    }
}

fn word(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

pub(crate) struct Producer<'a> {
    pub(crate) rng: &'a mut Rng,
    /// Whether fields are shuffled, given again, split, and packed against their declaration.
    pub(crate) untidy: bool,
}

impl Producer<'_> {
    pub(crate) fn message(&mut self, message: &MessageDescriptor, depth: usize) -> Vec<u8> {
        let mut out = Vec::new();
        match message.full_name().strip_prefix("google.protobuf.") {
            Some("Timestamp" | "Duration") => {
                for (number, value) in [(1, self.rng.u64(1..4_000_000_000)), (2, self.rng.u64(1..1000) * 1000)] {
                    encode_key(number, WireType::Varint, &mut out);
                    encode_varint(value, &mut out);
                }
            }
            Some("FieldMask") => delimited(1, b"some_path.x", &mut out),
            Some("Any") => {
                let packed = message.parent_pool().get_message_by_name("p.M2").unwrap();
                delimited(1, b"type.googleapis.com/p.M2", &mut out);
                delimited(2, &self.message(&packed, depth + 1), &mut out);
            }
            Some("Value") => {
                let kind = message.get_field(self.rng.u32(1..=6)).unwrap();
                self.value(&kind, depth, &mut out);
            }
            _ if message.is_map_entry() => message.fields().for_each(|field| self.value(&field, depth, &mut out)),
            _ if depth < 4 => return self.fields(message, depth),
            _ => {}
        }
        out
    }

    fn fields(&mut self, message: &MessageDescriptor, depth: usize) -> Vec<u8> {
        let mut pieces = Vec::new();
        for field in message.fields() {
            let most = if field.is_list() || field.is_map() || self.untidy { 3 } else { 1 };
            let count = self.rng.usize(..=most);
            let is_packable = field.is_list() && field.kind().wire_type() != WireType::LengthDelimited;
            if is_packable && if self.untidy { self.rng.bool() } else { field.is_packed() } {
                let (mut list, mut piece) = (Vec::new(), Vec::new());
                (0..count).for_each(|_| self.number(&field.kind(), &mut list));
                delimited(field.number(), &list, &mut piece);
                pieces.push(piece);
                if !self.untidy {
                    continue;
                }
            }
            for _ in 0..count {
                let mut piece = Vec::new();
                self.value(&field, depth, &mut piece);
                pieces.push(piece);
            }
        }
        if self.untidy {
            self.rng.shuffle(&mut pieces);
        }
        pieces.concat()
    }

    fn value(&mut self, field: &FieldDescriptor, depth: usize, out: &mut Vec<u8>) {
        match field.kind() {
            Kind::Message(group) if field.is_group() => {
                encode_key(field.number(), WireType::StartGroup, out);
                out.extend(self.message(&group, depth + 1));
                encode_key(field.number(), WireType::EndGroup, out);
            }
            Kind::Message(message) => delimited(field.number(), &self.message(&message, depth + 1), out),
            Kind::String | Kind::Bytes => delimited(field.number(), self.rng.choice(TEXTS).unwrap().as_bytes(), out),
            kind => {
                encode_key(field.number(), kind.wire_type(), out);
                self.number(&kind, out);
            }
        }
    }

    fn number(&mut self, kind: &Kind, out: &mut Vec<u8>) {
        let bits = (self.rng.i64(..) >> self.rng.u32(..80).min(63)) as u64;
        let real = (bits as i64) as f64 / 1000.0;
        match (kind, kind.wire_type()) {
            (Kind::Double, _) => out.extend(real.to_le_bytes()),
            (Kind::Float, _) => out.extend((real as f32).to_le_bytes()),
            (Kind::Enum(values), _) => {
                let value = values.values().nth(self.rng.usize(..values.values().len())).unwrap();
                encode_varint(value.number() as u64, out);
            }
            (_, WireType::Varint) => encode_varint(bits, out),
            (_, WireType::ThirtyTwoBit) => out.extend((bits as u32).to_le_bytes()),
            _ => out.extend(bits.to_le_bytes()),
        }
    }
}

fn delimited(number: u32, content: &[u8], out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(content.len() as u64, out);
    out.extend(content);
}

/// Changes, adds or removes a byte, or cuts the end off.
pub(crate) fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    match rng.u8(..5) {
        0 => bytes.truncate(at),
        1 if at < bytes.len() => drop(bytes.remove(at)),
        2 | 3 if at < bytes.len() => bytes[at] ^= 1 << rng.u8(..8),
        _ => bytes.insert(at, rng.u8(..)),
    }
}
