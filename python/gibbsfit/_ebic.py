"""Choosing a network's edges by the extended Bayesian information criterion."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm import tqdm

from gibbsfit._arguments import real_number
from gibbsfit._networks import Network
from gibbsfit._penalty import PenaltyPath

_DEFAULT_VALUES = np.geomspace(1.0, 1e-3, 40)
# The default path ends once this many new graphs in a row are worse than the best.
_PATIENCE = 6


def ebic_path(
    model: Network,
    X: Any,
    *,
    gamma: float = 0.25,
    values: Iterable[float] | None = None,
    sample_weight: Any = None,
    verbose: bool = False,
) -> PenaltyPath:
    """Choose `l1` for an `Ising` model or a pairwise `MRF`, with no validation data.

    Each value of `l1` proposes a graph, which is fitted again without `l1` and scored by
    EBIC = -2 log-likelihood + (free parameters) log(rows) + 4 gamma (edges) log(variables).
    Every fit has the model's whole budget. Ctrl-C ends the path with the best graph so far.

    Parameters
    ----------
    gamma : float
        0 gives the ordinary BIC; larger values give fewer false edges, and miss more true ones.
    values : list of float, optional
        By default a geometric series from strong to weak, which ends once it is past the best.

    Returns
    -------
    PenaltyPath
        `model` is the best graph's fit, and `value` the `l1` that proposed it. `table` has a row
        for each graph: `l1`, `n_edges`, `log_likelihood` for each row, `reliable` and `ebic`.
    """
    if not isinstance(model, Network) or any(
        getattr(model, name, None) for name in ("factors", "tied", "forbidden")
    ):
        raise ValueError("ebic_path takes an Ising model, or an MRF of untied pairs without zeros")
    gamma = real_number("gamma", gamma)
    path = [real_number("l1", x) for x in (_DEFAULT_VALUES if values is None else values)]
    if not path:
        raise ValueError("values is empty")

    walker = clone(model).set_params(warm_start=True, checkpoint=None)
    records: list[dict[str, Any]] = []
    graphs, best, best_model = set(), 0, model
    for l1 in tqdm(sorted(path, reverse=True), "l1 path", disable=not verbose, leave=False):
        walker.set_params(l1=l1).fit(X, sample_weight=sample_weight)
        if walker.stop_reason_ == "interrupted":
            break
        edges = walker.edges(confidence=None)
        graph = sorted(zip(edges["source"], edges["target"], strict=True), key=str)
        if tuple(graph) in graphs:
            continue
        graphs.add(tuple(graph))
        fit = clone(model).set_params(graph=graph, l1=0.0, init="marginals", checkpoint=None)
        if fit.fit(X, sample_weight=sample_weight).stop_reason_ == "interrupted":
            break
        estimate = fit.log_likelihood(X, sample_weight=sample_weight)
        n_rows = fit._training["n_rows"]
        size = edges["df"].sum() * math.log(n_rows)
        search = 4 * gamma * len(edges) * math.log(fit.n_features_in_)
        records.append(
            {
                "l1": l1,
                "n_edges": len(edges),
                "log_likelihood": estimate.value,
                "reliable": estimate.reliable,
                "ebic": -2 * n_rows * estimate.value + size + search,
            }
        )
        if len(records) == 1 or _rank(records[-1]) < _rank(records[best]):
            best, best_model = len(records) - 1, fit
        if values is None and len(records) - best > _PATIENCE:
            break
    if not records:
        raise KeyboardInterrupt  # It came before any graph was scored.
    best_model._training |= {"selected": True}
    return PenaltyPath(best_model, records[best]["l1"], pd.DataFrame(records))


def _rank(record: dict[str, Any]) -> tuple[bool, float]:
    return not record["reliable"], record["ebic"]
