"""Several learners and seeds on one data set, at an equal budget."""

import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm import tqdm

_PILOT_UPDATES = 20
_SWEEP_TOLERANCE = 0.05
_CALIBRATIONS = 4


def compare(
    model: Any,
    train: Any,
    test: Any,
    learners: Iterable[Any] | Mapping[str, Any] = ("psmc", "pcd", "cd", "pt"),
    *,
    seeds: int | Iterable[int] = 3,
    max_iter: int | None = None,
    max_sweeps: float | None = None,
    max_time: float | None = None,
    validation: Any = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Fit copies of `model` with each learner and seed, and score them on `test`.

    Parameters
    ----------
    train, test, validation
        What `fit` takes; for a CRF, pairs `(X, Y)`.
    learners : list or dict
        Names or settings objects, or a dict of them by the label to show.
    seeds : int or list of int
        How many seeds, counted from 0, or which.
    max_iter, max_sweeps, max_time
        The budget of every run, in updates, particle sweeps or seconds: at most one of them.
        Without one, the model's own budget holds. Schedules fit themselves to a number of updates,
        so trial runs find the number that spends `max_sweeps`.

    Returns
    -------
    DataFrame
        One row a learner. `log_likelihood` is the mean over seeds on `test`, `spread` its standard
        deviation, `worst` its minimum and `stderr` the Monte Carlo error of the mean. `reliable`
        holds for all seeds; `updates`, `sweeps` and `seconds` are means. A run that diverges gives
        a warning and NaN. `attrs["runs"]` lists the single runs, which `plot.comparison` draws.
    """
    budgets = {"max_iter": max_iter, "max_sweeps": max_sweeps, "max_time": max_time}
    given = {name: value for name, value in budgets.items() if value is not None}
    if len(given) > 1:
        raise ValueError(f"give one budget, not {' and '.join(given)}")
    if not all(0 < value < np.inf for value in given.values()):
        raise ValueError(f"the budget must be a positive number, not {given}")
    seed_list = list(range(seeds)) if isinstance(seeds, int | np.integer) else list(seeds)
    candidates = {
        label: clone(model).set_params(
            learner=learner, verbose=False, checkpoint=None, warm_start=False
        )
        for label, learner in _labelled(learners).items()
    }
    if not (seed_list and candidates):
        raise ValueError("a comparison needs at least one learner and one seed")
    for label, candidate in candidates.items():
        if given:
            candidate.set_params(max_iter=max_iter, max_time=max_time)
        if max_sweeps is not None:
            candidate.set_params(random_state=seed_list[0])
            candidate.set_params(max_iter=_updates_for(max_sweeps, label, candidate, train))

    # Seeds go outermost, so that a learner that does not suit the model is refused early.
    jobs = [(label, int(seed)) for seed in seed_list for label in candidates]
    runs = [
        {"learner": label, "seed": seed}
        | _run(
            label, clone(candidates[label]).set_params(random_state=seed), train, test, validation
        )
        for label, seed in tqdm(jobs, unit="fit", disable=not verbose, leave=False)
    ]
    return _summary(runs)


def _labelled(learners: Iterable[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(learners, Mapping):
        return dict(learners)
    listed = [learners] if isinstance(learners, str) else list(learners)
    labelled = {str(learner): learner for learner in listed}
    if len(labelled) < len(listed):
        raise ValueError("a learner is listed twice; pass a dict to give each its own label")
    return labelled


def _arguments(data: Any) -> tuple[Any, ...]:
    return data if isinstance(data, tuple) else (data,)


def _fit(model: Any, train: Any, validation: Any) -> None:
    model.fit(*_arguments(train), validation=validation)
    if model.stop_reason_ == "interrupted":
        raise KeyboardInterrupt  # A run cut short has not had the budget of the others.


def _updates_for(sweeps: float, label: str, candidate: Any, train: Any) -> int:
    """The cost of an update can change along a run, so the estimate is refined on whole runs."""
    updates = _PILOT_UPDATES
    for _ in range(_CALIBRATIONS):
        trial = clone(candidate).set_params(max_iter=updates)
        _fit(trial, train, None)
        spent = np.nansum(trial.history_["sweeps"])
        if not spent:
            raise ValueError(f"{label} makes no sweeps: compare it by max_iter or max_time")
        stopped_early = trial.n_iter_ < updates and spent < sweeps
        if stopped_early or abs(spent - sweeps) <= _SWEEP_TOLERANCE * sweeps:
            break
        updates = max(1, round(trial.n_iter_ * sweeps / spent))
    return updates


def _run(label: str, model: Any, train: Any, test: Any, validation: Any) -> dict[str, Any]:
    start = time.perf_counter()
    try:
        _fit(model, train, validation)
    except FloatingPointError as error:
        warnings.warn(f"{label}, seed {model.random_state}: {error}", RuntimeWarning, stacklevel=4)
        figures = ("log_likelihood", "stderr", "updates", "sweeps", "seconds")
        return dict.fromkeys(figures, np.nan) | {"reliable": False, "curve": []}
    seconds = time.perf_counter() - start
    estimate = model.log_likelihood(*_arguments(test))
    history = pd.DataFrame(model.history_).reindex(columns=["time", "sweeps", "log_likelihood"])
    return {
        "log_likelihood": estimate.value,
        "stderr": estimate.stderr,
        "reliable": estimate.reliable,
        "updates": model.n_iter_,
        "sweeps": float(history["sweeps"].sum()),
        "seconds": seconds,
        "curve": history[["time", "log_likelihood"]].dropna().to_numpy().tolist(),
    }


def _summary(runs: list[dict[str, Any]]) -> pd.DataFrame:
    rows = {}
    for label, group in pd.DataFrame(runs).groupby("learner", sort=False):
        scores = group["log_likelihood"]
        rows[label] = {
            "log_likelihood": scores.mean(skipna=False),
            "spread": scores.std(skipna=False),
            "worst": scores.min(skipna=False),
            "stderr": np.linalg.norm(group["stderr"]) / len(group),
            "reliable": group["reliable"].all(),
        } | {cost: group[cost].mean() for cost in ("updates", "sweeps", "seconds")}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("learner")
    table.attrs["runs"] = runs
    return table
