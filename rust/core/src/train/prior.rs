//! The Gaussian prior on the couplings, from which the automatic L2 penalty comes.

use crate::model::{Layout, Margins, Table};
use crate::parallel::pieces_of;

/// The prior's inverse variance, going by the model's shape. A variable's field is a sum over its
/// neighbours' tables, so the more entries these have, the smaller each is expected to be.
pub(super) fn precision_by_shape(layout: &Layout) -> f64 {
    let entries = |table: &Table| if table.is_one_edge { table.len() } else { 4 * table.len() };
    let n_entries: usize = layout.parameters.tables.iter().map(entries).sum();
    let per_variable = 2.0 * n_entries as f64 / (layout.n_visible() + layout.n_hidden) as f64;
    (crate::tune("PRIOR", 0.0015) * per_variable).max(0.05)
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
