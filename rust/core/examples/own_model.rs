//! Adds a model of one's own: neurons with a firing rate each and a potential on their total count.
//!
//! Three methods are enough for every learner, and for likelihoods and samples.

use std::sync::Arc;

use gibbsfit::model::Layout;
use gibbsfit::{Dataset, Inference, Key, Matrix, Model, Result, Settings, Structure};

/// `log p~(x) = Σ_i h_i x_i + V[Σ_i x_i]`; the parameters are h, then V.
struct PopulationCount(Layout);

/// The parameters whose statistic is 1 in a row; all others are 0.
fn active(row: &[u8]) -> impl Iterator<Item = usize> {
    let firing = (0..row.len()).filter(|&neuron| row[neuron] == 1);
    firing.clone().chain([row.len() + firing.count()])
}

impl Model for PopulationCount {
    fn layout(&self) -> &Layout {
        &self.0
    }

    fn log_potential(&self, parameters: &[f64], row: &[u8]) -> f64 {
        active(row).map(|index| parameters[index]).sum()
    }

    fn add_statistics(&self, rows: &[u8], weights: &[f64], _hidden: &Matrix, out: &mut [f64]) {
        for (row, weight) in rows.chunks_exact(self.0.n_visible()).zip(weights) {
            active(row).for_each(|index| out[index] += weight);
        }
    }
}

fn main() -> Result<()> {
    const N: usize = 8;
    // The population is mostly quiet, and bursts now and then.
    let mut random = Key(0).random();
    let mut rows = Vec::new();
    for _ in 0..2000 {
        let rate = if random.uniform() < 0.2 { 0.6 } else { 0.05 };
        rows.extend((0..N).map(|_| u8::from(random.uniform() < rate)));
    }

    let own: Arc<dyn Model> = Arc::new(PopulationCount(Layout::new(vec![2; N], N, 2 * N + 1)?));
    let independent = Structure::Ising { n_spins: N, edges: Some(Vec::new()) }.build()?;
    for (name, model) in [("population count", own), ("independent", independent)] {
        let data = Dataset::new(model.layout(), &rows, None)?;
        let fitted =
            gibbsfit::fit(model, data, Settings { max_iter: Some(500), ..Settings::default() })?;
        println!(
            "{name}: {:.3} nats a row",
            fitted.log_likelihood(&rows, &Inference::default())?.value
        );
    }
    Ok(())
}
