//! Binary states packed 64 to a word.

/// Packs bytes by their lowest bit after a right shift: 0 reads levels, 7 finds the gaps.
#[inline(always)]
pub(crate) fn pack(bytes: &[u8], shift: u32, words: &mut [u64]) {
    let gather = |eight: [u8; 8]| {
        let lowest = (u64::from_le_bytes(eight) >> shift) & 0x0101_0101_0101_0101;
        lowest.wrapping_mul(0x0102_0408_1020_4080) >> 56
    };
    for (word, chunk) in words.iter_mut().zip(bytes.chunks(64)) {
        let (eights, rest) = chunk.as_chunks::<8>();
        let mut bits = 0;
        for (index, &eight) in eights.iter().enumerate() {
            bits |= gather(eight) << (8 * index);
        }
        for (index, &byte) in rest.iter().enumerate() {
            bits |= u64::from(byte >> shift & 1) << (8 * eights.len() + index);
        }
        *word = bits;
    }
}

#[inline(always)]
pub(crate) fn unpack(words: &[u64], bytes: &mut [u8]) {
    for (&word, chunk) in words.iter().zip(bytes.chunks_mut(64)) {
        let (eights, rest) = chunk.as_chunks_mut::<8>();
        for (index, eight) in eights.iter_mut().enumerate() {
            let copies = (word >> (8 * index) & 0xff).wrapping_mul(0x0101_0101_0101_0101);
            let marked = (copies & 0x8040_2010_0804_0201) + 0x7f7f_7f7f_7f7f_7f7f;
            *eight = (marked >> 7 & 0x0101_0101_0101_0101).to_le_bytes();
        }
        for (index, byte) in rest.iter_mut().enumerate() {
            *byte = (word >> (8 * eights.len() + index) & 1) as u8;
        }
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

    #[test]
    fn packing_round_trips_at_every_length() {
        let mut random = Key(0).random();
        for length in 0..140_usize {
            let bytes: Vec<u8> = (0..length).map(|_| random.below(2) as u8).collect();
            let (mut words, mut back) = (vec![0; length.div_ceil(64)], vec![9; length]);
            pack(&bytes, 0, &mut words);
            assert!((0..length).all(|i| words[i / 64] >> (i % 64) & 1 == u64::from(bytes[i])));
            unpack(&words, &mut back);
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
