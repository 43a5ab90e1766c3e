//! Product distributions over the visible variables, given as one logit for each unit.

use super::Layout;
use crate::kernel::{LANES, Lanes, Stream};

/// The units that are on in a row.
#[inline(always)]
pub(crate) fn active<'a>(layout: &'a Layout, row: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let on = row.iter().enumerate().filter(|&(_, &level)| level > 0);
    on.map(|(variable, &level)| layout.units_of(variable).start + usize::from(level) - 1)
}

/// The sum of `values` over the units that are on.
#[inline(always)]
pub(crate) fn dot(layout: &Layout, values: &[Lanes], row: &[u8]) -> f64 {
    if layout.binary {
        let mut sum = Lanes::ZERO;
        for (&values, levels) in values.iter().zip(row.chunks(LANES)) {
            sum += values * Lanes::from_bytes(levels);
        }
        return f64::from(sum.sum());
    }
    let values: &[f32] = bytemuck::cast_slice(values);
    active(layout, row).map(|unit| f64::from(values[unit])).sum()
}

/// Turns logits into probabilities, and returns the logarithm of their normaliser.
#[inline(always)]
pub(crate) fn to_probabilities(layout: &Layout, logits: &mut [Lanes]) -> f64 {
    let mut log_normaliser = 0.0;
    if layout.binary {
        for (chunk, logit) in logits.iter_mut().enumerate() {
            let smaller = logit.min(*logit * -1.0).exp();
            let real = Lanes::first(layout.n_visible() - chunk * LANES);
            let softplus = logit.max(Lanes::ZERO) + (Lanes::ONE + smaller).ln();
            log_normaliser += f64::from((softplus * real).sum());
            let negative = logit.below(Lanes::ZERO);
            *logit = (negative * smaller + (Lanes::ONE - negative)) / (Lanes::ONE + smaller);
        }
        return log_normaliser;
    }
    let mut tops = Vec::with_capacity(layout.n_visible());
    for variable in 0..layout.n_visible() {
        let own = &mut bytemuck::cast_slice_mut::<_, f32>(logits)[layout.units_of(variable)];
        let top = own.iter().fold(0.0, |top, &logit| if logit > top { logit } else { top });
        own.iter_mut().for_each(|logit| *logit -= top);
        tops.push(top);
    }
    for logit in logits.iter_mut() {
        *logit = logit.exp();
    }
    for (variable, top) in tops.into_iter().enumerate() {
        let own = &mut bytemuck::cast_slice_mut::<_, f32>(logits)[layout.units_of(variable)];
        let total = (-top).exp() + own.iter().sum::<f32>();
        own.iter_mut().for_each(|weight| *weight *= 1.0 / total);
        log_normaliser += f64::from(top) + f64::from(total.ln());
    }
    log_normaliser
}

/// Draws a row from the probabilities of the units.
#[inline(always)]
pub(crate) fn draw(layout: &Layout, probabilities: &[Lanes], stream: &mut Stream, row: &mut [u8]) {
    for (chunk, levels) in row.chunks_mut(LANES).enumerate() {
        let uniform = stream.uniform();
        if layout.binary {
            let on = uniform.below(probabilities[chunk]);
            let mut bytes = [0; LANES];
            for (lane, byte) in bytes.iter_mut().enumerate() {
                *byte = on.level(lane) as u8;
            }
            levels.copy_from_slice(&bytes[..levels.len()]);
            continue;
        }
        let probabilities: &[f32] = bytemuck::cast_slice(probabilities);
        for (lane, level) in levels.iter_mut().enumerate() {
            let mut left = uniform.0[lane];
            let own = &probabilities[layout.units_of(chunk * LANES + lane)];
            let unit = own.iter().position(|probability| {
                left -= probability;
                left < 0.0
            });
            *level = unit.map_or(0, |unit| unit as u8 + 1);
        }
    }
}
