//! Annealing between an independent model and a fixed one.
//!
//! This is the bridge for a path whose kernel needs no repacking: scores and fields are kept from
//! one temperature to the next.

use super::population::check_size;
use super::weights::{conditional_ess, differences};
use super::{Bridge, Crossing, Population, next_beta};
use crate::model::{Distribution, Independent, States, Sweep};
use crate::{Cancel, Key, Result};

/// The path from `base` at β = 0 to `distribution` at β = 1, with some cells perhaps clamped.
pub(crate) struct Annealing<'a> {
    pub(crate) distribution: &'a Distribution,
    pub(crate) base: &'a Independent,
    pub(crate) given: Option<Vec<u8>>,
    cancel: &'a Cancel,
}

pub(crate) struct Annealed {
    pub(crate) population: Population,
    /// The temperatures visited, from 0 to 1.
    pub(crate) ladder: Vec<f64>,
    /// Its `log_ratio` is an estimate of log Z itself.
    pub(crate) crossing: Crossing,
}

impl<'a> Annealing<'a> {
    pub(crate) fn new(
        distribution: &'a Distribution,
        base: &'a Independent,
        given: Option<&[u8]>,
        cancel: &'a Cancel,
    ) -> Self {
        Self { distribution, base, given: distribution.evidence(given), cancel }
    }

    pub(crate) fn base_log_partition(&self) -> f64 {
        self.base.log_partition(self.distribution.layout(), self.given.as_deref())
    }

    /// Rows that already agree with the clamps, ready to be swept under them.
    pub(crate) fn states(&self, rows: Vec<u8>) -> States {
        let mut states = States::new(self.distribution, rows);
        states.evidence = self.given.as_ref().map(|given| given.repeat(states.len()));
        states
    }

    /// Exact draws at β = 0.
    pub(crate) fn start(&self, n: usize, key: Key) -> Result<Population> {
        let layout = self.distribution.layout();
        check_size(layout, n)?;
        let rows = self.base.draw(layout, n, self.given.as_deref(), key.named("start"));
        Ok(Population::of_states(self.distribution, self.states(rows), key))
    }

    pub(crate) fn log_potentials(&self, states: &States, beta: f64) -> Vec<f64> {
        states.tempered_log_potentials(self.distribution.layout(), self.base, beta)
    }

    pub(crate) fn log_increments(&self, states: &States, from: f64, to: f64) -> Vec<f64> {
        differences(self.log_potentials(states, to), &self.log_potentials(states, from))
    }

    /// Chooses each temperature by the ESS.
    pub(crate) fn adaptive(&self, n: usize, bridge: &Bridge, key: Key) -> Result<Annealed> {
        bridge.check()?;
        let mut population = self.start(n, key)?;
        let mut crossing = Crossing { log_ratio: self.base_log_partition(), ..Crossing::START };
        let (mut ladder, mut beta, mut step) = (vec![0.0], 0.0, 1.0);
        while beta < 1.0 {
            self.cancel.check()?;
            crossing.n_steps += 1;
            let here = self.log_potentials(&population.states, beta);
            let gains = |to: f64| differences(self.log_potentials(&population.states, to), &here);
            let increments = |fraction: f64| Ok(gains(beta + fraction * (1.0 - beta)));
            let mut next =
                next_beta(increments, &population.log_weights, beta, bridge.ess_threshold, step)?;
            if next < 1.0 && crossing.n_steps == bridge.max_steps {
                (next, crossing.capped) = (1.0, true);
            }
            let gains = gains(next);
            crossing.ess = crossing.ess.min(conditional_ess(&population.weights()?, &gains)?);
            crossing.log_ratio += population.absorb(&gains)?;
            population.resample_below(bridge.resample_below)?;
            population
                .sweep_with(self.distribution, Sweep::tempered(bridge.n_sweeps, next, self.base));
            ladder.push(next);
            (beta, step) = (next, next - beta);
        }
        Ok(Annealed { population, ladder, crossing })
    }

    /// Takes a population along a fixed ladder, upwards or downwards, and returns the logarithm
    /// of its mean weight. Going down, sweeps run in reverse, as the time reversal of going up.
    pub(crate) fn along(
        &self,
        population: &mut Population,
        ladder: &[f64],
        resample_below: f64,
    ) -> Result<f64> {
        let mut log_ratio = 0.0;
        for pair in ladder.windows(2) {
            self.cancel.check()?;
            log_ratio +=
                population.absorb(&self.log_increments(&population.states, pair[0], pair[1]))?;
            if resample_below > 0.0 {
                population.resample_below(resample_below)?;
            }
            let sweep =
                Sweep { reverse: pair[1] < pair[0], ..Sweep::tempered(1, pair[1], self.base) };
            population.sweep_with(self.distribution, sweep);
        }
        Ok(log_ratio)
    }

    /// Sweeps at β = 1, in slices between which the call can be cancelled.
    pub(crate) fn settle(&self, population: &mut Population, n_sweeps: usize) -> Result<()> {
        let key = population.next_key();
        sweep_patiently(self.distribution, &mut population.states, n_sweeps, key, self.cancel)
    }
}

pub(crate) fn sweep_patiently(
    distribution: &Distribution,
    states: &mut States,
    n_sweeps: usize,
    key: Key,
    cancel: &Cancel,
) -> Result<()> {
    let each = states.len() as f64 * distribution.layout().sweep_cost;
    let at_once = ((4e8 / each) as usize).clamp(1, 4096);
    for done in (0..n_sweeps).step_by(at_once) {
        cancel.check()?;
        states.sweep(
            distribution,
            Sweep::plain(at_once.min(n_sweeps - done)),
            key.child(done as u64),
        );
    }
    Ok(())
}

/// A ladder of `n_steps` steps, dense where `shape` is. A part of the steps is spread evenly,
/// because chains slow down towards β = 1 in a way that the ESS of one step does not show.
pub(crate) fn refine(shape: &[f64], n_steps: usize) -> Vec<f64> {
    const EVEN_SHARE: f64 = 0.5;
    let last = shape.len() - 1;
    let place =
        |rung: usize| (1.0 - EVEN_SHARE) * rung as f64 / last as f64 + EVEN_SHARE * shape[rung];
    let mut rung = 0;
    let inner = (0..n_steps).map(|step| {
        let wanted = step as f64 / n_steps as f64;
        while place(rung + 1) < wanted {
            rung += 1;
        }
        let within = (wanted - place(rung)) / (place(rung + 1) - place(rung));
        shape[rung] + within * (shape[rung + 1] - shape[rung])
    });
    inner.chain([1.0]).collect()
}
