//! Puts the values of a message in the order of its fields.

/// Scratch space for a counting sort, which unlike comparisons has no branch that shuffled input makes unpredictable.
#[derive(Debug)]
pub(crate) struct Sorter<T> {
    starts: Vec<u16>,
    copy: Vec<T>,
}

/// A value of a field.
pub(crate) trait Placed: Copy {
    /// The position of the field in its message.
    fn position(self) -> usize;
    /// Orders by position, and then, if that matters, as the values arrived.
    fn rank(self) -> u64;
}

impl<T: Placed> Sorter<T> {
    /// Sorts values that are in order of arrival, and whose positions are at most `last`. Returns whether any
    /// two of them have the same position.
    #[inline]
    pub(crate) fn sort(&mut self, values: &mut [T], last: usize) -> bool {
        if values.len() < 2 {
            return false;
        }
        // Counting takes time for every field, set or not, and a second copy of the values.
        if last > 8 * values.len() || values.len() > u16::MAX.into() {
            values.sort_unstable_by_key(|value| value.rank());
            return values.windows(2).any(|pair| pair[0].position() == pair[1].position());
        }
        self.starts.clear();
        self.starts.resize(last + 1, 0);
        self.copy.clear();
        self.copy.extend(values.iter().inspect(|value| self.starts[value.position()] += 1));
        let (mut total, mut counts) = (0, 0);
        for start in &mut self.starts {
            counts |= *start;
            total += std::mem::replace(start, total);
        }
        for value in &self.copy {
            let start = &mut self.starts[value.position()];
            values[usize::from(*start)] = *value;
            *start += 1;
        }
        counts > 1
    }
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { starts: Vec::new(), copy: Vec::new() }
    }
}
