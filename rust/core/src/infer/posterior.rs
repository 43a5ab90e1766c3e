//! Questions about the gaps of rows: marginals, draws, the likeliest completion, hidden variables.

use super::exact::{Plan, Solution, argmax};
use super::sample::draw_from;
use super::{Effort, Inference, Method};
use crate::error::invalid;
use crate::limits::check_bytes;
use crate::model::{Distribution, Independent, MISSING, Sweep, log_sum_exp};
use crate::particles::anneal::Annealing;
use crate::particles::{Bridge, Population};
use crate::{Cancel, Error, Key, Result, parallel};

pub(super) fn impossible(method: Method) -> Error {
    match method {
        Method::Anneal => invalid!(
            "annealing found no row that the potentials of zero allow: the evidence may be impossible"
        ),
        _ => invalid!(
            "the evidence is impossible: every row that agrees with it has a potential of zero"
        ),
    }
}

pub(super) fn solved<'a>(plan: &Plan<'a>, cancel: &Cancel) -> Result<Box<dyn Solution + 'a>> {
    let solution = plan.solve(cancel)?;
    if solution.log_partition() == f64::NEG_INFINITY {
        Err(impossible(Method::Exact))
    } else {
        Ok(solution)
    }
}

/// One row's posterior, to be solved exactly or by particles.
pub(super) struct Posterior<'a> {
    pub(super) distribution: &'a Distribution,
    pub(super) row: &'a [u8],
    pub(super) effort: Effort,
    pub(super) inference: &'a Inference,
    pub(super) key: Key,
}

impl Posterior<'_> {
    fn plan(&self) -> Option<Plan<'_>> {
        let exact = self.inference.method != Method::Anneal || !self.row.contains(&MISSING);
        exact.then(|| Plan::new(self.distribution, Some(self.row), self.effort.exact)).flatten()
    }

    /// At least `n` equally weighted particles.
    fn particles(&self, n: usize) -> Result<Population> {
        let base = self.distribution.base();
        let annealing =
            Annealing::new(self.distribution, &base, Some(self.row), &self.inference.cancel);
        let bridge =
            Bridge { ess_threshold: 0.95, n_sweeps: 2, max_steps: 300, ..Bridge::default() };
        let mut population =
            annealing.adaptive(n.max(self.effort.n_particles), &bridge, self.key)?.population;
        population.resample()?;
        annealing.settle(&mut population, 10)?;
        Ok(population)
    }

    pub(super) fn draws(&self, n: usize) -> Result<Vec<u8>> {
        match self.plan() {
            Some(plan) => Ok(solved(&plan, &self.inference.cancel)?.sample(n, self.key)),
            None => draw_from(self.distribution, &self.particles(n)?, n, self.key.named("draw")),
        }
    }

    pub(super) fn marginals(&self) -> Result<Vec<f64>> {
        const ROUNDS: usize = 64;
        if let Some(plan) = self.plan() {
            return Ok(solved(&plan, &self.inference.cancel)?.marginals());
        }
        let layout = self.distribution.layout();
        let affordable = self.effort.anneal / (2000.0 * layout.sweep_cost);
        let mut population =
            self.particles((affordable as usize).min(16 * self.effort.n_particles))?;
        let (mut marginals, n) = (vec![0.0; layout.n_cells()], population.len());
        for round in 0..ROUNDS {
            self.inference.cancel.check()?;
            population.sweep_with(self.distribution, Sweep::plain(1));
            let rows = draw_from(self.distribution, &population, n, self.key.child(round as u64))?;
            rows.chunks_exact(self.row.len())
                .for_each(|row| layout.count(row, 1.0, &mut marginals));
        }
        Ok(marginals.into_iter().map(|count| count / (n * ROUNDS) as f64).collect())
    }

    pub(super) fn mode(&self) -> Result<Vec<u8>> {
        let exact = self.plan().map(|plan| plan.mode(self.effort.exact, &self.inference.cancel));
        let (row, method) = match exact.transpose()?.flatten() {
            Some(row) => (row, Method::Exact),
            None => (self.search_mode()?, Method::Anneal),
        };
        if self.log_potential(&row).is_finite() { Ok(row) } else { Err(impossible(method)) }
    }

    fn log_potential(&self, row: &[u8]) -> f64 {
        self.distribution.model().log_potential(self.distribution.parameters(), row)
    }

    /// Cools particles below β = 1, and climbs from the best that was seen.
    fn search_mode(&self) -> Result<Vec<u8>> {
        let (layout, width) = (self.distribution.layout(), self.row.len());
        let (mut population, flat) = (self.particles(0)?, Independent::uniform(layout));
        let mut candidates = Vec::new();
        for beta in (0..40).map(|step| 1.1_f64.powi(step)) {
            self.inference.cancel.check()?;
            population.sweep_with(self.distribution, Sweep::tempered(2, beta, &flat));
            let best = argmax(population.states.terms.log_potentials(layout));
            candidates.extend_from_slice(&population.states()[best * width..][..width]);
        }
        let best = argmax(self.distribution.log_potentials(&candidates)?);
        let mut row = candidates[best * width..][..width].to_vec();
        // Cold sweeps have already climbed, unless hidden variables were sampled along.
        for site in (0..width).filter(|&site| layout.n_hidden > 0 && self.row[site] == MISSING) {
            self.inference.cancel.check()?;
            let at_level = |level: usize| {
                row[site] = level as u8;
                self.log_potential(&row)
            };
            row[site] = argmax((0..layout.levels()[site]).map(at_level)) as u8;
        }
        Ok(row)
    }
}

impl Distribution {
    fn for_each_row<T: Send>(
        &self,
        rows: &[u8],
        inference: &Inference,
        answer: impl Fn(Posterior<'_>) -> Result<Vec<T>> + Sync + Send,
    ) -> Result<Vec<Vec<T>>> {
        let n_rows = self.layout().check_rows(rows, true)?;
        let effort = if n_rows == 1 { Effort::ONCE } else { Effort::EACH_ROW };
        let key = inference.key("posterior");
        let rows = rows.chunks_exact(self.layout().n_visible()).zip(0..);
        let answers = parallel::map(rows, n_rows as f64 * 1e4, |(row, index)| {
            inference.cancel.check()?;
            let posterior =
                Posterior { distribution: self, row, effort, inference, key: key.child(index) };
            answer(posterior).map_err(|error| match error {
                Error::InvalidInput(cause) if n_rows > 1 => invalid!("row {index}: {cause}"),
                other => other,
            })
        });
        answers.into_iter().collect()
    }

    /// For each row, the probability of every level of every variable, given its observed cells.
    pub fn marginals(&self, rows: &[u8], inference: &Inference) -> Result<Vec<f64>> {
        Ok(self.for_each_row(rows, inference, |posterior| posterior.marginals())?.concat())
    }

    /// `n_draws` copies of `rows`, one after another, each with its own draw of the gaps.
    pub fn complete(&self, rows: &[u8], n_draws: usize, inference: &Inference) -> Result<Vec<u8>> {
        check_bytes(2.0 * n_draws as f64 * rows.len() as f64, &format!("{n_draws} draws"))?;
        let draws = self.for_each_row(rows, inference, |posterior| posterior.draws(n_draws))?;
        let width = self.layout().n_visible();
        let copy = |draw: usize| draws.iter().flat_map(move |row| &row[draw * width..][..width]);
        Ok((0..if rows.is_empty() { 0 } else { n_draws }).flat_map(copy).copied().collect())
    }

    /// Each row with its likeliest completion; the best found, where inference is not exact.
    pub fn modes(&self, rows: &[u8], inference: &Inference) -> Result<Vec<u8>> {
        Ok(self.for_each_row(rows, inference, |posterior| posterior.mode())?.concat())
    }

    /// For each row, the probability of every level of every hidden variable. For a row with gaps
    /// it is the mean over 256 completions.
    pub fn hidden_probabilities(&self, rows: &[u8], inference: &Inference) -> Result<Vec<f64>> {
        let layout = self.layout();
        let len = layout.n_hidden * layout.hidden_levels;
        check_bytes(
            16.0 * len as f64 * (rows.len() / layout.n_visible()) as f64,
            "these rows' probabilities",
        )?;
        let answers = self.for_each_row(rows, inference, |mut posterior| {
            let row = posterior.row;
            (posterior.effort, posterior.key) = (Effort::EACH_ROW, Key(inference.seed).named(row));
            let draws = if row.contains(&MISSING) { posterior.draws(256)? } else { row.to_vec() };
            let (mut means, share) = (vec![0.0; len], row.len() as f64 / draws.len() as f64);
            for draw in draws.chunks_exact(row.len()) {
                let values = self.model().hidden_log_potentials(self.parameters(), draw);
                let variables = values.chunks_exact(layout.hidden_levels);
                for (means, values) in means.chunks_exact_mut(layout.hidden_levels).zip(variables) {
                    let total = log_sum_exp(values);
                    means
                        .iter_mut()
                        .zip(values)
                        .for_each(|(mean, it)| *mean += share * (it - total).exp());
                }
            }
            Ok(means)
        });
        Ok(answers?.concat())
    }
}
