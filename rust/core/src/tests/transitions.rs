//! Exact transition matrices, for errors too small to find by sampling.

use super::invariance::tempered;
use super::oracle::{Table, assert_close, random};
use crate::learn::tt::excursion;
use crate::model::{Independent, States, Sweep};
use crate::{Distribution, Key, Structure};

type Matrix = Vec<Vec<f64>>;

fn three_spins() -> (Distribution, Independent) {
    let distribution = random(&Structure::Ising { n_spins: 3, edges: None }, 0.9, 3);
    let base = Independent::of_rows(distribution.layout(), &[0, 1, 1, 0, 1, 0, 0, 1, 1]);
    (distribution, base)
}

/// The exact matrix of one sweep. Variable i is bit i of a state's number.
fn sweep_matrix(table: &Table, reverse: bool) -> Matrix {
    let (p, order) = (&table.probabilities, if reverse { [2, 1, 0] } else { [0, 1, 2] });
    let from = |start: usize| {
        order.into_iter().fold(
            (0..8).map(|state| f64::from(state == start)).collect(),
            |now: Vec<f64>, site| {
                (0..8)
                    .map(|it| (now[it] + now[it ^ 1 << site]) * p[it] / (p[it] + p[it ^ 1 << site]))
                    .collect()
            },
        )
    };
    (0..8).map(from).collect()
}

#[test]
fn the_kernel_follows_the_exact_matrix_of_its_own_scan_order_and_not_the_other() {
    let (distribution, base) = three_spins();
    let table = tempered(&distribution, &base, 0.7, None);
    for reverse in [false, true] {
        let mut fits_other = true;
        for (start, row) in table.rows.iter().enumerate() {
            let mut states = States::new(&distribution, row.repeat(20_000));
            states.sweep(
                &distribution,
                Sweep { reverse, ..Sweep::tempered(1, 0.7, &base) },
                Key(start as u64),
            );
            let fits = |reverse| {
                let probabilities = sweep_matrix(&table, reverse)[start].clone();
                Table { rows: table.rows.clone(), probabilities, log_partition: 0.0 }
                    .explains_rows(&states.rows)
            };
            assert!(fits(reverse));
            fits_other &= fits(!reverse);
        }
        assert!(!fits_other);
    }
}

/// The distribution after one tempered transition from the target, by summing over all paths.
fn after_excursion(excursion: &[(f64, bool)]) -> (Vec<f64>, Vec<f64>) {
    let (distribution, base) = three_spins();
    let at = |beta| tempered(&distribution, &base, beta, None);
    let target = at(1.0).probabilities;
    // Start, present state, probability, and the ratio so far.
    let mut paths: Vec<_> = (0..8).map(|state| (state, state, target[state], 1.0)).collect();
    let mut current = target.clone();
    for &(beta, reverse) in excursion {
        let table = at(beta);
        let (matrix, p, before) = (&sweep_matrix(&table, reverse), &table.probabilities, &current);
        let onward = |(start, state, weight, ratio): (usize, usize, f64, f64)| {
            (0..8).map(move |next| {
                (start, next, weight * matrix[state][next], ratio * p[state] / before[state])
            })
        };
        paths = paths.into_iter().flat_map(onward).collect();
        current = table.probabilities;
    }
    let mut after = vec![0.0; 8];
    for (start, state, weight, ratio) in paths {
        let accepted = f64::min(1.0, ratio * target[state] / current[state]);
        after[state] += weight * accepted;
        after[start] += weight * (1.0 - accepted);
    }
    (after, target)
}

#[test]
fn a_tempered_transition_is_exact_only_with_the_scan_reversed_on_the_way_back() {
    let right = excursion(&[1.0, 0.6, 0.2]);
    let (after, target) = after_excursion(&right);
    assert_close(&after, &target, 1e-12, "as built");
    let (after, _) =
        after_excursion(&right.iter().map(|&(beta, _)| (beta, false)).collect::<Vec<_>>());
    assert!(after.iter().zip(&target).any(|(after, target)| (after - target).abs() > 1e-5));
}
