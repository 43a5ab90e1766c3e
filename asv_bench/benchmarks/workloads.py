"""The models and data that the benchmarks work on, the same at every commit."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp
from sklearn.datasets import load_digits

import gibbsfit as gf

Rows = NDArray[np.uint8]

# `make bench-quick` only checks that the benchmarks run, and keeps no result.
_IS_QUICK = bool(os.environ.get("GIBBSFIT_BENCH_QUICK"))


def effort(full: int, quick: int = 2) -> int:
    """A count of sweeps, updates or particles."""
    return quick if _IS_QUICK else full


def random_rbm(n_visible: int, n_hidden: int, **settings: Any) -> gf.RBM:
    """About a fifth of its units are on, as in a model of digits."""
    weights = np.random.default_rng(0).normal(0, 1.5 / n_visible**0.5, (n_hidden, n_visible))
    biases = np.full(n_visible, -1.8), np.full(n_hidden, -1.2)
    return gf.RBM.from_parameters(weights, *biases, **settings)


def random_potts(n_sites: int, n_states: int = 21, **settings: Any) -> gf.Potts:
    rng = np.random.default_rng(0)
    half = rng.normal(0, 0.5 / n_sites**0.5, (n_sites, n_sites, n_states, n_states))
    half[np.tril_indices(n_sites)] = 0
    fields = rng.normal(size=(n_sites, n_states))
    return gf.Potts.from_parameters(fields, half + half.transpose(1, 0, 3, 2), **settings)


def dense_ising(n_spins: int, **settings: Any) -> gf.Ising:
    """A spin glass at its critical temperature."""
    half = np.triu(np.random.default_rng(0).normal(0, n_spins**-0.5, (n_spins, n_spins)), 1)
    return gf.Ising.from_parameters(np.zeros(n_spins), half + half.T, categories=[0, 1], **settings)


def lattice_ising(side: int, **settings: Any) -> gf.Ising:
    """Couplings of ±0.4 on a square lattice."""
    first, second = np.array(gf.graphs.grid(side, side)).T
    strengths = np.random.default_rng(0).choice([-0.4, 0.4], len(first))
    half = sparse.coo_array((strengths, (first, second)), shape=(side**2, side**2))
    return gf.Ising.from_parameters(np.zeros(side**2), half + half.T, categories=[0, 1], **settings)


def image_model(side: int, **settings: Any) -> gf.BipartiteMRF:
    """Three grey levels under four maps of 5 × 5 fields."""
    tables = np.random.default_rng(0).normal(0, 0.1, (4, 5, 5, 3, 2))
    return gf.BipartiteMRF.from_parameters(
        np.zeros(3), np.zeros((4, 2)), tables, image_shape=(side, side), **settings
    )


MODELS: dict[str, Any] = {
    "rbm-64x16": lambda **settings: random_rbm(64, 16, **settings),
    "rbm-784x20": lambda **settings: random_rbm(784, 20, **settings),
    "rbm-784x500": lambda **settings: random_rbm(784, 500, **settings),
    "ising-10": lambda **settings: dense_ising(10, **settings),
    "ising-22": lambda **settings: dense_ising(22, **settings),
    "ising-200": lambda **settings: dense_ising(200, **settings),
    "lattice-12x12": lambda **settings: lattice_ising(12, **settings),
    "lattice-64x64": lambda **settings: lattice_ising(64, **settings),
    "potts-53": lambda **settings: random_potts(53, **settings),
    "potts-202": lambda **settings: random_potts(202, **settings),
    "image-32x32": lambda **settings: image_model(32, **settings),
}


def random_rows(model: gf.DensityEstimator, n_rows: int) -> Rows:
    shape = n_rows, model.n_features_in_
    return np.random.default_rng(1).integers(len(model.categories_[0]), size=shape, dtype=np.uint8)


class Clusters:
    """Five random prototypes of unequal weight, whose bits flip independently."""

    shares = np.array([0.45, 0.25, 0.15, 0.10, 0.05])

    def __init__(self, n_bits: int = 80, flip: float = 0.08) -> None:
        self._rng, self._flip = np.random.default_rng(0), flip
        self._prototypes = self._rng.integers(2, size=(len(self.shares), n_bits), dtype=np.uint8)

    def draw(self, n_rows: int) -> Rows:
        rows = self._prototypes[self._rng.choice(len(self.shares), n_rows, p=self.shares)]
        flips = self._rng.random(rows.shape, dtype=np.float32) < self._flip
        return np.asarray(rows ^ flips, dtype=np.uint8)

    def log_likelihood(self, rows: Rows) -> float:
        flipped = self._distances(rows)
        by_cluster = flipped * np.log(self._flip) + (rows.shape[1] - flipped) * np.log1p(
            -self._flip
        )
        return float(np.mean(logsumexp(by_cluster + np.log(self.shares), axis=1)))

    def share_error(self, rows: Rows) -> float:
        """The largest gap between a cluster's share of the rows and its weight."""
        counts = np.bincount(self._distances(rows).argmin(axis=1), minlength=len(self.shares))
        return float(np.abs(counts / len(rows) - self.shares).max())

    def _distances(self, rows: Rows) -> NDArray[np.int64]:
        return np.asarray((rows[:, np.newaxis] != self._prototypes).sum(axis=2))


def digits() -> Rows:
    """scikit-learn's 1,797 bundled digits as 64 bits each."""
    return np.asarray(load_digits().data > 7, dtype=np.uint8)


def mnist(part: str) -> Rows:
    """The "train" or "t10k" digits, each pixel drawn once with its grey value as probability."""
    grey = _real_table(f"mnist/{part}-images-idx3-ubyte.gz")
    thresholds = np.random.default_rng(len(grey)).integers(255, size=grey.shape, dtype=np.uint8)
    return (grey > thresholds).view(np.uint8)


def density_splits(name: str) -> list[Rows]:
    """The training, validation and test rows of a standard density-estimation data set."""
    return [_real_table(f"density/{name}.{part}.data.gz") for part in ("train", "valid", "test")]


class MissingDataError(NotImplementedError):
    """asv skips a benchmark whose set-up raises `NotImplementedError`."""


def _real_table(name: str) -> Rows:
    folder = os.environ.get("GIBBSFIT_DATA")
    if not folder or not Path(folder, name).exists():
        raise MissingDataError(f"set GIBBSFIT_DATA to a folder that holds {name}")
    table = gf.io.read_table(Path(folder, name), verbose=False)
    return np.ascontiguousarray(table.to_numpy(np.uint8))
