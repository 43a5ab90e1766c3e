"""Arguments: wrong ones name their cause, and estimators keep scikit-learn's contract."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import gibbsfit as gf
from gibbsfit.learners import PCD, PSMC
from gibbsfit.optimizers import SGD

ROWS = [[0, 1, 1], [1, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner": "pscm"}, "did you mean 'psmc'"),
        ({"learner": PSMC}, "instance"),
        ({"learner": SGD(0.1)}, "gibbsfit.learners"),
        ({"learner": PCD(n_particles=0)}, "n_particles"),
        ({"learner": PCD(n_particles=2.5)}, "n_particles"),
        ({"learner": PSMC(ess_threshold=1.5)}, "ess_threshold"),
        ({"learner": PSMC(jumps="no")}, "jumps"),
        ({"optimizer": "adma"}, "did you mean 'adam'"),
        ({"optimizer": SGD(float("nan"))}, "rate"),
        ({"optimizer": SGD(0.1, momentum=2)}, "momentum"),
        ({"init": "zero"}, "did you mean 'zeros'"),
        ({"init": np.zeros(2)}, r"init must have shape \(6,\)"),
        ({"l2": "atuo"}, "did you mean 'auto'"),
        ({"l1": -1}, "l1"),
        ({"max_iter": 1e3}, "max_iter"),
        ({"max_time": 0}, "max_time"),
        ({"batch_size": 0}, "batch_size"),
        ({"n_threads": 0}, "n_threads"),
        ({"random_state": "a"}, "random_state"),
        ({"handle_unknown": "mising"}, "did you mean 'missing'"),
        ({"binarize": True}, "threshold"),
        ({"graph": [(0, 3)]}, "unknown column 3"),
        ({"graph": [(1, 1)]}, "distinct"),
        ({"graph": [(0, 1, 2)]}, "pair"),
        ({"graph": "chain"}, "gibbsfit.graphs"),
        ({"graph": np.ones((4, 4))}, "shape"),
    ],
)
def test_senseless_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        gf.Ising(**settings).fit(ROWS)


def test_misspelt_arguments():
    with pytest.raises(TypeError, match="did you mean 'n_hidden'"):
        gf.RBM(n_hiden=3)
    with pytest.raises(TypeError, match="did you mean 'n_particles'"):
        PSMC(particles=3)
    with pytest.raises(ValueError, match="did you mean 'max_iter'"):
        gf.RBM().set_params(maxiter=3)


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [0, 0, 0], [1, np.nan, 1]])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        gf.Ising().fit(ROWS, sample_weight=weights)


def test_bad_questions():
    with pytest.raises(NotFittedError):
        gf.Ising().sample(1)
    model = gf.Ising(max_iter=np.int64(2), l1=np.float32(0.5)).fit(ROWS)
    for ask, message in [
        (lambda: model.sample(-1), "n must"),
        (lambda: model.sample(1, given={0: 2}), "level 2"),
        (lambda: model.sample(1, given=[0]), "dict"),
        (lambda: model.log_partition(method="aneal"), "did you mean 'anneal'"),
        (lambda: model.log_partition(precision=0), "precision"),
        (lambda: model.impute(ROWS, decode="join"), "did you mean 'joint'"),
        (lambda: model.score([[0, 1]]), "expecting 3"),
        (lambda: model.gibbs([[0, np.nan, 1]]), "(?i)missing|gap|complete"),
        (lambda: model.couplings_.fill(0), "read-only"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()


QUICK = {"max_iter": 3, "random_state": 0}


def expected_failures(estimator):
    if isinstance(estimator, gf.Potts | gf.BipartiteMRF):
        reason = "it gives continuous numbers in spite of the categorical tag"
    elif isinstance(estimator, gf.CRF):
        reason = "each copy of an example has its own particles, so the two agree only on average"
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@parametrize_with_checks(
    [
        gf.Ising(binarize=0.5, **QUICK),
        gf.RBM(3, binarize=0.5, **QUICK),
        gf.MRF(**QUICK),
        gf.Potts(**QUICK),
        gf.BipartiteMRF(2, **QUICK),
        gf.CRF(**QUICK),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
