"""Test log-likelihoods on the standard benchmarks, with defaults but for size and budget.

    python examples/likelihood_table.py DIR [ROW ...]

Without names it runs the rows of a minute or less. Test data never takes part in a choice.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import loaders
import numpy as np
import script
from loaders import Split

import gibbsfit as gf

# For the rows whose model is picked: RBM sizes, and each one's share of the budget.
RBM_SHARES = {20: 0.1, 100: 0.25}
PATH_SHARE = 0.25
# The path's fits are too short to converge, so the best of them goes on.
REFIT_SHARE = 0.1
PATH_FITS = 16
PRECISION = 0.1


@dataclass(frozen=True)
class Row:
    load: Callable[[Path], Split]
    seconds: float
    n_hidden: int | None  # None: validation picks the model.
    published: float


ROWS = {
    "mnist-20": Row(loaders.mnist, 60, 20, -150.1),
    "mnist-500": Row(partial(loaders.mnist, grey=True), 600, 500, -86.3),
    "mnist-500-long": Row(partial(loaders.mnist, grey=True), 1800, 500, -84.6),
    "silhouettes": Row(loaders.silhouettes, 600, 500, -114.8),
    "mushrooms": Row(partial(loaders.density, name="mushrooms"), 20, 20, -15.15),
    "nltcs": Row(partial(loaders.density, name="nltcs"), 60, None, -6.00),
    "plants": Row(partial(loaders.density, name="plants"), 60, None, -12.80),
    "dna": Row(partial(loaders.density, name="dna"), 60, None, -80.03),
}


def settings(args: argparse.Namespace, seconds: float | None) -> dict[str, Any]:
    max_time = None if seconds is None else seconds * args.scale
    budget = {"max_iter": 30} if args.quick else {"max_time": max_time}
    return {"learner": args.learner, "n_threads": args.threads, "random_state": args.seed} | budget


def rbm(n_hidden: int, seconds: float | None, args: argparse.Namespace) -> gf.RBM:
    return gf.RBM(min(n_hidden, 8) if args.quick else n_hidden, **settings(args, seconds))


def candidates(data: Split, seconds: float, args: argparse.Namespace) -> Iterator[tuple[str, Any]]:
    """Fitted models. What their shares leave of the budget goes into scoring them."""
    if args.learner != "empl":  # It needs hidden units.
        values = np.geomspace(0.1, 1e-4, 2 if args.quick else PATH_FITS)
        ising = gf.Ising(monitor=False, **settings(args, PATH_SHARE * seconds / len(values)))
        path = gf.penalty_path(
            ising, data.train, data.validation, values=values, precision=PRECISION
        )
        best = path.model.set_params(warm_start=True, **settings(args, REFIT_SHARE * seconds))
        yield f"Ising, l1={path.value:.2g}", best.fit(data.train)
    for n_hidden, share in RBM_SHARES.items():
        model = rbm(n_hidden, share * seconds, args)
        yield f"RBM-{model.n_hidden}", model.fit(data.train, validation=data.validation)


def picked(data: Split, seconds: float, args: argparse.Namespace) -> tuple[str, Any]:
    scored = []
    for label, model in candidates(data, seconds, args):
        estimate = model.log_likelihood(data.validation, precision=PRECISION)
        print(f"  {label}: validation {script.in_words(estimate)}", flush=True)
        scored.append(((estimate.reliable, estimate.value), label, model))
    return max(scored, key=lambda entry: entry[0])[1:]


def run_row(name: str, args: argparse.Namespace) -> None:
    row = ROWS[name]
    data = row.load(args.folder)
    if args.quick:
        data = Split(*(None if part is None else part[::10, -16:] for part in data))
    start = time.perf_counter()
    if row.n_hidden is None:
        label, model = picked(data, row.seconds, args)
    else:
        model = rbm(row.n_hidden, row.seconds, args).fit(data.train, validation=data.validation)
        label = f"RBM-{model.n_hidden}"
    seconds = time.perf_counter() - start
    if args.save:
        model.save(args.save / f"{name}.gfit")
    print(
        f"{name}: {label}, {model.n_iter_} updates, {seconds:.1f} s in all, "
        f"test {script.in_words(model.log_likelihood(data.test))}, published {row.published}",
        flush=True,
    )


def run_clusters(args: argparse.Namespace) -> None:
    """No budget: each fit stops by itself."""
    data, prototypes = loaders.clusters()

    def shares(rows: Any) -> Any:
        nearest = (rows[:, np.newaxis] != prototypes).sum(axis=2).argmin(axis=1)
        return np.bincount(nearest, minlength=len(prototypes)) / len(rows)

    model = rbm(10, None, args)
    seconds = script.timed_fit(model, data.train)
    exact = rbm(10, None, args).set_params(learner="exact").fit(data.train)
    sampled = shares(model.sample(200 if args.quick else 10_000))
    print(
        f"clusters: RBM-{model.n_hidden}, {model.n_iter_} updates, {seconds:.1f} s in all, "
        f"test {script.in_words(model.log_likelihood(data.test))}, "
        f"by the exact gradient {exact.score(data.test):.3f}\n"
        f"  shares: sampled {sampled.round(3)}, true {loaders.CLUSTER_SHARES}, "
        f"largest gap {np.abs(sampled - loaders.CLUSTER_SHARES).max():.3f}"
    )


def main(argv: list[str] | None = None) -> None:
    names = [*ROWS, "clusters"]
    parser = script.parser(__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(names))
    parser.add_argument("--learner", default="psmc", choices=gf.learners.NAMES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every budget")
    parser.add_argument("--save", type=Path, help="a folder for the models")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.rows if name not in names]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(names)}")
    if args.quick:
        print("quick mode: a tenth of the rows and 16 columns, so no figure is comparable")
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
    short = [name for name, row in ROWS.items() if row.seconds <= 60]
    for name in args.rows or [*short, "clusters"]:
        if name == "clusters":
            run_clusters(args)
        else:
            run_row(name, args)


if __name__ == "__main__":
    main()
