//! Block Gibbs sampling of a bipartite MRF, with 32 particles side by side in the lanes.
//!
//! Tables are reduced to the interactions between units, so a binary edge costs one product.

use std::sync::Arc;

use super::Bipartite;
use crate::kernel::{Isa, LANES, Lanes, Matrix, Stream, columns, vectorised};
use crate::model::scan::{SiteDraw, most_units};
use crate::model::{Block, Kernel, Sweep, units};

pub(super) struct BipartiteKernel {
    model: Arc<Bipartite>,
    /// Shaped like the parameters; the entries of level 0 are unused.
    interactions: Vec<f32>,
    /// The logits of the visible units while every hidden variable is at level 0.
    visible_biases: Matrix,
    /// The same for hidden units, variable by variable.
    hidden_biases: Vec<f32>,
    all_zero: f64,
}

/// Sets one lane-wide flag for each unit of a variable.
#[inline(always)]
fn mark(level: Lanes, units: &mut [Lanes]) {
    for (unit, on) in units.iter_mut().enumerate() {
        *on = level.is(unit + 1);
    }
}

impl BipartiteKernel {
    pub(super) fn new(model: Arc<Bipartite>, parameters: &[f64]) -> Self {
        let (layout, n_columns) = (&model.layout, model.layout.hidden_levels);
        let mut interactions = vec![0.0; parameters.len()];
        for bounds in model.table_starts.windows(2) {
            let table = &parameters[bounds[0]..bounds[1]];
            for row in (n_columns..table.len()).step_by(n_columns) {
                for k in 1..n_columns {
                    let value = table[row + k] - table[row] - table[k] + table[0];
                    interactions[bounds[0] + row + k] = value as f32;
                }
            }
        }
        let (mut visible_biases, mut hidden_biases, mut all_zero) = (Vec::new(), Vec::new(), 0.0);
        for (i, &count) in layout.levels().iter().enumerate() {
            let at_level = |level: usize| {
                let mut sum = parameters[model.visible_unary(i) + level];
                model.wiring.of_visible(i, |_, table| {
                    sum += parameters[model.table_starts[table] + level * n_columns];
                });
                sum
            };
            let at_zero = at_level(0);
            all_zero += at_zero;
            visible_biases.extend((1..count).map(|level| at_level(level) - at_zero));
        }
        for j in 0..layout.n_hidden {
            let own = &parameters[model.hidden_unary(j)..];
            all_zero += own[0];
            for level in 1..n_columns {
                let mut sum = own[level] - own[0];
                model.wiring.of_hidden(j, |_, table| {
                    let start = model.table_starts[table];
                    sum += parameters[start + level] - parameters[start];
                });
                hidden_biases.push(sum as f32);
            }
        }
        let visible_biases = Matrix::from_values(visible_biases.into_iter());
        Self { model, interactions, visible_biases, hidden_biases, all_zero }
    }

    fn hidden_units(&self) -> usize {
        self.model.layout.hidden_levels - 1
    }

    /// The fields of all hidden units, variable by variable.
    #[inline(always)]
    fn up(&self, isa: Isa, visible: &[Lanes], fields: &mut [Lanes]) {
        let (model, n_columns) = (&*self.model, self.model.layout.hidden_levels);
        for (at, (out, &bias)) in fields.iter_mut().zip(&self.hidden_biases).enumerate() {
            let (j, level) = (at / (n_columns - 1), at % (n_columns - 1) + 1);
            let mut sum = Lanes::splat(bias);
            let weight = |table: usize, unit: usize| {
                self.interactions[model.table_starts[table] + (unit + 1) * n_columns + level]
            };
            if model.layout.binary {
                model.wiring.of_hidden(
                    j,
                    #[inline(always)]
                    |i, table| {
                        sum =
                            isa.add_exact_product(sum, visible[i], Lanes::splat(weight(table, 0)));
                    },
                );
            } else {
                model.wiring.of_hidden(
                    j,
                    #[inline(always)]
                    |i, table| {
                        for (unit, &on) in visible[model.layout.units_of(i)].iter().enumerate() {
                            sum = isa.add_exact_product(sum, on, Lanes::splat(weight(table, unit)));
                        }
                    },
                );
            }
            *out = sum;
        }
    }

    /// The logits of one visible variable.
    #[inline(always)]
    fn down(&self, isa: Isa, i: usize, hidden: &[Lanes], logits: &mut [Lanes]) {
        let (model, n_units) = (&*self.model, self.hidden_units());
        let biases = &self.visible_biases.values(0)[model.layout.units_of(i)];
        for (unit, (out, &bias)) in logits.iter_mut().zip(biases).enumerate() {
            let mut sum = Lanes::splat(bias);
            let first = |table: usize| model.table_starts[table] + (unit + 1) * (n_units + 1) + 1;
            if n_units == 1 {
                model.wiring.of_visible(
                    i,
                    #[inline(always)]
                    |j, table| {
                        let weight = Lanes::splat(self.interactions[first(table)]);
                        sum = isa.add_exact_product(sum, hidden[j], weight);
                    },
                );
            } else {
                model.wiring.of_visible(
                    i,
                    #[inline(always)]
                    |j, table| {
                        let weights = &self.interactions[first(table)..][..n_units];
                        for (&on, &weight) in hidden[j * n_units..].iter().zip(weights) {
                            sum = isa.add_exact_product(sum, on, Lanes::splat(weight));
                        }
                    },
                );
            }
            *out = sum;
        }
    }

    /// Turns up to 32 rows of fields into one [`Lanes`] for each hidden unit.
    fn load_hidden(&self, rows: &[Lanes]) -> Vec<Lanes> {
        let (layout, n_units) = (&self.model.layout, self.hidden_units());
        let mut columns = vec![Lanes::ZERO; self.hidden_biases.len()];
        let rows: &[f32] = bytemuck::cast_slice(rows);
        for (lane, row) in rows.chunks_exact(layout.field_width().max(1)).enumerate() {
            for (unit, values) in row.chunks_exact(row.len() / n_units).enumerate() {
                for (column, &value) in columns[unit..].iter_mut().step_by(n_units).zip(values) {
                    column.0[lane % LANES] = value;
                }
            }
        }
        columns
    }

    /// Writes the scores and the fields of up to 32 rows.
    #[inline(always)]
    fn store_terms(&self, rows: &[u8], columns: &[Lanes], scores: &mut [f64], out: &mut [Lanes]) {
        let (layout, n_units) = (&self.model.layout, self.hidden_units());
        for (score, row) in scores.iter_mut().zip(rows.chunks_exact(layout.n_visible())) {
            *score = self.all_zero + units::dot(layout, self.visible_biases.row(0), row);
        }
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        for (lane, row) in out.chunks_exact_mut(layout.field_width().max(1)).enumerate() {
            for (unit, values) in row.chunks_exact_mut(layout.field_width() / n_units).enumerate() {
                for (column, value) in columns[unit..].iter().step_by(n_units).zip(values) {
                    *value = column.0[lane % LANES];
                }
            }
        }
    }

    /// The part of `all` that belongs to a group of up to 32 rows.
    fn fields_of(&self, group: usize, n_rows: usize) -> std::ops::Range<usize> {
        let stride = self.model.layout.field_width() / LANES;
        group * LANES * stride..(group * LANES + n_rows) * stride
    }

    #[inline(always)]
    fn sweep_group(&self, isa: Isa, block: Block<'_>, sweep: &Sweep<'_>, stream: &mut Stream) {
        let (layout, n_units) = (&self.model.layout, self.hidden_units());
        let mut levels = columns::load(block.rows, layout.n_visible());
        let evidence = block.evidence.map(|evidence| columns::load(evidence, levels.len()));
        // Holds the hidden fields and the hidden draws in turn.
        let mut hidden = self.load_hidden(block.fields);
        let mut visible = vec![Lanes::ZERO; layout.n_units()];
        let mut site_draw = SiteDraw::new(sweep, most_units(layout));
        for _ in 0..sweep.count {
            for own in hidden.chunks_exact_mut(n_units) {
                mark(site_draw.draw(own, None, None, stream), own);
            }
            for (i, level) in levels.iter_mut().enumerate() {
                let own = &mut visible[layout.units_of(i)];
                self.down(isa, i, &hidden, own);
                let evidence = evidence.as_ref().map(|evidence| evidence[i]);
                *level = site_draw.draw(own, Some(layout.units_of(i).start), evidence, stream);
                mark(*level, own);
            }
            self.up(isa, &visible, &mut hidden);
        }
        columns::store(&levels, block.rows);
        self.store_terms(block.rows, &hidden, block.scores, block.fields);
    }
}

impl Kernel for BipartiteKernel {
    fn evaluate(&self, rows: &[u8], scores: &mut [f64], fields: &mut [Lanes]) {
        let layout = &self.model.layout;
        let mut visible = vec![Lanes::ZERO; layout.n_units()];
        let mut hidden = vec![Lanes::ZERO; self.hidden_biases.len()];
        let groups = rows.chunks(LANES * layout.n_visible()).zip(scores.chunks_mut(LANES));
        vectorised!(|isa| {
            for (group, (rows, scores)) in groups.enumerate() {
                for (i, level) in columns::load(rows, layout.n_visible()).into_iter().enumerate() {
                    mark(level, &mut visible[layout.units_of(i)]);
                }
                self.up(isa, &visible, &mut hidden);
                let fields = &mut fields[self.fields_of(group, scores.len())];
                self.store_terms(rows, &hidden, scores, fields);
            }
        });
    }

    fn sweep(&self, block: Block<'_>, sweep: &Sweep<'_>, streams: &mut [Stream]) {
        let cells = LANES * self.model.layout.n_visible();
        let groups = block.rows.chunks_mut(cells).zip(block.scores.chunks_mut(LANES)).zip(streams);
        for (group, ((rows, scores), stream)) in groups.enumerate() {
            let evidence = block.evidence.map(|evidence| &evidence[group * cells..][..rows.len()]);
            let fields = &mut block.fields[self.fields_of(group, scores.len())];
            let part = Block { rows, scores, fields, evidence };
            vectorised!(|isa| self.sweep_group(isa, part, sweep, stream));
        }
    }

    fn logits(&self, _: &[u8], hidden: &[Lanes], out: &mut [Lanes]) {
        let layout = &self.model.layout;
        let row_len = layout.n_units().next_multiple_of(LANES).max(1);
        let mut logits = vec![Lanes::ZERO; layout.n_units()];
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        for (group, out) in out.chunks_mut(LANES * row_len).enumerate() {
            let hidden = self.load_hidden(&hidden[self.fields_of(group, out.len() / row_len)]);
            vectorised!(|isa| {
                for i in 0..layout.n_visible() {
                    self.down(isa, i, &hidden, &mut logits[layout.units_of(i)]);
                }
            });
            for (lane, row) in out.chunks_exact_mut(row_len).enumerate() {
                row.iter_mut().zip(&logits).for_each(|(out, logit)| *out = logit.0[lane % LANES]);
            }
        }
    }
}
