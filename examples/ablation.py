"""What each ingredient of the default learner buys, and the textbook learners, at equal seconds.

    python examples/ablation.py DIR [JOB ...]

The figures are log-likelihoods of held-out rows that are not the test rows: the mean over the
seeds, and half of their range.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import loaders
import numpy as np
import script

import gibbsfit as gf
from gibbsfit.learners import PCD, PSMC
from gibbsfit.optimizers import Tuned

VARIANTS: dict[str, dict[str, Any]] = {
    "the default": {},
    "no centring": {"optimizer": Tuned(centring=False)},
    "no ESS limit (rate 0.003)": {"optimizer": Tuned(ess_limit=False)},
    "no averaging": {"optimizer": Tuned(averaging=False)},
    "stopped after 1,000 updates": {},
    "stopped so, without averaging": {"optimizer": Tuned(averaging=False)},
    "no jumps or flips": {"learner": PSMC(jumps=False)},
    "no renewal": {"learner": PSMC(renewal=False)},
    "neither jumps nor renewal": {"learner": PSMC(jumps=False, renewal=False)},
    "weights never carried": {"learner": PSMC(carry_weights=False)},
    "weights always carried": {"learner": PSMC(carry_weights=True)},
    "PSMC as published": {"learner": "psmc-plain"},
    "PCD-1 with jumps and flips": {"learner": PCD(jumps=True)},
    "PCD-1": {"learner": "pcd"},
    "PCD-10": {"learner": PCD(n_sweeps=10)},
    "CD-10": {"learner": "cd"},
    "parallel tempering": {"learner": "pt"},
    "tempered transitions": {"learner": "tt"},
}
TEXTBOOK = ["PCD-1", "PCD-10", "CD-10", "parallel tempering", "tempered transitions"]
EARLY_UPDATES = 1000
# These are the default itself in a small model, and in a large one.
SAME_IF_SMALL = ("weights always carried",)
SAME_IF_LARGE = ("no renewal", "neither jumps nor renewal", "weights never carried")


@dataclass(frozen=True)
class Job:
    load: Callable[[Path], Any]
    model: Any
    seconds: float
    is_large: bool = False


def digits(folder: Path) -> Any:
    return np.split(loaders.mnist(folder, n_rows=25_000).train, [20_000])


def clusters(_: Path) -> Any:
    return np.split(loaders.clusters(10_000)[0].train, 2)


JOBS = {
    "clusters": Job(clusters, gf.RBM(10), 0.7),
    "mushrooms": Job(partial(loaders.density, name="mushrooms"), gf.RBM(20), 1.5),
    "nltcs": Job(partial(loaders.density, name="nltcs"), gf.Ising(), 0.3),
    "mnist-20": Job(digits, gf.RBM(20), 3),
    "mnist-200": Job(digits, gf.RBM(200), 10, is_large=True),
    "plants": Job(partial(loaders.density, name="plants"), gf.RBM(100), 5),
    "dna": Job(partial(loaders.density, name="dna"), gf.Ising(l1=0.016), 4),
    "mnist-500": Job(digits, gf.RBM(500), 40, is_large=True),
    "silhouettes": Job(loaders.silhouettes, gf.RBM(500), 40, is_large=True),
}
USUAL_JOBS = ["clusters", "mushrooms", "nltcs", "mnist-20", "mnist-200"]


def has_made(n_updates: int, model: Any) -> bool:
    return bool(model.n_iter_ >= n_updates)


def cell(job: Job, data: Any, variant: str, args: argparse.Namespace) -> str:
    if variant in (SAME_IF_LARGE if job.is_large else SAME_IF_SMALL):
        return ""
    budget = {"max_iter": 5} if args.quick else {"max_time": job.seconds * args.scale}
    settings = job.model.get_params(deep=False) | VARIANTS[variant] | budget
    callback = None
    if variant.startswith("stopped"):  # At the full rate, as by Ctrl-C.
        callback = partial(has_made, EARLY_UPDATES)
        settings |= {"max_time": None, "max_iter": 5 if args.quick else 10 * EARLY_UPDATES}
    estimates = []
    for seed in range(1 if job.is_large or args.quick else args.seeds):
        model = type(job.model)(**settings).set_params(random_state=seed, n_threads=args.threads)
        with warnings.catch_warnings(action="ignore"):  # The table marks what is unreliable.
            model.fit(data[0], callback=callback)
            estimates.append(model.log_likelihood(data[1], precision=0.3))
    values = [estimate.value for estimate in estimates]
    spread = f" ± {np.ptp(values) / 2:.2f}" if len(values) > 1 else ""
    doubt = "" if all(estimate.reliable for estimate in estimates) else " (unreliable)"
    return f"{np.mean(values):.2f}{spread}{doubt}"


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--seeds", type=int, default=2, help="for the small models")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every budget")
    parser.add_argument("--textbook", action="store_true", help="only those and the default")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.jobs if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]!r}; choose from {', '.join(JOBS)}")
    names = args.jobs or (["clusters", "nltcs"] if args.quick else USUAL_JOBS)
    data = {name: JOBS[name].load(args.folder) for name in names}
    titles = [f"{name}, {JOBS[name].seconds * args.scale:g} s" for name in names]
    print(f"| | {' | '.join(titles)} |\n|---|{'---|' * len(names)}")
    for variant in ["the default", *TEXTBOOK] if args.textbook else VARIANTS:
        cells = [cell(JOBS[name], data[name], variant, args) for name in names]
        print(f"| {variant} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
