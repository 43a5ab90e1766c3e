//! Conditional random fields and their examples.

use std::sync::Arc;

use gibbsfit::Inference;
use gibbsfit::io::Architecture;
use gibbsfit::model::Features;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{self, Estimates, Floats, FloatsIn, check_width, copied, seeded, to_python};
use crate::threads::run;

#[pyclass(frozen, module = "gibbsfit._native")]
pub struct Crf {
    inner: gibbsfit::model::Crf,
    n_threads: Option<usize>,
}

#[pyclass(frozen, from_py_object, module = "gibbsfit._native")]
#[derive(Clone)]
pub struct Examples(pub Arc<gibbsfit::model::Examples>);

#[pymethods]
impl Examples {
    #[new]
    #[pyo3(signature = (crf, indptr, indices, values, shapes, labels=None, weights=None))]
    fn new(
        crf: &Crf,
        indptr: PyReadonlyArray1<'_, i64>,
        indices: PyReadonlyArray1<'_, i64>,
        values: FloatsIn<'_>,
        shapes: PyReadonlyArray2<'_, i64>,
        labels: Option<PyReadonlyArray1<'_, u8>>,
        weights: Option<FloatsIn<'_>>,
    ) -> PyResult<Self> {
        check_width(&shapes, 2)?;
        let features = Features {
            starts: convert::indices(&indptr)?,
            columns: convert::indices(&indices)?,
            values: copied(&values),
        };
        let (shapes, labels, weights) =
            (convert::indices(&shapes)?, labels.as_ref().map(copied), weights.as_ref().map(copied));
        let examples = gibbsfit::model::Examples::new(
            &crf.inner,
            features,
            shapes.as_chunks().0,
            labels.as_deref(),
            weights.as_deref(),
        );
        Ok(Self(Arc::new(examples.map_err(to_python)?)))
    }
}

impl Crf {
    fn ask<T: Send>(
        &self,
        parameters: &FloatsIn<'_>,
        question: impl FnOnce(&[f64], Inference) -> gibbsfit::Result<T> + Send,
    ) -> PyResult<T> {
        let values = copied(parameters);
        run(parameters.py(), self.n_threads, |cancel| question(&values, seeded(0, cancel)))
    }
}

#[pymethods]
impl Crf {
    #[new]
    #[pyo3(signature = (structure, n_threads=None))]
    fn new(structure: &str, n_threads: Option<usize>) -> PyResult<Self> {
        let Architecture::Conditional { graph, n_features } =
            Architecture::from_json(structure).map_err(to_python)?
        else {
            return Err(PyValueError::new_err("this structure is not that of a CRF"));
        };
        Ok(Self {
            inner: gibbsfit::model::Crf::new(graph, n_features).map_err(to_python)?,
            n_threads,
        })
    }

    #[getter]
    fn structure(&self) -> String {
        Architecture::Conditional {
            graph: self.inner.graph().clone(),
            n_features: self.inner.n_features(),
        }
        .to_json()
    }

    #[getter]
    fn n_parameters(&self) -> usize {
        self.inner.n_parameters()
    }

    fn log_likelihoods<'py>(
        &self,
        parameters: FloatsIn<'py>,
        examples: Examples,
        method: &str,
        precision: Option<f64>,
    ) -> PyResult<Estimates<'py>> {
        let method = convert::method(method)?;
        let found = self.ask(&parameters, |at, inference| {
            examples.0.log_likelihoods(at, &Inference { method, precision, ..inference })
        })?;
        Ok(convert::to_estimates(parameters.py(), &found))
    }

    fn marginals<'py>(
        &self,
        parameters: FloatsIn<'py>,
        examples: Examples,
    ) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(
            parameters.py(),
            self.ask(&parameters, |at, inference| examples.0.marginals(at, &inference))?,
        ))
    }

    fn modes<'py>(
        &self,
        parameters: FloatsIn<'py>,
        examples: Examples,
    ) -> PyResult<Bound<'py, PyArray1<u8>>> {
        Ok(PyArray1::from_vec(
            parameters.py(),
            self.ask(&parameters, |at, inference| examples.0.modes(at, &inference))?,
        ))
    }
}
