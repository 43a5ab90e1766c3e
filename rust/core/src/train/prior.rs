//! The Gaussian prior on the couplings, from which the automatic L2 penalty comes.

use crate::learn::LearnerSettings;
use crate::model::{Layout, Margins, Table};
use crate::parallel::pieces_of;

/// Above 1 there are so many parameters a row that hidden units learn the rows by heart and stop
/// mixing.
pub(super) fn crowding(layout: &Layout, n_rows: f64) -> f64 {
    layout.n_parameters() as f64 / (25.0 * n_rows)
}

/// The prior's inverse variance, going by the model's shape. A variable's field is a sum over its
/// neighbours' tables, so the more and the larger these are, the smaller each entry is.
pub(super) fn precision_by_shape(layout: &Layout, learner: &LearnerSettings, n_rows: f64) -> f64 {
    const PER_NEIGHBOUR: f64 = 0.006;
    /// Pseudo-likelihood counts every coupling twice, and overfits sooner.
    const FOR_PSEUDO_LIKELIHOOD: f64 = 5.0;
    let size = |table: &Table| match table.is_one_edge {
        true => ((table.len() as f64).sqrt() - 1.0).max(1.0),
        false => table.len() as f64,
    };
    let total: f64 = layout.parameters.tables.iter().map(size).sum();
    let neighbours = 2.0 * total / (layout.n_visible() + layout.n_hidden) as f64;
    let factor = match learner {
        _ if layout.n_hidden > 0 => crowding(layout, n_rows).clamp(1.0, 5.0),
        LearnerSettings::Pl(_) => FOR_PSEUDO_LIKELIHOOD,
        _ => 1.0,
    };
    (PER_NEIGHBOUR * neighbours * factor).max(0.05)
}

/// The traces of the covariance matrix of a variable's unary statistics, and of its square.
fn traces(means: &[f64], are_spins: bool) -> [f64; 2] {
    let power = |n| means.iter().map(|mean| mean.powi(n)).sum::<f64>();
    if are_spins {
        return [1.0 - power(2), (1.0 - power(2)).powi(2)];
    }
    [power(1) - power(2), power(2) - 2.0 * power(3) + power(2).powi(2)]
}

/// The prior's inverse variance, going by how far the covariances of the pairs exceed the noise of
/// `n` rows. Weak couplings J between variables with the covariances V and W show up as V J W.
/// Strong ones look larger than they are, which errs towards a weak penalty.
pub(super) fn precision_by_covariances(layout: &Layout, statistics: &[f64], n: f64) -> f64 {
    /// Real couplings have heavier tails than a Gaussian, and the large ones matter most.
    const CAUTION: f64 = 0.5;
    let (tables, (means, pairs)) =
        (&layout.parameters.tables, statistics.split_at(layout.parameters.n_unary));
    // Tied variables pool their counts, which then are no means.
    if means.iter().any(|mean| mean.abs() > 1.0 + 1e-6) {
        return 0.0;
    }
    let (mut excess, mut response) = (0.0, 0.0);
    for (table, entries) in tables.iter().zip(pieces_of(pairs, tables.iter().map(Table::len))) {
        let Some(Margins { rows, columns, scale: 1.0 }) = table.margins else { return 0.0 };
        // An Ising model's table is a run of edges with one entry each.
        let (are_spins, own) = (!table.is_one_edge, &means[rows..][..table.n_rows]);
        let (others, of_own) = (&means[columns..][..table.n_columns], traces(own, are_spins));
        let products = own.iter().flat_map(|a| others.iter().map(move |b| a * b));
        excess +=
            entries.iter().zip(products).map(|(both, apart)| (both - apart).powi(2)).sum::<f64>();
        for other in others.chunks(if are_spins { 1 } else { others.len() }) {
            let of_other = traces(other, are_spins);
            excess -= of_own[0] * of_other[0] / n;
            response += of_own[1] * of_other[1];
        }
    }
    if response < 1e-12 {
        return 0.0;
    }
    // An excess within its own standard error does not show that the couplings are zero.
    CAUTION * response / excess.max((2.0 * response).sqrt() / n)
}
