//! A matrix of floats whose rows are padded to whole lanes.

use serde::{Deserialize, Serialize};

use super::{LANES, Lanes, vectorised};

/// Rows of floats, each padded to a multiple of [`LANES`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matrix {
    pub(crate) lanes: Vec<Lanes>,
    pub(crate) stride: usize,
}

impl Matrix {
    pub(crate) fn zeros(n_rows: usize, n_columns: usize) -> Self {
        let stride = n_columns.div_ceil(LANES);
        Self { lanes: vec![Lanes::ZERO; n_rows * stride], stride }
    }

    /// A matrix of one row.
    pub(crate) fn from_values(values: impl ExactSizeIterator<Item = f64>) -> Self {
        let mut matrix = Self::zeros(1, values.len());
        for (out, value) in matrix.values_mut(0).iter_mut().zip(values) {
            *out = value as f32;
        }
        matrix
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[Lanes] {
        &self.lanes[row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [Lanes] {
        &mut self.lanes[row * self.stride..][..self.stride]
    }

    pub(crate) fn largest_magnitude(&self) -> f32 {
        vectorised!(|_| {
            let mut top = Lanes::ZERO;
            for &lanes in &self.lanes {
                top = top.max(lanes.abs());
            }
            top.largest()
        })
    }

    /// One row, padding included.
    #[inline(always)]
    pub fn values(&self, row: usize) -> &[f32] {
        bytemuck::cast_slice(self.row(row))
    }

    #[inline(always)]
    pub(crate) fn values_mut(&mut self, row: usize) -> &mut [f32] {
        bytemuck::cast_slice_mut(self.row_mut(row))
    }
}
