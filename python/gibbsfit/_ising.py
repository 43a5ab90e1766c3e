"""The Ising model: a fully visible Boltzmann machine."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from gibbsfit._arguments import choice, finite_array
from gibbsfit._binary import BinaryEstimator
from gibbsfit._edges import edges_of
from gibbsfit._extras import require
from gibbsfit._networks import Network
from gibbsfit._state import State
from gibbsfit._table import is_sparse
from gibbsfit._types import Floats


@dataclass(eq=False, repr=False)
class Ising(BinaryEstimator, Network):
    """Binary variables in pairs: p(s) ∝ exp(h·s + Σ_{i<j} J_ij s_i s_j), with s = ±1.

    The data may be 0/1, ±1, booleans or any two levels; the one that sorts first is -1.
    See `Estimator` for the other arguments and `DensityEstimator` for the calls.

    Parameters
    ----------
    graph : list of pairs, adjacency matrix or networkx graph, optional
        The pairs that interact, by column name or position. By default all do.
    binarize : float, optional
        Read numbers above this threshold as 1 and the others as 0.

    Attributes
    ----------
    fields_ : (D,) array
    couplings_ : (D, D) array
        Symmetric, with a zero diagonal; a sparse array when a graph is given.
    """

    graph: Any = None
    _: KW_ONLY
    binarize: float | None = None
    categories: Any = None

    _kind = "Ising"

    @classmethod
    def from_parameters(cls, fields: Any, couplings: Any, **settings: Any) -> Self:
        """A model with the given h and symmetric J. Sparse couplings give it their graph.

        Its levels are ±1 unless `categories` names others, and its variables are named if
        `fields` is a Series. `settings` go to the constructor.
        """
        n = len(finite_array("fields", fields, (None,)))
        if is_sparse(couplings) and settings.get("graph") is None:
            settings["graph"] = sparse.csr_array(couplings).astype(bool)
        return cls(**settings)._with_parameters(fields, n, (-1, 1), fields, couplings)

    @property
    def fields_(self) -> Floats:
        return self.parameters_[: self.n_features_in_]

    @property
    def couplings_(self) -> Any:
        return self._state.cached("couplings", self._coupling_matrix)

    def coded_parameters(self, coding: str = "spin") -> tuple[Floats, Any]:
        """The fields and couplings of the same distribution on ±1 ("spin") or 0/1 ("binary").

        In either coding p(x) ∝ exp(fields·x + Σ_{i<j} couplings_ij x_i x_j).
        """
        if choice("coding", coding, ("spin", "binary")) == "spin":
            return self.fields_.copy(), self.couplings_.copy()
        return 2 * (self.fields_ - self.couplings_.sum(axis=1)), 4 * self.couplings_

    def to_dimod(self, coding: str = "spin") -> Any:
        """A `dimod.BinaryQuadraticModel` whose energy is minus the exponent: p ∝ exp(-energy).

        The energies are the same in both codings, "spin" and "binary".
        """
        vartype = choice("coding", coding, ("spin", "binary")).upper()
        n, dimod = self.n_features_in_, require("dimod", "networks")
        couplings = self.parameters_[n:]
        edges = tuple(values[couplings != 0] for values in (*self._edge_ends(), -couplings))
        spins = dimod.BinaryQuadraticModel.from_numpy_vectors(
            -self.fields_, edges, 0.0, "SPIN", variable_order=self._encoding.variables
        )
        return spins.change_vartype(vartype)

    def _structure(self, state: State) -> dict[str, Any]:
        edges = None if self.graph is None else edges_of(self.graph, state.encoding)
        pairs = None if edges is None else [list(edge) for edge in edges]
        return {"kind": "ising", "n_spins": state.encoding.n_variables, "edges": pairs}

    def _edge_ends(self) -> tuple[Any, ...]:
        edges = self._state.structure.get("edges")
        if edges is None:
            return np.triu_indices(self.n_features_in_, 1)
        return tuple(np.array(edges, dtype=np.intp).reshape(-1, 2).T)

    def _coupling_matrix(self) -> Any:
        n = self.n_features_in_
        half = sparse.coo_array((self.parameters_[n:], self._edge_ends()), shape=(n, n))
        matrix = sparse.csr_array(half + half.T)
        return matrix.toarray() if self._state.structure.get("edges") is None else matrix

    def _flatten(self, fields: Any, couplings: Any) -> Floats:
        n = self.n_features_in_
        if not is_sparse(couplings):
            couplings = finite_array("couplings", couplings, (n, n))
        matrix = sparse.csr_array(couplings, dtype=np.float64)
        if matrix.shape != (n, n):
            raise ValueError(f"couplings must have shape {(n, n)}, not {matrix.shape}")
        finite_array("couplings", matrix.data, (None,))
        if matrix.diagonal().any() or abs(matrix - matrix.T).max() > 1e-6 * abs(matrix).max():
            raise ValueError(
                "couplings must be symmetric with a zero diagonal; for one triangle J, give J + J.T"
            )
        first, second = self._edge_ends()
        on_edges = np.asarray(matrix[first, second]).ravel() if len(first) else np.empty(0)
        if 2 * np.count_nonzero(on_edges) < matrix.count_nonzero():
            raise ValueError("couplings has entries that are no edges of the graph")
        return np.concatenate([finite_array("fields", fields, (n,)), on_edges])
