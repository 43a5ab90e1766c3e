//! The dense pairwise model of categorical variables.

mod kernel;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::plain::with_level_zero;
use super::{Entries, Factors, Form, Kernel, Layout, Model, ParameterLayout, Table};
use crate::kernel::{Matrix, columns, vectorised};
use crate::limits::check_parameters;
use crate::{Result, parallel};

pub(super) struct Potts {
    layout: Layout,
    /// Where the tables of the pairs (i, i + 1), (i, i + 2), … start.
    first_tables: Vec<usize>,
}

/// Eight units of one variable. The 20 units of a protein site take three.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
struct Eight([f32; 8]);

impl Eight {
    const ZERO: Self = Self([0.0; 8]);

    #[inline(always)]
    fn add(&mut self, other: Self) {
        for unit in 0..8 {
            self.0[unit] += other.0[unit];
        }
    }
}

impl Potts {
    pub(super) fn new(levels: Vec<usize>) -> Result<Self> {
        let mut layout = Layout::of_variables(levels)?;
        let (width, n_cells) = (layout.n_visible(), layout.n_cells());
        let squares: f64 = layout.levels().iter().map(|&count| (count * count) as f64).sum();
        check_parameters(n_cells as f64 + ((n_cells as f64).powi(2) - squares) / 2.0)?;
        let (mut tables, mut first_tables) = (Vec::new(), vec![n_cells]);
        for i in 0..width {
            let own = layout.cells_of(i);
            first_tables.push(first_tables[i] + own.len() * (n_cells - own.end));
            tables.extend(
                (i + 1..width).map(|j| Table::between(own.clone(), layout.cells_of(j), true)),
            );
        }
        layout.parameters = ParameterLayout::new(n_cells, tables);
        layout.sweep_cost =
            width as f64 * (width as f64 + n_cells as f64 / 10.0) + 2.0 * n_cells as f64;
        Ok(Self { layout, first_tables })
    }

    /// The table of the pair i < j.
    #[inline(always)]
    fn table(&self, i: usize, j: usize) -> Range<usize> {
        let (own, other) = (self.layout.cells_of(i), self.layout.cells_of(j));
        let start = self.first_tables[i] + own.len() * (other.start - own.end);
        start..start + own.len() * other.len()
    }

    /// Runs `task(i, j, table)` on the table of every pair i < j, in parallel.
    fn for_each_table(
        &self,
        out: &mut [f64],
        work: f64,
        task: impl Fn(usize, usize, &mut [f64]) + Sync,
    ) {
        let lengths = self.first_tables.windows(2).map(|pair| pair[1] - pair[0]);
        let sites = parallel::pieces(&mut out[self.first_tables[0]..], lengths).enumerate();
        parallel::for_each(sites, work, |(i, tables)| {
            let later = i + 1..self.layout.n_visible();
            let tables = parallel::pieces(tables, later.clone().map(|j| self.table(i, j).len()));
            later.zip(tables).for_each(|(j, table)| task(i, j, table));
        });
    }

    fn eights_of(&self, site: usize) -> usize {
        self.layout.units_of(site).len().div_ceil(8)
    }

    /// For each level of each variable, what it adds to the logits of `site`. The site's own
    /// levels hold its unary logits, so that one sum over all variables gives the whole.
    fn site_weights(&self, parameters: &[f64], site: usize) -> Vec<Eight> {
        let (layout, stride) = (&self.layout, 8 * self.eights_of(site));
        let mut weights = vec![Eight::ZERO; layout.n_cells() * stride / 8];
        let values: &mut [f32] = bytemuck::cast_slice_mut(&mut weights);
        let n_own = layout.levels()[site];
        if stride == 0 {
            return weights;
        }
        let relative = |out: &mut [f32], entries: &[f64]| {
            out.iter_mut().zip(&entries[1..]).for_each(|(out, it)| *out = (it - entries[0]) as f32);
        };
        vectorised!(|_| {
            for (other, &n_other) in layout.levels().iter().enumerate() {
                let block =
                    &mut values[layout.cells_of(other).start * stride..][..n_other * stride];
                let rows = block.chunks_exact_mut(stride);
                if other < site {
                    let table = parameters[self.table(other, site)].chunks_exact(n_own);
                    rows.zip(table).for_each(|(out, entries)| relative(out, entries));
                } else if other == site {
                    rows.for_each(|out| relative(out, &parameters[layout.cells_of(site)]));
                } else {
                    let (first, rest) = parameters[self.table(site, other)].split_at(n_other);
                    for (unit, entries) in rest.chunks_exact(n_other).enumerate() {
                        for (level, (entry, first)) in entries.iter().zip(first).enumerate() {
                            block[level * stride + unit] = (entry - first) as f32;
                        }
                    }
                }
            }
        });
        weights
    }

    /// The adjoint of [`Self::site_weights`]: residuals summed by the level of each variable.
    fn site_sums(&self, site: usize, cells: &[u32], residuals: &Matrix) -> Vec<Eight> {
        let (units, stride) = (self.layout.units_of(site), self.eights_of(site));
        let mut sums = vec![Eight::ZERO; self.layout.n_cells() * stride];
        let mut own = vec![Eight::ZERO; stride];
        vectorised!(|_| {
            for (row, cells) in cells.chunks_exact(self.layout.n_visible()).enumerate() {
                let values = &residuals.values(row)[units.clone()];
                bytemuck::cast_slice_mut(&mut own)[..units.len()].copy_from_slice(values);
                for (part, &residual) in own.iter().enumerate() {
                    let sums = &mut sums[part..];
                    cells.iter().for_each(|&cell| sums[cell as usize * stride].add(residual));
                }
            }
        });
        sums
    }
}

impl Model for Potts {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64 {
        let mut sum = 0.0;
        for (i, &a) in row.iter().enumerate() {
            sum += parameters[self.layout.cells_of(i).start + usize::from(a)];
            for (j, &b) in row.iter().enumerate().skip(i + 1) {
                let entry = usize::from(a) * self.layout.levels()[j] + usize::from(b);
                sum += parameters[self.table(i, j).start + entry];
            }
        }
        sum
    }

    fn add_statistics(&self, rows: &[u8], weights: &[f64], _: &Matrix, out: &mut [f64]) {
        let (width, n_rows) = (self.layout.n_visible(), weights.len());
        let levels = columns::transpose(rows, width);
        let column =
            |site: usize| levels[site * n_rows..][..n_rows].iter().map(|&it| usize::from(it));
        for site in 0..width {
            let unary = &mut out[self.layout.cells_of(site)];
            column(site).zip(weights).for_each(|(level, weight)| unary[level] += weight);
        }
        self.for_each_table(out, (n_rows * width * width) as f64, |i, j, table| {
            let n_columns = self.layout.levels()[j];
            for ((a, b), weight) in column(i).zip(column(j)).zip(weights) {
                table[a * n_columns + b] += weight;
            }
        });
    }

    fn add_logit_gradient(&self, rows: &[u8], _: &Matrix, residuals: &Matrix, out: &mut [f64]) {
        let (layout, width) = (&self.layout, self.layout.n_visible());
        let cells = rows.iter().zip((0..width).cycle());
        let cells: Vec<u32> = cells
            .map(|(&level, site)| layout.cells_of(site).start as u32 + u32::from(level))
            .collect();
        let work = (rows.len() / width) as f64 * layout.sweep_cost;
        let sums = parallel::map(0..width, work, |site| self.site_sums(site, &cells, residuals));
        let sums_at = |site: usize, cell: usize| {
            let values: &[f32] = bytemuck::cast_slice(&sums[site]);
            with_level_zero(&values[cell * 8 * self.eights_of(site)..][..layout.levels()[site] - 1])
        };
        for site in 0..width {
            for cell in layout.cells_of(site) {
                let unary = out[layout.cells_of(site)].iter_mut();
                unary.zip(sums_at(site, cell)).for_each(|(out, sum)| *out += sum);
            }
        }
        self.for_each_table(out, 4.0 * layout.n_parameters() as f64, |i, j, table| {
            let n_columns = layout.levels()[j];
            for (b, cell) in layout.cells_of(j).enumerate() {
                sums_at(i, cell).enumerate().for_each(|(a, sum)| table[a * n_columns + b] += sum);
            }
            for (a, cell) in layout.cells_of(i).enumerate() {
                sums_at(j, cell).enumerate().for_each(|(b, sum)| table[a * n_columns + b] += sum);
            }
        });
    }

    fn pack(self: Arc<Self>, parameters: &Arc<Vec<f64>>) -> Box<dyn Kernel> {
        Box::new(kernel::PottsKernel::new(self, parameters))
    }

    fn set_marginals(&self, log_probabilities: &[f64], parameters: &mut [f64]) {
        parameters[..log_probabilities.len()].copy_from_slice(log_probabilities);
    }

    fn form(&self) -> Form<'_> {
        Form::Factors(self)
    }
}

impl Factors for Potts {
    fn for_each_factor(&self, visit: &mut dyn FnMut(&[usize], Entries)) {
        let width = self.layout.n_visible();
        for i in 0..width {
            visit(&[i], Entries::Table(self.layout.cells_of(i).start));
            (i + 1..width).for_each(|j| visit(&[i, j], Entries::Table(self.table(i, j).start)));
        }
    }
}
