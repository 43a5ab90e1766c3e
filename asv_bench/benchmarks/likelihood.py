"""Quality at fixed seeds and updates, as positive numbers of which less is better.

asv misjudges negative values, and its factor of 1.1 would hide a loss of ten nats in a hundred. So
likelihoods are tracked as the shortfall from an optimum, or from a ceiling just above the best
known value.
"""

from typing import Any

import gibbsfit as gf

from .training import LEARNERS
from .workloads import Clusters, density_splits, digits, effort, mnist


class FiveClusters:
    """The shortfall from the mixture that made the data: an estimate of their KL divergence."""

    param_names: tuple[str, ...] = ("learner",)
    params: tuple[list[str], ...] = (LEARNERS,)
    unit = "nats"

    def setup(self, learner: str) -> None:
        self.clusters = Clusters()
        self.model: gf.DensityEstimator = _fit(
            gf.RBM(10, learner=learner), self.clusters.draw(5000)
        )

    def track_shortfall(self, learner: str) -> float:
        test = self.clusters.draw(10_000)
        return self.clusters.log_likelihood(test) - self.model.score(test)


class TightClusters(FiveClusters):
    """An Ising model with modes that Gibbs sweeps alone do not leave."""

    params = (["psmc", "pcd", "pl", "exact"],)

    def setup(self, learner: str) -> None:
        self.clusters = Clusters(18, flip=0.005)
        self.model = _fit(gf.Ising(learner=learner), self.clusters.draw(5000))


class SampledShares:
    unit = "share"

    def track_largest_error(self) -> float:
        clusters = Clusters()
        model = _fit(gf.RBM(10), clusters.draw(5000))
        return clusters.share_error(model.sample(effort(20_000, 100), random_state=0))


class BridgeLength:
    """The mean number of steps, H, that an update takes on the bundled digits."""

    param_names = ("learner",)
    params = (["psmc", "psmc-plain", "smc"],)
    unit = "steps"

    def track_mean_steps(self, learner: str) -> float:
        model = gf.RBM(16, learner=learner, optimizer=gf.optimizers.SGD(0.2))
        return float(_fit(model, digits(), n_updates=500).history_["n_steps"].mean())


class RealData:
    """The test likelihood of the default learner, with the model that validation picks."""

    ceilings = {"mnist": -130.0, "mushrooms": -11.0, "nltcs": -5.95, "plants": -12.0, "dna": -79.0}  # noqa: RUF012
    param_names = ("data",)
    params = (list(ceilings),)
    unit = "nats"

    def setup(self, data: str) -> None:
        if data == "mnist":
            train = mnist("train")
            self.splits = [train[:58_000], train[58_000:], mnist("t10k")]
        else:
            self.splits = density_splits(data)

    def track_shortfall(self, data: str) -> float:
        train, validation, test = self.splits
        candidates: list[gf.DensityEstimator] = [gf.RBM(effort(20, 8))]
        if data not in ("mnist", "mushrooms"):
            others = [gf.RBM(100), gf.Ising(), gf.Ising(l1=0.01), gf.Ising(l1=0.02)]
            candidates += others[: effort(len(others), 0)]
        fits = [_fit(model, train, n_updates=5000, validation=validation) for model in candidates]
        best: gf.DensityEstimator = max(fits, key=lambda fit: fit.score(validation))
        return self.ceilings[data] - best.score(test)


def _fit(model: gf.DensityEstimator, rows: Any, n_updates: int = 2000, **options: Any) -> Any:
    model.set_params(max_iter=effort(n_updates), monitor=False, random_state=0)
    return model.fit(rows, **options)
