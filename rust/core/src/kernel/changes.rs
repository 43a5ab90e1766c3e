//! Sparse vectors of 0 and ±1: the units that were switched on or off.

use super::Isa;

/// For each of several sums, a list of rows to add and one of rows to take away.
#[derive(Default)]
pub(crate) struct Changes {
    /// Scratch past the end of the last list.
    entries: Vec<u32>,
    ends: Vec<usize>,
}

impl Changes {
    pub(crate) fn clear(&mut self) {
        self.ends.clear();
    }

    #[inline(always)]
    fn filled(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Adds the lists of the bits that differ between `old` and `new`.
    #[inline(always)]
    pub(crate) fn push_difference(&mut self, isa: Isa, old: &[u64], new: &[u64]) {
        let mut filled = self.filled();
        if self.entries.len() < filled + 64 * (old.len() + 1) {
            self.entries.resize(filled + 64 * old.len() + 4096, 0);
        }
        for (from, to) in [(old, new), (new, old)] {
            for (word, (&from, &to)) in from.iter().zip(to).enumerate() {
                isa.list_bits(to & !from, 64 * word as u32, &mut self.entries[filled..][..64]);
                filled += (to & !from).count_ones() as usize;
            }
            self.ends.push(filled);
        }
    }

    /// Adds the lists for rows that are switched on.
    pub(crate) fn push_rows(&mut self, rows: impl Iterator<Item = usize>) {
        self.entries.truncate(self.filled());
        self.entries.extend(rows.map(|row| row as u32));
        self.ends.extend([self.entries.len(); 2]);
    }

    /// The rows to add to a sum, and those to take away.
    #[inline(always)]
    pub(crate) fn lists(&self, index: usize) -> [&[u32]; 2] {
        let start = if index == 0 { 0 } else { self.ends[2 * index - 1] };
        let (middle, end) = (self.ends[2 * index], self.ends[2 * index + 1]);
        [&self.entries[start..middle], &self.entries[middle..end]]
    }
}
