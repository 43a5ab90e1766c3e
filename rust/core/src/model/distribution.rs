//! A model together with its parameters.

use std::sync::{Arc, OnceLock};

use super::{Independent, Kernel, Layout, MISSING, Model, States, Sweep, Terms};
use crate::error::ensure;
use crate::kernel::Matrix;

use crate::{Cancel, Key, Result, parallel};

/// Typical rows of a distribution, and the independent model with their marginals.
struct Reference {
    rows: Vec<u8>,
    base: Independent,
}

/// A model with parameters: what is sampled, scored and returned by training. Clones are cheap.
#[derive(Clone)]
pub struct Distribution {
    model: Arc<dyn Model>,
    parameters: Arc<Vec<f64>>,
    kernel: Arc<OnceLock<Box<dyn Kernel>>>,
    reference: Option<Arc<Reference>>,
}

impl std::fmt::Debug for Distribution {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (variables, parameters) = (self.layout().n_visible(), self.parameters.len());
        write!(formatter, "Distribution({variables} variables, {parameters} parameters)")
    }
}

impl Distribution {
    /// Fails unless there is one finite parameter for each that the model has.
    pub fn new(model: Arc<dyn Model>, parameters: Vec<f64>) -> Result<Self> {
        model.layout().parameters.check(&parameters)?;
        Ok(Self::trusted(model, Arc::new(parameters)))
    }

    pub(crate) fn trusted(model: Arc<dyn Model>, parameters: Arc<Vec<f64>>) -> Self {
        Self { model, parameters, kernel: Arc::default(), reference: None }
    }

    /// Adds typical rows. Annealing starts from their marginals and is checked against them.
    pub fn with_reference(mut self, rows: Vec<u8>) -> Result<Self> {
        let n_rows = self.layout().check_rows(&rows, false)?;
        let base = Independent::of_rows(self.layout(), &rows);
        self.reference = (n_rows > 0).then(|| Arc::new(Reference { rows, base }));
        Ok(self)
    }

    /// The same model and reference at other parameters.
    pub(crate) fn at(&self, parameters: Arc<Vec<f64>>) -> Self {
        if Arc::ptr_eq(&parameters, &self.parameters) {
            return self.clone();
        }
        Self { parameters, kernel: Arc::default(), ..self.clone() }
    }

    /// The distribution whose parameters lie `fraction` of the way to those of `other`.
    pub fn towards(&self, other: &Self, fraction: f64) -> Result<Self> {
        self.check_same_shape(other.layout())?;
        ensure!(
            (0.0..=1.0).contains(&fraction),
            "the fraction is {fraction}; it must be in [0, 1]"
        );
        let pairs = self.parameters.iter().zip(other.parameters.iter());
        Ok(self.at(Arc::new(pairs.map(|(from, to)| from + fraction * (to - from)).collect())))
    }

    pub(crate) fn check_same_shape(&self, other: &Layout) -> Result<()> {
        let shape = |it: &Layout| (it.n_parameters(), it.n_hidden, it.hidden_levels);
        ensure!(
            shape(self.layout()) == shape(other) && self.layout().levels() == other.levels(),
            "the two distributions belong to different models"
        );
        Ok(())
    }

    /// The family.
    pub fn model(&self) -> &Arc<dyn Model> {
        &self.model
    }

    /// The family's shape.
    pub fn layout(&self) -> &Layout {
        self.model.layout()
    }

    /// The parameters, laid out as [`Structure`](super::Structure) describes.
    pub fn parameters(&self) -> &[f64] {
        &self.parameters
    }

    pub(crate) fn shared_parameters(&self) -> &Arc<Vec<f64>> {
        &self.parameters
    }

    /// The rows given to [`Self::with_reference`].
    pub fn reference(&self) -> Option<&[u8]> {
        self.reference.as_ref().map(|reference| &reference.rows[..])
    }

    pub(crate) fn kernel(&self) -> &dyn Kernel {
        // Not `get_or_init`: packing may use rayon, whose waiting thread can steal a task that
        // asks for this very kernel.
        if self.kernel.get().is_none() {
            let _ = self.kernel.set(Arc::clone(&self.model).pack(&self.parameters));
        }
        self.kernel.get().expect("just set").as_ref()
    }

    /// Where annealing starts: the model itself if it has no couplings, else the marginals of the
    /// reference or of some short chains. Its fields would not do: tables can cancel any of them.
    pub(crate) fn base(&self) -> Independent {
        const CHAINS: usize = 64;
        const SWEEPS: usize = 8;
        let (layout, key) = (self.layout(), Key(0).named("base"));
        let couplings = &self.parameters[layout.parameters.n_unary..];
        if !layout.has_zeros && couplings.iter().all(|&coupling| coupling == 0.0) {
            let hidden = Matrix::zeros(1, layout.field_width());
            return Independent::new(self.logits(&vec![0; layout.n_visible()], &hidden));
        }
        if let Some(reference) = &self.reference {
            return reference.base.clone();
        }
        let uniform = Independent::uniform(layout);
        if layout.has_zeros {
            return uniform;
        }
        let mut chains = States::unscored(self, uniform.draw(layout, CHAINS, None, key));
        chains.sweep(self, Sweep::plain(SWEEPS), key.named("sweeps"));
        Independent::of_rows(layout, &chains.rows)
    }

    /// `given`, with the variables that the model itself fixes put into its gaps.
    pub(crate) fn evidence(&self, given: Option<&[u8]>) -> Option<Vec<u8>> {
        match (given, &self.layout().fixed) {
            (Some(given), Some(fixed)) => {
                let cells = given.iter().zip(fixed.iter().cycle());
                Some(cells.map(|(&own, &fixed)| if own == MISSING { fixed } else { own }).collect())
            }
            (given, fixed) => given.map(<[u8]>::to_vec).or_else(|| fixed.clone()),
        }
    }

    /// The unnormalised log-probability of complete rows, hidden variables summed out.
    pub fn log_potentials(&self, rows: &[u8]) -> Result<Vec<f64>> {
        let layout = self.layout();
        let work = layout.check_rows(rows, false)? as f64 * layout.sweep_cost * 4.0;
        let rows = rows.chunks_exact(layout.n_visible());
        Ok(parallel::map(rows, work, |row| self.model.log_potential(&self.parameters, row)))
    }

    /// The weighted mean over complete rows of the gradient of [`Self::log_potentials`].
    pub fn statistics(&self, rows: &[u8], weights: Option<&[f64]>) -> Result<Vec<f64>> {
        let n_rows = self.layout().check_rows(rows, false)?;
        let weights = shares(weights, n_rows)?;
        let mut out = vec![0.0; self.parameters.len()];
        self.add_row_statistics(rows, &weights, &mut out);
        Ok(out)
    }

    /// Adds the weighted statistics of rows that have not been evaluated, a bounded number at once.
    pub(crate) fn add_row_statistics(&self, rows: &[u8], weights: &[f64], out: &mut [f64]) {
        const ROWS_AT_ONCE: usize = 1024;
        let chunks = rows.chunks(ROWS_AT_ONCE * self.layout().n_visible());
        let cancel = Cancel::current();
        for (rows, weights) in
            chunks.zip(weights.chunks(ROWS_AT_ONCE)).take_while(|_| !cancel.is_raised())
        {
            self.add_statistics(States::unscored(self, rows.to_vec()), weights, out);
        }
    }

    pub(crate) fn add_statistics(&self, states: States, weights: &[f64], out: &mut [f64]) {
        let hidden = Terms::into_hidden_probabilities(states.terms, self.layout(), weights);
        self.model.add_statistics(&states.rows, weights, &hidden, out);
    }
}

/// Checks that weights are one for each row, finite, not negative and not all zero.
pub(crate) fn check_weights(weights: &[f64], n_rows: usize) -> Result<()> {
    ensure!(weights.len() == n_rows, "there are {n_rows} rows but {} weights", weights.len());
    for (row, &weight) in weights.iter().enumerate() {
        ensure!(
            (0.0..=1e100).contains(&weight),
            "the weight of row {row} is {weight:e}; weights must be finite and not negative"
        );
    }
    ensure!(weights.iter().any(|&weight| weight > 0.0), "all weights are zero");
    Ok(())
}

/// Weights scaled to sum to 1; equal ones if none are given.
pub(crate) fn shares(weights: Option<&[f64]>, n_rows: usize) -> Result<Vec<f64>> {
    ensure!(n_rows > 0, "there are no rows; give at least one");
    let Some(weights) = weights else { return Ok(vec![1.0 / n_rows as f64; n_rows]) };
    check_weights(weights, n_rows)?;
    let total: f64 = weights.iter().sum();
    Ok(weights.iter().map(|weight| weight / total).collect())
}
