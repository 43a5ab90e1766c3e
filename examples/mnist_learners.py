"""The MNIST experiment of Xiong, Szedmak and Piater (2014): RBMs with 10 and 500 hidden units.

    python examples/mnist_learners.py DIR

DIR is as for mnist_rbm.py. Each size is trained in the paper's settings (plain
ascent at the rate 1 / (100 + t), 200 rows and particles), and then with gibbsfit's defaults.
SMC and the baselines at the paper's H stop early, unless --uncapped is given.
"""

from pathlib import Path
from typing import Any

import curves
import loaders
import pandas as pd
import script

import gibbsfit as gf

PAPER_H = {10: 100, 500: 200}
SMALL_H = 4
N_UPDATES = 1000
CAPPED_UPDATES = {10: 100, 500: 10}
PRECISION = 0.5  # Nats, where the likelihood is annealed.


def paper_models(n_hidden: int, n_updates: int, capped: int) -> dict[str, gf.RBM]:
    def baselines(h: int) -> dict[str, Any]:
        return {f"{name} (H={h})": it for name, it in curves.baselines(h).items()}

    at_paper_h = baselines(PAPER_H[n_hidden])
    learners = {"PCD-1": gf.learners.PCD(curves.PAPER_PARTICLES)} | baselines(SMALL_H) | at_paper_h
    costly = [*at_paper_h, "SMC"]
    return {
        label: gf.RBM(
            n_hidden,
            learner=learner,
            optimizer=gf.optimizers.SGD(0.01, decay=0.01),
            max_iter=capped if label in costly else n_updates,
            batch_size=200,
            l2=0,
        )
        for label, learner in (learners | curves.bridging_learners()).items()
    }


def default_models(n_hidden: int, n_updates: int) -> dict[str, gf.RBM]:
    names = {"PCD-1": "pcd", "plain PSMC": "psmc-plain", "PSMC": "psmc"}
    return {label: gf.RBM(n_hidden, learner=it, max_iter=n_updates) for label, it in names.items()}


def run(model: gf.RBM, data: loaders.Split, updates: list[int]) -> pd.DataFrame:
    """The history, with the test likelihood at `updates` and whether that passed its checks."""
    reliable = {}

    def score(model: gf.RBM) -> float:
        estimate = model.log_likelihood(data.test, precision=PRECISION)
        reliable[model.n_iter_] = estimate.reliable
        return estimate.value

    history = curves.follow(model, data.train, score, updates)
    return history.assign(reliable=history["update"].map(reliable))


def summary(runs: pd.DataFrame, updates: list[int]) -> pd.DataFrame:
    by_learner = runs.groupby("learner", sort=False)
    shown = runs[runs["update"].isin(updates)]
    table = shown.pivot_table("score", "learner", "update", sort=False).add_prefix("after ")
    table["H"] = by_learner["n_steps"].mean()
    table["sweeps an update"] = by_learner["sweeps"].mean().round().astype(int)
    table["reliable"] = by_learner["reliable"].all()
    return table.rename_axis(columns=None)


def plot(parts: dict[str, pd.DataFrame], path: Path) -> None:
    figure, axes = curves.panels(2, len(parts))
    for (above, below), (title, runs) in zip(axes.T, parts.items(), strict=True):
        curves.draw(above, runs, "score")
        curves.draw(below, runs, "n_steps")
        above.set(title=title, ylabel="test log-likelihood")
        below.set(yscale="log", ylabel="H")
    curves.save(figure, path)


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--hidden", type=int, nargs="+", choices=PAPER_H, default=[*PAPER_H])
    parser.add_argument("--settings", nargs="+", choices=["paper", "defaults"])
    parser.add_argument("--uncapped", action="store_true", help="adds about an hour")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="a file for the curves")
    args = parser.parse_args(argv)
    sizes, n_updates = ([10], 4) if args.quick else (args.hidden, N_UPDATES)

    data, parts = loaders.mnist(args.folder, n_rows=400 if args.quick else None), {}
    common: dict[str, Any] = {"n_threads": args.threads, "random_state": args.seed}
    for settings in args.settings or ["paper", "defaults"]:
        for n_hidden in sizes:
            capped = 2 if args.quick else CAPPED_UPDATES[n_hidden]
            if settings == "paper":
                models = paper_models(n_hidden, n_updates, n_updates if args.uncapped else capped)
            else:
                models = default_models(n_hidden, n_updates)
            # An annealed score costs as much as hundreds of updates.
            later = curves.evenly(n_updates, 10) if n_hidden == 10 else [n_updates // 4, n_updates]
            updates = [capped, *later]
            runs = [
                run(model.set_params(**common), data, updates).assign(learner=label)
                for label, model in models.items()
            ]
            title = f"{n_hidden} hidden units, {settings}"
            parts[title] = pd.concat(runs, ignore_index=True)
            script.show(title, summary(parts[title], [capped, n_updates]))
    if args.plot:
        plot(parts, args.plot)


if __name__ == "__main__":
    main()
