//! Gibbs sweeps of a dense Potts model, a site at a time for all particles.

use std::ops::Range;
use std::sync::Arc;

use super::{Eight, Potts};
use crate::kernel::{Isa, LANES, Lanes, columns};
use crate::model::Layout;
use crate::model::scan::{Group, Sites, kernel_by_scan};
use crate::parallel;

/// The weights from so many variables stay in the first-level cache while all particles use them.
const BAND: usize = 8;
/// A band has fewer cells than this, so that a byte names one and the last is free to hold zeros.
const BAND_CELLS: usize = 256;

/// Where a variable lies among the bands.
struct Place {
    band: usize,
    slot: usize,
    first_cell: u8,
}

pub(super) struct PottsKernel {
    model: Arc<Potts>,
    parameters: Arc<Vec<f64>>,
    weights: Vec<Vec<Eight>>,
    /// The cells of each band.
    bands: Vec<Range<usize>>,
    places: Vec<Place>,
}

impl PottsKernel {
    pub(super) fn new(model: Arc<Potts>, parameters: &Arc<Vec<f64>>) -> Self {
        let (sites, work) = (0..model.layout.n_visible(), 3.0 * parameters.len() as f64);
        let weights = parallel::map(sites.clone(), work, |it| model.site_weights(parameters, it));
        let (mut bands, mut places, mut band, mut slot) = (Vec::new(), Vec::new(), 0..0, 0);
        for cells in sites.map(|site| model.layout.cells_of(site)) {
            if slot == BAND || band.len() + cells.len() >= BAND_CELLS {
                bands.push(band);
                (band, slot) = (cells.start..cells.start, 0);
            }
            places.push(Place { band: bands.len(), slot, first_cell: band.len() as u8 });
            (band.end, slot) = (cells.end, slot + 1);
        }
        bands.push(band);
        Self { model, parameters: Arc::clone(parameters), weights, bands, places }
    }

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
    cells: Vec<[[u8; BAND]; LANES]>,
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
        // A copy reads memory in order, which particles do not, and a byte cannot leave its bounds.
        let mut near = [[Eight::ZERO; BAND_CELLS]; N];
        for (band, cells) in self.bands.iter().enumerate() {
            let rows =
                self.weights[site][cells.start * stride..cells.end * stride].chunks_exact(stride);
            for (cell, row) in rows.enumerate() {
                for (near, &weights) in near.iter_mut().zip(&row[part..part + N]) {
                    near[cell % BAND_CELLS] = weights;
                }
            }
            for Group { cache, .. } in groups.iter_mut() {
                for (cells, sums) in
                    cache.cells[band].iter().zip(cache.sums.chunks_exact_mut(stride))
                {
                    let mut sum: [Eight; N] = std::array::from_fn(|n| sums[part + n]);
                    for &cell in cells {
                        for (sum, near) in sum.iter_mut().zip(&near) {
                            sum.add(near[usize::from(cell)]);
                        }
                    }
                    sums[part..part + N].copy_from_slice(&sum);
                }
            }
        }
    }

    #[inline(always)]
    fn place(&self, site: usize, levels: Lanes, cache: &mut Cache) {
        let Place { band, slot, first_cell } = self.places[site];
        for (lane, cells) in cache.cells[band].iter_mut().enumerate() {
            cells[slot % BAND] = first_cell + levels.level(lane) as u8;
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
        // Slots without a variable point at the row of zeros.
        let cells = vec![[[u8::MAX; BAND]; LANES]; self.bands.len()];
        let mut cache = Cache { cells, sums: Vec::new() };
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
