//! The optimiser of a run, with what it keeps: means for centring, the step limit, the average.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::problem::{Parameters, Traits};
use crate::model::ParameterLayout;
use crate::optimize::{
    Adam, Ascent, Lbfgs, OptimizerSettings, Penalty, Sgd, StepLimit, Tuned, USUAL_VARIANCE, haste,
};
use crate::{Error, Result, parallel};

/// The tuned optimiser's highest rate, with and without the ESS limit.
const HIGHEST_RATE: f64 = 0.05;
const UNLIMITED_RATE: f64 = 0.003;
const UPDATES_BETWEEN_AVERAGES: u64 = 8;
/// The average spans about this share of the updates so far.
const AVERAGED_SHARE: f64 = 0.05;

/// The inverse variance of the prior on couplings that the automatic penalty holds loosely.
const LOOSE_PRECISION: f64 = 0.2;

/// What an update has found out, summed over all processes.
pub(super) struct Evidence {
    pub(super) gradient: Vec<f64>,
    pub(super) objective: Option<f64>,
    pub(super) step_variance: Option<f64>,
    pub(super) means: Option<Vec<f64>>,
}

/// What the schedule says of an update.
pub(super) struct Pace {
    /// By which the rate is lowered.
    pub(super) factor: f64,
    /// The expected length of the run, if it has a budget.
    pub(super) n_updates: Option<f64>,
}

#[derive(Serialize, Deserialize)]
enum Method {
    FirstOrder { settings: OptimizerSettings, ascent: Ascent, limit: StepLimit },
    QuasiNewton { lbfgs: Lbfgs, tolerance: f64 },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Driver {
    method: Method,
    pub(super) penalty: Penalty,
    /// The number of couplings that are held loosely, and by how much their L2 penalty is lower.
    relief: (usize, f64),
    boldness: f64,
    pub(super) parameters: Parameters,
    means: Vec<f64>,
    average: Option<Vec<f64>>,
    /// Of the last step.
    pub(super) rate: f64,
}

impl Driver {
    pub(super) fn new(settings: &Settings, traits: Traits) -> Self {
        let len = traits.start.len();
        let penalty = Penalty {
            l1: settings.l1,
            l2: settings.l2.unwrap_or(traits.prior_precision / traits.total_weight.max(1.0)),
        };
        let n_loose = if settings.l2.is_none() { traits.loosely_held } else { 0 };
        let relief = (n_loose, penalty.l2 - LOOSE_PRECISION / traits.total_weight.max(1.0));
        let is_smooth = traits.is_deterministic && settings.l1 == 0.0 && !settings.open_ended;
        let method = match &settings.optimizer {
            // A millionth of what fitting so many parameters to noise would gain.
            None if is_smooth => Method::QuasiNewton {
                lbfgs: Lbfgs::default(),
                tolerance: 1e-6 * len as f64 / traits.total_weight.max(1e3),
            },
            chosen => {
                let settings = chosen.clone().unwrap_or(OptimizerSettings::Tuned(Tuned::default()));
                Method::FirstOrder {
                    ascent: Ascent::new(&settings, len, penalty),
                    settings,
                    limit: StepLimit::new(len),
                }
            }
        };
        Self {
            method,
            penalty,
            relief,
            boldness: traits.boldness,
            parameters: Arc::new(traits.start),
            means: Vec::new(),
            average: None,
            rate: 0.0,
        }
    }

    fn tuned(&self) -> Option<&Tuned> {
        match &self.method {
            Method::FirstOrder { settings: OptimizerSettings::Tuned(tuned), .. } => Some(tuned),
            _ => None,
        }
    }

    pub(super) fn stops_by_itself(&self) -> bool {
        matches!(self.method, Method::QuasiNewton { .. })
    }

    pub(super) fn wants_means(&self, update: u64) -> bool {
        let is_centred = self.tuned().is_some_and(|tuned| tuned.centring);
        if self.stops_by_itself() {
            update == 0
        } else {
            is_centred && update.is_multiple_of(if update < 256 { 4 } else { 32 })
        }
    }

    pub(super) fn wants_step_variance(&self, update: u64) -> bool {
        self.tuned().is_some_and(|tuned| tuned.ess_limit) && StepLimit::measures(update)
    }

    /// Makes one update. False if there is nothing left to gain.
    pub(super) fn step(
        &mut self,
        layout: &ParameterLayout,
        evidence: Evidence,
        update: u64,
        Pace { factor, n_updates }: Pace,
    ) -> Result<bool> {
        let Evidence { mut gradient, mut objective, step_variance, means } = evidence;
        let (n_loose, relief) = self.relief;
        for (slope, value) in
            gradient.iter_mut().zip(self.parameters.iter()).skip(layout.n_unary).take(n_loose)
        {
            *slope += relief * value;
            objective = objective.map(|it| it + relief / 2.0 * value * value);
        }
        if let Some(means) = means {
            let weight = if self.means.is_empty() { 1.0 } else { 0.25 };
            self.means.resize(means.len(), 0.0);
            self.means.iter_mut().zip(means).for_each(|(own, new)| *own += weight * (new - *own));
        }
        let (settings, ascent, limit) = match &mut self.method {
            Method::FirstOrder { settings, ascent, limit } => (settings, ascent, limit),
            Method::QuasiNewton { lbfgs, tolerance } => {
                let found = (objective.unwrap_or(f64::NAN), gradient);
                let next = lbfgs.step(
                    layout,
                    &self.parameters,
                    found,
                    (self.penalty.l2, *tolerance),
                    &self.means,
                );
                let Some(next) = next.filter(|next| layout.check(next).is_ok()) else {
                    return Ok(false);
                };
                self.parameters = Arc::new(next);
                return Ok(true);
            }
        };
        let rates = match *settings {
            OptimizerSettings::Sgd(Sgd { rate, decay, .. })
            | OptimizerSettings::Adam(Adam { rate, decay, .. }) => {
                [rate / (1.0 + decay * update as f64), rate]
            }
            OptimizerSettings::Tuned(Tuned { rate, ess_limit, .. }) => {
                let ceiling = rate.unwrap_or(if ess_limit { HIGHEST_RATE } else { UNLIMITED_RATE });
                if let Some(variance) = step_variance {
                    let allowed = USUAL_VARIANCE * self.boldness * n_updates.map_or(1.0, haste);
                    limit.observe(variance / allowed, self.rate, ceiling);
                }
                let full = if ess_limit { limit.rate.min(ceiling) } else { ceiling };
                [full * factor, full]
            }
        };
        self.rate = rates[0];
        let means = (!self.means.is_empty()).then_some(&self.means[..]);
        if !ascent.step(layout, (&self.parameters, &mut gradient), rates, self.penalty, means) {
            return Err(Error::Diverged(format!(
                "training diverged at update {update}: a parameter is no longer finite. Lower the \
                 optimizer's rate (now {:.3e}), or use the default optimizer",
                self.rate
            )));
        }
        self.parameters = Arc::new(gradient);
        if self.tuned().is_some_and(|tuned| tuned.averaging)
            && (update + 1).is_multiple_of(UPDATES_BETWEEN_AVERAGES)
        {
            self.extend_average(update + 1);
        }
        Ok(true)
    }

    fn extend_average(&mut self, n_updates: u64) {
        let weight = UPDATES_BETWEEN_AVERAGES as f64 / (AVERAGED_SHARE * n_updates as f64);
        if weight >= 1.0 {
            return;
        }
        let average = self.average.get_or_insert_with(|| self.parameters.to_vec());
        let parts = average.chunks_mut(1 << 15).zip(self.parameters.chunks(1 << 15));
        parallel::for_each(parts, self.parameters.len() as f64, |(average, now)| {
            average.iter_mut().zip(now).for_each(|(mean, now)| *mean += weight * (now - *mean));
        });
    }

    /// The best guess at the optimum so far.
    pub(super) fn candidate(&self) -> Parameters {
        match (&self.method, &self.average) {
            (Method::QuasiNewton { lbfgs, .. }, _) => {
                Arc::clone(lbfgs.best().unwrap_or(&self.parameters))
            }
            // An edge that the L1 penalty has removed stays removed.
            (_, Some(average)) if self.penalty.l1 > 0.0 => Arc::new(
                average
                    .iter()
                    .zip(self.parameters.iter())
                    .map(|(&mean, &now)| if now == 0.0 { 0.0 } else { mean })
                    .collect(),
            ),
            (_, Some(average)) => Arc::new(average.clone()),
            (_, None) => Arc::clone(&self.parameters),
        }
    }
}
