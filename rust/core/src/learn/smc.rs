//! Sequential Monte Carlo from scratch at every update.

use serde::{Deserialize, Serialize};

use super::{Learner, Report, Step, check_count, check_particles};
use crate::Result;
use crate::model::{Independent, Layout};
use crate::particles::Bridge;
use crate::particles::anneal::Annealing;

/// A fresh population for every update, annealed from the uniform distribution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Smc {
    /// The size of the population; `None` suits it to the model.
    pub n_particles: Option<usize>,
    /// The ESS that each step must keep.
    pub ess_threshold: f64,
    /// Gibbs sweeps after each step.
    pub n_sweeps: usize,
}

impl Default for Smc {
    fn default() -> Self {
        Self { n_particles: None, ess_threshold: 0.9, n_sweeps: 1 }
    }
}

impl Smc {
    fn bridge(&self) -> Bridge {
        Bridge {
            ess_threshold: self.ess_threshold,
            n_sweeps: self.n_sweeps,
            resample_below: 1.0,
            max_steps: 1000,
        }
    }

    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        self.bridge().check()?;
        check_count("n_sweeps", self.n_sweeps, 1)?;
        check_particles(layout, self.n_particles, 1)?;
        Ok(Box::new(self.clone()))
    }
}

impl Learner for Smc {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let n = self.n_particles.unwrap_or(step.n_particles);
        let uniform = Independent::uniform(step.distribution.layout());
        let annealing = Annealing::new(step.distribution, &uniform, None, step.cancel);
        let annealed = annealing.adaptive(n, &self.bridge(), step.key_for("smc"))?;
        step.add_even_contrast(&annealed.population.states, gradient);
        let mut report = Report::default();
        report.add_crossing(&annealed.crossing, n * self.n_sweeps);
        Ok(report)
    }
}
