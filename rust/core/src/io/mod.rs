//! Files: models, and the UAI format.

pub(crate) mod container;
mod model_file;
mod uai;

pub use model_file::{Architecture, ModelFile};
pub use uai::{Uai, write_uai};
