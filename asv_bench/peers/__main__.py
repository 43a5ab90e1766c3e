"""Print the comparison as a Markdown table."""

import os
import platform
import re
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click
import torch
from threadpoolctl import threadpool_limits

import gibbsfit as gf
from benchmarks.workloads import MissingDataError

from . import kernels, race, scaling
from .measure import Line, Options

_ROWS: dict[str, Callable[[Options], Iterator[Line]]] = {
    "rbm": kernels.rbm_sweeps,
    "pcd": kernels.pcd_update,
    "psmc": kernels.psmc_update,
    "potts": kernels.potts_sweeps,
    "ising": kernels.ising_sweeps,
    "threads": scaling.threads,
    "growth": scaling.growth,
    "memory": scaling.memory,
    "race-16": partial(race.race, 16),
    "race-500": partial(race.race, 500),
}
_PEERS = ("numpy", "scikit-learn", "torch", "rbms", "adabmDCA", "dwave-samplers")
_CACHE = Path(__file__).parents[1] / ".asv" / "peers"
_COUNT, _SECONDS = click.IntRange(1), click.FloatRange(0, min_open=True)


@click.command(context_settings={"show_default": True})
@click.argument("rows", nargs=-1, type=click.Choice(list(_ROWS)))
@click.option("--threads", default=1, type=_COUNT, help="Threads for every program.")
@click.option("--repeats", default=3, type=_COUNT, help="Runs of which the best counts.")
@click.option("--budget", default=300.0, type=_SECONDS, help="A peer's seconds in a race.")
@click.option("--cache", default=_CACHE, type=Path, help="Where the trained RBM is kept.")
def main(rows: tuple[str, ...], threads: int, repeats: int, budget: float, cache: Path) -> None:
    """Compare gibbsfit with its peers, by default in all rows.

    A race takes about three times the budget. Rows on MNIST need GIBBSFIT_DATA.
    """
    options = Options(threads, repeats, budget, cache)
    cache.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(threads)
    versions = ", ".join(f"{name} {version(name)}" for name in _PEERS)
    click.echo(f"{_processor()}, {os.cpu_count()} cores, {platform.system()}.")
    click.echo(f"Python {platform.python_version()}, gibbsfit {gf.__version__}, {versions}.")
    click.echo(f"Threads, unless stated: {threads}. Outside races, the best of {repeats} runs.")
    click.echo("\n| Work | Against | Ours | Theirs | Result | Goal |\n|---|---|---|---|---|---|")
    with threadpool_limits(threads):
        for name in rows or _ROWS:
            try:
                for line in _ROWS[name](options):
                    click.echo(f"| {' | '.join(astuple(line))} |")
            except MissingDataError as error:
                click.echo(f"Skipped {name}: {error}", err=True)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return names[0] if names else platform.machine()


main()
