//! Arithmetic on log-weights.

use crate::Result;
use crate::error::ensure;

/// Weights that sum to 1, and the logarithm of what they summed to.
pub(crate) fn normalise(log_weights: &[f64]) -> Result<(Vec<f64>, f64)> {
    ensure!(!log_weights.is_empty(), "there are no log-weights; give at least one");
    let mut top = f64::NEG_INFINITY;
    for (index, &log_weight) in log_weights.iter().enumerate() {
        ensure!(
            log_weight < f64::INFINITY,
            "log-weight {index} is {log_weight}; log-weights must be finite, or -inf for weight 0"
        );
        top = top.max(log_weight);
    }
    ensure!(top.is_finite(), "all log-weights are -inf, so no particle has any weight");
    let mut weights: Vec<f64> = log_weights.iter().map(|value| (value - top).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    Ok((weights, top + total.ln()))
}

/// The effective sample size `(Σw)² / (n Σw²)`, as a fraction of the population.
pub fn ess(log_weights: &[f64]) -> Result<f64> {
    let (weights, _) = normalise(log_weights)?;
    let squares: f64 = weights.iter().map(|weight| weight * weight).sum();
    Ok((1.0 / (squares * weights.len() as f64)).min(1.0))
}

/// The ESS of one step alone, `(ΣWw)² / ΣWw²`, for normalised weights W and increments ln w.
pub(crate) fn conditional_ess(weights: &[f64], log_increments: &[f64]) -> Result<f64> {
    ensure!(
        weights.len() == log_increments.len(),
        "there are {} particles but {} log-increments",
        weights.len(),
        log_increments.len()
    );
    // A particle without weight must not set the scale.
    let live = |(&weight, &value)| if weight > 0.0 { value } else { f64::NEG_INFINITY };
    let (increments, _) =
        normalise(&weights.iter().zip(log_increments).map(live).collect::<Vec<_>>())?;
    let moment =
        |power| weights.iter().zip(&increments).map(|(a, w)| a * w.powi(power)).sum::<f64>();
    Ok((moment(1) / moment(2) * moment(1)).min(1.0))
}

pub(crate) fn differences(mut after: Vec<f64>, before: &[f64]) -> Vec<f64> {
    after.iter_mut().zip(before).for_each(|(after, before)| *after -= before);
    after
}
