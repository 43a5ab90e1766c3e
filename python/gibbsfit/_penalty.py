"""Choosing a penalty on validation data, along a path of warm starts."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gibbsfit._arguments import choice, real_number
from gibbsfit._crf import CRF
from gibbsfit._estimator import Estimator
from gibbsfit._hidden import HiddenLayer

_DEFAULT_VALUES = {"l1": np.geomspace(0.3, 1e-4, 22), "l2": np.geomspace(1.0, 1e-6, 13)}
# The default path ends once this many fits in a row are clearly worse than the best.
_PATIENCE = 3
_CLEARLY_WORSE_NATS = 0.01


@dataclass(frozen=True)
class PenaltyPath:
    """The result of `penalty_path`.

    Attributes
    ----------
    model : estimator
        The fitted model with the best validation likelihood.
    value : float
        Its penalty.
    table : DataFrame
        A row for each fit: the penalty, the `validation` likelihood with its `stderr` and whether
        it is `reliable`, `n_nonzero` parameters and `n_iter`.
    """

    model: Any
    value: float
    table: pd.DataFrame


def penalty_path(
    model: Estimator,
    train: Any,
    validation: Any,
    penalty: str = "l1",
    *,
    values: Iterable[float] | None = None,
    sample_weight: Any = None,
    precision: float | None = None,
) -> PenaltyPath:
    """Fit a copy of `model` at each value of a penalty, and keep the best on validation data.

    Each fit starts from the one before, and has the model's whole budget. The path runs from
    strong to weak; with hidden variables from weak to strong, since they hardly recover from
    weights of zero. An estimate flagged unreliable is chosen only if all are.

    Parameters
    ----------
    model : estimator
    train, validation : table, or for a CRF a pair of features and labels
    penalty : {"l1", "l2"}
    values : list of float, optional
        By default a geometric series, which ends once it is clearly past the best.
    sample_weight : array, optional
        The weights of the training rows.
    precision : float, optional
        Of the validation likelihoods, as in `log_likelihood`. 0.1 is quicker than the default.
    """
    penalty = choice("penalty", penalty, _DEFAULT_VALUES)
    path = [
        real_number(penalty, x) for x in (_DEFAULT_VALUES[penalty] if values is None else values)
    ]
    if not path:
        raise ValueError("values is empty")
    if not isinstance(model, CRF):
        train, validation = (train,), (validation,)
    elif not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in (train, validation)):
        raise ValueError("for a CRF, train and validation must be pairs of features and labels")

    walker = clone(model).set_params(warm_start=True, checkpoint=None)
    records, best, best_model, n_worse = [], None, None, 0
    for value in sorted(path, reverse=not isinstance(model, HiddenLayer)):
        walker.set_params(**{penalty: value}).fit(*train, sample_weight=sample_weight)
        estimate = walker.log_likelihood(*validation, precision=precision)
        records.append(
            {
                penalty: value,
                "validation": estimate.value,
                "stderr": estimate.stderr,
                "reliable": estimate.reliable,
                "n_nonzero": np.count_nonzero(walker.parameters_),
                "n_iter": walker.n_iter_,
            }
        )
        if best is None or (estimate.reliable, estimate.value) > (best.reliable, best.value):
            best, best_model = estimate, copy.deepcopy(walker)
        margin = _CLEARLY_WORSE_NATS + 2 * (best.stderr + estimate.stderr)
        n_worse = n_worse + 1 if estimate.value < best.value - margin else 0
        if walker.stop_reason_ == "interrupted" or (values is None and n_worse == _PATIENCE):
            break
    assert best_model is not None
    best_model.set_params(warm_start=model.warm_start)
    return PenaltyPath(best_model, getattr(best_model, penalty), pd.DataFrame(records))
