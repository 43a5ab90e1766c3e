//! Block Gibbs sampling of an RBM on bit-packed states, paying only for the units that change.

use super::{ROUNDED_FROM, packed, split};
use crate::kernel::changes::Changes;
use crate::kernel::tiles::Tiles;
use crate::kernel::{Isa, LANES, Lanes, Matrix, Stream, bits, vectorised};
use crate::model::{Block, Kernel, Layout, MISSING, Sweep};

/// Large models are sampled with their weights rounded to the first of these steps that holds
/// them in 16 bits, and unrounded if none does. Scores and fields come from the same rounded
/// model, so importance weights are exact for it; reported figures are corrected to the true one.
/// A coarse step allows long sums in 16 bits, but the errors of millions of weights would add up.
fn weight_steps(n_weights: usize) -> &'static [f32] {
    match n_weights {
        ..ROUNDED_FROM => &[],
        ROUNDED_FROM..0x10_0000 => &[1.0 / 1024.0],
        _ => &[1.0 / 4096.0, 1.0 / 1024.0],
    }
}

pub(super) struct RbmKernel {
    /// From the visible layer to the hidden one.
    up: Projection,
    down: Projection,
}

/// The fields that one layer's states give the other's units.
struct Projection {
    weights: Tiles,
    biases: Matrix,
    n_inputs: usize,
    n_outputs: usize,
}

impl Projection {
    /// Computes fields afresh. Every 32 rows start from their commoner states, so the cost is
    /// the same whichever state of a unit is called "on".
    fn project(&self, states: &[u64], fields: &mut [Lanes]) {
        let (n_words, stride) = (self.n_inputs.div_ceil(64), self.biases.stride);
        if n_words == 0 || stride == 0 {
            fields
                .chunks_exact_mut(stride.max(1))
                .for_each(|row| row.copy_from_slice(self.biases.row(0)));
            return;
        }
        let (mut to_common, mut from_common) = (Changes::default(), Changes::default());
        let (none, mut common) = (vec![0; n_words], vec![0; n_words]);
        vectorised!(|isa| {
            for group in states.chunks(LANES * n_words) {
                bits::majority(group, &mut common);
                to_common.push_difference(isa, &none, &common);
                for row in group.chunks_exact(n_words) {
                    from_common.push_difference(isa, &common, row);
                }
            }
        });
        let mut common_fields = self.biases.lanes.repeat(states.len().div_ceil(LANES * n_words));
        self.weights.apply(&to_common, &mut common_fields);
        for (index, row) in fields.chunks_exact_mut(stride).enumerate() {
            row.copy_from_slice(&common_fields[index / LANES * stride..][..stride]);
        }
        self.weights.apply(&from_common, fields);
    }

    /// Brings fields from the `old` states to the `new` ones, and leaves the changes in `changes`.
    fn update(&self, old: &[u64], new: &[u64], changes: &mut Changes, fields: &mut [Lanes]) {
        let n_words = self.n_inputs.div_ceil(64);
        changes.clear();
        vectorised!(|isa| {
            for (old, new) in old.chunks_exact(n_words).zip(new.chunks_exact(n_words)) {
                changes.push_difference(isa, old, new);
            }
        });
        self.weights.apply(changes, fields);
    }

    /// Draws the output layer from `beta * fields + offsets`.
    fn draw(
        &self,
        fields: &[Lanes],
        (beta, offsets): (f32, &[Lanes]),
        streams: &mut [Stream],
        states: &mut [u64],
    ) {
        let (n_words, stride) = (self.n_outputs.div_ceil(64), self.biases.stride);
        if n_words == 0 {
            return;
        }
        let last_word = bits::lowest(self.n_outputs - 64 * (n_words - 1));
        let groups = fields.chunks(LANES * stride).zip(states.chunks_mut(LANES * n_words));
        vectorised!(|isa| {
            for ((fields, states), stream) in groups.zip(streams) {
                let mut local = stream.clone();
                for (fields, words) in
                    fields.chunks_exact(stride).zip(states.chunks_exact_mut(n_words))
                {
                    words.fill(0);
                    for (chunk, (&field, &offset)) in fields.iter().zip(offsets).enumerate() {
                        let odds = (field * beta + offset).inverse_sigmoid();
                        let on = isa.below_bits(local.uniform() * odds, Lanes::ONE);
                        words[chunk / 2] |= u64::from(on) << (chunk % 2 * LANES);
                    }
                    words[n_words - 1] &= last_word;
                }
                *stream = local;
            }
        });
    }
}

impl RbmKernel {
    pub(super) fn new(layout: &Layout, parameters: &[f64]) -> Self {
        let (n_visible, n_hidden) = (layout.n_visible(), layout.n_hidden);
        let [visible, hidden, weights] = split(layout, parameters);
        let by_visible = Tiles::new(
            n_visible,
            n_hidden,
            weight_steps(weights.len()),
            #[inline(always)]
            |row, column| {
                let rest = &weights[row * n_hidden + column..(row + 1) * n_hidden];
                match rest.first_chunk::<LANES>() {
                    Some(full) => Lanes::from_fn(|l| full[l] as f32),
                    None => Lanes::from_fn(|l| rest.get(l).map_or(0.0, |&weight| weight as f32)),
                }
            },
        );
        let projection = |weights, biases: &[f64], n_inputs| Projection {
            weights,
            biases: Matrix::from_values(biases.iter().copied()),
            n_inputs,
            n_outputs: biases.len(),
        };
        Self {
            down: projection(by_visible.transposed(n_hidden), visible, n_hidden),
            up: projection(by_visible, hidden, n_visible),
        }
    }

    fn scores(&self, rows: &[u8], scores: &mut [f64]) {
        vectorised!(|_| {
            for (index, score) in scores.iter_mut().enumerate() {
                // The biases' padding is zero, so the last lanes may read into the next row.
                let (mut sum, levels) = (Lanes::ZERO, &rows[index * self.up.n_inputs..]);
                for (chunk, &biases) in self.down.biases.lanes.iter().enumerate() {
                    sum += biases * Lanes::from_bytes(&levels[chunk * LANES..]);
                }
                *score = f64::from(sum.sum());
            }
        });
    }
}

impl Kernel for RbmKernel {
    fn evaluate(&self, rows: &[u8], scores: &mut [f64], fields: &mut [Lanes]) {
        let states = packed(rows, self.up.n_inputs, 1);
        self.up.project(&states, fields);
        self.scores(rows, scores);
    }

    fn sweep(&self, block: Block<'_>, sweep: &Sweep<'_>, streams: &mut [Stream]) {
        let (width, n_rows) = (self.up.n_inputs, block.scores.len());
        let free = block.evidence.map(|evidence| packed(evidence, width, MISSING));
        let mut visible = packed(block.rows, width, 1);
        let mut hidden = vec![0; n_rows * self.down.n_inputs.div_ceil(64)];
        let (mut new_visible, mut new_hidden) = (visible.clone(), hidden.clone());
        let mut logits = Matrix::zeros(n_rows, width).lanes;
        let no_offsets = vec![Lanes::ZERO; self.up.biases.stride];
        let offsets: Vec<Lanes> = match sweep.base {
            Some(base) => base.iter().map(|&logit| logit * (1.0 - sweep.beta)).collect(),
            None => vec![Lanes::ZERO; self.down.biases.stride],
        };
        let mut changes = Changes::default();
        for done in 0..sweep.count {
            self.up.draw(block.fields, (sweep.beta, &no_offsets), streams, &mut new_hidden);
            if done == 0 || hidden.is_empty() {
                self.down.project(&new_hidden, &mut logits);
            } else {
                self.down.update(&hidden, &new_hidden, &mut changes, &mut logits);
            }
            std::mem::swap(&mut hidden, &mut new_hidden);
            self.down.draw(&logits, (sweep.beta, &offsets), streams, &mut new_visible);
            if let Some(free) = &free {
                for ((new, old), free) in new_visible.iter_mut().zip(&visible).zip(free) {
                    *new = *new & free | old & !free;
                }
            }
            self.up.update(&visible, &new_visible, &mut changes, block.fields);
            std::mem::swap(&mut visible, &mut new_visible);
        }
        let rows = block.rows.chunks_exact_mut(width).zip(visible.chunks_exact(width.div_ceil(64)));
        vectorised!(|isa| {
            for (row, words) in rows {
                bits::unpack(isa, words, row);
            }
        });
        self.scores(block.rows, block.scores);
    }

    fn logits(&self, _: &[u8], hidden: &[Lanes], logits: &mut [Lanes]) {
        let n_hidden = self.down.n_inputs;
        let mut states = Vec::new();
        for row in hidden.chunks_exact(self.up.biases.stride.max(1)) {
            for (word, pair) in row.chunks(2).enumerate() {
                let halves = pair
                    .iter()
                    .rev()
                    .map(|&on| u64::from(Isa::Portable.below_bits(Lanes::ZERO, on)));
                let on = halves.fold(0, |word, half| word << LANES | half);
                states.push(on & bits::lowest(n_hidden - 64 * word));
            }
        }
        self.down.project(&states, logits);
    }
}
