//! Rows turned into columns, so that particles lie side by side in the lanes.

use super::{Isa, LANES, Lanes};

/// So many columns stay in the first-level cache while all rows pass through them.
const AT_ONCE: usize = 64;

/// One [`Lanes`] for each variable, from up to 32 rows. Unused lanes hold level 0.
#[inline(always)]
pub(crate) fn load(rows: &[u8], width: usize) -> Vec<Lanes> {
    let (mut columns, mut bytes) = (Vec::with_capacity(width), [[0; LANES]; AT_ONCE]);
    for first in (0..width).step_by(AT_ONCE) {
        for (lane, row) in rows.chunks_exact(width).enumerate() {
            for (column, &level) in bytes.iter_mut().zip(&row[first..]) {
                column[lane % LANES] = level;
            }
        }
        for bytes in bytes.iter().take(width - first) {
            columns.push(Lanes::from_bytes(bytes));
        }
    }
    columns
}

#[inline(always)]
pub(crate) fn store(columns: &[Lanes], rows: &mut [u8]) {
    for (some, first) in columns.chunks(AT_ONCE).zip((0..).step_by(AT_ONCE)) {
        for (lane, row) in rows.chunks_exact_mut(columns.len()).enumerate() {
            for (level, column) in row[first..].iter_mut().zip(some) {
                *level = column.level(lane % LANES) as u8;
            }
        }
    }
}

/// The rows' levels variable by variable.
pub(crate) fn transpose(rows: &[u8], width: usize) -> Vec<u8> {
    let n_rows = rows.len() / width;
    let mut columns = vec![0; rows.len()];
    for (index, row) in rows.chunks_exact(width).enumerate() {
        for (variable, &level) in row.iter().enumerate() {
            columns[variable * n_rows + index] = level;
        }
    }
    columns
}

/// The inner product of two columns, one of which holds only 0 and ±1.
#[inline(always)]
pub(crate) fn dot(isa: Isa, a: &[Lanes], b: &[Lanes]) -> f64 {
    let mut sum = Lanes::ZERO;
    for (&a, &b) in a.iter().zip(b) {
        sum = isa.add_exact_product(sum, a, b);
    }
    f64::from(sum.sum())
}
