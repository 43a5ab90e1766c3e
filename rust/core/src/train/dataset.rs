//! Training rows with their weights.

use std::sync::Arc;

use crate::error::{ensure, invalid};
use crate::kernel::{LANES, Lanes, vectorised};
use crate::model::{Layout, MISSING, check_weights};
use crate::{Key, Result};

/// Probabilities are held in 16 bits: this stands for 1, and the value above it for a gap.
const CERTAIN: u16 = u16::MAX - 1;

#[derive(Debug)]
enum Cells {
    Levels(Vec<u8>),
    Probabilities(Vec<u16>),
}

/// Weighted rows, perhaps with gaps. Equal rows are merged and all are sorted, so the order of the
/// rows has no effect, and a weight of 3 is the same as three copies. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Dataset {
    cells: Arc<Cells>,
    pub(super) weights: Arc<Vec<f64>>,
    levels: Arc<[usize]>,
    pub(super) has_gaps: bool,
}

/// The distinct rows of positive weight, sorted, with their summed weights.
fn merged<T: Ord + Copy>(
    cells: &[T],
    width: usize,
    weights: Option<&[f64]>,
) -> Result<(Vec<T>, Vec<f64>)> {
    let n_rows = cells.len() / width;
    ensure!(n_rows > 0, "the data has no rows; give at least one");
    weights.map_or(Ok(()), |weights| check_weights(weights, n_rows))?;
    let weight = |&row: &usize| weights.map_or(1.0, |weights| weights[row]);
    let row = |&row: &usize| &cells[row * width..][..width];
    let mut order: Vec<usize> = (0..n_rows).filter(|it| weight(it) > 0.0).collect();
    order.sort_by_key(row);
    let groups = || order.chunk_by(|a, b| row(a) == row(b));
    let distinct: Vec<&[T]> = groups().map(|group| row(&group[0])).collect();
    Ok((distinct.concat(), groups().map(|group| group.iter().map(weight).sum()).collect()))
}

impl Dataset {
    /// From rows of levels, in which [`MISSING`] marks a gap.
    pub fn new(layout: &Layout, rows: &[u8], weights: Option<&[f64]>) -> Result<Self> {
        layout.check_rows(rows, true)?;
        let (rows, weights) = merged(rows, layout.n_visible(), weights)?;
        let has_gaps = rows.contains(&MISSING);
        Ok(Self {
            cells: Arc::new(Cells::Levels(rows)),
            weights: Arc::new(weights),
            levels: layout.levels().into(),
            has_gaps,
        })
    }

    /// From the probabilities of binary cells, which are drawn afresh for each minibatch. NaN
    /// marks a gap.
    pub fn from_probabilities(
        layout: &Layout,
        probabilities: &[f32],
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let width = layout.n_visible();
        ensure!(layout.binary, "only binary variables can be given as probabilities");
        ensure!(
            probabilities.len().is_multiple_of(width),
            "the cells do not make whole rows of {width} variables"
        );
        if let Some(at) =
            probabilities.iter().position(|it| !it.is_nan() && !(0.0..=1.0).contains(it))
        {
            let (value, row, variable) = (probabilities[at], at / width, at % width);
            return Err(invalid!(
                "row {row} has {value} for variable {variable}; a probability must be from 0 to 1"
            ));
        }
        let code =
            |it: &f32| if it.is_nan() { u16::MAX } else { (it * f32::from(CERTAIN) + 0.5) as u16 };
        let (codes, weights) =
            merged(&probabilities.iter().map(code).collect::<Vec<_>>(), width, weights)?;
        let has_gaps = codes.contains(&u16::MAX);
        Ok(Self {
            cells: Arc::new(Cells::Probabilities(codes)),
            weights: Arc::new(weights),
            levels: layout.levels().into(),
            has_gaps,
        })
    }

    pub(super) fn check_fits(&self, layout: &Layout) -> Result<()> {
        ensure!(
            *self.levels == *layout.levels(),
            "the data was prepared for a model with other variables"
        );
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn total_weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// All rows, unless they have to be drawn.
    pub(super) fn fixed_rows(&self) -> Option<&[u8]> {
        match &*self.cells {
            Cells::Levels(rows) => Some(rows),
            Cells::Probabilities(_) => None,
        }
    }

    /// The chosen rows, with their gaps.
    pub(super) fn draw(&self, indices: &[usize], key: Key) -> Vec<u8> {
        let width = self.levels.len();
        let codes = match &*self.cells {
            Cells::Levels(rows) => {
                return indices
                    .iter()
                    .map(|row| &rows[row * width..][..width])
                    .collect::<Vec<_>>()
                    .concat();
            }
            Cells::Probabilities(codes) => codes,
        };
        let (mut rows, mut stream) = (vec![0; indices.len() * width], key.stream());
        vectorised!(|_| {
            for (row, index) in rows.chunks_exact_mut(width).zip(indices) {
                for (levels, codes) in
                    row.chunks_mut(LANES).zip(codes[index * width..][..width].chunks(LANES))
                {
                    let bar: Lanes = stream.uniform() * f32::from(CERTAIN);
                    for ((level, &code), bar) in levels.iter_mut().zip(codes).zip(bar.0) {
                        *level = if code == u16::MAX {
                            MISSING
                        } else {
                            u8::from(bar < f32::from(code))
                        };
                    }
                }
            }
        });
        rows
    }

    /// The weighted count of every level of every variable.
    pub(super) fn counts(&self, layout: &Layout) -> Vec<f64> {
        let (mut counts, width) = (vec![0.0; layout.n_cells()], self.levels.len());
        for (index, &weight) in self.weights.iter().enumerate() {
            match &*self.cells {
                Cells::Levels(rows) => {
                    layout.count(&rows[index * width..][..width], weight, &mut counts)
                }
                Cells::Probabilities(codes) => {
                    for (pair, &code) in counts
                        .chunks_exact_mut(2)
                        .zip(&codes[index * width..])
                        .filter(|it| *it.1 <= CERTAIN)
                    {
                        let on = weight * f64::from(code) * (1.0 / f64::from(CERTAIN));
                        (pair[0], pair[1]) = (pair[0] + weight - on, pair[1] + on);
                    }
                }
            }
        }
        counts
    }

    /// A hash of the content.
    pub(super) fn fingerprint(&self) -> Key {
        let bytes: &[u8] = match &*self.cells {
            Cells::Levels(rows) => rows,
            Cells::Probabilities(codes) => bytemuck::cast_slice(codes),
        };
        Key(0).named(bytes).named(bytemuck::cast_slice(&self.weights))
    }
}
