//! The likelihood during a run.
//!
//! log Z is exact where that is cheap. Otherwise a second population bridges from one check to the
//! next. It never feeds the gradient: the learner's own particles have steered the very steps that
//! they would be measuring, and flatter the likelihood by hundreds of nats.

use serde::{Deserialize, Serialize};

use super::Dataset;
use super::problem::Assessment;
use crate::infer::exact::Plan;
use crate::infer::{Effort, Inference};
use crate::model::{Distribution, MISSING, Terms, shares};
use crate::particles::anneal::Annealing;
use crate::particles::jumps::Proposal;
use crate::particles::{Bridge, Population};
use crate::{Cancel, Key, Result, parallel};

const N_PARTICLES: usize = 128;
const MOST_EXACT_WORK: f64 = 5e8;
/// A rough figure for each row with gaps is enough here.
const GAP_EFFORT: Effort =
    Effort { exact: 1e6, anneal: 1e6, least: 0.0, n_particles: 32, ..Effort::EACH_ROW };

/// Weighted rows, the complete ones apart from the others.
#[derive(Default)]
struct Rows {
    parts: [(Vec<u8>, Vec<f64>); 2],
}

impl Rows {
    fn new(rows: &[u8], weights: &[f64]) -> Self {
        let mut it = Self::default();
        for (row, &weight) in rows.chunks_exact(rows.len() / weights.len()).zip(weights) {
            let (rows, weights) = &mut it.parts[usize::from(row.contains(&MISSING))];
            rows.extend_from_slice(row);
            weights.push(weight);
        }
        it
    }

    fn cost(&self, distribution: &Distribution) -> f64 {
        let [(_, complete), (gapped, n_gapped)] = &self.parts;
        let layout = distribution.layout();
        let of_row = |row| {
            Plan::new(distribution, Some(row), GAP_EFFORT.exact)
                .map_or(3e3 * layout.sweep_cost, |plan| plan.cost)
        };
        let probed: Vec<f64> = gapped
            .chunks_exact(layout.n_visible())
            .step_by(n_gapped.len() / 16 + 1)
            .map(of_row)
            .collect();
        complete.len() as f64 * layout.sweep_cost / 2.0
            + probed.iter().sum::<f64>() / probed.len().max(1) as f64 * n_gapped.len() as f64
    }

    fn mean_log_potential(&self, distribution: &Distribution, cancel: &Cancel) -> Result<f64> {
        const ROWS_AT_ONCE: usize = 1024;
        let [(complete, complete_weights), (gapped, gapped_weights)] = &self.parts;
        let (layout, inference) =
            (distribution.layout(), Inference { cancel: cancel.clone(), ..Inference::default() });
        let chunks = complete.chunks(ROWS_AT_ONCE * layout.n_visible());
        let values = chunks.flat_map(|rows| Terms::of(distribution, rows).log_potentials(layout));
        let mut sum: f64 = values.zip(complete_weights).map(|(value, weight)| value * weight).sum();
        let of_row =
            |row| distribution.log_sum(Some(row), GAP_EFFORT, &inference, Key(0).named(row));
        let work = gapped_weights.len() as f64 * 1e4;
        for (estimate, weight) in
            parallel::map(gapped.chunks_exact(layout.n_visible()), work, of_row)
                .into_iter()
                .zip(gapped_weights)
        {
            sum += weight * estimate?.value;
        }
        Ok(sum)
    }
}

/// The monitor population with its running estimate of log Z.
#[derive(Serialize, Deserialize)]
pub(super) struct Follower {
    population: Population,
    log_partition: f64,
    /// The length of the last bridge.
    n_steps: usize,
}

pub(super) struct Monitor {
    training: Rows,
    validation: Option<Rows>,
    rows_cost: f64,
    exact_cost: Option<f64>,
    /// Of one sweep of the population, and of the rest of a step of its bridge.
    sweep_cost: f64,
    step_cost: f64,
    pub(super) follower: Option<Follower>,
    key: Key,
}

impl Monitor {
    pub(super) fn new(
        start: &Distribution,
        training: Vec<u8>,
        validation: Option<&Dataset>,
        key: Key,
    ) -> Self {
        let layout = start.layout();
        let n_rows = training.len() / layout.n_visible();
        let training = Rows::new(&training, &vec![1.0 / n_rows as f64; n_rows]);
        let validation = validation.map(|data| {
            let rows = data.draw(&(0..data.len()).collect::<Vec<_>>(), key.named("validation"));
            Rows::new(
                &rows,
                &shares(Some(&data.weights), data.len()).unwrap_or_else(|_| data.weights.to_vec()),
            )
        });
        let sweep_cost = N_PARTICLES as f64 * layout.sweep_cost;
        Self {
            rows_cost: validation.iter().chain([&training]).map(|rows| rows.cost(start)).sum(),
            training,
            validation,
            exact_cost: Plan::new(start, None, MOST_EXACT_WORK).map(|plan| plan.cost),
            sweep_cost,
            step_cost: sweep_cost + 2.0 * layout.n_parameters() as f64,
            follower: None,
            key,
        }
    }

    pub(super) fn fingerprint(&self) -> Key {
        let parts = self.validation.iter().flat_map(|rows| &rows.parts);
        parts.fold(Key(0), |key, (rows, weights)| {
            key.named(rows).named(bytemuck::cast_slice(weights))
        })
    }

    pub(super) fn least_cost(&self) -> f64 {
        let n_steps = self.follower.as_ref().map_or(4, |follower| follower.n_steps.clamp(2, 50));
        self.rows_cost
            + self.exact_cost.unwrap_or(n_steps as f64 * (self.step_cost + self.sweep_cost))
    }

    pub(super) fn assess(
        &mut self,
        candidate: &Distribution,
        credit: &mut f64,
        forced: bool,
        cancel: &Cancel,
    ) -> Result<Option<Assessment>> {
        let log_partition =
            match self.exact_cost.and_then(|_| Plan::new(candidate, None, MOST_EXACT_WORK)) {
                Some(plan) => {
                    *credit -= plan.cost;
                    plan.solve(cancel)?.log_partition()
                }
                None => match self.follow(candidate, credit, forced, cancel)? {
                    Some(log_partition) => log_partition,
                    None => return Ok(None),
                },
            };
        *credit -= self.rows_cost;
        let score =
            |rows: &Rows| Result::Ok(rows.mean_log_potential(candidate, cancel)? - log_partition);
        Ok(Some(Assessment {
            training: score(&self.training)?,
            validation: self.validation.as_ref().map(score).transpose()?,
            is_rough: self.exact_cost.is_none() && candidate.layout().parameters.is_large(),
        }))
    }

    /// Moves the population as far towards `target` as the credit allows; log Z if it gets there.
    fn follow(
        &mut self,
        target: &Distribution,
        credit: &mut f64,
        forced: bool,
        cancel: &Cancel,
    ) -> Result<Option<f64>> {
        let Some(follower) = &mut self.follower else {
            let (base, bridge) = (
                target.base(),
                Bridge { ess_threshold: 0.97, max_steps: 1000, ..Bridge::default() },
            );
            let first = Annealing::new(target, &base, None, cancel).adaptive(
                N_PARTICLES,
                &bridge,
                self.key,
            )?;
            *credit -= first.crossing.n_steps as f64 * self.sweep_cost;
            let log_partition = first.crossing.log_ratio;
            self.follower =
                Some(Follower { population: first.population, log_partition, n_steps: 1 });
            return Ok(Some(log_partition));
        };
        // Credit beyond the bare steps goes into sweeps, which is what keeps the estimate honest.
        let spare = (*credit - self.rows_cost).max(0.0);
        let n_sweeps =
            (((spare / (follower.n_steps + 1) as f64 - self.step_cost) / self.sweep_cost) as usize)
                .clamp(1, 50);
        let each = self.step_cost + n_sweeps as f64 * self.sweep_cost;
        let bridge = Bridge { n_sweeps, max_steps: 200, ..Bridge::default() };
        let allowed = if forced {
            bridge.max_steps
        } else {
            ((spare / each) as usize + 1).min(bridge.max_steps - 1)
        };
        let (crossing, arrived) = follower.population.bridge_at_most(target, &bridge, allowed)?;
        *credit -= crossing.n_steps as f64 * each;
        follower.log_partition += crossing.log_ratio;
        follower.n_steps = if arrived { crossing.n_steps } else { 2 * crossing.n_steps };
        if let Some(anchors) = target.reference().filter(|_| arrived) {
            let key = follower.population.next_key();
            let anchors: Vec<u8> = anchors
                .chunks_exact(target.layout().n_visible())
                .skip(key.random().below(4))
                .step_by(4)
                .flatten()
                .copied()
                .collect();
            Proposal::new(target, &anchors, key.named("hidden")).jump(
                target,
                &mut follower.population.states,
                key,
            );
            *credit -= 2.0 * self.sweep_cost;
        }
        Ok(arrived.then_some(follower.log_partition))
    }
}
