//! Questions to a distribution: log Z, likelihoods, samples, marginals and modes.
//!
//! Each is answered exactly where that is affordable, and by annealing otherwise. Effort is
//! counted in estimated nanoseconds, derived from sizes, so answers never depend on a clock.

pub(crate) mod annealed;
mod conditional;
pub(crate) mod exact;
mod fisher;
mod likelihood;
mod passes;
mod posterior;
mod sample;

use serde::{Deserialize, Serialize};

pub use sample::Sample;

use crate::error::ensure;
use crate::{Cancel, Key, Result};

/// How to find a normaliser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Exactly if that takes no more than seconds.
    #[default]
    Auto,
    /// By enumeration or variable elimination, or not at all.
    Exact,
    /// By annealed importance sampling.
    Anneal,
}

/// The settings of one question.
#[derive(Clone, Debug, Default)]
pub struct Inference {
    /// How to find normalisers.
    pub method: Method,
    /// The standard error, in nats, for which annealing lengthens itself.
    pub precision: Option<f64>,
    /// The seed of whatever is drawn.
    pub seed: u64,
    /// Ends the call early.
    pub cancel: Cancel,
}

impl Inference {
    fn key(&self, purpose: &str) -> Key {
        Key(self.seed).named(purpose)
    }

    fn check(&self) -> Result<()> {
        if let Some(precision) = self.precision {
            ensure!(precision > 0.0, "precision is {precision}; give a positive number of nats");
        }
        Ok(())
    }
}

/// A value in nats, and how far to trust it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// Its Monte Carlo error; 0 if exact.
    pub stderr: f64,
    /// [`Method::Exact`] or [`Method::Anneal`].
    pub method: Method,
    /// If a check failed, what it found and what to do.
    pub advice: Option<String>,
}

impl Estimate {
    pub(crate) fn exact(value: f64) -> Self {
        Self { value, stderr: 0.0, method: Method::Exact, advice: None }
    }

    /// Whether every check passed.
    pub fn reliable(&self) -> bool {
        self.advice.is_none()
    }

    /// A weighted sum of independent estimates.
    pub(crate) fn sum<'a>(terms: impl IntoIterator<Item = (f64, &'a Self)>) -> Self {
        terms.into_iter().fold(Self::exact(0.0), |sum, (weight, term)| Self {
            value: sum.value + weight * term.value,
            stderr: sum.stderr.hypot(weight * term.stderr),
            method: if term.method == Method::Exact { sum.method } else { term.method },
            advice: sum.advice.or_else(|| term.advice.clone()),
        })
    }
}

/// What a question may cost, in nanoseconds, when it is asked once or for each of many rows.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub(crate) exact: f64,
    pub(crate) anneal: f64,
    /// Annealing is never shorter than this, however good it looks.
    pub(crate) least: f64,
    pub(crate) n_particles: usize,
    /// Errors of many rows average out, but that of a single figure is worth refining.
    pub(crate) is_once: bool,
}

impl Effort {
    pub(crate) const ONCE: Self =
        Self { exact: 1.2e10, anneal: 8e10, least: 3e7, n_particles: 256, is_once: true };
    pub(crate) const EACH_ROW: Self =
        Self { exact: 5e7, anneal: 5e8, least: 1e6, n_particles: 64, is_once: false };
}
