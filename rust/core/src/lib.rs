//! Maximum-likelihood learning of discrete undirected graphical models: Ising and Potts models,
//! restricted Boltzmann machines, bipartite and general Markov random fields, and CRFs.
//!
//! ```
//! use gibbsfit::{Dataset, Inference, Settings, Structure};
//!
//! // Three spins; the first two tend to agree.
//! let rows = [[0, 0, 1], [1, 1, 0], [1, 1, 1], [0, 0, 0], [1, 0, 1]].concat();
//! let model = Structure::Ising { n_spins: 3, edges: None }.build()?;
//! let data = Dataset::new(model.layout(), &rows, None)?;
//! let fitted = gibbsfit::fit(model, data, Settings::default())?;
//!
//! let likelihood = fitted.log_likelihood(&rows, &Inference::default())?;
//! assert!(likelihood.value > -3.0 * 2f64.ln());
//! # Ok::<(), gibbsfit::Error>(())
//! ```
//!
//! Modules depend on each other one way: [`train`] → [`learn`], [`optimize`] → [`infer`] →
//! [`particles`] → [`model`] → vector kernels. Work is shared among the threads of the current
//! rayon pool, and one seed gives the same bits on any number of them.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cancel;
mod error;
pub mod infer;
pub mod io;
mod kernel;
pub mod learn;
pub mod limits;
pub mod model;
pub mod optimize;
mod parallel;
pub mod particles;
mod sequences;
#[cfg(test)]
mod tests;
pub mod train;

use std::sync::Arc;

pub use cancel::Cancel;
pub use error::{Error, Result};
pub use infer::{Estimate, Inference, Method};
pub use kernel::{Key, LANES, Lanes, Matrix, Random, Stream};
pub use model::{Distribution, MISSING, Model, Structure};
pub use sequences::sequence_weights;
pub use train::{Dataset, Extras, Settings, Trainer};

/// Fits a model to data. [`Trainer`] offers validation data, history and checkpoints.
pub fn fit(model: Arc<dyn Model>, data: Dataset, settings: Settings) -> Result<Distribution> {
    let mut trainer = Trainer::new(Arc::clone(&model), data, settings, Extras::default())?;
    trainer.finish()?;
    Distribution::new(model, trainer.parameters())?
        .with_reference(trainer.reference().unwrap_or_default())
}
