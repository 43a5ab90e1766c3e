"""Everything that an estimator learns, kept apart from its settings."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from gibbsfit._arguments import seed_from
from gibbsfit._encoding import Encoding
from gibbsfit._native import Trainer
from gibbsfit._training import history_frame
from gibbsfit._types import Codes, Floats, RandomState

_T = TypeVar("_T")


@dataclass(eq=False)
class State:
    """A fitted model. `details` holds what only one kind of estimator needs."""

    encoding: Encoding
    details: dict[str, Any] = field(default_factory=dict)
    structure: dict[str, Any] = field(default_factory=dict)
    parameters: Floats = field(default_factory=lambda: np.empty(0))
    seed: int = 0
    stop_reason: str | None = None
    l2: float | None = None
    histories: list[dict[str, Floats]] = field(default_factory=list)
    # Live during a fit, and between calls of partial_fit.
    trainer: Trainer | None = None
    trainer_settings: dict[str, Any] | None = None
    custom_learner: Any = None
    # Estimates of log Z are pickled, being dear; whatever is in `_cache` is made again.
    log_partitions: dict[Hashable, tuple[float, float, str, str | None]] = field(
        default_factory=dict
    )
    _cache: dict[Hashable, Any] = field(default_factory=dict)
    _reference: Codes | None = None
    _draws: np.random.Generator = field(default_factory=np.random.default_rng)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """What `compute` gives, kept until the parameters change. Arrays become read-only."""
        if key not in self._cache:
            value = compute()
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            self._cache[key] = value
        return self._cache[key]  # type: ignore[no-any-return]

    def set_parameters(self, parameters: Floats, reference: Codes | None = None) -> None:
        parameters.flags.writeable = False
        self.parameters, self._reference = parameters, reference
        self._cache, self.log_partitions = {}, {}

    @property
    def reference(self) -> Codes | None:
        """Typical rows of the model. They cost sweeps, so a trainer makes them only on demand."""
        if self._reference is None and self.trainer is not None:
            self._reference = self.trainer.reference()
        return self._reference

    def reseed(self, seed: int) -> None:
        self.seed, self._draws = seed, np.random.default_rng(seed)

    def next_seed(self, random_state: RandomState) -> int:
        """The caller's seed, or the next of this model's own."""
        return seed_from(self._draws if random_state is None else random_state)

    def follow_trainer(self) -> None:
        assert self.trainer is not None
        self.set_parameters(self.trainer.parameters())
        self.stop_reason, self.l2 = self.trainer.stop_reason, self.trainer.l2

    def release_trainer(self, diverged: bool = False) -> None:
        if not diverged:
            self._reference = self.reference
        self.histories, self.trainer = self._all_histories(), None

    def successor(self, keep_history: bool) -> "State":
        """The state from which training goes on."""
        histories = self._all_histories() if keep_history else []
        return State(self.encoding, self.details, self.structure, histories=histories)

    def has_layout_of(self, other: Self) -> bool:
        """Whether the two parameter vectors mean the same. An image's size does not matter."""
        size = {"height": 0, "width": 0}
        mine, theirs = self.encoding, other.encoding
        if self.structure | size != other.structure | size:
            return False
        if mine.names and theirs.names and mine.names != theirs.names:
            return False
        # Two levels are off and on however they are spelt.
        return all(len(a) == 2 or a == b for a, b in zip(mine.levels, theirs.levels, strict=False))

    @property
    def n_updates(self) -> int:
        done = sum(len(history["update"]) for history in self.histories)
        return done + (self.trainer.n_updates if self.trainer else 0)

    def history(self) -> pd.DataFrame:
        return history_frame(self._all_histories())

    def _all_histories(self) -> list[dict[str, Floats]]:
        return self.histories + ([self.trainer.history()] if self.trainer else [])

    def __getstate__(self) -> dict[str, Any]:
        live: dict[str, Any] = {"trainer": None, "custom_learner": None, "_cache": {}}
        return (
            vars(self) | live | {"histories": self._all_histories(), "_reference": self.reference}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.parameters = copy.copy(self.parameters)
        self.parameters.flags.writeable = False
