//! Exact inference: choosing the cheapest way that a model allows, before doing any of the work.

mod elimination;
mod enumeration;
mod layer;
mod order;
mod table;

pub(crate) use enumeration::Enumeration;

use crate::model::{Distribution, Form, MISSING};
use crate::{Cancel, Error, Key, Result};

/// What `method = "exact"` may cost, in nanoseconds.
pub(crate) const MOST_WORK: f64 = 4e11;

/// A distribution, given some cells, whose normaliser is known.
pub(crate) trait Solution: Send + Sync {
    /// −∞ if the given cells are impossible; the other methods then mean nothing.
    fn log_partition(&self) -> f64;
    /// The probability of every level of every visible variable.
    fn marginals(&self) -> Vec<f64>;
    /// Adds `weight` times the expected statistics.
    fn add_statistics(&self, weight: f64, out: &mut [f64]);
    fn sample(&self, n: usize, key: Key) -> Vec<u8>;
}

enum Way {
    Enumerate,
    Eliminate(order::Order),
    SumLayer,
}

pub(crate) struct Plan<'a> {
    distribution: &'a Distribution,
    given: Vec<u8>,
    way: Way,
    pub(crate) cost: f64,
}

impl<'a> Plan<'a> {
    /// `None` if every way would cost more than `budget` or need too much memory.
    pub(crate) fn new(
        distribution: &'a Distribution,
        given: Option<&[u8]>,
        budget: f64,
    ) -> Option<Self> {
        let layout = distribution.layout();
        let mut given =
            distribution.evidence(given).unwrap_or_else(|| vec![MISSING; layout.n_visible()]);
        for (level, _) in given.iter_mut().zip(layout.levels()).filter(|(_, count)| **count == 1) {
            *level = 0;
        }
        let enumerate = (Way::Enumerate, Enumeration::cost(layout, &given));
        let other = match distribution.model().form() {
            // Not worth even planning.
            _ if enumerate.1 < 3e3 => None,
            Form::Factors(factors) => order::find(layout, factors, &given, budget.min(enumerate.1))
                .map(|(order, cost)| (Way::Eliminate(order), cost)),
            Form::Rbm => Some((Way::SumLayer, layer::cost(layout, &given))),
            Form::Opaque => None,
        };
        let (way, cost) = other.filter(|other| other.1 < enumerate.1).unwrap_or(enumerate);
        (cost <= budget).then_some(Self { distribution, given, way, cost })
    }

    pub(crate) fn solve(&self, cancel: &Cancel) -> Result<Box<dyn Solution + 'a>> {
        let (distribution, given) = (self.distribution, self.given.clone());
        Ok(match (&self.way, distribution.model().form()) {
            (Way::Eliminate(order), Form::Factors(factors)) => Box::new(elimination::Tree::new(
                distribution,
                factors,
                given,
                order,
                false,
                cancel,
            )?),
            (Way::SumLayer, _) => Box::new(layer::Layer::new(distribution, given, cancel)?),
            _ => Box::new(Enumeration::new(distribution, given, cancel)?),
        })
    }

    /// The likeliest row. Hidden variables are summed, not maximised, which only enumeration can do.
    pub(crate) fn mode(&self, budget: f64, cancel: &Cancel) -> Result<Option<Vec<u8>>> {
        let (distribution, given) = (self.distribution, self.given.clone());
        let layout = distribution.layout();
        match (&self.way, distribution.model().form()) {
            (Way::Eliminate(order), Form::Factors(factors)) if layout.n_hidden == 0 => Ok(Some(
                elimination::Tree::new(distribution, factors, given, order, true, cancel)?.mode(),
            )),
            _ if Enumeration::cost(layout, &given) <= budget => {
                Ok(Some(Enumeration::new(distribution, given, cancel)?.mode()))
            }
            _ => Ok(None),
        }
    }
}

pub(crate) fn too_large(cure: &str) -> Error {
    Error::TooLarge(format!(
        "the model is too large for exact inference: neither layer has about 25 binary variables \
         or fewer, and the graph is too wide to eliminate. {cure}"
    ))
}

/// The index of the first largest value.
pub(crate) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let better = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), better).0
}

/// `n` independent indices drawn from probabilities.
fn draw_indices(probabilities: &[f64], n: usize, key: Key) -> Vec<usize> {
    let mut total = 0.0;
    let running = probabilities.iter().map(|probability| {
        total += probability;
        total
    });
    let (running, mut random): (Vec<f64>, _) = (running.collect(), key.random());
    let draw = |_| {
        let point = random.uniform() * total;
        running.partition_point(|&sum| sum < point).min(running.len() - 1)
    };
    (0..n).map(draw).collect()
}
