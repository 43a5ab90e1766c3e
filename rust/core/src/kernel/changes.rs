//! Sparse vectors of 0 and ±1: the units that were switched on or off.

use super::Isa;

/// A row to add, or to take away if the top bit is set.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Change(u32);

impl Change {
    #[inline(always)]
    pub(crate) fn row(self) -> usize {
        (self.0 & 0x7fff_ffff) as usize
    }

    #[inline(always)]
    pub(crate) fn sign(self) -> f32 {
        f32::from_bits(1f32.to_bits() | self.0 & 1 << 31)
    }

    /// All ones if the row is taken away, else zero.
    #[inline(always)]
    pub(crate) fn mask(self) -> i32 {
        self.0 as i32 >> 31
    }
}

/// One list of changes for each of several sums.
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

    /// Adds a list of the bits that differ between `old` and `new`.
    #[inline(always)]
    pub(crate) fn push_difference(&mut self, isa: Isa, old: &[u64], new: &[u64]) {
        let mut filled = self.filled();
        if self.entries.len() < filled + 64 * old.len() {
            self.entries.resize(filled + 64 * old.len() + 4096, 0);
        }
        for (word, (&old, &new)) in old.iter().zip(new).enumerate() {
            isa.list_bits(old ^ new, old, 64 * word as u32, &mut self.entries[filled..][..64]);
            filled += (old ^ new).count_ones() as usize;
        }
        self.ends.push(filled);
    }

    /// Adds a list of rows that are switched on.
    pub(crate) fn push_rows(&mut self, rows: impl Iterator<Item = usize>) {
        self.entries.truncate(self.filled());
        self.entries.extend(rows.map(|row| row as u32));
        self.ends.push(self.entries.len());
    }

    #[inline(always)]
    pub(crate) fn list(&self, index: usize) -> &[Change] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        bytemuck::cast_slice(&self.entries[start..self.ends[index]])
    }
}
