"""The public primitives of sequential Monte Carlo, and learners built from them."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import example
from scipy.special import softmax

import gibbsfit as gf
from gibbsfit.particles import Population, ess, next_beta, systematic_resample

PlainPSMC = runpy.run_path(Path(__file__).parents[1] / "examples/psmc_from_primitives.py")[
    "PlainPSMC"
]


def test_ess():
    assert ess([0, 0, -np.inf, -np.inf]) == pytest.approx(0.5)
    assert ess(np.log([1, 2, 3]) + 1e5) == pytest.approx(36 / 14 / 3)


@pytest.mark.parametrize("function", [ess, systematic_resample])
@pytest.mark.parametrize(
    ("log_weights", "message"),
    [
        ([0, np.nan], "NaN"),
        ([-np.inf] * 2, "(?i)zero|inf"),
        ([], "(?i)empty|no "),
        ([[0]], "shape"),
    ],
)
def test_weights_that_mean_nothing(function, log_weights, message):
    with pytest.raises(ValueError, match=message):
        function(log_weights)


@pytest.mark.parametrize("offset", [-1e5, 1e-7, 1e5])
def test_resampling_gives_the_floor_or_ceiling(offset):
    weights = softmax(np.append(np.random.default_rng(0).normal(0, 2, 99), -np.inf))
    with np.errstate(divide="ignore"):
        log_weights = np.log(weights) + offset
    for seed in range(20):
        counts = np.bincount(systematic_resample(log_weights, seed), minlength=100)
        assert counts.sum() == len(counts) == 100
        assert (abs(counts - 100 * weights) < 1).all()


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_search_reaches_its_target_on_skewed_energies(sign):
    energies = sign * np.random.default_rng(0).exponential(size=500) ** 3
    beta = next_beta(lambda fraction: fraction * 0.75 * energies, np.zeros(500), 0.25, 0.8)
    assert 0.8 <= ess((beta - 0.25) * energies) < 0.81
    assert next_beta(lambda fraction: [0, 0], [0, 0]) == 1


def test_a_bridge_arrives_at_its_target():
    target, oracle = example("ising")
    start = gf.Ising.from_parameters(np.zeros(5), np.zeros((5, 5)))
    population = Population(start.distribution_, 20_000, random_state=0)
    n_steps, lowest_ess, capped = population.bridge(target.distribution_)
    assert (n_steps > 1, lowest_ess >= 0.9, capped) == (True, True, False)
    spins, weights = 2.0 * population.states - 1, softmax(population.log_weights)
    # Five standard errors, at an effective sample size of a quarter.
    assert_allclose(weights @ spins, oracle.p @ oracle.rows, atol=5 / np.sqrt(5000))
    assert_allclose(population.statistics()[:5], weights @ spins, atol=1e-4)


@pytest.mark.parametrize("kind", ["ising", "rbm", "potts"])
def test_psmc_from_primitives_equals_the_built_in(kind):
    truth, oracle = example(kind)
    settings = {"optimizer": gf.optimizers.SGD(1.0), "max_iter": 10, "random_state": 3}
    plain = gf.learners.NAMES["psmc-plain"]().set_params(n_particles=64)
    built_in, own = (
        type(truth)(learner=learner, **settings).fit(oracle.draw(200))
        for learner in (plain, PlainPSMC(64))
    )
    assert built_in.history_["n_steps"].max() > 1
    # The other kernels sum both terms of the gradient at once, in single precision.
    tolerance = 0 if kind == "ising" else 1e-5
    assert_allclose(own.parameters_, built_in.parameters_, rtol=0, atol=tolerance)


class Still:
    def __init__(self, size):
        self.size, self.updates = size, []

    def gradient(self, step):
        self.updates.append(step.update)
        return [0.0] * self.size


def test_a_learner_of_ones_own_is_copied_and_checked():
    rows, learner = [[0, 1], [1, 1]], Still(3)
    model = gf.Ising(learner=learner, max_iter=3).fit(rows)
    assert (learner.updates, model.learner_.updates) == ([], [0, 1, 2])
    assert_array_equal(pickle.loads(pickle.dumps(model)).parameters_, model.parameters_)
    with pytest.raises(ValueError, match=r"gradient must have shape \(3,\)"):
        gf.Ising(learner=Still(2), max_iter=3).fit(rows)
