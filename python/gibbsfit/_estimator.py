"""What all estimators share: constructor arguments and fitted attributes."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from gibbsfit import _model_file, _native, learners, optimizers
from gibbsfit._arguments import (
    Configurable,
    choice,
    flag,
    real_number,
    seed_from,
    whole_number,
)
from gibbsfit._encoding import Encoding, PerVariable
from gibbsfit._settings import for_crate
from gibbsfit._state import State
from gibbsfit._table import Table, in_order
from gibbsfit._types import Codes, FilePath, Floats, RandomState

Data = _native.Dataset | _native.Examples


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Configurable):
    """The arguments, attributes and calls that every estimator has.

    Fitting maximises the weighted mean log-likelihood - l1 Σ ‖table‖ - l2/2 ‖w‖². Ctrl-C ends it
    with a warning and leaves the model reached so far.

    Parameters
    ----------
    learner : str or object
        A name or settings object from `gibbsfit.learners`, or an object with a `gradient` method.
    optimizer : str or object, optional
        One from `gibbsfit.optimizers`; by default the tuned one.
    max_iter : int, optional
        The most parameter updates. With no budget, training stops by itself.
    max_time : float, optional
        The most seconds for the whole of `fit`. The result then depends on the machine's speed.
    batch_size : int, optional
        Rows in each update.
    l1 : float
        Penalty on the norm of each edge's table, which makes whole edges vanish.
    l2 : float or "auto"
        Penalty on squared couplings and weights; "auto" estimates it from the data.
    init : {"marginals", "zeros"}, array, tuple, dict or path
        Where to start: independent variables with the data's frequencies, zeros, another model's
        `parameters_`, the arrays that `from_parameters` takes, or a model file.
    warm_start : bool
        Make `fit` start from the present parameters, and keep the present columns and levels.
    categories : list or dict, optional
        Levels in the order of their codes, among them any that training may not show: one list
        for all columns, a list for each, or a dict by column. By default those seen, sorted.
    handle_unknown : {"error", "missing"}
        What to do with a level that the model does not have.
    monitor : bool
        Follow the training likelihood in `history_`, which costs some sweeps.
    n_threads : int, optional
        By default `RAYON_NUM_THREADS`, then `OMP_NUM_THREADS`, then all cores. It does not change
        any result.
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on standard error.
    checkpoint : path, optional
        A file to which `fit` saves its whole state now and then, and from which it resumes.
        Without a `random_state` such a run has the seed 0, so that it can be resumed.
    mpi : bool
        Train on all ranks of an MPI job. Each calls `fit` with the same data, keeps a shard of it
        and a share of `batch_size` and `n_particles`, and gets the same model.

    Attributes
    ----------
    parameters_ : array
        All parameters as one vector. Like the other fitted arrays it is read-only.
    categories_ : list of arrays
        Each variable's levels, by position or by column name.
    history_ : DataFrame
        A row for each update: `update`, `time`, `rate`, `sweeps`, the learner's own figures such
        as `n_steps` (H) and `ess`, and at checks `log_likelihood` and `validation`.
    n_iter_ : int
    stop_reason_ : str or None
        "max_iter", "max_time", "converged", "validation", "callback" or "interrupted".
    l2_ : float or None
        The penalty that was used.
    """

    learner: str | learners.Learner | learners.CustomLearner = "psmc"
    optimizer: str | optimizers.Optimizer | None = None
    max_iter: int | None = None
    max_time: float | None = None
    batch_size: int | None = None
    l1: float = 0.0
    l2: float | str = "auto"
    init: Any = "marginals"
    warm_start: bool = False
    handle_unknown: str = "error"
    monitor: bool = True
    n_threads: int | None = None
    random_state: RandomState = None
    verbose: bool = False
    checkpoint: FilePath | None = None
    mpi: bool = False

    def save(self, path: FilePath) -> None:
        """Write the model, its labels, settings and history to one file for `gibbsfit.load`."""
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        _model_file.write(path, self._kind, settings, self._state)

    @property
    def parameters_(self) -> Floats:
        return self._state.parameters

    @property
    def categories_(self) -> PerVariable:
        return self._state.cached("categories", self._encoding.categories)

    @property
    def history_(self) -> pd.DataFrame:
        return self._state.cached("history", self._state.history)

    @property
    def n_iter_(self) -> int:
        return self._state.n_updates

    @property
    def stop_reason_(self) -> str | None:
        return self._state.stop_reason

    @property
    def l2_(self) -> float | None:
        return self._state.l2

    @property
    def learner_(self) -> Any:
        """The copy of a learner of your own that was used. It is not pickled or saved."""
        return self._state.custom_learner

    @property
    def n_features_in_(self) -> int:
        return self._encoding.n_variables

    @property
    def feature_names_in_(self) -> Any:
        names = self._input_names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("feature_names_in_ needs a fit on a DataFrame with text names")
        return np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    # What a kind of model supplies.

    _kind: ClassVar[str]

    def _new_state(self, X: Any, y: Any) -> State:
        """The structure and labels that the settings and the training data call for."""
        raise NotImplementedError

    def _structure(self, state: State) -> dict[str, Any]:
        """The structure that the present settings give to the variables of `state`."""
        raise NotImplementedError

    def _native_model(self) -> _native.Model | _native.Crf:
        raise NotImplementedError

    def _data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Data, int]:
        """The data for the crate, and its number of rows."""
        raise NotImplementedError

    def _validation_data(self, validation: Any) -> Data:
        raise NotImplementedError

    def _weights(self, X: Any, sample_weight: Any) -> Any:
        return sample_weight

    def _flatten(self, *arrays: Any, **named: Any) -> Floats:
        """The vector for the arguments of `from_parameters`."""
        raise ValueError("init must be 'marginals', 'zeros', a model's parameters_ or a path")

    @property
    def _input_names(self) -> list[Any] | None:
        return self._encoding.names

    # The arguments, checked and in the crate's form.

    def _settings(self) -> dict[str, Any]:
        def optional(name: str, check: Callable[..., Any], **bounds: Any) -> Any:
            value = getattr(self, name)
            return None if value is None else check(name, value, **bounds)

        settings = {
            "max_iter": optional("max_iter", whole_number),
            "max_time": optional("max_time", real_number, positive=True),
            "batch_size": optional("batch_size", whole_number, minimum=1),
            "l1": real_number("l1", self.l1),
            "init": "zeros" if isinstance(self.init, str) and self.init == "zeros" else "marginals",
            "monitor": flag("monitor", self.monitor),
        }
        if isinstance(self.l2, str):
            choice("l2", self.l2, ("auto",))
        else:
            settings["l2"] = real_number("l2", self.l2)
        if self.optimizer is not None:
            kind, names = optimizers.Optimizer, optimizers.NAMES
            settings["optimizer"] = for_crate("optimizer", self.optimizer, kind, names)
        if not self._has_custom_learner:
            settings["learner"] = for_crate(
                "learner", self.learner, learners.Learner, learners.NAMES
            )
        elif self.checkpoint is not None:
            raise ValueError("a checkpoint cannot hold the state of a learner of your own")
        return settings

    @property
    def _has_custom_learner(self) -> bool:
        is_class = isinstance(self.learner, type)
        return isinstance(self.learner, learners.CustomLearner) and not is_class

    # For the calls on a fitted model.

    def _adopt(self, state: State, *arrays: Any) -> Self:
        """Become a fitted model with the arguments of `from_parameters`."""
        state.structure = self._structure(state)
        state.reseed(seed_from(self.random_state))
        self._fitted: State = state
        self._native_model()
        state.set_parameters(self._flatten(*arrays))
        return self

    @property
    def _state(self) -> State:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._fitted

    @property
    def _encoding(self) -> Encoding:
        return self._state.encoding

    @property
    def _threads(self) -> int | None:
        if self.n_threads in (None, -1):
            return None
        return whole_number("n_threads", self.n_threads, 1)

    def _encode(self, table: Table, encoding: Encoding | None = None) -> Codes:
        policy = choice("handle_unknown", self.handle_unknown, ("error", "missing"))
        return (encoding or self._encoding).encode(table, policy == "missing")

    def _check_width(self, table: Table) -> None:
        if table.shape[1] != self.n_features_in_:
            in_order(table, self._input_names)  # Names make for the better message.
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
