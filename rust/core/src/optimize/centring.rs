//! Centring: optimising in coordinates where a coupling multiplies `(x − μ)(y − λ)`, not `x y`.
//!
//! This is a linear change of variables, so it moves no optimum. It makes learning indifferent to
//! which level is called "on", and removes the largest correlations between the parameters.

use crate::model::{Margins, Table};

/// Turns a table's gradient into the centred one. `unary` is the gradient of the unary parameters.
#[inline(always)]
pub(super) fn centre(table: &Table, means: &[f64], unary: &[f64], gradient: &mut [f64]) {
    let Some(Margins { rows, columns, scale }) = table.margins else { return };
    let (column_means, of_columns) =
        (&means[columns..][..table.n_columns], &unary[columns..][..table.n_columns]);
    for (row, gradient) in gradient.chunks_exact_mut(table.n_columns).enumerate() {
        let (row_mean, of_row) = (scale * means[rows + row], scale * unary[rows + row]);
        for ((entry, column_mean), of_column) in
            gradient.iter_mut().zip(column_means).zip(of_columns)
        {
            *entry -= of_row * column_mean + row_mean * of_column;
        }
    }
}

/// Adds to `unary` the change that goes with a step of a centred table.
#[inline(always)]
pub(super) fn compensate(table: &Table, means: &[f64], step: &[f64], unary: &mut [f64]) {
    let Some(Margins { rows, columns, scale }) = table.margins else { return };
    let column_means = &means[columns..][..table.n_columns];
    for (row, step) in step.chunks_exact(table.n_columns).enumerate() {
        unary[rows + row] -= scale * dot(step, column_means);
        let row_mean = scale * means[rows + row];
        for (out, step) in unary[columns..][..table.n_columns].iter_mut().zip(step) {
            *out -= row_mean * step;
        }
    }
}

/// Eight running sums, so that the loop vectorises and its order is still fixed.
#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_eights, a_rest), (b_eights, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    if a_eights.is_empty() {
        return rest;
    }
    let mut sums = [0.0; 8];
    for (a, b) in a_eights.iter().zip(b_eights) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    // The barrier keeps the loop at its full width.
    let sums = std::hint::black_box(sums);
    rest + ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}
