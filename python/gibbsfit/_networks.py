"""A pairwise model read as a network: the strength of each edge, and how well it is known."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, stats

from gibbsfit import _native
from gibbsfit._arguments import real_number, row_weights
from gibbsfit._density import DensityEstimator
from gibbsfit._estimate import warn
from gibbsfit._extras import require
from gibbsfit._factors import table_places
from gibbsfit._types import Codes, Floats, Indices

_MAX_FREE_PARAMETERS = 3000
# Keeps the information invertible when a level never occurs; such an edge gets a huge error.
_JITTER = 1e-9


class _Edge(NamedTuple):
    """An edge's free parameters: the contrasts with the first level at each end."""

    ends: tuple[int, ...]
    indices: Indices  # of the matching statistics
    values: Floats
    shares: tuple[Floats, ...]  # how much each level counts; empty for a coupling of spins

    @property
    def metric(self) -> Floats:
        """`values @ metric @ values` is the squared strength."""
        return _kronecker([_spread(shares) for shares in self.shares])

    @property
    def penalised(self) -> Floats:
        """The same for the squared norm that `l2` penalises, in which all levels count alike."""
        return _kronecker([len(s) * _spread(np.full(len(s), 1 / len(s))) for s in self.shares])

    @property
    def strength(self) -> float:
        if not np.isfinite(self.values).all():
            return math.inf
        if not self.shares:
            return float(self.values[0])
        left, right = map(_spread, self.shares)
        contrasts = self.values.reshape(len(left), len(right))
        size = math.sqrt(max((contrasts * (left @ contrasts @ right)).sum(), 0))
        return math.copysign(size, self.values[0]) if len(self.values) == 1 else size


class Network(DensityEstimator):
    """The calls that `Ising` and `MRF` have as networks."""

    def edges(
        self, *, confidence: float | None = 0.95, n_rows: float | None = None
    ) -> pd.DataFrame:
        """The edges that are not zero, strongest first.

        `strength` is the root mean square of the edge's table once its row and column means are
        removed. Between two binary variables it is the signed coupling J of ±1 spins, a quarter of
        the conditional log odds ratio. Where a variable has more levels, they count by their shares
        in `fit`, so that a rare one cannot make an edge strong. `df` counts the free parameters.

        `stderr`, `low`, `high` and the Wald test's `p_value` come from the Fisher information, for
        models of up to 3,000 free parameters. Where `df` is above 1 the interval errs on the wide
        side. A warning says when they are inexact, and `attrs["caveats"]` keeps its reasons.

        Parameters
        ----------
        confidence : float or None
            The coverage of each interval by itself. None gives the strengths alone.
        n_rows : float, optional
            The number of independent rows behind the model; by default the total weight in `fit`.
        """
        if confidence is not None and not 0 < real_number("confidence", confidence) < 1:
            raise ValueError(f"confidence must lie between 0 and 1, as 0.95 does: {confidence!r}")
        n_rows = self._training.get("n_rows") if n_rows is None else n_rows
        (unary, edges), names = self._free_parameters(), self._encoding.variables
        table = pd.DataFrame(
            {
                "source": [names[edge.ends[0]] for edge in edges],
                "target": [names[edge.ends[1]] for edge in edges],
                "strength": np.array([edge.strength for edge in edges]),
                "df": np.array([len(edge.values) for edge in edges], dtype=np.int64),
            }
        )
        caveats = []
        if confidence is not None:
            if obstacle := self._obstacle(len(unary) + table["df"].sum(), n_rows):
                caveats = [f"there are no standard errors, because {obstacle}"]
            elif edges:
                n_rows = real_number("n_rows", n_rows, positive=True)
                errors, shrinkage = self._errors(unary, edges, n_rows, confidence)
                table, caveats = table.join(errors), self._caveats(shrinkage)
                if caveats:
                    warn(f"the intervals are inexact: {'; '.join(caveats)}")
        table = table.sort_values("strength", key=abs, ascending=False, ignore_index=True)
        table.attrs["caveats"] = caveats
        return table

    def to_networkx(self) -> Any:
        """A graph of all variables with their `levels`, and the edges' strengths as `weight`."""
        graph, encoding = require("networkx", "networks").Graph(), self._encoding
        for name, levels in zip(encoding.variables, encoding.levels, strict=True):
            graph.add_node(name, levels=", ".join(map(str, levels)))
        edges = self.edges(confidence=None)
        graph.add_weighted_edges_from(edges[["source", "target", "strength"]].itertuples(False))
        return graph

    def _note_training(self, X: Any, sample_weight: Any) -> None:
        if X is None:
            self._training = {}
            return
        rows = self._rows(X)
        weights = row_weights(sample_weight, len(rows))
        self._training = {
            "n_rows": float(len(rows) if weights is None else weights.sum()),
            "missing": float(np.average((rows == _native.MISSING).mean(axis=1), weights=weights)),
            "fractional": weights is not None and bool((weights % 1).any()),
            "selected": self.l1 > 0,
            "shares": [
                _level_shares(column, n_levels, weights)
                for column, n_levels in zip(rows.T, self._encoding.n_levels, strict=True)
            ],
        }

    @property
    def _training(self) -> dict[str, Any]:
        """What the errors need to know of the data that the model was fitted on."""
        return dict(self._state.details.get("training", {}))

    @_training.setter
    def _training(self, facts: dict[str, Any]) -> None:
        self._state.details = self._state.details | {"training": facts}

    def _free_parameters(self) -> tuple[Indices, list[_Edge]]:
        """The indices of the free one-variable statistics, and the edges that are not zero."""
        structure, n = self._state.structure, self.n_features_in_
        parameters = self.parameters_.copy()
        if structure["kind"] == "ising":
            pairs = structure["edges"]
            ends = np.transpose(np.triu_indices(n, 1)) if pairs is None else np.array(pairs)
            return np.arange(n), [
                _Edge(tuple(ends[k]), np.array([n + k]), parameters[[n + k]], ())
                for k in np.flatnonzero(parameters[n:])
            ]
        parameters[structure.get("forbidden", [])] = -np.inf
        known = zip(self._training.get("shares", [None] * n), structure["levels"], strict=True)
        shares = [np.array(own or [1 / n_levels] * n_levels) for own, n_levels in known]
        unary, edges = list[int](), []
        for scope, place in table_places(structure):
            shape = [structure["levels"][column] for column in scope]
            indices = np.arange(place.start, place.stop).reshape(shape)
            if len(scope) == 1:
                unary += indices[1:].tolist()
            elif len(scope) == 2:
                table = parameters[indices]
                with np.errstate(invalid="ignore"):
                    contrasts = (
                        table[1:, 1:] - table[1:, :1] - table[:1, 1:] + table[0, 0]
                    ).ravel()
                if contrasts.any():
                    ends_shares = tuple(shares[column] for column in scope)
                    edges.append(_Edge(scope, indices[1:, 1:].ravel(), contrasts, ends_shares))
        return np.array(unary, dtype=np.int64), edges

    def _obstacle(self, n_free: int, n_rows: float | None) -> str | None:
        structure = self._state.structure
        factors = structure.get("factors", [])
        is_tied = len({factor["table"] for factor in factors}) < len(factors)
        if is_tied or structure.get("forbidden"):
            return "the model has tied tables or potentials of zero"
        if any(len(factor["scope"]) > 2 for factor in factors):
            return "the model has factors on three or more variables, which are not listed"
        if n_free > _MAX_FREE_PARAMETERS:
            return f"{n_free:,} free parameters are over the limit of {_MAX_FREE_PARAMETERS:,}"
        return "the model has no `fit` to tell its `n_rows`" if n_rows is None else None

    def _errors(
        self, unary: Indices, edges: list[_Edge], n_rows: float, confidence: float
    ) -> tuple[pd.DataFrame, float]:
        """The error columns, and the most that `l2` has moved a parameter, in standard errors."""
        indices = np.concatenate([unary, *(edge.indices for edge in edges)]).astype(np.int64)
        values = np.concatenate([np.zeros(len(unary)), *(edge.values for edge in edges)])
        metrics = linalg.block_diag(
            np.zeros((len(unary),) * 2), *(edge.penalised for edge in edges)
        )
        penalty = (self.l2_ or 0.0) * metrics
        # A row informs an edge mainly when both ends are seen.
        seen = (1 - self._training.get("missing", 0.0)) ** 2
        fisher = seen * self.distribution_.statistics_covariance(indices, self._state.seed)
        inverse = np.linalg.inv(fisher + penalty + _JITTER * np.eye(len(indices)))
        shrinkage = np.abs(inverse @ penalty @ values) / np.sqrt(np.diag(inverse) / n_rows)
        bounds = len(unary) + np.cumsum([0, *(len(edge.values) for edge in edges)])
        rows = [
            _edge_errors(edge, inverse[start:stop, start:stop] / n_rows, confidence)
            for edge, start, stop in zip(edges, bounds[:-1], bounds[1:], strict=True)
        ]
        return pd.DataFrame(rows), float(shrinkage[len(unary) :].max())

    def _caveats(self, shrinkage: float) -> list[str]:
        facts, learner = self._training, str(getattr(self.learner, "name", self.learner))
        reasons = {
            "the same data chose these edges, so they look surer than they are": facts.get(
                "selected"
            ),
            f"l2 shrinks couplings by up to {shrinkage:.1f} standard errors (fit with l2=0)": (
                shrinkage > 0.5
            ),
            f"the {facts.get('missing', 0):.1%} of missing cells are allowed for only on average": (
                facts.get("missing")
            ),
            "weights were taken as counts of rows (give n_rows)": facts.get("fractional"),
            f"the learner {learner} does not maximise the likelihood": learner in ("pl", "cd"),
            "training was cut short": self.stop_reason_ in ("callback", "interrupted"),
        }
        return [reason for reason, holds in reasons.items() if holds]


def _spread(shares: Floats) -> Floats:
    """The covariance of the indicators of all levels but the first."""
    return np.diag(shares[1:]) - np.outer(shares[1:], shares[1:])


def _kronecker(matrices: list[Floats]) -> Floats:
    return np.asarray(np.kron(*matrices) if matrices else np.eye(1))


def _level_shares(column: Codes, n_levels: int, weights: Floats | None) -> list[float] | None:
    """None where the levels count alike, as the two of a spin do."""
    counts = np.bincount(column, weights, n_levels)[:n_levels] if n_levels > 2 else np.zeros(1)
    return (counts / counts.sum()).tolist() if counts.any() else None


def _edge_errors(edge: _Edge, covariance: Floats, confidence: float) -> dict[str, float]:
    df, strength, metric = len(edge.values), edge.strength, edge.metric
    slope = metric @ edge.values / (strength or 1.0)
    # No point of the parameters' confidence ellipsoid has a strength further away than this.
    widest = np.linalg.eigvals(metric @ covariance).real.max()
    reach = math.sqrt(stats.chi2.ppf(confidence, df) * widest)
    return {
        "stderr": math.sqrt(slope @ covariance @ slope),
        "low": strength - reach if df == 1 else max(strength - reach, 0.0),
        "high": strength + reach,
        "p_value": float(stats.chi2.sf(edge.values @ np.linalg.solve(covariance, edge.values), df)),
    }
