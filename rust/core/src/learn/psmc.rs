//! Persistent Sequential Monte Carlo: one weighted population follows the model through training.

use serde::{Deserialize, Serialize};

use super::jumper::Jumper;
use super::{Learner, Report, State, Step, check_count, check_particles};
use crate::Result;
use crate::model::Layout;
use crate::particles::{Bridge, Crossing, Population};

/// Persistent Sequential Monte Carlo (Xiong, Szedmak and Piater, 2014).
///
/// After each update the population crosses a [`Bridge`] to the new parameters. Resampling loses
/// modes for good, so the default carries weights, renews particles and offers jumps;
/// [`Psmc::plain`] is the published algorithm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Psmc {
    /// The size of the population; `None` suits it to the model.
    pub n_particles: Option<usize>,
    /// The ESS that each step of a bridge must keep.
    pub ess_threshold: f64,
    /// Gibbs sweeps after each step. `None` is 1, but grows over a long run of a large model with
    /// hidden variables.
    pub n_sweeps: Option<usize>,
    /// Resample when the ESS falls below this; 1 resamples at every step.
    pub resample_below: f64,
    /// Carry weights from update to update; `None` does so below 65,536 parameters. In a larger
    /// model each step is aimed at the very particles that it reweights, and old weights hide the
    /// model's errors instead of mending them. Without them an update is a single step, whose
    /// weights are flattened as far as keeps the ESS at `resample_below`.
    pub carry_weights: Option<bool>,
    /// Now and then replace half of the particles by freshly annealed ones. Without carried weights
    /// there is none of that, but a crowded hidden layer gets a few chains that start from noise.
    pub renewal: bool,
    /// Offer Metropolis–Hastings jumps between modes.
    pub jumps: bool,
    /// Most steps of one bridge.
    pub max_steps: usize,
}

impl Default for Psmc {
    fn default() -> Self {
        let Bridge { ess_threshold, resample_below, max_steps, .. } = Bridge::default();
        Self {
            n_particles: None,
            ess_threshold,
            n_sweeps: None,
            resample_below,
            carry_weights: None,
            renewal: true,
            jumps: true,
            max_steps,
        }
    }
}

impl Psmc {
    /// The algorithm as published: resampling at every step, and nothing more.
    pub fn plain() -> Self {
        Self {
            n_sweeps: Some(1),
            resample_below: 1.0,
            carry_weights: Some(true),
            renewal: false,
            jumps: false,
            ..Self::default()
        }
    }

    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        let Self { ess_threshold, resample_below, max_steps, .. } = *self;
        let bridge = Bridge {
            ess_threshold,
            n_sweeps: self.n_sweeps.unwrap_or(1),
            resample_below,
            max_steps,
        };
        bridge.check()?;
        check_count("n_sweeps", bridge.n_sweeps, 1)?;
        check_particles(layout, self.n_particles, 1)?;
        let carries = self.carry_weights.unwrap_or(!layout.parameters.is_large());
        Ok(Box::new(Run { settings: self.clone(), bridge, carries, memory: Memory::default() }))
    }
}

struct Run {
    settings: Psmc,
    bridge: Bridge,
    carries: bool,
    memory: Memory,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    population: Option<Population>,
    jumper: Jumper,
    /// Sweeps of the bridge that must pass before the next renewal.
    renewal_debt: f64,
}

/// Renewal's share of the sweeps, and its share while jumps are already mixing the modes.
const RENEWAL_SHARES: [f64; 2] = [0.1, 0.02];

/// After so many passes over the data, its rows begin to get modes of their own.
const PASSES_EACH: u64 = 25;
const UPDATES_BETWEEN_SCOUTS: u64 = 32;

/// A crowded model grows modes far from the data, to which no particle finds its way.
fn scouts_are_due(step: &Step<'_>) -> bool {
    step.is_crowded
        && step.n_passes >= PASSES_EACH
        && step.update.is_multiple_of(UPDATES_BETWEEN_SCOUTS)
}

impl Run {
    /// Many hidden variables come to give each training row a mode of its own. A particle that
    /// stays in one digs itself out by its own gradient, and the mode grows deeper to make up for
    /// that. So the longer the same rows are seen, the further particles move between updates.
    fn n_sweeps(&self, step: &Step<'_>) -> usize {
        const UPDATES_EACH: u64 = 400;
        const MOST: u64 = 32;
        let layout = step.distribution.layout();
        if self.settings.n_sweeps.is_some() || layout.n_hidden == 0 || !layout.parameters.is_large()
        {
            return self.bridge.n_sweeps;
        }
        (1 + (step.n_passes / PASSES_EACH).min(step.update / UPDATES_EACH)).min(MOST) as usize
    }
}

impl Learner for Run {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let bridge = Bridge { n_sweeps: self.n_sweeps(step), ..self.bridge };
        let Memory { population, jumper, renewal_debt } = &mut self.memory;
        let (population, crossing) = match population {
            Some(population) => {
                let cross = if self.carries { Population::bridge } else { Population::step_afresh };
                let crossing = cross(population, step.distribution, &bridge)?;
                (population, crossing)
            }
            None => {
                let n = self.settings.n_particles.unwrap_or(step.n_particles);
                let first = Population::new(step.distribution, n, step.key)?;
                (population.insert(first), Crossing { n_steps: 1, ..Crossing::START })
            }
        };
        let mut report = Report::default();
        report.add_crossing(&crossing, population.len() * bridge.n_sweeps);

        if self.settings.renewal && self.carries {
            *renewal_debt -= report.sweeps as f64;
            let is_due = *renewal_debt < 0.0;
            if is_due {
                let annealing = Bridge { n_sweeps: 1, max_steps: 1000, ..bridge };
                let sweeps = population.renew(step.distribution, &annealing)?;
                *renewal_debt = sweeps as f64 / RENEWAL_SHARES[usize::from(jumper.is_mixing())];
                report.sweeps += sweeps;
            }
            report.figures.push(("renewed", f64::from(is_due)));
        } else if self.settings.renewal && scouts_are_due(step) {
            let n_sweeps = UPDATES_BETWEEN_SCOUTS as usize * (bridge.n_sweeps + 2);
            report.sweeps += population.scout(step.distribution, n_sweeps)?;
        }
        if self.settings.jumps && jumper.is_due(step) {
            jumper.jump(step, &mut population.states, &mut report);
        }

        step.add_contrast(&population.states, &population.weights()?, gradient);
        Ok(report)
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.memory)
    }
}
