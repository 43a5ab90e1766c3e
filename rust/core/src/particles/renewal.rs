//! Renewal: fresh particles in place of some old ones, to bring back modes that were lost.

use super::Population;
use super::anneal::{Annealing, sweep_patiently};
use super::weights::normalise;
use crate::model::{Distribution, Independent, States};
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
        let slots = self.shuffled_slots();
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

    /// Replaces a sixteenth of the particles by chains that start from noise and make `n_sweeps`
    /// sweeps, and returns the sweeps that this took.
    ///
    /// This does not keep the target: a scout that is trapped far from the data counts in full,
    /// whatever the trap's true share. So the gradient fills in such traps before they grow deep.
    pub(crate) fn scout(&mut self, distribution: &Distribution, n_sweeps: usize) -> Result<usize> {
        let (layout, n_scouts) = (distribution.layout(), self.len() / 16);
        if n_scouts == 0 {
            return Ok(0);
        }
        let noise = Independent::uniform(layout).draw(layout, n_scouts, None, self.next_key());
        let mut scouts = States::new(distribution, noise);
        sweep_patiently(distribution, &mut scouts, n_sweeps, self.next_key(), &Cancel::current())?;
        for (row, slot) in self.shuffled_slots().into_iter().take(n_scouts).enumerate() {
            self.states.copy_from(slot, &scouts, row);
        }
        Ok(n_scouts * n_sweeps)
    }

    fn shuffled_slots(&mut self) -> Vec<usize> {
        let mut slots: Vec<usize> = (0..self.len()).collect();
        self.next_key().random().shuffle(&mut slots);
        slots
    }
}
