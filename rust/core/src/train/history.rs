//! The figures of a run, update by update.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Named columns with one entry for each update; NaN where a figure was not taken.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    len: usize,
    /// A column ends at its last figure.
    columns: BTreeMap<String, Vec<f64>>,
}

impl History {
    /// The names of the columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }

    /// A column from update `start` on.
    pub fn column(&self, name: &str, start: usize) -> Vec<f64> {
        let known = self.columns.get(name).and_then(|column| column.get(start..));
        let mut column = known.unwrap_or_default().to_vec();
        column.resize(self.len.saturating_sub(start), f64::NAN);
        column
    }

    pub(super) fn begin_update(&mut self) {
        self.len += 1;
    }

    /// Sets a figure of the latest update.
    pub(super) fn record(&mut self, name: &str, value: f64) {
        let column = match self.columns.get_mut(name) {
            Some(column) => column,
            None => self.columns.entry(name.to_owned()).or_default(),
        };
        column.resize(self.len, f64::NAN);
        if let Some(last) = column.last_mut() {
            *last = value;
        }
    }
}
