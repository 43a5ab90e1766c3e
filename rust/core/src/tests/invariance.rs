//! Every move leaves its target invariant: exact draws stay exact draws.

use super::oracle::{Table, assert_close, first_observed, random, zoo};
use crate::learn::{pt::Ladder, tt};
use crate::model::{Independent, States, Sweep, Terms};
use crate::particles::anneal::Annealing;
use crate::particles::flips::Flips;
use crate::particles::jumps::Proposal;
use crate::particles::{Bridge, Population, ess};
use crate::{Cancel, Distribution, Key, Matrix, Structure};

const N: usize = 30_011;

fn skewed_base(distribution: &Distribution) -> Independent {
    let mut random = Key(99).random();
    Independent::new(Matrix::from_values(
        (0..distribution.layout().n_units()).map(|_| random.normal()),
    ))
}

/// The model at inverse temperature `beta`, built without the tempering code.
pub(super) fn tempered(
    distribution: &Distribution,
    base: &Independent,
    beta: f64,
    given: Option<&[u8]>,
) -> Table {
    let scaled = distribution.at(distribution
        .parameters()
        .iter()
        .map(|it| beta * it)
        .collect::<Vec<_>>()
        .into());
    let (rows, layout) = (Table::of(distribution, given).rows, distribution.layout());
    let logits: &[f32] = bytemuck::cast_slice(base.logits());
    let value = |row: &Vec<u8>| {
        let of_base: f32 = crate::model::units::active(layout, row).map(|unit| logits[unit]).sum();
        scaled.log_potentials(row).unwrap()[0] + (1.0 - beta) * f64::from(of_base)
    };
    Table::of_values(rows.clone(), &rows.iter().map(value).collect::<Vec<_>>())
}

#[test]
fn sweeps_keep_their_target_at_any_temperature_under_clamps_and_in_both_directions() {
    for (structure, distribution) in zoo() {
        let (base, given) = (skewed_base(&distribution), first_observed(&distribution));
        for (beta, given, reverse) in
            [(1.0, None, false), (0.6, None, true), (0.6, Some(&given[..]), false)]
        {
            let table = tempered(&distribution, &base, beta, given);
            let mut states = States::new(&distribution, table.draw(N, Key(1)));
            let before = states.rows.clone();
            states.evidence = given.map(|given| given.repeat(N));
            let sweep = if beta == 1.0 { Sweep::plain(3) } else { Sweep::tempered(3, beta, &base) };
            states.sweep(&distribution, Sweep { reverse, ..sweep }, Key(2));
            assert!(table.explains_rows(&states.rows), "{structure:?} at {beta}");
            assert_ne!(states.rows, before);
            // The terms that the kernel kept up to date are those of the new rows.
            let kept = states.terms.log_potentials(distribution.layout());
            assert_close(
                &kept,
                &distribution.log_potentials(&states.rows).unwrap(),
                5e-4,
                &structure,
            );
        }
    }
}

#[test]
fn models_wider_than_a_band_or_a_block_keep_true_scores_and_statistics() {
    let mut levels = vec![255, 1, 200, 55, 1, 130, 126];
    levels.extend([3; 64]);
    for structure in [Structure::Potts { levels }, Structure::Ising { n_spins: 131, edges: None }] {
        let distribution = random(&structure, 0.05, 0);
        let layout = distribution.layout();
        let rows = Independent::uniform(layout).draw(layout, 70, None, Key(1));
        let mut states = States::new(&distribution, rows);
        // The scores are kept by adding up differences of logits, so a wrong logit shows.
        states.sweep(&distribution, Sweep::plain(3), Key(2));
        let true_scores = distribution.log_potentials(&states.rows).unwrap();
        assert_close(&states.terms.scores, &true_scores, 5e-4, &structure);
        let statistics = distribution.statistics(&states.rows, None).unwrap();
        let mean: f64 = statistics.iter().zip(distribution.parameters()).map(|(a, b)| a * b).sum();
        assert_close(&[mean], &[true_scores.iter().sum::<f64>() / 70.0], 1e-5, &structure);
    }
}

#[test]
fn the_same_test_rejects_a_kernel_that_is_a_tenth_too_hot() {
    for (structure, distribution) in zoo() {
        let (table, flat) =
            (Table::of(&distribution, None), Independent::uniform(distribution.layout()));
        let mut states = States::new(&distribution, table.draw(N, Key(1)));
        states.sweep(&distribution, Sweep::tempered(3, 0.9, &flat), Key(2));
        assert!(!table.explains_rows(&states.rows), "{structure:?}");
    }
}

#[test]
fn the_rounded_kernel_of_a_large_rbm_keeps_its_target_and_stays_near_the_true_model() {
    // Six free units, spread over several words and tiles; the rest are clamped.
    let distribution = random(&Structure::Rbm { n_visible: 300, n_hidden: 230 }, 0.1, 5);
    let mut given: Vec<u8> = (0..300).map(|unit| u8::from(unit % 3 == 0)).collect();
    [0, 63, 64, 130, 257, 299].into_iter().for_each(|unit| given[unit] = crate::MISSING);
    let table = Table::of(&distribution, Some(&given));
    let mut states = States::new(&distribution, table.draw(N, Key(1)));
    states.evidence = Some(given.repeat(N));
    states.sweep(&distribution, Sweep::plain(3), Key(2));
    assert!(table.explains_rows(&states.rows));

    // Each weight is off by at most 2⁻¹¹, uniformly, and about 100 × 115 of them count.
    let deviation = 2f64.powi(-11) / 3f64.sqrt() * (100.0 * 115.0_f64).sqrt();
    let (rows, layout) = (&states.rows[..300 * 500], distribution.layout());
    let rounded = Terms::of(&distribution, rows).log_potentials(layout);
    assert_close(
        &rounded,
        &distribution.log_potentials(rows).unwrap(),
        5.0 * deviation,
        "rounding",
    );
    assert_close(&rounded, &states.terms.log_potentials(layout)[..500], 2e-4, "kept fields");
}

#[test]
fn jumps_keep_the_target_whatever_the_anchors() {
    for (structure, distribution) in zoo() {
        let table = Table::of(&distribution, None);
        let proposal = Proposal::new(&distribution, &table.draw(3, Key(3)), Key(4));
        let mut states = States::new(&distribution, table.draw(N, Key(1)));
        let taken: f64 =
            (0..4).map(|round| proposal.jump(&distribution, &mut states, Key(round))).sum();
        assert!(taken > 0.4 && table.explains_rows(&states.rows), "{structure:?}");
    }
}

#[test]
fn flips_keep_the_target_and_reach_it_where_block_sweeps_are_stuck() {
    for scale in [0.8, 4.0] {
        let distribution = random(&Structure::Rbm { n_visible: 7, n_hidden: 3 }, scale, 6);
        let (table, flips) = (Table::of(&distribution, None), Flips::new(&distribution));
        let mut states = States::new(&distribution, table.draw(N, Key(1)));
        let taken: f64 = (0..3).map(|round| flips.sweep(&mut states, Key(round))).sum();
        assert!(taken > 0.0 && table.explains_rows(&states.rows), "{scale}");
    }
    // One hidden unit that turns 70 visible ones on, with the odds 1 : 3.
    let model = Structure::Rbm { n_visible: 70, n_hidden: 1 }.build().unwrap();
    let parameters = [vec![-3.0; 70], vec![-210.0 - 3f64.ln()], vec![6.0; 70]].concat();
    let distribution = Distribution::new(model, parameters).unwrap();
    let share_on = |states: &States| {
        let is_on = |row: &&[u8]| row.iter().filter(|&&level| level == 1).count() > 35;
        states.rows.chunks(70).filter(is_on).count() as f64 / N as f64
    };
    let mut states = States::new(&distribution, vec![0; 70 * N]);
    states.sweep(&distribution, Sweep::plain(5), Key(1));
    assert_eq!(share_on(&states), 0.0);
    Flips::new(&distribution).sweep(&mut states, Key(2));
    assert_close(&[share_on(&states)], &[0.25], 4.0 * (0.25 * 0.75 / N as f64).sqrt(), "share");
}

#[test]
fn a_jumps_density_is_that_of_the_mixture_it_draws_from() {
    for (structure, distribution) in zoo() {
        let (table, layout) = (Table::of(&distribution, None), distribution.layout());
        let proposal = Proposal::new(&distribution, &table.draw(37, Key(3)), Key(4));
        let densities = proposal.log_densities(layout, &table.rows.concat());
        let mixture = Table::of_values(table.rows, &densities);
        assert!((mixture.log_partition - 37f64.ln()).abs() < 1e-4, "{structure:?}");
        let mut rows = vec![0; N * layout.n_visible()];
        proposal.draw(layout, &mut rows, Key(5));
        assert!(mixture.explains_rows(&rows), "{structure:?}");
    }
}

#[test]
fn parallel_tempering_keeps_the_target() {
    for (structure, distribution) in zoo().into_iter().filter(|it| !it.1.layout().has_zeros) {
        let (table, base) = (Table::of(&distribution, None), skewed_base(&distribution));
        let (mut cold, mut ladder) =
            (States::new(&distribution, table.draw(N / 3, Key(1))), Ladder::default());
        let mut swap_rate = None;
        for round in 0..21 {
            swap_rate =
                ladder.advance(&mut cold, (&distribution, &base), &[1.0, 0.5, 0.0], 1, Key(round));
        }
        assert!(swap_rate.unwrap() > 0.2 && table.explains_rows(&cold.rows), "{structure:?}");
    }
}

#[test]
fn tempered_transitions_keep_the_target() {
    for (structure, distribution) in zoo() {
        let (table, base, cancel) =
            (Table::of(&distribution, None), skewed_base(&distribution), Cancel::default());
        let annealing = Annealing::new(&distribution, &base, None, &cancel);
        let mut chains = States::new(&distribution, table.draw(N, Key(1)));
        let taken =
            tt::transition(&annealing, &mut chains, &tt::excursion(&[1.0, 0.6, 0.2]), Key(2));
        assert!(taken > 0.2 && taken < 0.99 && table.explains_rows(&chains.rows), "{structure:?}");
    }
}

/// Resampling makes copies, which a few sweeps separate only in part, so count each particle as
/// a quarter of a draw.
fn stands_for(population: &Population, table: &Table) -> bool {
    let n = ess(population.log_weights()).unwrap() * population.len() as f64 / 4.0;
    table.explains(&table.shares(population.states(), Some(&population.weights().unwrap())), n)
}

#[test]
fn a_bridge_and_a_renewal_arrive_at_the_target() {
    for (structure, start) in zoo() {
        let target = random(&structure, if start.layout().n_hidden > 50 { 0.2 } else { 0.6 }, 77);
        let (before, after) = (Table::of(&start, None), Table::of(&target, None));
        for resample_below in [0.5, 1.0] {
            let mut population =
                Population::of_states(&start, States::new(&start, before.draw(N, Key(1))), Key(2));
            assert!(!stands_for(&population, &after));
            let bridge = Bridge { resample_below, ..Bridge::default() };
            let crossing = population.bridge(&target, &bridge).unwrap();
            assert!(
                crossing.n_steps > 1 && crossing.ess >= 0.9 && !crossing.capped,
                "{structure:?}"
            );
            assert!(stands_for(&population, &after), "{structure:?}");
            // Each step adds a variance of about 0.11 / N, and at worst they all err alike.
            let tolerance = 4.0 * crossing.n_steps as f64 * (0.11 / N as f64).sqrt();
            assert_close(
                &[crossing.log_ratio],
                &[after.log_partition - before.log_partition],
                tolerance,
                &structure,
            );
            population.renew(&target, &bridge).unwrap();
            assert!(stands_for(&population, &after), "{structure:?} renewed");
        }
    }
}

#[test]
fn a_capped_bridge_says_so() {
    let structure = Structure::Ising { n_spins: 8, edges: None };
    let mut population = Population::new(&random(&structure, 0.1, 1), 200, Key(0)).unwrap();
    let crossing = population
        .bridge(&random(&structure, 2.0, 2), &Bridge { max_steps: 2, ..Bridge::default() })
        .unwrap();
    assert!(crossing.capped && crossing.n_steps == 2 && crossing.ess < 0.9);
}

#[test]
fn the_estimate_of_z_is_unbiased_on_a_ladder_of_two_or_three_temperatures() {
    for (structure, distribution) in zoo() {
        let (base, cancel, given) =
            (skewed_base(&distribution), Cancel::default(), first_observed(&distribution));
        for (ladder, given) in [
            (&[0.0, 1.0][..], None),
            (&[0.0, 0.3, 1.0], None),
            (&[0.0, 0.5, 1.0], Some(&given[..])),
        ] {
            let annealing = Annealing::new(&distribution, &base, given, &cancel);
            let mut population = annealing.start(N, Key(1)).unwrap();
            let estimate = annealing.base_log_partition()
                + annealing.along(&mut population, ladder, 0.0).unwrap();
            let stderr = ((1.0 / ess(population.log_weights()).unwrap() - 1.0) / N as f64).sqrt();
            let ratio = (estimate - Table::of(&distribution, given).log_partition).exp();
            assert_close(&[ratio], &[1.0], 4.5 * stderr, (&structure, ladder));
        }
    }
}
