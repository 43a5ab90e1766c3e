"""A CRF's input in the crate's form: one sparse matrix of features, and each example's shape."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from gibbsfit._table import Table, as_array, as_table, in_order, is_sparse, names_of
from gibbsfit._types import Indices

_LAYOUTS = {"chain": "(length, features)", "grid": "(height, width, features)"}


@dataclass(frozen=True)
class Features:
    """A row for each example, position or pixel. `shapes` is None for one row an example."""

    matrix: Any
    names: list[Any] | None
    shapes: list[tuple[int, ...]] | None = None
    stacked: bool = False

    @property
    def n_examples(self) -> int:
        return int(self.matrix.shape[0]) if self.shapes is None else len(self.shapes)

    def sizes(self, n_labels: int) -> Indices:
        """Each example's height and width."""
        shapes = self.shapes or [(n_labels,)] * self.n_examples
        return np.array([(1, *shape)[-2:] for shape in shapes], dtype=np.int64)

    def by_example(self, flat: Any) -> Any:
        """Cut an array with a row for each position or pixel: a list, or a stack if X was one."""
        assert self.shapes is not None
        if self.stacked:
            return flat.reshape(len(self.shapes), *self.shapes[0], *flat.shape[1:])
        parts = np.split(flat, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        return [x.reshape(*s, *flat.shape[1:]) for x, s in zip(parts, self.shapes, strict=True)]


def read_features(X: Any, form: str, names: list[Any] | None) -> Features:
    """`names`, if the model has any, put the columns of DataFrames in order."""
    if form == "labels":
        return Features(_matrix(in_order(X, names)), names_of(X))
    if is_sparse(X) or isinstance(X, pd.DataFrame) or not hasattr(X, "__len__") or not len(X):
        raise ValueError(f"X must be a non-empty list of {_LAYOUTS[form]} arrays for a {form} CRF")
    examples = list(X)
    names = names or names_of(examples[0])
    shapes: list[tuple[int, ...]] = []
    tables: list[Any] = []
    for number, example in enumerate(examples):
        example = in_order(example, names)
        example = example if is_sparse(example) else np.asarray(example)
        *shape, n_features = example.shape or (0,)
        if len(shape) != (1 if form == "chain" else 2) or 0 in shape:
            raise ValueError(
                f"example {number} has shape {example.shape}, but a {form} needs {_LAYOUTS[form]}"
            )
        if tables and n_features != tables[0].shape[1]:
            raise ValueError(
                f"example {number} has {n_features} features, but the first {tables[0].shape[1]}"
            )
        shapes.append(tuple(shape))
        tables.append(example.reshape(math.prod(shape), n_features))
    if any(map(is_sparse, tables)):
        matrix: Any = sparse.vstack([sparse.csr_array(table) for table in tables])
    else:
        matrix = np.concatenate(tables)
    return Features(_matrix(matrix), names, shapes, isinstance(X, np.ndarray) and X.ndim > 1)


def read_labels(Y: Any, features: Features) -> Table:
    """The labels as a table with a row for each row of the features."""
    if Y is None:
        raise ValueError("CRF requires y to be passed, but the target y is None")
    if features.shapes is None:
        table = as_table(_as_column(Y) if is_single_label(Y) else Y)
        _check_count(table.shape[0], features)
        return table
    _check_count(len(Y), features)
    parts = [as_array(labels) for labels in Y]
    for number, (labels, shape) in enumerate(zip(parts, features.shapes, strict=True)):
        if labels.shape != shape:
            raise ValueError(
                f"example {number} has labels of shape {labels.shape}, but features for {shape}"
            )
    is_mixed = len({labels.dtype.kind in "US" for labels in parts}) > 1
    flat = np.concatenate([labels.ravel() for labels in parts], dtype=object if is_mixed else None)
    return as_table(flat[:, np.newaxis])


def is_single_label(Y: Any) -> bool:
    return not is_sparse(Y) and np.asarray(Y).ndim == 1


def _as_column(Y: Any) -> Any:
    return Y.to_frame() if isinstance(Y, pd.Series) else as_array(Y)[:, np.newaxis]


def _check_count(n_labelled: int, features: Features) -> None:
    if n_labelled != features.n_examples:
        raise ValueError(f"X has {features.n_examples} examples, but Y has {n_labelled}")


def _matrix(table: Any) -> Any:
    checked = check_array(table, accept_sparse="csr", dtype=np.float64, input_name="X")
    matrix = sparse.csr_array(checked)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
