"""Do the error bars hold? Annealed against exact log Z, on models of many kinds.

python examples/calibration.py
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import script
from numpy.random import Generator
from scipy import sparse

import gibbsfit as gf


def symmetric(values: Any) -> Any:
    upper = np.triu(values, 1)
    return upper + upper.T


def spin_glass(random: Generator, strength: float) -> Any:
    couplings = symmetric(random.normal(0, 0.7 * strength, (20, 20)))
    return gf.Ising.from_parameters(random.normal(0, 0.3, 20), couplings)


def ferromagnet(random: Generator, strength: float) -> Any:
    """Two modes of unequal weight on a strip of 8 x 16 spins."""
    i, j = np.transpose(list(gf.graphs.grid(16, 8)))
    upper = sparse.coo_array((np.full(len(i), 0.3 + 0.6 * strength), (i, j)), shape=(128, 128))
    return gf.Ising.from_parameters(random.normal(0, 0.05, 128), upper + upper.T)


def hopfield(random: Generator, strength: float) -> Any:
    """A mode at each stored pattern, and at its mirror image."""
    patterns = random.choice([-1, 1], (3, 22))
    couplings = symmetric(patterns.T @ patterns * (0.05 + 0.3 * strength))
    return gf.Ising.from_parameters(random.normal(0, 0.1, 22), couplings)


def random_rbm(random: Generator, strength: float) -> Any:
    weights = random.normal(0, 0.3 + 1.2 * strength, (14, 100))
    return gf.RBM.from_parameters(weights, -weights.sum(0) / 2, -weights.sum(1) / 2)


def clustered_rbm(random: Generator, strength: float) -> Any:
    """Trained on clusters that Gibbs chains never leave."""
    prototypes = random.random((5, 60)) < 0.5
    rows = prototypes[random.choice(5, 2000, p=random.dirichlet(np.full(5, 2)))]
    rows ^= random.random(rows.shape) < 0.15 - 0.13 * strength
    return gf.RBM(8, max_iter=400, random_state=int(random.integers(2**31))).fit(rows)


def potts(random: Generator, strength: float) -> Any:
    """Sites that like to agree: a mode for each state, and a first-order transition."""
    tables = random.normal(0, 0.3, (9, 9, 5, 5)) + np.eye(5) * (0.3 + 1.2 * strength)
    tables = (tables + tables.transpose(1, 0, 3, 2)) / 2 * (1 - np.eye(9))[:, :, None, None]
    return gf.Potts.from_parameters(random.normal(0, 0.3, (9, 5)), tables)


KINDS: list[Callable[[Generator, float], Any]] = [
    spin_glass,
    ferromagnet,
    hopfield,
    random_rbm,
    clustered_rbm,
    potts,
]


def trial(index: int, precision: float | None, n_threads: int | None) -> dict[str, Any]:
    random, kind = np.random.default_rng(index), KINDS[index % len(KINDS)]
    model = kind(random, random.random()).set_params(n_threads=n_threads)
    with warnings.catch_warnings(action="ignore"):  # The table counts what is unreliable.
        found = model.log_partition(method="anneal", precision=precision, random_state=index)
    error = abs(found.value - model.log_partition(method="exact").value)
    return {
        "kind": kind.__name__.replace("_", " "),
        "models": 1,
        "reliable": int(found.reliable),
        "of them within 2 s.e.": int(found.reliable and error <= 2 * found.stderr),
        "their largest error": error if found.reliable else np.nan,
    }


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__, needs_data=False)
    parser.add_argument("--models", type=int, default=120)
    parser.add_argument("--precision", type=float, help="by default the library's")
    args = parser.parse_args(argv)
    n_models, precision = (len(KINDS), 0.2) if args.quick else (args.models, args.precision)
    trials = pd.DataFrame([trial(index, precision, args.threads) for index in range(n_models)])
    trials = pd.concat([trials, trials.assign(kind="all")])
    summary = dict.fromkeys(trials.columns[1:-1], "sum") | {"their largest error": "max"}
    script.show("annealed against exact log Z", trials.groupby("kind", sort=False).agg(summary))


if __name__ == "__main__":
    main()
