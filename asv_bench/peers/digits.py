"""MNIST and the RBM trained on it, made once and kept in the cache folder."""

from typing import Any

import numpy as np

import gibbsfit as gf
from benchmarks.workloads import Rows, mnist

from .measure import Options


def training_rows(options: Options) -> Rows:
    path = options.cache / "mnist.npy"
    if not path.exists():
        np.save(path, mnist("train"))
    return np.asarray(np.load(path))


def trained_rbm(options: Options, **settings: Any) -> gf.RBM:
    """Sparse kernels are as fast as the units are quiet, so random weights would not do."""
    path = options.cache / "rbm-784x500.npz"
    if not path.exists():
        model = gf.RBM(500, max_iter=5000, monitor=False, random_state=0, verbose=True)
        model.fit(training_rows(options))
        np.savez(path, model.components_, model.intercept_visible_, model.intercept_hidden_)
    with np.load(path) as arrays:
        return gf.RBM.from_parameters(*arrays.values(), **settings)
