//! Which rows make up each minibatch.

use crate::Key;
use crate::particles::systematic_indices;

/// Shuffled passes over the rows, in which each comes up in proportion to its weight. A minibatch
/// depends on the key and the update alone, so a checkpoint need not hold any of this.
pub(super) struct Epochs {
    batch_size: usize,
    key: Key,
    current: Option<(u64, Vec<usize>)>,
}

impl Epochs {
    pub(super) fn new(batch_size: usize, key: Key) -> Self {
        Self { batch_size, key, current: None }
    }

    pub(super) fn forget(&mut self) {
        self.current = None;
    }

    pub(super) fn n_batches(&self, n_rows: usize) -> u64 {
        n_rows.div_ceil(self.batch_size) as u64
    }

    /// A whole minibatch of equally weighted rows, some perhaps repeated, in ascending order.
    pub(super) fn draws(&mut self, weights: &[f64], update: u64) -> (Vec<usize>, Vec<f64>) {
        let n_batches = self.n_batches(weights.len());
        let epoch = update / n_batches;
        self.current.take_if(|(known, _)| *known != epoch);
        let (_, order) = self.current.get_or_insert_with(|| {
            let key = self.key.child(epoch);
            let mut order = systematic_indices(weights, n_batches as usize * self.batch_size, key);
            key.named("order").random().shuffle(&mut order);
            (epoch, order)
        });
        let mut rows =
            order[(update % n_batches) as usize * self.batch_size..][..self.batch_size].to_vec();
        rows.sort_unstable();
        (rows, vec![1.0 / self.batch_size as f64; self.batch_size])
    }

    pub(super) fn is_full_batch(&self, n_rows: usize) -> bool {
        n_rows <= self.batch_size
    }

    /// Distinct rows in ascending order, with weights that sum to 1.
    pub(super) fn batch(&mut self, weights: &[f64], update: u64) -> (Vec<usize>, Vec<f64>) {
        if self.is_full_batch(weights.len()) {
            let total: f64 = weights.iter().sum();
            let rows = weights.iter().enumerate().filter(|it| *it.1 > 0.0);
            return rows.map(|(row, weight)| (row, weight / total)).unzip();
        }
        let (rows, _) = self.draws(weights, update);
        let copies = rows.chunk_by(|a, b| a == b);
        copies.map(|copies| (copies[0], copies.len() as f64 / self.batch_size as f64)).unzip()
    }
}
