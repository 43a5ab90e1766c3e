//! Sums of products of visible and hidden units, added to a bipartite MRF's tables.

use super::Bipartite;
use crate::kernel::{LANES, Matrix, columns, vectorised};
use crate::model::units;
use crate::parallel;

/// Rows summed in one pass over the edges.
const ROWS_AT_ONCE: usize = 128;

/// What multiplies the hidden values.
#[derive(Clone, Copy)]
pub(super) enum Visible<'a> {
    /// The rows' own levels; the hidden values already carry these weights.
    Weighted(&'a [f64]),
    /// Residuals, which sum to zero over a variable's levels; the hidden values are 0 and 1.
    Residuals(&'a Matrix),
}

pub(super) fn add(
    model: &Bipartite,
    rows: &[u8],
    visible: Visible<'_>,
    hidden: &Matrix,
    out: &mut [f64],
) {
    let width = model.layout.n_visible();
    let work = (rows.len() / width) as f64 * model.layout.sweep_cost;
    let chunks = rows.chunks(ROWS_AT_ONCE * width).enumerate();
    let sums = parallel::map(chunks, work, |(chunk, rows)| {
        let mut sum = vec![0.0; model.layout.n_parameters()];
        Products::new(model, rows, chunk * ROWS_AT_ONCE, visible, hidden).add_to(model, &mut sum);
        sum
    });
    for sum in sums {
        out.iter_mut().zip(sum).for_each(|(out, sum)| *out += sum);
    }
}

/// Both layers' units with the rows side by side, and the margins that every table must have.
struct Products {
    visible: Matrix,
    hidden: Matrix,
    visible_totals: Vec<f64>,
    hidden_totals: Vec<f64>,
    total: f64,
}

/// Adds a variable's totals to its parameters; level 0 takes what the units leave of `total`.
#[inline(always)]
fn add_margin(totals: &[f64], total: f64, out: &mut [f64]) {
    out[0] += total - totals.iter().sum::<f64>();
    out[1..].iter_mut().zip(totals).for_each(|(out, sum)| *out += sum);
}

impl Products {
    fn new(
        model: &Bipartite,
        rows: &[u8],
        first: usize,
        source: Visible<'_>,
        values: &Matrix,
    ) -> Self {
        let (layout, n_units) = (&model.layout, model.layout.hidden_levels - 1);
        let n_rows = rows.len() / layout.n_visible();
        let mut it = Self {
            visible: Matrix::zeros(layout.n_units(), n_rows),
            hidden: Matrix::zeros(layout.n_hidden * n_units, n_rows),
            visible_totals: vec![0.0; layout.n_units()],
            hidden_totals: vec![0.0; layout.n_hidden * n_units],
            total: 0.0,
        };
        for (index, row) in rows.chunks_exact(layout.n_visible()).enumerate() {
            match source {
                Visible::Weighted(weights) => {
                    it.total += weights[first + index];
                    for unit in units::active(layout, row) {
                        it.visible.values_mut(unit)[index] = 1.0;
                        it.visible_totals[unit] += weights[first + index];
                    }
                }
                Visible::Residuals(residuals) => {
                    for (unit, &value) in
                        residuals.values(first + index)[..layout.n_units()].iter().enumerate()
                    {
                        it.visible.values_mut(unit)[index] = value;
                        it.visible_totals[unit] += f64::from(value);
                    }
                }
            }
        }
        for at in 0..it.hidden_totals.len() {
            let column = at % n_units * layout.hidden_chunks() * LANES + at / n_units;
            for (index, out) in it.hidden.values_mut(at)[..n_rows].iter_mut().enumerate() {
                *out = values.values(first + index)[column];
            }
            if matches!(source, Visible::Weighted(_)) {
                it.hidden_totals[at] = it.hidden.row(at).iter().map(|it| f64::from(it.sum())).sum();
            }
        }
        it
    }

    fn add_to(&self, model: &Bipartite, out: &mut [f64]) {
        let (layout, n_columns) = (&model.layout, model.layout.hidden_levels);
        for i in 0..layout.n_visible() {
            let totals = &self.visible_totals[layout.units_of(i)];
            add_margin(totals, self.total, &mut out[model.visible_unary(i)..]);
        }
        vectorised!(|isa| {
            for (j, totals) in self.hidden_totals.chunks_exact(n_columns - 1).enumerate() {
                add_margin(totals, self.total, &mut out[model.hidden_unary(j)..]);
                model.wiring.of_hidden(
                    j,
                    #[inline(always)]
                    |i, table| {
                        // Everything starts at level 0 and is moved to where it belongs.
                        let table = &mut out[model.table_starts[table]..];
                        add_margin(totals, self.total, table);
                        for (level, unit) in layout.units_of(i).enumerate() {
                            let row = (level + 1) * n_columns;
                            let mut rest = self.visible_totals[unit];
                            for k in 1..n_columns {
                                let hidden = self.hidden.row(j * (n_columns - 1) + k - 1);
                                let product = columns::dot(isa, self.visible.row(unit), hidden);
                                table[row + k] += product;
                                table[k] -= product;
                                rest -= product;
                            }
                            table[row] += rest;
                            table[0] -= rest;
                        }
                    },
                );
            }
        });
    }
}
