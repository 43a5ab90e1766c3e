//! Weighted particles and what is done to them: the pieces of Sequential Monte Carlo.
//!
//! A [`Population`] stands for a distribution by rows and log-weights. When the distribution
//! changes, [`Population::bridge`] carries it over in steps short enough to keep the effective
//! sample size ([`ess`]) up: search ([`next_beta`]), reweight, resample
//! ([`systematic_resample`]), move.

pub(crate) mod anneal;
mod bridge;
pub(crate) mod flips;
pub(crate) mod jumps;
mod population;
mod renewal;
mod resample;
mod search;
pub(crate) mod weights;

pub use bridge::{Bridge, Crossing};
pub(crate) use population::check_size;
pub use population::{Path, Population};
pub(crate) use resample::systematic_indices;
pub use resample::systematic_resample;
pub use search::next_beta;
pub use weights::ess;
