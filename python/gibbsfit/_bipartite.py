"""The bipartite Markov random field, and its translation-invariant form for images."""

import copy
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from gibbsfit._arguments import finite_array, whole_number
from gibbsfit._edges import bipartite_edges_of
from gibbsfit._encoding import Encoding
from gibbsfit._hidden import HiddenLayer
from gibbsfit._levels import declared_levels
from gibbsfit._state import State
from gibbsfit._table import Table, as_table
from gibbsfit._types import Codes, Floats


@dataclass(eq=False, repr=False)
class BipartiteMRF(HiddenLayer):
    """Categorical visible and hidden variables, with a full table on each edge between them.

    With a `receptive_field` it models images: each hidden variable sees one window, tables are
    shared by offset, and `resize` carries the model to images of another size. Windows overhang
    the border, so that every pixel has the same neighbourhood.
    See `Estimator` for the other arguments and `DensityEstimator` for the calls.

    Parameters
    ----------
    n_hidden : int
        Hidden variables; for images, maps of them.
    n_hidden_states : int
    graph : list of (column, hidden index) pairs, or a (D, H) matrix, optional
        By default every visible variable is joined to every hidden one.
    receptive_field : (height, width), optional
    image_shape : (height, width), optional
        Needed when images come as flat rows instead of an (images, height, width) array.

    Attributes
    ----------
    visible_tables_ : (D, K1) array, or (K1,) for images
    hidden_tables_ : (H, K2) array
    edge_tables_ : array
        (D, H, K1, K2); with a graph (edges, K1, K2) in its order; for images (H, height, width,
        K1, K2). Where columns have fewer than K1 levels, their tables are padded with NaN.
    """

    n_hidden: int = 16
    n_hidden_states: int = 2
    graph: Any = None
    _: KW_ONLY
    receptive_field: tuple[int, int] | None = None
    image_shape: tuple[int, int] | None = None
    categories: Any = None

    _kind = "BipartiteMRF"

    @classmethod
    def from_parameters(
        cls, visible_tables: Any, hidden_tables: Any, edge_tables: Any, **settings: Any
    ) -> Self:
        """A model with tables shaped like the attributes. `settings` go to the constructor.

        Edge tables with five axes make an image model, which needs an `image_shape`.
        """
        n_hidden, n_states = finite_array("hidden_tables", hidden_tables, (None, None)).shape
        sizes: dict[str, Any] = {"n_hidden": n_hidden, "n_hidden_states": n_states}
        visible, details = np.asarray(visible_tables, dtype=np.float64), {}
        if np.ndim(edge_tables) == 5:
            sizes["receptive_field"] = np.shape(edge_tables)[1:3]
            shape = _size("image_shape", settings.get("image_shape"))
            details = {"image_shape": shape, "stacked": False}
            counts = [visible.size] * math.prod(shape)
        elif visible.ndim == 2:
            counts = (~np.isnan(visible)).sum(axis=1).tolist()
        else:
            raise ValueError(f"visible_tables must have two axes, not the shape {visible.shape}")
        model = cls(**sizes | settings)
        declared = declared_levels(model.categories, list(range(len(counts))))
        levels = [declared.get(i, tuple(range(count))) for i, count in enumerate(counts)]
        state = State(Encoding.of(levels), details)
        return model._adopt(state, visible_tables, hidden_tables, edge_tables)

    def resize(self, image_shape: tuple[int, int]) -> Self:
        """A copy of this image model, with the same tables, for images of another size."""
        old, shape = self._state, _size("image_shape", image_shape)
        if not self._is_image:
            raise ValueError("only a model with a receptive_field can be resized")
        model = copy.copy(self)
        model.image_shape, n_pixels = shape, math.prod(shape)
        encoding = Encoding(old.encoding.levels[:1] * n_pixels, old.encoding.dtypes[:1] * n_pixels)
        state = State(encoding, old.details | {"image_shape": shape})
        return model._adopt(state, self.visible_tables_, self.hidden_tables_, self.edge_tables_)

    @property
    def visible_tables_(self) -> Floats:
        return self._state.cached("visible_tables", lambda: self._tables(0))

    @property
    def hidden_tables_(self) -> Floats:
        return self._state.cached("hidden_tables", lambda: self._tables(1))

    @property
    def edge_tables_(self) -> Floats:
        return self._state.cached("edge_tables", lambda: self._tables(2))

    @property
    def _is_image(self) -> bool:
        return bool(self._state.structure["kind"] == "image")

    @property
    def _n_features_out(self) -> int:
        get = self._state.structure.__getitem__
        if self._is_image:
            height, width = get("height") + get("field")[0] - 1, get("width") + get("field")[1] - 1
            n_hidden = get("n_maps") * height * width
        else:
            n_hidden = get("n_hidden")
        return int(n_hidden * (1 if get("hidden_levels") == 2 else get("hidden_levels")))

    def _masks(self) -> list[Any]:
        """Which entries of the three padded arrays are parameters, in the vector's order."""
        structure = self._state.structure
        n_states, levels = structure["hidden_levels"], structure["levels"]
        if self._is_image:
            hidden = (structure["n_maps"], n_states)
            edges = (structure["n_maps"], *structure["field"], levels, n_states)
            return [np.ones(shape, dtype=bool) for shape in (levels, hidden, edges)]
        visible = np.arange(max(levels)) < np.array(levels)[:, np.newaxis]
        if structure.get("edges") is None:
            by_edge = visible[:, np.newaxis].repeat(structure["n_hidden"], axis=1)
        else:
            by_edge = visible[[column for column, _ in structure["edges"]]]
        by_entry = by_edge[..., np.newaxis].repeat(n_states, axis=-1)
        return [visible, np.ones((structure["n_hidden"], n_states), dtype=bool), by_entry]

    def _tables(self, part: int) -> Floats:
        masks = self._masks()
        values = np.split(self.parameters_, np.cumsum([mask.sum() for mask in masks]))[part]
        tables = np.full(masks[part].shape, np.nan)
        tables[masks[part]] = values
        return tables

    def _flatten(self, visible_tables: Any, hidden_tables: Any, edge_tables: Any) -> Floats:
        given = {"visible": visible_tables, "hidden": hidden_tables, "edge": edge_tables}
        parts = []
        for (name, tables), mask in zip(given.items(), self._masks(), strict=True):
            if np.shape(tables) != mask.shape:
                raise ValueError(f"{name}_tables needs shape {mask.shape}, not {np.shape(tables)}")
            parts.append(finite_array(f"{name}_tables", np.asarray(tables)[mask], (None,)))
        return np.concatenate(parts)

    def _new_state(self, X: Any, y: None) -> State:
        if self.receptive_field is None:
            if self.image_shape is not None:
                raise ValueError("image_shape needs a receptive_field, such as (5, 5)")
            return State(Encoding.infer(as_table(X), self.categories, "own"))
        stacked = np.ndim(X) == 3
        shape = np.shape(X)[1:] if stacked and self.image_shape is None else self.image_shape
        shape = _size("image_shape, unless X is (images, height, width),", shape)
        table = _flat_images(X, shape)
        details = {"image_shape": shape, "stacked": stacked}
        return State(Encoding.infer(table, self.categories, "shared"), details)

    def _structure(self, state: State) -> dict[str, Any]:
        n_hidden, levels = whole_number("n_hidden", self.n_hidden), state.encoding.n_levels
        n_states = whole_number("n_hidden_states", self.n_hidden_states, 2)
        if self.receptive_field is None or "image_shape" not in state.details:
            edges = None
            if self.graph is not None:
                edges = list(map(list, bipartite_edges_of(self.graph, state.encoding, n_hidden)))
            layers = {"levels": levels, "n_hidden": n_hidden, "hidden_levels": n_states}
            return {"kind": "bipartite", **layers, "edges": edges}
        if self.graph is not None:
            raise ValueError("give a graph or a receptive_field, not both")
        height, width = state.details["image_shape"]
        return {
            "kind": "image",
            "height": height,
            "width": width,
            "levels": levels[0],
            "field": list(_size("receptive_field", self.receptive_field)),
            "n_maps": n_hidden,
            "hidden_levels": n_states,
        }

    def _table(self, X: Any) -> Table:
        return (
            _flat_images(X, self._state.details["image_shape"]) if self._is_image else as_table(X)
        )

    def _labelled(self, rows: Codes, like: Any = None) -> Any:
        table = super()._labelled(rows, None if like is None else self._table(like))
        details = self._state.details
        stacked = details.get("stacked") if like is None else np.ndim(like) == 3
        return table.reshape(len(rows), *details["image_shape"]) if stacked else table


def _size(name: str, value: Any) -> tuple[int, int]:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise ValueError(f"{name} must be given as (height, width), not {value!r}")
    return whole_number(name, value[0], 1), whole_number(name, value[1], 1)


def _flat_images(X: Any, shape: tuple[int, int]) -> Table:
    stacked = np.ndim(X) == 3
    table = as_table(np.asanyarray(X).reshape(len(X), math.prod(np.shape(X)[1:])) if stacked else X)
    found = np.shape(X)[1:] if stacked else table.shape[1:]
    if found not in (shape, (math.prod(shape),)):
        raise ValueError(
            f"the images have shape {found}, but the model's is {shape}; "
            "correct image_shape, or resize a fitted model"
        )
    return table
