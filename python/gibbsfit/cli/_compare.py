"""`gibbsfit compare`."""

from pathlib import Path
from typing import Any

import click

import gibbsfit as gf
from gibbsfit.cli import _options as options
from gibbsfit.cli._data import admit_levels, build_estimator, read_like, read_training
from gibbsfit.cli._output import (
    check_not_input,
    deliver_table,
    is_quiet,
    note,
    print_table,
    save_picture,
)


def _learner_names(ctx: click.Context, param: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [options.LEARNER(name.strip(), param, ctx) for name in ",".join(lists).split(",")]


@click.command()
@click.argument("data", type=options.INPUT)
@click.argument("test", type=options.INPUT, required=False)
@click.option(
    "--learners",
    metavar="A,B,...",
    multiple=True,
    default=["psmc,pcd,cd,pt"],
    show_default=True,
    callback=_learner_names,
    help=f"Any of {', '.join(options.LEARNER.choices)}.",
)
@click.option("--seeds", type=options.COUNT, metavar="N", default=3, help="[default: 3]")
@options.budget
@click.option("--max-sweeps", type=options.POSITIVE, metavar="N", help="Particle sweeps a run.")
@options.model
@click.option("--l1", type=click.FloatRange(min=0), metavar="X", default=0.0, help="Removes edges.")
@options.output("Write the table here too.")
@options.picture("each seed's result and learning curve")
@options.common
@options.columns
@options.table
@options.alignment
def compare(
    data: Path,
    test: Path | None,
    output: Path | None,
    picture: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Compare learners at an equal budget.

    Each is fitted on DATA with several seeds, and scored on TEST, or else on DATA.
    """
    check_not_input(output, data, test, given["validation"])
    if given["weights"] is not None:
        raise ValueError("compare takes no --weights")
    train, recipe = read_training(data, given)
    if test is None:
        note("there is no test file, so these are likelihoods of the training rows")
    on_itself = test is None and given["grey"] is None
    scored = train.X if on_itself else read_like(test or data, train, recipe, given).X
    validation = given["validation"] and read_like(given["validation"], train, recipe, given).X
    model = build_estimator(train.X, given, l1=given["l1"])
    admit_levels(model, train.X, scored, validation)
    table = gf.compare(
        model,
        train.X,
        scored,
        validation=validation,
        verbose=not is_quiet(),
        **{key: given[key] for key in ("learners", "seeds", "max_iter", "max_sweeps", "max_time")},
    )
    if output or as_json:
        deliver_table(table.reset_index(), output, as_json)
    if not as_json:
        print_table(table.reset_index().astype({"updates": int}, errors="ignore"))
    save_picture(picture, lambda: gf.plot.comparison(table))
