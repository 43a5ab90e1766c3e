//! When a persistent learner offers its particles a jump.

use serde::{Deserialize, Serialize};

use super::{Report, Step};
use crate::model::States;
use crate::particles::jumps::Proposal;

const ANCHORS: usize = 128;
/// Updates between offers while they are taken. An offer costs a few sweeps.
const SHORTEST_WAIT: u64 = 2;
const LONGEST_WAIT: u64 = 512;
const WORTHWHILE: f64 = 0.01;

/// Offers jumps often while they are taken, and ever more rarely while they are not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Jumper {
    wait: u64,
    waited: u64,
    /// A running mean.
    pub(super) acceptance: f64,
}

impl Jumper {
    /// Counts one update, and tells whether it is the turn of a jump.
    pub(super) fn is_due(&mut self) -> bool {
        self.waited += 1;
        self.waited >= self.wait
    }

    /// The particles' scores must be current.
    pub(super) fn jump(&mut self, step: &Step<'_>, states: &mut States, report: &mut Report) {
        let key = step.key_for("jumps");
        let anchors = step.batch.draw(
            (crate::tune("ANCHORS", ANCHORS as f64) as usize).min(step.batch.weights.len()),
            key.named("anchors"),
        );
        let taken = Proposal::new(step.distribution, &anchors, key.named("hidden")).jump(
            step.distribution,
            states,
            key,
        );
        self.acceptance += 0.3 * (taken - self.acceptance);
        let shortest = crate::tune("WAIT", SHORTEST_WAIT as f64) as u64;
        self.wait = if self.acceptance < WORTHWHILE {
            (2 * self.wait).clamp(shortest, LONGEST_WAIT)
        } else {
            shortest
        };
        self.waited = 0;
        report.sweeps += states.len();
        report.figures.push(("jump_acceptance", taken));
    }
}
