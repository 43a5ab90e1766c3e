//! What a fully visible model gets for free from its log-potential and its statistics.

use std::sync::Arc;

use super::scan::{Group, Sites, kernel_by_scan};
use super::{Layout, Model};
use crate::kernel::{Isa, LANES, Lanes, Matrix};

/// A kernel that finds logits by trying every level of a variable.
pub(super) struct PlainKernel<M: ?Sized> {
    pub(super) model: Arc<M>,
    pub(super) parameters: Arc<Vec<f64>>,
}

impl<M: Model + ?Sized> PlainKernel<M> {
    fn scores(&self, rows: &[u8], scores: &mut [f64]) {
        for (score, row) in scores.iter_mut().zip(rows.chunks_exact(self.layout().n_visible())) {
            *score = self.model.log_potential(&self.parameters, row);
        }
    }
}

impl<M: Model + ?Sized> Sites for PlainKernel<M> {
    type Cache = ();

    fn layout(&self) -> &Layout {
        self.model.layout()
    }

    fn cache(&self, _: &[Lanes]) {}

    fn site_logits(&self, _: Isa, site: usize, group: &Group<()>, out: &mut [Lanes]) {
        for lane in 0..LANES {
            let mut row: Vec<u8> = group.levels.iter().map(|it| it.level(lane) as u8).collect();
            let mut at_level = |level: usize| {
                row[site] = level as u8;
                self.model.log_potential(&self.parameters, &row)
            };
            let at_zero = at_level(0);
            for (unit, logit) in out.iter_mut().enumerate() {
                logit.0[lane] = (at_level(unit + 1) - at_zero) as f32;
            }
        }
    }
}

kernel_by_scan!(PlainKernel<M>, M: Model + ?Sized);

pub(super) fn add_logit_gradient<M: Model + ?Sized>(
    model: &M,
    rows: &[u8],
    no_hidden: &Matrix,
    residuals: &Matrix,
    out: &mut [f64],
) {
    let layout = model.layout();
    for (index, row) in rows.chunks_exact(layout.n_visible()).enumerate() {
        let (mut neighbours, mut weights) = (Vec::new(), Vec::new());
        for site in 0..row.len() {
            let own = &residuals.values(index)[layout.units_of(site)];
            for (level, weight) in with_level_zero(own).enumerate() {
                neighbours.extend_from_slice(row);
                neighbours[weights.len() * row.len() + site] = level as u8;
                weights.push(weight);
            }
        }
        model.add_statistics(&neighbours, &weights, no_hidden, out);
    }
}

/// A variable's residuals for all its levels, from those of its units: they sum to zero.
pub(super) fn with_level_zero(residuals: &[f32]) -> impl Iterator<Item = f64> + '_ {
    let units = residuals.iter().map(|&residual| f64::from(residual));
    std::iter::once(-units.clone().sum::<f64>()).chain(units)
}
