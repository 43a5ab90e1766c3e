"""`gibbsfit fit`."""

import time
from pathlib import Path
from typing import Any

import click

import gibbsfit as gf
from gibbsfit._mpi import together
from gibbsfit.cli import _options as options
from gibbsfit.cli._columns import Recipe
from gibbsfit.cli._data import (
    Options,
    Rows,
    admit_levels,
    build_estimator,
    read_like,
    read_training,
)
from gibbsfit.cli._output import check_not_input, is_quiet, note, print_json, save_picture

_INTERRUPTED = 130


@click.command()
@click.argument("data", type=options.INPUT)
@options.output("The model file to write.", required=True)
@options.model
@click.option("--learner", type=options.LEARNER, default="psmc", help="[default: psmc]")
@click.option("--particles", type=options.COUNT, metavar="N", help="The size of the population.")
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
@click.option("--mpi", is_flag=True, help="Train on all the ranks that mpiexec started.")
@options.seed
@options.picture("the likelihood and the learner's health along the run")
@options.common
@options.columns
@options.table
@options.alignment
def fit(data: Path, output: Path, picture: Path | None, as_json: bool, **given: Any) -> None:
    """Learn a model of a table or an alignment."""
    is_silent = False
    try:
        with together(given["mpi"]) as ranks:
            if is_silent := ranks.rank > 0:
                click.get_current_context().meta["quiet"] = True
            check_not_input(output, data, given["validation"])
            if given["checkpoint"] and given["checkpoint"].resolve() == output.resolve():
                raise ValueError("--checkpoint and --output must be different files")
            train, recipe = read_training(data, given)
            model, seconds = _fitted(train, recipe, given)
    except Exception:
        # An error that gets here is on every rank, and the first reports it.
        if is_silent:
            raise click.exceptions.Exit(1) from None
        raise
    if is_silent:
        return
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


def _fitted(train: Rows, recipe: Recipe | None, given: Options) -> tuple[Any, float]:
    """The model, and the seconds that it took."""
    validation = given["validation"] and read_like(given["validation"], train, recipe, given).X
    learner = given["learner"]
    if given["particles"]:
        learner = gf.learners.NAMES[learner]()
        if not hasattr(learner, "n_particles"):
            raise ValueError(f"--learner {given['learner']} has no particles; omit --particles")
        learner.set_params(n_particles=given["particles"])
    model = build_estimator(
        train.X,
        given,
        learner=learner,
        init=given["init"] or "marginals",
        random_state=given["seed"],
        **{key: given[key] for key in ("max_time", "max_iter", "checkpoint", "mpi")},
    )
    admit_levels(model, train.X, validation)
    started = time.monotonic()
    if given["l1"] == "ebic":
        if given["validation"] or given["checkpoint"] or given["mpi"]:
            raise ValueError("--l1 ebic takes none of --validation, --checkpoint and --mpi")
        model = _fit_by_ebic(model, train)
    else:
        model.set_params(l1=given["l1"], verbose=not is_quiet())
        model.fit(train.X, sample_weight=train.weights, validation=validation)
    return model, time.monotonic() - started


def _fit_by_ebic(model: Any, train: Rows) -> Any:
    if not isinstance(model, gf.Ising | gf.MRF):
        raise ValueError("--l1 ebic is for --model ising or mrf")
    path = gf.ebic_path(model, train.X, sample_weight=train.weights, verbose=not is_quiet())
    note(f"EBIC chose l1 = {path.value:.3g}: {len(path.model.graph)} edges")
    return path.model
