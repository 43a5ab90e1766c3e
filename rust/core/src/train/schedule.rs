//! When a run ends, and how its rate falls on the way there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::problem::Parameters;

/// The part of a budget that is spent at the full rate. It then falls in a line to zero.
const FULL_RATE_SHARE: f64 = 0.3;
/// Without a budget, the search for a plateau ends here at the latest.
const LONGEST_SEARCH: u64 = 30_000;
const FIRST_WINDOW: u64 = 100;
/// A short search is followed by a longer cooling, up to this many updates or nanoseconds.
const CHEAP_COOLING: (f64, f64) = (1500.0, 5e9);

pub(super) fn rate_factor(progress: f64) -> f64 {
    ((1.0 - progress) / (1.0 - FULL_RATE_SHARE)).clamp(1e-4, 1.0)
}

/// Finds the end of a run that has no budget: it goes on at the full rate until a plateau, and
/// then for as long again while the rate falls.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plateau {
    /// Where the current window of updates began, and the move that the last one made.
    window_start: Option<Parameters>,
    window_end: u64,
    last_move: Vec<f32>,
    /// The update at which the plateau was reached, and how it was noticed.
    pub(super) reached: Option<(u64, String)>,
    /// Nanoseconds of work until then.
    work: f64,
}

impl Plateau {
    /// A window's move is the sum of its gradient steps. While the gradient stands out from its
    /// noise, successive moves point the same way; once it does not, they undo each other.
    pub(super) fn watch(
        &mut self,
        parameters: &Parameters,
        n_unary: usize,
        update: u64,
        work: f64,
    ) {
        if self.reached.is_some() {
            return;
        }
        self.work += work;
        if update < self.window_end {
            return;
        }
        self.window_end = update + FIRST_WINDOW.max(update / 3);
        let Some(start) = self.window_start.replace(Arc::clone(parameters)) else { return };
        // The fields of levels that never occur drift for ever, to no effect.
        let first = if n_unary < start.len() { n_unary } else { 0 };
        let this: Vec<f32> = parameters
            .iter()
            .zip(start.iter())
            .skip(first)
            .map(|(now, then)| (now - then) as f32)
            .collect();
        let dot =
            |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();

        if !self.last_move.is_empty() && dot(&this, &self.last_move) <= 0.0 {
            self.reach(update, "converged");
        } else if update >= LONGEST_SEARCH {
            self.reach(update, "max_iter");
        }
        self.last_move = this;
    }

    pub(super) fn reach(&mut self, update: u64, reason: &str) {
        self.reached.get_or_insert_with(|| (update, reason.to_owned()));
    }

    /// On the scale of [`rate_factor`]; 1 is the end.
    pub(super) fn progress(&self, update: u64) -> Option<f64> {
        let &(reached, _) = self.reached.as_ref()?;
        let cheap = CHEAP_COOLING.0.min(CHEAP_COOLING.1 * reached as f64 / self.work);
        let cooled = (update - reached) as f64 / cheap.max(reached as f64);
        Some(if cooled >= 1.0 { 1.0 } else { FULL_RATE_SHARE + (1.0 - FULL_RATE_SHARE) * cooled })
    }
}
