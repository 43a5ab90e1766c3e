//! Tempered transitions.

use serde::{Deserialize, Serialize};

use super::pcd::Chains;
use super::{Learner, Report, State, Step, check_particles, temperatures};
use crate::model::{Layout, States, Sweep};
use crate::particles::anneal::Annealing;
use crate::{Cancel, Key, Result};

/// Chains that are heated and cooled again, the whole excursion being accepted or rejected
/// (Neal, 1996; Salakhutdinov, 2009). One plain sweep follows, so that rejected chains move too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TemperedTransitions {
    /// The number of chains; `None` suits it to the model.
    pub n_particles: Option<usize>,
    /// Temperatures on the way out, β = 1 included.
    pub n_temperatures: usize,
    /// The hottest of them.
    pub min_beta: f64,
    /// Offer Metropolis–Hastings jumps between modes.
    pub jumps: bool,
}

impl Default for TemperedTransitions {
    fn default() -> Self {
        Self { n_particles: None, n_temperatures: 10, min_beta: 0.9, jumps: false }
    }
}

impl TemperedTransitions {
    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        let excursion = excursion(&temperatures(self.n_temperatures, self.min_beta)?);
        check_particles(layout, self.n_particles, 2)?;
        Ok(Box::new(Run { settings: self.clone(), excursion, chains: Chains::default() }))
    }
}

/// The sweeps of an excursion: β, and whether the scan is reversed. The way back must be the time
/// reversal of the way out, or the acceptance rule is slightly wrong.
pub(crate) fn excursion(betas: &[f64]) -> Vec<(f64, bool)> {
    let out = betas[1..].iter().map(|&beta| (beta, false));
    out.clone().chain(out.rev().map(|(beta, _)| (beta, true))).collect()
}

/// Offers every chain an excursion, and returns the share that took it.
pub(crate) fn transition(
    annealing: &Annealing<'_>,
    chains: &mut States,
    excursion: &[(f64, bool)],
    key: Key,
) -> f64 {
    let (mut away, mut log_ratios, mut current) = (chains.clone(), vec![0.0; chains.len()], 1.0);
    let mut change_to = |states: &States, beta: f64| {
        let gains = annealing.log_increments(states, std::mem::replace(&mut current, beta), beta);
        log_ratios.iter_mut().zip(gains).for_each(|(sum, gain)| *sum += gain);
    };
    for (&(beta, reverse), index) in excursion.iter().zip(0..) {
        if Cancel::current().is_raised() {
            return 0.0;
        }
        change_to(&away, beta);
        let sweep = Sweep { reverse, ..Sweep::tempered(1, beta, annealing.base) };
        away.sweep(annealing.distribution, sweep, key.child(index));
    }
    change_to(&away, 1.0);
    let mut random = key.named("accept").random();
    let accepted = (0..away.len()).filter(|&chain| random.accepts(log_ratios[chain]));
    accepted.map(|chain| chains.copy_from(chain, &away, chain)).count() as f64 / away.len() as f64
}

struct Run {
    settings: TemperedTransitions,
    excursion: Vec<(f64, bool)>,
    chains: Chains,
}

impl Learner for Run {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let (TemperedTransitions { n_particles, jumps, .. }, mut report) =
            (&self.settings, Report::default());
        let chains = self.chains.prepare(step, *n_particles, *jumps, true, &mut report)?;
        let base = step.distribution.base();
        let annealing = Annealing::new(step.distribution, &base, None, step.cancel);
        let acceptance = transition(&annealing, chains, &self.excursion, step.key_for("tt"));
        chains.sweep(step.distribution, Sweep::plain(1), step.key_for("sweep"));
        report.sweeps += chains.len() * (self.excursion.len() + 1);
        report.figures.push(("acceptance", acceptance));
        step.add_even_contrast(chains, gradient);
        Ok(report)
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.chains)
    }
}
