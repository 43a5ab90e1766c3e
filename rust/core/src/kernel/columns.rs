//! Rows turned into columns, so that particles lie side by side in the lanes.

use super::{Isa, LANES, Lanes};

/// One [`Lanes`] for each variable, from up to 32 rows. Unused lanes hold level 0.
#[inline(always)]
pub(crate) fn load(rows: &[u8], width: usize) -> Vec<Lanes> {
    let mut bytes = vec![[0; LANES]; width];
    for (lane, row) in rows.chunks_exact(width).enumerate() {
        for (column, &level) in bytes.iter_mut().zip(row) {
            column[lane % LANES] = level;
        }
    }
    let mut columns = vec![Lanes::ZERO; width];
    for (column, bytes) in columns.iter_mut().zip(&bytes) {
        *column = Lanes::from_bytes(bytes);
    }
    columns
}

#[inline(always)]
pub(crate) fn store(columns: &[Lanes], rows: &mut [u8]) {
    for (lane, row) in rows.chunks_exact_mut(columns.len()).enumerate() {
        for (level, column) in row.iter_mut().zip(columns) {
            *level = column.level(lane % LANES) as u8;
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
