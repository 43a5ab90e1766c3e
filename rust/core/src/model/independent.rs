//! The distribution of independent variables from which annealing starts.

use super::{Layout, MISSING, units};
use crate::kernel::{Key, Lanes, Matrix, vectorised};

/// Independent visible variables; hidden ones are uniform.
#[derive(Clone, Debug)]
pub(crate) struct Independent {
    logits: Matrix,
}

impl Independent {
    pub(crate) fn new(logits: Matrix) -> Self {
        Self { logits }
    }

    pub(crate) fn uniform(layout: &Layout) -> Self {
        Self::new(Matrix::zeros(1, layout.n_units()))
    }

    /// The smoothed marginals of complete rows.
    pub(crate) fn of_rows(layout: &Layout, rows: &[u8]) -> Self {
        let mut counts = vec![0.5_f64; layout.n_cells()];
        rows.chunks_exact(layout.n_visible()).for_each(|row| layout.count(row, 1.0, &mut counts));
        Self::of_counts(layout, &counts)
    }

    /// From a positive count of every level of every variable.
    pub(crate) fn of_counts(layout: &Layout, counts: &[f64]) -> Self {
        let mut logits = Vec::with_capacity(layout.n_units());
        for variable in 0..layout.n_visible() {
            let own = &counts[layout.cells_of(variable)];
            logits.extend(own[1..].iter().map(|count| (count / own[0]).ln()));
        }
        Self::new(Matrix::from_values(logits.into_iter()))
    }

    #[inline(always)]
    pub(crate) fn logits(&self) -> &[Lanes] {
        self.logits.row(0)
    }

    /// The logarithm of the sum of the potentials of all rows that agree with `given`.
    pub(crate) fn log_partition(&self, layout: &Layout, given: Option<&[u8]>) -> f64 {
        let visible = (0..layout.n_visible()).map(|variable| {
            let own = &self.logits.values(0)[layout.units_of(variable)];
            match given.map_or(MISSING, |given| given[variable]) {
                MISSING => {
                    let top = f64::from(own.iter().copied().fold(0.0, f32::max));
                    let rest: f64 = own.iter().map(|&logit| (f64::from(logit) - top).exp()).sum();
                    top + ((-top).exp() + rest).ln()
                }
                0 => 0.0,
                level => f64::from(own[usize::from(level) - 1]),
            }
        });
        visible.sum::<f64>() + layout.n_hidden as f64 * (layout.hidden_levels as f64).ln()
    }

    /// `n` rows, with the cells that `given` observes put in.
    pub(crate) fn draw(
        &self,
        layout: &Layout,
        n: usize,
        given: Option<&[u8]>,
        key: Key,
    ) -> Vec<u8> {
        let mut rows = vec![0; n * layout.n_visible()];
        let (mut probabilities, mut stream) = (self.logits().to_vec(), key.stream());
        vectorised!(|_| {
            units::to_probabilities(layout, &mut probabilities);
            for row in rows.chunks_exact_mut(layout.n_visible()) {
                units::draw(layout, &probabilities, &mut stream, row);
            }
        });
        if let Some(given) = given {
            put_observed(&mut rows, given);
        }
        rows
    }
}

/// Overwrites `rows` with the observed cells of `evidence`, which is repeated if shorter.
pub(crate) fn put_observed(rows: &mut [u8], evidence: &[u8]) {
    for rows in rows.chunks_mut(evidence.len().max(1)) {
        for (level, &observed) in rows.iter_mut().zip(evidence) {
            *level = if observed == MISSING { *level } else { observed };
        }
    }
}
