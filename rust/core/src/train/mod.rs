//! The training loop that serves every model and every learner.

mod batches;
mod checkpoint;
mod conditional;
mod dataset;
mod driver;
mod epochs;
mod history;
mod joint;
mod monitor;
mod peers;
mod prior;
mod problem;
mod schedule;
mod settings;
mod trainer;

pub use dataset::Dataset;
pub use history::History;
pub use peers::Peers;
pub use settings::{Extras, Init, Settings};
pub use trainer::Trainer;
