//! Products of a dense matrix with sparse 0/±1 vectors: adding up the rows that changed.

use super::{Isa, LANES, Lanes, vectorised};

/// A row to add (sign 1) or take away (sign −1).
#[derive(Clone, Copy, Default)]
pub(crate) struct Change {
    pub(crate) row: u32,
    pub(crate) sign: f32,
}

/// One list of changes for each of several sums.
#[derive(Default)]
pub(crate) struct Changes {
    entries: Vec<Change>,
    ends: Vec<usize>,
}

impl Changes {
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.ends.clear();
    }

    /// Adds a list of the bits that differ between `old` and `new`.
    #[inline(always)]
    pub(crate) fn push_difference(&mut self, old: &[u64], new: &[u64]) {
        for (word, (&old, &new)) in old.iter().zip(new).enumerate() {
            let mut differing = old ^ new;
            let filled = self.entries.len();
            self.entries.resize(filled + differing.count_ones() as usize, Change::default());
            for entry in &mut self.entries[filled..] {
                let bit = differing.trailing_zeros();
                let negative = (old.wrapping_shr(bit) as u32) << 31;
                let sign = f32::from_bits(1f32.to_bits() | negative);
                *entry = Change { row: 64 * word as u32 + bit, sign };
                differing &= differing.wrapping_sub(1);
            }
        }
        self.ends.push(self.entries.len());
    }

    /// Adds a list of rows that are switched on.
    pub(crate) fn push_rows(&mut self, rows: impl Iterator<Item = usize>) {
        self.entries.extend(rows.map(|row| Change { row: row as u32, sign: 1.0 }));
        self.ends.push(self.entries.len());
    }

    #[inline(always)]
    pub(crate) fn list(&self, index: usize) -> &[Change] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.entries[start..self.ends[index]]
    }
}

/// A matrix cut into tiles of 64 columns, so that one tile stays in cache while many sums use it.
/// The last tile may be half as wide.
pub(crate) struct Tiles {
    lanes: Vec<Lanes>,
    n_rows: usize,
    stride: usize,
}

impl Tiles {
    /// `fill(row, column)` gives the 32 entries of a row from that column on.
    pub(crate) fn new(
        n_rows: usize,
        n_columns: usize,
        fill: impl Fn(usize, usize) -> Lanes,
    ) -> Self {
        let stride = n_columns.div_ceil(LANES);
        let mut lanes = Vec::with_capacity(n_rows * stride);
        vectorised!(|_| {
            for first in (0..stride).step_by(2) {
                for row in 0..n_rows {
                    for chunk in first..stride.min(first + 2) {
                        lanes.push(fill(row, chunk * LANES));
                    }
                }
            }
        });
        Self { lanes, n_rows, stride }
    }

    /// The transpose, of which only the first `n_rows` rows are kept.
    pub(crate) fn transposed(&self, n_rows: usize) -> Self {
        let stride = self.n_rows.div_ceil(LANES);
        let mut out = Self { lanes: vec![Lanes::ZERO; n_rows * stride], n_rows, stride };
        vectorised!(|_| {
            let mut square = [Lanes::ZERO; LANES];
            for out_chunk in 0..stride {
                for chunk in 0..self.stride {
                    for (offset, lanes) in square.iter_mut().enumerate() {
                        let row = out_chunk * LANES + offset;
                        let inside = row < self.n_rows;
                        *lanes = if inside { self.lanes[self.at(row, chunk)] } else { Lanes::ZERO };
                    }
                    for column in 0..LANES.min(n_rows - chunk * LANES) {
                        let at = out.at(chunk * LANES + column, out_chunk);
                        out.lanes[at] = Lanes::from_fn(|l| square[l].0[column % LANES]);
                    }
                }
            }
        });
        out
    }

    #[inline(always)]
    fn at(&self, row: usize, chunk: usize) -> usize {
        let first = chunk & !1;
        first * self.n_rows + row * (self.stride - first).min(2) + chunk % 2
    }

    /// Applies each list of changes to its own row of `sums`.
    pub(crate) fn apply(&self, changes: &Changes, sums: &mut [Lanes]) {
        vectorised!(|isa| {
            for first in (0..self.stride).step_by(2) {
                if first + 1 < self.stride {
                    self.apply_tile::<2>(isa, first, changes, sums);
                } else {
                    self.apply_tile::<1>(isa, first, changes, sums);
                }
            }
        });
    }

    #[inline(always)]
    fn apply_tile<const N: usize>(
        &self,
        isa: Isa,
        first: usize,
        changes: &Changes,
        sums: &mut [Lanes],
    ) {
        let tile = self.lanes[first * self.n_rows..][..N * self.n_rows].as_chunks::<N>().0;
        for (index, row) in sums.chunks_exact_mut(self.stride).enumerate() {
            let row = &mut row[first..first + N];
            let mut sum: [Lanes; N] = std::array::from_fn(|n| row[n]);
            for change in changes.list(index) {
                let (entries, sign) = (&tile[change.row as usize], Lanes::splat(change.sign));
                for n in 0..N {
                    sum[n] = isa.add_exact_product(sum[n], entries[n], sign);
                }
            }
            row.copy_from_slice(&sum);
        }
    }
}
