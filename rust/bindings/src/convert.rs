//! Arrays, errors and estimates on their way between Python and the crate.

use gibbsfit::{Cancel, Error, Estimate, Inference, Method};
use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{
    Element, PyArray, PyArray1, PyArray2, PyReadonlyArray, PyReadonlyArray1, PyReadonlyArray2,
};
use pyo3::exceptions::{
    PyFloatingPointError, PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;
pub type Rows<'py> = Bound<'py, PyArray2<u8>>;
pub type FloatsIn<'py> = PyReadonlyArray1<'py, f64>;
pub type RowsIn<'py> = PyReadonlyArray2<'py, u8>;
pub type Estimates<'py> = (Floats<'py>, Floats<'py>, &'static str, Option<String>);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::InvalidInput(message) => PyValueError::new_err(message),
        Error::TooLarge(message) => PyMemoryError::new_err(message),
        Error::Diverged(message) => PyFloatingPointError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Io(error) => error.into(),
        Error::External(error) => error
            .downcast()
            .map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |own| *own),
        other => PyRuntimeError::new_err(other.to_string()),
    }
}

/// Carries a Python exception through the crate and out again.
pub fn from_python(error: PyErr) -> Error {
    Error::External(Box::new(error))
}

/// A copy in row-major order, which no other Python thread can change under the crate's hands.
pub fn copied<T: Element + Copy, D: Dimension>(array: &PyReadonlyArray<'_, T, D>) -> Vec<T> {
    let view = array.as_array();
    view.as_slice().map_or_else(|| view.iter().copied().collect(), <[T]>::to_vec)
}

pub fn check_width<T: Element>(rows: &PyReadonlyArray2<'_, T>, width: usize) -> PyResult<()> {
    match rows.shape()[1] {
        found if found == width => Ok(()),
        found => Err(PyValueError::new_err(format!(
            "the rows have {found} columns, but the model has {width} variables"
        ))),
    }
}

pub fn copied_rows(rows: &RowsIn<'_>, width: usize) -> PyResult<Vec<u8>> {
    check_width(rows, width).map(|()| copied(rows))
}

pub fn indices<D: Dimension>(array: &PyReadonlyArray<'_, i64, D>) -> PyResult<Vec<usize>> {
    let index = |value: i64| {
        usize::try_from(value)
            .map_err(|_| PyValueError::new_err(format!("index {value} is negative")))
    };
    copied(array).into_iter().map(index).collect()
}

pub fn shaped<T: Element, D: numpy::ndarray::IntoDimension>(
    py: Python<'_>,
    values: Vec<T>,
    shape: D,
) -> PyResult<Bound<'_, PyArray<T, D::Dim>>> {
    PyArray1::from_vec(py, values).reshape(shape)
}

pub fn to_rows(py: Python<'_>, cells: Vec<u8>, width: usize) -> PyResult<Rows<'_>> {
    let n_rows = cells.len() / width;
    shaped(py, cells, [n_rows, width])
}

pub fn seeded(seed: u64, cancel: &Cancel) -> Inference {
    Inference { seed, cancel: cancel.clone(), ..Inference::default() }
}

pub fn method(name: &str) -> PyResult<Method> {
    let unknown = |_| {
        PyValueError::new_err(format!(
            "method is {name:?}; it must be \"auto\", \"exact\" or \"anneal\""
        ))
    };
    serde_json::from_value(name.into()).map_err(unknown)
}

pub fn method_name(is_exact: bool) -> &'static str {
    if is_exact { "exact" } else { "anneal" }
}

pub fn to_estimates<'py>(py: Python<'py>, estimates: &[Estimate]) -> Estimates<'py> {
    (
        PyArray1::from_iter(py, estimates.iter().map(|it| it.value)),
        PyArray1::from_iter(py, estimates.iter().map(|it| it.stderr)),
        method_name(estimates.iter().all(|it| it.method == Method::Exact)),
        estimates.iter().find_map(|it| it.advice.clone()),
    )
}
