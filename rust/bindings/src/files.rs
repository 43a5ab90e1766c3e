//! Model files and UAI text.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gibbsfit::io::{Architecture, ModelFile, Uai};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{FloatsIn, RowsIn, copied, to_python, to_rows};
use crate::distribution::{Distribution, Model};

#[pyfunction]
pub fn save_model(
    path: PathBuf,
    structure: &str,
    parameters: FloatsIn<'_>,
    reference: Option<RowsIn<'_>>,
    description: String,
    arrays: BTreeMap<String, FloatsIn<'_>>,
) -> PyResult<()> {
    let mut file =
        ModelFile::new(Architecture::from_json(structure).map_err(to_python)?, copied(&parameters));
    (file.reference, file.description) = (reference.as_ref().map(copied), description);
    file.arrays = arrays.into_iter().map(|(name, values)| (name, copied(&values))).collect();
    parameters.py().detach(|| file.save(path)).map_err(to_python)
}

#[pyfunction]
pub fn load_model(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    let file = py.detach(|| ModelFile::load(path)).map_err(to_python)?;
    let as_rows = |rows: &Vec<u8>| {
        to_rows(py, rows.clone(), file.distribution().map_err(to_python)?.layout().n_visible())
    };
    let content = PyDict::new(py);
    content.set_item("reference", file.reference.as_ref().map(as_rows).transpose()?)?;
    content.set_item("structure", file.architecture.to_json())?;
    content.set_item("parameters", PyArray1::from_vec(py, file.parameters))?;
    content.set_item("description", file.description)?;
    let arrays =
        file.arrays.into_iter().map(|(name, values)| (name, PyArray1::from_vec(py, values)));
    content.set_item("arrays", arrays.collect::<BTreeMap<_, _>>())?;
    Ok(content)
}

#[derive(FromPyObject)]
pub enum Evidence {
    Text(String),
    Pairs(Vec<(usize, usize)>),
}

#[pyfunction]
pub fn read_uai(py: Python<'_>, text: &str, evidence: Option<Evidence>) -> PyResult<Distribution> {
    let read = || {
        let mut uai = Uai::parse(text)?;
        match evidence {
            Some(Evidence::Text(text)) => uai.observe(&Uai::parse_evidence(&text)?)?,
            Some(Evidence::Pairs(pairs)) => uai.observe(&pairs)?,
            None => {}
        }
        Ok((uai.structure(), uai.distribution()?))
    };
    let (structure, inner) = py.detach(read).map_err(to_python)?;
    Ok(Distribution { inner, model: Model::of(structure)?, n_threads: None })
}

#[pyfunction]
pub fn write_uai(distribution: &Distribution) -> PyResult<String> {
    gibbsfit::io::write_uai(&distribution.inner).map_err(to_python)
}
