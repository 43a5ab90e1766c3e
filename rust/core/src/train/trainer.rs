//! The loop: gradient, step, check, stop.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::conditional::Conditional;
use super::driver::{Driver, Evidence, Pace};
use super::joint::Joint;
use super::peers::Alone;
use super::problem::{Data, Parameters, Problem, Traits};
use super::schedule::{Plateau, rate_factor};
use super::{Dataset, Extras, History, Peers, Settings};
use crate::learn::Report;
use crate::model::{Examples, Model};
use crate::{Cancel, Key, Result};

/// The share of the learner's work that goes into following the likelihood.
const MONITOR_SHARE: f64 = 0.15;
/// Nanoseconds that any update takes, however small the model.
const UPDATE_OVERHEAD: f64 = 5e4;

/// At the full rate a large model grows modes that the monitor misses, and the best rough figure
/// is likely to be such a miss. So it must beat a cooled model's by this share.
const HOT_DOUBT: f64 = 0.04;

/// A training run.
pub struct Trainer {
    pub(super) problem: Box<dyn Problem>,
    pub(super) settings: Settings,
    pub(super) run: Run,
    peers: Option<Box<dyn Peers>>,
    share: f64,
    has_validation: bool,
    /// A hash of the first parameters.
    pub(super) start: Key,
    /// When the clock was last read into `run.seconds`.
    pub(super) clock: Instant,
}

/// What changes during a run, apart from the problem's own state.
#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    driver: Driver,
    plateau: Plateau,
    history: History,
    n_updates: u64,
    seconds: f64,
    /// The share of `max_time` that is used up, as all processes agree.
    time_used: f64,
    /// Nanoseconds of work that the monitor may spend.
    credit: f64,
    next_check: u64,
    check_seconds: f64,
    best: Option<Best>,
    stop_reason: Option<String>,
}

/// The parameters with the highest validation likelihood.
#[derive(Serialize, Deserialize)]
struct Best {
    parameters: Parameters,
    likelihood: f64,
    update: u64,
    /// Checks since then.
    misses: usize,
}

impl Trainer {
    /// A run that fits a model to rows.
    pub fn new(
        model: Arc<dyn Model>,
        data: Dataset,
        settings: Settings,
        extras: Extras<Dataset>,
    ) -> Result<Self> {
        Self::start(settings, extras, |settings, extras, peers| {
            Joint::new(model, data, settings, extras, peers)
        })
    }

    /// A run that fits the CRF of some labelled examples.
    pub fn conditional(
        examples: Arc<Examples>,
        settings: Settings,
        extras: Extras<Arc<Examples>>,
    ) -> Result<Self> {
        Self::start(settings, extras, |settings, extras, peers| {
            Conditional::new(examples, settings, extras, peers)
        })
    }

    fn start<D, P: Problem + 'static>(
        settings: Settings,
        mut extras: Extras<D>,
        pose: impl FnOnce(&Settings, Extras<D>, &mut dyn Peers) -> Result<(P, Traits)>,
    ) -> Result<Self> {
        let (clock, mut peers) = (Instant::now(), extras.peers.take());
        settings.check()?;
        let (problem, traits) =
            pose(&settings, extras, peers.as_deref_mut().unwrap_or(&mut Alone))?;
        let (share, has_validation) = (traits.share, traits.has_validation);
        let start = Key(0).named(bytemuck::cast_slice(&traits.start));
        let run = Run {
            driver: Driver::new(&settings, traits),
            plateau: Plateau::default(),
            history: History::default(),
            n_updates: 0,
            seconds: 0.0,
            time_used: 0.0,
            // Enough for small models to be checked at the start and at the end.
            credit: (3.0 * problem.assessment_cost()).min(1.5e8),
            next_check: 0,
            check_seconds: problem.assessment_cost() / 1e9,
            best: None,
            stop_reason: (settings.max_iter == Some(0) && !settings.open_ended)
                .then(|| "max_iter".to_owned()),
        };
        Ok(Self {
            problem: Box::new(problem),
            settings,
            run,
            peers,
            share,
            has_validation,
            start,
            clock,
        })
    }

    /// Trains to the end.
    pub fn finish(&mut self) -> Result<()> {
        crate::error::ensure!(
            !self.settings.open_ended,
            "an open-ended run has no end; call update"
        );
        while !self.update(&Cancel::default())? {}
        Ok(())
    }

    /// Makes one update, unless the run is over. True once it is.
    pub fn update(&mut self, cancel: &Cancel) -> Result<bool> {
        if self.run.stop_reason.is_some() {
            return Ok(true);
        }
        cancel.check()?;
        let (evidence, report, work) = cancel.over(|| self.gather(cancel))?;
        let pace = self.pace();
        let (layout, run) = (self.problem.layout(), &mut self.run);
        let objective = evidence.objective;
        let goes_on = run.driver.step(layout, evidence, run.n_updates, pace)?;
        run.n_updates += 1;

        run.history.begin_update();
        let always = [
            ("update", run.n_updates as f64),
            ("rate", run.driver.rate),
            ("sweeps", report.sweeps as f64),
        ];
        for (name, value) in
            always.into_iter().chain(report.figures).chain(objective.map(|it| ("objective", it)))
        {
            run.history.record(name, value);
        }
        if self.seeks_plateau() {
            let run = &mut self.run;
            run.plateau.watch(
                &run.driver.parameters,
                self.problem.layout().n_unary,
                run.n_updates,
                work,
            );
        }
        let reason = if goes_on { self.reason_to_stop() } else { Some("converged".to_owned()) };
        let checked = cancel.as_current(|| self.check(reason.is_some(), cancel));
        self.run.stop_reason = reason;
        let seconds = self.seconds();
        self.run.history.record("time", seconds);
        checked.map(|()| self.run.stop_reason.is_some())
    }

    /// Computes the gradient, and combines it and all else that steers the run over the processes.
    /// Also returns the nanoseconds of work.
    fn gather(&mut self, cancel: &Cancel) -> Result<(Evidence, Report, f64)> {
        let (update, layout) = (self.run.n_updates, self.problem.layout());
        let (len, driver) = (layout.len, &self.run.driver);
        let mut values = vec![0.0; len + layout.n_unary + 4];
        values.truncate(len);
        let (report, work) =
            self.problem.gradient(&driver.parameters, update, cancel, &mut values)?;
        let (wants_variance, wants_means) =
            (driver.wants_step_variance(update), driver.wants_means(update));
        let variance = if wants_variance { self.problem.step_variance(update) } else { 0.0 };
        values.extend([report.objective.unwrap_or(f64::NAN), variance, work, self.own_time_used()]);
        if wants_means {
            values.extend(self.problem.unary_means(update));
        }
        if let Some(peers) = &mut self.peers {
            values.iter_mut().for_each(|value| *value *= self.share);
            peers.sum(&mut values)?;
        }
        let [objective, variance, work, time_used] = [0, 1, 2, 3].map(|at| values[len + at]);
        self.run.credit += MONITOR_SHARE * (work + UPDATE_OVERHEAD);
        self.run.time_used = time_used;
        let means = wants_means.then(|| values[len + 4..].to_vec());
        values.truncate(len);
        let objective = (!objective.is_nan()).then_some(objective);
        Ok((
            Evidence {
                gradient: values,
                objective,
                step_variance: wants_variance.then_some(variance),
                means,
            },
            report,
            work,
        ))
    }

    pub(super) fn seconds(&mut self) -> f64 {
        self.run.seconds +=
            std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
        self.run.seconds
    }

    /// The share of `max_time` used, counting one more update and the last check as spent.
    fn own_time_used(&mut self) -> f64 {
        let Some(budget) = self.settings.max_time else { return 0.0 };
        let last_check =
            if self.has_validation { self.run.check_seconds.min(budget / 4.0) } else { 0.0 };
        let seconds = self.seconds();
        (seconds + seconds / (self.run.n_updates + 2) as f64) / (0.99 * budget - last_check)
    }

    fn pace(&self) -> Pace {
        let by_time =
            self.settings.max_time.map(|_| (self.run.n_updates + 1) as f64 / self.run.time_used);
        let by_count = self.settings.max_iter.map(|most| most as f64);
        let n_updates = by_time
            .into_iter()
            .chain(by_count)
            .reduce(f64::min)
            .filter(|_| !self.settings.open_ended);
        Pace { factor: self.progress().map_or(1.0, rate_factor), n_updates }
    }

    fn seeks_plateau(&self) -> bool {
        let Settings { max_iter, max_time, open_ended, .. } = self.settings;
        max_iter.is_none()
            && max_time.is_none()
            && !open_ended
            && !self.run.driver.stops_by_itself()
    }

    fn reason_to_stop(&self) -> Option<String> {
        self.progress().filter(|&progress| progress >= 1.0)?;
        Some(match &self.run.plateau.reached {
            Some((_, reason)) => reason.clone(),
            None if self.run.time_used >= 1.0 => "max_time".to_owned(),
            None => "max_iter".to_owned(),
        })
    }

    /// Takes the likelihood if it is time, and keeps the best model.
    fn check(&mut self, is_last: bool, cancel: &Cancel) -> Result<()> {
        let rate_share = self.pace().factor;
        let (forced, seeks_plateau, run) =
            (is_last && self.has_validation, self.seeks_plateau(), &mut self.run);
        // The price of one check is kept back for the last update.
        let cost = self.problem.assessment_cost();
        let reserve = if is_last { 0.0 } else { cost };
        let is_due = is_last && run.credit >= cost / 2.0
            || run.n_updates >= run.next_check && run.credit >= cost + reserve;
        if !(forced || is_due && (self.settings.monitor || self.has_validation)) {
            return Ok(());
        }
        let (candidate, began, update) = (run.driver.candidate(), Instant::now(), run.n_updates);
        run.next_check = update + (update / if self.has_validation { 30 } else { 10 }).max(5);
        let mut credit = run.credit - reserve;
        let found = self.problem.assess(&candidate, &mut credit, forced, cancel);
        run.credit = credit + reserve;
        let Some(found) = found? else {
            return Ok(());
        };
        run.check_seconds = began.elapsed().as_secs_f64();
        run.history.record("log_likelihood", found.training);
        let Some(likelihood) = found.validation else { return Ok(()) };
        run.history.record("validation", likelihood);
        let doubt = if found.is_rough { HOT_DOUBT * rate_share } else { 0.0 };
        let likelihood = likelihood - doubt * likelihood.abs();
        match &mut run.best {
            Some(best) if best.likelihood > likelihood => {
                best.misses += 1;
                if seeks_plateau && best.misses >= 8 && update >= 2 * best.update + 200 {
                    run.plateau.reach(update, "validation");
                }
            }
            best => *best = Some(Best { parameters: candidate, likelihood, update, misses: 0 }),
        }
        Ok(())
    }

    /// Replaces the training rows, keeping particles and optimiser.
    pub fn feed(&mut self, data: Dataset) -> Result<()> {
        self.problem.feed(Data::Rows(data))
    }

    /// Replaces a CRF's training examples, keeping the optimiser.
    pub fn feed_examples(&mut self, examples: Arc<Examples>) -> Result<()> {
        self.problem.feed(Data::Examples(examples))
    }

    /// Ends the run, unless it has ended.
    pub fn stop(&mut self, reason: &str) {
        self.run.stop_reason.get_or_insert_with(|| reason.to_owned());
    }

    /// `"max_iter"`, `"max_time"`, `"converged"`, `"validation"`, or what [`Self::stop`] was told.
    pub fn stop_reason(&self) -> Option<&str> {
        self.run.stop_reason.as_deref()
    }

    /// How far the run is, from 0 to 1, if its end is known.
    pub fn progress(&self) -> Option<f64> {
        let of_updates =
            self.settings.max_iter.map(|most| self.run.n_updates as f64 / most.max(1) as f64);
        let of_time = self.settings.max_time.map(|_| self.run.time_used);
        let known = [of_updates, of_time, self.run.plateau.progress(self.run.n_updates)]
            .into_iter()
            .flatten();
        known
            .reduce(f64::max)
            .filter(|_| !self.settings.open_ended)
            .map(|progress| progress.min(1.0))
    }

    /// The number of updates so far.
    pub fn n_updates(&self) -> u64 {
        self.run.n_updates
    }

    /// The L2 penalty in use.
    pub fn l2(&self) -> f64 {
        self.run.driver.penalty.l2
    }

    /// The figures of every update.
    pub fn history(&self) -> &History {
        &self.run.history
    }

    fn kept(&self) -> Parameters {
        self.run
            .best
            .as_ref()
            .map_or_else(|| self.run.driver.candidate(), |best| Arc::clone(&best.parameters))
    }

    /// The parameters to keep if the run ended now: the best on the validation data, if any.
    pub fn parameters(&self) -> Vec<f64> {
        Arc::unwrap_or_clone(self.kept())
    }

    /// Typical rows of that model, for [`Distribution::with_reference`](crate::Distribution).
    pub fn reference(&self) -> Option<Vec<u8>> {
        self.problem.reference(&self.kept())
    }
}
