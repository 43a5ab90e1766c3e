"""The translation between a user's labelled table and the crate's rows of level codes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gibbsfit._levels import Kind, Levels, infer_levels
from gibbsfit._native import MISSING
from gibbsfit._table import (
    Table,
    as_numbers,
    blocks,
    dtypes_of,
    factorized_columns,
    in_order,
    is_gap,
    names_of,
    plain,
)
from gibbsfit._types import Codes, Floats
from gibbsfit._wording import listing, suggestion


class PerVariable(list[Any]):
    """A list with an entry for each variable, in which a column's name also finds its entry."""

    def __init__(self, entries: Iterable[Any] = (), names: Iterable[Any] = ()) -> None:
        super().__init__(entries)
        self._names = list(names)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Integral | slice):
            return super().__getitem__(key)
        if key not in self._names:
            raise KeyError(f"unknown column {key!r}; {suggestion(key, self._names)}")
        return self[self._names.index(key)]

    def items(self) -> list[tuple[Any, Any]]:
        """Pairs of a variable's name and its entry."""
        return list(zip(self._names, self, strict=True))


@dataclass(frozen=True, eq=False)
class Encoding:
    """The levels and dtype of each column, and their names if they came from a DataFrame."""

    levels: list[Levels]
    dtypes: list[Any]
    names: list[Any] | None = None

    @classmethod
    def infer(cls, table: Table, categories: Any, kind: Kind) -> Self:
        levels = infer_levels(table, categories, kind)
        columns = list(zip(levels, dtypes_of(table), strict=True))
        fitting = {key: _labels(*key).dtype for key in set(columns)}
        return cls(levels, [fitting[column] for column in columns], names_of(table))

    @classmethod
    def of(cls, levels: list[Levels], names: list[Any] | None = None) -> Self:
        """The encoding of a model that was given parameters and has seen no table."""
        natural = {key: _labels(key).dtype for key in set(levels)}
        return cls(levels, [natural[key] for key in levels], names)

    @property
    def n_variables(self) -> int:
        return len(self.levels)

    @property
    def n_levels(self) -> list[int]:
        return [len(levels) for levels in self.levels]

    @cached_property
    def variables(self) -> list[Any]:
        return self.names or list(range(self.n_variables))

    def column_of(self, variable: Any) -> int:
        """The column with this name. A whole number is a position, unless the names are numbers."""
        variable = plain(variable)
        if isinstance(variable, list | dict | set) or variable not in self._columns:
            hint = f"the columns are numbered from 0 to {self.n_variables - 1}"
            hint = suggestion(variable, self.names) if self.names else hint
            raise ValueError(f"unknown column {variable!r}; {hint}")
        return self._columns[variable]

    def code_of(self, column: int, level: Any) -> int:
        if level not in self.levels[column]:
            self._refuse(column, level, "")
        return self.levels[column].index(level)

    def encode(self, table: Table, unknown_is_missing: bool = False) -> Codes:
        """The table as C-contiguous codes. Data that already has that form is not copied."""
        table = in_order(table, self.names)
        numbers = as_numbers(table) if self._shared_numbers else None
        if numbers is not None:
            return self._encode_numbers(numbers, unknown_is_missing)
        codes = np.empty(table.shape, dtype=np.uint8)
        for column, (indices, values) in enumerate(factorized_columns(table)):
            known = {level: code for code, level in enumerate(self.levels[column])}
            for value in values:
                if value not in known and not unknown_is_missing:
                    self._refuse(column, value)
            # The index -1 of a gap picks the last entry.
            lookup = [*(known.get(value, MISSING) for value in values), MISSING]
            codes[:, column] = np.array(lookup, dtype=np.uint8)[indices]
        return codes

    def encode_given(self, given: Any) -> Codes:
        """One row that holds the given levels, and gaps elsewhere."""
        row = np.full(self.n_variables, MISSING, dtype=np.uint8)
        if given is None:
            return row
        if not isinstance(given, Mapping | pd.Series):
            raise ValueError(f"given must be a dict from variable to level, not {given!r}")
        for variable, level in given.items():
            column = self.column_of(variable)
            if not is_gap(level):
                row[column] = self.code_of(column, plain(level))
        return row

    def decode(self, codes: Codes, like: Table | None = None) -> Any:
        """Complete rows in their labels: in the form of `like`, else of the training data."""
        if like is None:
            return self._decode(codes, self.dtypes, self.names)
        if not isinstance(like, pd.DataFrame):
            return self._decode(codes, dtypes_of(like), None)
        ordered = in_order(like, self.names)
        frame = self._decode(codes, dtypes_of(ordered), ordered.columns).set_axis(like.index)
        return in_order(frame, names_of(like))

    def labels(self, column: int) -> Any:
        """A column's levels as an array of its dtype."""
        return _labels(self.levels[column], self.dtypes[column])

    def categories(self) -> PerVariable:
        arrays = (np.asarray(self.labels(column)) for column in range(self.n_variables))
        return PerVariable(arrays, self.variables)

    def split(self, by_level: Floats) -> list[Floats]:
        """Cut an array whose last axis runs over every variable's levels."""
        return np.split(by_level, np.cumsum(self.n_levels)[:-1], axis=-1)

    @cached_property
    def _columns(self) -> dict[Any, int]:
        columns = {name: column for column, name in enumerate(self.variables)}
        if not any(isinstance(name, int | float) for name in columns):
            columns |= {column: column for column in range(self.n_variables)}
        return columns

    @cached_property
    def _is_shared(self) -> bool:
        return len(set(self.levels)) == 1

    @cached_property
    def _shared_numbers(self) -> bool:
        return self._is_shared and all(isinstance(x, int | float) for x in self.levels[0])

    @cached_property
    def _levels_are_codes(self) -> bool:
        return self._shared_numbers and self.levels[0] == tuple(range(len(self.levels[0])))

    def _encode_numbers(self, numbers: Table, unknown_is_missing: bool) -> Codes:
        levels = self.levels[0]
        is_whole = isinstance(numbers, np.ndarray) and numbers.dtype.kind != "f"
        if (
            is_whole
            and self._levels_are_codes
            and 0 <= numbers.min() <= numbers.max() < len(levels)
        ):
            return np.ascontiguousarray(numbers, dtype=np.uint8)
        codes = np.zeros(numbers.shape, dtype=np.uint8)
        for rows, block in blocks(numbers):
            known = block == levels[0]
            for code, level in enumerate(levels[1:], start=1):
                hits = block == level
                known |= hits
                codes[rows] += hits.view(np.uint8) * np.uint8(code)
            if not known.all():
                unknown = ~known & (block == block)
                if not unknown_is_missing and unknown.any():
                    row, column = np.argwhere(unknown)[0]
                    self._refuse(column, block[row, column].item())
                codes[rows][~known] = MISSING
        return codes

    def _decode(self, codes: Codes, dtypes: list[Any], names: Any) -> Any:
        if self._is_shared and len(set(dtypes)) == 1:
            labels = _labels(self.levels[0], dtypes[0], self.dtypes[0])
            if isinstance(labels, np.ndarray):
                is_cast = self._levels_are_codes and labels.dtype != object
                cells = codes.astype(labels.dtype, copy=False) if is_cast else labels[codes]
                if names is None:
                    return cells
                return pd.DataFrame(cells, columns=names, dtype=cells.dtype)
        columns = [
            _labels(levels, dtype, fitted).take(codes[:, column].astype(np.intp))
            for column, (levels, dtype, fitted) in enumerate(
                zip(self.levels, dtypes, self.dtypes, strict=True)
            )
        ]
        if names is None:
            arrays = [np.asarray(column) for column in columns]
            is_mixed = len({array.dtype.kind in "biuf" for array in arrays}) > 1
            return np.stack(arrays, axis=1, dtype=object if is_mixed else None)
        series = [pd.Series(column, dtype=column.dtype) for column in columns]
        return pd.concat(series, axis=1).set_axis(names, axis=1)

    def _refuse(self, column: int, level: Any, cure: str | None = None) -> NoReturn:
        if cure is None:
            cure = '; declare it in categories, or set handle_unknown="missing" to make it a gap'
            if self.levels[column] == (0, 1) and isinstance(level, float) and 0 < level < 1:
                cure = "; a probability has no likelihood, so draw or threshold the cells first"
        raise ValueError(
            f"column {self.variables[column]!r} has the unknown level {level!r}, where the model "
            f"has {listing(self.levels[column])}{cure}"
        )


def _labels(levels: Levels, *dtypes: Any) -> Any:
    """The levels as an array of the first dtype that holds them unchanged, else of their own."""
    objects: NDArray[Any] = np.fromiter(levels, dtype=object, count=len(levels))
    for dtype in dtypes:
        if isinstance(dtype, pd.CategoricalDtype) and not set(levels) <= set(dtype.categories):
            continue
        try:
            is_numpy = isinstance(dtype, np.dtype)
            labels = objects.astype(dtype) if is_numpy else pd.array(objects, dtype=dtype)
            if tuple(map(plain, labels)) == levels:
                return labels
        except (TypeError, ValueError, OverflowError):
            continue
    is_numeric = all(isinstance(level, int | float) for level in levels)
    return np.array(levels) if is_numeric else objects
