//! Weights that discount near-duplicates among aligned sequences.

use crate::error::ensure;
use crate::kernel::vectorised;
use crate::{Cancel, Result, parallel};

/// For each row, 1 over the number of rows, itself included, that agree with it in at least the
/// share `identity` of the `width` columns.
pub fn sequence_weights(
    rows: &[u8],
    width: usize,
    identity: f64,
    cancel: &Cancel,
) -> Result<Vec<f64>> {
    const ROWS_AT_ONCE: usize = 64;
    ensure!(
        width > 0 && rows.len().is_multiple_of(width),
        "the cells do not make whole rows of {width} columns"
    );
    ensure!(
        (0.0..=1.0).contains(&identity),
        "identity is {identity}; it is a fraction from 0 to 1"
    );
    // 0.8 × 55 must be 44, not a hair more.
    let most_differences = width - (identity * width as f64 - 1e-9).ceil() as usize;
    let stride = width.div_ceil(64);
    let mut padded = vec![[0; 64]; rows.len() / width * stride];
    for (padded, row) in padded.chunks_exact_mut(stride).zip(rows.chunks_exact(width)) {
        padded.as_flattened_mut()[..width].copy_from_slice(row);
    }
    let work = (padded.len() as f64).powi(2);
    let counts = parallel::map(padded.chunks(ROWS_AT_ONCE * stride), work, |own| {
        cancel.check()?;
        let mut counts = vec![0_u32; own.len() / stride];
        vectorised!(|_| {
            for other in padded.chunks_exact(stride) {
                for (count, row) in counts.iter_mut().zip(own.chunks_exact(stride)) {
                    let mut differences = 0;
                    for (a, b) in row.iter().zip(other) {
                        differences += usize::from(
                            a.iter()
                                .zip(b)
                                .fold(0_u8, |sum, (a, b)| sum.wrapping_add(u8::from(a != b))),
                        );
                    }
                    *count += u32::from(differences <= most_differences);
                }
            }
        });
        Result::Ok(counts)
    });
    let counts: Vec<Vec<u32>> = counts.into_iter().collect::<Result<_>>()?;
    Ok(counts.into_iter().flatten().map(|count| 1.0 / f64::from(count)).collect())
}
