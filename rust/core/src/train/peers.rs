//! Training in several processes, each with a shard of the data and particles of its own.

use crate::Result;

/// The processes that train together. Whatever steers the run passes through [`Self::sum`], so
/// their parameters stay identical.
pub trait Peers: Send {
    /// Replaces `values` by their sum over all processes. Each must get the same bits.
    fn sum(&mut self, values: &mut [f64]) -> Result<()>;
}

/// A process without peers.
pub(super) struct Alone;

impl Peers for Alone {
    fn sum(&mut self, _: &mut [f64]) -> Result<()> {
        Ok(())
    }
}
