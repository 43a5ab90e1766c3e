//! Products of a dense matrix with sparse 0/±1 vectors: adding up the rows that changed.

use bytemuck::{cast, cast_ref};

use super::changes::Changes;
use super::lanes::ROUNDER;
use super::{LANES, Lanes, vectorised};
use crate::parallel;

/// Two 16-bit integers in each lane: column l in the low half, and column 32 + l in the high one.
type Pairs = [i32; LANES];
/// So many cannot overflow a sum in 32 bits.
const MOST_ROUNDED_ROWS: usize = (1 << 16) - 1;
const ZERO_PAIRS: Pairs = [0; LANES];

/// A matrix cut into tiles of 64 columns, so that one tile stays in cache while many sums use it.
pub(crate) struct Tiles {
    /// For each row, a tile has two [`Lanes`] of floats (the last tile perhaps one), or one of
    /// [`Pairs`].
    tiles: Vec<Vec<Lanes>>,
    n_rows: usize,
    /// Lanes in a row of the sums.
    stride: usize,
    /// The unit of the integers, if the entries are rounded.
    step: Option<f32>,
    /// How many rows of integers can be summed in 16 bits, whichever they are.
    run: usize,
}

#[inline(always)]
fn pairs(low: impl Fn(usize) -> i32, high: impl Fn(usize) -> i32) -> Lanes {
    let mut out = ZERO_PAIRS;
    for (l, pair) in out.iter_mut().enumerate() {
        *pair = low(l) & 0xffff | high(l) << 16;
    }
    cast(out)
}

#[inline(always)]
fn column(square: &[Lanes; LANES], column: usize) -> Lanes {
    Lanes::from_fn(|l| square[l].0[column % LANES])
}

impl Tiles {
    /// `fill(row, column)` gives the 32 entries of a row from that column on. They are rounded to
    /// the first of `steps` with which all fit in 16 bits, and kept as floats if there is none.
    pub(crate) fn new(
        n_rows: usize,
        n_columns: usize,
        steps: &[f32],
        fill: impl Fn(usize, usize) -> Lanes + Sync,
    ) -> Self {
        let (stride, work) = (n_columns.div_ceil(LANES), (n_rows * n_columns) as f64);
        let may_round = n_rows.max(n_columns) <= MOST_ROUNDED_ROWS;
        for &step in steps.iter().filter(|_| may_round) {
            let tiles = parallel::map((0..stride).step_by(2), work, |first| {
                let (mut tile, mut top) = (Vec::with_capacity(n_rows), Lanes::ZERO);
                vectorised!(|_| {
                    for row in 0..n_rows {
                        let low = fill(row, first * LANES) * (1.0 / step);
                        let high = if first + 1 < stride {
                            fill(row, (first + 1) * LANES) * (1.0 / step)
                        } else {
                            Lanes::ZERO
                        };
                        top = top.max(low.abs().max(high.abs()));
                        let (low, high): (Pairs, Pairs) =
                            (cast(low + Lanes::splat(ROUNDER)), cast(high + Lanes::splat(ROUNDER)));
                        tile.push(pairs(|l| low[l], |l| high[l]));
                    }
                });
                (tile, top.largest().ceil())
            });
            let (tiles, tops): (_, Vec<f32>) = tiles.into_iter().unzip();
            let run = (f32::from(i16::MAX) / tops.into_iter().fold(1.0, f32::max)) as usize;
            if run > 0 {
                return Self { tiles, n_rows, stride, step: Some(step), run };
            }
        }
        let tiles = parallel::map((0..stride).step_by(2), work, |first| {
            let chunks = first..stride.min(first + 2);
            let mut tile = Vec::with_capacity(n_rows * chunks.len());
            vectorised!(|_| {
                for row in 0..n_rows {
                    for chunk in chunks.clone() {
                        tile.push(fill(row, chunk * LANES));
                    }
                }
            });
            tile
        });
        Self { tiles, n_rows, stride, step: None, run: 0 }
    }

    /// The transpose, of which only the first `n_rows` rows are kept.
    pub(crate) fn transposed(&self, n_rows: usize) -> Self {
        let stride = self.n_rows.div_ceil(LANES);
        let tiles = parallel::map((0..stride).step_by(2), (n_rows * self.n_rows) as f64, |first| {
            let width = if self.step.is_some() { 1 } else { (stride - first).min(2) };
            let mut out = Vec::with_capacity(64 * self.tiles.len() * width);
            vectorised!(|_| {
                for chunk in 0..self.stride {
                    let mut squares = [[Lanes::ZERO; LANES]; 2];
                    for (half, square) in squares[..width].iter_mut().enumerate() {
                        self.load_square((first + half) * LANES, chunk, square);
                    }
                    for index in 0..LANES.min(n_rows - chunk * LANES) {
                        for square in &squares[..width] {
                            out.push(column(square, index));
                        }
                    }
                }
            });
            out
        });
        Self { tiles, n_rows, stride, step: self.step, run: self.run }
    }

    /// 32 columns of the rows from `first` on: 32 rows of floats, or 64 of integers as pairs.
    #[inline(always)]
    fn load_square(&self, first: usize, chunk: usize, square: &mut [Lanes; LANES]) {
        let tile = &self.tiles[chunk / 2];
        let width = (self.stride - (chunk & !1)).min(2);
        for (row, out) in (first..).zip(square) {
            if self.step.is_none() {
                *out = tile.get(row * width + chunk % 2).copied().unwrap_or(Lanes::ZERO);
                continue;
            }
            let low: &Pairs = tile.get(row).map_or(&ZERO_PAIRS, cast_ref);
            let high: &Pairs = tile.get(row + LANES).map_or(&ZERO_PAIRS, cast_ref);
            *out = match chunk % 2 {
                0 => pairs(|l| low[l], |l| high[l]),
                _ => pairs(|l| low[l] >> 16, |l| high[l] >> 16),
            };
        }
    }

    /// Applies each list of changes to its own row of `sums`.
    pub(crate) fn apply(&self, changes: &Changes, sums: &mut [Lanes]) {
        vectorised!(|isa| {
            for (tile, first) in self.tiles.iter().zip((0..).step_by(2)) {
                for (index, row) in sums.chunks_exact_mut(self.stride).enumerate() {
                    let (lists, sums) =
                        (changes.lists(index), &mut row[first..self.stride.min(first + 2)]);
                    match (self.step, sums.len()) {
                        (Some(step), _) => {
                            for (sum, half) in
                                sums.iter_mut().zip(&isa.sum_halves(tile, lists, self.run))
                            {
                                *sum += Lanes::from_fn(|l| half[l] as f32) * step;
                            }
                        }
                        (None, 1) => add_floats::<1>(tile, lists, sums),
                        (None, _) => add_floats::<2>(tile, lists, sums),
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn add_floats<const N: usize>(tile: &[Lanes], [added, removed]: [&[u32]; 2], sums: &mut [Lanes]) {
    let tile = tile.as_chunks::<N>().0;
    let mut sum: [Lanes; N] = std::array::from_fn(|n| sums[n]);
    for &row in added {
        for (sum, &entries) in sum.iter_mut().zip(&tile[row as usize]) {
            *sum += entries;
        }
    }
    for &row in removed {
        for (sum, &entries) in sum.iter_mut().zip(&tile[row as usize]) {
            *sum = *sum - entries;
        }
    }
    sums.copy_from_slice(&sum);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Key;

    /// Compares products with `tiles` against those with the entries themselves.
    fn check(tiles: &Tiles, entry: impl Fn(usize, usize) -> f32, n_columns: usize, step: f32) {
        let mut random = Key(1).random();
        let [old, new] =
            [(); 2].map(|()| (0..tiles.n_rows).map(|_| random.below(2) as u8).collect::<Vec<_>>());
        let (mut changes, mut sums) = (Changes::default(), vec![Lanes::ZERO; tiles.stride]);
        vectorised!(|isa| {
            let [mut before, mut after] = [(); 2].map(|()| vec![0; tiles.n_rows.div_ceil(64)]);
            crate::kernel::bits::pack(isa, &old, 1, &mut before);
            crate::kernel::bits::pack(isa, &new, 1, &mut after);
            changes.push_difference(isa, &before, &after);
        });
        tiles.apply(&changes, &mut sums);
        for column in 0..n_columns {
            let rounded = |row| {
                if step > 0.0 {
                    (entry(row, column) / step).round_ties_even() * step
                } else {
                    entry(row, column)
                }
            };
            let wanted: f64 = (0..tiles.n_rows)
                .map(|row| (f64::from(new[row]) - f64::from(old[row])) * f64::from(rounded(row)))
                .sum();
            // Integers are summed exactly; each of the floats' additions errs by up to 2⁻¹⁷.
            let tolerance = if step > 0.0 { 0.0 } else { tiles.n_rows as f64 / 131_072.0 };
            let found = f64::from(sums[column / LANES].0[column % LANES]);
            assert!((found - wanted).abs() <= tolerance, "column {column}");
        }
    }

    #[test]
    fn sums_of_the_largest_entries_do_not_overflow() {
        for entry in [2047.0, -2048.0, 10_923.0, 32_767.0] {
            let tiles = Tiles::new(100, 64, &[1.0], |_, _| Lanes::splat(entry));
            let (mut changes, mut sums) = (Changes::default(), [Lanes::ZERO; 2]);
            changes.push_rows(0..100);
            tiles.apply(&changes, &mut sums);
            assert_eq!((tiles.step, sums), (Some(1.0), [Lanes::splat(100.0 * entry); 2]));
        }
    }

    #[test]
    fn products_are_exact_for_the_rounded_entries_in_both_orientations() {
        const STEP: f32 = 1.0 / 4096.0;
        for (n_rows, n_columns) in [(1, 1), (70, 33), (129, 95), (32, 200)] {
            // The larger entries do not fit in 16 bits, so floats must take over.
            for (largest, step) in [(0.4, STEP), (7.999, STEP), (8.5, 0.0)] {
                let entry = |row: usize, column: usize| match row + column {
                    0 => largest,
                    _ if column >= n_columns => 0.0,
                    _ => {
                        largest
                            * (2.0 * Key(row as u64).child(column as u64).random().uniform() as f32
                                - 1.0)
                    }
                };
                let tiles = Tiles::new(n_rows, n_columns, &[STEP], |row, first| {
                    Lanes::from_fn(|l| entry(row, first + l))
                });
                assert_eq!(tiles.step.is_some(), step > 0.0);
                check(&tiles, entry, n_columns, step);
                check(&tiles.transposed(n_columns), |column, row| entry(row, column), n_rows, step);
            }
        }
    }
}
