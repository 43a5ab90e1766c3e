//! Training a model of whole rows.

use std::sync::Arc;

use super::batches::{BATCH_SIZE, Batches, with_gaps_drawn};
use super::monitor::Monitor;
use super::prior::{crowding, precision_by_covariances, precision_by_shape};
use super::problem::{
    Assessment, Data, Parameters, Problem, Traits, log_shares, restore_learner, save_learner,
};
use super::{Dataset, Extras, Init, Peers, Settings};
use crate::error::{ensure, invalid};
use crate::infer::exact::Plan;
use crate::learn::{Learner, Report, State, Step};
use crate::model::{
    Distribution, Independent, Model, ParameterLayout, States, Sweep, Terms, put_observed,
};
use crate::particles::systematic_indices;
use crate::{Cancel, Key, Result};

const N_PARTICLES: usize = 256;
/// Rows that guide annealing, and on which the live training likelihood is taken.
const REFERENCE_ROWS: usize = 512;
/// The share of the cells below which gaps count as strays.
const STRAY_GAPS: f64 = 0.002;

pub(super) struct Joint {
    /// At the parameters of the last gradient, and of the one before.
    current: Distribution,
    previous: Distribution,
    batches: Batches,
    batch_size: usize,
    independent: Independent,
    data_statistics: Option<Vec<f64>>,
    uses_all_data: bool,
    /// Whether the rows may be replaced at any update.
    is_open_ended: bool,
    is_crowded: bool,
    learner: Box<dyn Learner>,
    monitor: Monitor,
    /// The same in all processes, and this process's own.
    shared_key: Key,
    key: Key,
}

/// Refuses rows to which the model's potentials of zero give no probability.
fn check_possible(distribution: &Distribution, data: &Dataset) -> Result<()> {
    let layout = distribution.layout();
    data.check_fits(layout)?;
    let rows = data.fixed_rows().filter(|_| layout.has_zeros).unwrap_or_default();
    for row in rows.chunks_exact(layout.n_visible()) {
        let Some(plan) = Plan::new(distribution, Some(row), 1e7) else { continue };
        ensure!(
            plan.solve(&Cancel::default())?.log_partition().is_finite(),
            "the data has a row that a potential of zero forbids, with the level codes {row:?}; \
             remove the row or the zero"
        );
    }
    Ok(())
}

fn first_parameters(model: &dyn Model, marginals: &[f64], init: Init, key: Key) -> Vec<f64> {
    let layout = model.layout();
    let mut start = vec![0.0; layout.n_parameters()];
    if init == Init::Marginals {
        model.set_marginals(marginals, &mut start);
    }
    let mut random = key.random();
    let couplings = start[layout.parameters.n_unary..].iter_mut().filter(|_| layout.n_hidden > 0);
    couplings.for_each(|coupling| *coupling = 0.01 * random.normal());
    start
}

/// Typical rows, with their gaps. All processes take the first one's, so that their monitors agree.
fn typical_rows(data: &Dataset, rank: u64, peers: &mut dyn Peers, key: Key) -> Result<Vec<u8>> {
    let chosen = systematic_indices(&data.weights, REFERENCE_ROWS, key.named("reference"));
    let own = data.draw(&chosen, key.named("reference cells")).into_iter();
    let mut rows: Vec<f64> = own.map(|it| if rank == 0 { f64::from(it) } else { 0.0 }).collect();
    peers.sum(&mut rows)?;
    Ok(rows.into_iter().map(|level| level as u8).collect())
}

impl Joint {
    pub(super) fn new(
        model: Arc<dyn Model>,
        data: Dataset,
        settings: &Settings,
        extras: Extras<Dataset>,
        peers: &mut dyn Peers,
    ) -> Result<(Self, Traits)> {
        let layout = model.layout();
        let zeros =
            Distribution::trusted(Arc::clone(&model), Arc::new(vec![0.0; layout.n_parameters()]));
        extras
            .validation
            .iter()
            .chain([&data])
            .try_for_each(|data| check_possible(&zeros, data))?;
        let learner = extras.learner.map_or_else(|| settings.learner.build(layout), Ok)?;
        let shared_key = Key(settings.seed);
        let key = shared_key.named("rank").child(settings.rank);

        let mut counts = data.counts(layout);
        let is_noisy =
            |has_gaps| data.fixed_rows().is_none() || !learner.is_deterministic(layout, has_gaps);
        let [with_gaps, without] = [data.has_gaps, false].map(|it| f64::from(is_noisy(it)));
        counts.extend([data.total_weight(), data.len() as f64, with_gaps, without]);
        peers.sum(&mut counts)?;
        let [total_weight, n_rows, n_noisy, n_noisy_anyway] =
            [0, 1, 2, 3].map(|at| counts[layout.n_cells() + at]);
        let seen = counts[..layout.n_cells()].iter().sum::<f64>()
            / (total_weight * layout.n_visible() as f64);
        let half_row = 0.5 * (total_weight / n_rows).min(1.0);
        let marginals: Vec<f64> = (0..layout.n_visible())
            .flat_map(|it| log_shares(&counts[layout.cells_of(it)], half_row))
            .collect();
        let independent = Independent::of_counts(
            layout,
            &marginals.iter().map(|it| it.exp()).collect::<Vec<_>>(),
        );

        let start = extras.start.unwrap_or_else(|| {
            first_parameters(&*model, &marginals, settings.init, shared_key.named("init"))
        });
        let observed = typical_rows(&data, settings.rank, peers, key)?;
        let mut reference =
            independent.draw(layout, REFERENCE_ROWS, None, shared_key.named("reference gaps"));
        put_observed(&mut reference, &observed);
        let current =
            Distribution::new(Arc::clone(&model), start.clone())?.with_reference(reference)?;

        // Redrawing a few stray gaps is not worth the loss of the quasi-Newton method.
        let holds_gaps = n_noisy > 0.0 && n_noisy_anyway == 0.0 && seen > 1.0 - STRAY_GAPS;
        let data =
            if holds_gaps { with_gaps_drawn(&data, layout, &independent, key)? } else { data };
        let is_deterministic = (n_noisy == 0.0 || holds_gaps) && settings.batch_size.is_none();
        let is_full_batch =
            is_deterministic && (settings.l1 == 0.0 || n_rows * layout.sweep_cost < 1e7);
        let batch_size =
            if is_full_batch { usize::MAX } else { settings.batch_size.unwrap_or(BATCH_SIZE) };
        let mut traits = Traits {
            is_deterministic,
            has_validation: extras.validation.is_some(),
            share: data.total_weight() / total_weight,
            total_weight,
            prior_precision: precision_by_shape(layout, &settings.learner, total_weight),
            boldness: settings.learner.boldness(layout),
            loosely_held: 0,
            start,
        };
        let mut joint = Self {
            monitor: Monitor::new(
                &current,
                observed,
                extras.validation.as_ref(),
                shared_key.named("monitor"),
            ),
            previous: current.clone(),
            current,
            batches: Batches::new(data, batch_size, layout, &independent, key),
            batch_size,
            independent,
            data_statistics: None,
            uses_all_data: settings.batch_size.is_none(),
            is_open_ended: settings.open_ended,
            is_crowded: layout.n_hidden > 0 && crowding(layout, n_rows) > 1.0,
            learner,
            shared_key,
            key,
        };
        joint.data_statistics = joint.constant_statistics();
        // With hidden variables or a sparse graph in view, pairs say little about the couplings.
        if settings.l2.is_none() && settings.l1 == 0.0 && layout.n_hidden == 0 {
            let mut statistics = joint.pair_statistics()?;
            statistics.iter_mut().for_each(|it| *it *= traits.share);
            peers.sum(&mut statistics)?;
            // Filling the gaps independently has shrunk each covariance by `seen` squared.
            let precision =
                seen.powi(4) * precision_by_covariances(layout, &statistics, total_weight);
            traits.prior_precision = traits.prior_precision.max(precision);
        }
        Ok((joint, traits))
    }

    /// The statistics of all the data, if every update would find the same.
    fn constant_statistics(&self) -> Option<Vec<f64>> {
        let data = &self.batches.data;
        let is_constant =
            self.uses_all_data && self.current.layout().n_hidden == 0 && !data.has_gaps;
        let rows = data.fixed_rows().filter(|_| is_constant)?;
        self.current.statistics(rows, Some(&data.weights)).ok()
    }

    /// The statistics of all the data, its gaps drawn as if the variables were independent.
    fn pair_statistics(&self) -> Result<Vec<f64>> {
        if let Some(statistics) = &self.data_statistics {
            return Ok(statistics.clone());
        }
        let data = with_gaps_drawn(
            &self.batches.data,
            self.current.layout(),
            &self.independent,
            self.key,
        )?;
        self.current.statistics(data.fixed_rows().unwrap_or_default(), Some(&data.weights))
    }
}

impl Problem for Joint {
    fn layout(&self) -> &ParameterLayout {
        &self.current.layout().parameters
    }

    fn gradient(
        &mut self,
        at: &Parameters,
        update: u64,
        cancel: &Cancel,
        out: &mut [f64],
    ) -> Result<(Report, f64)> {
        let next = self.current.at(Arc::clone(at));
        self.previous = std::mem::replace(&mut self.current, next);
        self.batches.advance(&self.current, update);
        let step = Step {
            distribution: &self.current,
            batch: &self.batches.current,
            update,
            key: self.key.named("learner"),
            n_particles: N_PARTICLES,
            n_passes: if self.is_open_ended { 0 } else { self.batches.n_passes(update) },
            is_crowded: self.is_crowded,
            data_statistics: self.data_statistics.as_deref(),
            cancel,
        };
        let report = self.learner.gradient(&step, out)?;
        let sweeps =
            if report.sweeps == 0 { self.batches.current.weights.len() } else { report.sweeps };
        Ok((report, sweeps as f64 * self.current.layout().sweep_cost))
    }

    fn unary_means(&self, update: u64) -> Vec<f64> {
        const ROWS: usize = 128;
        let n_unary = self.layout().n_unary;
        if let Some(statistics) = &self.data_statistics {
            return statistics[..n_unary].to_vec();
        }
        let (rows, mut all) = (
            self.batches.current.draw(ROWS, self.key.named("means").child(update)),
            vec![0.0; self.layout().len],
        );
        self.current.add_row_statistics(&rows, &[1.0 / ROWS as f64; ROWS], &mut all);
        all[..n_unary].to_vec()
    }

    fn step_variance(&self, update: u64) -> f64 {
        const ROWS: usize = 64;
        let (layout, rows) = (
            self.current.layout(),
            self.batches.current.draw(ROWS, self.key.named("probe").child(update)),
        );
        let [before, after] =
            [&self.previous, &self.current].map(|it| Terms::of(it, &rows).log_potentials(layout));
        let gains = crate::particles::weights::differences(after, &before);
        let mean = gains.iter().sum::<f64>() / ROWS as f64;
        gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / ROWS as f64
    }

    fn assess(
        &mut self,
        candidate: &Parameters,
        credit: &mut f64,
        forced: bool,
        cancel: &Cancel,
    ) -> Result<Option<Assessment>> {
        self.monitor.assess(&self.current.at(Arc::clone(candidate)), credit, forced, cancel)
    }

    fn assessment_cost(&self) -> f64 {
        self.monitor.least_cost()
    }

    fn feed(&mut self, data: Data) -> Result<()> {
        let Data::Rows(data) = data else {
            return Err(invalid!("this model is trained on rows, not on examples"));
        };
        check_possible(&self.current, &data)?;
        self.batches =
            Batches::new(data, self.batch_size, self.current.layout(), &self.independent, self.key);
        self.data_statistics = self.constant_statistics();
        Ok(())
    }

    fn reference(&self, at: &Parameters) -> Option<Vec<u8>> {
        // A few sweeps leave the rows in the data's modes, but make them the model's own.
        let distribution = self.current.at(Arc::clone(at));
        let mut states = States::unscored(&distribution, distribution.reference()?.to_vec());
        states.sweep(&distribution, Sweep::plain(3), self.shared_key.named("kept rows"));
        Some(states.rows)
    }

    fn fingerprint(&self) -> Key {
        let layout = self.current.layout();
        let mut key = self
            .batches
            .data
            .fingerprint()
            .child(self.monitor.fingerprint().0)
            .child(layout.n_hidden as u64);
        if let crate::model::Form::Factors(factors) = self.current.model().form() {
            factors.for_each_factor(&mut |scope, _| key = key.named(bytemuck::cast_slice(scope)));
        }
        key.child(layout.n_parameters() as u64)
    }

    fn save(&mut self) -> Result<Vec<Vec<u8>>> {
        let own = (self.current.shared_parameters().clone(), self.batches.filled.clone());
        Ok(vec![own.save()?, self.monitor.follower.save()?, save_learner(&mut *self.learner)?])
    }

    fn restore(&mut self, parts: &[&[u8]]) -> Result<()> {
        let [own, follower, learner] = parts else {
            return Err(invalid!("the checkpoint is of another kind of model"));
        };
        let mut state = (Parameters::default(), Vec::<u8>::new());
        state.restore(own)?;
        (self.current, self.batches.filled) = (self.current.at(state.0), state.1);
        self.monitor.follower.restore(follower)?;
        restore_learner(&mut *self.learner, learner)
    }
}
