"""The commands' inputs: data files, model files, and the estimator that the options describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import gibbsfit as gf
from gibbsfit._wording import listing, short_name
from gibbsfit.cli._columns import Recipe, check_numbers, in_levels_of
from gibbsfit.cli._options import MODELS
from gibbsfit.cli._output import is_quiet, note
from gibbsfit.io import Alignment
from gibbsfit.io._files import read_head
from gibbsfit.io._sequences import looks_like_alignment
from gibbsfit.io._table import TableFile

Options = Mapping[str, Any]

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}
# Wider binary tables are usually images, for which pairs of columns are too little.
_MAX_ISING_COLUMNS = 256


class Rows(NamedTuple):
    """Data as an estimator takes it."""

    X: Any
    weights: Any = None


def is_model_file(path: Path) -> bool:
    return path.suffix == ".gfit" or read_head(path)[4:10] == b'\0\0\0\0{"'


def load_model(path: Path, options: Options) -> Any:
    model = gf.load(path).set_params(n_threads=options["threads"])
    if not isinstance(model, gf.DensityEstimator):
        raise ValueError(f"{path} holds a CRF, which needs features: use it from Python")
    if options.get("handle_unknown") in ("error", "missing"):
        model.set_params(handle_unknown=options["handle_unknown"])
    return model


def read_data(path: Path, options: Options) -> Alignment | TableFile:
    if is_model_file(path):
        raise ValueError(f"{path} is a model file, where data was expected")
    is_alignment = options.get("focus") or looks_like_alignment(read_head(path))
    if is_alignment or "header" not in options:
        return gf.io.read_alignment(
            path,
            focus=options["focus"],
            alphabet=options.get("alphabet"),
            handle_unknown="drop" if options["handle_unknown"] == "drop" else "missing",
            verbose=not is_quiet(),
        )
    file = TableFile(
        path,
        options["header"],
        _SEPARATORS.get(options["separator"], options["separator"]),
        options["encoding"],
        options["missing"] or None,
        options["decimal"],
        options["skip_rows"],
        options["sheet"],
    )
    note(file.report())
    return file


def read_training(path: Path, options: Options) -> tuple[Rows, Recipe | None]:
    data = read_data(path, options)
    if isinstance(data, Alignment):
        for flag in ("ignore", "keep", "weights", "bins", "binarize", "grey"):
            if options[flag] not in (None, ()):
                raise ValueError(f"--{flag} is for tables, and {path} is an alignment")
        return Rows(data), None
    for flag in ("alphabet", "handle_unknown"):
        if options[flag] is not None:
            raise ValueError(f"--{flag.replace('_', '-')} is for alignments, and {path} is a table")
    recipe = Recipe.choose(data.table, options)
    variables = recipe.variables(data.table[recipe.columns], draw=False)
    return Rows(variables, recipe.row_weights(data.table)), recipe


def read_like(path: Path, train: Rows, recipe: Recipe | None, options: Options) -> Rows:
    """Validation or test data, prepared as the training data was."""
    alphabet = {} if recipe else {"alphabet": train.X.alphabet}
    return _prepared(read_data(path, {**options, **alphabet}), recipe)


def read_for(model: Any, path: Path, options: Options) -> tuple[Rows, Alignment | TableFile]:
    """Data for a fitted model, and the file that it came from."""
    alphabet = getattr(model, "alphabet_", None)
    data = read_data(path, {**options, "alphabet": alphabet})
    recipe = None if alphabet else Recipe.of(model)
    rows = _prepared(data, recipe)
    if recipe is not None and getattr(model, "binarize", None) is not None:
        check_numbers(rows.X)
    if recipe is None and rows.X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"{path} has {rows.X.shape[1]} sites and the model {model.n_features_in_}: give the "
            "--focus that it was fitted with"
        )
    return (rows if recipe is None else Rows(in_levels_of(model, rows.X), rows.weights)), data


def _prepared(data: Alignment | TableFile, recipe: Recipe | None) -> Rows:
    if isinstance(data, Alignment) and recipe is None:
        return Rows(data)
    if isinstance(data, Alignment) or recipe is None:
        kind = "an alignment" if recipe is None else "a table"
        raise ValueError(f"the model is of {kind}, so its data must be {kind} too")
    table = data.table
    return Rows(recipe.variables(table[recipe.match(table)]), recipe.row_weights(table))


def build_estimator(X: Any, options: Options, **settings: Any) -> Any:
    name = options["model"] or _suitable_model(X, options)
    if isinstance(X, Alignment) and name != "potts":
        raise ValueError(f"an alignment takes --model potts, not {name}")
    suits = {"hidden": ("rbm", "bipartite"), "binarize": ("rbm", "ising"), "grey": ("rbm",)}
    for flag, models in suits.items():
        if options[flag] is not None and name not in models:
            raise ValueError(f"--{flag} is for --model {' or '.join(models)}, not {name}")
    if name == "potts" and isinstance(X, pd.DataFrame) and X.select_dtypes("category").size:
        settings["categories"] = sorted(set(X.stack().dropna()), key=str)
    own = {"n_hidden": options["hidden"], "binarize": options["binarize"]}
    settings |= {key: value for key, value in own.items() if value is not None}
    if options["model"] is None:
        note(f"model: {name} (--model names another)")
    return MODELS[name](
        l2=options["l2"], batch_size=options["batch_size"], n_threads=options["threads"], **settings
    )


def admit_levels(model: Any, train: Any, *held_out: Any) -> None:
    """Give a categorical model the levels that only the held-out tables show."""
    tables = [table for table in (train, *held_out) if table is not None]
    if not isinstance(model, gf.MRF | gf.BipartiteMRF) or len(tables) == 1:
        return
    seen = {name: {x for table in tables for x in table[name].dropna().unique()} for name in train}
    wider = {name: x for name, x in seen.items() if len(x) > train[name].nunique()}
    if wider:
        note(f"took in levels that training does not show, in {listing(map(short_name, wider))}")
        model.set_params(categories=wider)


def _suitable_model(X: Any, options: Options) -> str:
    if isinstance(X, Alignment):
        return "potts"
    if options["grey"] is not None:
        return "rbm"
    if options["binarize"] is None:
        levels = [frozenset(column.dropna().unique()) for _, column in X.items()]
        # A constant column is binary only if the rest of the table tells its other level.
        if {len(own) for own in levels} != {2} and len(frozenset().union(*levels)) != 2:
            return "bipartite" if options["hidden"] else "mrf"
    return "rbm" if options["hidden"] or X.shape[1] > _MAX_ISING_COLUMNS else "ising"
