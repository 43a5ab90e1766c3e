"""Optimisers: how a gradient becomes a step.

`optimizer=None` means L-BFGS where the gradient has no noise, as for `"exact"`, and else `Tuned()`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from gibbsfit._settings import Settings

__all__ = ["NAMES", "SGD", "Adam", "Optimizer", "Tuned"]


class Optimizer(Settings):
    """The base of the optimisers' settings."""


@dataclass(repr=False)
class SGD(Optimizer):
    """Plain gradient ascent, for repeating published schedules.

    Update t has the rate `rate / (1 + decay * t)`, so 1 / (a + b t) is `SGD(1 / a, decay=b / a)`.
    There is `momentum` if asked for, and no centring, step limit or averaging.
    """

    name = "sgd"
    rate: float = 0.01
    decay: float = 0.0
    momentum: float = 0.0


@dataclass(repr=False)
class Adam(Optimizer):
    """Kingma and Ba's Adam, with the rate `rate / (1 + decay * t)` at update t."""

    name = "adam"
    rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    decay: float = 0.0


@dataclass(repr=False)
class Tuned(Optimizer):
    """The default: an adaptive step on a schedule that fits itself to the budget.

    Parameters
    ----------
    rate : float, optional
        The highest rate; by default derived from the model.
    centring : bool
        Subtract the variables' means from the statistics.
    ess_limit : bool
        Shorten a step that would cost the particles too much effective sample size.
    averaging : bool
        Keep an average of the late iterates instead of the last one.
    """

    name = "tuned"
    rate: float | None = None
    centring: bool = True
    ess_limit: bool = True
    averaging: bool = True


NAMES: dict[str, Callable[[], Optimizer]] = {kind.name: kind for kind in Optimizer.__subclasses__()}
"""For each name that `optimizer=` takes, a function that makes its settings."""
