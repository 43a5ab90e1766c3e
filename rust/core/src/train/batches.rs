//! The minibatches of a run, with their gaps filled in.

use super::Dataset;
use super::epochs::Epochs;
use crate::learn::Batch;
use crate::model::{Distribution, Independent, Layout, MISSING, States, Sweep, put_observed};
use crate::{Key, Result};

pub(super) const BATCH_SIZE: usize = 256;
/// Clamped sweeps that a row's gaps get each time that it comes up.
const GAP_SWEEPS: usize = 3;

pub(super) struct Batches {
    pub(super) data: Dataset,
    pub(super) current: Batch,
    /// Every row with its gaps as they were last drawn; empty if there are none.
    pub(super) filled: Vec<u8>,
    epochs: Epochs,
    key: Key,
}

impl Batches {
    /// The first draws of the gaps come from `independent`.
    pub(super) fn new(
        data: Dataset,
        batch_size: usize,
        layout: &Layout,
        independent: &Independent,
        key: Key,
    ) -> Self {
        let n_filled = if data.has_gaps { data.len() } else { 0 };
        Self {
            data,
            current: Batch::default(),
            filled: independent.draw(layout, n_filled, None, key.named("gaps")),
            epochs: Epochs::new(batch_size, key.named("epochs")),
            key,
        }
    }

    /// How often each row has come up before this update, on average.
    pub(super) fn n_passes(&self, update: u64) -> u64 {
        update / self.epochs.n_batches(self.data.len())
    }

    pub(super) fn advance(&mut self, distribution: &Distribution, update: u64) {
        let is_drawn = self.data.fixed_rows().is_none() || self.data.has_gaps;
        let is_constant = self.epochs.is_full_batch(self.data.len()) && !is_drawn;
        if is_constant && !self.current.weights.is_empty() {
            return;
        }
        // Copies of a row whose cells are drawn are worth drawing apart.
        let (indices, weights) =
            if is_drawn && !self.epochs.is_full_batch(self.data.len().max(BATCH_SIZE) + 1) {
                self.epochs.draws(&self.data.weights, update)
            } else {
                self.epochs.batch(&self.data.weights, update)
            };
        let (width, key) =
            (distribution.layout().n_visible(), self.key.named("batch").child(update));
        let observed = self.data.draw(&indices, key);
        if !self.data.has_gaps {
            self.current = Batch { rows: observed, weights, observed: None };
            return;
        }
        // Each row's gaps are a persistent chain of their own: the clamped positive phase.
        let mut rows = indices
            .iter()
            .map(|row| &self.filled[row * width..][..width])
            .collect::<Vec<_>>()
            .concat();
        put_observed(&mut rows, &observed);
        let (rows, observed) = draw_gaps(distribution, rows, observed, key.named("gaps"));
        for (index, row) in indices.iter().zip(rows.chunks_exact(width)) {
            self.filled[index * width..][..width].copy_from_slice(row);
        }
        self.current = Batch { rows, weights, observed: Some(observed) };
    }
}

/// Moves the gaps of `observed` in `rows` by clamped sweeps. Returns both.
pub(super) fn draw_gaps(
    distribution: &Distribution,
    rows: Vec<u8>,
    observed: Vec<u8>,
    key: Key,
) -> (Vec<u8>, Vec<u8>) {
    if !observed.contains(&MISSING) {
        return (rows, observed);
    }
    let mut states = States::unscored(distribution, rows);
    states.evidence = Some(observed);
    states.sweep(distribution, Sweep::plain(GAP_SWEEPS), key);
    (states.rows, states.evidence.unwrap_or_default())
}

/// The data with one draw of each gap, as if the variables were independent.
pub(super) fn with_gaps_drawn(
    data: &Dataset,
    layout: &Layout,
    independent: &Independent,
    key: Key,
) -> Result<Dataset> {
    let mut rows = independent.draw(layout, data.len(), None, key.named("gaps"));
    put_observed(&mut rows, &data.draw(&(0..data.len()).collect::<Vec<_>>(), key.named("cells")));
    Dataset::new(layout, &rows, Some(&data.weights))
}
