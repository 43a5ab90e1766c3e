//! log Z by annealing: the choice of a base, and passes that lengthen until they are precise.

use super::passes::{Pass, forward, reverse_excess};
use super::{Effort, Estimate, Inference, Method};
use crate::model::{Distribution, Independent, MISSING};
use crate::particles::Bridge;
use crate::particles::anneal::{Annealing, refine};
use crate::{Key, LANES, Result};

const DEFAULT_PRECISION: f64 = 0.1;
/// Unless a precision is asked for, a pass that takes no more than this share of the work allowed
/// aims at a finer one.
const CHEAP_SHARE: f64 = 0.2;
const FINE_PRECISION: f64 = 0.03;
/// The share of the work that each base gets before one of them is chosen.
const TRIAL_SHARE: f64 = 0.04;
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

/// Ever longer passes from one base.
struct Attempt<'a> {
    annealing: Annealing<'a>,
    effort: Effort,
    precision: Option<f64>,
    key: Key,
    step_cost: f64,
    /// The pilot's ladder, which shapes all others.
    shape: Vec<f64>,
    ladder: Vec<f64>,
    pass: Pass,
    /// What the reverse check of this pass found, once it has run.
    excess: Option<f64>,
    /// How often a failed reverse check has been answered with a longer pass.
    n_retries: usize,
}

impl<'a> Attempt<'a> {
    fn start(
        annealing: Annealing<'a>,
        effort: Effort,
        precision: Option<f64>,
        left: &mut f64,
        key: Key,
    ) -> Result<Self> {
        let n = effort.n_particles;
        let step_cost = n as f64 * (annealing.distribution.layout().sweep_cost + 60.0) * 1.3;
        let pilot = Bridge {
            max_steps: ((*left / step_cost / 8.0) as usize).clamp(50, 2000),
            ..Bridge::default()
        };
        let shape = annealing.adaptive(n / 2, &pilot, key.named("pilot"))?.ladder;
        let n_steps = (2 * shape.len()).max((effort.least / step_cost) as usize);
        let ladder = refine(&shape, n_steps);
        let pass = forward(&annealing, &ladder, n, key.child(n_steps as u64))?;
        *left -= n_steps as f64 * step_cost;
        let (excess, n_retries) = (None, 0);
        Ok(Self {
            annealing,
            effort,
            precision,
            key,
            step_cost,
            shape,
            ladder,
            pass,
            excess,
            n_retries,
        })
    }

    fn n_steps(&self) -> usize {
        self.ladder.len() - 1
    }

    fn pass_cost(&self) -> f64 {
        self.n_steps() as f64 * self.step_cost
    }

    /// How many times as long a pass should be to reach the precision, if longer at all.
    fn wanted_growth(&self) -> Option<f64> {
        let growth_for = |precision: f64| (self.pass.stderr / precision).powi(2);
        let mut wanted = growth_for(self.precision.unwrap_or(DEFAULT_PRECISION))
            .max(self.pass.ess.ln() / GOOD_ESS.ln());
        let cheap = CHEAP_SHARE * self.effort.anneal / self.pass_cost() / 1.5;
        if self.precision.is_none() && self.effort.is_once && cheap >= 2.0 {
            wanted = wanted.max(growth_for(FINE_PRECISION).min(cheap));
        }
        let growth = if self.pass.ess < 0.05 { 6.0 } else { (1.5 * wanted).clamp(2.0, 16.0) };
        (wanted > 1.0 && self.pass.ess < 0.999).then_some(growth)
    }

    fn runs_agree(&self) -> bool {
        self.pass.ess >= GOOD_ESS / 2.0
    }

    fn missed_mass(&self) -> Option<f64> {
        self.excess.filter(|&excess| excess > 0.0)
    }

    fn is_reliable(&self) -> bool {
        self.runs_agree() && self.missed_mass().is_none()
    }

    fn grow(&mut self, growth: f64) -> Result<()> {
        let n_steps = (self.n_steps() as f64 * growth) as usize;
        self.ladder = refine(&self.shape, n_steps);
        let key = self.key.child(n_steps as u64);
        self.pass = forward(&self.annealing, &self.ladder, self.effort.n_particles, key)?;
        self.excess = None;
        Ok(())
    }

    /// Goes on until the estimate is precise and checked, or the work `allowed` is used up.
    /// Returns the work spent.
    fn lengthen(&mut self, allowed: f64) -> Result<f64> {
        let mut spent = 0.0;
        loop {
            // The reverse check takes half as much again.
            let most_steps = ((allowed - spent) / self.step_cost / 1.5).min(MOST_STEPS);
            let affordable = most_steps / self.n_steps() as f64;
            let may_go_on = affordable >= 1.5;
            if let Some(growth) = self.wanted_growth().filter(|_| may_go_on) {
                // Rather one long pass than two of which the second cannot be afforded.
                let is_last = 3.0 * growth > affordable && self.pass.ess < GOOD_ESS;
                self.grow(if is_last { affordable } else { growth.min(affordable) })?;
                spent += self.pass_cost();
            } else if self.runs_agree() && self.excess.is_none() {
                let key = self.key.child(self.n_steps() as u64).named("reverse");
                self.excess = Some(reverse_excess(&self.annealing, &self.pass, &self.ladder, key)?);
                spent += self.pass_cost() / 2.0;
            } else if self.missed_mass().is_some() && self.n_retries < 2 && may_go_on {
                self.n_retries += 1;
                self.grow(affordable.min(4.0))?;
                spent += self.pass_cost();
            } else {
                return Ok(spent);
            }
        }
    }

    fn is_better_than(&self, other: &Self) -> bool {
        // Annealing errs downwards, so a clearly lower value is no improvement.
        let is_clearly_below = |low: &Self, high: &Self| {
            low.pass.value < high.pass.value - 3.0 * low.pass.stderr.hypot(high.pass.stderr)
        };
        let inefficiency = |it: &Self| it.pass.stderr.powi(2) * it.pass_cost();
        match (self.is_reliable(), other.is_reliable()) {
            _ if is_clearly_below(self, other) => false,
            _ if is_clearly_below(other, self) => true,
            (true, true) => inefficiency(self) < inefficiency(other),
            (false, false) => self.pass.value > other.pass.value,
            (is_reliable, _) => is_reliable,
        }
    }

    fn advice(&self) -> Option<String> {
        if !self.runs_agree() {
            let n = self.effort.n_particles;
            return Some(format!(
                "the annealing runs disagree: {:.1} of {n} carry the estimate after {} temperatures. \
                 Ask for a smaller precision, which allows longer runs",
                self.pass.ess * n as f64,
                self.ladder.len()
            ));
        }
        self.missed_mass().map(|excess| {
            format!(
                "annealing in reverse found a mode that the forward runs miss (by {excess:.1} nats), \
                 so log Z may be too low and the likelihood too high. Ask for a smaller \
                 precision, or fit with a stronger l2 penalty"
            )
        })
    }

    fn finish(self) -> Calibration {
        let Pass { value, stderr, .. } = self.pass;
        let advice = self.advice().or_else(|| {
            self.precision.filter(|&precision| stderr > precision).map(|precision| {
                format!(
                    "annealing reached a standard error of {stderr:.2e} nats, not the \
                     {precision:.2e} asked for, within its limit of work. Ask for less"
                )
            })
        });
        let estimate = Estimate { value, stderr, method: Method::Anneal, advice };
        Calibration { estimate, base: self.annealing.base.clone(), ladder: self.ladder }
    }
}

pub(crate) fn calibrate(
    distribution: &Distribution,
    given: Option<&[u8]>,
    effort: Effort,
    inference: &Inference,
    key: Key,
) -> Result<Calibration> {
    // The work needed grows as 1 / precision². A rough figure takes fewer runs, not worse ones.
    let allowance =
        inference.precision.map_or(1.0, |it| (DEFAULT_PRECISION / it).powi(2).min(400.0));
    let n_particles = (effort.n_particles as f64 * allowance.min(1.0)) as usize;
    let n_particles = n_particles.next_multiple_of(LANES).max(FEWEST_RUNS.min(effort.n_particles));
    let anneal = effort.anneal * n_particles as f64 / effort.n_particles as f64;
    let effort = Effort { n_particles, anneal, ..effort };
    let work = effort.anneal * allowance.max(1.0);
    let mut left = work;

    let (marginals, uniform) = (distribution.base(), Independent::uniform(distribution.layout()));
    let trial = |base, left: &mut f64, key| {
        let annealing = Annealing::new(distribution, base, given, &inference.cancel);
        let mut attempt = Attempt::start(annealing, effort, inference.precision, left, key)?;
        *left -= attempt.lengthen(TRIAL_SHARE * work)?;
        Result::Ok(attempt)
    };
    let mut best = trial(&marginals, &mut left, key)?;
    let is_settled = best.is_reliable() && best.wanted_growth().is_none();
    let has_gaps = given.is_none_or(|given| given.contains(&MISSING));
    // In a huge model even the shortest pass takes much of the work, and there is one trial only.
    if is_settled || !has_gaps || left < 0.8 * work {
        best.lengthen(left)?;
        return Ok(best.finish());
    }
    // Marginals that favour one mode can hide the others; the uniform base favours none.
    let mut other = trial(&uniform, &mut left, key.named("uniform"))?;
    if other.is_better_than(&best) {
        std::mem::swap(&mut best, &mut other);
    }
    left -= best.lengthen(left)?;
    if !best.is_reliable() {
        other.lengthen(left)?;
        if other.is_better_than(&best) {
            best = other;
        }
    }
    Ok(best.finish())
}
