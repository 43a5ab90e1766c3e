//! When a persistent learner offers its particles the long moves: jumps, and flips where they suit.

use serde::{Deserialize, Serialize};

use super::{Report, Step};
use crate::model::States;
use crate::particles::flips::Flips;
use crate::particles::jumps::Proposal;

const ANCHORS: usize = 128;
/// Updates between offers while they are taken. An offer costs a few sweeps.
const SHORTEST_WAIT: u64 = 4;
const LONGEST_WAIT: u64 = 512;
const WORTHWHILE: f64 = 0.01;

/// Offers a move often while it is taken, and ever more rarely while it is not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Pace {
    wait: u64,
    next_update: u64,
    /// A running mean.
    acceptance: f64,
}

impl Pace {
    fn observe(&mut self, taken: f64, update: u64) {
        self.acceptance += 0.3 * (taken - self.acceptance);
        self.wait = if self.acceptance < WORTHWHILE {
            (2 * self.wait).clamp(SHORTEST_WAIT, LONGEST_WAIT)
        } else {
            SHORTEST_WAIT
        };
        self.next_update = update + self.wait;
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Jumper {
    jumps: Pace,
    flips: Pace,
}

impl Jumper {
    fn flips_are_due(&self, step: &Step<'_>) -> bool {
        step.update >= self.flips.next_update && Flips::suit(step.distribution)
    }

    pub(super) fn is_mixing(&self) -> bool {
        self.jumps.acceptance.max(self.flips.acceptance) > 5.0 * WORTHWHILE
    }

    pub(super) fn is_due(&self, step: &Step<'_>) -> bool {
        step.update >= self.jumps.next_update || self.flips_are_due(step)
    }

    /// Makes the moves that are due. The particles' scores must be current.
    pub(super) fn jump(&mut self, step: &Step<'_>, states: &mut States, report: &mut Report) {
        if step.update >= self.jumps.next_update {
            let key = step.key_for("jumps");
            let n_anchors = ANCHORS.min(step.batch.weights.len());
            let anchors = step.batch.draw(n_anchors, key.named("anchors"));
            let proposal = Proposal::new(step.distribution, &anchors, key.named("hidden"));
            let taken = proposal.jump(step.distribution, states, key);
            self.jumps.observe(taken, step.update);
            report.sweeps += states.len();
            report.figures.push(("jump_acceptance", taken));
        }
        if self.flips_are_due(step) {
            let taken = Flips::new(step.distribution).sweep(states, step.key_for("flips"));
            self.flips.observe(taken, step.update);
            report.sweeps += 2 * states.len();
            report.figures.push(("flip_acceptance", taken));
        }
    }
}
