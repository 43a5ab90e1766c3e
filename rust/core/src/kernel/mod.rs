//! Vector code: arithmetic on lanes, random streams, and sums of the rows that are on.
//!
//! Kernels are plain loops over 32 lanes, compiled once for each instruction set (AVX-512, AVX2,
//! and the baseline, which is NEON on Arm) and chosen at run time. Multiplications are fused only
//! where the product is exact, so every instruction set gives the same bits.

pub(crate) mod bits;
pub(crate) mod columns;
mod lanes;
mod matrix;
mod random;
pub(crate) mod tiles;

use std::sync::LazyLock;

use pulp::{Arch, Simd, WithSimd};

pub use lanes::{LANES, Lanes};
pub use matrix::Matrix;
pub use random::{Key, Random, Stream};

/// What the chosen instruction set can do. A constant inside each compiled copy of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Isa {
    fuses: bool,
}

impl Isa {
    /// `sum + a * b`, where one factor is 0 or ±1.
    #[inline(always)]
    pub(crate) fn add_exact_product(self, sum: Lanes, a: Lanes, b: Lanes) -> Lanes {
        if self.fuses { Lanes::from_fn(|l| a.0[l].mul_add(b.0[l], sum.0[l])) } else { sum + a * b }
    }
}

/// The best instruction set, unless `GIBBSFIT_SIMD` is `portable` or `avx2`.
static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("GIBBSFIT_SIMD").as_deref() {
    Ok("portable") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

struct Task<F>(F);

impl<R, F: FnOnce(Isa) -> R> WithSimd for Task<F> {
    type Output = R;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> R {
        (self.0)(Isa { fuses: S::F32_LANES > 1 })
    }
}

#[inline]
pub(crate) fn dispatch<R>(task: impl FnOnce(Isa) -> R) -> R {
    ARCH.dispatch(Task(task))
}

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
