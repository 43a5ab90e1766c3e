"""`gibbsfit contacts`."""

from pathlib import Path
from typing import Any

import click

import gibbsfit as gf
from gibbsfit.cli import _options as options
from gibbsfit.cli._data import is_model_file, load_model, read_data
from gibbsfit.cli._output import check_not_input, deliver_table, is_quiet, save_picture


@click.command()
@click.argument("file", type=options.INPUT)
@click.option("--top", type=options.COUNT, metavar="N", help="Only the N best pairs.")
@click.option(
    "--min-separation",
    type=options.COUNT,
    metavar="N",
    default=5,
    help="Only pairs at least N sites apart.  [default: 5]",
)
@options.output("By default CSV goes to standard output.")
@options.picture("the contact map")
@options.budget
@options.seed
@options.common
@options.alignment
def contacts(
    file: Path, output: Path | None, picture: Path | None, as_json: bool, **given: Any
) -> None:
    """Rank pairs of sites by their contact score.

    FILE is a Potts model, or an alignment, which is then fitted by pseudo-likelihood.
    """
    check_not_input(output, file)
    if is_model_file(file):
        model = load_model(file, given)
        if not isinstance(model, gf.Potts):
            raise ValueError(
                f"contacts needs a Potts model, and {file} holds {type(model).__name__}"
            )
    else:
        model = gf.Potts(
            learner="pl",
            max_time=given["max_time"],
            max_iter=given["max_iter"],
            monitor=False,
            n_threads=given["threads"],
            random_state=given["seed"],
            verbose=not is_quiet(),
        ).fit(read_data(file, given))
    shown = {"top": given["top"], "min_separation": given["min_separation"]}
    save_picture(picture, lambda: gf.plot.contacts(model, **shown))
    deliver_table(model.top_contacts(**shown), output, as_json)
