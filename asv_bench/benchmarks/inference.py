"""Time and memory of log Z, fresh samples and filling gaps."""

import numpy as np

from .workloads import MODELS, effort, random_rows


class ExactLogPartition:
    """By enumerating a layer, by enumerating all states, and by variable elimination."""

    param_names = ("model", "threads")
    params = (["rbm-784x20", "ising-22", "lattice-12x12"], [1, 2])

    def setup(self, model: str, threads: int) -> None:
        self.model = MODELS[model](n_threads=threads)

    def time_log_partition(self, model: str, threads: int) -> None:
        # A seed makes a fresh estimate, where the model would give the one it keeps.
        self.model.log_partition(method="exact", random_state=0)


class AnnealedLogPartition:
    param_names = ("model", "threads")
    params = (["rbm-64x16", "rbm-784x500", "ising-200"][: effort(3, 1)], [1, 2])

    def setup(self, model: str, threads: int) -> None:
        self.model = MODELS[model](n_threads=threads)

    def time_log_partition(self, model: str, threads: int) -> None:
        self.model.log_partition(method="anneal", precision=0.1, random_state=0)

    def peakmem_log_partition(self, model: str, threads: int) -> None:
        self.time_log_partition(model, threads)

    def time_sample(self, model: str, threads: int) -> None:
        self.model.sample(effort(256), random_state=0)


class Gaps:
    """A third of the cells are missing, so that the clamped kernels do the work."""

    param_names = ("model",)
    params = (["rbm-64x16", "ising-200", "potts-53"][: effort(3, 1)],)

    def setup(self, model: str) -> None:
        self.model = MODELS[model](n_threads=1)
        rows = random_rows(self.model, effort(20, 1))
        self.rows = np.where(np.random.default_rng(0).random(rows.shape) < 1 / 3, np.nan, rows)

    def time_impute(self, model: str) -> None:
        self.model.impute(self.rows, random_state=0)
