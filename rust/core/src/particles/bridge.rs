//! The bridge of Persistent Sequential Monte Carlo: from one parameter vector to the next.

use std::sync::Arc;

use super::search::check_threshold;
use super::weights::{conditional_ess, ess};
use super::{Population, next_beta};
use crate::error::ensure;
use crate::model::{Distribution, Sweep};
use crate::{Cancel, Result};

/// How to cross from one distribution to another.
#[derive(Clone, Copy, Debug)]
pub struct Bridge {
    /// The ESS that each step must keep.
    pub ess_threshold: f64,
    /// Gibbs sweeps after each step.
    pub n_sweeps: usize,
    /// Resample when the ESS falls below this; 1 resamples at every step.
    pub resample_below: f64,
    /// The step with this number takes the rest of the way, whatever the ESS.
    pub max_steps: usize,
}

impl Default for Bridge {
    fn default() -> Self {
        Self { ess_threshold: 0.9, n_sweeps: 1, resample_below: 0.5, max_steps: 100 }
    }
}

impl Bridge {
    pub(crate) fn check(&self) -> Result<()> {
        check_threshold(self.ess_threshold)?;
        ensure!(self.n_sweeps > 0, "n_sweeps is 0; particles must move, so give at least 1");
        ensure!(self.max_steps > 0, "max_steps is 0; give at least 1");
        ensure!(
            (0.0..=1.0).contains(&self.resample_below),
            "resample_below is {}; it is a fraction from 0 to 1",
            self.resample_below
        );
        Ok(())
    }
}

/// What happened on a bridge.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Crossing {
    /// The number of steps, H.
    pub n_steps: usize,
    /// The lowest ESS of a step.
    pub ess: f64,
    /// Whether the last step was longer than the ESS allowed, because `max_steps` was reached.
    pub capped: bool,
    /// The estimated change in log Z. Biased if the particles had a say in the target.
    pub log_ratio: f64,
}

impl Crossing {
    pub(crate) const START: Self = Self { n_steps: 0, ess: 1.0, capped: false, log_ratio: 0.0 };
}

impl Population {
    /// Carries the population to `target` through the distributions in between.
    pub fn bridge(&mut self, target: &Distribution, bridge: &Bridge) -> Result<Crossing> {
        self.bridge_at_most(target, bridge, usize::MAX).map(|(crossing, _)| crossing)
    }

    /// Goes to `target` in one step, forgetting earlier weights. In place of resampling, the new
    /// weights are raised to the power that keeps their ESS at `resample_below`.
    pub(crate) fn step_afresh(
        &mut self,
        target: &Distribution,
        bridge: &Bridge,
    ) -> Result<Crossing> {
        self.log_weights.fill(0.0);
        let log_ratio = self.reweight(target)?;
        let (ess, even) = (ess(&self.log_weights)?, vec![0.0; self.len()]);
        let powered = |power: f64| Ok(self.log_weights.iter().map(|it| power * it).collect());
        let power = next_beta(powered, &even, 0.0, bridge.resample_below.clamp(1e-9, 0.999), 1.0)?;
        self.log_weights = powered(power)?;
        self.sweep_with(target, Sweep::plain(bridge.n_sweeps));
        Ok(Crossing { n_steps: 1, ess, capped: false, log_ratio })
    }

    /// Stops on the way after `allowed` steps. Also tells whether the population arrived.
    pub(crate) fn bridge_at_most(
        &mut self,
        target: &Distribution,
        bridge: &Bridge,
        allowed: usize,
    ) -> Result<(Crossing, bool)> {
        bridge.check()?;
        let (mut crossing, mut beta, mut step) = (Crossing::START, 0.0, 1.0);
        while beta < 1.0 && crossing.n_steps < allowed {
            crossing.n_steps += 1;

            // Search for the longest step that keeps the ESS.
            let path = self.path_to(target)?;
            let increments = |fraction| self.log_increments(target.layout(), &path, fraction);
            let mut next =
                next_beta(increments, &self.log_weights, beta, bridge.ess_threshold, step)?;
            if next < 1.0 && crossing.n_steps == bridge.max_steps {
                (next, crossing.capped) = (1.0, true);
            }
            let fraction = (next - beta) / (1.0 - beta);
            crossing.ess =
                crossing.ess.min(conditional_ess(&self.weights()?, &increments(fraction)?)?);

            // Reweight for the distribution there.
            let (here, path) = if next < 1.0 {
                let here = target.at(Arc::clone(&self.parameters)).towards(target, fraction)?;
                let path = self.path_to(&here)?;
                (here, path)
            } else {
                (target.clone(), path)
            };
            crossing.log_ratio += self.follow(path, &here)?;

            // Resample, and move.
            self.resample_below(bridge.resample_below)?;
            self.sweep_with(&here, Sweep::plain(bridge.n_sweeps));
            Cancel::current().check()?;
            (beta, step) = (next, next - beta);
        }
        Ok((crossing, beta == 1.0))
    }
}
