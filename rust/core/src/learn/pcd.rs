//! Persistent contrastive divergence.

use serde::{Deserialize, Serialize};

use super::jumper::Jumper;
use super::{Learner, Report, State, Step, check_count, check_particles};
use crate::Result;
use crate::model::{Layout, States, Sweep};
use crate::particles::Population;

/// PCD-k (Younes, 1989; Tieleman, 2008): unweighted chains that go on from update to update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pcd {
    /// The number of chains; `None` suits it to the model.
    pub n_particles: Option<usize>,
    /// The k of PCD-k.
    pub n_sweeps: usize,
    /// Offer Metropolis–Hastings jumps between modes.
    pub jumps: bool,
}

impl Default for Pcd {
    fn default() -> Self {
        Self { n_particles: None, n_sweeps: 1, jumps: false }
    }
}

impl Pcd {
    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        check_count("n_sweeps", self.n_sweeps, 1)?;
        check_particles(layout, self.n_particles, 1)?;
        Ok(Box::new(Run { settings: self.clone(), chains: Chains::default() }))
    }
}

/// Persistent, unweighted chains.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chains {
    states: Option<States>,
    jumper: Jumper,
}

impl Chains {
    /// The chains, evaluated at the current parameters and after a jump if one is due.
    pub(super) fn prepare(
        &mut self,
        step: &Step<'_>,
        n_particles: Option<usize>,
        jumps: bool,
        needs_scores: bool,
        report: &mut Report,
    ) -> Result<&mut States> {
        let states = match &mut self.states {
            Some(states) => states,
            empty => {
                let n = n_particles.unwrap_or(step.n_particles);
                empty.insert(Population::new(step.distribution, n, step.key)?.states)
            }
        };
        let jumps = jumps && self.jumper.is_due(step);
        if jumps || needs_scores {
            states.evaluate(step.distribution);
        } else {
            states.evaluate_fields(step.distribution);
        }
        if jumps {
            self.jumper.jump(step, states, report);
        }
        Ok(states)
    }
}

struct Run {
    settings: Pcd,
    chains: Chains,
}

impl Learner for Run {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let (Pcd { n_particles, n_sweeps, jumps }, mut report) =
            (self.settings.clone(), Report::default());
        let chains = self.chains.prepare(step, n_particles, jumps, false, &mut report)?;
        chains.sweep(step.distribution, Sweep::plain(n_sweeps), step.key_for("pcd"));
        report.sweeps += chains.len() * n_sweeps;
        step.add_even_contrast(chains, gradient);
        Ok(report)
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.chains)
    }
}
