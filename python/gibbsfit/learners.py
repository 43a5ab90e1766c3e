"""Learners: the ways to estimate the gradient of the likelihood.

Give an estimator a name, as in `learner="pcd"`, or one of these objects to change its settings.
A setting of None is derived from the size of the model. Any name but `"psmc"` means the textbook
method, and `"psmc-plain"` is PSMC as published. For a learner of your own see `CustomLearner`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from gibbsfit._native import Step
from gibbsfit._settings import Settings
from gibbsfit._types import Floats

__all__ = [
    "CD",
    "MCMCMLE",
    "NAMES",
    "PCD",
    "PSMC",
    "SMC",
    "CustomLearner",
    "EMPseudoLikelihood",
    "Exact",
    "Learner",
    "ParallelTempering",
    "PseudoLikelihood",
    "TemperedTransitions",
]


class Learner(Settings):
    """The base of the built-in learners' settings."""


@runtime_checkable
class CustomLearner(Protocol):
    """A learner written in Python, usually from `gibbsfit.particles`.

    `fit` works on a deep copy of the object, which it leaves in `learner_`.
    """

    def gradient(self, step: Step) -> Floats:
        """An ascent direction of the minibatch's mean log-likelihood, laid out like `parameters_`.

        `step` holds the current `distribution`, the minibatch's `rows` and `weights`, the number
        of the `update`, and the run's `seed`. Penalties are added by the optimiser.
        """


@dataclass(repr=False)
class PSMC(Learner):
    """Persistent sequential Monte Carlo (`"psmc"`): weighted particles follow the model.

    Parameters
    ----------
    n_particles : int, optional
    ess_threshold : float
        The effective sample size, as a share of the population, that each step of a bridge keeps.
    n_sweeps : int, optional
        Gibbs sweeps after each step. By default 1, but in a model with hidden variables and 65,536
        parameters or more it grows, up to 32, as the same rows come up again and again.
    resample_below : float
        Resample when the effective sample size falls below this share; 1 resamples at every step.
    renewal : bool
        Now and then replace some particles by freshly annealed ones. Without carried weights there
        is none of that, but a crowded hidden layer gets a few chains that start from noise.
    jumps : bool
        Propose moves between modes, guided by the minibatch, and flip the hidden units of a small
        RBM with the visible ones summed out.
    max_steps : int
        The most steps in a bridge. The last one takes whatever distance is left.
    carry_weights : bool, optional
        Carry weights from update to update; by default in models below 65,536 parameters. In larger
        ones old weights hide the model's errors. Without them an update is a single step whose
        weights are flattened to keep the ESS at `resample_below`.
    """

    name = "psmc"
    n_particles: int | None = None
    ess_threshold: float = 0.9
    n_sweeps: int | None = None
    resample_below: float = 0.5
    renewal: bool = True
    jumps: bool = True
    max_steps: int = 100
    carry_weights: bool | None = None


@dataclass(repr=False)
class SMC(Learner):
    """Sequential Monte Carlo (`"smc"`) from the uniform distribution at every update.

    The arguments are those of `PSMC`.
    """

    name = "smc"
    n_particles: int | None = None
    ess_threshold: float = 0.9
    n_sweeps: int = 1


@dataclass(repr=False)
class CD(Learner):
    """Contrastive divergence (`"cd"`): `n_sweeps` Gibbs sweeps from the minibatch. Biased."""

    name = "cd"
    n_sweeps: int = 10


@dataclass(repr=False)
class PCD(Learner):
    """Persistent contrastive divergence (`"pcd"`): unweighted chains that are never restarted.

    Each of `n_particles` chains gets `n_sweeps` Gibbs sweeps an update. `jumps` is as in `PSMC`.
    """

    name = "pcd"
    n_particles: int | None = None
    n_sweeps: int = 1
    jumps: bool = False


@dataclass(repr=False)
class ParallelTempering(Learner):
    """Parallel tempering (`"pt"`): persistent chains on a ladder of temperatures, with swaps.

    Parameters
    ----------
    n_particles : int, optional
        Chains at each temperature.
    n_temperatures : int
    min_beta : float
        The inverse temperature of the hottest rung.
    n_sweeps : int
        Gibbs sweeps an update.
    jumps : bool
        As in `PSMC`.
    """

    name = "pt"
    n_particles: int | None = None
    n_temperatures: int = 10
    min_beta: float = 0.0
    n_sweeps: int = 1
    jumps: bool = False


@dataclass(repr=False)
class TemperedTransitions(Learner):
    """Tempered transitions (`"tt"`): heat each chain, cool it, accept or reject the excursion.

    The arguments are those of `ParallelTempering`.
    """

    name = "tt"
    n_particles: int | None = None
    n_temperatures: int = 10
    min_beta: float = 0.9
    jumps: bool = False


@dataclass(repr=False)
class MCMCMLE(Learner):
    """Geyer's MCMC maximum likelihood (`"mcmcmle"`): a fixed sample with importance weights.

    Parameters
    ----------
    n_particles : int, optional
    n_sweeps : int
        Gibbs sweeps spent on drawing the sample.
    redraw_below : float
        Draw anew when the effective sample size falls below this share; 0 never does, as published.
    jumps : bool
        As in `PSMC`.
    """

    name = "mcmcmle"
    n_particles: int | None = None
    n_sweeps: int = 10
    redraw_below: float = 0.5
    jumps: bool = False


@dataclass(repr=False)
class PseudoLikelihood(Learner):
    """Pseudo-likelihood (`"pl"`): predict each variable from the rest, without sampling.

    With hidden variables, which are summed out, `n_sites` variables are drawn for each row.
    """

    name = "pl"
    n_sites: int | None = None


@dataclass(repr=False)
class EMPseudoLikelihood(Learner):
    """Flach and Sixta's EM with a pseudo-likelihood M-step (`"empl"`), for bipartite models.

    The hidden variables are drawn `n_draws` times for each row and kept for `n_updates` updates.
    """

    name = "empl"
    n_draws: int = 1
    n_updates: int = 1


@dataclass(repr=False)
class Exact(Learner):
    """The exact gradient (`"exact"`), by enumeration or variable elimination, where feasible."""

    name = "exact"


def _plain_psmc() -> PSMC:
    return PSMC(n_sweeps=1, resample_below=1.0, renewal=False, jumps=False, carry_weights=True)


NAMES: dict[str, Callable[[], Learner]] = {
    **{learner.name: learner for learner in Learner.__subclasses__()},
    "psmc-plain": _plain_psmc,
}
"""For each name that `learner=` takes, a function that makes its settings."""
