//! The choice of instruction set, and the few operations that a compiler will not vectorise.

use std::sync::LazyLock;

use bytemuck::{cast, cast_ref};

#[cfg(target_arch = "x86_64")]
use {
    pulp::x86::{V3, V4},
    std::arch::x86_64::{__m256, __m256i, __m512, _CMP_LT_OQ},
};

use super::{LANES, Lanes};

/// An instruction set that this processor has. A constant inside each compiled copy of a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    /// What every processor of the platform has: NEON on Arm, SSE2 on x86-64.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
}

/// The best instruction set, unless `GIBBSFIT_SIMD` is `portable` or `avx2`.
static CHOSEN: LazyLock<Isa> = LazyLock::new(|| {
    let (all, wanted) = (Isa::available(), std::env::var("GIBBSFIT_SIMD"));
    let count = match wanted.as_deref() {
        Ok("portable") => 1,
        Ok("avx2") => 2,
        _ => all.len(),
    };
    all.into_iter().take(count).next_back().unwrap_or(Isa::Portable)
});

#[inline]
pub(crate) fn dispatch<R>(task: impl FnOnce(Isa) -> R) -> R {
    match *CHOSEN {
        Isa::Portable => task(Isa::Portable),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(simd) => simd.vectorize(
            #[inline(always)]
            || task(Isa::Avx2(simd)),
        ),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(simd) => simd.vectorize(
            #[inline(always)]
            || task(Isa::Avx512(simd)),
        ),
    }
}

impl Isa {
    /// From worst to best.
    fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let wider = [V3::try_new().map(Self::Avx2), V4::try_new().map(Self::Avx512)];
        #[cfg(not(target_arch = "x86_64"))]
        let wider = [None];
        std::iter::once(Self::Portable).chain(wider.into_iter().flatten()).collect()
    }

    /// `sum + a * b`, where one factor is 0 or ±1, so that fusing changes nothing.
    #[inline(always)]
    pub(crate) fn add_exact_product(self, sum: Lanes, a: Lanes, b: Lanes) -> Lanes {
        if matches!(self, Self::Portable) && !cfg!(target_arch = "aarch64") {
            return sum + a * b;
        }
        Lanes::from_fn(|l| a.0[l].mul_add(b.0[l], sum.0[l]))
    }

    /// The sums of the lower and of the upper 16-bit halves of the rows in `added`, less those in
    /// `removed`. Any `run` rows can be summed in 16 bits. Written out for x86, where the compiler
    /// would keep the sums in memory.
    #[inline(always)]
    pub(crate) fn sum_halves(
        self,
        rows: &[Lanes],
        [added, removed]: [&[u32]; 2],
        run: usize,
    ) -> [[i32; LANES]; 2] {
        let mut sums = [[0_i32; LANES]; 2];
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx2(V3 { avx2, .. }) | Self::Avx512(V4 { avx2, .. }) = self {
            let [mut lows, mut highs]: [[__m256i; 4]; 2] = cast(sums);
            for (list, sign) in [(added, 1_i16), (removed, -1)] {
                let [of_low, of_high]: [__m256i; 2] = cast([[[sign, 0]; 8], [[0, sign]; 8]]);
                for rows_of_run in list.chunks(run) {
                    let mut short: [__m256i; 4] = cast(Lanes::ZERO);
                    for &row in rows_of_run {
                        let row: [__m256i; 4] = cast(rows[row as usize]);
                        for part in 0..4 {
                            short[part] = avx2._mm256_add_epi16(short[part], row[part]);
                        }
                    }
                    for part in 0..4 {
                        lows[part] = avx2._mm256_add_epi32(
                            lows[part],
                            avx2._mm256_madd_epi16(short[part], of_low),
                        );
                        highs[part] = avx2._mm256_add_epi32(
                            highs[part],
                            avx2._mm256_madd_epi16(short[part], of_high),
                        );
                    }
                }
            }
            return cast([lows, highs]);
        }
        for (list, sign) in [(added, 1), (removed, -1)] {
            for rows_of_run in list.chunks(run) {
                let mut short = [0_i16; 2 * LANES];
                for &row in rows_of_run {
                    let row: &[i16; 2 * LANES] = cast_ref(&rows[row as usize]);
                    short
                        .iter_mut()
                        .zip(row)
                        .for_each(|(sum, &entry)| *sum = sum.wrapping_add(entry));
                }
                for (l, pair) in cast::<_, [i32; LANES]>(short).into_iter().enumerate() {
                    sums[0][l] += sign * (pair << 16 >> 16);
                    sums[1][l] += sign * (pair >> 16);
                }
            }
        }
        sums
    }

    /// A bit for each lane in which `a < b`.
    #[inline(always)]
    pub(crate) fn below_bits(self, a: Lanes, b: Lanes) -> u32 {
        let mut bits = 0;
        match self {
            Self::Portable => (0..LANES).for_each(|l| bits |= u32::from(a.0[l] < b.0[l]) << l),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(V3 { avx, .. }) => {
                let (a, b): ([__m256; 4], [__m256; 4]) = (cast(a), cast(b));
                for part in 0..4 {
                    let below = avx._mm256_cmp_ps::<_CMP_LT_OQ>(a[part], b[part]);
                    bits |= (avx._mm256_movemask_ps(below) as u32) << (8 * part);
                }
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(V4 { avx512f, .. }) => {
                let (a, b): ([__m512; 2], [__m512; 2]) = (cast(a), cast(b));
                for part in 0..2 {
                    bits |= u32::from(avx512f._mm512_cmp_ps_mask::<_CMP_LT_OQ>(a[part], b[part]))
                        << (16 * part);
                }
            }
        }
        bits
    }

    /// A bit for each byte that equals `wanted`.
    #[inline(always)]
    pub(crate) fn equal_bits(self, bytes: &[u8; 64], wanted: u8) -> u64 {
        match self {
            Self::Portable => {
                bytes.iter().rev().fold(0, |word, &byte| word << 1 | u64::from(byte == wanted))
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(V3 { avx2, .. }) | Self::Avx512(V4 { avx2, .. }) => {
                let ([low, high], wanted): ([__m256i; 2], __m256i) =
                    (cast(*bytes), cast([wanted; 32]));
                let low = avx2._mm256_movemask_epi8(avx2._mm256_cmpeq_epi8(low, wanted));
                let high = avx2._mm256_movemask_epi8(avx2._mm256_cmpeq_epi8(high, wanted));
                u64::from(low as u32) | u64::from(high as u32) << 32
            }
        }
    }

    /// Each bit as a byte, 0 or 1.
    #[inline(always)]
    pub(crate) fn bytes_of(self, word: u64) -> [u8; 64] {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx512(V4 { avx512bw, .. }) = self {
            return cast(avx512bw._mm512_maskz_mov_epi8(word, cast([1_u8; 64])));
        }
        let mut bytes = [0; 64];
        for (eight, bits) in bytes.as_chunks_mut::<8>().0.iter_mut().zip(word.to_le_bytes()) {
            let copies = u64::from(bits) * 0x0101_0101_0101_0101;
            let marked = (copies & 0x8040_2010_0804_0201) + 0x7f7f_7f7f_7f7f_7f7f;
            *eight = (marked >> 7 & 0x0101_0101_0101_0101).to_le_bytes();
        }
        bytes
    }

    /// Writes `first + bit` for each bit of `chosen` to the front of `out`, and rubbish after
    /// them. `out` needs room for 64 entries.
    #[inline(always)]
    pub(crate) fn list_bits(self, mut chosen: u64, first: u32, out: &mut [u32]) {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx512(V4 { avx512f, .. }) = self {
            let (steps, mut filled): ([u32; 16], usize) =
                (std::array::from_fn(|bit| bit as u32), 0);
            for shift in [0, 16, 32, 48] {
                let places = avx512f._mm512_add_epi32(cast(steps), cast([first + shift; 16]));
                let own = (chosen >> shift) as u16;
                let listed: [u32; 16] = cast(avx512f._mm512_maskz_compress_epi32(own, places));
                out[filled..][..16].copy_from_slice(&listed);
                filled += own.count_ones() as usize;
            }
            return;
        }
        // Eight at a time, since a mispredicted branch costs more than the entries wasted.
        for eight in out.as_chunks_mut::<8>().0 {
            for entry in eight {
                *entry = first + chosen.trailing_zeros();
                chosen &= chosen.wrapping_sub(1);
            }
            if chosen == 0 {
                return;
            }
        }
    }
}
