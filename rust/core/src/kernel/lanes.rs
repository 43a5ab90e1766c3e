//! Thirty-two floats treated as one value.

use std::hint::black_box;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// The number of floats in [`Lanes`], and of particles that share a random stream.
pub const LANES: usize = 32;

/// Adding this rounds a small float to an integer, which is left in the low bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// Unlike `f32::max`, one instruction.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The exponential, saturating at e^±60, which keeps its products clear of slow subnormals.
///
/// Long formulas are written for one lane and put in one loop, which the compiler vectorises
/// dependably. A long chain of whole-[`Lanes`] operations it may split into pairs of floats.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    let power = smaller(larger(x, -60.0), 60.0) * std::f32::consts::LOG2_E;
    let rounded = power + ROUNDER;
    let f = power - (rounded - ROUNDER);
    let high = (1.327_647_2e-3 * f + 9.675_541e-3) * f + 5.550_713e-2;
    let value = ((high * f + 0.240_221_2) * f + 0.693_146_94) * f + 1.0;
    f32::from_bits(value.to_bits().wrapping_add(rounded.to_bits() << 23))
}

#[inline(always)]
fn ln(x: f32) -> f32 {
    let root_half = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_sub(root_half);
    let mantissa = f32::from_bits((shifted & 0x7f_ffff) + root_half);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let high = (2.0 / 9.0 * square + 2.0 / 7.0) * square + 2.0 / 5.0;
    let series = (high * square + 2.0 / 3.0) * square + 2.0;
    series * ratio + (shifted as i32 >> 23) as f32 * std::f32::consts::LN_2
}

/// An aligned group of floats that the compiler keeps in vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub(crate) const ZERO: Self = Self([0.0; LANES]);
    pub(crate) const ONE: Self = Self([1.0; LANES]);

    #[inline(always)]
    pub(crate) fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub(crate) fn from_fn(mut value: impl FnMut(usize) -> f32) -> Self {
        let mut out = Self::ZERO;
        for lane in 0..LANES {
            out.0[lane] = value(lane);
        }
        out
    }

    /// The first 32 level codes, padded with zeros if there are fewer.
    #[inline(always)]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let mut padded = [0; LANES];
        let full = bytes.first_chunk().unwrap_or_else(|| {
            padded[..bytes.len()].copy_from_slice(bytes);
            &padded
        });
        Self::from_fn(|l| f32::from(full[l]))
    }

    /// One in the first `count` lanes and zero in the rest.
    #[inline(always)]
    pub(crate) fn first(count: usize) -> Self {
        const RAMP: [[f32; LANES]; 2] = [[1.0; LANES], [0.0; LANES]];
        let window = &RAMP.as_flattened()[LANES - count.min(LANES)..][..LANES];
        Self::from_fn(|l| window[l])
    }

    #[inline(always)]
    pub(crate) fn max(self, other: Self) -> Self {
        Self::from_fn(|l| larger(self.0[l], other.0[l]))
    }

    #[inline(always)]
    pub(crate) fn min(self, other: Self) -> Self {
        Self::from_fn(|l| smaller(self.0[l], other.0[l]))
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        Self::from_fn(|l| self.0[l].abs())
    }

    /// One where `self < other`, else zero.
    #[inline(always)]
    pub(crate) fn below(self, other: Self) -> Self {
        Self::from_fn(|l| if self.0[l] < other.0[l] { 1.0 } else { 0.0 })
    }

    /// One where a lane holds `level`, else zero.
    #[inline(always)]
    pub(crate) fn is(self, level: usize) -> Self {
        let level = level as i32 as f32;
        Self::from_fn(|l| if self.0[l] == level { 1.0 } else { 0.0 })
    }

    /// The small whole number in a lane. Unlike `as`, this compiles to vector instructions.
    #[inline(always)]
    pub(crate) fn level(&self, lane: usize) -> u32 {
        (self.0[lane] + ROUNDER).to_bits() & 0xffff
    }

    /// Combines the lanes into four, in a fixed order. Without the barriers the compiler would work
    /// back from the narrow end, and compute whatever led up to this two lanes at a time.
    #[inline(always)]
    fn fold(self, combine: impl Fn(f32, f32) -> f32) -> [f32; 4] {
        let (all, mut eight, mut four) = (&black_box(&self).0, [0.0; 8], [0.0; 4]);
        for (l, out) in eight.iter_mut().enumerate() {
            *out = combine(combine(all[l], all[l + 16]), combine(all[l + 8], all[l + 24]));
        }
        let eight = black_box(&eight);
        for (l, out) in four.iter_mut().enumerate() {
            *out = combine(eight[l], eight[l + 4]);
        }
        four
    }

    /// The logarithm of the product of the lanes, of which any eight multiply without overflow.
    #[inline(always)]
    pub(crate) fn log_product(self) -> f64 {
        let [a, b, c, d] = self.fold(|a, b| a * b);
        ((f64::from(a) * f64::from(c)) * (f64::from(b) * f64::from(d))).ln()
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> f32 {
        let [a, b, c, d] = self.fold(|a, b| a + b);
        (a + c) + (b + d)
    }

    #[inline(always)]
    pub(crate) fn largest(self) -> f32 {
        let [a, b, c, d] = self.fold(larger);
        larger(larger(a, c), larger(b, d))
    }

    /// The exponential, saturating at e^±60.
    #[inline(always)]
    pub(crate) fn exp(self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |l| exp(self.0[l]),
        )
    }

    /// The logarithm of positive normal numbers.
    #[inline(always)]
    pub(crate) fn ln(self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |l| ln(self.0[l]),
        )
    }

    /// The reciprocal of the logistic function. A unit is on when `uniform * this < 1`.
    #[inline(always)]
    pub(crate) fn inverse_sigmoid(self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |l| 1.0 + exp(-self.0[l]),
        )
    }

    /// Draws a level in each lane. `logits` belong to levels 1, 2, …, relative to level 0;
    /// `scratch` is as long.
    #[inline(always)]
    pub(crate) fn draw_levels(logits: &[Self], scratch: &mut [Self], uniform: Self) -> Self {
        if let [logit] = logits {
            return (uniform * logit.inverse_sigmoid()).below(Self::ONE);
        }
        let mut top = Self::ZERO;
        for &logit in logits {
            top = top.max(logit);
        }
        let mut total = (top * -1.0).exp();
        for (&logit, before) in logits.iter().zip(scratch.iter_mut()) {
            *before = total;
            total += (logit - top).exp();
        }
        let mut level = Self::ZERO;
        for before in &scratch[..logits.len()] {
            level += before.below(uniform * total);
        }
        level
    }
}

macro_rules! lanewise {
    ($($name:ident $method:ident $operator:tt),+) => {$(
        impl $name for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|l| self.0[l] $operator other.0[l])
            }
        }
    )+};
}
lanewise!(Add add +, Sub sub -, Mul mul *, Div div /);

impl Mul<f32> for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self * Self::splat(factor)
    }
}

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_are_accurate_to_single_precision() {
        for step in -1800..1800 {
            let x = Lanes::from_fn(|l| (step * 32 + l as i32) as f32 / 1000.0);
            let (exp, ln) = (x.exp(), x.exp().ln());
            for l in 0..LANES {
                let (x, exp) = (f64::from(x.0[l]), f64::from(exp.0[l]));
                let tolerance = 5e-7 + 1.2e-7 * x.abs();
                assert!((exp / x.exp() - 1.0).abs() < tolerance, "exp({x})");
                assert!((f64::from(ln.0[l]) - exp.ln()).abs() < tolerance, "ln({exp})");
            }
        }
    }
}
