//! What a training run is told.

use serde::{Deserialize, Serialize};

use super::Peers;
use crate::Result;
use crate::error::ensure;
use crate::learn::{Learner, LearnerSettings};
use crate::optimize::OptimizerSettings;

/// The settings of a run. The objective is the weighted mean log-likelihood
/// `− l1 Σ_edges ‖table‖ − l2 / 2 ‖couplings‖²`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How the gradient is estimated.
    pub learner: LearnerSettings,
    /// `None` is L-BFGS where the gradient has no noise, and [`Tuned`](crate::optimize::Tuned)
    /// elsewhere.
    pub optimizer: Option<OptimizerSettings>,
    /// Most updates. With neither budget the run stops by itself.
    pub max_iter: Option<u64>,
    /// Most seconds, counted from the creation of the trainer.
    pub max_time: Option<f64>,
    /// Rows in a minibatch; `None` suits it to the model and the learner.
    pub batch_size: Option<usize>,
    /// The penalty that makes whole edges vanish.
    pub l1: f64,
    /// The quadratic penalty; `None` derives it from the sizes of the data and the model.
    pub l2: Option<f64>,
    /// Where the parameters start.
    pub init: Init,
    /// With a budget of updates or none, one seed gives the same bits on any number of threads.
    pub seed: u64,
    /// Follow the likelihood during the run. Validation data turns this on regardless.
    pub monitor: bool,
    /// Never stop and never lower the rate: for data that arrives in pieces.
    pub open_ended: bool,
    /// This process's number among those that train together.
    pub rank: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            learner: LearnerSettings::default(),
            optimizer: None,
            max_iter: None,
            max_time: None,
            batch_size: None,
            l1: 0.0,
            l2: None,
            init: Init::Marginals,
            seed: 0,
            monitor: true,
            open_ended: false,
            rank: 0,
        }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(seconds) = self.max_time {
            ensure!(
                seconds > 0.0 && seconds.is_finite(),
                "max_time is {seconds}; give a positive number of seconds"
            );
        }
        ensure!(self.batch_size != Some(0), "batch_size is 0; a minibatch needs at least one row");
        for (name, value) in [("l1", self.l1), ("l2", self.l2.unwrap_or(0.0))] {
            ensure!(
                (0.0..=1e12).contains(&value),
                "{name} is {value}; a penalty must be from 0 to 1e12"
            );
        }
        self.optimizer.as_ref().map_or(Ok(()), OptimizerSettings::check)
    }
}

/// Where the parameters start. Couplings to hidden variables always get a little noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Init {
    /// Independent variables with the data's marginals.
    Marginals,
    /// The uniform distribution.
    Zeros,
}

/// The optional parts of a run that are not plain settings.
pub struct Extras<Data> {
    /// Held-out data. The model that scores best on it is the one kept.
    pub validation: Option<Data>,
    /// Parameters to start from, in place of [`Settings::init`].
    pub start: Option<Vec<f64>>,
    /// A learner of your own, in place of [`Settings::learner`].
    pub learner: Option<Box<dyn Learner>>,
    /// The other processes of a distributed run.
    pub peers: Option<Box<dyn Peers>>,
}

impl<Data> Default for Extras<Data> {
    fn default() -> Self {
        Self { validation: None, start: None, learner: None, peers: None }
    }
}
