use std::collections::HashMap;

use wide::u8x16;

use crate::span::block_at;
use crate::{JsonSink, Sink, Text};

/// A name from a schema (a field, an enum symbol, a union branch), prepared once for printing and matching.
#[derive(Clone, Debug)]
pub struct Label {
    /// The beginning of `json`, padded with zeros.
    head: [u8; Self::HEAD],
    /// The name as an object key: `"name":`.
    json: Box<[u8]>,
    text: Text,
    index: usize,
}

impl Label {
    const HEAD: usize = 32;

    /// The label of the field or symbol at `index` in its declaration.
    pub fn new(name: &str, index: usize) -> Self {
        let mut json = Vec::with_capacity(name.len() + 2 * Self::HEAD);
        JsonSink::new(&mut json).str(name);
        json.push(b':');
        let head = std::array::from_fn(|at| json.get(at).copied().unwrap_or(0));
        Self { head, json: json.into(), text: name.into(), index }
    }

    /// The name.
    #[inline]
    pub fn text(&self) -> &Text {
        &self.text
    }

    /// The position among the record's fields or the enum's symbols.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(crate) fn json(&self) -> &[u8] {
        &self.json
    }

    /// [`Self::json`] as one block, if it fits.
    #[inline(always)]
    pub(crate) fn head(&self) -> Option<&[u8; Self::HEAD]> {
        (self.json.len() <= Self::HEAD).then_some(&self.head)
    }

    /// Whether `input` has exactly [`Self::json`] at `at`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_at(&self, input: &[u8], at: usize) -> bool {
        let equal = |block: [u8; 16], from| {
            u8x16::from_array(block).simd_eq(u8x16::from_array(block_at(&self.head, from))).to_bitmask()
        };
        let rest = input.get(at..).unwrap_or_default();
        match rest.first_chunk::<{ Self::HEAD }>() {
            Some(block) if self.json.len() <= Self::HEAD => {
                let mask = equal(block_at(block, 0), 0) | equal(block_at(block, 16), 16) << 16;
                mask.trailing_ones() as usize >= self.json.len()
            }
            _ if self.json.len() <= 16 => equal(block_at(input, at), 0).trailing_ones() as usize >= self.json.len(),
            _ => rest.starts_with(&self.json),
        }
    }
}

/// Finds a field or symbol by name, for input that does not come in the expected order.
#[derive(Clone, Debug, Default)]
pub struct NameIndex(HashMap<Box<[u8]>, usize, foldhash::fast::RandomState>);

impl NameIndex {
    /// Adds a name. Returns false, and changes nothing, if it is there already.
    pub fn insert(&mut self, name: &str, index: usize) -> bool {
        let is_new = !self.0.contains_key(name.as_bytes());
        self.0.entry(name.as_bytes().into()).or_insert(index);
        is_new
    }

    /// The index that `name` was added with.
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<usize> {
        self.0.get(name).copied()
    }
}
