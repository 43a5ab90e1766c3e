"""Time and memory of Gibbs sweeps, and of the parts of sequential Monte Carlo."""

import numpy as np

import gibbsfit as gf

from .workloads import MODELS, effort, random_rbm, random_rows


class Sweeps:
    param_names = ("model", "threads")
    params = (
        [
            "rbm-64x16",
            "rbm-784x500",
            "ising-10",
            "ising-200",
            "lattice-64x64",
            "potts-53",
            "potts-202",
            "image-32x32",
        ],
        [1, 2],
    )

    def setup(self, model: str, threads: int) -> None:
        self.model = MODELS[model](n_threads=threads)
        self.rows = self.model.gibbs(random_rows(self.model, effort(256)), random_state=0)

    def time_sweeps(self, model: str, threads: int) -> None:
        self.model.gibbs(self.rows, effort(20), random_state=0)


class LargePopulation:
    param_names = ("particles",)
    params = ([10_000, 100_000],)

    def setup(self, particles: int) -> None:
        self.distribution = random_rbm(64, 16, n_threads=1).distribution_
        self.target = _scaled(random_rbm(64, 16), 1.2, threads=1)

    def peakmem_sweep_and_resample(self, particles: int) -> None:
        population = gf.particles.Population(self.distribution, effort(particles, 100), 0)
        population.sweep()
        population.resample()

    def peakmem_bridge(self, particles: int) -> None:
        gf.particles.Population(self.distribution, effort(particles, 100), 0).bridge(self.target)


class Weights:
    param_names = ("particles",)
    params = ([1_000, 100_000],)

    def setup(self, particles: int) -> None:
        self.log_weights, self.slopes = np.random.default_rng(0).normal(size=(2, particles))

    def time_systematic_resample(self, particles: int) -> None:
        gf.particles.systematic_resample(self.log_weights, 0)

    def time_ess(self, particles: int) -> None:
        gf.particles.ess(self.log_weights)


class Bridge:
    """From an RBM to one whose weights are a fifth larger."""

    param_names = ("model", "threads")
    params = (["rbm-64x16", "rbm-784x500"], [1, 2])
    # A bridge moves the population, so each sample needs a set-up of its own.
    number, warmup_time = 1, 0

    def setup(self, model: str, threads: int) -> None:
        start = MODELS[model](n_threads=threads)
        self.target = _scaled(start, 1.2, threads)
        self.population = gf.particles.Population(start.distribution_, effort(1000, 16), 0)

    def time_beta_search(self, model: str, threads: int) -> None:
        path = self.population.path_to(self.target)
        gf.particles.next_beta(path.log_increments, self.population.log_weights)

    def time_reweight_and_resample(self, model: str, threads: int) -> None:
        self.population.reweight(self.target)
        self.population.resample()

    def time_bridge(self, model: str, threads: int) -> None:
        self.population.bridge(self.target)

    def time_statistics(self, model: str, threads: int) -> None:
        self.population.statistics()


def _scaled(model: gf.RBM, factor: float, threads: int) -> gf.particles.Distribution:
    arrays = factor * model.components_, model.intercept_visible_, model.intercept_hidden_
    return gf.RBM.from_parameters(*arrays, n_threads=threads).distribution_
