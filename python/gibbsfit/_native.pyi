"""Types of the compiled module, a thin layer over the `gibbsfit` crate.

Rows are C-contiguous `uint8` arrays of level codes, `MISSING` marking a gap. Parameters are one
flat `float64` vector, laid out as the crate's `Structure` documents. Structures and settings cross
as JSON. Bad input raises `ValueError`, a model too large `MemoryError`, a diverged run
`FloatingPointError` and a failed file operation `OSError`.
"""

from collections.abc import Callable
from os import PathLike
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Rows: TypeAlias = NDArray[np.uint8]
_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]
_Path: TypeAlias = str | PathLike[str]
# Value, standard error, method ("exact" or "anneal"), and advice when it is not reliable.
_Estimate: TypeAlias = tuple[float, float, str, str | None]
# The same with one value and one standard error for each row.
_Estimates: TypeAlias = tuple[_Floats, _Floats, str, str | None]

__all__ = [
    "MAX_LEVELS",
    "MISSING",
    "Crf",
    "Dataset",
    "Distribution",
    "Examples",
    "Model",
    "Path",
    "Population",
    "Step",
    "Trainer",
    "__version__",
    "ess",
    "load_model",
    "next_beta",
    "read_uai",
    "save_model",
    "sequence_weights",
    "systematic_resample",
    "write_uai",
]

__version__: str
MISSING: int
MAX_LEVELS: int

@final
class Model:
    def __new__(cls, structure: str) -> Self: ...
    @property
    def structure(self) -> str: ...
    @property
    def n_parameters(self) -> int: ...
    @property
    def levels(self) -> list[int]: ...

@final
class Distribution:
    """A model with parameters. `reference` holds typical rows, which guide and check annealing."""

    def __new__(
        cls,
        model: Model,
        parameters: _Floats,
        reference: _Rows | None = None,
        n_threads: int | None = None,
    ) -> Self: ...
    @property
    def model(self) -> Model: ...
    @property
    def parameters(self) -> _Floats: ...
    @property
    def reference(self) -> _Rows | None: ...
    def towards(self, other: Distribution, fraction: float) -> Distribution: ...
    def log_potential(self, rows: _Rows) -> _Floats:
        """Unnormalised log-probability of complete rows, hidden variables summed out."""
    def statistics(self, rows: _Rows, weights: _Floats | None = None) -> _Floats:
        """Weighted mean of the gradient of `log_potential`."""
    def statistics_covariance(self, indices: _Indices, seed: int) -> _Floats:
        """Covariance under the model of the chosen statistics: their Fisher information."""
    def log_partition(self, method: str, precision: float | None, seed: int) -> _Estimate: ...
    def log_evidence(self, rows: _Rows, method: str, precision: float | None) -> _Estimates:
        """`log_potential` with gaps summed out. A row's value depends on its content alone."""
    def sample(self, n: int, given: _Rows | None, seed: int) -> tuple[_Rows, str | None]:
        """Fresh draws given one 1-D row with gaps, and advice if they may be off equilibrium."""
    def gibbs(self, rows: _Rows, n_sweeps: int, seed: int) -> _Rows: ...
    def marginals(self, rows: _Rows, seed: int) -> _Floats:
        """For each row with gaps, every variable's level probabilities: (rows, sum of levels)."""
    def complete(self, rows: _Rows, n_draws: int, seed: int) -> _Rows:
        """Draws of the gaps: (n_draws, rows, variables)."""
    def mode(self, rows: _Rows, seed: int) -> _Rows:
        """The likeliest completion of each row."""
    def hidden_probabilities(self, rows: _Rows, seed: int) -> _Floats:
        """(rows, hidden variables, hidden levels); gaps are averaged over."""

@final
class Dataset:
    def __new__(cls, model: Model, rows: _Rows, weights: _Floats | None = None) -> Self: ...
    @staticmethod
    def from_probabilities(
        model: Model, probabilities: NDArray[np.float32], weights: _Floats | None = None
    ) -> Dataset:
        """Binary cells that are drawn afresh for each minibatch; NaN is a gap."""

@final
class Examples:
    """CRF examples. Features are a CSR matrix with one row for each example of a multi-label CRF,
    and one for each position or pixel otherwise. `shapes` is (examples, 2): height and width, a
    chain being (1, length) and a multi-label example (1, number of labels). `labels` is flat."""

    def __new__(
        cls,
        crf: Crf,
        indptr: _Indices,
        indices: _Indices,
        values: _Floats,
        shapes: _Indices,
        labels: _Rows | None = None,
        weights: _Floats | None = None,
    ) -> Self: ...

@final
class Crf:
    def __new__(cls, structure: str, n_threads: int | None = None) -> Self: ...
    @property
    def structure(self) -> str: ...
    @property
    def n_parameters(self) -> int: ...
    def log_likelihoods(
        self, parameters: _Floats, examples: Examples, method: str, precision: float | None
    ) -> _Estimates: ...
    def marginals(self, parameters: _Floats, examples: Examples) -> _Floats:
        """Flat: example by example, variable by variable, level by level."""
    def modes(self, parameters: _Floats, examples: Examples) -> _Rows:
        """Flat, like the labels."""

@final
class Step:
    """What a learner written in Python is given at each update."""

    @property
    def distribution(self) -> Distribution: ...
    @property
    def rows(self) -> _Rows: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def update(self) -> int: ...
    @property
    def seed(self) -> int:
        """The same at every update of a run."""

@final
class Trainer:
    def __new__(
        cls,
        model: Model | Crf,
        data: Dataset | Examples,
        settings: str,
        validation: Dataset | Examples | None = None,
        start: _Floats | None = None,
        gradient: Callable[[Step], _Floats] | None = None,
        all_reduce: Callable[[_Floats], _Floats] | None = None,
        n_threads: int | None = None,
    ) -> Self:
        """`gradient` replaces the learner of the settings. `all_reduce` sums a vector over the
        processes that train together; the settings then hold this one's `rank`."""
    def run(self, seconds: float, max_updates: int | None = None) -> bool:
        """Train for about `seconds` or for `max_updates` more updates. True once finished."""
    def feed(self, data: Dataset | Examples) -> None:
        """Replace the training data, keeping particles and optimiser."""
    def stop(self, reason: str) -> None: ...
    def history(self, start: int = 0) -> dict[str, _Floats]:
        """One entry for each update from `start` on; NaN where a figure was not taken."""
    def parameters(self) -> _Floats:
        """The model to keep if the run ended now."""
    def reference(self) -> _Rows | None: ...
    def save(self, path: _Path) -> None: ...
    def resume(self, path: _Path) -> None: ...
    @property
    def n_updates(self) -> int: ...
    @property
    def progress(self) -> float | None: ...
    @property
    def stop_reason(self) -> str | None: ...
    @property
    def l2(self) -> float: ...

@final
class Path:
    """The straight line from a population's distribution to another."""

    def log_increments(self, fraction: float) -> _Floats: ...

@final
class Population:
    def __new__(cls, distribution: Distribution, n_particles: int, seed: int) -> Self: ...
    @property
    def distribution(self) -> Distribution: ...
    @property
    def states(self) -> _Rows: ...
    @property
    def log_weights(self) -> _Floats: ...
    def path_to(self, target: Distribution) -> Path: ...
    def reweight(self, target: Distribution) -> None:
        """Weight the particles for `target`, which becomes the population's distribution."""
    def resample(self) -> None: ...
    def sweep(self, n_sweeps: int) -> None: ...
    def bridge(
        self, target: Distribution, ess_threshold: float, n_sweeps: int, resample_below: float
    ) -> tuple[int, float, bool]:
        """The number of steps, the lowest ESS of a step, and whether the cap was hit."""
    def statistics(self) -> _Floats: ...

def ess(log_weights: _Floats) -> float: ...
def systematic_resample(log_weights: _Floats, seed: int) -> _Indices: ...
def next_beta(
    log_increments: Callable[[float], _Floats],
    log_weights: _Floats,
    beta: float,
    ess_threshold: float,
    last_step: float,
) -> float:
    """`log_increments(f)` are the log-weights gained over the fraction f of the rest, 1 - beta."""

def sequence_weights(rows: _Rows, identity: float, n_threads: int | None = None) -> _Floats: ...
def read_uai(text: str, evidence: str | list[tuple[int, int]] | None) -> Distribution: ...
def write_uai(distribution: Distribution) -> str: ...
def save_model(
    path: _Path,
    structure: str,
    parameters: _Floats,
    reference: _Rows | None,
    description: str,
    arrays: dict[str, _Floats],
) -> None:
    """`description` is any text, and `arrays` any 1-D arrays, to keep with the model."""

def load_model(path: _Path) -> dict[str, Any]:
    """The arguments of `save_model` but the path, by name."""
