//! Walking a table together with a smaller one on some of its variables.

/// Maps each entry of a table to the entry of another that agrees with it.
pub(super) struct Projection {
    /// The offsets within a run of consecutive entries.
    inner: Vec<usize>,
    /// The offset of each run.
    outer: Vec<usize>,
}

/// All sums of a level times its stride, the last of the `(levels, stride)` axes changing fastest.
pub(super) fn offsets(axes: &[(usize, usize)]) -> Vec<usize> {
    let mut all = Vec::with_capacity(axes.iter().map(|axis| axis.0).product());
    all.push(0);
    for &(levels, stride) in axes.iter().rev() {
        let known = all.len();
        for at in 0..(levels - 1) * known {
            all.push(all[at] + stride);
        }
    }
    all
}

impl Projection {
    /// From a table on `scope` to one on `part`, whose variables are all in `scope`.
    pub(super) fn new(scope: &[usize], part: &[usize], levels: impl Fn(usize) -> usize) -> Self {
        let stride = |variable: &usize| {
            let place = part.iter().position(|other| other == variable);
            place.map_or(0, |place| part[place + 1..].iter().map(|&later| levels(later)).product())
        };
        let axes: Vec<_> =
            scope.iter().map(|variable| (levels(*variable), stride(variable))).collect();
        let (mut split, mut run) = (axes.len(), 1);
        while split > 0 && run < 256 {
            split -= 1;
            run *= axes[split].0;
        }
        Self { inner: offsets(&axes[split..]), outer: offsets(&axes[..split]) }
    }

    /// Combines each entry of `table` with its entry of `part`.
    pub(super) fn spread(&self, table: &mut [f64], part: &[f64], combine: impl Fn(&mut f64, f64)) {
        for (run, &first) in table.chunks_exact_mut(self.inner.len()).zip(&self.outer) {
            let part = &part[first..];
            run.iter_mut()
                .zip(&self.inner)
                .for_each(|(entry, &offset)| combine(entry, part[offset]));
        }
    }

    /// Sums `table` over the variables that the smaller table, of `len` entries, lacks.
    pub(super) fn sum(&self, table: &[f64], len: usize) -> Vec<f64> {
        let mut part = vec![0.0; len];
        for (run, &first) in table.chunks_exact(self.inner.len()).zip(&self.outer) {
            let part = &mut part[first..];
            run.iter().zip(&self.inner).for_each(|(entry, &offset)| part[offset] += entry);
        }
        part
    }
}
