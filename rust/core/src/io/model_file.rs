//! The model file, which the crate and the Python package share.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::container::Container;
use crate::Result;
use crate::error::{ensure, invalid};
use crate::model::{Crf, CrfGraph, Distribution, Structure};

const KIND: &str = "model";
const ARRAY_PREFIX: &str = "arrays/";

/// The description of a joint or a conditional model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Architecture {
    /// A model of whole rows.
    Joint(Structure),
    /// A CRF.
    Conditional {
        /// How the labels are joined.
        graph: CrfGraph,
        /// The length of a row of features.
        n_features: usize,
    },
}

impl Architecture {
    /// From JSON with a `"kind"`: that of a [`Structure`], or `"crf"`.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Kind {
            kind: String,
        }
        #[derive(Deserialize)]
        struct Conditional {
            graph: CrfGraph,
            n_features: usize,
        }
        let parsed = serde_json::from_str(text).and_then(|Kind { kind }| match &kind[..] {
            "crf" => serde_json::from_str(text)
                .map(|Conditional { graph, n_features }| Self::Conditional { graph, n_features }),
            _ => serde_json::from_str(text).map(Self::Joint),
        });
        parsed.map_err(|error| invalid!("the model's structure is invalid: {error}"))
    }

    /// The inverse of [`Self::from_json`].
    pub fn to_json(&self) -> String {
        match self {
            Self::Joint(structure) => serde_json::json!(structure),
            Self::Conditional { graph, n_features } => {
                serde_json::json!({"kind": "crf", "graph": graph, "n_features": n_features})
            }
        }
        .to_string()
    }
}

/// The content of a model file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelFile {
    /// The model.
    pub architecture: Architecture,
    /// Its parameters.
    pub parameters: Vec<f64>,
    /// Typical rows, end to end.
    pub reference: Option<Vec<u8>>,
    /// Any text. Python keeps names, levels and settings here, as JSON.
    pub description: String,
    /// Any other numbers. Python keeps the history here.
    pub arrays: BTreeMap<String, Vec<f64>>,
}

impl ModelFile {
    /// A file with nothing but a model and its parameters.
    pub fn new(architecture: Architecture, parameters: Vec<f64>) -> Self {
        Self {
            architecture,
            parameters,
            reference: None,
            description: String::new(),
            arrays: BTreeMap::new(),
        }
    }

    /// The joint distribution in the file.
    pub fn distribution(&self) -> Result<Distribution> {
        let Architecture::Joint(structure) = &self.architecture else {
            return Err(invalid!(
                "the file holds a CRF, which has a distribution only for given features"
            ));
        };
        Distribution::new(structure.build()?, self.parameters.clone())?
            .with_reference(self.reference.clone().unwrap_or_default())
    }

    /// Checks that the parts fit together, and returns the length of a row.
    fn check(&self) -> Result<usize> {
        let Architecture::Conditional { graph, n_features } = &self.architecture else {
            return Ok(self.distribution()?.layout().n_visible());
        };
        ensure!(self.reference.is_none(), "a CRF has no reference rows");
        Crf::new(graph.clone(), *n_features)?.parameters.check(&self.parameters).map(|()| 1)
    }

    /// Writes the file, replacing an old one atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (width, mut container) = (self.check()?, Container::new(KIND));
        container.set_text("structure", self.architecture.to_json());
        container.set_text("description", self.description.clone());
        container.set_floats("parameters", &self.parameters);
        if let Some(rows) = &self.reference {
            container.set_bytes("reference", vec![rows.len() / width, width], rows.clone());
        }
        self.arrays.iter().for_each(|(name, values)| {
            container.set_floats(&format!("{ARRAY_PREFIX}{name}"), values)
        });
        container.write(path.as_ref())
    }

    /// Reads a file. One that is truncated, damaged, foreign or of a newer format is refused.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let container = Container::read(path.as_ref(), KIND)?;
        let arrays = container.tensor_names().filter_map(|name| {
            name.strip_prefix(ARRAY_PREFIX)
                .map(|short| Ok((short.to_owned(), container.floats(name)?)))
        });
        let file = Self {
            architecture: Architecture::from_json(container.text("structure")?)?,
            parameters: container.floats("parameters")?,
            reference: container.bytes("reference").ok().map(|(_, rows)| rows.to_vec()),
            description: container.text("description")?.to_owned(),
            arrays: arrays.collect::<Result<_>>()?,
        };
        file.check()?;
        Ok(file)
    }
}
