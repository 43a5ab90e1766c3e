"""Conditional random fields against enumeration, and inside scikit-learn."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import frugal, table_oracle, with_gaps
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gibbsfit as gf
from gibbsfit.learners import NAMES

FORMS = ["labels", "edges", "chain", "grid", "contrast"]
GRAPHS = {
    "labels": None,
    "edges": [(2, 0), (1, 2)],
    "chain": "chain",
    "grid": "grid",
    "contrast": "grid",
}
LABEL_LEVELS = [2, 3, 2]
QUICK = {"max_iter": 20, "random_state": 0}


def features(form, n, rng):
    if form in ("labels", "edges"):
        return rng.normal(size=(n, 2))
    shapes = {
        "chain": [(1,), (4,), (3,)],
        "grid": [(2, 2), (1, 3), (2, 1)],
        "contrast": [(2, 3), (1, 3), (3, 1)],
    }[form]
    return [rng.normal(size=(*shapes[i % 3], 2)) for i in range(n)]


def oracle_of(model, x):
    unary = x @ model.coef_.T + model.intercept_
    if x.ndim == 1:
        tables = {(i,): u for i, u in enumerate(np.split(unary, np.cumsum(LABEL_LEVELS)[:-1]))}
        return table_oracle(LABEL_LEVELS, tables | model.tables_)
    tables = {(i,): u for i, u in enumerate(unary.reshape(-1, 3))}
    index = np.arange(len(tables)).reshape(-1, x.shape[-2])
    directions = {"transition": index, "horizontal": index, "vertical": index.T}
    edges = {
        edge: table
        for name, table in model.tables_.items()
        for line in directions.get(name, [])
        for edge in itertools.pairwise(line)
    }
    if model.contrast:
        pixels = x.reshape(index.size, -1)
        squares = np.array([((pixels[i] - pixels[j]) ** 2).sum() for i, j in edges])
        for edge, similarity in zip(edges, np.exp(-squares / (2 * squares.mean())), strict=True):
            edges[edge] = edges[edge] + similarity * model.tables_["similar"]
    return table_oracle([3] * index.size, tables | edges)


def problem(form, n):
    """A model with random weights, features, labels drawn from it, and each example's oracle."""
    rng = np.random.default_rng(0)
    X = features(form, n, rng)
    categories = [range(k) for k in LABEL_LEVELS] if isinstance(X, np.ndarray) else [0, 1, 2]
    blank = [np.zeros(x.shape[:-1] or 3, dtype=int) for x in X]
    model = gf.CRF(GRAPHS[form], contrast=form == "contrast", categories=categories, max_iter=0)
    model.fit(X, blank)
    model.set_params(init=rng.normal(size=len(model.parameters_))).fit(X, blank)
    oracles = [oracle_of(model, x) for x in X]
    Y = [o.draw(1, i).reshape(y.shape) for i, (o, y) in enumerate(zip(oracles, blank, strict=True))]
    return model, X, Y, oracles


@pytest.mark.parametrize("form", FORMS)
def test_inference(form):
    model, X, Y, oracles = problem(form, 9)
    gappy = [with_gaps(y, seed=i) for i, y in enumerate(Y)]
    scores = [o.score([y.ravel()])[0] for o, y in zip(oracles, gappy, strict=True)]
    assert_allclose(model.score_examples(X, gappy), scores, atol=1e-4)
    assert model.log_likelihood(X, gappy) == (
        pytest.approx(np.mean(scores), abs=1e-4),
        0,
        "exact",
        True,
    )
    annealed = model.log_likelihood(X, gappy, method="anneal")
    assert abs(annealed.value - np.mean(scores)) < 5 * annealed.stderr + 1e-4
    joint, by_label, found = model.predict(X), model.predict(X, "marginal"), model.predict_proba(X)
    for i, oracle in enumerate(oracles):
        marginals = oracle.marginals(np.full(len(oracle.n_levels), np.nan))
        assert joint[i].shape == Y[i].shape
        assert_array_equal(joint[i].ravel(), oracle.rows[oracle.p.argmax()])
        assert_array_equal(by_label[i].ravel(), [p.argmax() for p in marginals])
        mine = found[i].ravel() if isinstance(X, list) else np.hstack([p[i] for p in found])
        assert_allclose(mine, np.concatenate(marginals), atol=1e-4)


@pytest.fixture(scope="module", params=["labels", "chain", "grid"])
def task(request):
    return problem(request.param, 300)[:3]


@pytest.mark.parametrize("learner", NAMES)
def test_every_learner_learns_or_is_refused(task, learner):
    truth, X, Y = task
    model = gf.CRF(
        truth.graph, learner=frugal(learner, 4), max_iter=300, batch_size=30, random_state=0
    )
    if learner == "empl":
        with pytest.raises(ValueError, match="hidden"):
            model.fit(X, Y)
    else:
        assert model.fit(X, Y).score(X, Y) > truth.score(X, Y) - 0.1


def test_threads_and_checkpoints_change_nothing(task, tmp_path):
    truth, X, Y = task
    whole = gf.CRF(truth.graph, n_threads=1, **QUICK).fit(X, Y)
    broken = gf.CRF(truth.graph, n_threads=3, checkpoint=tmp_path / "run", **QUICK)
    broken.fit(X, Y, callback=lambda model: model.n_iter_ == 9)
    assert_array_equal(broken.fit(X, Y).parameters_, whole.parameters_)


def test_partial_fit_and_validation(task):
    truth, X, Y = task
    model = gf.CRF(truth.graph, batch_size=30, random_state=0)
    first = model.partial_fit(X, Y).score(X, Y)
    assert model.partial_fit(X[:150], Y[:150]).partial_fit(X[150:], Y[150:]).score(X, Y) > first
    model.set_params(max_iter=50).fit(X[:200], Y[:200], validation=(X[200:], Y[200:]))
    assert model.history_["validation"].notna().any()


def test_the_exact_learner_reaches_the_optimum_with_contrast(tmp_path):
    truth, X, Y, _ = problem("contrast", 30)
    model = gf.CRF("grid", contrast=True, learner="exact", l2=0.1).fit(X, Y)

    def objective(parameters):
        score = truth.set_params(init=parameters).fit(X, Y).score(X, Y)
        return score - 0.1 / 2 * (parameters[3:] ** 2).sum()

    assert abs(model.tables_["similar"]).max() > 0.1
    for step in 0.01 * np.eye(len(model.parameters_)):
        rise = objective(model.parameters_ + step) - objective(model.parameters_ - step)
        assert abs(rise / 0.02) < 2e-3
    model.save(tmp_path / "m.gfit")
    assert gf.load(tmp_path / "m.gfit").partial_fit(X, Y).contrast
    with pytest.raises(ValueError, match='graph="grid"'):
        gf.CRF(contrast=True).fit([[0.0], [1.0]], [[0], [1]])


def test_one_label_is_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = np.array(["a", "b", "c"])[(X + rng.gumbel(size=X.shape)).argmax(axis=1)]
    theirs = LogisticRegression(C=1 / (200 * 0.05), tol=1e-8).fit(X, y)
    ours = gf.CRF(learner="exact", l2=0.05).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=2e-3)
    assert ours.predict(X).shape == (200,)


def test_a_weight_is_copies():
    _, X, Y, _ = problem("labels", 40)
    counts, model = np.arange(40) % 4, gf.CRF(learner="exact")
    weighted = model.fit(X, Y, sample_weight=counts).score_examples(X, Y)
    model.fit(X.repeat(counts, axis=0), np.repeat(Y, counts, axis=0))
    assert_allclose(model.score_examples(X, Y), weighted, atol=1e-2)


@pytest.mark.parametrize("form", ["labels", "chain"])
def test_sparse_features_equal_dense(form):
    _, X, Y, _ = problem(form, 20)
    thin = sparse.csc_matrix(X) if form == "labels" else [sparse.csr_array(x) for x in X]
    first, second = (gf.CRF(GRAPHS[form], **QUICK).fit(x, Y).parameters_ for x in (X, thin))
    assert_array_equal(first, second)


def test_frames_in_a_pipeline_and_grid_search():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(5, 3, size=(120, 2)), columns=["u", "v"], index=range(500, 620))
    Y = pd.DataFrame({"hot": X["u"] > 5, "wet": np.where(X["v"] > 5, "yes", "no")})
    pipeline = make_pipeline(StandardScaler(), gf.CRF(learner="exact")).set_output(
        transform="pandas"
    )
    search = GridSearchCV(pipeline, {"crf__l2": [10.0, 0.01]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"crf__l2": 0.01}
    assert (search.predict(X) == Y).mean(axis=None) > 0.9
    model = gf.CRF([("hot", "wet")], **QUICK).fit(X, Y)
    assert model.predict_proba(X).shape == (120, 2)
    assert model.score(X[["v", "u"]], Y[["wet", "hot"]]) == model.score(X, Y)
    assert gf.penalty_path(model, (X, Y), (X, Y), "l2", values=[10, 0.01]).value == 0.01


def test_stacked_images_give_stacked_labels():
    X = np.random.default_rng(0).normal(size=(6, 3, 4, 2))
    model = gf.CRF("grid", **QUICK).fit(X, X[..., 0] > 0)
    assert model.predict(X).shape == model.predict_proba(X).shape == (6, 3, 4)
    assert model.predict(X).dtype == bool


@pytest.mark.parametrize(
    ("graph", "X", "Y", "message"),
    [
        ("chian", [[[0.0]]], [[0]], "did you mean 'chain'"),
        (None, [[0.0], [np.nan]], [[0], [1]], "NaN"),
        (None, [[0.0], [1.0]], [[0]], "2 examples, but Y has 1"),
        ("chain", [np.zeros((2, 1))], [[0, 1, 0]], r"example 0 has labels of shape \(3,\)"),
        ("chain", [np.zeros((2, 1)), np.zeros((1, 2))], [[0, 1], [0]], "example 1 has 2 features"),
        ("chain", [np.zeros((0, 1))], [[]], "example 0"),
        ("grid", np.zeros((1, 2, 2)), np.zeros((1, 2, 2)), "height, width, features"),
    ],
)
def test_bad_examples(graph, X, Y, message):
    with pytest.raises(ValueError, match=message):
        gf.CRF(graph).fit(X, Y)
