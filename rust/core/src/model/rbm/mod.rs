//! The restricted Boltzmann machine: `log p~(v) = a·v + Σ_j softplus(b_j + v·W_j)`, with v = 0/1.

mod kernel;

use std::sync::Arc;

use super::{Form, Kernel, Layout, Model, ParameterLayout, Table};
use crate::kernel::changes::Changes;
use crate::kernel::tiles::Tiles;
use crate::kernel::{LANES, Lanes, Matrix, bits, vectorised};
use crate::limits::{check_parameters, check_variables};
use crate::{Result, parallel};

/// From this many weights on, memory traffic sets the pace, and sums use 16-bit entries.
pub(crate) const ROUNDED_FROM: usize = 1 << 16;

/// At most about this many hidden units start on. Sparse codes learn and sweep faster.
const FIRST_ON: f64 = 32.0;

pub(super) struct Rbm {
    layout: Layout,
}

/// Visible biases, hidden biases and weights.
pub(crate) fn split<'a>(layout: &Layout, parameters: &'a [f64]) -> [&'a [f64]; 3] {
    let (visible, rest) = parameters.split_at(layout.n_visible());
    let (hidden, weights) = rest.split_at(layout.n_hidden);
    [visible, hidden, weights]
}

pub(crate) fn split_mut<'a>(layout: &Layout, parameters: &'a mut [f64]) -> [&'a mut [f64]; 3] {
    let (visible, rest) = parameters.split_at_mut(layout.n_visible());
    let (hidden, weights) = rest.split_at_mut(layout.n_hidden);
    [visible, hidden, weights]
}

pub(crate) fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// The hidden units' fields from the visible units that are on. Gaps count as off.
pub(crate) fn hidden_fields(layout: &Layout, parameters: &[f64], row: &[u8]) -> Vec<f64> {
    let [_, hidden, weights] = split(layout, parameters);
    let mut fields = hidden.to_vec();
    vectorised!(|_| {
        for (weights, &level) in weights.chunks_exact(hidden.len().max(1)).zip(row) {
            if level == 1 {
                fields.iter_mut().zip(weights).for_each(|(field, weight)| *field += weight);
            }
        }
    });
    fields
}

/// Rows of bytes as rows of words, with a bit set for each byte that equals `wanted`.
fn packed(rows: &[u8], width: usize, wanted: u8) -> Vec<u64> {
    let n_words = width.div_ceil(64);
    let mut words = vec![0; rows.len() / width * n_words];
    vectorised!(|isa| {
        for (row, words) in rows.chunks_exact(width).zip(words.chunks_exact_mut(n_words)) {
            bits::pack(isa, row, wanted, words);
        }
    });
    words
}

#[inline(always)]
fn add_values(out: &mut [f64], lanes: &[Lanes]) {
    let values: &[f32] = bytemuck::cast_slice(lanes);
    out.iter_mut().zip(values).for_each(|(out, &value)| *out += f64::from(value));
}

/// For each of `width` binary units, sums the rows of `values` in which it is on, and hands the
/// sums of units `64 i .. 64 (i + 1)` to `take` with the i-th of the `outputs`.
fn sum_where_on<Output: Send>(
    rows: &[u8],
    width: usize,
    values: &Matrix,
    outputs: impl Iterator<Item = Output>,
    take: impl Fn(Output, &Matrix) + Sync + Send,
) -> Vec<Lanes> {
    let (n_rows, n_words) = (rows.len() / width, width.div_ceil(64));
    let words = packed(rows, width, 1);
    let n_columns = values.stride * LANES;
    let is_large = width * n_columns >= ROUNDED_FROM;
    let step = is_large.then(|| values.largest_magnitude() / 4094.0).filter(|it| it.is_normal());
    let tiles = Tiles::new(
        n_rows,
        n_columns,
        step.as_slice(),
        #[inline(always)]
        |row, column| values.row(row)[column / LANES],
    );
    let none = vec![0; n_rows.div_ceil(64)];
    let all: Vec<u64> = (0..none.len()).map(|word| bits::lowest(n_rows - 64 * word)).collect();
    let (mut changes, mut total) = (Changes::default(), vec![Lanes::ZERO; values.stride]);
    vectorised!(|isa| changes.push_difference(isa, &none, &all));
    tiles.apply(&changes, &mut total);
    let work = (n_rows * width * n_columns) as f64 / 32.0;
    parallel::for_each(outputs.enumerate(), work, |(word, output)| {
        let n_units = 64.min(width - 64 * word);
        let (mut changes, mut sums) = (Changes::default(), Matrix::zeros(n_units, n_columns));
        vectorised!(|isa| {
            let mut on_in = vec![0; 64 * none.len()];
            for block in 0..none.len() {
                let mut square = [0; 64];
                for (offset, row) in (64 * block..n_rows.min(64 * block + 64)).enumerate() {
                    square[offset] = words[row * n_words + word];
                }
                bits::transpose(&mut square);
                (0..64).for_each(|unit| on_in[unit * none.len() + block] = square[unit]);
            }
            for (unit, on_in) in on_in.chunks_exact(none.len()).take(n_units).enumerate() {
                // A unit that is mostly on starts from the total and takes away the other rows.
                if 2 * on_in.iter().map(|word| word.count_ones() as usize).sum::<usize>() > n_rows {
                    sums.row_mut(unit).copy_from_slice(&total);
                    changes.push_difference(isa, &all, on_in);
                } else {
                    changes.push_difference(isa, &none, on_in);
                }
            }
        });
        tiles.apply(&changes, &mut sums.lanes);
        take(output, &sums);
    });
    total
}

impl Rbm {
    pub(super) fn new(n_visible: usize, n_hidden: usize) -> Result<Self> {
        check_variables(n_hidden as f64)?;
        check_parameters((n_visible as f64 + 1.0) * (n_hidden as f64 + 1.0))?;
        let mut layout = Layout::of_binary_variables(n_visible)?;
        let n_unary = n_visible + n_hidden;
        let tables = (0..n_visible).map(|i| Table::between(i..i + 1, n_visible..n_unary, false));
        layout.parameters = ParameterLayout::new(n_unary, tables.collect());
        layout.n_hidden = n_hidden;
        layout.sweep_cost = 300.0 + 1.5 * n_unary as f64 + 0.02 * (n_visible * n_hidden) as f64;
        Ok(Self { layout })
    }
}

impl Model for Rbm {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64 {
        let visible = parameters.iter().zip(row).map(|(bias, &level)| bias * f64::from(level));
        visible.chain(hidden_fields(&self.layout, parameters, row).into_iter().map(softplus)).sum()
    }

    fn hidden_log_potentials(&self, parameters: &[f64], row: &[u8]) -> Vec<f64> {
        hidden_fields(&self.layout, parameters, row).into_iter().flat_map(|on| [0.0, on]).collect()
    }

    fn add_statistics(&self, rows: &[u8], weights: &[f64], hidden: &Matrix, out: &mut [f64]) {
        let (n_visible, n_hidden) = (self.layout.n_visible(), self.layout.n_hidden);
        let [visible_out, hidden_out, weights_out] = split_mut(&self.layout, out);
        vectorised!(|_| {
            for (rows, weights) in rows.chunks(64 * n_visible).zip(weights.chunks(64)) {
                for (chunk, out) in visible_out.chunks_mut(LANES).enumerate() {
                    let mut sum = Lanes::ZERO;
                    for (row, &weight) in weights.iter().enumerate() {
                        // Lanes past the end of a row read into the next one, and are dropped.
                        let levels = &rows[row * n_visible + chunk * LANES..];
                        sum += Lanes::from_bytes(levels) * weight as f32;
                    }
                    add_values(out, &[sum]);
                }
            }
        });
        if n_hidden == 0 || weights.is_empty() {
            return;
        }
        let outputs = weights_out.chunks_mut(64 * n_hidden);
        let total = sum_where_on(rows, n_visible, hidden, outputs, |out, sums| {
            vectorised!(|_| {
                for (unit, out) in out.chunks_exact_mut(n_hidden).enumerate() {
                    add_values(out, sums.row(unit));
                }
            });
        });
        add_values(hidden_out, &total);
    }

    fn add_logit_gradient(
        &self,
        rows: &[u8],
        hidden: &Matrix,
        residuals: &Matrix,
        out: &mut [f64],
    ) {
        let (n_visible, n_hidden) = (self.layout.n_visible(), self.layout.n_hidden);
        let n_rows = rows.len() / n_visible;
        let [visible_out, _, weights_out] = split_mut(&self.layout, out);
        (0..n_rows).for_each(|row| add_values(visible_out, residuals.row(row)));
        if n_hidden == 0 || n_rows == 0 {
            return;
        }
        let levels = (0..n_rows).flat_map(|row| &hidden.values(row)[..n_hidden]);
        let levels: Vec<u8> = levels.map(|&on| u8::from(on > 0.0)).collect();
        let mut sums = vec![Matrix::default(); n_hidden.div_ceil(64)];
        sum_where_on(&levels, n_hidden, residuals, sums.iter_mut(), Matrix::clone_from);
        for (i, out) in weights_out.chunks_exact_mut(n_hidden).enumerate() {
            for (j, out) in out.iter_mut().enumerate() {
                *out += f64::from(sums[j / 64].values(j % 64)[i]);
            }
        }
    }

    fn pack(self: Arc<Self>, parameters: &Arc<Vec<f64>>) -> Box<dyn Kernel> {
        Box::new(kernel::RbmKernel::new(&self.layout, parameters))
    }

    fn set_marginals(&self, log_probabilities: &[f64], parameters: &mut [f64]) {
        for (bias, pair) in parameters.iter_mut().zip(log_probabilities.chunks_exact(2)) {
            *bias = pair[1] - pair[0];
        }
        let n_hidden = self.layout.n_hidden as f64;
        let [_, hidden, _] = split_mut(&self.layout, parameters);
        hidden.fill((FIRST_ON / (n_hidden - FIRST_ON).max(FIRST_ON)).ln());
    }

    fn form(&self) -> Form<'_> {
        Form::Rbm
    }
}
