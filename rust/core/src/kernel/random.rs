//! Random numbers keyed by purpose and position, never by thread.

use serde::{Deserialize, Serialize};

use super::{LANES, Lanes};

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The finaliser of SplitMix64.
fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A seed from which independent seeds are derived, as in `key.named("jumps").child(update)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(pub u64);

impl Key {
    /// The key of one update, step or slot.
    pub fn child(self, index: u64) -> Self {
        Self(mix(mix(self.0.wrapping_add(GOLDEN)) ^ index))
    }

    /// The key of one purpose, or of some content: this is also a hash.
    pub fn named(self, name: impl AsRef<[u8]>) -> Self {
        let name = name.as_ref();
        name.chunks(8).fold(self.child(name.len() as u64), |key, chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            Self(mix(key.0 ^ u64::from_le_bytes(word)).wrapping_add(GOLDEN))
        })
    }

    /// A generator of single numbers.
    pub fn random(self) -> Random {
        Random(mix(self.0))
    }

    pub(crate) fn stream(self) -> Stream {
        let mut random = self.random();
        Stream([(); 4].map(|()| [(); LANES].map(|()| (random.bits() >> 32) as u32)))
    }
}

/// A SplitMix64 generator.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GOLDEN);
        mix(self.0)
    }

    /// Uniform on the open interval (0, 1).
    pub fn uniform(&mut self) -> f64 {
        ((self.bits() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// Uniform on `0..n`.
    pub fn below(&mut self, n: usize) -> usize {
        ((u128::from(self.bits()) * n as u128) >> 64) as usize
    }

    /// Standard normal.
    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    /// Whether to accept a Metropolis–Hastings proposal.
    pub(crate) fn accepts(&mut self, log_ratio: f64) -> bool {
        self.uniform().ln() < log_ratio
    }

    /// An index drawn from probabilities that sum to 1, never one of probability 0.
    pub(crate) fn choose(&mut self, probabilities: impl IntoIterator<Item = f64>) -> usize {
        let (mut left, mut chosen) = (self.uniform(), 0);
        for (index, probability) in probabilities.into_iter().enumerate() {
            if probability > 0.0 {
                chosen = index;
                left -= probability;
                if left <= 0.0 {
                    break;
                }
            }
        }
        chosen
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// Thirty-two xoshiro128+ generators side by side.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Stream([[u32; LANES]; 4]);

impl Stream {
    /// Uniform on the open interval (0, 1), in steps of 2⁻²³.
    #[inline(always)]
    pub fn uniform(&mut self) -> Lanes {
        let [a, b, c, d] = &mut self.0;
        let mut out = Lanes::ZERO;
        for l in 0..LANES {
            let bits = a[l].wrapping_add(d[l]);
            let shifted = b[l] << 9;
            c[l] ^= a[l];
            d[l] ^= b[l];
            b[l] ^= c[l];
            a[l] ^= d[l];
            c[l] ^= shifted;
            d[l] = d[l].rotate_left(11);
            out.0[l] = f32::from_bits(0x3f80_0000 | bits >> 9) - (1.0 - f32::EPSILON / 2.0);
        }
        out
    }
}
