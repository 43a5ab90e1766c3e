//! The real features of a CRF's examples.

use crate::Result;
use crate::error::ensure;

/// A sparse matrix of features in compressed rows.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// Row r has the entries `starts[r]..starts[r + 1]`.
    pub starts: Vec<usize>,
    /// The feature of each entry.
    pub columns: Vec<usize>,
    /// The value of each entry.
    pub values: Vec<f64>,
}

impl Features {
    /// From a dense row-major matrix.
    pub fn dense(values: Vec<f64>, n_features: usize) -> Result<Self> {
        ensure!(
            n_features > 0 && values.len().is_multiple_of(n_features),
            "{} values do not make whole rows of {n_features} features",
            values.len()
        );
        let starts = (0..=values.len()).step_by(n_features).collect();
        Ok(Self { starts, columns: (0..n_features).cycle().take(values.len()).collect(), values })
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let entries = self.starts[row]..self.starts[row + 1];
        self.columns[entries.clone()].iter().copied().zip(self.values[entries].iter().copied())
    }

    pub(super) fn squared_distance(&self, a: usize, b: usize) -> f64 {
        let negated = self.row(b).map(|(column, value)| (column, -value));
        let mut entries: Vec<_> = self.row(a).chain(negated).collect();
        entries.sort_by_key(|entry| entry.0);
        let columns = entries.chunk_by(|a, b| a.0 == b.0);
        columns.map(|entries| entries.iter().map(|entry| entry.1).sum::<f64>().powi(2)).sum()
    }

    pub(super) fn check(&self, n_rows: usize, n_features: usize) -> Result<()> {
        let given = self.starts.len().saturating_sub(1);
        ensure!(given == n_rows, "the examples need {n_rows} rows of features, but got {given}");
        ensure!(
            self.starts.is_sorted()
                && self.starts.last() == Some(&self.values.len())
                && self.columns.len() == self.values.len(),
            "the sparse matrix of features is inconsistent"
        );
        for row in 0..n_rows {
            for (column, value) in self.row(row) {
                ensure!(
                    column < n_features,
                    "row {row} has feature {column}, but there are {n_features}"
                );
                ensure!(
                    value.abs() <= 1e12,
                    "feature {column} of row {row} is {value:e}; features must be finite and within ±1e12"
                );
            }
        }
        Ok(())
    }
}
