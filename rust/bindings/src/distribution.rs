//! Models and distributions.

use std::sync::Arc;

use gibbsfit::io::Architecture;
use gibbsfit::{Inference, Method, Structure};
use numpy::{PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{
    self, Estimates, Floats, FloatsIn, Rows, RowsIn, copied, copied_rows, seeded, shaped,
    to_python, to_rows,
};
use crate::threads::run;

#[pyclass(frozen, from_py_object, module = "gibbsfit._native")]
#[derive(Clone)]
pub struct Model {
    pub inner: Arc<dyn gibbsfit::Model>,
    structure: Arc<Structure>,
}

impl Model {
    pub fn of(structure: Structure) -> PyResult<Self> {
        Ok(Self { inner: structure.build().map_err(to_python)?, structure: Arc::new(structure) })
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(structure: &str) -> PyResult<Self> {
        match Architecture::from_json(structure).map_err(to_python)? {
            Architecture::Joint(structure) => Self::of(structure),
            _ => Err(PyValueError::new_err("this structure is that of a CRF")),
        }
    }

    #[getter]
    fn structure(&self) -> String {
        Architecture::Joint((*self.structure).clone()).to_json()
    }

    #[getter]
    fn n_parameters(&self) -> usize {
        self.inner.layout().n_parameters()
    }

    #[getter]
    fn levels(&self) -> Vec<usize> {
        self.inner.layout().levels().to_vec()
    }
}

#[pyclass(frozen, from_py_object, module = "gibbsfit._native")]
#[derive(Clone)]
pub struct Distribution {
    pub inner: gibbsfit::Distribution,
    #[pyo3(get)]
    pub model: Model,
    pub n_threads: Option<usize>,
}

impl Distribution {
    pub fn width(&self) -> usize {
        self.inner.layout().n_visible()
    }

    /// Puts a question about some rows to the distribution.
    fn ask<T: Send>(
        &self,
        rows: &RowsIn<'_>,
        seed: u64,
        question: impl FnOnce(Vec<u8>, Inference) -> gibbsfit::Result<T> + Send,
    ) -> PyResult<T> {
        let cells = copied_rows(rows, self.width())?;
        run(rows.py(), self.n_threads, |cancel| question(cells, seeded(seed, cancel)))
    }
}

#[pymethods]
impl Distribution {
    #[new]
    #[pyo3(signature = (model, parameters, reference=None, n_threads=None))]
    fn new(
        model: Model,
        parameters: FloatsIn<'_>,
        reference: Option<RowsIn<'_>>,
        n_threads: Option<usize>,
    ) -> PyResult<Self> {
        let mut inner = gibbsfit::Distribution::new(Arc::clone(&model.inner), copied(&parameters))
            .map_err(to_python)?;
        if let Some(reference) = reference {
            let rows = copied_rows(&reference, inner.layout().n_visible())?;
            inner = inner.with_reference(rows).map_err(to_python)?;
        }
        Ok(Self { inner, model, n_threads })
    }

    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_slice(py, self.inner.parameters())
    }

    #[getter]
    fn reference<'py>(&self, py: Python<'py>) -> PyResult<Option<Rows<'py>>> {
        self.inner.reference().map(|rows| to_rows(py, rows.to_vec(), self.width())).transpose()
    }

    fn towards(&self, other: &Self, fraction: f64) -> PyResult<Self> {
        Ok(Self {
            inner: self.inner.towards(&other.inner, fraction).map_err(to_python)?,
            ..self.clone()
        })
    }

    fn log_potential<'py>(&self, rows: RowsIn<'py>) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(
            rows.py(),
            self.ask(&rows, 0, |rows, _| self.inner.log_potentials(&rows))?,
        ))
    }

    #[pyo3(signature = (rows, weights=None))]
    fn statistics<'py>(
        &self,
        rows: RowsIn<'py>,
        weights: Option<FloatsIn<'_>>,
    ) -> PyResult<Floats<'py>> {
        let weights = weights.as_ref().map(copied);
        Ok(PyArray1::from_vec(
            rows.py(),
            self.ask(&rows, 0, |rows, _| self.inner.statistics(&rows, weights.as_deref()))?,
        ))
    }

    fn statistics_covariance<'py>(
        &self,
        indices: PyReadonlyArray1<'py, i64>,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, indices) = (indices.py(), convert::indices(&indices)?);
        let values = run(py, self.n_threads, |cancel| {
            self.inner.statistics_covariance(&indices, &seeded(seed, cancel))
        })?;
        shaped(py, values, [indices.len(); 2])
    }

    fn log_partition(
        &self,
        py: Python<'_>,
        method: &str,
        precision: Option<f64>,
        seed: u64,
    ) -> PyResult<(f64, f64, &'static str, Option<String>)> {
        let method = convert::method(method)?;
        let found = run(py, self.n_threads, |cancel| {
            self.inner.log_partition(&Inference { method, precision, ..seeded(seed, cancel) })
        })?;
        Ok((
            found.value,
            found.stderr,
            convert::method_name(found.method == Method::Exact),
            found.advice,
        ))
    }

    fn log_evidence<'py>(
        &self,
        rows: RowsIn<'py>,
        method: &str,
        precision: Option<f64>,
    ) -> PyResult<Estimates<'py>> {
        let method = convert::method(method)?;
        let found = self.ask(&rows, 0, |rows, inference| {
            self.inner.log_evidence(&rows, &Inference { method, precision, ..inference })
        })?;
        Ok(convert::to_estimates(rows.py(), &found))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        n: usize,
        given: Option<PyReadonlyArray1<'_, u8>>,
        seed: u64,
    ) -> PyResult<(Rows<'py>, Option<String>)> {
        let given = given.as_ref().map(copied);
        let sample = run(py, self.n_threads, |cancel| {
            self.inner.sample(n, given.as_deref(), &seeded(seed, cancel))
        })?;
        Ok((to_rows(py, sample.rows, self.width())?, sample.advice))
    }

    fn gibbs<'py>(&self, rows: RowsIn<'py>, n_sweeps: usize, seed: u64) -> PyResult<Rows<'py>> {
        to_rows(
            rows.py(),
            self.ask(&rows, seed, |rows, inference| self.inner.gibbs(rows, n_sweeps, &inference))?,
            self.width(),
        )
    }

    fn marginals<'py>(&self, rows: RowsIn<'py>, seed: u64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let values =
            self.ask(&rows, seed, |rows, inference| self.inner.marginals(&rows, &inference))?;
        shaped(rows.py(), values, [rows.shape()[0], self.inner.layout().levels().iter().sum()])
    }

    fn complete<'py>(
        &self,
        rows: RowsIn<'py>,
        n_draws: usize,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray3<u8>>> {
        let cells = self
            .ask(&rows, seed, |rows, inference| self.inner.complete(&rows, n_draws, &inference))?;
        shaped(rows.py(), cells, [n_draws, rows.shape()[0], self.width()])
    }

    fn mode<'py>(&self, rows: RowsIn<'py>, seed: u64) -> PyResult<Rows<'py>> {
        to_rows(
            rows.py(),
            self.ask(&rows, seed, |rows, inference| self.inner.modes(&rows, &inference))?,
            self.width(),
        )
    }

    fn hidden_probabilities<'py>(
        &self,
        rows: RowsIn<'py>,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let values = self.ask(&rows, seed, |rows, inference| {
            self.inner.hidden_probabilities(&rows, &inference)
        })?;
        let layout = self.inner.layout();
        shaped(rows.py(), values, [rows.shape()[0], layout.n_hidden(), layout.hidden_levels()])
    }
}
