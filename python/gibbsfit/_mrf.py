"""The general Markov random field over categorical variables."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gibbsfit._edges import scope_of
from gibbsfit._encoding import Encoding
from gibbsfit._factors import Scope, log_tables, mrf_structure, table_places
from gibbsfit._levels import declared_levels
from gibbsfit._networks import Network
from gibbsfit._state import State
from gibbsfit._table import as_table, plain
from gibbsfit._types import Floats


@dataclass(eq=False, repr=False)
class MRF(Network):
    """Categorical variables with tables of log-potentials: p(x) ∝ exp(Σ_f table_f[x_f]).

    Every variable has a table of its own, and so has every edge and factor.
    See `Estimator` for the other arguments and `DensityEstimator` for the calls.

    Parameters
    ----------
    graph : list of pairs, adjacency matrix or networkx graph, optional
        The pairs that interact, by column name or position. By default all do, unless there are
        `factors`. `gibbsfit.graphs` makes chains and grids.
    categories : list or dict, optional
        See `Estimator`.
    factors : list of tuples, optional
        Groups of variables, of any size, that get a table.
    tied : bool, "all" or list of lists
        True makes the edges and factors whose variables have the same levels share one table, and
        "all" does so for single variables too. A list gives the groups that share a table, as in
        `[[("a", "b"), ("b", "c")], ["a", "c"]]`.
    forbidden : dict, optional
        Potentials of zero, as in `{("sex", "pregnant"): [("male", "yes")]}`. In a tied table they
        hold for all its factors.

    Attributes
    ----------
    tables_ : dict
        From a tuple of variables to its array of log-potentials, with an axis for each variable
        in the order of `categories_`. A potential of zero is -inf.
    """

    graph: Any = None
    categories: Any = None
    _: KW_ONLY
    factors: Any = None
    tied: Any = False
    forbidden: Any = None

    _kind = "MRF"

    @classmethod
    def from_tables(cls, tables: Any, categories: Any = None, **settings: Any) -> Self:
        """A model with the given log-potentials, -inf being a potential of zero.

        Parameters
        ----------
        tables : dict, or list of pairs
            From a tuple of variables to an array with an axis for each, like `tables_`. Tables on
            the same variables add up. Variables that are whole numbers are an array's columns.
        categories : list or dict, optional
            The variables' levels; by default 0, 1, ...
        **settings
            Go to the constructor.
        """
        pairs = _table_pairs(tables)
        encoding = _encoding_of(pairs, categories)
        names, summed = encoding.variables, _summed(pairs, encoding)
        forbidden = {
            tuple(names[i] for i in scope): [
                tuple(encoding.levels[i][code] for i, code in zip(scope, codes, strict=True))
                for codes in np.argwhere(np.isneginf(table))
            ]
            for scope, table in summed.items()
            if np.isneginf(table).any()
        }
        model = cls(
            categories=dict(zip(names, map(list, encoding.levels), strict=True)),
            factors=[tuple(names[i] for i in scope) for scope in summed if len(scope) > 1],
            forbidden=forbidden or None,
            **settings,
        )
        return model._adopt(State(encoding), pairs)

    @property
    def tables_(self) -> dict[tuple[Any, ...], Floats]:
        state, names = self._state, self._encoding.variables

        def named() -> dict[tuple[Any, ...], Floats]:
            tables = log_tables(state.structure, state.parameters)
            return {tuple(names[i] for i in scope): table for scope, table in tables}

        return dict(state.cached("tables", named))

    def table(self, *variables: Any) -> Any:
        """The log-potentials of these variables, labelled by level.

        Two variables give a DataFrame with the first down the rows; any other number a Series.
        """
        encoding = self._encoding
        scope = scope_of(variables, encoding)
        names = [encoding.variables[column] for column in scope]
        key = next((key for key in self.tables_ if set(key) == set(names)), None)
        if key is None:
            raise ValueError(f"the model has no table on {names}")
        values = self.tables_[key].transpose([key.index(name) for name in names]).copy()
        axes = [pd.Index(encoding.labels(i), name=encoding.variables[i]) for i in scope]
        if len(axes) == 2:
            return pd.DataFrame(values, index=axes[0], columns=axes[1])
        index = axes[0] if len(axes) == 1 else pd.MultiIndex.from_product(axes)
        return pd.Series(values.ravel(), index=index)

    def _new_state(self, X: Any, y: None) -> State:
        return State(Encoding.infer(as_table(X), self.categories, "own"))

    def _structure(self, state: State) -> dict[str, Any]:
        return mrf_structure(state.encoding, self.graph, self.factors, self.tied, self.forbidden)

    def _flatten(self, tables: Any) -> Floats:
        parameters = np.full(self._native_model().n_parameters, np.nan)
        places = {frozenset(s): (s, place) for s, place in table_places(self._state.structure)}
        for written, table in _summed(_table_pairs(tables), self._encoding).items():
            if frozenset(written) not in places:
                names = [self._encoding.variables[column] for column in written]
                raise ValueError(f"there is a table on {names}, but no such edge or factor")
            scope, place = places[frozenset(written)]
            values = _turned(table, written, scope).ravel()
            if not np.isnan(parameters[place]).all() and (parameters[place] != values).any():
                raise ValueError("tables that are tied must be equal")
            parameters[place] = values
        return np.where(np.isfinite(parameters), parameters, 0.0)


def _table_pairs(tables: Any) -> list[tuple[tuple[Any, ...], Floats]]:
    pairs = []
    for key, values in tables.items() if isinstance(tables, Mapping) else tables:
        is_one = isinstance(key, str) or not isinstance(key, Iterable)
        variables = tuple(map(plain, [key] if is_one else key))
        table = np.asarray(values, dtype=np.float64)
        if table.ndim != len(variables):
            raise ValueError(f"the table of {key!r} needs an axis for each variable: {table.shape}")
        if not (table < np.inf).all():
            raise ValueError(f"the table of {key!r} holds NaN or +inf")
        pairs.append((variables, table))
    return pairs


def _encoding_of(pairs: list[tuple[tuple[Any, ...], Floats]], categories: Any) -> Encoding:
    sizes = {name: n for key, table in pairs for name, n in zip(key, table.shape, strict=True)}
    names = list(dict.fromkeys([*(categories if isinstance(categories, Mapping) else ()), *sizes]))
    if not names:
        raise ValueError("a model needs at least one table")
    are_positions = set(names) == set(range(len(names)))
    names = sorted(names) if are_positions else names
    declared = declared_levels(categories, names)
    levels = [declared.get(i) or tuple(range(sizes[name])) for i, name in enumerate(names)]
    return Encoding.of(levels, None if are_positions else names)


def _summed(pairs: list[tuple[tuple[Any, ...], Floats]], encoding: Encoding) -> dict[Scope, Floats]:
    """One table for each set of variables, in the order in which it was first written."""
    first: dict[frozenset[int], Scope] = {}
    sums: dict[Scope, Floats] = {}
    for key, table in pairs:
        written = scope_of(key, encoding)
        shape = tuple(len(encoding.levels[column]) for column in written)
        if table.shape != shape:
            raise ValueError(f"the table of {key!r} must have shape {shape}, not {table.shape}")
        scope = first.setdefault(frozenset(written), written)
        sums[scope] = sums.get(scope, 0.0) + _turned(table, written, scope)
    return sums


def _turned(table: Floats, written: Scope, wanted: Scope) -> Floats:
    return table.transpose([written.index(column) for column in wanted])
