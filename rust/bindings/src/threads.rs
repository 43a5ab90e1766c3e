//! Running the crate's work on a thread pool, without the GIL, while Ctrl-C still answers.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use gibbsfit::Cancel;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::to_python;

const MOST_THREADS: usize = 1024;

/// Pools by process and size. A forked child inherits pools without their threads, so it must
/// neither use nor drop them. Locked only while the GIL is held, so never across a fork.
static POOLS: Mutex<Vec<(u32, usize, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

fn default_size() -> usize {
    // OpenMP's variable may list a count for each level of nesting.
    let read = |name| {
        std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&it| it > 0)
    };
    let available = || std::thread::available_parallelism().map_or(1, usize::from);
    read("RAYON_NUM_THREADS")
        .or_else(|| read("OMP_NUM_THREADS"))
        .unwrap_or_else(available)
        .min(MOST_THREADS)
}

fn pool(n_threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    let (process, size) = (std::process::id(), n_threads.unwrap_or_else(default_size));
    if !(1..=MOST_THREADS).contains(&size) {
        return Err(PyValueError::new_err(format!(
            "n_threads is {size}; it must be from 1 to {MOST_THREADS}, or None"
        )));
    }
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((.., pool)) = pools.iter().find(|it| (it.0, it.1) == (process, size)) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().num_threads(size).stack_size(8 << 20).build();
    let pool = Arc::new(pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    pools.push((process, size, Arc::clone(&pool)));
    Ok(pool)
}

/// Runs `task` on the pool. On Ctrl-C it is cancelled and awaited, and the interrupt is raised.
pub fn run<T: Send>(
    py: Python<'_>,
    n_threads: Option<usize>,
    task: impl FnOnce(&Cancel) -> gibbsfit::Result<T> + Send,
) -> PyResult<T> {
    let cancel = Cancel::default();
    // A learner written in Python calls back from a pool thread, which must not wait on its pool.
    if rayon::current_thread_index().is_some() {
        return py.detach(|| task(&cancel)).map_err(to_python);
    }
    let pool = pool(n_threads)?;
    let (result, interrupt) = py.detach(|| {
        let ((sender, receiver), cancel, mut interrupt) = (channel(), &cancel, None);
        let result = pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(cancel.over(|| task(cancel)))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Err(RecvTimeoutError::Timeout) if interrupt.is_none() => {
                        interrupt = Python::attach(|py| py.check_signals())
                            .err()
                            .inspect(|_| cancel.raise());
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    finished => return finished.ok(),
                }
            }
        });
        (result, interrupt)
    });
    match (interrupt, result) {
        (Some(interrupt), _) => Err(interrupt),
        (None, Some(result)) => result.map_err(to_python),
        (None, None) => Err(PyRuntimeError::new_err("the worker thread ended without a result")),
    }
}
