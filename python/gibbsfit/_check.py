"""Comparing the statistics of data with those of a model's samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gibbsfit._native import MISSING
from gibbsfit._types import Codes, Floats

# Larger models are checked on a random choice of variables, and of the pairs that head triplets.
_MAX_INDICATORS = 1500
_TRIPLET_HEADS = 100
_ROWS_AT_ONCE = 1000
# A difference that is real but leaves this correlation is called small.
_CLOSE = 0.95


@dataclass(frozen=True, repr=False)
class CheckReport:
    """How a model's samples compare with data. Printing it gives the table and the verdict.

    Attributes
    ----------
    table : DataFrame
        A row each for "means", "pairs" and "triplets" (connected correlations of the levels), and
        "activity" (the cumulative distribution of the number of variables that are on, or away
        from their commonest level). `correlation` is Pearson's, between data and samples; `error`
        is the root mean square difference; `excess` is that in standard errors, about 1 for a
        perfect model; `agrees` says whether sampling noise explains it.
    moments : dict
        For each row of `table`, the arrays of the data's and of the samples' statistics.
    verdict : str
    """

    table: pd.DataFrame
    moments: dict[str, tuple[Floats, Floats]]
    verdict: str

    @property
    def ok(self) -> bool:
        """Whether every kind of statistic agrees within sampling noise."""
        return bool(self.table["agrees"].all())

    def __repr__(self) -> str:
        return f"{self.table.to_string(float_format='{:.4f}'.format)}\n{self.verdict}"


@dataclass(frozen=True)
class _Moments:
    """Means of statistics, their variances over rows, and the effective numbers of rows."""

    mean: Floats
    variance: Floats
    n_rows: Floats


def compare_moments(
    data: Codes, weights: Floats | None, samples: Codes, n_levels: list[int], seed: int
) -> CheckReport:
    rng = np.random.default_rng(seed)
    columns, levels = _indicators(n_levels, rng)
    if not len(columns):
        raise ValueError("there is nothing to check: every variable has one level")
    everything = np.arange(len(columns))
    heads = rng.integers(len(columns), size=(2, _TRIPLET_HEADS))

    def indicators(rows: Codes) -> Floats:
        cells = rows[:, columns]
        return np.where(cells == MISSING, np.nan, cells == levels)

    def moments_of(rows: Codes, weights: Floats, pivot: Floats | None) -> dict[str, _Moments]:
        means = _moments(rows, weights, lambda part: (np.ones((len(part), 1)), indicators(part)))

        def pairs(part: Codes) -> tuple[Floats, Floats]:
            centred = indicators(part) - means.mean
            return centred, centred

        def triplets(part: Codes) -> tuple[Floats, Floats]:
            centred = indicators(part) - (means.mean if pivot is None else pivot)
            return centred[:, heads[0]] * centred[:, heads[1]], centred

        statistics = {"pairs": pairs, "triplets": triplets, "activity": activity}
        return {"means": means} | {k: _moments(rows, weights, f) for k, f in statistics.items()}

    activity = _activity(data, samples, n_levels)
    in_samples = moments_of(samples, np.ones(len(samples)), None)
    # Triplets are taken about one point, or the noise of the two means would count as a fault.
    shares = np.ones(len(data)) if weights is None else weights / weights.max()
    in_data = moments_of(data, shares, in_samples["means"].mean)
    n_directions = _n_directions(in_samples["pairs"].mean)

    first, second = columns[heads][:, :, np.newaxis]
    wanted: dict[str, Any] = {
        "means": True,
        "pairs": (everything[:, np.newaxis] < everything) & (columns[:, np.newaxis] != columns),
        "triplets": (first != second) & (first != columns) & (second != columns),
        "activity": True,
    }
    summaries, moments = {}, {}
    for name, of_data in in_data.items():
        of_samples = in_samples[name]
        kept = wanted[name] & (of_data.n_rows > 0)
        if kept.any():
            moments[name] = of_data.mean[kept], of_samples.mean[kept]
            # The bins of one distribution rise and fall together; other statistics less so.
            n_free = 1 if name == "activity" else min(n_directions, kept.sum())
            summaries[name] = _summary(*moments[name], _noise(of_data, of_samples)[kept], n_free)
    if not summaries:
        raise ValueError("there is nothing to check: every cell is missing")
    table = pd.DataFrame.from_dict(summaries, orient="index")
    return CheckReport(table, moments, _verdict(table))


def _indicators(n_levels: list[int], rng: np.random.Generator) -> tuple[Any, Any]:
    """The column and level of each indicator. A binary variable needs only one."""
    chosen: list[tuple[int, int]] = []
    for column in rng.permutation(len(n_levels)):
        k = n_levels[column]
        if len(chosen) < _MAX_INDICATORS:
            chosen += [(column, level) for level in range(1 if k <= 2 else 0, k)]
    columns, levels = np.array(sorted(chosen), dtype=np.intp).reshape(-1, 2).T
    return columns, levels


def _activity(
    data: Codes, samples: Codes, n_levels: list[int]
) -> Callable[[Codes], tuple[Floats, Floats]]:
    """The statistics "at most k variables are active", which only complete rows have."""
    resting = [
        0 if k <= 2 else np.bincount(column, minlength=k)[:k].argmax()
        for column, k in zip(data.T, n_levels, strict=True)
    ]

    def counts(rows: Codes) -> Any:
        return np.where((rows == MISSING).any(axis=1), np.nan, (rows != resting).sum(axis=1))

    seen = np.concatenate([counts(data), counts(samples)])
    bounds = np.unique(np.nanquantile(seen, np.linspace(0, 1, 101), method="lower"))

    def statistics(rows: Codes) -> tuple[Floats, Floats]:
        active = counts(rows)[:, np.newaxis]
        return np.ones((len(rows), 1)), np.where(np.isnan(active), np.nan, active <= bounds)

    return statistics


def _moments(
    rows: Codes, weights: Floats, factors: Callable[[Codes], tuple[Floats, Floats]]
) -> _Moments:
    """The moments of each left factor times each right one, over the rows that have both."""
    sums: Any = 0.0
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        left, right = factors(rows[start : start + _ROWS_AT_ONCE])
        w = weights[start : start + _ROWS_AT_ONCE, np.newaxis]
        has_left, has_right = ~np.isnan(left), ~np.isnan(right)
        if has_left.all() and has_right.all():
            ones = np.ones((left.shape[1], right.shape[1]))
            totals = [ones * w.sum(), ones * (w**2).sum()]
        else:
            totals = [(w**power * has_left).T @ has_right.astype(float) for power in (1, 2)]
            left, right = np.nan_to_num(left), np.nan_to_num(right)
        sums = sums + np.array([*totals, (w * left).T @ right, (w * left**2).T @ right**2])
    total, total_of_squares, first, second = sums
    tiny = np.finfo(float).tiny
    mean = first / (total + tiny)
    variance = np.maximum(second / (total + tiny) - mean**2, 0)
    return _Moments(mean, variance, total**2 / (total_of_squares + tiny))


def _n_directions(covariance: Floats) -> float:
    """How many independent variables these are worth: those that move together err together."""
    varying = covariance.diagonal() > 0
    spread = np.sqrt(covariance.diagonal()[varying])
    correlation = covariance[np.ix_(varying, varying)] / np.outer(spread, spread)
    return float(len(spread) ** 2 / (correlation**2).sum()) if len(spread) else 1.0


def _noise(data: _Moments, samples: _Moments) -> Floats:
    """The standard error of each difference, were both sides drawn from one distribution."""
    n_data, n_samples = np.maximum(data.n_rows, 1), np.maximum(samples.n_rows, 1)
    pooled = (n_data * data.variance + n_samples * samples.variance) / (n_data + n_samples)
    # The last term is the step of a count, which keeps events never seen from looking certain.
    return np.asarray(np.sqrt(pooled * (1 / n_data + 1 / n_samples) + 1 / n_data**2))


def _summary(data: Floats, samples: Floats, noise: Floats, n_free: float) -> dict[str, Any]:
    excess = math.sqrt(np.mean(((data - samples) / noise) ** 2))
    varies = data.std() > 0 and samples.std() > 0
    return {
        "n_statistics": len(data),
        "correlation": np.corrcoef(data, samples)[0, 1] if varies else np.nan,
        "error": math.sqrt(np.mean((data - samples) ** 2)),
        "excess": excess,
        "agrees": excess < 1.2 + 2.3 / math.sqrt(n_free),
    }


def _verdict(table: pd.DataFrame) -> str:
    if table["agrees"].all():
        return "The samples match the data within sampling noise."
    # Any two cumulative distributions correlate well, so that says nothing about activity.
    close = ~table["agrees"] & (table["correlation"] >= _CLOSE) & (table.index != "activity")
    far = ~table["agrees"] & ~close
    findings = [
        (table["agrees"], "match the data within sampling noise in"),
        (close, "follow the data closely, but differ by more than noise, in"),
        (far, "differ from the data in"),
    ]
    sentences = [
        f"The samples {finding} {', '.join(table.index[which])}."
        for which, finding in findings
        if which.any()
    ]
    if not table["agrees"][table.index.isin(["means", "pairs"])].all():
        sentences.append("Train for longer, lower the penalties, or add edges or hidden units.")
    else:
        sentences.append("The data has structure beyond pairs: add hidden units or larger factors.")
    return " ".join(sentences)
