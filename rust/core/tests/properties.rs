//! Seeded property tests of weights, resampling, the search, and what reads files.

use gibbsfit::io::{Architecture, ModelFile, Uai, write_uai};
use gibbsfit::particles::{ess, next_beta, systematic_resample};
use gibbsfit::{Distribution, Inference, Key, Structure};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn potts() -> impl Strategy<Value = (Structure, Distribution)> {
    (vec(1..4_usize, 1..5), any::<u64>()).prop_map(|(levels, seed)| {
        let (structure, mut random) = (Structure::Potts { levels }, Key(seed).random());
        let model = structure.build().unwrap();
        let parameters =
            (0..model.layout().n_parameters()).map(|_| 3.0 * random.normal()).collect();
        (structure, Distribution::new(model, parameters).unwrap())
    })
}

fn log_weights() -> impl Strategy<Value = Vec<f64>> {
    let one = prop_oneof![9 => -8.0..8.0, 1 => Just(f64::NEG_INFINITY)];
    (vec(one, 0..60), prop_oneof![Just(0.0), Just(1e5), Just(-1e5)])
        .prop_map(|(values, shift)| values.into_iter().chain([0.0]).map(|it| it + shift).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_particle_gets_the_floor_or_ceiling_of_its_expected_count(log_weights in log_weights(), seed: u64) {
        let (n, last) = (log_weights.len(), log_weights[log_weights.len() - 1]);
        let total: f64 = log_weights.iter().map(|it| (it - last).exp()).sum();
        let ancestors = systematic_resample(&log_weights, Key(seed)).unwrap();
        prop_assert_eq!(ancestors.len(), n);
        for (index, log_weight) in log_weights.iter().enumerate() {
            let expected = n as f64 * (log_weight - last).exp() / total;
            let count = ancestors.iter().filter(|&&it| it == index).count() as f64;
            prop_assert!((count - expected).abs() < 1.0 + 1e-9 && (expected > 0.0 || count == 0.0));
        }
        let fraction = ess(&log_weights).unwrap();
        prop_assert!(fraction <= 1.0 && fraction >= 1.0 / n as f64 - 1e-12);
    }

    #[test]
    fn the_search_reaches_its_ess_on_skewed_energies(
        roots in vec(0.0..4.0_f64, 20..100),
        sign in prop_oneof![Just(-1.0), Just(1.0)],
        beta in 0.0..0.9_f64,
        threshold in 0.5..0.99_f64,
        last_step in 1e-8..1.0_f64,
    ) {
        let gains = |step: f64| roots.iter().map(|root| sign * step * root.powi(4)).collect::<Vec<_>>();
        let next = next_beta(|it| Ok(gains(it * (1.0 - beta))), &vec![0.0; roots.len()], beta, threshold, last_step).unwrap();
        let reached = ess(&gains(next - beta)).unwrap();
        prop_assert!(next > beta && reached >= threshold - 1e-9);
        prop_assert!(next == 1.0 || reached < threshold + 0.002);
    }

    #[test]
    fn a_model_file_round_trips_and_any_damage_is_refused((structure, distribution) in potts(), text: String, place: usize) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.gfit");
        let mut file = ModelFile::new(Architecture::Joint(structure), distribution.parameters().to_vec());
        file.description = text;
        file.save(&path).unwrap();
        prop_assert_eq!(&ModelFile::load(&path).unwrap(), &file);

        let mut bytes = std::fs::read(&path).unwrap();
        let place = place % bytes.len();
        std::fs::write(&path, &bytes[..place]).unwrap();
        prop_assert!(ModelFile::load(&path).is_err());
        bytes[place] ^= 1;
        std::fs::write(&path, &bytes).unwrap();
        prop_assert!(ModelFile::load(&path).ok().is_none_or(|read| read == file));
    }

    #[test]
    fn uai_text_round_trips((_, distribution) in potts()) {
        let read = Uai::parse(&write_uai(&distribution).unwrap()).unwrap().distribution().unwrap();
        let log_z = |it: &Distribution| it.log_partition(&Inference::default()).unwrap().value;
        prop_assert!((log_z(&read) - log_z(&distribution)).abs() < 1e-9);
    }

    #[test]
    fn mangled_uai_text_gives_a_model_or_an_error(
        (_, distribution) in potts(),
        edits in vec((any::<usize>(), "0|1|3|255|256|-1|1e308|nan|99999999999|18446744073709551615|"), 1..4),
    ) {
        let text = write_uai(&distribution).unwrap();
        let mut words: Vec<&str> = text.split_whitespace().collect();
        for (place, word) in &edits {
            let place = place % words.len();
            words[place] = word;
        }
        let read = Uai::parse(&words.join(" ")).and_then(|it| it.distribution()?.log_partition(&Inference::default()));
        prop_assert!(read.ok().is_none_or(|it| it.value.is_finite()));
    }
}

#[test]
fn broken_log_weights_are_named() {
    assert!(ess(&[0.0, f64::NAN]).unwrap_err().to_string().contains("log-weight 1 is NaN"));
    assert!(
        ess(&[f64::NEG_INFINITY; 2]).unwrap_err().to_string().contains("all log-weights are -inf")
    );
    assert_eq!(ess(&[0.0, f64::NEG_INFINITY]).unwrap(), 0.5);
}

#[test]
fn the_search_moves_on_when_no_step_keeps_the_ess() {
    let next = next_beta(|_| Ok(vec![0.0, f64::NEG_INFINITY]), &[0.0; 2], 0.0, 0.9, 1.0).unwrap();
    assert!(next > 0.0 && next < 1e-6);
}
