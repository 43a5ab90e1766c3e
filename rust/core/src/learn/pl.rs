//! Pseudo-likelihood: the log-probability of each variable given the other visible ones.

use serde::{Deserialize, Serialize};

use super::{Learner, Report, Step, check_count};
use crate::kernel::{LANES, Matrix, vectorised};
use crate::model::{Distribution, Layout, States, log_sum_exp, units};
use crate::{Result, parallel};

/// Maximum pseudo-likelihood (Besag, 1975), with hidden variables summed out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PseudoLikelihood {
    /// With hidden variables each conditional costs a pass over the model, so this many variables
    /// are drawn for each row. `None` takes 16.
    pub n_sites: Option<usize>,
}

impl PseudoLikelihood {
    pub(super) fn build(&self) -> Result<Box<dyn Learner>> {
        check_count("n_sites", self.n_sites.unwrap_or(1), 1)?;
        Ok(Box::new(self.clone()))
    }

    /// Compares each row with its neighbours in some variables, by their free energies.
    fn add_summed_out(&self, step: &Step<'_>, gradient: &mut [f64]) -> (f64, usize) {
        const ROWS_AT_ONCE: usize = 32;
        let (distribution, layout) = (step.distribution, step.distribution.layout());
        let width = layout.n_visible();
        let n_sites = self.n_sites.unwrap_or(16).min(width);
        let (mut sites, mut random): (Vec<usize>, _) =
            ((0..width).collect(), step.key_for("sites").random());
        let (mut objective, mut evaluated) = (0.0, 0);
        for (rows, weights) in step
            .batch
            .rows
            .chunks(ROWS_AT_ONCE * width)
            .zip(step.batch.weights.chunks(ROWS_AT_ONCE))
        {
            // The rows come first; each comparison lists its row and the range of its neighbours.
            let (mut all, mut comparisons) = (rows.to_vec(), Vec::new());
            for (index, row) in rows.chunks_exact(width).enumerate() {
                for turn in 0..n_sites {
                    sites.swap(turn, turn + random.below(width - turn));
                    let (site, first) = (sites[turn], all.len() / width);
                    for level in
                        (0..layout.levels()[site] as u8).filter(|&level| level != row[site])
                    {
                        all.extend_from_slice(row);
                        let at = all.len() - width + site;
                        all[at] = level;
                    }
                    comparisons.push((index, first..all.len() / width));
                }
            }
            let states = States::new(distribution, all);
            let values = states.terms.log_potentials(layout);
            let mut coefficients = vec![0.0; values.len()];
            for (row, neighbours) in comparisons {
                let weight = weights[row] * width as f64 / n_sites as f64;
                let total = log_sum_exp(&[values[row], log_sum_exp(&values[neighbours.clone()])]);
                objective += weight * (values[row] - total);
                coefficients[row] += weight;
                neighbours
                    .chain([row])
                    .for_each(|at| coefficients[at] -= weight * (values[at] - total).exp());
            }
            evaluated += values.len();
            distribution.add_statistics(states, &coefficients, gradient);
        }
        (objective, evaluated / 2)
    }
}

/// Adds the gradient of `Σ_r weight[r] Σ_i log p(x_i | all other variables)`, and returns that sum.
pub(super) fn add_conditionals(
    distribution: &Distribution,
    rows: &[u8],
    weights: &[f64],
    hidden: &Matrix,
    gradient: &mut [f64],
) -> f64 {
    let (layout, width) = (distribution.layout(), distribution.layout().n_visible());
    let mut residuals = distribution.logits(rows, hidden);
    let (stride, work) = (residuals.stride.max(1), (4 * weights.len() * layout.n_units()) as f64);
    let parts = residuals.lanes.chunks_mut(LANES * stride).zip(rows.chunks(LANES * width));
    let sums =
        parallel::map(parts.zip(weights.chunks(LANES)), work, |((logits, rows), weights)| {
            let mut sum = 0.0;
            vectorised!(|_| {
                for ((logits, row), &weight) in
                    logits.chunks_exact_mut(stride).zip(rows.chunks_exact(width)).zip(weights)
                {
                    sum += weight
                        * (units::dot(layout, logits, row)
                            - units::to_probabilities(layout, logits));
                    for probabilities in logits.iter_mut() {
                        *probabilities = *probabilities * -weight as f32;
                    }
                    let residuals: &mut [f32] = bytemuck::cast_slice_mut(logits);
                    units::active(layout, row).for_each(|unit| residuals[unit] += weight as f32);
                }
            });
            sum
        });
    distribution.model().add_logit_gradient(rows, hidden, &residuals, gradient);
    sums.into_iter().sum()
}

impl Learner for PseudoLikelihood {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        const LOGITS_AT_ONCE: usize = 1 << 22;
        let layout = step.distribution.layout();
        let (mut objective, mut sweeps) = (0.0, step.batch.weights.len());
        if layout.n_hidden > 0 {
            (objective, sweeps) = self.add_summed_out(step, gradient);
        } else {
            let at_once = (LOGITS_AT_ONCE / layout.n_cells()).clamp(512, 8192);
            let chunks = step.batch.rows.chunks(at_once * layout.n_visible());
            for (rows, weights) in chunks.zip(step.batch.weights.chunks(at_once)) {
                step.cancel.check()?;
                objective += add_conditionals(
                    step.distribution,
                    rows,
                    weights,
                    &Matrix::default(),
                    gradient,
                );
            }
        }
        Ok(Report { objective: Some(objective), ..Report::of_sweeps(sweeps) })
    }

    fn is_deterministic(&self, layout: &Layout, has_gaps: bool) -> bool {
        layout.n_hidden == 0 && !has_gaps
    }
}
