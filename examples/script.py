"""The command-line options and the printing that the example scripts share."""

import argparse
import time
from pathlib import Path
from typing import Any

import pandas as pd

import gibbsfit as gf


def parser(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if needs_data:
        options.add_argument("folder", type=Path, metavar="DIR", help="the data folder")
    options.add_argument("--quick", action="store_true", help="a few seconds, on tiny budgets")
    options.add_argument("--threads", type=int, help="by default all cores")
    return options


def timed_fit(model: Any, *data: Any, **options: Any) -> float:
    """Fit the model, and give the seconds that it took."""
    start = time.perf_counter()
    model.fit(*data, **options)
    return time.perf_counter() - start


def in_words(estimate: gf.Estimate) -> str:
    if estimate.method == "exact":
        return f"{estimate.value:.3f} (exact)"
    doubt = "" if estimate.reliable else ", unreliable"
    return f"{estimate.value:.3f} (annealed, standard error {estimate.stderr:.3f}{doubt})"


def show(title: str, table: pd.DataFrame) -> None:
    text = table.to_string(na_rep="", float_format="{:.3f}".format, index_names=False)
    print(f"{title}\n{text}\n", flush=True)
