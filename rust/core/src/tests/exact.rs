//! Statistics and exact inference against enumeration and finite differences.

use super::oracle::{Table, assert_close, first_observed, random, slopes, zoo};
use crate::infer::exact::{MOST_WORK, Plan};
use crate::model::Factor;
use crate::{Cancel, Distribution, Inference, Key, MISSING, Method, Structure};

/// Also models large enough that elimination and summing a layer beat enumeration.
fn models() -> Vec<(Structure, Distribution)> {
    let grid = (0..9)
        .flat_map(|i| [[i, i + 1], [i, i + 3]])
        .filter(|[i, j]| *j < 9 && (j - i == 3 || j % 3 > 0));
    let mut factors: Vec<Factor> = (0..6).map(|i| Factor { scope: vec![i], table: 0 }).collect();
    factors.extend(
        [[4, 0, 2], [1, 5, 4], [3, 2, 1]].map(|scope| Factor { scope: scope.to_vec(), table: 1 }),
    );
    let larger = [
        (Structure::Rbm { n_visible: 11, n_hidden: 9 }, 0.7),
        (Structure::Rbm { n_visible: 9, n_hidden: 12 }, 0.7),
        (Structure::Ising { n_spins: 9, edges: Some(grid.collect()) }, 0.6),
        (Structure::Mrf { levels: vec![3; 6], factors, forbidden: vec![5, 20] }, 0.6),
        (
            Structure::Bipartite { levels: vec![3; 6], n_hidden: 2, hidden_levels: 3, edges: None },
            0.6,
        ),
    ];
    zoo().into_iter().chain(larger.map(|(it, scale)| (it.clone(), random(&it, scale, 8)))).collect()
}

#[test]
fn expected_statistics_are_the_slopes_of_log_z() {
    for (structure, distribution) in models() {
        for given in [None, Some(first_observed(&distribution))] {
            let table = Table::of(&distribution, given.as_deref());
            let wanted = slopes(&distribution, |at| Table::of(at, given.as_deref()).log_partition);
            let of_rows =
                distribution.statistics(&table.rows.concat(), Some(&table.probabilities)).unwrap();
            assert_close(&of_rows, &wanted, 2e-5, &structure);

            let solution = Plan::new(&distribution, given.as_deref(), MOST_WORK)
                .unwrap()
                .solve(&Cancel::default())
                .unwrap();
            let mut solved = vec![0.0; wanted.len()];
            solution.add_statistics(1.0, &mut solved);
            assert_close(&solved, &wanted, 2e-5, &structure);
        }
    }
}

#[test]
fn normalisers_marginals_modes_and_draws_match_enumeration() {
    let inference = Inference::default();
    for (structure, distribution) in models() {
        let layout = distribution.layout();
        for given in [vec![MISSING; layout.n_visible()], first_observed(&distribution)] {
            let table = Table::of(&distribution, Some(&given));
            let evidence = distribution.log_evidence(&given, &inference).unwrap();
            assert_close(&[evidence[0].value], &[table.log_partition], 1e-10, &structure);

            let mut marginals = vec![0.0; layout.n_cells()];
            table
                .rows
                .iter()
                .zip(&table.probabilities)
                .for_each(|(row, &it)| layout.count(row, it, &mut marginals));
            assert_close(
                &distribution.marginals(&given, &inference).unwrap(),
                &marginals,
                1e-10,
                &structure,
            );

            let mode = distribution
                .log_potentials(&distribution.modes(&given, &inference).unwrap())
                .unwrap();
            let top = table.probabilities.iter().copied().fold(0.0, f64::max);
            assert_close(&mode, &[top.ln() + table.log_partition], 1e-10, &structure);

            assert!(
                table.explains_rows(
                    &distribution.sample(30_000, Some(&given), &inference).unwrap().rows
                ),
                "{structure:?}"
            );
        }
    }
}

#[test]
fn summing_a_layer_survives_huge_weights() {
    for scale in [30.0, 400.0] {
        let distribution = random(&Structure::Rbm { n_visible: 12, n_hidden: 9 }, scale, 1);
        let (table, found) = (
            Table::of(&distribution, None),
            distribution.log_partition(&Inference::default()).unwrap(),
        );
        assert_close(&[found.value], &[table.log_partition], 1e-8, scale);
    }
}

#[test]
fn statistics_of_a_large_rbm_match_a_direct_sum() {
    let (width, n_hidden, n_rows) = (300, 230, 150);
    let distribution = random(&Structure::Rbm { n_visible: width, n_hidden }, 0.1, 5);
    let mut random = Key(1).random();
    // Units range from mostly off to mostly on.
    let rows: Vec<u8> =
        (0..n_rows * width).map(|at| u8::from(random.below(width) < at % width)).collect();
    let mut wanted = vec![0.0; distribution.parameters().len()];
    for row in rows.chunks_exact(width) {
        let fields =
            crate::model::rbm::hidden_fields(distribution.layout(), distribution.parameters(), row);
        let hidden: Vec<f64> = fields.iter().map(|field| 1.0 / (1.0 + (-field).exp())).collect();
        let visible = row.iter().map(|&level| f64::from(level));
        let products = visible.clone().flat_map(|v| hidden.iter().map(move |h| v * h));
        let all = visible.chain(hidden.iter().copied()).chain(products);
        wanted.iter_mut().zip(all).for_each(|(sum, value)| *sum += value / n_rows as f64);
    }
    // A field is off by 2⁻¹¹ / √3 × √150 = 3.5e-3 or so, and a probability by a quarter of that.
    assert_close(
        &distribution.statistics(&rows, None).unwrap(),
        &wanted,
        3.5e-3,
        "rounded statistics",
    );
}

#[test]
fn annealed_answers_lie_within_their_errors() {
    let inference = Inference { method: Method::Anneal, ..Inference::default() };
    for (structure, distribution) in zoo().into_iter().step_by(2) {
        let given = first_observed(&distribution);
        let (table, found) = (
            Table::of(&distribution, Some(&given)),
            &distribution.log_evidence(&given, &inference).unwrap()[0],
        );
        assert!(
            found.reliable() && found.method == Method::Anneal && found.stderr <= 0.05,
            "{structure:?}: {found:?}"
        );
        assert_close(&[found.value], &[table.log_partition], 4.5 * found.stderr, &structure);
        assert!(
            table.explains_rows(&distribution.sample(3000, Some(&given), &inference).unwrap().rows),
            "{structure:?}"
        );
    }
}

#[test]
fn a_mode_that_annealing_cannot_find_is_flagged() {
    // One hidden unit that wakes only when all 60 visible ones are on, and then outweighs the rest.
    let model = Structure::Rbm { n_visible: 60, n_hidden: 1 }.build().unwrap();
    let parameters = [vec![0.0; 60], vec![-60.0 * 30.0 + 50.0], vec![30.0; 60]].concat();
    let distribution = Distribution::new(model, parameters).unwrap();
    let exact = distribution.log_partition(&Inference::default()).unwrap();
    let annealed = distribution
        .log_partition(&Inference { method: Method::Anneal, ..Inference::default() })
        .unwrap();
    assert!(exact.value - annealed.value > 5.0 && !annealed.reliable(), "{annealed:?}");
}
