"""Comparing learners at an equal budget."""

import numpy as np
import pytest
from oracle import example

import gibbsfit as gf


class Idle:
    def gradient(self, step):
        return np.zeros_like(step.distribution.parameters)


@pytest.fixture(scope="module")
def data():
    oracle = example("ising")[1]
    return oracle.draw(300, 0), oracle.draw(200, 1)


def test_the_table_sums_up_the_fits_that_one_would_make(data):
    model = gf.Ising(max_time=1e-6)
    table = gf.compare(model, *data, ["pcd", "pl"], seeds=[3, 4], max_iter=30)
    fits = [gf.Ising(learner="pcd", max_iter=30, random_state=s).fit(data[0]) for s in (3, 4)]
    scores, row = [fit.score(data[1]) for fit in fits], table.loc["pcd"]
    assert list(table.index) == ["pcd", "pl"]
    expected = [np.mean(scores), np.std(scores, ddof=1), min(scores), 30]
    assert list(row[["log_likelihood", "spread", "worst", "updates"]]) == pytest.approx(expected)
    assert row["sweeps"] == np.mean([fit.history_["sweeps"].sum() for fit in fits])
    assert not hasattr(model, "parameters_")


def test_a_budget_of_sweeps_gives_costly_learners_fewer_updates(data):
    learners = {k: gf.learners.PCD(n_particles=50, n_sweeps=k) for k in (1, 5)} | {"psmc": "psmc"}
    table = gf.compare(gf.Ising(), *data, learners, seeds=1, max_sweeps=20_000)
    np.testing.assert_allclose(table["sweeps"], 20_000, rtol=0.1)
    assert table["updates"][1] == pytest.approx(5 * table["updates"][5], rel=0.1)


def test_a_diverged_run_is_reported_and_the_rest_go_on(data):
    class Diverging:
        def gradient(self, step):
            raise FloatingPointError("diverged")

    with pytest.warns(RuntimeWarning, match="bad, seed 0: diverged"):
        table = gf.compare(gf.Ising(), *data, {"bad": Diverging(), "pl": "pl"}, seeds=1, max_iter=5)
    assert table["log_likelihood"].isna().tolist() == [True, False]
    assert table["reliable"].tolist() == [False, True]


def test_a_crf_takes_pairs(data):
    pair = (data[0][:, :2].astype(float), data[0][:, 2:])
    table = gf.compare(gf.CRF(), pair, pair, ["exact"], seeds=1, max_iter=20)
    alone = gf.CRF(learner="exact", max_iter=20, random_state=0).fit(*pair)
    assert table["log_likelihood"].item() == alone.score(*pair)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_iter": 5, "max_time": 1}, "one budget"),
        ({"max_sweeps": -1}, "positive"),
        ({"learners": [Idle()], "max_sweeps": 100}, "makes no sweeps"),
        ({"learners": ["pdc"]}, "did you mean"),
        ({"learners": ["pl", "pl"]}, "twice"),
        ({"seeds": 0}, "at least one"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(ValueError, match=message):
        gf.compare(gf.Ising(), *data, **options)
