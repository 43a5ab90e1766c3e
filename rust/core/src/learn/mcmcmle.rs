//! Monte Carlo maximum likelihood.

use serde::{Deserialize, Serialize};

use super::jumper::Jumper;
use super::{Learner, Report, State, Step, check_count, check_particles};
use crate::Result;
use crate::error::ensure;
use crate::model::Layout;
use crate::particles::{Population, ess};

/// MCMC-MLE (Geyer, 1991): a fixed sample, weighted for the current parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McmcMle {
    /// The size of the sample; `None` suits it to the model.
    pub n_particles: Option<usize>,
    /// Gibbs sweeps that draw a new sample, starting from the old one resampled.
    pub n_sweeps: usize,
    /// Draw anew when the ESS falls below this. 0 never does, as published.
    pub redraw_below: f64,
    /// Offer Metropolis–Hastings jumps when drawing anew.
    pub jumps: bool,
}

impl Default for McmcMle {
    fn default() -> Self {
        Self { n_particles: None, n_sweeps: 10, redraw_below: 0.5, jumps: false }
    }
}

impl McmcMle {
    pub(super) fn build(&self, layout: &Layout) -> Result<Box<dyn Learner>> {
        check_count("n_sweeps", self.n_sweeps, 1)?;
        check_particles(layout, self.n_particles, 1)?;
        let fraction = self.redraw_below;
        ensure!(
            (0.0..=1.0).contains(&fraction),
            "redraw_below is {fraction}; it is a fraction from 0 to 1"
        );
        Ok(Box::new(Run { settings: self.clone(), memory: Memory::default() }))
    }
}

/// One sample fixes the optimum at its own error. So it is also redrawn after this many updates,
/// which lets the errors of successive samples average out.
const LONGEST_USE: usize = 20;

struct Run {
    settings: McmcMle,
    memory: Memory,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    sample: Option<Population>,
    uses: usize,
    jumper: Jumper,
}

impl Learner for Run {
    fn gradient(&mut self, step: &Step<'_>, gradient: &mut [f64]) -> Result<Report> {
        let McmcMle { n_particles, n_sweeps, redraw_below, jumps } = self.settings;
        let (Memory { sample, uses, jumper }, mut report) = (&mut self.memory, Report::default());
        let sample = match sample {
            Some(sample) => sample,
            None => sample.insert(Population::new(
                step.distribution,
                n_particles.unwrap_or(4 * step.n_particles),
                step.key,
            )?),
        };
        sample.reweight(step.distribution)?;
        let ess = ess(sample.log_weights())?;
        let redraw =
            step.update == 0 || ess < redraw_below || (redraw_below > 0.0 && *uses >= LONGEST_USE);
        if redraw {
            sample.resample()?;
            if jumps && jumper.is_due(step) {
                jumper.jump(step, &mut sample.states, &mut report);
            }
            sample.sweep(step.distribution, n_sweeps)?;
            report.sweeps += sample.len() * n_sweeps;
        }
        *uses = if redraw { 1 } else { *uses + 1 };
        report.figures.extend([("ess", ess), ("redrawn", f64::from(redraw))]);
        step.add_contrast(&sample.states, &sample.weights()?, gradient);
        Ok(report)
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.memory)
    }
}
