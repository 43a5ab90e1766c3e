"""Uniform access to a user's table: a DataFrame, a 2-D array or a sparse matrix."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from gibbsfit._wording import listing

Table: TypeAlias = Any

# Working in blocks of this many cells keeps temporaries small and in cache.
_BLOCK_CELLS = 1 << 16


def as_table(data: Any) -> Table:
    """A non-empty DataFrame, 2-D array or CSR matrix, copied only when it has another form."""
    if isinstance(data, pd.DataFrame):
        if data.empty:
            raise ValueError(f"the table is empty: its shape is {data.shape}")
        if not data.columns.is_unique:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise ValueError(f"column names must differ; rename {listing(repeated)}")
        return data
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    elif not is_sparse(data):
        data = as_array(data)
    if (
        not isinstance(data, np.ndarray)
        or data.ndim != 2
        or not data.size
        or data.dtype.kind == "c"
    ):
        data = check_array(data, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    return data if data.dtype.isnative else data.astype(data.dtype.newbyteorder("="))


def is_sparse(data: Any) -> bool:
    return sparse.issparse(data)


def is_gap(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def as_array(data: Any) -> NDArray[Any]:
    array = np.asarray(data)
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.asarray(data, dtype=object)  # Or NaN among words would become the word "nan".
    return array


def names_of(table: Table) -> list[Any] | None:
    return table.columns.tolist() if isinstance(table, pd.DataFrame) else None


def dtypes_of(table: Table) -> list[Any]:
    return list(table.dtypes) if isinstance(table, pd.DataFrame) else [table.dtype] * table.shape[1]


def in_order(table: Table, names: list[Any] | None) -> Table:
    """The table with its columns matched to `names`, if both have names."""
    found = names_of(table)
    if names is None or found is None or found == names:
        return table
    found_set, names_set = set(found), set(names)
    absent = [name for name in names if name not in found_set]
    extra = [name for name in found if name not in names_set]
    if absent or extra:
        faults = [f"it lacks {listing(absent)}"] if absent else []
        faults += [f"the model has no {listing(extra)}"] if extra else []
        raise ValueError(f"the table's columns must be those of the model: {'; '.join(faults)}")
    return table.iloc[:, table.columns.get_indexer(names)]


def as_numbers(table: Table) -> Table | None:
    """The table as an array or sparse matrix, if all columns have one plain numeric dtype."""
    dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    dtype = dtypes.pop()
    if dtypes or not isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
        return None
    return table.to_numpy() if isinstance(table, pd.DataFrame) else table


def coerced_to_numbers(table: Table) -> Table | None:
    """Like `as_numbers`, but converting mixed, nullable and object columns that hold numbers."""
    if (numbers := as_numbers(table)) is not None:
        return numbers
    frame = pd.DataFrame(table)
    kinds = {pd.api.types.infer_dtype(column.dropna()) for _, column in frame.items()}
    numeric = {"boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"}
    if not kinds <= numeric:
        return None
    return frame.astype(object).fillna(np.nan).to_numpy(dtype=np.float64)


def blocks(numbers: Table) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Dense runs of rows of a numeric table."""
    n_rows, n_columns = numbers.shape
    step = math.ceil(_BLOCK_CELLS / n_columns)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        yield rows, numbers[rows].toarray() if is_sparse(numbers) else numbers[rows]


def factorized_columns(table: Table) -> Iterator[tuple[NDArray[np.intp], list[Any]]]:
    """Each column as indices, -1 for a gap, into a list of its distinct values."""
    if isinstance(table, pd.DataFrame):
        columns: Iterator[Any] = (column for _, column in table.items())
    elif is_sparse(table):
        by_column = table.tocsc()
        columns = (by_column[:, [j]].toarray().ravel() for j in range(table.shape[1]))
    else:
        columns = iter(table.T)
    for column in columns:
        try:
            indices, values = pd.factorize(_hashable(column))
        except TypeError as error:
            raise TypeError(
                f"each cell of the argument must be a string, a number or the like ({error})"
            ) from error
        yield indices, [plain(value) for value in values]


def distinct(block: NDArray[Any]) -> list[Any]:
    """The values in a block of numbers, without NaN."""
    if block.dtype.kind != "f":
        low, high = block.min().item(), block.max().item()
        if high - low <= 1:
            return list({low, high})
    return [value for value in pd.unique(_hashable(block.ravel("K"))).tolist() if value == value]


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python one."""
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def _hashable(values: Any) -> Any:
    """pandas cannot hash half-precision numbers."""
    return values.astype(np.float32) if values.dtype == np.float16 else values
