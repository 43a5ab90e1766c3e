"""The ten-spin experiment of Xiong, Szedmak and Piater (2014): which learners bear a large rate?

    python examples/ten_spins.py

Each seed draws a model and 200 rows. Every learner starts from zero, and is scored by the exact
training likelihood.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import curves
import numpy as np
import pandas as pd
import script

import gibbsfit as gf

PAPER_H = 10


class Schedule(NamedTuple):
    """The rate 1 / (a + b t)."""

    a: float
    b: float
    n_updates: int

    def __str__(self) -> str:
        return f"1/({self.a:g} + {self.b:g}t)".replace(" 1t", " t")


SCHEDULES = [Schedule(100, 1, 500), Schedule(20, 0.5, 100), Schedule(10, 0.1, 40)]
LEARNERS: dict[str, Any] = {
    "exact": "exact",
    "PCD-1": gf.learners.PCD(curves.PAPER_PARTICLES),
    **curves.baselines(PAPER_H),
    **curves.bridging_learners(),
    "PCD-1, jumps": gf.learners.PCD(curves.PAPER_PARTICLES, jumps=True),
}


@cache
def training_rows(seed: int) -> Any:
    """The paper's energy has the term x'Wx with W ~ N(0, 1), so J = W + W' off the diagonal."""
    random = np.random.default_rng(seed)
    w = random.normal(size=(10, 10)) * (1 - np.eye(10))
    truth = gf.Ising.from_parameters(random.normal(size=10), w + w.T)
    return truth.sample(200, random_state=seed)


def run(schedule: Schedule, label: str, seed: int, n_threads: int | None) -> pd.DataFrame:
    rows = training_rows(seed)
    # A step on W moves J twice as far.
    optimizer = gf.optimizers.SGD(2 / schedule.a, decay=schedule.b / schedule.a)
    model = gf.Ising(
        learner=LEARNERS[label],
        optimizer=optimizer,
        max_iter=schedule.n_updates,
        l2=0,
        init="zeros",
        categories=[-1, 1],
        n_threads=n_threads,
        random_state=seed,
    )
    updates = curves.evenly(schedule.n_updates, 40)
    history = curves.follow(model, rows, lambda model: model.score(rows), updates)
    return history.assign(schedule=str(schedule), learner=label, seed=seed)


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """For one schedule: the last likelihood, its shortfall from exact ascent, and the effort."""
    by_learner = runs.groupby("learner", sort=False)
    last = runs.pivot_table("score", "seed", "learner", aggfunc="last", sort=False)
    shortfall = last.rsub(last["exact"], axis=0)
    columns = {
        "likelihood": last.mean(),
        "shortfall": shortfall.mean(),
        "its s.e.": shortfall.sem(),
        "worst": shortfall.max(),
        "H": by_learner["n_steps"].mean(),
        "sweeps a particle": by_learner["sweeps"].mean().drop("exact") / curves.PAPER_PARTICLES,
    }
    return pd.DataFrame(columns, index=last.columns)


def plot(runs: pd.DataFrame, path: Path) -> None:
    figure, axes = curves.panels(2, len(SCHEDULES))
    for (above, below), (name, own) in zip(
        axes.T, runs.groupby("schedule", sort=False), strict=True
    ):
        curves.draw(above, own, "score")
        curves.draw(below, own, "n_steps")
        above.set(title=f"rate {name}", ylim=(-2.2, -1.25), ylabel="training log-likelihood")
        below.set(ylim=(0, None), ylabel="H")
    curves.save(figure, path)


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__, needs_data=False)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--plot", type=Path, help="a file for the curves")
    args = parser.parse_args(argv)

    parts = []
    for schedule in SCHEDULES:
        shortened = schedule._replace(n_updates=3) if args.quick else schedule
        seeds = range(1 if args.quick else args.seeds)
        runs = [run(shortened, label, seed, args.threads) for label in LEARNERS for seed in seeds]
        parts.append(pd.concat(runs, ignore_index=True))
        script.show(f"rate {schedule}, {shortened.n_updates} updates", summary(parts[-1]))
    if args.plot:
        plot(pd.concat(parts), args.plot)


if __name__ == "__main__":
    main()
