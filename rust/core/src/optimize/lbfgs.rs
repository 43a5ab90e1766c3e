//! L-BFGS for learners without noise, one evaluation at a time, so that one training loop serves.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::centring::{centre, compensate, dot};
use crate::kernel::vectorised;
use crate::model::{ParameterLayout, Table};
use crate::parallel::pieces;

/// The run has converged when this many accepted steps together gain less than the tolerance.
const PATIENCE: usize = 4;
/// A line search that fails this often has met the rounding of the objective.
const MOST_BACKTRACKS: usize = 12;

#[derive(Serialize, Deserialize)]
struct Point {
    parameters: Arc<Vec<f64>>,
    gradient: Vec<f64>,
    value: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Lbfgs {
    /// The last accepted point, which is the best.
    best: Option<Point>,
    /// Steps, the falls of the gradient along them, and the inner product of the two.
    pairs: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    direction: Vec<f64>,
    length: f64,
    backtracks: usize,
    recent_values: VecDeque<f64>,
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    vectorised!(|_| dot(a, b))
}

fn add_scaled(out: &mut [f64], values: &[f64], factor: f64) {
    vectorised!(|_| out.iter_mut().zip(values).for_each(|(out, value)| *out += factor * value));
}

/// The first guess at the inverse Hessian: a gradient step in centred coordinates.
fn precondition(layout: &ParameterLayout, means: &[f64], mut vector: Vec<f64>) -> Vec<f64> {
    let (unary, tables) = vector.split_at_mut(layout.n_unary);
    let unary_gradient = unary.to_vec();
    vectorised!(|_| {
        for (table, entries) in
            layout.tables.iter().zip(pieces(tables, layout.tables.iter().map(Table::len)))
        {
            centre(table, means, &unary_gradient, entries);
            compensate(table, means, entries, unary);
        }
    });
    vector
}

impl Lbfgs {
    pub(crate) fn best(&self) -> Option<&Arc<Vec<f64>>> {
        self.best.as_ref().map(|best| &best.parameters)
    }

    /// Takes the objective and its gradient at `parameters`, both without the penalty. Returns
    /// where to look next, or `None` once converged.
    pub(crate) fn step(
        &mut self,
        layout: &ParameterLayout,
        parameters: &Arc<Vec<f64>>,
        (value, mut gradient): (f64, Vec<f64>),
        (l2, tolerance): (f64, f64),
        means: &[f64],
    ) -> Option<Vec<f64>> {
        let couplings = &parameters[layout.n_unary..];
        add_scaled(&mut gradient[layout.n_unary..], couplings, -l2);
        let value = value - l2 / 2.0 * inner(couplings, couplings);
        let point = Point { parameters: Arc::clone(parameters), gradient, value };
        let expected = self
            .best
            .as_ref()
            .map(|best| (best.value, self.length * inner(&best.gradient, &self.direction)));
        match expected {
            Some((before, gain)) if value < before + 1e-4 * gain || value.is_nan() => {
                self.backtracks += 1;
                // To the top of the parabola through what is known.
                let shrink = gain / (2.0 * (gain - (value - before)));
                self.length *= if shrink > 0.1 { shrink.min(0.5) } else { 0.1 };
            }
            _ => self.accept(layout, point, means),
        }
        let best = self.best.as_ref()?;
        let is_flat =
            self.recent_values.len() > PATIENCE && best.value - self.recent_values[0] < tolerance;
        let can_rise = inner(&best.gradient, &self.direction) > 1e-18;
        (!is_flat && can_rise && self.backtracks <= MOST_BACKTRACKS).then(|| {
            let mut next = best.parameters.to_vec();
            add_scaled(&mut next, &self.direction, self.length);
            next
        })
    }

    fn accept(&mut self, layout: &ParameterLayout, point: Point, means: &[f64]) {
        if let Some(Point { gradient: mut fall, .. }) = self.best.take() {
            let step: Vec<f64> = self.direction.iter().map(|it| it * self.length).collect();
            add_scaled(&mut fall, &point.gradient, -1.0);
            let curvature = inner(&step, &fall);
            if curvature > 1e-20 {
                self.pairs.push_back((step, fall, curvature));
            }
            if self.pairs.len() > (50_000_000 / layout.len.max(1)).clamp(3, 10) {
                self.pairs.pop_front();
            }
        }
        self.direction = self.two_loop(layout, &point.gradient, means);
        // No parameter moves far in one step, and less far while the curvature is unknown.
        let longest = self.direction.iter().fold(0.0, |top: f64, it| top.max(it.abs()));
        self.length = (if self.pairs.is_empty() { 0.1 } else { 5.0 } / longest).min(1.0);
        self.backtracks = 0;
        self.recent_values.push_back(point.value);
        if self.recent_values.len() > PATIENCE + 1 {
            self.recent_values.pop_front();
        }
        self.best = Some(point);
    }

    fn two_loop(&self, layout: &ParameterLayout, gradient: &[f64], means: &[f64]) -> Vec<f64> {
        let (mut direction, mut shares) = (gradient.to_vec(), Vec::new());
        for (step, fall, curvature) in self.pairs.iter().rev() {
            shares.push(inner(step, &direction) / curvature);
            add_scaled(&mut direction, fall, -shares[shares.len() - 1]);
        }
        direction = precondition(layout, means, direction);
        if let Some((_, fall, curvature)) = self.pairs.back() {
            let scale = curvature / inner(fall, &precondition(layout, means, fall.clone()));
            direction.iter_mut().for_each(|it| *it *= scale);
        }
        for ((step, fall, curvature), share) in self.pairs.iter().zip(shares.into_iter().rev()) {
            let correction = share - inner(fall, &direction) / curvature;
            add_scaled(&mut direction, step, correction);
        }
        direction
    }
}
