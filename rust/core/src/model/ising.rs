//! The fully visible Boltzmann machine: `log p~(s) = h·s + Σ J_ij s_i s_j`, with s = ±1.

use std::sync::Arc;

use super::scan::{Group, Sites, kernel_by_scan};
use super::structure::{Lists, edges_among};
use super::{Entries, Factors, Form, Kernel, Layout, Model, ParameterLayout, Table};
use crate::kernel::{Isa, LANES, Lanes, Matrix, columns, vectorised};
use crate::{Result, parallel};

pub(super) struct Ising {
    layout: Layout,
    edges: Vec<[usize; 2]>,
    /// For each spin, its neighbours with the number of the edge.
    neighbours: Lists<(u32, u32)>,
}

#[inline(always)]
fn spin(level: u8) -> f64 {
    2.0 * f64::from(level) - 1.0
}

impl Ising {
    pub(super) fn new(n_spins: usize, edges: Option<&[[usize; 2]]>) -> Result<Self> {
        let mut layout = Layout::of_binary_variables(n_spins)?;
        let edges = edges_among(n_spins, edges)?;
        let runs = edges.chunk_by(|a, b| a[0] == b[0] && a[1] + 1 == b[1]);
        let tables = runs.map(|run| {
            let [i, j] = run[0];
            Table::between(i..i + 1, j..j + run.len(), false)
        });
        layout.parameters = ParameterLayout::new(n_spins, tables.collect());
        layout.sweep_cost = 3.0 * n_spins as f64 + 0.15 * edges.len() as f64;
        let ends = edges
            .iter()
            .zip(0..)
            .flat_map(|(&[i, j], edge)| [(i, (j as u32, edge)), (j, (i as u32, edge))]);
        Ok(Self { neighbours: Lists::new(n_spins, ends.collect()), layout, edges })
    }

    /// One matrix row for each spin, holding `value(row, spin)` for every data row.
    fn by_spin(&self, n_rows: usize, value: impl Fn(usize, usize) -> f32) -> Matrix {
        let mut matrix = Matrix::zeros(self.layout.n_visible(), n_rows);
        for site in 0..self.layout.n_visible() {
            for (row, out) in matrix.values_mut(site)[..n_rows].iter_mut().enumerate() {
                *out = value(row, site);
            }
        }
        matrix
    }

    /// Laid out as by [`Self::by_spin`], but the padding is −1.
    fn spins(&self, rows: &[u8]) -> Matrix {
        let width = self.layout.n_visible();
        let mut spins = Matrix::zeros(width, rows.len() / width);
        vectorised!(|_| {
            for (group, rows) in rows.chunks(LANES * width).enumerate() {
                for (site, &levels) in columns::load(rows, width).iter().enumerate() {
                    spins.row_mut(site)[group] = levels * 2.0 - Lanes::ONE;
                }
            }
        });
        spins
    }

    /// Adds `Σ left_i` to each field and `Σ left_i s_j`, mirrored if asked, to each coupling.
    fn add_products(&self, left: &Matrix, spins: &Matrix, mirrored: bool, out: &mut [f64]) {
        const EDGES_AT_ONCE: usize = 1024;
        let (fields, couplings) = out.split_at_mut(self.layout.n_visible());
        for (site, out) in fields.iter_mut().enumerate() {
            *out += left.row(site).iter().map(|lanes| f64::from(lanes.sum())).sum::<f64>();
        }
        let work = (self.edges.len() * (4 + 2 * spins.stride)) as f64;
        let parts = self.edges.chunks(EDGES_AT_ONCE).zip(couplings.chunks_mut(EDGES_AT_ONCE));
        parallel::for_each(parts, work, |(edges, couplings)| {
            vectorised!(|isa| {
                for (&[i, j], out) in edges.iter().zip(couplings) {
                    *out += columns::dot(isa, left.row(i), spins.row(j));
                    if mirrored {
                        *out += columns::dot(isa, left.row(j), spins.row(i));
                    }
                }
            });
        });
    }
}

impl Model for Ising {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64 {
        let (fields, couplings) = parameters.split_at(row.len());
        let singles = fields.iter().zip(row).map(|(field, &level)| field * spin(level));
        let pairs = couplings.iter().zip(&self.edges);
        singles.chain(pairs.map(|(coupling, &[i, j])| coupling * spin(row[i]) * spin(row[j]))).sum()
    }

    fn add_statistics(&self, rows: &[u8], weights: &[f64], _: &Matrix, out: &mut [f64]) {
        let spins = self.spins(rows);
        let weights = Matrix::from_values(weights.iter().copied());
        let mut weighted = spins.clone();
        for (lanes, &weights) in weighted.lanes.iter_mut().zip(weights.lanes.iter().cycle()) {
            *lanes = *lanes * weights;
        }
        self.add_products(&weighted, &spins, false, out);
    }

    fn add_logit_gradient(&self, rows: &[u8], _: &Matrix, residuals: &Matrix, out: &mut [f64]) {
        let n_rows = rows.len() / self.layout.n_visible();
        let doubled = self.by_spin(n_rows, |row, site| 2.0 * residuals.values(row)[site]);
        self.add_products(&doubled, &self.spins(rows), true, out);
    }

    fn pack(self: Arc<Self>, parameters: &Arc<Vec<f64>>) -> Box<dyn Kernel> {
        let (fields, couplings) = parameters.split_at(self.layout.n_visible());
        let coupling = |&(_, edge): &(u32, u32)| couplings[edge as usize];
        let biases = fields.iter().enumerate().map(|(site, field)| {
            2.0 * (field - self.neighbours.of(site).iter().map(coupling).sum::<f64>()) as f32
        });
        let links = self.neighbours.all().iter().map(|end| (end.0, 4.0 * coupling(end) as f32));
        Box::new(IsingKernel {
            biases: biases.collect(),
            links: links.collect(),
            all_down: couplings.iter().sum::<f64>() - fields.iter().sum::<f64>(),
            model: self,
        })
    }

    fn set_marginals(&self, log_probabilities: &[f64], parameters: &mut [f64]) {
        for (field, pair) in parameters.iter_mut().zip(log_probabilities.chunks_exact(2)) {
            *field = (pair[1] - pair[0]) / 2.0;
        }
    }

    fn form(&self) -> Form<'_> {
        Form::Factors(self)
    }
}

impl Factors for Ising {
    fn for_each_factor(&self, visit: &mut dyn FnMut(&[usize], Entries)) {
        let n_spins = self.layout.n_visible();
        (0..n_spins).for_each(|site| visit(&[site], Entries::Spins(site)));
        for (edge, pair) in self.edges.iter().enumerate() {
            visit(pair, Entries::Spins(n_spins + edge));
        }
    }
}

/// The model in 0/1 coding, so that levels multiply the weights as they are.
struct IsingKernel {
    model: Arc<Ising>,
    biases: Vec<f32>,
    /// Each neighbour with its weight, in the order of the model's lists.
    links: Vec<(u32, f32)>,
    all_down: f64,
}

impl IsingKernel {
    fn scores(&self, rows: &[u8], scores: &mut [f64]) {
        let width = self.biases.len();
        vectorised!(|isa| {
            for (rows, scores) in rows.chunks(LANES * width).zip(scores.chunks_mut(LANES)) {
                let group = Group::load(self, rows);
                let mut sums = [self.all_down; LANES];
                for (site, &bias) in self.biases.iter().enumerate() {
                    let mut logit = [Lanes::ZERO];
                    self.site_logits(isa, site, &group, &mut logit);
                    // Each coupling is met from both ends.
                    let share = (logit[0] + Lanes::splat(bias)) * group.levels[site] * 0.5;
                    for (sum, share) in sums.iter_mut().zip(share.0) {
                        *sum += f64::from(share);
                    }
                }
                scores.copy_from_slice(&sums[..scores.len()]);
            }
        });
    }
}

impl Sites for IsingKernel {
    type Cache = ();

    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.model.layout
    }

    fn cache(&self, _: &[Lanes]) {}

    #[inline(always)]
    fn site_logits(&self, isa: Isa, site: usize, group: &Group<()>, out: &mut [Lanes]) {
        let levels = &group.levels[..];
        // Two sums hide the latency of the additions.
        let (mut even, mut odd) = (Lanes::splat(self.biases[site]), Lanes::ZERO);
        let (pairs, rest) = self.links[self.model.neighbours.range(site)].as_chunks::<2>();
        for &[(i, first), (j, second)] in pairs {
            even = isa.add_exact_product(even, levels[i as usize], Lanes::splat(first));
            odd = isa.add_exact_product(odd, levels[j as usize], Lanes::splat(second));
        }
        for &(i, weight) in rest {
            even = isa.add_exact_product(even, levels[i as usize], Lanes::splat(weight));
        }
        out[0] = even + odd;
    }
}

kernel_by_scan!(IsingKernel);
