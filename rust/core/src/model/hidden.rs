//! Summing out and drawing hidden variables, given one row's fields.

use super::Layout;
use crate::kernel::{LANES, Lanes, Stream, exp, larger};

/// The largest field of a chunk of hidden variables, and their normaliser divided by its exp.
#[inline(always)]
fn normaliser(layout: &Layout, chunk: usize, field: &impl Fn(usize) -> Lanes) -> (Lanes, Lanes) {
    let (chunks, n_units) = (layout.hidden_chunks(), layout.hidden_levels - 1);
    let mut top = Lanes::ZERO;
    for unit in 0..n_units {
        top = top.max(field(unit * chunks + chunk));
    }
    let mut total = (top * -1.0).exp();
    for unit in 0..n_units {
        total += (field(unit * chunks + chunk) - top).exp();
    }
    (top, total)
}

/// `Σ_j log(1 + Σ_k exp field[j, k])`, where `field(i)` gives the i-th lanes of a row's fields.
#[inline(always)]
pub(crate) fn log_sum(layout: &Layout, field: impl Fn(usize) -> Lanes) -> f64 {
    // One logarithm serves several normalisers: eight of them cannot overflow.
    const FACTORS: usize = 8;
    let chunks = layout.hidden_chunks();
    let mut sum = 0.0;
    for first in (0..chunks).step_by(FACTORS) {
        let (mut tops, mut product) = (Lanes::ZERO, Lanes::ONE);
        if layout.hidden_levels == 2 {
            for chunk in first..chunks.min(first + FACTORS) {
                let (field, real) = (field(chunk), Lanes::first(layout.n_hidden - chunk * LANES));
                for l in 0..LANES {
                    tops.0[l] += larger(field.0[l], 0.0) * real.0[l];
                    product.0[l] *= 1.0 + exp(-field.0[l].abs()) * real.0[l];
                }
            }
            sum += f64::from(tops.sum()) + product.log_product();
            continue;
        }
        for chunk in first..chunks.min(first + FACTORS) {
            let (top, total) = normaliser(layout, chunk, &field);
            let real = Lanes::first(layout.n_hidden - chunk * LANES);
            tops += top * real;
            product = product * (total * real + (Lanes::ONE - real));
        }
        sum += f64::from((tops + product.ln()).sum());
    }
    sum
}

/// Turns a row's fields into `weight` times the probability of each hidden unit.
#[inline(always)]
pub(crate) fn to_probabilities(layout: &Layout, fields: &mut [Lanes], weight: f32) {
    if layout.hidden_levels == 2 {
        for field in fields {
            *field = Lanes::splat(weight)
                / field.min(Lanes::splat(40.0)).max(Lanes::splat(-40.0)).inverse_sigmoid();
        }
        return;
    }
    let chunks = layout.hidden_chunks();
    for chunk in 0..chunks {
        let (top, total) = normaliser(layout, chunk, &|index| fields[index]);
        for field in fields[chunk..].iter_mut().step_by(chunks) {
            *field = (*field - top).exp() / total * weight;
        }
    }
}

/// Turns a row's probabilities into a draw, marked with 0 and 1.
#[inline(always)]
pub(crate) fn draw(layout: &Layout, probabilities: &mut [Lanes], stream: &mut Stream) {
    let chunks = layout.hidden_chunks();
    for chunk in 0..chunks {
        let uniform = stream.uniform();
        let (mut total, mut passed) = (Lanes::ZERO, Lanes::ZERO);
        for probability in probabilities[chunk..].iter_mut().step_by(chunks) {
            total += *probability;
            *probability = uniform.below(total) - passed;
            passed += *probability;
        }
    }
}
