//! Variable elimination: a pass forwards gives log Z, one backwards marginals, draws or the mode.

use super::order::Order;
use super::table::{Projection, offsets};
use super::{Solution, argmax};
use crate::model::{Distribution, Entries, Factors, Layout, MISSING};
use crate::{Cancel, Key, Result};

/// A factor with the given cells put in.
struct Reduced {
    scope: Vec<usize>,
    /// For each entry, its parameter and coefficient.
    sources: Vec<(usize, f64)>,
}

/// The elimination of one variable.
#[derive(Default)]
struct Bucket {
    /// The variable, then those on which it still depends.
    scope: Vec<usize>,
    factors: Vec<Reduced>,
    children: Vec<usize>,
    /// The variable's probabilities given the rest of the scope.
    conditional: Vec<f64>,
}

pub(super) struct Tree<'a> {
    layout: &'a Layout,
    given: Vec<u8>,
    buckets: Vec<Bucket>,
    /// What the factors without a free variable contribute.
    constants: Vec<(usize, f64)>,
    log_partition: f64,
}

/// Removes a table's first variable by summing or maximising. Turns the table into that
/// variable's conditional, and returns the message, in logarithms.
fn remove_first(table: &mut [f64], levels: usize, maximise: bool) -> Vec<f64> {
    let len = table.len() / levels;
    let message = (0..len).map(|at| {
        let top =
            (0..levels).map(|level| table[level * len + at]).fold(f64::NEG_INFINITY, f64::max);
        let mut total = 0.0;
        for entry in table[at..].iter_mut().step_by(len) {
            *entry = if *entry == top { 1.0 } else { (*entry - top).exp() };
            total += *entry;
        }
        table[at..].iter_mut().step_by(len).for_each(|entry| *entry /= total);
        if maximise { top } else { top + total.ln() }
    });
    message.collect()
}

impl<'a> Tree<'a> {
    pub(super) fn new(
        distribution: &'a Distribution,
        factors: &dyn Factors,
        given: Vec<u8>,
        order: &Order,
        maximise: bool,
        cancel: &Cancel,
    ) -> Result<Self> {
        let layout = distribution.layout();
        let mut steps = vec![usize::MAX; given.len() + layout.n_hidden];
        order.iter().enumerate().for_each(|(step, scope)| steps[scope[0]] = step);
        let first_step = |scope: &[usize]| scope.iter().map(|&variable| steps[variable]).min();
        let buckets =
            order.iter().map(|scope| Bucket { scope: scope.clone(), ..Bucket::default() });
        let mut tree = Self {
            layout,
            given,
            buckets: buckets.collect(),
            constants: Vec::new(),
            log_partition: 0.0,
        };
        factors.for_each_factor(&mut |scope, entries| {
            if let Some(factor) = tree.reduce(scope, entries) {
                tree.buckets[first_step(&factor.scope).unwrap_or_default()].factors.push(factor);
            }
        });
        let value = |&(parameter, coefficient): &(usize, f64)| match factors.is_forbidden(parameter)
        {
            true => f64::NEG_INFINITY,
            false => coefficient * distribution.parameters()[parameter],
        };
        tree.log_partition = tree.constants.iter().map(value).sum();
        let mut messages = vec![Vec::new(); order.len()];
        for (step, scope) in order.iter().enumerate() {
            let bucket = &tree.buckets[step];
            let (levels, len) = (layout.levels_of(scope[0]), tree.size(&scope[1..]));
            let (singles, others): (Vec<_>, Vec<_>) =
                bucket.factors.iter().partition(|it| it.scope.len() == 1);
            let mut table = Vec::with_capacity(levels * len);
            for level in 0..levels {
                table.resize(
                    (level + 1) * len,
                    singles.iter().map(|it| value(&it.sources[level])).sum(),
                );
            }
            let own =
                others.iter().map(|it| (&it.scope[..], it.sources.iter().map(value).collect()));
            let passed = bucket
                .children
                .iter()
                .map(|&it| (&order[it][1..], std::mem::take(&mut messages[it])));
            for (part, values) in own.chain(passed) {
                cancel.check()?;
                tree.projection(scope, part)
                    .spread(&mut table, &values, |entry, value| *entry += value);
            }
            messages[step] = remove_first(&mut table, levels, maximise);
            tree.buckets[step].conditional = table;
            match first_step(&scope[1..]) {
                Some(parent) => tree.buckets[parent].children.push(step),
                None => tree.log_partition += messages[step][0],
            }
        }
        Ok(tree)
    }

    /// `None` if the factor has become a constant.
    fn reduce(&mut self, scope: &[usize], entries: Entries) -> Option<Reduced> {
        let (mut free, mut axes, mut first, mut stride) = (Vec::new(), Vec::new(), 0, 1);
        for &variable in scope.iter().rev() {
            match self.given.get(variable) {
                Some(&level) if level != MISSING => first += stride * usize::from(level),
                _ => {
                    free.insert(0, variable);
                    axes.insert(0, (self.layout.levels_of(variable), stride));
                }
            }
            stride *= self.layout.levels_of(variable);
        }
        let source = |offset: usize| entries.source(first + offset, scope.len());
        if free.is_empty() {
            self.constants.push(source(0));
            return None;
        }
        Some(Reduced { scope: free, sources: offsets(&axes).into_iter().map(source).collect() })
    }

    fn size(&self, scope: &[usize]) -> usize {
        scope.iter().map(|&variable| self.layout.levels_of(variable)).product()
    }

    fn projection(&self, scope: &[usize], part: &[usize]) -> Projection {
        Projection::new(scope, part, |variable| self.layout.levels_of(variable))
    }

    /// Calls `visit` with each bucket, the joint distribution of its scope, and the marginal of
    /// its variable.
    fn for_each_joint(&self, mut visit: impl FnMut(&Bucket, &[f64], &[f64])) {
        let mut contexts = vec![vec![1.0]; self.buckets.len()];
        for (step, bucket) in self.buckets.iter().enumerate().rev() {
            let context = std::mem::take(&mut contexts[step]);
            let (mut joint, mut marginal) = (bucket.conditional.clone(), Vec::new());
            for slab in joint.chunks_exact_mut(context.len()) {
                slab.iter_mut().zip(&context).for_each(|(entry, context)| *entry *= context);
                marginal.push(slab.iter().sum());
            }
            for &child in &bucket.children {
                let part = &self.buckets[child].scope[1..];
                contexts[child] = self.projection(&bucket.scope, part).sum(&joint, self.size(part));
            }
            visit(bucket, &joint, &marginal);
        }
    }

    /// Fills in the variables from last to first, each by `choose` from its conditional.
    fn decode(&self, mut choose: impl FnMut(&mut dyn Iterator<Item = f64>) -> usize) -> Vec<u8> {
        let mut row = self.given.clone();
        row.resize(row.len() + self.layout.n_hidden, 0);
        for Bucket { scope, conditional, .. } in self.buckets.iter().rev() {
            let place = |at, &variable: &usize| {
                at * self.layout.levels_of(variable) + usize::from(row[variable])
            };
            let (at, len) = (scope[1..].iter().fold(0, place), self.size(&scope[1..]));
            row[scope[0]] = choose(&mut conditional[at..].iter().step_by(len).copied()) as u8;
        }
        row.truncate(self.given.len());
        row
    }

    /// For a tree that was built to maximise.
    pub(super) fn mode(&self) -> Vec<u8> {
        self.decode(|conditional| argmax(conditional))
    }
}

impl Solution for Tree<'_> {
    fn log_partition(&self) -> f64 {
        self.log_partition
    }

    fn marginals(&self) -> Vec<f64> {
        let mut marginals = vec![0.0; self.layout.n_cells()];
        self.layout.count(&self.given, 1.0, &mut marginals);
        self.for_each_joint(|bucket, _, marginal| {
            if bucket.scope[0] < self.given.len() {
                marginals[self.layout.cells_of(bucket.scope[0])].copy_from_slice(marginal);
            }
        });
        marginals
    }

    fn add_statistics(&self, weight: f64, out: &mut [f64]) {
        let mut add = |&(parameter, coefficient): &(usize, f64), probability: f64| {
            out[parameter] += weight * coefficient * probability;
        };
        self.constants.iter().for_each(|source| add(source, 1.0));
        self.for_each_joint(|bucket, joint, marginal| {
            for Reduced { scope, sources } in &bucket.factors {
                let summed;
                let probabilities = if scope.len() == 1 {
                    marginal
                } else {
                    summed = self.projection(&bucket.scope, scope).sum(joint, sources.len());
                    &summed
                };
                sources.iter().zip(probabilities).for_each(|(source, &it)| add(source, it));
            }
        });
    }

    fn sample(&self, n: usize, key: Key) -> Vec<u8> {
        let mut random = key.random();
        (0..n).flat_map(|_| self.decode(|conditional| random.choose(conditional))).collect()
    }
}
