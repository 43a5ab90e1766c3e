"""Labels and settings as JSON that keeps their types.

Null, booleans, finite numbers, text and lists stand for themselves. Anything else is an object with
one key, which names its type. These names are part of the file format: add to them, never change
them. Numeric arrays are stored beside the JSON, which refers to them by name.
"""

import datetime
import math
import os
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gibbsfit import learners, optimizers
from gibbsfit._table import is_sparse, plain
from gibbsfit._types import Floats

# Types that a string describes: their tag, and the way there and back. Subclasses come first.
_AS_TEXT: list[tuple[type, str, Callable[[Any], str], Callable[[str], Any]]] = [
    (float, "float", repr, float),
    (bytes, "bytes", bytes.hex, bytes.fromhex),
    (Decimal, "decimal", str, Decimal),
    (datetime.datetime, "timestamp", lambda x: x.isoformat(), pd.Timestamp),
    (datetime.date, "date", lambda x: x.isoformat(), datetime.date.fromisoformat),
    (datetime.time, "time", lambda x: x.isoformat(), datetime.time.fromisoformat),
    (datetime.timedelta, "timedelta", lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
]


def pack(value: Any, arrays: dict[str, Floats]) -> Any:
    """The JSON form of `value`. Its numeric arrays are added to `arrays`."""

    def each(values: Any) -> list[Any]:
        return [pack(item, arrays) for item in values]

    value = plain(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    for kind, tag, to_text, _ in _AS_TEXT:
        if isinstance(value, kind):
            return {tag: to_text(value)}
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, Mapping):
        return {"dict": [each(item) for item in value.items()]}
    if isinstance(value, set | frozenset):
        return {"set": sorted(each(value), key=repr)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, pd.Interval):
        return {"interval": each([value.left, value.right, value.closed])}
    if isinstance(value, pd.Period):
        return {"period": [str(value), value.freqstr]}
    if isinstance(value, pd.CategoricalDtype):
        return {"categorical": [each(value.categories), bool(value.ordered)]}
    if isinstance(value, np.dtype | pd.api.extensions.ExtensionDtype):
        return {"dtype": str(value)}
    if isinstance(value, learners.Learner | optimizers.Optimizer):
        tag = "learner" if isinstance(value, learners.Learner) else "optimizer"
        return {tag: each([value.name, value.get_params()])}
    if isinstance(value, pd.DataFrame):
        return {"frame": each([value.to_numpy(), value.index, value.columns])}
    if is_sparse(value):
        entries = value.tocoo()
        return {"sparse": each([entries.data, entries.row, entries.col, entries.shape])}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size:
        name = f"array.{len(arrays)}"
        arrays[name] = value.astype(np.float64).ravel()
        return {"array": [name, value.dtype.name, value.shape]}
    if isinstance(value, np.ndarray):
        return each(value.tolist())
    if hasattr(value, "edges") and hasattr(value, "nodes"):
        return each(value.edges())
    if pd.api.types.is_list_like(value):
        return each(value)
    raise ValueError(
        f"a model file cannot hold {value!r}, of type {type(value).__name__}; "
        "use text or numbers as labels, or pickle the model"
    )


def unpack(packed: Any, arrays: dict[str, Floats]) -> Any:
    """The inverse of `pack`."""
    if isinstance(packed, list):
        return [unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((tag, content),) = packed.items()
    readers: dict[str, Callable[[Any], Any]] = {
        **{name: from_text for _, name, _, from_text in _AS_TEXT},
        "tuple": tuple,
        "dict": dict,
        "set": set,
        "interval": lambda x: pd.Interval(*x),
        "period": lambda x: pd.Period(*x),
        "categorical": lambda x: pd.CategoricalDtype(*x),
        "dtype": _dtype,
        "learner": lambda x: learners.NAMES[x[0]]().set_params(**x[1]),
        "optimizer": lambda x: optimizers.NAMES[x[0]]().set_params(**x[1]),
        "frame": lambda x: pd.DataFrame(*x),
        "sparse": lambda x: sparse.coo_array((x[0], (x[1], x[2])), shape=x[3]),
        "array": lambda x: arrays[x[0]].astype(x[1]).reshape(x[2]),
    }
    return readers[tag](unpack(content, arrays))


def _dtype(name: str) -> Any:
    """A dtype that this installation lacks becomes `object`, which holds any label."""
    try:
        dtype = pd.api.types.pandas_dtype(name)
    except (TypeError, ImportError):
        return np.dtype(object)
    # Before pandas 3, "str" meant NumPy's text of no width.
    return np.dtype(object) if name == "str" and isinstance(dtype, np.dtype) else dtype
