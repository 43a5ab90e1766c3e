//! What the training loop needs to know of a model with its data.

use std::sync::Arc;

use super::Dataset;
use crate::learn::{Learner, Report};
use crate::model::{Examples, ParameterLayout};
use crate::{Cancel, Key, Result};

pub(super) type Parameters = Arc<Vec<f64>>;

/// Mean log-likelihoods at a check.
pub(super) struct Assessment {
    /// Of a fixed sample of the training data.
    pub(super) training: f64,
    pub(super) validation: Option<f64>,
    /// Whether log Z may be off by nats.
    pub(super) is_rough: bool,
}

pub(super) enum Data {
    Rows(Dataset),
    Examples(Arc<Examples>),
}

/// What the defaults are derived from.
pub(super) struct Traits {
    pub(super) is_deterministic: bool,
    pub(super) has_validation: bool,
    /// This process's part of the data's weight.
    pub(super) share: f64,
    pub(super) total_weight: f64,
    /// The inverse variance of the Gaussian prior behind the automatic L2 penalty.
    pub(super) prior_precision: f64,
    /// The number of couplings, from the first, that have a weak prior of their own.
    pub(super) loosely_held: usize,
    /// The variance of the log-weights that a step may have, as a multiple of the usual one.
    pub(super) boldness: f64,
    pub(super) start: Vec<f64>,
}

/// A joint model with its rows, or a conditional one with its examples.
pub(super) trait Problem: Send {
    fn layout(&self) -> &ParameterLayout;

    /// Adds the gradient on this update's minibatch. Also returns the work done, in nanoseconds.
    fn gradient(
        &mut self,
        at: &Parameters,
        update: u64,
        cancel: &Cancel,
        out: &mut [f64],
    ) -> Result<(Report, f64)>;

    /// The means of the unary statistics over the last minibatch.
    fn unary_means(&self, update: u64) -> Vec<f64>;

    /// The variance over the last minibatch of what the last step added to the log-potentials.
    fn step_variance(&self, update: u64) -> f64;

    /// Scores `candidate` if `credit`, in nanoseconds, pays for it or if `forced`, and debits it.
    fn assess(
        &mut self,
        candidate: &Parameters,
        credit: &mut f64,
        forced: bool,
        cancel: &Cancel,
    ) -> Result<Option<Assessment>>;

    /// The least credit with which [`Self::assess`] does anything.
    fn assessment_cost(&self) -> f64;

    fn feed(&mut self, data: Data) -> Result<()>;

    /// Typical rows of the model at these parameters.
    fn reference(&self, at: &Parameters) -> Option<Vec<u8>>;

    /// A hash of the model and the data.
    fn fingerprint(&self) -> Key;

    fn save(&mut self) -> Result<Vec<Vec<u8>>>;

    fn restore(&mut self, parts: &[&[u8]]) -> Result<()>;
}

pub(super) fn save_learner(learner: &mut dyn Learner) -> Result<Vec<u8>> {
    learner.state().map_or(Ok(Vec::new()), |state| state.save())
}

pub(super) fn restore_learner(learner: &mut dyn Learner, bytes: &[u8]) -> Result<()> {
    learner.state().map_or(Ok(()), |state| state.restore(bytes))
}

/// Smoothed log-probabilities from one variable's weighted counts. `half_row` is added to each.
pub(super) fn log_shares(counts: &[f64], half_row: f64) -> impl Iterator<Item = f64> + '_ {
    let total = counts.iter().sum::<f64>() + half_row * counts.len() as f64;
    counts.iter().map(move |count| ((count + half_row) / total).ln())
}
