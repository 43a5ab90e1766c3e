"""`gibbsfit info`."""

from pathlib import Path
from typing import Any

import click

import gibbsfit as gf
from gibbsfit._networks import Network
from gibbsfit.cli import _options as options
from gibbsfit.cli._data import Options, is_model_file, read_data
from gibbsfit.cli._output import (
    check_not_input,
    deliver_table,
    in_flags,
    note,
    print_json,
    print_table,
    save_picture,
)
from gibbsfit.io import Alignment
from gibbsfit.io._table import describe_levels

_SHOWN = 12


@click.command()
@click.argument("file", type=options.INPUT)
@click.option("--edges", type=options.Output(), help="Write all edges, with intervals, here.")
@options.picture("the model: its network, filters or contact map, else its training")
@options.common
@options.table
@options.alignment
def info(file: Path, edges: Path | None, picture: Path | None, as_json: bool, **given: Any) -> None:
    """Describe a model file, or say how a data file is read."""
    check_not_input(edges, file)
    if not is_model_file(file):
        if edges or picture:
            raise ValueError(f"--edges and --plot need a model file, and {file} is none")
        return _describe_data(file, given, as_json)
    model = gf.load(file).set_params(n_threads=given["threads"])
    if edges:
        if not isinstance(model, Network):
            raise ValueError("--edges is for ising and mrf models; for potts, see `contacts`")
        table = model.edges()
        if "stderr" not in table and table.attrs["caveats"]:
            note(table.attrs["caveats"][0])
        deliver_table(table, edges, as_json=False)
    save_picture(picture, lambda: _portrait(model))

    facts = {
        "model": type(model).__name__,
        "n_variables": model._encoding.n_variables,
        "n_hidden": getattr(model, "n_hidden", None),
        "n_parameters": len(model.parameters_),
        "alphabet": getattr(model, "alphabet_", None),
        "focus_sequence": getattr(model, "focus_sequence_", None),
        "learner": model.learner if model.n_iter_ else None,
        "l1": model.l1,
        "l2": model.l2_,
        "n_iter": model.n_iter_,
        "stop_reason": model.stop_reason_,
    }
    facts = {key: value for key, value in facts.items() if value is not None}
    levels = {} if "alphabet" in facts else dict(model.categories_.items())
    if as_json:
        return print_json(facts | {"levels": levels})
    for key, value in facts.items():
        click.echo(f"{key}: {value:.4g}" if isinstance(value, float) else f"{key}: {value}")
    for line in describe_levels(levels):
        click.echo(line)
    if isinstance(model, Network) and len(table := model.edges(confidence=None)):
        click.echo(f"the strongest of {len(table):,} edges:")
        print_table(table.head(_SHOWN))
    return None


def _portrait(model: Any) -> Any:
    if isinstance(model, Network):
        return gf.plot.network(model)
    if isinstance(model, gf.Potts):
        return gf.plot.contacts(model)
    return gf.plot.filters(model) if isinstance(model, gf.RBM) else gf.plot.training(model)


def _describe_data(file: Path, given: Options, as_json: bool) -> None:
    click.get_current_context().meta["quiet"] = True  # here the notes are the result
    data = read_data(file, given)
    if isinstance(data, Alignment):
        shape, notes = data.shape, data.notes
    else:
        shape, notes = data.table.shape, data.table.attrs["notes"]
    if as_json:
        print_json({"n_rows": shape[0], "n_columns": shape[1], "notes": notes})
    else:
        click.echo(in_flags("\n".join(notes)))
