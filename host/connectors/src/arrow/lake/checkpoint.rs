//! A finished commit, stored in the names of empty files: `N.offsets.CRC.COUNT.INDEX.DATA`.
//!
//! Polars refuses a directory in which any file has content and is not Parquet, whatever its name. It skips empty ones.

use std::collections::BTreeMap;
use std::io::Read;

use base64_simd::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};

/// It sorts after `commit`, which it replaces.
const KIND: &str = "offsets.";
/// As Base64, and with the rest of a name, these stay well below the 255 bytes that a name may have.
const PART_BYTES: usize = 135;

/// The names that hold `content`, each of which begins with `number` and a dot.
pub(super) fn encode(number: &str, content: &[u8]) -> Vec<String> {
    let mut data = Vec::new();
    DeflateEncoder::new(content, Compression::best()).read_to_end(&mut data).expect("it reads from memory");
    let (crc, count) = (crc32fast::hash(&data), data.len().div_ceil(PART_BYTES));
    let parts = data.chunks(PART_BYTES).map(|part| URL_SAFE_NO_PAD.encode_to_string(part)).enumerate();
    parts.map(|(index, part)| format!("{number}.{KIND}{crc:08x}.{count}.{index}.{part}")).collect()
}

/// `name` is without its number.
pub(super) fn is_part(name: &str) -> bool {
    name.starts_with(KIND)
}

/// The content, if `names`, which are without their number, have all of it.
pub(super) fn decode(names: &[&str]) -> Option<Vec<u8>> {
    // Writers of different versions may compress one commit differently.
    let mut copies = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (copy, index, part) in names.iter().filter_map(|name| parse(name)) {
        copies.entry(copy).or_default().insert(index, part);
    }
    copies.into_iter().find_map(|((crc, count), parts)| {
        let data: Vec<_> = (parts.len() == count).then(|| parts.into_values().flatten().collect())?;
        let mut content = Vec::new();
        (crc32fast::hash(&data) == crc && DeflateDecoder::new(&*data).read_to_end(&mut content).is_ok())
            .then_some(content)
    })
}

/// The CRC and the count, which all parts of a copy share, and this part's index and bytes.
fn parse(name: &str) -> Option<((u32, usize), usize, Vec<u8>)> {
    let [crc, count, index, part] = name.strip_prefix(KIND)?.split('.').collect::<Vec<_>>()[..] else { return None };
    let copy = (u32::from_str_radix(crc, 16).ok()?, count.parse().ok()?);
    Some((copy, index.parse().ok()?, URL_SAFE_NO_PAD.decode_to_vec(part).ok()?))
}
