//! Binary states packed 64 to a word.

use super::Isa;

/// Sets a bit for each byte that equals `wanted`.
#[inline(always)]
pub(crate) fn pack(isa: Isa, bytes: &[u8], wanted: u8, words: &mut [u64]) {
    let (whole, rest) = bytes.as_chunks::<64>();
    for (word, bytes) in words.iter_mut().zip(whole) {
        *word = isa.equal_bits(bytes, wanted);
    }
    if !rest.is_empty() {
        words[whole.len()] = match bytes.last_chunk::<64>() {
            Some(last) => isa.equal_bits(last, wanted) >> (64 - rest.len()),
            None => rest.iter().rev().fold(0, |word, &byte| word << 1 | u64::from(byte == wanted)),
        };
    }
}

#[inline(always)]
pub(crate) fn unpack(isa: Isa, words: &[u64], bytes: &mut [u8]) {
    let (whole, rest) = bytes.as_chunks_mut::<64>();
    for (bytes, &word) in whole.iter_mut().zip(words) {
        *bytes = isa.bytes_of(word);
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&isa.bytes_of(words[whole.len()])[..rest.len()]);
    }
}

/// A word whose lowest `count` bits are set.
#[inline(always)]
pub(crate) fn lowest(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// Transposes a 64 × 64 matrix of bits by swapping ever smaller off-diagonal blocks.
#[inline(always)]
pub(crate) fn transpose(words: &mut [u64; 64]) {
    let mut mask = 0xffff_ffff_u64;
    for width in [32, 16, 8, 4, 2, 1] {
        for pair in words.chunks_exact_mut(2 * width) {
            let (upper, lower) = pair.split_at_mut(width);
            for (a, b) in upper.iter_mut().zip(lower) {
                let differing = (*a >> width ^ *b) & mask;
                *a ^= differing << width;
                *b ^= differing;
            }
        }
        mask ^= mask << (width / 2);
    }
}

/// Each unit's commoner state among `rows`, roughly: a majority of majorities over nine of them.
pub(crate) fn majority(rows: &[u64], out: &mut [u64]) {
    let (width, n_rows) = (out.len(), rows.len() / out.len().max(1));
    let vote = |[a, b, c]: [u64; 3]| a & b | c & (a | b);
    for (word, out) in out.iter_mut().enumerate() {
        let of_row = |ninth: usize| rows[ninth * n_rows / 9 * width + word];
        *out = vote([0, 1, 2].map(|third| vote([0, 3, 6].map(|offset| of_row(third + offset)))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Key;
    use crate::kernel::vectorised;

    #[test]
    fn packing_round_trips_at_every_length() {
        let mut random = Key(0).random();
        for length in 0..140_usize {
            let bytes: Vec<u8> = (0..length).map(|_| random.below(2) as u8).collect();
            let (mut words, mut back) = (vec![0; length.div_ceil(64)], vec![9; length]);
            vectorised!(|isa| pack(isa, &bytes, 1, &mut words));
            assert!((0..length).all(|i| words[i / 64] >> (i % 64) & 1 == u64::from(bytes[i])));
            vectorised!(|isa| unpack(isa, &words, &mut back));
            assert_eq!(back, bytes);
        }
    }

    #[test]
    fn transpose_mirrors_every_bit() {
        let before: [u64; 64] = std::array::from_fn(|row| Key(1).child(row as u64).0);
        let mut after = before;
        transpose(&mut after);
        assert!((0..64).all(|i| (0..64).all(|j| before[i] >> j & 1 == after[j] >> i & 1)));
    }
}
