//! Parallel tempering.

use serde::{Deserialize, Serialize};

use super::pcd::Chains;
use super::{Learner, Report, State, Step, check_count, check_particles, temperatures};
use crate::model::{Distribution, Independent, Layout, States, Sweep};
use crate::{Key, Result, parallel};

/// Chains on a ladder of temperatures that swap places (Desjardins and others, 2010). At β = 0
/// stands the independent model with the data's marginals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ParallelTempering {
    /// Chains at each temperature; `None` suits it to the model.
    pub n_particles: Option<usize>,
    /// Rungs of the ladder, evenly spaced in β.
    pub n_temperatures: usize,
    /// The hottest rung.
    pub min_beta: f64,
    /// Gibbs sweeps between swaps.
    pub n_sweeps: usize,
    /// Offer Metropolis–Hastings jumps to the chains at β = 1.
    pub jumps: bool,
}

impl Default for ParallelTempering {
    fn default() -> Self {
        Self { n_particles: None, n_temperatures: 10, min_beta: 0.0, n_sweeps: 1, jumps: false }
    }
}

impl ParallelTempering {
    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        let betas = temperatures(self.n_temperatures, self.min_beta)?;
        check_count("n_sweeps", self.n_sweeps, 1)?;
        check_particles(layout, self.n_particles, self.n_temperatures)?;
        Ok(Box::new(Run { settings: self.clone(), betas, memory: Default::default() }))
    }
}

/// The end of the ladder that a chain has last seen, counted from its first visit to β = 1.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Seen {
    Neither,
    Cold,
    Hot,
}

/// The rungs below β = 1.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ladder {
    rungs: Vec<States>,
    /// For every rung, β = 1 included, and every chain.
    seen: Vec<Vec<Seen>>,
    rounds: usize,
    round_trips: usize,
}

impl Ladder {
    /// Sweeps every rung, then offers swaps to the even or the odd pairs in turn. Returns the
    /// share of swaps taken.
    pub(crate) fn advance(
        &mut self,
        cold: &mut States,
        (distribution, base): (&Distribution, &Independent),
        betas: &[f64],
        n_sweeps: usize,
        key: Key,
    ) -> Option<f64> {
        let (layout, n) = (distribution.layout(), cold.len());
        if self.rungs.is_empty() {
            self.rungs = vec![cold.clone(); betas.len() - 1];
            self.seen = vec![vec![Seen::Neither; n]; betas.len()];
        }
        let work = (betas.len() * n * n_sweeps) as f64 * layout.sweep_cost;
        let mut rungs: Vec<&mut States> = std::iter::once(cold).chain(&mut self.rungs).collect();
        parallel::for_each(
            rungs.iter_mut().zip(betas).zip(0..),
            work,
            |((states, &beta), rung)| {
                if rung > 0 {
                    states.evaluate(distribution);
                }
                states.sweep(distribution, Sweep::tempered(n_sweeps, beta, base), key.child(rung));
            },
        );
        let (mut random, mut offered, mut taken) = (key.named("swaps").random(), 0, 0);
        for upper in (self.rounds % 2..betas.len() - 1).step_by(2) {
            // The marginal at each temperature, which is not β times one free energy.
            let [[a, b], [c, d]] = [upper, upper + 1].map(|rung| {
                [upper, upper + 1]
                    .map(|at| rungs[rung].tempered_log_potentials(layout, base, betas[at]))
            });
            let ([colder, hotter], [seen_colder, seen_hotter]) =
                (pair(&mut rungs, upper), pair(&mut self.seen, upper));
            for chain in (0..n).filter(|&it| random.accepts(b[it] + c[it] - a[it] - d[it])) {
                colder.swap_with(chain, hotter);
                std::mem::swap(&mut seen_colder[chain], &mut seen_hotter[chain]);
                taken += 1;
            }
            offered += n;
        }
        self.rounds += 1;
        self.round_trips += self.seen[0].iter().filter(|&&seen| seen == Seen::Hot).count();
        self.seen[0].fill(Seen::Cold);
        self.seen[betas.len() - 1]
            .iter_mut()
            .filter(|it| **it == Seen::Cold)
            .for_each(|it| *it = Seen::Hot);
        (offered > 0).then(|| f64::from(taken) / offered as f64)
    }
}

fn pair<T>(items: &mut [T], first: usize) -> [&mut T; 2] {
    let (before, after) = items.split_at_mut(first + 1);
    [&mut before[first], &mut after[0]]
}

struct Run {
    settings: ParallelTempering,
    betas: Vec<f64>,
    memory: (Chains, Ladder),
}

impl Learner for Run {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let ParallelTempering { n_particles, n_sweeps, jumps, .. } = self.settings;
        let ((chains, ladder), mut report) = (&mut self.memory, Report::default());
        let cold = chains.prepare(step, n_particles, jumps, true, &mut report)?;
        let ends = (step.distribution, &step.distribution.base());
        let swap_rate = ladder.advance(cold, ends, &self.betas, n_sweeps, step.key_for("pt"));
        report.sweeps += self.betas.len() * cold.len() * n_sweeps;
        report.figures.extend(swap_rate.map(|rate| ("swap_rate", rate)));
        report.figures.push(("round_trips", ladder.round_trips as f64));
        step.add_even_contrast(cold, gradient);
        Ok(report)
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.memory)
    }
}
