//! The bidirectional search for the longest step that keeps the ESS up.

use super::weights::{conditional_ess, normalise};
use crate::Result;
use crate::error::ensure;

/// Potentials of zero make the ESS drop at once, so that no step is short enough.
const SHORTEST_STEP: f64 = 1e-9;
const MOST_GUESSES: usize = 5;

/// The largest β ≤ 1 at which the step's own ESS is still at least `ess_threshold`.
///
/// `log_increments(f)` gives the log-weights gained over the fraction f of the rest of the way,
/// `1 - beta`. The search starts from `last_step`.
pub fn next_beta(
    mut log_increments: impl FnMut(f64) -> Result<Vec<f64>>,
    log_weights: &[f64],
    beta: f64,
    ess_threshold: f64,
    last_step: f64,
) -> Result<f64> {
    ensure!((0.0..1.0).contains(&beta), "beta is {beta}; it must be at least 0 and below 1");
    check_threshold(ess_threshold)?;
    ensure!(last_step > 0.0, "last_step is {last_step}; it must be positive");
    let (rest, (weights, _)) = (1.0 - beta, normalise(log_weights)?);
    let mut ess_after = |step: f64| conditional_ess(&weights, &log_increments(step / rest)?);
    if rest <= SHORTEST_STEP || ess_after(rest)? >= ess_threshold {
        return Ok(1.0);
    }
    let (mut safe, mut unsafe_step) = (0.0, rest);
    let mut step = last_step.min(rest / 2.0).max(SHORTEST_STEP);
    let (tolerance, mut n_trials) = (0.002 * (1.0 - ess_threshold), 0);
    while unsafe_step > SHORTEST_STEP && unsafe_step - safe > 1e-6 * safe {
        let ess = ess_after(step)?;
        if ess < ess_threshold {
            unsafe_step = step;
        } else {
            safe = step;
            if ess < ess_threshold + tolerance {
                break;
            }
        }
        // ln ESS falls about as the square of the step, which mostly tells where to look.
        let guess = step * ((ess_threshold + tolerance / 2.0).ln() / ess.ln()).sqrt();
        n_trials += 1;
        step = if n_trials <= MOST_GUESSES && safe < guess && guess < unsafe_step {
            guess
        } else {
            // Doubles while steps are safe, halves while none is, and bisects between the two.
            let middle = (safe + unsafe_step) / 2.0;
            if safe > 0.0 { middle.min(2.0 * safe) } else { middle }
        };
    }
    Ok((beta + safe.max(SHORTEST_STEP)).min(1.0))
}

pub(crate) fn check_threshold(ess_threshold: f64) -> Result<()> {
    ensure!(
        ess_threshold > 0.0 && ess_threshold < 1.0,
        "ess_threshold is {ess_threshold}; it is a fraction between 0 and 1, such as 0.9"
    );
    Ok(())
}
