//! The bipartite MRF: categorical visible and hidden layers with a full table on each edge.

mod kernel;
mod statistics;
mod wiring;

use std::collections::HashSet;
use std::sync::Arc;

use super::layout::check_levels;
use super::structure::Lists;
use super::{Entries, Factors, Form, Kernel, Layout, Margins, Model, ParameterLayout, Table};
use crate::Result;
use crate::error::ensure;
use crate::kernel::Matrix;
use crate::limits::{check_parameters, check_variables};
use wiring::{Image, Wiring};

pub(super) struct Bipartite {
    layout: Layout,
    wiring: Wiring,
    /// Where each table starts, and one more entry for the end.
    table_starts: Vec<usize>,
    /// Where the hidden variables' own parameters start.
    hidden_start: usize,
    /// How many consecutive hidden variables share those parameters.
    map_len: usize,
}

fn with_hidden_layer(mut layout: Layout, n_hidden: f64, hidden_levels: usize) -> Result<Layout> {
    check_variables(n_hidden)?;
    check_levels(hidden_levels, "a hidden variable")?;
    ensure!(hidden_levels >= 2, "hidden variables need at least 2 levels");
    (layout.n_hidden, layout.hidden_levels) = (n_hidden as usize, hidden_levels);
    Ok(layout)
}

impl Bipartite {
    pub(super) fn on_graph(
        levels: Vec<usize>,
        n_hidden: usize,
        hidden_levels: usize,
        edges: Option<&[[usize; 2]]>,
    ) -> Result<Self> {
        let layout =
            with_hidden_layer(Layout::of_variables(levels)?, n_hidden as f64, hidden_levels)?;
        let (n_visible, hidden_start) = (layout.n_visible(), layout.n_cells());
        let table = |[i, j]: [usize; 2]| {
            let first = hidden_start + j * hidden_levels;
            Table::between(layout.cells_of(i), first..first + hidden_levels, true)
        };
        let n_columns = (n_hidden * hidden_levels) as f64;
        let (wiring, tables): (_, Vec<_>) = if let Some(edges) = edges {
            let mut seen = HashSet::new();
            for &[i, j] in edges {
                ensure!(
                    i < n_visible && j < n_hidden,
                    "edge ({i}, {j}) is outside the {n_visible} visible and {n_hidden} hidden variables"
                );
                ensure!(seen.insert((i, j)), "edge ({i}, {j}) is given twice");
            }
            let ends = |own: usize| {
                edges
                    .iter()
                    .enumerate()
                    .map(|(at, edge)| (edge[own], (edge[1 - own], at)))
                    .collect()
            };
            let (of_visible, of_hidden) =
                (Lists::new(n_visible, ends(0)), Lists::new(n_hidden, ends(1)));
            check_parameters(
                edges.iter().map(|&edge| table(edge).len() as f64).sum::<f64>() + n_columns,
            )?;
            (Wiring::Edges { of_visible, of_hidden }, edges.iter().copied().map(table).collect())
        } else {
            check_parameters((hidden_start as f64 + 1.0) * n_columns)?;
            let edges = (0..n_visible).flat_map(|i| (0..n_hidden).map(move |j| [i, j]));
            (Wiring::Complete { n_visible, n_hidden }, edges.map(table).collect())
        };
        Ok(Self::new(layout, wiring, tables, hidden_start, 1))
    }

    pub(super) fn on_image(
        size: [usize; 2],
        levels: usize,
        field: [usize; 2],
        n_maps: usize,
        hidden_levels: usize,
    ) -> Result<Self> {
        ensure!(field[0] > 0 && field[1] > 0, "a receptive field needs at least one pixel");
        ensure!(size[0] > 0 && size[1] > 0, "an image needs at least one pixel");
        let map_len: f64 =
            [0, 1].map(|axis| size[axis] as f64 + field[axis] as f64 - 1.0).iter().product();
        check_variables(map_len)?;
        let layout = Layout::of_variables(vec![levels; size[0] * size[1]])?;
        let layout = with_hidden_layer(layout, map_len * n_maps as f64, hidden_levels)?;
        let n_offsets = field[0] * field[1];
        check_parameters((n_maps * n_offsets) as f64 * (levels * hidden_levels) as f64)?;
        let tables = (0..n_maps * n_offsets).map(|table| {
            let columns = levels + table / n_offsets * hidden_levels;
            let margins = Some(Margins { rows: 0, columns, scale: 1.0 / map_len });
            Table { n_rows: levels, n_columns: hidden_levels, margins, is_one_edge: true }
        });
        let wiring = Wiring::Image(Image { size, field, n_maps });
        Ok(Self::new(layout, wiring, tables.collect(), levels, map_len as usize))
    }

    fn new(
        mut layout: Layout,
        wiring: Wiring,
        tables: Vec<Table>,
        hidden_start: usize,
        map_len: usize,
    ) -> Self {
        let n_unary = hidden_start + layout.n_hidden / map_len * layout.hidden_levels;
        let mut table_starts = vec![n_unary];
        tables
            .iter()
            .enumerate()
            .for_each(|(at, table)| table_starts.push(table_starts[at] + table.len()));
        let uses = if matches!(wiring, Wiring::Image(_)) { layout.n_visible() } else { 1 };
        let products: usize = tables.iter().map(|it| (it.n_rows - 1) * (it.n_columns - 1)).sum();
        let n_units = layout.n_units() + layout.n_hidden * (layout.hidden_levels - 1);
        layout.sweep_cost = 200.0 + 10.0 * n_units as f64 + 0.4 * uses as f64 * products as f64;
        layout.parameters = ParameterLayout::new(n_unary, tables);
        Self { layout, wiring, table_starts, hidden_start, map_len }
    }

    fn visible_unary(&self, i: usize) -> usize {
        if matches!(self.wiring, Wiring::Image(_)) { 0 } else { self.layout.cells_of(i).start }
    }

    fn hidden_unary(&self, j: usize) -> usize {
        self.hidden_start + j / self.map_len * self.layout.hidden_levels
    }
}

impl Model for Bipartite {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64 {
        let visible =
            (0..row.len()).map(|i| parameters[self.visible_unary(i) + usize::from(row[i])]);
        let hidden = self.hidden_log_potentials(parameters, row);
        visible.chain(hidden.chunks_exact(self.layout.hidden_levels).map(super::log_sum_exp)).sum()
    }

    fn hidden_log_potentials(&self, parameters: &[f64], row: &[u8]) -> Vec<f64> {
        let n_columns = self.layout.hidden_levels;
        let mut all = vec![0.0; self.layout.n_hidden * n_columns];
        for (j, own) in all.chunks_exact_mut(n_columns).enumerate() {
            own.copy_from_slice(&parameters[self.hidden_unary(j)..][..n_columns]);
            self.wiring.of_hidden(j, |i, table| {
                let entries =
                    &parameters[self.table_starts[table] + usize::from(row[i]) * n_columns..];
                own.iter_mut().zip(entries).for_each(|(own, entry)| *own += entry);
            });
        }
        all
    }

    fn add_statistics(&self, rows: &[u8], weights: &[f64], hidden: &Matrix, out: &mut [f64]) {
        statistics::add(self, rows, statistics::Visible::Weighted(weights), hidden, out);
    }

    fn add_logit_gradient(
        &self,
        rows: &[u8],
        hidden: &Matrix,
        residuals: &Matrix,
        out: &mut [f64],
    ) {
        statistics::add(self, rows, statistics::Visible::Residuals(residuals), hidden, out);
    }

    fn pack(self: Arc<Self>, parameters: &Arc<Vec<f64>>) -> Box<dyn Kernel> {
        Box::new(kernel::BipartiteKernel::new(self, parameters))
    }

    fn set_marginals(&self, log_probabilities: &[f64], parameters: &mut [f64]) {
        // Pixels share one table, which takes their mean probabilities.
        let n_copies = log_probabilities.len() / self.hidden_start;
        for (at, parameter) in parameters[..self.hidden_start].iter_mut().enumerate() {
            let copies = log_probabilities[at..].iter().step_by(self.hidden_start);
            *parameter = (copies.map(|value| value.exp()).sum::<f64>() / n_copies as f64).ln();
        }
    }

    fn form(&self) -> Form<'_> {
        Form::Factors(self)
    }
}

impl Factors for Bipartite {
    fn for_each_factor(&self, visit: &mut dyn FnMut(&[usize], Entries)) {
        let n_visible = self.layout.n_visible();
        (0..n_visible).for_each(|i| visit(&[i], Entries::Table(self.visible_unary(i))));
        for j in 0..self.layout.n_hidden {
            visit(&[n_visible + j], Entries::Table(self.hidden_unary(j)));
            self.wiring.of_hidden(j, |i, table| {
                visit(&[i, n_visible + j], Entries::Table(self.table_starts[table]));
            });
        }
    }
}
