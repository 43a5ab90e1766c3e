//! Questions to a CRF: those of each example's own distribution.

use super::posterior::Posterior;
use super::{Effort, Estimate, Inference};
use crate::model::{Distribution, Examples, MISSING};
use crate::{Key, Result, parallel};

impl Examples {
    /// An example's own parameters are its seed, so that its answer depends on nothing else.
    fn for_each<T: Send>(
        &self,
        parameters: &[f64],
        indices: &[usize],
        inference: &Inference,
        answer: impl Fn(usize, &Distribution, Key) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        inference.check()?;
        self.crf.parameters.check(parameters)?;
        let answers = parallel::map(indices, indices.len() as f64 * 1e4, |&index| {
            inference.cancel.check()?;
            let distribution = self.distribution(parameters, index);
            distribution.layout().parameters.check(distribution.parameters())?;
            let key = distribution
                .parameters()
                .iter()
                .fold(Key(inference.seed), |key, it| key.child(it.to_bits()));
            answer(index, &distribution, key)
        });
        answers.into_iter().collect()
    }

    fn for_each_posterior<T: Send + Clone>(
        &self,
        parameters: &[f64],
        inference: &Inference,
        answer: impl Fn(Posterior<'_>) -> Result<Vec<T>> + Sync + Send,
    ) -> Result<Vec<T>> {
        let all: Vec<usize> = (0..self.len()).collect();
        let answers = self.for_each(parameters, &all, inference, |_, distribution, key| {
            let row = &vec![MISSING; distribution.layout().n_visible()];
            answer(Posterior { distribution, row, effort: Effort::EACH_ROW, inference, key })
        });
        Ok(answers?.concat())
    }

    pub(crate) fn log_likelihoods_of(
        &self,
        parameters: &[f64],
        indices: &[usize],
        effort: Effort,
        inference: &Inference,
    ) -> Result<Vec<Estimate>> {
        self.check_labelled()?;
        self.for_each(parameters, indices, inference, |index, distribution, key| {
            let labels = Some(&self.items[index].labels[..]);
            let evidence = distribution.log_sum(labels, effort, inference, key.named("labels"))?;
            Ok(Estimate::sum([
                (1.0, &evidence),
                (-1.0, &distribution.log_sum(None, effort, inference, key)?),
            ]))
        })
    }

    /// The log-probability of each example's labels given its features, gaps summed out.
    pub fn log_likelihoods(
        &self,
        parameters: &[f64],
        inference: &Inference,
    ) -> Result<Vec<Estimate>> {
        let all: Vec<usize> = (0..self.len()).collect();
        self.log_likelihoods_of(parameters, &all, Effort::EACH_ROW, inference)
    }

    /// The probability of every level of every label, example by example.
    pub fn marginals(&self, parameters: &[f64], inference: &Inference) -> Result<Vec<f64>> {
        self.for_each_posterior(parameters, inference, |posterior| posterior.marginals())
    }

    /// The likeliest labels, example by example; the best found, where inference is not exact.
    pub fn modes(&self, parameters: &[f64], inference: &Inference) -> Result<Vec<u8>> {
        self.for_each_posterior(parameters, inference, |posterior| posterior.mode())
    }
}
