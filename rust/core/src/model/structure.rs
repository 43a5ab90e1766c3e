//! Plain descriptions of the built-in models, as stored in model files.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bipartite::Bipartite;
use super::{Model, ising::Ising, mrf::Mrf, potts::Potts, rbm::Rbm};
use crate::Result;
use crate::error::ensure;

/// A built-in model, with the layout of its parameter vector.
///
/// Tables are row-major. Where `edges` is `None` every pair is an edge, in row-major order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Structure {
    /// A restricted Boltzmann machine of 0/1 units: visible biases, hidden biases, then the
    /// weights, visible × hidden.
    Rbm {
        /// The number of visible units.
        n_visible: usize,
        /// The number of hidden units.
        n_hidden: usize,
    },
    /// A fully visible Boltzmann machine, level 0 being spin −1: fields, then a coupling for each
    /// edge.
    Ising {
        /// The number of spins.
        n_spins: usize,
        /// The coupled pairs.
        edges: Option<Vec<[usize; 2]>>,
    },
    /// Categorical variables, all pairs coupled: a value for each level of each variable, then a
    /// table for each pair i < j.
    Potts {
        /// The number of levels of each variable.
        levels: Vec<usize>,
    },
    /// Any product of tables: the tables in the order of their numbers. Those of one variable
    /// must have the lowest numbers.
    Mrf {
        /// The number of levels of each variable.
        levels: Vec<usize>,
        /// The factors.
        factors: Vec<Factor>,
        /// Parameters that stand for a potential of zero, whatever their value.
        #[serde(default)]
        forbidden: Vec<usize>,
    },
    /// Categorical visible and hidden layers: a value for each visible level, one for each hidden
    /// level, then a visible × hidden table for each edge.
    Bipartite {
        /// The number of levels of each visible variable.
        levels: Vec<usize>,
        /// The number of hidden variables.
        n_hidden: usize,
        /// The number of levels of each hidden variable.
        hidden_levels: usize,
        /// Pairs of a visible and a hidden variable.
        edges: Option<Vec<[usize; 2]>>,
    },
    /// A translation-invariant bipartite model: a value for each pixel level, one for each level
    /// of each map, then a table for each map and offset. Receptive fields overhang the border,
    /// so all pixels are alike, and the parameters suit any size of image.
    Image {
        /// Rows of pixels.
        height: usize,
        /// Columns of pixels.
        width: usize,
        /// The number of levels of a pixel.
        levels: usize,
        /// The height and width of a receptive field.
        field: [usize; 2],
        /// The number of hidden maps.
        n_maps: usize,
        /// The number of levels of each hidden variable.
        hidden_levels: usize,
    },
}

/// A table applied to some variables. Factors with the same table are tied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Factor {
    /// The variables; the last changes fastest in the table.
    pub scope: Vec<usize>,
    /// The table's number.
    pub table: usize,
}

impl Structure {
    /// Checks the description and builds the model.
    pub fn build(&self) -> Result<Arc<dyn Model>> {
        Ok(match self {
            Self::Rbm { n_visible, n_hidden } => Arc::new(Rbm::new(*n_visible, *n_hidden)?),
            Self::Ising { n_spins, edges } => Arc::new(Ising::new(*n_spins, edges.as_deref())?),
            Self::Potts { levels } => Arc::new(Potts::new(levels.clone())?),
            Self::Mrf { levels, factors, forbidden } => {
                Arc::new(Mrf::new(levels.clone(), factors, forbidden)?)
            }
            Self::Bipartite { levels, n_hidden, hidden_levels, edges } => Arc::new(
                Bipartite::on_graph(levels.clone(), *n_hidden, *hidden_levels, edges.as_deref())?,
            ),
            &Self::Image { height, width, levels, field, n_maps, hidden_levels } => Arc::new(
                Bipartite::on_image([height, width], levels, field, n_maps, hidden_levels)?,
            ),
        })
    }
}

/// Checked undirected edges among `n` variables; all pairs if none are given.
pub(super) fn edges_among(n: usize, edges: Option<&[[usize; 2]]>) -> Result<Vec<[usize; 2]>> {
    let Some(edges) = edges else {
        crate::limits::check_parameters(n as f64 * (n as f64 - 1.0) / 2.0)?;
        return Ok((0..n).flat_map(|i| (i + 1..n).map(move |j| [i, j])).collect());
    };
    let mut seen = HashSet::new();
    for &[i, j] in edges {
        ensure!(i < n && j < n, "edge ({i}, {j}) names a variable past the last, {}", n - 1);
        ensure!(i != j, "edge ({i}, {j}) joins a variable to itself; remove it");
        ensure!(seen.insert((i.min(j), i.max(j))), "edge ({i}, {j}) is given twice");
    }
    Ok(edges.to_vec())
}

/// Lists of items, one list for each variable, end to end.
pub(super) struct Lists<T> {
    items: Vec<T>,
    starts: Vec<usize>,
}

impl<T> Lists<T> {
    /// Items keep their order within a list.
    pub(super) fn new(n_lists: usize, mut entries: Vec<(usize, T)>) -> Self {
        entries.sort_by_key(|entry| entry.0);
        let starts = (0..=n_lists).map(|list| entries.partition_point(|entry| entry.0 < list));
        Self { starts: starts.collect(), items: entries.into_iter().map(|entry| entry.1).collect() }
    }

    #[inline(always)]
    pub(super) fn range(&self, list: usize) -> std::ops::Range<usize> {
        self.starts[list]..self.starts[list + 1]
    }

    #[inline(always)]
    pub(super) fn of(&self, list: usize) -> &[T] {
        &self.items[self.range(list)]
    }

    pub(super) fn all(&self) -> &[T] {
        &self.items
    }
}
