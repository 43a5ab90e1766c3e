//! The Python module `gibbsfit._native`: arrays, errors, threads and signals. No algorithm.

mod convert;
mod crf;
mod distribution;
mod files;
mod particles;
mod threads;
mod trainer;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::crf::{Crf, Examples};
    #[pymodule_export]
    use crate::distribution::{Distribution, Model};
    #[pymodule_export]
    use crate::files::{load_model, read_uai, save_model, write_uai};
    #[pymodule_export]
    use crate::particles::{Path, Population, ess, next_beta, systematic_resample};
    #[pymodule_export]
    use crate::trainer::{Dataset, Step, Trainer, sequence_weights};

    #[pymodule_export]
    const MISSING: u8 = gibbsfit::MISSING;
    #[pymodule_export]
    const MAX_LEVELS: usize = gibbsfit::limits::MAX_LEVELS;
    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
