"""Learning curves for the repeated experiments: recording, drawing and saving them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gibbsfit.learners import NAMES, PCD, PSMC, SMC, Learner, ParallelTempering, TemperedTransitions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAPER_PARTICLES = 200
# By the first word of a learner's label, so that it looks the same in every picture.
COLOURS = {
    "exact": "black",
    "PCD-1": "tab:red",
    "PCD-H": "tab:orange",
    "PT": "tab:green",
    "TT": "tab:olive",
    "SMC": "tab:purple",
    "plain": "tab:cyan",
    "PSMC": "tab:blue",
    "EM": "tab:brown",
}


def bridging_learners() -> dict[str, Learner]:
    """The learners that choose their own H, with the paper's population."""
    return {
        "SMC": SMC(PAPER_PARTICLES),
        "plain PSMC": NAMES["psmc-plain"]().set_params(n_particles=PAPER_PARTICLES),
        "PSMC": PSMC(PAPER_PARTICLES),
    }


def baselines(h: int) -> dict[str, Learner]:
    """The paper's baselines that get `h` sweeps or temperatures."""
    return {
        "PCD-H": PCD(PAPER_PARTICLES, n_sweeps=h),
        "PT": ParallelTempering(PAPER_PARTICLES, n_temperatures=h),
        "TT": TemperedTransitions(PAPER_PARTICLES, n_temperatures=h),
    }


def follow(
    model: Any, train: Any, score: Callable[[Any], float], updates: Iterable[int]
) -> pd.DataFrame:
    """Fit the model. Gives its history, with a column `score` that is filled at `updates`."""
    due, scores = set(updates), {}

    def look(model: Any) -> None:
        if model.n_iter_ in due:
            scores[model.n_iter_] = score(model)

    history: pd.DataFrame = model.set_params(monitor=False).fit(train, callback=look).history_
    return history.assign(score=history["update"].map(scores))


def evenly(n_updates: int, n_points: int) -> list[int]:
    """Updates at which to score, the last one included."""
    return sorted({int(np.ceil(n_updates * (i + 1) / n_points)) for i in range(n_points)})


def panels(n_rows: int, n_columns: int) -> tuple["Figure", Any]:
    import matplotlib.pyplot as plt

    size = (3.6 * n_columns + 1.5, 2.8 * n_rows)
    return plt.subplots(n_rows, n_columns, figsize=size, layout="constrained", squeeze=False)


def draw(ax: "Axes", runs: pd.DataFrame, column: str, *, band: bool = False) -> None:
    """Each learner's mean against the update; `band` adds the range over seeds."""
    used = set()
    for label, own in runs.dropna(subset=column).groupby("learner", sort=False):
        values, name = own.groupby("update")[column], str(label)
        colour, mean = COLOURS[name.split()[0].rstrip(",")], values.mean()
        # A learner's second variant is dashed, and a single value is a dot.
        style = "o" if len(mean) == 1 else "--" if colour in used else "-"
        used.add(colour)
        ax.plot(mean, style, color=colour, linewidth=1.2, markersize=4, label=name)
        if band:
            ax.fill_between(mean.index, values.min(), values.max(), color=colour, alpha=0.15, lw=0)
    ax.set_xlabel("update")


def save(figure: "Figure", path: Path) -> None:
    """Write the figure with one legend for all its panels."""
    lines = {line.get_label(): line for ax in figure.axes for line in ax.get_lines()}
    figure.legend(lines.values(), map(str, lines), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)
