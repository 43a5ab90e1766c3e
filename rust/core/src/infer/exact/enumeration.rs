//! Exact inference by scoring every completion of a row.

use super::{Solution, argmax, draw_indices};
use crate::model::{Distribution, Layout, MISSING, log_sum_exp};
use crate::{Cancel, Key, Result, parallel};

const MOST_ROWS: f64 = (1 << 26) as f64;
const ROWS_AT_ONCE: usize = 256;

pub(crate) struct Enumeration<'a> {
    distribution: &'a Distribution,
    given: Vec<u8>,
    probabilities: Vec<f64>,
    log_partition: f64,
}

fn count(layout: &Layout, given: &[u8]) -> f64 {
    let free = given.iter().zip(layout.levels()).filter(|&(&level, _)| level == MISSING);
    free.map(|(_, &count)| count as f64).product()
}

impl<'a> Enumeration<'a> {
    pub(crate) fn cost(layout: &Layout, given: &[u8]) -> f64 {
        let count = count(layout, given);
        if count > MOST_ROWS { f64::INFINITY } else { count * (30.0 + 4.0 * layout.sweep_cost) }
    }

    pub(crate) fn new(
        distribution: &'a Distribution,
        given: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (layout, model) = (distribution.layout(), distribution.model());
        let mut values = vec![0.0; count(layout, &given) as usize];
        let work = Self::cost(layout, &given);
        let mut it = Self { distribution, given, probabilities: Vec::new(), log_partition: 0.0 };
        parallel::for_each(values.chunks_mut(ROWS_AT_ONCE).enumerate(), work, |(chunk, values)| {
            for (offset, value) in
                values.iter_mut().enumerate().take_while(|_| cancel.check().is_ok())
            {
                *value = model.log_potential(
                    distribution.parameters(),
                    &it.row(chunk * ROWS_AT_ONCE + offset),
                );
            }
        });
        cancel.check()?;
        it.log_partition = log_sum_exp(&values);
        it.probabilities =
            values.into_iter().map(|value| (value - it.log_partition).exp()).collect();
        Ok(it)
    }

    fn row(&self, mut index: usize) -> Vec<u8> {
        let mut row = self.given.clone();
        for (level, &count) in row.iter_mut().zip(self.distribution.layout().levels()) {
            if *level == MISSING {
                (*level, index) = ((index % count) as u8, index / count);
            }
        }
        row
    }

    /// Every completion with its probability.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (Vec<u8>, f64)> + '_ {
        self.probabilities
            .iter()
            .enumerate()
            .map(|(index, &probability)| (self.row(index), probability))
    }

    pub(super) fn mode(&self) -> Vec<u8> {
        self.row(argmax(self.probabilities.iter().copied()))
    }
}

impl Solution for Enumeration<'_> {
    fn log_partition(&self) -> f64 {
        self.log_partition
    }

    fn marginals(&self) -> Vec<f64> {
        let layout = self.distribution.layout();
        let mut marginals = vec![0.0; layout.n_cells()];
        self.rows().for_each(|(row, probability)| layout.count(&row, probability, &mut marginals));
        marginals
    }

    fn add_statistics(&self, weight: f64, out: &mut [f64]) {
        for (chunk, probabilities) in self.probabilities.chunks(ROWS_AT_ONCE).enumerate() {
            let rows: Vec<u8> = (0..probabilities.len())
                .flat_map(|at| self.row(chunk * ROWS_AT_ONCE + at))
                .collect();
            let weights: Vec<f64> =
                probabilities.iter().map(|probability| weight * probability).collect();
            self.distribution.add_row_statistics(&rows, &weights, out);
        }
    }

    fn sample(&self, n: usize, key: Key) -> Vec<u8> {
        draw_indices(&self.probabilities, n, key)
            .into_iter()
            .flat_map(|index| self.row(index))
            .collect()
    }
}
