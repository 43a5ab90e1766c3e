//! Training a CRF. Each example has a learner of its own, which sees that example's MRF alone: its
//! particles are never mixed with another's, and bridge from the parameters that they last saw.

use std::sync::Arc;

use super::batches::draw_gaps;
use super::epochs::Epochs;
use super::problem::{
    Assessment, Data, Parameters, Problem, Traits, log_shares, restore_learner, save_learner,
};
use super::{Extras, Init, Peers, Settings};
use crate::error::{ensure, invalid};
use crate::infer::exact::Plan;
use crate::infer::{Effort, Inference};
use crate::learn::{Batch, Learner, LearnerSettings, Report, State, Step};
use crate::model::{Examples, MISSING, ParameterLayout};
use crate::particles::systematic_indices;
use crate::{Cancel, Key, Result, parallel};

const N_PARTICLES: usize = 32;
/// Labels in a minibatch, unless that would be too few or too many examples.
const BATCH_LABELS: usize = 4096;
const MONITOR_EFFORT: Effort =
    Effort { exact: 2e7, anneal: 1e7, least: 0.0, n_particles: 32, ..Effort::EACH_ROW };

/// What one example keeps between its turns.
struct Seat {
    learner: Box<dyn Learner>,
    /// The labels, with their gaps as they were last drawn.
    filled: Vec<u8>,
    turns: u64,
}

pub(super) struct Conditional {
    examples: Arc<Examples>,
    validation: Option<Arc<Examples>>,
    learner: LearnerSettings,
    seats: Vec<Seat>,
    epochs: Epochs,
    batch: Vec<usize>,
    /// Those of the last gradient, and of the one before.
    current: Parameters,
    previous: Parameters,
    /// The training examples on which the live likelihood is taken.
    watched: Vec<usize>,
    assessment_cost: f64,
    key: Key,
}

fn seats(examples: &Examples, learner: &LearnerSettings) -> Result<Vec<Seat>> {
    examples.check_labelled()?;
    let n_particles = learner.n_particles().unwrap_or(N_PARTICLES) as f64;
    let row_bytes: usize = examples.items.iter().map(|it| 16 + it.labels.len()).sum();
    let what = format!("{n_particles} particles for each of {} examples", examples.len());
    crate::limits::check_bytes(n_particles * row_bytes as f64, &what)?;
    let seat = |example: &crate::model::crf::Example| {
        let filled =
            example.labels.iter().map(|&level| if level == MISSING { 0 } else { level }).collect();
        Ok(Seat { learner: learner.build(example.model.layout())?, filled, turns: 0 })
    };
    examples.items.iter().map(seat).collect()
}

fn check_same_model(examples: &Examples, other: &Examples) -> Result<()> {
    let (own, other_crf) = (&examples.crf, &other.crf);
    ensure!(
        own.graph() == other_crf.graph() && own.n_features() == other_crf.n_features(),
        "the examples were prepared for another CRF"
    );
    other.check_labelled()
}

/// The weighted count of each class, over some examples.
fn class_counts(examples: &Examples, indices: impl Iterator<Item = usize>) -> Vec<f64> {
    let mut counts = vec![0.0; examples.crf.parameters.n_unary];
    for index in indices {
        let example = &examples.items[index];
        let mut own = vec![0.0; example.model.layout().n_cells()];
        example.model.layout().count(&example.labels, examples.weights[index], &mut own);
        own.chunks_exact(counts.len())
            .for_each(|own| counts.iter_mut().zip(own).for_each(|(sum, it)| *sum += it));
    }
    counts
}

impl Conditional {
    pub(super) fn new(
        examples: Arc<Examples>,
        settings: &Settings,
        extras: Extras<Arc<Examples>>,
        peers: &mut dyn Peers,
    ) -> Result<(Self, Traits)> {
        ensure!(
            extras.learner.is_none(),
            "a CRF needs a learner for each example, so it takes only the built-in ones"
        );
        extras
            .validation
            .iter()
            .try_for_each(|validation| check_same_model(&examples, validation))?;
        let (seats, layout) = (seats(&examples, &settings.learner)?, &examples.crf.parameters);
        let is_noisy = seats.iter().zip(&examples.items).any(|(seat, it)| {
            !seat.learner.is_deterministic(it.model.layout(), it.labels.contains(&MISSING))
        });
        let own_weight: f64 = examples.weights.iter().sum();
        let mut counts = class_counts(&examples, 0..examples.len());
        counts.extend([
            own_weight,
            f64::from(is_noisy),
            own_weight * examples.mean_active_features(),
        ]);
        peers.sum(&mut counts)?;
        let [total_weight, n_noisy, active_features] =
            [0, 1, 2].map(|at| counts[layout.n_unary + at]);

        let start = extras.start.unwrap_or_else(|| {
            let (mut start, first) = (vec![0.0; layout.len], examples.items[0].model.layout());
            let labels = (0..first.n_visible())
                .map(|label| first.cells_of(label))
                .take_while(|cells| cells.end <= layout.n_unary);
            let biases =
                labels.flat_map(|cells| log_shares(&counts[cells], 0.5 * total_weight.min(1.0)));
            start
                .iter_mut()
                .zip(biases)
                .filter(|_| settings.init == Init::Marginals)
                .for_each(|(out, bias)| *out = bias);
            start
        });
        layout.check(&start)?;

        let is_deterministic = n_noisy == 0.0 && settings.batch_size.is_none();
        let n_labels =
            examples.items.iter().map(|it| it.labels.len()).sum::<usize>() / examples.len();
        let batch_size = if is_deterministic && settings.l1 == 0.0 {
            usize::MAX
        } else {
            settings.batch_size.unwrap_or((BATCH_LABELS / n_labels).clamp(16, 128))
        };
        let key = Key(settings.seed).named("rank").child(settings.rank);
        let watched = systematic_indices(
            &examples.weights,
            examples.len().min((BATCH_LABELS / n_labels).clamp(4, 256)),
            key.named("watched"),
        );
        let cost_of = |examples: &Examples, count: usize| {
            let distribution = examples.distribution(&start, 0);
            let annealed = 5e3 * distribution.layout().sweep_cost;
            count as f64
                * Plan::new(&distribution, None, MONITOR_EFFORT.exact)
                    .map_or(annealed, |plan| plan.cost + 5e3)
        };
        // The same in all processes, so that they check at the same updates.
        let mut costs = [
            cost_of(&examples, watched.len())
                + extras.validation.as_ref().map_or(0.0, |it| cost_of(it, it.len())),
            1.0,
        ];
        peers.sum(&mut costs)?;
        let traits = Traits {
            is_deterministic,
            has_validation: extras.validation.is_some(),
            share: own_weight / total_weight,
            total_weight,
            // Standardised features then give fields of a modest size, however many there are.
            prior_precision: (0.5 * active_features / total_weight).max(1.0),
            // Labels that all but exclude each other need large tables.
            loosely_held: examples.crf.weights_start() - layout.n_unary,
            boldness: 1.0,
            start: start.clone(),
        };
        let current = Arc::new(start);
        let conditional = Self {
            examples,
            validation: extras.validation,
            learner: settings.learner.clone(),
            seats,
            epochs: Epochs::new(batch_size, key.named("epochs")),
            batch: Vec::new(),
            previous: Arc::clone(&current),
            current,
            watched,
            assessment_cost: costs[0] / costs[1],
            key,
        };
        Ok((conditional, traits))
    }
}

/// Counts add up over the examples; other figures are averaged.
fn merge(reports: &[(Report, f64)]) -> Report {
    let mut merged = Report::of_sweeps(reports.iter().map(|it| it.0.sweeps).sum());
    merged.objective =
        reports.iter().map(|(report, weight)| report.objective.map(|it| it * weight)).sum();
    let mut sums = std::collections::BTreeMap::new();
    for &(name, value) in reports.iter().flat_map(|it| &it.0.figures) {
        let (sum, count) = sums.entry(name).or_insert((0.0, 0.0));
        (*sum, *count) = (*sum + value, *count + 1.0);
    }
    merged.figures = sums.into_iter().map(|(name, (sum, count))| (name, sum / count)).collect();
    merged
}

impl Problem for Conditional {
    fn layout(&self) -> &ParameterLayout {
        &self.examples.crf.parameters
    }

    fn gradient(
        &mut self,
        at: &Parameters,
        update: u64,
        cancel: &Cancel,
        out: &mut [f64],
    ) -> Result<(Report, f64)> {
        self.previous = std::mem::replace(&mut self.current, Arc::clone(at));
        let (indices, weights) = self.epochs.batch(&self.examples.weights, update);
        let (examples, mut rest, mut passed) = (&*self.examples, self.seats.iter_mut(), 0);
        let seats = indices.iter().filter_map(|&index| {
            let seat = rest.nth(index - std::mem::replace(&mut passed, index + 1));
            seat.map(|seat| (index, seat))
        });
        let results = parallel::map(seats, indices.len() as f64 * 2e4, |(index, seat)| {
            cancel.check()?;
            let (distribution, key) =
                (examples.distribution(at, index), self.key.named("learner").child(index as u64));
            let (filled, labels) =
                (std::mem::take(&mut seat.filled), examples.items[index].labels.clone());
            let (rows, observed) =
                draw_gaps(&distribution, filled, labels, key.named("gaps").child(update));
            seat.filled.clone_from(&rows);
            let batch = Batch { rows, weights: vec![1.0], observed: Some(observed) };
            let step = Step {
                distribution: &distribution,
                batch: &batch,
                update: seat.turns,
                key,
                n_particles: N_PARTICLES,
                n_passes: 0,
                is_crowded: false,
                data_statistics: None,
                cancel,
            };
            let mut gradient = vec![0.0; distribution.parameters().len()];
            let report = seat.learner.gradient(&step, &mut gradient)?;
            seat.turns += 1;
            let work = report.sweeps as f64 * distribution.layout().sweep_cost + 1e4;
            Result::Ok((gradient, report, work))
        });
        let (mut reports, mut total_work) = (Vec::new(), 0.0);
        for ((result, &index), weight) in results.into_iter().zip(&indices).zip(weights) {
            let (gradient, report, work) = result?;
            examples.add_gradient(index, &gradient, weight, out);
            reports.push((report, weight));
            total_work += work;
        }
        self.batch = indices;
        Ok((merge(&reports), total_work))
    }

    fn unary_means(&self, _: u64) -> Vec<f64> {
        let total: f64 = self.batch.iter().map(|&index| self.examples.weights[index]).sum();
        class_counts(&self.examples, self.batch.iter().copied())
            .into_iter()
            .map(|count| count / total)
            .collect()
    }

    fn step_variance(&self, _: u64) -> f64 {
        // As if the labels were independent and uncertain, and per label: a long sequence or a
        // large image is many observations, and needs no smaller steps than a short one.
        let probed = &self.batch[..self.batch.len().min(16)];
        let of_example = |&index: &usize| {
            let [before, after] =
                [&self.previous, &self.current].map(|at| self.examples.distribution(at, index));
            let layout = after.layout();
            let changes = before.parameters().iter().zip(after.parameters()).take(layout.n_cells());
            changes.map(|(a, b)| (a - b).powi(2)).sum::<f64>() / layout.n_cells() as f64
        };
        10.0 * probed.iter().map(of_example).sum::<f64>() / probed.len() as f64
    }

    fn assess(
        &mut self,
        candidate: &Parameters,
        credit: &mut f64,
        _: bool,
        cancel: &Cancel,
    ) -> Result<Option<Assessment>> {
        *credit -= self.assessment_cost;
        let inference = Inference { cancel: cancel.clone(), ..Inference::default() };
        let values = |examples: &Examples, indices: &[usize]| {
            let estimates =
                examples.log_likelihoods_of(candidate, indices, MONITOR_EFFORT, &inference)?;
            Result::Ok(estimates.into_iter().map(|estimate| estimate.value))
        };
        let validation = self.validation.as_ref().map(|it| {
            let weighted = values(it, &(0..it.len()).collect::<Vec<_>>())?.zip(&it.weights);
            Result::Ok(
                weighted.map(|(value, weight)| value * weight).sum::<f64>()
                    / it.weights.iter().sum::<f64>(),
            )
        });
        let training =
            values(&self.examples, &self.watched)?.sum::<f64>() / self.watched.len() as f64;
        Ok(Some(Assessment { training, validation: validation.transpose()?, is_rough: false }))
    }

    fn assessment_cost(&self) -> f64 {
        self.assessment_cost
    }

    fn feed(&mut self, data: Data) -> Result<()> {
        let Data::Examples(examples) = data else {
            return Err(invalid!("a CRF is trained on examples, not on rows"));
        };
        check_same_model(&self.examples, &examples)?;
        self.seats = seats(&examples, &self.learner)?;
        self.watched =
            systematic_indices(&examples.weights, self.watched.len(), self.key.named("watched"));
        self.examples = examples;
        self.epochs.forget();
        Ok(())
    }

    fn reference(&self, _: &Parameters) -> Option<Vec<u8>> {
        None
    }

    fn fingerprint(&self) -> Key {
        self.validation
            .iter()
            .fold(self.examples.fingerprint(), |key, it| key.child(it.fingerprint().0))
    }

    fn save(&mut self) -> Result<Vec<Vec<u8>>> {
        let own: Vec<_> = self.seats.iter().map(|seat| (seat.filled.clone(), seat.turns)).collect();
        let learners = self.seats.iter_mut().map(|seat| save_learner(&mut *seat.learner));
        [(Arc::clone(&self.current), own).save()].into_iter().chain(learners).collect()
    }

    fn restore(&mut self, parts: &[&[u8]]) -> Result<()> {
        ensure!(parts.len() == self.seats.len() + 1, "the checkpoint is of another kind of model");
        let mut state = (Parameters::default(), Vec::<(Vec<u8>, u64)>::new());
        state.restore(parts[0])?;
        self.current = state.0;
        for ((seat, own), learner) in self.seats.iter_mut().zip(state.1).zip(&parts[1..]) {
            (seat.filled, seat.turns) = own;
            restore_learner(&mut *seat.learner, learner)?;
        }
        Ok(())
    }
}
