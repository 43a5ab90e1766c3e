//! Gibbs sweeps of a dense Potts model, a site at a time for all particles.

use std::sync::Arc;

use super::{Eight, Potts};
use crate::kernel::{Isa, LANES, Lanes, columns};
use crate::model::Layout;
use crate::model::scan::{Group, Sites, kernel_by_scan};

/// The weights from so many variables stay in the first-level cache while all particles use them.
const BAND: usize = 8;

pub(super) struct PottsKernel {
    pub(super) model: Arc<Potts>,
    pub(super) parameters: Arc<Vec<f64>>,
    pub(super) weights: Vec<Vec<Eight>>,
}

impl PottsKernel {
    fn scores(&self, rows: &[u8], scores: &mut [f64]) {
        let (layout, n_rows) = (self.layout(), scores.len());
        let levels = columns::transpose(rows, layout.n_visible());
        let column =
            |site: usize| levels[site * n_rows..][..n_rows].iter().map(|&it| usize::from(it));
        scores.fill(0.0);
        for i in 0..layout.n_visible() {
            let unary = &self.parameters[layout.cells_of(i)];
            scores.iter_mut().zip(column(i)).for_each(|(score, a)| *score += unary[a]);
            for (j, &n_columns) in layout.levels().iter().enumerate().skip(i + 1) {
                let table = &self.parameters[self.model.table(i, j)];
                for ((score, a), b) in scores.iter_mut().zip(column(i)).zip(column(j)) {
                    *score += table[a * n_columns + b];
                }
            }
        }
    }
}

pub(super) struct Cache {
    /// For each band of variables and each particle, the cells that it occupies within the band.
    cells: Vec<[[u16; BAND]; LANES]>,
    /// Each particle's logits of the site in hand.
    sums: Vec<Eight>,
}

impl PottsKernel {
    /// Sums, for each particle, the rows of the site's weights that its cells pick. A row is
    /// `stride` long, and this call does the `N` parts from `part` on.
    #[inline(always)]
    fn sum_rows<const N: usize>(
        &self,
        site: usize,
        (part, stride): (usize, usize),
        groups: &mut [Group<Cache>],
    ) {
        for (band, first) in (0..self.layout().n_visible()).step_by(BAND).enumerate() {
            let weights =
                &self.weights[site][self.layout().cells_of(first).start * stride + part..];
            for Group { cache, .. } in groups.iter_mut() {
                for (cells, sums) in
                    cache.cells[band].iter().zip(cache.sums.chunks_exact_mut(stride))
                {
                    let mut sum: [Eight; N] = std::array::from_fn(|n| sums[part + n]);
                    for &cell in cells {
                        // The first form has fewer bounds to check.
                        let row = match stride == N {
                            true => &weights.as_chunks::<N>().0[usize::from(cell)],
                            false => &weights[usize::from(cell) * stride..][..N],
                        };
                        for (sum, &weights) in sum.iter_mut().zip(row) {
                            sum.add(weights);
                        }
                    }
                    sums[part..part + N].copy_from_slice(&sum);
                }
            }
        }
    }

    #[inline(always)]
    fn place(&self, site: usize, levels: Lanes, cache: &mut Cache) {
        let first =
            self.layout().cells_of(site).start - self.layout().cells_of(site - site % BAND).start;
        for (lane, cells) in cache.cells[site / BAND].iter_mut().enumerate() {
            cells[site % BAND] = first as u16 + levels.level(lane) as u16;
        }
    }
}

impl Sites for PottsKernel {
    type Cache = Cache;

    const SITE_BY_SITE: bool = true;

    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.model.layout
    }

    fn cache(&self, levels: &[Lanes]) -> Cache {
        // What the last band has no variables for points at the row of zeros.
        let n_bands = levels.len().div_ceil(BAND);
        let zeros = self.layout().n_cells() - self.layout().cells_of((n_bands - 1) * BAND).start;
        let mut cache =
            Cache { cells: vec![[[zeros as u16; BAND]; LANES]; n_bands], sums: Vec::new() };
        levels.iter().enumerate().for_each(|(site, &levels)| self.place(site, levels, &mut cache));
        cache
    }

    #[inline(always)]
    fn prepare_site(&self, site: usize, groups: &mut [Group<Cache>]) {
        let stride = self.model.eights_of(site);
        for Group { cache, .. } in groups.iter_mut() {
            cache.sums.clear();
            cache.sums.resize(LANES * stride, Eight::ZERO);
        }
        match stride {
            1 => self.sum_rows::<1>(site, (0, 1), groups),
            2 => self.sum_rows::<2>(site, (0, 2), groups),
            3 => self.sum_rows::<3>(site, (0, 3), groups),
            _ => {
                for part in 0..stride {
                    self.sum_rows::<1>(site, (part, stride), groups);
                }
            }
        }
    }

    #[inline(always)]
    fn site_logits(&self, _: Isa, _: usize, group: &Group<Cache>, out: &mut [Lanes]) {
        let sums: &[f32] = bytemuck::cast_slice(&group.cache.sums);
        for (lane, sums) in sums.chunks_exact((sums.len() / LANES).max(1)).enumerate() {
            out.iter_mut().zip(sums).for_each(|(out, &logit)| out.0[lane % LANES] = logit);
        }
    }

    #[inline(always)]
    fn update_cache(&self, site: usize, group: &mut Group<Cache>) {
        self.place(site, group.levels[site], &mut group.cache);
    }
}

kernel_by_scan!(PottsKernel);
