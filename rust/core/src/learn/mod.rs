//! The learners: ways to estimate the gradient of the log-likelihood, one file each.
//!
//! That gradient is the statistics of the data less their expectation under the model, and
//! learners differ in how they estimate the second term. Start with [`Psmc`].

mod cd;
mod empl;
mod exact;
mod jumper;
mod mcmcmle;
mod pcd;
mod pl;
mod psmc;
pub(crate) mod pt;
mod smc;
mod step;
pub(crate) mod tt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use cd::Cd;
pub use empl::EmPseudoLikelihood;
pub use mcmcmle::McmcMle;
pub use pcd::Pcd;
pub use pl::PseudoLikelihood;
pub use psmc::Psmc;
pub use pt::ParallelTempering;
pub use smc::Smc;
pub use step::{Batch, Report, Step};
pub use tt::TemperedTransitions;

use crate::Result;
use crate::error::{ensure, invalid};
use crate::model::Layout;

/// Estimates an ascent direction at each update.
pub trait Learner: Send {
    /// Adds the gradient of the mean log-likelihood, or of what stands in for it, to `gradient`.
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report>;

    /// Whether, given all rows at once, the learner has no randomness and reports its objective.
    /// It is then driven by a quasi-Newton method.
    fn is_deterministic(&self, _layout: &Layout, _has_gaps: bool) -> bool {
        false
    }

    /// What a checkpoint must keep.
    fn state(&mut self) -> Option<&mut dyn State> {
        None
    }
}

/// Something that can be put into a checkpoint. Every serde type is.
pub trait State {
    /// As bytes.
    fn save(&self) -> Result<Vec<u8>>;
    /// From the bytes of [`Self::save`].
    fn restore(&mut self, bytes: &[u8]) -> Result<()>;
}

impl<T: Serialize + DeserializeOwned> State for T {
    fn save(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec_named(self)
            .map_err(|error| invalid!("cannot write the checkpoint: {error}"))
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        *self = rmp_serde::from_slice(bytes)
            .map_err(|error| invalid!("the checkpoint is damaged: {error}"))?;
        Ok(())
    }
}

/// A built-in learner with its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum LearnerSettings {
    /// Persistent Sequential Monte Carlo.
    Psmc(Psmc),
    /// Sequential Monte Carlo from scratch.
    Smc(Smc),
    /// Contrastive divergence.
    Cd(Cd),
    /// Persistent contrastive divergence.
    Pcd(Pcd),
    /// Parallel tempering.
    Pt(ParallelTempering),
    /// Tempered transitions.
    Tt(TemperedTransitions),
    /// Geyer's Monte Carlo maximum likelihood.
    McmcMle(McmcMle),
    /// Pseudo-likelihood.
    Pl(PseudoLikelihood),
    /// EM with a pseudo-likelihood M-step.
    Empl(EmPseudoLikelihood),
    /// The exact gradient, for small or narrow models.
    Exact,
}

impl Default for LearnerSettings {
    fn default() -> Self {
        Self::Psmc(Psmc::default())
    }
}

impl LearnerSettings {
    /// The size of the population, if the learner has one and it was given.
    pub(crate) fn n_particles(&self) -> Option<usize> {
        match *self {
            Self::Psmc(Psmc { n_particles, .. })
            | Self::Smc(Smc { n_particles, .. })
            | Self::Pcd(Pcd { n_particles, .. })
            | Self::Pt(ParallelTempering { n_particles, .. })
            | Self::Tt(TemperedTransitions { n_particles, .. })
            | Self::McmcMle(McmcMle { n_particles, .. }) => n_particles,
            Self::Cd(_) | Self::Pl(_) | Self::Empl(_) | Self::Exact => None,
        }
    }

    /// How much more than the usual a step may cost the ESS. A large model needs long steps, which
    /// also keep its chains moving; without weights to damp it, it sways more at the same rate.
    pub(crate) fn boldness(&self, layout: &Layout) -> f64 {
        match self {
            _ if !layout.parameters.is_large() => 1.0,
            Self::Psmc(Psmc { carry_weights: Some(true), .. }) | Self::McmcMle(_) => 1.0,
            Self::Psmc(_) => 5.0,
            _ => 50.0,
        }
    }

    /// Checks the settings, and that the learner is defined for the model.
    pub fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        match self {
            Self::Psmc(settings) => settings.build(layout),
            Self::Smc(settings) => settings.build(layout),
            Self::Cd(settings) => settings.build(),
            Self::Pcd(settings) => settings.build(layout),
            Self::Pt(settings) => settings.build(layout),
            Self::Tt(settings) => settings.build(layout),
            Self::McmcMle(settings) => settings.build(layout),
            Self::Pl(settings) => settings.build(),
            Self::Empl(settings) => settings.build(layout),
            Self::Exact => Ok(Box::new(exact::Exact)),
        }
    }
}

/// Counts of sweeps, temperatures and the like.
fn check_count(name: &str, count: usize, least: usize) -> Result<()> {
    const MOST: usize = 1_000_000;
    ensure!(
        (least..=MOST).contains(&count),
        "{name} is {count}; it must be from {least} to {MOST}"
    );
    Ok(())
}

fn check_particles(layout: &Layout, n_particles: Option<usize>, copies: usize) -> Result<()> {
    crate::particles::check_size(layout, n_particles.unwrap_or(1).saturating_mul(copies))
}

/// Evenly spaced inverse temperatures, from 1 down to `min_beta`.
fn temperatures(n_temperatures: usize, min_beta: f64) -> Result<Vec<f64>> {
    check_count("n_temperatures", n_temperatures, 2)?;
    ensure!(
        (0.0..1.0).contains(&min_beta),
        "min_beta is {min_beta}; it must be at least 0 and below 1"
    );
    let last = (n_temperatures - 1) as f64;
    Ok((0..n_temperatures).map(|rung| 1.0 - (1.0 - min_beta) * (rung as f64 / last)).collect())
}
