//! The exact gradient: the yardstick for the other learners.

use super::{Learner, Report, Step};
use crate::infer::exact::{Plan, too_large};
use crate::model::{Form, Layout, MISSING};
use crate::{Result, parallel};

/// What one normaliser may cost, in nanoseconds.
const MOST_WORK: f64 = 4e9;

pub(super) struct Exact;

impl Exact {
    /// Adds `weight` times the gradient of the log-sum over all rows that agree with `given`, and
    /// returns `weight` times that log-sum, and the work done.
    fn add_sum(
        step: &Step<'_>,
        given: Option<&[u8]>,
        weight: f64,
        gradient: &mut [f64],
    ) -> Result<(f64, f64)> {
        let plan = Plan::new(step.distribution, given, MOST_WORK)
            .ok_or_else(|| too_large("Use the learner \"psmc\""))?;
        let solution = plan.solve(step.cancel)?;
        solution.add_statistics(weight, gradient);
        Ok((weight * solution.log_partition(), 2.0 * plan.cost))
    }

    fn add_rows_with_gaps(step: &Step<'_>, observed: &[u8], gradient: &mut [f64]) -> Result<f64> {
        let (width, weights) = (step.distribution.layout().n_visible(), &step.batch.weights);
        let len = weights.len().div_ceil(8);
        let chunks = observed.chunks(len * width).zip(weights.chunks(len));
        let parts = parallel::map(chunks, weights.len() as f64 * 1e4, |(rows, weights)| {
            let (mut value, mut part) = (0.0, vec![0.0; gradient.len()]);
            for (row, &weight) in rows.chunks_exact(width).zip(weights) {
                value += Self::add_sum(step, Some(row), weight, &mut part)?.0;
            }
            Result::Ok((value, part))
        });
        parts.into_iter().try_fold(0.0, |total, part| {
            let (value, part) = part?;
            gradient.iter_mut().zip(part).for_each(|(out, it)| *out += it);
            Ok(total + value)
        })
    }
}

impl Learner for Exact {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let (distribution, layout) = (step.distribution, step.distribution.layout());
        let (minus_log_partition, work) = Self::add_sum(step, None, -1.0, gradient)?;
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let of_data = match (&step.batch.observed, step.data_statistics) {
            (Some(observed), _) if observed.contains(&MISSING) => {
                Some(Self::add_rows_with_gaps(step, observed, gradient)?)
            }
            (_, statistics) => {
                step.add_data_statistics(gradient);
                match statistics {
                    Some(statistics) if !matches!(distribution.model().form(), Form::Opaque) => {
                        Some(dot(statistics, distribution.parameters()))
                    }
                    _ if layout.n_hidden > 0 => None,
                    _ => Some(dot(
                        &distribution.log_potentials(&step.batch.rows)?,
                        &step.batch.weights,
                    )),
                }
            }
        };
        let objective = of_data.map(|value| value + minus_log_partition);
        Ok(Report { objective, ..Report::of_sweeps((work / layout.sweep_cost) as usize) })
    }

    fn is_deterministic(&self, layout: &Layout, _: bool) -> bool {
        layout.n_hidden == 0
    }
}
