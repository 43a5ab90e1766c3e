//! Sharing work among rayon's threads when there is enough of it.
//!
//! Work is counted in rough nanoseconds, derived from sizes and never from a clock. Results come
//! back in order, so that sums do not depend on the number of threads.

use rayon::prelude::*;

use crate::Cancel;

/// Below this, waking a thread costs more than it saves.
const LEAST_SHARED_WORK: f64 = 60_000.0;

/// The number of threads among which `work` is shared.
pub(crate) fn threads_for(work: f64) -> usize {
    if work < LEAST_SHARED_WORK { 1 } else { rayon::current_num_threads() }
}

pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: f64,
    task: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    if threads_for(work) == 1 {
        return items.into_iter().map(task).collect();
    }
    let (items, cancel): (Vec<T>, _) = (items.into_iter().collect(), Cancel::current());
    items.into_par_iter().map(|item| cancel.as_current(|| task(item))).collect()
}

pub(crate) fn for_each<T: Send>(
    items: impl IntoIterator<Item = T>,
    work: f64,
    task: impl Fn(T) + Sync + Send,
) {
    map(items, work, task);
}

/// Cuts `slice` into consecutive pieces of the given lengths.
pub(crate) fn pieces<T>(
    mut slice: &mut [T],
    lengths: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.into_iter().map(move |length| {
        let (piece, rest) = std::mem::take(&mut slice).split_at_mut(length);
        slice = rest;
        piece
    })
}

/// [`pieces`] that are only read.
pub(crate) fn pieces_of<T>(
    mut slice: &[T],
    lengths: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &[T]> {
    lengths.into_iter().map_while(move |length| slice.split_off(..length))
}
