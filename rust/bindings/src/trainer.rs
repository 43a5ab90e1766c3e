//! Data sets and training runs, and the calls back into Python that a run may make.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use gibbsfit::learn::{self, Learner, Report};
use gibbsfit::train::Peers;
use gibbsfit::{Extras, Settings};
use numpy::{PyArray1, PyArray2, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::convert::{
    Floats, FloatsIn, Rows, RowsIn, check_width, copied, from_python, to_python, to_rows,
};
use crate::crf::Examples;
use crate::distribution::{Distribution, Model};
use crate::threads::run;

#[pyclass(frozen, from_py_object, module = "gibbsfit._native")]
#[derive(Clone)]
pub struct Dataset(gibbsfit::Dataset);

#[pymethods]
impl Dataset {
    // These keep the GIL and read the array in place: a copy would double the memory.
    #[new]
    #[pyo3(signature = (model, rows, weights=None))]
    fn new(model: &Model, rows: RowsIn<'_>, weights: Option<FloatsIn<'_>>) -> PyResult<Self> {
        let (layout, weights) = (model.inner.layout(), weights.as_ref().map(copied));
        check_width(&rows, layout.n_visible())?;
        let cells = rows.as_array();
        let cells = cells.as_standard_layout();
        gibbsfit::Dataset::new(layout, cells.as_slice().unwrap_or_default(), weights.as_deref())
            .map(Self)
            .map_err(to_python)
    }

    #[staticmethod]
    #[pyo3(signature = (model, probabilities, weights=None))]
    fn from_probabilities(
        model: &Model,
        probabilities: PyReadonlyArray2<'_, f32>,
        weights: Option<FloatsIn<'_>>,
    ) -> PyResult<Self> {
        let (layout, weights) = (model.inner.layout(), weights.as_ref().map(copied));
        check_width(&probabilities, layout.n_visible())?;
        let cells = probabilities.as_array();
        let cells = cells.as_standard_layout();
        gibbsfit::Dataset::from_probabilities(
            layout,
            cells.as_slice().unwrap_or_default(),
            weights.as_deref(),
        )
        .map(Self)
        .map_err(to_python)
    }
}

#[pyfunction]
#[pyo3(signature = (rows, identity, n_threads=None))]
pub fn sequence_weights(
    rows: RowsIn<'_>,
    identity: f64,
    n_threads: Option<usize>,
) -> PyResult<Floats<'_>> {
    let (cells, width) = (copied(&rows), rows.shape()[1]);
    Ok(PyArray1::from_vec(
        rows.py(),
        run(rows.py(), n_threads, |cancel| {
            gibbsfit::sequence_weights(&cells, width, identity, cancel)
        })?,
    ))
}

#[pyclass(frozen, get_all, module = "gibbsfit._native")]
pub struct Step {
    distribution: Distribution,
    rows: Py<PyArray2<u8>>,
    weights: Py<PyArray1<f64>>,
    update: u64,
    seed: u64,
}

/// Copies what a Python function returned, which must be as long as `out`.
fn take_vector(returned: &Bound<'_, PyAny>, out: &mut [f64], what: &str) -> PyResult<()> {
    let values = copied(&returned.extract::<FloatsIn<'_>>()?);
    if values.len() != out.len() {
        return Err(PyValueError::new_err(format!(
            "{what} returned {} values, but {} are needed",
            values.len(),
            out.len()
        )));
    }
    out.copy_from_slice(&values);
    Ok(())
}

struct PythonLearner {
    gradient: Py<PyAny>,
    model: Model,
    n_threads: Option<usize>,
}

impl Learner for PythonLearner {
    fn gradient(
        &mut self,
        step: &learn::Step<'_>,
        gradient: &mut [f64],
    ) -> gibbsfit::Result<Report> {
        let called = Python::attach(|py| {
            let distribution = Distribution {
                inner: step.distribution.clone(),
                model: self.model.clone(),
                n_threads: self.n_threads,
            };
            let rows = to_rows(py, step.batch.rows.clone(), distribution.width())?.unbind();
            let weights = PyArray1::from_slice(py, &step.batch.weights).unbind();
            let step = Step { distribution, rows, weights, update: step.update, seed: step.key.0 };
            take_vector(&self.gradient.bind(py).call1((step,))?, gradient, "the learner's gradient")
        });
        called.map(|()| Report::default()).map_err(from_python)
    }
}

struct PythonPeers(Py<PyAny>);

impl Peers for PythonPeers {
    fn sum(&mut self, values: &mut [f64]) -> gibbsfit::Result<()> {
        Python::attach(|py| {
            take_vector(
                &self.0.bind(py).call1((PyArray1::from_slice(py, values),))?,
                values,
                "all_reduce",
            )
        })
        .map_err(from_python)
    }
}

#[derive(FromPyObject)]
enum Data {
    Rows(Dataset),
    Examples(Examples),
}

#[pyclass(module = "gibbsfit._native")]
pub struct Trainer {
    /// The mutex only makes the class `Sync`; Python's borrow checks already keep calls apart.
    inner: Mutex<gibbsfit::Trainer>,
    width: usize,
    n_threads: Option<usize>,
}

impl Trainer {
    fn inner(&self) -> MutexGuard<'_, gibbsfit::Trainer> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Trainer {
    #[new]
    #[pyo3(signature = (model, data, settings, validation=None, start=None, gradient=None, all_reduce=None, n_threads=None))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        model: &Bound<'_, PyAny>,
        data: Data,
        settings: &str,
        validation: Option<Data>,
        start: Option<FloatsIn<'_>>,
        gradient: Option<Py<PyAny>>,
        all_reduce: Option<Py<PyAny>>,
        n_threads: Option<usize>,
    ) -> PyResult<Self> {
        let settings: Settings = serde_json::from_str(settings)
            .map_err(|error| PyValueError::new_err(format!("a setting is invalid: {error}")))?;
        let (py, start) = (model.py(), start.as_ref().map(copied));
        let peers = all_reduce.map(|sum| Box::new(PythonPeers(sum)) as Box<dyn Peers>);
        let (rows_validation, examples_validation) = match validation {
            Some(Data::Rows(rows)) => (Some(rows.0), None),
            Some(Data::Examples(examples)) => (None, Some(examples.0)),
            None => (None, None),
        };
        let (inner, width) = match data {
            Data::Rows(data) if examples_validation.is_none() => {
                let model: Model = model.extract()?;
                let (inner, width) = (Arc::clone(&model.inner), model.inner.layout().n_visible());
                let learner = gradient.map(|gradient| {
                    Box::new(PythonLearner { gradient, model, n_threads }) as Box<dyn Learner>
                });
                let extras = Extras { validation: rows_validation, start, learner, peers };
                (
                    run(py, n_threads, |_| {
                        gibbsfit::Trainer::new(inner, data.0, settings, extras)
                    })?,
                    width,
                )
            }
            Data::Examples(_) if gradient.is_some() => {
                return Err(PyValueError::new_err(
                    "a CRF needs a learner for each example, so it takes only the built-in ones",
                ));
            }
            Data::Examples(examples) if rows_validation.is_none() => {
                let extras =
                    Extras { validation: examples_validation, start, learner: None, peers };
                (
                    run(py, n_threads, |_| {
                        gibbsfit::Trainer::conditional(examples.0, settings, extras)
                    })?,
                    1,
                )
            }
            _ => {
                return Err(PyTypeError::new_err(
                    "the training and the validation data must be of one kind",
                ));
            }
        };
        Ok(Self { inner: Mutex::new(inner), width, n_threads })
    }

    #[pyo3(signature = (seconds, max_updates=None))]
    fn run(&mut self, py: Python<'_>, seconds: f64, max_updates: Option<u64>) -> PyResult<bool> {
        run(py, self.n_threads, |cancel| {
            let (mut trainer, began) = (self.inner(), Instant::now());
            for _ in 0..max_updates.unwrap_or(u64::MAX) {
                if trainer.update(cancel)? || began.elapsed().as_secs_f64() >= seconds {
                    break;
                }
            }
            Ok(trainer.stop_reason().is_some())
        })
    }

    fn feed(&mut self, py: Python<'_>, data: Data) -> PyResult<()> {
        run(py, self.n_threads, |_| match data {
            Data::Rows(rows) => self.inner().feed(rows.0),
            Data::Examples(examples) => self.inner().feed_examples(examples.0),
        })
    }

    fn stop(&mut self, reason: &str) {
        self.inner().stop(reason);
    }

    #[pyo3(signature = (start=0))]
    fn history<'py>(&self, py: Python<'py>, start: usize) -> BTreeMap<String, Floats<'py>> {
        let trainer = self.inner();
        let history = trainer.history();
        history
            .names()
            .map(|name| (name.to_owned(), PyArray1::from_vec(py, history.column(name, start))))
            .collect()
    }

    fn parameters<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_vec(py, self.inner().parameters())
    }

    fn reference<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Rows<'py>>> {
        let rows = run(py, self.n_threads, |_| Ok(self.inner().reference()))?;
        rows.map(|rows| to_rows(py, rows, self.width)).transpose()
    }

    fn save(&mut self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.inner().save(path)).map_err(to_python)
    }

    fn resume(&mut self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.inner().resume(path)).map_err(to_python)
    }

    #[getter]
    fn n_updates(&self) -> u64 {
        self.inner().n_updates()
    }

    #[getter]
    fn progress(&self) -> Option<f64> {
        self.inner().progress()
    }

    #[getter]
    fn stop_reason(&self) -> Option<String> {
        self.inner().stop_reason().map(str::to_owned)
    }

    #[getter]
    fn l2(&self) -> f64 {
        self.inner().l2()
    }
}
