"""`gibbsfit fit`."""

import time
from pathlib import Path
from typing import Any

import click

import gibbsfit as gf
from gibbsfit.cli import _options as options
from gibbsfit.cli._data import Rows, build_estimator, read_like, read_training
from gibbsfit.cli._output import check_not_input, is_quiet, note, print_json, save_picture

_INTERRUPTED = 130


@click.command()
@click.argument("data", type=options.INPUT)
@options.output("The model file to write.", required=True)
@options.model
@click.option("--learner", type=options.LEARNER, default="psmc", help="[default: psmc]")
@click.option(
    "--l1",
    type=options.Penalty("ebic"),
    metavar="X|ebic",
    default=0.0,
    help="Penalty that removes edges; 'ebic' chooses it, with the budget for each fit.",
)
@options.budget
@click.option("--init", type=options.INPUT, help="Start from this model file.")
@click.option("--checkpoint", type=options.Output(), help="Save the run here, and resume from it.")
@options.seed
@options.picture("the likelihood and the learner's health along the run")
@options.common
@options.columns
@options.table
@options.alignment
def fit(data: Path, output: Path, picture: Path | None, as_json: bool, **given: Any) -> None:
    """Learn a model of a table or an alignment."""
    check_not_input(output, data, given["validation"])
    if given["checkpoint"] and given["checkpoint"].resolve() == output.resolve():
        raise ValueError("--checkpoint and --output must be different files")
    train, recipe = read_training(data, given)
    validation = given["validation"] and read_like(given["validation"], train, recipe, given).X
    shared = {key: given[key] for key in ("learner", "max_time", "max_iter", "checkpoint")}
    model = build_estimator(
        train.X, given, init=given["init"] or "marginals", random_state=given["seed"], **shared
    )
    started = time.monotonic()
    if given["l1"] == "ebic":
        if given["validation"] or given["checkpoint"]:
            raise ValueError("--l1 ebic takes neither --validation nor --checkpoint")
        model = _fit_by_ebic(model, train)
    else:
        model.set_params(l1=given["l1"], verbose=not is_quiet())
        model.fit(train.X, sample_weight=train.weights, validation=validation)
    seconds = time.monotonic() - started
    if recipe is not None:
        recipe.store_in(model)
    model.save(output)
    kind, n_variables = type(model).__name__, model.n_features_in_
    if as_json:
        sizes = {"n_rows": len(train.X), "n_variables": n_variables}
        run = {"n_iter": model.n_iter_, "stop_reason": model.stop_reason_, "seconds": seconds}
        print_json({"model": kind, "output": output} | sizes | run)
    else:
        click.echo(
            f"{output}: {kind} of {n_variables} variables, {model.n_iter_:,} updates in "
            f"{seconds:.1f} s ({model.stop_reason_.replace('_', ' ')})"
        )
    save_picture(picture, lambda: gf.plot.training(model))
    if model.stop_reason_ == "interrupted":
        raise click.exceptions.Exit(_INTERRUPTED)


def _fit_by_ebic(model: Any, train: Rows) -> Any:
    if not isinstance(model, gf.Ising | gf.MRF):
        raise ValueError("--l1 ebic is for --model ising or mrf")
    path = gf.ebic_path(model, train.X, sample_weight=train.weights, verbose=not is_quiet())
    note(f"EBIC chose l1 = {path.value:.3g}: {len(path.model.graph)} edges")
    return path.model
