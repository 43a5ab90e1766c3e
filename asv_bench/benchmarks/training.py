"""Time and memory of parameter updates and of whole fits."""

from typing import Any

import numpy as np

import gibbsfit as gf

from .workloads import Clusters, digits, effort, mnist

LEARNERS = ["psmc", "psmc-plain", "smc", "cd", "pcd", "pt", "tt", "mcmcmle", "pl", "empl", "exact"]


class _Updates:
    """Twenty updates of 100 rows each, after as many that draw the first particles."""

    # Updates move the model, so each sample needs a set-up of its own.
    number, warmup_time = 1, 0
    model: gf.DensityEstimator

    def begin(self, model: gf.DensityEstimator, n_bits: int, threads: int) -> None:
        self.rows = Clusters(n_bits).draw(100 * effort(20, 1))
        model.set_params(batch_size=100, monitor=False, n_threads=threads, random_state=0)
        self.model = model.partial_fit(self.rows)

    def time_updates(self, *params: Any) -> None:
        self.model.partial_fit(self.rows)


class SmallRBM(_Updates):
    """80 × 10."""

    param_names = ("learner",)
    params = (LEARNERS,)

    def setup(self, learner: str) -> None:
        self.begin(gf.RBM(10, learner=learner), 80, threads=1)


class LargeRBM(_Updates):
    """784 × 500."""

    param_names = ("learner", "threads")
    params = ([name for name in LEARNERS if name != "exact"], [1, 2])

    def setup(self, learner: str, threads: int) -> None:
        self.begin(gf.RBM(effort(500, 32), learner=learner), 784, threads)

    def peakmem_updates(self, learner: str, threads: int) -> None:
        self.time_updates()


class Fit:
    """The whole of `fit` with the default learner, for each kind of model."""

    param_names = ("model", "threads")
    params = (["ising", "rbm", "rbm-gaps", "potts", "mrf", "image", "crf", "crf-chain"], [1, 2])

    def setup(self, model: str, threads: int) -> None:
        bits, rng = digits()[: effort(1797, 100)], np.random.default_rng(0)
        levels = bits[:, :32] + 2 * bits[:, 32:]
        features = bits + rng.normal(size=bits.shape)
        cases: dict[str, tuple[Any, ...]] = {
            "ising": (gf.Ising(), bits),
            "rbm": (gf.RBM(16), bits),
            "rbm-gaps": (gf.RBM(16), np.where(rng.random(bits.shape) < 0.2, np.nan, bits)),
            "potts": (gf.Potts(), levels),
            "mrf": (gf.MRF(gf.graphs.grid(4, 8)), levels),
            "image": (gf.BipartiteMRF(2, receptive_field=(3, 3)), bits.reshape(-1, 8, 8)),
            "crf": (gf.CRF(), features, bits[:, 26:30]),
            "crf-chain": (gf.CRF("chain"), list(features.reshape(-1, 64, 1)), list(bits)),
        }
        self.model, *self.data = cases[model]
        self.model.set_params(max_iter=effort(100), n_threads=threads, random_state=0)

    def time_fit(self, model: str, threads: int) -> None:
        self.model.fit(*self.data)


class Mnist:
    param_names = ("hidden",)
    params = ([16, 500][: effort(2, 1)],)

    def setup(self, hidden: int) -> None:
        self.rows = mnist("train")

    def time_fit(self, hidden: int) -> None:
        gf.RBM(hidden, max_iter=effort(200), n_threads=2, random_state=0).fit(self.rows)

    def peakmem_fit(self, hidden: int) -> None:
        self.time_fit(hidden)
