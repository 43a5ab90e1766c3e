//! Exact inference in an RBM by enumerating its smaller layer and summing the other out.
//!
//! The enumerated state is split into high and low bits. A summed unit's `exp(field)` is then a
//! product of two tabulated factors, so a state costs one multiplication for each summed unit.

use super::{Solution, draw_indices};
use crate::kernel::vectorised;
use crate::model::rbm::{hidden_fields, softplus, split, split_mut};
use crate::model::{Distribution, Layout, MISSING, log_sum_exp};
use crate::{Cancel, Key, Result, parallel};

const LOW_BITS: usize = 7;
/// The logarithm of the largest running product, safely below overflow.
const HEADROOM: f64 = 690.0;

pub(super) fn cost(layout: &Layout, given: &[u8]) -> f64 {
    let n_free = given.iter().filter(|&&level| level == MISSING).count();
    let (small, large) = (n_free.min(layout.n_hidden) as f64, n_free.max(layout.n_hidden) as f64);
    if small > 32.0 {
        f64::INFINITY
    } else {
        small.exp2() * (0.4 * large + 20.0) + 4.0 * layout.sweep_cost
    }
}

pub(super) struct Layer<'a> {
    layout: &'a Layout,
    given: Vec<u8>,
    free: Vec<usize>,
    enumerates_hidden: bool,
    /// Of the enumerated units.
    biases: Vec<f64>,
    summed_biases: Vec<f64>,
    /// For each enumerated unit, its weight to each summed one.
    weights: Vec<Vec<f64>>,
    n_low: usize,
    /// For each summed unit, the most that the low bits add to its field.
    low_tops: Vec<f64>,
    /// For each summed unit and each state of the low bits, exp of what they add, less that most.
    low_factors: Vec<f64>,
    /// The probability of each state of the high bits.
    shares: Vec<f64>,
    log_partition: f64,
}

/// The expected values of the enumerated units, the summed units, and their products.
struct Moments {
    enumerated: Vec<f64>,
    summed: Vec<f64>,
    products: Vec<Vec<f64>>,
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn bits_of(state: usize) -> impl Iterator<Item = usize> {
    (0..(usize::BITS - state.leading_zeros()) as usize).filter(move |bit| state >> bit & 1 == 1)
}

#[inline(always)]
fn add_scaled(out: &mut [f64], values: &[f64], factor: f64) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out += factor * value);
}

impl<'a> Layer<'a> {
    pub(super) fn new(
        distribution: &'a Distribution,
        given: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (layout, n_hidden) = (distribution.layout(), distribution.layout().n_hidden);
        let [visible, _, all_weights] = split(layout, distribution.parameters());
        let free: Vec<usize> = (0..given.len()).filter(|&i| given[i] == MISSING).collect();
        let constant: f64 = visible.iter().zip(&given).filter(|it| *it.1 == 1).map(|it| it.0).sum();
        let of_free = free.iter().map(|&i| visible[i]).collect();
        let of_hidden = hidden_fields(layout, distribution.parameters(), &given);
        let enumerates_hidden = n_hidden <= free.len();
        let (biases, summed_biases, weights): (Vec<f64>, Vec<f64>, Vec<Vec<f64>>) =
            if enumerates_hidden {
                let column = |j| free.iter().map(|i| all_weights[i * n_hidden + j]).collect();
                (of_hidden, of_free, (0..n_hidden).map(column).collect())
            } else {
                let row = |i: &usize| all_weights[i * n_hidden..][..n_hidden].to_vec();
                (of_free, of_hidden, free.iter().map(row).collect())
            };
        let n_low = LOW_BITS.min(biases.len());
        let (mut low_tops, mut low_factors) = (Vec::new(), Vec::new());
        for unit in 0..summed_biases.len() {
            let first = low_factors.len();
            low_factors.push(1.0);
            for weight in weights[..n_low].iter().map(|row| row[unit]) {
                let known = low_factors.len();
                low_factors.extend_from_within(first..);
                let (smaller, factor) = (
                    if weight > 0.0 { first..known } else { known..low_factors.len() },
                    (-weight.abs()).exp(),
                );
                low_factors[smaller].iter_mut().for_each(|value| *value *= factor);
            }
            low_tops.push(weights[..n_low].iter().map(|row| row[unit].max(0.0)).sum());
        }
        let (n_high, work) = (1 << (biases.len() - n_low), cost(layout, &given));
        let (shares, log_partition) = (Vec::new(), constant);
        let mut it = Self {
            layout,
            given,
            free,
            enumerates_hidden,
            biases,
            summed_biases,
            weights,
            n_low,
            low_tops,
            low_factors,
            shares,
            log_partition,
        };
        let totals = parallel::map(0..n_high, work, |high| match cancel.check() {
            Ok(()) => log_sum_exp(&it.log_potentials(high)),
            Err(_) => 0.0,
        });
        cancel.check()?;
        let total = log_sum_exp(&totals);
        it.shares = totals.into_iter().map(|own| (own - total).exp()).collect();
        it.log_partition += total;
        Ok(it)
    }

    /// The summed units' fields in one enumerated state.
    #[inline(always)]
    fn fields(&self, state: usize) -> Vec<f64> {
        let mut fields = self.summed_biases.clone();
        for bit in bits_of(state) {
            add_scaled(&mut fields, &self.weights[bit], 1.0);
        }
        fields
    }

    fn low_field(&self, unit: usize, low: usize) -> f64 {
        bits_of(low).map(|bit| self.weights[bit][unit]).sum()
    }

    /// The log-potentials of all states with these high bits.
    fn log_potentials(&self, high: usize) -> Vec<f64> {
        let (first, len) = (high << self.n_low, 1 << self.n_low);
        let mut sums = vec![bits_of(first).map(|bit| self.biases[bit]).sum::<f64>()];
        for bias in &self.biases[..self.n_low] {
            sums.extend_from_within(..);
            let half = sums.len() / 2;
            sums[half..].iter_mut().for_each(|sum| *sum += bias);
        }
        let (mut products, mut bound) = (vec![1.0_f64; len], 0.0);
        let flush = |sums: &mut [f64], products: &mut [f64]| {
            sums.iter_mut()
                .zip(products)
                .for_each(|(sum, it)| *sum += std::mem::replace(it, 1.0).ln());
        };
        vectorised!(|_| {
            for (unit, field) in self.fields(first).into_iter().enumerate() {
                let top = field + self.low_tops[unit];
                if top > HEADROOM {
                    (0..len)
                        .for_each(|low| sums[low] += softplus(field + self.low_field(unit, low)));
                    continue;
                }
                let odds = top.exp();
                let growth = odds.min(top.max(0.0) + 0.7);
                if bound + growth > HEADROOM {
                    flush(&mut sums, &mut products);
                    bound = 0.0;
                }
                bound += growth;
                for (product, factor) in products.iter_mut().zip(&self.low_factors[unit * len..]) {
                    *product *= 1.0 + odds * factor;
                }
            }
        });
        flush(&mut sums, &mut products);
        sums
    }

    /// The probabilities of the low bits, given the high ones.
    fn low_probabilities(&self, high: usize) -> Vec<f64> {
        let values = self.log_potentials(high);
        let total = log_sum_exp(&values);
        values.into_iter().map(|value| (value - total).exp()).collect()
    }

    /// The part of the moments that comes from some states of the high bits.
    fn partial_moments(&self, highs: std::ops::Range<usize>) -> Moments {
        let (len, n_summed) = (1 << self.n_low, self.summed_biases.len());
        let mut it = self.no_moments();
        let (mut by_low, mut on, mut totals) =
            (vec![0.0; n_summed * len], vec![0.0; len], vec![0.0; n_summed]);
        for high in highs.filter(|&high| self.shares[high] > 1e-18) {
            let mut joint = self.low_probabilities(high);
            joint.iter_mut().for_each(|probability| *probability *= self.shares[high]);
            vectorised!(|_| {
                for (unit, field) in self.fields(high << self.n_low).into_iter().enumerate() {
                    let top = field + self.low_tops[unit];
                    if top > HEADROOM {
                        (0..len).for_each(|low| {
                            on[low] = joint[low] * sigmoid(field + self.low_field(unit, low))
                        });
                    } else {
                        let (odds, factors) = (top.exp(), &self.low_factors[unit * len..]);
                        for ((on, joint), factor) in on.iter_mut().zip(&joint).zip(factors) {
                            *on = joint * (odds * factor) / (1.0 + odds * factor);
                        }
                    }
                    add_scaled(&mut by_low[unit * len..], &on, 1.0);
                    totals[unit] = sum_by_halves(&mut on, |_, _| ());
                }
            });
            add_scaled(&mut it.summed, &totals, 1.0);
            for bit in bits_of(high << self.n_low) {
                it.enumerated[bit] += self.shares[high];
                add_scaled(&mut it.products[bit], &totals, 1.0);
            }
            sum_by_halves(&mut joint, |bit, upper| it.enumerated[bit] += upper.iter().sum::<f64>());
        }
        for (unit, by_low) in by_low.chunks_exact_mut(len).enumerate() {
            sum_by_halves(by_low, |bit, upper| it.products[bit][unit] = upper.iter().sum());
        }
        it
    }

    fn no_moments(&self) -> Moments {
        let summed = vec![0.0; self.summed_biases.len()];
        Moments {
            enumerated: vec![0.0; self.biases.len()],
            products: vec![summed.clone(); self.biases.len()],
            summed,
        }
    }

    fn moments(&self) -> Moments {
        let n_high = self.shares.len();
        let len = (n_high / 16).max(4).min(n_high);
        let ranges = (0..n_high).step_by(len).map(|first| first..first + len);
        let mut all = self.no_moments();
        for part in parallel::map(ranges, 3.0 * cost(self.layout, &self.given), |it| {
            self.partial_moments(it)
        }) {
            add_scaled(&mut all.enumerated, &part.enumerated, 1.0);
            add_scaled(&mut all.summed, &part.summed, 1.0);
            all.products
                .iter_mut()
                .zip(&part.products)
                .for_each(|(all, part)| add_scaled(all, part, 1.0));
        }
        all
    }

    /// The expected values of all visible units, and of the hidden ones.
    fn means<'m>(&self, moments: &'m Moments) -> (Vec<f64>, &'m [f64]) {
        let Moments { enumerated, summed, .. } = moments;
        let (of_free, hidden) =
            if self.enumerates_hidden { (summed, enumerated) } else { (enumerated, summed) };
        let mut visible: Vec<f64> = self.given.iter().map(|&level| f64::from(level)).collect();
        self.free.iter().zip(of_free).for_each(|(&i, &mean)| visible[i] = mean);
        (visible, hidden)
    }
}

/// Sums values indexed by bits, in place. Shows `visit` each bit with the values in which it is on.
#[inline(always)]
fn sum_by_halves(values: &mut [f64], mut visit: impl FnMut(usize, &[f64])) -> f64 {
    for bit in (0..values.len().ilog2() as usize).rev() {
        let (lower, upper) = values[..2 << bit].split_at_mut(1 << bit);
        visit(bit, upper);
        add_scaled(lower, upper, 1.0);
    }
    values[0]
}

impl Solution for Layer<'_> {
    fn log_partition(&self) -> f64 {
        self.log_partition
    }

    fn marginals(&self) -> Vec<f64> {
        self.means(&self.moments())
            .0
            .into_iter()
            .flat_map(|on| [(1.0 - on).max(0.0), on.min(1.0)])
            .collect()
    }

    fn add_statistics(&self, weight: f64, out: &mut [f64]) {
        let moments = self.moments();
        let (visible, hidden) = self.means(&moments);
        let [visible_out, hidden_out, weights_out] = split_mut(self.layout, out);
        add_scaled(visible_out, &visible, weight);
        add_scaled(hidden_out, hidden, weight);
        let mut place = 0;
        for (out, &level) in weights_out.chunks_exact_mut(hidden.len().max(1)).zip(&self.given) {
            match level {
                MISSING if self.enumerates_hidden => {
                    out.iter_mut()
                        .zip(&moments.products)
                        .for_each(|(out, it)| *out += weight * it[place]);
                }
                MISSING => add_scaled(out, &moments.products[place], weight),
                _ => add_scaled(out, hidden, weight * f64::from(level)),
            }
            place += usize::from(level == MISSING);
        }
    }

    fn sample(&self, n: usize, key: Key) -> Vec<u8> {
        let mut draws: Vec<_> =
            draw_indices(&self.shares, n, key.named("high")).into_iter().zip(0..n).collect();
        draws.sort_unstable();
        let work = (n * self.low_factors.len()) as f64;
        let groups = parallel::map(draws.chunk_by(|a, b| a.0 == b.0), work, |group| {
            let high = group[0].0;
            let (lows, mut random) =
                (self.low_probabilities(high), key.child(high as u64).random());
            let draw = |_| {
                let state = high << self.n_low | random.choose(lows.iter().copied());
                if self.enumerates_hidden {
                    self.fields(state)
                        .into_iter()
                        .map(|it| u8::from(random.uniform() < sigmoid(it)))
                        .collect()
                } else {
                    (0..self.free.len()).map(|bit| (state >> bit & 1) as u8).collect()
                }
            };
            group.iter().map(draw).collect::<Vec<Vec<u8>>>()
        });
        let mut rows = self.given.repeat(n);
        for (&(_, row), levels) in draws.iter().zip(groups.iter().flatten()) {
            self.free
                .iter()
                .zip(levels)
                .for_each(|(i, &level)| rows[row * self.given.len() + i] = level);
        }
        rows
    }
}
