//! The Gibbs scan of fully visible models, with 32 particles side by side in the lanes.

use super::{Block, Layout, MISSING, Sweep};
use crate::kernel::{Isa, LANES, Lanes, Stream, columns, vectorised};
use crate::limits::MAX_LEVELS;

/// The one thing in which the scans of fully visible models differ: a variable's logits.
pub(super) trait Sites {
    /// Whatever a kernel keeps beside the levels of 32 particles.
    type Cache;

    /// Whether a variable's weights are so large that all particles should use them in one go.
    const SITE_BY_SITE: bool = false;

    fn layout(&self) -> &Layout;

    fn cache(&self, levels: &[Lanes]) -> Self::Cache;

    /// Work towards a site's logits that is best done for all groups together.
    #[inline(always)]
    fn prepare_site(&self, _site: usize, _groups: &mut [Group<Self::Cache>]) {}

    fn site_logits(&self, isa: Isa, site: usize, group: &Group<Self::Cache>, out: &mut [Lanes]);

    #[inline(always)]
    fn update_cache(&self, _site: usize, _group: &mut Group<Self::Cache>) {}
}

/// Up to 32 particles, variable by variable.
pub(super) struct Group<Cache> {
    pub(super) levels: Vec<Lanes>,
    pub(super) cache: Cache,
}

impl<Cache> Group<Cache> {
    #[inline(always)]
    pub(super) fn load<S: Sites<Cache = Cache>>(sites: &S, rows: &[u8]) -> Self {
        let levels = columns::load(rows, sites.layout().n_visible());
        Self { cache: sites.cache(&levels), levels }
    }
}

/// Draws a variable at a sweep's temperature, under its clamps.
pub(super) struct SiteDraw<'a> {
    beta: f32,
    base: Option<&'a [f32]>,
    tempered: Vec<Lanes>,
    scratch: Vec<Lanes>,
}

impl<'a> SiteDraw<'a> {
    pub(super) fn new(sweep: &Sweep<'a>, most_units: usize) -> Self {
        let buffer = vec![Lanes::ZERO; most_units];
        let base = sweep.base.map(bytemuck::cast_slice);
        Self { beta: sweep.beta, base, tempered: buffer.clone(), scratch: buffer }
    }

    /// `first_unit` is the variable's place among the visible units; a hidden one has none.
    #[inline(always)]
    pub(super) fn draw(
        &mut self,
        logits: &[Lanes],
        first_unit: Option<usize>,
        evidence: Option<Lanes>,
        stream: &mut Stream,
    ) -> Lanes {
        let logits = if let Some(base) = self.base {
            for (unit, (out, &logit)) in self.tempered.iter_mut().zip(logits).enumerate() {
                let of_base = first_unit.map_or(0.0, |first| base[first + unit]);
                *out = logit * self.beta + Lanes::splat((1.0 - self.beta) * of_base);
            }
            &self.tempered[..logits.len()]
        } else {
            logits
        };
        let drawn = Lanes::draw_levels(logits, &mut self.scratch, stream.uniform());
        match evidence {
            Some(evidence) => evidence + evidence.is(usize::from(MISSING)) * (drawn - evidence),
            None => drawn,
        }
    }
}

pub(super) fn most_units(layout: &Layout) -> usize {
    let most = if layout.binary { 2 } else { layout.levels().iter().copied().fold(1, usize::max) };
    most.max(layout.hidden_levels).min(MAX_LEVELS) - 1
}

pub(super) fn sweep<S: Sites>(
    sites: &S,
    block: Block<'_>,
    sweep: &Sweep<'_>,
    streams: &mut [Stream],
) {
    let width = sites.layout().n_visible();
    let at_once = if S::SITE_BY_SITE { streams.len() } else { 1 };
    let (cells, n_rows) = (at_once * LANES * width, at_once * LANES);
    let parts = block.rows.chunks_mut(cells).zip(block.scores.chunks_mut(n_rows));
    for (index, ((rows, scores), streams)) in parts.zip(streams.chunks_mut(at_once)).enumerate() {
        let evidence = block.evidence.map(|evidence| &evidence[index * cells..][..rows.len()]);
        let part = Block { rows, scores, fields: &mut [], evidence };
        vectorised!(|isa| sweep_together(isa, sites, part, sweep, streams));
    }
}

#[inline(always)]
fn sweep_together<S: Sites>(
    isa: Isa,
    sites: &S,
    block: Block<'_>,
    sweep: &Sweep<'_>,
    streams: &mut [Stream],
) {
    let layout = sites.layout();
    let width = layout.n_visible();
    let (mut groups, mut extras) = (Vec::new(), Vec::new());
    for (index, rows) in block.rows.chunks(LANES * width).enumerate() {
        let evidence = block.evidence.map(|all| &all[index * LANES * width..][..rows.len()]);
        let evidence = evidence.map(|evidence| columns::load(evidence, width));
        groups.push(Group::load(sites, rows));
        extras.push((evidence, Lanes::ZERO));
    }
    let mut logits = vec![Lanes::ZERO; most_units(layout)];
    let mut site_draw = SiteDraw::new(sweep, logits.len());
    for _ in 0..sweep.count {
        for turn in 0..width {
            let site = if sweep.reverse { width - 1 - turn } else { turn };
            let units = layout.units_of(site);
            sites.prepare_site(site, &mut groups);
            for ((group, (evidence, gain)), stream) in
                groups.iter_mut().zip(&mut extras).zip(streams.iter_mut())
            {
                let evidence = evidence.as_ref().map(|evidence| evidence[site]);
                let old = group.levels[site];
                // Two copies of one step, so that a binary variable's logit stays in registers.
                let new = if units.len() == 1 {
                    let mut logit = [Lanes::ZERO];
                    sites.site_logits(isa, site, group, &mut logit);
                    let new = site_draw.draw(&logit, Some(units.start), evidence, stream);
                    *gain = isa.add_exact_product(*gain, logit[0], new - old);
                    new
                } else {
                    let logits = &mut logits[..units.len()];
                    sites.site_logits(isa, site, group, logits);
                    let new = site_draw.draw(logits, Some(units.start), evidence, stream);
                    for (unit, &logit) in logits.iter().enumerate() {
                        *gain += logit * (new.is(unit + 1) - old.is(unit + 1));
                    }
                    new
                };
                group.levels[site] = new;
                sites.update_cache(site, group);
            }
        }
        for ((_, gain), scores) in extras.iter_mut().zip(block.scores.chunks_mut(LANES)) {
            scores.iter_mut().zip(gain.0).for_each(|(score, gain)| *score += f64::from(gain));
            *gain = Lanes::ZERO;
        }
    }
    for (group, rows) in groups.iter().zip(block.rows.chunks_mut(LANES * width)) {
        columns::store(&group.levels, rows);
    }
}

pub(super) fn logits<S: Sites>(sites: &S, rows: &[u8], out: &mut [Lanes]) {
    let layout = sites.layout();
    let row_len = layout.n_units().next_multiple_of(LANES).max(1);
    let out: &mut [f32] = bytemuck::cast_slice_mut(out);
    vectorised!(|isa| {
        let mut groups = Vec::new();
        for rows in rows.chunks(LANES * layout.n_visible()) {
            groups.push(Group::load(sites, rows));
        }
        let mut logits = vec![Lanes::ZERO; most_units(layout)];
        for site in 0..layout.n_visible() {
            let units = layout.units_of(site);
            sites.prepare_site(site, &mut groups);
            for (group, out) in groups.iter().zip(out.chunks_mut(LANES * row_len)) {
                sites.site_logits(isa, site, group, &mut logits[..units.len()]);
                for (lane, out) in out.chunks_exact_mut(row_len).enumerate() {
                    for (out, logit) in out[units.clone()].iter_mut().zip(&logits) {
                        *out = logit.0[lane % LANES];
                    }
                }
            }
        }
    });
}

/// Implements [`Kernel`](super::Kernel) for [`Sites`] that have a `scores` method.
macro_rules! kernel_by_scan {
    ($kernel:ty $(, $($generics:tt)+)?) => {
        impl$(<$($generics)+>)? $crate::model::Kernel for $kernel {
            fn evaluate(&self, rows: &[u8], scores: &mut [f64], _: &mut [Lanes]) {
                self.scores(rows, scores);
            }

            fn sweep(
                &self,
                block: $crate::model::Block<'_>,
                sweep: &$crate::model::Sweep<'_>,
                streams: &mut [$crate::kernel::Stream],
            ) {
                $crate::model::scan::sweep(self, block, sweep, streams);
            }

            fn logits(&self, rows: &[u8], _: &[Lanes], logits: &mut [Lanes]) {
                $crate::model::scan::logits(self, rows, logits);
            }
        }
    };
}
pub(super) use kernel_by_scan;
