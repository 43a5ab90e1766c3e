"""Every learner on every model, and the optimum that they should reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import HIDDEN_KINDS, example, frugal, ising_oracle, with_gaps
from scipy.optimize import minimize
from sklearn.base import clone

import gibbsfit as gf
from gibbsfit.learners import NAMES


def independent_score(rows):
    total = 0.0
    for column in rows.T:
        shares = np.unique(column, return_counts=True)[1] / len(column)
        total += shares @ np.log(shares)
    return total


@pytest.mark.parametrize("learner", NAMES)
@pytest.mark.parametrize("kind", ["ising", "rbm", "potts", "factors", "bipartite", "image"])
def test_every_pairing_learns_or_is_refused(kind, learner):
    truth, oracle = example(kind)
    rows = oracle.draw(2000)
    model = clone(truth).set_params(learner=frugal(learner), max_iter=400, random_state=0)
    if learner == "empl" and kind not in HIDDEN_KINDS:
        with pytest.raises(ValueError, match="hidden"):
            model.fit(rows)
        return
    floor, ceiling = independent_score(rows), truth.score(rows)
    assert model.fit(rows).score(rows) > floor + 0.5 * (ceiling - floor)
    assert len(model.history_) == model.n_iter_ <= 400


# MCMC-MLE draws only about fifty samples here, which must be large for their noise not to count.
@pytest.mark.parametrize("learner", ["psmc", "pcd", "cd", gf.learners.MCMCMLE(8000), "pl", "exact"])
def test_gaps_are_summed_out_in_training(learner):
    truth, oracle = example("ising")
    rows = with_gaps(oracle.draw(8000), 0.2)
    model = gf.Ising(learner=learner, l2=0, max_iter=1000, random_state=0).fit(rows)
    # Fifteen parameters from 8,000 rows cost 0.001 nat; filling gaps with any constant costs 0.1.
    assert oracle.p @ (oracle.log_p - model.score_samples(oracle.rows)) < 0.02
    assert_allclose(model.couplings_, truth.couplings_, atol=0.2)


@pytest.mark.parametrize(("learner", "tolerance"), [("exact", 2e-3), ("psmc", 0.05)])
def test_the_penalised_optimum(learner, tolerance):
    _, oracle = example("ising")
    rows, upper = oracle.draw(300), np.triu_indices(5, 1)
    shares = oracle.counts(rows) / 300

    def loss(parameters):
        couplings = np.zeros((5, 5))
        couplings[upper] = parameters[5:]
        log_p = ising_oracle(parameters[:5], couplings + couplings.T).log_p
        return 0.05 / 2 * (parameters[5:] ** 2).sum() - shares @ log_p

    best = minimize(loss, np.zeros(15)).x
    model = gf.Ising(learner=learner, l2=0.05, random_state=0).fit(rows)
    assert (model.stop_reason_, model.l2_) == ("converged", 0.05)
    assert_allclose(np.append(model.fields_, model.couplings_[upper]), best, atol=tolerance)


def test_sgd_is_plain_ascent():
    _, oracle = example("ising")
    rows, h, J = oracle.draw(100), np.zeros(5), np.zeros((5, 5))
    for t in range(5):
        excess = oracle.counts(rows) / 100 - ising_oracle(h, J).p
        rate = 0.3 / (1 + 0.5 * t)
        h = h + rate * excess @ oracle.rows
        J = J + rate * (oracle.rows.T * excess) @ oracle.rows * (1 - np.eye(5))
    settings = {"l2": 0, "init": "zeros", "max_iter": 5, "batch_size": 100}
    model = gf.Ising(learner="exact", optimizer=gf.optimizers.SGD(0.3, 0.5), **settings).fit(rows)
    assert_allclose(model.fields_, h, atol=1e-5)
    assert_allclose(model.couplings_, J, atol=1e-5)


@pytest.mark.parametrize("learner", NAMES)
def test_the_same_bits_on_any_number_of_threads(learner):
    rows = np.random.default_rng(0).integers(2, size=(300, 100))
    one, three = (
        gf.RBM(8, learner=learner, max_iter=6, n_threads=n, random_state=0).fit(rows)
        for n in (1, 3)
    )
    assert_array_equal(one.parameters_, three.parameters_)
    assert_array_equal(one.gibbs(rows), three.gibbs(rows))


def test_row_order_is_irrelevant_and_a_weight_is_copies():
    rows = example("rbm")[1].draw(200)
    counts = np.arange(200) % 4
    copies = np.repeat(rows, counts, axis=0)
    model = gf.RBM(3, max_iter=30, random_state=0)
    weighted = clone(model).fit(rows, sample_weight=counts)
    assert_array_equal(
        model.fit(copies[copies.sum(axis=1).argsort()]).parameters_, weighted.parameters_
    )


@pytest.mark.parametrize("model", [gf.Ising(), gf.RBM(3), gf.MRF(), gf.Potts(), gf.BipartiteMRF(2)])
@pytest.mark.parametrize(
    "rows",
    [[[0, 1, 1, 0], [0, 0, 0, 1], [0, 1, 1, 0], [0, 0, 0, 0]], [[0, 1, 1]], [[0], [1], [1]]],
    ids=["constant, equal and exclusive columns", "one row", "one column"],
)
def test_degenerate_tables_give_finite_models(model, rows):
    model = clone(model).set_params(max_iter=200, random_state=0).fit(rows)
    assert np.isfinite(model.parameters_).all()
    assert np.isfinite(model.score_samples(1 - np.array(rows))).all()
    assert model.sample(2).shape == (2, len(rows[0]))


def test_no_hidden_units_gives_independent_columns():
    _, oracle = example("rbm")
    rows = oracle.draw(1000)
    model = gf.RBM(0, max_iter=100, random_state=0).fit(rows)
    assert model.score(rows) == pytest.approx(independent_score(rows), abs=0.01)
    assert model.transform(rows).shape == (1000, 0)


def test_mcmcmle_on_forty_spins_stays_finite():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(300, 1)) ^ (rng.random((300, 40)) < 0.1)
    for learner in ("mcmcmle", gf.learners.MCMCMLE(redraw_below=0)):
        model = gf.Ising(learner=learner, max_iter=200, random_state=0).fit(rows)
        assert np.isfinite(model.parameters_).all()


def test_divergence_is_an_error_and_leaves_no_model():
    model = gf.Ising(optimizer=gf.optimizers.SGD(1e300), max_iter=50, random_state=0)
    with pytest.raises(FloatingPointError, match="rate"):
        model.fit(example("ising")[1].draw(100))
    assert not hasattr(model, "parameters_")


@pytest.mark.parametrize("learner", ["exact", "pl", "psmc"])
def test_l1_removes_whole_edges(learner):
    truth = gf.MRF.from_tables({(0, 1): 2 * np.eye(3), (2,): np.zeros(3)}, random_state=0)
    model = gf.MRF(learner=learner, l1=0.1, max_iter=500, random_state=0).fit(truth.sample(3000))
    assert model.tables_[0, 1].any()
    assert not model.tables_[0, 2].any()
    assert not model.tables_[1, 2].any()


def test_penalty_path_keeps_the_best_on_validation_data():
    couplings = 0.7 * (np.eye(8, k=1) + np.eye(8, k=-1))
    truth = gf.Ising.from_parameters(np.zeros(8), couplings, random_state=0)
    train, validation, model = (
        truth.sample(100),
        truth.sample(3000),
        gf.Ising(learner="exact", l2=0),
    )
    path = gf.penalty_path(model, train, validation)
    assert not hasattr(model, "parameters_")
    assert path.model.score(validation) == pytest.approx(path.table["validation"].max())
    assert path.model.score(validation) > model.fit(train).score(validation) + 0.02
    assert path.table["l1"].min() < path.value == path.model.l1 < path.table["l1"].max()
    given = gf.penalty_path(model, train, validation, "l2", values=[0.01, 1.0])
    assert (given.table["l2"].tolist(), given.value) == ([1.0, 0.01], 0.01)


@pytest.mark.parametrize("kind", ["ising", "rbm", "potts", "factors"])
def test_check_accepts_the_true_model_and_rejects_independence(kind):
    truth, oracle = example(kind, random_state=0)
    rows = oracle.draw(3000)
    assert truth.check(rows).ok
    assert truth.check(with_gaps(rows, 0.1)).ok
    assert truth.check(oracle.rows, sample_weight=oracle.p).ok
    report = gf.MRF(graph=[], learner="exact", random_state=0).fit(rows).check(rows)
    assert report.table["agrees"][["means", "pairs"]].tolist() == [True, False]
    assert "differ from the data in pairs" in str(report)


def test_check_finds_structure_beyond_pairs():
    bits = np.random.default_rng(0).integers(2, size=(2000, 2))
    rows = np.column_stack([bits, bits[:, 0] ^ bits[:, 1]])
    report = gf.Ising(learner="exact", random_state=0).fit(rows).check(rows)
    assert report.table["agrees"].tolist() == [True, True, False, False]
    assert "beyond pairs" in report.verdict
    assert_allclose(report.moments["means"][0], rows.mean(axis=0))
    assert_allclose(report.moments["pairs"][0], np.cov(rows.T, bias=True)[np.triu_indices(3, 1)])
