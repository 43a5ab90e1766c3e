"""The course of a fit: from an estimator and its data to the crate's trainer, and back."""

import copy
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from gibbsfit import _model_file, _native
from gibbsfit._arguments import finite_array, flag, seed_from
from gibbsfit._estimator import Data, Estimator
from gibbsfit._mpi import Ranks, together
from gibbsfit._training import train
from gibbsfit._types import Floats
from gibbsfit._wording import suggestion

Callback = Callable[[Any], Any]

_STARTS = ("marginals", "zeros")
_ROWS_FOR_EACH_PARTIAL_UPDATE = 100


def fit(
    model: Estimator, X: Any, y: Any, sample_weight: Any, validation: Any, callback: Callback | None
) -> None:
    started = time.monotonic()
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of the model, not {callback!r}")
    with _unchanged_on_failure(model), together(flag("mpi", model.mpi)) as ranks:
        settings = model._settings()
        warm = flag("warm_start", model.warm_start) and model.__sklearn_is_fitted__()
        start = _restart(model, keep_history=False) if warm else _begin(model, X, y)
        model._state.reseed(ranks.gather(model._state.seed)[0])
        given = X, y, model._weights(X, sample_weight)
        ranks.check_same(
            data=(given, validation), settings=(settings, model._state.structure), start=start
        )
        data, _ = model._data(*ranks.shard(*given))
        held_out = None if validation is None else model._validation_data(validation)
        if settings["max_time"] is not None:
            left = settings["max_time"] - (time.monotonic() - started)
            settings["max_time"] = max(left, 1e-6)
        trainer = _start_trainer(model, data, held_out, settings, start, ranks)
        del data, held_out

        def after_update() -> Any:
            model._state.follow_trainer()
            return callback and callback(model)

        train(trainer, callback and after_update, model.checkpoint, bool(model.verbose), ranks)
        model._state.follow_trainer()
        model._state.release_trainer()


def partial_fit(model: Estimator, X: Any, y: Any, sample_weight: Any) -> None:
    settings = model._settings() | {"max_iter": None, "max_time": None, "open_ended": True}
    if model.mpi:
        raise ValueError("partial_fit runs in one process; call fit, or set mpi=False")
    with _unchanged_on_failure(model):
        is_fitted = model.__sklearn_is_fitted__()
        trainer = model._state.trainer if is_fitted else None
        if trainer is not None and model._state.trainer_settings != settings:
            trainer = None
        if trainer is None:
            start = _restart(model, keep_history=True) if is_fitted else _begin(model, X, y)
            data, n_rows = model._data(X, y, sample_weight)
            trainer = _start_trainer(model, data, None, settings, start, Ranks())
        else:
            data, n_rows = model._data(X, y, sample_weight)
            trainer.feed(data)
        n_updates = math.ceil(n_rows / (model.batch_size or _ROWS_FOR_EACH_PARTIAL_UPDATE))
        try:
            trainer.run(math.inf, n_updates)
        except FloatingPointError:
            model._state.release_trainer(diverged=True)
            raise
        model._state.follow_trainer()


@contextmanager
def _unchanged_on_failure(model: Estimator) -> Iterator[None]:
    before = vars(model).get("_fitted")
    try:
        yield
    except BaseException:
        if before is not None:
            model._fitted = before
        elif model.__sklearn_is_fitted__():
            del model._fitted
        raise


def _begin(model: Estimator, X: Any, y: Any) -> Floats | None:
    """Take on a fresh state, and give the parameters to start from."""
    model._fitted = model._new_state(X, y)
    model._fitted.structure = model._structure(model._fitted)
    model._fitted.reseed(_run_seed(model))
    return _initial_parameters(model)


def _restart(model: Estimator, keep_history: bool) -> Floats:
    old = model._state
    if model._structure(old) != old.structure:
        raise ValueError(
            "the model's size or graph was changed after fitting, so training cannot go on "
            "from its parameters; call fit with warm_start=False"
        )
    model._fitted = old.successor(keep_history)
    model._fitted.reseed(_run_seed(model))
    return old.parameters


def _run_seed(model: Estimator) -> int:
    must_repeat = model.checkpoint is not None and model.random_state is None
    return 0 if must_repeat else seed_from(model.random_state)


def _initial_parameters(model: Estimator) -> Floats | None:
    init, state = model.init, model._state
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
        return model._flatten(**init)
    if isinstance(init, tuple | list) and len(init) and np.ndim(init[0]) > 0:
        return model._flatten(*init)
    return finite_array("init", init, (model._native_model().n_parameters,))


def _start_trainer(
    model: Estimator,
    data: Data,
    validation: Data | None,
    settings: dict[str, Any],
    start: Floats | None,
    ranks: Ranks,
) -> _native.Trainer:
    state, native, gradient = model._state, model._native_model(), None
    if model._has_custom_learner:
        own: Any = copy.deepcopy(model.learner)
        state.custom_learner, shape = own, (native.n_parameters,)

        def gradient(step: _native.Step) -> Floats:
            return finite_array("the learner's gradient", own.gradient(step), shape)

    # A CRF's particles belong to its examples, which are shared out already.
    shared_out = ranks.share_out(settings, particles=isinstance(native, _native.Model))
    text, threads = json.dumps(shared_out | {"seed": state.seed}), model._threads
    state.trainer = _native.Trainer(
        native,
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
