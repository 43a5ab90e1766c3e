//! The biased learners against independent calculations of their own objective or update.

use super::oracle::{Table, assert_close, random, slopes, zoo};
use crate::learn::{Batch, Cd, EmPseudoLikelihood, LearnerSettings, PseudoLikelihood, Step};
use crate::model::log_sum_exp;
use crate::{Cancel, Distribution, Key, Structure};

fn batch(distribution: &Distribution) -> Batch {
    Batch {
        rows: Table::of(distribution, None).draw(4, Key(1)),
        weights: vec![0.1, 0.2, 0.3, 0.4],
        observed: None,
    }
}

fn gradient(
    learner: LearnerSettings,
    distribution: &Distribution,
    batch: &Batch,
    n_particles: usize,
) -> (Vec<f64>, Option<f64>) {
    let cancel = &Cancel::default();
    let step = Step {
        distribution,
        batch,
        update: 0,
        key: Key(2),
        n_particles,
        n_passes: 0,
        is_crowded: false,
        data_statistics: None,
        cancel,
    };
    let mut out = vec![0.0; distribution.parameters().len()];
    let report = learner.build(distribution.layout()).unwrap().gradient(&step, &mut out).unwrap();
    (out, report.objective)
}

fn rows(batch: &Batch) -> impl Iterator<Item = (&[u8], f64)> {
    batch.rows.chunks_exact(batch.rows.len() / 4).zip(batch.weights.iter().copied())
}

/// `log p(x_site | the rest of the row)` under some log-potential.
fn log_conditional(
    row: &[u8],
    site: usize,
    levels: usize,
    log_potential: impl Fn(&[u8]) -> f64,
) -> f64 {
    let at_level =
        |level: usize| log_potential(&[&row[..site], &[level as u8], &row[site + 1..]].concat());
    log_potential(row) - log_sum_exp(&(0..levels).map(at_level).collect::<Vec<_>>())
}

#[test]
fn pseudo_likelihood_follows_the_slopes_of_its_objective() {
    for (structure, distribution) in zoo() {
        let batch = batch(&distribution);
        let objective = |at: &Distribution| {
            let of_row = |row: &[u8]| {
                let levels = at.layout().levels().iter().enumerate();
                levels
                    .map(|(site, &count)| {
                        log_conditional(row, site, count, |it| {
                            at.model().log_potential(at.parameters(), it)
                        })
                    })
                    .sum::<f64>()
            };
            rows(&batch).map(|(row, weight)| weight * of_row(row)).sum::<f64>()
        };
        let (found, value) =
            gradient(LearnerSettings::Pl(PseudoLikelihood::default()), &distribution, &batch, 1);
        assert_close(&[value.unwrap()], &[objective(&distribution)], 1e-4, &structure);
        assert_close(&found, &slopes(&distribution, objective), 1e-4, &structure);
    }
}

/// A bipartite model's joint log-potential, and every state of its hidden layer.
fn joint(distribution: &Distribution, row: &[u8], hidden: &[u8]) -> f64 {
    let (model, parameters, count) =
        (distribution.model(), distribution.parameters(), distribution.layout().hidden_levels);
    let values = model.hidden_log_potentials(parameters, row);
    let given_row = values
        .chunks_exact(count)
        .zip(hidden)
        .map(|(own, &level)| own[usize::from(level)] - log_sum_exp(own));
    model.log_potential(parameters, row) + given_row.sum::<f64>()
}

fn hidden_states(distribution: &Distribution) -> Vec<Vec<u8>> {
    let layout = distribution.layout();
    Table::of(
        &random(&Structure::Potts { levels: vec![layout.hidden_levels; layout.n_hidden] }, 0.0, 0),
        None,
    )
    .rows
}

fn with_few_hidden() -> impl Iterator<Item = (Structure, Distribution)> {
    let image = Structure::Image {
        height: 1,
        width: 3,
        levels: 3,
        field: [1, 2],
        n_maps: 1,
        hidden_levels: 2,
    };
    let few = zoo().into_iter().filter(|it| (1..=3).contains(&it.1.layout().n_hidden));
    few.chain([(image.clone(), random(&image, 0.6, 4))])
}

fn posterior(distribution: &Distribution, row: &[u8], hidden: &[u8]) -> f64 {
    (joint(distribution, row, hidden) - distribution.log_potentials(row).unwrap()[0]).exp()
}

#[test]
fn em_with_pseudo_likelihood_follows_its_expected_m_step() {
    const DRAWS: usize = 20_000;
    for (structure, distribution) in with_few_hidden() {
        let (batch, states) = (batch(&distribution), hidden_states(&distribution));
        let objective = |at: &Distribution| {
            let of_pair = |row: &[u8], hidden: &[u8]| {
                let levels = at.layout().levels().iter().enumerate();
                let visible = levels.map(|(site, &count)| {
                    log_conditional(row, site, count, |it| joint(at, it, hidden))
                });
                posterior(at, row, hidden).ln() + visible.sum::<f64>()
            };
            let of_row = |row| {
                states
                    .iter()
                    .map(|it| posterior(&distribution, row, it) * of_pair(row, it))
                    .sum::<f64>()
            };
            rows(&batch).map(|(row, weight)| weight * of_row(row)).sum()
        };
        let settings = LearnerSettings::Empl(EmPseudoLikelihood { n_draws: DRAWS, n_updates: 1 });
        // A draw's entries have a deviation of at most 2; the weights' squares sum to 0.3.
        let tolerance = 4.0 * 2.0 * (0.3 / DRAWS as f64).sqrt();
        assert_close(
            &gradient(settings, &distribution, &batch, 1).0,
            &slopes(&distribution, objective),
            tolerance,
            &structure,
        );
    }
}

#[test]
fn contrastive_divergence_makes_its_own_expected_update_and_not_the_gradient() {
    const COPIES: usize = 50_000;
    let (structure, distribution) = with_few_hidden().next().unwrap();
    let (batch, states, table) =
        (batch(&distribution), hidden_states(&distribution), Table::of(&distribution, None));
    let mut after = vec![0.0; table.rows.len()];
    for ((row, weight), hidden) in
        rows(&batch).flat_map(|it| states.iter().map(move |hidden| (it, hidden)))
    {
        let values: Vec<f64> =
            table.rows.iter().map(|next| joint(&distribution, next, hidden)).collect();
        let onward = Table::of_values(Vec::new(), &values).probabilities;
        after
            .iter_mut()
            .zip(onward)
            .for_each(|(sum, it)| *sum += weight * posterior(&distribution, row, hidden) * it);
    }
    let of_data = distribution.statistics(&batch.rows, Some(&batch.weights)).unwrap();
    let contrast = |weights: &[f64]| -> Vec<f64> {
        let of_model = distribution.statistics(&table.rows.concat(), Some(weights)).unwrap();
        of_data.iter().zip(of_model).map(|(data, model)| data - model).collect()
    };
    let (found, _) =
        gradient(LearnerSettings::Cd(Cd { n_sweeps: 1 }), &distribution, &batch, 4 * COPIES);
    let tolerance = 4.5 * 0.5 * (0.3 / COPIES as f64).sqrt();
    assert_close(&found, &contrast(&after), tolerance, &structure);
    assert!(
        found
            .iter()
            .zip(contrast(&table.probabilities))
            .any(|(found, exact)| (found - exact).abs() > tolerance)
    );
}
