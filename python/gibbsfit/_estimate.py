"""A figure with its Monte Carlo error, and the warning given when it cannot be trusted."""

import os
import sys
import warnings
from typing import NamedTuple

import numpy as np

from gibbsfit._arguments import choice, real_number, row_weights
from gibbsfit._types import Floats


class ReliabilityWarning(UserWarning):
    """A Monte Carlo result failed its own checks. The message says what to change."""


class Estimate(NamedTuple):
    """A figure in nats. `float(estimate)` is its value.

    Attributes
    ----------
    value : float
    stderr : float
        The standard error from Monte Carlo alone, not from the finite data; 0 when exact.
    method : {"exact", "anneal"}
    reliable : bool
        False when the estimate failed its checks, and `stderr` may be far too small.
    """

    value: float
    stderr: float
    method: str
    reliable: bool

    def __float__(self) -> float:
        return self.value


def inference_options(method: str, precision: float | None) -> tuple[str, float | None]:
    method = choice("method", method, ("auto", "exact", "anneal"))
    return method, None if precision is None else real_number("precision", precision, positive=True)


def heed(advice: str | None) -> bool:
    """Warn with the crate's advice, if any. True when there is none."""
    if advice is not None:
        warn(advice, ReliabilityWarning)
    return advice is None


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def mean_estimate(
    values: Floats, errors: Floats, method: str, advice: str | None, sample_weight: object
) -> Estimate:
    """The weighted mean of the rows' estimates."""
    weights = row_weights(sample_weight, len(values))
    weights = np.ones(len(values)) if weights is None else weights
    counted = weights > 0  # An impossible row of weight 0 must not make the mean NaN.
    values, errors, shares = values[counted], errors[counted], weights[counted] / weights.sum()
    # Equal rows get the very same estimate, so their errors add up instead of averaging out.
    _, copy_of = np.unique(values, return_inverse=True)
    stderr = np.linalg.norm(np.bincount(copy_of, shares * errors))
    return Estimate(float(shares @ values), float(stderr), method, heed(advice))
