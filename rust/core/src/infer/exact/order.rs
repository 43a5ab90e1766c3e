//! Choosing the order in which variables are eliminated, within a budget of work and memory.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use crate::model::{Factors, Layout, MISSING};

/// Most entries in all tables together: 1 GiB.
const MOST_ENTRIES: f64 = (1 << 27) as f64;
/// A variable with more neighbours would have a larger table than that on its own.
const MOST_NEIGHBOURS: usize = 26;

/// For each step, the variable eliminated followed by its neighbours at that time.
pub(super) type Order = Vec<Vec<usize>>;

#[derive(Clone)]
struct Graph<'a> {
    layout: &'a Layout,
    neighbours: Vec<BTreeSet<usize>>,
    order: Order,
    entries: f64,
    cost: f64,
}

impl Graph<'_> {
    /// `None` once the budget or the memory is exceeded.
    fn eliminate(&mut self, variable: usize, budget: f64) -> Option<()> {
        let others = std::mem::take(&mut self.neighbours[variable]);
        let clique: Vec<usize> = std::iter::once(variable).chain(others.iter().copied()).collect();
        let size: f64 = clique.iter().map(|&member| self.layout.levels_of(member) as f64).product();
        self.entries += size;
        self.cost += 600.0 + size * (14 + others.len() / 2) as f64;
        if self.entries > MOST_ENTRIES || self.cost > budget {
            return None;
        }
        for &other in &others {
            self.neighbours[other].remove(&variable);
            self.neighbours[other].extend(others.iter().filter(|&&third| third != other));
        }
        self.order.push(clique);
        Some(())
    }

    /// The number of edges that eliminating a variable would add.
    fn fill(&self, variable: usize) -> usize {
        let own = &self.neighbours[variable];
        if own.len() > MOST_NEIGHBOURS {
            return usize::MAX;
        }
        let unjoined =
            |a: &usize| own.range(a + 1..).filter(|b| !self.neighbours[*a].contains(b)).count();
        own.iter().map(unjoined).sum()
    }

    /// The order of the variables themselves, which is the best for chains and narrow grids.
    fn in_sequence(mut self, free: &[usize], budget: f64) -> Option<(Order, f64)> {
        free.iter().try_for_each(|&variable| self.eliminate(variable, budget))?;
        Some((self.order, self.cost))
    }

    fn by_least_fill(mut self, free: &[usize], budget: f64) -> Option<(Order, f64)> {
        let rank = |graph: &Self, it: usize| (graph.fill(it), graph.neighbours[it].len());
        let mut ranks = vec![None; self.neighbours.len()];
        free.iter().for_each(|&variable| ranks[variable] = Some(rank(&self, variable)));
        let mut heap: BinaryHeap<_> = free.iter().map(|&it| Reverse((ranks[it], it))).collect();
        while let Some(Reverse((queued, variable))) = heap.pop() {
            if queued != ranks[variable] {
                continue;
            }
            ranks[variable] = None;
            self.eliminate(variable, budget)?;
            let mut affected: BTreeSet<usize> = self.order.last()?[1..].iter().copied().collect();
            if queued.is_some_and(|(fill, _)| fill > 0) {
                // New edges also lower the fill of variables next to two of their ends.
                let mut seen = BTreeSet::new();
                let ends = self.order.last()?[1..].iter().map(|&end| &self.neighbours[end]);
                let around = ends.filter(|around| around.len() <= 4 * MOST_NEIGHBOURS).flatten();
                affected.extend(around.filter(|&&other| !seen.insert(other)));
            }
            for other in affected {
                ranks[other] = Some(rank(&self, other));
                heap.push(Reverse((ranks[other], other)));
            }
        }
        Some((self.order, self.cost))
    }
}

/// An order for the variables that are not given, with its cost.
pub(super) fn find(
    layout: &Layout,
    factors: &dyn Factors,
    given: &[u8],
    budget: f64,
) -> Option<(Order, f64)> {
    let is_free = |variable: &usize| given.get(*variable).is_none_or(|&level| level == MISSING);
    let n_variables = given.len() + layout.n_hidden;
    let free: Vec<usize> = (0..n_variables).filter(is_free).collect();
    // Planning must not take longer than the work that it plans.
    if free.len() as f64 * 1e4 > budget.max(1e6) {
        return None;
    }
    let (mut neighbours, mut n_factors) = (vec![BTreeSet::new(); n_variables], 0.0);
    let mut room = (2 * MOST_NEIGHBOURS * free.len()) as isize;
    factors.for_each_factor(&mut |scope, _| {
        n_factors += 1.0;
        for &a in scope.iter().filter(|it| is_free(it)) {
            for &b in scope.iter().filter(|&it| *it != a && is_free(it)) {
                room -= isize::from(room >= 0 && neighbours[a].insert(b));
            }
        }
    });
    if room < 0 {
        return None;
    }
    let graph =
        Graph { layout, neighbours, order: Vec::new(), entries: 0.0, cost: 30.0 * n_factors };
    match graph.clone().in_sequence(&free, budget) {
        Some(plain) if plain.1 < 1e4 * free.len() as f64 => Some(plain),
        Some(plain) => graph.by_least_fill(&free, plain.1).or(Some(plain)),
        None => graph.by_least_fill(&free, budget),
    }
}
