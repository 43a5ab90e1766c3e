"""The parts of sequential Monte Carlo, for writing samplers and learners of your own.

A `Distribution` is a model with parameters: a fitted estimator's `distribution_`, or that of the
`Step` which a learner is given. A `Population` is a set of weighted particles that stands for one.
To carry it to another, repeat: choose a step with `next_beta`, `reweight`, `resample` and `sweep`.
`Population.bridge` is that loop. States are level codes, counted from 0, in `uint8` arrays.

- `Distribution` has `parameters`, `towards(other, fraction)`, `log_potential(rows)` and
  `statistics(rows, weights=None)`.
- `Step` has `distribution`, the minibatch's `rows` and `weights`, `update` and `seed`.
- `Path` has `log_increments(fraction)`.

Their other members serve the estimators, and may change.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gibbsfit import _native
from gibbsfit._arguments import seed_from, whole_number
from gibbsfit._native import Distribution, Path, Step
from gibbsfit._types import Codes, Floats, Indices, RandomState

__all__ = ["Distribution", "Path", "Population", "Step", "ess", "next_beta", "systematic_resample"]


class Population:
    """Weighted particles, first drawn from `distribution`.

    Parameters
    ----------
    distribution : Distribution
    n_particles : int
    random_state : int, Generator or RandomState, optional
    """

    def __init__(
        self, distribution: Distribution, n_particles: int, random_state: RandomState = None
    ) -> None:
        n_particles = whole_number("n_particles", n_particles, 1)
        self._population = _native.Population(distribution, n_particles, seed_from(random_state))

    @property
    def distribution(self) -> Distribution:
        """The distribution that the weighted particles stand for."""
        return self._population.distribution

    @property
    def states(self) -> Codes:
        """A copy of the particles: (particles, visible variables)."""
        return self._population.states

    @property
    def log_weights(self) -> Floats:
        """A copy of the particles' log-weights, up to a constant."""
        return self._population.log_weights

    def path_to(self, target: Distribution) -> Path:
        """The straight line to `target`, whose `log_increments` is what `next_beta` takes."""
        return self._population.path_to(target)

    def reweight(self, target: Distribution) -> None:
        """Weight the particles for `target`, which becomes the population's distribution."""
        self._population.reweight(target)

    def resample(self) -> None:
        """Resample systematically, which makes the weights equal."""
        self._population.resample()

    def sweep(self, n_sweeps: int = 1) -> None:
        """Move every particle by Gibbs sweeps."""
        self._population.sweep(whole_number("n_sweeps", n_sweeps))

    def bridge(
        self,
        target: Distribution,
        ess_threshold: float = 0.9,
        n_sweeps: int = 1,
        resample_below: float = 0.5,
    ) -> tuple[int, float, bool]:
        """Carry the particles to `target`. The settings are those of `learners.PSMC`.

        Returns the number of steps, the lowest ESS of a step, and whether the cap on steps was hit.
        """
        n_sweeps = whole_number("n_sweeps", n_sweeps)
        return self._population.bridge(target, ess_threshold, n_sweeps, resample_below)

    def statistics(self) -> Floats:
        """The weighted mean of the sufficient statistics, laid out like the parameters."""
        return self._population.statistics()


def ess(log_weights: ArrayLike) -> float:
    """The effective sample size as a share of the population: (Σw)² / (S Σw²)."""
    return _native.ess(_vector(log_weights))


def systematic_resample(log_weights: ArrayLike, random_state: RandomState = None) -> Indices:
    """The index of each new particle's ancestor.

    Each particle gets the floor or the ceiling of its expected number of copies.
    """
    return _native.systematic_resample(_vector(log_weights), seed_from(random_state))


def next_beta(
    log_increments: Callable[[float], ArrayLike],
    log_weights: ArrayLike,
    beta: float = 0.0,
    ess_threshold: float = 0.9,
    last_step: float = 1.0,
) -> float:
    """The end of the longest step from `beta` towards 1 that keeps the effective sample size.

    Parameters
    ----------
    log_increments : callable
        Gives the log-weights gained over a fraction of the remaining way, 1 - `beta`.
    log_weights : array
        The weights carried in.
    beta, ess_threshold : float
    last_step : float
        The length of the previous step, at which the search starts.
    """
    return _native.next_beta(
        lambda fraction: _vector(log_increments(fraction)),
        _vector(log_weights),
        beta,
        ess_threshold,
        last_step,
    )


def _vector(log_weights: ArrayLike) -> Floats:
    vector = np.asarray(log_weights, dtype=np.float64, order="C")
    if vector.ndim != 1:
        raise ValueError(f"log-weights must be one-dimensional, not of shape {vector.shape}")
    return vector
