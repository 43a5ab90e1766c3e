//! From gradients to new parameters.

mod ascent;
mod centring;
mod lbfgs;
mod step_limit;

use serde::{Deserialize, Serialize};

pub(crate) use ascent::Ascent;
pub(crate) use lbfgs::Lbfgs;
pub(crate) use step_limit::{StepLimit, USUAL_VARIANCE, haste};

use crate::Result;
use crate::error::ensure;

/// An optimiser with its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum OptimizerSettings {
    /// Plain gradient ascent.
    Sgd(Sgd),
    /// Plain Adam.
    Adam(Adam),
    /// The default for noisy gradients.
    Tuned(Tuned),
}

/// Gradient ascent at the rate `rate / (1 + decay · t)`, and nothing else. The published schedule
/// `1 / (a + b t)` is `rate = 1 / a`, `decay = b / a`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sgd {
    /// The rate of the first update.
    pub rate: f64,
    /// How fast the rate falls.
    pub decay: f64,
    /// The share of the velocity that is kept from one update to the next.
    pub momentum: f64,
}

impl Default for Sgd {
    fn default() -> Self {
        Self { rate: 0.01, decay: 0.0, momentum: 0.0 }
    }
}

/// Adam (Kingma and Ba, 2015) at the rate `rate / (1 + decay · t)`, and nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Adam {
    /// The rate of the first update.
    pub rate: f64,
    /// The memory of the mean gradient.
    pub beta1: f64,
    /// The memory of the mean squared gradient.
    pub beta2: f64,
    /// Added to the root of the latter.
    pub epsilon: f64,
    /// How fast the rate falls.
    pub decay: f64,
}

impl Default for Adam {
    fn default() -> Self {
        Self { rate: 0.001, beta1: 0.9, beta2: 0.999, epsilon: 1e-8, decay: 0.0 }
    }
}

/// Adam on centred statistics, at a rate that the ESS limits and that falls to zero as the budget
/// runs out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuned {
    /// The highest rate; `None` leaves it to the ESS limit.
    pub rate: Option<f64>,
    /// Subtract the variables' means from the statistics of the couplings.
    pub centring: bool,
    /// Shorten steps whose importance weights would have a low ESS.
    pub ess_limit: bool,
    /// Keep a running mean of the parameters, not the last of them.
    pub averaging: bool,
}

impl Default for Tuned {
    fn default() -> Self {
        Self { rate: None, centring: true, ess_limit: true, averaging: true }
    }
}

impl OptimizerSettings {
    pub(crate) fn check(&self) -> Result<()> {
        let (rate, decay, memories) = match self {
            Self::Sgd(it) => (it.rate, it.decay, vec![("momentum", it.momentum)]),
            Self::Adam(it) => {
                ensure!(it.epsilon > 0.0, "epsilon is {}; it must be positive", it.epsilon);
                (it.rate, it.decay, vec![("beta1", it.beta1), ("beta2", it.beta2)])
            }
            Self::Tuned(it) => (it.rate.unwrap_or(1.0), 0.0, Vec::new()),
        };
        ensure!(rate > 0.0 && rate.is_finite(), "rate is {rate}; it must be positive and finite");
        ensure!(
            decay >= 0.0 && decay.is_finite(),
            "decay is {decay}; it must be finite and not negative"
        );
        for (name, value) in memories {
            ensure!(
                (0.0..1.0).contains(&value),
                "{name} is {value}; it must be at least 0 and below 1"
            );
        }
        Ok(())
    }
}

/// The penalty `l1 Σ_edges ‖table‖ + l2 / 2 ‖couplings‖²`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Penalty {
    pub(crate) l1: f64,
    pub(crate) l2: f64,
}
