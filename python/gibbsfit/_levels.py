"""Working out each column's levels from a training table and the user's declarations."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import pandas as pd

from gibbsfit._native import MAX_LEVELS
from gibbsfit._table import (
    Table,
    as_numbers,
    blocks,
    distinct,
    dtypes_of,
    factorized_columns,
    is_gap,
    names_of,
    plain,
)
from gibbsfit._wording import listing, suggestion

Levels: TypeAlias = tuple[Any, ...]
# Every column has two levels, or levels of its own, or those of the whole table.
Kind: TypeAlias = Literal["binary", "own", "shared"]

# More distinct fractions than this in one column are measurements, not ratings.
_MAX_FRACTIONAL_LEVELS = 32
_USUAL_PAIRS: list[Levels] = [
    (0, 1),
    (-1, 1),
    *(
        (case(off), case(on))
        for off, on in [("no", "yes"), ("n", "y"), ("false", "true"), ("off", "on")]
        for case in (str.lower, str.title, str.upper)
    ),
]


def infer_levels(table: Table, categories: Any, kind: Kind) -> list[Levels]:
    """The levels of each column, in the order of their codes."""
    names = names_of(table) or list(range(table.shape[1]))
    levels = declared_levels(categories, names)
    if len(levels) < len(names):
        levels = _observed_levels(table, names, levels, kind) | levels
    for column, name in enumerate(names):
        _check_count(name, levels[column], kind)
    if kind == "shared" and len(set(levels.values())) > 1:
        raise ValueError("all variables share their levels here: give categories as one flat list")
    return [levels[column] for column in range(len(names))]


def declared_levels(categories: Any, names: list[Any]) -> dict[int, Levels]:
    """Levels by column from a dict by name, a list for each column, or one list for all."""
    if categories is None:
        return {}
    if isinstance(categories, Mapping):
        columns = {name: column for column, name in enumerate(names)}
        for name in categories:
            if name not in columns:
                hint = suggestion(name, names)
                raise ValueError(f"categories names the unknown column {name!r}; {hint}")
        return {columns[name]: _checked(levels) for name, levels in categories.items()}
    if not _is_list(categories) or not all(map(_is_list, categories)) or not len(categories):
        return dict.fromkeys(range(len(names)), _checked(categories))
    if len(categories) != len(names):
        raise ValueError(f"categories has {len(categories)} lists for {len(names)} columns")
    return dict(enumerate(map(_checked, categories)))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _checked(declared: Any) -> Levels:
    if not _is_list(declared):
        raise ValueError(f"categories must hold lists of levels, not {declared!r}")
    levels = _sorted(declared) if isinstance(declared, set | frozenset) else declared
    levels = tuple(map(plain, levels))
    if not levels or len(set(levels)) < len(levels) or any(map(is_gap, levels)):
        raise ValueError(
            f"categories must list distinct levels, without NaN or None, not [{listing(levels)}]"
        )
    return levels


def _observed_levels(
    table: Table, names: list[Any], declared: dict[int, Levels], kind: Kind
) -> dict[int, Levels]:
    numbers = as_numbers(table)
    if numbers is not None and not declared and (pair := _numeric_pair(numbers)):
        return dict.fromkeys(range(len(names)), pair)

    seen: dict[int, Levels] = {}
    columns = zip(factorized_columns(table), dtypes_of(table), strict=True)
    for column, ((_, values), dtype) in enumerate(columns):
        if column not in declared:
            seen[column] = _column_levels(names[column], values, dtype, kind)
    everything = _sorted({level for levels in seen.values() for level in levels})
    if kind == "shared":
        return dict.fromkeys(seen, _pair_holding(everything, _USUAL_PAIRS) or everything)
    # A column that is constant in training takes its other level from the rest of the table.
    pairs = {_sorted(levels): levels for levels in seen.values() if len(levels) == 2}
    whole = None
    if len(everything) <= 2:
        whole = _pair_holding(everything, [*pairs.values(), *_USUAL_PAIRS, everything])
    for column, levels in seen.items():
        if len(levels) < 2 and whole:
            seen[column] = _typed_like(whole, levels)
        elif len(levels) == 1 and kind == "binary":
            fitting = [pair for pair in pairs.values() if levels[0] in pair]
            pair = _pair_holding(levels, fitting if len(fitting) == 1 else _USUAL_PAIRS)
            seen[column] = pair or levels
    return seen


def _numeric_pair(numbers: Table) -> Levels | None:
    """The two levels of a table of numbers, found without walking its columns."""
    values: set[Any] = set()
    for _, block in blocks(numbers):
        values.update(distinct(block))
        if len(values) > 2 or not all(map(math.isfinite, values)):
            return None
    return _pair_holding(_sorted(values), [*_USUAL_PAIRS, _sorted(values)])


def _pair_holding(values: Levels, pairs: list[Levels]) -> Levels | None:
    for pair in pairs:
        if values and len(pair) == 2 and all(value in pair for value in values):
            return _typed_like(pair, values)
    return None


def _typed_like(pair: Levels, values: Levels) -> Levels:
    """0/1 as False/True beside booleans, and as 0.0/1.0 beside floats."""
    if values and isinstance(values[0], int | float):
        typed = tuple(map(type(values[0]), pair)) if set(pair) <= {-1, 0, 1} else pair
        return typed if typed == pair else pair
    return pair


def _column_levels(name: Any, values: list[Any], dtype: Any, kind: Kind) -> Levels:
    if isinstance(dtype, pd.CategoricalDtype):
        declared = [plain(level) for level in dtype.categories]
        if kind == "binary" and len(declared) > 2:
            declared = [level for level in declared if level in values]
        if dtype.ordered:
            return tuple(declared)
        values = declared
    if len(values) > MAX_LEVELS:
        _check_count(name, tuple(values), kind)
    floats = [value for value in values if isinstance(value, float)]
    if any(map(math.isinf, floats)):
        raise ValueError(f"column {name!r} holds infinity; mark a missing cell with NaN")
    if kind != "binary" and sum(not x.is_integer() for x in floats) > _MAX_FRACTIONAL_LEVELS:
        raise ValueError(
            f"column {name!r} looks continuous, with {len(values)} distinct values; bin it, as "
            "pandas.qcut does, or list its levels in categories"
        )
    return _sorted(values)


def _check_count(name: Any, levels: Levels, kind: Kind) -> None:
    if kind == "binary" and len(levels) > 2:
        cure = "use MRF for more levels"
        if all(isinstance(level, int | float) for level in levels):
            cure = (
                "binarise at a threshold with binarize=, scale grey values to probabilities "
                f"from 0 to 1 for an RBM (as in X / 255), or {cure}"
            )
        raise ValueError(
            f"column {name!r} has {len(levels)} levels ({listing(levels, 5)}), but this model is "
            f"binary: {cure}"
        )
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"column {name!r} has {len(levels)} levels, and the limit is {MAX_LEVELS}; drop it if "
            "it is an identifier or free text, bin it if it is continuous, or merge rare levels"
        )
    if not levels:
        raise ValueError(
            f"column {name!r} is all missing; drop it or give its levels in categories"
        )
    if kind == "binary" and len(levels) == 1:
        raise ValueError(
            f"column {name!r} shows only the level {levels[0]!r}; give both levels in categories, "
            "or binarise numbers at a threshold with binarize="
        )


def _sorted(values: Iterable[Any]) -> Levels:
    values = list(values)
    try:
        return tuple(sorted(values))
    except TypeError:
        return tuple(sorted(values, key=lambda value: (type(value).__name__, str(value))))
