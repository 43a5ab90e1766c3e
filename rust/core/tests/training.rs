//! Whole runs through the public interface.

use std::process::Command;

use gibbsfit::learn::LearnerSettings;
use gibbsfit::{
    Dataset, Distribution, Error, Extras, Inference, Key, MISSING, Settings, Structure,
};

fn learner(name: &str) -> LearnerSettings {
    serde_json::from_value(serde_json::json!({ "name": name })).unwrap()
}

#[test]
fn every_consistent_learner_reaches_the_exact_optimum() {
    let (model, mut random) =
        (Structure::Potts { levels: vec![2, 3, 4, 2] }.build().unwrap(), Key(0).random());
    let parameters = (0..model.layout().n_parameters()).map(|_| 0.5 * random.normal()).collect();
    let rows = Distribution::new(model.clone(), parameters)
        .unwrap()
        .sample(2000, None, &Inference::default())
        .unwrap()
        .rows;
    let reached = |name: &str| {
        let settings = Settings {
            learner: learner(name),
            max_iter: Some(1500),
            l2: Some(0.0),
            ..Settings::default()
        };
        let data = Dataset::new(model.layout(), &rows, None).unwrap();
        gibbsfit::fit(model.clone(), data, settings)
            .unwrap()
            .log_likelihood(&rows, &Inference::default())
            .unwrap()
            .value
    };
    // 24 free parameters estimated from n draws fall 12 / n short; even MCMC-MLE sees over 6,000
    // in the updates that are averaged.
    let optimum = reached("exact");
    for name in ["psmc", "smc", "pcd", "pt", "tt", "mcmcmle"] {
        let shortfall = optimum - reached(name);
        assert!((-1e-7..0.004).contains(&shortfall), "{name} falls {shortfall} short");
    }
}

/// A hash of short runs on every kernel, large enough to be shared among threads.
fn digest() -> u64 {
    let chain =
        (0..39).map(|i| gibbsfit::model::Factor { scope: vec![i, i + 1], table: i }).collect();
    let structures = [
        Structure::Rbm { n_visible: 300, n_hidden: 230 },
        Structure::Rbm { n_visible: 100, n_hidden: 40 },
        Structure::Ising { n_spins: 70, edges: None },
        Structure::Potts { levels: vec![11; 14] },
        Structure::Mrf { levels: vec![3; 40], factors: chain, forbidden: Vec::new() },
        Structure::Image {
            height: 6,
            width: 7,
            levels: 3,
            field: [2, 2],
            n_maps: 2,
            hidden_levels: 3,
        },
    ];
    let mut digest = Key(0);
    for structure in structures {
        let (model, mut random) = (structure.build().unwrap(), Key(1).random());
        let levels = model.layout().levels().repeat(400);
        let cell = |count| if random.below(50) == 0 { MISSING } else { random.below(count) as u8 };
        let data =
            Dataset::new(model.layout(), &levels.into_iter().map(cell).collect::<Vec<_>>(), None)
                .unwrap();
        for name in ["psmc", "pl"] {
            let settings = Settings {
                learner: learner(name),
                max_iter: Some(4),
                monitor: false,
                ..Settings::default()
            };
            let fitted = gibbsfit::fit(model.clone(), data.clone(), settings).unwrap();
            digest = fitted
                .parameters()
                .iter()
                .fold(digest, |key, it| key.child(it.to_bits()))
                .named(fitted.reference().unwrap());
        }
    }
    digest.0
}

#[test]
fn one_seed_gives_the_same_bits_on_any_threads_and_instructions() {
    const NAME: &str = "one_seed_gives_the_same_bits_on_any_threads_and_instructions";
    // The instruction set is chosen once in a process, so the test runs itself for each.
    if std::env::var_os("GIBBSFIT_TEST_CHILD").is_some() {
        return println!("digest {}", digest());
    }
    let wanted = format!("digest {}", digest());
    for (instructions, threads) in [("portable", "1"), ("avx2", "3"), ("best", "7")] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", NAME, "--nocapture"]).env("GIBBSFIT_TEST_CHILD", "1");
        let output = child
            .env("GIBBSFIT_SIMD", instructions)
            .env("RAYON_NUM_THREADS", threads)
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(&wanted),
            "{instructions} on {threads} threads"
        );
    }
}

#[test]
fn absurd_sizes_are_refused_before_anything_is_allocated() {
    let huge = usize::MAX;
    for structure in [
        Structure::Rbm { n_visible: huge, n_hidden: huge },
        Structure::Rbm { n_visible: 100_000, n_hidden: 100_000 },
        Structure::Ising { n_spins: 1 << 20, edges: None },
        Structure::Potts { levels: vec![21; 3000] },
        Structure::Bipartite { levels: vec![2; 4], n_hidden: huge, hidden_levels: 2, edges: None },
        Structure::Image {
            height: huge,
            width: huge,
            levels: 2,
            field: [huge, 1],
            n_maps: 1,
            hidden_levels: 2,
        },
    ] {
        assert!(matches!(structure.build(), Err(Error::TooLarge(_))));
    }
}

#[test]
fn divergence_is_an_error_that_says_what_to_change() {
    let model = Structure::Ising { n_spins: 2, edges: None }.build().unwrap();
    let data = Dataset::new(model.layout(), &[0, 0, 1, 1], None).unwrap();
    let settings = serde_json::json!({"optimizer": {"name": "sgd", "rate": 100.0}, "l2": 1.0, "learner": {"name": "pcd"}});
    let mut trainer = gibbsfit::Trainer::new(
        model,
        data,
        serde_json::from_value(settings).unwrap(),
        Extras::default(),
    )
    .unwrap();
    assert!(
        matches!(trainer.finish(), Err(Error::Diverged(message)) if message.contains("Lower the optimizer's rate"))
    );
    assert!(trainer.parameters().iter().all(|it| it.is_finite()));
}
