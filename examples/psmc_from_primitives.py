"""Persistent sequential Monte Carlo, as published, written from `gibbsfit.particles`."""

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import gibbsfit as gf
from gibbsfit.particles import Distribution, Population, Step, next_beta


class PlainPSMC:
    def __init__(self, n_particles: int = 200, ess_threshold: float = 0.9) -> None:
        self.n_particles, self.ess_threshold = n_particles, ess_threshold

    def gradient(self, step: Step) -> NDArray[np.float64]:
        if step.update == 0:
            self.population = Population(step.distribution, self.n_particles, step.seed)
        else:
            self.bridge(self.population, step.distribution)
        return step.distribution.statistics(step.rows, step.weights) - self.population.statistics()

    def bridge(self, population: Population, target: Distribution) -> None:
        beta, last_step = 0.0, 1.0
        while beta < 1:
            increments = population.path_to(target).log_increments
            new = next_beta(increments, population.log_weights, beta, self.ess_threshold, last_step)
            ahead = population.distribution.towards(target, (new - beta) / (1 - beta))
            population.reweight(target if new == 1 else ahead)
            population.resample()
            population.sweep()
            beta, last_step = new, new - beta


if __name__ == "__main__":
    digits = load_digits().data > 7
    sgd = gf.optimizers.SGD(0.1)
    for learner in (PlainPSMC(), gf.learners.NAMES["psmc-plain"]().set_params(n_particles=200)):
        model = gf.RBM(10, learner=learner, optimizer=sgd, max_iter=500, random_state=0).fit(digits)
        print(f"{type(learner).__name__:10} {model.score(digits):.4f}")
