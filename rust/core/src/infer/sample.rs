//! Fresh draws from equilibrium, and plain Gibbs sweeps.

use super::exact::Plan;
use super::posterior::impossible;
use super::{Effort, Inference, Method, annealed};
use crate::error::ensure;
use crate::limits::check_bytes;
use crate::model::{Distribution, MISSING, States};
use crate::particles::anneal::{Annealing, refine, sweep_patiently};
use crate::particles::jumps::Proposal;
use crate::particles::{Population, systematic_indices};
use crate::{Key, Result};

/// Rows drawn from a distribution.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The rows, end to end.
    pub rows: Vec<u8>,
    /// If the modes may not have their true shares, why.
    pub advice: Option<String>,
}

/// Offers jumps until a particle has taken several on average, which mends the modes' shares
/// whatever annealing made of them. False if too few are accepted for that.
fn mix_modes(annealing: &Annealing<'_>, population: &mut Population) -> Result<bool> {
    const ENOUGH_JUMPS: f64 = 12.0;
    let distribution = annealing.distribution;
    let Some(anchors) = distribution.reference().filter(|_| annealing.given.is_none()) else {
        return Ok(false);
    };
    let (mut rounds, mut taken) = (0.0, 0.0);
    while taken < ENOUGH_JUMPS && taken >= 0.02 * (rounds - 3.0) {
        let proposal = Proposal::new(distribution, anchors, population.next_key());
        let key = population.next_key();
        taken += proposal.jump(distribution, &mut population.states, key);
        annealing.settle(population, 1)?;
        rounds += 1.0;
    }
    Ok(taken >= ENOUGH_JUMPS)
}

/// `n` of a population's rows in random order, leaving out any that a zero forbids.
pub(super) fn draw_from(
    distribution: &Distribution,
    population: &Population,
    n: usize,
    key: Key,
) -> Result<Vec<u8>> {
    let (width, mut weights) = (distribution.layout().n_visible(), population.weights()?);
    if distribution.layout().has_zeros {
        let values = distribution.log_potentials(population.states())?;
        weights.iter_mut().zip(values).filter(|it| it.1.is_infinite()).for_each(|it| *it.0 = 0.0);
        if weights.iter().all(|&weight| weight == 0.0) {
            return Err(impossible(Method::Anneal));
        }
    }
    let mut slots = systematic_indices(&weights, n, key);
    key.named("order").random().shuffle(&mut slots);
    Ok(slots
        .into_iter()
        .flat_map(|slot| &population.states()[slot * width..][..width])
        .copied()
        .collect())
}

impl Distribution {
    /// `n` fresh draws, given the observed cells of one row. They are exact and independent where
    /// exact inference is affordable, and annealed, resampled and mixed by jumps otherwise.
    pub fn sample(&self, n: usize, given: Option<&[u8]>, inference: &Inference) -> Result<Sample> {
        let (layout, key) = (self.layout(), inference.key("sample"));
        check_bytes(n as f64 * (layout.n_visible() + 32) as f64, &format!("{n} rows"))?;
        if let Some(given) = given {
            ensure!(layout.check_rows(given, true)? == 1, "the given cells must be one row");
        }
        let given = given.filter(|given| given.iter().any(|&level| level != MISSING));
        if let Some(plan) = Plan::new(self, given, Effort::ONCE.exact)
            .filter(|_| inference.method != Method::Anneal)
        {
            let rows = super::posterior::solved(&plan, &inference.cancel)?.sample(n, key);
            return Ok(Sample { rows, advice: None });
        }
        self.annealed_sample(n, given, inference, key)
    }

    fn annealed_sample(
        &self,
        n: usize,
        given: Option<&[u8]>,
        inference: &Inference,
        key: Key,
    ) -> Result<Sample> {
        let effort = Effort { anneal: Effort::ONCE.anneal / 8.0, n_particles: 64, ..Effort::ONCE };
        // Only the ESS matters here, not the error of log Z.
        let relaxed = Inference { precision: Some(1.0), ..inference.clone() };
        let calibration = annealed::calibrate(self, given, effort, &relaxed, key.named("ladder"))?;
        let annealing = Annealing::new(self, &calibration.base, given, &inference.cancel);
        let n_particles = n.max(effort.n_particles);
        // A large population makes up by resampling for the shorter ladder that it can afford.
        let affordable = effort.anneal / (n_particles as f64 * self.layout().sweep_cost);
        let n_steps = (calibration.ladder.len() - 1)
            .min((affordable as usize).clamp(100, 2_000_000_000 / n_particles + 100));
        let mut population = annealing.start(n_particles, key)?;
        annealing.along(&mut population, &refine(&calibration.ladder, n_steps), 0.5)?;
        population.resample()?;
        let mixed = mix_modes(&annealing, &mut population)?;
        // Copies made by resampling move apart.
        annealing.settle(&mut population, 20 + n_steps / 5)?;
        let advice = (!mixed && !calibration.estimate.reliable()).then(|| {
            "annealing did not reach equilibrium and jumps between modes are not accepted, so the \
             modes may not have their true shares in this sample. A stronger l2 penalty gives a \
             model that mixes better"
                .to_owned()
        });
        Ok(Sample { rows: draw_from(self, &population, n, key.named("draw"))?, advice })
    }

    /// Complete rows after `n_sweeps` Gibbs sweeps each.
    pub fn gibbs(&self, rows: Vec<u8>, n_sweeps: usize, inference: &Inference) -> Result<Vec<u8>> {
        self.layout().check_rows(&rows, false)?;
        let mut states = States::unscored(self, rows);
        sweep_patiently(self, &mut states, n_sweeps, inference.key("gibbs"), &inference.cancel)?;
        Ok(states.rows)
    }
}
