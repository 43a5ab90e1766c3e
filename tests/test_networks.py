"""Edges with their errors, EBIC, codings and exports."""

import dimod
import numpy as np
import pandas as pd
import pytest
from oracle import EDGES, example, ising_oracle, table_oracle, with_gaps
from scipy.stats import binom

import gibbsfit as gf

EXACT = {"learner": "exact", "l2": 0, "monitor": False, "random_state": 0, "n_threads": 1}


def by_pair(model, **options):
    return model.edges(**options).set_index(["source", "target"]).sort_index()


def rms(table, down, across):
    centred = table - down @ table - (table @ across)[:, None] + down @ table @ across
    return np.sqrt(down @ centred**2 @ across)


def test_two_variables_give_the_textbook_error_of_a_log_odds_ratio():
    counts = np.array([400, 100, 150, 350])
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    for model in gf.Ising(**EXACT), gf.MRF(**EXACT):
        edge = model.fit(rows, sample_weight=counts).edges().iloc[0]
        assert 4 * edge["strength"] == pytest.approx(np.log(400 * 350 / (100 * 150)), rel=0.01)
        assert 4 * edge["stderr"] == pytest.approx(np.sqrt((1 / counts).sum()), rel=0.01)
        assert edge["high"] - edge["strength"] == pytest.approx(1.96 * edge["stderr"], rel=1e-3)


def test_strengths_ignore_the_gauge_and_come_in_order():
    table = np.random.default_rng(0).normal(size=(3, 4))
    tables = {("a", "b"): table, ("c", "d"): [[0, 8], [0, 0]], ("a", "c"): np.zeros((3, 2))}
    edges = gf.MRF.from_tables(tables).edges()
    assert edges[["source", "target", "df"]].to_numpy().tolist() == [["c", "d", 1], ["a", "b", 6]]
    np.testing.assert_allclose(edges["strength"], [-2, rms(table, np.ones(3) / 3, np.ones(4) / 4)])
    assert "n_rows" in edges.attrs["caveats"][0]


@pytest.mark.filterwarnings("ignore:the intervals are inexact")
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_intervals_cover_the_true_couplings(gaps):
    truth, oracle = example("ising")
    couplings, covered = by_pair(truth)["strength"], []
    for seed in range(40):
        rows = with_gaps(oracle.draw(2000, seed), gaps, seed + 100)
        edges = by_pair(gf.Ising(**EXACT).fit(rows), confidence=0.8)
        covered += list(couplings.between(edges["low"], edges["high"]))
    # Bounds on both sides: intervals that are too wide fail too.
    low, high = binom.interval(0.9999, len(covered), 0.8)
    assert low <= sum(covered) <= high


def test_categorical_edges_have_honest_errors_and_p_values():
    normal = np.random.default_rng(0).normal
    tables = {(0, 1): normal(0, 0.5, (3, 3)), (1, 2): normal(0, 0.5, (3, 2))}
    oracle = table_oracle([3, 3, 2], tables)
    shares = [*oracle.marginals(np.full(3, np.nan))[:2], np.full(2, 0.5)]
    truth = pd.Series({(i, j): rms(t, shares[i], shares[j]) for (i, j), t in tables.items()})
    fits = [
        by_pair(gf.MRF(**EXACT).fit(oracle.draw(3000, seed)), confidence=0.8) for seed in range(60)
    ]
    low, high = binom.interval(0.9999, 120, 0.8)
    real = pd.concat([fit.loc[truth.index].assign(truth=truth) for fit in fits])
    assert real["truth"].between(real["low"], real["high"]).sum() >= low
    assert low <= ((real["strength"] - real["truth"]).abs() < 1.2816 * real["stderr"]).sum() <= high
    low, high = binom.interval(0.9999, 60, 0.5)
    assert low <= sum(fit["p_value"][0, 2] < 0.5 for fit in fits) <= high


@pytest.mark.parametrize(
    ("settings", "gaps", "reason"),
    [
        ({"l1": 0.01}, 0, "same data chose"),
        ({"l2": 0.5}, 0, "l2 shrinks"),
        ({}, 0.1, "missing cells"),
        ({"learner": "pl"}, 0, "does not maximise"),
    ],
)
def test_inexact_intervals_come_with_the_reason(settings, gaps, reason):
    rows = with_gaps(example("ising")[1].draw(1000), gaps)
    model = gf.Ising(**EXACT | settings, max_iter=100).fit(rows)
    with pytest.warns(UserWarning, match=reason):
        assert len(model.edges().attrs["caveats"]) == 1


def test_the_number_of_rows_survives_saving_but_not_partial_fit(tmp_path):
    rows = example("ising")[1].draw(500)
    model = gf.Ising(**EXACT, max_iter=50).fit(rows)
    model.save(tmp_path / "m.gfit")
    pd.testing.assert_frame_equal(gf.load(tmp_path / "m.gfit").edges(), model.edges(n_rows=500))
    assert "stderr" not in model.partial_fit(rows).edges()


def test_models_without_errors_say_why():
    edges = example("factors")[0].edges(n_rows=100)
    assert "stderr" not in edges
    assert "potentials of zero" in edges.attrs["caveats"][0]
    wide = gf.Ising.from_parameters(np.zeros(80), 1 - np.eye(80))
    assert "over the limit" in wide.edges(n_rows=100).attrs["caveats"][0]


@pytest.mark.parametrize("estimator", [gf.Ising, gf.MRF])
def test_ebic_finds_the_true_graph(estimator):
    couplings = np.zeros((7, 7))
    couplings[tuple(np.transpose(EDGES))] = [0.4, -0.3, 0.25, 0.3, -0.4]
    rows = ising_oracle(np.linspace(-0.3, 0.2, 7), couplings + couplings.T).draw(3000)
    path = gf.ebic_path(estimator(**EXACT), rows, gamma=0.5)
    assert set(map(frozenset, path.model.graph)) == set(map(frozenset, EDGES))
    best = path.table.set_index("l1").loc[path.value]
    penalty = 5 * np.log(3000) + 4 * 0.5 * 5 * np.log(7)
    assert best["ebic"] == pytest.approx(-2 * path.model.score_samples(rows).sum() + penalty)
    with pytest.warns(UserWarning, match="same data chose"):
        path.model.edges()


@pytest.mark.parametrize("kind", ["ising", "ising_graph"])
@pytest.mark.parametrize("coding", ["spin", "binary"])
def test_codings_and_dimod_keep_the_distribution(kind, coding):
    model, oracle = example(kind)
    x = oracle.rows if coding == "spin" else oracle.codes
    fields, couplings = model.coded_parameters(coding)
    assert np.ptp(x @ fields + ((x @ couplings) * x).sum(axis=1) / 2 - oracle.log_p) < 1e-9
    quadratic = model.to_dimod(coding)
    assert quadratic.vartype is dimod.as_vartype(coding.upper())
    np.testing.assert_allclose(-quadratic.energies((x, range(5))), oracle.log_potentials)


def test_networkx_keeps_names_signs_and_lone_variables():
    couplings = [[0, -0.5, 0], [-0.5, 0, 0], [0, 0, 0]]
    graph = gf.Ising.from_parameters(pd.Series(0.0, list("abc")), couplings).to_networkx()
    assert list(graph) == ["a", "b", "c"]
    assert list(graph.edges(data="weight")) == [("a", "b", -0.5)]
