"""Likelihoods, marginals, samples and filled gaps of every model, against enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import HIDDEN_KINDS, KINDS, assert_drawn_from, example, with_gaps
from scipy.special import softmax

import gibbsfit as gf

# Kernels hold weights in single precision.
TOLERANCE = 1e-4
every_model = pytest.mark.parametrize("kind", KINDS)


def only_first_known(oracle):
    row = np.full(len(oracle.n_levels), np.nan)
    row[0] = oracle.rows[-1, 0]
    return row, {0: oracle.rows[-1, 0]}


@every_model
def test_log_partition_and_scores(kind):
    model, oracle = example(kind)
    log_z = model.log_partition()
    assert log_z == (pytest.approx(oracle.log_z, abs=TOLERANCE), 0.0, "exact", True)
    assert float(log_z) == log_z.value
    assert_allclose(model.score_samples(oracle.rows), oracle.log_p, atol=TOLERANCE)


@every_model
def test_a_row_with_gaps_scores_the_sum_over_its_completions(kind):
    model, oracle = example(kind)
    rows = with_gaps(oracle.draw(40))
    rows[0] = np.nan
    scores, weights = oracle.score(rows), np.arange(40.0)
    assert_allclose(model.score_samples(rows), scores, atol=TOLERANCE)
    assert model.score(rows) == pytest.approx(scores.mean(), abs=TOLERANCE)
    weighted = model.log_likelihood(rows, sample_weight=weights).value
    assert weighted == pytest.approx(np.average(scores, weights=weights), abs=TOLERANCE)


@pytest.mark.parametrize("kind", ["ising", "rbm", "potts", "factors", "image"])
def test_annealing_lies_within_its_error_bar(kind):
    model, oracle = example(kind)
    estimate = model.log_partition(method="anneal", precision=0.02, random_state=0)
    assert (estimate.method, estimate.reliable) == ("anneal", True)
    assert 0 < estimate.stderr <= 0.02
    assert abs(estimate.value - oracle.log_z) < 5 * estimate.stderr


@every_model
def test_marginals(kind):
    model, oracle = example(kind)
    row, given = only_first_known(oracle)
    for found, wanted in [
        (model.marginals(), oracle.marginals(row * np.nan)),
        (model.marginals(given), oracle.marginals(row)),
    ]:
        assert_allclose(np.concatenate(found), np.concatenate(wanted), atol=TOLERANCE)


@every_model
def test_samples(kind):
    model, oracle = example(kind, random_state=0)
    row, given = only_first_known(oracle)
    assert_drawn_from(oracle.counts(model.sample(5000)), oracle.p)
    assert_drawn_from(oracle.counts(model.sample(5000, given=given)), oracle.posterior(row))


@every_model
def test_gibbs_moves_rows_and_keeps_the_distribution(kind):
    model, oracle = example(kind, random_state=0)
    rows = oracle.draw(5000)
    before, moved = rows.copy(), model.gibbs(rows, 2)
    assert_array_equal(rows, before)
    assert (moved != rows).any(axis=1).mean() > 0.3
    assert_drawn_from(oracle.counts(moved), oracle.p)
    assert_array_equal(model.gibbs(rows, 0), rows)


@every_model
def test_impute(kind):
    model, oracle = example(kind, random_state=0)
    rows = with_gaps(oracle.draw(30), 0.5)
    labels = np.unique(oracle.rows)
    joint = [oracle.rows[oracle.posterior(row).argmax()] for row in rows]
    by_cell = [[labels[p.argmax()] for p in oracle.marginals(row)] for row in rows]
    assert_array_equal(model.impute(rows, decode="joint"), joint)
    assert_array_equal(model.impute(rows), by_cell)
    row, _ = only_first_known(oracle)
    draws = model.impute(np.tile(row, (1000, 1)), draws=3)
    assert len(draws) == 3
    assert_drawn_from(oracle.counts(np.concatenate(draws)), oracle.posterior(row))


@pytest.mark.parametrize("kind", HIDDEN_KINDS)
def test_transform(kind):
    model, oracle = example(kind)
    by_state = softmax(oracle.fields, axis=2)
    wanted = by_state[:, :, 1] if by_state.shape[2] == 2 else by_state.reshape(len(by_state), -1)
    assert_allclose(model.transform(oracle.rows), wanted, atol=TOLERANCE)
    assert len(model.get_feature_names_out()) == wanted.shape[1]
    row, _ = only_first_known(oracle)
    # Gaps may be averaged over by sampling.
    assert_allclose(model.transform([row])[0], oracle.posterior(row) @ wanted, atol=0.1)


@every_model
def test_all_variables_given(kind):
    model, oracle = example(kind)
    row = oracle.rows[oracle.p.argmax()]
    given = dict(enumerate(row))
    assert_array_equal(model.sample(3, given=given), [row] * 3)
    assert [p.max() for p in model.marginals(given)] == pytest.approx([1] * len(row))
    assert_array_equal(model.impute([row]), [row])


def test_calls_advance_unless_given_a_seed():
    first, second = (example("rbm", random_state=1)[0] for _ in range(2))
    draws = first.sample(50)
    assert_array_equal(second.sample(50), draws)
    assert (first.sample(50) != draws).any()
    assert_array_equal(first.sample(50, random_state=5), second.sample(50, random_state=5))


def test_a_score_depends_on_the_row_alone_where_inference_is_approximate():
    rng = np.random.default_rng(0)
    model = gf.RBM.from_parameters(rng.normal(0, 0.2, (40, 60)), np.zeros(60), np.zeros(40))
    rows = with_gaps(rng.integers(2, size=(4, 60)), 0.6)
    assert model.log_partition().method == "anneal"
    scores = model.score_samples(rows)
    assert_array_equal(model.score_samples(rows[::-1]), scores[::-1])
    assert model.score_samples(rows[2:3])[0] == scores[2]
    assert model.log_partition(random_state=1) != model.log_partition()
    with pytest.raises((ValueError, MemoryError), match=r"(?i)exact"):
        model.log_partition(method="exact")


def test_opposed_columns_are_filled_with_a_possible_pair():
    model = gf.MRF.from_tables({(0, 1): [[-np.inf, 0], [0, -np.inf]]}, random_state=0)
    gaps = np.full((50, 2), np.nan)
    for filled in [model.impute(gaps, decode="joint"), *model.impute(gaps, draws=2)]:
        assert (filled.sum(axis=1) == 1).all()
    assert model.score_samples([[1, 1]])[0] == -np.inf
    for ask in (model.marginals, lambda given: model.sample(1, given=given)):
        with pytest.raises(ValueError, match=r"(?i)impossible|zero"):
            ask({0: 1, 1: 1})


def test_advice_becomes_a_warning_at_the_callers_line():
    model, oracle = example("ising")
    model._state.log_partitions["auto", None] = (1.0, 0.5, "anneal", "raise the precision")
    with pytest.warns(gf.ReliabilityWarning, match="raise the precision") as caught:
        estimate = model.log_likelihood(oracle.rows)
    assert (estimate.stderr, estimate.method, estimate.reliable) == (0.5, "anneal", False)
    assert caught[0].filename == __file__
