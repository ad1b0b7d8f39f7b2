//! Finds the brackets of JSON text without parsing it, a block of bytes at a time.

use wide::u8x32;

const BLOCK: usize = 32;

/// A place in JSON text, which may still be growing. The text is not checked: if it is invalid, the results are
/// meaningless but within bounds.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonScanner {
    /// How many bytes have been scanned.
    pub scanned: usize,
    is_in_string: bool,
    /// Whether the next byte follows a backslash.
    is_escaped: bool,
}

/// Where the JSON object or list that opens at `start` ends, or else the end of the text.
#[inline]
pub fn json_container_end(json: &[u8], start: usize) -> usize {
    let (mut scanner, mut depth) = (JsonScanner { scanned: start, ..JsonScanner::default() }, 0_isize);
    let end = scanner.find::<false>(json, |at, _| {
        depth += if matches!(json[at], b'{' | b'[') { 1 } else { -1 };
        (depth == 0).then_some(at + 1)
    });
    end.unwrap_or(json.len())
}

impl JsonScanner {
    /// Calls `visit` for each bracket that is outside a string, and with `LINE_BREAKS` for each line break too, until it
    /// gives a result. `visit` gets the position, and whether that is inside a string.
    ///
    /// If there is no result, the scan can go on once `json` has grown.
    #[inline(always)]
    pub fn find<const LINE_BREAKS: bool>(
        &mut self,
        json: &[u8],
        mut visit: impl FnMut(usize, bool) -> Option<usize>,
    ) -> Option<usize> {
        while self.scanned < json.len() {
            // In most blocks, only the number of quotes matters.
            if let Some(&bytes) = json[self.scanned..].first_chunk()
                && let bytes = u8x32::from_array(bytes)
                && !self.is_escaped
                && !any_bracket_or_backslash(bytes)
                && (!LINE_BREAKS || bits(bytes, b'\n') == 0)
            {
                self.is_in_string ^= bits(bytes, b'"').count_ones() % 2 == 1;
                self.scanned += BLOCK;
                continue;
            }
            let len = BLOCK.min(json.len() - self.scanned);
            let (bytes, shift) = block(json, self.scanned);
            let equal = |bytes: u8x32, byte| (u64::from(bits(bytes, byte)) >> shift) & ((1 << len) - 1);
            let strings = self.strings(equal(bytes, b'"'), equal(bytes, b'\\'), len);

            // Square and curly brackets differ in one bit.
            let folded = bytes | u8x32::splat(0x20);
            let mut found = (equal(folded, b'{') | equal(folded, b'}')) & !strings;
            if LINE_BREAKS {
                found |= equal(bytes, b'\n');
            }
            while found != 0 {
                let offset = found.trailing_zeros() as usize;
                if let Some(result) = visit(self.scanned + offset, strings >> offset & 1 == 1) {
                    return Some(result);
                }
                found &= found - 1;
            }
            self.scanned += len;
        }
        None
    }

    /// A bit for each of the next `len` bytes that is inside a string, given those of its quotes and backslashes.
    #[inline(always)]
    fn strings(&mut self, quotes: u64, mut backslashes: u64, len: usize) -> u64 {
        let mut escaped = u64::from(self.is_escaped);
        backslashes &= !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            escaped |= first << 1;
            backslashes &= !(first | first << 1);
        }
        // A byte is in a string if the quotes up to it are odd in number.
        let quotes = (quotes & !escaped) ^ u64::from(self.is_in_string);
        let strings = [1, 2, 4, 8, 16].into_iter().fold(quotes, |odd, distance| odd ^ odd << distance);
        (self.is_escaped, self.is_in_string) = (escaped >> len != 0, strings >> (len - 1) & 1 == 1);
        strings
    }
}

/// A block that holds the bytes from `at` on, and how many bytes it has in front of them.
#[inline(always)]
fn block(json: &[u8], at: usize) -> (u8x32, usize) {
    if let Some(bytes) = json[at..].first_chunk() {
        (u8x32::from_array(*bytes), 0)
    } else if let Some(bytes) = json.last_chunk() {
        (u8x32::from_array(*bytes), at + BLOCK - json.len())
    } else {
        let mut bytes = [0; BLOCK];
        bytes[..json.len()].copy_from_slice(json);
        (u8x32::from_array(bytes), at)
    }
}

/// These differ from `{`, `|` and `}` in one bit at most, so a `|` counts too.
#[inline(always)]
fn any_bracket_or_backslash(bytes: u8x32) -> bool {
    let offset = (bytes | u8x32::splat(0x20)) - u8x32::splat(b'{');
    offset.min(u8x32::splat(2)).simd_eq(offset).to_bitmask() != 0
}

#[inline(always)]
fn bits(bytes: u8x32, byte: u8) -> u32 {
    bytes.simd_eq(u8x32::splat(byte)).to_bitmask()
}
