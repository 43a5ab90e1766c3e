"""The `gibbsfit` command."""

import click

from gibbsfit import __version__
from gibbsfit.cli._compare import compare
from gibbsfit.cli._contacts import contacts
from gibbsfit.cli._demo import demo
from gibbsfit.cli._fit import fit
from gibbsfit.cli._info import info
from gibbsfit.cli._output import Commands
from gibbsfit.cli._query import impute, sample, score

__all__ = ["main"]


@click.group(
    cls=Commands,
    commands=[demo, fit, score, sample, impute, compare, info, contacts],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gibbsfit")
def main() -> None:
    """Learn Ising and Potts models, RBMs and Markov random fields from tables and alignments.

    Results go to standard output; notes and progress to standard error.
    """
