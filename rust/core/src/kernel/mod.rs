//! Vector code: arithmetic on lanes, random streams, and sums of the rows that are on.
//!
//! Kernels are plain loops over 32 lanes, compiled once for each instruction set (AVX-512, AVX2,
//! and the baseline, which is NEON on Arm) and chosen at run time. Multiplications are fused only
//! where the product is exact, so every instruction set gives the same bits.

pub(crate) mod bits;
pub(crate) mod changes;
pub(crate) mod columns;
mod isa;
mod lanes;
mod matrix;
mod random;
pub(crate) mod tiles;

pub(crate) use isa::{Isa, dispatch};
pub use lanes::{LANES, Lanes};
pub(crate) use lanes::{exp, larger};
pub use matrix::Matrix;
pub use random::{Key, Random, Stream};

/// Runs the body with the chosen instructions. Whatever it calls must be `#[inline(always)]`.
macro_rules! vectorised {
    (|$isa:pat_param| $body:expr) => {
        $crate::kernel::dispatch(
            #[inline(always)]
            |$isa| $body,
        )
    };
}
pub(crate) use vectorised;
