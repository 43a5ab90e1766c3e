//! log Z by annealed importance sampling, lengthened until it is precise, and checked in reverse.
//!
//! Particles are not resampled, so each is an independent run and their spread gives the standard
//! error. The ladder is frozen before each pass, which makes Ẑ unbiased. But runs that all miss a
//! mode agree with each other. So other chains start at β = 1, wherever modes may be, and anneal
//! backwards: one whose weight lies far above all forward weights has found mass that they missed.

use super::{Effort, Estimate, Inference, Method};
use crate::model::{Distribution, Independent, MISSING, log_sum_exp, put_observed};
use crate::particles::anneal::{Annealing, refine};
use crate::particles::weights::differences;
use crate::particles::{Bridge, Population, ess, systematic_indices};
use crate::{Key, LANES, Result};

const DEFAULT_PRECISION: f64 = 0.1;
/// Unless a precision is asked for, a pass that takes no more than this share of the work allowed
/// aims at a finer one.
const CHEAP_SHARE: f64 = 0.2;
const FINE_PRECISION: f64 = 0.03;
const FEWEST_RUNS: usize = 64;
const MOST_STEPS: f64 = 1e6;
/// Below this ESS a pass is lengthened, and below half of it the standard error is not believed.
const GOOD_ESS: f64 = 0.3;

/// An estimate, with the path that gave it.
pub(crate) struct Calibration {
    pub(crate) estimate: Estimate,
    pub(crate) base: Independent,
    pub(crate) ladder: Vec<f64>,
}

struct Pass {
    population: Population,
    /// Each run's own estimate of log Z.
    log_weights: Vec<f64>,
    value: f64,
    ess: f64,
    stderr: f64,
}

fn forward(annealing: &Annealing<'_>, ladder: &[f64], n: usize, key: Key) -> Result<Pass> {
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
fn reverse_excess(annealing: &Annealing<'_>, pass: &Pass, ladder: &[f64], key: Key) -> Result<f64> {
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

/// The estimate from one base. `left` is the work that may still be spent.
fn from_base(
    annealing: &Annealing<'_>,
    effort: Effort,
    precision: Option<f64>,
    left: &mut f64,
    key: Key,
) -> Result<(Estimate, Vec<f64>)> {
    let n = effort.n_particles;
    let step_cost = n as f64 * (annealing.distribution.layout().sweep_cost + 60.0) * 1.3;
    let pilot = Bridge {
        max_steps: ((*left / step_cost / 8.0) as usize).clamp(50, 2000),
        ..Bridge::default()
    };
    let shape = annealing.adaptive(n / 2, &pilot, key.named("pilot"))?.ladder;
    let mut n_steps = (2.0 * shape.len() as f64).max(effort.least / step_cost);
    let mut reverse_failures = 0;
    loop {
        let ladder = refine(&shape, n_steps as usize);
        let key = key.child(n_steps as u64);
        let pass = forward(annealing, &ladder, n, key)?;
        *left -= n_steps * step_cost;
        // The reverse check takes half as much again.
        let affordable = (*left / step_cost / 1.5).min(MOST_STEPS) / n_steps;
        let growth_for = |precision: f64| (pass.stderr / precision).powi(2);
        let mut wanted =
            growth_for(precision.unwrap_or(DEFAULT_PRECISION)).max(pass.ess.ln() / GOOD_ESS.ln());
        let cheap = CHEAP_SHARE * effort.anneal / (n_steps * step_cost) / 1.5;
        if precision.is_none() && effort.is_once && cheap >= 2.0 {
            wanted = wanted.max(growth_for(FINE_PRECISION).min(cheap));
        }
        let may_go_on = affordable >= 1.5;
        if wanted > 1.0 && may_go_on && pass.ess < 0.999 {
            let growth = if pass.ess < 0.05 { 6.0 } else { (1.5 * wanted).clamp(2.0, 16.0) };
            // Rather one long pass than two of which the second cannot be afforded.
            n_steps *= if 3.0 * growth > affordable && pass.ess < GOOD_ESS {
                affordable
            } else {
                growth.min(affordable)
            };
            continue;
        }
        let mut advice = None;
        if pass.ess < GOOD_ESS / 2.0 {
            advice = Some(format!(
                "the annealing runs disagree: {:.1} of {n} carry the estimate after {} temperatures. \
                 Ask for a smaller precision, which allows longer runs",
                pass.ess * n as f64,
                ladder.len()
            ));
        } else {
            let excess = reverse_excess(annealing, &pass, &ladder, key.named("reverse"))?;
            *left -= n_steps * step_cost / 2.0;
            if excess > 0.0 && reverse_failures < 2 && may_go_on {
                reverse_failures += 1;
                n_steps *= affordable.min(4.0);
                continue;
            }
            if excess > 0.0 {
                advice = Some(format!(
                    "annealing in reverse found a mode that the forward runs miss (by {excess:.1} nats), \
                     so log Z may be too low and the likelihood too high. Ask for a smaller \
                     precision, or fit with a stronger l2 penalty"
                ));
            }
        }
        let estimate =
            Estimate { value: pass.value, stderr: pass.stderr, method: Method::Anneal, advice };
        return Ok((estimate, ladder));
    }
}

pub(crate) fn calibrate(
    distribution: &Distribution,
    given: Option<&[u8]>,
    effort: Effort,
    inference: &Inference,
    key: Key,
) -> Result<Calibration> {
    let precision = inference.precision.unwrap_or(DEFAULT_PRECISION);
    // The work needed grows as 1 / precision². A rough figure takes fewer runs, not worse ones.
    let allowance = (DEFAULT_PRECISION / precision).powi(2).min(400.0);
    let n_particles = (effort.n_particles as f64 * allowance.min(1.0)) as usize;
    let n_particles = n_particles.next_multiple_of(LANES).max(FEWEST_RUNS.min(effort.n_particles));
    let anneal = effort.anneal * n_particles as f64 / effort.n_particles as f64;
    let effort = Effort { n_particles, anneal, ..effort };
    let mut left = effort.anneal * allowance.max(1.0);
    let attempt = |base: Independent, left: &mut f64, key: Key| {
        let annealing = Annealing::new(distribution, &base, given, &inference.cancel);
        let (estimate, ladder) = from_base(&annealing, effort, inference.precision, left, key)?;
        Result::Ok(Calibration { estimate, base, ladder })
    };
    let mut best = attempt(distribution.base(), &mut left, key)?;
    // Marginals that favour one mode can hide the others; the uniform base favours none.
    let has_gaps = given.is_none_or(|given| given.contains(&MISSING));
    if !best.estimate.reliable() && has_gaps && left > effort.anneal / 4.0 {
        let other =
            attempt(Independent::uniform(distribution.layout()), &mut left, key.named("uniform"))?;
        let (first, second) = (&best.estimate, &other.estimate);
        // Annealing errs downwards, so a lower value is no improvement.
        if second.value > first.value - 3.0 * second.stderr
            && (second.reliable() || second.value > first.value)
        {
            best = other;
        }
    }
    let Estimate { stderr, advice, .. } = &mut best.estimate;
    if inference.precision.is_some() && *stderr > precision {
        advice.get_or_insert(format!(
            "annealing reached a standard error of {stderr:.2e} nats, not the {precision:.2e} asked \
             for, within its limit of work. Ask for less"
        ));
    }
    Ok(best)
}
