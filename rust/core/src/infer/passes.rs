//! One pass of annealed importance sampling, and its check in reverse.
//!
//! Particles are not resampled, so each is an independent run and their spread gives the standard
//! error. The ladder is frozen before each pass, which makes Ẑ unbiased. But runs that all miss a
//! mode agree with each other. So other chains start at β = 1, wherever modes may be, and anneal
//! backwards: one whose weight lies far above all forward weights has found mass that they missed.

use crate::model::{Independent, log_sum_exp, put_observed};
use crate::particles::anneal::Annealing;
use crate::particles::weights::differences;
use crate::particles::{Population, ess, systematic_indices};
use crate::{Key, Result};

pub(super) struct Pass {
    population: Population,
    /// Each run's own estimate of log Z.
    log_weights: Vec<f64>,
    pub(super) value: f64,
    pub(super) ess: f64,
    pub(super) stderr: f64,
}

pub(super) fn forward(
    annealing: &Annealing<'_>,
    ladder: &[f64],
    n: usize,
    key: Key,
) -> Result<Pass> {
    let distribution = annealing.distribution;
    let mut population = annealing.start(n, key)?;
    let shift = annealing.base_log_partition() + annealing.along(&mut population, ladder, 0.0)?;
    let mut log_weights: Vec<f64> = population.log_weights.iter().map(|own| own + shift).collect();
    // From the kernel's rounded model, whose zeros are only very small, to the true one.
    let rounded = population.states.terms.log_potentials(distribution.layout());
    let corrections = differences(distribution.log_potentials(population.states())?, &rounded);
    log_weights.iter_mut().zip(corrections).for_each(|(own, correction)| *own += correction);
    let value = log_sum_exp(&log_weights) - (n as f64).ln();
    let ess = if value.is_finite() { ess(&log_weights)? } else { 0.0 };
    // The floor stands for the kernels' single precision.
    let stderr = ((1.0 / ess - 1.0) / (n - 1) as f64).sqrt().max(1e-6 * (1.0 + value.abs()));
    Ok(Pass { population, log_weights, value, ess, stderr })
}

/// Where reverse chains start: typical rows, the forward runs' ends, and quenches from random
/// rows and from the two constant ones.
fn reverse_starts(annealing: &Annealing<'_>, pass: &Pass, key: Key) -> Result<Vec<u8>> {
    let layout = annealing.distribution.layout();
    let (width, n) = (layout.n_visible(), pass.population.len() / 8);
    let mut rows = Independent::uniform(layout).draw(layout, n, None, key);
    rows[..2 * width].fill(0);
    let highest = layout.levels().iter().map(|&count| count as u8 - 1).cycle();
    rows[2 * width..4 * width].iter_mut().zip(highest).for_each(|(level, top)| *level = top);
    for slot in systematic_indices(&pass.population.weights()?, n, key) {
        rows.extend_from_slice(&pass.population.states()[slot * width..][..width]);
    }
    if let Some(reference) = annealing.distribution.reference() {
        let step = (reference.len() / width).div_ceil(2 * n);
        rows.extend(reference.chunks_exact(width).step_by(step).flatten());
    }
    if let Some(given) = &annealing.given {
        put_observed(&mut rows, given);
    }
    Ok(rows)
}

/// By how many nats the reverse weights exceed what the forward ones allow; fine if negative.
pub(super) fn reverse_excess(
    annealing: &Annealing<'_>,
    pass: &Pass,
    ladder: &[f64],
    key: Key,
) -> Result<f64> {
    let states = annealing.states(reverse_starts(annealing, pass, key)?);
    let mut population = Population::of_states(annealing.distribution, states, key);
    annealing.settle(&mut population, 10 + ladder.len() / 20)?;
    let downwards: Vec<f64> = ladder.iter().rev().copied().collect();
    let shift =
        annealing.base_log_partition() - annealing.along(&mut population, &downwards, 0.0)?;
    let mut reverse: Vec<f64> = population.log_weights.iter().map(|own| shift - own).collect();
    reverse.sort_by(|a, b| b.total_cmp(a));
    // With log-weights of variance σ², honest reverse chains lie σ² above the forward ones.
    let variance = -pass.ess.ln();
    let highest = pass.log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    Ok(reverse[1] - (highest + variance + variance.sqrt() + 0.3))
}
