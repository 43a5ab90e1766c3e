"""Flach and Sixta (2013): is EM with pseudo-likelihood faster and steadier than PCD?

    python examples/em_against_pcd.py [DIR]

Two races use known models with three states, and need no data. A third, translation-invariant,
runs if DIR holds caltech101_silhouettes_28_split1.mat. All likelihoods are exact. Under plain
ascent each method gets the settings that did best on validation rows.
"""

import time
from pathlib import Path
from typing import Any, NamedTuple

import curves
import loaders
import numpy as np
import pandas as pd
import script
from sklearn.base import clone

import gibbsfit as gf
from gibbsfit.learners import PCD, EMPseudoLikelihood

CHOICES: dict[str, list[Any]] = {
    "PCD-1": [PCD()],
    "EM": [EMPseudoLikelihood(), EMPseudoLikelihood(n_updates=5)],
}
DEFAULTS = {"PCD-1, default optimiser": "pcd", "EM, default optimiser": "empl", "PSMC": "psmc"}
MARGIN = 0.1  # The goal is this many nats below the best learner's mean.
PATCH = 4


class Race(NamedTuple):
    title: str
    model: gf.BipartiteMRF
    data: loaders.Split
    rates: tuple[float, ...]


def known_model(spread: float) -> Race:
    """12 visible and 4 hidden variables. Tables with zero margins leave no state idle."""
    tables = np.random.default_rng(0).normal(scale=spread, size=(12, 4, 3, 3))
    for axis in (2, 3):
        tables -= tables.mean(axis, keepdims=True)
    truth = gf.BipartiteMRF.from_parameters(np.zeros((12, 3)), np.zeros((4, 3)), tables)
    data = loaders.Split(*(truth.sample(5000, random_state=seed) for seed in range(3)))
    print(f"the true model of spread {spread:g} scores {truth.score(data.test):.3f}")
    return Race(f"known tables, spread {spread:g}", gf.BipartiteMRF(4, 3), data, (0.1, 0.3, 1, 3))


def silhouette_patches(folder: Path, size: int) -> Race:
    """Patches small enough to enumerate, cut at random from silhouettes of half the size."""
    random = np.random.default_rng(0)

    def cut(rows: Any) -> Any:
        halved = rows.reshape(-1, 28, 28)[:, ::2, ::2]
        corners = random.integers(15 - size, size=(len(halved), 2))
        return np.array(
            [it[y:, x:][:size, :size] for it, (y, x) in zip(halved, corners, strict=True)]
        )

    data = loaders.Split(*map(cut, loaders.silhouettes(folder)))
    model = gf.BipartiteMRF(2, receptive_field=(3, 3))
    return Race("silhouette patches", model, data, (0.01, 0.03, 0.1, 0.3))


def curve(model: Any, train: Any, held_out: Any, n_points: int) -> pd.DataFrame:
    updates = {round(it) for it in np.geomspace(model.max_iter / 40, model.max_iter, n_points)}
    history = curves.follow(model, train, lambda model: model.score(held_out), updates)
    return history.dropna(subset="score")


def best_plain_ascent(race: Race, learners: list[Any]) -> Any:
    """By the validation likelihood averaged along a run, which rewards speed and height alike."""

    def merit(model: Any) -> float:
        scores = curve(model, race.data.train, race.data.validation, 6)["score"]
        return float(scores.iloc[len(scores) // 2 :].mean())

    models = [
        clone(race.model).set_params(learner=learner, optimizer=gf.optimizers.SGD(rate))
        for learner in learners
        for rate in race.rates
    ]
    return max(models, key=merit)


def seconds_an_update(model: Any, train: Any) -> float:
    """Processor time on one thread, in a run that is not held up by scoring."""
    model = clone(model).set_params(n_threads=1, monitor=False)
    start = time.process_time()
    model.fit(train)
    return float((time.process_time() - start) / model.n_iter_)


def run(race: Race, n_seeds: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Every learner's test curves, and its model from the last seed."""
    models = {label: best_plain_ascent(race, learners) for label, learners in CHOICES.items()}
    for label, model in models.items():
        print(f"{label} takes {model.learner} and {model.optimizer}")
    models |= {label: clone(race.model).set_params(learner=it) for label, it in DEFAULTS.items()}
    runs = []
    for label, model in models.items():
        pace = seconds_an_update(model, race.data.train)
        for seed in range(1, n_seeds + 1):
            one = curve(model.set_params(random_state=seed), race.data.train, race.data.test, 16)
            runs.append(one.assign(learner=label, seed=seed, seconds=pace * one["update"]))
    return pd.concat(runs, ignore_index=True), models


def summary(runs: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """The goal, and a table. Its medians count a run that never arrives as infinitely slow."""
    by_run = ["learner", "seed"]
    last = runs.groupby(by_run, sort=False)["score"].last()
    finals = last.groupby("learner", sort=False)
    goal = finals.mean().max() - MARGIN
    arrivals = runs[runs["score"] >= goal].groupby(by_run)[["update", "seconds"]].first()
    arrivals = arrivals.reindex(last.index)
    medians = arrivals.astype(float).fillna(np.inf).groupby("learner").median()
    columns = {
        "likelihood": finals.mean(),
        "its s.d.": finals.std(),
        "arrived": arrivals["update"].groupby("learner").count(),
        "updates": medians["update"],
        "seconds": medians["seconds"],
    }
    return goal, pd.DataFrame(columns, index=finals.mean().index)


def plot(results: dict[str, pd.DataFrame], path: Path) -> None:
    figure, axes = curves.panels(1, len(results))
    for ax, (title, runs) in zip(axes[0], results.items(), strict=True):
        curves.draw(ax, runs, "score", band=True)
        top = runs["score"].max()
        ax.set(
            title=title, xscale="log", ylim=(top - 1.2, top + 0.05), ylabel="test log-likelihood"
        )
    curves.save(figure, path)


def plot_samples(race: Race, models: dict[str, Any], path: Path) -> None:
    """Patches from the data and from each model, and the same tables on larger images."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, len(models) + 1, figsize=(11, 4.2), layout="constrained")
    gf.plot.images(race.data.test[::60][:36], ax=axes[0, 0])
    axes[0, 0].set_title("data", fontsize=9)
    axes[1, 0].set_axis_off()
    noise = np.random.default_rng(0).integers(2, size=(4, 28, 28))
    for (above, below), (label, model) in zip(axes.T[1:], models.items(), strict=True):
        gf.plot.images(model.sample(36), ax=above)
        above.set_title(label, fontsize=9)
        gf.plot.images(model.resize((28, 28)).gibbs(noise, 100), ax=below)
    figure.savefig(path, dpi=80)


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__, needs_data=False)
    parser.add_argument("folder", type=Path, nargs="?", metavar="DIR", help="the data folder")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--updates", type=int, default=2000)
    parser.add_argument("--plot", type=Path, help="a file for the curves")
    parser.add_argument("--samples", type=Path, help="a file for a picture of samples; needs DIR")
    args = parser.parse_args(argv)
    if args.samples and not args.folder:
        parser.error("--samples shows the model of silhouettes, so it needs DIR")
    if args.quick:
        args.seeds, args.updates = 2, 40

    races = [known_model(spread) for spread in ((1,) if args.quick else (0.5, 1))]
    if args.folder:
        races.append(silhouette_patches(args.folder, 3 if args.quick else PATCH))
    results = {}
    for race in races:
        if args.quick:
            race = race._replace(rates=race.rates[1:2])
        race.model.set_params(max_iter=args.updates, n_threads=args.threads, random_state=0)
        results[race.title], models = run(race, args.seeds)
        goal, table = summary(results[race.title])
        script.show(f"{race.title}: updates and seconds to {goal:.3f}", table)
    if args.plot:
        plot(results, args.plot)
    if args.samples:
        plot_samples(races[-1], models, args.samples)


if __name__ == "__main__":
    main()
