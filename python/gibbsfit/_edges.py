"""Reading a user's graph: an edge list, an adjacency matrix or a networkx graph."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gibbsfit._encoding import Encoding
from gibbsfit._table import is_sparse


def scope_of(variables: Any, encoding: Encoding) -> tuple[int, ...]:
    """The columns of one variable or of a sequence of them."""
    if isinstance(variables, str) or not isinstance(variables, Iterable):
        variables = [variables]
    scope = tuple(encoding.column_of(variable) for variable in variables)
    if not scope or len(set(scope)) < len(scope):
        raise ValueError(f"an edge or factor needs distinct variables, not {variables!r}")
    return scope


def edges_of(graph: Any, encoding: Encoding) -> list[tuple[int, ...]]:
    """Pairs of columns. An edge that is given twice, in either direction, counts once."""
    n = encoding.n_variables
    if isinstance(graph, pd.DataFrame) and list(graph.index) == list(graph.columns):
        pairs: list[Any] = [graph.columns[list(pair)] for pair in _off_diagonal(graph.to_numpy())]
    elif _is_matrix(graph, (n, n)):
        pairs = [[encoding.variables[i] for i in pair] for pair in _off_diagonal(graph)]
    else:
        pairs = _pairs(graph)
    edges: dict[frozenset[int], tuple[int, ...]] = {}
    for pair in pairs:
        edge = scope_of(pair, encoding)
        edges.setdefault(frozenset(edge), edge)
    return list(edges.values())


def bipartite_edges_of(graph: Any, encoding: Encoding, n_hidden: int) -> list[tuple[int, int]]:
    """Pairs of a column and a hidden variable."""
    if _is_matrix(graph, (encoding.n_variables, n_hidden)):
        return _nonzero(graph)
    edges = []
    for visible, hidden in _pairs(graph):
        if hidden not in range(n_hidden):
            raise ValueError(
                f"the edge {(visible, hidden)!r} must join a column to a hidden variable from 0 "
                f"to {n_hidden - 1}, in that order"
            )
        edges.append((encoding.column_of(visible), int(hidden)))
    return list(dict.fromkeys(edges))


def _is_matrix(graph: Any, shape: tuple[int, int]) -> bool:
    if not (is_sparse(graph) or isinstance(graph, np.ndarray)):
        return False
    if isinstance(graph, np.ndarray) and graph.dtype != bool and graph.shape[1:] == (2,):
        return False  # Two columns of numbers are an edge list.
    if graph.shape != shape:
        raise ValueError(f"an adjacency matrix must have shape {shape}, not {graph.shape}")
    return True


def _nonzero(matrix: Any) -> list[tuple[int, int]]:
    return sorted((int(i), int(j)) for i, j in zip(*matrix.nonzero(), strict=True))


def _off_diagonal(matrix: Any) -> list[tuple[int, int]]:
    return [(i, j) for i, j in _nonzero(matrix) if i != j]


def _pairs(graph: Any) -> list[Any]:
    if callable(getattr(graph, "edges", None)) and hasattr(graph, "nodes"):
        graph = graph.edges()
    elif isinstance(graph, pd.DataFrame | np.ndarray):
        graph = np.asarray(graph).tolist()
    # An iterator would be empty at the second fit.
    if isinstance(graph, str) or not isinstance(graph, Iterable) or iter(graph) is graph:
        raise ValueError(
            "graph must be a list of pairs, an adjacency matrix or a networkx graph, "
            f"not {graph!r}; gibbsfit.graphs makes chains and grids"
        )
    pairs = list(graph)
    for pair in pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(
                f"an edge must be a pair of variables, not {pair!r}; "
                "MRF takes larger groups as factors="
            )
    return pairs
