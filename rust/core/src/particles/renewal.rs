//! Renewal: fresh particles in place of some old ones, to bring back modes that were lost.

use super::Population;
use super::anneal::Annealing;
use super::weights::normalise;
use crate::model::Distribution;
use crate::particles::Bridge;
use crate::{Cancel, Result};

impl Population {
    /// Replaces half of the particles by annealed ones, and returns the sweeps that this took.
    ///
    /// Slots are chosen blindly, and each part is normalised to its share of the slots. Weighting
    /// the parts by their estimates of Z would let the old one, whose estimate is biased, decide.
    pub(crate) fn renew(&mut self, distribution: &Distribution, bridge: &Bridge) -> Result<usize> {
        let n_fresh = self.len() / 2;
        if n_fresh == 0 {
            return Ok(0);
        }
        let (base, cancel) = (distribution.base(), Cancel::current());
        let annealing = Annealing::new(distribution, &base, None, &cancel);
        let fresh = annealing.adaptive(n_fresh, bridge, self.next_key())?;
        let mut slots: Vec<usize> = (0..self.len()).collect();
        self.next_key().random().shuffle(&mut slots);
        let (replaced, kept) = slots.split_at(n_fresh);
        let old: Vec<f64> = kept.iter().map(|&slot| self.log_weights[slot]).collect();
        for (slots, log_weights) in [(kept, &old), (replaced, &fresh.population.log_weights)] {
            let shift = (slots.len() as f64).ln() - normalise(log_weights)?.1;
            slots
                .iter()
                .zip(log_weights)
                .for_each(|(&slot, own)| self.log_weights[slot] = own + shift);
        }
        for (row, &slot) in replaced.iter().enumerate() {
            self.states.copy_from(slot, &fresh.population.states, row);
        }
        Ok(n_fresh * fresh.crossing.n_steps * bridge.n_sweeps)
    }
}
