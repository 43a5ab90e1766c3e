//! Systematic resampling: from weights to the indices of ancestors.

use super::weights::normalise;
use crate::{Key, Result};

/// One ancestor for each particle, in ascending order. Each particle is drawn the floor or the
/// ceiling of its expected number of times.
pub fn systematic_resample(log_weights: &[f64], key: Key) -> Result<Vec<usize>> {
    Ok(systematic_indices(&normalise(log_weights)?.0, log_weights.len(), key))
}

/// `count` indices, for weights that are not negative and not all zero.
pub(crate) fn systematic_indices(weights: &[f64], count: usize, key: Key) -> Vec<usize> {
    let (offset, total) = (key.random().uniform(), weights.iter().sum::<f64>());
    let (mut indices, mut passed) = (Vec::with_capacity(count), 0.0);
    for (index, weight) in weights.iter().enumerate() {
        // The same additions as in `total`, so the last share is exactly 1.
        passed += weight;
        let share = passed / total;
        let reached = if share < 1.0 { (share * count as f64 + offset) as usize } else { count };
        indices.resize(reached.min(count), index);
    }
    indices
}
