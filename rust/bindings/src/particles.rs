//! Populations and the primitives of Sequential Monte Carlo.

use gibbsfit::particles::{self, Bridge};
use gibbsfit::{Key, Result};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Floats, FloatsIn, Rows, copied, from_python, to_python, to_rows};
use crate::distribution::Distribution;
use crate::threads::run;

#[pyclass(module = "gibbsfit._native")]
pub struct Population {
    inner: particles::Population,
    #[pyo3(get)]
    distribution: Distribution,
}

/// Holds the population as it was, so that the path stays valid whatever happens to that.
#[pyclass(frozen, module = "gibbsfit._native")]
pub struct Path {
    inner: particles::Path,
    start: Population,
}

#[pymethods]
impl Path {
    fn log_increments<'py>(&self, py: Python<'py>, fraction: f64) -> PyResult<Floats<'py>> {
        let Population { inner, distribution } = &self.start;
        let values = run(py, distribution.n_threads, |_| {
            inner.log_increments(distribution.inner.layout(), &self.inner, fraction)
        })?;
        Ok(PyArray1::from_vec(py, values))
    }
}

impl Population {
    /// Takes the population to `target` by `change`, or leaves it as it was.
    fn move_to<T: Send>(
        &mut self,
        py: Python<'_>,
        target: Distribution,
        change: impl FnOnce(&mut particles::Population, &gibbsfit::Distribution) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut moved = self.inner.clone();
        let outcome = run(py, target.n_threads, |_| change(&mut moved, &target.inner))?;
        *self = Self { inner: moved, distribution: target };
        Ok(outcome)
    }
}

#[pymethods]
impl Population {
    #[new]
    fn new(
        py: Python<'_>,
        distribution: Distribution,
        n_particles: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let inner = run(py, distribution.n_threads, |_| {
            particles::Population::new(&distribution.inner, n_particles, Key(seed))
        })?;
        Ok(Self { inner, distribution })
    }

    #[getter]
    fn states<'py>(&self, py: Python<'py>) -> PyResult<Rows<'py>> {
        to_rows(py, self.inner.states().to_vec(), self.distribution.width())
    }

    #[getter]
    fn log_weights<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_slice(py, self.inner.log_weights())
    }

    fn path_to(&self, py: Python<'_>, target: &Distribution) -> PyResult<Path> {
        let inner = run(py, target.n_threads, |_| self.inner.path_to(&target.inner))?;
        Ok(Path {
            inner,
            start: Self { inner: self.inner.clone(), distribution: self.distribution.clone() },
        })
    }

    fn reweight(&mut self, py: Python<'_>, target: Distribution) -> PyResult<()> {
        self.move_to(py, target, |population, target| population.reweight(target).map(drop))
    }

    fn resample(&mut self) -> PyResult<()> {
        self.inner.resample().map_err(to_python)
    }

    fn sweep(&mut self, py: Python<'_>, n_sweeps: usize) -> PyResult<()> {
        const SWEEPS_AT_ONCE: usize = 64;
        let Self { inner, distribution } = self;
        for done in (0..n_sweeps).step_by(SWEEPS_AT_ONCE) {
            run(py, distribution.n_threads, |_| {
                inner.sweep(&distribution.inner, SWEEPS_AT_ONCE.min(n_sweeps - done))
            })?;
            py.check_signals()?;
        }
        Ok(())
    }

    fn bridge(
        &mut self,
        py: Python<'_>,
        target: Distribution,
        ess_threshold: f64,
        n_sweeps: usize,
        resample_below: f64,
    ) -> PyResult<(usize, f64, bool)> {
        let bridge = Bridge { ess_threshold, n_sweeps, resample_below, ..Bridge::default() };
        let crossing =
            self.move_to(py, target, |population, target| population.bridge(target, &bridge))?;
        Ok((crossing.n_steps, crossing.ess, crossing.capped))
    }

    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(
            py,
            run(py, self.distribution.n_threads, |_| {
                self.inner.statistics(&self.distribution.inner)
            })?,
        ))
    }
}

#[pyfunction]
pub fn ess(log_weights: FloatsIn<'_>) -> PyResult<f64> {
    particles::ess(&copied(&log_weights)).map_err(to_python)
}

#[pyfunction]
pub fn systematic_resample(
    log_weights: FloatsIn<'_>,
    seed: u64,
) -> PyResult<Bound<'_, PyArray1<i64>>> {
    let ancestors =
        particles::systematic_resample(&copied(&log_weights), Key(seed)).map_err(to_python)?;
    Ok(PyArray1::from_iter(log_weights.py(), ancestors.into_iter().map(|index| index as i64)))
}

#[pyfunction]
pub fn next_beta(
    log_increments: &Bound<'_, PyAny>,
    log_weights: FloatsIn<'_>,
    beta: f64,
    ess_threshold: f64,
    last_step: f64,
) -> PyResult<f64> {
    let call =
        |fraction: f64| Ok(copied(&log_increments.call1((fraction,))?.extract::<FloatsIn<'_>>()?));
    particles::next_beta(
        |fraction| call(fraction).map_err(from_python),
        &copied(&log_weights),
        beta,
        ess_threshold,
        last_step,
    )
    .map_err(to_python)
}
