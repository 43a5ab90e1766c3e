//! Jumps: a Metropolis–Hastings move from one mode to another.
//!
//! The proposal is a mixture with one component for each *anchor*, a typical row: the product of
//! the visible conditionals at that row. It does not depend on the particle, and its density is
//! exact, so the model stays invariant.

use crate::kernel::changes::Changes;
use crate::kernel::tiles::Tiles;
use crate::kernel::{LANES, Lanes, Matrix, bits, vectorised};
use crate::model::{Distribution, Layout, States, Terms, units};
use crate::{Key, parallel};

pub(crate) struct Proposal {
    /// Each component's unit probabilities.
    probabilities: Matrix,
    /// Units × components.
    logits: Tiles,
    /// Minus each component's log-normaliser; hugely negative in the padding.
    offsets: Matrix,
    n_components: usize,
}

impl Proposal {
    pub(crate) fn new(distribution: &Distribution, anchors: &[u8], key: Key) -> Self {
        let layout = distribution.layout();
        let n_components = anchors.len() / layout.n_visible();
        let hidden =
            States::unscored(distribution, anchors.to_vec()).terms.into_hidden_draws(layout, key);
        let mut probabilities = distribution.logits(anchors, &hidden);
        let logits = Tiles::new(n_components, layout.n_units(), &[], |row, unit| {
            probabilities.row(row)[unit / LANES]
        });
        let mut offsets = Matrix::zeros(1, n_components);
        offsets.values_mut(0).fill(-1e30);
        vectorised!(|_| {
            for (row, offset) in offsets.values_mut(0)[..n_components].iter_mut().enumerate() {
                *offset = -units::to_probabilities(layout, probabilities.row_mut(row)) as f32;
            }
        });
        Self { probabilities, logits: logits.transposed(layout.n_units()), offsets, n_components }
    }

    /// The log-density of each row, up to a constant.
    pub(crate) fn log_densities(&self, layout: &Layout, rows: &[u8]) -> Vec<f64> {
        let mut changes = Changes::default();
        let none = vec![0; layout.n_visible().div_ceil(64)];
        let mut words = none.clone();
        vectorised!(|isa| {
            for row in rows.chunks_exact(layout.n_visible()) {
                if layout.binary {
                    bits::pack(isa, row, 1, &mut words);
                    changes.push_difference(isa, &none, &words);
                } else {
                    changes.push_rows(units::active(layout, row));
                }
            }
        });
        let mut sums = self.offsets.lanes.repeat(rows.len() / layout.n_visible());
        self.logits.apply(&changes, &mut sums);
        let mut densities = Vec::new();
        vectorised!(|_| {
            for row in sums.chunks_exact(self.offsets.stride) {
                let mut tops = row[0];
                for &lanes in row {
                    tops = tops.max(lanes);
                }
                let (top, mut total) = (tops.largest(), Lanes::ZERO);
                for &lanes in row {
                    total += (lanes - Lanes::splat(top)).exp();
                }
                densities.push(f64::from(top) + f64::from(total.sum().ln()));
            }
        });
        densities
    }

    pub(crate) fn draw(&self, layout: &Layout, rows: &mut [u8], key: Key) {
        let (mut random, mut stream) = (key.named("component").random(), key.stream());
        vectorised!(|_| {
            for row in rows.chunks_exact_mut(layout.n_visible()) {
                let component = self.probabilities.row(random.below(self.n_components));
                units::draw(layout, component, &mut stream, row);
            }
        });
    }

    /// Offers every particle one jump, and returns the share that took it. Needs current scores.
    pub(crate) fn jump(&self, distribution: &Distribution, states: &mut States, key: Key) -> f64 {
        let layout = distribution.layout();
        let (mut rows, cells) = (states.rows.clone(), 2 * LANES * layout.n_visible());
        let work =
            (states.len() * layout.n_units()) as f64 * (1.0 + self.n_components as f64 / 32.0);
        let ratios = parallel::map(rows.chunks_mut(cells).enumerate(), work, |(index, rows)| {
            let before = self.log_densities(layout, rows);
            self.draw(layout, rows, key.child(index as u64));
            super::weights::differences(before, &self.log_densities(layout, rows))
        });
        let offered = States::new(distribution, rows);
        let [now, then] =
            [&states.terms, &offered.terms].map(|it| Terms::log_potentials(it, layout));
        let (mut random, mut taken) = (key.named("accept").random(), 0);
        for (slot, ratio) in ratios.into_iter().flatten().enumerate() {
            if random.accepts(then[slot] - now[slot] + ratio) {
                states.copy_from(slot, &offered, slot);
                taken += 1;
            }
        }
        f64::from(taken) / states.len() as f64
    }
}
