//! Trains an RBM on bars and stripes, and prints its exact likelihood beside the best possible.

use gibbsfit::{Dataset, Inference, Result, Settings, Structure};

const SIDE: usize = 4;

fn main() -> Result<()> {
    let image = |pattern: usize, step: usize| {
        (0..SIDE * SIDE).map(move |it| (pattern >> (it / step % SIDE) & 1) as u8)
    };
    let rows: Vec<u8> =
        (0..1 << SIDE).flat_map(|pattern| image(pattern, 1).chain(image(pattern, SIDE))).collect();

    let model = Structure::Rbm { n_visible: SIDE * SIDE, n_hidden: 16 }.build()?;
    let data = Dataset::new(model.layout(), &rows, None)?;
    let settings = Settings { max_iter: Some(4000), l2: Some(0.0), ..Settings::default() };
    let fitted = gibbsfit::fit(model, data, settings)?;

    // Of the 32 images, the blank and the full one come twice.
    let best = -(28.0 * 32f64.ln() + 4.0 * 16f64.ln()) / 32.0;
    let found = fitted.log_likelihood(&rows, &Inference::default())?;
    println!("log-likelihood {:.3} nats a row; the best possible is {best:.3}", found.value);
    Ok(())
}
