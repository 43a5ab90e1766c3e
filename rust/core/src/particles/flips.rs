//! Flips: Gibbs moves of an RBM's hidden units with the visible layer summed out.
//!
//! Hundreds of visible units pin a few hidden ones so firmly that block Gibbs sampling hardly
//! ever changes them. Without that layer only the barriers between the hidden states are left.

use crate::kernel::{LANES, Lanes, Matrix, exp, vectorised};
use crate::model::rbm::{ROUNDED_FROM, split};
use crate::model::{Distribution, Form, States, units};
use crate::{Key, parallel};

/// Products up to e^±this stay within single precision.
const LARGEST_LOG: f64 = 84.0;

pub(crate) struct Flips<'a> {
    distribution: &'a Distribution,
    /// Rows 2j and 2j + 1: what turning unit j on, and off, multiplies the visible odds by.
    factors: Matrix,
    biases: &'a [f64],
    /// For each hidden unit, how many of its [`Lanes`] of factors can be multiplied safely.
    runs: Vec<usize>,
}

/// The visible units' probabilities of being off and on. Both are kept, as either may be tiny.
struct Visible<'a> {
    off: &'a mut [Lanes],
    on: &'a mut [Lanes],
}

impl Visible<'_> {
    /// What multiplying the odds by `factors` adds to the logarithm of the sum over the layer.
    #[inline(always)]
    fn log_gain(&self, factors: &[Lanes], run: usize) -> f64 {
        let mut logs = Lanes::ZERO;
        for ((off, on), factors) in
            self.off.chunks(run).zip(self.on.chunks(run)).zip(factors.chunks(run))
        {
            let mut product = Lanes::ONE;
            for ((&off, &on), &factor) in off.iter().zip(on).zip(factors) {
                product = product * (off + on * factor);
            }
            logs += product.ln();
        }
        f64::from(logs.sum())
    }

    #[inline(always)]
    fn multiply_odds(&mut self, factors: &[Lanes]) {
        // The floor keeps products clear of slow subnormals.
        let floor = Lanes::splat(1e-30);
        for ((off, on), &factor) in self.off.iter_mut().zip(self.on.iter_mut()).zip(factors) {
            let scale = Lanes::ONE / (*off + *on * factor);
            (*off, *on) = ((*off * scale).max(floor), (*on * factor * scale).max(floor));
        }
    }
}

impl<'a> Flips<'a> {
    /// Flips suit an RBM with a hidden layer that is small, and smaller than the visible one.
    pub(crate) fn suit(distribution: &Distribution) -> bool {
        let (n_visible, n_hidden) =
            (distribution.layout().n_visible(), distribution.layout().n_hidden);
        matches!(distribution.model().form(), Form::Rbm)
            && (1..n_visible).contains(&n_hidden)
            && n_visible * n_hidden < ROUNDED_FROM
    }

    pub(crate) fn new(distribution: &'a Distribution) -> Self {
        let layout = distribution.layout();
        let [_, biases, weights] = split(layout, distribution.parameters());
        let (mut factors, mut runs) =
            (Matrix::zeros(2 * biases.len(), layout.n_visible()), Vec::new());
        vectorised!(|_| {
            for unit in 0..biases.len() {
                let (own, mut largest) = (weights[unit..].iter().step_by(biases.len()), 1e-3_f64);
                for (out, &weight) in factors.values_mut(2 * unit).iter_mut().zip(own) {
                    (*out, largest) = (weight as f32, largest.max(weight.abs()));
                }
                for chunk in 0..factors.stride {
                    let weights = factors.row(2 * unit)[chunk];
                    factors.row_mut(2 * unit)[chunk] = weights.exp();
                    factors.row_mut(2 * unit + 1)[chunk] = (weights * -1.0).exp();
                }
                // A unit with a weight so large that the floor would show is left alone.
                runs.push(if largest > 18.0 { 0 } else { (LARGEST_LOG / largest) as usize });
            }
        });
        Self { distribution, factors, biases, runs }
    }

    /// Draws each particle's hidden units, offers each a flip, and draws the visible ones anew.
    /// Returns the share of the units that flipped. The particles' fields must be current.
    pub(crate) fn sweep(&self, states: &mut States, key: Key) -> f64 {
        let (layout, n_rows) = (self.distribution.layout(), states.len());
        let hidden = states.terms.clone().into_hidden_draws(layout, key.named("hidden"));
        let mut logits = self.distribution.logits(&states.rows, &hidden);
        let (width, stride) = (layout.n_visible(), logits.stride);
        let parts =
            states.rows.chunks_mut(LANES * width).zip(logits.lanes.chunks_mut(LANES * stride));
        let work = 2.0 * n_rows as f64 * layout.sweep_cost;
        let counts = parallel::map(parts.enumerate(), work, |(group, (rows, logits))| {
            let key = key.child(group as u64);
            let (mut random, mut stream) = (key.named("flips").random(), key.stream());
            let (mut off, mut n_flipped) = (vec![Lanes::ZERO; stride], 0);
            vectorised!(|_| {
                let particles = rows.chunks_exact_mut(width).zip(logits.chunks_exact_mut(stride));
                for (index, (row, on)) in particles.enumerate() {
                    for (off, on) in off.iter_mut().zip(on.iter_mut()) {
                        for l in 0..LANES {
                            let odds = exp(on.0[l]);
                            off.0[l] = 1.0 / (1.0 + odds);
                            on.0[l] = odds * off.0[l];
                        }
                    }
                    let mut visible = Visible { off: &mut off, on };
                    let levels = hidden.values(group * LANES + index);
                    for (unit, &run) in self.runs.iter().enumerate().filter(|it| *it.1 > 0) {
                        let is_on = levels[unit] > 0.0;
                        let factors = self.factors.row(2 * unit + usize::from(is_on));
                        let bias = if is_on { -self.biases[unit] } else { self.biases[unit] };
                        let gain = (bias + visible.log_gain(factors, run)) as f32;
                        if random.uniform() * f64::from(1.0 + exp(-gain)) < 1.0 {
                            visible.multiply_odds(factors);
                            n_flipped += 1;
                        }
                    }
                    units::draw(layout, visible.on, &mut stream, row);
                }
            });
            n_flipped
        });
        states.evaluate(self.distribution);
        counts.into_iter().sum::<usize>() as f64 / (n_rows * layout.n_hidden) as f64
    }
}
