//! Rows with their scores and fields, and the parallel loops that run a kernel over them.

use serde::{Deserialize, Serialize};

use super::{Distribution, Independent, Layout, hidden, units};
use crate::kernel::{Key, LANES, Lanes, Matrix, vectorised};
use crate::{Cancel, parallel};

/// Kernels update scores and fields by differences. Recomputing them this often keeps the
/// rounding errors of single precision from adding up.
const SWEEPS_BETWEEN_REFRESHES: usize = 64;

/// The rows that one thread sweeps.
pub struct Block<'a> {
    /// The levels.
    pub rows: &'a mut [u8],
    /// Each row's score.
    pub scores: &'a mut [f64],
    /// Each row's fields.
    pub fields: &'a mut [Lanes],
    /// Shaped like `rows`. Only cells that are [`MISSING`](super::MISSING) here may change.
    pub evidence: Option<&'a [u8]>,
}

/// How to sweep. The target has `beta` times the model's parameters plus `1 - beta` times `base`.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    /// The number of sweeps.
    pub count: usize,
    /// The inverse temperature.
    pub beta: f32,
    /// The logits of the independent model at `beta = 0`, if `beta` is not 1.
    pub base: Option<&'a [Lanes]>,
    /// Whether to visit the variables from last to first.
    pub reverse: bool,
}

impl<'a> Sweep<'a> {
    pub(crate) fn plain(count: usize) -> Self {
        Self { count, beta: 1.0, base: None, reverse: false }
    }

    pub(crate) fn tempered(count: usize, beta: f64, base: &'a Independent) -> Self {
        Self { count, beta: beta as f32, base: Some(base.logits()), reverse: false }
    }
}

/// The parts of `log p~` that are linear in the parameters, for each of several rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) scores: Vec<f64>,
    pub(crate) fields: Matrix,
}

/// Rows in a block: as many as share one pass over the weights without leaving a thread idle.
fn block_len(layout: &Layout, n_rows: usize, work: f64) -> usize {
    let most = if layout.n_hidden > 0 { 128 } else { 512 };
    let n_blocks = n_rows.div_ceil(most).max(1).next_multiple_of(parallel::threads_for(work));
    n_rows.div_ceil(n_blocks).next_multiple_of(LANES).max(LANES)
}

/// Like `chunks_mut`, but an empty slice gives empty chunks for ever.
fn blocks<T>(slice: &mut [T], len: usize) -> impl Iterator<Item = &mut [T]> {
    slice.chunks_mut(len.max(1)).chain(std::iter::repeat_with(Default::default))
}

/// One number for each row, computed in parallel.
fn per_row(n_rows: usize, cost: usize, value: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
    let mut values = vec![0.0; n_rows];
    let work = (n_rows * cost) as f64;
    parallel::for_each(values.chunks_mut(LANES).enumerate(), work, |(chunk, values)| {
        vectorised!(|_| {
            for (offset, out) in values.iter_mut().enumerate() {
                *out = value(chunk * LANES + offset);
            }
        });
    });
    values
}

impl Terms {
    pub(crate) fn of(distribution: &Distribution, rows: &[u8]) -> Self {
        let mut terms = Self::zeros(distribution.layout(), rows);
        terms.evaluate(distribution, rows);
        terms
    }

    fn zeros(layout: &Layout, rows: &[u8]) -> Self {
        let n_rows = rows.len() / layout.n_visible();
        Self { scores: vec![0.0; n_rows], fields: Matrix::zeros(n_rows, layout.field_width()) }
    }

    fn evaluate(&mut self, distribution: &Distribution, rows: &[u8]) {
        let (layout, kernel) = (distribution.layout(), distribution.kernel());
        let work = self.scores.len() as f64 * layout.sweep_cost / 2.0;
        let len = block_len(layout, self.scores.len(), work);
        let fields = blocks(&mut self.fields.lanes, len * self.fields.stride);
        let parts = rows.chunks(len * layout.n_visible()).zip(self.scores.chunks_mut(len));
        parallel::for_each(parts.zip(fields), work, |((rows, scores), fields)| {
            kernel.evaluate(rows, scores, fields);
        });
    }

    pub(crate) fn log_potentials(&self, layout: &Layout) -> Vec<f64> {
        per_row(
            self.scores.len(),
            layout.field_width(),
            #[inline(always)]
            |row| {
                let fields = self.fields.row(row);
                self.scores[row]
                    + hidden::log_sum(
                        layout,
                        #[inline(always)]
                        |index| fields[index],
                    )
            },
        )
    }

    /// The log-potentials at the parameters that lie `fraction` of the way to those of `end`.
    pub(crate) fn log_potentials_towards(
        &self,
        layout: &Layout,
        end: &Self,
        fraction: f64,
    ) -> Vec<f64> {
        per_row(
            self.scores.len(),
            layout.field_width(),
            #[inline(always)]
            |row| {
                let (from, to) = (self.fields.row(row), end.fields.row(row));
                let score = self.scores[row] + fraction * (end.scores[row] - self.scores[row]);
                score
                    + hidden::log_sum(
                        layout,
                        #[inline(always)]
                        |index| from[index] + (to[index] - from[index]) * fraction as f32,
                    )
            },
        )
    }

    /// `weights[r]` times the probabilities of row r's hidden units.
    pub(crate) fn into_hidden_probabilities(mut self, layout: &Layout, weights: &[f64]) -> Matrix {
        let (stride, work) = (self.fields.stride.max(1), (self.fields.lanes.len() * LANES) as f64);
        let parts = self.fields.lanes.chunks_mut(LANES * stride).zip(weights.chunks(LANES));
        parallel::for_each(parts, work, |(fields, weights)| {
            vectorised!(|_| {
                for (fields, &weight) in fields.chunks_exact_mut(stride).zip(weights) {
                    hidden::to_probabilities(layout, fields, weight as f32);
                }
            });
        });
        self.fields
    }

    /// A draw of each row's hidden variables, marked with 0 and 1.
    pub(crate) fn into_hidden_draws(self, layout: &Layout, key: Key) -> Matrix {
        let ones = vec![1.0; self.scores.len()];
        let mut draws = self.into_hidden_probabilities(layout, &ones);
        let mut stream = key.stream();
        vectorised!(|_| {
            for row in draws.lanes.chunks_exact_mut(draws.stride.max(1)) {
                hidden::draw(layout, row, &mut stream);
            }
        });
        draws
    }
}

/// Rows, with their terms under the distribution that last evaluated them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct States {
    pub(crate) rows: Vec<u8>,
    pub(crate) terms: Terms,
    /// Shaped like `rows`; observed cells are clamped.
    pub(crate) evidence: Option<Vec<u8>>,
    sweeps_since_refresh: usize,
}

impl States {
    pub(crate) fn new(distribution: &Distribution, rows: Vec<u8>) -> Self {
        Self { terms: Terms::of(distribution, &rows), rows, ..Self::default() }
    }

    /// For work that needs no scores, which are then left meaningless.
    pub(crate) fn unscored(distribution: &Distribution, rows: Vec<u8>) -> Self {
        let terms = Terms::zeros(distribution.layout(), &rows);
        let mut states = Self { terms, rows, ..Self::default() };
        states.evaluate_fields(distribution);
        states
    }

    pub(crate) fn len(&self) -> usize {
        self.terms.scores.len()
    }

    pub(crate) fn evaluate(&mut self, distribution: &Distribution) {
        self.terms.evaluate(distribution, &self.rows);
        self.sweeps_since_refresh = 0;
    }

    /// Like [`Self::evaluate`], but the scores may be left meaningless.
    pub(crate) fn evaluate_fields(&mut self, distribution: &Distribution) {
        self.sweeps_since_refresh = 0;
        if distribution.layout().n_hidden > 0 {
            self.evaluate(distribution);
        }
    }

    /// Takes terms that were freshly computed for these rows.
    pub(crate) fn set_terms(&mut self, terms: Terms) {
        self.terms = terms;
        self.sweeps_since_refresh = 0;
    }

    pub(crate) fn sweep(&mut self, distribution: &Distribution, sweep: Sweep<'_>, key: Key) {
        for done in (0..sweep.count).step_by(SWEEPS_BETWEEN_REFRESHES) {
            if Cancel::current().is_raised() {
                return;
            }
            if self.sweeps_since_refresh >= SWEEPS_BETWEEN_REFRESHES {
                self.evaluate(distribution);
            }
            let count = SWEEPS_BETWEEN_REFRESHES.min(sweep.count - done);
            self.sweep_blocks(distribution, &Sweep { count, ..sweep }, key.child(done as u64));
            self.sweeps_since_refresh += count;
        }
    }

    fn sweep_blocks(&mut self, distribution: &Distribution, sweep: &Sweep<'_>, key: Key) {
        let (layout, kernel) = (distribution.layout(), distribution.kernel());
        let work = (self.len() * sweep.count) as f64 * layout.sweep_cost;
        let len = block_len(layout, self.len(), work);
        let cells = len * layout.n_visible();
        let Terms { scores, fields } = &mut self.terms;
        let fields = blocks(&mut fields.lanes, len * fields.stride);
        let parts = self.rows.chunks_mut(cells).zip(scores.chunks_mut(len)).zip(fields);
        let evidence = self.evidence.as_deref();
        parallel::for_each(parts.enumerate(), work, |(index, ((rows, scores), fields))| {
            if Cancel::current().is_raised() {
                return;
            }
            // Streams belong to the slots, so the size of the blocks has no effect on the draws.
            let groups = index * len / LANES..(index * len + scores.len()).div_ceil(LANES);
            let mut streams: Vec<_> =
                groups.map(|group| key.child(group as u64).stream()).collect();
            let evidence = evidence.map(|evidence| &evidence[index * cells..][..rows.len()]);
            kernel.sweep(Block { rows, scores, fields, evidence }, sweep, &mut streams);
        });
    }

    /// The log-potentials at inverse temperature `beta` on the way from `base` to the model.
    pub(crate) fn tempered_log_potentials(
        &self,
        layout: &Layout,
        base: &Independent,
        beta: f64,
    ) -> Vec<f64> {
        let width = layout.n_visible();
        per_row(
            self.len(),
            layout.field_width() + width / 2,
            #[inline(always)]
            |row| {
                let fields = self.terms.fields.row(row);
                let of_base = units::dot(layout, base.logits(), &self.rows[row * width..][..width]);
                beta * self.terms.scores[row]
                    + (1.0 - beta) * of_base
                    + hidden::log_sum(
                        layout,
                        #[inline(always)]
                        |index| fields[index] * beta as f32,
                    )
            },
        )
    }

    /// Adds the rows of `other`, without their evidence.
    pub(crate) fn append(&mut self, other: &Self) {
        self.rows.extend_from_slice(&other.rows);
        self.terms.scores.extend_from_slice(&other.terms.scores);
        self.terms.fields.lanes.extend_from_slice(&other.terms.fields.lanes);
    }

    /// Overwrites one slot with a row of `source`, terms included. Evidence stays with the slot.
    pub(crate) fn copy_from(&mut self, slot: usize, source: &Self, row: usize) {
        let width = self.rows.len() / self.len();
        self.rows[slot * width..][..width].copy_from_slice(&source.rows[row * width..][..width]);
        self.terms.scores[slot] = source.terms.scores[row];
        self.terms.fields.row_mut(slot).copy_from_slice(source.terms.fields.row(row));
    }

    /// Exchanges the rows in one slot of two sets of states.
    pub(crate) fn swap_with(&mut self, slot: usize, other: &mut Self) {
        let width = self.rows.len() / self.len();
        let cells = slot * width..(slot + 1) * width;
        self.rows[cells.clone()].swap_with_slice(&mut other.rows[cells]);
        std::mem::swap(&mut self.terms.scores[slot], &mut other.terms.scores[slot]);
        self.terms.fields.row_mut(slot).swap_with_slice(other.terms.fields.row_mut(slot));
    }
}

impl Distribution {
    /// The logits of every visible variable of every row, given all the other variables.
    pub(crate) fn logits(&self, rows: &[u8], hidden: &Matrix) -> Matrix {
        let (layout, kernel) = (self.layout(), self.kernel());
        let n_rows = rows.len() / layout.n_visible();
        let mut logits = Matrix::zeros(n_rows, layout.n_units());
        let work = n_rows as f64 * layout.sweep_cost;
        let len = block_len(layout, n_rows, work);
        let outputs = blocks(&mut logits.lanes, len * logits.stride);
        let parts = rows.chunks(len * layout.n_visible()).zip(outputs).enumerate();
        parallel::for_each(parts, work, |(index, (rows, logits))| {
            let own = index * len * hidden.stride..n_rows.min((index + 1) * len) * hidden.stride;
            kernel.logits(rows, &hidden.lanes[own], logits);
        });
        logits
    }
}
