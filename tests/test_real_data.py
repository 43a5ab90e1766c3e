"""The figures of docs/experiments.md that are cheap to check, on budgets of updates."""

import importlib
import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.preprocessing import StandardScaler

import gibbsfit as gf


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    return importlib.import_module


@pytest.mark.parametrize(
    "name",
    ["Grids_11", "Grids_12", "Segmentation_11", "DBN_11", "Promedus_24", "ObjectDetection_74"],
)
def test_exact_log_z_is_the_published_one(example, data_dir, name):
    model, published = example("uai_log_z").read(data_dir, name)
    assert model.log_partition(method="exact").value == pytest.approx(published, abs=0.01)


def test_annealing_finds_the_mirror_mode_of_a_spin_glass(example, data_dir):
    # That mode holds 12% of the mass, and the marginals of short chains hide it.
    model, published = example("uai_log_z").read(data_dir, "DBN_11")
    estimate = model.log_partition(method="anneal", random_state=0)
    assert estimate.reliable
    assert estimate.stderr < 0.05
    assert estimate.value == pytest.approx(published, abs=4 * estimate.stderr)


def test_couplings_are_recovered_with_a_fifth_of_the_cells_missing():
    spins = np.array(list(itertools.product([-1, 1], repeat=10)))
    first, second = np.triu_indices(10, 1)
    statistics = np.hstack([spins, spins[:, first] * spins[:, second]])
    random = np.random.default_rng(0)
    truth = random.normal(scale=0.3, size=55)
    p = softmax(statistics @ truth)
    rows = random.choice(spins, 8000, p=p).astype(float)
    rows[random.random(rows.shape) < 0.2] = np.nan

    # Standard errors from the Fisher information of the rows as they were observed.
    posterior = p * (np.nan_to_num(rows) @ spins.T == np.isfinite(rows).sum(axis=1, keepdims=True))
    scores = posterior @ statistics / posterior.sum(axis=1, keepdims=True) - p @ statistics
    errors = np.sqrt(np.diag(np.linalg.inv(scores.T @ scores)))

    z = ((gf.Ising(random_state=0).fit(rows).parameters_ - truth) / errors)[10:]
    assert np.abs(z).max() < 4
    assert np.sqrt(np.mean(z**2)) < 1.5


def test_psmc_bears_the_largest_rate_on_ten_spins(example):
    ten_spins = example("ten_spins")

    def likelihood(label):
        runs = [ten_spins.run(ten_spins.SCHEDULES[-1], label, seed, 1) for seed in range(10)]
        return np.mean([run["score"].iloc[-1] for run in runs])

    assert likelihood("PSMC") > likelihood("exact") - 0.1
    assert likelihood("plain PSMC") > likelihood("PCD-1")


def test_every_learner_fits_nltcs(example, data_dir):
    train, _, test = example("loaders").density(data_dir, "nltcs")
    scores = {
        name: gf.RBM(8, learner=name, max_iter=1000, random_state=0).fit(train).score(test)
        for name in gf.learners.NAMES
    }
    assert min(scores.values()) > -6.8, scores
    assert scores["psmc"] > scores["exact"] - 0.05


def test_mushrooms_are_filled_in(example, data_dir):
    imputation, shares = example("mushroom_imputation"), []
    table = example("loaders").mushroom_table(data_dir)
    for seed in range(5):
        truth, gappy = imputation.sample_with_gaps(table, 1000, seed)
        filled = gf.MRF(max_iter=300, random_state=seed).fit(gappy).impute(gappy)
        shares.append(imputation.share_correct(filled, truth, gappy))
    assert np.mean(shares) >= 0.79


def test_psmc_follows_the_exact_gradient_on_scene(example, data_dir):
    """Labels that exclude each other mix badly, and a biased renewal shows at once."""
    (features, labels), _, (test, test_labels) = example("loaders").scene(data_dir)
    scaler = StandardScaler().fit(features)
    psmc, exact = (
        gf.CRF(learner=name, max_iter=600, batch_size=128, random_state=0)
        .fit(scaler.transform(features), labels)
        .score(scaler.transform(test), test_labels)
        for name in ("psmc", "exact")
    )
    assert psmc >= -1.08
    assert psmc == pytest.approx(exact, abs=0.02)
