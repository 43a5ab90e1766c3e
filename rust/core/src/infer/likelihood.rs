//! Normalisers and likelihoods, with gaps summed out.

use super::exact::{MOST_WORK, Plan, too_large};
use super::{Effort, Estimate, Inference, Method, annealed};
use crate::model::{Distribution, MISSING, shares};
use crate::{Key, Result, parallel};

impl Distribution {
    /// The logarithm of the summed potentials of all rows that agree with `given`.
    pub(crate) fn log_sum(
        &self,
        given: Option<&[u8]>,
        effort: Effort,
        inference: &Inference,
        key: Key,
    ) -> Result<Estimate> {
        inference.cancel.check()?;
        if let Some(row) = given.filter(|row| !row.contains(&MISSING)) {
            return Ok(Estimate::exact(self.model().log_potential(self.parameters(), row)));
        }
        let plan = match inference.method {
            Method::Auto => Plan::new(self, given, effort.exact),
            Method::Exact => Plan::new(self, given, MOST_WORK)
                .map(Some)
                .ok_or_else(|| too_large("Use annealing"))?,
            Method::Anneal => None,
        };
        match plan {
            Some(plan) => Ok(Estimate::exact(plan.solve(&inference.cancel)?.log_partition())),
            None => Ok(annealed::calibrate(self, given, effort, inference, key)?.estimate),
        }
    }

    /// log Z.
    pub fn log_partition(&self, inference: &Inference) -> Result<Estimate> {
        inference.check()?;
        let estimate = self.log_sum(None, Effort::ONCE, inference, inference.key("log Z"))?;
        if estimate.value == f64::NEG_INFINITY {
            return Err(super::posterior::impossible(estimate.method));
        }
        Ok(estimate)
    }

    /// Each row's unnormalised log-probability, its gaps summed out. Where that takes annealing,
    /// the row itself is the seed, so that its value depends on nothing else.
    pub fn log_evidence(&self, rows: &[u8], inference: &Inference) -> Result<Vec<Estimate>> {
        inference.check()?;
        let layout = self.layout();
        let n_rows = layout.check_rows(rows, true)?;
        let work =
            n_rows as f64 * if rows.contains(&MISSING) { 1e5 } else { 4.0 * layout.sweep_cost };
        let each = |row| self.log_sum(Some(row), Effort::EACH_ROW, inference, Key(0).named(row));
        parallel::map(rows.chunks_exact(layout.n_visible()), work, each).into_iter().collect()
    }

    /// The mean log-probability of rows, in nats.
    pub fn log_likelihood(&self, rows: &[u8], inference: &Inference) -> Result<Estimate> {
        let evidence = self.log_evidence(rows, inference)?;
        let (shares, log_partition) =
            (shares(None, evidence.len())?, self.log_partition(inference)?);
        Ok(Estimate::sum(shares.into_iter().zip(&evidence).chain([(-1.0, &log_partition)])))
    }
}
