"""From a table's columns to a model's variables: what is set aside, binned or used as weight."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from gibbsfit._estimator import Estimator
from gibbsfit._native import MAX_LEVELS
from gibbsfit._wording import listing, short_name, suggestion
from gibbsfit.cli._output import note
from gibbsfit.io._cells import loosely

_MAX_NUMERIC_LEVELS = 32
_IDENTIFIER = re.compile(r"(?i:^|[\W_])(?i:id|key|index|row)$|[a-z]I[Dd]$")


@dataclass
class Recipe:
    """How training prepared its table. The model file keeps it, so that later tables follow."""

    columns: list[Any]
    cuts: list[list[float] | None] = field(default_factory=list)  # for each column, if binned
    weights: Any = None
    grey: float | None = None

    @classmethod
    def choose(cls, table: pd.DataFrame, options: Mapping[str, Any]) -> Self:
        ignore, keep = ({find(name, table) for name in options[key]} for key in ("ignore", "keep"))
        weights = None if options["weights"] is None else find(options["weights"], table)
        pixels = options["grey"] is not None or options["binarize"] is not None
        recipe, continuous = cls([], weights=weights, grey=options["grey"]), []
        for name, column in table.items():
            if name in ignore or name == weights:
                continue
            kind = "levels" if name in keep else _kind(column, pixels)
            if kind not in ("levels", "continuous"):
                note(f"set aside column {short_name(name)!r}: {kind} (--keep takes it in)")
                continue
            cuts = None
            if kind == "continuous":
                continuous.append(name)
                cuts = _quantile_cuts(column, options["bins"] or 2)
            recipe.columns.append(name)
            recipe.cuts.append(cuts)
        if continuous and not options["bins"]:
            raise ValueError(
                f"the columns {listing(continuous, 5)} look continuous: cut them with --bins 4, "
                "leave one out with --ignore, or take its values as levels with --keep; for "
                "images use --binarize 127 or --grey 255, and for probabilities --grey 1"
            )
        if continuous:
            note(f"cut into at most {options['bins']} bins: {listing(continuous)}")
        if pixels:
            check_numbers(table[recipe.columns])
        if not recipe.columns:
            raise ValueError("no column is left to model")
        return recipe

    @classmethod
    def of(cls, model: Estimator) -> Self:
        stored = model._state.details.get("recipe")
        variables = model._encoding.variables
        return cls(**stored) if stored else cls(variables, [None] * len(variables))

    def store_in(self, model: Estimator) -> None:
        model._state.details = model._state.details | {"recipe": asdict(self)}

    def match(self, table: pd.DataFrame, quiet: bool = False) -> list[Any]:
        """The table's column for each variable: by name, or by place if a side has no names."""
        say = (lambda text: None) if quiet else note
        loose = _by_loose_name(table.columns)
        found = [name if name in table else loose.get(loosely(name)) for name in self.columns]
        used = {*found, self.weights}
        if None not in found and len(set(found)) == len(found):
            if extra := [name for name in table if name not in used]:
                say(f"not in the model, so not used: {listing(list(map(short_name, extra)))}")
            return found
        unnamed = any(
            isinstance(names[0], int | np.integer) for names in (self.columns, table.columns)
        )
        if unnamed and table.shape[1] == len(self.columns):
            say("matched the columns to the model's by their order")
            return list(table.columns)
        absent = [short_name(a) for a, b in zip(self.columns, found, strict=True) if b is None]
        raise ValueError(f"the table lacks the model's columns {listing(absent or self.columns)}")

    def variables(self, table: pd.DataFrame, draw: bool = True) -> pd.DataFrame:
        """The columns that `match` found, as the model takes them.

        Grey values have no likelihood, so outside training they are drawn as 0 or 1.
        """
        table = table.set_axis(self.columns, axis=1)
        if self.grey is not None:
            chances = _numbers(table, np.float32) / np.float32(self.grey)
            if (chances < 0).any() or (chances > 1).any():
                raise ValueError(f"with --grey {self.grey:g}, values must be 0 to {self.grey:g}")
            if draw:
                note("drew each grey value once as 0 or 1, with a fixed seed")
                draws = np.random.default_rng(0).random(chances.shape, np.float32) < chances
                chances = np.where(np.isnan(chances), chances, draws)
            return pd.DataFrame(chances, columns=self.columns, copy=False)
        for name, cuts in zip(self.columns, self.cuts, strict=True):
            if cuts is not None:
                labels = [f"up to {cut:.12g}" for cut in cuts] + [f"above {cuts[-1]:.12g}"]
                values = _numbers(table[[name]], np.float64)[:, 0]
                table[name] = pd.cut(values, [-np.inf, *cuts, np.inf], labels=labels)
        return table

    def row_weights(self, table: pd.DataFrame) -> Any:
        if self.weights is None:
            return None
        if self.weights not in table:
            note(f"there is no column {self.weights!r}, so all rows weigh the same")
            return None
        return _numbers(table[[self.weights]], np.float64)[:, 0]


def find(name: str, names: Iterable[Any]) -> Any:
    """The column or level that a word on the command line means."""
    names = list(names)
    spelt = {str(known): known for known in names}
    found = spelt.get(name, _by_loose_name(names).get(loosely(name)))
    if found is None:
        raise ValueError(f"there is no {name!r}; {suggestion(name, list(spelt))}")
    return found


def _by_loose_name(names: Iterable[Any]) -> dict[str, Any]:
    """Names that would be confused are left out."""
    loose: dict[str, Any] = {}
    for name in names:
        loose[loosely(name)] = None if loosely(name) in loose else name
    return loose


def in_levels_of(model: Estimator, table: pd.DataFrame) -> pd.DataFrame:
    """One file's 1 is another's "1", if that one also has words in the column."""
    for name, levels in zip(list(table), model._encoding.levels, strict=True):
        if isinstance(levels[0], str) == pd.api.types.is_numeric_dtype(table[name]):
            spelt = {str(level).removesuffix(".0"): level for level in levels}
            cells = table[name].astype(object)
            table[name] = cells.map({cell: spelt.get(str(cell), cell) for cell in cells.dropna()})
    return table


def _kind(column: Any, pixels: bool) -> str:
    if pixels and column.dtype.kind in "iuf" and not _IDENTIFIER.search(str(column.name)):
        return "levels"
    values = column.dropna()
    n_values, n_distinct = len(values), values.nunique()
    varied = n_distinct >= 10 and n_distinct > n_values / 2
    if not n_values:
        return "it is empty"
    if column.dtype.kind not in "iuf":
        if varied or n_distinct > MAX_LEVELS:
            return f"an identifier or free text, with {n_distinct:,} different values"
        return "levels"
    if not varied and n_distinct <= _MAX_NUMERIC_LEVELS:
        return "levels"
    is_identifier = _numbers_the_rows(values) or _IDENTIFIER.search(str(column.name))
    return "an identifier" if is_identifier else "continuous"


def _numbers_the_rows(values: Any) -> bool:
    """Distinct whole numbers that are in order, or closer together than measurements would be."""
    if values.dtype.kind == "f" or not values.is_unique:
        return False
    if values.is_monotonic_increasing or values.is_monotonic_decreasing:
        return True
    # n draws from m values are all distinct with a chance of at most about exp(-n² / 2m).
    return len(values) ** 2 > 20 * (int(values.max()) - int(values.min()) + 1)


def _quantile_cuts(column: Any, n_bins: int) -> list[float]:
    values = column.dropna().to_numpy(dtype=np.float64)
    cuts = np.unique(np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower"))
    # A cut at the largest value would leave the last bin empty.
    return list(dict.fromkeys(np.minimum(cuts, np.unique(values)[-2]).tolist()))


def check_numbers(table: pd.DataFrame) -> None:
    for name, dtype in table.dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(f"column {name!r} must hold numbers, but has words")


def _numbers(table: pd.DataFrame, dtype: Any) -> Any:
    check_numbers(table)
    gaps: dict[str, Any] = {"na_value": np.nan} if table.isna().any(axis=None) else {}
    return table.to_numpy(dtype=dtype, **gaps)
