//! The general Markov random field: tables of any order, tied or not, with potentials of zero.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::plain::with_level_zero;
use super::scan::{Group, Sites, kernel_by_scan};
use super::structure::Lists;
use super::{
    Entries, Factor, Factors, Form, Kernel, Layout, MISSING, Margins, Model, ParameterLayout, Table,
};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::kernel::{Isa, LANES, Lanes, Matrix};
use crate::limits::check_parameters;

/// The log-potential that the sampler sees in place of a zero. Nothing enters such a state at
/// β = 1, yet a chain that starts in one finds its way out, and annealing brings it in gradually.
pub(crate) const LOG_ZERO: f64 = -1000.0;

pub(crate) struct Mrf {
    layout: Layout,
    /// For each factor, its variables with their strides in the table.
    scopes: Lists<(usize, usize)>,
    /// For each factor, where its table starts.
    starts: Vec<usize>,
    /// For each variable, its factors with its stride in each.
    incident: Lists<(usize, usize)>,
    /// Empty if there are no potentials of zero.
    forbidden: Vec<bool>,
}

/// The first factor that uses each table, and how many do.
fn table_uses<'a>(levels: &[usize], factors: &'a [Factor]) -> Result<Vec<(&'a Factor, usize)>> {
    let mut uses: Vec<Option<(&Factor, usize)>> = vec![None; factors.len()];
    let shape = |factor: &'a Factor| factor.scope.iter().map(|&variable| levels[variable]);
    for factor in factors {
        let Factor { scope, table } = factor;
        ensure!(!scope.is_empty(), "a factor needs at least one variable");
        ensure!(
            scope.iter().all(|&variable| variable < levels.len()),
            "the factor on {scope:?} names a variable past the last, {}",
            levels.len() - 1
        );
        let distinct = scope.iter().collect::<HashSet<_>>().len();
        ensure!(distinct == scope.len(), "the factor on {scope:?} names a variable twice");
        ensure!(*table < uses.len(), "tables must be numbered from 0 without holes; got {table}");
        let (first, count) = uses[*table].get_or_insert((factor, 0));
        ensure!(
            shape(first).eq(shape(factor)),
            "the factors on {:?} and {scope:?} are tied, but their variables' levels differ",
            first.scope
        );
        *count += 1;
    }
    let n_tables = uses.iter().flatten().count();
    let uses: Option<Vec<_>> = uses.into_iter().take(n_tables).collect();
    let uses = uses.ok_or_else(|| invalid!("tables must be numbered from 0 without holes"))?;
    ensure!(
        uses.is_sorted_by_key(|(factor, _)| factor.scope.len() > 1),
        "the tables of single variables must have the lowest numbers"
    );
    let sizes = uses.iter().map(|(factor, _)| shape(factor).map(|it| it as f64).product::<f64>());
    check_parameters(sizes.sum())?;
    Ok(uses)
}

/// Where each table lies, and how the optimiser should see them.
fn arrange(levels: &[usize], factors: &[Factor]) -> Result<(Vec<Range<usize>>, ParameterLayout)> {
    let uses = table_uses(levels, factors)?;
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (factor, _) in &uses {
        let start = ranges.last().map_or(0, |last| last.end);
        ranges.push(start..start + factor.scope.iter().map(|&it| levels[it]).product::<usize>());
    }
    let mut unary_table = vec![None; levels.len()];
    for factor in factors.iter().filter(|factor| factor.scope.len() == 1) {
        unary_table[factor.scope[0]].get_or_insert(factor.table);
    }
    let (mut n_unary, mut tables) = (0, Vec::new());
    for (&(factor, count), range) in uses.iter().zip(&ranges) {
        match factor.scope[..] {
            [_] => n_unary = range.end,
            [i, j] if unary_table[i].is_some() && unary_table[j].is_some() => {
                let [a, b] = [i, j].map(|variable| unary_table[variable].unwrap_or_default());
                let scale = count as f64 / (uses[a].1 * uses[b].1) as f64;
                let margins = Margins { rows: ranges[a].start, columns: ranges[b].start, scale };
                // A table tied across variables with margins of their own has no single margin.
                let margins =
                    (count <= 4 * uses[a].1.min(uses[b].1) && scale <= 1.0).then_some(margins);
                tables.push(Table {
                    n_rows: levels[i],
                    n_columns: levels[j],
                    margins,
                    is_one_edge: true,
                });
            }
            _ => tables.push(Table::without_margins(range.len(), true)),
        }
    }
    Ok((ranges, ParameterLayout::new(n_unary, tables)))
}

impl Mrf {
    pub(crate) fn new(levels: Vec<usize>, factors: &[Factor], zeros: &[usize]) -> Result<Self> {
        let mut layout = Layout::of_variables(levels)?;
        let (ranges, parameters) = arrange(layout.levels(), factors)?;
        let (mut scopes, mut incident) = (Vec::new(), Vec::new());
        for (index, factor) in factors.iter().enumerate() {
            let mut stride = ranges[factor.table].len();
            for &variable in &factor.scope {
                stride /= layout.levels()[variable];
                scopes.push((index, (variable, stride)));
                incident.push((variable, (index, stride)));
                layout.sweep_cost += 0.5 * layout.levels()[variable] as f64;
            }
        }
        layout.sweep_cost += 2.0 * layout.n_cells() as f64;
        let mut forbidden = vec![false; if zeros.is_empty() { 0 } else { parameters.len }];
        for &index in zeros {
            ensure!(index < forbidden.len(), "forbidden entry {index} is past the last parameter");
            forbidden[index] = true;
        }
        layout.parameters = parameters;
        layout.has_zeros = !zeros.is_empty();
        let mut mrf = Self {
            scopes: Lists::new(factors.len(), scopes),
            starts: factors.iter().map(|factor| ranges[factor.table].start).collect(),
            incident: Lists::new(layout.n_visible(), incident),
            layout,
            forbidden,
        };
        mrf.layout.fixed = mrf.fixed_variables();
        Ok(mrf)
    }

    /// Where the tables of a variable alone start.
    fn unary_tables(&self, variable: usize) -> impl Iterator<Item = usize> + '_ {
        let factors = self.incident.of(variable).iter().map(|&(factor, _)| factor);
        factors
            .filter(|&factor| self.scopes.of(factor).len() == 1)
            .map(|factor| self.starts[factor])
    }

    fn fixed_variables(&self) -> Option<Vec<u8>> {
        if self.forbidden.is_empty() {
            return None;
        }
        let only_level = |(variable, &count): (usize, &usize)| {
            let mut allowed = (0..count).filter(|level| {
                self.unary_tables(variable).all(|start| !self.forbidden[start + level])
            });
            allowed.next().filter(|_| allowed.next().is_none()).map_or(MISSING, |level| level as u8)
        };
        let fixed: Vec<u8> = self.layout.levels().iter().enumerate().map(only_level).collect();
        fixed.iter().any(|&level| level != MISSING).then_some(fixed)
    }

    /// The parameter that a row picks from a factor.
    #[inline(always)]
    fn entry(&self, factor: usize, row: &[u8]) -> usize {
        let scope = self.scopes.of(factor).iter();
        scope.fold(self.starts[factor], |at, &(site, stride)| at + stride * usize::from(row[site]))
    }

    fn entries<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        (0..self.starts.len()).map(|factor| self.entry(factor, row))
    }
}

impl Model for Mrf {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64 {
        let value = |at| if self.is_forbidden(at) { f64::NEG_INFINITY } else { parameters[at] };
        self.entries(row).map(value).sum()
    }

    fn add_statistics(&self, rows: &[u8], weights: &[f64], _: &Matrix, out: &mut [f64]) {
        for (row, weight) in rows.chunks_exact(self.layout.n_visible()).zip(weights) {
            self.entries(row).for_each(|entry| out[entry] += weight);
        }
    }

    fn add_logit_gradient(&self, rows: &[u8], _: &Matrix, residuals: &Matrix, out: &mut [f64]) {
        for (index, row) in rows.chunks_exact(self.layout.n_visible()).enumerate() {
            for (site, &level) in row.iter().enumerate() {
                let own = &residuals.values(index)[self.layout.units_of(site)];
                for &(factor, stride) in self.incident.of(site) {
                    let first = self.entry(factor, row) - stride * usize::from(level);
                    for (level, residual) in with_level_zero(own).enumerate() {
                        out[first + level * stride] += residual;
                    }
                }
            }
        }
    }

    fn pack(self: Arc<Self>, parameters: &Arc<Vec<f64>>) -> Box<dyn Kernel> {
        let value = |(at, &value)| if self.is_forbidden(at) { LOG_ZERO } else { value };
        let values = parameters.iter().enumerate().map(value).collect();
        Box::new(MrfKernel { model: self, values })
    }

    fn set_marginals(&self, log_probabilities: &[f64], parameters: &mut [f64]) {
        // A tied table takes the mean over its variables.
        let mut counts = vec![0.0; self.layout.parameters.n_unary];
        for variable in 0..self.layout.n_visible() {
            let Some(start) = self.unary_tables(variable).next() else { continue };
            for (at, value) in (start..).zip(&log_probabilities[self.layout.cells_of(variable)]) {
                counts[at] += 1.0;
                parameters[at] += (value - parameters[at]) / counts[at];
            }
        }
    }

    fn form(&self) -> Form<'_> {
        Form::Factors(self)
    }
}

impl Factors for Mrf {
    fn for_each_factor(&self, visit: &mut dyn FnMut(&[usize], Entries)) {
        let mut scope = Vec::new();
        for (factor, &start) in self.starts.iter().enumerate() {
            scope.clear();
            scope.extend(self.scopes.of(factor).iter().map(|&(variable, _)| variable));
            visit(&scope, Entries::Table(start));
        }
    }

    fn is_forbidden(&self, parameter: usize) -> bool {
        self.forbidden.get(parameter).is_some_and(|&forbidden| forbidden)
    }
}

struct MrfKernel {
    model: Arc<Mrf>,
    values: Vec<f64>,
}

impl MrfKernel {
    fn scores(&self, rows: &[u8], scores: &mut [f64]) {
        let width = self.layout().n_visible();
        for (rows, scores) in rows.chunks(LANES * width).zip(scores.chunks_mut(LANES)) {
            let mut sums = [0.0; LANES];
            crate::kernel::vectorised!(|_| {
                let levels = crate::kernel::columns::load(rows, width);
                for factor in 0..self.model.starts.len() {
                    for (sum, at) in sums.iter_mut().zip(self.places(factor, width, &levels)) {
                        *sum += self.values[at as usize];
                    }
                }
            });
            scores.copy_from_slice(&sums[..scores.len()]);
        }
    }

    /// The entry that each particle picks from a factor, with `site` taken to be at level 0.
    #[inline(always)]
    fn places(&self, factor: usize, site: usize, levels: &[Lanes]) -> [u32; LANES] {
        let mut places = [self.model.starts[factor] as u32; LANES];
        for &(other, stride) in self.model.scopes.of(factor) {
            if other != site {
                let level = levels[other];
                for (lane, place) in places.iter_mut().enumerate() {
                    *place += stride as u32 * level.level(lane);
                }
            }
        }
        places
    }
}

impl Sites for MrfKernel {
    type Cache = ();

    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.model.layout
    }

    fn cache(&self, _: &[Lanes]) {}

    #[inline(always)]
    fn site_logits(&self, isa: Isa, site: usize, group: &Group<()>, out: &mut [Lanes]) {
        // Up to here, masking every level of a neighbour beats looking up each particle's.
        const FEW_LEVELS: usize = 8;
        let levels = self.layout().levels();
        out.fill(Lanes::ZERO);
        for &(factor, stride) in self.model.incident.of(site) {
            let start = self.model.starts[factor];
            let logit = |at: usize, unit: usize| {
                (self.values[at + (unit + 1) * stride] - self.values[at]) as f32
            };
            match *self.model.scopes.of(factor) {
                [_] => {
                    for (unit, out) in out.iter_mut().enumerate() {
                        *out += Lanes::splat(logit(start, unit));
                    }
                }
                [first, second] if levels[first.0].max(levels[second.0]) <= FEW_LEVELS => {
                    let (other, step) = if first.0 == site { second } else { first };
                    for level in 0..levels[other] {
                        let there = group.levels[other].is(level);
                        for (unit, out) in out.iter_mut().enumerate() {
                            let logit = Lanes::splat(logit(start + level * step, unit));
                            *out = isa.add_exact_product(*out, there, logit);
                        }
                    }
                }
                _ => {
                    for (lane, at) in
                        self.places(factor, site, &group.levels).into_iter().enumerate()
                    {
                        for (unit, out) in out.iter_mut().enumerate() {
                            out.0[lane] += logit(at as usize, unit);
                        }
                    }
                }
            }
        }
    }
}

kernel_by_scan!(MrfKernel);
