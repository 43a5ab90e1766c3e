"""Situations in which similar tools have failed their users.

Those that another file tests are listed here; the rest follow.
"""

# particles: skewed energies in the step search   test_the_search_reaches_its_target_on_skewed_...
#   NaN or -inf log-weights                       test_weights_that_mean_nothing, test_ess
#   huge log-weights, a sum just over 1           test_resampling_gives_the_floor_or_ceiling
# inference: one row alone or in another batch    test_a_score_depends_on_the_row_alone_...
#   a row with gaps                               test_a_row_with_gaps_scores_the_sum_over_...
#   opposed columns, both missing                 test_opposed_columns_are_filled_with_a_...
#   every variable clamped                        test_all_variables_given
# learning: sorted or duplicate rows, weights     test_row_order_is_irrelevant_and_a_weight_...
#   one row, one column                           test_degenerate_tables_give_finite_models
#   no hidden units                               test_no_hidden_units_gives_independent_columns
#   MCMC-MLE on 40 spins                          test_mcmcmle_on_forty_spins_stays_finite
# training: chunks larger than the population     test_partial_fit_learns_from_large_chunks
#   a sparse matrix, with progress on             test_sparse_with_progress_equals_dense_without
#   another PYTHONHASHSEED                        test_text_labels_do_not_depend_on_the_hash_seed
# encoding: 0/1, ±1, booleans, yes/no             test_every_binary_coding_gives_one_model
#   grey values given to an RBM                   test_bad_tables
#   pandas dtypes; the level "None"               test_frames_keep_labels_and_dtypes
#   columns in another order                      test_columns_match_by_name
#   a level that training never saw               test_an_unseen_level_is_an_error_or_a_gap
# models: a hub with 100 neighbours               test_a_hub_costs_its_edges
#   3,000 sites with 21 states                    test_a_model_too_large_is_refused_with_its_size
# cli: a failed command; a misspelt flag          test_an_error_is_one_line_and_touches_no_file
# settings: a misspelt argument                   test_misspelt_arguments, test_senseless_settings
# the crate: annealing on two or three rungs      the_estimate_of_z_is_unbiased_on_a_ladder_of_...

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import example, frugal
from sklearn.base import clone

import gibbsfit as gf
from gibbsfit.learners import NAMES

MODELS = [gf.Ising(), gf.RBM(3), gf.MRF(), gf.Potts(), gf.BipartiteMRF(2)]


@pytest.mark.parametrize("learner", ["smc", "pt", gf.learners.TemperedTransitions(min_beta=0)])
def test_a_potential_of_zero_at_beta_zero_gives_no_nan(learner):
    truth, oracle = example("factors")
    model = clone(truth).set_params(learner=learner, max_iter=5, random_state=0)
    scores = model.fit(oracle.draw(100)).score_samples(oracle.rows)
    assert_array_equal(np.isfinite(scores), oracle.p > 0)
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_zero_parameters_score_one_bit_a_column(model):
    rows = np.random.default_rng(0).integers(2, size=(5, 70))
    model = clone(model).set_params(max_iter=0, monitor=False)
    model.set_params(init=0 * model.fit(rows).parameters_).fit(rows)
    assert_allclose(model.score_samples(rows), -70 * np.log(2), atol=1e-3)


def test_a_crfs_example_scores_the_same_alone_and_in_another_batch():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(3, 2)), rng.integers(2, size=(3, 40))
    model = gf.CRF(max_iter=3, monitor=False, random_state=0).fit(X, Y)
    assert model.log_likelihood(X[:1], Y[:1]).method == "anneal"
    scores = model.score_examples(X, Y)
    assert_array_equal(model.score_examples(X[:0:-1], Y[:0:-1]), scores[:0:-1])


def test_sorted_examples_fit_as_well_as_shuffled_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    Y = X @ [[1, 1], [1, -1]] + rng.logistic(size=(1000, 2)) > 1
    order = np.argsort(Y.sum(axis=1))
    model = gf.CRF(batch_size=20, max_iter=300, random_state=0)
    assert model.fit(X[order], Y[order]).score(X, Y) > model.fit(X, Y).score(X, Y) - 0.02


def test_rows_of_probabilities_that_round_alike_all_count():
    kinds, copies = np.array([[0.05, 0.95], [0.45, 0.55], [0.0, 1.0]]), [100, 600, 100]
    model = gf.RBM(2, max_iter=1000, random_state=0)
    for rows, weights in [(kinds.repeat(copies, axis=0), None), (kinds, copies)]:
        means = [p[1] for p in model.fit(rows, sample_weight=weights).marginals()]
        # Counting each kind once would be off by 0.18, and rounding by 0.34.
        assert_allclose(means, np.average(kinds, axis=0, weights=copies), atol=0.03)


@pytest.mark.parametrize("learner", NAMES)
def test_constant_equal_and_exclusive_columns_stay_finite_without_a_penalty(learner):
    rows = [[0, 1, 1, 0], [0, 0, 0, 1], [0, 1, 1, 0], [0, 0, 0, 0]]
    model = gf.RBM(2) if learner == "empl" else gf.Ising()
    model.set_params(learner=frugal(learner), l2=0, max_iter=300, random_state=0).fit(rows)
    assert np.isfinite(model.parameters_).all()
    assert np.isfinite(model.score(rows))


def test_no_variable_clamped():
    model, oracle = example("mrf")
    free = oracle.marginals(np.full(4, np.nan))
    assert_allclose(np.concatenate(model.marginals({})), np.concatenate(free), atol=1e-4)
    assert_array_equal(model.sample(9, given={}, random_state=0), model.sample(9, random_state=0))
