//! A trust region from the effective sample size.
//!
//! The importance weights of a step Δθ have `ESS ≈ exp(−Δθᵀ F Δθ)`, with F the Fisher matrix, and
//! Δθ is proportional to the rate. So measuring one step tells the rate at which steps keep a
//! given ESS, whatever the size and the scale of the model.

use serde::{Deserialize, Serialize};

/// `−ln ESS` of a step at the full rate, in a run of the usual length.
pub(crate) const USUAL_VARIANCE: f64 = 0.1;
const USUAL_UPDATES: f64 = 20_000.0;

/// A short run has to make haste, and a long one gains from less noise.
pub(crate) fn haste(n_updates: f64) -> f64 {
    (USUAL_UPDATES / n_updates).sqrt().clamp(0.3, 6.0)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StepLimit {
    /// The highest rate that keeps the ESS.
    pub(crate) rate: f64,
}

impl StepLimit {
    /// Adam's first step moves every parameter by the whole rate, so start with care.
    pub(crate) fn new(n_parameters: usize) -> Self {
        Self { rate: 0.1 / (n_parameters as f64 + 1.0).sqrt() }
    }

    /// Whether the step before this update should be measured.
    pub(crate) fn measures(update: u64) -> bool {
        update > 0 && (update < 64 || update.is_multiple_of(8))
    }

    /// Takes the variance of the log-weights of a step that was made at `rate`, as a multiple
    /// of the variance allowed.
    pub(crate) fn observe(&mut self, excess: f64, rate: f64, ceiling: f64) {
        let fitting = rate / excess.max(1e-300).sqrt();
        self.rate = (self.rate * (fitting / self.rate).powf(0.2).clamp(0.5, 1.2)).min(ceiling);
    }
}
