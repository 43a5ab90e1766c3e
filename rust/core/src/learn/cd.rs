//! Contrastive divergence.

use serde::{Deserialize, Serialize};

use super::{Learner, Report, Step, check_count};
use crate::Result;
use crate::model::{States, Sweep};

/// CD-k (Hinton, 2002): chains start at the minibatch. Quick, and biased.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cd {
    /// The k of CD-k.
    pub n_sweeps: usize,
}

impl Default for Cd {
    fn default() -> Self {
        Self { n_sweeps: 10 }
    }
}

impl Cd {
    pub(super) fn build(&self) -> Result<Box<dyn Learner>> {
        check_count("n_sweeps", self.n_sweeps, 1)?;
        Ok(Box::new(self.clone()))
    }
}

impl Learner for Cd {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        // A batch of a few distinct rows stands for many, and each of those needs its own chain.
        let copies = (step.n_particles / step.batch.weights.len()).max(1);
        let weights: Vec<f64> =
            step.batch.weights.repeat(copies).iter().map(|it| it / copies as f64).collect();
        let mut chains = States::unscored(step.distribution, step.batch.rows.repeat(copies));
        chains.sweep(step.distribution, Sweep::plain(self.n_sweeps), step.key_for("cd"));
        // Not the statistics of all the data: the noise of the minibatch cancels in the difference.
        Step { data_statistics: None, ..*step }.add_contrast(&chains, &weights, gradient);
        Ok(Report::of_sweeps(chains.len() * self.n_sweeps))
    }
}
