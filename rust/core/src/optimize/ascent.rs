//! First-order ascent: penalties, centring and the update rule, fused into one pass over memory.

use serde::{Deserialize, Serialize};

use super::centring::{centre, compensate};
use super::{Adam, OptimizerSettings, Penalty};
use crate::kernel::vectorised;
use crate::model::{ParameterLayout, Table, is_usable};
use crate::parallel::{self, pieces};

/// Parameters that stay in the first-level cache through all stages of the pass.
const RUN: usize = 512;
/// A fixed number of shares keeps the sums in order on any number of threads.
const SHARES: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Rule {
    Momentum(f64),
    Adam { beta1: f64, beta2: f64, epsilon: f64 },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ascent {
    rule: Rule,
    n_steps: i32,
    first: Vec<f32>,
    second: Vec<f32>,
    /// The L1 penalty's subgradient, which for an edge at zero remembers recent gradients, so that
    /// noise alone does not move it. Empty without that penalty.
    pulls: Vec<f32>,
}

/// What one pass reads.
#[derive(Clone, Copy)]
struct Pass<'a> {
    rule: Rule,
    /// Adam's corrections for starting at zero.
    corrections: [f64; 2],
    rate: f64,
    penalty: Penalty,
    /// How far from zero an edge's step must carry it, counting what it has saved up.
    threshold: f64,
    means: Option<&'a [f64]>,
    unary_gradient: &'a [f64],
}

/// A stretch of every vector that a pass touches.
struct Stretch<'a> {
    old: &'a [f64],
    /// Gradients on the way in, new parameters on the way out.
    values: &'a mut [f64],
    first: &'a mut [f32],
    second: &'a mut [f32],
    pulls: &'a mut [f32],
}

impl<'a> Stretch<'a> {
    #[inline(always)]
    fn take_front(&mut self, len: usize) -> Self {
        #[inline(always)]
        fn front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            let len = len.min(slice.len());
            slice.split_off_mut(..len).unwrap_or_default()
        }
        Self {
            old: self.old.split_off(..len).unwrap_or_default(),
            values: front(&mut self.values, len),
            first: front(&mut self.first, len),
            second: front(&mut self.second, len),
            pulls: front(&mut self.pulls, len),
        }
    }
}

impl Pass<'_> {
    /// Turns gradients into steps.
    #[inline(always)]
    fn apply_rule(&self, it: &mut Stretch<'_>, l2: f64) {
        // Keeps the moments of a gradient that stays 0 from decaying into slow subnormals.
        const TINY: f32 = 1e-25;
        let entries = it.values.iter_mut().zip(it.old);
        match self.rule {
            Rule::Momentum(0.0) => {
                entries.for_each(|(value, old)| *value = self.rate * (*value - l2 * old))
            }
            Rule::Momentum(momentum) => {
                for ((value, old), velocity) in entries.zip(it.first.iter_mut()) {
                    let sum = momentum * f64::from(*velocity) + (*value - l2 * old);
                    (*velocity, *value) = (sum as f32 + TINY, self.rate * sum);
                }
            }
            Rule::Adam { beta1, beta2, epsilon } => {
                let [of_first, of_second] = self.corrections;
                let (rate, epsilon) = (
                    (self.rate * of_second.sqrt() / of_first) as f32,
                    (epsilon * of_second.sqrt()) as f32,
                );
                let (fade1, fade2) = ((1.0 - beta1) as f32, (1.0 - beta2) as f32);
                // Single and double precision get loops of their own, so that each fills its vectors.
                let mut buffer = [0.0; 256];
                let moments =
                    it.first.chunks_mut(buffer.len()).zip(it.second.chunks_mut(buffer.len()));
                let entries = it.values.chunks_mut(buffer.len()).zip(it.old.chunks(buffer.len()));
                for ((values, old), (first, second)) in entries.zip(moments) {
                    for ((gradient, value), old) in buffer.iter_mut().zip(&*values).zip(old) {
                        *gradient = (value - l2 * old) as f32 + TINY;
                    }
                    for ((entry, first), second) in buffer.iter_mut().zip(first).zip(second) {
                        let size = entry.abs() + 1e-15;
                        *first += fade1 * (*entry - *first);
                        *second += fade2 * (size * size - *second);
                        *entry = rate * *first / (second.sqrt() + epsilon);
                    }
                    values
                        .iter_mut()
                        .zip(&buffer)
                        .for_each(|(value, &step)| *value = f64::from(step));
                }
            }
        }
    }

    /// Shortens an edge's step so that the edge ends at zero if its pull allows.
    #[inline(always)]
    fn shrink(&self, old: &[f64], steps: &mut [f64], pulls: &mut [f32]) {
        let mut squares = 0.0;
        for ((old, step), pull) in old.iter().zip(steps.iter_mut()).zip(pulls.iter()) {
            *step += old + self.threshold * f64::from(*pull);
            squares += *step * *step;
        }
        let norm = f64::sqrt(squares).max(self.threshold);
        for ((old, step), pull) in old.iter().zip(steps).zip(pulls) {
            *pull = (*step / norm) as f32;
            *step = *step * (1.0 - self.threshold / norm) - old;
        }
    }

    #[inline(always)]
    fn advance_run(&self, tables: &[Table], it: &mut Stretch<'_>, unary_steps: &mut [f64]) {
        let lengths = || tables.iter().map(Table::len);
        if let Some(means) = self.means {
            for (table, gradient) in tables.iter().zip(pieces(it.values, lengths())) {
                centre(table, means, self.unary_gradient, gradient);
            }
        }
        for (gradient, &pull) in it.values.iter_mut().zip(it.pulls.iter()) {
            *gradient -= self.penalty.l1 * f64::from(pull);
        }
        self.apply_rule(it, self.penalty.l2);
        if self.penalty.l1 > 0.0 && self.threshold > 0.0 {
            let mut start = 0;
            for table in tables {
                let len = if table.is_one_edge { table.len() } else { 1 };
                for edge in
                    (start..start + table.len()).step_by(len).map(|first| first..first + len)
                {
                    self.shrink(
                        &it.old[edge.clone()],
                        &mut it.values[edge.clone()],
                        &mut it.pulls[edge],
                    );
                }
                start += table.len();
            }
        }
        if let Some(means) = self.means {
            for (table, steps) in tables.iter().zip(pieces(it.values, lengths())) {
                compensate(table, means, steps, unary_steps);
            }
        }
    }
}

/// Turns steps into new parameters, and tells whether these are all usable.
#[inline(always)]
fn arrive(it: &mut Stretch<'_>) -> bool {
    let mut usable = true;
    for (value, old) in it.values.iter_mut().zip(it.old) {
        *value += old;
        usable &= is_usable(*value);
    }
    usable
}

/// Groups of consecutive tables with at least `least` parameters each, and those numbers.
fn groups(mut tables: &[Table], least: usize) -> impl Iterator<Item = (&[Table], usize)> {
    std::iter::from_fn(move || {
        let (mut count, mut len) = (0, 0);
        while count < tables.len() && len < least {
            len += tables[count].len();
            count += 1;
        }
        tables.split_off(..count).filter(|_| count > 0).map(|group| (group, len))
    })
}

impl Ascent {
    pub(crate) fn new(settings: &OptimizerSettings, len: usize, penalty: Penalty) -> Self {
        let adam = |it: &Adam| Rule::Adam { beta1: it.beta1, beta2: it.beta2, epsilon: it.epsilon };
        let rule = match settings {
            OptimizerSettings::Sgd(sgd) => Rule::Momentum(sgd.momentum),
            OptimizerSettings::Adam(settings) => adam(settings),
            OptimizerSettings::Tuned(_) => Rule::Adam { beta1: 0.9, beta2: 0.99, epsilon: 1e-5 },
        };
        let zeros = |wanted: bool| vec![0.0; if wanted { len } else { 0 }];
        let second = zeros(matches!(rule, Rule::Adam { .. }));
        Self { rule, n_steps: 0, first: zeros(true), second, pulls: zeros(penalty.l1 > 0.0) }
    }

    /// Turns `values` from the gradient at `old` into the new parameters. False if they diverged.
    /// `full_rate` is the rate before it is lowered towards the end of a run.
    pub(crate) fn step(
        &mut self,
        layout: &ParameterLayout,
        (old, values): (&[f64], &mut [f64]),
        [rate, full_rate]: [f64; 2],
        penalty: Penalty,
        means: Option<&[f64]>,
    ) -> bool {
        self.n_steps = self.n_steps.saturating_add(1);
        let (corrections, threshold) = match self.rule {
            // This makes it the textbook proximal step.
            Rule::Momentum(momentum) => ([1.0; 2], rate * penalty.l1 / (1.0 - momentum)),
            Rule::Adam { beta1, beta2, .. } => {
                ([beta1, beta2].map(|it| 1.0 - it.powi(self.n_steps)), 10.0 * full_rate)
            }
        };
        let unary_gradient = &values[..layout.n_unary].to_vec();
        let pass =
            Pass { rule: self.rule, corrections, rate, penalty, threshold, means, unary_gradient };
        let mut rest = Stretch {
            old,
            values,
            first: &mut self.first,
            second: &mut self.second,
            pulls: &mut self.pulls,
        };
        let mut unary = rest.take_front(layout.n_unary);
        let shares = groups(&layout.tables, (layout.len / SHARES).max(16 * RUN));
        let shares = shares.map(|(tables, len)| (tables, rest.take_front(len)));
        let results = parallel::map(shares, 3.0 * layout.len as f64, |(tables, mut share)| {
            let (mut unary_steps, mut usable) = (vec![0.0; layout.n_unary], true);
            vectorised!(|_| {
                for (tables, len) in groups(tables, RUN) {
                    let mut run = share.take_front(len);
                    pass.advance_run(tables, &mut run, &mut unary_steps);
                    usable &= arrive(&mut run);
                }
            });
            (unary_steps, usable)
        });
        vectorised!(|_| pass.apply_rule(&mut unary, 0.0));
        for (steps, _) in &results {
            unary.values.iter_mut().zip(steps).for_each(|(own, step)| *own += step);
        }
        arrive(&mut unary) && results.iter().all(|result| result.1)
    }
}
