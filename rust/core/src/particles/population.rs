//! A weighted population of particles.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::anneal::Annealing;
use super::weights::{differences, ess, normalise};
use super::{Bridge, systematic_indices};
use crate::error::ensure;
use crate::limits::check_bytes;
use crate::model::{Distribution, Layout, States, Sweep, Terms};
use crate::{Cancel, Key, Result};

/// Weighted rows that stand for one distribution, the last that they were weighted for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Population {
    pub(crate) states: States,
    pub(crate) log_weights: Vec<f64>,
    pub(super) parameters: Arc<Vec<f64>>,
    key: Key,
    /// Counts the random operations, each of which gets a key of its own.
    clock: u64,
}

/// The straight line in parameter space from a population's distribution to a target.
#[derive(Clone, Debug)]
pub struct Path {
    end: Terms,
    at_start: Vec<f64>,
    whole_way: Vec<f64>,
}

pub(crate) fn check_size(layout: &Layout, n_particles: usize) -> Result<()> {
    ensure!(n_particles > 0, "n_particles is 0; a population needs at least one particle");
    let each = 32 + 2 * layout.n_visible() + 8 * layout.field_width();
    check_bytes(n_particles as f64 * each as f64, &format!("{n_particles} particles"))
}

impl Population {
    /// Equally weighted particles, annealed from an independent model to `distribution`.
    pub fn new(distribution: &Distribution, n_particles: usize, key: Key) -> Result<Self> {
        let bridge = Bridge { max_steps: 1000, ..Bridge::default() };
        let (base, cancel) = (distribution.base(), Cancel::current());
        let annealing = Annealing::new(distribution, &base, None, &cancel);
        let mut population = annealing.adaptive(n_particles, &bridge, key)?.population;
        population.resample()?;
        Ok(population)
    }

    pub(crate) fn of_states(distribution: &Distribution, states: States, key: Key) -> Self {
        let parameters = Arc::clone(distribution.shared_parameters());
        Self { log_weights: vec![0.0; states.len()], states, parameters, key, clock: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.log_weights.len()
    }

    /// The particles' rows, end to end.
    pub fn states(&self) -> &[u8] {
        &self.states.rows
    }

    /// The log-weights, up to a constant.
    pub fn log_weights(&self) -> &[f64] {
        &self.log_weights
    }

    pub(crate) fn weights(&self) -> Result<Vec<f64>> {
        Ok(normalise(&self.log_weights)?.0)
    }

    pub(crate) fn next_key(&mut self) -> Key {
        self.clock += 1;
        self.key.child(self.clock)
    }

    fn check_model(&self, distribution: &Distribution) -> Result<()> {
        let layout = distribution.layout();
        ensure!(
            self.parameters.len() == layout.n_parameters()
                && self.states.terms.fields.stride * crate::kernel::LANES == layout.field_width()
                && layout.check_rows(self.states(), false).ok() == Some(self.len()),
            "the population belongs to another model"
        );
        Ok(())
    }

    fn check_current(&self, distribution: &Distribution) -> Result<()> {
        self.check_model(distribution)?;
        let parameters = distribution.shared_parameters();
        ensure!(
            Arc::ptr_eq(&self.parameters, parameters) || self.parameters == *parameters,
            "the population stands for other parameters; reweight or bridge it first"
        );
        Ok(())
    }

    /// Evaluates the particles at `target`, which is enough for their weights all along the way.
    pub fn path_to(&self, target: &Distribution) -> Result<Path> {
        self.check_model(target)?;
        let end = Terms::of(target, self.states());
        let at_start = self.states.terms.log_potentials(target.layout());
        let whole_way = differences(end.log_potentials(target.layout()), &at_start);
        Ok(Path { end, at_start, whole_way })
    }

    /// The log-weights gained over `fraction` of a path that [`Self::path_to`] has just made.
    pub fn log_increments(&self, layout: &Layout, path: &Path, fraction: f64) -> Result<Vec<f64>> {
        ensure!(
            (0.0..=1.0).contains(&fraction),
            "the fraction is {fraction}; it must be in [0, 1]"
        );
        ensure!(
            path.at_start.len() == self.len()
                && path.end.fields.stride == self.states.terms.fields.stride
                && path.end.fields.stride * crate::kernel::LANES == layout.field_width(),
            "the path was made for another population"
        );
        if fraction == 1.0 {
            return Ok(path.whole_way.clone());
        }
        let there = self.states.terms.log_potentials_towards(layout, &path.end, fraction);
        Ok(differences(there, &path.at_start))
    }

    /// Weights the particles for `target`. Returns their estimate of the change in log Z.
    pub fn reweight(&mut self, target: &Distribution) -> Result<f64> {
        self.follow(self.path_to(target)?, target)
    }

    /// Reweights along the whole of a path to `target`.
    pub(super) fn follow(&mut self, path: Path, target: &Distribution) -> Result<f64> {
        self.states.set_terms(path.end);
        self.parameters = Arc::clone(target.shared_parameters());
        self.absorb(&path.whole_way)
    }

    /// Adds to the log-weights, and returns the logarithm of the weighted mean increment.
    pub(crate) fn absorb(&mut self, log_increments: &[f64]) -> Result<f64> {
        let (_, before) = normalise(&self.log_weights)?;
        self.log_weights.iter_mut().zip(log_increments).for_each(|(own, gain)| *own += gain);
        let (_, after) = normalise(&self.log_weights)?;
        let log_mean = after - (self.len() as f64).ln();
        self.log_weights.iter_mut().for_each(|own| *own -= log_mean);
        Ok(after - before)
    }

    /// Replaces the particles by equally weighted copies, drawn systematically.
    pub fn resample(&mut self) -> Result<()> {
        let ancestors = systematic_indices(&self.weights()?, self.len(), self.next_key());
        let before = self.states.clone();
        for (slot, ancestor) in ancestors.into_iter().enumerate().filter(|(slot, it)| slot != it) {
            self.states.copy_from(slot, &before, ancestor);
        }
        self.log_weights.fill(0.0);
        Ok(())
    }

    /// Resamples if the ESS is below `fraction`, and always if that is 1.
    pub(crate) fn resample_below(&mut self, fraction: f64) -> Result<()> {
        if fraction >= 1.0 || ess(&self.log_weights)? < fraction {
            self.resample()?;
        }
        Ok(())
    }

    /// Moves every particle by Gibbs sweeps of the distribution that the population stands for.
    pub fn sweep(&mut self, distribution: &Distribution, n_sweeps: usize) -> Result<()> {
        self.check_current(distribution)?;
        self.sweep_with(distribution, Sweep::plain(n_sweeps));
        Ok(())
    }

    pub(crate) fn sweep_with(&mut self, distribution: &Distribution, sweep: Sweep<'_>) {
        let key = self.next_key();
        self.states.sweep(distribution, sweep, key);
    }

    /// The weighted mean of the statistics: the population's estimate of the gradient of log Z.
    pub fn statistics(&self, distribution: &Distribution) -> Result<Vec<f64>> {
        self.check_current(distribution)?;
        let mut out = vec![0.0; self.parameters.len()];
        distribution.add_statistics(self.states.clone(), &self.weights()?, &mut out);
        Ok(out)
    }
}
