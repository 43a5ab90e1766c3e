//! What a distribution is: the traits that every model implements, and one file for each family.
//!
//! Variables are either sampled (*visible*) or summed (*hidden*, and independent of each other
//! given the visible ones):
//!
//! ```text
//! log p~(x) = score(x) + Σ_j log(1 + Σ_k exp field[j, k](x))
//! ```
//!
//! `score` and `field` are linear in the parameters, so their values at two parameter vectors give
//! a particle's weight anywhere on the line between them. Everything else is generic.
//!
//! A *row* holds one byte for each visible variable, its level; rows lie end to end in a slice. A
//! *unit* is a level other than 0, and logits and fields are relative to level 0.

mod bipartite;
pub(crate) mod crf;
mod distribution;
mod features;
pub(crate) mod hidden;
mod independent;
mod ising;
mod layout;
pub(crate) mod mrf;
mod plain;
mod potts;
pub(crate) mod rbm;
mod scan;
mod states;
mod structure;
pub(crate) mod units;

use std::sync::Arc;

pub use crf::{Crf, CrfGraph, Examples};
pub use distribution::Distribution;
pub(crate) use distribution::{check_weights, shares};
pub use features::Features;
pub(crate) use independent::{Independent, put_observed};
pub use layout::{Layout, MISSING};
pub(crate) use layout::{Margins, ParameterLayout, Table, is_usable};
pub use states::{Block, Sweep};
pub(crate) use states::{States, Terms};
pub use structure::{Factor, Structure};

use crate::kernel::{Lanes, Matrix, Stream};

/// An exponential family over rows of levels. A fully visible model needs only the first three
/// methods; the others make it faster or open more learners and exact inference to it.
pub trait Model: Send + Sync + 'static {
    /// The model's variables and the size of its parameter vector.
    fn layout(&self) -> &Layout;

    /// The unnormalised log-probability of a complete row, in full precision.
    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64;

    /// Adds `Σ_r weights[r] ∇score(row r) + hidden[r] · ∇field(row r)` to `out`.
    fn add_statistics(&self, rows: &[u8], weights: &[f64], hidden: &Matrix, out: &mut [f64]);

    /// Adds `Σ_r residuals[r] · ∇logits(row r)` to `out`, for the logits of [`Kernel::logits`].
    fn add_logit_gradient(
        &self,
        rows: &[u8],
        hidden: &Matrix,
        residuals: &Matrix,
        out: &mut [f64],
    ) {
        plain::add_logit_gradient(self, rows, hidden, residuals, out);
    }

    /// The log-potential of every level of every hidden variable, in full precision.
    fn hidden_log_potentials(&self, _parameters: &[f64], _row: &[u8]) -> Vec<f64> {
        Vec::new()
    }

    /// The parameters in the form that sampling needs.
    fn pack(self: Arc<Self>, parameters: &Arc<Vec<f64>>) -> Box<dyn Kernel> {
        Box::new(plain::PlainKernel { model: self, parameters: Arc::clone(parameters) })
    }

    /// Sets the parameters of single variables so that, without couplings, the levels have these
    /// log-probabilities (variable by variable), as far as the model can.
    fn set_marginals(&self, _log_probabilities: &[f64], _parameters: &mut [f64]) {}

    /// What exact inference can make use of.
    fn form(&self) -> Form<'_> {
        Form::Opaque
    }
}

/// A model's structure, as exact inference sees it.
#[non_exhaustive]
pub enum Form<'a> {
    /// Nothing is known: rows are enumerated.
    Opaque,
    /// A product of tables: variables are eliminated one by one.
    Factors(&'a dyn Factors),
    /// A binary RBM: the smaller layer is enumerated.
    Rbm,
}

/// A model that is a product of tables. Hidden variables are numbered after the visible ones.
pub trait Factors {
    /// Calls `visit` with the scope and the entries of every factor.
    fn for_each_factor(&self, visit: &mut dyn FnMut(&[usize], Entries));

    /// Whether a parameter stands for a potential of zero.
    fn is_forbidden(&self, _parameter: usize) -> bool {
        false
    }
}

/// Where a factor's log-potentials lie in the parameter vector.
#[derive(Clone, Copy, Debug)]
pub enum Entries {
    /// Consecutive from this index, the last variable of the scope changing fastest.
    Table(usize),
    /// This parameter times the product of the scope's spins.
    Spins(usize),
}

impl Entries {
    /// The parameter behind an entry, and its coefficient.
    pub(crate) fn source(self, entry: usize, arity: usize) -> (usize, f64) {
        match self {
            Self::Table(start) => (start + entry, 1.0),
            Self::Spins(index) => {
                let n_down = arity - entry.count_ones() as usize;
                (index, if n_down.is_multiple_of(2) { 1.0 } else { -1.0 })
            }
        }
    }
}

/// A model with its parameters packed for sampling. Methods take many rows at once.
pub trait Kernel: Send + Sync {
    /// Writes the score and the fields of each row.
    fn evaluate(&self, rows: &[u8], scores: &mut [f64], fields: &mut [Lanes]);

    /// Gibbs sweeps that keep the block's scores and fields current. Rows `32 i .. 32 (i + 1)`
    /// draw from `streams[i]`.
    fn sweep(&self, block: Block<'_>, sweep: &Sweep<'_>, streams: &mut [Stream]);

    /// Writes the logits of each visible variable given all other variables. `hidden` marks the
    /// hidden levels with 0 and 1, laid out like the fields.
    fn logits(&self, rows: &[u8], hidden: &[Lanes], logits: &mut [Lanes]);
}

/// `ln Σ exp(values)`, which is −∞ if all values are.
pub(crate) fn log_sum_exp(values: &[f64]) -> f64 {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if top == f64::NEG_INFINITY {
        return top;
    }
    top + values.iter().map(|value| (value - top).exp()).sum::<f64>().ln()
}
