"""What all estimators share: constructor arguments, the course of a fit, and the fitted state."""

import copy
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from gibbsfit import _model_file, _native, learners, optimizers
from gibbsfit._arguments import (
    Configurable,
    choice,
    finite_array,
    flag,
    real_number,
    seed_from,
    suggestion,
    whole_number,
)
from gibbsfit._encoding import Encoding, PerVariable
from gibbsfit._mpi import Ranks, together
from gibbsfit._settings import for_crate
from gibbsfit._state import State
from gibbsfit._table import Table, in_order
from gibbsfit._training import train
from gibbsfit._types import Codes, FilePath, Floats, RandomState

Data = _native.Dataset | _native.Examples
Callback = Callable[[Any], Any]

_STARTS = ("marginals", "zeros")
_ROWS_FOR_EACH_PARTIAL_UPDATE = 100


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
        Penalty on squared couplings and weights; "auto" follows the size of data and model.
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

    # The course of a fit.

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, validation: Any, callback: Callback | None
    ) -> Self:
        started = time.monotonic()
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function of the model, not {callback!r}")
        with self._unchanged_on_failure(), together(flag("mpi", self.mpi)) as ranks:
            settings = self._settings()
            warm = flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
            start = self._restart(keep_history=False) if warm else self._begin(X, y)
            self._state.reseed(ranks.gather(self._state.seed)[0])
            given = X, y, self._weights(X, sample_weight)
            ranks.check_same(
                data=(given, validation), settings=(settings, self._state.structure), start=start
            )
            data, _ = self._data(*ranks.shard(*given))
            held_out = None if validation is None else self._validation_data(validation)
            if settings["max_time"] is not None:
                left = settings["max_time"] - (time.monotonic() - started)
                settings["max_time"] = max(left, 1e-6)
            trainer = self._start_trainer(data, held_out, settings, start, ranks)
            del data, held_out

            def after_update() -> Any:
                self._state.follow_trainer()
                return callback and callback(self)

            train(trainer, callback and after_update, self.checkpoint, bool(self.verbose), ranks)
            self._state.follow_trainer()
            self._state.release_trainer()
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        settings = self._settings() | {"max_iter": None, "max_time": None, "open_ended": True}
        if self.mpi:
            raise ValueError("partial_fit runs in one process; call fit, or set mpi=False")
        with self._unchanged_on_failure():
            is_fitted = self.__sklearn_is_fitted__()
            trainer = self._state.trainer if is_fitted else None
            if trainer is not None and self._state.trainer_settings != settings:
                trainer = None
            if trainer is None:
                start = self._restart(keep_history=True) if is_fitted else self._begin(X, y)
                data, n_rows = self._data(X, y, sample_weight)
                trainer = self._start_trainer(data, None, settings, start, Ranks())
            else:
                data, n_rows = self._data(X, y, sample_weight)
                trainer.feed(data)
            n_updates = math.ceil(n_rows / (self.batch_size or _ROWS_FOR_EACH_PARTIAL_UPDATE))
            try:
                trainer.run(math.inf, n_updates)
            except FloatingPointError:
                self._state.release_trainer()
                raise
            self._state.follow_trainer()
        return self

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        before = vars(self).get("_fitted")
        try:
            yield
        except BaseException:
            if before is not None:
                self._fitted: State = before
            elif self.__sklearn_is_fitted__():
                del self._fitted
            raise

    def _begin(self, X: Any, y: Any) -> Floats | None:
        """Take on a fresh state, and give the parameters to start from."""
        self._fitted = self._new_state(X, y)
        self._fitted.structure = self._structure(self._fitted)
        self._fitted.reseed(self._run_seed())
        return self._initial_parameters()

    def _restart(self, keep_history: bool) -> Floats:
        old = self._state
        if self._structure(old) != old.structure:
            raise ValueError(
                "the model's size or graph was changed after fitting, so training cannot go on "
                "from its parameters; call fit with warm_start=False"
            )
        self._fitted = old.successor(keep_history)
        self._fitted.reseed(self._run_seed())
        return old.parameters

    def _adopt(self, state: State, *arrays: Any) -> Self:
        """Become a fitted model with the arguments of `from_parameters`."""
        state.structure = self._structure(state)
        state.reseed(seed_from(self.random_state))
        self._fitted = state
        self._native_model()
        state.set_parameters(self._flatten(*arrays))
        return self

    def _run_seed(self) -> int:
        must_repeat = self.checkpoint is not None and self.random_state is None
        return 0 if must_repeat else seed_from(self.random_state)

    def _initial_parameters(self) -> Floats | None:
        init, state = self.init, self._state
        if isinstance(init, str) and init in _STARTS:
            return None
        if isinstance(init, Estimator):
            raise ValueError("init cannot hold an estimator; give its parameters_ or a model file")
        if isinstance(init, str | os.PathLike):
            if not os.path.exists(init):
                raise ValueError(f"init {init!r} is no file; {suggestion(init, _STARTS)}")
            saved = _model_file.read(init)[2]
            if not saved.has_layout_of(state):
                raise ValueError(f"the model in {init} has another kind, size, graph or levels")
            return saved.parameters
        if isinstance(init, Mapping):
            return self._flatten(**init)
        if isinstance(init, tuple | list) and len(init) and np.ndim(init[0]) > 0:
            return self._flatten(*init)
        return finite_array("init", init, (self._native_model().n_parameters,))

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
        return isinstance(self.learner, learners.CustomLearner) and not isinstance(
            self.learner, type
        )

    def _start_trainer(
        self,
        data: Data,
        validation: Data | None,
        settings: dict[str, Any],
        start: Floats | None,
        ranks: Ranks,
    ) -> _native.Trainer:
        state, model, gradient = self._state, self._native_model(), None
        if self._has_custom_learner:
            own: Any = copy.deepcopy(self.learner)
            state.custom_learner, shape = own, (model.n_parameters,)

            def gradient(step: _native.Step) -> Floats:
                return finite_array("the learner's gradient", own.gradient(step), shape)

        # A CRF's particles belong to its examples, which are shared out already.
        shared_out = ranks.share_out(settings, particles=isinstance(model, _native.Model))
        text, threads = json.dumps(shared_out | {"seed": state.seed}), self._threads
        state.trainer = _native.Trainer(
            model,
            data,
            text,
            validation,
            start,
            gradient,
            ranks.all_reduce,
            threads or ranks.n_threads,
        )
        state.trainer_settings = settings
        return state.trainer

    # For the calls on a fitted model.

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
        return (
            None if self.n_threads in (None, -1) else whole_number("n_threads", self.n_threads, 1)
        )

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
