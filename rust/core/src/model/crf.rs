//! Conditional random fields: a linear map from weights and features to one MRF for each example.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::distribution::check_weights;
use super::mrf::Mrf;
use super::structure::edges_among;
use super::{Distribution, Factor, Features, Model, ParameterLayout, Table};
use crate::error::ensure;
use crate::limits::{check_parameters, check_variables};
use crate::{Key, Result};

/// How the labels of one example are joined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "form", rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum CrfGraph {
    /// A fixed set of labels that share one row of features; a table for each edge.
    Labels {
        /// The number of levels of each label.
        levels: Vec<usize>,
        /// The coupled pairs; all of them if `None`.
        edges: Option<Vec<[usize; 2]>>,
    },
    /// A sequence with a row of features for each position; one table, previous × next.
    Chain {
        /// The number of levels of a label.
        levels: usize,
    },
    /// An image with a row of features for each pixel; a horizontal and a vertical table.
    Grid {
        /// The number of levels of a label.
        levels: usize,
        /// Adds a third table to each edge, in proportion to how alike its pixels' features are.
        #[serde(default)]
        contrast: bool,
    },
}

/// A model of labels given real features. Its parameters are a bias for each *class* (each level
/// of each label, or each level where positions share them), the tables, and the weights,
/// features × classes.
#[derive(Clone, Debug)]
pub struct Crf {
    graph: CrfGraph,
    n_features: usize,
    pub(crate) parameters: ParameterLayout,
}

pub(crate) struct Example {
    pub(crate) model: Arc<dyn Model>,
    feature_rows: Range<usize>,
    /// A grid one pixel wide uses only the vertical table.
    is_column: bool,
    /// Empty without contrast.
    similarities: Vec<(usize, f64)>,
    /// Empty if the examples are unlabelled.
    pub(crate) labels: Vec<u8>,
}

/// Features for one [`Crf`], with labels if they are to be learnt or scored.
pub struct Examples {
    pub(crate) crf: Crf,
    pub(crate) features: Features,
    pub(crate) items: Vec<Example>,
    pub(crate) weights: Vec<f64>,
}

impl Crf {
    /// Checks the description and builds the model.
    pub fn new(graph: CrfGraph, n_features: usize) -> Result<Self> {
        // On this shape every table is used.
        let sample = graph.mrf(graph.fixed_shape().unwrap_or([2, 2]))?;
        let mut tables = sample.layout().parameters.tables.clone();
        if graph.has_contrast() {
            tables.truncate(3);
        }
        let n_classes = match graph {
            CrfGraph::Labels { .. } => sample.layout().n_cells(),
            CrfGraph::Chain { levels } | CrfGraph::Grid { levels, .. } => {
                tables.iter_mut().for_each(|table| table.margins = None);
                levels
            }
        };
        check_parameters(n_classes as f64 * n_features as f64)?;
        tables.extend((0..n_features).map(|_| Table::without_margins(n_classes, false)));
        Ok(Self { graph, n_features, parameters: ParameterLayout::new(n_classes, tables) })
    }

    /// How the labels are joined.
    pub fn graph(&self) -> &CrfGraph {
        &self.graph
    }

    /// The length of a row of features.
    pub fn n_features(&self) -> usize {
        self.n_features
    }

    /// The length of the parameter vector.
    pub fn n_parameters(&self) -> usize {
        self.parameters.len
    }

    /// Where the weights of the features start.
    pub(crate) fn weights_start(&self) -> usize {
        self.parameters.len - self.n_features * self.parameters.n_unary
    }
}

impl CrfGraph {
    fn has_contrast(&self) -> bool {
        matches!(self, Self::Grid { contrast: true, .. })
    }

    fn fixed_shape(&self) -> Option<[usize; 2]> {
        match self {
            Self::Labels { levels, .. } => Some([1, levels.len()]),
            _ => None,
        }
    }

    /// An example's MRF: a table for each label of its own, then the shared tables that it uses
    /// or, with contrast, one for each edge.
    fn mrf(&self, [height, width]: [usize; 2]) -> Result<Mrf> {
        check_variables(height as f64 * width as f64)?;
        let n = height * width;
        let (levels, edges): (_, Vec<_>) = match self {
            Self::Labels { levels, edges } => {
                ensure!(!levels.is_empty(), "a CRF needs at least one label");
                if edges.is_none() {
                    check_parameters(
                        levels.iter().map(|&it| it as f64).sum::<f64>().powi(2) / 2.0,
                    )?;
                }
                (levels.clone(), edges_among(n, edges.as_deref())?.into_iter().zip(0..).collect())
            }
            Self::Chain { levels } => (vec![*levels; n], grid_edges([1, n]).collect()),
            Self::Grid { levels, contrast } => {
                let edges = grid_edges([height, width]).enumerate();
                let table = |edge, direction| {
                    if *contrast {
                        edge
                    } else if width > 1 {
                        direction
                    } else {
                        0
                    }
                };
                (
                    vec![*levels; n],
                    edges.map(|(edge, (pair, direction))| (pair, table(edge, direction))).collect(),
                )
            }
        };
        let singles = (0..n).map(|i| Factor { scope: vec![i], table: i });
        let pairs =
            edges.iter().map(|(pair, table)| Factor { scope: pair.to_vec(), table: n + table });
        Mrf::new(levels, &singles.chain(pairs).collect::<Vec<_>>(), &[])
    }
}

/// The pairs of neighbours in an image, each with its direction: 0 across, 1 down.
fn grid_edges([height, width]: [usize; 2]) -> impl Iterator<Item = ([usize; 2], usize)> {
    let steps = move |step: usize, direction| {
        (step..height * width).map(move |j| ([j - step, j], direction))
    };
    steps(1, 0).filter(move |([_, j], _)| j % width > 0).chain(steps(width, 1))
}

/// Each edge's direction and `exp(−d² / 2 mean(d²))`, d being the distance between its pixels'
/// features (Boykov and Jolly, 2001). The image's rows of features start at `first`.
fn similarities(features: &Features, first: usize, shape: [usize; 2]) -> Vec<(usize, f64)> {
    let squares: Vec<f64> = grid_edges(shape)
        .map(|([i, j], _)| features.squared_distance(first + i, first + j))
        .collect();
    let scale = (2.0 * squares.iter().sum::<f64>() / squares.len() as f64).max(f64::MIN_POSITIVE);
    grid_edges(shape)
        .zip(squares)
        .map(|((_, direction), square)| (direction, (-square / scale).exp()))
        .collect()
}

impl Examples {
    /// `shapes` holds each example's height and width: `[1, length]` for a chain and
    /// `[1, labels]` for a set of labels. `labels` lie end to end and may have gaps.
    pub fn new(
        crf: &Crf,
        features: Features,
        shapes: &[[usize; 2]],
        labels: Option<&[u8]>,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        ensure!(!shapes.is_empty(), "there are no examples; give at least one");
        let weights = weights.map_or_else(|| vec![1.0; shapes.len()], <[f64]>::to_vec);
        check_weights(&weights, shapes.len())?;
        let mut models: HashMap<[usize; 2], Arc<dyn Model>> = HashMap::new();
        let (mut items, mut n_rows, mut rest) = (Vec::new(), 0, labels);
        for (index, &shape) in shapes.iter().enumerate() {
            let fits = match crf.graph {
                CrfGraph::Labels { .. } => crf.graph.fixed_shape() == Some(shape),
                CrfGraph::Chain { .. } => shape[0] == 1 && shape[1] > 0,
                CrfGraph::Grid { .. } => shape[0] > 0 && shape[1] > 0,
            };
            ensure!(fits, "example {index} has the shape {shape:?}, which does not suit the graph");
            let model = match models.get(&shape) {
                Some(model) => Arc::clone(model),
                None => Arc::new(crf.graph.mrf(shape)?),
            };
            models.insert(shape, Arc::clone(&model));
            let width = model.layout().n_visible();
            let mut own: &[u8] = &[];
            if let Some(rest) = &mut rest {
                ensure!(rest.len() >= width, "the labels run out at example {index}");
                (own, *rest) = rest.split_at(width);
                model.layout().check_rows(own, true)?;
            }
            let first = n_rows;
            n_rows += if crf.graph.fixed_shape().is_some() { 1 } else { width };
            let is_column = matches!(crf.graph, CrfGraph::Grid { .. }) && shape[1] == 1;
            items.push(Example {
                model,
                feature_rows: first..n_rows,
                is_column,
                similarities: Vec::new(),
                labels: own.to_vec(),
            });
        }
        ensure!(rest.is_none_or(<[u8]>::is_empty), "there are more labels than the examples need");
        features.check(n_rows, crf.n_features)?;
        for (example, &shape) in items.iter_mut().zip(shapes).filter(|_| crf.graph.has_contrast()) {
            example.similarities = similarities(&features, example.feature_rows.start, shape);
        }
        Ok(Self { crf: crf.clone(), features, items, weights })
    }

    /// The number of examples.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Always false: there is at least one example.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(crate) fn check_labelled(&self) -> Result<()> {
        ensure!(!self.items[0].labels.is_empty(), "this call needs examples with labels");
        Ok(())
    }

    /// The mean number of features in a row that are not zero.
    pub(crate) fn mean_active_features(&self) -> f64 {
        let Features { starts, values, .. } = &self.features;
        values.iter().filter(|&&value| value != 0.0).count() as f64 / (starts.len() - 1) as f64
    }

    /// A hash of the content.
    pub(crate) fn fingerprint(&self) -> Key {
        let Features { starts, columns, values } = &self.features;
        let key = Key(0)
            .named(format!("{:?}", self.crf.graph))
            .named(cast_slice(starts))
            .named(cast_slice(columns));
        let key = key.named(cast_slice(values)).named(cast_slice(&self.weights));
        self.items.iter().fold(key, |key, example| key.named(&example.labels))
    }

    /// Where the tables that an example uses lie among the CRF's parameters.
    fn tables_of(&self, example: &Example) -> Range<usize> {
        let (own, n_classes) = (&example.model.layout().parameters, self.crf.parameters.n_unary);
        let start = n_classes + if example.is_column { n_classes * n_classes } else { 0 };
        start..start + own.len - own.n_unary
    }

    /// The distribution of one example's labels.
    pub(crate) fn distribution(&self, parameters: &[f64], index: usize) -> Distribution {
        let (example, n_classes) = (&self.items[index], self.crf.parameters.n_unary);
        let weights = &parameters[self.crf.weights_start()..];
        let mut own = parameters[..n_classes].repeat(example.feature_rows.len());
        for (row, own) in example.feature_rows.clone().zip(own.chunks_exact_mut(n_classes)) {
            for (feature, value) in self.features.row(row) {
                let weights = &weights[feature * n_classes..][..n_classes];
                own.iter_mut().zip(weights).for_each(|(own, weight)| *own += value * weight);
            }
        }
        if self.crf.graph.has_contrast() {
            let table = |index: usize| {
                &parameters[n_classes * (1 + index * n_classes)..][..n_classes * n_classes]
            };
            for &(direction, similarity) in &example.similarities {
                own.extend(
                    table(direction)
                        .iter()
                        .zip(table(2))
                        .map(|(all, alike)| all + similarity * alike),
                );
            }
        } else {
            own.extend_from_slice(&parameters[self.tables_of(example)]);
        }
        Distribution::trusted(Arc::clone(&example.model), Arc::new(own))
    }

    /// The adjoint of [`Self::distribution`]: adds `weight` times an example's gradient to `out`.
    pub(crate) fn add_gradient(&self, index: usize, own: &[f64], weight: f64, out: &mut [f64]) {
        let (example, n_classes) = (&self.items[index], self.crf.parameters.n_unary);
        let weights_start = self.crf.weights_start();
        let mut add = |start: usize, values: &[f64], factor: f64| {
            out[start..].iter_mut().zip(values).for_each(|(out, value)| *out += factor * value);
        };
        let (unary, tables) = own.split_at(example.feature_rows.len() * n_classes);
        for (row, own) in example.feature_rows.clone().zip(unary.chunks_exact(n_classes)) {
            add(0, own, weight);
            for (feature, value) in self.features.row(row) {
                add(weights_start + feature * n_classes, own, weight * value);
            }
        }
        if !self.crf.graph.has_contrast() {
            return add(self.tables_of(example).start, tables, weight);
        }
        let len = n_classes * n_classes;
        for (&(direction, similarity), own) in
            example.similarities.iter().zip(tables.chunks_exact(len))
        {
            add(n_classes + direction * len, own, weight);
            add(n_classes + 2 * len, own, weight * similarity);
        }
    }
}
