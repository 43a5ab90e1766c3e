//! The covariance of the statistics under the model: a fully visible model's Fisher information.

use super::Inference;
use super::exact::Enumeration;
use crate::error::ensure;
use crate::kernel::vectorised;
use crate::limits::check_bytes;
use crate::model::{Distribution, MISSING};
use crate::{Result, parallel};

const ROWS_AT_ONCE: usize = 256;

impl Distribution {
    /// The covariance of the statistics with these indices, row-major. It is exact if the model
    /// has few enough states, and comes from fresh samples otherwise.
    pub fn statistics_covariance(
        &self,
        indices: &[usize],
        inference: &Inference,
    ) -> Result<Vec<f64>> {
        let (layout, k) = (self.layout(), indices.len());
        ensure!(
            indices.iter().all(|&index| index < layout.n_parameters()),
            "an index is past the last of the {} parameters",
            layout.n_parameters()
        );
        check_bytes(8.0 * (k as f64).powi(2), &format!("the covariance of {k} statistics"))?;
        let n_draws = (40 * k).clamp(50_000, 200_000);
        let n_states: f64 = layout.levels().iter().map(|&count| count as f64).product();
        let rows: Vec<(Vec<u8>, f64)> = if n_states <= 2.0 * n_draws as f64 {
            Enumeration::new(self, vec![MISSING; layout.n_visible()], &inference.cancel)?
                .rows()
                .collect()
        } else {
            let rows = self.sample(n_draws, None, inference)?.rows;
            rows.chunks_exact(layout.n_visible())
                .map(|row| (row.to_vec(), 1.0 / n_draws as f64))
                .collect()
        };
        let (mut means, mut products) = (vec![0.0; k], vec![0.0; k * k]);
        for rows in rows.chunks(ROWS_AT_ONCE) {
            inference.cancel.check()?;
            let values = parallel::map(rows, 1e6, |(row, _)| {
                let mut all = vec![0.0; layout.n_parameters()];
                self.add_row_statistics(row, &[1.0], &mut all);
                indices.iter().map(|&index| all[index]).collect::<Vec<f64>>()
            });
            let outputs = products.chunks_mut(k.max(1)).zip(&mut means).enumerate();
            parallel::for_each(outputs, (rows.len() * k * k) as f64, |(a, (products, mean))| {
                vectorised!(|_| {
                    for (values, (_, weight)) in values.iter().zip(rows).filter(|it| it.0[a] != 0.0)
                    {
                        let factor = weight * values[a];
                        *mean += factor;
                        products[..=a]
                            .iter_mut()
                            .zip(values)
                            .for_each(|(sum, it)| *sum += factor * it);
                    }
                });
            });
        }
        for a in 0..k {
            for b in 0..=a {
                products[a * k + b] -= means[a] * means[b];
                products[b * k + a] = products[a * k + b];
            }
        }
        Ok(products)
    }
}
