//! EM with a pseudo-likelihood M-step, for bipartite models.

use serde::{Deserialize, Serialize};

use super::pl::add_conditionals;
use super::{Learner, Report, State, Step, check_count};
use crate::Result;
use crate::error::ensure;
use crate::kernel::Matrix;
use crate::model::{Layout, States, Terms};

/// The method of Flach and Sixta (2013). The E-step draws the hidden variables y of each row x;
/// the M-step ascends `log p(y | x) + log p(x | y)` with these pairs fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmPseudoLikelihood {
    /// Draws of the hidden variables for each row.
    pub n_draws: usize,
    /// Updates in one M-step.
    pub n_updates: usize,
}

impl Default for EmPseudoLikelihood {
    fn default() -> Self {
        Self { n_draws: 1, n_updates: 1 }
    }
}

impl EmPseudoLikelihood {
    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        check_count("n_draws", self.n_draws, 1)?;
        check_count("n_updates", self.n_updates, 1)?;
        ensure!(
            layout.n_hidden > 0,
            "the learner \"empl\" needs hidden variables to draw, and this model has none; \
             without them it is the learner \"pl\""
        );
        Ok(Box::new(Run { settings: self.clone(), pairs: Pairs::default() }))
    }
}

struct Run {
    settings: EmPseudoLikelihood,
    pairs: Pairs,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pairs {
    pub(super) rows: Vec<u8>,
    pub(super) weights: Vec<f64>,
    /// One matrix for each draw.
    pub(super) hidden: Vec<Matrix>,
}

impl Learner for Run {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let (distribution, layout) = (step.distribution, step.distribution.layout());
        let EmPseudoLikelihood { n_draws, n_updates } = self.settings;
        let is_e_step = step.update.is_multiple_of(n_updates as u64);
        let Pairs { rows, weights, hidden } = &mut self.pairs;
        if is_e_step {
            crate::particles::check_size(layout, n_draws * step.batch.weights.len())?;
            rows.clone_from(&step.batch.rows);
            *weights = step.batch.weights.iter().map(|it| it / n_draws as f64).collect();
        }
        let terms: Terms = States::unscored(distribution, rows.clone()).terms;
        let probabilities = terms.clone().into_hidden_probabilities(layout, weights);
        hidden.resize_with(n_draws, Matrix::default);
        for (hidden, draw) in hidden.iter_mut().zip(0..) {
            step.cancel.check()?;
            if is_e_step {
                *hidden =
                    terms.clone().into_hidden_draws(layout, step.key_for("e-step").child(draw));
            }
            // The gradient of log p(y | x) is that of the fields, times y less its probability.
            let mut residuals = probabilities.clone();
            for (row, &weight) in weights.iter().enumerate() {
                for (residual, on) in residuals.values_mut(row).iter_mut().zip(hidden.values(row)) {
                    *residual = weight as f32 * on - *residual;
                }
            }
            distribution.model().add_statistics(
                rows,
                &vec![0.0; weights.len()],
                &residuals,
                gradient,
            );
            add_conditionals(distribution, rows, weights, hidden, gradient);
        }
        Ok(Report::of_sweeps(n_draws * weights.len()))
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.pairs)
    }
}
