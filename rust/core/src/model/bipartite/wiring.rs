//! Which visible and hidden variables are joined, and by which table.

use crate::model::structure::Lists;

/// Only `Edges` stores anything for each edge.
pub(super) enum Wiring {
    Complete {
        n_visible: usize,
        n_hidden: usize,
    },
    /// For each variable of either layer, its neighbours with their tables.
    Edges {
        of_visible: Lists<(usize, usize)>,
        of_hidden: Lists<(usize, usize)>,
    },
    Image(Image),
}

/// Hidden variable (map, y, x) sees the pixels whose field has its bottom right corner at (y, x).
pub(super) struct Image {
    pub(super) size: [usize; 2],
    pub(super) field: [usize; 2],
    pub(super) n_maps: usize,
}

impl Image {
    #[inline(always)]
    pub(super) fn map_size(&self) -> [usize; 2] {
        [self.size[0] + self.field[0] - 1, self.size[1] + self.field[1] - 1]
    }
}

impl Wiring {
    /// Calls `visit(hidden, table)` for each edge of a visible variable.
    #[inline(always)]
    pub(super) fn of_visible(&self, i: usize, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::Complete { n_hidden, .. } => {
                for j in 0..*n_hidden {
                    visit(j, i * n_hidden + j);
                }
            }
            Self::Edges { of_visible, .. } => {
                for &(j, table) in of_visible.of(i) {
                    visit(j, table);
                }
            }
            Self::Image(image) => {
                let ([height, width], [tall, wide]) = (image.map_size(), image.field);
                let (y, x) = (i / image.size[1], i % image.size[1]);
                for map in 0..image.n_maps {
                    for dy in 0..tall {
                        let last = (map * height + y + tall - 1 - dy) * width + x + wide - 1;
                        for dx in 0..wide {
                            visit(last - dx, (map * tall + dy) * wide + dx);
                        }
                    }
                }
            }
        }
    }

    /// Calls `visit(visible, table)` for each edge of a hidden variable.
    #[inline(always)]
    pub(super) fn of_hidden(&self, j: usize, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::Complete { n_visible, n_hidden } => {
                for i in 0..*n_visible {
                    visit(i, i * n_hidden + j);
                }
            }
            Self::Edges { of_hidden, .. } => {
                for &(i, table) in of_hidden.of(j) {
                    visit(i, table);
                }
            }
            Self::Image(image) => {
                let ([height, width], [tall, wide]) = (image.map_size(), image.field);
                let (map, y, x) = (j / (height * width), j / width % height, j % width);
                for dy in (tall - 1).saturating_sub(y)..tall.min(height - y) {
                    let row_start = (y + dy + 1 - tall) * image.size[1];
                    for dx in (wide - 1).saturating_sub(x)..wide.min(width - x) {
                        visit(row_start + x + dx + 1 - wide, (map * tall + dy) * wide + dx);
                    }
                }
            }
        }
    }
}
