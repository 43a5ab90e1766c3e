//! Small models with asymmetric parameters, enumerated.

use std::collections::HashMap;

use crate::model::{Factor, log_sum_exp};
use crate::{Distribution, Key, MISSING, Structure};

pub(super) fn random(structure: &Structure, scale: f64, seed: u64) -> Distribution {
    let (model, mut random) = (structure.build().unwrap(), Key(seed).random());
    let parameters = (0..model.layout().n_parameters()).map(|_| scale * random.normal()).collect();
    Distribution::new(model, parameters).unwrap()
}

/// Every family, and every path through each kernel.
pub(super) fn zoo() -> Vec<(Structure, Distribution)> {
    let factor = |scope: &[usize], table| Factor { scope: scope.to_vec(), table };
    let mut factors: Vec<Factor> = (0..4).map(|variable| factor(&[variable], variable)).collect();
    factors.extend([
        factor(&[1, 0], 4),
        factor(&[1, 2], 4),
        factor(&[2, 0, 1], 5),
        factor(&[3, 2], 6),
    ]);
    let edges = Some(vec![[0, 1], [2, 0], [2, 1], [1, 1]]);
    let structures = [
        (Structure::Rbm { n_visible: 5, n_hidden: 3 }, 0.8),
        (Structure::Rbm { n_visible: 4, n_hidden: 70 }, 0.2),
        (Structure::Rbm { n_visible: 3, n_hidden: 0 }, 0.8),
        (Structure::Ising { n_spins: 5, edges: None }, 0.4),
        (Structure::Ising { n_spins: 5, edges: Some(vec![[3, 0], [1, 2], [1, 3], [0, 1]]) }, 0.5),
        (Structure::Potts { levels: vec![3, 1, 2, 10] }, 0.5),
        (Structure::Potts { levels: vec![21, 2] }, 0.5),
        (Structure::Potts { levels: vec![2, 1, 1, 3, 1, 1, 1, 2, 3, 2] }, 0.3),
        (Structure::Potts { levels: vec![2, 27] }, 0.5),
        (Structure::Mrf { levels: vec![2, 3, 2, 9], factors, forbidden: vec![24] }, 0.4),
        (
            Structure::Bipartite {
                levels: vec![3, 2, 4],
                n_hidden: 2,
                hidden_levels: 3,
                edges: None,
            },
            0.7,
        ),
        (Structure::Bipartite { levels: vec![2, 3, 2], n_hidden: 2, hidden_levels: 2, edges }, 0.8),
        (
            Structure::Image {
                height: 2,
                width: 3,
                levels: 2,
                field: [2, 2],
                n_maps: 3,
                hidden_levels: 2,
            },
            0.4,
        ),
        (
            Structure::Image {
                height: 3,
                width: 1,
                levels: 3,
                field: [2, 3],
                n_maps: 1,
                hidden_levels: 3,
            },
            0.5,
        ),
    ];
    let build = |((structure, scale), seed)| {
        let distribution = random(&structure, scale, seed);
        (structure, distribution)
    };
    structures.into_iter().zip(0..).map(build).collect()
}

/// All rows that agree with some given cells, and their probabilities.
pub(super) struct Table {
    pub(super) rows: Vec<Vec<u8>>,
    pub(super) probabilities: Vec<f64>,
    pub(super) log_partition: f64,
}

impl Table {
    pub(super) fn of(distribution: &Distribution, given: Option<&[u8]>) -> Self {
        let mut rows = vec![Vec::new()];
        for (variable, &count) in distribution.layout().levels().iter().enumerate() {
            let fixed = given.map_or(MISSING, |given| given[variable]);
            let levels = (0..count as u8).filter(|&level| fixed == MISSING || fixed == level);
            rows = levels
                .flat_map(|level| rows.iter().map(move |row| [row, &[level][..]].concat()))
                .collect();
        }
        Self::of_values(rows.clone(), &distribution.log_potentials(&rows.concat()).unwrap())
    }

    pub(super) fn of_values(rows: Vec<Vec<u8>>, log_potentials: &[f64]) -> Self {
        let log_partition = log_sum_exp(log_potentials);
        let probabilities = log_potentials.iter().map(|it| (it - log_partition).exp()).collect();
        Self { rows, probabilities, log_partition }
    }

    pub(super) fn draw(&self, n: usize, key: Key) -> Vec<u8> {
        let mut random = key.random();
        (0..n)
            .flat_map(|_| self.rows[random.choose(self.probabilities.iter().copied())].clone())
            .collect()
    }

    pub(super) fn shares(&self, rows: &[u8], weights: Option<&[f64]>) -> Vec<f64> {
        let places: HashMap<&[u8], usize> = self.rows.iter().map(|row| &row[..]).zip(0..).collect();
        let (mut shares, n) = (vec![0.0; self.rows.len()], rows.len() / self.rows[0].len());
        for (index, row) in rows.chunks_exact(self.rows[0].len()).enumerate() {
            shares[places[row]] += weights.map_or(1.0 / n as f64, |weights| weights[index]);
        }
        shares
    }

    /// Whether `n` independent draws could show these shares: a G-test at about one in a million.
    pub(super) fn explains(&self, shares: &[f64], n: f64) -> bool {
        let seen = shares.iter().zip(&self.probabilities).filter(|(share, _)| **share > 0.0);
        let statistic: f64 =
            seen.map(|(share, probability)| 2.0 * n * share * (share / probability).ln()).sum();
        let freedom = (self.rows.len() - 1).max(1) as f64;
        // The Wilson–Hilferty approximation of the chi-squared quantile.
        let spread = 2.0 / (9.0 * freedom);
        statistic < freedom * (1.0 - spread + 4.75 * spread.sqrt()).powi(3)
    }

    pub(super) fn explains_rows(&self, rows: &[u8]) -> bool {
        self.explains(&self.shares(rows, None), (rows.len() / self.rows[0].len()) as f64)
    }
}

/// Central differences of `value` in every parameter.
pub(super) fn slopes(
    distribution: &Distribution,
    value: impl Fn(&Distribution) -> f64,
) -> Vec<f64> {
    const STEP: f64 = 1e-5;
    let shifted = |index: usize, by: f64| {
        let mut parameters = distribution.parameters().to_vec();
        parameters[index] += by;
        value(&distribution.at(parameters.into()))
    };
    (0..distribution.parameters().len())
        .map(|it| (shifted(it, STEP) - shifted(it, -STEP)) / (2.0 * STEP))
        .collect()
}

#[track_caller]
pub(super) fn assert_close(
    found: &[f64],
    wanted: &[f64],
    tolerance: f64,
    what: impl std::fmt::Debug,
) {
    assert_eq!(found.len(), wanted.len(), "{what:?}");
    for (index, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!(
            (found - wanted).abs() <= tolerance,
            "entry {index} is {found}, not {wanted}: {what:?}"
        );
    }
}

/// A row that observes the last level of the first variable and nothing else.
pub(super) fn first_observed(distribution: &Distribution) -> Vec<u8> {
    let mut given = vec![MISSING; distribution.layout().n_visible()];
    given[0] = distribution.layout().levels()[0] as u8 - 1;
    given
}
