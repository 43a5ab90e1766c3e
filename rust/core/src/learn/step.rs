//! What a learner is given at each update, and what it reports.

use crate::model::{Distribution, States};
use crate::particles::systematic_indices;
use crate::{Cancel, Key};

/// The training rows of one update.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Complete rows. Gaps hold a draw from the model, given the rest of the row.
    pub rows: Vec<u8>,
    /// One for each row; they sum to 1.
    pub weights: Vec<f64>,
    /// The rows as they were observed, if the data has gaps.
    pub observed: Option<Vec<u8>>,
}

impl Batch {
    /// `n` rows, drawn by their weights.
    pub(crate) fn draw(&self, n: usize, key: Key) -> Vec<u8> {
        let width = self.rows.len() / self.weights.len();
        let rows = systematic_indices(&self.weights, n, key).into_iter();
        rows.map(|row| &self.rows[row * width..][..width]).collect::<Vec<_>>().concat()
    }
}

/// What a learner is given at each update.
#[non_exhaustive]
pub struct Step<'a> {
    /// The model at its current parameters.
    pub distribution: &'a Distribution,
    /// The training rows.
    pub batch: &'a Batch,
    /// The number of updates so far.
    pub update: u64,
    /// The learner's seed, the same at every update.
    pub key: Key,
    /// The size of a population unless the learner is told otherwise.
    pub n_particles: usize,
    /// Whole passes over the data so far, or 0 where that is not known.
    pub(crate) n_passes: u64,
    /// Whether hidden variables have enough parameters to learn the rows by heart.
    pub(crate) is_crowded: bool,
    /// The statistics of all the data, where they do not depend on the parameters.
    pub(crate) data_statistics: Option<&'a [f64]>,
    pub(crate) cancel: &'a Cancel,
}

impl Step<'_> {
    /// A key for one purpose at this update.
    pub fn key_for(&self, purpose: &str) -> Key {
        self.key.named(purpose).child(self.update)
    }

    /// Adds the statistics of the data to `gradient`.
    pub fn add_data_statistics(&self, gradient: &mut [f64]) {
        match self.data_statistics {
            Some(statistics) => {
                gradient.iter_mut().zip(statistics).for_each(|(out, it)| *out += it)
            }
            None => self.distribution.add_row_statistics(
                &self.batch.rows,
                &self.batch.weights,
                gradient,
            ),
        }
    }

    /// Adds the statistics of the data less those of particles, whose weights sum to 1.
    pub(crate) fn add_contrast(&self, particles: &States, weights: &[f64], gradient: &mut [f64]) {
        let negated = weights.iter().map(|weight| -weight);
        if self.data_statistics.is_some() || self.batch.weights.len() > 1024 {
            self.add_data_statistics(gradient);
            return self.distribution.add_statistics(
                particles.clone(),
                &negated.collect::<Vec<_>>(),
                gradient,
            );
        }
        // Together, so that the gradient is passed over once.
        let mut both = States::unscored(self.distribution, self.batch.rows.clone());
        both.append(particles);
        let weights: Vec<f64> = self.batch.weights.iter().copied().chain(negated).collect();
        self.distribution.add_statistics(both, &weights, gradient);
    }

    pub(crate) fn add_even_contrast(&self, particles: &States, gradient: &mut [f64]) {
        self.add_contrast(
            particles,
            &vec![1.0 / particles.len() as f64; particles.len()],
            gradient,
        );
    }
}

/// A learner's account of one update.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Sweeps of one particle, or their equivalent.
    pub sweeps: usize,
    /// The value whose gradient this was, if it is known.
    pub objective: Option<f64>,
    /// Figures of health, by name; they become columns of the history.
    pub figures: Vec<(&'static str, f64)>,
}

impl Report {
    pub(crate) fn of_sweeps(sweeps: usize) -> Self {
        Self { sweeps, ..Self::default() }
    }

    pub(crate) fn add_crossing(
        &mut self,
        crossing: &crate::particles::Crossing,
        sweeps_per_step: usize,
    ) {
        self.sweeps += crossing.n_steps * sweeps_per_step;
        let capped = f64::from(crossing.capped);
        self.figures.extend([
            ("n_steps", crossing.n_steps as f64),
            ("ess", crossing.ess),
            ("capped", capped),
        ]);
    }
}
